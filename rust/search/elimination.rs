//! Backward elimination in blocked form, for thousands of columns and hundreds of outputs.
//!
//! With `P = G⁻¹` and the fit's weights W, removing column j raises the error by `‖Wⱼ‖²/Pⱼⱼ`, and
//! takes `Pⱼ·Pⱼᵀ/Pⱼⱼ` from P and `Pⱼ·Wⱼ/Pⱼⱼ` from W. One such update reads all of both matrices
//! for a few operations on each value. So the choices are made one at a time among a shortlist of
//! the cheapest columns, and each round of them reaches the matrices as one product.
//!
//! Up to [`SHORTLIST`] columns, this makes the moves of [`super::Strategy::BACKWARD`].

use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use crate::numerics::{Cholesky, Job, argmin, matmul, matmul_add};
use crate::{Error, Result};

/// The removals of one round.
const ROUND: usize = 64;
/// The columns that a round chooses among. A removal makes the columns like it dear, so of
/// cheap pairs only half can go.
const SHORTLIST: usize = 3 * ROUND;
/// The rows of P that one product updates.
const BAND: usize = 96;

/// The order in which columns leave.
#[derive(Debug, Default)]
pub struct Elimination {
    /// The first to leave comes first.
    pub order: Vec<usize>,
    /// What each removal adds to the error, times its column's price.
    pub costs: Vec<f64>,
}

/// Removes columns until `size` are left. `gram` is the lower triangle of the positive definite
/// `G = ΦᵀΦ + αI`, and `weights` the (columns, outputs) fit on all columns. The error of other
/// weights V is `tr (V − W)ᵀ·G·(V − W)`. In choosing, the error that a column's removal adds
/// counts times its entry of `prices`. Each removal is a step of the job.
pub fn eliminate(
    gram: Array2<f64>,
    weights: &ArrayRef2<f64>,
    prices: &[f64],
    size: usize,
    job: &Job,
) -> Result<Elimination> {
    assert_eq!(gram.dim(), (weights.nrows(), prices.len()));
    let mut fit = Fit {
        inverse: factor(gram, job)?.inverse(job)?,
        weights: weights.as_standard_layout().into_owned(),
        columns: (0..weights.nrows()).collect(),
        prices,
    };
    let mut found = Elimination::default();
    while fit.columns.len() > size {
        let (leaving, costs) = fit.choose(ROUND.min(fit.columns.len() - size), job)?;
        found.order.extend(leaving.iter().map(|&position| fit.columns[position]));
        found.costs.extend(costs);
        fit.remove(&leaving, job)?;
        leaving.iter().for_each(|_| job.advance());
    }
    Ok(found)
}

fn factor(matrix: Array2<f64>, job: &Job) -> Result<Cholesky> {
    Cholesky::new(matrix, job)?.ok_or_else(breakdown)
}

fn breakdown() -> Error {
    Error::Numerical("the units' Gram matrix or weights are singular or not finite".into())
}

/// The columns that are left stand at the top left of both matrices.
struct Fit<'a> {
    /// The lower triangle of P.
    inverse: Array2<f64>,
    weights: Array2<f64>,
    columns: Vec<usize>,
    /// By column, not by position.
    prices: &'a [f64],
}

