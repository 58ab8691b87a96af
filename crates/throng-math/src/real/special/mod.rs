//! Functions beyond `exp`, `ln`, `sin` and `cos`, built from the methods of [`Real`] alone.
//!
//! `double` says whether the working precision is f64. None of this needs `mul_add` to be fused or
//! a sum to be rounded in the order written, since tensors and shaders promise neither.
//!
//! The tables are near-minimax fits of the relative error, good to half a machine epsilon, with the
//! lowest power first. Those that are multiplied by `x` keep the true slope at 0, so that tiny
//! arguments come out right.

mod error_function;
mod exponential;
mod roots;
#[cfg(test)]
mod tests;
mod trigonometric;

pub use error_function::{erf, erfc};
pub use exponential::{exp_m1, ln_1p, tanh};
pub use roots::{cbrt, hypot};
pub use trigonometric::{acos, asin, atan, atan2, tan};

use super::Real;

/// `value`, negated where `x` is below 0.
#[inline(always)]
fn signed_like<R: Real>(x: R, value: R) -> R {
    R::select(x.lower(R::literal(0.0)), -value, value)
}

/// `value`, or `x` where that is a zero, whose sign the arithmetic behind `value` may have lost.
#[inline(always)]
fn keeping_zero<R: Real>(x: R, value: R) -> R {
    R::select(x.equal(R::literal(0.0)), x, value)
}

/// The multiple of `1 / scale` that is nearest to `x`. This is exact if `scale` is a power of two.
#[inline(always)]
fn rounded<R: Real>(x: R, scale: f64) -> R {
    (x * R::literal(scale)).round_ties_even() * R::literal(1.0 / scale)
}

/// 2 to the power `exponent`, in the normal range of f64.
#[inline(always)]
const fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
