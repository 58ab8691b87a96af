//! The walk down the targets' tree, in which each cell takes what it can of its parent's sources.

use super::super::packed::GROUP;
use super::super::probe::Form;
use super::Problem;
use super::basis::Basis;
use super::lanes::{Arithmetic, Meeting};
use super::near::Near;
use super::powers::MAX_ORDER;
use super::remainders::{LEVEL_OF_ONE, Remainders, Span, level};
use super::scales::Scale;
use super::sources::Sources;
use super::tree::{Cell, PARALLEL, TARGETS, Tree, square};

/// How far out the targets of a cell lie that errors go by, as a share of its radius.
const USUAL: f64 = 0.8;

/// A source, and the level of the weight that it answers for if that is more than its own.
type Listed = (u32, i32);

pub(super) struct Walk<'a, E> {
    pub problem: &'a Problem<'a>,
    pub basis: &'a Basis<'a>,
    pub targets: &'a Tree<E>,
    pub sources: &'a Sources<'a, E>,
    pub remainders: &'a Remainders,
    pub scales: &'a [Scale],
    /// The share of a sum that the bound on one meeting's error may be.
    pub tolerance: f64,
    /// For each order, how many pairs cost as much as a meeting of two cells, and of a cell and a point.
    pub costs: [[u32; 2]; MAX_ORDER + 1],
}

/// What one thread works in.
struct Scratch<'a, E> {
    arithmetic: Box<dyn Arithmetic + 'a>,
    near: Near<'a, E>,
    /// For each source of a cell, its span, the level of the weight that it answers for, and its second half.
    spans: Vec<(Span, i32, u32)>,
    /// The sources of each order, and then all of them in falling order.
    by_order: [Vec<u32>; MAX_ORDER + 1],
    meetings: Vec<Meeting<'a>>,
    /// The sources that meet each target of a pack by itself, with their orders.
    singly: Vec<(u32, usize)>,
}

enum Verdict {
    Negligible,
    Series(usize),
    TooNear,
}

impl<'a, E: Form> Walk<'a, E> {
    /// Writes the `sums` of the sorted targets.
    pub(super) fn run(&self, sums: &mut [E]) {
        let sources = if self.problem.skip_self { Vec::new() } else { vec![(0, i32::MIN)] };
        self.visit(0, sources, vec![0.0; self.basis.powers.len()], sums, &mut self.scratch());
    }

