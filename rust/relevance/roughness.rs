//! Whether a network stays tame between and just beyond its rows.
//!
//! Least squares can fit the rows with huge weights that cancel only there. A new row lies about
//! as far from the rows as they lie from each other, so steps of that length show such a fit.

use std::iter::zip;

use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use crate::Result;
use crate::network::{Dataset, Loss, Network};
use crate::numerics::{Job, matmul};

const NEIGHBOURS: usize = 4;
/// Multiples of the way to a neighbour: halfway there, and as far in the other direction.
const STEPS: [f64; 2] = [0.5, -1.0];
/// The rows farthest from the mean are always probed, and this many more stand for the rest.
const OUTLYING_ROWS: usize = 128;
const OTHER_ROWS: usize = 640;

/// For each network and output, the mean squared change from a row to the points beside it.
/// The networks take these `columns` of `data`.
pub fn roughness(
    networks: &[Network],
    data: &Dataset,
    columns: &[usize],
    moments: &crate::repair::InputMoments,
    job: &Job,
) -> Result<Array2<f64>> {
    let scale = |&j: &usize| moments.covariance[[j, j]].max(f64::MIN_POSITIVE).sqrt().recip();
    let scales: Array1<f64> = columns.iter().map(scale).collect();
    let means = moments.means.select(Axis(0), columns);
    let remoteness = |row: usize| {
        let terms = zip(columns, zip(&means, &scales));
        terms.map(|(&j, (mean, scale))| ((data.inputs[[row, j]] - mean) * scale).powi(2)).sum()
    };
    let (rows, shares) = sample(data, remoteness);
    let points = data.inputs.select(Axis(0), &rows).select(Axis(1), columns);
    let points = points.as_standard_layout();
    let nearest = nearest(&((&points - &means) * &scales), job)?;

    let mut found = Array2::zeros((networks.len(), networks[0].outputs()));
    for (network, mut found) in zip(networks, found.rows_mut()) {
        let outputs = network.predict(&points, Loss::Squared, job)?;
        for rank in 0..NEIGHBOURS {
            let neighbours: Vec<usize> = nearest.iter().map(|near| near[rank]).collect();
            let ways = points.select(Axis(0), &neighbours) - &points;
            for step in STEPS {
                let probes = &points + &ways * step;
                let moved = network.predict(&probes.as_standard_layout(), Loss::Squared, job)?;
                found += &shares.dot(&(moved - &outputs).pow2());
            }
        }
    }
    Ok(found / (NEIGHBOURS * STEPS.len()) as f64)
}

/// The rows to probe, and the share of all rows that each stands for.
fn sample(data: &Dataset, remoteness: impl Fn(usize) -> f64) -> (Vec<usize>, Array1<f64>) {
    let used = (0..data.rows()).filter(|&row| data.weight(row) > 0.0);
    let mut ranked: Vec<(f64, usize)> = used.map(|row| (-remoteness(row), row)).collect();
    ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (outlying, rest) = ranked.split_at(OUTLYING_ROWS.min(ranked.len()));
    let count = OTHER_ROWS.min(rest.len());
    let others =
        (0..count).map(|i| (rest[i * rest.len() / count].1, rest.len() as f64 / count as f64));
    let (rows, stands_for): (Vec<_>, Vec<_>) =
        outlying.iter().map(|&(_, row)| (row, 1.0)).chain(others).unzip();
    (rows, Array1::from(stands_for) / ranked.len() as f64)
}

/// Each point's nearest others. Where there are too few, the point itself fills in.
fn nearest(points: &ArrayRef2<f64>, job: &Job) -> Result<Vec<[usize; NEIGHBOURS]>> {
    let products = matmul(points, &points.t(), job)?;
    let norms = products.diag().to_vec();
    let of = |point: usize| {
        let mut best = [(f64::INFINITY, point); NEIGHBOURS];
        for (other, (product, norm)) in zip(products.slice(s![point, ..]), &norms).enumerate() {
            let distance = norm - 2.0 * product; // less the point's own norm
            if distance < best[NEIGHBOURS - 1].0 && other != point {
                best[NEIGHBOURS - 1] = (distance, other);
                best.sort_by(|a, b| a.0.total_cmp(&b.0));
            }
        }
        best.map(|(_, other)| other)
    };
    Ok((0..points.nrows()).map(of).collect())
}
