//! Pruning the feed-forward blocks of a model that runs elsewhere.

use ndarray::ArrayView2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::runtime::Runtime;
use crate::numerics::try_zeros;
use crate::repair::{self, Takeover};
use crate::search::{self, Elimination};
use crate::{Error, Result};

/// The weighted moments of single-precision rows that come in batches.
#[pyclass]
struct StreamedMoments(repair::StreamedMoments);

#[pymethods]
impl StreamedMoments {
    #[new]
    fn new(width: usize) -> PyResult<Self> {
        Ok(Self(repair::StreamedMoments::new(width)?))
    }

    fn add(
        &mut self,
        py: Python,
        rows: PyReadonlyArray2<f32>,
        weights: PyReadonlyArray1<f64>,
        runtime: Runtime,
    ) -> PyResult<()> {
        let (rows, weights) = (rows.as_array(), weights.as_array());
        if rows.dim() != (weights.len(), self.0.width()) {
            return Err(Error::Invalid("the rows do not fit the sums or the weights".into()).into());
        }
        runtime.run_sized(py, rows.len() * rows.ncols(), |job| self.0.add(&rows, &weights, job))
    }

    fn means<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.means().into_pyarray(py)
    }

    fn products<'py>(&self, py: Python<'py>, centred: bool) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(py.detach(|| self.0.products(centred))?.into_pyarray(py))
    }
}

/// The units' Gram matrix, and their (units, outputs) weights.
#[derive(FromPyObject)]
struct UnitsIn<'py>(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>);

impl UnitsIn<'_> {
    fn view(&self) -> Result<(ArrayView2<'_, f64>, ArrayView2<'_, f64>)> {
        let (gram, weights) = (self.0.as_array(), self.1.as_array());
        if gram.dim() != (weights.nrows(), weights.nrows()) {
            return Err(Error::Invalid("the Gram matrix does not fit the weights".into()));
        }
        Ok((gram, weights))
    }
}

/// The units in the order in which they leave, and the cost of each.
#[pyfunction]
fn eliminate_units(
    py: Python,
    units: UnitsIn,
    prices: Vec<f64>,
    size: usize,
    runtime: Runtime,
) -> PyResult<(Vec<usize>, Vec<f64>)> {
    let (gram, weights) = units.view()?;
    if prices.len() != gram.nrows() {
        return Err(Error::Invalid("each unit needs one price".into()).into());
    }
    let Elimination { order, costs } = runtime.run(py, |job| {
        let mut copy = try_zeros(gram.nrows(), gram.ncols(), "leave this block out")?;
        copy.assign(&gram);
        search::eliminate(copy, &weights, &prices, size, job)
    })?;
    Ok((order, costs))
}

/// The change of the kept units' weights, and the error that remains.
#[pyfunction]
fn take_over<'py>(
    py: Python<'py>,
    units: UnitsIn,
    kept: Vec<usize>,
    ridge: f64,
    runtime: Runtime,
) -> PyResult<(Bound<'py, PyArray2<f64>>, f64)> {
    let (gram, weights) = units.view()?;
    if !kept.is_sorted_by(|a, b| a < b) || kept.last().is_none_or(|&last| last >= gram.nrows()) {
        return Err(Error::Invalid("the kept units must exist and ascend".into()).into());
    }
    let Takeover { change, error } =
        runtime.run(py, |job| repair::take_over(&gram, &weights, &kept, ridge, job))?;
    Ok((change.into_pyarray(py), error))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<StreamedMoments>()?;
    module.add_function(wrap_pyfunction!(eliminate_units, module)?)?;
    module.add_function(wrap_pyfunction!(take_over, module)?)
}
