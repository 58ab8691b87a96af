//! Quick tests, from one state alone, of whether something may happen within a step of it.

use super::{Triple, dot, plus};
use crate::real::Real;

/// How far a path may stray from a straight line in a step, as a share of that line's length. It
/// covers a body that falls straight in from far away.
pub const MARGIN: f64 = 0.5;
/// A distance that nothing comes within, if negated, or goes beyond. Its square fits f32.
pub const NEVER: f64 = 1e18;
/// What each distance is widened by, for the sake of rounding.
const SLACK: f64 = 1.001;

/// Whether two bodies may come within `contact` of each other, or cross the distance `approach`.
/// They are `apart`, and their relative velocity times the step is `sweep`.
#[inline(always)]
pub fn may_meet<R: Real>(
    [apart, sweep]: [Triple<R>; 2],
    [contact, approach]: [R; 2],
    margin: f64,
) -> R::Mask {
    let c = R::literal;
    let (distance2, sweep2) = (dot(apart, apart), dot(sweep, sweep));
    let limit = contact.clamp_min(approach).clamp_min(c(0.0));
    let near = distance2.lower((limit * limit).mul_add(c(2.01), sweep2 * c(4.5)));
    if !R::holds_anywhere(near) {
        return near;
    }
    let share = -dot(apart, sweep) / R::select(sweep2.greater(c(0.0)), sweep2, c(1.0));
    let nearest = plus(apart, sweep, share.clamp_min(c(-1.0)).clamp_max(c(1.0)));
    let length = sweep2.sqrt();
    let least = length.mul_add(c(-margin), dot(nearest, nearest).sqrt() * c(1.0 / SLACK));
    let most = length.mul_add(c(1.0 + margin), distance2.sqrt() * c(SLACK));
    near & (least.lower(contact) | (least.lower(approach) & most.greater(approach)))
}

/// Whether a body with this `offset` from the centre may be beyond the distance `escape`.
#[inline(always)]
pub fn may_leave<R: Real>(offset: Triple<R>, escape: R) -> R::Mask {
    (dot(offset, offset) * R::literal(SLACK)).greater(escape * escape)
}

/// The next counts of the looks since the first and since the last that `saw` something, with
/// that look itself. Both are 0 until one does.
#[inline(always)]
pub fn count_since<R: Real>([first, last]: [R; 2], saw: R::Mask) -> [R; 2] {
    let (zero, one) = (R::literal(0.0), R::literal(1.0));
    let step = R::select(saw | first.greater(zero), one, zero);
    [first + step, R::select(saw, one, last + step)]
}
