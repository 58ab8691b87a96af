//! The file formats behind Throng, free of any tensor library.
//!
//! Depend on `throng`, which re-exports what is meant for users. Everything else here serves that
//! crate alone and may change in any version.

pub mod array;
mod atomic;
pub mod bodies;
pub mod checkpoint;
mod error;
mod foreign;
#[cfg(feature = "pictures")]
pub mod picture;
mod table;
mod text;
pub mod trajectory;

pub use atomic::AtomicFile;
pub use error::FileError;
