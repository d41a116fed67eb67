//! Missing values from similar rows: k nearest neighbours and Parzen windows (section 3.2).

use ndarray::{Array2, ArrayRef2, aview1};

use super::modification::{Block, Modification};
use crate::Result;
use crate::network::Dataset;
use crate::numerics::{Job, Real, load_rows, row, try_zeros, vectorized};

/// Squared distances this close are tied, since they differ by rounding alone.
const TIE: f64 = 1e-9;

/// How much a reference row counts at the squared distance d².
#[derive(Clone, Copy)]
pub enum Window {
    /// 1 for the k nearest rows and all that tie with the last, else 0.
    Nearest(usize),
    /// `exp(−d² / 2h²)`. Without a bandwidth h, Scott's rule sets it to `rows^(−1/(inputs + 4))`.
    Parzen(Option<f64>),
}

/// A missing input is its weighted mean over the reference rows that are near in the known inputs.
pub struct Neighbours<'a> {
    /// (inputs, reference rows).
    reference: Array2<f64>,
    weights: Vec<f64>,
    /// The reference rows' ascending positions in the measured table, if they come from it. A
    /// row must not be its own neighbour.
    origins: Option<&'a [usize]>,
    /// One over each input's deviation; 0 leaves it out of the distance.
    scales: &'a [f64],
    window: Window,
}

impl<'a> Neighbours<'a> {
    /// The reference rows are the ascending `rows` of `data`: two or more, of positive weight.
    /// `scales` must be 0 for the inputs that the first candidate changes, since all others
    /// change those too.
    pub fn new(
        data: &Dataset,
        rows: &'a [usize],
        measures_data: bool,
        scales: &'a [f64],
        window: Window,
    ) -> Result<Self> {
        let mut reference = try_zeros(data.inputs.ncols(), rows.len(), "lower max_samples")?;
        load_rows(&mut reference, &data.inputs, rows.iter().copied(), None);
        let weights = rows.iter().map(|&row| data.weight(row)).collect();
        Ok(Self { reference, weights, origins: measures_data.then_some(rows), scales, window })
    }

    /// Adds `sign` times one input's share to the squared distances from a point.
    fn add_distances(&self, distances: &mut [f64], sign: f64, input: usize, value: f64) {
        let factor = sign * self.scales[input] * self.scales[input];
        if factor != 0.0 {
            vectorized(
                #[inline(always)]
                |_| {
                    for (sum, other) in distances.iter_mut().zip(row(&self.reference, input)) {
                        *sum += factor * (other - value) * (other - value);
                    }
                },
            );
        }
    }

    /// Sets each estimate to the mean of an input over the neighbours.
    fn estimate<'e>(
        &self,
        distances: &mut [f64],
        known: usize,
        estimates: impl Iterator<Item = (usize, &'e mut f64)>,
    ) {
        match self.window {
            Window::Nearest(count) => {
                let near = nearest(distances, count);
                let total: f64 = near.iter().map(|&at| self.weights[at]).sum();
                for (input, estimate) in estimates {
                    let values = row(&self.reference, input);
                    *estimate = near.iter().map(|&at| self.weights[at] / total * values[at]).sum();
                }
            }
            Window::Parzen(bandwidth) => {
                let scott = || (distances.len() as f64).powf(-1.0 / (known as f64 + 4.0));
                let rate = (0.5 / bandwidth.unwrap_or_else(scott).powi(2)).min(1e200);
                gaussian_window(distances, rate, &self.weights);
                let shares = aview1(distances);
                let total = shares.sum();
                for (input, estimate) in estimates {
                    *estimate = shares.dot(&self.reference.row(input)) / total;
                }
            }
        }
    }
}

impl Modification for Neighbours<'_> {
    fn fill(&self, block: &Block, values: &mut ArrayRef2<f64>, job: &Job) -> Result<()> {
        let (mut all, mut distances) = (self.weights.clone(), self.weights.clone());
        let counted = |input: &usize| self.scales[*input] != 0.0;
        let present = (0..self.scales.len()).filter(counted).count();
        for (at, position) in block.rows.clone().enumerate() {
            let point = block.inputs.column(at);
            all.fill(0.0);
            (0..point.len()).for_each(|i| self.add_distances(&mut all, 1.0, i, point[i]));
            if let Some(own) = self.origins.and_then(|rows| rows.binary_search(&position).ok()) {
                all[own] = f64::INFINITY;
            }
            let mut column = values.column_mut(at);
            let mut estimates = column.iter_mut();
            for (_, missing) in block.candidates.iter().filter(|(_, list)| !list.is_empty()) {
                job.check()?;
                distances.copy_from_slice(&all);
                missing.iter().for_each(|&i| self.add_distances(&mut distances, -1.0, i, point[i]));
                let known = present - missing.iter().copied().filter(counted).count();
                self.estimate(&mut distances, known, missing.iter().copied().zip(&mut estimates));
            }
        }
        Ok(())
    }
}

/// The positions of the `count` least finite distances, and of those that tie with the last.
fn nearest(distances: &[f64], count: usize) -> Vec<usize> {
    let (mut near, mut limit, mut room) = (Vec::new(), f64::MAX, 4 * count);
    let tighten = |near: &mut Vec<usize>, limit: &mut f64| {
        if near.len() >= count {
            let by_distance = |&a: &usize, &b: &usize| distances[a].total_cmp(&distances[b]);
            let last = distances[*near.select_nth_unstable_by(count - 1, by_distance).1];
            *limit = last + TIE * (1.0 + last.abs());
            near.retain(|&at| distances[at] <= *limit);
        }
    };
    for (at, &distance) in distances.iter().enumerate() {
        if distance <= limit {
            near.push(at);
            if near.len() >= room {
                tighten(&mut near, &mut limit);
                room = room.max(2 * near.len());
            }
        }
    }
    tighten(&mut near, &mut limit);
    near
}

/// Turns d² into `weight·exp(−rate·(d² − least d²))`. The shift keeps far points from 0/0.
fn gaussian_window(distances: &mut [f64], rate: f64, weights: &[f64]) {
    vectorized(
        #[inline(always)]
        |fused| {
            let least = distances.iter().copied().fold(f64::INFINITY, f64::min);
            for (value, weight) in distances.iter_mut().zip(weights) {
                let share = weight * (rate * (least - *value)).max(-500.0).fast_exp(fused);
                *value = if *value == f64::INFINITY { 0.0 } else { share };
            }
        },
    );
}
