//! The compiled module `netsieve._core`: the only code that knows Python.
//!
//! Python checks users' input and hands over aligned, row-major `float64` arrays.

mod convert;
mod methods;
mod network;
mod runtime;
mod search;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    network::register(module)?;
    methods::register(module)?;
    search::register(module)
}
