//! A simulation's error, with its gradient and its Gauss–Newton matrix.

use ndarray::{Array2, s};

use super::network::{Arithmetic, Recurrent};
use super::simulation::{Piece, Record};
use crate::network::Loss;
use crate::numerics::{
    BLOCK_ROWS, Job, add_scaled, dots_lower, ensure_memory, mirror_lower, panel, row,
    transpose_into, try_zeros,
};
use crate::{Error, Result};

/// The absolute error is rounded off into a square below this, on standardised targets.
const CORNER: f64 = 0.01;
/// The matrix only shapes a step, so it is summed over about this many rows, and so many more for
/// each parameter.
const MATRIX_ROWS: (usize, usize) = (4000, 20);
const MOST_TASKS: usize = 8;

/// What counts as error.
#[derive(Clone, Copy)]
pub struct Scoring<'a> {
    /// For each row. An output that was not measured never counts.
    pub weights: &'a [f64],
    /// What the outputs mean.
    pub loss: Loss,
    /// Whether values have the absolute error, and not half the squared one.
    pub is_absolute: bool,
}

/// The error near some parameters: `error + gradient·δ + ½·δᵀ·matrix·δ`.
pub struct Quadratic {
    /// The weighted sum over the rows.
    pub error: f64,
    /// Exact.
    pub gradient: Vec<f64>,
    /// `Σ weight·Jᵀ·E″·J`.
    pub matrix: Array2<f64>,
}

/// One row's error, and for each output its slope and its curvature.
#[inline(always)]
fn row_error(
    network: &Recurrent,
    scoring: &Scoring,
    (z, y): (&[f64], &[f64]),
    found: &mut [(f64, f64)],
) -> f64 {
    found.fill((0.0, 0.0));
    let mut error = 0.0;
    let normaliser = network
        .leader(z)
        .map_or(0.0, |top| z[top] + z.iter().map(|value| (value - z[top]).exp()).sum::<f64>().ln());
    for (output, (&z, &y)) in z.iter().zip(y).enumerate().filter(|(_, pair)| !pair.1.is_nan()) {
        let (limits, residual) = (&network.feedback[output], z - y);
        let (own, slope, curvature) = match scoring.loss {
            Loss::Softmax => {
                let p = (z - normaliser).exp();
                (y * (normaliser - z), p - y, p)
            }
            Loss::Logistic => {
                let p = 1.0 / (1.0 + (-z).exp());
                (z.max(0.0) + (-z.abs()).exp().ln_1p() - y * z, p - y, p * (1.0 - p))
            }
            // A sensor at its limit only says that the value is there or beyond.
            _ if z.min(y) >= limits.high || z.max(y) <= limits.low => (0.0, 0.0, 0.0),
            _ if scoring.is_absolute => {
                let size = residual.hypot(CORNER);
                (size - CORNER, residual / size, 1.0 / size)
            }
            _ => (0.5 * residual * residual, residual, 1.0),
        };
        (error, found[output]) = (error + own, (slope, curvature));
    }
    error
}

impl Recurrent {
    /// The weighted sum of the simulation's errors.
    pub fn error(&self, record: &Record, scoring: &Scoring, job: &Job) -> Result<f64> {
        self.check_scoring(record, scoring)?;
        let parts = job.map(tasks(record.pieces), |pieces| {
            let (mut error, mut found) = (0.0, vec![(0.0, 0.0); self.outputs()]);
            for piece in pieces {
                self.walk(record, piece, &Arithmetic::Double, false, job, |at, z, _| {
                    let pair = (z, row(&record.measured, at));
                    error += scoring.weights[at] * row_error(self, scoring, pair, &mut found);
                })?;
            }
            Ok(error)
        })?;
        Ok(parts.iter().sum())
    }

