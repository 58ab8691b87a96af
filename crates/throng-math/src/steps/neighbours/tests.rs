//! Forces over lists against a plain loop, on every instruction set present.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::Neighbourhood;
use crate::lanes::Isa;
use crate::pairs::terms::Along;
use crate::pairs::{Cutoff, Layout, OfPair, Pair, Pairwise, trace_term};
use crate::random::Key;
use crate::real::{Output, Real};
use crate::steps::{Buffer, Census, Health, Precise, Pull, Stages, State};

const STATE: [Buffer; 2] = [Buffer::POSITIONS, Buffer::VELOCITIES];

/// It jumps at the cutoff, so that a missing pair shows.
#[derive(Clone)]
struct Tagged;

impl Pairwise for Tagged {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        pair.target_value(0) + pair.source_value(0) + pair.r2()
    }
}

/// Bodies on a grid of 1/64, so that every distance is exact, and none is the cutoff.
struct Case {
    sides: [f64; 3],
    dimension: usize,
    start: [Vec<f64>; 2],
    tags: Vec<f64>,
    weights: Vec<f64>,
}

const CUTOFFS: [f64; 2] = [0.9999, 0.6001];

impl Case {
    /// The bodies start within `spread` of the origin, and take steps of up to `pace` sixty-fourths.
    fn new(bodies: usize, dimension: usize, sides: [f64; 3], spread: i32, pace: i32) -> Self {
        let mut rng = Key::new(bodies as u64).rng();
        let mut numbers = |count: usize, most: i32| -> Vec<f64> {
            (0..count).map(|_| f64::from(rng.random_range(-most..=most)) / 64.0).collect()
        };
        let start = [64 * spread, pace].map(|most| numbers(bodies * dimension, most));
        let [tags, weights] = [(); 2].map(|()| numbers(bodies, 64));
        let sides =
            [0, 1, 2].map(|axis| if axis < dimension { sides[axis] } else { f64::INFINITY });
        Self { sides, dimension, start, tags, weights }
    }

    /// The second term has weights, and is computed in halved lengths.
    fn pull(&self, term: usize) -> Pull {
        let (formula, unit) = (Cutoff(OfPair(Tagged)), [1.0, 2.0][term]);
        let (dimension, values) = (self.dimension, [1; 2]);
        let layout =
            Layout { dimension, values, extras: [0, 1], periodic: true, ..Layout::default() };
        let around = Neighbourhood { cutoff: CUTOFFS[term], sides: self.sides };
        let periods = around.periods().map(|[side, inverse]| [side / unit, inverse * unit]);
        let tags: Vec<f64> = self.tags.iter().map(|tag| tag / (unit * unit)).collect();
        let weights = self.weights.iter().map(|&weight| [1.0, weight][term]);
        let sources = tags.iter().zip(weights).flat_map(|(&tag, weight)| [tag, weight]).collect();
        Pull {
            layout,
            trace: trace_term(&Along(formula.clone()), layout).unwrap(),
            term: Arc::new(Along(formula.clone())),
            strength: Arc::new(formula),
            parameters: [periods[..dimension].as_flattened(), &[(around.cutoff / unit).powi(2)]]
                .concat(),
            values: [tags, sources],
            from_massive: false,
            listed: Some(around),
            shrink: vec![unit.recip()],
            reach: f64::INFINITY,
            restore: vec![unit.powi(3)],
            own_factors: (term == 0).then(|| self.weights.clone()),
        }
    }

    fn state<E: Precise>(&self, isa: Isa) -> State<E> {
        let each = self.tags.len();
        let census = Census { systems: 1, kin: 1, each, order: None, massive: each };
        let pulls = vec![self.pull(0), self.pull(1)];
        let mut state = State::new(isa, &census, self.dimension, 10, pulls, &[]).unwrap();
        for (buffer, part) in STATE.into_iter().zip(0..).chain([(Buffer::REFERENCE, 0)]) {
            state
                .load(buffer, &self.start[part].iter().copied().map(E::narrow).collect::<Vec<_>>());
        }
        state
    }

