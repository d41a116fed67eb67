use ndarray::{Array2, s};

use super::*;
use crate::network::Loss;
use crate::numerics::{Job, testing::random};

const PIECES: [Piece; 3] = [
    Piece { origin: 0, start: 0, end: 25 },
    Piece { origin: 0, start: 25, end: 40 },
    Piece { origin: 40, start: 40, end: 60 },
];

fn network(loss: Loss, units: usize, seed: u64) -> Recurrent {
    let (base, gain, low, high) = match loss {
        Loss::Squared => (0.0, 1.0, -1.5, 1.5),
        Loss::Logistic => (0.5, 0.25, 0.0, 1.0),
        Loss::Softmax => (1.0, 0.25, 0.0, 1.0),
    };
    Recurrent {
        terms: vec![(0, 0), (1, 3), (2, 1), (2, 4), (3, 2), (4, 1)],
        hidden: random(units, 7, seed) * 0.6,
        output: random(3, 7 + units, seed + 1) * 0.5,
        feedback: vec![Feedback { base, gain, low, high, rest: 0.1 }; 3],
        competes: loss == Loss::Softmax,
    }
}

#[test]
fn the_gradient_through_the_simulation_matches_finite_differences() {
    let job = Job::default();
    let cases = [Loss::Squared, Loss::Squared, Loss::Logistic, Loss::Softmax];
    for (case, loss) in cases.into_iter().enumerate() {
        for horizon in [1, 5, 100] {
            let signals = random(60, 2, 7);
            let mut measured = Array2::from_shape_fn((60, 3), |(i, j)| f64::from(i / 4 % 3 == j));
            measured.slice_mut(s![3..;7, ..]).fill(f64::NAN);
            let corrects: Vec<_> = (0..60).map(|at| at % horizon == 0).collect();
            let weights: Vec<_> = (0..60).map(|at| f64::from(at % 4)).collect();
            let (signals, measured) = (signals.view(), measured.view());
            let record = Record { signals, measured, corrects: &corrects, pieces: &PIECES };
            let scoring = Scoring { weights: &weights, loss, is_absolute: case == 1 };
            let network = network(loss, 4, case as u64);
            let near = network.quadratic(&record, &scoring, &job).unwrap();
            for (index, slope) in near.gradient.into_iter().enumerate() {
                let error = |shift: f64| {
                    let mut moved = network.parameters();
                    moved[index] += shift;
                    network.with_parameters(&moved).error(&record, &scoring, &job).unwrap()
                };
                let wanted = (error(1e-7) - error(-1e-7)) / 2e-7;
                assert!((slope - wanted).abs() < 1e-4 * (1.0 + wanted.abs()), "{case} {horizon}");
            }
        }
    }
}

#[test]
fn training_recovers_a_linear_system_from_its_free_run() {
    let (job, signals, mut truth) =
        (Job::default(), random(60, 2, 3), network(Loss::Squared, 0, 5));
    truth.output *= 0.5;
    let (unknown, pieces) =
        (Array2::from_elem((60, 3), f64::NAN), [Piece { end: 60, ..PIECES[0] }]);
    let (signals, corrects) = (signals.view(), &[false; 60]);
    let record = Record { signals, measured: unknown.view(), corrects, pieces: &pieces };
    let measured = truth.simulate(&record, &Arithmetic::Double, &job).unwrap();
    let record = Record { measured: measured.view(), ..record };
    let scoring = Scoring { weights: &[1.0; 60], loss: Loss::Squared, is_absolute: false };
    let start = truth.with_parameters(&[0.0; 21]);
    let (found, error) = train(&start, &record, &scoring, &[0.0; 21], (200, 1e-9), &job).unwrap();
    assert!(error < 1e-14 && (found.output - truth.output).iter().all(|d| d.abs() < 1e-5));
}

#[test]
fn a_removal_is_the_least_of_the_quadratic_with_the_group_at_zero() {
    let (rows, parameters) = (random(30, 6, 0), random(6, 1, 1));
    let (matrix, groups) = (rows.t().dot(&rows), [vec![0, 3], vec![1], vec![4, 5]]);
    let start = parameters.as_slice().unwrap();
    let rise_after = |count: usize| {
        let found = remove(&matrix, start, &groups, count, &Job::default()).unwrap();
        let moved = Array2::from_shape_vec((6, 1), found.parameters.clone()).unwrap() - &parameters;
        let slopes = matrix.dot(&moved);
        for at in 0..6 {
            let has_left = found.order.iter().any(|&group| groups[group].contains(&at));
            assert!(if has_left { found.parameters[at] } else { slopes[[at, 0]] }.abs() < 1e-8);
        }
        ((&moved * &slopes).sum() / 2.0, found)
    };
    let (rise, found) = rise_after(1);
    assert!(found.costs.iter().all(|&cost| cost > rise - 1e-8));
    assert!((found.costs[found.order[0]] - rise).abs() < 1e-8);
    assert_eq!(rise_after(3).1.order.len(), 3);
}
