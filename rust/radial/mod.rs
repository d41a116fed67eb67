//! Fitting radial basis function networks: candidate centres, widths, a classifier's outputs, and
//! the Gaussian process that guards a regressor away from its rows.

mod evidence;
mod kmeans;
mod logistic;
mod process;
mod refine;

pub use evidence::Shape;
pub use kmeans::{kmeans, nearest};
pub use logistic::fit_logits;
pub use process::{Process, ProcessFit, fit_process};
pub use refine::{Refined, Refinement, refine};
