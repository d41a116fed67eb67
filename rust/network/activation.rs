//! Transfer functions and their slopes, over whole panels.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::fmt;
use std::str::FromStr;

use ndarray::ArrayRef2;

use crate::Error;
use crate::numerics::{Real, normal_distribution, row, row_mut, sine, softplus, vectorized};

/// √(2/π).
const GELU_SCALE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const GELU_CUBIC: f64 = 0.044715;

/// A transfer function f, applied to each activity h.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// h.
    Identity,
    /// tanh h.
    Tanh,
    /// max(h, 0).
    Relu,
    /// σ(h) = 1 / (1 + e⁻ʰ).
    Logistic,
    /// h above zero, slope·h below.
    LeakyRelu(f64),
    /// h above zero, α·(eʰ − 1) below.
    Elu(f64),
    /// h·Φ(h), with the normal distribution function Φ.
    Gelu,
    /// ½h·(1 + tanh(√(2/π)·(h + 0.044715·h³))).
    GeluTanh,
    /// h·σ(h).
    Silu,
    /// ln(1 + eʰ).
    Softplus,
    /// sin h.
    Sine,
}

const NAMES: [(&str, Activation); 9] = [
    ("identity", Activation::Identity),
    ("tanh", Activation::Tanh),
    ("relu", Activation::Relu),
    ("logistic", Activation::Logistic),
    ("gelu", Activation::Gelu),
    ("gelu_tanh", Activation::GeluTanh),
    ("silu", Activation::Silu),
    ("softplus", Activation::Softplus),
    ("sine", Activation::Sine),
];

impl FromStr for Activation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let argument = |name: &str| -> Option<f64> {
            text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?.parse().ok()
        };
        let named = NAMES.iter().find(|(name, _)| *name == text).map(|entry| entry.1);
        named
            .or_else(|| argument("leaky_relu").map(Self::LeakyRelu))
            .or_else(|| argument("elu").map(Self::Elu))
            .ok_or_else(|| Error::Invalid(format!("unknown activation {text:?}")))
    }
}

impl fmt::Display for Activation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::LeakyRelu(slope) => write!(out, "leaky_relu({slope:?})"),
            Self::Elu(alpha) => write!(out, "elu({alpha:?})"),
            plain => {
                out.write_str(NAMES.iter().find(|entry| entry.1 == *plain).ok_or(fmt::Error)?.0)
            }
        }
    }
}

#[inline(always)]
pub(super) fn logistic<T: Real>(h: T, fused: bool) -> T {
    (T::one() + (-h).fast_exp(fused)).recip()
}

/// `½(1 + tanh u) = σ(2u)`.
#[inline(always)]
fn gelu_gate<T: Real>(h: T, fused: bool) -> T {
    logistic(T::of(2.0 * GELU_SCALE) * (h + T::of(GELU_CUBIC) * h * h * h), fused)
}

/// `out = rule(out, first, second, fused)` for each element of three panels of one shape.
#[inline(always)]
fn update<T: Real>(
    out: &mut ArrayRef2<T>,
    [first, second]: [&ArrayRef2<T>; 2],
    rule: impl Fn(T, T, T, bool) -> T + Copy,
) {
    assert!(out.dim() == first.dim() && out.dim() == second.dim());
    vectorized(
        #[inline(always)]
        |fused| {
            let rule = { rule };
            for index in 0..out.nrows() {
                let sources = row(first, index).iter().zip(row(second, index));
                for (out, (&first, &second)) in row_mut(out, index).iter_mut().zip(sources) {
                    *out = rule(*out, first, second, fused);
                }
            }
        },
    );
}

/// A rank-one change of the activity, as `[weights, residual]`.
type Change<'a, T> = Option<[&'a [T]; 2]>;

/// `out[j, i] = f(activity[j, i] − weights[j]·residual[i])`; without a change, of the activity.
#[inline(always)]
fn transfer<T: Real>(
    (activity, change, out): (&ArrayRef2<T>, Change<T>, &mut ArrayRef2<T>),
    f: impl Fn(T, bool) -> T + Copy,
) {
    assert_eq!(out.dim(), activity.dim());
    vectorized(
        #[inline(always)]
        |fused| {
            let f = { f };
            for unit in 0..out.nrows() {
                let pairs = row_mut(out, unit).iter_mut().zip(row(activity, unit));
                if let Some([weights, residual]) = change {
                    let weight = weights[unit];
                    for ((out, &h), &r) in pairs.zip(residual) {
                        *out = f(h - weight * r, fused);
                    }
                } else {
                    for (out, &h) in pairs {
                        *out = f(h, fused);
                    }
                }
            }
        },
    );
}

impl Activation {
    /// `out = f(activity)`. NaN passes through every function.
    pub fn apply<T: Real>(self, activity: &ArrayRef2<T>, out: &mut ArrayRef2<T>) {
        self.apply_changed(activity, None, out);
    }

