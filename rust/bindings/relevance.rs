//! The relevance methods other than partial retraining.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{
    DataIn, LayerIn, LayerOut, MomentsIn, ScoresOut, network_in, network_out, scores_out,
};
use super::runtime::Runtime;
use crate::Result;
use crate::network::Network;
use crate::relevance::{
    self, Constant, Imputers, Linear, Modification, Neighbours, Permutation, Surgeon, Translation,
    Window,
};
use crate::repair::Ridge;

/// Python's `Trial`: the layers, the rows that measure performance, and the inputs that each
/// candidate changes. The first candidate is the baseline.
#[derive(FromPyObject)]
struct TrialIn<'py>(Vec<LayerIn<'py>>, DataIn<'py>, Vec<Vec<usize>>);

impl TrialIn<'_> {
    fn run(&self, py: Python, rule: &dyn Modification, runtime: &Runtime) -> PyResult<ScoresOut> {
        let (network, data, changed) = (network_in(&self.0)?, self.1.view()?, &self.2);
        runtime
            .run(py, |job| relevance::losses(&network, &data, changed, rule, job))
            .map(scores_out)
    }
}

#[pyfunction]
fn constant_losses(
    py: Python,
    trial: TrialIn,
    values: Vec<f64>,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    trial.run(py, &Constant(&values), &runtime)
}

#[pyfunction]
fn translation_losses(
    py: Python,
    trial: TrialIn,
    sources: Vec<usize>,
    shifts: Vec<f64>,
    bounds: Vec<(f64, f64)>,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    trial.run(py, &Translation { sources: &sources, shifts: &shifts, bounds: &bounds }, &runtime)
}

#[pyfunction]
fn permutation_losses(
    py: Python,
    trial: TrialIn,
    donors: PyReadonlyArray2<usize>,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    let rule = Permutation { table: trial.1.view()?.inputs.reborrow(), donors: donors.as_array() };
    trial.run(py, &rule, &runtime)
}

#[pyfunction]
fn linear_losses(
    py: Python,
    trial: TrialIn,
    moments: MomentsIn,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    let (moments, changed) = (moments.to_owned(), &trial.2);
    trial.run(py, &runtime.run(py, |job| Linear::new(&moments, changed, job))?, &runtime)
}

/// The layers on the `kept` inputs, with the others replaced by their linear estimates.
#[pyfunction]
fn linear_reduce<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    moments: MomentsIn,
    kept: Vec<usize>,
    runtime: Runtime,
) -> PyResult<Vec<LayerOut<'py>>> {
    let (mut network, moments) = (network_in(&layers)?, moments.to_owned());
    network.layers[0] = runtime
        .run(py, |job| moments.substitute(&network.layers[0], &kept, Ridge::Fixed(0.0), job))?;
    Ok(network_out(py, network))
}

/// A table, the reference rows in it, whether it is the measured one, and the inputs' scales.
#[derive(FromPyObject)]
struct ReferenceIn<'py>(DataIn<'py>, PyReadonlyArray1<'py, usize>, bool, Vec<f64>);

/// By `n_neighbors` nearest neighbours, or else by Parzen windows.
#[pyfunction]
fn neighbour_losses(
    py: Python,
    trial: TrialIn,
    reference: ReferenceIn,
    n_neighbors: Option<usize>,
    bandwidth: Option<f64>,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    let ReferenceIn(data, rows, is_measured, scales) = &reference;
    let window = n_neighbors.map_or(Window::Parzen(bandwidth), Window::Nearest);
    let rule = Neighbours::new(&data.view()?, rows.as_slice()?, *is_measured, scales, window)?;
    trial.run(py, &rule, &runtime)
}

#[pyfunction]
fn imputer_losses(
    py: Python,
    trial: TrialIn,
    imputers: Vec<Option<Vec<LayerIn>>>,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    let networks = imputers.iter().map(|layers| layers.as_deref().map(network_in).transpose());
    trial.run(py, &Imputers(&networks.collect::<Result<Vec<_>>>()?), &runtime)
}

