//! The numerical core of netsieve.
//!
//! Each module imports only from those before it: [`numerics`], [`network`], [`train`], [`search`],
//! [`radial`], [`repair`], [`relevance`], `bindings`. A shape mistake is a bug and asserts; whatever
//! a user can cause is an [`Error`].

#[cfg(feature = "python")]
mod bindings;
mod error;
pub mod network;
#[allow(unsafe_code)]
pub mod numerics;
pub mod radial;
pub mod relevance;
pub mod repair;
pub mod search;
pub mod train;

pub use error::{Error, Result};
