//! Training a network together with a rising piecewise-linear curve on some of its inputs.
//!
//! A curve is `level + Σ rise_k·(ramp_k(x) − mean_k)`, where ramp k goes from 0 to 1 across segment
//! k. Adam moves the rises' logarithms, so the curve keeps rising, and its mean stays where it was.

use ndarray::{Array2, s};
use rand::{SeedableRng, seq::SliceRandom};

use super::descent::{State, step_size};
use super::objective::Objective;
use super::settings::Settings;
use crate::network::{Backpropagation, Dataset, Layout, Network};
use crate::numerics::{Job, Start, add_scaled, combine, ensure_memory, panel, row, row_mut};
use crate::{Error, Result};

/// The logarithms of the least and the greatest rise. The first keeps a curve invertible.
const RISES: (f32, f32) = (-7.0, 4.0);
/// A rise must change by factors where a weight changes by tenths.
const QUICKER: f64 = 3.0;

/// The line through the points (`knots`, `values`), which goes straight on beyond both ends.
#[derive(Clone, Debug)]
pub struct Curve {
    /// The input that it acts on.
    pub input: usize,
    /// Rising, and at least two.
    pub knots: Vec<f64>,
    /// Rising, and as many.
    pub values: Vec<f64>,
}

/// A row's segment, and how far along it the row lies.
type Place = (u32, f32);

/// Each row's place on each curve, (rows, curves). A batch reads whole rows of it.
fn places_on(curves: &[Curve], data: &Dataset) -> Result<Vec<Place>> {
    let rises = |all: &[f64]| all.len() > 1 && all.windows(2).all(|pair| pair[0] < pair[1]);
    let fits = |Curve { input, knots, values }: &Curve| {
        *input < data.inputs.ncols() && knots.len() == values.len() && rises(knots) && rises(values)
    };
    if !curves.iter().all(fits) {
        return Err(Error::Invalid("a curve needs two or more rising points".into()));
    }
    ensure_memory((data.rows() * curves.len()) as f64, "use fewer inputs")?;
    let mut places = Vec::with_capacity(data.rows() * curves.len());
    for inputs in data.inputs.rows() {
        places.extend(curves.iter().map(|Curve { input, knots, .. }| {
            let x = inputs[*input];
            let k = knots[1..knots.len() - 1].iter().filter(|&&knot| knot <= x).count();
            (k as u32, ((x - knots[k]) / (knots[k + 1] - knots[k])) as f32)
        }));
    }
    Ok(places)
}

/// What stays fixed of one curve: its ramps' means over the table, and its own.
struct Centred {
    means: Vec<f32>,
    level: f32,
}

impl Centred {
    fn new<'a>(values: &[f64], places: impl Iterator<Item = &'a Place>) -> Self {
        let (sums, rows) = ramp_sums(places.map(|&place| (place, 1.0)), values.len() - 1);
        let means: Vec<f32> = sums.iter().map(|sum| sum / rows).collect();
        let gains = values.windows(2).zip(&means).map(|(v, mean)| (v[1] - v[0]) as f32 * mean);
        Self { level: values[0] as f32 + gains.sum::<f32>(), means }
    }

    /// The curve at its knots.
    fn values(&self, logarithms: &[f32]) -> Vec<f64> {
        let rises: Vec<f64> = logarithms.iter().map(|&a| f64::from(a.exp())).collect();
        let below: f64 = rises.iter().zip(&self.means).map(|(r, &m)| r * f64::from(m)).sum();
        let mut values = vec![f64::from(self.level) - below];
        for (k, rise) in rises.iter().enumerate() {
            values.push(values[k] + rise);
        }
        values
    }

    /// Writes the gradient of the logarithms, given the error's slope in each row's curved value.
    fn gradient(&self, places: &[Place], slopes: &[f32], values: &[f64], gradient: &mut [f32]) {
        let weighted = places.iter().copied().zip(slopes.iter().copied());
        let (sums, total) = ramp_sums(weighted, self.means.len());
        for (k, out) in gradient.iter_mut().enumerate() {
            *out = (values[k + 1] - values[k]) as f32 * (sums[k] - self.means[k] * total);
        }
    }
}

