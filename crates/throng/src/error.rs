//! The one error type of the framework.

use std::fmt;

use crate::{BackendKind, FileError, Precision};

/// The result of anything in Throng that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused or failed. The message names the cause and what to do about it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Shapes or lengths do not fit together.
    #[error("{0}")]
    Shape(String),
    /// A setting or an input has a value that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// Tensors of different precisions met in one operation.
    #[error("{what} is {found} but the other inputs are {expected}; cast them to one precision")]
    #[non_exhaustive]
    MixedPrecision {
        /// The input that differs.
        what: &'static str,
        /// Its precision.
        found: Precision,
        /// The precision of the others.
        expected: Precision,
    },
    /// The backend or the device lacks what the operation needs.
    #[error("{0}")]
    Unsupported(String),
    /// A backend was asked for that is not compiled in, or whose device is absent.
    #[error("the {backend} backend is not available: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The backend.
        backend: BackendKind,
        /// What is missing, and how to get it.
        reason: String,
    },
    /// The problem is past a size limit.
    #[error("{0}")]
    TooLarge(String),
    /// The device reported a failure.
    #[error("the device failed: {0}")]
    Device(String),
    /// A simulation or a force turned infinite or NaN.
    #[error("{message}")]
    #[non_exhaustive]
    NonFiniteBody {
        /// The first body affected, counted from 0.
        body: usize,
        /// The step that failed, counted from 1, if a simulation was stepping.
        step: Option<u64>,
        /// What happened, and when.
        message: String,
    },
    /// An integrand gave infinity or NaN.
    #[error(
        "output {output} of sample {sample} is not finite; guard the integrand with `R::select`, \
         or use f64 if it overflows"
    )]
    #[non_exhaustive]
    NonFiniteSample {
        /// The index of the first such sample.
        sample: u64,
        /// Which of its outputs, counted from 0.
        output: usize,
    },
    /// A saved state does not fit the data, the settings or this version.
    #[error("{0}")]
    State(String),
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] FileError),
    /// Code that the caller supplied, such as a data source, failed.
    #[error(transparent)]
    Custom(#[from] Box<dyn std::error::Error + Send + Sync>),
}

/// Shows the message, because this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
