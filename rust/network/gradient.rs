//! Backpropagation over a flat vector of parameters, in either float type.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Zip, s};

use super::{Activation, Dataset, Layer, Network};
use crate::numerics::{Real, Start, combine, dots, load_rows, panel, row, row_mut};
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

/// Panels for the forward and backward pass of one block of rows.
pub struct Backpropagation<T> {
    layout: Layout,
    /// What each layer takes, (inputs + 1, rows): the last variable is 1, for the bias.
    incoming: Vec<Array2<T>>,
    activities: Vec<Array2<T>>,
    /// The slope of the error with respect to each activity.
    deltas: Vec<Array2<T>>,
    targets: Array2<T>,
    weights: Vec<T>,
}

impl<T: Real> Backpropagation<T> {
    /// Room for up to `rows` rows.
    pub fn new(layout: &Layout, rows: usize) -> Self {
        let with_ones = |&inputs: &usize| {
            let mut values = panel(inputs + 1, rows);
            values.row_mut(inputs).fill(T::one());
            values
        };
        let per_layer = || layout.sizes[1..].iter().map(|&units| panel(units, rows)).collect();
        Self {
            incoming: layout.sizes[..layout.depth()].iter().map(with_ones).collect(),
            activities: per_layer(),
            deltas: per_layer(),
            targets: panel(layout.sizes[layout.depth()], rows),
            weights: Vec::with_capacity(rows),
            layout: layout.clone(),
        }
    }

    /// Takes these rows of the table as the block.
    pub fn load(&mut self, data: &Dataset, rows: impl ExactSizeIterator<Item = usize> + Clone) {
        let count = rows.len();
        load_rows(
            &mut self.incoming[0].slice_mut(s![..-1, ..count]),
            &data.inputs,
            rows.clone(),
            None,
        );
        load_rows(&mut self.targets.slice_mut(s![.., ..count]), &data.targets, rows.clone(), None);
        self.weights.clear();
        self.weights.extend(rows.map(|row| T::of(data.weight(row))));
    }

