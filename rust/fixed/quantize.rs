//! From a dense network and typical rows to integers: the choice of each value's step, which is the
//! real size of 1.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView1, ArrayView2, Axis};

use super::rounding::{LEAST_STEP, Rounding};
use super::{FixedActivation, FixedLayer, I16_MAX, I32_MAX, Interval};
use crate::network::{Dataset, Layer, Layout, Loss, Network};
use crate::numerics::{Job, matmul};
use crate::{Error, Result};

/// A unit gets room for all that it can reach, but for at most this many times what it reaches on
/// the rows: bounds grow with each layer far faster than real values do.
const HEADROOM: f64 = 8.0;

/// Typical rows, as the network takes them and as integers.
pub struct Calibration<'a> {
    /// (rows, inputs).
    pub exact: ArrayView2<'a, f64>,
    /// (rows, inputs): the integers for the same rows.
    pub rounded: ArrayView2<'a, i64>,
    /// (rows): how much an error counts in each.
    pub weights: Option<&'a [f64]>,
    /// (inputs): the step of each integer.
    pub steps: ArrayView1<'a, f64>,
    /// (inputs).
    pub bounds: &'a [Interval],
}

/// The layers on integers, with weights within ±`weight_limit`, and each output's step: a power of
/// two. Logits share theirs, so that they can be compared.
pub fn quantize(
    network: &Network,
    rows: &Calibration,
    weight_limit: i64,
    gives_logits: bool,
    job: &Job,
) -> Result<(Vec<FixedLayer>, Array1<f64>)> {
    Layout::of(network)?;
    let (mut exact, mut values) = (rows.exact.to_owned(), rows.rounded.mapv(|x| x as f64));
    let (mut steps, mut bounds) = (rows.steps.to_owned(), rows.bounds.to_vec());
    let mut layers = Vec::new();
    for (index, layer) in network.layers.iter().enumerate() {
        let activity = matmul(&exact, &layer.weights, job)? + &layer.bias;
        let (inputs, targets) = (values.view(), activity.view());
        let data = Dataset { inputs, targets, weights: rows.weights, loss: Loss::Squared };
        let rounding = Rounding::new(&data, &layer.weights * &steps.insert_axis(Axis(1)), job)?;
        let reach = |unit, grows_below| {
            let (low, high) = rounding.extremes(unit, &bounds);
            let seen = activity.column(unit).fold(0.0, |most: f64, h| most.max(h.abs()));
            high.max(if grows_below { -low } else { 0.0 }).min(HEADROOM * seen)
        };
        let mut finest = rounding.finest_steps(&bounds, weight_limit);
        // A unit that could overflow is rounded again, coarser.
        let done = loop {
            if !finest.sum().is_finite() || !activity.sum().is_finite() {
                return Err(Error::Numerical("the network's values overflow on these rows".into()));
            }
            let scales = match network.layers.get(index + 1) {
                Some(next) => Scales::hidden(layer, next, &reach, &finest, weight_limit),
                None => Scales::output(&finest, gives_logits),
            };
            scales.activation.check()?;
            let done =
                rounding.rounded([&finest, &scales.z_steps], scales.activation, weight_limit);
            let risky =
                Vec::from_iter((0..finest.len()).filter(|&u| done.may_overflow(u, &bounds)));
            if risky.is_empty() {
                steps = scales.steps;
                break done;
            }
            risky.into_iter().for_each(|unit| finest[unit] *= 1.25);
            job.check()?;
        };
        exact = Array2::zeros(activity.dim());
        if !exact.is_empty() {
            layer.activation.apply(&activity, &mut exact);
        }
        (values, bounds) = (done.apply(&values, job)?, done.outputs(&bounds));
        layers.push(done);
    }
    Ok((layers, steps))
}

/// The integer that each value's `reach` becomes, before a layer of these (values, units) weights.
/// A value of little effect gets coarser steps, which enlarges its weights until they too fill
/// their type.
pub fn amplitudes(reach: &ArrayRef1<f64>, weights: &ArrayRef2<f64>, limit: i64) -> Array1<f64> {
    let effects = weights.abs() * reach.view().insert_axis(Axis(1));
    let shares = &effects / &effects.fold_axis(Axis(0), 1e-300, |most, x| x.max(*most));
    let peak = (peak(reach.len(), limit) - 1) as f64;
    shares.fold_axis(Axis(1), peak.min(limit as f64), |most, share| (peak * share).max(*most))
}

/// The largest integer to enter a layer of this many inputs. Inputs and weights share a sum's 31
/// bits, so a wide layer's inputs give up some.
fn peak(width: usize, weight_limit: i64) -> i64 {
    let width = width.max(1) as i64;
    I16_MAX.min((I32_MAX / (width * weight_limit)).max(((1 << 33) / width).isqrt()))
}

/// Each unit's steps, before and after its transfer function.
struct Scales {
    z_steps: Array1<f64>,
    steps: Array1<f64>,
    activation: FixedActivation,
}

