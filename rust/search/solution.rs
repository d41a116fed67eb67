//! The weights of a subset, and how sure they are.

use ndarray::{Array1, Array2, Axis, s};

use super::state::State;
use crate::numerics::{LinearFit, dot, row};

impl State<'_> {
    /// The fit on the ascending subset, and the factor of its covariance.
    pub fn solution(&self) -> (LinearFit, Array2<f64>) {
        let (size, columns) = (self.size(), self.columns());
        // Substitution keeps the residual small however ill-conditioned R is; T·z would not.
        let mut solved = self.coordinates.slice(s![..size, columns..]).to_owned();
        for level in (0..size).rev() {
            let along = self.coordinates.column(self.members[level].column);
            let weights = &solved.row(level) / along[level];
            (0..level).for_each(|above| solved.row_mut(above).scaled_add(-along[above], &weights));
            solved.row_mut(level).assign(&weights);
        }
        let mut order: Vec<usize> = (0..size).collect();
        order.sort_by_key(|&level| self.members[level].column);
        let weights = solved.select(Axis(0), &order);
        let means: Array1<f64> = self.subset().iter().map(|&j| self.summary.means[j]).collect();
        let mut factor = Array2::zeros((size + 1, size + 1));
        for level in 0..size {
            let entry = |&i: &usize| self.inverse[[level, self.members[i].slot]];
            let vector: Array1<f64> = order.iter().map(entry).collect();
            factor.slice_mut(s![..size, level]).assign(&vector);
            factor[[size, level]] = -means.dot(&vector);
        }
        factor[[size, size]] = self.summary.intercept_variance.sqrt();
        let bias = &self.summary.target_means - means.dot(&weights);
        (LinearFit { weights, bias }, factor)
    }

    /// MacKay's γ: how many weights the rows determine, rather than the ridge.
    pub fn effective_parameters(&self) -> f64 {
        self.size() as f64 - self.ridge * self.variances.iter().sum::<f64>()
    }

    /// Each output's squared error over the degrees of freedom that are left.
    pub fn noise(&self) -> Vec<f64> {
        let left = (self.summary.degrees_of_freedom as f64 - self.effective_parameters()).max(1.0);
        let noise = |(output, error): (usize, &f64)| {
            let weights = row(&self.weights, output);
            (error - self.ridge * dot(weights, weights)).max(0.0) / left
        };
        self.squares[self.columns()..].iter().enumerate().map(noise).collect()
    }
}
