//! Blocks of steps against a plain loop, in every seating and on every instruction set present.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::strength::Precise;
use super::{Buffer, Census, Health, Pull, Stages, State};
use crate::lanes::Isa;
use crate::pairs::terms::Along;
use crate::pairs::{Layout, OfDistance, Radial, trace_term};
use crate::random::Key;
use crate::real::Real;

const DT: f64 = 0.01;
const SIDE: f64 = 1.5;
const STATE: [Buffer; 2] = [Buffer::POSITIONS, Buffer::VELOCITIES];

/// Softened gravity; or the same in a costly form that rustc does not inline.
#[derive(Clone)]
struct Softened<const INLINED: bool>;

#[inline(never)]
fn outlined<R: Real>(r2: R) -> R {
    r2.sqrt() / r2 / r2
}

impl<const INLINED: bool> Radial<1> for Softened<INLINED> {
    #[inline(always)]
    fn eval<R: Real>(&self, r2: R, [softening2]: [R; 1]) -> R {
        if INLINED { (r2 + softening2).rsqrt_cubed() } else { outlined(r2 + softening2) }
    }
}

struct Case {
    systems: usize,
    each: usize,
    dimension: usize,
    periodic: bool,
    masses: Vec<f64>,
    start: [Vec<f64>; 2],
}

impl Case {
    /// In one system, every body after the first of each `period` has no mass.
    fn new(systems: usize, each: usize, dimension: usize, periodic: bool, period: usize) -> Self {
        let mut rng = Key::new(1).rng();
        let mut numbers =
            |count: usize| (0..count).map(|_| rng.random_range(0.1..1.0_f32).into()).collect();
        let mut masses: Vec<f64> = numbers(systems * each);
        (0..each)
            .filter(|body| systems == 1 && body % period != 0)
            .for_each(|body| masses[body] = 0.0);
        let start = [(); 2].map(|()| numbers(systems * each * dimension));
        Self { systems, each, dimension, periodic, masses, start }
    }

    /// Gravity with this `constant`, computed in lengths that are divided by `unit`.
    fn pull<const INLINED: bool>(&self, constant: f64, unit: f64) -> Pull {
        let (&Self { dimension, periodic, .. }, formula) = (self, OfDistance(Softened::<INLINED>));
        let layout =
            Layout { dimension, extras: [0, 1], parameters: 1, periodic, ..Layout::default() };
        let sides = [SIDE / unit, unit / SIDE].repeat(if periodic { dimension } else { 0 });
        Pull {
            layout,
            trace: trace_term(&Along(formula.clone()), layout).unwrap(),
            term: Arc::new(Along(formula.clone())),
            strength: Arc::new(formula),
            parameters: [vec![0.25 / (unit * unit)], sides].concat(),
            values: [Vec::new(), self.masses.clone()],
            from_massive: true,
            listed: None,
            shrink: if unit == 1.0 { Vec::new() } else { vec![unit.recip()] },
            reach: 100.0,
            restore: vec![constant / (unit * unit)],
            own_factors: Some(vec![0.5; self.masses.len()]),
        }
    }

    fn state<E: Precise>(&self, isa: Isa, pulls: Vec<Pull>) -> State<E> {
        let mut order: Vec<u32> = (0..self.each as u32).collect();
        order.sort_by_key(|&body| self.masses[body as usize] == 0.0);
        let massive = self.masses[..self.each].iter().filter(|&&mass| mass > 0.0).count();
        let order = (massive < self.each).then_some(&order[..]);
        let census =
            Census { systems: self.systems, kin: self.systems, each: self.each, order, massive };
        let mut state = State::new(isa, &census, self.dimension, 10, pulls, &[]).unwrap();
        for (buffer, rows) in STATE.into_iter().zip(&self.start) {
            state.load(buffer, &rows.iter().copied().map(E::narrow).collect::<Vec<_>>());
        }
        state
    }

