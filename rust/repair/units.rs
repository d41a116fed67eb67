//! Architecture selection: the neuron search over a trained network's hidden units.
//!
//! A layer's units are the columns, and the next layer's original activity (or the targets) is
//! what they must approximate. The later layers are then repaired as in partial retraining.

use ndarray::{Array1, Array2, Axis};

use super::family::Family;
use super::logits::{refit_logits, softened_labels};
use super::refit::Refit;
use super::ridge::Ridge;
use crate::Result;
use crate::network::{Dataset, Network};
use crate::numerics::{Job, NormalEquations, ensure_memory};
use crate::search::{Gram, Options, Strategy, search};

/// While layers compete, one gives up at most this share of its units at a time.
const STRIDE: usize = 12;
/// A cut to a given size gets as many rounds of swaps as this work pays for, at size²·units each.
const SWAP_WORK: usize = 40_000_000;
const MOST_SWAP_ROUNDS: usize = 200;

/// A network, and which of the original units each of its layers has kept.
#[derive(Clone)]
struct Pruned {
    network: Network,
    units: Vec<Vec<usize>>,
}

/// A network and the rows on which it is repaired.
pub struct UnitPruning<'a> {
    network: &'a Network,
    data: Dataset<'a>,
    means: Array1<f64>,
    columns: Vec<usize>,
    labels: Array2<f64>,
    ridge: Ridge,
}

impl<'a> UnitPruning<'a> {
    /// Fails if the layers' Gram matrices do not fit in memory.
    pub fn new(network: &'a Network, data: &'a Dataset, job: &Job) -> Result<Self> {
        data.check_fits(network)?;
        let widest = network.layers.iter().map(|layer| layer.units()).max().unwrap_or(0);
        let copies = 12.0 + 6.0 * job.threads() as f64;
        ensure_memory(copies * (widest as f64).powi(2), "use a network with narrower layers")?;
        let (means, columns) = (data.means(&data.inputs), (0..network.inputs()).collect());
        let labels = softened_labels(network, data, job)?;
        Ok(Self {
            network,
            data: data.reborrow(),
            means,
            columns,
            labels,
            ridge: Ridge::by_evidence(data),
        })
    }

    /// The network with these hidden sizes. The last layer is cut first, so that an earlier one
    /// serves only the units that stay.
    pub fn to_sizes(&self, sizes: &[usize], job: &Job) -> Result<Network> {
        assert_eq!(sizes.len() + 1, self.network.layers.len());
        let mut pruned = self.whole();
        for (layer, &size) in sizes.iter().enumerate().rev() {
            if size < pruned.units[layer].len() {
                let rounds = SWAP_WORK / (size * size * pruned.units[layer].len()).max(1);
                pruned = self.cut(&pruned, layer, size, rounds.min(MOST_SWAP_ROUNDS), job)?;
            }
        }
        self.with_refitted_logits(pruned.network, job)
    }

