//! Transfer functions on integers. The curved ones read a quadratic spline from a short table.

use std::f64::consts::PI;
use std::str::FromStr;

use ndarray::Array2;

use super::{I16_MAX, I32_MAX};
use crate::network::Activation;
use crate::{Error, Result};

/// With at most 2¹² steps between knots, the spline's products stay below 2³¹ for any `i16` table.
const MOST_BITS: i64 = 12;

/// How a transfer function is computed from z, and from its spline S.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// z.
    Identity,
    /// max(z, 0).
    Relu,
    /// z if z ≥ 0, else `z·table[0] / 2^bits`, rounded.
    Leaky,
    /// sign(z)·S(|z|).
    Odd,
    /// max(z, 0) + S(|z|).
    Ramp,
    /// z if z ≥ 0, else S(−z).
    Tail,
    /// S(z mod its length).
    Periodic,
}

impl Form {
    const ALL: [Self; 7] = [
        Self::Identity,
        Self::Relu,
        Self::Leaky,
        Self::Odd,
        Self::Ramp,
        Self::Tail,
        Self::Periodic,
    ];

    /// The form that computes a transfer function, the spacing of its spline's knots, and the
    /// length of its table. The knots keep the spline within about 1e-4 of the curve, and reach to
    /// where that is as close to its limit.
    pub fn of(activation: Activation) -> (Self, f64, usize) {
        match activation {
            Activation::Identity => (Self::Identity, 0.0, 0),
            Activation::Relu => (Self::Relu, 0.0, 0),
            Activation::LeakyRelu(_) => (Self::Leaky, 0.0, 1),
            Activation::Tanh => (Self::Odd, 0.125, 42),
            Activation::Logistic => (Self::Odd, 0.25, 42),
            Activation::Gelu | Activation::GeluTanh => (Self::Ramp, 0.25, 20),
            Activation::Silu => (Self::Ramp, 0.25, 50),
            Activation::Softplus => (Self::Ramp, 0.25, 40),
            Activation::Elu(_) => (Self::Tail, 0.25, 40),
            Activation::Sine => (Self::Periodic, PI / 16.0, 34),
        }
    }

    /// Its name in a saved file.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn grows_below(self) -> bool {
        matches!(self, Self::Identity | Self::Leaky)
    }

    fn grows_above(self) -> bool {
        !matches!(self, Self::Odd | Self::Periodic)
    }

    fn has_spline(self) -> bool {
        !matches!(self, Self::Identity | Self::Relu | Self::Leaky)
    }
}

impl FromStr for Form {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|form| form.name() == name);
        found.ok_or_else(|| Error::Invalid(format!("unknown activation form {name:?}")))
    }
}

/// A transfer function on integers.
#[derive(Clone, Debug, PartialEq)]
pub struct FixedActivation {
    /// The formula.
    pub form: Form,
    /// z is first clipped to ±`limit`, on the sides where the function grows.
    pub limit: i64,
    /// The spline's coefficients, or the slope of [`Form::Leaky`].
    pub table: Vec<i64>,
    /// Knots are `2^bits` steps apart.
    pub bits: i64,
}

impl FixedActivation {
    /// An output layer's.
    pub const LINEAR: Self =
        Self { form: Form::Identity, limit: I32_MAX, table: Vec::new(), bits: 0 };

    /// The function, if f(c·z) = c·f(z), so that each unit may have its own scale. Its values are
    /// at most `peak`.
    pub(super) fn homogeneous(activation: Activation, peak: i64) -> Option<Self> {
        let form = Form::of(activation).0;
        let Activation::LeakyRelu(slope) = activation else {
            return (!form.has_spline()).then_some(Self { form, limit: peak, ..Self::LINEAR });
        };
        let steepest = slope.abs().max(1.0);
        let bits = 14.0 - steepest.log2().ceil();
        let (limit, gain) = ((peak - 1) as f64 / steepest, (slope * bits.exp2()).round_ties_even());
        Some(Self { form, limit: limit as i64, table: vec![gain as i64], bits: bits as i64 })
    }

