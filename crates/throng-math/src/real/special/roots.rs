//! The cube root and the length of a vector, over the whole range of exponents.

use super::two_to;
use crate::real::Real;

/// The cube root, which has the sign of `x`.
#[inline(always)]
pub fn cbrt<R: Real>(x: R, _double: bool) -> R {
    let size = x.abs();
    // The logarithm of an extreme number leaves hundreds of epsilons of error in this estimate. One
    // step of Newton's method squares that, and for the inverse root it takes no division.
    let inverse = (size.ln() * R::literal(-1.0 / 3.0)).exp();
    let root = x * inverse * inverse;
    let excess = root.abs().mul_add(inverse, R::literal(-1.0));
    let refined = (root * R::literal(-2.0 / 3.0)).mul_add(excess, root);
    R::select(size.greater(R::literal(0.0)) & size.lower(R::constant(f64::INFINITY)), refined, x)
}

/// `sqrt(a^2 + b^2)`, without overflow or underflow in the squares. It is infinite if either is,
/// even if the other is NaN.
#[inline(always)]
pub fn hypot<R: Real>(a: R, b: R, double: bool) -> R {
    let (a, b, one) = (a.abs(), b.abs(), R::literal(1.0));
    // Powers of two scale exactly, and need no division.
    let (limit, shift) = if double { (400, 700) } else { (48, 90) };
    let (up, down) = (power::<R>(shift, double), power::<R>(-shift, double));
    let sum = a + b;
    let (huge, tiny) =
        (sum.greater(power::<R>(limit, double)), sum.lower(power::<R>(-limit, double)));
    let scale = R::select(huge, down, R::select(tiny, up, one));
    let unscale = R::select(huge, up, R::select(tiny, down, one));

    // Sorting makes the rounding symmetric. Done after scaling, it also keeps a compiler that
    // reorders products from squaring first.
    let (p, q) = (a * scale, b * scale);
    let swap = p.lower(q);
    let (long, short) = (R::select(swap, q, p), R::select(swap, p, q));
    let length = long.mul_add(long, short * short).sqrt() * unscale;
    let infinity = R::constant(f64::INFINITY);
    R::select(a.equal(infinity) | b.equal(infinity), infinity, length)
}

/// A power of two, which in double precision may be outside the range of a literal.
#[inline(always)]
fn power<R: Real>(exponent: i32, double: bool) -> R {
    if double { R::constant(two_to(exponent)) } else { R::literal(two_to(exponent)) }
}
