use nalgebra::DMatrix;
use ndarray::{Array2, Axis};

use super::*;
use crate::numerics::testing::random;
use crate::search::{Gram, Options, Path, Strategy, search};

#[derive(Clone)]
struct Problem {
    gram: Array2<f64>,
    weights: Array2<f64>,
    groups: Vec<Option<usize>>,
}

impl Problem {
    /// Columns that share a few factors, as a layer's units do.
    fn new(groups: impl Iterator<Item = Option<usize>>, seed: u64) -> Self {
        let groups: Vec<_> = groups.collect();
        let (columns, rows) = (groups.len(), 2 * groups.len() + 5);
        let shared = random(columns, 8, seed).dot(&random(8, rows, seed + 1));
        let values = (shared + random(columns, rows, seed + 2)).mapv(|value| value.max(0.0));
        let gram = values.dot(&values.t()) + Array2::<f64>::eye(columns) * 0.01;
        Self { gram, weights: random(columns, 5, seed + 3), groups }
    }

    fn reader(&mut self) -> Reader<'_, f64> {
        let (gram, weights) = (self.gram.view_mut(), self.weights.view_mut());
        Reader { gram, weights, groups: self.groups.clone() }
    }

    /// By a new least-squares fit on the other columns.
    fn error_without(&self, gone: &[usize]) -> f64 {
        let stays = |&j: &usize| self.groups[j].is_none_or(|group| !gone.contains(&group));
        let kept: Vec<usize> = (0..self.groups.len()).filter(stays).collect();
        let cross = self.gram.dot(&self.weights);
        let own = DMatrix::from_fn(kept.len(), kept.len(), |i, j| self.gram[[kept[i], kept[j]]]);
        let right = cross.select(Axis(0), &kept);
        let right = DMatrix::from_fn(kept.len(), right.ncols(), |i, j| right[[i, j]]);
        (&cross * &self.weights).sum() - own.cholesky().unwrap().solve(&right).dot(&right)
    }

    fn backward(&self) -> Path {
        let cross = self.gram.dot(&self.weights);
        let total = (&cross * &self.weights).sum();
        let source = Gram::new(self.gram.clone(), &cross, total, 2 * self.gram.nrows());
        search(&source, &Options::new(Strategy::BACKWARD, 1), &Job::default()).unwrap()
    }
}

fn run(problems: &[Problem], prices: &[f64], size: usize) -> Result<Elimination> {
    let mut copies = problems.to_vec();
    eliminate(copies.iter_mut().map(Problem::reader).collect(), prices, size, &Job::default())
}

fn error_without(problems: &[Problem], gone: &[usize]) -> f64 {
    problems.iter().map(|problem| problem.error_without(gone)).sum()
}

#[test]
fn a_shortlist_of_all_columns_makes_the_moves_of_the_backward_strategy() {
    for (seed, columns) in [3, 9, ROUND + 1, SHORTLIST].into_iter().enumerate() {
        let problems = [Problem::new((0..columns).map(Some), seed as u64)];
        let (found, path) =
            (run(&problems, &vec![1.0; columns], 1).unwrap(), problems[0].backward());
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
    let columns = 2 * SHORTLIST + 17;
    let problems = [Problem::new((0..columns).map(Some), 7)];
    let path = problems[0].backward();
    for size in [columns / 2, columns / 8] {
        let found = run(&problems, &vec![1.0; columns], size).unwrap();
        let error = error_without(&problems, &found.order);
        assert!((found.costs.iter().sum::<f64>() / error - 1.0).abs() < 1e-8);
        assert!(error < 1.02 * path.records[&size].sse);
    }
}

/// The readers have interleaved groups, unequal and absent ones, and columns that never leave.
#[test]
fn each_move_is_the_best_that_refitting_every_group_finds() {
    for seed in [0, 20] {
        let problems = [
            Problem::new((0..12 * 13).map(|column| Some(column % 12)), seed),
            Problem::new(
                (0..30).map(|column| (column > 6).then_some(column * column % 11)),
                seed + 4,
            ),
            Problem::new((0..12).map(Some), seed + 8),
        ];
        let prices: Vec<f64> = (0..12).map(|g| 1.0 + f64::from(g % 5) / 4.0).collect();
        let found = run(&problems, &prices, 1).unwrap();
        assert_eq!(found.order.len(), 11);
        for step in 0..11 {
            let gone = &found.order[..step];
            let allowed = (0..12).filter(|g| !gone.contains(g));
            let before = error_without(&problems, gone);
            let added = |g: usize| error_without(&problems, &[gone, &[g]].concat()) - before;
            let costs = allowed.map(|g| (g, prices[g] * added(g)));
            let (best, cost) = costs.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            assert_eq!(found.order[step], best);
            assert!((found.costs[step] / cost - 1.0).abs() < 1e-7);
        }
    }
}

#[test]
fn wide_groups_have_exact_costs_past_the_shortlist() {
    for (count, width) in [(4, ROUND + 3), (12, 48), (60, 9)] {
        let problems = [Problem::new((0..count * width).map(|column| Some(column / width)), 2)];
        let prices: Vec<f64> = (0..count).map(|g| [0.5, 1.0][g % 2]).collect();
        let found = run(&problems, &prices, 2).unwrap();
        let errors = found.order.iter().zip(&found.costs).map(|(&g, cost)| cost / prices[g]);
        assert!((errors.sum::<f64>() / error_without(&problems, &found.order) - 1.0).abs() < 1e-8);
    }
}

#[test]
fn weights_that_are_not_finite_are_an_error() {
    let mut problem = Problem::new((0..4).map(Some), 0);
    problem.weights[[2, 0]] = f64::NAN;
    assert!(run(&[problem], &[1.0; 4], 1).is_err());
}

#[test]
fn in_single_precision_the_error_is_that_of_double() {
    let problem = Problem::new((0..600).map(Some), 0);
    let (mut gram, mut weights) = (problem.gram.mapv(f32::of), problem.weights.mapv(f32::of));
    let groups = problem.groups.clone();
    let reader = Reader { gram: gram.view_mut(), weights: weights.view_mut(), groups };
    let single = eliminate(vec![reader], &[1.0; 600], 200, &Job::default()).unwrap();
    let error = problem.error_without(&single.order);
    let double = run(&[problem], &[1.0; 600], 200).unwrap();
    assert!((single.costs.iter().sum::<f64>() / error - 1.0).abs() < 1e-3);
    assert!(error < 1.01 * double.costs.iter().sum::<f64>());
}
