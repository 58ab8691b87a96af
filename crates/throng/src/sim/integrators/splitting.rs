//! The rules that are a fixed sequence of drifts and kicks.

use super::{Bodies, ForceLaw, drift, fixed_step, kick};
use crate::backend::Stage::{self, Drift, Kick};
use crate::{Result, ThrongBackend};

fixed_step! {
    /// Kick, then drift: symplectic, of first order, one force evaluation a step.
    SymplecticEuler, "symplectic-euler", order 1, stages [Kick(1.0), Drift(1.0)]
}

fixed_step! {
    /// Drift, kick, drift: symplectic, reversible, of second order, one force evaluation a step.
    Leapfrog, "leapfrog", order 2, stages [Drift(0.5), Kick(1.0), Drift(0.5)]
}

/// 1 / (2 − ∛2), which makes the three errors of third order cancel.
const OUTER: f64 = 1.351_207_191_959_657_5;
const INNER: f64 = 1.0 - 2.0 * OUTER;

fixed_step! {
    /// Three leapfrog steps, the middle one backwards: symplectic, reversible, of fourth order,
    /// three force evaluations a step.
    Yoshida4, "yoshida4", order 4, stages [
        Drift(0.5 * OUTER), Kick(OUTER), Drift(0.5 * OUTER),
        Drift(0.5 * INNER), Kick(INNER), Drift(0.5 * INNER),
        Drift(0.5 * OUTER), Kick(OUTER), Drift(0.5 * OUTER)
    ]
}

fn split<B: ThrongBackend>(
    stages: &[Stage],
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<Bodies<B>> {
    stages.iter().try_fold(bodies.clone(), |bodies, &stage| match stage {
        Drift(share) => Ok(drift(&bodies, share * dt)),
        Kick(share) => kick(&bodies, force, share * dt),
    })
}
