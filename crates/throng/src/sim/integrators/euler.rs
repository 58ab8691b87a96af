//! The symplectic Euler rule.

use super::{Bodies, ForceLaw, drift, fixed_step, kick};
use crate::{Result, ThrongBackend};

fixed_step! {
    /// Kick, then drift: symplectic, of first order, one force evaluation a step.
    SymplecticEuler, "symplectic-euler", order 1, step
}

fn step<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<Bodies<B>> {
    Ok(drift(&kick(bodies, force, dt)?, dt))
}
