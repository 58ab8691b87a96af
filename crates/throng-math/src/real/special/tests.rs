//! The error bounds and the edge cases of the special functions, on every instruction set present.
//!
//! The scalar one rounds twice in `mul_add`, so it also stands for tensors.

use rand::RngExt;

use crate::lanes::{Element, Isa, Pack, Register, WithRegister};
use crate::random::Key;
use crate::real::Real;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Tan,
    Tanh,
    Asin,
    Acos,
    Atan,
    Erf,
    Erfc,
    Ln1p,
    ExpM1,
    Cbrt,
    Atan2,
    Hypot,
}
use Function::*;

impl Function {
    #[inline(always)]
    fn apply<R: Real>(self, a: R, b: R, double: bool) -> R {
        match self {
            Tan => super::tan(a, double),
            Tanh => super::tanh(a, double),
            Asin => super::asin(a, double),
            Acos => super::acos(a, double),
            Atan => super::atan(a, double),
            Erf => super::erf(a, double),
            Erfc => super::erfc(a, double),
            Ln1p => super::ln_1p(a, double),
            ExpM1 => super::exp_m1(a, double),
            Cbrt => super::cbrt(a, double),
            Atan2 => super::atan2(a, b, double),
            Hypot => super::hypot(a, b, double),
        }
    }

    fn reference(self, a: f64, b: f64) -> f64 {
        match self {
            Tan => a.tan(),
            Tanh => a.tanh(),
            Asin => a.asin(),
            Acos => a.acos(),
            Atan => a.atan(),
            Erf => libm::erf(a),
            Erfc => libm::erfc(a),
            Ln1p => a.ln_1p(),
            ExpM1 => a.exp_m1(),
            Cbrt => a.cbrt(),
            Atan2 => a.atan2(b),
            Hypot => a.hypot(b),
        }
    }

    /// The relative error allowed, in machine epsilons. In f64 it includes that of the reference.
    fn bound(self) -> f64 {
        match self {
            Cbrt | Hypot => 1.5,
            Tanh | Acos | Atan | Atan2 | Erf | Ln1p => 2.5,
            Tan => 3.0,
            Asin | ExpM1 => 3.5,
            Erfc => 7.0,
        }
    }
}

struct Apply<'a>(Function, &'a [[f64; 2]]);

impl<E: Element> WithRegister<E> for Apply<'_> {
    type Output = Vec<f64>;

    fn run<S: Register<Element = E>>(self) -> Vec<f64> {
        let [mut first, second] = [0, 1].map(|k| {
            let mut values: Vec<E> = self.1.iter().map(|point| E::narrow(point[k])).collect();
            values.resize(values.len().next_multiple_of(S::LANES), E::narrow(0.25));
            values
        });
        for (a, b) in first.chunks_mut(S::LANES).zip(second.chunks(S::LANES)) {
            apply_once::<S>(self.0, a, b);
        }
        first[..self.1.len()].iter().map(|&value| value.into()).collect()
    }
}

/// Inside a loop, these functions would take minutes to compile.
#[inline(never)]
fn apply_once<S: Register>(function: Function, a: &mut [S::Element], b: &[S::Element]) {
    S::vectorize(
        #[inline(always)]
        || function.apply(Pack::<S, 1>::load(a), Pack::load(b), S::Element::DOUBLE).store(a),
    );
}

/// The machine epsilon, the least normal number and the largest finite one.
fn limits<E: Element>() -> [f64; 3] {
    match E::DOUBLE {
        true => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
        false => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
    }
}

/// Checks the bound, and that zeros with their signs, infinities and NaN are as in the reference.
fn check<E: Element>(function: Function, points: &[[f64; 2]]) {
    let [epsilon, least, _] = limits::<E>();
    let points: Vec<_> = points.iter().map(|point| point.map(|x| E::narrow(x).into())).collect();
    let wanted: Vec<_> = points.iter().map(|&[a, b]| function.reference(a, b)).collect();
    for isa in Isa::available() {
        let results = E::dispatch(isa, Apply(function, &points));
        for (([a, b], &want), got) in points.iter().zip(&wanted).zip(results) {
            let rounded: f64 = E::narrow(want).into();
            let same = got.to_bits() == rounded.to_bits() || (got.is_nan() && want.is_nan());
            let flushed = function == Erfc && want < least && got == 0.0;
            let error = (got - want).abs() / want.abs().max(least) / epsilon;
            let close = want != 0.0 && error <= function.bound();
            assert!(
                same || flushed || close,
                "{function:?}({a:e}, {b:e}) on {isa:?}: {got:e} for {want:e}, {error} eps"
            );
        }
    }
}

fn spread(seed: u64, low: f64, high: f64) -> Vec<f64> {
    let mut rng = Key::new(seed).rng();
    (0..20_000).map(|_| rng.random_range(low..high)).collect()
}

