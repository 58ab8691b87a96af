//! Yoshida's composition of three leapfrog steps.

use super::{Bodies, ForceLaw, fixed_step, leapfrog};
use crate::{Result, ThrongBackend};

fixed_step! {
    /// Three leapfrog steps, the middle one backwards: symplectic, reversible, of fourth order,
    /// three force evaluations a step.
    Yoshida4, "yoshida4", order 4, step
}

/// 1 / (2 − ∛2), which makes the three errors of third order cancel.
const OUTER: f64 = 1.351_207_191_959_657_5;

fn step<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<Bodies<B>> {
    let shares = [OUTER, 1.0 - 2.0 * OUTER, OUTER];
    shares
        .into_iter()
        .try_fold(bodies.clone(), |bodies, share| leapfrog::step(&bodies, force, share * dt))
}
