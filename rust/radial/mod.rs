//! Fitting radial basis function networks: candidate centres, widths and a classifier's outputs.

mod evidence;
mod kmeans;
mod logistic;
mod refine;

pub use evidence::Shape;
pub use kmeans::kmeans;
pub use logistic::fit_logits;
pub use refine::{Refined, Refinement, refine};
