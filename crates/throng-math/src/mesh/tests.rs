//! The splines, the plans and the solver against their definitions. The whole sum is tested end to end.

use std::f64::consts::TAU;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::influence::{bessel_factors, polynomial};
use super::{Job, Plan, Quantity, Request, Solver, pieces};
use crate::lanes::Isa;
use crate::random::Key;

fn request(error: f64, sides: [f64; 3], bodies: usize) -> Request {
    Request { error, sides, bodies, sources: bodies, softening: 0.0, double: true }
}

/// Positions within a few boxes of the origin, and a job for the sum at each.
fn scattered(request: Request) -> (Vec<f64>, Job) {
    let mut rng = Key::new(3).rng();
    let positions = (0..3 * request.bodies).map(|_| rng.random_range(-20.0..20.0)).collect();
    let weights = (0..request.bodies).map(|_| rng.random_range(-1.0..1.0)).collect();
    let plan = Plan::of(request).unwrap();
    (positions, Job { plan, quantity: Quantity::Energy, weights, factors: None })
}

#[test]
fn splines_share_out_the_whole_and_keep_its_place() {
    for (order, offset) in [(4, -0.5), (6, 0.1), (8, 0.37), (12, 0.5)] {
        let weights: Vec<_> = pieces(order).iter().map(|piece| polynomial(piece, offset)).collect();
        let mean: f64 = (0..).zip(&weights).map(|(point, weight)| f64::from(point) * weight).sum();
        assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-14);
        assert!((mean - (offset + 0.5 * (order - 1) as f64)).abs() < 1e-13);
    }
}

#[test]
fn bessel_functions_have_their_tabulated_values() {
    // K₁ and K₀, from Abramowitz and Stegun's table 9.8.
    for (x, k1, k0) in [(0.1, 9.853_844_78, 2.427_069_02), (1.0, 0.601_907_230, 0.421_024_438)] {
        let [first, second] = bessel_factors(x);
        assert!(
            (first / (x * k1) - 1.0).abs() < 1e-8 && (second / (x * x * k0) - 1.0).abs() < 1e-8
        );
    }
}

/// Each body's waves are summed one by one: the splines, times the plan's influence function.
#[test]
fn the_solver_is_the_convolution_on_every_instruction_set() {
    let (positions, job) = scattered(request(1e-2, [3.0, 4.0, 5.0], 5));
    let Plan { points, order, request, .. } = *job.plan;
    let wave = |body: usize, axis: usize, number: usize| {
        let cells = positions[3 * body + axis] / request.sides[axis] * points[axis] as f64;
        let term = |(point, piece): (usize, &Vec<f64>)| {
            let angle = TAU * number as f64 * (cells.floor() + point as f64) / points[axis] as f64;
            polynomial(piece, cells - cells.floor() - 0.5)
                * rustfft::num_complex::Complex::cis(angle)
        };
        pieces(order).iter().enumerate().map(term).sum::<rustfft::num_complex::Complex<f64>>()
    };
    let (mut want, halves) = ([0.0; 5], points.map(|count| count / 2 + 1));
    for index in 0..points.iter().product() {
        let numbers =
            [index / (points[1] * points[2]), index / points[2] % points[1], index % points[2]];
        let [x, y, z] = [0, 1, 2].map(|axis| numbers[axis].min(points[axis] - numbers[axis]));
        let influence = job.plan.influence(job.quantity)[(x * halves[1] + y) * halves[2] + z];
        let waves = [0, 1, 2, 3, 4].map(|body| {
            wave(body, 0, numbers[0]) * wave(body, 1, numbers[1]) * wave(body, 2, numbers[2])
        });
        for (own, want) in waves.iter().zip(&mut want) {
            let terms =
                waves.iter().zip(&job.weights).map(|(other, w)| w * (own * other.conj()).re);
            *want += influence * terms.sum::<f64>();
        }
    }
    let single: Vec<f32> = positions.iter().map(|&x| x as f32).collect();
    for isa in Isa::available() {
        let (double, single) = (
            Solver::<f64>::new(&job, isa).run(&positions),
            Solver::<f32>::new(&job, isa).run(&single),
        );
        for ((double, single), want) in double.into_iter().zip(single).zip(want) {
            assert!((double - want).abs() < 1e-12, "{isa:?}: {double} for {want}");
            assert!((f64::from(single) - want).abs() < 1e-5, "{isa:?}: {single} for {want}");
        }
    }
}

#[test]
fn the_bits_depend_neither_on_the_threads_nor_on_the_last_sum() {
    let (positions, job) = scattered(request(1e-5, [13.0, 17.0, 15.0], 4000));
    let job = Job { factors: Some(job.weights.clone()), ..job };
    let mut solver = Solver::<f64>::new(&job, Isa::available()[0]);
    let first = solver.run(&positions);
    assert!(first.iter().all(|x| x.is_finite() && *x != 0.0));
    for (threads, lost) in [(1, f64::NAN), (3, f64::INFINITY), (40, f64::NAN)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert!(solver.run(&[&[lost], &positions[1..]].concat())[0].is_nan());
        assert_eq!(pool.install(|| solver.run(&positions)), first);
    }
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_plan_fits_its_box_and_joins_the_whole_force_at_the_cutoff(
        digits in 0.5..10.0_f64, sides in [1.0..6.0, 1.0..6.0, 1.0..6.0_f64], bodies in 0..18_u32,
    ) {
        let plan = Plan::of(request(0.1_f64.powf(digits), sides, 1 << bodies)).unwrap();
        prop_assert!(sides.iter().all(|side| 2.0 * plan.cutoff <= *side));
        prop_assert!(plan.points.iter().all(|&count| count % 2 == 0 && count >= plan.order));
        prop_assert!((plan.smooth(Quantity::Energy)[0] - 1.0).abs() < 1e-11);
        prop_assert!((plan.smooth_force()[0] - 1.0).abs() < 1e-11);
    }
}
