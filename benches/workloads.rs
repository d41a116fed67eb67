//! The hot kernels on typical sizes, each with a count of the work that it cannot avoid.

use std::hint::black_box;

use ndarray::{Array1, Array2};
use netsieve::network::{Activation, Dataset, Layer, Layout, Loss, Network};
use netsieve::numerics::{self, BLOCK_ROWS, Cholesky, Job, Real, Start};
use netsieve::relevance::PartialRetraining;
use netsieve::repair::{InputMoments, StreamedMoments};
use netsieve::search::{Columns, Design, Reader, eliminate};
use netsieve::train::{RegressionLoss, Settings, Solver, train};
use rand::{RngExt, SeedableRng};

const ROWS: usize = 5000;
const INPUTS: usize = 40;
const UNITS: usize = 64;
/// Panels in one run of a block kernel, so that it lasts long enough to time.
const PANELS: usize = 512;
/// Sixteen fused multiply-adds for the exponential, and four operations for the quotient.
const TANH_OPERATIONS: usize = 36;

/// What bounds a kernel's speed.
#[derive(Clone, Copy)]
pub enum Work {
    /// Floating-point operations in `f64`.
    Double(usize),
    /// Floating-point operations in `f32`.
    Single(usize),
}

pub struct Workload {
    pub name: &'static str,
    pub work: Work,
    /// Those that it must read from main memory.
    pub bytes: usize,
    pub run: Box<dyn Fn(&Job) + Sync>,
}

impl Workload {
    pub fn new(name: &'static str, work: Work, run: impl Fn(&Job) + Sync + 'static) -> Self {
        Self { name, work, bytes: 0, run: Box::new(run) }
    }

    pub fn reading(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }
}

pub fn all() -> Vec<Workload> {
    vec![
        layer_product(),
        gram(),
        tanh(),
        training("Adam, 40-64-1, batches of 200", Solver::Adam, &[INPUTS, UNITS, 1], 200),
        training("Adam, 100-256-128-1, batches of 480", Solver::Adam, &[100, 256, 128, 1], 480),
        training("Momentum, 40-64-1, all rows", Solver::Momentum, &[INPUTS, UNITS, 1], ROWS),
        least_squares(),
        gram_rows("Search's pass over 4096 × 4096, by columns", true),
        gram_rows("Search's pass over 4096 × 4096, by rows", false),
        block_sums(),
        elimination(),
        hessian(),
        inverse(),
    ]
}

pub fn random(rows: usize, columns: usize) -> Array2<f64> {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64((rows * 1000 + columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0))
}

fn random_panel<T: Real>(variables: usize) -> Array2<T> {
    let mut panel = numerics::panel(variables, BLOCK_ROWS);
    panel.assign(&random(variables, BLOCK_ROWS).mapv(T::of));
    panel
}

fn network(sizes: &[usize]) -> Network {
    let layer = |pair: &[usize]| {
        let activation = if pair[1] == 1 { Activation::Identity } else { Activation::Relu };
        let weights = random(pair[0], pair[1]) / (pair[0] as f64).sqrt();
        Layer::dense(weights, Array1::zeros(pair[1]), activation)
    };
    Network::new(sizes.windows(2).map(layer).collect()).unwrap()
}

fn dataset<'a>(inputs: &'a Array2<f64>, targets: &'a Array2<f64>) -> Dataset<'a> {
    Dataset { inputs: inputs.view(), targets: targets.view(), weights: None, loss: Loss::Squared }
}

/// Runs `kernel` `PANELS` times, in eight parallel pieces with an output each.
fn repeat(job: &Job, shape: (usize, usize), kernel: impl Fn(&mut Array2<f64>) + Sync) {
    let piece = |_| {
        let mut out = numerics::panel(shape.0, shape.1);
        (0..PANELS / 8).for_each(|_| kernel(black_box(&mut out)));
        Ok(())
    };
    job.map(0..8, piece).unwrap();
}

fn layer_product() -> Workload {
    let (weights, panel) = (random(UNITS, INPUTS), random_panel(INPUTS));
    let work = Work::Double(PANELS * 2 * UNITS * INPUTS * BLOCK_ROWS);
    Workload::new("Layer product, 40 to 64", work, move |job| {
        repeat(job, (UNITS, BLOCK_ROWS), |out| {
            numerics::combine(out, Start::Zero, &weights, &panel);
        });
    })
}

fn gram() -> Workload {
    let panel = random_panel(UNITS);
    let work = Work::Double(PANELS * UNITS * (UNITS + 1) * BLOCK_ROWS);
    Workload::new("Gram matrix of 64 units", work, move |job| {
        repeat(job, (UNITS, UNITS), |out| numerics::dots_lower(out, &panel));
    })
}

fn tanh() -> Workload {
    let panel = random_panel(UNITS);
    let work = Work::Double(PANELS * UNITS * BLOCK_ROWS * TANH_OPERATIONS);
    Workload::new("tanh", work, move |job| {
        repeat(job, (UNITS, BLOCK_ROWS), |out| Activation::Tanh.apply(&panel, out));
    })
}

