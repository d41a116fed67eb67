//! A layer of candidate neurons as a source of columns.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, s};

use super::design::{Design, moments, summarize_targets};
use super::options::Options;
use super::select::{Fitted, search_and_fit};
use super::source::Gram;
use crate::Result;
use crate::network::{Dataset, Layer};
use crate::numerics::{BLOCK_ROWS, Job, blocks, dots, mirror_lower, try_zeros};

/// Activations are stored up to this many values, and streamed beyond it.
const MOST_STORED: usize = 1 << 25;
/// The activations of one batch of streamed rows.
const BATCH_VALUES: usize = 1 << 21;
const REMEDY: &str = "use fewer candidates or neurons";

/// Searches among the units of `layer`, and fits an output layer to the answer.
pub fn select_units(
    layer: &Layer,
    training: Dataset,
    validation: Option<Dataset>,
    intercept: bool,
    options: &Options,
    job: &Job,
) -> Result<Fitted> {
    let tall = training.rows() > layer.units() && training.rows() * layer.units() > MOST_STORED;
    if tall && !options.criterion.needs_rows() {
        return search_and_fit(&stream(layer, &training, intercept, job)?, options, job);
    }
    with_design(layer, (training, validation), intercept, job, |design| {
        search_and_fit(design, options, job)
    })
}

/// Runs `work` on the stored activations of the training and validation rows.
pub(super) fn with_design<R>(
    layer: &Layer,
    (training, validation): (Dataset, Option<Dataset>),
    intercept: bool,
    job: &Job,
    work: impl FnOnce(&Design) -> Result<R>,
) -> Result<R> {
    let values = layer.activations(&training.inputs, job)?;
    let held_out = validation.map(|data| layer.activations(&data.inputs, job)).transpose()?;
    let validation = validation.zip(held_out.as_ref());
    let validation = validation.map(|(data, values)| with_columns(data, values));
    work(&Design::new(with_columns(training, &values), validation, intercept, job)?)
}

/// `data` with the (columns, rows) matrix `values` in the place of its inputs.
fn with_columns<'a, 'b: 'a>(data: Dataset<'b>, values: &'a Array2<f64>) -> Dataset<'a> {
    let Dataset { targets, weights, loss, .. } = data;
    Dataset { inputs: values.t(), targets: targets.reborrow(), weights, loss }
}

/// The Gram matrix of a layer's units, gathered batch by batch in memory that no row adds to.
fn stream(layer: &Layer, data: &Dataset, intercept: bool, job: &Job) -> Result<Gram> {
    let (units, outputs) = (layer.units(), data.targets.ncols());
    let (mut summary, factors) = summarize_targets(data, intercept);
    let batch = |rows: Range<usize>| layer.activations(&data.inputs.slice(s![rows, ..]), job);
    let height = (BATCH_VALUES / units).clamp(BLOCK_ROWS, 32 * BLOCK_ROWS);
    let mut origin = Array1::zeros(units);
    if intercept {
        origin = batch(0..height.min(data.rows()))?.mean_axis(Axis(1)).expect("a row");
    }
    let mut matrix = try_zeros(units, units, REMEDY)?;
    let mut sums = Array2::zeros((outputs + 2, units));
    for rows in blocks(0..data.rows(), height) {
        let mut values = batch(rows.clone())?;
        sums += &moments(values.t(), &origin, factors.slice(s![.., rows.clone()]), job)?;
        let roots: Array1<f64> = rows.map(|i| data.weight(i).sqrt()).collect();
        for (mut values, origin) in values.rows_mut().into_iter().zip(&origin) {
            values.zip_mut_with(&roots, |value, root| *value = (*value - origin) * root);
        }
        add_lower_products(&mut matrix, &values, job)?;
    }
    summary.set_columns(&origin, &sums);
    let totals = sums.row(outputs);
    for (mut line, total) in matrix.rows_mut().into_iter().zip(totals) {
        line.scaled_add(-total * summary.intercept_variance, &totals);
    }
    mirror_lower(&mut matrix);
    Ok(Gram { matrix, summary })
}

/// Adds `values · valuesᵀ` to the lower triangle, in tiles whose operands stay in the cache.
fn add_lower_products(matrix: &mut Array2<f64>, values: &Array2<f64>, job: &Job) -> Result<()> {
    const TILE: usize = 48;
    job.map(matrix.axis_chunks_iter_mut(Axis(0), TILE).enumerate().rev(), |(index, mut band)| {
        let units = index * TILE..index * TILE + band.nrows();
        for rows in blocks(0..values.ncols(), 2 * BLOCK_ROWS) {
            let own = values.slice(s![units.clone(), rows.clone()]);
            for others in blocks(0..units.end, TILE) {
                let theirs = values.slice(s![others.clone(), rows.clone()]);
                dots(&mut band.slice_mut(s![.., others]), &own, &theirs);
            }
        }
        Ok(())
    })?;
    Ok(())
}
