//! An exact Gaussian process on a few rows: what the data can and cannot say about other points.
//!
//! The correlation of two points is Matérn's of order 3/2, `(1 + r)·e⁻ʳ` with
//! `r = ‖inverse_widths·(a − b)‖`. It assumes less smoothness than a Gaussian, so it carries a
//! trend less far. Noise is given as a share of the process's variance.

use ndarray::{Array1, Array2, ArrayRef2, ArrayView1, Axis, s};

use crate::network::Dataset;
use crate::numerics::{
    BLOCK_ROWS, Cholesky, Job, Real, Start, blocks, combine, load_rows, matmul, matmul_add, panel,
    row, row_mut, try_zeros, vectorized,
};
use crate::train::lbfgs::minimize;
use crate::{Error, Result};

const REMEDY: &str = "use fewer rows";
/// Keeps the correlations of repeated rows positive definite.
const JITTER: f64 = 1e-8;
/// The correlation here is as good as zero, and an infinite distance would give NaN.
const FARTHEST: f64 = 300.0;
/// The standard deviation of the normal prior on the logarithm of an inverse width. Its mean puts
/// two standardised rows at a distance near one.
const WIDTH_PRIOR: f64 = 1.5;
/// The mean and standard deviation of the normal prior on the logarithm of the noise.
const NOISE_PRIOR: (f64, f64) = (-3.0, 3.0);
const MOST_ITERATIONS: usize = 30;
/// The climb ends when so many iterations together raise the log of the posterior by so little.
const WINDOW: usize = 3;
const LEAST_GAIN: f64 = 0.5;

/// A process that has seen some rows.
pub struct Process {
    rows: Array2<f64>,
    inverse_widths: Array1<f64>,
    /// (rows + outputs, rows): `L⁻¹` above `(K⁻¹Y)ᵀ`, for the noisy correlations `K = L·Lᵀ`.
    mix: Array2<f64>,
}

impl Process {
    /// `noises` has an entry for each row. `targets` may have no columns.
    pub fn new(
        rows: &ArrayRef2<f64>,
        inverse_widths: Array1<f64>,
        noises: &[f64],
        targets: &ArrayRef2<f64>,
        job: &Job,
    ) -> Result<Self> {
        let count = noises.len();
        if rows.dim() != (count, inverse_widths.len()) || targets.nrows() != count {
            return Err(Error::Invalid("the process's arrays differ in size".into()));
        }
        let Some(factor) = factor(distances(rows, rows, &inverse_widths)?, noises, job)? else {
            return Err(Error::Numerical("the process's correlations are singular".into()));
        };
        let mut mix = try_zeros(count + targets.ncols(), count, REMEDY)?;
        let (mut whitening, mut weights) = mix.view_mut().split_at(Axis(0), count);
        whitening.diag_mut().fill(1.0);
        factor.solve_lower(&mut whitening);
        weights.assign(&targets.t());
        factor.solve(&mut weights.reversed_axes());
        Ok(Self { rows: rows.to_owned(), inverse_widths, mix })
    }

    /// (points, 1 + outputs): the share of the variance that the rows leave unexplained,
    /// `1 − kᵀK⁻¹k`, and then each output's mean.
    pub fn predict(&self, points: &ArrayRef2<f64>, job: &Job) -> Result<Array2<f64>> {
        if points.ncols() != self.rows.ncols() {
            return Err(Error::Invalid("the points and the process differ in width".into()));
        }
        let count = self.rows.nrows();
        let mut found = try_zeros(points.nrows(), 1 + self.mix.nrows() - count, REMEDY)?;
        let pieces = found.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS);
        job.map(pieces.zip(blocks(0..points.nrows(), BLOCK_ROWS)), |(mut out, range)| {
            let points = points.slice(s![range, ..]);
            let mut values = distances(&self.rows, &points, &self.inverse_widths)?;
            map_decays(&mut values, |distance, decay| (1.0 + distance) * decay);
            let mut mixed = panel(self.mix.nrows(), points.nrows());
            combine(&mut mixed, Start::Zero, &self.mix, &values);
            let mut shares = vec![1.0; points.nrows()];
            for index in 0..count {
                shares.iter_mut().zip(row(&mixed, index)).for_each(|(share, v)| *share -= v * v);
            }
            out.column_mut(0).iter_mut().zip(shares).for_each(|(to, share)| *to = share.max(0.0));
            out.slice_mut(s![.., 1..]).assign(&mixed.slice(s![count.., ..]).t());
            Ok(())
        })?;
        Ok(found)
    }
}

