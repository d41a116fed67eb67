//! Encoded rows with their targets and weights.

use std::ops::Range;

use ndarray::{Array1, ArrayRef2, ArrayView2, s};

use super::{Loss, Network};
use crate::numerics::{
    BLOCK_ROWS, Job, NormalEquations, Targets, blocks, ensure_memory, load_rows, panel, row,
};
use crate::{Error, Result};

/// A borrowed, row-major table.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    /// (rows, inputs).
    pub inputs: ArrayView2<'a, f64>,
    /// (rows, outputs): values, 0 or 1 for two classes, one-hot rows for more.
    pub targets: ArrayView2<'a, f64>,
    /// (rows); `None` weighs them equally.
    pub weights: Option<&'a [f64]>,
    /// What the targets mean.
    pub loss: Loss,
}

impl<'a> Dataset<'a> {
    /// The same table under a shorter borrow.
    pub fn reborrow(&self) -> Dataset<'_> {
        let Self { weights, loss, .. } = *self;
        Dataset { inputs: self.inputs.view(), targets: self.targets.view(), weights, loss }
    }

    /// The same rows with other targets.
    pub fn with_targets<'b>(&'b self, targets: &'b ArrayRef2<f64>) -> Dataset<'b> {
        Dataset { targets: targets.view(), ..self.reborrow() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.inputs.nrows()
    }

    /// The weight of one row.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The weights of a block of rows.
    pub fn weights_of(&self, rows: Range<usize>) -> Option<&'a [f64]> {
        self.weights.map(|weights| &weights[rows])
    }

    /// The sum of the weights.
    pub fn total_weight(&self) -> f64 {
        self.weights.map_or(self.rows() as f64, |weights| weights.iter().sum())
    }

    /// Kish's effective sample size, `(Σ w)² / Σ w²`.
    pub fn effective_rows(&self) -> f64 {
        let (Some(weights), total) = (self.weights, self.total_weight()) else {
            return self.rows() as f64;
        };
        weights.iter().map(|weight| (weight / total).powi(2)).sum::<f64>().recip()
    }

    /// Rows in one parallel piece: whole blocks, and about 16 pieces, so that merging is cheap.
    pub fn piece_rows(&self) -> usize {
        self.rows().div_ceil(16 * BLOCK_ROWS).max(1) * BLOCK_ROWS
    }

    /// As [`Self::piece_rows`], for work whose sums are so large that each piece must repay making
    /// and merging them. Their number is a power of two, which two threads share evenly.
    pub fn long_piece_rows(&self) -> usize {
        let pieces = 1 << (self.rows() / (4 * BLOCK_ROWS)).clamp(2, 16).ilog2();
        self.rows().div_ceil(pieces).next_multiple_of(8).max(BLOCK_ROWS)
    }

    /// The weighted mean of each column of the inputs or the targets; exact for a constant.
    pub fn means(&self, table: &ArrayRef2<f64>) -> Array1<f64> {
        let first = row(table, (0..self.rows()).find(|&i| self.weight(i) > 0.0).unwrap_or(0));
        let mut sums = vec![0.0; first.len()];
        for index in 0..self.rows() {
            let weight = self.weight(index);
            for ((sum, value), first) in sums.iter_mut().zip(row(table, index)).zip(first) {
                *sum += weight * (value - first);
            }
        }
        let total = self.total_weight();
        sums.iter().zip(first).map(|(sum, first)| first + sum / total).collect()
    }

    /// The sums for a linear fit of the targets to the inputs.
    pub fn normal_equations(&self, job: &Job) -> Result<NormalEquations> {
        let (inputs, outputs) = (self.inputs.ncols(), self.targets.ncols());
        let copies = 6.0 + 2.0 * job.threads() as f64;
        ensure_memory(copies * inputs as f64 * (inputs + outputs) as f64, "use fewer inputs")?;
        let origin = self.means(&self.inputs);
        let gather = |piece| {
            let mut sums = NormalEquations::new(origin.clone(), outputs);
            let (mut x, mut y) = (panel(inputs, BLOCK_ROWS), panel(outputs, BLOCK_ROWS));
            for rows in blocks(piece, BLOCK_ROWS) {
                job.check()?;
                let used = s![.., ..rows.len()];
                load_rows(&mut x.slice_mut(used), &self.inputs, rows.clone(), None);
                load_rows(&mut y.slice_mut(used), &self.targets, rows.clone(), None);
                sums.add(
                    &mut x.slice_mut(used),
                    &Targets::new(&y.slice(used), self.weights_of(rows)),
                );
            }
            Ok(sums)
        };
        job.reduce(0..self.rows(), self.piece_rows(), &gather, &NormalEquations::merge)
    }

    /// Fails unless the network takes these inputs and gives these targets.
    pub fn check_fits(&self, network: &Network) -> Result<()> {
        let have = (self.inputs.ncols(), self.targets.ncols());
        let want = (network.inputs(), network.outputs());
        if have == want {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the data has {have:?} inputs and outputs, the network {want:?}"
        )))
    }
}
