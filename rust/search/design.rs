//! A design matrix in memory, read in place whether it is row-major or column-major.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::source::{Columns, Rows, Summary};
use crate::Result;
use crate::network::Dataset;
use crate::numerics::{
    BLOCK_ROWS, FEW_PROBES, Job, MANY_PROBES, PIECE_VALUES, add_scaled, blocks, dot, ensure_memory,
    matmul_add, panel, project, row, row_mut, vectorized,
};

/// A matrix of more values than this comes from main memory on each pass.
const CACHED_VALUES: usize = 1 << 22;
/// A forecast reads the whole sketch at each step, so the matrix must have far more rows.
const SKETCH_RANKS: (usize, usize) = (256, 320);
const ROWS_PER_RANK: usize = 8;
/// Probes of this many values together stay in the second-level cache.
const PROBE_VALUES: usize = 3 << 14;
/// With more factors than this, a product that reuses them beats a sweep for each.
const MANY_FACTORS: usize = 8;
/// A column whose spread is below this share of its mean is constant but for rounding.
const CONSTANT_SPREAD: f64 = 1e-15;

/// Stored columns: the `inputs` of a [`Dataset`], which here may be column-major too.
pub struct Design<'a> {
    training: Dataset<'a>,
    validation: Option<Dataset<'a>>,
    summary: Summary,
    backwards: AtomicBool,
}

impl<'a> Design<'a> {
    /// Sums the columns in one pass. Values that are not finite show in the [`Summary`].
    pub fn new(
        training: Dataset<'a>,
        validation: Option<Dataset<'a>>,
        intercept: bool,
        job: &Job,
    ) -> Result<Self> {
        let (columns, outputs) = (training.inputs.ncols(), training.targets.ncols());
        let working = 8.0 * (columns + training.rows()) as f64 * (outputs + 2) as f64;
        ensure_memory(working, "use fewer candidates or outputs")?;
        let first = (0..training.rows()).find(|&i| training.weight(i) > 0.0).unwrap_or(0);
        // Sums about a typical value lose few digits when they are centred.
        let origin = training.inputs.row(first).mapv(|value| if intercept { value } else { 0.0 });
        let (mut summary, factors) = summarize_targets(&training, intercept);
        let sum = |rows: Range<usize>| {
            let values = training.inputs.slice(s![rows.clone(), ..]);
            moments(values, &origin, factors.slice(s![.., rows]), job)
        };
        let merge = |total: &mut Array2<f64>, part| *total += &part;
        let sums = job.reduce(0..training.rows(), piece_rows(&training), &sum, &merge)?;
        summary.set_columns(&origin, &sums);
        Ok(Self { training, validation, summary, backwards: AtomicBool::new(false) })
    }

    /// `weight · (φ − mean)` for these columns and rows, padded with zeros to a pass's probes.
    fn probes(&self, columns: &[usize], rows: Range<usize>) -> Array2<f64> {
        let mut probes = panel(self.batch(), rows.len());
        for (index, &column) in columns.iter().enumerate() {
            let (values, mean) = (self.training.inputs.column(column), self.summary.means[column]);
            for (probe, i) in row_mut(&mut probes, index).iter_mut().zip(rows.clone()) {
                *probe = self.training.weight(i) * (values[i] - mean);
            }
        }
        probes
    }
}

impl Columns for Design<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn gram_rows(&self, columns: &[usize], job: &Job) -> Result<Array2<f64>> {
        let backwards = self.backwards.fetch_not(Relaxed);
        let product = |rows: Range<usize>| {
            let probes = self.probes(columns, rows.clone());
            let mut out =
                project(&probes, &self.training.inputs.slice(s![rows, ..]), backwards, job)?;
            for (mut out, probe) in out.rows_mut().into_iter().zip(probes.rows()) {
                out.scaled_add(-probe.sum(), &self.summary.means);
            }
            Ok(out)
        };
        let merge = |total: &mut Array2<f64>, part| *total += &part;
        // Column-major values are best read in long runs, and the pass shares out their columns.
        let by_row = self.training.inputs.strides()[1] == 1;
        let height = if by_row { piece_rows(&self.training) } else { PROBE_VALUES / self.batch() };
        let rows = job.reduce(0..self.training.rows(), height, &product, &merge)?;
        Ok(rows.slice_move(s![..columns.len(), ..]))
    }

    fn batch(&self) -> usize {
        // Without a forecast, most of a large batch would never be used.
        if self.sketch_rank() > 0 { MANY_PROBES } else { FEW_PROBES }
    }

    fn sketch_rank(&self) -> usize {
        let (rows, columns) = self.training.inputs.dim();
        let (rank, (least, most)) = (rows / ROWS_PER_RANK, SKETCH_RANKS);
        if rows * columns > CACHED_VALUES && rank >= least {
            rank.min(most).min(columns)
        } else {
            0
        }
    }

    fn direction(&self, column: usize) -> Vec<f32> {
        let (values, mean) = (self.training.inputs.column(column), self.summary.means[column]);
        let share = self.summary.squares[column].max(f64::MIN_POSITIVE).sqrt().recip();
        if let (Some(values), None) = (values.as_slice(), self.training.weights) {
            return values.iter().map(|value| (share * (value - mean)) as f32).collect();
        }
        let scaled = |(i, value)| (share * self.training.weight(i).sqrt() * (value - mean)) as f32;
        values.iter().enumerate().map(scaled).collect()
    }

    fn has_rows(&self) -> bool {
        true
    }

    fn rows(&self, spare: usize, job: &Job) -> Result<Rows> {
        let (training, summary) = (&self.training, &self.summary);
        let (columns, start) = (summary.means.len(), training.rows() + spare);
        let variables = columns + summary.target_squares.len();
        let length = start + self.validation.map_or(0, |data| data.rows());
        ensure_memory(variables as f64 * (length + 16) as f64, "use fewer rows or candidates")?;
        let mut values = panel(variables, length);
        job.map(values.axis_chunks_iter_mut(Axis(0), 16).enumerate(), |(band, mut values)| {
            for (data, start) in [(Some(*training), 0), (self.validation, start)] {
                let Some(data) = data else { continue };
                for i in 0..data.rows() {
                    let root = data.weight(i).sqrt();
                    for (value, j) in values.column_mut(start + i).iter_mut().zip(16 * band..) {
                        *value = root
                            * match j.checked_sub(columns) {
                                None => data.inputs[[i, j]] - summary.means[j],
                                Some(o) => data.targets[[i, o]] - summary.target_means[o],
                            };
                    }
                }
            }
            Ok(())
        })?;
        let leverage = |i| training.weight(i) * summary.intercept_variance;
        Ok(Rows { values, leverage: (0..training.rows()).map(leverage).collect() })
    }
}

