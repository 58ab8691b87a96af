//! The error function and its complement.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::{rounded, signed_like, two_to};
use crate::real::Real;
use crate::real::elementary::polynomial;

/// The error function.
#[inline(always)]
pub fn erf<R: Real>(x: R, double: bool) -> R {
    // Fits of erf(x) / x in x^2, for |x| <= 1.
    const NEAR_SINGLE: [f64; 6] =
        [FRAC_2_SQRT_PI, -0.37612417, 0.11280699, -0.026723152, 0.0049293498, -0.0005674163];
    const NEAR_DOUBLE: [f64; 12] = [
        FRAC_2_SQRT_PI,
        -0.376126389031836,
        0.11283791670946205,
        -0.026866170643354573,
        0.005223977607736146,
        -0.0008548325994961549,
        0.00012055295286536665,
        -1.4924741480479514e-5,
        1.6447456258566624e-6,
        -1.620858267421915e-7,
        1.3720019750250538e-8,
        -7.795129759203833e-10,
    ];
    // Fits of ln(erfc(x)) in x - 1, from x = 1 to 4 and to 6, where erf has rounded to 1. They are
    // weighted by their effect on erf, so they are short, and too loose in the tail for `erfc`.
    const FAR_SINGLE: [f64; 6] =
        [-1.8496056, -2.6389575, -0.84324163, -0.040969208, 0.008946988, -0.0011156087];
    const FAR_DOUBLE: [f64; 17] = [
        -1.8496055099332485,
        -2.638967514234729,
        -0.8431072563620039,
        -0.04156109796980195,
        0.010033824577655562,
        -0.0019778973607562996,
        0.00023730058943397398,
        2.6340420761137234e-5,
        -2.7285063515388784e-5,
        9.792061712210261e-6,
        -2.2550439321914656e-6,
        2.9663364736961773e-7,
        8.117395819078396e-9,
        -1.3917176743251279e-8,
        3.2148742306580897e-9,
        -3.6444359344753696e-10,
        1.7494754171493805e-11,
    ];
    let (size, one) = (x.abs(), R::literal(1.0));
    let near = x * polynomial(x * x, if double { &NEAR_DOUBLE } else { &NEAR_SINGLE });
    let beyond = size.clamp_max(R::literal(if double { 6.0 } else { 4.0 })) - one;
    let tail = polynomial(beyond, if double { &FAR_DOUBLE } else { &FAR_SINGLE }).exp();
    R::select(size.lower(one), near, signed_like(x, one - tail))
}

/// `1 - erf(x)`, with a small relative error down to the subnormal range, where it may be 0.
///
/// It inherits the error of `exp` at `-x^2`, which on a GPU in f32 grows with the argument.
#[inline(always)]
pub fn erfc<R: Real>(x: R, double: bool) -> R {
    // Numerators and denominators of fits of e^(x^2) erfc(x), from x = 0 to 10.5 and to 28, where
    // erfc has underflowed. All terms are positive, so nothing cancels.
    const ABOVE_SINGLE: [f64; 5] = [1.0, 1.2396587, 0.7328057, 0.22974788, 0.032889057];
    const BELOW_SINGLE: [f64; 6] = [1.0, 2.3680384, 2.4048426, 1.3275919, 0.40724286, 0.058293678];
    const ABOVE_DOUBLE: [f64; 10] = [
        1.0,
        2.191824358776686,
        2.3764581439187973,
        1.6369566261661082,
        0.7817288221184514,
        0.2673052728880906,
        0.06544008532217388,
        0.011098333651403123,
        0.0011921921824618051,
        6.270247510979291e-5,
    ];
    const BELOW_DOUBLE: [f64; 11] = [
        1.0,
        3.3202035258721887,
        5.122906633030567,
        4.849586998034745,
        3.12862745285771,
        1.4425164084478852,
        0.48356633713575947,
        0.11704608392126026,
        0.019726852843906236,
        0.002113105624777098,
        0.00011113724346997692,
    ];
    let size = x.abs().clamp_max(R::literal(if double { 28.0 } else { 10.5 }));
    let above = polynomial(size, if double { &ABOVE_DOUBLE } else { &ABOVE_SINGLE });
    let below = polynomial(size, if double { &BELOW_DOUBLE } else { &BELOW_SINGLE });
    let tail = above / below * gaussian(size, double);
    R::select(x.lower(R::literal(0.0)), R::literal(2.0) - tail, tail)
}

/// `e^(-x^2)`, for `x` from 0 to 16 in single precision and to 32 in double.
#[inline(always)]
fn gaussian<R: Real>(x: R, double: bool) -> R {
    // Taylor's coefficients of (e^r - 1) / r.
    const SERIES: [f64; 4] = [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0];
    // Rounding x^2 would cost up to x^2 / 2 epsilons. `high` has half the bits, so its square is exact.
    let high = rounded(x, if double { two_to(21) } else { two_to(8) });
    let (coarse, rest) = ((-high * high).exp(), (high - x) * (high + x));
    let series = polynomial(rest, if double { &SERIES[..3] } else { &SERIES });
    coarse * rest.mul_add(series, R::literal(1.0))
}