    /// Runs the block through the network; returns the (outputs, rows) panel.
    pub fn forward(&mut self, parameters: &[T]) -> ArrayView2<'_, T> {
        let (rows, depth) = (self.weights.len(), self.layout.depth());
        for layer in 0..depth {
            let mut activity = self.activities[layer].slice_mut(s![.., ..rows]);
            let matrix = self.layout.matrix(parameters, layer);
            let bias = Start::Bias(row(&matrix, matrix.nrows() - 1));
            let incoming = self.incoming[layer].slice(s![..-1, ..rows]);
            combine(&mut activity, bias, &matrix.slice(s![..-1, ..]).t(), &incoming);
            if let Some(next) = self.incoming.get_mut(layer + 1) {
                self.layout.activations[layer]
                    .apply(&activity, &mut next.slice_mut(s![..-1, ..rows]));
            }
        }
        self.activities[depth - 1].slice(s![.., ..rows])
    }

    /// `Σ weight·error` over the block, after [`Self::forward`].
    pub fn error(&self, data: &Dataset) -> f64 {
        let used = s![.., ..self.weights.len()];
        let outputs = self.activities[self.layout.depth() - 1].slice(used);
        let (factors, mut errors) = (vec![1.0; outputs.nrows()], vec![0.0; outputs.ncols()]);
        data.loss.row_errors(&outputs, &self.targets.slice(used), &factors, &mut errors);
        errors.iter().zip(&self.weights).map(|(error, weight)| error * weight.widen()).sum()
    }

    /// Adds the gradient of [`Self::error`] to `gradient`, after [`Self::forward`].
    pub fn add_gradient(&mut self, data: &Dataset, parameters: &[T], gradient: &mut [T]) {
        let (used, last) = (s![.., ..self.weights.len()], self.layout.depth() - 1);
        let mut slopes = self.deltas[last].slice_mut(used);
        Zip::from(&mut slopes)
            .and(self.activities[last].slice(used))
            .for_each(|to, &from| *to = from);
        data.loss.link(&mut slopes);
        for output in 0..slopes.nrows() {
            let rows = row(&self.targets, output).iter().zip(&self.weights);
            for (slope, (&target, &weight)) in row_mut(&mut slopes, output).iter_mut().zip(rows) {
                *slope = weight * (*slope - target);
            }
        }
        self.propagate(parameters, gradient);
    }

    /// `Σ weight·|output − target|` over the block, after [`Self::forward`].
    pub fn absolute_error(&self) -> f64 {
        let outputs = &self.activities[self.layout.depth() - 1];
        let of_output = |output: usize| {
            let rows =
                row(outputs, output).iter().zip(row(&self.targets, output)).zip(&self.weights);
            rows.map(|((&h, &target), &weight)| (weight * (h - target).abs()).widen()).sum::<f64>()
        };
        (0..outputs.nrows()).map(of_output).sum()
    }

    /// Adds the gradient of [`Self::absolute_error`] to `gradient`, after [`Self::forward`].
    pub fn add_absolute_gradient(&mut self, parameters: &[T], gradient: &mut [T]) {
        let last = self.layout.depth() - 1;
        for output in 0..self.targets.nrows() {
            let rows = row(&self.activities[last], output).iter().zip(row(&self.targets, output));
            let slopes = row_mut(&mut self.deltas[last], output).iter_mut().zip(&self.weights);
            for ((slope, &weight), (&h, &target)) in slopes.zip(rows) {
                *slope = if h == target { T::zero() } else { weight.copysign(h - target) };
            }
        }
        self.propagate(parameters, gradient);
    }

    /// Adds the gradient that follows from the output slopes to `gradient`.
    fn propagate(&mut self, parameters: &[T], gradient: &mut [T]) {
        self.backward(parameters);
        for layer in 0..self.layout.depth() {
            let mut matrix = self.layout.matrix_mut(gradient, layer);
            dots(&mut matrix, &self.incoming(layer), &self.delta(layer));
        }
    }

    /// The (outputs, rows) slopes that [`Self::backward`] starts from. Setting one output's to 1
    /// and the others' to 0 gives that output's derivatives.
    pub fn output_slopes(&mut self) -> ArrayViewMut2<'_, T> {
        self.deltas[self.layout.depth() - 1].slice_mut(s![.., ..self.weights.len()])
    }

    /// Carries the output slopes back to every layer's [`Self::delta`].
    pub fn backward(&mut self, parameters: &[T]) {
        let rows = self.weights.len();
        for layer in (1..self.layout.depth()).rev() {
            let (earlier, later) = self.deltas.split_at_mut(layer);
            let mut delta = earlier[layer - 1].slice_mut(s![.., ..rows]);
            let matrix = self.layout.matrix(parameters, layer);
            combine(
                &mut delta,
                Start::Zero,
                &matrix.slice(s![..-1, ..]),
                &later[0].slice(s![.., ..rows]),
            );
            self.layout.activations[layer - 1].scale_by_slope(
                &self.activities[layer - 1].slice(s![.., ..rows]),
                &self.incoming[layer].slice(s![..-1, ..rows]),
                &mut delta,
            );
        }
    }

    /// What a layer takes, (inputs + 1, rows); the last variable is 1.
    pub fn incoming(&self, layer: usize) -> ArrayView2<'_, T> {
        self.incoming[layer].slice(s![.., ..self.weights.len()])
    }

    /// The slope with respect to a layer's activity, (units, rows). A row's slope with respect
    /// to parameter (i, j) of that layer is `incoming[i] · delta[j]`.
    pub fn delta(&self, layer: usize) -> ArrayView2<'_, T> {
        self.deltas[layer].slice(s![.., ..self.weights.len()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Loss;
    use crate::numerics::{Job, testing::random};

    #[test]
    fn gradients_match_finite_differences_of_the_plain_forward_pass() {
        for (loss, outputs) in [(Loss::Squared, 2), (Loss::Logistic, 1), (Loss::Softmax, 3)] {
            let layout = Layout {
                sizes: vec![4, 6, 5, outputs],
                activations: vec![Activation::Tanh, Activation::Silu, Activation::Identity],
            };
            let parameters = random(1, layout.parameters(), 0).into_raw_vec_and_offset().0;
            let inputs = random(23, 4, 1);
            let targets = Array2::from_shape_fn((23, outputs), |(i, j)| f64::from(i % 3 == j));
            let weights: Vec<f64> = (0..23).map(|row| f64::from(row % 4)).collect();
            let data = Dataset {
                inputs: inputs.view(),
                targets: targets.view(),
                weights: Some(&weights),
                loss,
            };
            let mut pass = Backpropagation::new(&layout, 30);
            let mut gradient = vec![0.0; parameters.len()];
            pass.load(&data, 0..23);
            pass.forward(&parameters);
            pass.add_gradient(&data, &parameters, &mut gradient);
            for (index, slope) in gradient.into_iter().enumerate() {
                let error = |shift: f64| {
                    let mut moved = parameters.clone();
                    moved[index] += shift;
                    let sums =
                        layout.network(&moved).mean_error(&data, None, &[1.0; 3], &Job::default());
                    sums.unwrap().score().unwrap().mean * data.total_weight()
                };
                assert!((slope - (error(1e-6) - error(-1e-6)) / 2e-6).abs() < 1e-6);
            }
        }
    }
}