    fn scratch(&self) -> Scratch<'a, E> {
        let (spans, by_order, meetings, singly) = Default::default();
        let (arithmetic, near) = (self.basis.arithmetic(), Near::new(self.problem));
        Scratch { arithmetic, near, spans, by_order, meetings, singly }
    }

    /// What a `source` needs for a series over this `span`. The target's softenings have this `spread`.
    #[inline(always)]
    fn judge(
        &self,
        (source, weight): (&Cell, i32),
        span: Span,
        spread: f64,
        budget: i32,
    ) -> Verdict {
        let Some([worst, errors]) = self.remainders.errors(&span) else {
            return Verdict::TooNear;
        };
        let budget = (budget - weight).clamp(-1, level(f64::MAX) - 1) as i16;
        if worst[0] <= budget {
            return Verdict::Negligible;
        }
        // The softenings in a cell are all taken as one.
        let spread = spread + source.spread;
        if spread > 0.0 {
            let share = 4.0 * spread / (span.squared.sqrt() - span.reach).powi(2);
            if i32::from(worst[0]) + level(share) - LEVEL_OF_ONE > budget.into() {
                return Verdict::TooNear;
            }
        }
        let short: u16 = errors.iter().map(|&error| u16::from(error > budget)).sum::<u16>()
            + u16::from(errors[0] <= budget);
        match usize::from(short) {
            short if short < errors.len() => Verdict::Series(short - 1 + self.basis.rank),
            _ => Verdict::TooNear,
        }
    }

    /// Finishes the cell `at`, given the `local` expansion of all but these `sources` and its own points.
    fn visit(
        &self,
        at: usize,
        mut sources: Vec<Listed>,
        mut local: Vec<f64>,
        sums: &mut [E],
        scratch: &mut Scratch<'a, E>,
    ) {
        let (target, powers) = (&self.targets.cells[at], &self.basis.powers);
        let is_pack = target.count as usize <= TARGETS;
        // Large cells are few, so it costs little to keep their errors from adding up over the levels.
        let share = (TARGETS as f64 / f64::from(target.count)).min(1.0).cbrt();
        let budget = level(self.tolerance * self.scales[at].size * share);
        let mut passed = Vec::new();
        if is_pack {
            scratch.near.start(self.targets, target.rows());
        }
        let measure = |&(source, inherited): &Listed| {
            let (cell, weight) = self.sources.get(source);
            let reach = [target.radius + cell.radius, USUAL * target.radius + weight.reach];
            let span = Span::new(square(target.from(cell.centre)), reach);
            (span, inherited.max(weight.level()), cell.second)
        };
        scratch.spans.clear();
        let mut next = 0;
        while let Some(&(source, inherited)) = sources.get(next) {
            // Verdicts are never predicted. In a loop without them, the roots and the reads from memory overlap.
            if next == scratch.spans.len() {
                scratch.spans.extend(sources[next..].iter().map(measure));
            }
            let ((cell, weight), (span, heavy, second)) =
                (self.sources.get(source), scratch.spans[next]);
            next += 1;
            // The parts of a cell that is much smaller than the target err alike, so each answers for the whole.
            let whole = if cell.radius < 0.5 * target.radius { heavy } else { i32::MIN };
            let halves = [(source + 1, whole), (source + second, whole)];
            let count = if cell.is_point() { 1 } else { cell.count };
            let opens = second > 0 && count > 1;
            match self.judge((&cell, heavy), span, target.spread, budget) {
                Verdict::Negligible => continue,
                Verdict::Series(order)
                    if !is_pack || count * target.count > self.costs[order][0] =>
                {
                    scratch.by_order[order].push(source);
                    continue;
                }
                Verdict::Series(_) => {}
                Verdict::TooNear if !is_pack => {
                    match cell.radius > target.radius {
                        true if opens => sources.extend(halves),
                        // A stray leaf among dense targets.
                        true if cell.radius > 2.0 * target.radius
                            && target.count > self.costs[powers.order][0] =>
                        {
                            sources
                                .extend(self.sources.points(&cell).map(|point| (point, i32::MIN)))
                        }
                        _ => passed.push((source, inherited)),
                    }
                    continue;
                }
                Verdict::TooNear if opens => {
                    let offset = target.from(cell.centre);
                    let gaps =
                        [0, 1, 2].map(|axis| (offset[axis].abs() - target.half[axis]).max(0.0));
                    let singly = match cell.radius < target.radius && count > TARGETS as u32 {
                        true => self.judge(
                            (&cell, weight.level()),
                            Span::new(
                                square(gaps),
                                [cell.radius, weight.reach.max(USUAL * cell.radius)],
                            ),
                            0.0,
                            budget,
                        ),
                        false => Verdict::TooNear,
                    };
                    match singly {
                        Verdict::Negligible => {}
                        Verdict::Series(order) if count > self.costs[order][1] => {
                            scratch.singly.push((source, order))
                        }
                        _ => sources.extend(halves),
                    }
                    continue;
                }
                Verdict::TooNear => {}
            }
            scratch.near.add(self.sources.tree, &cell, weight.net);
        }
        scratch.meetings.clear();
        for (order, sources) in scratch.by_order.iter_mut().enumerate().rev() {
            scratch.meetings.extend(
                sources.drain(..).map(|source| self.sources.meeting(target, source, order)),
            );
        }
        scratch.arithmetic.meet_cell(&scratch.meetings, target.radius, &mut local);
        if is_pack {
            return self.finish(target, &local, sums, scratch);
        }

        let children = [at + 1, at + target.second as usize];
        let descend = |side: usize, sums: &mut [E], scratch: &mut Scratch<'a, E>| {
            let (child, inverse) = (&self.targets.cells[children[side]], target.inverse());
            let (mut local, mut sources) = (local.clone(), Vec::with_capacity(4 * passed.len()));
            powers.shift(&mut local, child.from(target.centre).map(|way| way * inverse), true);
            powers.rescale(&mut local, self.basis.rank, child.radius * inverse);
            sources.extend(&passed);
            sources.extend(self.problem.skip_self.then_some((children[1 - side] as u32, i32::MIN)));
            self.visit(children[side], sources, local, sums, scratch);
        };
        let sums =
            sums.split_at_mut(self.targets.cells[at + 1].count as usize * self.basis.entries.len());
        if target.count as usize > PARALLEL {
            rayon::join(
                || descend(0, sums.0, &mut self.scratch()),
                || descend(1, sums.1, &mut self.scratch()),
            );
        } else {
            descend(0, sums.0, scratch);
            descend(1, sums.1, scratch);
        }
    }

    /// Adds up the three parts of the sums of a pack.
    fn finish(&self, target: &Cell, local: &[f64], sums: &mut [E], scratch: &mut Scratch<'a, E>) {
        let Scratch { arithmetic, near, meetings, singly, .. } = scratch;
        let (totals, mut points, inverse) = (near.sum(), [[0.0; TARGETS]; 3], target.inverse());
        for (at, row) in target.rows().enumerate() {
            let way = self.targets.point(row).from(target.centre);
            (0..3).for_each(|axis| points[axis][at] = way[axis] * inverse);
        }
        arithmetic.evaluate(&points, target.count as usize, local, totals, GROUP);
        for (source, order) in singly.drain(..) {
            meetings.clear();
            meetings.extend(
                target
                    .rows()
                    .map(|row| self.sources.meeting(&self.targets.point(row), source, order)),
            );
            arithmetic.meet_points(meetings, totals, GROUP);
        }
        for (at, sums) in sums.chunks_exact_mut(self.basis.entries.len()).enumerate() {
            sums.iter_mut()
                .enumerate()
                .for_each(|(entry, sum)| *sum = E::narrow(totals[entry * GROUP + at]));
        }
    }
}
