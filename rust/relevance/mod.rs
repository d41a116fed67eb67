//! How much each input and each hidden unit matters, and the network without it.

pub mod methods;
mod moments;
mod partial;
mod repair;
mod roughness;
mod screening;
mod units;

pub use moments::{InputMoments, Residuals};
pub use partial::{PartialRetraining, Scores};
pub use roughness::roughness;
pub use screening::screen_subsets;
pub use units::UnitPruning;
