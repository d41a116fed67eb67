//! The refit of many variants at once with its sums in `f32`, for scores and never for a network
//! that is handed back. A variant for which rounding could matter is refitted in `f64`.

use ndarray::{Array1, Array2, ArrayRef2, s};

use super::family::{Block, Family, Variant};
use super::refit::{Goal, Refit};
use super::ridge::Ridge;
use crate::Result;
use crate::network::Layer;
use crate::numerics::{
    BLOCK_ROWS, Job, NarrowEquations, Start, blocks, combine, panel, row, row_mut, vectorized,
};

/// Twice a panel's rows fill the cache as `f64` does, and halve the work of adding up lanes.
const ROWS: usize = 2 * BLOCK_ROWS;
/// Rows times variants times units², below which there is little time to gain.
const LEAST_WORK: usize = 1 << 25;
/// The most that rounding may move a fitted value, as a share of its target's deviation. It is a
/// bound, and the fit is flat there, so a score moves by under a hundredth of it.
const TOLERANCE: f64 = 1e-4;

impl Refit<'_> {
    /// As [`Self::layer`], within [`TOLERANCE`].
    pub fn layer_quickly(&self, family: &mut Family, layer: usize, job: &Job) -> Result<()> {
        let (layers, variants) = (&self.network.layers, family.variants.len());
        let work = self.data.rows() * variants * layers[layer].weights.nrows().pow(2);
        let is_dense = layers[..layer].iter().all(|own| own.centers.is_none());
        if !is_dense || work < LEAST_WORK || matches!(self.ridge, Ridge::Fixed(0.0)) {
            return self.layer(family, layer, job);
        }
        let sums = self.gather_narrow(family, layer, job)?;
        let done = job.map(family.variants.iter_mut().zip(sums), |(variant, sums)| {
            let (layer, sums) = (&mut variant.later[layer - 1], sums.widened());
            let solved = self.ridge.solve(&sums, &layer.weights, job).ok();
            let Some((fit, _)) = solved.filter(|(fit, ridge)| {
                NarrowEquations::doubt(&sums, &layer.weights, fit, *ridge) <= TOLERANCE
            }) else {
                return Ok(false);
            };
            (layer.weights, layer.bias) = (fit.weights, fit.bias);
            Ok(true)
        })?;
        let open: Vec<usize> = (0..variants).filter(|&index| !done[index]).collect();
        if !open.is_empty() {
            let variants = open.iter().map(|&index| family.variants[index].clone()).collect();
            let mut rest = Family { variants, residuals: family.residuals.clone(), ..*family };
            self.layer(&mut rest, layer, job)?;
            open.into_iter().zip(rest.variants).for_each(|(at, own)| family.variants[at] = own);
        }
        Ok(())
    }

    fn gather_narrow(
        &self,
        family: &Family,
        layer: usize,
        job: &Job,
    ) -> Result<Vec<NarrowEquations>> {
        let (data, origins) = (&self.data, self.origins(family, layer));
        let variants: Vec<_> = family.variants.iter().map(|own| Narrow::of(own, layer)).collect();
        let outputs = self.network.layers[layer].bias.len();
        let mean_weight = data.total_weight() / data.rows() as f64;
        let work = |piece| {
            let empty = |(origin, variant): (&Array1<f64>, &Variant)| {
                let prior = &variant.later[layer - 1];
                NarrowEquations::new(origin, &prior.weights, &prior.bias)
            };
            let mut sums: Vec<_> = origins.iter().zip(&family.variants).map(empty).collect();
            let (mut block, mut goal) = (Block::new(family), Goal::new(self, layer));
            let mut panels = Panels::new(family, layer);
            let (mut targets, mut scratch) = (panel(outputs, ROWS), panel(outputs + 1, ROWS));
            for rows in blocks(piece, ROWS) {
                for part in blocks(rows.clone(), BLOCK_ROWS) {
                    let at = s![.., part.start - rows.start..part.end - rows.start];
                    targets.slice_mut(at).assign(&goal.load(part.clone()));
                    block.load(data, part);
                    let (activity, residuals) = block.shared();
                    narrow(&mut panels.activity.slice_mut(at), &activity);
                    narrow(&mut panels.residuals.slice_mut(at), &residuals);
                }
                for (root, index) in row_mut(&mut scratch, outputs).iter_mut().zip(rows.clone()) {
                    *root = (data.weight(index) / mean_weight).sqrt() as f32;
                }
                let used = s![.., ..rows.len()];
                for ((variant, own), sums) in family.variants.iter().zip(&variants).zip(&mut sums) {
                    job.check()?;
                    let features = panels.run(family.first, variant, own, rows.len());
                    let mut features = features.slice_mut(used);
                    sums.add(&mut features, &targets.slice(used), &mut scratch.slice_mut(used));
                }
            }
            Ok(sums)
        };
        let merge = |all: &mut Vec<NarrowEquations>, others: Vec<NarrowEquations>| {
            all.iter_mut().zip(others).for_each(|(sums, other)| sums.merge(other));
        };
        job.reduce(0..data.rows(), data.long_piece_rows(), &work, &merge)
    }
}

