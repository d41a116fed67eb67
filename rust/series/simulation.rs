//! Running along a record, and carrying the outputs' derivatives in the parameters along with it.

use ndarray::{Array2, ArrayView2};

use super::network::{Arithmetic, Recurrent};
use crate::numerics::{Job, add_scaled, dot, ensure_memory, row, row_mut, try_zeros, vectorized};
use crate::{Error, Result};

/// An unstable run's derivatives are scaled back to this squared length, long before they overflow.
const LONGEST_DERIVATIVE: f64 = 1e14;
const CHECKED_ROWS: usize = 1024;

/// Rows that are simulated in one go.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The first row of their run. A lag that would reach before it reads this row.
    pub origin: usize,
    /// Their first row. The outputs before it are the measured ones.
    pub start: usize,
    /// One past their last row.
    pub end: usize,
}

/// Signals in the order of time.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// (rows, signals), row-major.
    pub signals: ArrayView2<'a, f64>,
    /// (rows, outputs), row-major, with NaN where nothing was measured.
    pub measured: ArrayView2<'a, f64>,
    /// For each row: whether, before it, the earlier measurements replace the network's own outputs.
    pub corrects: &'a [bool],
    /// They do not overlap.
    pub pieces: &'a [Piece],
}

impl Record<'_> {
    pub(super) fn check(&self, network: &Recurrent) -> Result<()> {
        network.check(self.signals.ncols())?;
        let rows = self.signals.nrows();
        let is_inside = |p: &Piece| p.origin <= p.start && p.start <= p.end && p.end <= rows;
        let fits = self.measured.dim() == (rows, network.outputs()) && self.corrects.len() == rows;
        if fits && self.pieces.iter().all(is_inside) {
            return Ok(());
        }
        Err(Error::Invalid("the record's arrays do not agree".into()))
    }
}

/// The fed-back outputs of the last rows, in a ring.
struct Memory {
    outputs: usize,
    mask: usize,
    values: Vec<f64>,
    /// (slots, parameters), and whether each slot's row counts. That of a measurement does not.
    derivatives: Array2<f64>,
    moves: Vec<bool>,
    /// The first row whose measurements have not been put in.
    corrected: usize,
}

impl Memory {
    #[inline(always)]
    fn slot(&self, row: usize, output: usize) -> usize {
        (row & self.mask) * self.outputs + output
    }

    #[inline(always)]
    fn correct(&mut self, measured: &ArrayView2<f64>, before: usize) {
        for at in self.corrected.max(before.saturating_sub(self.mask + 1))..before {
            for (output, &value) in row(measured, at).iter().enumerate() {
                let slot = self.slot(at, output);
                if !value.is_nan() {
                    (self.values[slot], self.moves[slot]) = (value, false);
                }
            }
        }
        self.corrected = before;
    }
}

impl Recurrent {
    /// The (rows, outputs) values z, before they are clamped; NaN outside the pieces.
    pub fn simulate(
        &self,
        record: &Record,
        numbers: &Arithmetic,
        job: &Job,
    ) -> Result<Array2<f64>> {
        record.check(self)?;
        if let Arithmetic::Integer(shifts) = numbers
            && (shifts.len() != self.units() + self.outputs() || shifts.iter().any(|&s| s > 62))
        {
            return Err(Error::Invalid("each unit and output needs a shift of at most 62".into()));
        }
        let mut all = try_zeros(record.signals.nrows(), self.outputs(), "use fewer rows")?;
        all.fill(f64::NAN);
        ensure_memory(all.len() as f64, "use fewer rows")?;
        let parts = job.map(record.pieces, |piece| {
            let mut found = Vec::with_capacity((piece.end - piece.start) * self.outputs());
            self.walk(record, piece, numbers, false, job, |_, z, _| found.extend(z))?;
            Ok(found)
        })?;
        let flat = all.as_slice_mut().expect("a new matrix");
        for (piece, found) in record.pieces.iter().zip(parts) {
            flat[piece.start * self.outputs()..][..found.len()].copy_from_slice(&found);
        }
        Ok(all)
    }

