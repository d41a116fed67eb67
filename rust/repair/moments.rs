//! The inputs' means and covariances, and what they say about an input that is left out.

use std::iter::zip;

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use crate::network::{Dataset, Layer};
use crate::numerics::{
    BLOCK_ROWS, Cholesky, Job, NormalEquations, Targets, blocks, ensure_memory, load_rows, matmul,
    panel, row_mut,
};
use crate::{Error, Result};

/// Added to the correlation matrix's diagonal, so that exact duplicates can be inverted. A
/// pseudo-inverse would be wrong here: it makes a duplicated input look irreplaceable.
const RIDGE: f64 = 1e-10;

/// In standard deviations. Without this clamp, one outlier would decide the fit of a power.
const LARGEST_BASE: f64 = 5.0;

/// The weighted first and second moments of the inputs.
#[derive(Clone)]
pub struct InputMoments {
    /// (inputs).
    pub means: Array1<f64>,
    /// (inputs, inputs).
    pub covariance: Array2<f64>,
}

/// What the other inputs cannot explain of each input in some groups.
pub struct Residuals {
    /// (grouped inputs, inputs): the residuals are `directions · x + offsets`.
    pub directions: Array2<f64>,
    /// (grouped inputs).
    pub offsets: Array1<f64>,
}

impl InputMoments {
    /// One pass over the rows.
    pub fn new(data: &Dataset, job: &Job) -> Result<Self> {
        let means = data.means(&data.inputs);
        let covariance = covariance(data, &means, data.piece_rows(), |_| {}, job)?;
        Ok(Self { covariance, means })
    }

    /// The covariance matrix, on the rows of `sample`, of all standardised inputs, then all their
    /// squares, then all their cubes.
    pub fn cubic_covariance(&self, sample: &Dataset, job: &Job) -> Result<Array2<f64>> {
        let inputs = self.means.len();
        let expand = |block: &mut ArrayRef2<f64>| {
            let (mut values, powers) = block.view_mut().split_at(Axis(0), inputs);
            let (mut squares, mut cubes) = powers.split_at(Axis(0), inputs);
            for (input, (&mean, &variance)) in zip(&self.means, self.covariance.diag()).enumerate()
            {
                let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
                let powers = zip(row_mut(&mut squares, input), row_mut(&mut cubes, input));
                for (value, (square, cube)) in zip(row_mut(&mut values, input), powers) {
                    *value = (*value - mean) * scale;
                    let tame = value.clamp(-LARGEST_BASE, LARGEST_BASE);
                    (*square, *cube) = (tame * tame, tame * tame * tame);
                }
            }
        };
        covariance(sample, &Array1::zeros(3 * inputs), 4 * BLOCK_ROWS, expand, job)
    }

    /// The layer on the `kept` inputs whose activity is closest to that of `layer` on them all:
    /// `W̃ = W_K + C_KK⁻¹·C_KR·W_R` for the removed inputs R (the paper's equation 3).
    pub fn substitute(&self, layer: &Layer, kept: &[usize], job: &Job) -> Result<Layer> {
        let removed: Vec<usize> =
            (0..self.means.len()).filter(|i| kept.binary_search(i).is_err()).collect();
        let mut weights = layer.weights.select(Axis(0), kept);
        if !removed.is_empty() {
            let (factor, scales) = self.factor(kept, job)?;
            let scales = scales.insert_axis(Axis(1));
            let coupling = self.block(kept, &removed);
            let mut change =
                matmul(&coupling, &layer.weights.select(Axis(0), &removed), job)? * &scales;
            factor.solve(&mut change);
            weights += &(change * &scales);
        }
        let bias = &layer.bias + self.means.dot(&layer.weights)
            - self.means.select(Axis(0), kept).dot(&weights);
        Ok(Layer { weights, bias, ..layer.clone() })
    }

    /// For each group of positions in `kept`, the residuals of its inputs given the other kept
    /// ones: `r = P_gg⁻¹·P_g·(x − mean)`, with P the inverse covariance.
    pub fn residuals(&self, kept: &[usize], groups: &[Vec<usize>], job: &Job) -> Result<Residuals> {
        let (factor, scales) = self.factor(kept, job)?;
        let precision = factor.inverse(job)?;
        let mut directions = Array2::zeros((groups.iter().map(Vec::len).sum(), kept.len()));
        let mut start = 0;
        for group in groups.iter().filter(|group| !group.is_empty()) {
            job.check()?;
            let size = group.len();
            let corner = DMatrix::from_fn(size, size, |i, j| precision[[group[i], group[j]]]);
            let band = DMatrix::from_fn(size, kept.len(), |i, j| precision[[group[i], j]]);
            let solved = corner.lu().solve(&band).ok_or_else(overflow)?;
            for ((i, j), value) in
                directions.slice_mut(s![start..start + size, ..]).indexed_iter_mut()
            {
                *value = solved[(i, j)] * scales[j] / scales[group[i]];
            }
            start += size;
        }
        let offsets = -directions.dot(&self.means.select(Axis(0), kept));
        Ok(Residuals { directions, offsets })
    }

    fn block(&self, rows: &[usize], columns: &[usize]) -> Array2<f64> {
        Array2::from_shape_fn((rows.len(), columns.len()), |(i, j)| {
            self.covariance[[rows[i], columns[j]]]
        })
    }

    /// The factor of the kept inputs' correlation matrix, and one over their deviations.
    fn factor(&self, kept: &[usize], job: &Job) -> Result<(Cholesky, Array1<f64>)> {
        let scale = |&input: &usize| match self.covariance[[input, input]] {
            variance if variance > 0.0 => variance.sqrt().recip(),
            _ => 1.0,
        };
        let scales: Array1<f64> = kept.iter().map(scale).collect();
        let mut correlation = self.block(kept, kept) * &scales * scales.view().insert_axis(Axis(1));
        correlation.diag_mut().fill(1.0 + RIDGE);
        Ok((Cholesky::new(correlation, job)?.ok_or_else(overflow)?, scales))
    }
}

fn overflow() -> Error {
    Error::Numerical("the inputs' covariances overflowed; scale X down".into())
}

/// The covariance matrix of variables near `origin`. `expand` makes them from a panel whose first
/// variables are the inputs.
fn covariance(
    data: &Dataset,
    origin: &Array1<f64>,
    piece_rows: usize,
    expand: impl Fn(&mut ArrayRef2<f64>) + Sync,
    job: &Job,
) -> Result<Array2<f64>> {
    let copies = 6.0 + 2.0 * job.threads() as f64;
    ensure_memory(copies * (origin.len() as f64).powi(2), "use fewer inputs")?;
    let gather = |piece| {
        let mut sums = NormalEquations::new(origin.clone(), 0);
        let mut block = panel(origin.len(), BLOCK_ROWS);
        for rows in blocks(piece, BLOCK_ROWS) {
            job.check()?;
            let mut block = block.slice_mut(s![.., ..rows.len()]);
            let mut inputs = block.slice_mut(s![..data.inputs.ncols(), ..]);
            load_rows(&mut inputs, &data.inputs, rows.clone(), None);
            expand(&mut block);
            let none = Targets::new(&Array2::zeros((0, rows.len())), data.weights_of(rows));
            sums.add(&mut block, &none);
        }
        Ok(sums)
    };
    Ok(job.reduce(0..data.rows(), piece_rows, &gather, &NormalEquations::merge)?.covariance())
}
