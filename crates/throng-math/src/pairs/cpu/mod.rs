//! The fused CPU path: SIMD lanes over targets, one source at a time, in tiles over threads.
//!
//! How the work is cut up depends on the sizes alone, so the bits do not depend on the threads.

mod across;
mod compiled;
mod interpreted;
mod listed;
mod packed;
mod probe;
mod schedule;
#[cfg(test)]
mod tests;
mod tile;

pub use compiled::Compiled;
pub use listed::sum_listed;
pub use probe::{Form, is_probed};
pub use schedule::{smallest, sum, sum_both_ways};

use super::Layout;
use crate::lanes::Isa;
use crate::program::Trace;

/// The rows of one side, for every system.
#[derive(Clone, Copy)]
pub struct Table<'a, E> {
    /// `[systems, rows, dimension]`.
    pub positions: &'a [E],
    /// `[systems, rows, values and extras]`.
    pub values: &'a [E],
    /// The number of rows in a system.
    pub rows: usize,
}

/// A term, ready to be reduced.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The instruction set to use.
    pub isa: Isa,
    /// What the rows hold.
    pub layout: Layout,
    /// The term's program.
    pub trace: &'a Trace,
    /// The term's compiled loops, if they are to be used. See [`Form`].
    pub compiled: Option<&'a dyn Compiled>,
    /// The parameters.
    pub parameters: &'a [f64],
    /// The number of independent systems.
    pub systems: usize,
    /// Whether to drop the pairs of equal index.
    pub skip_self: bool,
}
