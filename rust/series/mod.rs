//! Networks on lagged signals, which may run on their own earlier outputs (NARX models).
//!
//! A *channel* is an input signal or, counted after those, an output. A *term* is one channel at
//! one lag. Training minimises the error of the simulation itself, by Levenberg–Marquardt.

mod error;
mod network;
mod simulation;
mod surgeon;
#[cfg(test)]
mod tests;
mod training;

pub use error::{Quadratic, Scoring};
pub use network::{Arithmetic, Feedback, Recurrent};
pub use simulation::{Piece, Record};
pub use surgeon::{Removal, remove};
pub use training::train;
