//! The two costs of the optimal brain surgeon, on one thread: forming the Hessian, and inverting it.
#![allow(missing_docs)]

use criterion::{BatchSize, BenchmarkId, Criterion, criterion_group, criterion_main};
use ndarray::Array2;
use netsieve::network::{Activation, Dataset, Layout, Loss};
use netsieve::numerics::{Cholesky, Job};
use rand::{RngExt, SeedableRng};

const ROWS: usize = 2000;
const INPUTS: usize = 20;

fn surgeon(criterion: &mut Criterion) {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(0);
    let inputs = Array2::from_shape_simple_fn((ROWS, INPUTS), || rng.random_range(-1.0..1.0));
    let targets = Array2::zeros((ROWS, 1));
    let (inputs, targets) = (inputs.view(), targets.view());
    let (data, job) =
        (Dataset { inputs, targets, weights: None, loss: Loss::Squared }, Job::default());
    let mut group = criterion.benchmark_group("obs");
    group.sample_size(10);
    for units in [10, 45, 135] {
        let activations = vec![Activation::Tanh, Activation::Identity];
        let layout = Layout { sizes: vec![INPUTS, units, 1], activations };
        let size = layout.parameters();
        let parameters: Vec<f64> = (0..size).map(|_| rng.random_range(-0.5..0.5)).collect();
        let hessian = || layout.hessian(&parameters, &data, &job).unwrap();
        group.bench_function(BenchmarkId::new("hessian", size), |timer| timer.iter(hessian));
        let damped = hessian() + Array2::<f64>::eye(size) * 1e-4;
        let invert = |matrix| Cholesky::new(matrix, &job).unwrap().unwrap().inverse(&job).unwrap();
        group.bench_function(BenchmarkId::new("inverse", size), |timer| {
            timer.iter_batched(|| damped.clone(), invert, BatchSize::LargeInput)
        });
    }
    group.finish();
}

criterion_group!(benches, surgeon);
criterion_main!(benches);
