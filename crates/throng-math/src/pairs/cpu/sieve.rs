//! The nearest sources among wide rows: dot products rule out most pairs, and the rest are exact.
//!
//! A squared distance costs a subtraction and a multiply-add for each axis, but as
//! |x|² + |y|² − 2 x·y only the multiply-add. That form cancels, so it never gives a result. It only
//! proves, with room for all its round-off, that a source is too far to enter a target's list.
//! Every other pair is computed as in the direct loop, so the bits are that loop's.
//!
//! Let x and y be measured from a centre among the sources, N = |x|² + |y|², and u be half an epsilon.
//! To first order, these are the most by which the two forms can differ, in units of u N:
//!
//! | From | Error |
//! |---|---|
//! | rounding x and y | 4 |
//! | the two squares, and scaling them | d + 4 |
//! | the dot product | 2 (d + 1) |
//! | the direct form itself | 2 (d + 2) |
//!
//! The margin is 8 (d + 8). Where N dwarfs the distances, as between tight clusters far apart, few
//! pairs are ruled out: that costs time, but changes no result.

use super::blocked::{SOURCES, accumulate, add_product, add_square, has_32_registers};
use super::problem::Problem;
use super::threads::for_each;
use super::tile::offer;
use crate::lanes::{Aligned, Element, Register, WithRegister};
use crate::pairs::Distance;

/// The dimensions that are sieved. Past them the margin is no longer small.
const DIMENSIONS: std::ops::RangeInclusive<usize> = 16..=1 << 16;
/// With fewer sources than this for each place of a list, too many pairs pass.
const SOURCES_A_PLACE: usize = 128;
/// The bytes of a task's targets, which must stay in the second-level cache.
const TASK_BYTES: usize = 1 << 18;
/// The targets in the widest block.
const PANEL: usize = 64;
/// The exact distances that are computed together, to hide the latency of each.
const BATCH: usize = 8;

/// What `problem` ranks by, if the `k` smallest among this many `sources` are found by the sieve.
pub fn sieved(problem: &Problem<'_>, sources: usize, k: usize) -> Option<Distance> {
    let layout = problem.layout;
    let suits = DIMENSIONS.contains(&layout.dimension) && sources / SOURCES_A_PLACE >= k;
    if suits && !layout.periodic { Distance::of(problem.trace, layout) } else { None }
}

/// One system, and the lists of some of its targets.
pub struct Sieve<'a, E> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) distance: Distance,
    /// The positions of the targets and of the sources.
    pub(super) positions: [&'a [E]; 2],
    pub(super) k: usize,
    pub(super) values: &'a mut [E],
    pub(super) indices: &'a mut [u32],
}

impl<E: Element> Sieve<'_, E> {
    /// Fills the lists of all targets. They are exact, so the cut may follow the threads.
    pub(super) fn run(self) {
        let Self { problem, distance, positions, k, values, indices } = self;
        let dimension = problem.layout.dimension;
        let [n, m] = positions.map(|all| all.len() / dimension);
        let (centre, parallel) =
            (&centre(positions[1], dimension), problem.is_large(n.saturating_mul(m)));
        let threads = if parallel { rayon::current_num_threads() } else { 1 };
        let tasks = n.div_ceil((TASK_BYTES / (dimension * size_of::<E>())).max(PANEL));
        let length = n.div_ceil(tasks.next_multiple_of(threads)).next_multiple_of(PANEL);
        let lists = values.chunks_mut(length * k).zip(indices.chunks_mut(length * k));
        for_each(parallel, lists.enumerate(), |(task, (values, indices))| {
            let sieve = Sieve { problem, distance, positions, k, values, indices };
            E::dispatch(problem.isa, Task { sieve, centre, first: task * length });
        });
    }
}

/// The median of a sample along each axis, which an outlier cannot move.
fn centre<E: Element>(sources: &[E], dimension: usize) -> Vec<E> {
    let step = (sources.len() / dimension).div_ceil(31) * dimension;
    let median = |axis: usize| {
        let mut sample: Vec<f64> =
            sources[axis..].iter().step_by(step).map(|&x| x.into()).collect();
        let middle = sample.len() / 2;
        E::narrow(*sample.select_nth_unstable_by(middle, f64::total_cmp).1)
    };
    (0..dimension).map(median).collect()
}

/// The room for round-off, relative and, for what underflows, absolute.
#[derive(Clone, Copy)]
struct Margin {
    relative: f64,
    absolute: f64,
    /// No sum overflows between two points whose squares are below this.
    limit: f64,
}

