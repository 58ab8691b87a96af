//! Cutting a problem into tiles, and spreading them over threads.

use std::ops::Range;

use super::across;
use super::packed::{GROUP, grouped_index};
use super::probe::Form;
use super::problem::{Fold, Problem, Tile};
use super::sieve::{Sieve, sieved};
use super::threads::for_each;
use super::wide::Wide;
use crate::lanes::Aligned;
use crate::pairs::RowSlices;
use crate::program::Side;

/// Below this many rows, visiting each pair once does not pay.
const MUTUAL_ROWS: usize = 512;
/// The meetings of tiles to offer the threads at once.
const MEETINGS: usize = 64;

/// Rows in a tile whose pairs are visited once.
pub(super) fn tile_length(rows: usize) -> usize {
    (rows / 24).next_multiple_of(GROUP).clamp(GROUP, 1024)
}

/// Writes grouped totals as rows.
fn ungroup<E: Form>(totals: &[f64], outputs: usize, result: &mut [E]) {
    for (row, result) in result.chunks_exact_mut(outputs).enumerate() {
        for (output, value) in result.iter_mut().enumerate() {
            *value = E::narrow(totals[grouped_index(row, output, outputs)]);
        }
    }
}

/// One system, packed.
struct System<'a, E> {
    problem: &'a Problem<'a>,
    wide: Option<&'a Wide>,
    outputs: usize,
    targets: Aligned<E>,
    sources: Aligned<E>,
    rows: [usize; 2],
    parallel: bool,
}

impl<'a, E: Form> System<'a, E> {
    fn new(
        problem: &'a Problem<'a>,
        wide: Option<&'a Wide>,
        tables: [RowSlices<'_, E>; 2],
        index: usize,
    ) -> Self {
        let [targets, sources] = tables.map(|table| table.system(index, problem.systems));
        let (dimension, [target_width, source_width]) =
            (problem.layout.dimension, problem.layout.widths());
        Self {
            problem,
            wide,
            outputs: problem.trace.program.outputs(Side::Target),
            targets: targets.grouped(dimension, target_width),
            sources: sources.interleaved(dimension, source_width),
            rows: [targets.rows, sources.rows],
            parallel: problem.is_large(targets.rows.saturating_mul(sources.rows)),
        }
    }

    /// The `index`th run of `length` rows on one side.
    fn part(&self, side: usize, index: usize, length: usize) -> Range<usize> {
        self.rows[side].min(index * length)..self.rows[side].min((index + 1) * length)
    }

    fn run(&self, target_rows: Range<usize>, source_rows: Range<usize>, fold: Fold<'_, E>) {
        let Self { problem, outputs, sources, .. } = self;
        let targets = &self.targets[target_rows.start * problem.layout.widths()[0]..];
        Tile {
            problem,
            wide: self.wide,
            outputs: *outputs,
            targets,
            target_rows,
            sources,
            source_rows,
            fold,
        }
        .run();
    }

    /// Every ordered pair. With few targets, the sources are split too.
    fn ordered(&self) -> Vec<f64> {
        let groups = self.rows[0].div_ceil(GROUP);
        let segments = (self.rows[1] / 4096).min(64 / groups).max(1);
        let length = groups * GROUP * self.outputs;
        let mut totals = vec![0.0; segments * length];
        for_each(
            self.parallel,
            totals.chunks_mut(GROUP * self.outputs).enumerate(),
            |(index, totals)| {
                let sources = self.part(1, index / groups, self.rows[1].div_ceil(segments));
                self.run(self.part(0, index % groups, GROUP), sources, Fold::Sum(totals));
            },
        );
        add_up(totals, length)
    }

    /// The pairs within one tile. Its halves meet once, and so on down to single groups.
    fn within(&self, rows: Range<usize>, totals: &mut [f64]) {
        if rows.len() <= GROUP {
            return self.run(rows.clone(), rows, Fold::Sum(totals));
        }
        let half = (rows.len() / 2).next_multiple_of(GROUP);
        let (first, second) = totals.split_at_mut(half * self.outputs);
        let (lower, upper) = (rows.start..rows.start + half, rows.start + half..rows.end);
        self.run(lower.clone(), upper.clone(), Fold::Mutual(first, second));
        self.within(lower, first);
        self.within(upper, second);
    }

    /// Each pair once. The tiles meet as in a round-robin tournament, so in one round no two
    /// threads touch the same totals, and every total is added up in a fixed order.
    fn mutual(&self) -> Vec<f64> {
        let length = tile_length(self.rows[0]);
        let (tiles, each) = (self.rows[0].div_ceil(length), length * self.outputs);
        // A round of few tiles leaves threads idle, so several run at once, each on totals of its own.
        let together = (2 * MEETINGS).div_ceil(tiles).min(length / GROUP);
        let mut totals = vec![0.0; together * tiles * each];
        let odd = tiles | 1;
        for first in (0..odd).step_by(together) {
            let rounds = (first..odd).zip(totals.chunks_mut(tiles * each));
            // In round r, tile a meets the tile b with a + b = r modulo an odd number: in one round, itself.
            let meetings = rounds.flat_map(|(round, totals)| {
                let mut waiting: Vec<_> = totals.chunks_mut(each).map(Some).collect();
                (0..tiles).filter_map(move |a| {
                    let (b, first) = ((round + odd - a) % odd, waiting[a].take()?);
                    match a == b {
                        true => Some((a, b, Fold::Sum(first))),
                        // Only the last tile is ragged, and as b > a it is never the targets.
                        false => Some((a, b, Fold::Mutual(first, waiting.get_mut(b)?.take()?))),
                    }
                })
            });
            for_each(self.parallel, meetings, |(a, b, fold)| match fold {
                Fold::Sum(totals) => self.within(self.part(0, a, length), totals),
                fold => self.run(self.part(0, a, length), self.part(1, b, length), fold),
            });
        }
        add_up(totals, tiles * each)
    }
}

/// `parts`, with the sum of its runs of this `length` in the first.
fn add_up(mut parts: Vec<f64>, length: usize) -> Vec<f64> {
    let (first, others) = parts.split_at_mut(length);
    for other in others.chunks_exact(length) {
        first.iter_mut().zip(other).for_each(|(total, part)| *total += part);
    }
    parts
}

/// Each target's sum of the term over the sources: `[systems, targets, outputs]`.
/// There must be at least one system, target, source and output.
#[inline(never)]
pub fn sum<E: Form>(problem: &Problem<'_>, tables: [RowSlices<'_, E>; 2]) -> Vec<E> {
    let ([n, m], outputs) =
        (tables.map(|table| table.rows), problem.trace.program.outputs(Side::Target));
    let mut result = vec![E::default(); problem.systems * n * outputs];
    if across::suits(problem.systems, n, m) {
        across::sum(problem, tables, &mut result);
        return result;
    }
    let parallel = problem.systems > 1 && problem.is_large((problem.systems * n).saturating_mul(m));
    let wide = Wide::of(problem);
    for_each(parallel, result.chunks_mut(n * outputs).enumerate(), |(index, result)| {
        let system = System::new(problem, wide.as_ref(), tables, index);
        let totals = match problem.layout.mutual && n >= MUTUAL_ROWS {
            // Inside the pool, a round does not have to wake the caller.
            true if system.parallel => rayon::scope(|_| system.mutual()),
            true => system.mutual(),
            false => system.ordered(),
        };
        ungroup(&totals, outputs, result);
    });
    result
}