    fn expected(&self, step: u32) -> Vec<f64> {
        let (d, [x, v]) = (self.dimension, &self.start);
        let x: Vec<f64> = x.iter().zip(v).map(|(x, v)| x + f64::from(step) * v).collect();
        let mut want = vec![0.0; x.len()];
        for (i, j) in (0..self.tags.len()).flat_map(|i| (0..self.tags.len()).map(move |j| (i, j))) {
            let mut delta = [0.0; 3];
            for (axis, side) in self.sides.into_iter().enumerate().take(d) {
                let apart = x[j * d + axis] - x[i * d + axis];
                delta[axis] =
                    if side.is_finite() { apart - side * (apart / side).round() } else { apart };
            }
            let r2: f64 = delta.iter().map(|x| x * x).sum();
            for (cutoff, weight) in CUTOFFS.into_iter().zip([self.weights[i], self.weights[j]]) {
                let strength = (self.tags[i] + self.tags[j] + r2) * weight;
                (0..d)
                    .filter(|_| r2 < cutoff * cutoff)
                    .for_each(|axis| want[i * d + axis] += strength * delta[axis]);
            }
        }
        want
    }

    /// Checks the force in each of some steps, and gives how often the lists were made.
    fn check<E: Precise>(&self, wants: &[Vec<f64>], tolerance: f64) -> u64 {
        let run = |isa| {
            let mut state = self.state::<E>(isa);
            for want in wants {
                state.run(&coasting(), 1);
                for (got, want) in state.store(&[Buffer::own(0)])[0].iter().zip(want) {
                    assert!(
                        ((*got).into() - want).abs() <= tolerance,
                        "{got:?} for {want} on {isa:?}"
                    );
                }
                assert_eq!(state.health(), Health::GOOD);
            }
            state.makings()
        };
        Isa::available().into_iter().map(run).max().unwrap()
    }
}

/// A step in which the force is taken, but moves nothing.
fn coasting() -> Stages {
    let mut stages = Stages::new(false);
    stages.drift(Buffer::VELOCITIES, 1.0);
    stages.force(Buffer::own(0), STATE);
    stages
}

fn side() -> impl Strategy<Value = f64> {
    prop_oneof![Just(2.0), Just(2.25), Just(7.0), Just(4096.0), Just(f64::INFINITY)]
}

proptest! {
    #![proptest_config(Config { cases: 30, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_pair_is_missed(
        bodies in prop_oneof![1..40_usize, 200..1400_usize],
        dimension in 1..4_usize,
        sides in [side(), side(), side()],
        spread in 1..9,
        pace in 0..4,
        bullet in prop_oneof![Just(0.0), Just(0.75), Just(3000.0)],
    ) {
        let mut case = Case::new(bodies, dimension, sides, spread, pace);
        case.start[1][0] += bullet;
        let wants: Vec<_> = (1..7).map(|step| case.expected(step)).collect();
        // In f64 every product and sum of these numbers is exact.
        case.check::<f64>(&wants, 0.0);
        case.check::<f32>(&wants, 1e-3);
    }
}

#[test]
fn lists_last_until_a_body_has_crossed_half_the_skin() {
    let mut case = Case::new(300, 3, [8.0; 3], 4, 0);
    // Half the skin is just under 0.1, or 6.4 sixty-fourths.
    case.start[1][0] = 1.0 / 64.0;
    let wants: Vec<_> = (1..16).map(|step| case.expected(step)).collect();
    assert_eq!(case.check::<f64>(&wants[..6], 0.0), 1);
    assert_eq!(case.check::<f64>(&wants, 0.0), 3);
}

#[test]
fn the_bits_follow_from_the_reference_alone() {
    let mut case = Case::new(9000, 3, [14.0; 3], 7, 1);
    case.weights.iter_mut().for_each(|weight| *weight *= 0.3);
    let (isa, kept) = (Isa::chosen().unwrap(), [STATE[0], Buffer::REFERENCE, Buffer::own(0)]);
    let mut whole = case.state::<f32>(isa);
    whole.run(&coasting(), 5);
    let mut resumed = case.state::<f32>(isa);
    kept.into_iter().zip(whole.store(&kept)).for_each(|(buffer, rows)| resumed.load(buffer, &rows));
    whole.run(&coasting(), 1);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    pool.install(|| resumed.run(&coasting(), 1));
    assert!(whole.store(&kept) == resumed.store(&kept));
    assert_eq!([whole.makings(), resumed.makings()], [2, 1]);
}

#[test]
fn lists_that_cannot_be_made_are_reported() {
    let mut lost = Case::new(100, 3, [8.0; 3], 4, 0);
    lost.start[1][7] = f64::NAN;
    for case in [lost, Case::new(20_000, 3, [8.0; 3], 0, 0)] {
        let mut state = case.state::<f32>(Isa::chosen().unwrap());
        state.run(&coasting(), 1);
        assert!(!state.health().in_reach);
    }
}
