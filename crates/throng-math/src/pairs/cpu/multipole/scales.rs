//! How large the sum is about each cell of targets, which is what its errors are held against.

use rayon::prelude::*;

use super::remainders::Remainders;
use super::sources::Sources;
use super::tree::{Cell, TARGETS, Tree, square};
use crate::lanes::Element;

/// A rough size of the sums in a cell.
#[derive(Clone, Copy, Default)]
pub(super) struct Scale {
    /// The least in any part of the cell.
    pub size: f64,
    /// A sum that cancels counts as no smaller than this.
    pub floor: f64,
}

/// The scale of each cell, down to those that are one pack.
pub(super) struct Scales<'a> {
    cells: &'a [Cell],
    packs: Vec<usize>,
    pub all: Vec<Scale>,
}

impl<'a> Scales<'a> {
    pub(super) fn estimate<E: Element>(
        targets: &'a Tree<E>,
        sources: &Sources<'_, E>,
        remainders: &Remainders,
        rank: usize,
    ) -> Self {
        let (cells, packs) = (&targets.cells, targets.packs());
        let rough =
            |stack: &mut Vec<u32>, &at: &usize| rough(&cells[at], sources, remainders, rank, stack);
        let found: Vec<_> = packs.par_iter().with_min_len(32).map_init(Vec::new, rough).collect();
        let mut all = vec![Scale::default(); cells.len()];
        packs.iter().zip(found).for_each(|(&at, scale)| all[at] = scale);
        let mut scales = Self { cells, packs, all };
        scales.lower(std::iter::empty());
        scales
    }

    pub(super) fn of_pack(&self, pack: usize) -> Scale {
        self.all[self.packs[pack]]
    }

    /// Divides the size of each pack by its own of `factors`, and gives each larger cell the least in it.
    pub(super) fn lower(&mut self, factors: impl Iterator<Item = f64>) {
        self.packs.iter().zip(factors).for_each(|(&at, factor)| self.all[at].size /= factor);
        for (at, cell) in self.cells.iter().enumerate().rev() {
            if cell.count as usize > TARGETS {
                self.all[at].size =
                    self.all[at + 1].size.min(self.all[at + cell.second as usize].size);
            }
        }
    }
}

/// The sum at the centre of `target` over wide cells, none of which counts as nearer than its size.
fn rough<E: Element>(
    target: &Cell,
    sources: &Sources<'_, E>,
    remainders: &Remainders,
    rank: usize,
    stack: &mut Vec<u32>,
) -> Scale {
    let (mut sum, mut squares) = ([0.0; 3], 0.0);
    stack.push(0);
    while let Some(source) = stack.pop() {
        let (cell, weight) = sources.get(source);
        let (offset, sizes) =
            (target.from(cell.centre), [target.radius.powi(2), cell.radius.powi(2)]);
        let reach = square(offset).max(sizes[0]);
        if cell.second > 0 && sizes[1] > reach {
            stack.extend([source + 1, source + cell.second]);
        } else if reach > 0.0 {
            let reach =
                (square(offset).sqrt() + 0.3 * target.radius).powi(2).max(reach).max(sizes[1])
                    + target.softening
                    + cell.softening;
            let value = remainders.value(reach);
            let way =
                if rank == 0 { [1.0, 0.0, 0.0] } else { offset.map(|way| way / reach.sqrt()) };
            (0..3).for_each(|axis| sum[axis] += weight.net * value * way[axis]);
            squares += weight.squares * value * value;
        }
    }
    // With random signs, the sum would be the root of the squares, and some targets' far less.
    let [size, floor] = [
        (square(sum) - squares).max(0.0) + 0.1 * squares,
        if rank == 0 { 1e-2 } else { 1e-4 } * squares,
    ]
    .map(|x| if x.is_finite() { x.sqrt() } else { 0.0 });
    Scale { size, floor }
}
