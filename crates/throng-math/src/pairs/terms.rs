//! What each reduction takes from a pair: a formula combined with weights and the like.
//!
//! The engine only ever sums terms or keeps the smallest. Every other reduction is made of these.

use super::{Formula, PairInputs, Vector};
use crate::real::{Real, Sink};

/// The most outputs, and the most values a row, that a compiled loop keeps in registers.
pub(super) const MAX_COMPILED: usize = 8;

/// The outputs of one pair.
pub trait Term: Clone + Send + Sync + 'static {
    /// The formula within.
    type Formula: Formula;
    /// The source's extras in the case that gets a compiled loop. Others are interpreted.
    const EXTRAS: usize;
    /// A bound on the outputs in that case.
    const OUTPUTS: usize;
    /// Whether it gives reactions on request.
    const MUTUAL: bool = false;
    /// Whether it is for keeping the smallest, and not for summing.
    const RANKED: bool = false;
    /// How many of the values of [`head`](Self::head) mean something.
    const HEADS: usize = 1;

    /// The costly part. If the formula is radial, it reads no more of the source than its distance.
    fn head<R: Real>(&self, rows: &impl PairInputs<R>) -> [R; 2];

    /// Hands the outputs to `sink`, given the `head` of the same rows.
    fn tail<R: Real>(&self, rows: &impl PairInputs<R>, head: [R; 2], sink: &mut impl Sink<R>);

    /// Both parts at once.
    #[inline(always)]
    fn eval<R: Real>(&self, rows: &impl PairInputs<R>, sink: &mut impl Sink<R>) {
        self.tail(rows, self.head(rows), sink);
    }
}

/// The formula's own outputs.
#[derive(Clone)]
pub struct Plain<F>(pub F);

impl<F: Formula> Term for Plain<F> {
    type Formula = F;
    const EXTRAS: usize = 0;
    const OUTPUTS: usize = if F::RADIAL { 1 } else { MAX_COMPILED };
    const MUTUAL: bool = F::RADIAL;

    #[inline(always)]
    fn head<R: Real>(&self, rows: &impl PairInputs<R>) -> [R; 2] {
        [if const { F::RADIAL } { self.0.value(rows) } else { R::literal(0.0) }; 2]
    }

    #[inline(always)]
    fn tail<R: Real>(
        &self,
        rows: &impl PairInputs<R>,
        [value, _]: [R; 2],
        sink: &mut impl Sink<R>,
    ) {
        if const { F::RADIAL } {
            sink.put(value);
            if rows.mutual() {
                sink.react(value, R::literal(1.0));
            }
        } else {
            self.0.outputs(rows, sink);
        }
    }
}

/// The formula times each of the source's extras.
#[derive(Clone)]
pub struct Weighted<F>(pub F);

impl<F: Formula> Term for Weighted<F> {
    type Formula = F;
    const EXTRAS: usize = 1;
    const OUTPUTS: usize = 1;
    const MUTUAL: bool = F::RADIAL;

    #[inline(always)]
    fn head<R: Real>(&self, rows: &impl PairInputs<R>) -> [R; 2] {
        [self.0.value(rows); 2]
    }

    #[inline(always)]
    fn tail<R: Real>(
        &self,
        rows: &impl PairInputs<R>,
        [value, _]: [R; 2],
        sink: &mut impl Sink<R>,
    ) {
        for column in 0..rows.source_extras() {
            sink.put_product(value, rows.source_extra(column));
            if rows.mutual() {
                sink.react(value, rows.target_extra(column));
            }
        }
    }
}

/// The formula times the source's one extra, times the displacement.
#[derive(Clone)]
pub struct Along<F>(pub F);

impl<F: Formula> Term for Along<F> {
    type Formula = F;
    const EXTRAS: usize = 1;
    const OUTPUTS: usize = 3;
    const MUTUAL: bool = F::RADIAL;

