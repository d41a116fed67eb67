//! Variants of one network that each lack some inputs, run side by side on each block of rows.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, s};

use crate::Result;
use crate::network::{Activation, Comparison, Dataset, Layer, Network, Pass, Scale};
use crate::numerics::{BLOCK_ROWS, Job, Start, blocks, combine, load_rows, panel, row};

/// One way to go without some inputs or units.
#[derive(Clone)]
pub struct Variant {
    /// Which residuals leave the first layer's activity: `h − r·w`.
    pub residuals: Range<usize>,
    /// (residuals, activities): the weights w of the inputs that they belong to.
    pub weights: Array2<f64>,
    /// The layers after the first.
    pub later: Vec<Layer>,
}

/// Variants that share a first layer.
pub struct Family<'a> {
    /// The table's columns that the first layer takes, ascending.
    pub columns: &'a [usize],
    /// The first layer.
    pub first: &'a Layer,
    /// The linear map from those columns to all the variants' residuals.
    pub residuals: Layer,
    /// The variants.
    pub variants: Vec<Variant>,
}

impl<'a> Family<'a> {
    /// A family of one network, which takes these `columns`.
    pub fn single(network: &'a Network, columns: &'a [usize]) -> Self {
        let first = &network.layers[0];
        let weights = Array2::zeros((0, first.bias.len()));
        let variant = Variant { residuals: 0..0, weights, later: network.layers[1..].to_vec() };
        let none = Array2::zeros((columns.len(), 0));
        let residuals = Layer::dense(none, Array1::zeros(0), Activation::Identity);
        Self { columns, first, residuals, variants: vec![variant] }
    }

    /// The shared first layer, followed by the variant's own.
    pub fn network(&self, variant: &Variant) -> Network {
        Network { layers: std::iter::once(self.first).chain(&variant.later).cloned().collect() }
    }

    /// The first variant's relative error on `data`, then each other's excess over it.
    pub fn compare(&self, data: &Dataset, job: &Job) -> Result<Vec<Comparison>> {
        let scale = Scale::new(data)?;
        let work = |piece| {
            let mut sums = vec![Comparison::default(); self.variants.len()];
            let (mut block, mut targets) =
                (Block::new(self), panel(data.targets.ncols(), BLOCK_ROWS));
            let (mut reference, mut errors) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
            for rows in blocks(piece, BLOCK_ROWS) {
                let (count, weights) = (rows.len(), data.weights_of(rows.clone()));
                let mut targets = targets.slice_mut(s![.., ..count]);
                load_rows(&mut targets, &data.targets, rows.clone(), None);
                block.load(data, rows);
                let totals = scale.row_totals(&targets);
                for (index, (variant, sums)) in self.variants.iter().zip(&mut sums).enumerate() {
                    job.check()?;
                    let outputs = block.run(variant, variant.later.len() + 1).outputs();
                    scale.row_errors(&outputs, &targets, &mut errors[..count]);
                    let paired = (index > 0).then_some(&reference[..]);
                    sums.add(&errors[..count], paired, Some(&totals), weights);
                    if index == 0 {
                        reference = errors;
                    }
                }
            }
            Ok(sums)
        };
        let merge = |sums: &mut Vec<Comparison>, others: Vec<Comparison>| {
            sums.iter_mut().zip(others).for_each(|(sums, other)| sums.merge(other));
        };
        job.reduce(0..data.rows(), data.long_piece_rows(), &work, &merge)
    }
}

/// One block of rows: what the variants share is computed once, and stays in the cache.
pub(super) struct Block<'a> {
    family: &'a Family<'a>,
    inputs: Array2<f64>,
    activity: Array2<f64>,
    residuals: Array2<f64>,
    pass: Pass,
    rows: usize,
}

impl<'a> Block<'a> {
    pub fn new(family: &'a Family) -> Self {
        Self {
            family,
            inputs: panel(family.columns.len(), BLOCK_ROWS),
            activity: panel(family.first.bias.len(), BLOCK_ROWS),
            residuals: panel(family.residuals.bias.len(), BLOCK_ROWS),
            pass: Pass::new(&family.network(&family.variants[0]), BLOCK_ROWS),
            rows: 0,
        }
    }

    pub fn load(&mut self, data: &Dataset, rows: Range<usize>) {
        self.rows = rows.len();
        let used = s![.., ..self.rows];
        let mut inputs = self.inputs.slice_mut(used);
        load_rows(&mut inputs, &data.inputs, rows, Some(self.family.columns));
        self.family.first.activity(&inputs, &mut self.activity.slice_mut(used));
        self.family.residuals.activity(&inputs, &mut self.residuals.slice_mut(used));
    }

    /// The first layer's activity, and the residuals.
    pub fn shared(&self) -> (ArrayView2<'_, f64>, ArrayView2<'_, f64>) {
        (self.activity.slice(s![.., ..self.rows]), self.residuals.slice(s![.., ..self.rows]))
    }

    /// Runs the block through the variant's first `layers` layers.
    pub fn run(&mut self, variant: &Variant, layers: usize) -> &mut Pass {
        let shared = self.activity.slice(s![.., ..self.rows]);
        let residuals = self.residuals.slice(s![variant.residuals.clone(), ..self.rows]);
        let (first, later) = (self.family.first, &variant.later[..layers - 1]);
        if residuals.nrows() <= 1 && first.centers.is_none() {
            let change =
                (residuals.nrows() == 1).then(|| [row(&variant.weights, 0), row(&residuals, 0)]);
            first.activation.apply_changed(
                &shared,
                change,
                &mut self.pass.first_activation(self.rows),
            );
            self.pass.run_later(later);
        } else {
            let mut activity = self.pass.first_activity(self.rows);
            activity.assign(&shared);
            combine(&mut activity, Start::Current, &-&variant.weights.t(), &residuals);
            self.pass.resume(first, later);
        }
        &mut self.pass
    }
}
