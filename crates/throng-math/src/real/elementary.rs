//! Elementary functions from arithmetic alone, for SIMD lanes and for devices that lack them.
//!
//! Reduction constants are split into parts so short that their products are exact, so none of
//! this depends on `mul_add` being fused.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::Real;

/// A `Real` whose binary exponent can be read.
pub trait Exponent: Real {
    /// The significand in [1, 2) and the exponent of a positive normal number.
    fn split(self) -> (Self, Self);
}

/// The polynomial with these coefficients, lowest first.
#[inline(always)]
pub fn polynomial<R: Real>(x: R, coefficients: &[f64]) -> R {
    let mut k = coefficients.len() - 1;
    let mut value = R::literal(coefficients[k]);
    while k > 0 {
        k -= 1;
        value = value.mul_add(x, R::literal(coefficients[k]));
    }
    value
}

/// `x - n * c`, where `c` is the sum of `parts`.
#[inline(always)]
fn reduce<R: Real>(mut x: R, n: R, parts: &[f64]) -> R {
    for part in parts {
        x = n.mul_add(R::literal(-part), x);
    }
    x
}

#[inline(always)]
fn ln_2(double: bool) -> [f64; 2] {
    if double {
        [0.6931471806019545, -4.2009150726810846e-11]
    } else {
        [0.693115234375, 3.1946184945309415e-5]
    }
}

/// `2 e^x / 2^n`, where `n` is the whole number nearest to `x / ln(2)`.
#[inline(always)]
pub fn twice_exp_of_rest<R: Real>(x: R, n: R, double: bool) -> R {
    twice_exp(reduce(x, n, &ln_2(double)), double)
}

/// The same in f64, for a device that reorders sums; see [`shader_sine`].
pub fn shader_twice_exp_of_rest<R: Real>(x: R, n: R) -> R {
    let ([high, low], one) = (ln_2(true), R::constant(1.0));
    twice_exp(reduce(reduce(x, n, &[high]) * one, n, &[low]), true)
}

/// `2 e^r` for `|r| <= ln(2) / 2`.
#[inline(always)]
fn twice_exp<R: Real>(r: R, double: bool) -> R {
    // One, then Chebyshev fits of (e^r - 1) / r for |r| <= ln(2) / 2.
    const SINGLE: [f64; 6] = [
        1.0,
        1.0,
        0.4999936962002844,
        0.16666576666119928,
        0.04187606351591703,
        0.008363232883682618,
    ];
    const DOUBLE: [f64; 12] = [
        1.0,
        1.0,
        0.5000000000000006,
        0.1666666666666667,
        0.04166666666657239,
        0.008333333333326084,
        0.0013888888932751,
        0.0001984126987500228,
        2.4801504014426906e-5,
        2.755725517000089e-6,
        2.7626495546432196e-7,
        2.5105312729622103e-8,
    ];
    let series = if double { &DOUBLE[..] } else { &SINGLE };
    // Terms are taken in pairs, which halves the chain of dependent instructions.
    let (square, mut k) = (r * r, series.len() - 2);
    let mut value = r.mul_add(R::literal(2.0 * series[k + 1]), R::literal(2.0 * series[k]));
    while k > 0 {
        k -= 2;
        let pair = r.mul_add(R::literal(2.0 * series[k + 1]), R::literal(2.0 * series[k]));
        value = value.mul_add(square, pair);
    }
    value
}

/// The logarithm of `m * 2^(e + shift)`, for `m` from 1 to 2.
#[inline(always)]
pub fn ln_of_parts<R: Real>((m, e): (R, R), shift: R, double: bool) -> R {
    // ln(m) = 2 atanh(s) with s = (m - 1) / (m + 1); these are the series' terms after 2s.
    const SERIES: [f64; 10] = [
        2.0 / 3.0,
        2.0 / 5.0,
        2.0 / 7.0,
        2.0 / 9.0,
        2.0 / 11.0,
        2.0 / 13.0,
        2.0 / 15.0,
        2.0 / 17.0,
        2.0 / 19.0,
        2.0 / 21.0,
    ];
    let one = R::literal(1.0);
    let high = m.greater(R::literal(SQRT_2));
    let (m, e) = (R::select(high, m * R::literal(0.5), m), R::select(high, e + one, e) + shift);
    let f = m - one;
    let s = f / (m + one);
    let z = s * s;
    let tail = if double { polynomial(z, &SERIES) } else { polynomial(z, &SERIES[..4]) };
    // 2s = f - s f, which leaves the leading term exact.
    let [ln_2_high, ln_2_low] = ln_2(double);
    let small = s.mul_add(z.mul_add(tail, -f), e * R::literal(ln_2_low));
    e.mul_add(R::literal(ln_2_high), f + small)
}

