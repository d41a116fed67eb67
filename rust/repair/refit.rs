//! Layer-wise least squares: refits the later layers of many variants of one network in shared
//! passes over the rows.

use ndarray::{Array1, Axis, s};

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
        let fits_targets = data.loss == Loss::Squared && layer + 1 == self.network.layers.len();
        let outputs = units.map_or(self.network.layers[layer].bias.len(), <[usize]>::len);
        let work = |piece| {
            let empty = |origin: &Array1<f64>| NormalEquations::new(origin.clone(), outputs);
            let mut sums: Vec<_> = origins.iter().map(empty).collect();
            let (mut block, mut original) = (
                Block::new(family),
                Pass::new(self.network, if fits_targets { 0 } else { BLOCK_ROWS }),
            );
            let mut table = panel(data.inputs.ncols().max(data.targets.ncols()), BLOCK_ROWS);
            for rows in blocks(piece, BLOCK_ROWS) {
                let source = if fits_targets { &data.targets } else { &data.inputs };
                let mut values = table.slice_mut(s![..source.ncols(), ..rows.len()]);
                load_rows(&mut values, source, rows.clone(), None);
                let activity = if fits_targets {
                    values.view()
                } else {
                    original.run(&self.network.layers[..=layer], &values);
                    original.activity(layer)
                };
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
            let fit = self.ridge.solve(&sums, &layer.weights, job)?;
            (layer.weights, layer.bias) = (fit.weights, fit.bias);
            Ok(())
        })?;
        Ok(())
    }

    /// What each variant passes to layer `layer` at the mean input, where no residual is left.
    fn origins(&self, family: &Family, layer: usize) -> Vec<Array1<f64>> {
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
