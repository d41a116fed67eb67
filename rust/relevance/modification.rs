//! Data modification (section 3.1): the performance lost when some inputs take other values.
//!
//! Changing the inputs g by Δ moves the first layer's activity by `W_gᵀ·Δ`, so the product with
//! all inputs is taken once for each block of rows, whatever the number of candidates.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, s};

use super::scores::Scores;
use crate::Result;
use crate::network::{Comparison, Dataset, Network, Pass, Scale};
use crate::numerics::{
    BLOCK_ROWS, Job, Start, blocks, combine, ensure_memory, load_rows, panel, row, row_mut,
};

/// The fewest candidates that share a pass over the rows.
const LEAST_BATCH: usize = 32;
/// Changed inputs in one batch, beyond which its panel would be too large to repay sharing.
const MOST_CHANGES: usize = 8192;

/// Some candidates and one block of rows.
pub struct Block<'a> {
    /// Each candidate's number, and the inputs that it changes.
    pub candidates: &'a [(usize, &'a [usize])],
    /// The rows' positions in the table.
    pub rows: Range<usize>,
    /// The (inputs, rows) panel.
    pub inputs: ArrayView2<'a, f64>,
    /// Which of the modification's repeats this is.
    pub repeat: usize,
}

impl Block<'_> {
    /// The changed inputs of each candidate in turn.
    pub fn changed(&self) -> impl Iterator<Item = usize> {
        self.candidates.iter().flat_map(|(_, inputs)| inputs.iter().copied())
    }
}

/// A rule that gives inputs other values.
pub trait Modification: Sync {
    /// How many times it is applied. Each row's errors are averaged.
    fn repeats(&self) -> usize {
        1
    }

    /// Fills a (changed inputs, rows) panel with the new values, in [`Block::changed`]'s order.
    fn fill(&self, block: &Block, values: &mut ArrayRef2<f64>, job: &Job) -> Result<()>;
}

/// Constant and average substitution: input i becomes `self.0[i]`.
pub struct Constant<'a>(pub &'a [f64]);

impl Modification for Constant<'_> {
    fn fill(&self, block: &Block, values: &mut ArrayRef2<f64>, _: &Job) -> Result<()> {
        block.changed().enumerate().for_each(|(at, input)| row_mut(values, at).fill(self.0[input]));
        Ok(())
    }
}

/// The translation factor: input i becomes input `sources[i]` plus `shifts[i]`. A number is its
/// own source; a category moves by taking another's indicator.
pub struct Translation<'a> {
    /// (inputs).
    pub sources: &'a [usize],
    /// (inputs).
    pub shifts: &'a [f64],
    /// (inputs): the range to which the network clips each, and so the shifted value too.
    pub bounds: &'a [(f64, f64)],
}

impl Modification for Translation<'_> {
    fn fill(&self, block: &Block, values: &mut ArrayRef2<f64>, _: &Job) -> Result<()> {
        for (at, input) in block.changed().enumerate() {
            let pairs = row_mut(values, at).iter_mut().zip(row(&block.inputs, self.sources[input]));
            let (shift, (low, high)) = (self.shifts[input], self.bounds[input]);
            pairs.for_each(|(new, old)| *new = (old + shift).max(low).min(high));
        }
        Ok(())
    }
}

/// Data permutation: each row takes the values of another.
pub struct Permutation<'a> {
    /// (rows, inputs).
    pub table: ArrayView2<'a, f64>,
    /// (repeats, rows): the row from which each row takes its values.
    pub donors: ArrayView2<'a, usize>,
}

impl Modification for Permutation<'_> {
    fn repeats(&self) -> usize {
        self.donors.nrows()
    }

    fn fill(&self, block: &Block, values: &mut ArrayRef2<f64>, _: &Job) -> Result<()> {
        let donors = &row(&self.donors, block.repeat)[block.rows.clone()];
        let columns: Vec<usize> = block.changed().collect();
        load_rows(values, &self.table, donors.iter().copied(), Some(&columns));
        Ok(())
    }
}