    #[inline(always)]
    fn head<R: Real>(&self, rows: &impl PairInputs<R>) -> [R; 2] {
        [self.0.value(rows); 2]
    }

    #[inline(always)]
    fn tail<R: Real>(
        &self,
        rows: &impl PairInputs<R>,
        [value, _]: [R; 2],
        sink: &mut impl Sink<R>,
    ) {
        along(rows, value, weights(rows), sink);
    }
}

/// The source's one extra, and the target's if reactions are wanted.
#[inline(always)]
fn weights<R: Real>(rows: &impl PairInputs<R>) -> [R; 2] {
    let weight = rows.source_extra(0);
    [weight, if rows.mutual() { rows.target_extra(0) } else { weight }]
}

/// Hands `sink` the displacement times `value` and the source's weight, with the reaction.
#[inline(always)]
fn along<R: Real>(
    rows: &impl PairInputs<R>,
    value: R,
    [weight, own]: [R; 2],
    sink: &mut impl Sink<R>,
) {
    let (displacement, pull, push) = (rows.displacement(), value * weight, value * -own);
    for axis in 0..displacement.dimension() {
        sink.put_product(pull, displacement.get(axis));
        if rows.mutual() {
            sink.react(push, displacement.get(axis));
        }
    }
}

/// The exponential of the formula less the target's one extra; then that times each source extra.
#[derive(Clone)]
pub struct Exponential<F, const EXTRAS: usize>(pub F);

impl<F: Formula, const EXTRAS: usize> Term for Exponential<F, EXTRAS> {
    type Formula = F;
    const EXTRAS: usize = EXTRAS;
    const OUTPUTS: usize = 1 + EXTRAS;

    #[inline(always)]
    fn head<R: Real>(&self, rows: &impl PairInputs<R>) -> [R; 2] {
        [(self.0.value(rows) - rows.target_extra(0)).exp(); 2]
    }

    #[inline(always)]
    fn tail<R: Real>(
        &self,
        rows: &impl PairInputs<R>,
        [value, _]: [R; 2],
        sink: &mut impl Sink<R>,
    ) {
        sink.put(value);
        for column in 0..rows.source_extras() {
            sink.put_product(value, rows.source_extra(column));
        }
    }
}

/// The formula times a sign, so that the largest values can be found as the smallest.
#[derive(Clone)]
pub struct Signed<F>(pub F, pub f64);

impl<F: Formula> Term for Signed<F> {
    type Formula = F;
    const EXTRAS: usize = 0;
    const OUTPUTS: usize = 1;
    const RANKED: bool = true;

    #[inline(always)]
    fn head<R: Real>(&self, rows: &impl PairInputs<R>) -> [R; 2] {
        [self.0.value(rows); 2]
    }

    #[inline(always)]
    fn tail<R: Real>(&self, _: &impl PairInputs<R>, [value, _]: [R; 2], sink: &mut impl Sink<R>) {
        sink.put(value * self.1);
    }
}

/// For a radial formula f and the source's one extra w: f′ w times the displacement, then f w.
/// Both sides' gradients of a weighted sum follow from these sums.
#[derive(Clone)]
pub struct Pullback<F>(pub F);

impl<F: Formula> Term for Pullback<F> {
    type Formula = F;
    const EXTRAS: usize = 1;
    const OUTPUTS: usize = 4;
    const MUTUAL: bool = F::RADIAL;

    const HEADS: usize = 2;

    #[inline(always)]
    fn head<R: Real>(&self, rows: &impl PairInputs<R>) -> [R; 2] {
        self.0.with_slope(rows).expect("the formula is radial and compiles").into()
    }

    #[inline(always)]
    fn tail<R: Real>(
        &self,
        rows: &impl PairInputs<R>,
        [value, slope]: [R; 2],
        sink: &mut impl Sink<R>,
    ) {
        let [weight, own] = weights(rows);
        along(rows, slope, [weight, own], sink);
        sink.put_product(value, weight);
        if rows.mutual() {
            sink.react(value, own);
        }
    }
}
