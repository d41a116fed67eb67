//! Derivative information (section 3.4.1).

use ndarray::s;

use super::modification::merge_each;
use crate::Result;
use crate::network::{Comparison, Dataset, Jacobian, Layout, Network, Quantity, Score};
use crate::numerics::{BLOCK_ROWS, Job, Start, blocks, combine, panel, row, row_mut};

/// For each group of inputs, the mean over rows of `Σ |∂prediction / ∂input|`, summed over its
/// inputs and the outputs.
pub fn absolute_derivatives(
    network: &Network,
    data: &Dataset,
    groups: &[Vec<usize>],
    job: &Job,
) -> Result<Vec<Score>> {
    data.check_fits(network)?;
    let (layout, parameters) = (Layout::of(network)?, Layout::flatten(network));
    let work = |piece| {
        let mut jacobian = Jacobian::new(&layout, &parameters, data, Quantity::Predictions);
        let mut slopes = panel(network.inputs(), BLOCK_ROWS);
        let mut sums = vec![Comparison::default(); groups.len()];
        for rows in blocks(piece, BLOCK_ROWS) {
            let mut slopes = slopes.slice_mut(s![.., ..rows.len()]);
            let mut totals = panel::<f64>(groups.len(), rows.len());
            jacobian.load(rows.clone());
            for output in 0..network.outputs() {
                job.check()?;
                jacobian.differentiate(output);
                let weights = &network.layers[0].weights;
                combine(&mut slopes, Start::Zero, weights, &jacobian.by_first_activity());
                for (index, group) in groups.iter().enumerate() {
                    for &input in group {
                        let pairs = row_mut(&mut totals, index).iter_mut().zip(row(&slopes, input));
                        pairs.for_each(|(total, slope)| *total += slope.abs());
                    }
                }
            }
            for (index, sums) in sums.iter_mut().enumerate() {
                sums.add(row(&totals, index), None, None, data.weights_of(rows.clone()));
            }
        }
        Ok(sums)
    };
    let sums = job.reduce(0..data.rows(), data.piece_rows(), &work, &merge_each)?;
    sums.iter().map(Comparison::score).collect()
}