impl Fit<'_> {
    fn inverse_block(&self, rows: &[usize], columns: &[usize]) -> Array2<f64> {
        Array2::from_shape_fn((rows.len(), columns.len()), |(i, j)| {
            self.inverse[[rows[i].max(columns[j]), rows[i].min(columns[j])]]
        })
    }

    fn shortlist(&self) -> Vec<usize> {
        let square = |j: usize| self.weights.row(j).dot(&self.weights.row(j));
        let cost = |j: usize| self.prices[self.columns[j]] * square(j) / self.inverse[[j, j]];
        let costs: Vec<f64> = (0..self.columns.len()).map(cost).collect();
        let mut positions: Vec<usize> = (0..costs.len()).collect();
        positions.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        positions.truncate(SHORTLIST);
        positions
    }

    /// The positions and costs of the next `count` removals.
    ///
    /// Only `S = W·Wᵀ` matters here. With `a = Pⱼ/Pⱼⱼ` and `t = Sⱼ − ½·Sⱼⱼ·a`, removing j takes
    /// `a·tᵀ + t·aᵀ` from it. A row of P or S is brought up to date when its column is chosen.
    fn choose(&self, count: usize, job: &Job) -> Result<(Vec<usize>, Vec<f64>)> {
        let listed = self.shortlist();
        let inverse = self.inverse_block(&listed, &listed);
        let weights = self.weights.select(Axis(0), &listed);
        let products = matmul(&weights, &weights.t(), job)?;
        let (mut variances, mut squares) = (inverse.diag().to_owned(), products.diag().to_owned());
        let prices: Array1<f64> = listed.iter().map(|&j| self.prices[self.columns[j]]).collect();
        let mut updates: Vec<[Array1<f64>; 3]> = Vec::new();
        let (mut leaving, mut paid) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let costs = (&squares / &variances * &prices).to_vec();
            let j = argmin(&costs).ok_or_else(breakdown)?;
            let (mut p, mut t) = (inverse.row(j).to_owned(), products.row(j).to_owned());
            for [earlier_p, earlier_a, earlier_t] in &updates {
                p.scaled_add(-earlier_a[j], earlier_p);
                t.scaled_add(-earlier_a[j], earlier_t);
                t.scaled_add(-earlier_t[j], earlier_a);
            }
            let a = &p / p[j];
            t.scaled_add(-0.5 * squares[j], &a);
            variances -= &(&a * &p);
            squares.scaled_add(-2.0, &(&a * &t));
            squares[j] = f64::NAN;
            updates.push([p, a, t]);
            leaving.push(listed[j]);
            paid.push(costs[j].max(0.0));
        }
        Ok((leaving, paid))
    }

    /// With `L·Lᵀ = P[leaving, leaving]` and `A = L⁻¹·P[leaving, staying]`, P loses `AᵀA` and W
    /// loses `Aᵀ·L⁻¹·W[leaving]`.
    fn remove(&mut self, leaving: &[usize], job: &Job) -> Result<()> {
        let staying: Vec<usize> =
            (0..self.columns.len()).filter(|position| !leaving.contains(position)).collect();
        let root = factor(self.inverse_block(leaving, leaving), job)?;
        let mut along = self.inverse_block(&staying, leaving).reversed_axes();
        let mut shifts = self.weights.select(Axis(0), leaving);
        root.solve_lower(&mut along);
        root.solve_lower(&mut shifts);
        self.close_gaps(&staying);

        let size = staying.len();
        let mut inverse = self.inverse.slice_mut(s![..size, ..]);
        let mut weights = self.weights.slice_mut(s![..size, ..]);
        let bands = inverse.axis_chunks_iter_mut(Axis(0), BAND);
        let bands = bands.zip(weights.axis_chunks_iter_mut(Axis(0), BAND)).enumerate().rev();
        job.map(bands, |(index, (mut inverse, mut weights))| {
            let end = index * BAND + inverse.nrows();
            let own = along.slice(s![.., index * BAND..end]).reversed_axes();
            let earlier = along.slice(s![.., ..end]);
            matmul_add(&mut inverse.slice_mut(s![.., ..end]), -1.0, &own, &earlier, job)?;
            matmul_add(&mut weights, -1.0, &own, &shifts, job)
        })?;
        Ok(())
    }

    /// Moves the ascending positions `staying` to the front.
    fn close_gaps(&mut self, staying: &[usize]) {
        let (stride, outputs) = (self.inverse.ncols(), self.weights.ncols());
        let inverse = self.inverse.as_slice_mut().expect("row-major");
        let weights = self.weights.as_slice_mut().expect("row-major");
        let runs: Vec<&[usize]> = staying.chunk_by(|a, b| a + 1 == *b).collect();
        for (new, &old) in staying.iter().enumerate() {
            weights.copy_within(old * outputs..(old + 1) * outputs, new * outputs);
            let mut place = new * stride;
            for run in runs.iter().take_while(|run| run[0] <= old) {
                let start = old * stride + run[0];
                inverse.copy_within(start..start + run.len(), place);
                place += run.len();
            }
        }
        self.columns = staying.iter().map(|&position| self.columns[position]).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::testing::random;
    use crate::search::{Gram, Options, Path, Strategy, search};

    /// Columns that share a few factors, as a layer's units do, and their weights.
    fn problem(columns: usize, seed: u64) -> (Array2<f64>, Array2<f64>) {
        let rows = 2 * columns;
        let shared = random(columns, 8, seed).dot(&random(8, rows, seed + 1));
        let values = (shared + random(columns, rows, seed + 2)).mapv(|value| value.max(0.0));
        (values.dot(&values.t()), random(columns, 5, seed + 3))
    }

    fn backward(gram: &Array2<f64>, weights: &Array2<f64>) -> Path {
        let cross = gram.dot(weights);
        let source = Gram::new(gram.clone(), &cross, (&cross * weights).sum(), 2 * gram.nrows());
        search(&source, &Options::new(Strategy::BACKWARD, 1), &Job::default()).unwrap()
    }

    #[test]
    fn a_shortlist_of_all_columns_makes_the_moves_of_the_backward_strategy() {
        for (seed, columns) in [3, 9, ROUND + 1, SHORTLIST].into_iter().enumerate() {
            let (gram, weights) = problem(columns, seed as u64);
            let path = backward(&gram, &weights);
            let found = eliminate(gram, &weights, &vec![1.0; columns], 1, &Job::default()).unwrap();
            assert_eq!(found.order.len(), columns - 1);
            for gone in 1..columns {
                let record = &path.records[&(columns - gone)];
                assert!(found.order[..gone].iter().all(|column| !record.subset.contains(column)));
                let error: f64 = found.costs[..gone].iter().sum();
                assert!((error - record.sse).abs() < 1e-6 * record.sse + 1e-8);
            }
        }
    }

    #[test]
    fn with_more_columns_the_costs_are_exact_and_near_the_backward_strategys() {
        let (columns, job) = (2 * SHORTLIST + 17, Job::default());
        let (gram, weights) = problem(columns, 7);
        let path = backward(&gram, &weights);
        for size in [columns / 2, columns / 8] {
            let found = eliminate(gram.clone(), &weights, &vec![1.0; columns], size, &job).unwrap();
            let kept: Vec<usize> = (0..columns).filter(|j| !found.order.contains(j)).collect();
            let cross = gram.dot(&weights);
            let mut explained = cross.select(Axis(0), &kept);
            let own = gram.select(Axis(0), &kept).select(Axis(1), &kept);
            factor(own, &job).unwrap().solve_lower(&mut explained);
            let error = (&cross * &weights).sum() - explained.pow2().sum();
            assert!((found.costs.iter().sum::<f64>() / error - 1.0).abs() < 1e-8);
            assert!(error < 1.02 * path.records[&size].sse);
        }
    }

    #[test]
    fn prices_decide_between_columns_that_are_otherwise_alike() {
        let (gram, weights) = (Array2::eye(3), Array2::from_elem((3, 1), 2.0));
        let found = eliminate(gram, &weights, &[5.0, 0.5, 3.0], 1, &Job::default()).unwrap();
        assert_eq!((found.order, found.costs), (vec![1, 2], vec![2.0, 12.0]));
    }

    #[test]
    fn weights_that_are_not_finite_are_an_error() {
        let (gram, weights) = problem(4, 0);
        assert!(eliminate(gram, &(weights * f64::NAN), &[1.0; 4], 1, &Job::default()).is_err());
    }
}
