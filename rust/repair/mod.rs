//! Repairs a network by least squares after inputs or hidden units have left it.

mod block;
mod family;
mod logits;
mod moments;
mod quick;
mod refit;
mod ridge;
mod substitution;
mod units;

pub use block::{StreamedMoments, Takeover, take_over};
pub use family::{Family, Variant};
pub use logits::{refit_logits, softened_labels};
pub use moments::InputMoments;
pub use refit::Refit;
pub use ridge::Ridge;
pub use substitution::Residuals;
pub use units::UnitPruning;