#[pyfunction]
fn ensemble_losses(
    py: Python,
    ensembles: Vec<(Vec<Vec<LayerIn>>, Vec<usize>)>,
    data: DataIn,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    let (data, mut owned) = (data.view()?, Vec::new());
    for (members, columns) in ensembles {
        let networks: Result<Vec<Network>> = members.iter().map(|one| network_in(one)).collect();
        owned.push((networks?, columns));
    }
    runtime.run(py, |job| relevance::compare_ensembles(&owned, &data, job)).map(scores_out)
}

/// For each group, the rise in mean error without it, and the layers after the surgery.
#[pyfunction]
fn brain_surgery<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    data: DataIn,
    groups: Vec<Vec<usize>>,
    damping: f64,
    runtime: Runtime,
) -> PyResult<Vec<(f64, Vec<LayerOut<'py>>)>> {
    let (network, data) = (network_in(&layers)?, data.view()?);
    let outcomes = runtime.run(py, |job| {
        let surgeon = Surgeon::new(&network, &data, damping, job)?;
        job.map(&groups, |group| surgeon.remove(group, job))
    })?;
    Ok(outcomes.into_iter().map(|(rise, network)| (rise, network_out(py, network))).collect())
}

#[pyfunction]
fn cell_damage(
    py: Python,
    layers: Vec<LayerIn>,
    data: DataIn,
    runtime: Runtime,
) -> PyResult<Vec<f64>> {
    let (network, data) = (network_in(&layers)?, data.view()?);
    Ok(runtime.run(py, |job| relevance::cell_damage(&network, &data, job))?.to_vec())
}

/// Each group's mean and its standard error.
#[pyfunction]
fn absolute_derivatives(
    py: Python,
    layers: Vec<LayerIn>,
    data: DataIn,
    groups: Vec<Vec<usize>>,
    runtime: Runtime,
) -> PyResult<(Vec<f64>, Vec<f64>)> {
    let (network, data) = (network_in(&layers)?, data.view()?);
    let scores =
        runtime.run(py, |job| relevance::absolute_derivatives(&network, &data, &groups, job))?;
    Ok(scores.iter().map(|score| (score.mean, score.stderr)).unzip())
}

#[pyfunction]
fn weight_shares(layers: Vec<LayerIn>) -> PyResult<Vec<f64>> {
    Ok(relevance::weight_shares(&network_in(&layers)?).to_vec())
}

/// Each group's prior variance, and the layers trained under the priors.
#[pyfunction]
fn automatic_relevance<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    data: DataIn,
    groups: Vec<Vec<usize>>,
    schedule: (usize, usize),
    runtime: Runtime,
) -> PyResult<(Vec<f64>, Vec<LayerOut<'py>>)> {
    let (network, data) = (network_in(&layers)?, data.view()?);
    let evidence = runtime
        .run(py, |job| relevance::automatic_relevance(&network, &data, &groups, schedule, job))?;
    Ok((evidence.variances, network_out(py, evidence.network)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(constant_losses, module)?)?;
    module.add_function(wrap_pyfunction!(translation_losses, module)?)?;
    module.add_function(wrap_pyfunction!(permutation_losses, module)?)?;
    module.add_function(wrap_pyfunction!(linear_losses, module)?)?;
    module.add_function(wrap_pyfunction!(linear_reduce, module)?)?;
    module.add_function(wrap_pyfunction!(neighbour_losses, module)?)?;
    module.add_function(wrap_pyfunction!(imputer_losses, module)?)?;
    module.add_function(wrap_pyfunction!(ensemble_losses, module)?)?;
    module.add_function(wrap_pyfunction!(brain_surgery, module)?)?;
    module.add_function(wrap_pyfunction!(cell_damage, module)?)?;
    module.add_function(wrap_pyfunction!(absolute_derivatives, module)?)?;
    module.add_function(wrap_pyfunction!(weight_shares, module)?)?;
    module.add_function(wrap_pyfunction!(automatic_relevance, module)?)
}
