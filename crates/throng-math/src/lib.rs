//! The arithmetic behind Throng, free of any tensor library.
//!
//! Depend on `throng`, which re-exports what is meant for users. Everything else here serves that
//! crate alone and may change in any version.

/// Defines methods that are one expression each and always inlined, as SIMD code needs.
macro_rules! methods {
    ($($name:ident($($argument:tt)*) -> $result:ty = $body:expr;)*) => {
        $(#[inline(always)]
        fn $name($($argument)*) -> $result {
            $body
        })*
    };
}

pub mod batches;
pub mod lanes;
pub mod mesh;
pub mod orbits;
pub mod pairs;
pub mod program;
mod race;
pub mod random;
pub mod real;
pub mod rows;
pub mod samples;
pub mod shuffle;
pub mod steps;
