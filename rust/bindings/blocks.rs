//! Pruning a model that runs elsewhere.

use ndarray::Array1;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::runtime::Runtime;
use crate::numerics::try_zeros;
use crate::repair::{self, Takeover};
use crate::search::{self, Elimination, Reader};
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

type Matrix<'py> = PyReadonlyArray2<'py, f64>;

fn check_fit(gram: &Matrix, weights: &Matrix) -> Result<()> {
    let columns = weights.as_array().nrows();
    if gram.as_array().dim() != (columns, columns) {
        return Err(Error::Invalid("the Gram matrix does not fit the weights".into()));
    }
    Ok(())
}

/// The groups in the order in which they leave, and the cost of each. A reader is its Gram
/// matrix, its (columns, outputs) weights and each column's group, which is negative for none.
/// `ridges` are added to each Gram matrix's diagonal.
#[pyfunction]
fn eliminate_groups(
    py: Python,
    readers: Vec<(Matrix, Matrix, Vec<isize>)>,
    ridges: Vec<Vec<f64>>,
    prices: Vec<f64>,
    size: usize,
    runtime: Runtime,
) -> PyResult<(Vec<usize>, Vec<f64>)> {
    let invalid = |message: &str| Err(Error::Invalid(message.into()).into());
    if ridges.len() != readers.len() {
        return invalid("each reader needs its ridges");
    }
    let mut views = Vec::new();
    for ((gram, weights, owners), ridges) in readers.iter().zip(ridges) {
        check_fit(gram, weights)?;
        let owners: Vec<_> = owners.iter().map(|&group| usize::try_from(group).ok()).collect();
        if gram.as_array().dim() != (owners.len(), ridges.len())
            || owners.iter().flatten().any(|&group| group >= prices.len())
        {
            return invalid("each column needs a ridge, and a group that has a price");
        }
        views.push((gram.as_array(), weights.as_array(), owners, Array1::from(ridges)));
    }
    let Elimination { order, costs } = runtime.run(py, |job| {
        let readers = views.into_iter().map(|(given, weights, groups, ridges)| {
            let mut gram = try_zeros(given.nrows(), given.ncols(), "leave this block out")?;
            gram.assign(&given);
            gram.diag_mut().scaled_add(1.0, &ridges);
            Ok(Reader { gram, weights, groups })
        });
        search::eliminate(readers.collect::<Result<_>>()?, &prices, size, job)
    })?;
    Ok((order, costs))
}

/// The change of the kept units' weights, and the error that remains.
#[pyfunction]
fn take_over<'py>(
    py: Python<'py>,
    units: (Matrix, Matrix),
    kept: Vec<usize>,
    ridge: f64,
    rows: f64,
    runtime: Runtime,
) -> PyResult<(Bound<'py, PyArray2<f64>>, f64)> {
    check_fit(&units.0, &units.1)?;
    let (gram, weights) = (units.0.as_array(), units.1.as_array());
    if !kept.is_sorted_by(|a, b| a < b) || kept.last().is_some_and(|&last| last >= gram.nrows()) {
        return Err(Error::Invalid("the kept units must exist and ascend".into()).into());
    }
    let Takeover { change, error } =
        runtime.run(py, |job| repair::take_over(&gram, &weights, &kept, ridge, rows, job))?;
    Ok((change.into_pyarray(py), error))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<StreamedMoments>()?;
    module.add_function(wrap_pyfunction!(eliminate_groups, module)?)?;
    module.add_function(wrap_pyfunction!(take_over, module)?)
}