    /// The velocities after this many kicks and drifts, under gravity of constant 1.
    fn expected(&self, steps: usize) -> Vec<f64> {
        let ([mut x, mut v], d) = (self.start.clone(), self.dimension);
        for _ in 0..steps {
            for i in 0..self.masses.len() {
                for j in (i / self.each * self.each..).take(self.each).filter(|&j| j != i) {
                    let delta = |axis: usize| {
                        let delta = x[j * d + axis] - x[i * d + axis];
                        if self.periodic { delta - SIDE * (delta / SIDE).round() } else { delta }
                    };
                    let r2 = 0.25 + (0..d).map(|axis| delta(axis).powi(2)).sum::<f64>();
                    (0..d).for_each(|axis| {
                        v[i * d + axis] += DT * self.masses[j] * delta(axis) / r2.powf(1.5)
                    });
                }
            }
            x.iter_mut().zip(&v).for_each(|(x, v)| *x += DT * v);
        }
        v
    }

    fn check<E: Precise>(&self, compensated: bool, tolerance: f64) {
        let want = self.expected(3);
        for isa in Isa::available() {
            let pulls = || {
                vec![
                    self.pull::<true>(1.0, 1.0),
                    self.pull::<false>(0.5, 1.0),
                    self.pull::<true>(0.5, 4.0),
                ]
            };
            let [whole, parted] = [&[3][..], &[1, 2]].map(|blocks| {
                let mut state = self.state::<E>(isa, pulls());
                blocks.iter().for_each(|&steps| state.run(&euler(compensated), steps));
                let rows = state.store(&STATE);
                assert_eq!(state.health(), Health::GOOD);
                rows
            });
            assert!(whole == parted, "the bits depend on where blocks end");
            for (&got, want) in whole[1].iter().zip(&want) {
                assert!((got.into() - want).abs() < tolerance, "{got:?} for {want} on {isa:?}");
            }
        }
    }
}

fn euler(compensated: bool) -> Stages {
    let mut stages = Stages::new(compensated);
    stages.force(Buffer::own(0), STATE);
    stages.kick(Buffer::own(0), DT);
    stages.drift(Buffer::VELOCITIES, DT);
    stages
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn blocks_match_a_plain_loop(
        (systems, each, period) in prop_oneof![
            (1..100_usize, 1..20_usize, Just(1)),
            (Just(1), 1..150_usize, 1..4_usize),
            (Just(1), 65..600_usize, 10..100_usize),
        ],
        dimension in 1..5_usize,
        periodic: bool,
        compensated: bool,
    ) {
        Case::new(systems, each, dimension, periodic, period).check::<f64>(compensated, 1e-13);
        Case::new(systems, each, dimension, false, period).check::<f32>(compensated, 5e-6);
    }
}

#[test]
fn sums_over_whole_packs_of_systems_match_a_plain_loop() {
    let case = Case::new(70, 5, 3, false, 1);
    for isa in Isa::available() {
        assert!(case.state::<f32>(isa, vec![case.pull::<true>(1.0, 1.0)]).is_across());
    }
    case.check::<f64>(true, 1e-13);
    case.check::<f32>(true, 5e-6);
}

#[test]
fn every_seating_notices_a_body_out_of_reach_or_not_finite() {
    for (systems, each, period, chunked) in
        [(1, 5, 1, true), (70, 3, 1, true), (1, 700, 100, true), (1, 100, 1, false)]
    {
        for (speed, health) in [
            (2e4, Health { in_reach: false, ..Health::GOOD }),
            (f64::NAN, Health { finite: false, in_reach: chunked, marked: false }),
        ] {
            let mut case = Case::new(systems, each, 3, false, period);
            *case.start[1].last_mut().unwrap() = speed;
            let mut state =
                case.state::<f64>(Isa::chosen().unwrap(), vec![case.pull::<true>(1.0, 1.0)]);
            state.run(&euler(false), 2);
            state.store(&STATE);
            assert_eq!((state.is_chunked(), state.health()), (chunked, health));
        }
    }
}
