//! What the crate's tests share.

use std::cell::Cell;

use ndarray::{Array2, ArrayRef, Dimension};
use pulp::Arch;
use rand::{RngExt, SeedableRng};

thread_local! {
    pub(super) static FORCED_ARCH: Cell<Option<Arch>> = const { Cell::new(None) };
}

/// Runs `check` under each instruction set that this processor has.
pub fn on_every_instruction_set(check: impl Fn()) {
    for (_, arch) in super::simd::available() {
        FORCED_ARCH.set(Some(arch));
        check();
    }
    FORCED_ARCH.set(None);
}

/// A matrix of values uniform on (−1, 1).
pub fn random(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0))
}

/// Settings for a quick property test that draws the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    }
}

#[track_caller]
pub fn assert_close<D: Dimension>(a: &ArrayRef<f64, D>, b: &ArrayRef<f64, D>, tolerance: f64) {
    assert_eq!(a.shape(), b.shape());
    for (a, b) in a.iter().zip(b) {
        assert!((a - b).abs() <= tolerance, "{a} differs from {b}");
    }
}