/// `Σ weight·ramp_k` for each segment k, and `Σ weight`.
fn ramp_sums(rows: impl Iterator<Item = (Place, f32)>, segments: usize) -> (Vec<f32>, f32) {
    let mut within = vec![(0.0, 0.0); segments];
    for ((k, along), weight) in rows {
        within[k as usize].0 += weight * along;
        within[k as usize].1 += weight;
    }
    let (mut sums, mut beyond) = (vec![0.0; segments], 0.0);
    for (sum, (part, whole)) in sums.iter_mut().zip(within).rev() {
        *sum = part + beyond;
        beyond += whole;
    }
    (sums, beyond)
}

/// Adam on the squared error or the log-loss, for all of `max_iterations`. `data` holds the inputs
/// before their curves. Returns the network, and the curves with new values.
pub fn train_with_curves(
    start: &Network,
    curves: &[Curve],
    data: &Dataset,
    settings: &Settings,
    job: &Job,
) -> Result<(Network, Vec<Curve>)> {
    let layout = Layout::of(start)?;
    data.check_fits(start)?;
    let (places, count) = (places_on(curves, data)?, curves.len());
    let centred = |at: usize| Centred::new(&curves[at].values, places[at..].iter().step_by(count));
    let placed: Vec<_> = (0..count).map(centred).collect();
    let batch = data.rows().div_ceil(data.rows().div_ceil(settings.batch_size.max(1)));
    let penalties = Objective::<f32>::new(&layout, data, 1, settings);
    let mut pass = Backpropagation::<f32>::new(&layout, batch);
    let mut network = State::new(Layout::flatten::<f32>(start));
    let rises = curves.iter().flat_map(|curve| curve.values.windows(2));
    let mut shapes = State::new(rises.map(|v| (v[1] - v[0]).ln() as f32).collect());
    let mut spans = Vec::new();
    for own in &placed {
        let first = spans.last().map_or(0, |last: &std::ops::Range<usize>| last.end);
        spans.push(first..first + own.means.len());
    }
    let values_of = |all: &[f32]| -> Vec<Vec<f64>> {
        placed.iter().zip(&spans).map(|(own, span)| own.values(&all[span.clone()])).collect()
    };
    let [mut sums, mut gradient] = [(); 2].map(|()| vec![0.0; layout.parameters()]);
    let mut bending = vec![0.0; shapes.weights.len()];
    let mut slopes = panel::<f32>(layout.sizes[0], batch);
    let mut gathered = Array2::from_elem((count, batch), (0, 0.0));
    let mut rows: Vec<usize> = (0..data.rows()).collect();
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(settings.seed);
    let mean_weight = data.total_weight() / data.rows() as f64;
    for epoch in 0..settings.max_iterations {
        let rate = step_size(settings, epoch, 0);
        rows.shuffle(&mut rng);
        for batch in rows.chunks(batch) {
            job.check()?;
            let values = values_of(&shapes.weights);
            pass.load(data, batch.iter().copied());
            let mut inputs = pass.inputs_mut();
            for (mut column, &at) in gathered.columns_mut().into_iter().zip(batch) {
                column.iter_mut().zip(&places[at * count..]).for_each(|(to, from)| *to = *from);
            }
            for (at, (curve, v)) in curves.iter().zip(&values).enumerate() {
                let own = row_mut(&mut inputs, curve.input).iter_mut().zip(row(&gathered, at));
                for (x, &(k, along)) in own {
                    let (low, high) = (v[k as usize] as f32, v[k as usize + 1] as f32);
                    *x = low + along * (high - low);
                }
            }
            pass.forward(&network.weights);
            sums.fill(0.0);
            pass.add_gradient(data, &network.weights, &mut sums);
            let first = layout.matrix(&network.weights, 0);
            let mut slopes = slopes.slice_mut(s![.., ..batch.len()]);
            combine(&mut slopes, Start::Zero, &first.slice(s![..-1, ..]), &pass.delta(0));
            for (at, (curve, span)) in curves.iter().zip(&spans).enumerate() {
                let (places, own) = (row(&gathered, at), row(&slopes, curve.input));
                placed[at].gradient(places, own, &values[at], &mut bending[span.clone()]);
            }
            let share = (1.0 / (batch.len() as f64 * mean_weight)) as f32;
            penalties.penalty_gradient(&network.weights, &mut gradient);
            add_scaled(&mut gradient, share, &sums);
            bending.iter_mut().for_each(|slope| *slope *= share);
            network.adam(&gradient, rate);
            shapes.adam(&bending, QUICKER * rate);
            shapes.weights.iter_mut().for_each(|a| *a = a.clamp(RISES.0, RISES.1));
        }
        job.advance();
    }
    if !network.average.iter().chain(&shapes.average).all(|value| value.is_finite()) {
        return Err(Error::Numerical("training diverged; remove extreme values".into()));
    }
    let found = curves.iter().zip(values_of(&shapes.average));
    let curves = found.map(|(curve, values)| Curve { values, ..curve.clone() }).collect();
    Ok((layout.network(&network.average), curves))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::{Activation, Loss};
    use crate::numerics::testing::random;

    fn curve() -> Curve {
        let knots = vec![-1.0, -0.5, 0.0, 0.5, 1.0];
        Curve { input: 1, values: knots.clone(), knots }
    }

    #[test]
    fn a_linear_network_learns_a_bend_through_its_curve() {
        let x = random(2000, 2, 0);
        let y = (&x.column(0) + x.column(1).mapv(|x| x + 3.0 * x.max(0.0)))
            .insert_axis(ndarray::Axis(1));
        let data =
            Dataset { inputs: x.view(), targets: y.view(), weights: None, loss: Loss::Squared };
        let mut start = Network::random(&[2, 1], Activation::Identity, 0).unwrap();
        start.layers[0].weights.fill(1.0);
        let settings = Settings { decay: 0.0, input_penalty: 0.0, ..Settings::default() };
        let (network, curves) =
            train_with_curves(&start, &[curve()], &data, &settings, &Job::default()).unwrap();
        let weight = network.layers[0].weights[[1, 0]];
        for (pair, wanted) in curves[0].values.windows(2).zip([1.0, 1.0, 4.0, 4.0]) {
            assert!((weight * (pair[1] - pair[0]) / 0.5 - wanted).abs() < 0.02);
        }
    }

    #[test]
    fn the_gradient_of_the_rises_matches_finite_differences() {
        let (x, slopes) = (random(50, 2, 1) * 1.3, random(1, 50, 2).mapv(|s| s as f32));
        let data =
            Dataset { inputs: x.view(), targets: x.view(), weights: None, loss: Loss::Squared };
        let places = places_on(&[curve()], &data).unwrap();
        let placed = Centred::new(&curve().values, places.iter());
        let (logarithms, mut gradient) = ([0.3, -1.0, 0.0, 0.5], [0.0; 4]);
        placed.gradient(&places, row(&slopes, 0), &placed.values(&logarithms), &mut gradient);
        for (k, slope) in gradient.into_iter().enumerate() {
            let error = |shift: f32| {
                let mut moved = logarithms;
                moved[k] += shift;
                let v = placed.values(&moved);
                let at = |x: f64| {
                    let k = ((x + 1.0) / 0.5).floor().clamp(0.0, 3.0);
                    v[k as usize] + (2.0 * x + 2.0 - k) * (v[k as usize + 1] - v[k as usize])
                };
                x.column(1).iter().zip(&slopes).map(|(&x, &s)| f64::from(s) * at(x)).sum::<f64>()
            };
            assert!((f64::from(slope) - (error(0.01) - error(-0.01)) / 0.02).abs() < 1e-3);
        }
    }
}