fn training(name: &'static str, solver: Solver, sizes: &[usize], batch_size: usize) -> Workload {
    const EPOCHS: usize = 20;
    let (start, inputs, targets) = (network(sizes), random(ROWS, sizes[0]), random(ROWS, 1));
    // Three products for each layer, but no derivative with respect to the inputs.
    let weights: usize = sizes.windows(2).map(|pair| pair[0] * pair[1]).sum();
    let operations = EPOCHS * ROWS * 2 * (3 * weights - sizes[0] * sizes[1]);
    let work = if solver == Solver::Adam { Work::Single } else { Work::Double }(operations);
    let settings = Settings {
        solver,
        loss: RegressionLoss::Squared,
        decay: 1e-4,
        input_penalty: 0.0,
        batch_size,
        learning_rate: 1e-3,
        momentum: 0.9,
        anneal: false,
        max_iterations: EPOCHS,
        patience: EPOCHS,
        tolerance: 0.0,
        seed: 0,
    };
    Workload::new(name, work, move |job| {
        black_box(train(&start, &dataset(&inputs, &targets), None, &settings, job).unwrap());
    })
}

fn least_squares() -> Workload {
    let (network, inputs, targets) =
        (network(&[INPUTS, UNITS, 1]), random(ROWS, INPUTS), random(ROWS, 1));
    let moments = InputMoments::new(&dataset(&inputs, &targets), &Job::default()).unwrap();
    let kept: Vec<usize> = (0..INPUTS).collect();
    let groups: Vec<Vec<usize>> = kept.iter().map(|&input| vec![input]).collect();
    // Two passes, to fit and to measure, share the first layer and the residuals. Each candidate
    // has a Gram matrix, and in each pass a rank-one change and a product with the output.
    let shared = 2 * 2 * INPUTS * (UNITS + INPUTS);
    // What is in `f64` counts twice.
    let work = Work::Single(ROWS * (2 * shared + (INPUTS + 1) * UNITS * (UNITS + 1 + 3 * 4)));
    Workload::new("Layer-wise least squares for 40 inputs", work, move |job| {
        let data = dataset(&inputs, &targets);
        let retraining = PartialRetraining::new(&network, &data, &moments, None).unwrap();
        black_box(retraining.score(&kept, &groups, &data, job).unwrap());
    })
}

fn gram_rows(name: &'static str, is_column_major: bool) -> Workload {
    // Leaked, so that the design can borrow them for as long as the workload lives.
    let (values, targets) = &*Box::leak(Box::new((random(4096, 4096), random(4096, 1))));
    let inputs = if is_column_major { values.t() } else { values.view() };
    let data = Dataset { inputs, ..dataset(values, targets) };
    let design = Design::new(data, None, true, &Job::default()).unwrap();
    let wanted: Vec<usize> = (0..design.batch()).collect();
    Workload::new(name, Work::Double(2 * wanted.len() * values.len()), move |job| {
        black_box(design.gram_rows(&wanted, job).unwrap());
    })
    .reading(8 * values.len())
}

fn block_sums() -> Workload {
    const WIDTH: usize = 3072;
    let (rows, weights) = (random(1024, WIDTH).mapv(|value| value as f32), Array1::ones(1024));
    Workload::new(
        "A block's sums, 1024 rows of 3072",
        Work::Single(1024 * WIDTH * WIDTH),
        move |job| {
            black_box(StreamedMoments::new(WIDTH).unwrap()).add(&rows, &weights, job).unwrap();
        },
    )
    .reading(4 * WIDTH * WIDTH)
}

fn elimination() -> Workload {
    const SIZE: usize = 3072;
    let [gram, weights] = [definite(SIZE), random(SIZE, SIZE / 4)].map(|own| own.mapv(f32::of));
    // The inverse; then for each of n/2 removals, a triangle of P and all the weights that are left.
    let work = Work::Single(SIZE.pow(3) * (48 + 14 + 9) / 48);
    Workload::new("Halving 3072 units with 768 outputs", work, move |job| {
        let (mut gram, mut weights) = (gram.clone(), weights.clone());
        let groups = (0..SIZE).map(Some).collect();
        let reader = Reader { gram: gram.view_mut(), weights: weights.view_mut(), groups };
        black_box(eliminate(vec![reader], &[1.0; SIZE], SIZE / 2, job).unwrap());
    })
}

fn definite(size: usize) -> Array2<f64> {
    let noise = random(size, size);
    &noise + &noise.t() + Array2::<f64>::eye(size) * (2 * size) as f64
}

fn hessian() -> Workload {
    let (network, inputs, targets) = (network(&[20, 45, 1]), random(ROWS, 20), random(ROWS, 1));
    let (layout, parameters) = (Layout::of(&network).unwrap(), Layout::flatten(&network));
    let work = Work::Double(ROWS * parameters.len().pow(2));
    Workload::new("OBS's Hessian, 991 parameters", work, move |job| {
        black_box(layout.hessian(&parameters, &dataset(&inputs, &targets), job).unwrap());
    })
}

fn inverse() -> Workload {
    const SIZE: usize = 2000;
    let matrix = definite(SIZE);
    // A third of the operations factor the matrix, and two thirds invert it.
    Workload::new("OBS's inverse, 2000 parameters", Work::Double(SIZE.pow(3)), move |job| {
        black_box(Cholesky::new(matrix.clone(), job).unwrap().unwrap().inverse(job).unwrap());
    })
}
