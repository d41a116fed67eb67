//! A dense network's parameters as one vector.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::{Activation, Layer, Network};
use crate::numerics::Real;
use crate::{Error, Result};

/// Where a dense network's parameters lie in one vector: for each layer in turn, a row-major
/// (inputs + 1, units) matrix whose last row is the bias.
#[derive(Clone)]
pub struct Layout {
    /// The number of inputs, then the units of each layer.
    pub sizes: Vec<usize>,
    /// The transfer function of each layer.
    pub activations: Vec<Activation>,
}

impl Layout {
    /// Fails for a radial network, which has no backward pass.
    pub fn of(network: &Network) -> Result<Self> {
        if network.layers.iter().any(|layer| layer.centers.is_some()) {
            return Err(Error::Invalid(
                "this needs a dense network, but model is an RBF network".into(),
            ));
        }
        let units = network.layers.iter().map(Layer::units);
        Ok(Self {
            sizes: std::iter::once(network.inputs()).chain(units).collect(),
            activations: network.layers.iter().map(|layer| layer.activation).collect(),
        })
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.activations.len()
    }

    /// The number of parameters.
    pub fn parameters(&self) -> usize {
        self.span(self.depth() - 1).end
    }

    /// The positions of a layer's weights and bias.
    pub fn span(&self, layer: usize) -> Range<usize> {
        let size = |layer: usize| (self.sizes[layer] + 1) * self.sizes[layer + 1];
        let start = (0..layer).map(size).sum();
        start..start + size(layer)
    }

    /// The positions of a layer's weights alone.
    pub fn weight_span(&self, layer: usize) -> Range<usize> {
        let span = self.span(layer);
        span.start..span.end - self.sizes[layer + 1]
    }

    /// The network's parameters as one vector.
    pub fn flatten<T: Real>(network: &Network) -> Vec<T> {
        let values =
            network.layers.iter().flat_map(|layer| layer.weights.iter().chain(&layer.bias));
        values.map(|&value| T::of(value)).collect()
    }

    /// The network with these parameters.
    pub fn network<T: Real>(&self, parameters: &[T]) -> Network {
        let layer = |index: usize| {
            let matrix = self.matrix(parameters, index);
            let weights = matrix.slice(s![..-1, ..]).mapv(T::widen);
            Layer::dense(weights, matrix.slice(s![-1, ..]).mapv(T::widen), self.activations[index])
        };
        Network { layers: (0..self.depth()).map(layer).collect() }
    }

    /// A layer's (inputs + 1, units) matrix within `parameters`.
    pub fn matrix<'a, T>(&self, parameters: &'a [T], layer: usize) -> ArrayView2<'a, T> {
        let shape = (self.sizes[layer] + 1, self.sizes[layer + 1]);
        ArrayView2::from_shape(shape, &parameters[self.span(layer)]).expect("the span's shape")
    }

    /// The mutable form of [`Self::matrix`].
    pub fn matrix_mut<'a, T>(&self, parameters: &'a mut [T], layer: usize) -> ArrayViewMut2<'a, T> {
        let shape = (self.sizes[layer] + 1, self.sizes[layer + 1]);
        ArrayViewMut2::from_shape(shape, &mut parameters[self.span(layer)])
            .expect("the span's shape")
    }
}
