//! The neuron search.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{DataIn, LayerIn, layer_in, table};
use super::runtime::Runtime;
use crate::network::{Dataset, Loss};
use crate::numerics::LinearFit;
use crate::search::radial::{Refined, Refinement, Shape};
use crate::search::saocif::{Supply, grow};
use crate::search::{Design, Fitted, Options, Path, Strategy, radial, search};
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

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;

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

#[pyfunction]
fn kmeans<'py>(
    py: Python<'py>,
    points: PyReadonlyArray2<f64>,
    weights: Option<PyReadonlyArray1<f64>>,
    start: PyReadonlyArray2<f64>,
    runtime: Runtime,
) -> PyResult<Matrix<'py>> {
    let (points, start) = (table(&points)?, table(&start)?.to_owned());
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    Ok(runtime.run(py, |job| radial::kmeans(&points, weights, start, job))?.into_pyarray(py))
}

/// Python's `Shape`: reach, centres, ridge.
#[derive(FromPyObject)]
struct ShapeIn<'py>(PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>, f64);

/// Python's `Refinement`.
#[derive(FromPyObject)]
struct RefinementIn(f64, f64, bool, bool, usize);

/// A shape, each output's error on the validation rows, and the iterations.
type RefinedOut<'py> = ((Vector<'py>, Matrix<'py>, f64), Vec<f64>, usize);

/// Refines each start on its training and validation rows, side by side.
#[pyfunction]
fn refine<'py>(
    py: Python<'py>,
    tasks: Vec<(ShapeIn, DataIn, Option<DataIn>)>,
    settings: RefinementIn,
    runtime: Runtime,
) -> PyResult<Vec<RefinedOut<'py>>> {
    let RefinementIn(width_prior, center_prior, free_ridge, intercept, iterations) = settings;
    let settings = Refinement { width_prior, center_prior, free_ridge, intercept, iterations };
    let mut views = Vec::new();
    for (ShapeIn(reach, centers, ridge), data, validation) in &tasks {
        let (reach, centers) = (reach.to_owned_array(), table(centers)?.to_owned());
        let start = Shape { reach, centers, ridge: *ridge };
        views.push((start, data.view()?, optional(validation)?));
    }
    let outcomes = runtime.run(py, |job| {
        job.map(&views, |(start, data, held)| {
            radial::refine(start, data, held.as_ref(), &settings, job)
        })
    })?;
    let out = |Refined { shape: Shape { reach, centers, ridge }, errors, iterations }| {
        ((reach.into_pyarray(py), centers.into_pyarray(py), ridge), errors, iterations)
    };
    Ok(outcomes.into_iter().map(out).collect())
}

/// Fits logits to each layer on its rows, along its ridges. Gives the last weights and bias, and
/// the losses on the validation rows.
#[pyfunction]
fn fit_logits<'py>(
    py: Python<'py>,
    tasks: Vec<(LayerIn, DataIn, Option<DataIn>, Vec<f64>)>,
    intercept: bool,
    runtime: Runtime,
) -> PyResult<Vec<(Matrix<'py>, Vector<'py>, Vec<f64>)>> {
    let mut views = Vec::new();
    for (layer, data, validation, ridges) in &tasks {
        views.push((layer_in(layer)?, data.view()?, optional(validation)?, ridges));
    }
    let outcomes = runtime.run(py, |job| {
        job.map(&views, |(layer, data, held, ridges)| {
            radial::fit_logits(layer, data, held.as_ref(), ridges, intercept, job)
        })
    })?;
    let out = |(fit, losses): (LinearFit, _)| {
        (fit.weights.into_pyarray(py), fit.bias.into_pyarray(py), losses)
    };
    Ok(outcomes.into_iter().map(out).collect())
}

/// SAOCIF's path, and the weights and biases of its answer. The `supply` is an activation, a
/// scale, a count and a seed.
#[pyfunction]
fn grow_units<'py>(
    py: Python<'py>,
    supply: (String, f64, usize, u64),
    training: DataIn,
    validation: Option<DataIn>,
    request: RequestIn,
    runtime: Runtime,
) -> PyResult<(PathOut, Matrix<'py>, Vector<'py>)> {
    let (activation, scale, count, seed) = supply;
    let supply = Supply { activation: activation.parse()?, scale, count, seed };
    let (rows, options) = ((training.view()?, optional(&validation)?), request.options()?);
    let path = runtime.run(py, |job| grow(&supply, rows, request.intercept(), &options, job))?;
    let layer = supply.units(path.answer(&options).map_or(&[0], |best| &best.subset), &rows.0)?;
    Ok((path_out(path), layer.weights.into_pyarray(py), layer.bias.into_pyarray(py)))
}

fn optional<'a>(data: &'a Option<DataIn>) -> PyResult<Option<Dataset<'a>>> {
    data.as_ref().map(DataIn::view).transpose()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(refine, module)?)?;
    module.add_function(wrap_pyfunction!(fit_logits, module)?)?;
    module.add_function(wrap_pyfunction!(grow_units, module)?)?;
    module.add_function(wrap_pyfunction!(kmeans, module)?)?;
    module.add_function(wrap_pyfunction!(select_columns, module)?)?;
    module.add_function(wrap_pyfunction!(select_units, module)?)
}