/// A variant's weights, and those of its layers before the one that is refitted.
struct Narrow {
    weights: Array2<f32>,
    later: Vec<(Array2<f32>, Vec<f32>)>,
}

impl Narrow {
    fn of(variant: &Variant, layer: usize) -> Self {
        let rounded = |values: &Array2<f64>| values.mapv(|value| value as f32);
        let of =
            |own: &Layer| (rounded(&own.weights), own.bias.iter().map(|&b| b as f32).collect());
        let later = variant.later[..layer - 1].iter().map(of).collect();
        Self { weights: rounded(&variant.weights), later }
    }
}

struct Panels {
    /// What the variants share.
    activity: Array2<f32>,
    residuals: Array2<f32>,
    /// Each layer's activity and activation.
    layers: Vec<[Array2<f32>; 2]>,
}

impl Panels {
    fn new(family: &Family, layer: usize) -> Self {
        let layers = std::iter::once(family.first).chain(&family.variants[0].later[..layer - 1]);
        Self {
            activity: panel(family.first.bias.len(), ROWS),
            residuals: panel(family.residuals.bias.len(), ROWS),
            layers: layers.map(|own| [(); 2].map(|()| panel(own.bias.len(), ROWS))).collect(),
        }
    }

    /// What the variant passes to the refitted layer.
    fn run(
        &mut self,
        first: &Layer,
        variant: &Variant,
        own: &Narrow,
        rows: usize,
    ) -> &mut Array2<f32> {
        let used = s![.., ..rows];
        let residuals = self.residuals.slice(s![variant.residuals.clone(), ..rows]);
        let [activity, activation] = &mut self.layers[0];
        let (shared, mut activation) = (self.activity.slice(used), activation.slice_mut(used));
        if residuals.nrows() <= 1 {
            let change =
                (residuals.nrows() == 1).then(|| [row(&own.weights, 0), row(&residuals, 0)]);
            first.activation.apply_changed(&shared, change, &mut activation);
        } else {
            let mut activity = activity.slice_mut(used);
            activity.assign(&shared);
            combine(&mut activity, Start::Current, &-&own.weights.t(), &residuals);
            first.activation.apply(&activity, &mut activation);
        }
        for (index, ((weights, bias), layer)) in own.later.iter().zip(&variant.later).enumerate() {
            let (before, after) = self.layers.split_at_mut(index + 1);
            let [activity, activation] = &mut after[0];
            let mut activity = activity.slice_mut(used);
            combine(&mut activity, Start::Bias(bias), &weights.t(), &before[index][1].slice(used));
            layer.activation.apply(&activity, &mut activation.slice_mut(used));
        }
        &mut self.layers[own.later.len()][1]
    }
}

