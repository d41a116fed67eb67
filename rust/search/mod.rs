//! The subset search: which columns of a design matrix Φ approximate the targets best.
//!
//! There is one search. RBF centres, SAOCIF's random units and a trained layer's units are
//! sources of [`Columns`] for it; a [`Strategy`] moves through subsets, and a [`Criterion`]
//! scores them. Every move updates an orthogonal basis of the subset, and nothing is refitted.
//!
//! The groups of files below are in the order of their imports.

// The request, the answer, and the sources of columns.
mod design;
mod options;
mod path;
mod source;

// What a subset is made of.
mod cache;
mod entries;
mod explicit;

// A subset, and the scores of its possible moves.
mod scoring;
mod solution;
mod state;

// Sequences of moves.
mod forecast;
mod ridge;
mod strategy;
mod swap;
mod walk;

// Whole searches.
mod elimination;
pub mod saocif;
mod select;
#[cfg(test)]
mod tests;
mod units;

pub use design::Design;
pub use elimination::{Elimination, Listed, Reader, SHORTLIST, choose, eliminate};
pub use options::{Criterion, Options, Strategy};
pub use path::{Path, Record};
pub use select::{Fitted, search, search_and_fit};
pub use source::{Columns, Gram, Rows, Summary};
pub use units::select_units;