/// Each target's sum and then each source's, from one visit to each pair: `[n + m, outputs]`.
/// The term must give reactions, and there is one system, whose sides have rows of one width.
pub fn sum_both_ways<E: Form>(
    problem: &Problem<'_>,
    [targets, sources]: [RowSlices<'_, E>; 2],
) -> Vec<E> {
    let wide = Wide::of(problem);
    let system = System::new(problem, wide.as_ref(), [targets, sources], 0);
    let ([n, m], outputs) = (system.rows, system.outputs);
    let [mut own, mut other] = [n, m].map(|rows| vec![0.0; rows.next_multiple_of(GROUP) * outputs]);
    let (whole, lengths) = (n / GROUP * GROUP, [n, m].map(tile_length));
    let rounds = whole.div_ceil(lengths[0]).max(m.div_ceil(lengths[1]));
    rayon::scope(|_| {
        for round in 0..rounds {
            let mut waiting: Vec<_> = other.chunks_mut(lengths[1] * outputs).map(Some).collect();
            let tiles = own[..whole * outputs].chunks_mut(lengths[0] * outputs).enumerate();
            let meetings = tiles.filter_map(|(a, first)| {
                let b = (a + round) % rounds;
                Some((a, b, Fold::Mutual(first, waiting.get_mut(b)?.take()?)))
            });
            for_each(system.parallel, meetings, |(a, b, fold)| {
                let targets = a * lengths[0]..whole.min((a + 1) * lengths[0]);
                system.run(targets, system.part(1, b, lengths[1]), fold)
            });
        }
    });
    // Empty lanes would react too, so the targets of a ragged group go one way at a time.
    if whole < n {
        let reversed = System::new(problem, wide.as_ref(), [sources, targets], 0);
        rayon::join(
            || system.run(whole..n, 0..m, Fold::Sum(&mut own[whole * outputs..])),
            || reversed.run(0..m, whole..n, Fold::Sum(&mut other)),
        );
    }
    let mut result = vec![E::default(); (n + m) * outputs];
    ungroup(&own, outputs, &mut result[..n * outputs]);
    ungroup(&other, outputs, &mut result[n * outputs..]);
    result
}

/// Each target's `k` smallest terms in order, and their sources: `[systems, targets, k]` each.
/// There must be at least one system and target, and `k` from 1 to the number of pairs a target has.
pub fn smallest<E: Form>(
    problem: &Problem<'_>,
    tables: [RowSlices<'_, E>; 2],
    k: usize,
) -> (Vec<E>, Vec<u32>) {
    let [n, m] = tables.map(|table| table.rows);
    let (mut values, mut indices) =
        (vec![E::default(); problem.systems * n * k], vec![u32::MAX; problem.systems * n * k]);
    let parallel =
        problem.systems > 1 && problem.is_large((problem.systems * n).saturating_mul(m.max(GROUP)));
    let systems = values.chunks_mut(n * k).zip(indices.chunks_mut(n * k));
    let (wide, distance) = (Wide::of(problem), sieved(problem, m, k));
    for_each(parallel, systems.enumerate(), |(index, (values, indices))| {
        if let Some(distance) = distance {
            let positions = tables.map(|table| table.system(index, problem.systems).positions);
            return E::sift(Sieve { problem, distance, positions, k, values, indices });
        }
        let system = System::new(problem, wide.as_ref(), tables, index);
        let groups = values.chunks_mut(GROUP * k).zip(indices.chunks_mut(GROUP * k));
        for_each(system.parallel, groups.enumerate(), |(group, (values, indices))| {
            system.run(system.part(0, group, GROUP), 0..m, Fold::Smallest { k, values, indices });
        });
    });
    (values, indices)
}
