//! The numerical core of netsieve.
//!
//! Imports point one way: [`numerics`] ← [`network`] ← [`train`], [`relevance`], [`search`] ←
//! `bindings`. A shape mistake is a bug and asserts; whatever a user can cause is an [`Error`].

#[cfg(feature = "python")]
mod bindings;
mod error;
pub mod network;
pub mod numerics;
pub mod relevance;
pub mod search;
pub mod train;

pub use error::{Error, Result};
