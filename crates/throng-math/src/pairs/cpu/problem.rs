//! What the loops are given: a term with its settings, and one tile of its pairs.

use std::ops::Range;

use super::wide::Wide;
use crate::lanes::Isa;
use crate::pairs::Layout;
use crate::program::Trace;

/// A term, ready to be reduced.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The instruction set to use.
    pub isa: Isa,
    /// What the rows hold.
    pub layout: Layout,
    /// The term's program.
    pub trace: &'a Trace,
    /// The term's compiled loops, if they are to be used. See [`Form`](super::Form).
    pub compiled: Option<&'a dyn Compiled>,
    /// The parameters.
    pub parameters: &'a [f64],
    /// The number of independent systems.
    pub systems: usize,
    /// Whether to drop the pairs of equal index.
    pub skip_self: bool,
}

/// The compiled loops of a term, behind `dyn` so that the code around them is compiled once.
pub trait Compiled: Send + Sync {
    /// Tells terms of different types apart.
    fn id(&self) -> &'static str;
    /// Whether there are loops for this layout and number of outputs.
    fn covers(&self, layout: Layout, outputs: usize) -> bool;
    /// Runs a tile in f32.
    fn single(&self, tile: &mut Tile<'_, f32>);
    /// Runs a tile in f64.
    fn double(&self, tile: &mut Tile<'_, f64>);
}

/// Some targets, some sources, and what to do with their pairs.
pub struct Tile<'a, E> {
    pub(super) problem: &'a Problem<'a>,
    /// The program in two parts, if the rows are wide.
    pub(super) wide: Option<&'a Wide>,
    pub(super) outputs: usize,
    /// The groups that hold `target_rows`, which start at a group's edge.
    pub(super) targets: &'a [E],
    pub(super) target_rows: Range<usize>,
    /// All sources, of which the tile takes `source_rows`.
    pub(super) sources: &'a [E],
    pub(super) source_rows: Range<usize>,
    pub(super) fold: Fold<'a, E>,
}

pub(super) enum Fold<'a, E> {
    /// Adds to the targets' grouped totals.
    Sum(&'a mut [f64]),
    /// Adds to the sources' totals too. The targets fill their groups, and are not among the sources.
    Mutual(&'a mut [f64], &'a mut [f64]),
    /// Keeps each target's smallest values in order, with their sources: `[targets, k]` each.
    Smallest { k: usize, values: &'a mut [E], indices: &'a mut [u32] },
}
