//! Backpropagation over a flat vector of parameters, in either float type.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

use super::{Dataset, Layout};
use crate::numerics::{Real, Start, combine, dots, load_rows, panel, row, row_mut};

/// A (variables, rows) panel without gaps, whose number of rows can change. Element-wise work can
/// then take all of it in one loop, where a loop for each variable would be mostly overhead.
struct DensePanel<T> {
    buffer: Array2<T>,
    variables: usize,
    rows: usize,
}

impl<T: Real> DensePanel<T> {
    fn new(variables: usize, capacity: usize) -> Self {
        Self { buffer: panel(1, variables * capacity), variables, rows: 0 }
    }

    fn shaped(&self, shape: (usize, usize)) -> ArrayView2<'_, T> {
        ArrayView2::from_shape(shape, row(&self.buffer, 0)).expect("rows within the capacity")
    }

    fn shaped_mut(&mut self, shape: (usize, usize)) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape(shape, row_mut(&mut self.buffer, 0))
            .expect("rows within the capacity")
    }

    fn view(&self) -> ArrayView2<'_, T> {
        self.shaped((self.variables, self.rows))
    }

    fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        self.shaped_mut((self.variables, self.rows))
    }
}

/// Panels for the forward and backward pass of one block of rows.
///
/// The block is padded to whole vectors with rows of no weight: a partial vector costs several
/// times as much as a whole one.
pub struct Backpropagation<T> {
    layout: Layout,
    /// What each layer takes, (inputs + 1, rows): the last variable is 1, for the bias.
    incoming: Vec<DensePanel<T>>,
    activities: Vec<DensePanel<T>>,
    /// The slope of the error with respect to each activity.
    deltas: Vec<DensePanel<T>>,
    targets: DensePanel<T>,
    /// The table's rows and their weights, with the padding.
    indices: Vec<usize>,
    weights: Vec<T>,
    /// The number of rows without it.
    rows: usize,
}

impl<T: Real> Backpropagation<T> {
    /// The values in the widest vector, to a multiple of which a block is padded.
    pub const LANES: usize = 64 / size_of::<T>();

    /// Room for up to `rows` rows.
    pub fn new(layout: &Layout, rows: usize) -> Self {
        let sized =
            |variables: usize| DensePanel::new(variables, rows.next_multiple_of(Self::LANES));
        let per_layer = || layout.sizes[1..].iter().map(|&units| sized(units)).collect();
        Self {
            incoming: layout.sizes[..layout.depth()]
                .iter()
                .map(|inputs| sized(inputs + 1))
                .collect(),
            activities: per_layer(),
            deltas: per_layer(),
            targets: sized(layout.sizes[layout.depth()]),
            indices: Vec::new(),
            weights: Vec::new(),
            rows: 0,
            layout: layout.clone(),
        }
    }

    /// Takes these rows of the table, at least one, as the block.
    pub fn load(&mut self, data: &Dataset, rows: impl Iterator<Item = usize>) {
        self.indices.clear();
        self.indices.extend(rows);
        self.rows = self.indices.len();
        self.weights.clear();
        self.weights.extend(self.indices.iter().map(|&row| T::of(data.weight(row))));
        let padded = self.rows.next_multiple_of(Self::LANES);
        self.indices.resize(padded, self.indices[0]);
        self.weights.resize(padded, T::zero());
        if padded != self.targets.rows {
            let layers =
                self.incoming.iter_mut().chain(&mut self.activities).chain(&mut self.deltas);
            layers.chain([&mut self.targets]).for_each(|values| values.rows = padded);
            for incoming in &mut self.incoming {
                incoming.view_mut().slice_mut(s![-1, ..]).fill(T::one());
            }
        }
        let mut inputs = self.incoming[0].shaped_mut((self.layout.sizes[0], padded));
        load_rows(&mut inputs, &data.inputs, self.indices.iter().copied(), None);
        load_rows(&mut self.targets.view_mut(), &data.targets, self.indices.iter().copied(), None);
    }

