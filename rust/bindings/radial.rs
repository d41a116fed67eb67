//! Fitting radial basis function networks.

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{DataIn, LayerIn, Matrix, Vector, layer_in, optional, table};
use super::runtime::Runtime;
use crate::numerics::{Job, LinearFit};
use crate::radial::{self, ProcessFit, Refined, Refinement, Shape};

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

/// For each point, the three nearest rows.
#[pyfunction]
fn nearest_three(
    py: Python,
    points: PyReadonlyArray2<f64>,
    rows: PyReadonlyArray2<f64>,
    runtime: Runtime,
) -> PyResult<Vec<[usize; 3]>> {
    let (points, rows) = (table(&points)?, table(&rows)?.to_owned());
    runtime.run(py, |job| radial::nearest(&points, &rows, job))
}

/// Python's `Shape`: inverse widths, centres, ridge.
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
    for (ShapeIn(inverse_widths, centers, ridge), data, validation) in &tasks {
        let (inverse_widths, centers) =
            (inverse_widths.to_owned_array(), table(centers)?.to_owned());
        let start = Shape { inverse_widths, centers, ridge: *ridge };
        views.push((start, data.view()?, optional(validation)?));
    }
    let outcomes = runtime.run(py, |job| {
        job.map(&views, |(start, data, held)| {
            radial::refine(start, data, held.as_ref(), &settings, job)
        })
    })?;
    let out = |Refined { shape: Shape { inverse_widths, centers, ridge }, errors, iterations }| {
        ((inverse_widths.into_pyarray(py), centers.into_pyarray(py), ridge), errors, iterations)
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

/// The inverse widths, the noise and each output's variance.
#[pyfunction]
fn fit_process<'py>(
    py: Python<'py>,
    sketch: DataIn,
    data: DataIn,
    start: PyReadonlyArray1<f64>,
    runtime: Runtime,
) -> PyResult<(Vector<'py>, f64, Vector<'py>)> {
    let (sketch, data, start) = (sketch.view()?, data.view()?, start.to_owned_array());
    let ProcessFit { inverse_widths, noise, variances } =
        runtime.run(py, |job| radial::fit_process(&sketch, &data, &start, job))?;
    Ok((inverse_widths.into_pyarray(py), noise, variances.into_pyarray(py)))
}

/// A Gaussian process, factored once for many predictions.
#[pyclass(frozen)]
struct FactoredProcess(radial::Process);

#[pymethods]
impl FactoredProcess {
    #[new]
    fn new(
        py: Python,
        rows: PyReadonlyArray2<f64>,
        inverse_widths: PyReadonlyArray1<f64>,
        noises: PyReadonlyArray1<f64>,
        targets: PyReadonlyArray2<f64>,
        runtime: Runtime,
    ) -> PyResult<Self> {
        let (rows, noises, targets) = (table(&rows)?, noises.as_slice()?, targets.as_array());
        let widths = inverse_widths.to_owned_array();
        let new = |job: &Job| radial::Process::new(&rows, widths.clone(), noises, &targets, job);
        Ok(Self(runtime.run(py, new)?))
    }

    /// For each point, the unexplained share of the variance, and then each output's mean.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
        runtime: Runtime,
    ) -> PyResult<Matrix<'py>> {
        let points = table(&points)?;
        Ok(runtime.run(py, |job| self.0.predict(&points, job))?.into_pyarray(py))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<FactoredProcess>()?;
    module.add_function(wrap_pyfunction!(fit_process, module)?)?;
    module.add_function(wrap_pyfunction!(refine, module)?)?;
    module.add_function(wrap_pyfunction!(fit_logits, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_three, module)?)?;
    module.add_function(wrap_pyfunction!(kmeans, module)?)
}
