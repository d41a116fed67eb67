//! Partial retraining, of inputs and of hidden units.

use ndarray::Axis;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{
    DataIn, LayerIn, LayerOut, Matrix, MomentsIn, ScoresOut, Vector, network_in, network_out,
    scores_out,
};
use super::runtime::Runtime;
use crate::Error;
use crate::numerics::Cholesky;
use crate::relevance::PartialRetraining;
use crate::repair::{InputMoments, UnitPruning, refit_logits, softened_labels};

type MomentsOut<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);

#[pyfunction]
fn input_moments<'py>(
    py: Python<'py>,
    data: DataIn,
    runtime: Runtime,
) -> PyResult<MomentsOut<'py>> {
    let data = data.view()?;
    let moments = runtime.run(py, |job| InputMoments::new(&data, job))?;
    Ok((moments.means.into_pyarray(py), moments.covariance.into_pyarray(py)))
}

#[pyfunction]
fn cubic_covariance<'py>(
    py: Python<'py>,
    sample: DataIn,
    moments: MomentsIn,
    runtime: Runtime,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (sample, moments) = (sample.view()?, moments.to_owned());
    Ok(runtime.run(py, |job| moments.cubic_covariance(&sample, job))?.into_pyarray(py))
}

/// These rows and columns of a positive definite matrix's inverse.
#[pyfunction]
fn inverse_block<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<f64>,
    chosen: Vec<usize>,
    runtime: Runtime,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let matrix = matrix.as_array();
    let block = runtime.run(py, |job| {
        let singular = || Error::Numerical("the inputs' correlations cannot be inverted".into());
        let inverse = Cholesky::new(matrix.to_owned(), job)?.ok_or_else(singular)?.inverse(job)?;
        Ok(inverse.select(Axis(0), &chosen).select(Axis(1), &chosen))
    })?;
    Ok(block.into_pyarray(py))
}

/// The weights and bias that fit the targets to the features, with a ridge towards `prior`.
#[pyfunction]
fn least_squares<'py>(
    py: Python<'py>,
    data: DataIn,
    prior: PyReadonlyArray2<f64>,
    ridge: f64,
    runtime: Runtime,
) -> PyResult<(Matrix<'py>, Vector<'py>)> {
    let (data, prior) = (data.view()?, prior.as_array());
    if prior.dim() != (data.inputs.ncols(), data.targets.ncols()) {
        return Err(Error::Invalid("prior must have the shape (features, targets)".into()).into());
    }
    let fit = runtime.run(py, |job| data.normal_equations(job)?.solve(Some(&prior), ridge, job))?;
    Ok((fit.weights.into_pyarray(py), fit.bias.into_pyarray(py)))
}

/// The original layers, the rows to refit on, their moments, and the ridge if it is fixed.
#[derive(FromPyObject)]
struct RetrainingIn<'py>(Vec<LayerIn<'py>>, DataIn<'py>, MomentsIn<'py>, Option<f64>);

#[pyfunction]
fn partial_scores(
    py: Python,
    retraining: RetrainingIn,
    kept: Vec<usize>,
    groups: Vec<Vec<usize>>,
    test: DataIn,
    runtime: Runtime,
) -> PyResult<ScoresOut> {
    let RetrainingIn(layers, data, moments, ridge) = &retraining;
    let (network, data, moments) = (network_in(layers)?, data.view()?, moments.to_owned());
    let (method, test) = (PartialRetraining::new(&network, &data, &moments, *ridge)?, test.view()?);
    runtime.run(py, |job| method.score(&kept, &groups, &test, job)).map(scores_out)
}

/// The network on the `kept` inputs; a classifier's is corrected against the true labels.
#[pyfunction]
fn partial_reduce<'py>(
    py: Python<'py>,
    retraining: RetrainingIn,
    kept: Vec<usize>,
    runtime: Runtime,
) -> PyResult<Vec<LayerOut<'py>>> {
    let RetrainingIn(layers, data, moments, ridge) = &retraining;
    let (network, data, moments) = (network_in(layers)?, data.view()?, moments.to_owned());
    let method = PartialRetraining::new(&network, &data, &moments, *ridge)?;
    let reduced = runtime.run(py, |job| {
        let labels = softened_labels(&network, &data, job)?;
        refit_logits(method.reduce(&kept, job)?, &data.with_targets(&labels), Some(&kept), job)
    })?;
    Ok(network_out(py, reduced))
}

#[pyfunction]
fn screen_subsets(
    py: Python,
    layers: Vec<LayerIn>,
    data: DataIn,
    moments: MomentsIn,
    subsets: Vec<Vec<usize>>,
    runtime: Runtime,
) -> PyResult<Vec<f64>> {
    let (network, data, moments) = (network_in(&layers)?, data.view()?, moments.to_owned());
    data.check_fits(&network)?;
    runtime.run(py, |job| {
        crate::relevance::screen_subsets(&network.layers[0], &data, &moments, &subsets, job)
    })
}

#[pyfunction]
fn prune_to_sizes<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    data: DataIn,
    sizes: Vec<usize>,
    runtime: Runtime,
) -> PyResult<Vec<LayerOut<'py>>> {
    let (network, data) = (network_in(&layers)?, data.view()?);
    let pruned =
        runtime.run(py, |job| UnitPruning::new(&network, &data, job)?.to_sizes(&sizes, job))?;
    Ok(network_out(py, pruned))
}

#[pyfunction]
fn prune_by_competition<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    data: DataIn,
    least: usize,
    test: DataIn,
    floor: f64,
    runtime: Runtime,
) -> PyResult<Vec<LayerOut<'py>>> {
    let (network, data, test) = (network_in(&layers)?, data.view()?, test.view()?);
    let pruned = runtime
        .run(py, |job| UnitPruning::new(&network, &data, job)?.compete(least, &test, floor, job))?;
    Ok(network_out(py, pruned))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(screen_subsets, module)?)?;
    module.add_function(wrap_pyfunction!(prune_to_sizes, module)?)?;
    module.add_function(wrap_pyfunction!(prune_by_competition, module)?)?;
    module.add_function(wrap_pyfunction!(least_squares, module)?)?;
    module.add_function(wrap_pyfunction!(inverse_block, module)?)?;
    module.add_function(wrap_pyfunction!(cubic_covariance, module)?)?;
    module.add_function(wrap_pyfunction!(input_moments, module)?)?;
    module.add_function(wrap_pyfunction!(partial_scores, module)?)?;
    module.add_function(wrap_pyfunction!(partial_reduce, module)?)
}
