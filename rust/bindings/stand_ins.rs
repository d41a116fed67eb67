//! Inputs that can rebuild each other.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::convert::DataIn;
use super::runtime::Runtime;
use crate::relevance::{self, Dependence};

/// The correlations of variables with terms, the variable that each term is, and the rows.
#[derive(FromPyObject)]
struct DependenceIn<'py>(PyReadonlyArray2<'py, f64>, Vec<usize>, usize);

/// `limits` are the most groups, and the least gain of each.
#[pyfunction]
fn stand_ins(
    py: Python,
    dependence: DependenceIn,
    wanted: Vec<usize>,
    groups: Vec<Vec<usize>>,
    limits: (usize, f64),
    runtime: Runtime,
) -> PyResult<(Vec<usize>, f64)> {
    let DependenceIn(correlation, variables, rows) = dependence;
    let dependence = Dependence { correlation: correlation.as_array(), variables, rows };
    let operations = groups.iter().map(|group| (limits.0 * group.len()).pow(3)).sum();
    runtime.run_sized(py, operations, |job| {
        dependence.stand_ins(&wanted, &groups, limits.0, limits.1, job)
    })
}

#[pyfunction]
fn separable(
    py: Python,
    covariance: PyReadonlyArray2<f64>,
    leaving: Vec<Vec<usize>>,
    runtime: Runtime,
) -> PyResult<Vec<usize>> {
    let covariance = covariance.as_array();
    runtime.run(py, |job| relevance::separable(&covariance, &leaving, job))
}

#[pyfunction]
fn rebuilding_ridge(
    py: Python,
    fitted: DataIn,
    held: PyReadonlyArray2<f64>,
    ridges: Vec<f64>,
    runtime: Runtime,
) -> PyResult<usize> {
    let (fitted, held) = (fitted.view()?, held.as_array());
    runtime.run(py, |job| relevance::rebuilding_ridge(&fitted, &held, &ridges, job))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(stand_ins, module)?)?;
    module.add_function(wrap_pyfunction!(separable, module)?)?;
    module.add_function(wrap_pyfunction!(rebuilding_ridge, module)?)
}
