//! The crate's one error type.

/// Why a computation gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument cannot be used; the text names it and the remedy.
    #[error("{0}")]
    Invalid(String),
    /// The arithmetic overflowed or a factorisation broke down.
    #[error("{0}")]
    Numerical(String),
    /// A buffer could not be reserved.
    #[error("not enough memory: {:.1} GB are needed; {remedy}", bytes / 1e9)]
    OutOfMemory {
        /// The size of the request.
        bytes: f64,
        /// What the user can lower.
        remedy: &'static str,
    },
    /// The caller asked the job to stop.
    #[error("interrupted")]
    Interrupted,
}

/// A value, or the reason that there is none.
pub type Result<T> = std::result::Result<T, Error>;
