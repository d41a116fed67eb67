//! Performance, `P = 1 − E / E_total`, and its standard error.

use ndarray::{Array1, Array2, ArrayRef2, s};

use super::{Dataset, Loss, Network, Pass};
use crate::numerics::{BLOCK_ROWS, Job, blocks, load_rows, panel};
use crate::{Error, Result};

/// Divides errors by `E_total`, the error of the best constant on the same rows. Performance is
/// then R² averaged over the outputs that vary, or the same ratio of log-losses.
pub struct Scale {
    loss: Loss,
    factors: Vec<f64>,
    /// The best constant outputs.
    constants: Array1<f64>,
}

impl Scale {
    /// Fails if the targets are constant, since `E_total` is then zero.
    pub fn new(data: &Dataset) -> Result<Self> {
        let means = data.means(&data.targets);
        let surprise = |share: f64| if share > 0.0 { -share * share.ln() } else { 0.0 };
        let half_variance = |output: usize| {
            let deviations = data.targets.column(output).into_iter().map(|t| t - means[output]);
            let squares = deviations.enumerate().map(|(row, d)| data.weight(row) * d * d);
            0.5 * squares.sum::<f64>() / data.total_weight()
        };
        let totals = match data.loss {
            Loss::Squared => (0..means.len()).map(half_variance).collect(),
            Loss::Logistic => vec![means.iter().map(|&p| surprise(p) + surprise(1.0 - p)).sum()],
            Loss::Softmax => vec![means.iter().copied().map(surprise).sum()],
        };
        let varying = totals.iter().filter(|&&total| total > 0.0).count() as f64;
        if varying == 0.0 {
            return Err(Error::Invalid(
                "y is constant (or has one class) on the rows that measure performance, so \
                 performance is undefined; give rows in which it varies"
                    .into(),
            ));
        }
        let factor = |&total: &f64| if total > 0.0 { 1.0 / (varying * total) } else { 0.0 };
        let log = |share: f64| share.max(f64::MIN_POSITIVE).ln();
        let constants = means.mapv(|mean| match data.loss {
            Loss::Squared => mean,
            Loss::Logistic => log(mean) - log(1.0 - mean),
            Loss::Softmax => log(mean),
        });
        Ok(Self { loss: data.loss, factors: totals.iter().map(factor).collect(), constants })
    }

    /// Each row's error under the best constant, over `E_total`. Their mean is 1.
    pub fn row_totals(&self, targets: &ArrayRef2<f64>) -> Vec<f64> {
        let outputs = Array2::from_shape_fn(targets.dim(), |(output, _)| self.constants[output]);
        let mut totals = vec![0.0; targets.ncols()];
        self.row_errors(&outputs, targets, &mut totals);
        totals
    }

    /// Each row's error over `E_total`, from (outputs, rows) panels.
    pub fn row_errors(
        &self,
        outputs: &ArrayRef2<f64>,
        targets: &ArrayRef2<f64>,
        errors: &mut [f64],
    ) {
        self.loss.row_errors(outputs, targets, &self.factors, errors);
    }
}

/// A weighted mean over rows, with its standard error.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// `Σ w·d / Σ w`.
    pub mean: f64,
    /// `√(Σ w²·(d − mean·t)²) / Σ w`. For a plain mean t is 1. A relative error is a ratio whose
    /// divisor varies with the rows too, and t is then [`Scale::row_totals`]: the delta method.
    pub stderr: f64,
}

/// Running sums of d, a row's error less a reference's error on the same row. Pairing the rows
/// removes the noise that the two share.
#[derive(Clone, Copy, Default)]
pub struct Comparison {
    /// Σ w, Σ w·d, Σ w²·t², Σ w²·t·d, Σ w²·d².
    sums: [f64; 5],
}

impl Comparison {
    /// Adds a block of rows. Without a `reference`, d is the error itself; without `totals`, t is 1.
    pub fn add(
        &mut self,
        errors: &[f64],
        reference: Option<&[f64]>,
        totals: Option<&[f64]>,
        weights: Option<&[f64]>,
    ) {
        for (row, error) in errors.iter().enumerate() {
            let w = weights.map_or(1.0, |weights| weights[row]);
            let wd = w * (error - reference.map_or(0.0, |reference| reference[row]));
            let wt = w * totals.map_or(1.0, |totals| totals[row]);
            self.merge(Self { sums: [w, wd, wt * wt, wt * wd, wd * wd] });
        }
    }

    /// Adds the sums of other rows.
    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, part)| *sum += part);
    }

    /// The mean of d; fails if it overflowed.
    pub fn score(&self) -> Result<Score> {
        let [w, wd, ww, wwd, wwdd] = self.sums;
        let mean = wd / w;
        let spread = wwdd - 2.0 * mean * wwd + mean * mean * ww;
        if !spread.is_finite() {
            return Err(Error::Numerical(
                "the network's error overflowed; X or y holds values far too large for it".into(),
            ));
        }
        Ok(Score { mean, stderr: spread.max(0.0).sqrt() / w })
    }
}

impl Network {
    /// Performance on `data`. `columns` says which of its columns are the network's inputs.
    /// The standard error takes `E_total` as fixed.
    pub fn performance(
        &self,
        data: &Dataset,
        columns: Option<&[usize]>,
        job: &Job,
    ) -> Result<Score> {
        let error = self.mean_error(data, columns, &Scale::new(data)?.factors, job)?.score()?;
        Ok(Score { mean: 1.0 - error.mean, ..error })
    }

    /// The rows' errors, weighed by `factors` as in [`Loss::row_errors`].
    pub fn mean_error(
        &self,
        data: &Dataset,
        columns: Option<&[usize]>,
        factors: &[f64],
        job: &Job,
    ) -> Result<Comparison> {
        let work = |piece| {
            let (mut pass, mut sums) = (Pass::new(self, BLOCK_ROWS), Comparison::default());
            let mut inputs = panel(self.inputs(), BLOCK_ROWS);
            let mut targets = panel(self.outputs(), BLOCK_ROWS);
            for rows in blocks(piece, BLOCK_ROWS) {
                job.check()?;
                let used = s![.., ..rows.len()];
                load_rows(&mut inputs.slice_mut(used), &data.inputs, rows.clone(), columns);
                load_rows(&mut targets.slice_mut(used), &data.targets, rows.clone(), None);
                pass.run(&self.layers, &inputs.slice(used));
                let errors = &mut [0.0; BLOCK_ROWS][..rows.len()];
                data.loss.row_errors(&pass.outputs(), &targets.slice(used), factors, errors);
                sums.add(errors, None, None, data.weights_of(rows));
            }
            Ok(sums)
        };
        job.reduce(0..data.rows(), data.piece_rows(), &work, &Comparison::merge)
    }
}
