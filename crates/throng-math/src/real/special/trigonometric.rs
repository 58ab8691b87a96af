//! The tangent, and the inverses of the sine, cosine and tangent.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::{keeping_zero, signed_like, two_to};
use crate::real::Real;
use crate::real::elementary::polynomial;

/// The tangent, of radians.
#[inline(always)]
pub fn tan<R: Real>(x: R, _double: bool) -> R {
    // Both keep their relative accuracy at their zeros, and each device has its own way to reduce a
    // large argument.
    keeping_zero(x, x.sin() / x.cos())
}

/// The arcsine, from −π/2 to π/2.
#[inline(always)]
pub fn asin<R: Real>(x: R, double: bool) -> R {
    let (central, angle) = folded_asin(x, double);
    let outer = angle.mul_add(R::literal(-2.0), R::literal(FRAC_PI_2));
    R::select(central, angle, signed_like(x, outer))
}

/// The arccosine, from 0 to π.
#[inline(always)]
pub fn acos<R: Real>(x: R, double: bool) -> R {
    let (central, angle) = folded_asin(x, double);
    let twice = angle + angle;
    let outer = R::select(x.lower(R::literal(0.0)), R::literal(PI) - twice, twice);
    R::select(central, R::literal(FRAC_PI_2) - angle, outer)
}

/// Whether `|x| <= 1/2`, and then `asin(x)`; otherwise `asin(sqrt((1 - |x|) / 2))`, which is half
/// of `acos(|x|)`.
#[inline(always)]
fn folded_asin<R: Real>(x: R, double: bool) -> (R::Mask, R) {
    // Fits of asin(s) / s in s^2, for |s| <= 1/2.
    const SINGLE: [f64; 6] = [1.0, 0.16666752, 0.07495298, 0.045470264, 0.024180185, 0.04216506];
    const DOUBLE: [f64; 13] = [
        1.0,
        0.16666666666665408,
        0.07500000000336926,
        0.04464285682842953,
        0.030381959132146176,
        0.02237175817509153,
        0.017359702803359293,
        0.013885255274301763,
        0.012169080096757266,
        0.0065285462605177156,
        0.019526705332381433,
        -0.016221818553587022,
        0.03191061489984927,
    ];
    let (size, half) = (x.abs(), R::literal(0.5));
    let central = size.lower_equal(half);
    let folded = size.mul_add(R::literal(-0.5), half);
    let (sine, square) = (R::select(central, x, folded.sqrt()), R::select(central, x * x, folded));
    (central, sine * polynomial(square, if double { &DOUBLE } else { &SINGLE }))
}

/// The arctangent, from −π/2 to π/2.
#[inline(always)]
pub fn atan<R: Real>(x: R, double: bool) -> R {
    let (axis, across, along) = nearest_axis(x.abs(), R::literal(1.0));
    keeping_zero(x, signed_like(x, plus_atan(axis, across / along, double)))
}

/// The angle of the point `(x, y)`, from −π to π. The sign of a zero picks the side of an axis.
#[inline(always)]
pub fn atan2<R: Real>(y: R, x: R, double: bool) -> R {
    let (zero, one) = (R::literal(0.0), R::literal(1.0));
    // Huge numbers would overflow in their sum, and subnormal ones are too coarse to pick an axis.
    let large = (y.abs() + x.abs()).greater(R::literal(two_to(48)));
    let scale = R::select(large, R::literal(two_to(-4)), R::literal(two_to(30)));
    let (height, width) = (y.abs() * scale, x.abs() * scale);
    let (axis, across, along) = nearest_axis(height, width);

    // Only a reciprocal shows the sign of a zero. A level point needs no tangent, so its division
    // is free to find that of `y`. The test of `width` lets a NaN through.
    let level = height.equal(zero) & width.greater_equal(zero);
    let quotient = R::select(level, one, across) / R::select(level, y, along);
    let below = y.lower(zero) | (level & quotient.lower(zero));
    let left = x.lower(zero) | x.recip().lower(zero);

    // Two infinities have no quotient, but count as a diagonal.
    let angle = plus_atan(axis, quotient, double);
    let angle = R::select(height.equal(width), R::literal(FRAC_PI_4), angle);
    let angle = R::select(level, zero, angle);
    let angle = R::select(left, R::literal(PI) - angle, angle);
    R::select(below, -angle, angle)
}

/// Which of the angles 0, π/4 and π/2 is nearest to that of a point in the first quadrant, and the
/// point's coordinates across and along that direction, up to a common factor.
#[inline(always)]
fn nearest_axis<R: Real>(y: R, x: R) -> (R, R, R) {
    let slope = R::literal(SQRT_2 - 1.0);
    let (flat, steep) = (y.lower(x * slope), (y * slope).greater(x));
    let axis = R::select(steep, R::literal(FRAC_PI_2), R::literal(FRAC_PI_4));
    (
        R::select(flat, R::literal(0.0), axis),
        R::select(flat, y, R::select(steep, -x, y - x)),
        R::select(flat, x, R::select(steep, y, y + x)),
    )
}

/// `angle + atan(t)`, for `|t|` up to tan(π/8).
#[inline(always)]
fn plus_atan<R: Real>(angle: R, t: R, double: bool) -> R {
    // Fits of atan(t) / t in t^2, for |t| <= tan(pi / 8).
    const SINGLE: [f64; 5] = [1.0, -0.3333295, 0.19977698, -0.13877559, 0.0805337];
    const DOUBLE: [f64; 11] = [
        1.0,
        -0.33333333333330145,
        0.19999999999088028,
        -0.14285714195193105,
        0.11111106651061281,
        -0.09090782358639604,
        0.07690067600092075,
        -0.06641115532455662,
        0.05692511288413364,
        -0.04359020014733028,
        0.021258974510632207,
    ];
    t.mul_add(polynomial(t * t, if double { &DOUBLE } else { &SINGLE }), angle)
}
