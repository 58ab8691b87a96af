//! The arithmetic behind Throng, free of any tensor library.
//!
//! Depend on `throng`, which re-exports what is meant for users. Everything else here serves that
//! crate alone and may change in any version.

pub mod random;
pub mod shuffle;