impl Margin {
    fn new<E: Element>(dimension: usize) -> Self {
        let [epsilon, least, most] = match E::DOUBLE {
            true => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
            false => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
        };
        let roundings = 4.0 * (dimension + 8) as f64;
        Self { relative: roundings * epsilon, absolute: roundings * least, limit: most / 8.0 }
    }

    /// Half a point's `square`, less its share of the margin. For a point that is too far or not
    /// finite it is NaN, which rules nothing out.
    #[inline(always)]
    fn half(self, square: f64) -> f64 {
        if square < self.limit { 0.5 * (1.0 - self.relative) * square } else { f64::NAN }
    }

    /// What a source's half less the dot product must exceed, for it to be farther than the `last`
    /// value of a list, whose target has this `half`.
    #[inline(always)]
    fn bar(self, last: f64, distance: Distance, half: f64) -> f64 {
        let r2 = if distance == Distance::Root { last * last } else { last };
        0.5 * r2 * (1.0 + self.relative) + self.absolute - half
    }
}

/// The targets from `first` on that `sieve` has lists for.
struct Task<'a, E> {
    sieve: Sieve<'a, E>,
    centre: &'a [E],
    first: usize,
}

impl<E: Element> WithRegister<E> for Task<'_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        if const { has_32_registers::<S>() } { self.sift::<S, 4>() } else { self.sift::<S, 2>() }
    }
}

impl<E: Element> Task<'_, E> {
    fn sift<S: Register<Element = E>, const R: usize>(self) {
        let (centre, sources, width) = (self.centre, self.sieve.positions[1], R * S::LANES);
        let (dimension, count) = (centre.len(), sources.len() / centre.len());
        let (mut lists, panels) = Lists::new::<S>(self, width);
        let (mut centred, mut passed) = (Aligned::zeros(SOURCES * dimension), Vec::new());
        S::vectorize(
            #[inline(always)]
            || {
                for first in (0..count).step_by(SOURCES) {
                    // Sources are centred as they come, which spares a copy of them all.
                    let (mut halves, mut rows) = ([E::default(); SOURCES], [centre; SOURCES]);
                    for (at, row) in centred.chunks_exact_mut(dimension).enumerate() {
                        let source = &sources[(first + at).min(count - 1) * dimension..];
                        halves[at] =
                            E::narrow(lists.margin.half(subtract::<S>(source, centre, row)));
                        rows[at] = row;
                    }
                    for (index, panel) in panels.chunks_exact(dimension * width).enumerate() {
                        let bars = &lists.bars[index * width..][..width];
                        let mut bits = passing::<S, R>(panel, bars, rows, halves);
                        while bits != 0 {
                            let bit = bits.trailing_zeros() as usize;
                            bits &= bits - 1;
                            let (register, source) = (index * R + bit % R, first + bit / R);
                            if source < count && register * S::LANES < lists.last.len() {
                                passed.push([register, source]);
                            }
                        }
                    }
                    let is_last = first + SOURCES >= count;
                    let due = if is_last { passed.len() } else { passed.len() / BATCH * BATCH };
                    for batch in passed[..due].chunks(BATCH) {
                        lists.settle::<S>(batch);
                    }
                    passed.drain(..due);
                }
            },
        );
    }
}

/// A bit for each source of a block and each register of a `panel`, unless all lanes rule it out.
#[inline(always)]
fn passing<S: Register, const R: usize>(
    panel: &[S::Element],
    bars: &[S::Element],
    sources: [&[S::Element]; SOURCES],
    halves: [S::Element; SOURCES],
) -> u32 {
    let mut scores = [[S::splat(halves[0]); R]; SOURCES];
    for at in 1..SOURCES {
        scores[at] = [S::splat(halves[at]); R];
    }
    let scores = accumulate(
        scores,
        panel.chunks_exact(R * S::LANES),
        sources,
        #[inline(always)]
        |total, a, b| add_product(total, a, b),
    );
    let mut bits = 0;
    for (at, scores) in scores.iter().enumerate() {
        for (register, &score) in scores.iter().enumerate() {
            let far = S::load(&bars[register * S::LANES..]).lower(score);
            bits |= u32::from(S::any(S::not(far))) << (at * R + register);
        }
    }
    bits
}

