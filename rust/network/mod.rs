//! Networks, their forward and backward passes, and how well they fit a table.

mod activation;
mod dataset;
mod forward;
mod gradient;
mod jacobian;
mod layout;
mod loss;
mod score;
mod slopes;

use ndarray::{Array1, Array2, Axis};
use rand::{RngExt, SeedableRng};

pub use activation::Activation;
pub use dataset::Dataset;
pub use forward::Pass;
pub use gradient::Backpropagation;
pub use jacobian::{Jacobian, Quantity};
pub use layout::Layout;
pub use loss::Loss;
pub use score::{Comparison, Scale, Score};

use crate::numerics::try_zeros;
use crate::{Error, Result};

/// One layer: an affine map to the incoming *activity*, then a transfer to the *activation*.
#[derive(Clone, Debug)]
pub struct Layer {
    /// (inputs, activities).
    pub weights: Array2<f64>,
    /// (activities).
    pub bias: Array1<f64>,
    /// The transfer function, unless there are centres.
    pub activation: Activation,
    /// (units, activities). With centres the layer is radial: unit j gives `exp(−‖h − cⱼ‖²)`
    /// for the activity h, so the weights hold the widths.
    pub centers: Option<Array2<f64>>,
}

impl Layer {
    /// A layer without centres.
    pub fn dense(weights: Array2<f64>, bias: Array1<f64>, activation: Activation) -> Self {
        Self { weights, bias, activation, centers: None }
    }

    /// The number of values that the layer passes on.
    pub fn units(&self) -> usize {
        self.centers.as_ref().map_or(self.bias.len(), |centers| centers.nrows())
    }

    /// The layer with only these of its units.
    pub fn with_units(&self, units: &[usize]) -> Self {
        match &self.centers {
            Some(centers) => Self { centers: Some(centers.select(Axis(0), units)), ..self.clone() },
            None => Self::dense(
                self.weights.select(Axis(1), units),
                self.bias.select(Axis(0), units),
                self.activation,
            ),
        }
    }
}

/// A feed-forward network on encoded inputs. The last layer is linear: a [`Loss`] says whether
/// its outputs are values or logits.
#[derive(Clone, Debug)]
pub struct Network {
    /// The hidden layers, then the output layer.
    pub layers: Vec<Layer>,
}

impl Network {
    /// Checks that each layer takes what the one before gives.
    pub fn new(layers: Vec<Layer>) -> Result<Self> {
        let linear =
            |layer: &Layer| layer.activation == Activation::Identity && layer.centers.is_none();
        if !layers.last().is_some_and(linear) {
            return Err(Error::Invalid("a network must end with a linear layer".into()));
        }
        for (index, layer) in layers.iter().enumerate() {
            let activities = layer.weights.ncols();
            let fits = layer.bias.len() == activities
                && layer.centers.as_ref().is_none_or(|centers| centers.ncols() == activities)
                && (index == 0 || layer.weights.nrows() == layers[index - 1].units());
            if !fits {
                return Err(Error::Invalid(format!("the shapes of layer {index} do not agree")));
            }
        }
        Ok(Self { layers })
    }

    /// An untrained dense network. `sizes` runs from the inputs to the outputs. Weights and biases
    /// follow Glorot's rule: uniform on `±√(6 / (inputs + units))`.
    pub fn random(sizes: &[usize], hidden: Activation, seed: u64) -> Result<Self> {
        if sizes.len() < 2 || sizes.contains(&0) {
            let cause = format!("sizes needs two or more positive entries, got {sizes:?}");
            return Err(Error::Invalid(cause));
        }
        let (mut rng, mut layers) = (rand_pcg::Pcg64Mcg::seed_from_u64(seed), Vec::new());
        for (index, pair) in sizes.windows(2).enumerate() {
            let mut weights = try_zeros(pair[0], pair[1], "use smaller layers")?;
            let mut bias = Array1::zeros(pair[1]);
            let limit = (6.0 / (pair[0] + pair[1]) as f64).sqrt();
            weights.iter_mut().chain(&mut bias).for_each(|w| *w = rng.random_range(-limit..limit));
            let activation = if index + 2 < sizes.len() { hidden } else { Activation::Identity };
            layers.push(Layer::dense(weights, bias, activation));
        }
        Ok(Self { layers })
    }

    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.layers[0].weights.nrows()
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].units()
    }

    /// The multiplications that one row takes.
    pub fn operations(&self) -> usize {
        let centers = |layer: &Layer| layer.centers.as_ref().map_or(0, |centers| centers.len());
        self.layers.iter().map(|layer| layer.weights.len() + centers(layer)).sum()
    }
}
