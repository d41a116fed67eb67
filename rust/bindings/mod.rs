//! The compiled module `netsieve._core`: the only code that knows Python.
//!
//! Python checks users' input and hands over aligned, row-major `float64` arrays.

mod blocks;
mod convert;
mod fixed;
mod network;
mod radial;
mod relevance;
mod repair;
mod runtime;
mod search;
mod series;
mod span;
mod stand_ins;
mod train;

use pyo3::prelude::*;

// The GIL is what keeps a fork from finding the list of idle pools locked.
#[pymodule(gil_used = true)]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    network::register(module)?;
    fixed::register(module)?;
    train::register(module)?;
    search::register(module)?;
    radial::register(module)?;
    repair::register(module)?;
    series::register(module)?;
    span::register(module)?;
    stand_ins::register(module)?;
    blocks::register(module)?;
    relevance::register(module)
}
