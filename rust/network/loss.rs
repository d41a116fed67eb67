//! What a network's outputs mean, and the error that goes with each meaning.

use std::str::FromStr;

use ndarray::ArrayRef2;

use super::activation::logistic;
use crate::Error;
use crate::numerics::{Real, row, row_mut, softplus, vectorized};

/// An error function with its matching link. For each, the slope of the error with respect to
/// an output is `link(output) − target`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Values, with the error ½‖output − target‖².
    Squared,
    /// One logit for each yes-or-no label, with the sum of their log-losses.
    Logistic,
    /// One logit for each class, with the log-loss.
    Softmax,
}

impl FromStr for Loss {
    type Err = Error;

    /// From the name of the link.
    fn from_str(link: &str) -> Result<Self, Error> {
        match link {
            "identity" => Ok(Self::Squared),
            "logistic" | "multilabel" => Ok(Self::Logistic),
            "softmax" => Ok(Self::Softmax),
            _ => Err(Error::Invalid(format!("unknown output {link:?}"))),
        }
    }
}

impl Loss {
    /// Turns an (outputs, rows) panel into predictions: probabilities, for logits.
    pub fn link<T: Real>(self, outputs: &mut ArrayRef2<T>) {
        match self {
            Self::Squared => {}
            Self::Logistic => vectorized(
                #[inline(always)]
                |fused| {
                    for label in 0..outputs.nrows() {
                        for h in row_mut(outputs, label) {
                            *h = logistic(*h, fused);
                        }
                    }
                },
            ),
            Self::Softmax => drop(softmax(outputs)),
        }
    }

    /// As [`Self::link`] for logits. Returns each row's log-normaliser, which is its log-loss plus
    /// `Σ target·logit`.
    pub fn normalize<T: Real>(self, logits: &mut ArrayRef2<T>) -> Vec<f64> {
        if self == Self::Softmax {
            let (largest, sums) = softmax(logits);
            return largest
                .into_iter()
                .zip(sums)
                .map(|(largest, sum)| largest.widen() + sum.widen().ln())
                .collect();
        }
        let mut normalisers = vec![0.0; logits.ncols()];
        vectorized(
            #[inline(always)]
            |fused| {
                for label in 0..logits.nrows() {
                    for (normaliser, &h) in normalisers.iter_mut().zip(row(logits, label)) {
                        *normaliser += softplus(h, fused).widen();
                    }
                }
            },
        );
        self.link(logits);
        normalisers
    }

    /// Each row's error, from (outputs, rows) panels. `factors` weighs the squared error of each
    /// output; its first entry weighs a log-loss.
    pub fn row_errors<T: Real>(
        self,
        outputs: &ArrayRef2<T>,
        targets: &ArrayRef2<T>,
        factors: &[f64],
        errors: &mut [f64],
    ) {
        errors.fill(0.0);
        let normalisers = (self == Self::Softmax).then(|| {
            let (largest, sums) = softmax(&mut outputs.to_owned());
            let logarithm = |(largest, sum): (T, T)| largest.widen() + sum.widen().ln();
            largest.into_iter().zip(sums).map(logarithm).collect::<Vec<_>>()
        });
        vectorized(
            #[inline(always)]
            |fused| {
                for output in 0..outputs.nrows() {
                    let pairs = row(outputs, output).iter().zip(row(targets, output));
                    let rows = errors.iter_mut().zip(pairs.map(|(h, t)| (h.widen(), t.widen())));
                    let factor = factors[if self == Self::Squared { output } else { 0 }];
                    if let Some(normalisers) = &normalisers {
                        for ((error, (h, target)), normaliser) in rows.zip(normalisers) {
                            *error += factor * target * (normaliser - h);
                        }
                    } else if self == Self::Squared {
                        for (error, (h, target)) in rows {
                            *error += factor * 0.5 * (h - target) * (h - target);
                        }
                    } else {
                        for (error, (h, target)) in rows {
                            *error += factor * (softplus(h, fused) - target * h);
                        }
                    }
                }
            },
        );
    }
}

/// Normalises each column in place; returns its largest logit m and `Σ exp(logit − m)`.
fn softmax<T: Real>(logits: &mut ArrayRef2<T>) -> (Vec<T>, Vec<T>) {
    let (classes, rows) = logits.dim();
    let (mut largest, mut sums) = (vec![T::neg_infinity(); rows], vec![T::zero(); rows]);
    vectorized(
        #[inline(always)]
        |fused| {
            for class in 0..classes {
                for (largest, &logit) in largest.iter_mut().zip(row(logits, class)) {
                    *largest = largest.max(logit);
                }
            }
            for class in 0..classes {
                let columns = largest.iter().zip(&mut sums);
                for (value, (&largest, sum)) in row_mut(logits, class).iter_mut().zip(columns) {
                    *value = (*value - largest).fast_exp(fused);
                    *sum += *value;
                }
            }
            for class in 0..classes {
                row_mut(logits, class)
                    .iter_mut()
                    .zip(&sums)
                    .for_each(|(value, &sum)| *value /= sum);
            }
        },
    );
    (largest, sums)
}
