//! Pruning a model that runs elsewhere.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadwriteArray2,
};
use pyo3::prelude::*;

use super::runtime::Runtime;
use crate::Error;
use crate::numerics::Real;
use crate::repair::{self, Takeover};
use crate::search::{self, Listed, Reader};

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

    fn products<'py>(&self, py: Python<'py>, centred: bool) -> PyResult<Bound<'py, PyArray2<f32>>> {
        Ok(py.detach(|| self.0.products(centred))?.into_pyarray(py))
    }
}

type Matrix<'py> = PyReadonlyArray2<'py, f64>;

/// The groups in the order in which they leave, and the cost of each. A reader is its Gram
/// matrix, its (columns, outputs) weights and each column's group, which is negative for none.
/// Both matrices are overwritten.
#[pyfunction]
fn eliminate_groups(
    py: Python,
    readers: Readers,
    prices: Vec<f64>,
    size: usize,
    runtime: Runtime,
) -> PyResult<(Vec<usize>, Vec<f64>)> {
    match readers {
        Readers::Double(readers) => eliminate(py, readers, &prices, size, runtime),
        Readers::Single(readers) => eliminate(py, readers, &prices, size, runtime),
    }
}

type ReaderIn<'py, T> = (PyReadwriteArray2<'py, T>, PyReadwriteArray2<'py, T>, Vec<isize>);

#[derive(FromPyObject)]
enum Readers<'py> {
    Double(Vec<ReaderIn<'py, f64>>),
    Single(Vec<ReaderIn<'py, f32>>),
}

fn eliminate<T: Real + numpy::Element>(
    py: Python,
    mut readers: Vec<ReaderIn<T>>,
    prices: &[f64],
    size: usize,
    runtime: Runtime,
) -> PyResult<(Vec<usize>, Vec<f64>)> {
    let mut views = Vec::new();
    for (gram, weights, owners) in &mut readers {
        let groups: Vec<_> = owners.iter().map(|&group| usize::try_from(group).ok()).collect();
        let (gram, weights) = (gram.as_array_mut(), weights.as_array_mut());
        let fits = [gram.nrows(), gram.ncols(), weights.nrows()] == [groups.len(); 3];
        let is_priced = groups.iter().flatten().all(|&group| group < prices.len());
        if !fits || !is_priced || !weights.is_standard_layout() {
            return Err(Error::Invalid("each column needs a row, and a priced group".into()).into());
        }
        views.push(Reader { gram, weights, groups });
    }
    let found = runtime.run(py, |job| search::eliminate(views, prices, size, job))?;
    Ok((found.order, found.costs))
}

/// One round of that elimination, from each reader's blocks of P and `W·Wᵀ` and its groups' widths.
#[pyfunction]
fn choose_groups(
    py: Python,
    readers: Vec<(Matrix, Matrix, Vec<usize>)>,
    prices: Vec<f64>,
    count: usize,
    runtime: Runtime,
) -> PyResult<(Vec<usize>, Vec<f64>)> {
    let mut lists = Vec::new();
    for (inverse, squares, widths) in readers {
        let (inverse, squares) = (inverse.to_owned_array(), squares.to_owned_array());
        let side = widths.iter().sum();
        if [inverse.dim(), squares.dim()] != [(side, side); 2] || widths.len() != prices.len() {
            return Err(Error::Invalid("the blocks do not fit the listed groups".into()).into());
        }
        lists.push(Listed { inverse, squares, widths });
    }
    let found = runtime.run(py, |job| search::choose(lists, &prices, count, job))?;
    Ok((found.order, found.costs))
}

#[pyfunction]
fn free_memory() -> u64 {
    crate::numerics::free_memory()
}

/// The change of the kept units' weights, and the error that remains.
#[pyfunction]
fn take_over<'py>(
    py: Python<'py>,
    units: (PyReadonlyArray2<f32>, Matrix),
    kept: Vec<usize>,
    ridge: f64,
    rows: f64,
    runtime: Runtime,
) -> PyResult<(Bound<'py, PyArray2<f64>>, f64)> {
    let (gram, weights) = (units.0.as_array(), units.1.as_array());
    if gram.dim() != (weights.nrows(), weights.nrows()) {
        return Err(Error::Invalid("the Gram matrix does not fit the weights".into()).into());
    }
    if !kept.is_sorted_by(|a, b| a < b) || kept.last().is_some_and(|&last| last >= gram.nrows()) {
        return Err(Error::Invalid("the kept units must exist and ascend".into()).into());
    }
    let Takeover { change, error } =
        runtime.run(py, |job| repair::take_over(&gram, &weights, &kept, ridge, rows, job))?;
    Ok((change.into_pyarray(py), error))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<StreamedMoments>()?;
    module.add("SHORTLIST", search::SHORTLIST)?;
    module.add_function(wrap_pyfunction!(choose_groups, module)?)?;
    module.add_function(wrap_pyfunction!(free_memory, module)?)?;
    module.add_function(wrap_pyfunction!(eliminate_groups, module)?)?;
    module.add_function(wrap_pyfunction!(take_over, module)?)
}
