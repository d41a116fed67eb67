//! Partial retraining (van de Laar, Heskes and Gielen, section 4).
//!
//! Without an input, each layer in turn is refitted by least squares to the original network's
//! incoming activity, and the output layer to the targets. For the first layer that is the
//! rank-one change `h − r·wᵀ`, where r is what the other inputs cannot explain of the missing one.

use ndarray::{Array1, Array2, Axis, s};

use super::scores::Scores;
use crate::Result;
use crate::network::{Activation, Dataset, Layer, Loss, Network};
use crate::numerics::{BLOCK_ROWS, Job, ensure_memory};
use crate::repair::{Family, InputMoments, Refit, Ridge, Variant};

/// Values in one batch of candidates' sums. Each thread holds a few such batches.
const BATCH_VALUES: usize = 2_000_000;

/// A network and the rows on which its layers are refitted.
pub struct PartialRetraining<'a> {
    refit: Refit<'a>,
    moments: &'a InputMoments,
}

impl<'a> PartialRetraining<'a> {
    /// `moments` are those of `data`. Without a `ridge`, the evidence chooses one.
    pub fn new(
        network: &'a Network,
        data: &'a Dataset,
        moments: &'a InputMoments,
        ridge: Option<f64>,
    ) -> Result<Self> {
        data.check_fits(network)?;
        let ridge = ridge.map_or_else(|| Ridge::by_evidence(data), Ridge::Fixed);
        Ok(Self {
            refit: Refit { network, data: data.reborrow(), means: &moments.means, ridge },
            moments,
        })
    }

    /// The network on the ascending inputs `kept`. With all inputs it only refits the output.
    pub fn reduce(&self, kept: &[usize], job: &Job) -> Result<Network> {
        self.batch_size(1, job)?;
        let reduced = self.with_first_layer(kept, job)?;
        let mut family = Family::single(&reduced, kept);
        self.later_layers().try_for_each(|layer| self.refit.layer(&mut family, layer, job))?;
        Ok(family.network(&family.variants[0]))
    }

    /// The performance lost on `test` when each group, a list of positions in `kept`, leaves
    /// too. The baseline gets the same refit, or every score would be biased downwards.
    pub fn score(
        &self,
        kept: &[usize],
        groups: &[Vec<usize>],
        test: &Dataset,
        job: &Job,
    ) -> Result<Scores> {
        let batch_size = self.batch_size(groups.len(), job)?;
        let reduced = self.with_first_layer(kept, job)?;
        let residuals = self.moments.residuals(kept, groups, self.refit.ridge, job)?;
        let mut scores = Scores { baseline: 0.0, losses: Vec::new() };
        let mut start = 0;
        for batch in groups.chunks(batch_size) {
            let mut family = Family::single(&reduced, kept);
            let mut count = 0;
            for group in batch {
                family.variants.push(Variant {
                    residuals: count..count + group.len(),
                    weights: family.first.weights.select(Axis(0), group),
                    later: reduced.layers[1..].to_vec(),
                });
                count += group.len();
            }
            family.residuals = Layer::dense(
                residuals.directions.slice(s![start..start + count, ..]).t().to_owned(),
                residuals.offsets.slice(s![start..start + count]).to_owned(),
                Activation::Identity,
            );
            start += count;
            for layer in self.later_layers() {
                self.refit.layer_quickly(&mut family, layer, job)?;
            }
            let sums = family.compare(test, job)?;
            scores.baseline = 1.0 - sums[0].score()?.mean;
            for sums in &sums[1..] {
                scores.losses.push(sums.score()?);
                job.advance();
            }
        }
        Ok(scores)
    }

    fn later_layers(&self) -> std::ops::Range<usize> {
        1..self.refit.network.layers.len()
    }

    /// The original network with its first layer refitted to the `kept` inputs.
    fn with_first_layer(&self, kept: &[usize], job: &Job) -> Result<Network> {
        let mut layers = self.refit.network.layers.clone();
        if layers.len() == 1 && self.refit.data.loss == Loss::Squared {
            layers[0] = self.linear_regression(job)?;
        }
        layers[0] = self.moments.substitute(&layers[0], kept, self.refit.ridge, job)?;
        Ok(Network { layers })
    }

    /// Without a hidden layer, the first layer is the output layer, and is fitted to the targets.
    fn linear_regression(&self, job: &Job) -> Result<Layer> {
        let (original, means) = (&self.refit.network.layers[0], &self.moments.means);
        // The evidence's one ridge for all the weights needs inputs of one scale.
        let scales = match self.refit.ridge {
            Ridge::Fixed(_) => Array1::ones(means.len()),
            Ridge::Evidence { .. } => self.moments.inverse_deviations(),
        };
        let scaling =
            Layer::dense(Array2::from_diag(&scales), -(means * &scales), Activation::Identity);
        let scales = scales.insert_axis(Axis(1));
        let output = Layer {
            weights: &original.weights / &scales,
            bias: &original.bias + means.dot(&original.weights),
            ..original.clone()
        };
        let (padded, all) =
            (Network { layers: vec![scaling, output] }, Vec::from_iter(0..means.len()));
        let mut family = Family::single(&padded, &all);
        let refit = Refit { network: &padded, data: self.refit.data.reborrow(), ..self.refit };
        refit.layer(&mut family, 1, job)?;
        let fitted = family.variants.remove(0).later.remove(0);
        let weights = fitted.weights * &scales;
        Ok(Layer { bias: fitted.bias - means.dot(&weights), weights, ..fitted })
    }

    /// How many of the `candidates` share a pass. Fails if a batch's sums do not fit in memory.
    fn batch_size(&self, candidates: usize, job: &Job) -> Result<usize> {
        let network = self.refit.network;
        let sums = |layer: &Layer| {
            (layer.weights.nrows() + 1) * (layer.weights.nrows() + 2 * layer.bias.len())
        };
        let each = network.layers[1..].iter().map(sums).sum::<usize>() + 4 * BLOCK_ROWS;
        let size = (BATCH_VALUES / each).min(candidates).max(1);
        let held = ((size + 1) * each) as f64 * (4 + 3 * job.threads()) as f64;
        ensure_memory(held + 7.0 * (network.inputs() as f64).powi(2), "use fewer inputs or units")?;
        Ok(size)
    }
}
