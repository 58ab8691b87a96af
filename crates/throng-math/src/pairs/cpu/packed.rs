//! The rows, rearranged for the loops.

use super::Table;
use crate::lanes::Element;

/// Targets and their results are stored as `[group][column][GROUP]`. Every pack's width divides it.
pub const GROUP: usize = 128;
/// How far past the start of a source's row, or of its extras, a compiled loop may read.
pub const WINDOW: usize = 12;

impl<'a, E: Element> Table<'a, E> {
    /// The rows of one system out of `systems`.
    pub(super) fn system(&self, index: usize, systems: usize) -> Self {
        let part = |all: &'a [E]| &all[all.len() / systems * index..][..all.len() / systems];
        Self { positions: part(self.positions), values: part(self.values), rows: self.rows }
    }

    /// The positions and the values, each with its first column and its width.
    pub(super) fn parts(&self, dimension: usize, width: usize) -> [(&'a [E], usize, usize); 2] {
        [(self.positions, 0, dimension), (self.values, dimension, width - dimension)]
    }

    /// As targets. The lanes after the last row hold zeros, and their results are never read.
    pub(super) fn grouped(&self, dimension: usize, width: usize) -> Vec<E> {
        let mut packed = vec![E::default(); self.rows.next_multiple_of(GROUP) * width];
        for (part, first, columns) in
            self.parts(dimension, width).into_iter().filter(|part| part.2 > 0)
        {
            for (group, rows) in
                packed.chunks_exact_mut(GROUP * width).zip(part.chunks(GROUP * columns))
            {
                for (column, lanes) in
                    group[first * GROUP..].chunks_exact_mut(GROUP).take(columns).enumerate()
                {
                    lanes
                        .iter_mut()
                        .zip(rows.chunks_exact(columns))
                        .for_each(|(lane, row)| *lane = row[column]);
                }
            }
        }
        packed
    }

    /// As sources: whole rows, one after another.
    pub(super) fn interleaved(&self, dimension: usize, width: usize) -> Vec<E> {
        let mut packed = vec![E::default(); self.rows * width + WINDOW];
        for (part, first, columns) in self.parts(dimension, width) {
            for column in 0..columns {
                for (to, row) in packed.chunks_exact_mut(width).zip(part.chunks_exact(columns)) {
                    to[first + column] = row[column];
                }
            }
        }
        packed
    }
}

/// Where output `column` of `row` lies among grouped results with this many `outputs`.
#[inline(always)]
pub fn grouped_index(row: usize, column: usize, outputs: usize) -> usize {
    (row / GROUP * outputs + column) * GROUP + row % GROUP
}
