//! Formulas over pairs of rows, and their reductions over slices.

pub mod cpu;
mod cutoff;
mod distance;
mod fixed;
mod formula;
pub mod kernels;
pub mod lists;
mod profile;
mod recorded;
mod reverse;
mod scaling;
pub mod search;
mod slices;
pub mod terms;
mod traced;

pub use cutoff::Cutoff;
pub use distance::Distance;
pub(crate) use fixed::Fixed;
pub use fixed::TestPair;
pub use formula::{
    Formula, Interpreted, OfDistance, OfPair, Pair, PairInputs, Pairwise, Radial, Vector,
};
pub(crate) use formula::{Last, nearest_image};
pub use profile::{Profile, Shape};
pub use recorded::Recorded;
pub use reverse::Wanted;
pub use scaling::{Declared, Scaling, Units};
pub use slices::RowSlices;
pub use traced::trace_term;

/// What the rows of a problem hold. Each row is a position, then the values that the formula may
/// read, then the extras of the reduction, such as weights. Arrays list the target's first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The length of a position.
    pub dimension: usize,
    /// The number of values.
    pub values: [usize; 2],
    /// The number of extras.
    pub extras: [usize; 2],
    /// The number of the formula's parameters.
    pub parameters: usize,
    /// Whether the parameters are followed by each side of a periodic box and its reciprocal.
    pub periodic: bool,
    /// Whether the targets are the sources, and the term gives each pair's reaction too.
    pub mutual: bool,
}

impl Layout {
    /// The lengths of a target's row and of a source's.
    pub fn widths(&self) -> [usize; 2] {
        [0, 1].map(|side| self.dimension + self.values[side] + self.extras[side])
    }

    /// Where the square of a cutoff lies: after the parameters and the box.
    pub(crate) fn cutoff_parameter(&self) -> usize {
        self.parameters + if self.periodic { 2 * self.dimension } else { 0 }
    }
}