#[inline(always)]
pub fn ln<R: Exponent>(x: R, double: bool) -> R {
    let zero = R::literal(0.0);
    let tiny = x.lower(R::literal(1e-30));
    let lifted = R::select(tiny, x * R::literal(18446744073709551616.0), x);
    let value = ln_of_parts(lifted.split(), R::select(tiny, R::literal(-64.0), zero), double);
    let special =
        R::select(x.lower(zero), f64::NAN, R::select(x.equal(zero), f64::NEG_INFINITY, x));
    R::select(x.greater(zero) & x.lower(f64::INFINITY), value, special)
}

/// The largest argument that [`sine`] reduces exactly.
#[inline(always)]
pub fn sine_limit(double: bool) -> f64 {
    if double { 1e8 } else { 6000.0 }
}

const HALF_PI_SINGLE: [f64; 4] =
    [1.57080078125, -4.453584551811218e-6, -8.706138032721356e-10, 6.223372171896613e-14];
const HALF_PI_DOUBLE: [f64; 4] =
    [1.570796325802803, 9.920935739593517e-10, 5.721188709663575e-18, 1.6446256936324258e-26];

/// The sine of `x + quarters * pi / 2`.
#[inline(always)]
pub fn sine<R: Real>(x: R, quarters: f64, double: bool) -> R {
    let n = (x * R::literal(FRAC_2_PI)).round_ties_even();
    let r = reduce(x, n, if double { &HALF_PI_DOUBLE } else { &HALF_PI_SINGLE });
    sine_of_rest(r, n, quarters, double)
}

/// The largest argument of [`shader_sine`].
pub fn shader_sine_limit(double: bool) -> f64 {
    if double { sine_limit(true) } else { 1e6 }
}

/// As [`sine`], for a device that has no exact one to fall back on, and that reorders sums.
pub fn shader_sine<R: Real>(mut x: R, quarters: f64, double: bool) -> R {
    let n = (x * R::literal(FRAC_2_PI)).round_ties_even();
    // In single precision, only half of `n` is short enough for its products to be exact.
    let high = (n * R::literal(1.0 / 4096.0)).round_ties_even() * R::literal(4096.0);
    let (pieces, parts) =
        if double { (vec![n], HALF_PI_DOUBLE) } else { (vec![high, n - high], HALF_PI_SINGLE) };
    // A factor that the compiler cannot know to be 1 keeps it from adding the parts up first.
    let one = R::constant(1.0);
    for part in parts {
        for &piece in &pieces {
            x = reduce(x, piece, &[part]) * one;
        }
    }
    sine_of_rest(x, n, quarters, double)
}

/// The sine of `r + (n + quarters) * pi / 2`, for a whole `n` and `|r|` up to about pi / 4.
#[inline(always)]
fn sine_of_rest<R: Real>(r: R, n: R, quarters: f64, double: bool) -> R {
    // Taylor's coefficients of (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2, in r^2.
    const fn taylor(first: u32) -> [f64; 8] {
        let (mut terms, mut k, mut term) = ([0.0; 8], 0, 1.0);
        while k < 8 {
            let order = (first + 2 * k as u32) as f64;
            term /= -order * (order - 1.0);
            terms[k] = term;
            k += 1;
        }
        terms
    }
    const SIN: [f64; 8] = taylor(3);
    const COS: [f64; 8] = taylor(2);

    let z = r * r;
    let (sin, cos) = match double {
        true => (polynomial(z, &SIN), polynomial(z, &COS)),
        false => (polynomial(z, &SIN[..4]), polynomial(z, &COS[..5])),
    };
    let (sin, cos) = ((r * z).mul_add(sin, r), z.mul_add(cos, R::literal(1.0)));
    let half = (n + R::literal(quarters)) * R::literal(0.5);
    let value = R::select(half.floor().equal(half), sin, cos);
    let turns = half * R::literal(0.5);
    R::select((turns - turns.floor()).lower(R::literal(0.5)), value, -value)
}

