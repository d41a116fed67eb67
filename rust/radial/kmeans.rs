//! Lloyd's k-means and nearest neighbours, as sources of candidate centres.

use ndarray::{Array1, Array2, ArrayRef2, Axis};

use crate::Result;
use crate::numerics::{BLOCK_ROWS, Job, Start, blocks, combine, load_rows, panel, row};

/// Candidates need to be spread like the rows, not to be a converged clustering.
const MOST_ROUNDS: usize = 10;

/// Moves `centers` (centres, inputs) to the weighted means of their nearest `points`.
pub fn kmeans(
    points: &ArrayRef2<f64>,
    weights: Option<&[f64]>,
    mut centers: Array2<f64>,
    job: &Job,
) -> Result<Array2<f64>> {
    let mut previous = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let owners = nearest::<1>(points, &centers, job)?;
        if owners == previous {
            break;
        }
        let mut sums = Array2::<f64>::zeros(centers.dim());
        let mut totals = vec![0.0; centers.nrows()];
        for (i, &[owner]) in owners.iter().enumerate() {
            let weight = weights.map_or(1.0, |all| all[i]);
            sums.row_mut(owner).scaled_add(weight, &points.row(i));
            totals[owner] += weight;
        }
        for (j, total) in totals.into_iter().enumerate().filter(|entry| entry.1 > 0.0) {
            centers.row_mut(j).assign(&(&sums.row(j) / total));
        }
        previous = owners;
    }
    Ok(centers)
}

/// For each point x, the `N` centres c with the greatest `x·c − ½‖c‖²`, the nearest first. Ties go
/// to the lowest index, and the first centre fills the places that too few centres leave.
pub fn nearest<const N: usize>(
    points: &ArrayRef2<f64>,
    centers: &Array2<f64>,
    job: &Job,
) -> Result<Vec<[usize; N]>> {
    let offsets: Array1<f64> = centers.map_axis(Axis(1), |center| -0.5 * center.dot(&center));
    let owners = job.map(blocks(0..points.nrows(), BLOCK_ROWS), |rows| {
        let mut block = panel(points.ncols(), rows.len());
        let mut closeness = panel(centers.nrows(), rows.len());
        load_rows(&mut block, points, rows.clone(), None);
        let start = Start::Bias(offsets.as_slice().expect("a new vector"));
        combine(&mut closeness, start, centers, &block);
        let mut best = vec![[f64::NEG_INFINITY; N]; rows.len()];
        let mut owners = vec![[0; N]; rows.len()];
        for center in 0..centers.nrows() {
            for ((best, owners), &value) in
                best.iter_mut().zip(&mut owners).zip(row(&closeness, center))
            {
                if value > best[N - 1] {
                    let place = best.partition_point(|closer| *closer >= value);
                    best[place..].rotate_right(1);
                    owners[place..].rotate_right(1);
                    (best[place], owners[place]) = (value, center);
                }
            }
        }
        Ok(owners)
    })?;
    Ok(owners.concat())
}
