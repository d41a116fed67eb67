//! Loops over slices, to be inlined into [`crate::numerics::vectorized`].

/// Independent partial sums, which hide the latency of an addition.
const LANES: usize = 16;

#[inline(always)]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// `out += factor · values`.
#[inline(always)]
pub(super) fn add_scaled(out: &mut [f64], factor: f64, values: &[f64]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out += factor * value);
}

/// The Givens rotation `(a, b) ← (cos·a + sin·b, cos·b − sin·a)`.
#[inline(always)]
pub(super) fn rotate(a: &mut [f64], b: &mut [f64], (cos, sin): (f64, f64)) {
    for (a, b) in a.iter_mut().zip(b) {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
    }
}

/// Where the least finite value is; the first of equals.
pub(super) fn least(values: &[f64]) -> Option<usize> {
    let mut best = (None, f64::INFINITY);
    for (index, &value) in values.iter().enumerate() {
        if value < best.1 {
            best = (Some(index), value);
        }
    }
    best.0
}
