//! The neuron search on one thread.
#![allow(missing_docs)]

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use ndarray::{Array2, ArrayView2};
use netsieve::network::{Dataset, Loss};
use netsieve::numerics::Job;
use netsieve::search::{Design, Options, Strategy, search};
use rand::{RngExt, SeedableRng};

const INPUTS: usize = 8;
const NEURONS: usize = 100;

/// A neuron of the paper's width on each of `rows` random points, and a noisy smooth target.
fn problem(rows: usize) -> (Array2<f64>, Array2<f64>) {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(0);
    let points =
        Array2::<f64>::from_shape_simple_fn((rows, INPUTS), || rng.random_range(-1.0..1.0));
    let neuron = |(i, j)| {
        let distance: f64 = (0..INPUTS).map(|k| (points[[i, k]] - points[[j, k]]).powi(2)).sum();
        (-distance / (0.3 * INPUTS as f64)).exp()
    };
    let target = |(i, _)| points.row(i).sum().sin() + rng.random_range(-0.2..0.2);
    (Array2::from_shape_fn((rows, rows), neuron), Array2::from_shape_fn((rows, 1), target))
}

fn design<'a>(inputs: ArrayView2<'a, f64>, targets: ArrayView2<'a, f64>) -> Design<'a> {
    let data = Dataset { inputs, targets, weights: None, loss: Loss::Squared };
    Design::new(data, None, true, &Job::default()).unwrap()
}

fn strategies(criterion: &mut Criterion) {
    let (mut group, job) = (criterion.benchmark_group("search"), Job::default());
    group.sample_size(10);
    for rows in [256, 2048] {
        let (columns, targets) = problem(rows);
        for (name, strategy) in [
            ("forward", Strategy::FORWARD),
            ("pta_2_1", Strategy::Pta { add: 2, remove: 1 }),
            ("sffs", Strategy::Sffs),
            ("swap_20", Strategy::Swap { effort: 20, seed: 0 }),
        ] {
            let options = Options::new(strategy, NEURONS);
            group.bench_function(BenchmarkId::new(name, rows), |timer| {
                timer.iter(|| search(&design(columns.t(), targets.view()), &options, &job).unwrap())
            });
        }
    }
    group.finish();
}

criterion_group!(benches, strategies);
criterion_main!(benches);
