//! The leapfrog rule.

use super::{Bodies, ForceLaw, drift, fixed_step, kick};
use crate::{Result, ThrongBackend};

fixed_step! {
    /// Drift, kick, drift: symplectic, reversible, of second order, one force evaluation a step.
    Leapfrog, "leapfrog", order 2, step
}

pub(super) fn step<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<Bodies<B>> {
    Ok(drift(&kick(&drift(bodies, 0.5 * dt), force, dt)?, 0.5 * dt))
}
