//! The arithmetic of expansions, with points or pairs of cells across the lanes.
//!
//! Every expansion is in units of its cell's radius, and every derivative in units of the distance, so
//! no power of a length can overflow. The moment of the term m is Σ w (−y)^m / m!, and a local
//! expansion holds the derivatives of the potential whose derivative of some rank is the sum.

use super::basis::{Basis, SIDE_BY_SIDE};
use super::powers::MAX_ORDER;
use super::series::{self, BATCH, Series};
use super::tree::TARGETS;
use crate::lanes::{Element, Register, WithRegister};

/// The lanes of the widest register.
const MAX_LANES: usize = 8;

/// Some points, an axis at a time. Places past the last hold 0.
pub(super) type Columns = [[f64; TARGETS]; 3];

/// A source that acts through a series.
#[derive(Clone, Copy)]
pub(super) struct Meeting<'a> {
    /// From the source's centre to the target's.
    pub offset: [f64; 3],
    /// What softenings add to the squared distance.
    pub softening: f64,
    pub radius: f64,
    /// The source's moments after the first, which is its `weight`. A point has none.
    pub moments: &'a [f64],
    pub weight: f64,
    /// The highest derivative of the potential that counts.
    pub order: usize,
}

pub(super) trait Arithmetic {
    /// Writes the `moments` of `count` points with these `weights`, given the way from each to the centre.
    fn gather(
        &mut self,
        points: &Columns,
        weights: &[f64; TARGETS],
        count: usize,
        moments: &mut [f64],
    );
    /// Adds the `meetings`, in falling order, to the `local` expansion of a cell of this `radius`.
    fn meet_cell(&mut self, meetings: &[Meeting<'_>], radius: f64, local: &mut [f64]);
    /// Adds one meeting for each point to its `sums`, whose entries are `stride` apart.
    fn meet_points(&mut self, meetings: &[Meeting<'_>], sums: &mut [f64], stride: usize);
    /// Adds a `local` expansion at `count` points to their `sums`.
    fn evaluate(
        &mut self,
        points: &Columns,
        count: usize,
        local: &[f64],
        sums: &mut [f64],
        stride: usize,
    );
}

impl Basis<'_> {
    pub(super) fn arithmetic(&self) -> Box<dyn Arithmetic + '_> {
        struct New<'a>(&'a Basis<'a>);
        impl<'a> WithRegister<f64> for New<'a> {
            type Output = Box<dyn Arithmetic + 'a>;
            fn run<S: Register<Element = f64>>(self) -> Self::Output {
                let (basis, terms) = (self.0, self.0.powers.len());
                let zeros = |length| vec![S::splat(0.0); length];
                Box::new(OnLanes {
                    basis,
                    series: series::new(basis.isa, &basis.taylor, basis.parameters),
                    derivatives: zeros(basis.derivatives.len().next_power_of_two()),
                    moments: zeros(terms),
                    sums: zeros(terms + SIDE_BY_SIDE),
                    zeros: vec![0.0; terms],
                })
            }
        }
        f64::dispatch(self.isa, New(self))
    }
}

struct OnLanes<'a, S> {
    basis: &'a Basis<'a>,
    series: Box<dyn Series + 'a>,
    derivatives: Vec<S>,
    moments: Vec<S>,
    sums: Vec<S>,
    /// The moments of a point, and of a spare lane.
    zeros: Vec<f64>,
}

/// The numbers of a batch of meetings, a row for each kind.
struct Batch {
    offsets: [[f64; BATCH]; 3],
    radii: [f64; BATCH],
    /// The softened squared distance, and the plain one.
    squares: [[f64; BATCH]; 2],
    coefficients: [[f64; BATCH]; MAX_ORDER + 1],
}

impl Batch {
    const EMPTY: Self = Self {
        offsets: [[0.0; BATCH]; 3],
        radii: [0.0; BATCH],
        squares: [[0.0; BATCH]; 2],
        coefficients: [[0.0; BATCH]; MAX_ORDER + 1],
    };

