//! The fused loops against a plain double loop, on every instruction set present.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::compiled::SUMS_A_PASS;
use super::interpreted::{BATCH, machine};
use super::packed::GROUP;
use super::schedule::tile_length;
use super::{Form, Problem, smallest, sum, sum_both_ways, sum_listed};
use crate::lanes::{Element, Isa, Register, WithRegister};
use crate::pairs::kernels::{Gaussian, Matern, SquaredDistance};
use crate::pairs::lists::Reach;
use crate::pairs::terms::{Along, Exponential, Pullback, Signed, Term, Weighted};
use crate::pairs::{Cutoff, Layout, OfDistance, Radial, RowSlices, trace_term};
use crate::program::Trace;
use crate::random::Key;
use crate::real::Real;

const CUTOFF: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
struct Case {
    systems: usize,
    rows: usize,
    dimension: usize,
    periodic: bool,
}

fn numbers<E: Form>(count: usize, seed: u64) -> Vec<E> {
    let mut rng = Key::new(seed).rng();
    (0..count).map(|_| E::narrow(rng.random_range(0.0..2.0))).collect()
}

/// Runs `reduce` in every form, checks that each instruction set gives one answer, and gives those.
fn answers<T: PartialEq + Send>(
    term: &impl Term,
    layout: Layout,
    systems: usize,
    reduce: impl Fn(&Problem<'_>) -> T + Sync,
) -> Vec<T> {
    let trace = trace_term(term, layout).unwrap();
    let sides = [2.0, 0.5].repeat(if layout.periodic { layout.dimension } else { 0 });
    let parameters = [vec![0.7; layout.parameters], sides, vec![CUTOFF * CUTOFF]].concat();
    let answer = |isa: Isa| {
        let problem = Problem {
            isa,
            layout,
            trace: &trace,
            compiled: None,
            parameters: &parameters,
            systems,
            skip_self: true,
        };
        let interpreted = reduce(&problem);
        if isa.is_vector() && matches!(layout.dimension, 2 | 3) {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
            let compiled = pool.install(|| reduce(&Problem { compiled: Some(term), ..problem }));
            assert!(compiled == interpreted, "compiled and interpreted differ on {isa:?}");
        }
        interpreted
    };
    Isa::available().into_iter().map(answer).collect()
}

fn check_sum<E: Form>(Case { systems, rows, dimension, periodic }: Case, tolerance: f64) {
    let (positions, weights) =
        (numbers::<E>(systems * rows * dimension, 1), numbers::<E>(systems * rows, 2));
    let layout = Layout {
        dimension,
        extras: [1, 1],
        parameters: 1,
        periodic,
        mutual: true,
        ..Layout::default()
    };
    let table = RowSlices { positions: &positions, values: &weights, rows };
    let mut want = vec![0.0; positions.len()];
    for i in 0..systems * rows {
        for j in (i / rows * rows..).take(rows).filter(|&j| j != i) {
            let delta = |axis: usize| {
                let delta =
                    positions[j * dimension + axis].into() - positions[i * dimension + axis].into();
                if periodic && delta.abs() > 1.0 { delta - 2.0 * delta.signum() } else { delta }
            };
            let s =
                0.7 * (3.0 * (0..dimension).map(|axis| delta(axis).powi(2)).sum::<f64>()).sqrt();
            (0..dimension).for_each(|axis| {
                want[i * dimension + axis] +=
                    (1.0 + s) * (-s).exp() * weights[j].into() * delta(axis)
            });
        }
    }
    let term = Along(OfDistance(Matern::ThreeHalves));
    for got in answers(&term, layout, systems, |problem| sum(problem, [table; 2])) {
        let error: f64 =
            got.iter().zip(&want).map(|(&got, want)| (got.into() - want).powi(2)).sum();
        let size: f64 = want.iter().map(|want| want * want).sum();
        assert!(
            error.sqrt() <= tolerance * size.sqrt(),
            "relative error {}",
            (error / size).sqrt()
        );
    }
}

/// A formula with a step of every kind but a loop's, and with masks that do not depend on the source.
#[derive(Clone)]
struct Medley;

impl Radial<1> for Medley {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [scale]: [R; 1]) -> R {
        let near = (r2.lower(scale) & scale.lower(1.0)) | !r2.lower_equal(5.0);
        R::select(
            near,
            (-r2).exp() - r2.tanh() * 0.5,
            r2.mul_add(scale, 1.0).hypot(r2) / (r2 + 2.0),
        )
    }
}

