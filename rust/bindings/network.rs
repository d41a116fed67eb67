//! Prediction and performance.

use ndarray::Array2;
use numpy::prelude::*;
use numpy::{Element, PyArray2, PyArray3, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{DataIn, LayerIn, network_in, table};
use super::runtime::Runtime;
use crate::Error;
use crate::network::{Loss, Network};
use crate::numerics::{Job, Real};

/// So few multiplications end sooner than the GIL could be handed over and taken back.
const MOST_QUICK_OPERATIONS: usize = 200_000;
/// Python's checks refuse more, and name the column.
const LARGEST_VALUE: f64 = 1e140;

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
fn slopes<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    features: PyReadonlyArray2<f64>,
    directions: PyReadonlyArray2<f64>,
    runtime: Runtime,
) -> PyResult<Bound<'py, PyArray3<f64>>> {
    let (network, features) = (network_in(&layers)?, table(&features)?);
    let (directions, operations) = (directions.as_array(), features.nrows() * network.operations());
    let work = |job: &Job| network.slopes(&features, &directions, job);
    Ok(runtime.run_sized(py, operations * network.outputs(), work)?.into_pyarray(py))
}

/// A network converted once, with its inputs' scaling: for a few rows, conversion and checks in
/// Python would take far longer than the arithmetic.
#[pyclass(frozen)]
struct Predictor {
    network: Network,
    loss: Loss,
    /// For each input: its column in X, its offset and its scale.
    inputs: Vec<(usize, f64, f64)>,
    /// For each input: the least and greatest raw value, to which it is clipped.
    bounds: Vec<(f64, f64)>,
    /// The number of X's columns.
    width: usize,
}

#[pymethods]
impl Predictor {
    #[new]
    #[pyo3(signature = (layers, link, inputs, width, bounds=None))]
    fn new(
        layers: Vec<LayerIn>,
        link: &str,
        inputs: Vec<(usize, f64, f64)>,
        width: usize,
        bounds: Option<Vec<(f64, f64)>>,
    ) -> PyResult<Self> {
        let bounds =
            bounds.unwrap_or_else(|| vec![(f64::NEG_INFINITY, f64::INFINITY); inputs.len()]);
        if bounds.len() != inputs.len() || !bounds.iter().all(|(low, high)| low <= high) {
            return Err(Error::Invalid("each input needs bounds with low <= high".into()).into());
        }
        Ok(Self { network: network_in(&layers)?, loss: link.parse()?, inputs, bounds, width })
    }

    /// The outputs for a small, plain, valid array. For anything else `None`, which leaves the
    /// work and the error messages to the general path.
    fn outputs<'py>(&self, table: &Bound<'py, PyAny>) -> Option<Bound<'py, PyArray2<f64>>> {
        let features = self.features::<f64>(table).or_else(|| self.features::<f32>(table))?;
        let outputs = self.network.predict(&features, self.loss, &Job::default()).ok()?;
        Some(outputs.into_pyarray(table.py()))
    }
}

impl Predictor {
    fn features<T: Real + Element>(&self, table: &Bound<PyAny>) -> Option<Array2<f64>> {
        let table = table.cast_exact::<PyArray2<T>>().ok()?.try_readonly().ok()?;
        let (rows, width) = (table.shape()[0], table.shape()[1]);
        let is_small =
            (1..=MOST_QUICK_OPERATIONS / self.network.operations().max(1)).contains(&rows);
        if !is_small || width != self.width || !table.is_c_contiguous() {
            return None;
        }
        let (values, mut moderate) = (table.as_slice().ok()?, true);
        let features = Array2::from_shape_fn((rows, self.inputs.len()), |(row, input)| {
            let (column, offset, scale) = self.inputs[input];
            let value = values[row * width + column].widen();
            moderate &= value.abs() <= LARGEST_VALUE;
            let (low, high) = self.bounds[input];
            (value.clamp(low, high) - offset) / scale
        });
        moderate.then_some(features)
    }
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

/// The cores that this process may use, after its affinity and its container's quota.
#[pyfunction]
fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Predictor>()?;
    module.add_function(wrap_pyfunction!(available_threads, module)?)?;
    module.add_function(wrap_pyfunction!(predict, module)?)?;
    module.add_function(wrap_pyfunction!(slopes, module)?)?;
    module.add_function(wrap_pyfunction!(performance, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)
}