    /// Lanes past the last meeting repeat it.
    #[inline(always)]
    fn fill(&mut self, meetings: &[Meeting<'_>], series: &mut dyn Series) {
        for lane in 0..BATCH {
            let meeting = &meetings[lane.min(meetings.len() - 1)];
            let square = super::tree::square(meeting.offset);
            (0..3).for_each(|axis| self.offsets[axis][lane] = meeting.offset[axis]);
            (self.squares[0][lane], self.squares[1][lane]) = (square + meeting.softening, square);
            self.radii[lane] = meeting.radius;
        }
        series.expand(&self.squares, &mut self.coefficients);
    }
}

impl<S: Register<Element = f64>> OnLanes<'_, S> {
    /// Sets `moments` to `first` times each of `count` terms over its factorial, at one register of `points`.
    #[inline(always)]
    fn monomials(&mut self, points: &Columns, at: usize, first: S, count: usize) {
        let point =
            [S::load(&points[0][at..]), S::load(&points[1][at..]), S::load(&points[2][at..])];
        self.moments[0] = first;
        let (moments, descents) =
            (&mut self.moments[..count], &self.basis.powers.descents[..count]);
        for term in 1..count {
            let descent = &descents[term];
            let factor = point[usize::from(descent.axis)].mul(S::splat(descent.inverse));
            moments[term] = moments[usize::from(descent.lower[0])].mul(factor);
        }
    }

    /// Sets `derivatives` to those of the potential, by the recurrence of McMurchie and Davidson.
    #[inline(always)]
    fn differentiate(&mut self, batch: &Batch, at: usize, inverse: S, order: usize) {
        let (Basis { derivatives: powers, rank, .. }, mask) =
            (self.basis, self.derivatives.len() - 1);
        let derivatives = &mut self.derivatives[..=mask];
        let mut direction = [inverse; 4];
        for (direction, offsets) in direction.iter_mut().zip(&batch.offsets) {
            *direction = S::load(&offsets[at..]).mul(inverse);
        }
        // Above the rank 0, the profile is −2 times the potential's slope by r².
        let skipped = usize::from(*rank > 0);
        let scale = if *rank > 0 { S::load(&batch.squares[1][at..]).neg() } else { S::splat(1.0) };
        for round in (0..=order).rev() {
            let descents = &powers.descents[..powers.below[order - round + 1]];
            for term in (1..descents.len()).rev() {
                let descent = &descents[term];
                let [first, second] =
                    [usize::from(descent.lower[0]), usize::from(descent.lower[1])];
                let rest = derivatives[second & mask].mul(S::splat(descent.before));
                derivatives[term & mask] = derivatives[first & mask]
                    .mul_add(direction[usize::from(descent.axis) % 4], rest);
            }
            let k = round.saturating_sub(skipped);
            derivatives[0] = S::load(&batch.coefficients[k][at..])
                .mul(scale.mul(S::splat(DOUBLE_FACTORIALS[k])));
        }
    }