#[test]
fn batches_of_sources_match_a_double_loop() {
    struct Length<'a>(&'a Trace, usize);
    impl<E> WithRegister<E> for Length<'_> {
        type Output = usize;
        fn run<S: Register<Element = E>>(self) -> usize {
            machine::<S>(self.0, self.1).batch()
        }
    }
    // Without reactions and with them; the rows fill neither a batch nor a tile.
    for rows in [301, 701] {
        let (positions, weights) = (numbers::<f64>(3 * rows, 1), numbers::<f64>(rows, 2));
        let table = RowSlices { positions: &positions, values: &weights, rows };
        let layout = Layout {
            dimension: 3,
            extras: [1, 1],
            parameters: 1,
            mutual: true,
            ..Layout::default()
        };
        let pair = |i: usize, j: usize| {
            let r2 = (0..3).map(|axis| (positions[3 * i + axis] - positions[3 * j + axis]).powi(2));
            Medley.eval(r2.sum::<f64>(), [0.7]) * weights[j]
        };
        let want = |i: usize| (0..rows).filter(|&j| j != i).map(|j| pair(i, j)).sum::<f64>();
        let batched = |problem: &Problem<'_>| {
            let length = f64::dispatch(problem.isa, Length(problem.trace, GROUP));
            assert!((2..=BATCH).contains(&length), "batches of {length} on {:?}", problem.isa);
            sum(problem, [table; 2])
        };
        for got in answers(&Weighted(OfDistance(Medley)), layout, 1, batched) {
            (0..rows).for_each(|i| assert!((got[i] - want(i)).abs() < 1e-11, "row {i} of {rows}"));
        }
    }
}

#[test]
fn sums_that_take_two_passes_match_a_double_loop() {
    const { assert!(Pullback::<OfDistance<Gaussian, 1>>::OUTPUTS > SUMS_A_PASS) };
    for (dimension, rows) in [(2, 601), (3, 601)] {
        let (positions, weights) = (numbers::<f64>(rows * dimension, 1), numbers::<f64>(rows, 2));
        let table = RowSlices { positions: &positions, values: &weights, rows };
        let layout =
            Layout { dimension, extras: [1, 1], parameters: 1, mutual: true, ..Layout::default() };
        let mut want = vec![0.0; rows * (dimension + 1)];
        for (i, want) in want.chunks_exact_mut(dimension + 1).enumerate() {
            for j in (0..rows).filter(|&j| j != i) {
                let delta =
                    |axis| positions[j * dimension + axis] - positions[i * dimension + axis];
                let r2: f64 = (0..dimension).map(|axis| delta(axis).powi(2)).sum();
                let value = (-0.7 * r2).exp() * weights[j];
                (0..dimension).for_each(|axis| want[axis] -= 0.7 * value * delta(axis));
                want[dimension] += value;
            }
        }
        let term = Pullback(OfDistance(Gaussian));
        for got in answers(&term, layout, 1, |problem| sum(problem, [table; 2])) {
            assert!(got.iter().zip(&want).all(|(got, want)| (got - want).abs() < 1e-11));
        }
    }
}

#[test]
fn sources_that_share_a_pass_meet_each_targets_own_extra() {
    // The last source of an odd number has a pass to itself.
    for rows in [3, 131] {
        let (positions, shifts) = (numbers::<f64>(3 * rows, 1), numbers::<f64>(rows, 2));
        let targets = RowSlices { positions: &positions, values: &shifts, rows };
        let layout = Layout { dimension: 3, extras: [1, 0], ..Layout::default() };
        let pair = |i: usize, j: usize| {
            let r2 = (0..3).map(|axis| (positions[3 * i + axis] - positions[3 * j + axis]).powi(2));
            (r2.sum::<f64>() - shifts[i]).exp()
        };
        let want = |i: usize| (0..rows).filter(|&j| j != i).map(|j| pair(i, j)).sum::<f64>();
        let (term, tables) = (
            Exponential::<_, 0>(OfDistance(SquaredDistance)),
            [targets, RowSlices { values: &[], ..targets }],
        );
        for got in answers(&term, layout, 1, |problem| sum(problem, tables)) {
            (0..rows)
                .for_each(|i| assert!((got[i] / want(i) - 1.0).abs() < 1e-13, "row {i} of {rows}"));
        }
    }
}

