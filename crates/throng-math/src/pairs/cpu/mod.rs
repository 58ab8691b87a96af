//! The fused CPU path: SIMD lanes over targets, one source at a time, in tiles over threads.
//!
//! How the work is cut up depends on the sizes alone, so the bits do not depend on the threads.

mod across;
mod blocked;
mod compiled;
mod interpreted;
mod listed;
mod multipole;
mod packed;
mod probe;
mod problem;
mod schedule;
mod sieve;
#[cfg(test)]
mod tests;
mod threads;
mod tile;
mod wide;
#[cfg(test)]
mod wide_tests;

pub use listed::sum_listed;
pub use multipole::Expansion;
pub use probe::{Form, is_probed};
pub use problem::{Compiled, Problem};
pub use schedule::{smallest, sum, sum_both_ways};
pub use sieve::sieved;
pub use wide::is_blocked;