    /// A curved function, and the real size of one step of z and of its value. A step of z is at
    /// least `finest`. Values are at most `peak` steps, and right for z up to `reach`.
    pub(super) fn tabulated(
        activation: Activation,
        mut finest: f64,
        reach: f64,
        peak: i64,
    ) -> (Self, f64, f64) {
        let (form, spacing, size) = Form::of(activation);
        let at = |knot: f64| curve(activation, spacing * knot);
        let largest = |values: &[f64]| values.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        if form.grows_above() {
            // A coefficient is at most 1.5 times the curve's height, or a step if those are coarse.
            let heights: Vec<f64> = (-2..size as i32).map(|knot| at(knot.into())).collect();
            finest = finest.max((reach + 1.5 * largest(&heights)) / (peak - 4) as f64);
        }
        let bits = (spacing / finest).log2().floor().min(MOST_BITS as f64);
        let z_step = spacing / bits.exp2();
        let coefficients: Vec<f64> = if bits < 0.0 {
            // The steps are wider than the bend, so only the curve's limit is left.
            let far = curve(activation, 50.0);
            vec![if form == Form::Odd { -far } else { far }, far, far, far]
        } else {
            // The quasi-interpolant c = f − f″·h²/8, at knots half a span before each span.
            let knots = (0..size).map(|index| index as f64 - 0.5);
            knots.map(|knot| (10.0 * at(knot) - at(knot - 1.0) - at(knot + 1.0)) / 8.0).collect()
        };
        let own_step = largest(&coefficients).max(0.5) / (peak - 2) as f64;
        let step = if form.grows_above() { z_step } else { own_step };
        let table: Vec<i64> =
            coefficients.iter().map(|c| (c / step).round_ties_even() as i64).collect();
        let highest = table.iter().copied().fold(0, i64::max);
        let limit = if form.grows_above() { peak - highest - 1 } else { I32_MAX };
        (Self { form, limit, table, bits: bits.max(0.0) as i64 }, z_step, step)
    }

    /// Fails unless every index and product of [`Self::at`] stays in range.
    pub(super) fn check(&self) -> Result<()> {
        let (size, is_leaky) = (self.table.len(), self.form == Form::Leaky);
        let fits = if self.form.has_spline() {
            (3..=1024).contains(&size)
                && (0..=MOST_BITS).contains(&self.bits)
                && (self.form != Form::Periodic || (size - 2).is_power_of_two())
        } else {
            size == usize::from(is_leaky) && (0..=15).contains(&self.bits)
        };
        let limits = 1..=if is_leaky { I16_MAX } else { I32_MAX };
        let is_small = |entry: &i64| (1 - I16_MAX..I16_MAX).contains(entry);
        if fits && limits.contains(&self.limit) && self.table.iter().all(is_small) {
            return Ok(());
        }
        let form = self.form.name();
        Err(Error::Invalid(format!("a {form} activation's table, bits or limit are out of range")))
    }

    pub(super) fn at(&self, z: i64) -> i64 {
        let z = self.clipped(z);
        match self.form {
            Form::Relu => z.max(0),
            Form::Leaky if z < 0 => (z * self.table[0] + ((1 << self.bits) >> 1)) >> self.bits,
            Form::Odd if z < 0 => -self.spline(-z),
            Form::Odd => self.spline(z),
            Form::Ramp => z.max(0) + self.spline(z.abs()),
            Form::Tail if z < 0 => self.spline(-z),
            Form::Periodic => self.spline(z & self.end()),
            Form::Identity | Form::Leaky | Form::Tail => z,
        }
    }

    /// Bounds on the value, for any z between these.
    pub(super) fn bounds(&self, (low, high): (i64, i64)) -> (i64, i64) {
        if !self.form.has_spline() {
            // The extremes lie at an end, or at the kink.
            let [a, b, c] = [low, high, 0.clamp(low, high)].map(|z| self.at(z));
            return (a.min(b).min(c), a.max(b).max(c));
        }
        // A B-spline stays among its coefficients, but for rounding.
        let least = self.table.iter().copied().fold(0, i64::min) - 1;
        let most = self.table.iter().copied().fold(0, i64::max) + 1;
        match self.form {
            Form::Odd => (least.min(-most), most.max(-least)),
            Form::Periodic => (least, most),
            _ => (least, most + self.clipped(high).max(0)),
        }
    }

