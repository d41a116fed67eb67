//! How much each input matters: partial retraining, and the other methods of van de Laar, Heskes
//! and Gielen (sections 2.2 and 3).

mod ard;
mod derivative;
mod missing;
mod modification;
mod neighbours;
mod partial;
mod retraining;
mod scores;
mod screening;
mod stand_ins;
mod surgeon;
mod weights;

pub use ard::{Evidence, automatic_relevance};
pub use derivative::absolute_derivatives;
pub use missing::{Imputers, Linear};
pub use modification::{Constant, Modification, Permutation, Translation, losses};
pub use neighbours::{Neighbours, Window};
pub use partial::PartialRetraining;
pub use retraining::compare_ensembles;
pub use scores::Scores;
pub use screening::screen_subsets;
pub use stand_ins::{Dependence, rebuilding_ridge, separable};
pub use surgeon::{Surgeon, cell_damage};
pub use weights::weight_shares;
