//! Newton steps on a classifier's output layer, against the true labels.
//!
//! The paper fits `f⁻¹(T)`, which is infinite for labels of 0 and 1. Partial retraining fits the
//! original logits instead, and a network that is handed back is then corrected here.

use ndarray::{Array1, Array2, Axis, s};

use crate::Result;
use crate::network::{Dataset, Layer, Loss, Network, Pass};
use crate::numerics::{BLOCK_ROWS, Job, NormalEquations, Targets, blocks, load_rows, panel};

const STEPS: usize = 3;
const HALVINGS: usize = 6;
/// Each step's ridge, relative to the units' mean variance, is this over the number of rows, so
/// that separable classes cannot send the weights to infinity.
const RIDGE_ROWS: f64 = 300.0;
/// The least curvature `p·(1 − p)` that a row is given.
const LEAST_CURVATURE: f64 = 1e-3;

/// Targets halfway between the labels and the probabilities of the network that is being repaired.
///
/// Its hidden units have seen these rows, so against the labels alone the steps would sharpen
/// logits that only look certain here. A regressor's targets are returned as they are.
pub fn softened_labels(original: &Network, data: &Dataset, job: &Job) -> Result<Array2<f64>> {
    if data.loss == Loss::Squared {
        return Ok(data.targets.to_owned());
    }
    Ok((original.predict(&data.inputs, data.loss, job)? + data.targets) * 0.5)
}

/// Lowers the log-loss on `data`, whose `columns` are the network's inputs. The Hessian's blocks
/// between classes are left out, and each step is halved until it helps. A regressor is returned
/// as it is.
pub fn refit_logits(
    mut network: Network,
    data: &Dataset,
    columns: Option<&[usize]>,
    job: &Job,
) -> Result<Network> {
    if data.loss == Loss::Squared {
        return Ok(network);
    }
    let error_of =
        |network: &Network| Ok(network.mean_error(data, columns, &[1.0], job)?.score()?.mean);
    let mut error: f64 = error_of(&network)?;
    for _ in 0..STEPS {
        let step = newton_step(&network, data, columns, job)?;
        let mut improved = false;
        for halving in 0..HALVINGS {
            let (mut trial, length) = (network.clone(), 0.5f64.powi(halving as i32));
            let output = trial.layers.last_mut().expect("an output layer");
            output.weights.scaled_add(length, &step.weights);
            output.bias.scaled_add(length, &step.bias);
            let trial_error = error_of(&trial)?;
            if trial_error < error {
                (network, error, improved) = (trial, trial_error, true);
                break;
            }
        }
        if !improved {
            break;
        }
    }
    Ok(network)
}

/// For each output, the fit of `(t − p) / v` with the row weights `v = p·(1 − p)`.
fn newton_step(
    network: &Network,
    data: &Dataset,
    columns: Option<&[usize]>,
    job: &Job,
) -> Result<Layer> {
    let last = network.layers.len() - 1;
    let mut step = network.layers[last].clone();
    let units = step.weights.nrows();
    let gather = |piece| {
        let empty = |_| NormalEquations::new(Array1::zeros(units), 1);
        let mut sums: Vec<_> = (0..network.outputs()).map(empty).collect();
        let (mut pass, mut inputs) =
            (Pass::new(network, BLOCK_ROWS), panel(network.inputs(), BLOCK_ROWS));
        for rows in blocks(piece, BLOCK_ROWS) {
            job.check()?;
            let mut inputs = inputs.slice_mut(s![.., ..rows.len()]);
            load_rows(&mut inputs, &data.inputs, rows.clone(), columns);
            pass.run(&network.layers, &inputs);
            data.loss.link(&mut pass.activation_mut(last));
            let features = if last == 0 { inputs.view() } else { pass.activation(last - 1) };
            for (output, sums) in sums.iter_mut().enumerate() {
                let predicted = pass.outputs().index_axis_move(Axis(0), output);
                let curvature = predicted.mapv(|p| (p * (1.0 - p)).max(LEAST_CURVATURE));
                let response =
                    (&data.targets.slice(s![rows.clone(), output]) - &predicted) / &curvature;
                let weights: Vec<f64> =
                    rows.clone().zip(curvature).map(|(row, v)| v * data.weight(row)).collect();
                let targets = Targets::new(&response.insert_axis(Axis(0)), Some(&weights));
                sums.add(&mut features.as_standard_layout().into_owned(), &targets);
            }
        }
        Ok(sums)
    };
    let sums =
        job.reduce(0..data.rows(), data.piece_rows(), &gather, &NormalEquations::merge_each)?;
    for (output, sums) in sums.iter().enumerate() {
        let fit = sums.solve(None, sums.least_ridge().max(RIDGE_ROWS / data.rows() as f64), job)?;
        step.weights.column_mut(output).assign(&fit.weights.column(0));
        step.bias[output] = fit.bias[0];
    }
    Ok(step)
}
