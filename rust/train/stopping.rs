//! Early stopping: watches an error and keeps the parameters at its minimum.

use super::objective::Objective;
use super::settings::Settings;
use crate::network::{Dataset, Layout, Network};
use crate::numerics::{Job, Real};
use crate::{Error, Result};

/// The outcome of training.
pub struct Trained {
    /// The network with the least watched error, which may be the one that training began with.
    pub network: Network,
    /// The watched error before training and after each iteration.
    pub errors: Vec<f64>,
}

pub struct Stopping<'a, T> {
    layout: &'a Layout,
    settings: &'a Settings,
    watched: Objective<'a, T>,
    rows: Vec<usize>,
    validates: bool,
    errors: Vec<f64>,
    best: Vec<T>,
    least_error: f64,
    /// The error at the last progress, and the iterations since.
    mark: f64,
    waited: usize,
}

impl<'a, T: Real> Stopping<'a, T> {
    /// Watches `validation`, or else the objective on `data`, beginning with `start`.
    pub fn new(
        layout: &'a Layout,
        data: &'a Dataset,
        validation: Option<&'a Dataset>,
        settings: &'a Settings,
        start: &[T],
        job: &Job,
    ) -> Result<Self> {
        let rows = validation.map_or(data.rows(), Dataset::rows);
        let watched = match validation {
            Some(held_out) => Objective::new(layout, held_out, rows, settings),
            None => Objective::new(layout, data, rows, settings),
        };
        let mut stopping = Self {
            layout,
            settings,
            watched,
            rows: (0..rows).collect(),
            validates: validation.is_some(),
            errors: Vec::new(),
            best: start.to_vec(),
            least_error: f64::INFINITY,
            mark: f64::INFINITY,
            waited: 0,
        };
        stopping.observe(start, None, job)?;
        Ok(stopping)
    }

    /// Records one iteration, and tells whether patience has run out; it then begins anew.
    /// `objective` saves a pass if the caller already knows the training objective.
    pub fn is_plateau(
        &mut self,
        parameters: &[T],
        objective: Option<f64>,
        job: &Job,
    ) -> Result<bool> {
        job.advance();
        self.observe(parameters, objective, job)?;
        let plateau = self.waited >= self.settings.patience;
        if plateau {
            self.waited = 0;
        }
        Ok(plateau)
    }

    pub fn finish(self) -> Trained {
        Trained { network: self.layout.network(&self.best), errors: self.errors }
    }

    fn observe(&mut self, parameters: &[T], objective: Option<f64>, job: &Job) -> Result<()> {
        let error = match (self.validates, objective) {
            (true, _) => self.watched.mean_error(&self.rows, parameters, job)?,
            (false, Some(known)) => known,
            (false, None) => self.watched.value(&self.rows, parameters, job)?,
        };
        if !error.is_finite() {
            let cause = "training diverged; lower learning_rate_init, or remove extreme values";
            return Err(Error::Numerical(cause.into()));
        }
        self.errors.push(error);
        if error < self.least_error {
            self.least_error = error;
            self.best.copy_from_slice(parameters);
        }
        if error < self.mark - self.settings.tolerance {
            (self.mark, self.waited) = (error, 0);
        } else {
            self.waited += 1;
        }
        Ok(())
    }
}
