//! The neuron search on one thread, and the memory-bound pass that gives it rows of ΦᵀΦ.
#![allow(missing_docs)]

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array2, ArrayView2};
use netsieve::network::{Dataset, Loss};
use netsieve::numerics::{Job, vectorized};
use netsieve::search::{Columns, Design, Options, Strategy, search};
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

/// Sums the values in four streams side by side, as the pass reads four columns.
fn read(values: &[f64]) -> [f64; 8] {
    let lines = values.as_chunks::<8>().0;
    let quarter = lines.len() / 4;
    vectorized(
        #[inline(always)]
        |_| {
            let mut sums = [0.0; 8];
            for i in 0..quarter {
                let [a, b, c, d] = [0, 1, 2, 3].map(|stream| lines[stream * quarter + i]);
                for lane in 0..8 {
                    sums[lane] += (a[lane] + b[lane]) + (c[lane] + d[lane]);
                }
            }
            sums
        },
    )
}

/// Each reads the same 128 MB once. `read` does nothing else, and is the yardstick.
fn gram_rows(criterion: &mut Criterion) {
    let (mut group, job) = (criterion.benchmark_group("gram_rows"), Job::default());
    let (columns, targets) = problem(4096);
    group.sample_size(20).throughput(Throughput::Bytes(8 * columns.len() as u64));
    group.bench_function("read", |timer| timer.iter(|| read(columns.as_slice().unwrap())));
    for (order, values) in [("row_major", columns.view()), ("column_major", columns.t())] {
        let source = design(values, targets.view());
        for count in [1, source.batch()] {
            let wanted: Vec<usize> = (0..count).collect();
            group.bench_function(BenchmarkId::new(order, count), |timer| {
                timer.iter(|| source.gram_rows(&wanted, &job).unwrap())
            });
        }
    }
    group.finish();
}

criterion_group!(benches, strategies, gram_rows);
criterion_main!(benches);