    /// Removes the least relevant units of the whole network, until `least` are left or no more
    /// can go without the performance on `test` falling below `floor`.
    pub fn compete(&self, least: usize, test: &Dataset, floor: f64, job: &Job) -> Result<Network> {
        let mut pruned = self.whole();
        let mut performance = self.network.performance(&self.data, None, job)?.mean;
        let hidden = self.network.layers.len() - 1;
        // The most units that each layer may give up at once; halved when that proves too many.
        let mut limits = vec![usize::MAX; hidden];
        let mut answer = self.network.clone();
        loop {
            let sizes: Vec<usize> = pruned.units[..hidden].iter().map(Vec::len).collect();
            let spare = sizes.iter().sum::<usize>().saturating_sub(least);
            let count = |layer: usize| {
                let most = sizes[layer].saturating_sub(1).min(spare).min(limits[layer]);
                (sizes[layer] / STRIDE).max(1).min(most)
            };
            let offers = job.map((0..hidden).filter(|&layer| count(layer) > 0), |layer| {
                let offer = self.cut(&pruned, layer, sizes[layer] - count(layer), 0, job)?;
                let after = offer.network.performance(&self.data, None, job)?.mean;
                Ok(((performance - after) / count(layer) as f64, layer, offer, after))
            })?;
            let cheapest = offers.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, layer, offer, after)) = cheapest else {
                return if floor.is_finite() {
                    Ok(answer)
                } else {
                    self.with_refitted_logits(pruned.network, job)
                };
            };
            let removed = count(layer);
            if floor.is_finite() {
                // A classifier's correction may cost more than the cut, so it is optional here.
                let corrected = self.with_refitted_logits(offer.network.clone(), job)?;
                let passes = |network: &Network| {
                    Ok::<_, crate::Error>(network.performance(test, None, job)?.mean >= floor)
                };
                if passes(&corrected)? {
                    answer = corrected;
                } else if passes(&offer.network)? {
                    answer = offer.network.clone();
                } else {
                    limits[layer] = removed / 2;
                    continue;
                }
            }
            (pruned, performance) = (offer, after);
        }
    }

    fn with_refitted_logits(&self, network: Network, job: &Job) -> Result<Network> {
        refit_logits(network, &self.data.with_targets(&self.labels), None, job)
    }

    fn whole(&self) -> Pruned {
        let units = self.network.layers.iter().map(|layer| (0..layer.units()).collect());
        Pruned { network: self.network.clone(), units: units.collect() }
    }

    /// Keeps the best `size` units of one layer, and refits every layer after it.
    fn cut(
        &self,
        from: &Pruned,
        layer: usize,
        size: usize,
        effort: usize,
        job: &Job,
    ) -> Result<Pruned> {
        let mut pruned = from.clone();
        let mut sums = self.gather(&pruned, layer + 1, job)?;
        let chosen =
            self.choose(&sums, &importance(&pruned.network, layer + 1), size, effort, job)?;
        pruned.units[layer] = chosen.iter().map(|&unit| from.units[layer][unit]).collect();
        let layers = &mut pruned.network.layers;
        layers[layer] = layers[layer].with_units(&chosen);
        layers[layer + 1].weights = layers[layer + 1].weights.select(Axis(0), &chosen);
        sums = sums.of_features(&chosen);
        for later in layer + 1..pruned.units.len() {
            if later > layer + 1 {
                sums = self.gather(&pruned, later, job)?;
            }
            let later = &mut pruned.network.layers[later];
            let (fit, _) = self.ridge.solve(&sums, &later.weights, job)?;
            (later.weights, later.bias) = (fit.weights, fit.bias);
        }
        Ok(pruned)
    }

    fn gather(&self, pruned: &Pruned, layer: usize, job: &Job) -> Result<NormalEquations> {
        let (network, data) = (self.network, self.data.reborrow());
        let refit = Refit { network, data, means: &self.means, ridge: self.ridge };
        let family = Family::single(&pruned.network, &self.columns);
        Ok(refit.gather(&family, layer, Some(&pruned.units[layer]), job)?.remove(0))
    }

    /// Prunes from the full layer and, for a deep cut, also grows from nothing by SFFS; with
    /// some `effort`, swaps follow that.
    fn choose(
        &self,
        sums: &NormalEquations,
        importance: &Array1<f64>,
        size: usize,
        effort: usize,
        job: &Job,
    ) -> Result<Vec<usize>> {
        let (covariance, cross) = (sums.covariance(), sums.cross_covariance() * importance);
        let units = covariance.nrows();
        // No subset may win by weights that the repair would not give it.
        let share = sums.least_ridge();
        let ridge = share * covariance.diag().mean().unwrap_or(0.0).max(0.0);
        // Subsets are only compared, so what all the units explain can stand for the total.
        let explained = (&(sums.solve(None, share, job)?.weights * importance) * &cross).sum();
        let gram = Gram::new(covariance, &cross, 1.001 * explained.max(0.0), self.data.rows());
        let growing = match effort {
            0 => (2 * size <= units).then_some(Strategy::Sffs),
            _ => Some(Strategy::Swap { effort, seed: 0 }),
        };
        let answers = job.map(
            [Strategy::Pta { add: 1, remove: 2 }].into_iter().chain(growing),
            |strategy| {
                let options = Options { ridge: Some(ridge), ..Options::new(strategy, size) };
                Ok(search(&gram, &options, job)?.answer(&options).cloned())
            },
        )?;
        let best = answers.into_iter().flatten().min_by(|a, b| a.sse.total_cmp(&b.sse));
        let mut chosen = best.map_or(Vec::new(), |record| record.subset);
        // The search stops at the layer's rank; dependent units make up the size.
        let spare: Vec<usize> = (0..units).filter(|unit| !chosen.contains(unit)).collect();
        chosen.extend(&spare[..size - chosen.len()]);
        chosen.sort_unstable();
        Ok(chosen)
    }
}

/// How far an error in each of a layer's activities carries: the norm of its outgoing paths.
fn importance(network: &Network, layer: usize) -> Array1<f64> {
    let later = network.layers[layer + 1..].iter().rev();
    later
        .fold(Array1::ones(network.outputs()), |after, layer| layer.weights.pow2().dot(&after))
        .sqrt()
}