/// The most probable settings of a process.
pub struct ProcessFit {
    /// (inputs).
    pub inverse_widths: Array1<f64>,
    /// The noise of a row of weight one, over the variance.
    pub noise: f64,
    /// (outputs): the variance before any row is seen.
    pub variances: Array1<f64>,
}

/// Climbs the evidence times the priors, from the given inverse widths. These and the rows'
/// weights must be positive. The outputs share widths and noise, and together count as one.
/// The climb is on `sketch`, the same rows with fewer outputs, and the variances are `data`'s.
pub fn fit_process(
    sketch: &Dataset,
    data: &Dataset,
    start: &Array1<f64>,
    job: &Job,
) -> Result<ProcessFit> {
    if [sketch.inputs.ncols(), data.inputs.ncols()] != [start.len(); 2] {
        return Err(Error::Invalid("each input needs one width".into()));
    }
    let mut logs: Vec<f64> = [NOISE_PRIOR.0].into_iter().chain(start.mapv(f64::ln)).collect();
    let mut values = Vec::new();
    let evaluate = |at: &[f64], slopes: &mut [f64]| {
        Ok(cost(sketch, at, slopes, job)?.map_or(f64::INFINITY, |(value, _)| value))
    };
    minimize(&mut logs, MOST_ITERATIONS, evaluate, |_, value| {
        job.advance();
        values.push(value);
        Ok(values.iter().rev().nth(WINDOW).is_none_or(|before| before - value > LEAST_GAIN))
    })?;
    let Some((_, variances)) = cost(data, &logs, &mut logs.clone(), job)? else {
        return Err(Error::Numerical("the process's correlations are singular".into()));
    };
    let inverse_widths = ArrayView1::from(&logs[1..]).mapv(f64::exp);
    Ok(ProcessFit { inverse_widths, noise: logs[0].exp(), variances })
}

/// Minus the log of the posterior, and the variances, at these logarithms of the noise and the
/// inverse widths. With `A = K⁻¹Y` and `E = tr YᵀA`, minus the log evidence is
/// `½(n·ln E + ln det K)` plus a constant, and its slope in K is `½(K⁻¹ − (n/E)·AAᵀ)`.
fn cost(
    data: &Dataset,
    logs: &[f64],
    slopes: &mut [f64],
    job: &Job,
) -> Result<Option<(f64, Array1<f64>)>> {
    let (count, inverse_widths) = (data.rows() as f64, ArrayView1::from(&logs[1..]).mapv(f64::exp));
    let noises: Vec<f64> = (0..data.rows()).map(|i| logs[0].exp() / data.weight(i)).collect();
    let mut decays = distances(&data.inputs, &data.inputs, &inverse_widths)?;
    let Some(factor) = factor(decays.to_owned(), &noises, job)? else { return Ok(None) };
    let mut weights = data.targets.to_owned();
    factor.solve(&mut weights);
    let energies = (&weights * &data.targets).sum_axis(Axis(0)).mapv(|sum| sum.max(0.0));
    // A constant target has no energy.
    let energy = energies.sum() + JITTER;
    let mut value = 0.5 * count * energy.ln() + factor.lower().diag().mapv(f64::ln).sum();

    let mut pull = factor.inverse(job)?;
    matmul_add(&mut pull, -count / energy, &weights, &weights.t(), job)?;
    slopes[0] = 0.5 * pull.diag().dot(&ArrayView1::from(&noises));
    // A correlation's slope in the logarithm of an inverse width is −e⁻ʳ·(that input's part of r²).
    map_decays(&mut decays, |_, decay| decay);
    pull *= &decays;
    let scaled = &data.inputs * &inverse_widths;
    let own = &scaled * &pull.sum_axis(Axis(1)).insert_axis(Axis(1));
    let widths = ((matmul(&pull, &scaled, job)? - own) * &scaled).sum_axis(Axis(0));
    slopes[1..].iter_mut().zip(widths).for_each(|(slope, found)| *slope = found);

    let width_prior = (-0.5 * (inverse_widths.len() as f64).ln(), WIDTH_PRIOR);
    for (index, (slope, log)) in slopes.iter_mut().zip(logs).enumerate() {
        let (mean, deviation) = if index == 0 { NOISE_PRIOR } else { width_prior };
        value += 0.5 * ((log - mean) / deviation).powi(2);
        *slope += (log - mean) / (deviation * deviation);
    }
    Ok(value.is_finite().then(|| (value, energies / count)))
}

