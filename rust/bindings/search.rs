//! The subset search.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{DataIn, LayerIn, Matrix, Vector, layer_in, optional, table};
use super::runtime::Runtime;
use crate::network::{Dataset, Loss};
use crate::search::saocif::{RandomUnits, grow};
use crate::search::{Design, Fitted, Options, Path, Strategy, search};
use crate::{Error, Result};

/// Python's `Request`: size, free size, strategy, its two numbers, criterion, ridge, intercept.
#[derive(FromPyObject)]
struct RequestIn(usize, bool, String, (usize, usize), String, Option<f64>, bool);

impl RequestIn {
    fn options(&self) -> Result<Options> {
        let Self(size, free_size, strategy, (first, second), criterion, ridge, _) = self;
        let strategy = match strategy.as_str() {
            "pta" => Strategy::Pta { add: *first, remove: *second },
            "sffs" => Strategy::Sffs,
            "swap" => Strategy::Swap { effort: *first, seed: *second as u64 },
            other => return Err(Error::Invalid(format!("unknown strategy {other:?}"))),
        };
        let criterion = criterion.parse()?;
        Ok(Options { size: *size, free_size: *free_size, strategy, criterion, ridge: *ridge })
    }

    fn intercept(&self) -> bool {
        self.6
    }
}

/// A design matrix in either memory order, its targets and their weights.
#[derive(FromPyObject)]
struct DesignIn<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    Option<PyReadonlyArray1<'py, f64>>,
);

impl DesignIn<'_> {
    fn view(&self) -> PyResult<Dataset<'_>> {
        let weights = self.2.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let (inputs, targets) = (self.0.as_array(), table(&self.1)?);
        Ok(Dataset { inputs, targets, weights, loss: "identity".parse::<Loss>()? })
    }
}

/// Each record's subset, error, score and moves; then the additions, removals and ridge.
type PathOut = (Vec<(Vec<usize>, f64, f64, usize)>, usize, usize, f64);

fn path_out(path: Path) -> PathOut {
    let records = path.records.into_values().map(|r| (r.subset, r.sse, r.score, r.moves));
    (records.collect(), path.additions, path.removals, path.ridge)
}

/// The path, the subset, its weights and bias, and the posterior's factor and noise.
type FittedOut<'py> = (PathOut, Vec<usize>, Matrix<'py>, Vector<'py>, Matrix<'py>, Vector<'py>);

fn fitted_out(
    py: Python<'_>,
    Fitted { path, subset, fit, factor, noise }: Fitted,
) -> FittedOut<'_> {
    let (weights, bias) = (fit.weights.into_pyarray(py), fit.bias.into_pyarray(py));
    (path_out(path), subset, weights, bias, factor.into_pyarray(py), noise.into_pyarray(py))
}

#[pyfunction]
fn select_columns(
    py: Python,
    training: DesignIn,
    validation: Option<DesignIn>,
    request: RequestIn,
    runtime: Runtime,
) -> PyResult<PathOut> {
    let (training, options) = (training.view()?, request.options()?);
    let validation = validation.as_ref().map(DesignIn::view).transpose()?;
    let path = runtime.run(py, |job| {
        search(&Design::new(training, validation, request.intercept(), job)?, &options, job)
    })?;
    Ok(path_out(path))
}

#[pyfunction]
fn select_units<'py>(
    py: Python<'py>,
    layer: LayerIn,
    training: DataIn,
    validation: Option<DataIn>,
    request: RequestIn,
    runtime: Runtime,
) -> PyResult<FittedOut<'py>> {
    let (layer, training, options) = (layer_in(&layer)?, training.view()?, request.options()?);
    let validation = optional(&validation)?;
    let fitted = runtime.run(py, |job| {
        crate::search::select_units(
            &layer,
            training,
            validation,
            request.intercept(),
            &options,
            job,
        )
    })?;
    Ok(fitted_out(py, fitted))
}

/// SAOCIF's path, and the weights and biases of its answer. The `candidates` are given by an activation, a
/// scale, a count and a seed.
#[pyfunction]
fn grow_units<'py>(
    py: Python<'py>,
    candidates: (String, f64, usize, u64),
    training: DataIn,
    validation: Option<DataIn>,
    request: RequestIn,
    runtime: Runtime,
) -> PyResult<(PathOut, Matrix<'py>, Vector<'py>)> {
    let (activation, scale, count, seed) = candidates;
    let candidates = RandomUnits { activation: activation.parse()?, scale, count, seed };
    let (rows, options) = ((training.view()?, optional(&validation)?), request.options()?);
    let path =
        runtime.run(py, |job| grow(&candidates, rows, request.intercept(), &options, job))?;
    let layer =
        candidates.units(path.answer(&options).map_or(&[0], |best| &best.subset), &rows.0)?;
    Ok((path_out(path), layer.weights.into_pyarray(py), layer.bias.into_pyarray(py)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(grow_units, module)?)?;
    module.add_function(wrap_pyfunction!(select_columns, module)?)?;
    module.add_function(wrap_pyfunction!(select_units, module)?)
}
