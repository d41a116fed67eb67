//! A linear map in a model that runs elsewhere: the moments of its inputs, and its refit to some
//! of them.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, Zip, s};

use crate::numerics::{
    Cholesky, Job, blocks, dots, ensure_memory, matmul_add, mirror_lower, panel, transpose_into,
    try_zeros, vectorized,
};
use crate::{Error, Result};

const REMEDY: &str = "prune fewer blocks at a time";
/// The side of one product of units. One operand stays in the second-level cache.
const TILE: usize = 96;
/// The most rows whose products are summed in single precision.
const DEPTH: usize = 2048;
/// As a share of the mean variance. It outweighs the rounding of single-precision products.
const LEAST_RIDGE: f64 = 1e-6;
/// The ridge is raised tenfold so many times before a matrix counts as broken.
const MOST_RAISES: usize = 8;

/// Weighted sums over rows that come in batches. Products are taken in single precision, about
/// the first batch's mean, and are added up in double precision.
pub struct StreamedMoments {
    origin: Array1<f32>,
    /// Σ weight·(row − origin).
    sums: Array1<f64>,
    /// The lower triangle of Σ weight·(row − origin)·(row − origin)ᵀ, in bands of [`TILE`] rows.
    products: Vec<Array2<f64>>,
    total_weight: f64,
}

impl StreamedMoments {
    /// Empty sums for rows of this width.
    pub fn new(width: usize) -> Result<Self> {
        let band = |rows: Range<usize>| try_zeros(rows.len(), rows.end, REMEDY);
        let products = blocks(0..width, TILE).map(band).collect::<Result<_>>()?;
        let (origin, sums) = (Array1::zeros(width), Array1::zeros(width));
        Ok(Self { origin, sums, products, total_weight: 0.0 })
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.origin.len()
    }

    /// Adds (rows, width) values, with a positive weight for each row.
    pub fn add(
        &mut self,
        rows: &ArrayRef2<f32>,
        weights: &ArrayRef1<f64>,
        job: &Job,
    ) -> Result<()> {
        assert_eq!(rows.dim(), (weights.len(), self.width()));
        blocks(0..weights.len(), DEPTH).try_for_each(|part| {
            self.add_part(&rows.slice(s![part.clone(), ..]), &weights.slice(s![part]), job)
        })
    }

    fn add_part(
        &mut self,
        rows: &ArrayRef2<f32>,
        weights: &ArrayRef1<f64>,
        job: &Job,
    ) -> Result<()> {
        let total = weights.sum();
        if self.total_weight == 0.0 {
            self.origin = (weighted_sum(rows, weights) / total).mapv(|mean| mean as f32);
        }
        // The weights' scale stays out of single precision, where it could underflow.
        let scale = total / weights.len() as f64;
        let roots = weights.mapv(|weight| (weight / scale).sqrt());
        let narrow = roots.mapv(|root| root as f32);
        let mut scaled = panel::<f32>(self.width(), rows.nrows());
        let bands = scaled
            .axis_chunks_iter_mut(Axis(0), TILE)
            .zip(self.sums.axis_chunks_iter_mut(Axis(0), TILE));
        job.map(bands.zip(blocks(0..rows.ncols(), TILE)), |((mut out, mut sums), own)| {
            let (origin, rows) = (self.origin.slice(s![own.clone()]), rows.slice(s![.., own]));
            transpose_into(&mut out, &rows, |value, i, j| (value - origin[i]) * narrow[j]);
            for (sum, values) in sums.iter_mut().zip(out.rows()) {
                *sum += scale * f64::from(values.dot(&narrow));
            }
            Ok(())
        })?;
        self.total_weight += total;

        job.map(self.products.iter_mut().enumerate().rev(), |(index, band)| {
            let (start, mut tile) = (index * TILE, panel::<f32>(band.nrows(), TILE));
            let own = scaled.slice(s![start..start + band.nrows(), ..]);
            for others in blocks(0..band.ncols(), TILE) {
                job.check()?;
                let mut tile = tile.slice_mut(s![.., ..others.len()]);
                tile.fill(0.0);
                dots(
                    &mut tile.view_mut().reversed_axes(),
                    &scaled.slice(s![others.clone(), ..]),
                    &own,
                );
                let mut sums = band.slice_mut(s![.., others]);
                sums.zip_mut_with(&tile, |sum, &product| *sum += scale * f64::from(product));
            }
            Ok(())
        })?;
        Ok(())
    }

