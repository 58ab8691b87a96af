//! The drift against the closed forms of each conic section, on every instruction set present.

use std::f64::consts::TAU;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{MARGIN, NEVER, Triple, count_since, dot, drift, may_meet, minus};
use crate::lanes::{Element, Isa, Pack, Register, WithRegister};

type State = [Triple<f64>; 2];

/// The time from periapsis and the state at an `anomaly`, which is the eccentric one, the
/// hyperbolic one, or the tangent of half the true one. The periapsis is at 1, and mu is 1.
fn conic(e: f64, anomaly: f64) -> (f64, State) {
    let (time, [x, y], [dx, dy]) = if e == 1.0 {
        let time = 2f64.sqrt() * (anomaly + anomaly.powi(3) / 3.0);
        let rate = (2f64.sqrt() * (1.0 + anomaly * anomaly)).recip();
        (time, [1.0 - anomaly * anomaly, 2.0 * anomaly], [-2.0 * anomaly * rate, 2.0 * rate])
    } else {
        let (a, sign) = ((1.0 - e).abs().recip(), (1.0 - e).signum());
        let (sin, cos, half) = match e < 1.0 {
            true => (anomaly.sin(), anomaly.cos(), (0.5 * anomaly).sin()),
            false => (anomaly.sinh(), anomaly.cosh(), (0.5 * anomaly).sinh()),
        };
        // Written so that nothing cancels near a parabola.
        let terms = (1..60).scan(anomaly, |term, n| {
            *term *= -sign * anomaly * anomaly / f64::from(2 * n * (2 * n + 1));
            Some(-sign * *term)
        });
        let rest = if anomaly.abs() < 1.0 { terms.sum() } else { sign * (anomaly - sin) };
        let (minor, fall) = ((a * (1.0 + e)).sqrt(), 2.0 * a * half * half);
        let rate = (a.sqrt() * (1.0 + e * fall)).recip();
        let time = a.powf(1.5) * (anomaly / a + e * rest);
        (time, [1.0 - fall, minor * sin], [-a * sin * rate, minor * cos * rate])
    };
    (time, [[0.6 * x, y, 0.8 * x], [0.6 * dx, dy, 0.8 * dx]])
}

/// Drifts one state in the first lane, beside others that take another branch.
struct InLanes(State, f64);

impl<E: Element> WithRegister<E> for InLanes {
    type Output = State;

    fn run<S: Register<Element = E>>(self) -> State {
        let first = |value: f64, others: f64| {
            let mut lanes = [E::narrow(others); 32];
            lanes[0] = E::narrow(value);
            Pack::<S, 2>::load(&lanes)
        };
        let start = self.0.map(|vector| vector.map(|value| first(value, 0.4)));
        let end = drift(start, first(1.0, 1.0), first(self.1, 77.0), E::DOUBLE);
        end.map(|vector| {
            vector.map(|pack| {
                let mut lanes = [E::default(); 32];
                pack.store(&mut lanes);
                lanes[0].into()
            })
        })
    }
}

fn size(vector: Triple<f64>) -> f64 {
    dot(vector, vector).sqrt()
}