/// The performance lost on `data` when each list of inputs in `changed` is modified, against the
/// first list, which may be empty.
pub fn losses(
    network: &Network,
    data: &Dataset,
    changed: &[Vec<usize>],
    modification: &dyn Modification,
    job: &Job,
) -> Result<Scores> {
    data.check_fits(network)?;
    let trial = Trial { network, data: data.reborrow(), scale: Scale::new(data)?, modification };
    let numbered: Vec<_> = changed.iter().map(Vec::as_slice).enumerate().collect();
    let widest = changed.iter().map(Vec::len).max().unwrap_or(0).max(1);
    let size = numbered.len().div_ceil(4).max(LEAST_BATCH).min(MOST_CHANGES / widest).max(1);
    let variables = (size + 1) * (widest + 1) + network.inputs();
    ensure_memory((variables * BLOCK_ROWS * job.threads()) as f64, "use fewer inputs")?;
    let mut scores = Scores { baseline: 0.0, losses: Vec::new() };
    for batch in numbered[1..].chunks(size) {
        let candidates = [&numbered[..1], batch].concat();
        let work = |piece| trial.compare(&candidates, piece, job);
        let sums = job.reduce(0..data.rows(), data.piece_rows(), &work, &merge_each)?;
        scores.baseline = 1.0 - sums[0].score()?.mean;
        for sums in &sums[1..] {
            scores.losses.push(sums.score()?);
            job.advance();
        }
    }
    Ok(scores)
}

pub(super) fn merge_each(all: &mut impl AsMut<[Comparison]>, others: Vec<Comparison>) {
    all.as_mut().iter_mut().zip(others).for_each(|(sums, other)| sums.merge(other));
}

struct Trial<'a> {
    network: &'a Network,
    data: Dataset<'a>,
    scale: Scale,
    modification: &'a dyn Modification,
}

impl Trial<'_> {
    /// The first candidate's errors, then each other's less those.
    fn compare(
        &self,
        candidates: &[(usize, &[usize])],
        piece: Range<usize>,
        job: &Job,
    ) -> Result<Vec<Comparison>> {
        let (first, later) = (&self.network.layers[0], &self.network.layers[1..]);
        let weights_of = |(_, inputs): &(_, &[usize])| first.weights.select(Axis(0), inputs);
        let weights: Vec<Array2<f64>> = candidates.iter().map(weights_of).collect();
        let room = |variables| panel::<f64>(variables, piece.len().min(BLOCK_ROWS));
        let (mut inputs, mut targets) = (room(first.weights.nrows()), room(self.network.outputs()));
        let (mut activity, mut errors) = (room(first.bias.len()), room(candidates.len()));
        let mut changes = room(weights.iter().map(|rows| rows.nrows()).sum());
        let mut pass = Pass::new(self.network, piece.len().min(BLOCK_ROWS));
        let mut sums = vec![Comparison::default(); candidates.len()];
        for rows in blocks(piece, BLOCK_ROWS) {
            let used = s![.., ..rows.len()];
            load_rows(&mut inputs.slice_mut(used), &self.data.inputs, rows.clone(), None);
            load_rows(&mut targets.slice_mut(used), &self.data.targets, rows.clone(), None);
            first.activity(&inputs.slice(used), &mut activity.slice_mut(used));
            let (mut changes, mut errors) = (changes.slice_mut(used), errors.slice_mut(used));
            errors.fill(0.0);
            for repeat in 0..self.modification.repeats() {
                let inputs = inputs.slice(used);
                let block = Block { candidates, rows: rows.clone(), inputs, repeat };
                self.modification.fill(&block, &mut changes, job)?;
                for (mut change, input) in changes.rows_mut().into_iter().zip(block.changed()) {
                    change -= &block.inputs.row(input);
                }
                let mut start = 0;
                for (weights, mut total) in weights.iter().zip(errors.rows_mut()) {
                    job.check()?;
                    let change = changes.slice(s![start..start + weights.nrows(), ..]);
                    start += weights.nrows();
                    let mut moved = pass.first_activity(rows.len());
                    moved.assign(&activity.slice(used));
                    combine(&mut moved, Start::Current, &weights.t(), &change);
                    pass.resume(first, later);
                    let found = &mut [0.0; BLOCK_ROWS][..rows.len()];
                    self.scale.row_errors(&pass.outputs(), &targets.slice(used), found);
                    total += &ndarray::aview1(found);
                }
            }
            errors /= self.modification.repeats() as f64;
            let totals = self.scale.row_totals(&targets.slice(used));
            for (index, sums) in sums.iter_mut().enumerate() {
                let reference = (index > 0).then(|| row(&errors, 0));
                let weights = self.data.weights_of(rows.clone());
                sums.add(row(&errors, index), reference, Some(&totals), weights);
            }
        }
        Ok(sums)
    }
}
