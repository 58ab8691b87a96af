//! The rows, rearranged for the loops.

use crate::lanes::{Aligned, Element};
use crate::pairs::RowSlices;

/// Targets and their results are stored as `[group][column][GROUP]`. Every pack's width divides it.
pub const GROUP: usize = 128;

impl<'a, E: Element> RowSlices<'a, E> {
    /// The rows of one system out of `systems`.
    pub(super) fn system(&self, index: usize, systems: usize) -> Self {
        let part = |all: &'a [E]| &all[all.len() / systems * index..][..all.len() / systems];
        Self { positions: part(self.positions), values: part(self.values), rows: self.rows }
    }

    /// The positions and the values if any, each with its first column and its width.
    pub(super) fn parts(
        &self,
        dimension: usize,
        width: usize,
    ) -> impl Iterator<Item = (&'a [E], usize, usize)> {
        [(self.positions, 0, dimension), (self.values, dimension, width - dimension)]
            .into_iter()
            .filter(|part| part.2 > 0)
    }

    /// Copies each number to the index that `place` gives its row and column.
    fn scatter(
        &self,
        dimension: usize,
        width: usize,
        length: usize,
        place: impl Fn(usize, usize) -> usize,
    ) -> Aligned<E> {
        let mut packed = Aligned::zeros(length);
        let to = &mut *packed;
        for (part, first, columns) in self.parts(dimension, width) {
            for row in 0..self.rows {
                for column in 0..columns {
                    to[place(row, first + column)] = part[row * columns + column];
                }
            }
        }
        packed
    }

    /// As targets. The lanes after the last row hold zeros, and their results are never read.
    pub(super) fn grouped(&self, dimension: usize, width: usize) -> Aligned<E> {
        self.scatter(dimension, width, self.rows.next_multiple_of(GROUP) * width, |row, column| {
            grouped_index(row, column, width)
        })
    }

    /// As sources: whole rows, one after another.
    pub(super) fn interleaved(&self, dimension: usize, width: usize) -> Aligned<E> {
        self.scatter(dimension, width, self.rows * width, |row, column| row * width + column)
    }
}

/// Where output `column` of `row` lies among grouped results with this many `outputs`.
#[inline(always)]
pub fn grouped_index(row: usize, column: usize, outputs: usize) -> usize {
    (row / GROUP * outputs + column) * GROUP + row % GROUP
}