/// Checks the way between two anomalies to 100 times what rounding the inputs may do to it.
fn check(e: f64, anomalies: [f64; 2], double: bool) {
    let [(before, start), (after, want)] = anomalies.map(|anomaly| conic(e, anomaly));
    let (dt, epsilon) = (after - before, if double { f64::EPSILON } else { f32::EPSILON.into() });
    let (r, speed) = ([start, want].map(|state| size(state[0])), size(want[1]));
    // Near a parabola, on either side, the energy is a small difference. An error in it changes the
    // pace, and one in the time moves the body along its path.
    let spread = 2.0 / (r[0] * (1.0 - e).abs());
    let spread = spread.min(1.0 + (dt * dt / r[0].powi(3)).cbrt()).max(1.0);
    let delay = (before.abs() + after.abs()) * spread;
    // On the way in along a hyperbola, the terms of the equation cancel.
    let cancelling = if e > 1.0 { 1.0 + r[0] * (e - 1.0) / e } else { 1.0 };
    let place = 100.0 * epsilon * cancelling * (r[0] + r[1] + delay * speed);
    for isa in Isa::available() {
        let work = InLanes(start, dt);
        let got = if double { f64::dispatch(isa, work) } else { f32::dispatch(isa, work) };
        let errors = [0, 1].map(|part| size(minus(got[part], want[part])));
        let limits = [place, place * (speed / r[1] + (r[1] * r[1] * speed).recip())];
        assert!(
            errors[0] <= limits[0] && errors[1] <= limits[1],
            "e = {e}, {anomalies:?} on {isa:?}: {errors:?} for {limits:?}"
        );
    }
}

#[test]
fn every_conic_is_followed_to_round_off() {
    for e in [0.0, 0.2, 0.9, 0.9999, 1.0 - 1e-12, 1.0, 1.0 + 1e-12, 1.0001, 5.0] {
        let unit = if (e - 1.0_f64).abs() == 0.0 || (e - 1.0).abs() > 1e-6 { 1.0 } else { 1e-6 };
        for anomalies in [[0.0, 0.01], [1.0, 1.3], [-2.0, 2.5], [3.0, 0.0], [0.5, -3.0], [0.3, 0.3]]
        {
            check(e, anomalies.map(|anomaly| anomaly * unit), true);
        }
    }
    for e in [0.0, 0.5, 0.9999] {
        check(e, [1.0, 1.0 + 10.0 * TAU], true);
        check(e, [2.0, 0.7 - 1000.0 * TAU], true);
    }
    check(5.0, [0.0, 40.0], true);
    check(1.0, [0.0, 1e4], true);
}

#[test]
fn a_body_without_a_centre_moves_straight_on() {
    let end = drift([[0.0; 3], [1.0, -2.0, 0.5]], 0.0, 4.0, true);
    assert_eq!(end, [[4.0, -8.0, 2.0], [1.0, -2.0, 0.5]]);
}

#[test]
fn a_fall_from_rest_follows_the_cycloid() {
    for angle in [0.1, 1.5, 3.0_f64] {
        let time = (angle + angle.sin()) / 8f64.sqrt();
        let [x, _] = drift([[1.0, 0.0, 0.0], [0.0; 3]], 1.0, time, true);
        assert!((x[0] - 0.5 * (1.0 + angle.cos())).abs() < 1e-13, "{angle}: {x:?}");
    }
}

#[test]
fn a_meeting_is_foreseen_and_an_orbit_is_let_be() {
    let meets = |apart, sweep, distances| may_meet::<f64>([apart, sweep], distances, MARGIN);
    assert!(meets([9.0, 0.05, 0.0], [-20.0, 0.0, 0.0], [0.1, -NEVER]));
    assert!(!meets([9.0, 0.05, 0.0], [-2.0, 0.0, 0.0], [0.1, -NEVER]));
    // Six steps to a turn, outside the one distance and inside the other.
    assert!(!meets([1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.1, 3.0]));
    assert!(meets([1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [-NEVER, 1.2]));
    let counts = [false, true, false, true, false].into_iter().fold([0.0; 2], count_since);
    assert_eq!(counts, [4.0, 2.0]);
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn any_arc_is_followed(
        gap in -6.0..0.0, hyperbolic: bool, start in -3.2..3.2, length in -4.0..1.0, back: bool, double: bool,
    ) {
        let (gap, length) = (10f64.powf(if double { gap } else { gap / 3.0 }), 10f64.powf(length));
        let e = if hyperbolic { 1.0 + 9.0 * gap } else { 1.0 - gap };
        check(e, [start, if back { start - length } else { start + length }], double);
    }
}