    /// `out = f(activity − weights ⊗ residual)` for the rank-one change `[weights, residual]`.
    #[rustfmt::skip]
    pub fn apply_changed<T: Real>(
        self,
        activity: &ArrayRef2<T>,
        change: Change<T>,
        out: &mut ArrayRef2<T>,
    ) {
        let panels = (activity, change, out);
        match self {
            Self::Identity => transfer(panels, #[inline(always)] |h, _| h),
            Self::Tanh => transfer(panels, #[inline(always)] |h, fused| h.fast_tanh(fused)),
            Self::Relu => transfer(panels, #[inline(always)] |h, _| if h < T::zero() { T::zero() } else { h }),
            Self::Logistic => transfer(panels, #[inline(always)] |h, fused| logistic(h, fused)),
            Self::LeakyRelu(slope) => transfer(panels, #[inline(always)] move |h, _| {
                if h < T::zero() { T::of(slope) * h } else { h }
            }),
            Self::Elu(alpha) => transfer(panels, #[inline(always)] move |h, fused| {
                if h < T::zero() { T::of(alpha) * h.fast_exp_m1(fused) } else { h }
            }),
            Self::Gelu => transfer(panels, #[inline(always)] |h, fused| h * normal_distribution(h, fused)),
            Self::GeluTanh => transfer(panels, #[inline(always)] |h, fused| h * gelu_gate(h, fused)),
            Self::Silu => transfer(panels, #[inline(always)] |h, fused| h * logistic(h, fused)),
            Self::Softplus => transfer(panels, #[inline(always)] |h, fused| softplus(h, fused)),
            Self::Sine => transfer(panels, #[inline(always)] |h, fused| sine(h, 0.0, fused)),
        }
    }

    /// `delta *= f′(activity)`, given `activation = f(activity)`.
    #[rustfmt::skip]
    pub fn scale_by_slope<T: Real>(
        self,
        activity: &ArrayRef2<T>,
        activation: &ArrayRef2<T>,
        delta: &mut ArrayRef2<T>,
    ) {
        let from = [activity, activation];
        match self {
            Self::Identity => {}
            Self::Tanh => update(delta, from, #[inline(always)] |d, _, f, _| d * (T::one() - f * f)),
            Self::Relu => update(delta, from, #[inline(always)] |d, _, f, _| if f > T::zero() { d } else { T::zero() }),
            Self::Logistic => update(delta, from, #[inline(always)] |d, _, f, _| d * f * (T::one() - f)),
            Self::LeakyRelu(slope) => update(delta, from, #[inline(always)] move |d, h, _, _| {
                if h > T::zero() { d } else { T::of(slope) * d }
            }),
            Self::Elu(alpha) => update(delta, from, #[inline(always)] move |d, h, f, _| {
                if h > T::zero() { d } else { d * (f + T::of(alpha)) }
            }),
            Self::Gelu => update(delta, from, #[inline(always)] |d, h, _, fused| {
                let density = T::of(0.5 * GELU_SCALE) * (T::of(-0.5) * h * h).fast_exp(fused);
                d * (normal_distribution(h, fused) + h * density)
            }),
            Self::GeluTanh => update(delta, from, #[inline(always)] |d, h, f, fused| {
                let gate = gelu_gate(h, fused);
                let inner = T::of(2.0 * GELU_SCALE) * (T::one() + T::of(3.0 * GELU_CUBIC) * h * h);
                d * (gate + f * (T::one() - gate) * inner)
            }),
            Self::Silu => update(delta, from, #[inline(always)] |d, h, f, fused| {
                d * (f + logistic(h, fused) * (T::one() - f))
            }),
            Self::Softplus => update(delta, from, #[inline(always)] |d, h, _, fused| d * logistic(h, fused)),
            Self::Sine => update(delta, from, #[inline(always)] |d, h, _, fused| d * sine(h, 0.5, fused)),
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::numerics::testing::{assert_close, on_every_instruction_set, random};

    fn every_activation() -> impl Iterator<Item = Activation> {
        let plain = NAMES.into_iter().map(|entry| entry.1);
        plain.chain([Activation::LeakyRelu(0.2), Activation::Elu(1.5)])
    }

    fn applied(activation: Activation, activity: &Array2<f64>) -> Array2<f64> {
        let mut out = Array2::zeros(activity.dim());
        activation.apply(activity, &mut out);
        out
    }

    #[test]
    fn slopes_match_finite_differences() {
        let activity = random(3, 41, 0) * 6.0;
        on_every_instruction_set(|| {
            for activation in every_activation() {
                let at = |shift: f64| applied(activation, &(&activity + shift));
                let mut slopes = Array2::ones(activity.dim());
                activation.scale_by_slope(&activity, &at(0.0), &mut slopes);
                assert_close(&slopes, &((at(1e-6) - at(-1e-6)) / 2e-6), 1e-8);
            }
        });
    }

    #[test]
    fn names_round_trip_and_nan_passes_through() {
        for activation in every_activation() {
            assert_eq!(activation.to_string().parse::<Activation>().unwrap(), activation);
            assert!(applied(activation, &ndarray::array![[f64::NAN]])[[0, 0]].is_nan());
        }
    }
}
