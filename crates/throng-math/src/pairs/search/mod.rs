//! Exact searches for neighbours, in a k-d tree.
//!
//! A register's worth of nearby targets walks the tree together, a target in each lane. A distance
//! is computed by the very operations of the direct loops, and a cell is skipped only if its bound
//! shows that no lane could take any of its sources. So the results have the direct loops' bits.

mod edges;
mod nearest;
mod order;
mod space;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

pub use edges::Edges;

use super::Distance;
use crate::lanes::{Element, Isa};

/// The points of a search. There is at least one system, target and source.
#[derive(Clone, Copy)]
pub struct Search<'a, E> {
    /// The instruction set to use.
    pub isa: Isa,
    /// The number of independent systems.
    pub systems: usize,
    /// The length of a position.
    pub dimension: usize,
    /// The targets and the sources: `[systems, rows, dimension]` each, with up to 2²⁹ rows.
    pub positions: [&'a [E]; 2],
    /// The sides of a periodic box. An infinite one leaves its axis open.
    pub sides: Option<&'a [f64]>,
    /// Whether the targets are the sources, and pairs of equal index are dropped.
    pub within: bool,
}

/// An element type that can be searched. The methods are not generic, so they are compiled here.
pub trait Searchable: Element {
    /// Each target's `k` least distances in order, and their sources: `[systems, targets, k]` each.
    /// `k` is from 1 to the number of pairs that a target has. An error says what is wrong with
    /// the points.
    fn nearest(
        search: Search<'_, Self>,
        distance: Distance,
        k: usize,
    ) -> Result<(Vec<Self>, Vec<i64>), String>;

    /// The pairs of one system whose squared distance is below `radius2`, or `None` as soon as
    /// there are more than `most`.
    fn edges(search: Search<'_, Self>, radius2: f64, most: usize) -> Result<Option<Edges>, String>;
}

macro_rules! searchable {
    ($($float:ty)*) => {
        $(impl Searchable for $float {
            fn nearest(search: Search<'_, Self>, distance: Distance, k: usize) -> Result<(Vec<Self>, Vec<i64>), String> {
                nearest::find(search, distance, k)
            }

            fn edges(search: Search<'_, Self>, radius2: f64, most: usize) -> Result<Option<Edges>, String> {
                edges::find(search, radius2, most)
            }
        })*
    };
}
searchable!(f32 f64);

impl<E> Search<'_, E> {
    /// The numbers of targets and of sources in a system.
    fn rows(&self) -> [usize; 2] {
        self.positions.map(|all| all.len() / (self.systems * self.dimension))
    }

    /// The positions of one system.
    fn system(&self, index: usize) -> [&[E]; 2] {
        self.positions
            .map(|all| &all[all.len() / self.systems * index..][..all.len() / self.systems])
    }
}
