//! A classifier's output layer: logistic regression on the neurons, along a path of ridges.

use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, s};

use crate::network::{Dataset, Layer, Loss};
use crate::numerics::{
    BLOCK_ROWS, Cholesky, Job, LinearFit, Real, Start, argmin, blocks, combine, dots, matmul, panel,
};
use crate::train::lbfgs::minimize;
use crate::{Error, Result};

/// A weak penalty on the mean logits, which a class without rows would send to minus infinity.
const BIAS_RIDGE: f64 = 1e-2;
/// A typical row's `p·(1 − p)`, which is at most one over the classes on average. It only shapes the optimiser's coordinates.
const CURVATURE: f64 = 0.05;
const MOST_ITERATIONS: usize = 150;
/// An iteration that gains less than this share of the objective is the last: for the fit that is
/// returned, and for those that are only compared or started from.
const TOLERANCE: f64 = 1e-7;
const ROUGH_TOLERANCE: f64 = 1e-4;
/// The path ends when so many ridges have followed the one of the least validation loss.
const PATIENCE: usize = 2;

/// Minimises the summed log-loss plus `½·ridge·‖W‖²` for each of `ridges` in turn, starting from
/// the fit before. Returns the last fit, and each one's summed log-loss on `validation`,
/// which is infinite for those after the path's end.
pub fn fit_logits(
    layer: &Layer,
    training: &Dataset,
    validation: Option<&Dataset>,
    ridges: &[f64],
    intercept: bool,
    job: &Job,
) -> Result<(LinearFit, Vec<f64>)> {
    let (units, outputs) = (layer.units(), training.targets.ncols());
    let values = layer.activations(&training.inputs, job)?;
    let weights = Array1::from_shape_fn(training.rows(), |i| training.weight(i));
    let means = values.dot(&weights) * if intercept { weights.sum().recip() } else { 0.0 };
    let rows = Rows::new(values, training, &means, intercept, job)?;
    let rough = rows.narrowed(training, job)?;
    let held = validation
        .map(|data| Rows::new(layer.activations(&data.inputs, job)?, data, &means, intercept, job));
    let held = held.transpose()?;
    let curvature = CURVATURE.min((outputs as f64).recip());
    let gram = matmul(&rows.weighted, &rows.features.t(), job)? * curvature;
    let (mut fit, mut losses) = (Array2::zeros((units + 1, outputs)), Vec::new());
    for (index, &ridge) in ridges.iter().enumerate() {
        let mut penalties = Array2::from_elem((units + 1, 1), ridge);
        penalties[[units, 0]] = BIAS_RIDGE;
        // Overlapping neurons make the problem ill-conditioned, so it is solved in V = LᵀW.
        let diagonal = &penalties.column(0) + &gram.diag() * 1e-12;
        let factor = Cholesky::new(&gram + Array2::from_diag(&diagonal), job)?
            .ok_or_else(|| Error::Numerical("the sample weights overflow".into()))?;
        let mut whiten = Array2::eye(units + 1);
        job.map(whiten.axis_chunks_iter_mut(Axis(1), 64), |mut band| {
            factor.solve_lower(&mut band);
            Ok(())
        })?;
        let weights_at = |at: &[f64]| {
            whiten.t().dot(&ArrayView2::from_shape((units + 1, outputs), at).expect("its shape"))
        };
        // A fit that is only compared or started from has no use for more digits than `f32`'s.
        let is_final = index + 1 == ridges.len() && held.is_none();
        let objective = |at: &[f64], slopes: &mut [f64]| {
            let weights = weights_at(at);
            let (loss, plain) =
                if is_final { rows.loss(&weights, job)? } else { rough.loss(&weights, job)? };
            let pull = &weights * &penalties;
            let whitened = whiten.dot(&(plain + &pull));
            slopes.iter_mut().zip(&whitened).for_each(|(out, slope)| *out = *slope);
            Ok(loss + 0.5 * (pull * weights).sum())
        };
        let mut at: Vec<f64> = factor.lower().t().dot(&fit).iter().copied().collect();
        let tolerance = if is_final { TOLERANCE } else { ROUGH_TOLERANCE };
        let mut last = f64::INFINITY;
        minimize(&mut at, MOST_ITERATIONS, objective, |_, value| {
            Ok(std::mem::replace(&mut last, value) - value > tolerance * value)
        })?;
        fit = weights_at(&at);
        if let Some(held) = &held {
            losses.push(held.loss(&fit, job)?.0);
        }
        job.advance();
        if argmin(&losses).is_some_and(|best| index >= best + PATIENCE) {
            losses.resize(ridges.len(), f64::INFINITY);
            break;
        }
    }
    let weights = fit.slice(s![..units, ..]).to_owned();
    let bias = &fit.row(units) * f64::from(intercept) - means.dot(&weights);
    Ok((LinearFit { weights, bias }, losses))
}

