//! Derivatives of single rows' outputs, and the Gauss-Newton Hessian that they make.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, s};

use super::{Backpropagation, Dataset, Layout, Loss};
use crate::Result;
use crate::numerics::{BLOCK_ROWS, Job, blocks, dots, panel, row, row_mut, try_zeros, vectorized};

/// Rows of the Hessian that one thread updates at a time.
const BAND: usize = 96;

/// What is differentiated.
#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    /// The predictions: values or probabilities.
    Predictions,
    /// The outputs, mixed and scaled so that `JᵀJ` is the Gauss-Newton Hessian of the summed
    /// error. For a softmax that rests on `diag(p) − ppᵀ = Σ_c p_c·(e_c − p)(e_c − p)ᵀ`.
    Residuals,
}

/// The derivatives of one block of rows, one output at a time.
pub struct Jacobian<'a> {
    layout: &'a Layout,
    parameters: &'a [f64],
    data: Dataset<'a>,
    quantity: Quantity,
    pass: Backpropagation<f64>,
    predictions: Array2<f64>,
    rows: Range<usize>,
}

impl<'a> Jacobian<'a> {
    /// Room for [`BLOCK_ROWS`] rows.
    pub fn new(
        layout: &'a Layout,
        parameters: &'a [f64],
        data: &'a Dataset,
        quantity: Quantity,
    ) -> Self {
        let pass = Backpropagation::new(layout, data.rows().min(BLOCK_ROWS));
        let (data, predictions) = (data.reborrow(), Array2::zeros((0, 0)));
        Self { layout, parameters, data, quantity, pass, predictions, rows: 0..0 }
    }

    /// Runs these rows forward.
    pub fn load(&mut self, rows: Range<usize>) {
        self.pass.load(&self.data, rows.clone());
        self.predictions = self.pass.forward(self.parameters).as_standard_layout().into_owned();
        self.data.loss.link(&mut self.predictions);
        self.rows = rows;
    }

    /// Runs one output backward.
    pub fn differentiate(&mut self, output: usize) {
        let p = &self.predictions;
        for ((other, at), slope) in self.pass.output_slopes().indexed_iter_mut() {
            let (own, same) = (p[[output, at]], f64::from(other == output));
            let (size, direction) = match self.data.loss {
                Loss::Squared => (1.0, same),
                Loss::Logistic => (own * (1.0 - own), same),
                Loss::Softmax => (own, same - p[[other, at]]),
            };
            *slope = direction
                * match self.quantity {
                    Quantity::Predictions => size,
                    Quantity::Residuals => (size * self.data.weight(self.rows.start + at)).sqrt(),
                };
        }
        self.pass.backward(self.parameters);
    }

    /// The (inputs, rows) panel.
    pub fn inputs(&self) -> ArrayView2<'_, f64> {
        self.pass.incoming(0).slice_move(s![..-1, ..])
    }

    /// The (activities, rows) derivatives with respect to the first layer's activity.
    pub fn by_first_activity(&self) -> ArrayView2<'_, f64> {
        self.pass.delta(0)
    }

    /// Fills a (parameters, rows) panel with the derivatives with respect to the parameters.
    pub fn by_parameters(&self, out: &mut ArrayRef2<f64>) {
        for layer in 0..self.layout.depth() {
            let (incoming, delta) = (self.pass.incoming(layer), self.pass.delta(layer));
            vectorized(
                #[inline(always)]
                |_| {
                    for (offset, parameter) in self.layout.span(layer).enumerate() {
                        let (from, to) = (offset / delta.nrows(), offset % delta.nrows());
                        let factors = row(&incoming, from).iter().zip(row(&delta, to));
                        for (slope, (x, d)) in row_mut(out, parameter).iter_mut().zip(factors) {
                            *slope = x * d;
                        }
                    }
                },
            );
        }
    }
}

