//! Training.

use pyo3::prelude::*;

use super::convert::{DataIn, LayerIn, LayerOut, network_in, network_out};
use super::runtime::Runtime;
use crate::Result;
use crate::train::{Curve, Settings};

/// Python's `Settings`.
#[derive(FromPyObject)]
pub struct SettingsIn {
    solver: String,
    decay: f64,
    input_penalty: f64,
    batch_size: usize,
    learning_rate: f64,
    momentum: f64,
    anneal: bool,
    max_iterations: usize,
    patience: usize,
    tolerance: f64,
    #[pyo3(default = "squared_error".into())]
    loss: String,
}

impl SettingsIn {
    pub fn with_seed(&self, seed: u64) -> Result<Settings> {
        Ok(Settings {
            solver: self.solver.parse()?,
            loss: self.loss.parse()?,
            decay: self.decay,
            input_penalty: self.input_penalty,
            batch_size: self.batch_size,
            learning_rate: self.learning_rate,
            momentum: self.momentum,
            anneal: self.anneal,
            max_iterations: self.max_iterations,
            patience: self.patience,
            tolerance: self.tolerance,
            seed,
        })
    }
}

/// One network to train: its first layers, its rows, its validation rows, settings and a seed.
#[derive(FromPyObject)]
struct TaskIn<'py>(Vec<LayerIn<'py>>, DataIn<'py>, Option<DataIn<'py>>, SettingsIn, u64);

/// Trains the networks side by side; returns each one's layers and watched errors.
#[pyfunction]
fn train<'py>(
    py: Python<'py>,
    tasks: Vec<TaskIn>,
    runtime: Runtime,
) -> PyResult<Vec<(Vec<LayerOut<'py>>, Vec<f64>)>> {
    let mut views = Vec::new();
    for TaskIn(layers, data, validation, settings, seed) in &tasks {
        let validation = validation.as_ref().map(DataIn::view).transpose()?;
        views.push((network_in(layers)?, data.view()?, validation, settings.with_seed(*seed)?));
    }
    let trained = runtime.run(py, |job| {
        job.map(&views, |(start, data, validation, settings)| {
            crate::train::train(start, data, validation.as_ref(), settings, job)
        })
    })?;
    Ok(trained.into_iter().map(|one| (network_out(py, one.network), one.errors)).collect())
}

/// Trains a network and its inputs' curves, each an input with its knots and values. Returns the
/// layers and the new values.
#[pyfunction]
fn train_with_curves<'py>(
    py: Python<'py>,
    task: TaskIn,
    curves: Vec<(usize, Vec<f64>, Vec<f64>)>,
    runtime: Runtime,
) -> PyResult<(Vec<LayerOut<'py>>, Vec<Vec<f64>>)> {
    let TaskIn(layers, data, _, settings, seed) = &task;
    let (start, data, settings) = (network_in(layers)?, data.view()?, settings.with_seed(*seed)?);
    let curves: Vec<_> =
        curves.into_iter().map(|(input, knots, values)| Curve { input, knots, values }).collect();
    let (network, curves) = runtime
        .run(py, |job| crate::train::train_with_curves(&start, &curves, &data, &settings, job))?;
    Ok((network_out(py, network), curves.into_iter().map(|curve| curve.values).collect()))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(train_with_curves, module)?)?;
    module.add_function(wrap_pyfunction!(train, module)?)
}