    /// The weighted means; zero before any row.
    pub fn means(&self) -> Array1<f64> {
        self.origin.mapv(f64::from) + &self.sums * self.share()
    }

    /// The weighted mean products of the values: about their means if `centred`, else about zero.
    /// Single precision holds all the digits that they have.
    pub fn products(&self, centred: bool) -> Result<Array2<f32>> {
        let (width, share, offsets) = (self.width(), self.share(), &self.sums * self.share());
        let means = if centred { Array1::zeros(width) } else { self.means() };
        ensure_memory(0.5 * width as f64 * width as f64, REMEDY)?;
        let mut matrix = Array2::zeros((width, width));
        for i in 0..width {
            let (own, sums) = (s![..=i], self.products[i / TILE].slice(s![i % TILE, ..=i]));
            let line = Zip::from(matrix.slice_mut(s![i, ..=i])).and(sums);
            line.and(offsets.slice(own)).and(means.slice(own)).for_each(
                |out, sum, offset, mean| {
                    *out = (share * sum - offsets[i] * offset + means[i] * mean) as f32;
                },
            );
        }
        mirror_lower(&mut matrix);
        Ok(matrix)
    }

    fn share(&self) -> f64 {
        if self.total_weight > 0.0 { self.total_weight.recip() } else { 0.0 }
    }
}

fn weighted_sum(rows: &ArrayRef2<f32>, weights: &ArrayRef1<f64>) -> Array1<f64> {
    let mut sums = Array1::zeros(rows.ncols());
    vectorized(
        #[inline(always)]
        |_| {
            for (row, &weight) in rows.rows().into_iter().zip(weights) {
                sums.zip_mut_with(&row, |sum, &value| *sum += weight * f64::from(value));
            }
        },
    );
    sums
}

/// How the kept units take over from the others.
pub struct Takeover {
    /// (kept, outputs): what to add to their weights.
    pub change: Array2<f64>,
    /// The mean squared error that remains, summed over the outputs.
    pub error: f64,
}

