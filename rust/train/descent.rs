//! Descent on shuffled batches: Adam, and backpropagation with momentum.

use rand::{SeedableRng, seq::SliceRandom};

use super::objective::Objective;
use super::settings::{Settings, Solver};
use super::stopping::{Stopping, Trained};
use crate::Result;
use crate::network::{Dataset, Layout, Network};
use crate::numerics::{Job, Real, vectorized};

const FIRST_MOMENT: f64 = 0.9;
const SECOND_MOMENT: f64 = 0.99;
const EPSILON: f64 = 1e-8;
/// Adam's weights are averaged over this many steps, which cancels the batches' noise.
const AVERAGED_STEPS: f64 = 100.0;
/// Decaying values are set to zero below this, long before arithmetic on them turns slow.
const NEGLIGIBLE: f64 = 1e-12;
/// With annealing, each plateau but the last multiplies the step size by this.
const PLATEAU_FACTOR: f64 = 0.3;
const PLATEAUS: i32 = 3;

pub fn descend<T: Real>(
    start: &Network,
    data: &Dataset,
    validation: Option<&Dataset>,
    settings: &Settings,
    job: &Job,
) -> Result<Trained> {
    let layout = Layout::of(start)?;
    let batch = settings.batch_size.clamp(1, data.rows());
    let mut objective = Objective::<T>::new(&layout, data, batch, settings);
    let mut state = State::new(Layout::flatten(start));
    let mut stopping = Stopping::new(&layout, data, validation, settings, &state.weights, job)?;
    let mut gradient = vec![T::zero(); layout.parameters()];
    let mut rows: Vec<usize> = (0..data.rows()).collect();
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(settings.seed);
    // Equal batches: a short last one would take a full step on a few rows' noise.
    let batch = data.rows().div_ceil(data.rows().div_ceil(batch));
    let mut plateaus = 0;
    for epoch in 0..settings.max_iterations {
        let rate = step_size(settings, epoch, plateaus);
        if batch < rows.len() {
            rows.shuffle(&mut rng);
        }
        let mut batch_values = 0.0;
        for batch in rows.chunks(batch) {
            if validation.is_some() {
                objective.gradient(batch, &state.weights, &mut gradient, job)?;
            } else {
                let value =
                    objective.value_and_gradient(batch, &state.weights, &mut gradient, job)?;
                batch_values += value * batch.len() as f64;
            }
            match settings.solver {
                Solver::Adam => state.adam(&gradient, rate),
                _ => state.momentum(&gradient, rate, settings.momentum),
            }
        }
        let result = if settings.solver == Solver::Adam { &state.average } else { &state.weights };
        if stopping.is_plateau(result, Some(batch_values / rows.len() as f64), job)? {
            plateaus += 1;
            if !settings.anneal || plateaus == PLATEAUS {
                break;
            }
        }
    }
    Ok(stopping.finish())
}

pub(super) fn step_size(settings: &Settings, epoch: usize, plateaus: i32) -> f64 {
    if !settings.anneal {
        return settings.learning_rate;
    }
    let remaining = 1.0 - epoch as f64 / settings.max_iterations as f64;
    settings.learning_rate * PLATEAU_FACTOR.powi(plateaus).min(2.0 * remaining)
}

pub(super) struct State<T> {
    pub weights: Vec<T>,
    pub average: Vec<T>,
    velocity: Vec<T>,
    squares: Vec<T>,
    steps: f64,
}

#[inline(always)]
fn flushed<T: Real>(value: T) -> T {
    if value.abs() < T::of(NEGLIGIBLE) { T::zero() } else { value }
}

impl<T: Real> State<T> {
    pub fn new(weights: Vec<T>) -> Self {
        let zeros = vec![T::zero(); weights.len()];
        Self {
            average: weights.clone(),
            weights,
            velocity: zeros.clone(),
            squares: zeros,
            steps: 0.0,
        }
    }

    pub fn adam(&mut self, gradient: &[T], rate: f64) {
        self.steps += 1.0;
        let unbiased =
            (1.0 - SECOND_MOMENT.powf(self.steps)).sqrt() / (1.0 - FIRST_MOMENT.powf(self.steps));
        let rate = T::of(rate * unbiased);
        // Early on, the window is the last tenth of the steps.
        let newest = T::of((1.0 + 0.1 * self.steps).min(AVERAGED_STEPS).recip());
        let (first, second) = (T::of(1.0 - FIRST_MOMENT), T::of(1.0 - SECOND_MOMENT));
        vectorized(
            #[inline(always)]
            |_| {
                let weights = self.weights.iter_mut().zip(&mut self.average);
                let moments = self.velocity.iter_mut().zip(&mut self.squares);
                for (((weight, average), (mean, square)), &slope) in
                    weights.zip(moments).zip(gradient)
                {
                    *mean = flushed(*mean + first * (slope - *mean));
                    *square += second * (slope * slope + T::of(EPSILON * EPSILON) - *square);
                    *weight = flushed(*weight - rate * *mean / square.sqrt());
                    *average = flushed(*average + newest * (*weight - *average));
                }
            },
        );
    }

    fn momentum(&mut self, gradient: &[T], rate: f64, momentum: f64) {
        for ((weight, velocity), &slope) in
            self.weights.iter_mut().zip(&mut self.velocity).zip(gradient)
        {
            *velocity = flushed(T::of(momentum) * *velocity - T::of(rate) * slope);
            *weight += *velocity;
        }
    }
}
