//! Relatives of `exp` and `ln` that keep their relative accuracy near 0.

use super::{keeping_zero, rounded, signed_like, two_to};
use crate::real::Real;
use crate::real::elementary::polynomial;

/// `e^x - 1`.
#[inline(always)]
pub fn exp_m1<R: Real>(x: R, double: bool) -> R {
    // Fits of (e^x - 1) / x for |x| <= 1. Beyond that, the subtraction magnifies the error of `exp`
    // by 1.6 at most.
    const SINGLE: [f64; 8] = [
        1.0,
        0.50000006,
        0.16666715,
        0.04166626,
        0.008330309,
        0.0013895524,
        0.00020370327,
        2.4759369e-5,
    ];
    const DOUBLE: [f64; 15] = [
        1.0,
        0.5,
        0.16666666666666657,
        0.04166666666666529,
        0.008333333333334957,
        0.0013888888889047224,
        0.00019841269840268993,
        2.480158722315186e-5,
        2.7557319502000148e-6,
        2.755733893258398e-7,
        2.5052071315111924e-8,
        2.0874124326448296e-9,
        1.6061093171273002e-10,
        1.1648819126513494e-11,
        7.647819161023974e-13,
    ];
    let one = R::literal(1.0);
    let near = x * polynomial(x, if double { &DOUBLE } else { &SINGLE });
    R::select(x.abs().lower(one), near, x.exp() - one)
}

/// `ln(1 + x)`.
#[inline(always)]
pub fn ln_1p<R: Real>(x: R, double: bool) -> R {
    // `high` is the part of `x` that survives being added to 1. The rest is at most half an epsilon,
    // and taking the slope of the logarithm to be 1 over it costs under one epsilon of the result.
    let one = R::literal(1.0);
    let high = rounded(x, if double { two_to(52) } else { two_to(23) });
    // From -1 to -1/2 the sum is exact anyway, and from 1 on its rounding is not magnified.
    let split = x.greater(R::literal(-0.5)) & x.lower(one);
    let rest = R::select(split, x - high, R::literal(0.0));
    keeping_zero(x, (R::select(split, high, x) + one).ln() + rest)
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh<R: Real>(x: R, double: bool) -> R {
    // Fits of tanh(x) / x in x^2, for |x| <= 0.55. Beyond that tanh is over 1/2, so that nothing
    // cancels when it is found as a distance from 1.
    const SINGLE: [f64; 5] = [1.0, -0.33332947, 0.13320719, -0.052671447, 0.016436977];
    const DOUBLE: [f64; 11] = [
        1.0,
        -0.3333333333333231,
        0.13333333333168543,
        -0.05396825387601284,
        0.021869485973435975,
        -0.008863194487825767,
        0.0035917195788061898,
        -0.0014532162175870994,
        0.0005791355292569967,
        -0.0002103001226903007,
        5.101999233596219e-5,
    ];
    let (size, one) = (x.abs(), R::literal(1.0));
    let near = x * polynomial(x * x, if double { &DOUBLE } else { &SINGLE });
    let decay = (size * R::literal(-2.0)).exp();
    let far = (decay / (decay + one)).mul_add(R::literal(-2.0), one);
    R::select(size.lower(R::literal(0.55)), near, signed_like(x, far))
}
