//! The numerical core of netsieve: it finds the inputs and the neurons that a network needs.
//!
//! This trains a network on three inputs, finds that the last is idle, and removes it by least
//! squares, without training again.
//!
//! ```
//! use ndarray::{Array2, s};
//! use netsieve::network::{Activation, Dataset, Loss, Network};
//! use netsieve::numerics::Job;
//! use netsieve::relevance::PartialRetraining;
//! use netsieve::repair::InputMoments;
//! use netsieve::train::{Settings, train};
//!
//! let x = Array2::from_shape_fn((600, 3), |(i, j)| (i as f64 * [1.0, 1.7, 2.9][j]).sin());
//! let y = Array2::from_shape_fn((600, 1), |(i, _)| x[[i, 0]] + 2.0 * x[[i, 1]].powi(2));
//! let [fitted, unseen] = [0..400, 400..600].map(|rows| Dataset {
//!     inputs: x.slice(s![rows.clone(), ..]),
//!     targets: y.slice(s![rows, ..]),
//!     weights: None,
//!     loss: Loss::Squared,
//! });
//!
//! let job = Job::default();
//! let start = Network::random(&[3, 8, 1], Activation::Tanh, 0)?;
//! let network = train(&start, &fitted, None, &Settings::default(), &job)?.network;
//!
//! let moments = InputMoments::new(&fitted, &job)?;
//! let method = PartialRetraining::new(&network, &fitted, &moments, None)?;
//! let scores = method.score(&[0, 1, 2], &[vec![0], vec![1], vec![2]], &unseen, &job)?;
//! assert!(scores.losses[1].mean > 0.3 && scores.losses[2].mean < 0.01);
//!
//! let small = method.reduce(&[0, 1], &job)?;
//! assert!(small.performance(&unseen, Some(&[0, 1]), &job)?.mean > 0.99);
//! # Ok::<(), netsieve::Error>(())
//! ```
//!
//! Each module imports only from those before it: [`numerics`], [`network`], [`train`], [`search`],
//! [`radial`], [`repair`], [`relevance`], [`fixed`], [`series`], [`saved`], `bindings`. A shape
//! mistake is a bug and asserts; whatever a user can cause is an [`Error`].

#[cfg(feature = "python")]
mod bindings;
mod error;
pub mod fixed;
pub mod network;
#[allow(unsafe_code)]
pub mod numerics;
pub mod radial;
pub mod relevance;
pub mod repair;
pub mod saved;
pub mod search;
pub mod series;
pub mod train;

pub use error::{Error, Result};
