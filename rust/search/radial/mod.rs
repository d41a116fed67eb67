//! What radial basis function networks need besides the search.

mod evidence;
mod kmeans;
mod logistic;
mod refine;

pub use evidence::Shape;
pub use kmeans::kmeans;
pub use logistic::fit_logits;
pub use refine::{Refined, Refinement, refine};
