//! The error bounds of the functions on lanes, on every instruction set present.

use rand::RngExt;

use super::{Element, Isa, Pack, Register, WithRegister};
use crate::program::Unary;
use crate::random::Key;
use crate::real::{Real, elementary};

#[derive(Clone, Copy, Debug)]
enum Function {
    Unary(Unary),
    Power(f64),
    Normal,
}

struct Apply<'a>(Function, &'a [f64]);

impl<E: Element> WithRegister<E> for Apply<'_> {
    type Output = Vec<f64>;

    fn run<S: Register<Element = E>>(self) -> Vec<f64> {
        let mut values: Vec<E> = self.1.iter().map(|&x| E::narrow(x)).collect();
        values.resize(values.len().next_multiple_of(S::LANES), E::narrow(0.25));
        for lanes in values.chunks_exact_mut(S::LANES) {
            let x = Pack::<S, 1>::load(lanes);
            match self.0 {
                Function::Unary(op) => op.apply_plain(x),
                Function::Power(exponent) => x.powf(exponent),
                Function::Normal => elementary::normal_from_tail(x, E::DOUBLE),
            }
            .store(lanes);
        }
        values[..self.1.len()].iter().map(|&value| value.into()).collect()
    }
}

/// Checks that the relative error is at most `bound(x)` machine epsilons, and that special values match.
fn check<E: Element>(
    function: Function,
    xs: &[f64],
    exact: impl Fn(f64) -> f64,
    bound: impl Fn(f64) -> f64,
) {
    let epsilon = if E::DOUBLE { f64::EPSILON } else { f32::EPSILON.into() };
    let xs: Vec<f64> = xs.iter().map(|&x| E::narrow(x).into()).collect();
    for isa in Isa::available() {
        for (&x, got) in xs.iter().zip(E::dispatch(isa, Apply(function, &xs))) {
            let want = exact(x);
            let rounded: f64 = E::narrow(want).into();
            let same = got == rounded || (got.is_nan() && want.is_nan());
            let error = ((got - want) / want).abs() / epsilon;
            assert!(
                same || error <= bound(x),
                "{function:?}({x:e}) on {isa:?}: {got:e} for {want:e}, {error} eps"
            );
        }
    }
}

fn spread(low: f64, high: f64) -> Vec<f64> {
    let mut rng = Key::new(1).rng();
    (0..50_000).map(|_| rng.random_range(low..high)).collect()
}

fn bounds<E: Element>(decades: f64, exp_range: (f64, f64)) {
    let special = [0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let with_special = |values: Vec<f64>| [values, special.to_vec()].concat();
    let magnitudes = |decades: f64| {
        with_special(spread(-decades, decades).iter().map(|e| 10f64.powf(*e)).collect())
    };
    let unary = Function::Unary;
    // x86 promises 12 bits of its f32 estimate, which one correction takes to 9 epsilons in the cube.
    check::<E>(unary(Unary::Rsqrt), &magnitudes(decades), |x| 1.0 / x.sqrt(), |_| 4.0);
    check::<E>(
        unary(Unary::RsqrtCubed),
        &magnitudes(decades * 0.6),
        |x| 1.0 / (x * x.sqrt()),
        |_| 12.0,
    );
    let exponents =
        [with_special(spread(exp_range.0, exp_range.1)), vec![1e4, -1e4, 1e30, -1e30]].concat();
    check::<E>(unary(Unary::Exp), &exponents, f64::exp, |_| 3.0);
    let subnormal = if E::DOUBLE { 1e-320 } else { 1e-42 };
    check::<E>(
        unary(Unary::Ln),
        &[magnitudes(decades), spread(0.5, 2.0), vec![subnormal]].concat(),
        f64::ln,
        |_| 2.0,
    );
    let angles = [spread(-10.0, 10.0), spread(-6000.0, 6000.0), magnitudes(12.0)].concat();
    check::<E>(unary(Unary::Sin), &angles, f64::sin, |_| 2.0);
    check::<E>(unary(Unary::Cos), &angles, f64::cos, |_| 2.0);
    for y in [0.0, 0.375, 2.0, -3.0] {
        let bases = [spread(-30.0, 30.0), vec![0.0, 1.0, -1.0, f64::INFINITY]].concat();
        check::<E>(
            Function::Power(y),
            &bases,
            |x| x.powf(y),
            |x| 3.0 + 2.0 * (y * x.abs().ln()).abs(),
        );
    }
}

#[test]
fn functions_keep_their_error_bounds_in_f32() {
    bounds::<f32>(37.0, (-86.8, 89.5));
}

#[test]
fn functions_keep_their_error_bounds_in_f64() {
    bounds::<f64>(300.0, (-707.8, 711.0));
}

#[test]
fn roots_in_f64_are_close_at_the_ends_of_an_estimate_and_ignore_other_lanes() {
    let ends = [-127, -126, 127, 128].map(|exponent| 2f64.powi(exponent));
    let xs = [ends.map(f64::next_down).to_vec(), ends.to_vec(), spread(1.0, 4.0)].concat();
    let cubed = Function::Unary(Unary::RsqrtCubed);
    check::<f64>(cubed, &xs, |x| x.powf(-1.5), |_| 3.0);
    let beside_zeros: Vec<f64> = xs.iter().flat_map(|&x| [x, 0.0]).collect();
    for isa in Isa::available() {
        let mixed = f64::dispatch(isa, Apply(cubed, &beside_zeros)).into_iter().step_by(2);
        assert!(mixed.eq(f64::dispatch(isa, Apply(cubed, &xs))));
    }
}

#[test]
fn normals_match_the_inverse_error_function() {
    // From mpmath, at 60 digits.
    let quantiles = [
        (0.3, 0.524_400_512_708_040_8),
        (-0.075, -1.439_531_470_938_456),
        (0.01, 2.326_347_874_040_841),
        (1e-5, 4.264_890_793_922_825),
        (2f64.powi(-33), 6.337_957_754_553_789),
        (2f64.powi(-64), 9.080_155_124_873_613),
    ];
    for (tail, quantile) in quantiles {
        check::<f64>(Function::Normal, &[tail], |_| quantile, |_| 6.0);
        if tail.abs() > 1e-10 {
            check::<f32>(Function::Normal, &[tail], |_| quantile, |_| 6.0);
        }
    }
}

#[test]
fn the_magnitude_sees_every_place() {
    for (isa, at) in Isa::available().into_iter().flat_map(|isa| (0..150).map(move |at| (isa, at)))
    {
        for (value, want) in
            [(-3.0, 3.0), (f32::NAN, f64::INFINITY), (f32::NEG_INFINITY, f64::INFINITY)]
        {
            let mut values = [1.0; 150];
            values[at] = value;
            assert_eq!(super::magnitude(isa, &values), want);
        }
    }
}
