//! The compiled module `netsieve._core`: the only code that knows Python.
//!
//! Python checks users' input and hands over aligned, row-major `float64` arrays.

mod convert;
mod methods;
mod network;
mod partial;
mod runtime;
mod search;
mod train;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    network::register(module)?;
    train::register(module)?;
    partial::register(module)?;
    methods::register(module)?;
    search::register(module)
}