    /// The (inputs, rows) panel that [`Self::load`] filled, to be changed before [`Self::forward`].
    pub fn inputs_mut(&mut self) -> ArrayViewMut2<'_, T> {
        self.incoming[0].view_mut().slice_move(s![..-1, ..self.rows])
    }

    /// Runs the block through the network; returns the (outputs, rows) panel.
    pub fn forward(&mut self, parameters: &[T]) -> ArrayView2<'_, T> {
        let padded = self.indices.len();
        for (layer, activity) in self.activities.iter_mut().enumerate() {
            let matrix = self.layout.matrix(parameters, layer);
            let bias = Start::Bias(row(&matrix, matrix.nrows() - 1));
            let incoming = self.incoming[layer].shaped((self.layout.sizes[layer], padded));
            combine(&mut activity.view_mut(), bias, &matrix.slice(s![..-1, ..]).t(), &incoming);
            if let Some(next) = self.incoming.get_mut(layer + 1) {
                let flat = (1, activity.variables * padded);
                self.layout.activations[layer]
                    .apply(&activity.shaped(flat), &mut next.shaped_mut(flat));
            }
        }
        self.outputs()
    }

    /// `Σ weight·error` over the block, after [`Self::forward`].
    pub fn error(&self, data: &Dataset) -> f64 {
        let (outputs, targets) = (self.outputs(), self.unpadded(&self.targets));
        let (factors, mut errors) = (vec![1.0; outputs.nrows()], vec![0.0; self.rows]);
        data.loss.row_errors(&outputs, &targets, &factors, &mut errors);
        errors.iter().zip(&self.weights).map(|(error, weight)| error * weight.widen()).sum()
    }

    /// Adds the gradient of [`Self::error`] to `gradient`, after [`Self::forward`].
    pub fn add_gradient(&mut self, data: &Dataset, parameters: &[T], gradient: &mut [T]) {
        let last = self.layout.depth() - 1;
        let mut predictions = self.deltas[last].view_mut();
        predictions.assign(&self.activities[last].view());
        data.loss.link(&mut predictions);
        self.propagate(|residual| residual, parameters, gradient);
    }

    /// `Σ weight·|output − target|` over the block, after [`Self::forward`].
    pub fn absolute_error(&self) -> f64 {
        let (outputs, targets) = (self.outputs(), self.targets.view());
        let of_output = |output: usize| {
            let rows = row(&outputs, output).iter().zip(row(&targets, output)).zip(&self.weights);
            rows.map(|((&h, &target), &weight)| (weight * (h - target).abs()).widen()).sum::<f64>()
        };
        (0..outputs.nrows()).map(of_output).sum()
    }

    /// Adds the gradient of [`Self::absolute_error`] to `gradient`, after [`Self::forward`].
    pub fn add_absolute_gradient(&mut self, parameters: &[T], gradient: &mut [T]) {
        let last = self.layout.depth() - 1;
        self.deltas[last].view_mut().assign(&self.activities[last].view());
        let sign = |residual: T| if residual == T::zero() { residual } else { residual.signum() };
        self.propagate(sign, parameters, gradient);
    }

    /// Adds to `gradient`, given the predictions in the last deltas, and the error's `slope` as a
    /// function of prediction − target.
    fn propagate(&mut self, slope: impl Fn(T) -> T, parameters: &[T], gradient: &mut [T]) {
        let (mut slopes, targets) =
            (self.deltas[self.layout.depth() - 1].view_mut(), self.targets.view());
        for output in 0..slopes.nrows() {
            let rows = row(&targets, output).iter().zip(&self.weights);
            for (value, (&target, &weight)) in row_mut(&mut slopes, output).iter_mut().zip(rows) {
                *value = weight * slope(*value - target);
            }
        }
        self.backward(parameters);
        for layer in 0..self.layout.depth() {
            let mut matrix = self.layout.matrix_mut(gradient, layer);
            dots(&mut matrix, &self.incoming[layer].view(), &self.deltas[layer].view());
        }
    }

    /// The (outputs, rows) slopes that [`Self::backward`] starts from. Setting one output's to 1
    /// and the others' to 0 gives that output's derivatives.
    pub fn output_slopes(&mut self) -> ArrayViewMut2<'_, T> {
        self.deltas[self.layout.depth() - 1].view_mut().slice_move(s![.., ..self.rows])
    }

    /// Carries the output slopes back to every layer's [`Self::delta`].
    pub fn backward(&mut self, parameters: &[T]) {
        for layer in (1..self.layout.depth()).rev() {
            let (earlier, later) = self.deltas.split_at_mut(layer);
            let (delta, matrix) = (&mut earlier[layer - 1], self.layout.matrix(parameters, layer));
            combine(
                &mut delta.view_mut(),
                Start::Zero,
                &matrix.slice(s![..-1, ..]),
                &later[0].view(),
            );
            let flat = (1, delta.variables * delta.rows);
            self.layout.activations[layer - 1].scale_by_slope(
                &self.activities[layer - 1].shaped(flat),
                &self.incoming[layer].shaped(flat),
                &mut delta.shaped_mut(flat),
            );
        }
    }

    /// What a layer takes, (inputs + 1, rows); the last variable is 1.
    pub fn incoming(&self, layer: usize) -> ArrayView2<'_, T> {
        self.unpadded(&self.incoming[layer])
    }

    /// The slope with respect to a layer's activity, (units, rows). A row's slope with respect
    /// to parameter (i, j) of that layer is `incoming[i] · delta[j]`.
    pub fn delta(&self, layer: usize) -> ArrayView2<'_, T> {
        self.unpadded(&self.deltas[layer])
    }

    fn outputs(&self) -> ArrayView2<'_, T> {
        self.unpadded(&self.activities[self.layout.depth() - 1])
    }

    fn unpadded<'a>(&self, values: &'a DensePanel<T>) -> ArrayView2<'a, T> {
        values.view().slice_move(s![.., ..self.rows])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::{Activation, Loss};
    use crate::numerics::{Job, testing::random};

    #[test]
    fn gradients_match_finite_differences_of_the_plain_forward_pass() {
        for (loss, outputs) in [(Loss::Squared, 2), (Loss::Logistic, 3), (Loss::Softmax, 3)] {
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
