//! Products, and orthonormal bases with one vector in each row.

use numpy::PyReadonlyArray2;
use numpy::prelude::*;
use pyo3::prelude::*;

use super::convert::Matrix;
use super::runtime::Runtime;
use crate::{Error, numerics};

#[pyfunction]
fn product<'py>(
    left: PyReadonlyArray2<'py, f64>,
    right: PyReadonlyArray2<'py, f64>,
    runtime: Runtime,
) -> PyResult<Matrix<'py>> {
    let (py, left, right) = (left.py(), left.as_array(), right.as_array());
    if left.ncols() != right.nrows() {
        return Err(Error::Invalid("the factors differ in their inner size".into()).into());
    }
    let work = |job: &_| numerics::matmul(&left, &right, job);
    Ok(runtime.run_sized(py, left.len() * right.ncols(), work)?.into_pyarray(py))
}

#[pyfunction]
fn orthonormal<'py>(
    vectors: PyReadonlyArray2<'py, f64>,
    least: f64,
    runtime: Runtime,
) -> PyResult<Matrix<'py>> {
    let (py, vectors) = (vectors.py(), vectors.as_array());
    let work = |job: &_| numerics::orthonormal(&vectors, least, job);
    Ok(runtime.run_sized(py, vectors.len() * vectors.nrows(), work)?.into_pyarray(py))
}

#[pyfunction]
fn residuals<'py>(
    basis: PyReadonlyArray2<'py, f64>,
    targets: PyReadonlyArray2<'py, f64>,
    runtime: Runtime,
) -> PyResult<Matrix<'py>> {
    let (py, basis, targets) = (basis.py(), basis.as_array(), targets.as_array());
    let work = |job: &_| numerics::residuals(&basis, &targets, job);
    Ok(runtime.run_sized(py, basis.len() * targets.nrows(), work)?.into_pyarray(py))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(product, module)?)?;
    module.add_function(wrap_pyfunction!(orthonormal, module)?)?;
    module.add_function(wrap_pyfunction!(residuals, module)?)
}
