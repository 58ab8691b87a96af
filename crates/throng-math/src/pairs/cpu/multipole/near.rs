//! The pairs that are summed one by one, in the ordinary fused loops.

use std::ops::Range;

use rayon::prelude::*;

use super::super::packed::GROUP;
use super::super::probe::Form;
use super::super::problem::{Fold, Problem, Tile};
use super::tree::{Cell, Tree};
use crate::lanes::Aligned;
use crate::program::Side;

/// One pack of targets and its sources.
pub(super) struct Near<'a, E> {
    problem: &'a Problem<'a>,
    targets: Aligned<E>,
    count: usize,
    /// If the targets are among the sources, they come first.
    sources: Vec<E>,
    /// Where sources have no weights: the rows that stand for many, and for how many.
    heaps: Vec<(Vec<E>, f64)>,
    totals: Vec<f64>,
}

impl<'a, E: Form> Near<'a, E> {
    pub(super) fn new(problem: &'a Problem<'a>) -> Self {
        let targets = Aligned::zeros(GROUP * problem.layout.widths()[0]);
        let totals = vec![0.0; GROUP * problem.trace.program.outputs(Side::Target)];
        Self { problem, targets, count: 0, sources: Vec::new(), heaps: Vec::new(), totals }
    }

    /// Takes these sorted `rows` as the targets.
    pub(super) fn start(&mut self, tree: &Tree<E>, rows: impl ExactSizeIterator<Item = usize>) {
        self.count = rows.len();
        self.sources.clear();
        for (lane, row) in rows.map(|row| tree.row(row)).enumerate() {
            self.targets
                .chunks_exact_mut(GROUP)
                .zip(row)
                .for_each(|(column, &value)| column[lane] = value);
            if self.problem.skip_self {
                self.sources.extend(row.iter().copied());
            }
        }
    }

    /// Adds the sources in `cell`. If they are all alike, they are one source of this `weight`.
    #[inline(always)]
    pub(super) fn add(&mut self, tree: &Tree<E>, cell: &Cell, weight: f64) {
        let Range { start, end } = cell.rows();
        if cell.count > 1 && cell.is_point() && !tree.weighted {
            self.heaps.push((tree.row(start).to_vec(), weight));
        } else if cell.count > 1 && cell.is_point() {
            self.sources.extend(&tree.row(start)[..tree.width - 1]);
            self.sources.push(E::narrow(weight));
        } else {
            self.sources.extend_from_slice(&tree.rows[start * tree.width..end * tree.width]);
        }
    }

    fn run(&self, problem: &Problem<'_>, sources: &[E], totals: &mut [f64]) {
        let (outputs, source_rows) =
            (totals.len() / GROUP, 0..sources.len() / problem.layout.widths()[1]);
        let (targets, target_rows, fold) = (&self.targets, 0..self.count, Fold::Sum(totals));
        Tile { problem, wide: None, outputs, targets, target_rows, sources, source_rows, fold }
            .run();
    }

    /// The sums so far, with their entries [`GROUP`] apart.
    pub(super) fn sum(&mut self) -> &mut [f64] {
        let mut totals = std::mem::take(&mut self.totals);
        totals.fill(0.0);
        self.run(self.problem, &self.sources, &mut totals);
        for (row, count) in std::mem::take(&mut self.heaps) {
            let mut one = vec![0.0; totals.len()];
            self.run(&Problem { skip_self: false, ..*self.problem }, &row, &mut one);
            totals.iter_mut().zip(one).for_each(|(total, one)| *total += count * one);
        }
        self.totals = totals;
        &mut self.totals
    }

    /// The sums over all `sources` of these `rows`, which ascend.
    pub(super) fn exactly(mut self, [targets, sources]: [&Tree<E>; 2], rows: &[usize]) -> Vec<f64> {
        self.start(targets, rows.iter().copied());
        let (own, apart) = (self.sum().to_vec(), Problem { skip_self: false, ..*self.problem });
        let (all, gap) = (sources.order.len(), usize::from(self.problem.skip_self));
        let cuts =
            if gap == 1 { rows.to_vec() } else { (1..16).map(|part| part * all / 16).collect() };
        let between = |at: usize| {
            let start = at.checked_sub(1).map_or(0, |before| cuts[before] + gap);
            let (end, mut totals) = (cuts.get(at).copied().unwrap_or(all), vec![0.0; own.len()]);
            self.run(
                &apart,
                &sources.rows[start * sources.width..end * sources.width],
                &mut totals,
            );
            totals
        };
        let parts: Vec<_> = (0..=cuts.len()).into_par_iter().map(between).collect();
        (0..own.len()).map(|at| parts.iter().fold(own[at], |sum, part| sum + part[at])).collect()
    }
}