impl Layout {
    /// The lower triangle of the Gauss-Newton Hessian of the mean error: `JᵀJ / rows` for values.
    /// Threads share one matrix, band by band, so memory does not grow with their number.
    pub fn hessian(&self, parameters: &[f64], data: &Dataset, job: &Job) -> Result<Array2<f64>> {
        let size = self.parameters();
        let mut hessian = try_zeros(size, size, "use a smaller network or another method")?;
        let mut jacobian = Jacobian::new(self, parameters, data, Quantity::Residuals);
        let mut slopes = panel(size, data.rows().min(BLOCK_ROWS));
        for rows in blocks(0..data.rows(), BLOCK_ROWS) {
            let mut slopes = slopes.slice_mut(s![.., ..rows.len()]);
            jacobian.load(rows);
            for output in 0..data.targets.ncols() {
                jacobian.differentiate(output);
                jacobian.by_parameters(&mut slopes);
                let bands = hessian.axis_chunks_iter_mut(Axis(0), BAND).zip(blocks(0..size, BAND));
                job.map(bands, |(mut band, own)| {
                    let (left, right) = (s![own.clone(), ..], s![..own.end, ..]);
                    let mut band = band.slice_mut(s![.., ..own.end]);
                    dots(&mut band, &slopes.slice(left), &slopes.slice(right));
                    Ok(())
                })?;
            }
        }
        let total = data.total_weight();
        job.map(hessian.axis_chunks_iter_mut(Axis(0), BAND), |mut band| {
            band /= total;
            Ok(())
        })?;
        Ok(hessian)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Activation;
    use crate::numerics::testing::{assert_close, random};

    const CASES: [(Loss, usize); 4] =
        [(Loss::Squared, 2), (Loss::Logistic, 1), (Loss::Logistic, 3), (Loss::Softmax, 3)];

    fn network(outputs: usize) -> (Layout, Vec<f64>) {
        let activations = vec![Activation::Tanh, Activation::Silu, Activation::Identity];
        let layout = Layout { sizes: vec![7, 9, 5, outputs], activations };
        let parameters = random(1, layout.parameters(), 0).into_raw_vec_and_offset().0;
        (layout, parameters)
    }

    fn moved(parameters: &[f64], index: usize, shift: f64) -> Vec<f64> {
        let mut moved = parameters.to_vec();
        moved[index] += shift;
        moved
    }

    #[test]
    fn the_jacobian_matches_finite_differences() {
        for (loss, outputs) in CASES {
            let (layout, parameters) = network(outputs);
            let (inputs, targets) = (random(23, 7, 1), random(23, outputs, 2));
            let data =
                Dataset { inputs: inputs.view(), targets: targets.view(), weights: None, loss };
            let mut jacobian = Jacobian::new(&layout, &parameters, &data, Quantity::Predictions);
            jacobian.load(0..23);
            for output in 0..outputs {
                let mut slopes = panel(parameters.len(), 23);
                jacobian.differentiate(output);
                jacobian.by_parameters(&mut slopes);
                for index in 0..parameters.len() {
                    let predict = |shift| {
                        let network = layout.network(&moved(&parameters, index, shift));
                        network.predict(&inputs, loss, &Job::default()).unwrap()
                    };
                    let expected = (predict(1e-6) - predict(-1e-6)) / 2e-6;
                    assert_close(&slopes.row(index), &expected.column(output), 1e-8);
                }
            }
        }
    }

    /// Where the targets equal the predictions, the Gauss-Newton Hessian is the true one.
    #[test]
    fn the_hessian_matches_finite_differences_of_the_gradient_at_a_perfect_fit() {
        for (loss, outputs) in CASES {
            let ((layout, parameters), job) = (network(outputs), Job::default());
            let (rows, inputs) = (BLOCK_ROWS + 11, random(BLOCK_ROWS + 11, 7, 1));
            let targets = layout.network(&parameters).predict(&inputs, loss, &job).unwrap();
            let weights: Vec<f64> = (0..rows).map(|row| (row % 4) as f64).collect();
            let (inputs, targets) = (inputs.view(), targets.view());
            let data = Dataset { inputs, targets, weights: Some(&weights), loss };
            let hessian = layout.hessian(&parameters, &data, &job).unwrap();
            let mut pass = Backpropagation::new(&layout, rows);
            pass.load(&data, 0..rows);
            for index in 0..parameters.len() {
                let mut gradient = |shift| {
                    let (at, mut sums) =
                        (moved(&parameters, index, shift), vec![0.0; hessian.nrows()]);
                    pass.forward(&at);
                    pass.add_gradient(&data, &at, &mut sums);
                    ndarray::Array1::from(sums) / data.total_weight()
                };
                let expected = (gradient(1e-6) - gradient(-1e-6)) / 2e-6;
                let lower = s![..=index];
                assert_close(&hessian.row(index).slice(lower), &expected.slice(lower), 1e-7);
            }
        }
    }
}
