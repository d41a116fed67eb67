//! One step of the network: hidden units, and a linear path beside them.

use ndarray::{Array2, ArrayView2};

use crate::numerics::{dot, row};
use crate::{Error, Result};

/// In integers, a hidden unit's 1 is two to this power.
const UNIT_BITS: i64 = 14;
/// No output on integers is larger.
const FARTHEST: i64 = 1 << 29;

/// How an output z comes back as a channel: `clamp(base + gain·(z − top), low, high)`.
#[derive(Clone, Copy, Debug)]
pub struct Feedback {
    /// What z = top gives.
    pub base: f64,
    /// 1 for a value; for a logit, about the slope of its probability.
    pub gain: f64,
    /// The least value. With `high`, it keeps a free run bounded.
    pub low: f64,
    /// The greatest value.
    pub high: f64,
    /// The channel's value before anything is known.
    pub rest: f64,
}

/// The numbers that a step computes with. Each kind is held exactly in `f64`.
#[derive(Clone, Debug)]
pub enum Arithmetic {
    /// `f64`.
    Double,
    /// `f32`, summed in the order of the weights, with the bias first.
    Single,
    /// Each sum is shifted right by its entry here: the units' first, then the outputs'.
    Integer(Vec<u32>),
}

/// `z = output · (x, f(hidden · (x, 1)), 1)` for the terms' values x. The transfer function is
/// `f(t) = t·(3 − t²)/2`, and ±1 beyond ±1: an S like tanh's, which needs no table.
#[derive(Clone, Debug)]
pub struct Recurrent {
    /// Each term's channel and lag.
    pub terms: Vec<(usize, usize)>,
    /// (units, terms + 1), row-major.
    pub hidden: Array2<f64>,
    /// (outputs, terms + units + 1), row-major.
    pub output: Array2<f64>,
    /// One for each output.
    pub feedback: Vec<Feedback>,
    /// Whether `top` is the greatest output, as for a softmax. Otherwise it is 0.
    pub competes: bool,
}

impl Recurrent {
    /// The hidden units.
    pub fn units(&self) -> usize {
        self.hidden.nrows()
    }

    /// The outputs.
    pub fn outputs(&self) -> usize {
        self.output.nrows()
    }

    /// The hidden weights, then the output weights.
    pub fn parameters(&self) -> Vec<f64> {
        self.hidden.iter().chain(&self.output).copied().collect()
    }

    /// The same shape with other parameters.
    pub fn with_parameters(&self, parameters: &[f64]) -> Self {
        let mut network = self.clone();
        let weights = network.hidden.iter_mut().chain(&mut network.output);
        weights.zip(parameters).for_each(|(weight, &value)| *weight = value);
        network
    }

    /// Fails unless the shapes agree with each other, and with so many input signals.
    pub fn check(&self, signals: usize) -> Result<()> {
        let (terms, channels) = (self.terms.len(), signals + self.outputs());
        let is_past =
            |&(channel, lag): &(usize, usize)| channel < signals || (channel < channels && lag > 0);
        let fits = self.hidden.ncols() == terms + 1
            && self.output.ncols() == terms + self.units() + 1
            && self.feedback.len() == self.outputs()
            && self.feedback.iter().all(|own| own.low <= own.high);
        if fits && self.terms.iter().all(is_past) {
            return Ok(());
        }
        Err(Error::Invalid("the network's terms and weights do not agree".into()))
    }

    /// `values` holds the terms, and gets the units after them. `slopes` gets each unit's f′.
    #[inline(always)]
    pub(super) fn step(&self, values: &mut [f64], slopes: &mut [f64], outputs: &mut [f64]) {
        let terms = self.terms.len();
        for (unit, slope) in slopes.iter_mut().enumerate() {
            let weights = row(&self.hidden, unit);
            let t = (dot(&weights[..terms], &values[..terms]) + weights[terms]).clamp(-1.0, 1.0);
            (values[terms + unit], *slope) = (t * (1.5 - 0.5 * t * t), 1.5 - 1.5 * t * t);
        }
        for (index, output) in outputs.iter_mut().enumerate() {
            let (bias, weights) = row(&self.output, index).split_last().expect("a bias");
            *output = dot(weights, values) + bias;
        }
    }

    /// [`Self::step`] as the exported code computes it, in `f32` or on integers.
    pub(super) fn rounded_step(&self, shifts: Option<&[u32]>, values: &mut [f64], z: &mut [f64]) {
        let sum = |matrix: ArrayView2<f64>, index: usize, values: &[f64], shift: usize| {
            let (&bias, weights) = row(&matrix, index).split_last().expect("a bias");
            let pairs = weights.iter().zip(values);
            let Some(shifts) = shifts else {
                return f64::from(pairs.fold(bias as f32, |s, (&w, &x)| s + w as f32 * x as f32));
            };
            let total = pairs.fold(bias as i64, |s, (&w, &x)| s + w as i64 * x as i64);
            (total >> shifts[shift]).clamp(-FARTHEST, FARTHEST) as f64
        };
        for unit in 0..self.units() {
            let h = sum(self.hidden.view(), unit, values, unit);
            values[self.terms.len() + unit] = if shifts.is_some() {
                let (one, half) = (1 << UNIT_BITS, 1 << (UNIT_BITS - 1));
                let t = (h as i64).clamp(-one, one);
                ((t * (3 * one - ((t * t + half) >> UNIT_BITS)) + one) >> (UNIT_BITS + 1)) as f64
            } else {
                let t = (h as f32).clamp(-1.0, 1.0);
                f64::from(t * (1.5 - 0.5 * t * t))
            };
        }
        for (index, output) in z.iter_mut().enumerate() {
            *output = sum(self.output.view(), index, values, self.units() + index);
        }
    }

    /// The output that the others are measured from, if they compete.
    #[inline(always)]
    pub(super) fn leader(&self, outputs: &[f64]) -> Option<usize> {
        let lead = |best: usize, at: usize| if outputs[at] > outputs[best] { at } else { best };
        self.competes.then(|| (0..outputs.len()).fold(0, lead))
    }
}