/// The targets' part of a summary, and the (outputs + 1, rows) factors that [`moments`] takes:
/// weight times each centred target, then the weight.
pub(super) fn summarize_targets(data: &Dataset, intercept: bool) -> (Summary, Array2<f64>) {
    let outputs = data.targets.ncols();
    let target_means = if intercept { data.means(&data.targets) } else { Array1::zeros(outputs) };
    let centred = |o: usize, i: usize| data.targets[[i, o]] - target_means[o];
    let factor = |(o, i)| data.weight(i) * if o < outputs { centred(o, i) } else { 1.0 };
    let factors = Array2::from_shape_fn((outputs + 1, data.rows()), factor);
    let target_squares = |o| (0..data.rows()).map(|i| factors[[o, i]] * centred(o, i)).sum();
    let counted = (0..data.rows()).filter(|&i| data.weight(i) > 0.0).count();
    let summary = Summary {
        squares: Array1::zeros(0),
        scales: Array1::zeros(0),
        cross: Array2::zeros((outputs, 0)),
        target_squares: Array1::from_shape_fn(outputs, target_squares),
        means: Array1::zeros(0),
        target_means,
        intercept_variance: if intercept { data.total_weight().recip() } else { 0.0 },
        degrees_of_freedom: counted.saturating_sub(usize::from(intercept)),
    };
    (summary, factors)
}

impl Summary {
    /// Fills in the columns' part from their [`moments`] about `origin`.
    pub(super) fn set_columns(&mut self, origin: &Array1<f64>, moments: &Array2<f64>) {
        let outputs = self.target_squares.len();
        let offsets = &moments.row(outputs) * self.intercept_variance;
        self.squares = &moments.row(outputs + 1) - &offsets * &moments.row(outputs);
        self.means = offsets + origin;
        self.cross = moments.slice(s![..outputs, ..]).to_owned();
        self.scales = self.squares.clone();
        for (j, square) in self.squares.iter_mut().enumerate() {
            let level = self.means[j].abs() / self.intercept_variance.sqrt().max(1e-300);
            if *square <= (CONSTANT_SPREAD * level).powi(2) {
                *square = 0.0;
            }
            // One factor of each product is centred and the other is raw.
            self.scales[j] = square.sqrt() * square.sqrt().hypot(level);
        }
    }
}

/// About 8 pieces, unless they would be too small to repay their own sums.
fn piece_rows(data: &Dataset) -> usize {
    data.rows().div_ceil(8).max(PIECE_VALUES / data.inputs.ncols().max(1)).max(64)
}

/// With `x = values − origin`, the rows of `factors · x`, then Σ weight·x².
pub(super) fn moments(
    values: ArrayView2<f64>,
    origin: &Array1<f64>,
    factors: ArrayView2<f64>,
    job: &Job,
) -> Result<Array2<f64>> {
    let (count, by_row) = (factors.nrows(), values.strides()[1] == 1);
    let mut sums = Array2::zeros((count + 1, values.ncols()));
    if count > MANY_FACTORS {
        for rows in blocks(0..values.nrows(), BLOCK_ROWS) {
            let (mut shifted, factors) =
                (&values.slice(s![rows.clone(), ..]) - origin, factors.slice(s![.., rows]));
            matmul_add(&mut sums.slice_mut(s![..-1, ..]), 1.0, &factors, &shifted, job)?;
            shifted.mapv_inplace(|x| x * x);
            let weights = factors.slice(s![-1.., ..]);
            matmul_add(&mut sums.slice_mut(s![-1.., ..]), 1.0, &weights, &shifted, job)?;
        }
        return Ok(sums);
    }
    let lines = if by_row { values } else { values.t() };
    let mut shifted = vec![0.0; lines.ncols()];
    for index in 0..lines.nrows() {
        job.check()?;
        vectorized(
            #[inline(always)]
            |_| {
                let line = shifted.iter_mut().zip(row(&lines, index));
                if by_row {
                    let origin = origin.as_slice().expect("a contiguous origin");
                    line.zip(origin).for_each(|((x, value), origin)| *x = value - origin);
                } else {
                    let origin = origin[index];
                    line.for_each(|(x, value)| *x = value - origin);
                }
                for sum in 0..=count {
                    if sum == count {
                        shifted.iter_mut().for_each(|x| *x *= *x);
                    }
                    let factors = row(&factors, sum.min(count - 1));
                    if by_row {
                        add_scaled(row_mut(&mut sums, sum), factors[index], &shifted);
                    } else {
                        sums[[sum, index]] = dot(factors, &shifted);
                    }
                }
            },
        );
    }
    Ok(sums)
}
