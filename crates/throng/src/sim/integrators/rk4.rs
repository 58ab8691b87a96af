//! The classical Runge–Kutta rule.

use super::{Bodies, ForceLaw, accelerations, fixed_step};
use crate::{Result, ThrongBackend};

fixed_step! {
    /// The classical Runge–Kutta rule: of fourth order, four force evaluations a step. It is not
    /// symplectic, so the energy drifts.
    Rk4, "rk4", order 4, step
}

fn step<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<Bodies<B>> {
    let along = |[velocities, accelerations]: [_; 2], dt| {
        bodies.advanced(0, velocities, dt).advanced(1, accelerations, dt)
    };
    let mut rates = [bodies.velocities(), accelerations(bodies, force)?];
    let mut totals = rates.clone();
    for (share, weight) in [(0.5, 2.0), (0.5, 2.0), (1.0, 1.0)] {
        let stage = along(rates, share * dt);
        rates = [stage.velocities(), accelerations(&stage, force)?];
        totals =
            [0, 1].map(|part| B::add_scaled(totals[part].clone(), rates[part].clone(), weight));
    }
    Ok(along(totals, dt / 6.0))
}
