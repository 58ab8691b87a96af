//! Formulas of orbits and encounters, written once for lanes, kernels and tensors.

mod encounter;
mod kepler;
mod programs;
#[cfg(test)]
mod tests;

pub use encounter::{MARGIN, NEVER, count_since, may_leave, may_meet};
pub use kepler::{drift, without_central_pull};
pub use programs::Routine;

use crate::real::Real;

/// A position or a velocity, with 0 along the axes that it lacks.
pub type Triple<R> = [R; 3];

/// The scalar product.
#[inline(always)]
pub fn dot<R: Real>(a: Triple<R>, b: Triple<R>) -> R {
    a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
}

/// `a + b * factor`.
#[inline(always)]
pub fn plus<R: Real>(a: Triple<R>, b: Triple<R>, factor: R) -> Triple<R> {
    [b[0].mul_add(factor, a[0]), b[1].mul_add(factor, a[1]), b[2].mul_add(factor, a[2])]
}

/// `a - b`.
#[inline(always)]
pub fn minus<R: Real>(a: Triple<R>, b: Triple<R>) -> Triple<R> {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// `a * factor`.
#[inline(always)]
pub fn times<R: Real>(a: Triple<R>, factor: R) -> Triple<R> {
    [a[0] * factor, a[1] * factor, a[2] * factor]
}