/// Writes `row` less `centre`, and gives the square of that.
#[inline(always)]
fn subtract<S: Register>(row: &[S::Element], centre: &[S::Element], to: &mut [S::Element]) -> f64 {
    let (whole, mut squares) = (centre.len() / S::LANES * S::LANES, S::splat(Default::default()));
    for axis in (0..whole).step_by(S::LANES) {
        let x = S::load(&row[axis..]).sub(S::load(&centre[axis..]));
        squares = x.mul_add(x, squares);
        x.store(&mut to[axis..]);
    }
    let mut square: f64 = squares.total().into();
    for axis in whole..centre.len() {
        to[axis] = Element::narrow(row[axis].into() - centre[axis].into());
        square += to[axis].into() * to[axis].into();
    }
    square
}

/// The exact side of a task.
struct Lists<'a, E> {
    task: Task<'a, E>,
    margin: Margin,
    /// The targets as they were given: `[register][axis][lane]`.
    targets: Aligned<E>,
    /// Of each target: its [`Margin::half`], and the last value of its list, or NaN until that is full.
    halves: Vec<f64>,
    last: Vec<E>,
    /// The [`Margin::bar`] of each lane. Spare lanes rule out all that they can.
    bars: Aligned<E>,
}

impl<'a, E: Element> Lists<'a, E> {
    /// Empty lists, and the centre less the targets, as `[panel][axis][width]`.
    fn new<S: Register<Element = E>>(task: Task<'a, E>, width: usize) -> (Self, Aligned<E>) {
        let (dimension, count) = (task.centre.len(), task.sieve.values.len() / task.sieve.k);
        let (margin, lanes) = (Margin::new::<E>(dimension), count.next_multiple_of(width));
        let [mut targets, mut panels] = [(); 2].map(|()| Aligned::zeros(lanes * dimension));
        let rows = task.sieve.positions[0][task.first * dimension..].chunks_exact(dimension);
        let place = |(lane, row): (usize, &[E])| {
            let mut square = 0.0;
            for (axis, (&x, &centre)) in row.iter().zip(task.centre).enumerate() {
                let at = |width: usize| (lane / width * dimension + axis) * width + lane % width;
                let centred = E::narrow(centre.into() - x.into());
                (targets[at(S::LANES)], panels[at(width)]) = (x, centred);
                square += centred.into() * centred.into();
            }
            margin.half(square)
        };
        let halves = rows.take(count).enumerate().map(place).collect();
        let bar = |lane: usize| E::narrow(if lane < count { f64::NAN } else { f64::NEG_INFINITY });
        let (last, bars) = (vec![E::narrow(f64::NAN); count], (0..lanes).map(bar).collect());
        (Self { task, margin, targets, halves, last, bars }, panels)
    }

    /// Offers the exact values of a `batch` of registers and sources. Each register must meet its
    /// sources in order, so that ties go to the lowest.
    #[inline(always)]
    fn settle<S: Register<Element = E>>(&mut self, batch: &[[usize; 2]]) {
        let Task {
            sieve: Sieve { problem, distance, positions, k, values, indices },
            centre,
            first,
        } = &mut self.task;
        let (dimension, k) = (centre.len(), *k);
        let mut pairs = [(*centre, *centre); BATCH];
        for (at, pair) in pairs.iter_mut().enumerate() {
            let [register, source] = batch[at.min(batch.len() - 1)];
            let targets = &self.targets[register * dimension * S::LANES..][..dimension * S::LANES];
            *pair = (targets, &positions[1][source * dimension..][..dimension]);
        }
        let mut totals = [S::splat(E::default()); BATCH];
        for axis in 0..dimension {
            for at in 0..BATCH {
                let (targets, source) =
                    (S::load(&pairs[at].0[axis * S::LANES..]), pairs[at].1[axis]);
                totals[at] = add_square(totals[at], targets, S::splat(source));
            }
        }
        let mut found = [[E::default(); PANEL / 4]; BATCH];
        for at in 0..BATCH {
            distance.at(totals[at]).store(&mut found[at]);
        }
        for (&[register, source], found) in batch.iter().zip(&found) {
            let lanes = register * S::LANES..self.last.len().min((register + 1) * S::LANES);
            let own = source.checked_sub(*first + lanes.start).filter(|_| problem.skip_self);
            let lists = (&mut values[lanes.start * k..], &mut indices[lanes.start * k..]);
            offer(
                &found[..lanes.len()],
                &mut self.last[lanes.clone()],
                source as u32,
                own,
                k,
                lists,
            );
            for lane in lanes {
                let bar = self.margin.bar(self.last[lane].into(), *distance, self.halves[lane]);
                self.bars[lane] = E::narrow(bar);
            }
        }
    }
}
