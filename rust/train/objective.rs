//! The penalised error of a batch of rows, and its gradient.

use super::settings::{RegressionLoss, Settings};
use crate::Result;
use crate::network::{Backpropagation, Dataset, Layout, Loss};
use crate::numerics::{BLOCK_ROWS, Job, Real, add_scaled, dot, vectorized};

pub const MOST_SHARDS: usize = 8;
/// Rows times parameters that repay handing a shard to another thread.
const SHARD_WORK: usize = 400_000;
/// Each shard costs passes over the whole gradient, so k shards need this many rows times k².
const SHARD_ROWS: usize = 24;
/// Rounds the group penalty's corner at zero, which a line search could not pass.
const SMOOTHING: f64 = 1e-6;

/// A fixed share of each batch. Shards are summed in order, whichever threads ran them.
struct Shard<T> {
    pass: Backpropagation<T>,
    gradient: Vec<T>,
    error: f64,
}

pub struct Objective<'a, T> {
    layout: &'a Layout,
    data: Dataset<'a>,
    is_absolute: bool,
    decay: f64,
    input_penalty: f64,
    mean_weight: f64,
    shards: Vec<Shard<T>>,
}

impl<'a, T: Real> Objective<'a, T> {
    /// For batches of up to `batch` rows.
    pub fn new(layout: &'a Layout, data: &'a Dataset, batch: usize, settings: &Settings) -> Self {
        let affordable =
            (batch * layout.parameters() / SHARD_WORK).min((batch / SHARD_ROWS).isqrt());
        let count = 1 << affordable.clamp(1, MOST_SHARDS).ilog2();
        let shard = |_| Shard {
            pass: Backpropagation::new(layout, Self::shard_rows(batch, count).min(BLOCK_ROWS)),
            gradient: vec![T::zero(); layout.parameters()],
            error: 0.0,
        };
        Self {
            layout,
            data: data.reborrow(),
            is_absolute: data.loss == Loss::Squared && settings.loss == RegressionLoss::Absolute,
            decay: settings.decay,
            input_penalty: settings.input_penalty,
            mean_weight: data.total_weight() / data.rows() as f64,
            shards: (0..count).map(shard).collect(),
        }
    }

    /// Whole vectors, so that only the last shard is padded.
    fn shard_rows(rows: usize, shards: usize) -> usize {
        rows.div_ceil(shards).next_multiple_of(Backpropagation::<T>::LANES)
    }

    /// The objective on `rows`.
    pub fn value(&mut self, rows: &[usize], parameters: &[T], job: &Job) -> Result<f64> {
        Ok(self.mean_error(rows, parameters, job)? + self.penalty(parameters))
    }

    /// The objective without its penalties.
    pub fn mean_error(&mut self, rows: &[usize], parameters: &[T], job: &Job) -> Result<f64> {
        self.sweep(rows, parameters, true, None, job)
    }

    /// The objective's gradient on `rows`.
    pub fn gradient(
        &mut self,
        rows: &[usize],
        parameters: &[T],
        gradient: &mut [T],
        job: &Job,
    ) -> Result<()> {
        self.sweep(rows, parameters, false, Some(gradient), job).map(drop)
    }

    /// Both at the cost of one.
    pub fn value_and_gradient(
        &mut self,
        rows: &[usize],
        parameters: &[T],
        gradient: &mut [T],
        job: &Job,
    ) -> Result<f64> {
        Ok(self.sweep(rows, parameters, true, Some(gradient), job)? + self.penalty(parameters))
    }

    fn sweep(
        &mut self,
        rows: &[usize],
        parameters: &[T],
        with_error: bool,
        gradient: Option<&mut [T]>,
        job: &Job,
    ) -> Result<f64> {
        let (data, with_gradient) = (&self.data, gradient.is_some());
        let is_absolute = self.is_absolute;
        let shares = rows.chunks(Self::shard_rows(rows.len(), self.shards.len()));
        let used = shares.len();
        job.map(self.shards.iter_mut().zip(shares), |(shard, rows)| {
            shard.error = 0.0;
            shard.gradient.fill(T::zero());
            for block in rows.chunks(BLOCK_ROWS) {
                job.check()?;
                shard.pass.load(data, block.iter().copied());
                shard.pass.forward(parameters);
                if with_error {
                    shard.error += if is_absolute {
                        shard.pass.absolute_error()
                    } else {
                        shard.pass.error(data)
                    };
                }
                if with_gradient && is_absolute {
                    shard.pass.add_absolute_gradient(parameters, &mut shard.gradient);
                } else if with_gradient {
                    shard.pass.add_gradient(data, parameters, &mut shard.gradient);
                }
            }
            Ok(())
        })?;
        let share = 1.0 / (rows.len() as f64 * self.mean_weight);
        if let Some(gradient) = gradient {
            vectorized(
                #[inline(always)]
                |_| {
                    self.penalty_gradient(parameters, gradient);
                    for shard in &self.shards[..used] {
                        add_scaled(gradient, T::of(share), &shard.gradient);
                    }
                },
            );
        }
        Ok(share * self.shards[..used].iter().map(|shard| shard.error).sum::<f64>())
    }

    /// The weights that leave each input.
    fn groups<'p>(&self, parameters: &'p [T]) -> impl Iterator<Item = &'p [T]> {
        parameters[self.layout.weight_span(0)].chunks(self.layout.sizes[1].max(1))
    }

    fn penalty(&self, parameters: &[T]) -> f64 {
        vectorized(
            #[inline(always)]
            |_| {
                let mut penalty = 0.0;
                for layer in 0..self.layout.depth() {
                    penalty +=
                        0.5 * self.decay * square(&parameters[self.layout.weight_span(layer)]);
                }
                if self.input_penalty > 0.0 {
                    for group in self.groups(parameters) {
                        penalty += self.input_penalty * (square(group) + SMOOTHING).sqrt();
                    }
                }
                penalty
            },
        )
    }

    /// Overwrites `gradient` with that of the penalties.
    #[inline(always)]
    pub fn penalty_gradient(&self, parameters: &[T], gradient: &mut [T]) {
        gradient.fill(T::zero());
        for layer in 0..self.layout.depth() {
            let span = self.layout.weight_span(layer);
            add_scaled(&mut gradient[span.clone()], T::of(self.decay), &parameters[span]);
        }
        if self.input_penalty > 0.0 {
            let slopes = gradient.chunks_mut(self.layout.sizes[1].max(1));
            for (slopes, group) in slopes.zip(self.groups(parameters)) {
                let pull = self.input_penalty / (square(group) + SMOOTHING).sqrt();
                add_scaled(slopes, T::of(pull), group);
            }
        }
    }
}

#[inline(always)]
fn square<T: Real>(values: &[T]) -> f64 {
    dot(values, values).widen()
}
