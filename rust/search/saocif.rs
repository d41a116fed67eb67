//! SAOCIF (Romero and Alquézar): each step of the search draws fresh random candidates.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, s};
use rand::{RngExt, SeedableRng};

use super::options::{Options, Strategy};
use super::path::Path;
use super::select::start;
use super::state::State;
use super::strategy::{follow, step};
use super::swap::swap;
use super::units::with_design;
use super::walk::Walk;
use crate::Result;
use crate::network::{Activation, Dataset, Layer};
use crate::numerics::{Job, ensure_memory};

/// A candidate's steepness lies within this factor of the typical one.
const STEEPNESS_RANGE: f64 = 4.0;

/// An endless, numbered sequence of random units for standardised inputs.
#[derive(Clone, Copy, Debug)]
pub struct RandomUnits {
    /// The units' transfer function.
    pub activation: Activation,
    /// The typical norm of a unit's weights.
    pub scale: f64,
    /// The fresh candidates of each step.
    pub count: usize,
    /// What they are drawn from.
    pub seed: u64,
}

impl RandomUnits {
    /// The units with these numbers. Each looks at a random share of the inputs, from about one
    /// to all, and is centred on a training row (a sine gets a random phase).
    pub fn units(&self, numbers: &[usize], data: &Dataset) -> Result<Layer> {
        let inputs = data.inputs.ncols();
        ensure_memory(inputs as f64 * numbers.len() as f64, "lower n_candidates")?;
        let mut weights = Array2::zeros((inputs, numbers.len()));
        let mut bias = Array1::zeros(numbers.len());
        for (unit, &number) in numbers.iter().enumerate() {
            let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64((self.seed << 32) ^ number as u64);
            let share = (inputs as f64).powf(-rng.random::<f64>());
            let sure = rng.random_range(0..inputs);
            let mut direction = Array1::from_shape_fn(inputs, |input| {
                let looks = input == sure || rng.random::<f64>() < share;
                if looks { rng.random_range(-1.0..1.0) } else { 0.0 }
            });
            let steepness = self.scale * STEEPNESS_RANGE.powf(rng.random_range(-1.0..1.0));
            direction *= steepness / f64::sqrt(direction.dot(&direction)).max(1e-300);
            bias[unit] = match self.activation {
                Activation::Sine => rng.random_range(0.0..TAU),
                _ => -direction.dot(&data.inputs.row(rng.random_range(0..data.rows()))),
            };
            weights.slice_mut(s![.., unit]).assign(&direction);
        }
        Ok(Layer::dense(weights, bias, self.activation))
    }
}

/// The path, in the units' numbers. A pruning search has one draw of candidates, and so have
/// the exchanges that end a swap search.
pub fn grow(
    candidates: &RandomUnits,
    rows: (Dataset, Option<Dataset>),
    intercept: bool,
    options: &Options,
    job: &Job,
) -> Result<Path> {
    options.strategy.check()?;
    // Runs `work` on a state that holds the units `held`, with more candidates from `fresh`.
    let on_pool = |held: &[usize],
                   fresh: std::ops::Range<usize>,
                   options: &Options,
                   work: &mut dyn FnMut(State, Vec<usize>) -> Result<()>| {
        ensure_memory(fresh.len() as f64, "lower n_candidates")?;
        let numbers: Vec<usize> = held.iter().copied().chain(fresh).collect();
        with_design(&candidates.units(&numbers, &rows.0)?, rows, intercept, job, |design| {
            let mut state = start(design, options, job)?;
            state.take_first(held.len())?;
            work(state, numbers)
        })
    };
    let mut path = Path::default();
    // The first draw is large enough to show which ridge a network of this size needs.
    let mut fresh = 0..candidates.count + options.size;
    on_pool(&[], fresh.clone(), options, &mut |state, _| {
        let mut walk = Walk::new(state, true);
        if options.strategy.prunes() {
            follow(&mut walk, options)?;
        }
        path = walk.path;
        Ok(())
    })?;
    let options = Options { ridge: Some(path.ridge), ..*options };
    let (mut held, mut growing) = (Vec::new(), !options.strategy.prunes());
    while growing {
        fresh = fresh.end..fresh.end + candidates.count;
        on_pool(&held.clone(), fresh.clone(), &options, &mut |state, numbers| {
            let mut walk = Walk::resume(state, std::mem::take(&mut path), numbers);
            growing = step(&mut walk, &options)?;
            (held, path) = (walk.subset(), walk.path);
            Ok(())
        })?;
    }
    if let (Strategy::Swap { effort, seed }, Some(answer)) =
        (options.strategy, path.answer(&options))
    {
        let (held, fresh) = (answer.subset.clone(), fresh.end..fresh.end + 4 * candidates.count);
        on_pool(&held, fresh, &options, &mut |state, numbers| {
            let mut walk = Walk::resume(state, std::mem::take(&mut path), numbers);
            swap(&mut walk, &options, effort, seed)?;
            path = walk.path;
            Ok(())
        })?;
    }
    Ok(path)
}
