//! The other methods.