impl Scales {
    /// `reach` gives the largest activity that a unit needs room for, and is told whether the
    /// negative ones count.
    fn hidden(
        layer: &Layer,
        next: &Layer,
        reach: &impl Fn(usize, bool) -> f64,
        finest: &Array1<f64>,
        limit: i64,
    ) -> Self {
        let (units, peak) = (layer.units(), peak(layer.units(), limit));
        let Some(activation) = FixedActivation::homogeneous(layer.activation, peak) else {
            let reach = (0..units).map(|unit| reach(unit, false)).fold(0.0, f64::max);
            let (activation, z_step, step) =
                FixedActivation::tabulated(layer.activation, coarsest(finest), reach, peak);
            let [z_steps, steps] = [z_step, step].map(|size| Array1::from_elem(units, size));
            return Self { z_steps, steps, activation };
        };
        let reach = Array1::from_shape_fn(units, |u| reach(u, activation.form.grows_below()));
        let room = peak as f64 / activation.limit as f64;
        let wanted = &reach / amplitudes(&reach, &next.weights, limit) * room;
        let steps = (wanted / finest).mapv(|ratio| next_power_of_two(ratio.max(1.0))) * finest;
        Self { z_steps: steps.clone(), steps, activation }
    }

    fn output(finest: &Array1<f64>, shared: bool) -> Self {
        let least = if shared { coarsest(finest) } else { 0.0 };
        let steps = finest.mapv(|step| next_power_of_two(step.max(least)));
        Self { z_steps: steps.clone(), steps, activation: FixedActivation::LINEAR }
    }
}

fn coarsest(steps: &Array1<f64>) -> f64 {
    steps.iter().copied().fold(LEAST_STEP, f64::max)
}

fn next_power_of_two(x: f64) -> f64 {
    x.log2().ceil().exp2()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixed::{fixed_outputs, prove};
    use crate::network::Activation;
    use crate::numerics::testing::random;

    /// For inputs within ±4, in steps of 1/1024.
    fn int8(network: &Network, exact: &Array2<f64>) -> (Vec<FixedLayer>, Array1<f64>) {
        let (width, rounded) = (exact.ncols(), integers(exact));
        let (steps, bounds) = (Array1::from_elem(width, 1.0 / 1024.0), vec![(-4096, 4096); width]);
        let (exact, rounded, steps) = (exact.view(), rounded.view(), steps.view());
        let rows = Calibration { exact, rounded, weights: None, steps, bounds: &bounds };
        quantize(network, &rows, 127, false, &Job::default()).unwrap()
    }

    fn integers(exact: &Array2<f64>) -> Array2<i64> {
        exact.mapv(|x| (1024.0 * x).round() as i64)
    }

    #[test]
    fn the_bounds_hold_at_the_corners_of_the_inputs() {
        let corners = random(500, 6, 1).mapv(|x| 4096 * x.signum() as i64);
        for activation in [Activation::Relu, Activation::LeakyRelu(-3.0), Activation::Silu] {
            let network = Network::random(&[6, 12, 12, 2], activation, 0).unwrap();
            let (layers, _) = int8(&network, &random(300, 6, 0));
            let (bounds, mut values) = (prove(&layers, &[(-4096, 4096); 6], 127), corners.clone());
            for (layer, bounds) in layers.iter().zip(bounds.unwrap()) {
                let largest = values.mapv(i64::abs).dot(&layer.weights.mapv(i64::abs));
                assert!((largest + layer.bias.mapv(i64::abs)).iter().all(|&sum| sum <= I32_MAX));
                let z = (values.dot(&layer.weights) + &layer.bias) >> &layer.shifts;
                assert!(
                    z.indexed_iter().all(|((_, u), z)| (bounds[u].0..=bounds[u].1).contains(z))
                );
                values = z.mapv(|z| layer.activation.at(z));
            }
            assert_eq!(values, fixed_outputs(&layers, &corners, &Job::default()).unwrap());
        }
    }

    #[test]
    fn least_squares_repairs_the_rounding_of_correlated_inputs() {
        let x = random(900, 3, 0).dot(&random(3, 20, 1)) + random(900, 20, 2) / 100.0;
        let (fitted, unseen) = x.view().split_at(Axis(0), 600);
        let network = Network::random(&[20, 8], Activation::Identity, 0).unwrap();
        let (layers, steps) = int8(&network, &fitted.to_owned());
        let outputs = fixed_outputs(&layers, &integers(&unseen.to_owned()), &Job::default());
        let Layer { weights, bias, .. } = &network.layers[0];
        let repaired = outputs.unwrap().mapv(|q| q as f64) * steps - unseen.dot(weights) - bias;
        let step = weights.fold_axis(Axis(0), 0.0, |most: &f64, w| most.max(w.abs() / 127.0));
        let nearest = unseen.dot(&((weights / &step).round() * step - weights));
        assert!(9.0 * repaired.pow2().sum() < nearest.pow2().sum());
    }
}
