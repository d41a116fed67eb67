//! Prediction and performance.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{DataIn, LayerIn, network_in, table};
use super::runtime::Runtime;

#[pyfunction]
fn predict<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    features: PyReadonlyArray2<f64>,
    link: &str,
    runtime: Runtime,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (network, features, loss) = (network_in(&layers)?, table(&features)?, link.parse()?);
    let operations = features.nrows().saturating_mul(network.operations());
    let outputs = runtime.run_sized(py, operations, |job| network.predict(&features, loss, job))?;
    Ok(outputs.into_pyarray(py))
}

#[pyfunction]
fn performance(
    py: Python,
    layers: Vec<LayerIn>,
    data: DataIn,
    columns: Option<Vec<usize>>,
    runtime: Runtime,
) -> PyResult<(f64, f64)> {
    let (network, data) = (network_in(&layers)?, data.view()?);
    if columns.is_none() {
        data.check_fits(&network)?;
    }
    let operations = data.rows().saturating_mul(network.operations());
    let score = runtime
        .run_sized(py, operations, |job| network.performance(&data, columns.as_deref(), job))?;
    Ok((score.mean, score.stderr))
}

#[pyfunction]
fn instruction_set() -> &'static str {
    crate::numerics::instruction_set()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(predict, module)?)?;
    module.add_function(wrap_pyfunction!(performance, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)
}
