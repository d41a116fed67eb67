//! The updates against refits by Householder QR, under every instruction set.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nalgebra::DMatrix;
use ndarray::{Array2, Axis};
use proptest::prelude::{any, prop_oneof, proptest};

use super::select::start;
use super::*;
use crate::network::{Dataset, Loss};
use crate::numerics::testing::{assert_close, on_every_instruction_set, random, seeded};
use crate::numerics::{FEW_PROBES, Job};
use crate::{Error, Result};

fn design<'a>(columns: &'a Array2<f64>, targets: &'a Array2<f64>, intercept: bool) -> Design<'a> {
    let (inputs, targets) = (columns.view(), targets.view());
    let data = Dataset { inputs, targets, weights: None, loss: Loss::Squared };
    Design::new(data, None, intercept, &Job::default()).unwrap()
}

/// `‖Y − ΦW‖² + α‖W‖²` at the best W, with the ridge as extra rows.
fn refitted_error(columns: &Array2<f64>, targets: &Array2<f64>, ridge: f64) -> f64 {
    let (rows, size) = columns.dim();
    let extra = |i, j| if i == rows + j { ridge.sqrt() } else { 0.0 };
    let value = |i, j| columns.get((i, j)).copied().unwrap_or(extra(i, j));
    let target = |i, j| targets.get((i, j)).copied().unwrap_or(0.0);
    let basis = DMatrix::from_fn(rows + size, size, value).qr().q();
    let targets = DMatrix::from_fn(rows + size, targets.ncols(), target);
    (&targets - &basis * basis.tr_mul(&targets)).norm_squared()
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn any_sequence_of_moves_keeps_the_true_error(
        seed in 0..1000u64,
        outputs in 1..4usize,
        ridge in prop_oneof![0.0..=0.0, 0.01..1.0],
        explicit in any::<bool>(),
        moves in proptest::collection::vec(0..14usize, 1..60),
    ) {
        let (columns, targets) = (random(37, 14, seed), random(37, outputs, seed + 1));
        on_every_instruction_set(|| {
            let (source, job) = (design(&columns, &targets, false), Job::default());
            let options = Options { ridge: Some(ridge), ..Options::new(Strategy::Sffs, 14) };
            let mut state = start(&source, &options, &job).unwrap();
            if explicit {
                state.stabilize().unwrap();
            }
            for &column in &moves {
                match state.members.iter().position(|member| member.column == column) {
                    Some(position) => state.remove(position).unwrap(),
                    None => state.add(column).unwrap(),
                }
                if state.size() > 0 {
                    let chosen = columns.select(Axis(1), &state.subset());
                    assert!((state.error() - refitted_error(&chosen, &targets, ridge)).abs() < 1e-9);
                }
            }
        });
    }

    #[test]
    fn gram_rows_match_a_plain_product_in_either_order(
        rows in prop_oneof![1..40usize, 4090..4200usize],
        count in 1..90usize,
        wanted in proptest::collection::vec(0..90usize, 1..=FEW_PROBES),
        by_column in any::<bool>(),
    ) {
        let columns =
            if by_column { random(count, rows, 0).reversed_axes() } else { random(rows, count, 0) };
        let (targets, centred) = (random(rows, 1, 1), &columns - columns.mean_axis(Axis(0)).unwrap());
        let wanted: Vec<usize> = wanted.iter().map(|column| column % count).collect();
        let expected = centred.select(Axis(1), &wanted).t().dot(&centred);
        on_every_instruction_set(|| {
            let found = design(&columns, &targets, true).gram_rows(&wanted, &Job::default());
            assert_close(&found.unwrap(), &expected, 1e-9);
        });
    }
}

/// Counts the passes over a design.
struct Counted<'a> {
    design: Design<'a>,
    sketch_rank: usize,
    passes: AtomicUsize,
}

impl Columns for Counted<'_> {
    fn summary(&self) -> &Summary {
        self.design.summary()
    }

    fn gram_rows(&self, columns: &[usize], job: &Job) -> Result<Array2<f64>> {
        self.passes.fetch_add(1, Relaxed);
        self.design.gram_rows(columns, job)
    }

    fn batch(&self) -> usize {
        self.design.batch()
    }

    fn sketch_rank(&self) -> usize {
        self.sketch_rank
    }

    fn direction(&self, column: usize) -> Vec<f32> {
        self.design.direction(column)
    }
}

#[test]
fn forecasts_save_passes_and_change_no_bit() {
    let (points, targets) = (random(800, 6, 0), random(800, 1, 1));
    let neuron = |(i, j)| (-0.5 * (&points.row(i) - &points.row(j)).pow2().sum()).exp();
    let columns = Array2::from_shape_fn((800, 800), neuron);
    for strategy in [Strategy::FORWARD, Strategy::Sffs] {
        let [plain, forecast] = [0, 256].map(|sketch_rank| {
            let design = design(&columns, &targets, true);
            let source = Counted { design, sketch_rank, passes: AtomicUsize::new(0) };
            let path = search(&source, &Options::new(strategy, 80), &Job::default());
            (path.unwrap(), source.passes.into_inner())
        });
        assert_eq!(plain.0, forecast.0);
        assert!(4 * forecast.1 < 3 * plain.1, "{} passes against {}", forecast.1, plain.1);
    }
}

#[test]
fn an_interrupted_search_stops() {
    let (columns, targets, job) = (random(30, 10, 0), random(30, 1, 1), Job::default());
    let source = design(&columns, &targets, true);
    job.interrupt();
    let endless = Options::new(Strategy::Swap { effort: usize::MAX, seed: 0 }, 5);
    let outcome = search(&source, &endless, &job);
    assert!(matches!(outcome, Err(Error::Interrupted)));
}