#[inline(always)]
pub fn powf<R: Real>(x: R, y: R) -> R {
    let (zero, one) = (R::literal(0.0), R::literal(1.0));
    let size = x.abs();
    let magnitude = R::select(y.equal(zero) | size.equal(one), one, (y * size.ln()).exp());
    let half = y * R::literal(0.5);
    let signed = R::select(half.floor().equal(half), magnitude, -magnitude);
    R::select(x.lower(zero), R::select(y.floor().equal(y), signed, f64::NAN), magnitude)
}

/// The standard normal number that has the sign of `tail`, and probability `|tail|` beyond it.
///
/// This is Wichura's algorithm AS 241. In single precision `|tail|` must be at least 2^-33.
#[inline(always)]
#[allow(clippy::excessive_precision)] // The coefficients stand as they were published.
pub fn normal_from_tail<R: Real>(tail: R, double: bool) -> R {
    type Ratio = [&'static [f64]; 2];
    const SINGLE: [Ratio; 2] = [
        [
            &[3.3871327179, 50.434271938, 159.29113202, 59.109374720],
            &[1.0, 17.895169469, 78.757757664, 67.187563600],
        ],
        [
            &[1.4234372777, 2.7568153900, 1.3067284816, 0.17023821103],
            &[1.0, 0.73700164250, 0.12021132975],
        ],
    ];
    const DOUBLE: [Ratio; 3] = [
        [
            &[
                3.3871328727963666080,
                133.14166789178437745,
                1971.5909503065514427,
                13731.693765509461125,
                45921.953931549871457,
                67265.770927008700853,
                33430.575583588128105,
                2509.0809287301226727,
            ],
            &[
                1.0,
                42.313330701600911252,
                687.18700749205790830,
                5394.1960214247511077,
                21213.794301586595867,
                39307.895800092710610,
                28729.085735721942674,
                5226.4952788528545610,
            ],
        ],
        [
            &[
                1.42343711074968357734,
                4.63033784615654529590,
                5.76949722146069140550,
                3.64784832476320460504,
                1.27045825245236838258,
                2.41780725177450611770e-1,
                2.27238449892691845833e-2,
                7.74545014278341407640e-4,
            ],
            &[
                1.0,
                2.05319162663775882187,
                1.67638483018380384940,
                6.89767334985100004550e-1,
                1.48103976427480074590e-1,
                1.51986665636164571966e-2,
                5.47593808499534494600e-4,
                1.05075007164441684324e-9,
            ],
        ],
        [
            &[
                6.65790464350110377720,
                5.46378491116411436990,
                1.78482653991729133580,
                2.96560571828504891230e-1,
                2.65321895265761230930e-2,
                1.24266094738807843860e-3,
                2.71155556874348757815e-5,
                2.01033439929228813265e-7,
            ],
            &[
                1.0,
                5.99832206555887937690e-1,
                1.36929880922735805310e-1,
                1.48753612908506148525e-2,
                7.86869131145613259100e-4,
                1.84631831751005468180e-5,
                1.42151175831644588870e-7,
                2.04426310338993978564e-15,
            ],
        ],
    ];
    let ratios: &[Ratio] = if double { &DOUBLE } else { &SINGLE };
    let p = tail.abs();
    let r = (-p.ln()).sqrt();
    let outer = r - R::literal(1.6);
    let (mut above, mut below) = (polynomial(outer, ratios[1][0]), polynomial(outer, ratios[1][1]));
    if double {
        let (far, beyond) = (r.greater(R::literal(5.0)), r - R::literal(5.0));
        above = R::select(far, polynomial(beyond, ratios[2][0]), above);
        below = R::select(far, polynomial(beyond, ratios[2][1]), below);
    }
    let q = R::literal(0.5) - p;
    let (central, inner) = (q.lower_equal(R::literal(0.425)), R::literal(0.180625) - q * q);
    let size = R::select(central, q * polynomial(inner, ratios[0][0]), above)
        / R::select(central, polynomial(inner, ratios[0][1]), below);
    R::select(tail.lower(R::literal(0.0)), -size, size)
}
