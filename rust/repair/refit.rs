//! Layer-wise least squares: refits the later layers of many variants of one network in shared
//! passes over the rows.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::family::{Block, Family, Variant};
use super::ridge::Ridge;
use crate::Result;
use crate::network::{Dataset, Loss, Network, Pass};
use crate::numerics::{BLOCK_ROWS, Job, NormalEquations, Targets, blocks, load_rows, panel};

/// The network whose activities are the regression targets, and the rows to fit them on.
pub struct Refit<'a> {
    /// The original network, on all the table's columns.
    pub network: &'a Network,
    /// The rows.
    pub data: Dataset<'a>,
    /// The inputs' means.
    pub means: &'a Array1<f64>,
    /// Pulls each refitted layer towards its weights before.
    pub ridge: Ridge,
}

impl Refit<'_> {
    /// The normal equations of layer `layer` in each variant. It is fitted to the original
    /// layer's activity, or only to these `units` of it. A regressor's output layer is fitted to
    /// the targets themselves.
    pub fn gather(
        &self,
        family: &Family,
        layer: usize,
        units: Option<&[usize]>,
        job: &Job,
    ) -> Result<Vec<NormalEquations>> {
        let data = &self.data;
        let origins = self.origins(family, layer);
        let outputs = units.map_or(self.network.layers[layer].bias.len(), <[usize]>::len);
        let work = |piece| {
            let empty = |origin: &Array1<f64>| NormalEquations::new(origin.clone(), outputs);
            let mut sums: Vec<_> = origins.iter().map(empty).collect();
            let (mut block, mut goal) = (Block::new(family), Goal::new(self, layer));
            for rows in blocks(piece, BLOCK_ROWS) {
                let activity = goal.load(rows.clone());
                let weights = data.weights_of(rows.clone());
                let targets = match units {
                    Some(units) if units.len() < activity.nrows() => {
                        Targets::new(&activity.select(Axis(0), units), weights)
                    }
                    _ => Targets::new(&activity, weights),
                };
                block.load(data, rows);
                for (variant, sums) in family.variants.iter().zip(&mut sums) {
                    job.check()?;
                    sums.add(&mut block.run(variant, layer).activation_mut(layer - 1), &targets);
                }
            }
            Ok(sums)
        };
        job.reduce(0..data.rows(), data.long_piece_rows(), &work, &NormalEquations::merge_each)
    }

    /// Refits layer `layer` of each variant.
    pub fn layer(&self, family: &mut Family, layer: usize, job: &Job) -> Result<()> {
        let sums = self.gather(family, layer, None, job)?;
        job.map(family.variants.iter_mut().zip(sums), |(variant, sums)| {
            let layer = &mut variant.later[layer - 1];
            let (fit, _) = self.ridge.solve(&sums, &layer.weights, job)?;
            (layer.weights, layer.bias) = (fit.weights, fit.bias);
            Ok(())
        })?;
        Ok(())
    }

    /// What each variant passes to layer `layer` at the mean input, where no residual is left.
    pub(super) fn origins(&self, family: &Family, layer: usize) -> Vec<Array1<f64>> {
        let mean = self.means.select(Axis(0), family.columns).insert_axis(Axis(1));
        let mut pass = Pass::new(&family.network(&family.variants[0]), 1);
        family.first.activity(&mean, &mut pass.first_activity(1));
        let origin = |variant: &Variant| {
            pass.resume(family.first, &variant.later[..layer - 1]);
            pass.activation(layer - 1).column(0).to_owned()
        };
        family.variants.iter().map(origin).collect()
    }
}

/// What a layer is fitted to, for one block of rows at a time.
pub(super) struct Goal<'a, 'b> {
    refit: &'a Refit<'b>,
    layer: usize,
    /// The original network's, unless the goal is the table's own targets.
    pass: Option<Pass>,
    table: Array2<f64>,
}

impl<'a, 'b> Goal<'a, 'b> {
    pub fn new(refit: &'a Refit<'b>, layer: usize) -> Self {
        let Refit { network, data, .. } = refit;
        let fits_targets = data.loss == Loss::Squared && layer + 1 == network.layers.len();
        let width = if fits_targets { data.targets.ncols() } else { data.inputs.ncols() };
        let pass = (!fits_targets).then(|| Pass::new(network, BLOCK_ROWS));
        Self { refit, layer, pass, table: panel(width, BLOCK_ROWS) }
    }

    /// A (targets, rows) panel.
    pub fn load(&mut self, rows: Range<usize>) -> ArrayView2<'_, f64> {
        let (data, used) = (&self.refit.data, s![.., ..rows.len()]);
        let source = if self.pass.is_some() { data.inputs.view() } else { data.targets.view() };
        load_rows(&mut self.table.slice_mut(used), &source, rows, None);
        let Some(pass) = &mut self.pass else { return self.table.slice(used) };
        pass.run(&self.refit.network.layers[..=self.layer], &self.table.slice(used));
        pass.activity(self.layer)
    }
}
