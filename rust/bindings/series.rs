//! Networks on lagged signals.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::convert::{Matrix, Vector, table};
use super::runtime::Runtime;
use crate::series::{self, Arithmetic, Feedback, Piece, Record, Recurrent, Scoring};

/// Python's `Recurrent`: terms, hidden and output weights, feedback, and the link.
#[derive(FromPyObject)]
struct RecurrentIn<'py>(
    Vec<(usize, usize)>,
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    Vec<[f64; 5]>,
    String,
);

impl RecurrentIn<'_> {
    fn owned(&self) -> Recurrent {
        let feedback =
            |&[base, gain, low, high, rest]: &[f64; 5]| Feedback { base, gain, low, high, rest };
        Recurrent {
            terms: self.0.clone(),
            hidden: self.1.as_array().as_standard_layout().into_owned(),
            output: self.2.as_array().as_standard_layout().into_owned(),
            feedback: self.3.iter().map(feedback).collect(),
            competes: self.4 == "softmax",
        }
    }
}

/// Python's `Schedule`: signals, measured outputs, corrections, pieces, weights and the loss.
#[derive(FromPyObject)]
struct ScheduleIn<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray1<'py, bool>,
    #[pyo3(from_py_with = pieces)] Vec<Piece>,
    PyReadonlyArray1<'py, f64>,
    String,
);

fn pieces(given: &Bound<PyAny>) -> PyResult<Vec<Piece>> {
    let all: Vec<(usize, usize, usize)> = given.extract()?;
    Ok(all.into_iter().map(|(origin, start, end)| Piece { origin, start, end }).collect())
}

impl ScheduleIn<'_> {
    fn view(&self, link: &str) -> PyResult<(Record<'_>, Scoring<'_>)> {
        let (signals, measured) = (table(&self.0)?, table(&self.1)?);
        let (weights, is_absolute) = (self.4.as_slice()?, self.5 == "absolute_error");
        Ok((
            Record { signals, measured, corrects: self.2.as_slice()?, pieces: &self.3 },
            Scoring { weights, loss: link.parse()?, is_absolute },
        ))
    }
}

/// With `shifts` it computes on integers, and else in `f32` if it `is_single`.
#[pyfunction]
fn simulate<'py>(
    py: Python<'py>,
    network: RecurrentIn,
    schedule: ScheduleIn,
    is_single: bool,
    shifts: Option<Vec<u32>>,
    runtime: Runtime,
) -> PyResult<Matrix<'py>> {
    let real = if is_single { Arithmetic::Single } else { Arithmetic::Double };
    let (numbers, own) = (shifts.map_or(real, Arithmetic::Integer), network.owned());
    let (record, _) = schedule.view(&network.4)?;
    Ok(runtime.run(py, |job| own.simulate(&record, &numbers, job))?.into_pyarray(py))
}

/// Trains the networks side by side, each with its penalties; returns their parameters and errors.
#[pyfunction]
fn train_series<'py>(
    py: Python<'py>,
    starts: Vec<(RecurrentIn, Vec<f64>)>,
    schedule: ScheduleIn,
    limits: (usize, f64),
    runtime: Runtime,
) -> PyResult<Vec<(Vector<'py>, f64)>> {
    let (record, scoring) = schedule.view(starts.first().map_or("identity", |own| &own.0.4))?;
    let starts: Vec<_> = starts.iter().map(|(own, penalties)| (own.owned(), penalties)).collect();
    let trained = runtime.run(py, |job| {
        job.map(&starts, |(own, penalties)| {
            series::train(own, &record, &scoring, penalties, limits, job)
        })
    })?;
    Ok(trained.into_iter().map(|(own, error)| (own.parameters().into_pyarray(py), error)).collect())
}

/// The Gauss–Newton matrix of the simulation's error.
#[pyfunction]
fn series_matrix<'py>(
    py: Python<'py>,
    network: RecurrentIn,
    schedule: ScheduleIn,
    runtime: Runtime,
) -> PyResult<Matrix<'py>> {
    let ((record, scoring), own) = (schedule.view(&network.4)?, network.owned());
    Ok(runtime.run(py, |job| own.quadratic(&record, &scoring, job))?.matrix.into_pyarray(py))
}

/// The fields of [`series::Removal`].
#[pyfunction]
fn remove_groups<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<f64>,
    parameters: Vec<f64>,
    groups: Vec<Vec<usize>>,
    count: usize,
    runtime: Runtime,
) -> PyResult<(Vector<'py>, Vec<usize>, Vector<'py>)> {
    let matrix = table(&matrix)?;
    let found = runtime.run(py, |job| series::remove(&matrix, &parameters, &groups, count, job))?;
    Ok((found.costs.into_pyarray(py), found.order, found.parameters.into_pyarray(py)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(simulate, module)?)?;
    module.add_function(wrap_pyfunction!(train_series, module)?)?;
    module.add_function(wrap_pyfunction!(series_matrix, module)?)?;
    module.add_function(wrap_pyfunction!(remove_groups, module)?)
}
