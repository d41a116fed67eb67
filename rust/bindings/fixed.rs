//! Networks on integers.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{LayerIn, Vector, network_in, table};
use super::runtime::Runtime;
use crate::Result;
use crate::fixed::{self, Calibration, FixedActivation, FixedLayer, Form, Interval};

#[derive(FromPyObject)]
struct ActivationIn {
    form: String,
    limit: i64,
    table: Vec<i64>,
    bits: i64,
}

/// Python's `FixedLayer`: weights, bias, shifts, activation.
#[derive(FromPyObject)]
struct FixedIn<'py>(
    PyReadonlyArray2<'py, i64>,
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, i64>,
    ActivationIn,
);

type Integers<'py> = Bound<'py, PyArray1<i64>>;
type FixedOut<'py> =
    (Bound<'py, PyArray2<i64>>, Integers<'py>, Integers<'py>, (String, i64, Vec<i64>, i64));

fn layers_in(layers: Vec<FixedIn>) -> Result<Vec<FixedLayer>> {
    let layer = |FixedIn(weights, bias, shifts, ActivationIn { form, limit, table, bits })| {
        Ok(FixedLayer {
            weights: weights.as_array().to_owned(),
            bias: bias.as_array().to_owned(),
            shifts: shifts.as_array().to_owned(),
            activation: FixedActivation { form: form.parse()?, limit, table, bits },
        })
    };
    layers.into_iter().map(layer).collect()
}

/// The rows as features and as integers, their weights, and the integers' steps and bounds.
#[derive(FromPyObject)]
struct CalibrationIn<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray2<'py, i64>,
    Option<PyReadonlyArray1<'py, f64>>,
    PyReadonlyArray1<'py, f64>,
    Vec<Interval>,
);

#[pyfunction]
fn quantize<'py>(
    py: Python<'py>,
    layers: Vec<LayerIn>,
    rows: CalibrationIn,
    weight_limit: i64,
    gives_logits: bool,
    runtime: Runtime,
) -> PyResult<(Vec<FixedOut<'py>>, Vector<'py>)> {
    let (network, rounded) = (network_in(&layers)?, rows.1.as_array());
    let rounded = rounded.as_standard_layout();
    let rows = Calibration {
        exact: table(&rows.0)?,
        rounded: rounded.view(),
        weights: rows.2.as_ref().map(|weights| weights.as_slice()).transpose()?,
        steps: rows.3.as_array(),
        bounds: &rows.4,
    };
    let (layers, steps) =
        runtime.run(py, |job| fixed::quantize(&network, &rows, weight_limit, gives_logits, job))?;
    let layer = |FixedLayer { weights, bias, shifts, activation: f }| {
        let activation = (f.form.name(), f.limit, f.table, f.bits);
        (weights.into_pyarray(py), bias.into_pyarray(py), shifts.into_pyarray(py), activation)
    };
    Ok((layers.into_iter().map(layer).collect(), steps.into_pyarray(py)))
}

#[pyfunction]
fn amplitudes<'py>(
    reach: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray2<f64>,
    weight_limit: i64,
) -> Vector<'py> {
    fixed::amplitudes(&reach.as_array(), &weights.as_array(), weight_limit).into_pyarray(reach.py())
}

#[pyfunction]
fn prove_fixed(
    layers: Vec<FixedIn>,
    bounds: Vec<Interval>,
    weight_limit: i64,
) -> PyResult<Vec<Vec<Interval>>> {
    Ok(fixed::prove(&layers_in(layers)?, &bounds, weight_limit)?)
}

#[pyfunction]
fn predict_fixed<'py>(
    py: Python<'py>,
    layers: Vec<FixedIn>,
    inputs: PyReadonlyArray2<i64>,
    runtime: Runtime,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let (layers, inputs) = (layers_in(layers)?, inputs.as_array());
    let operations = inputs.nrows() * layers.iter().map(|x| x.weights.len()).sum::<usize>();
    let work = |job: &_| fixed::fixed_outputs(&layers, &inputs, job);
    Ok(runtime.run_sized(py, operations, work)?.into_pyarray(py))
}

/// The form that computes a transfer function on integers, and the length of its table.
#[pyfunction]
fn fixed_form(activation: &str) -> PyResult<(String, usize)> {
    let (form, _, size) = Form::of(activation.parse()?);
    Ok((form.name(), size))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quantize, module)?)?;
    module.add_function(wrap_pyfunction!(amplitudes, module)?)?;
    module.add_function(wrap_pyfunction!(prove_fixed, module)?)?;
    module.add_function(wrap_pyfunction!(predict_fixed, module)?)?;
    module.add_function(wrap_pyfunction!(fixed_form, module)?)
}