struct Rows<T> {
    /// (units + 1, rows): centred activations, then the intercept's ones.
    features: Array2<T>,
    /// The same times the rows' weights, over `scale`.
    weighted: Array2<T>,
    scale: f64,
    /// (units + 1, outputs): `weighted · targets`, which is all that the loss needs of the targets.
    cross: Array2<f64>,
    weights: Array1<f64>,
    loss: Loss,
}

impl Rows<f64> {
    fn new(
        values: Array2<f64>,
        data: &Dataset,
        means: &Array1<f64>,
        intercept: bool,
        job: &Job,
    ) -> Result<Self> {
        let mut features = panel(values.nrows() + 1, values.ncols());
        features.slice_mut(s![..-1, ..]).assign(&(values - means.view().insert_axis(Axis(1))));
        features.slice_mut(s![-1, ..]).fill(f64::from(intercept));
        let weights = Array1::from_shape_fn(data.rows(), |i| data.weight(i));
        let mut weighted = panel(features.nrows(), features.ncols());
        Zip::from(&mut weighted).and(&features).and_broadcast(&weights).for_each(|to, x, w| {
            *to = x * w;
        });
        let cross = matmul(&weighted, &data.targets, job)?;
        Ok(Self { features, weighted, scale: 1.0, cross, weights, loss: data.loss })
    }

    fn narrowed(&self, data: &Dataset, job: &Job) -> Result<Rows<f32>> {
        let scale = data.total_weight() / data.rows() as f64;
        let [features, weighted] =
            [(&self.features, 1.0), (&self.weighted, scale)].map(|(own, scale)| {
                let mut narrow = panel(own.nrows(), own.ncols());
                narrow.zip_mut_with(own, |to: &mut f32, value| *to = (value / scale) as f32);
                narrow
            });
        // Of the rounded values, since it cancels against their sums.
        let cross = matmul(&weighted.mapv(f64::from), &data.targets, job)? * scale;
        Ok(Rows {
            features,
            weighted,
            scale,
            cross,
            weights: self.weights.clone(),
            loss: self.loss,
        })
    }
}

impl<T: Real> Rows<T> {
    /// The summed log-loss of (units + 1, outputs) weights, and its slopes.
    fn loss(&self, fit: &Array2<f64>, job: &Job) -> Result<(f64, Array2<f64>)> {
        let by_output = Array2::from_shape_fn(fit.t().dim(), |(i, j)| T::of(fit[[j, i]]));
        let gather = |piece| {
            let (mut total, mut slopes) = (0.0, Array2::zeros(by_output.dim()));
            let mut logits = panel(fit.ncols(), BLOCK_ROWS);
            for rows in blocks(piece, BLOCK_ROWS) {
                job.check()?;
                let (part, mut logits) =
                    (s![.., rows.clone()], logits.slice_mut(s![.., ..rows.len()]));
                combine(&mut logits, Start::Zero, &by_output, &self.features.slice(part));
                let normalisers = Array1::from(self.loss.normalize(&mut logits));
                total += self.weights.slice(s![rows]).dot(&normalisers);
                dots(&mut slopes, &logits, &self.weighted.slice(part));
            }
            Ok((total, slopes))
        };
        let merge = |sums: &mut (f64, Array2<T>), (total, slopes): (f64, Array2<T>)| {
            sums.0 += total;
            sums.1 += &slopes;
        };
        let (total, slopes) = job.reduce(0..self.weights.len(), 8 * BLOCK_ROWS, &gather, &merge)?;
        let (fit, slopes) = (by_output.mapv(T::widen), slopes.mapv(|own| self.scale * own.widen()));
        Ok((total - (&self.cross * &fit.t()).sum(), &slopes.t() - &self.cross))
    }
}