    fn clipped(&self, z: i64) -> i64 {
        let end = |grows| if grows { self.limit } else { I32_MAX };
        z.clamp(-end(self.form.grows_below()), end(self.form.grows_above()))
    }

    /// The spline is constant from here on.
    fn end(&self) -> i64 {
        ((self.table.len() as i64 - 2) << self.bits) - 1
    }

    /// `(c₀ + c₁)/2 + u·(c₁ − c₀) + u²·(c₀ − 2c₁ + c₂)/2`, at the share u of a span.
    fn spline(&self, t: i64) -> i64 {
        let t = t.min(self.end());
        let (span, u) = ((t >> self.bits) as usize, t & ((1 << self.bits) - 1));
        let [c0, c1, c2] = [0, 1, 2].map(|k| self.table[span + k]);
        let slope = 2 * (c1 - c0) + ((u * (c0 - 2 * c1 + c2)) >> self.bits);
        (c0 + c1 + 1 + ((u * slope) >> self.bits)) >> 1
    }
}

/// What the spline follows, continued smoothly below 0. The logistic function's ½ is left to the
/// next layer's bias.
fn curve(activation: Activation, t: f64) -> f64 {
    let f = |h: f64| {
        let mut value = Array2::zeros((1, 1));
        activation.apply(&Array2::from_elem((1, 1), h), &mut value);
        value[[0, 0]]
    };
    match activation {
        Activation::Elu(alpha) => alpha * (-t).exp_m1(),
        Activation::Logistic => f(t) - 0.5,
        // f(z) − f(−z) = z.
        _ if Form::of(activation).0 == Form::Ramp => f(-t),
        _ => f(t),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::testing::random;

    #[test]
    fn each_spline_follows_its_function() {
        let logistic = |h: f64| 1.0 / (1.0 + (-h).exp());
        let gelu = |h: f64| h * (1.0 + libm::erf(h / 2f64.sqrt())) / 2.0;
        let gate = |h: f64| ((2.0 / PI).sqrt() * (h + 0.044715 * h.powi(3))).tanh();
        let cases: [(Activation, &dyn Fn(f64) -> f64); 8] = [
            (Activation::Tanh, &f64::tanh),
            (Activation::Logistic, &|h| logistic(h) - 0.5),
            (Activation::Gelu, &gelu),
            (Activation::GeluTanh, &|h| h * (1.0 + gate(h)) / 2.0),
            (Activation::Silu, &|h| h * logistic(h)),
            (Activation::Softplus, &|h| h.exp().ln_1p()),
            (Activation::Elu(1.0), &|h| if h < 0.0 { h.exp_m1() } else { h }),
            (Activation::Sine, &f64::sin),
        ];
        for (activation, exact) in cases {
            let (f, z_step, step) = FixedActivation::tabulated(activation, 1e-9, 0.0, I16_MAX);
            f.check().unwrap();
            let far = (20.0 / z_step) as i64;
            for z in (-far..far.min(f.limit)).step_by(7) {
                let error = f.at(z) as f64 * step - exact(z as f64 * z_step);
                assert!(error.abs() < 2.5e-4, "{activation} is off by {error} at {z}");
            }
        }
    }

    #[test]
    fn a_spline_stays_within_its_bounds_whatever_its_table() {
        for form in Form::ALL.into_iter().filter(|form| form.has_spline()) {
            for bits in [0, 1, 5, 12] {
                let pick = |x: &f64| [-32766, -1, 0, 5, 32766][(2.5 * (x + 1.0)) as usize];
                let table = random(1, 6, bits as u64).iter().map(pick).collect();
                let f = FixedActivation { form, limit: 999, table, bits };
                for z in -20_000..20_000 {
                    let (low, high) = f.bounds((z, z));
                    assert!((low..=high).contains(&f.at(z)));
                }
            }
        }
    }
}