    /// That error, with its derivatives in [`Self::parameters`].
    pub fn quadratic(&self, record: &Record, scoring: &Scoring, job: &Job) -> Result<Quadratic> {
        self.check_scoring(record, scoring)?;
        let width = self.hidden.len() + self.output.len();
        ensure_memory((MOST_TASKS + 4) as f64 * (width as f64).powi(2), "use fewer lags")?;
        let counts = |at: &usize| scoring.weights[*at] > 0.0;
        let rows = record.pieces.iter().flat_map(|p| p.start..p.end).filter(counts).count();
        let stride = (rows / (MATRIX_ROWS.0 + MATRIX_ROWS.1 * width)).max(1);
        let mut parts = job.map(tasks(record.pieces), |pieces| {
            self.quadratic_of(record, pieces, scoring, stride, job)
        })?;
        let mut total = parts.pop().ok_or_else(|| Error::Invalid("there are no rows".into()))?;
        for part in parts {
            total.error += part.error;
            add_scaled(&mut total.gradient, 1.0, &part.gradient);
            total.matrix += &part.matrix;
        }
        mirror_lower(&mut total.matrix);
        Ok(total)
    }

    fn quadratic_of(
        &self,
        record: &Record,
        pieces: &[Piece],
        scoring: &Scoring,
        stride: usize,
        job: &Job,
    ) -> Result<Quadratic> {
        let width = self.hidden.len() + self.output.len();
        let (mut error, mut gradient) = (0.0, vec![0.0; width]);
        let mut matrix = try_zeros(width, width, "use fewer lags")?;
        let (mut block, mut turned) = (Vec::new(), panel(width, BLOCK_ROWS + self.outputs()));
        let mut flush = |block: &mut Vec<f64>| {
            let shape = (block.len() / width, width);
            let rows = ndarray::ArrayView2::from_shape(shape, block).expect("whole rows");
            let mut turned = turned.slice_mut(s![.., ..shape.0]);
            transpose_into(&mut turned, &rows, |value, _, _| value);
            dots_lower(&mut matrix, &turned);
            block.clear();
        };
        let (mut found, mut centre) = (vec![(0.0, 0.0); self.outputs()], vec![0.0; width]);
        for piece in pieces {
            self.walk(
                record,
                piece,
                &Arithmetic::Double,
                true,
                job,
                #[inline(always)]
                |at, z, derivatives| {
                    let weight = scoring.weights[at];
                    if weight == 0.0 {
                        return;
                    }
                    let pair = (z, row(&record.measured, at));
                    error += weight * row_error(self, scoring, pair, &mut found);
                    for (output, &(slope, _)) in found.iter().enumerate() {
                        add_scaled(&mut gradient, weight * slope, row(derivatives, output));
                    }
                    // A hash picks the rows, since every n-th could fall in step with a period.
                    if !((at as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32)
                        .is_multiple_of(stride as u64)
                    {
                        return;
                    }
                    // A softmax's E″ is diag(p) − p·pᵀ, which centres the derivatives on their mean.
                    if self.competes {
                        centre.fill(0.0);
                        for (output, &(_, p)) in found.iter().enumerate() {
                            add_scaled(&mut centre, p, row(derivatives, output));
                        }
                    }
                    for (output, own) in found.iter().enumerate().filter(|(_, own)| own.1 > 1e-6) {
                        let factor = (weight * own.1 * stride as f64).sqrt();
                        let pairs = row(derivatives, output).iter().zip(&centre);
                        block.extend(pairs.map(|(value, mean)| factor * (value - mean)));
                    }
                    if block.len() >= BLOCK_ROWS * width {
                        flush(&mut block);
                    }
                },
            )?;
        }
        flush(&mut block);
        Ok(Quadratic { error, gradient, matrix })
    }

    fn check_scoring(&self, record: &Record, scoring: &Scoring) -> Result<()> {
        record.check(self)?;
        let fits = scoring.weights.len() == record.signals.nrows() && self.outputs() > 0;
        if fits && self.competes == (scoring.loss == Loss::Softmax) {
            return Ok(());
        }
        Err(Error::Invalid("the weights or the loss do not fit the record".into()))
    }
}

/// Shares of the pieces that are each worth a matrix of their own.
fn tasks(pieces: &[Piece]) -> std::slice::Chunks<'_, Piece> {
    let rows: usize = pieces.iter().map(|piece| piece.end - piece.start).sum();
    pieces.chunks(pieces.len().div_ceil((rows / 2000).clamp(1, MOST_TASKS)).max(1))
}
