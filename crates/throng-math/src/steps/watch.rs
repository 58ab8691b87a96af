//! Telling when a step was too long for what a body went through.

use crate::program::{Input, Trace, Traced, input, trace};
use crate::real::{Real, Sink};

/// The share of a body's speed from which a kick counts as hard.
pub(super) const HARD: f64 = 0.25;
/// The share of itself by which an acceleration may change in a step: a circle in eight steps.
const CHANGE: f64 = 0.75;

/// Whether a body had a hard kick from an acceleration that was quite another one step later.
///
/// `axes` holds each component of that acceleration, of the next, and of the velocity between them.
/// A body that is slower than the `typical` speed counts as that fast, since any kick is hard to
/// one that happens to be at rest.
#[inline(always)]
pub fn is_unresolved<R: Real>(axes: impl Iterator<Item = [R; 3]>, dt: R, typical: R) -> R::Mask {
    let (mut size, mut change, mut speed) = (R::literal(0.0), R::literal(0.0), typical);
    for [before, now, velocity] in axes {
        size = size.clamp_min(before.abs());
        change = change.clamp_min((now - before).abs());
        speed = speed.clamp_min(velocity.abs());
    }
    (size * dt.abs()).greater(speed * R::literal(HARD)) & change.greater(size * R::literal(CHANGE))
}

/// [`is_unresolved`] as a program that gives 1 or 0. The axes are the target's columns, three each,
/// and the parameters are the step and the speed. It has no constants.
pub fn unresolved_program(dimension: usize) -> Trace {
    let record = || {
        let axes =
            (0..dimension).map(|axis| [0, 1, 2].map(|at| input(Input::Target(3 * axis + at))));
        let verdict = is_unresolved(axes, input(Input::Parameter(0)), input(Input::Parameter(1)));
        ().put(Traced::select(verdict, Traced::literal(1.0), Traced::literal(0.0)));
    };
    trace(record).expect("it reads nothing that is missing")
}