/// Numbers of either sign, whose logarithms are spread evenly between those of `low` and `high`.
fn magnitudes(seed: u64, low: f64, high: f64) -> Vec<f64> {
    let signs = spread(seed + 100, -1.0, 1.0);
    let exponents = spread(seed, low.log2(), high.log2());
    exponents.iter().zip(signs).map(|(exponent, sign)| exponent.exp2().copysign(sign)).collect()
}

/// The ends of the range, and the places where a function changes its method, with both signs.
fn edges<E: Element>() -> Vec<f64> {
    let [epsilon, least, most] = limits::<E>();
    let ends = [0.0, least, most / 2.0, most, f64::INFINITY, f64::NAN];
    let subnormal = [1.0, 2.0, 3.0, 5.0].map(|steps| steps * least * epsilon);
    let seams = [0.5, 0.55, 1.0, 2f64.sqrt() - 1.0, 2f64.sqrt() + 1.0, 4.0, 6.0, 10.5, 28.0];
    let around =
        seams.iter().flat_map(|x| [1.0 - epsilon / 2.0, 1.0, 1.0 + epsilon].map(|f| x * f));
    ends.into_iter().chain(subnormal).chain(around).flat_map(|x| [x, -x]).collect()
}

fn one_argument<E: Element>() {
    let [epsilon, least, most] = limits::<E>();
    let near_one = magnitudes(1, epsilon / 4.0, 1.0).into_iter().flat_map(|d| [1.0 + d, d - 1.0]);
    let quarter_turns = (1..4000).chain((4000..100_000_000).step_by(30_011));
    let xs = [
        edges::<E>(),
        magnitudes(2, least * epsilon, most),
        magnitudes(3, epsilon / 16.0, 1e4),
        near_one.collect(),
        quarter_turns.map(|n| f64::from(n) * std::f64::consts::FRAC_PI_2).collect(),
        spread(4, -1.0, 1.0),
        spread(5, -4.0, 4.0),
        spread(6, -30.0, 30.0),
        spread(7, -750.0, 750.0),
    ];
    let points: Vec<_> = xs.concat().into_iter().map(|x| [x, 0.0]).collect();
    for function in [Tan, Tanh, Asin, Acos, Atan, Erf, Erfc, Ln1p, ExpM1, Cbrt] {
        check::<E>(function, &points);
    }
}

fn two_arguments<E: Element>() {
    let [epsilon, least, most] = limits::<E>();
    let (edges, sizes) = (edges::<E>(), magnitudes(1, least * epsilon, most));
    let mut points: Vec<_> =
        edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])).collect();
    points.extend(sizes.iter().zip(magnitudes(2, least * epsilon, most)).map(|(&a, b)| [a, b]));
    for ratios in [spread(3, -3.0, 3.0), magnitudes(4, epsilon, 1.0 / epsilon)] {
        points.extend(sizes.iter().zip(ratios).map(|(&b, ratio)| [b * ratio, b]));
    }
    check::<E>(Atan2, &points);
    check::<E>(Hypot, &points);
}

/// Results that users compare with `==`.
fn exact_results<E: Element>() {
    let mut cases = vec![
        (Erfc, [0.0, 0.0], 1.0),
        (Erfc, [f64::NEG_INFINITY, 0.0], 2.0),
        (Erf, [f64::INFINITY, 0.0], 1.0),
        (Tanh, [f64::NEG_INFINITY, 0.0], -1.0),
        (ExpM1, [f64::NEG_INFINITY, 0.0], -1.0),
        (Asin, [1.0, 0.0], std::f64::consts::FRAC_PI_2),
        (Acos, [-1.0, 0.0], std::f64::consts::PI),
        (Atan, [1.0, 0.0], std::f64::consts::FRAC_PI_4),
        (Atan2, [-0.0, -1.0], -std::f64::consts::PI),
        (Hypot, [5.0, -12.0], 13.0),
    ];
    cases.extend((-10..=10).map(f64::from).map(|n| (Cbrt, [n * n * n, 0.0], n)));
    for isa in Isa::available() {
        for &(function, point, want) in &cases {
            let got = E::dispatch(isa, Apply(function, &[point]))[0];
            assert_eq!(got, E::narrow(want).into(), "{function:?}({point:?}) on {isa:?}");
        }
    }
}

#[test]
fn functions_of_one_argument_keep_their_error_bounds() {
    one_argument::<f32>();
    one_argument::<f64>();
}

#[test]
fn functions_of_two_arguments_keep_their_error_bounds() {
    two_arguments::<f32>();
    two_arguments::<f64>();
}

#[test]
fn limits_and_small_whole_roots_are_exact() {
    exact_results::<f32>();
    exact_results::<f64>();
}
