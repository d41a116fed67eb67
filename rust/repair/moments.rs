//! The inputs' means and covariances.

use std::iter::zip;

use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use crate::Result;
use crate::network::Dataset;
use crate::numerics::{
    BLOCK_ROWS, Job, NormalEquations, Targets, blocks, ensure_memory, load_rows, panel, row_mut,
};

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

impl InputMoments {
    /// One pass over the rows.
    pub fn new(data: &Dataset, job: &Job) -> Result<Self> {
        let means = data.means(&data.inputs);
        let covariance = covariance(data, &means, data.piece_rows(), |_| {}, job)?;
        Ok(Self { covariance, means })
    }

    /// One over each input's standard deviation; 1 for a constant.
    pub fn inverse_deviations(&self) -> Array1<f64> {
        self.covariance
            .diag()
            .mapv(|variance| if variance > 0.0 { variance.sqrt().recip() } else { 1.0 })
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
    let sums = job.reduce(0..data.rows(), piece_rows, &gather, &NormalEquations::merge)?;
    job.check()?;
    Ok(sums.covariance())
}