/// Regresses what the other units add to a layer's outputs on the `kept` ones, which ascend.
/// `gram` holds the units' mean products, and `weights` is (units, outputs). `ridge`, a share of
/// the kept units' mean square, pulls their weights towards what they were.
///
/// Where the kept units explain the rest closely, the evidence on so many `rows` (MacKay, 1992)
/// asks for less of a pull, and gets it: `λ = kept·error / ((rows − kept)·‖change‖²)`.
pub fn take_over(
    gram: &ArrayRef2<f32>,
    weights: &ArrayRef2<f64>,
    kept: &[usize],
    mut ridge: f64,
    rows: f64,
    job: &Job,
) -> Result<Takeover> {
    let gone: Vec<usize> = (0..gram.nrows()).filter(|j| kept.binary_search(j).is_err()).collect();
    let block = |rows: &[usize], columns: &[usize]| {
        Array2::from_shape_fn((rows.len(), columns.len()), |(i, j)| {
            f64::from(gram[[rows[i], columns[j]]])
        })
    };
    // In bands, so that no large block of the Gram matrix is copied.
    let lost = weights.select(Axis(0), &gone);
    let with_lost = |rows: &[usize]| {
        let mut products = try_zeros(rows.len(), lost.ncols(), REMEDY)?;
        let bands = products.axis_chunks_iter_mut(Axis(0), 3 * TILE).zip(rows.chunks(3 * TILE));
        job.map(bands, |(mut out, rows)| {
            matmul_add(&mut out, 1.0, &block(rows, &gone), &lost, job)
        })?;
        Ok::<_, Error>(products)
    };
    let (total, cross) = ((with_lost(&gone)? * &lost).sum(), with_lost(kept)?);
    drop(lost);
    let count = kept.len() as f64;
    let variance = kept.iter().map(|&j| f64::from(gram[[j, j]])).sum::<f64>() / count;
    let solved = |ridge: &mut f64| {
        for _ in 0..MOST_RAISES {
            let mut own = block(kept, kept).reversed_axes();
            // Constant units have nothing to give, whatever the pivot.
            own.diag_mut()
                .mapv_inplace(|own| own + if variance > 0.0 { *ridge * variance } else { 1.0 });
            if let Some(factor) = Cholesky::new(own, job)? {
                let mut change = cross.clone();
                return factor.solve_many(&mut change, job).map(|()| change);
            }
            *ridge *= 10.0;
        }
        Err(Error::Numerical("a layer's Gram matrix is not finite".into()))
    };
    loop {
        let asked = ridge;
        let change = solved(&mut ridge)?;
        let size = variance * change.fold(0.0, |sum, own| sum + own * own);
        // Since (G + λI)·Δ = B, the fit explains tr ΔᵀB + λ‖Δ‖².
        let explained = Zip::from(&cross).and(&change).fold(0.0, |sum, b, own| sum + b * own);
        let error = (total - explained - ridge * size).max(0.0);
        let wanted = (count * error / ((rows - count) * size)).max(LEAST_RIDGE);
        // The fit is flat in the ridge, and a small step does not repay another solution.
        if !(rows > count && size > 0.0 && wanted <= ridge / 3.0 && ridge == asked) {
            return Ok(Takeover { change, error });
        }
        ridge = wanted;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::testing::{assert_close, random};

    #[test]
    fn moments_of_batches_far_from_zero_match_the_plain_formulas() {
        let (count, width, job) = (DEPTH + 300, TILE + 9, Job::default());
        let rows = random(count, width, 0).mapv(|value| value as f32 + 100.0);
        let weights = random(1, count, 1).row(0).mapv(|value| 1e-60 * (value + 1.5));
        let mut moments = StreamedMoments::new(width).unwrap();
        for part in [0..40, 40..count] {
            moments.add(&rows.slice(s![part.clone(), ..]), &weights.slice(s![part]), &job).unwrap();
        }
        let (rows, shares) = (rows.mapv(f64::from), &weights / weights.sum());
        let means = shares.dot(&rows);
        assert_close(&moments.means(), &means, 1e-6);
        for (centred, values, tolerance) in [(true, &rows - &means, 1e-5), (false, rows, 1e-3)] {
            let expected = (&values.t() * &shares).dot(&values);
            assert_close(&moments.products(centred).unwrap().mapv(f64::from), &expected, tolerance);
        }
    }

    #[test]
    fn a_takeover_zeroes_the_gradient_and_reports_its_error() {
        let (units, weights, kept) = (random(60, 7, 0), random(7, 3, 1), [1, 2, 5]);
        let gram = (units.t().dot(&units) / 60.0).mapv(|own| own as f32);
        let found = take_over(&gram, &weights, &kept, 0.1, 0.0, &Job::default()).unwrap();
        let own = units.select(Axis(1), &kept);
        let refitted = weights.select(Axis(0), &kept) + &found.change;
        let residuals = units.dot(&weights) - own.dot(&refitted);
        let penalty = 0.1 * own.pow2().mean().unwrap();
        assert_close(&(own.t().dot(&residuals) / 60.0), &(&found.change * penalty), 1e-7);
        assert!((found.error - residuals.pow2().sum() / 60.0).abs() < 1e-6);
    }

    #[test]
    fn the_evidence_lifts_the_pull_from_an_exact_copy_but_not_from_noise() {
        let mut units = random(200, 6, 0);
        let change = |units: &Array2<f64>, rows| {
            let (gram, weights) = (units.t().dot(units) / 200.0, Array2::ones((6, 1)));
            let gram = gram.mapv(|own| own as f32);
            take_over(&gram, &weights, &[0, 1, 2, 3, 4], 0.1, rows, &Job::default()).unwrap().change
        };
        assert_eq!(change(&units, 200.0), change(&units, 0.0));
        let copy = &units.column(0) * 2.0;
        units.column_mut(5).assign(&copy);
        assert!(change(&units, 0.0)[[0, 0]] < 1.9);
        assert!((change(&units, 200.0)[[0, 0]] - 2.0).abs() < 1e-4);
    }
}
