//! Formulas of one row, and the CPU's loops over them. Monte Carlo samples are rows too.

mod bins;
mod block;
pub mod cpu;
mod folds;
mod formula;
mod gradient;
mod interpreter;
mod staging;
#[cfg(test)]
pub(crate) mod tests;
mod traced;
mod worker;

use std::ops::Range;

pub use bins::Bins;
pub use block::Compiled;
pub use folds::Extreme;
pub use formula::{Kernel, MAX_TABLE, OfRow, Row, Rowwise, TestRow};
pub use gradient::{By, Seeds, TableGradient};
pub use traced::{Shape, TracedRow, trace_into, trace_kernel, trace_row};

/// The parts of `rows` that lie in one multiple of `length` each.
pub fn chunks(rows: Range<u64>, length: u64) -> impl Iterator<Item = Range<u64>> {
    (rows.start / length..rows.end.div_ceil(length)).map(move |index| {
        rows.start.max(index * length)..rows.end.min((index + 1).saturating_mul(length))
    })
}