#[test]
fn tiles_that_meet_themselves_by_halves_match_a_double_loop() {
    // The last tile is halved too, and its second half is ragged.
    let rows = 3250;
    assert!(tile_length(rows) > GROUP && rows % tile_length(rows) > GROUP);
    check_sum::<f32>(Case { systems: 1, rows, dimension: 3, periodic: false }, 2e-6);
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn sums_match_a_double_loop(
        (systems, rows) in prop_oneof![(1..3_usize, 1..1100_usize), (30..300_usize, 1..20_usize)],
        dimension in 1..5_usize,
        periodic: bool,
    ) {
        check_sum::<f32>(Case { systems, rows, dimension, periodic: false }, 2e-6);
        check_sum::<f64>(Case { systems, rows, dimension, periodic }, 1e-13);
    }

    #[test]
    fn one_visit_gives_both_sides_their_sums(n in 1..700_usize, m in 1..700_usize, dimension in 1..4_usize) {
        let data = [(n, 1), (m, 3)].map(|(rows, seed)| (numbers::<f64>(rows * dimension, seed), numbers(rows, seed + 1), rows));
        let [a, b] = data.each_ref().map(|(positions, values, rows)| RowSlices { positions, values, rows: *rows });
        let layout = Layout { dimension, extras: [1, 1], parameters: 1, mutual: true, ..Layout::default() };
        answers(&Along(OfDistance(Matern::ThreeHalves)), layout, 1, |problem| {
            let both = Problem { skip_self: false, ..*problem };
            let one = Problem { layout: Layout { mutual: false, ..layout }, ..both };
            let (got, want) = (sum_both_ways(&both, [a, b]), [sum(&one, [a, b]), sum(&one, [b, a])].concat());
            assert!(got.len() == want.len() && got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-11));
            got
        });
    }

    #[test]
    fn lists_drop_no_pair(
        rows in [1..900_usize, 1..900_usize],
        dimension in 1..5_usize,
        periodic: bool,
        within: bool,
        squeeze in prop_oneof![Just(1), Just(9)],
    ) {
        // Points lie in and around the box, and a high power crowds them at one of its corners.
        let data = [0, 1].map(|side| {
            let (rows, seed) = if within { (rows[0], 1) } else { (rows[side], 1 + side as u64) };
            let positions = numbers::<f64>(rows * dimension, seed).into_iter().map(|x| 3.0 * (x - 1.0).powi(squeeze));
            (positions.collect::<Vec<_>>(), numbers(rows, seed + 5), rows)
        });
        let tables = data.each_ref().map(|(positions, values, rows)| RowSlices { positions, values, rows: *rows });
        let layout = Layout { dimension, extras: [1, 1], parameters: 1, periodic, ..Layout::default() };
        let sides = [0, 1, 2].map(|axis| if periodic && axis < dimension { 2.0 } else { f64::INFINITY });
        let mut reaches = vec![Reach::Cutoff { cutoff: CUTOFF, sides }];
        reaches.extend((!periodic && dimension < 4).then_some(Reach::Angle(0.0)));
        for reach in reaches {
            answers(&Along(Cutoff(OfDistance(Matern::ThreeHalves))), layout, 1, |problem| {
                let problem = Problem { skip_self: within, ..*problem };
                let (got, want) = (sum_listed(&problem, tables, reach).unwrap(), sum(&problem, tables));
                assert!(got.len() == want.len() && got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-12));
                got
            });
        }
    }

    #[test]
    fn the_smallest_match_a_stable_sort(rows in 2..300_usize, dimension in 1..5_usize, k in 1..20_usize) {
        // Whole coordinates make many ties.
        let positions: Vec<f32> = numbers::<f32>(rows * dimension, 3).iter().map(|x| (x * 3.0).floor()).collect();
        let (table, k) = (RowSlices { positions: &positions, values: &[], rows }, k.min(rows - 1));
        let r2 = |i: usize, j: usize| (0..dimension).map(|a| (positions[i * dimension + a] - positions[j * dimension + a]).powi(2)).sum::<f32>();
        let mut want = (Vec::new(), Vec::new());
        for i in 0..rows {
            let mut others: Vec<usize> = (0..rows).filter(|&j| j != i).collect();
            others.sort_by(|&a, &b| r2(i, a).total_cmp(&r2(i, b)));
            want.extend(others[..k].iter().map(|&j| (r2(i, j), j as u32)));
        }
        let (term, layout) = (Signed(OfDistance(SquaredDistance), 1.0), Layout { dimension, ..Layout::default() });
        for got in answers(&term, layout, 1, |problem| smallest(problem, [table; 2], k)) {
            prop_assert_eq!(&got, &want);
        }
    }
}
