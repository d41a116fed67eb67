//! The forward pass.

use ndarray::{Array2, ArrayRef2, ArrayView2, ArrayViewMut2, Axis, s};

use super::{Layer, Loss, Network};
use crate::numerics::{
    BLOCK_ROWS, Job, Real, Start, blocks, combine, ensure_memory, load_rows, panel, row, row_mut,
    transpose_into, try_zeros, vectorized,
};
use crate::{Error, Result};

impl Layer {
    /// The (activities, rows) panel for an (inputs, rows) panel.
    pub fn activity(&self, inputs: &ArrayRef2<f64>, out: &mut ArrayRef2<f64>) {
        let bias = self.bias.as_slice().expect("a contiguous bias");
        combine(out, Start::Bias(bias), &self.weights.t(), inputs);
    }

    /// The (units, rows) panel for an (activities, rows) panel.
    pub fn transfer(&self, activity: &ArrayRef2<f64>, out: &mut ArrayRef2<f64>) {
        match &self.centers {
            Some(centers) => gaussians(centers, activity, out),
            None => self.activation.apply(activity, out),
        }
    }

    /// The (units, rows) activations for a whole (rows, inputs) table.
    pub fn activations(&self, table: &ArrayRef2<f64>, job: &Job) -> Result<Array2<f64>> {
        ensure_memory(
            self.units() as f64 * (table.nrows() + 16) as f64,
            "use fewer candidates or neurons",
        )?;
        let mut values = panel(self.units(), table.nrows());
        let bands = values.axis_chunks_iter_mut(Axis(1), BLOCK_ROWS);
        job.map(bands.zip(blocks(0..table.nrows(), BLOCK_ROWS)), |(mut out, rows)| {
            let mut inputs = panel(table.ncols(), rows.len());
            let mut activity = panel(self.bias.len(), rows.len());
            load_rows(&mut inputs, table, rows, None);
            self.activity(&inputs, &mut activity);
            self.transfer(&activity, &mut out);
            Ok(())
        })?;
        Ok(values)
    }
}

/// `out[j, i] = exp(−‖points[:, i] − centers[j, :]‖²)`. Differences are taken directly: the
/// expanded square would cancel the digits that a near-singular fit relies on.
fn gaussians(centers: &ArrayRef2<f64>, points: &ArrayRef2<f64>, out: &mut ArrayRef2<f64>) {
    vectorized(
        #[inline(always)]
        |fused| {
            for (unit, center) in centers.rows().into_iter().enumerate() {
                let out = row_mut(out, unit);
                out.fill(0.0);
                for (axis, &coordinate) in center.iter().enumerate() {
                    for (sum, value) in out.iter_mut().zip(row(points, axis)) {
                        *sum -= (value - coordinate) * (value - coordinate);
                    }
                }
                for sum in out {
                    *sum = sum.fast_exp(fused);
                }
            }
        },
    );
}

/// Panels for one block of rows on its way through a network, or through any other with the
/// same layer sizes.
pub struct Pass {
    activities: Vec<Array2<f64>>,
    activations: Vec<Array2<f64>>,
    rows: usize,
}

impl Pass {
    /// Room for up to `rows` rows.
    pub fn new(network: &Network, rows: usize) -> Self {
        let layers = || network.layers.iter();
        Self {
            activities: layers().map(|layer| panel(layer.bias.len(), rows)).collect(),
            activations: layers().map(|layer| panel(layer.units(), rows)).collect(),
            rows: 0,
        }
    }

    /// Runs `layers`, the first of a network's layers, on an (inputs, rows) panel.
    pub fn run(&mut self, layers: &[Layer], inputs: &ArrayRef2<f64>) {
        layers[0].activity(inputs, &mut self.first_activity(inputs.ncols()));
        self.resume(&layers[0], &layers[1..]);
    }

    /// The first layer's activity for `rows` rows, to be filled before [`Self::resume`].
    pub fn first_activity(&mut self, rows: usize) -> ArrayViewMut2<'_, f64> {
        self.rows = rows;
        self.activities[0].slice_mut(s![.., ..rows])
    }

    /// Goes on from the first layer's activity, through its transfer and the `later` layers.
    pub fn resume(&mut self, first: &Layer, later: &[Layer]) {
        let used = s![.., ..self.rows];
        first.transfer(&self.activities[0].slice(used), &mut self.activations[0].slice_mut(used));
        self.run_later(later);
    }

    /// The first layer's activation for `rows` rows, to be filled before [`Self::run_later`].
    pub fn first_activation(&mut self, rows: usize) -> ArrayViewMut2<'_, f64> {
        self.rows = rows;
        self.activation_mut(0)
    }

    /// Goes on from the first layer's activation.
    pub fn run_later(&mut self, later: &[Layer]) {
        let used = s![.., ..self.rows];
        for (index, layer) in (1..).zip(later) {
            let mut activity = self.activities[index].slice_mut(used);
            layer.activity(&self.activations[index - 1].slice(used), &mut activity);
            layer.transfer(&activity, &mut self.activations[index].slice_mut(used));
        }
    }

    /// A layer's (activities, rows) panel.
    pub fn activity(&self, layer: usize) -> ArrayView2<'_, f64> {
        self.activities[layer].slice(s![.., ..self.rows])
    }

    /// A layer's (units, rows) panel.
    pub fn activation(&self, layer: usize) -> ArrayView2<'_, f64> {
        self.activations[layer].slice(s![.., ..self.rows])
    }

    /// The same, for a caller that uses it up.
    pub fn activation_mut(&mut self, layer: usize) -> ArrayViewMut2<'_, f64> {
        self.activations[layer].slice_mut(s![.., ..self.rows])
    }

    /// The (outputs, rows) panel.
    pub fn outputs(&self) -> ArrayView2<'_, f64> {
        self.activation(self.activations.len() - 1)
    }
}

impl Network {
    /// The (rows, outputs) predictions for (rows, inputs), through the link of `loss`.
    pub fn predict(&self, inputs: &ArrayRef2<f64>, loss: Loss, job: &Job) -> Result<Array2<f64>> {
        if inputs.ncols() != self.inputs() {
            let (have, want) = (inputs.ncols(), self.inputs());
            return Err(Error::Invalid(format!("got {have} inputs, but the network takes {want}")));
        }
        let mut predictions =
            try_zeros(inputs.nrows(), self.outputs(), "predict fewer rows at once")?;
        let pieces = predictions.axis_chunks_iter_mut(Axis(0), 4 * BLOCK_ROWS);
        job.map(
            pieces.zip(inputs.axis_chunks_iter(Axis(0), 4 * BLOCK_ROWS)),
            |(mut out, inputs)| {
                let capacity = inputs.nrows().min(BLOCK_ROWS);
                let (mut pass, mut block) =
                    (Pass::new(self, capacity), panel(self.inputs(), capacity));
                for rows in blocks(0..inputs.nrows(), BLOCK_ROWS) {
                    let mut block = block.slice_mut(s![.., ..rows.len()]);
                    load_rows(&mut block, &inputs, rows.clone(), None);
                    pass.run(&self.layers, &block);
                    let mut outputs = pass.activation_mut(self.layers.len() - 1);
                    loss.link(&mut outputs);
                    transpose_into(&mut out.slice_mut(s![rows, ..]), &outputs, |value, _, _| value);
                }
                Ok(())
            },
        )?;
        if predictions.iter().all(|value| value.is_finite()) {
            return Ok(predictions);
        }
        Err(Error::Numerical(
            "the network's output overflowed; X holds values far too large for it".into(),
        ))
    }
}
