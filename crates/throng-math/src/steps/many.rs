//! The force on bodies that are too many for one chunk: the tiled sums, on rows in order.

use std::ops::Range;

use super::{Census, Pull, Seating};
use crate::lanes::{self, Isa};
use crate::pairs::cpu::{self, Form, Problem};
use crate::pairs::{Layout, RowSlices};

/// A [`Pull`] with its values and own factors by slot.
struct Seated<E> {
    pull: Pull,
    values: [Vec<E>; 2],
    own: Option<Vec<E>>,
}

/// The force on bodies that are seated together, the massive ones first.
pub(super) struct Many<E> {
    isa: Isa,
    pulls: Vec<Seated<E>>,
    systems: usize,
    each: usize,
    massive: usize,
}

impl<E: Form> Many<E> {
    pub(super) fn new(isa: Isa, pulls: Vec<Pull>, census: &Census<'_>, seating: &Seating) -> Self {
        let seated = |values: Vec<f64>| {
            let values: Vec<E> = values.into_iter().map(E::narrow).collect();
            seating.seated(&values, values.len() / census.bodies())
        };
        let pulls = pulls.into_iter().map(|mut pull| {
            let (values, own) = (std::mem::take(&mut pull.values), pull.own_factors.take());
            Seated { pull, values: values.map(seated), own: own.map(seated) }
        });
        let Census { systems, each, massive, .. } = *census;
        Self { isa, pulls: pulls.collect(), systems, each, massive }
    }

    /// Sets the accelerations, and gives whether the positions were in reach.
    pub(super) fn evaluate(&self, positions: &[E], to: &mut [E]) -> bool {
        let (mut in_range, bodies) = (true, self.systems * self.each);
        to.fill(E::default());
        for Seated { pull, values, own } in &self.pulls {
            let (dimension, mut shrunk) = (pull.layout.dimension, Vec::new());
            let mut positions = &positions[..bodies * dimension];
            if !pull.shrink.is_empty() {
                shrunk.extend_from_slice(positions);
                multiply(&mut shrunk, &pull.shrink);
                positions = &shrunk;
            }
            in_range &=
                pull.reach.is_infinite() || lanes::magnitude(self.isa, positions) <= pull.reach;
            let table = |side: usize, rows: Range<usize>| {
                let width = values[side].len() / bodies;
                RowSlices {
                    positions: &positions[rows.start * dimension..rows.end * dimension],
                    values: &values[side][rows.start * width..rows.end * width],
                    rows: rows.len() / self.systems,
                }
            };
            let sources = if pull.from_massive { self.systems * self.massive } else { bodies };
            for targets in [0..sources, sources..bodies].into_iter().filter(|rows| !rows.is_empty())
            {
                let within = targets.start == 0;
                let problem = Problem {
                    isa: self.isa,
                    layout: Layout { mutual: pull.layout.mutual && within, ..pull.layout },
                    trace: &pull.trace,
                    compiled: Some(&*pull.term),
                    parameters: &pull.parameters,
                    systems: self.systems,
                    skip_self: within,
                };
                let tables = [table(0, targets.clone()), table(1, 0..sources)];
                let mut sums = cpu::sum(&E::choose(problem, false), tables);
                multiply(&mut sums, &pull.restore);
                if let Some(own) = own {
                    for (row, &factor) in
                        sums.chunks_exact_mut(dimension).zip(&own[targets.clone()])
                    {
                        row.iter_mut().for_each(|sum| *sum = *sum * factor);
                    }
                }
                let to = &mut to[targets.start * dimension..];
                to.iter_mut().zip(sums).for_each(|(total, sum)| *total = *total + sum);
            }
        }
        in_range
    }
}

fn multiply<E: Form>(values: &mut [E], factors: &[f64]) {
    for factor in factors.iter().copied().map(E::narrow) {
        values.iter_mut().for_each(|value| *value = *value * factor);
    }
}