fn narrow(out: &mut ArrayRef2<f32>, values: &ArrayRef2<f64>) {
    vectorized(
        #[inline(always)]
        |_| {
            for index in 0..values.nrows() {
                for (out, &value) in row_mut(out, index).iter_mut().zip(row(values, index)) {
                    *out = value as f32;
                }
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;
    use crate::network::{Activation, Dataset, Loss, Network};
    use crate::numerics::testing::{on_every_instruction_set, random};

    /// The largest difference between the scores in `f32` and in `f64`, of four single inputs, a
    /// pair and none.
    fn gap(
        activation: Activation,
        widths: &[usize],
        noise: f64,
        (scale, offset): (f64, f64),
    ) -> f64 {
        let (job, inputs, sizes) = (Job::default(), random(3001, 6, 0), [&[6], widths].concat());
        let layer = |(index, pair): (usize, &[usize])| {
            let weights =
                random(pair[0], pair[1], index as u64 + 1) * 2.0 / (pair[0] as f64).sqrt();
            Layer::dense(weights, random(1, pair[1], 9).remove_axis(Axis(0)), activation)
        };
        let mut layers: Vec<Layer> = sizes.windows(2).enumerate().map(layer).collect();
        let last = layers.last_mut().unwrap();
        *last =
            Layer::dense(&last.weights * scale, &last.bias * scale + offset, Activation::Identity);
        let network = Network::new(layers).unwrap();
        let clean = network.predict(&inputs, Loss::Squared, &job).unwrap();
        let targets = &clean + random(3001, clean.ncols(), 7) * noise * scale;
        let weights: Vec<f64> = (0..3001).map(|row| 1e-50 * f64::from(row % 4)).collect();
        let (inputs, targets, weights) = (inputs.view(), targets.view(), Some(&weights[..]));
        let data = Dataset { inputs, targets, weights, loss: Loss::Squared };
        let (means, columns) = (data.means(&inputs), Vec::from_iter(0..6));
        let refit =
            Refit { network: &network, data, means: &means, ridge: Ridge::by_evidence(&data) };
        let [quick, plain] = [Refit::layer_quickly, Refit::layer].map(|refitted| {
            let mut family = Family::single(&network, &columns);
            family.residuals = Layer::dense(Array2::eye(6), -&means, Activation::Identity);
            for residuals in [0..1, 1..2, 2..3, 3..4, 4..6] {
                let weights = family.first.weights.slice(s![residuals.clone(), ..]).to_owned();
                family.variants.push(Variant { residuals, weights, ..family.variants[0].clone() });
            }
            (1..widths.len()).for_each(|layer| refitted(&refit, &mut family, layer, &job).unwrap());
            family.compare(&data, &job).unwrap()
        });
        let pairs =
            quick.iter().zip(plain).map(|(a, b)| [a, &b].map(|own| own.score().unwrap().mean));
        pairs.map(|[a, b]| (a - b).abs()).fold(0.0, f64::max)
    }

    #[test]
    fn scores_in_single_precision_are_within_a_millionth() {
        on_every_instruction_set(|| {
            for widths in [&[50, 1][..], &[45, 44, 2]] {
                let found = gap(Activation::Relu, widths, 0.3, (1.0, 0.0));
                assert!(0.0 < found && found < 1e-6, "{found}");
            }
        });
    }

    #[test]
    fn smooth_units_and_extreme_targets_keep_that_tolerance() {
        for activation in [Activation::Relu, Activation::Tanh, Activation::Identity] {
            for noise in [0.0, 0.3] {
                for size in [(1.0, 0.0), (1.0, 1e7), (1e-30, 0.0), (1e30, 0.0)] {
                    let found = gap(activation, &[50, 1], noise, size);
                    assert!(found < 1e-6, "{activation}, {noise}, {size:?}: {found}");
                }
            }
        }
    }
}