/// The factor of the noisy correlations of rows at these distances from each other.
fn factor(mut matrix: Array2<f64>, noises: &[f64], job: &Job) -> Result<Option<Cholesky>> {
    map_decays(&mut matrix, |distance, decay| (1.0 + distance) * decay);
    matrix.diag_mut().iter_mut().zip(noises).for_each(|(own, noise)| *own += noise + JITTER);
    Cholesky::new(matrix, job)
}

/// (rows, points).
fn distances(
    rows: &ArrayRef2<f64>,
    points: &ArrayRef2<f64>,
    inverse_widths: &Array1<f64>,
) -> Result<Array2<f64>> {
    let mut inputs = panel::<f64>(points.ncols(), points.nrows());
    load_rows(&mut inputs, points, 0..points.nrows(), None);
    let mut found = try_zeros(rows.nrows(), points.nrows(), REMEDY)?;
    vectorized(
        #[inline(always)]
        |_| {
            for (index, center) in rows.rows().into_iter().enumerate() {
                let sums = row_mut(&mut found, index);
                for (input, (at, scale)) in center.iter().zip(inverse_widths).enumerate() {
                    let terms = sums.iter_mut().zip(row(&inputs, input));
                    terms.for_each(|(sum, x)| *sum += (scale * (x - at)).powi(2));
                }
                sums.iter_mut().for_each(|sum| *sum = sum.sqrt().min(FARTHEST));
            }
        },
    );
    Ok(found)
}

/// Replaces each distance r by `map(r, e⁻ʳ)`.
fn map_decays(distances: &mut Array2<f64>, map: impl Fn(f64, f64) -> f64) {
    let values = distances.as_slice_mut().expect("a row-major matrix");
    vectorized(
        #[inline(always)]
        |fused| {
            for r in values {
                *r = map(*r, (-*r).fast_exp(fused));
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Loss;
    use crate::numerics::testing::random;

    #[test]
    fn slopes_match_finite_differences() {
        let (inputs, targets) = (random(40, 3, 0), random(40, 2, 1));
        let weights: Vec<f64> = random(40, 1, 2).iter().map(|w| w + 1.1).collect();
        let (inputs, targets, job) = (inputs.view(), targets.view(), Job::default());
        let data = Dataset { inputs, targets, weights: Some(&weights), loss: Loss::Squared };
        let (at, mut slopes) = ([-1.0, 0.3, -0.8, 1.1], [0.0; 4]);
        cost(&data, &at, &mut slopes, &job).unwrap();
        for (index, slope) in slopes.iter().enumerate() {
            let value = |step: f64| {
                let mut moved = at;
                moved[index] += step;
                cost(&data, &moved, &mut [0.0; 4], &job).unwrap().unwrap().0
            };
            let expected = (value(1e-5) - value(-1e-5)) / 2e-5;
            assert!((slope - expected).abs() < 1e-5, "{index}: {slope} against {expected}");
        }
    }
}
