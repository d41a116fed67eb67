//! Partial retraining.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{DataIn, LayerIn, LayerOut, network_in, network_out};
use super::runtime::Runtime;
use crate::relevance::{InputMoments, PartialRetraining, Scores};
use crate::train::refit_logits;

/// The inputs' means and covariance matrix.
#[derive(FromPyObject)]
pub struct MomentsIn<'py>(PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>);

impl MomentsIn<'_> {
    pub fn to_owned(&self) -> InputMoments {
        InputMoments {
            means: self.0.as_array().to_owned(),
            covariance: self.1.as_array().to_owned(),
        }
    }
}

/// The baseline, each group's score, and its standard error.
pub type ScoresOut = (f64, Vec<f64>, Vec<f64>);

pub fn scores_out(scores: Scores) -> ScoresOut {
    let (means, stderrs) = scores.losses.iter().map(|loss| (loss.mean, loss.stderr)).unzip();
    (scores.baseline, means, stderrs)
}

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

/// The original layers, the rows to refit on, their moments, and the ridge.
#[derive(FromPyObject)]
struct RetrainingIn<'py>(Vec<LayerIn<'py>>, DataIn<'py>, MomentsIn<'py>, f64);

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
    let reduced =
        runtime.run(py, |job| refit_logits(method.reduce(&kept, job)?, &data, Some(&kept), job))?;
    Ok(network_out(py, reduced))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(input_moments, module)?)?;
    module.add_function(wrap_pyfunction!(partial_scores, module)?)?;
    module.add_function(wrap_pyfunction!(partial_reduce, module)?)
}
