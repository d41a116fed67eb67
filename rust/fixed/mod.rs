//! Networks on integers: their arithmetic, the proof that it cannot overflow, and the rounding that
//! makes them.
//!
//! Values between layers fit `i16`, and sums fit `i32`. The exported C computes the same integers.

mod curve;
mod layer;
mod quantize;
mod rounding;

pub use curve::{FixedActivation, Form};
pub use layer::{FixedLayer, Interval, fixed_outputs, prove};
pub use quantize::{Calibration, amplitudes, quantize};

const I16_MAX: i64 = i16::MAX as i64;
const I32_MAX: i64 = i32::MAX as i64;
const MOST_SHIFT: i64 = 30;