    /// Sets `moments` to those of the sources up to this `degree`, whose radii are this `ratio` of the distance.
    #[inline(always)]
    fn collect(&mut self, meetings: &[Meeting<'_>], degree: usize, ratio: S) {
        let below = &self.basis.kept.below;
        let length = below[degree + 1] - 1;
        let (mut values, mut rows) = ([0.0; MAX_LANES], [&self.zeros[..length]; MAX_LANES]);
        for (lane, meeting) in meetings.iter().enumerate().take(S::LANES) {
            values[lane] = meeting.weight;
            rows[lane] = meeting.moments.get(..length).unwrap_or(rows[lane]);
        }
        self.moments[0] = S::load(&values);
        // A term of all lanes at a time, so that their reads from memory overlap.
        let mut factor = ratio;
        for terms in below[1..degree + 2].windows(2) {
            for (moment, term) in self.moments[terms[0]..terms[1]].iter_mut().zip(terms[0] - 1..) {
                for lane in 0..S::LANES {
                    values[lane] = rows[lane][..length][term];
                }
                *moment = S::load(&values).mul(factor);
            }
            factor = factor.mul(ratio);
        }
    }

    /// Adds a register of meetings, which start `at` this lane of `batch`, to `sums`.
    #[inline(always)]
    fn translate(&mut self, meetings: &[Meeting<'_>], batch: &Batch, at: usize, radius: f64) {
        let (Basis { kept: powers, products, first_products, rank, .. }, order) =
            (self.basis, meetings[0].order);
        let inverse = S::splat(1.0).div(S::load(&batch.squares[1][at..]).sqrt());
        self.collect(meetings, order - rank, S::load(&batch.radii[at..]).mul(inverse));
        self.differentiate(batch, at, inverse, order);
        let mask = self.derivatives.len() - 1;
        let derivatives = &self.derivatives[..=mask];
        let (mut factor, ratio) = (S::splat(1.0), inverse.mul(S::splat(radius)));
        for _ in 0..*rank {
            factor = factor.mul(inverse);
        }
        for degree in *rank..=if radius > 0.0 { order } else { *rank } {
            let moments = &self.moments[..powers.below[order - degree + 1]];
            let sums =
                self.sums[powers.below[degree]..powers.below[degree + 1]].chunks_mut(SIDE_BY_SIDE);
            for (sums, products) in sums.zip(&products[first_products[degree]..]) {
                let mut parts = [S::splat(0.0); SIDE_BY_SIDE];
                for (moment, terms) in moments.iter().zip(products) {
                    for at in 0..SIDE_BY_SIDE {
                        parts[at] =
                            moment.mul_add(derivatives[usize::from(terms[at]) & mask], parts[at]);
                    }
                }
                for (sum, part) in sums.iter_mut().zip(parts) {
                    *sum = part.mul_add(factor, *sum);
                }
            }
            factor = factor.mul(ratio);
        }
    }

    /// Takes all `meetings`. With a `stride` each has its own entries of `results`.
    fn meet(
        &mut self,
        meetings: &[Meeting<'_>],
        radius: f64,
        results: &mut [f64],
        stride: Option<usize>,
    ) {
        let (mut batch, terms) = (Batch::EMPTY, self.basis.kept.below[meetings[0].order + 1]);
        S::vectorize(
            #[inline(always)]
            || {
                self.sums[..terms].fill(S::splat(0.0));
                for (first, meetings) in (0..).step_by(BATCH).zip(meetings.chunks(BATCH)) {
                    batch.fill(meetings, &mut *self.series);
                    for (at, meetings) in (0..).step_by(S::LANES).zip(meetings.chunks(S::LANES)) {
                        self.translate(meetings, &batch, at, radius);
                        let Some(stride) = stride else { continue };
                        for (entry, terms) in self.basis.entries.iter().enumerate() {
                            let to = &mut results[entry * stride + first + at..];
                            S::load(to).add(self.sums[usize::from(terms[0])]).store(to);
                        }
                        self.sums[..self.basis.powers.below[self.basis.rank + 1]]
                            .fill(S::splat(0.0));
                    }
                }
                for (&place, sum) in self
                    .basis
                    .places
                    .iter()
                    .zip(&self.sums[..if stride.is_none() { terms } else { 0 }])
                {
                    results[usize::from(place)] += sum.total();
                }
            },
        );
    }
}

/// 2^k k!, which turns a coefficient in r² into what the recurrence starts from.
const DOUBLE_FACTORIALS: [f64; MAX_ORDER + 1] = {
    let (mut all, mut k) = ([1.0; MAX_ORDER + 1], 1);
    while k <= MAX_ORDER {
        all[k] = all[k - 1] * 2.0 * k as f64;
        k += 1;
    }
    all
};

impl<S: Register<Element = f64>> Arithmetic for OnLanes<'_, S> {
    fn gather(
        &mut self,
        points: &Columns,
        weights: &[f64; TARGETS],
        count: usize,
        moments: &mut [f64],
    ) {
        S::vectorize(
            #[inline(always)]
            || {
                self.sums[..moments.len()].fill(S::splat(0.0));
                for at in (0..count).step_by(S::LANES) {
                    self.monomials(points, at, S::load(&weights[at..]), moments.len());
                    for (sum, moment) in self.sums.iter_mut().zip(&self.moments[..moments.len()]) {
                        *sum = sum.add(*moment);
                    }
                }
                for (moment, sum) in moments.iter_mut().zip(&self.sums) {
                    *moment = sum.total();
                }
            },
        );
    }

    fn meet_cell(&mut self, meetings: &[Meeting<'_>], radius: f64, local: &mut [f64]) {
        if !meetings.is_empty() {
            self.meet(meetings, radius, local, None);
            self.basis.complete(local);
        }
    }

    fn meet_points(&mut self, meetings: &[Meeting<'_>], sums: &mut [f64], stride: usize) {
        self.meet(meetings, 0.0, sums, Some(stride));
    }

    fn evaluate(
        &mut self,
        points: &Columns,
        count: usize,
        local: &[f64],
        sums: &mut [f64],
        stride: usize,
    ) {
        let entries = &self.basis.entries;
        S::vectorize(
            #[inline(always)]
            || {
                for at in (0..count).step_by(S::LANES) {
                    self.monomials(points, at, S::splat(1.0), entries[0].len());
                    for (entry, terms) in entries.iter().enumerate() {
                        let to = &mut sums[entry * stride + at..];
                        let mut sum = S::load(to);
                        for (&term, monomial) in terms.iter().zip(&self.moments).rev() {
                            sum = monomial.mul_add(S::splat(local[usize::from(term)]), sum);
                        }
                        sum.store(to);
                    }
                }
            },
        );
    }
}