    /// Calls `visit` with each row, its outputs and, if it `derives`, their (outputs, parameters)
    /// derivatives: `∂z/∂θ + Σ ∂z/∂x·dx/dθ` over the fed-back terms x (real-time recurrent learning).
    #[inline(always)]
    pub(super) fn walk(
        &self,
        record: &Record,
        piece: &Piece,
        numbers: &Arithmetic,
        derives: bool,
        job: &Job,
        mut visit: impl FnMut(usize, &[f64], &Array2<f64>),
    ) -> Result<()> {
        let (signals, outputs) = (record.signals.ncols(), self.outputs());
        let width = if derives { self.hidden.len() + self.output.len() } else { 0 };
        let lags = self.terms.iter().filter(|term| term.0 >= signals).map(|term| term.1);
        let length = lags.max().unwrap_or(0).min(record.signals.nrows()).next_power_of_two();
        let mut memory = Memory {
            outputs,
            mask: length - 1,
            values: (0..length).flat_map(|_| self.feedback.iter().map(|own| own.rest)).collect(),
            derivatives: try_zeros(length * outputs, width, "use shorter target_lags")?,
            moves: vec![false; length * outputs],
            corrected: piece.origin,
        };
        memory.correct(&record.measured, piece.start);
        let mut values = vec![0.0; self.terms.len() + self.units()];
        let (mut slopes, mut z) = (vec![0.0; self.units()], vec![0.0; outputs]);
        let (mut derivatives, mut moving) = (Array2::zeros((outputs, width)), Vec::new());
        vectorized(
            #[inline(always)]
            |_| {
                for at in piece.start..piece.end {
                    if at % CHECKED_ROWS == 0 {
                        job.check()?;
                    }
                    if record.corrects[at] {
                        memory.correct(&record.measured, at);
                    }
                    moving.clear();
                    for (term, &(channel, lag)) in self.terms.iter().enumerate() {
                        let then = at.saturating_sub(lag).max(piece.origin);
                        values[term] = if channel < signals {
                            record.signals[[then, channel]]
                        } else {
                            let slot = memory.slot(then, channel - signals);
                            moving.extend(memory.moves[slot].then_some((term, slot)));
                            memory.values[slot]
                        };
                    }
                    match numbers {
                        Arithmetic::Double => self.step(&mut values, &mut slopes, &mut z),
                        Arithmetic::Single => self.rounded_step(None, &mut values, &mut z),
                        Arithmetic::Integer(by) => self.rounded_step(Some(by), &mut values, &mut z),
                    }
                    if derives {
                        self.derive(&values, &slopes, &moving, &memory, &mut derivatives);
                    }
                    visit(at, &z, &derivatives);
                    self.remember(at, &z, derives.then_some(&derivatives), &mut memory);
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn derive(
        &self,
        values: &[f64],
        slopes: &[f64],
        moving: &[(usize, usize)],
        memory: &Memory,
        derivatives: &mut Array2<f64>,
    ) {
        let terms = self.terms.len();
        for output in 0..self.outputs() {
            let (all, weights) = (row_mut(derivatives, output), row(&self.output, output));
            let through = |unit: usize| weights[terms + unit] * slopes[unit];
            all.fill(0.0);
            let (hidden, later) = all.split_at_mut(self.hidden.len());
            for (unit, own) in hidden.chunks_mut(terms + 1).enumerate() {
                add_scaled(own, through(unit), &values[..terms]);
                own[terms] = through(unit);
            }
            let own = &mut later[output * weights.len()..][..weights.len()];
            own[..values.len()].copy_from_slice(values);
            own[values.len()] = 1.0;
            for &(term, slot) in moving {
                let curved = (0..self.units()).map(|u| through(u) * self.hidden[[u, term]]);
                add_scaled(
                    all,
                    weights[term] + curved.sum::<f64>(),
                    row(&memory.derivatives, slot),
                );
            }
            let square = dot(all, all);
            if square > LONGEST_DERIVATIVE {
                let factor = (LONGEST_DERIVATIVE / square).sqrt();
                all.iter_mut().for_each(|value| *value *= factor);
            }
        }
    }

    #[inline(always)]
    fn remember(
        &self,
        at: usize,
        z: &[f64],
        derivatives: Option<&Array2<f64>>,
        memory: &mut Memory,
    ) {
        let leader = self.leader(z);
        for (output, own) in self.feedback.iter().enumerate() {
            let slot = memory.slot(at, output);
            let value = own.base + own.gain * (z[output] - leader.map_or(0.0, |top| z[top]));
            memory.values[slot] = value.clamp(own.low, own.high);
            memory.moves[slot] = derivatives.is_some() && own.low < value && value < own.high;
            if let Some(all) = derivatives.filter(|_| memory.moves[slot]) {
                let kept = row_mut(&mut memory.derivatives, slot);
                kept.iter_mut().zip(row(all, output)).for_each(|(k, &d)| *k = own.gain * d);
                if let Some(top) = leader {
                    add_scaled(kept, -own.gain, row(all, top));
                }
            }
        }
    }
}
