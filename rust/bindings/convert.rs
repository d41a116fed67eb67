//! Networks and tables as they cross the boundary: tuples of NumPy arrays.

use ndarray::ArrayView2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::network::{Dataset, Layer, Network};
use crate::relevance::Scores;
use crate::repair::InputMoments;
use crate::{Error, Result};

pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;
pub type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// Python's `Layer`: weights, bias, activation, centres.
#[derive(FromPyObject)]
pub struct LayerIn<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray1<'py, f64>,
    String,
    Option<PyReadonlyArray2<'py, f64>>,
);

/// The fields of Python's `Layer`.
pub type LayerOut<'py> = (
    Bound<'py, PyArray2<f64>>,
    Bound<'py, PyArray1<f64>>,
    String,
    Option<Bound<'py, PyArray2<f64>>>,
);

pub fn layer_in(LayerIn(weights, bias, activation, centers): &LayerIn) -> Result<Layer> {
    Ok(Layer {
        weights: weights.as_array().as_standard_layout().into_owned(),
        bias: bias.as_array().iter().copied().collect(),
        activation: activation.parse()?,
        centers: centers.as_ref().map(|all| all.as_array().as_standard_layout().into_owned()),
    })
}

pub fn network_in(layers: &[LayerIn]) -> Result<Network> {
    Network::new(layers.iter().map(layer_in).collect::<Result<_>>()?)
}

pub fn network_out(py: Python<'_>, network: Network) -> Vec<LayerOut<'_>> {
    let layer = |layer: Layer| {
        let centers = layer.centers.map(|centers| centers.into_pyarray(py));
        let activation = layer.activation.to_string();
        (layer.weights.into_pyarray(py), layer.bias.into_pyarray(py), activation, centers)
    };
    network.layers.into_iter().map(layer).collect()
}

/// A view of a matrix that must be row-major.
pub fn table<'a>(array: &'a PyReadonlyArray2<f64>) -> Result<ArrayView2<'a, f64>> {
    Some(array.as_array())
        .filter(|view| view.is_standard_layout())
        .ok_or_else(|| Error::Invalid("expected a row-major array".into()))
}

/// Python's `Data`: features, targets, weights, link, and clusters, which only Python's splits read.
#[derive(FromPyObject)]
pub struct DataIn<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    Option<PyReadonlyArray1<'py, f64>>,
    String,
    #[expect(dead_code)] Bound<'py, PyAny>,
);

impl DataIn<'_> {
    pub fn view(&self) -> PyResult<Dataset<'_>> {
        let (inputs, targets) = (table(&self.0)?, table(&self.1)?);
        let weights = self.2.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let rows = inputs.nrows();
        if rows == 0 || targets.nrows() != rows || weights.is_some_and(|all| all.len() != rows) {
            let cause = "X, y and sample_weight must have the same number of rows, at least one";
            return Err(Error::Invalid(cause.into()).into());
        }
        Ok(Dataset { inputs, targets, weights, loss: self.3.parse()? })
    }
}

pub fn optional<'a>(data: &'a Option<DataIn>) -> PyResult<Option<Dataset<'a>>> {
    data.as_ref().map(DataIn::view).transpose()
}

/// The inputs' means and covariance matrix.
#[derive(FromPyObject)]
pub struct MomentsIn<'py>(PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>);

impl MomentsIn<'_> {
    pub fn to_owned(&self) -> InputMoments {
        InputMoments {
            means: self.0.as_array().to_owned(),
            covariance: self.1.as_array().to_owned(),
        }
    }
}

/// The baseline, each group's score, and its standard error.
pub type ScoresOut = (f64, Vec<f64>, Vec<f64>);

pub fn scores_out(scores: Scores) -> ScoresOut {
    let (means, stderrs) = scores.losses.iter().map(|loss| (loss.mean, loss.stderr)).unzip();
    (scores.baseline, means, stderrs)
}
