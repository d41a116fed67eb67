//! The slopes of a dense or radial network's outputs, row by row.

use ndarray::{Array2, Array3, ArrayRef2, Axis, s};

use super::{Layer, Network, Pass};
use crate::Result;
use crate::numerics::{BLOCK_ROWS, Job, Start, blocks, combine, ensure_memory, load_rows, panel};

impl Network {
    /// (rows, outputs, directions): the slopes of the last layer's values at (rows, inputs). Each
    /// row of `directions`, (directions, activities), is a change of the first layer's activity:
    /// that layer's own weights give the slopes in the inputs.
    pub fn slopes(
        &self,
        inputs: &ArrayRef2<f64>,
        directions: &ArrayRef2<f64>,
        job: &Job,
    ) -> Result<Array3<f64>> {
        let shape = (inputs.nrows(), self.outputs(), directions.nrows());
        ensure_memory(shape.0 as f64 * shape.1 as f64 * shape.2 as f64, "give fewer rows at once")?;
        let mut slopes = Array3::zeros(shape);
        let bands = slopes.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS);
        job.map(bands.zip(blocks(0..shape.0, BLOCK_ROWS)), |(mut band, rows)| {
            let count = rows.len();
            let (mut pass, mut block) = (Pass::new(self, count), panel(self.inputs(), count));
            load_rows(&mut block, inputs, rows, None);
            pass.run(&self.layers, &block);
            for output in 0..shape.1 {
                let mut delta = panel(shape.1, count);
                delta.row_mut(output).fill(1.0);
                for (index, pair) in self.layers.windows(2).enumerate().rev() {
                    delta = pair[0].backward(&pass, index, times(&pair[1].weights, &delta));
                }
                band.slice_mut(s![.., output, ..]).assign(&times(directions, &delta).t());
            }
            Ok(())
        })?;
        Ok(slopes)
    }
}

impl Layer {
    /// From the (units, rows) slopes in this layer's values to those in its activity.
    fn backward(&self, pass: &Pass, index: usize, mut delta: Array2<f64>) -> Array2<f64> {
        let (activity, values) = (pass.activity(index), pass.activation(index));
        let Some(centers) = &self.centers else {
            self.activation.scale_by_slope(&activity, &values, &mut delta);
            return delta;
        };
        // φ = exp(−‖h − c‖²) has the slope 2φ·(c − h).
        delta.zip_mut_with(&values, |slope, value| *slope *= 2.0 * value);
        times(&centers.t(), &delta) - &activity * &delta.sum_axis(Axis(0))
    }
}

fn times(coefficients: &ArrayRef2<f64>, values: &ArrayRef2<f64>) -> Array2<f64> {
    let mut product = panel(coefficients.nrows(), values.ncols());
    combine(&mut product, Start::Zero, coefficients, values);
    product
}
