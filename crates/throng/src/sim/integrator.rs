//! Moving the bodies through one step of time, as tensor operations.

use burn::tensor::Tensor;

use super::{Bodies, ForceLaw};
use crate::{Result, ThrongBackend};

/// A rule for one step. A negative step runs time backwards.
pub trait Integrator<B: ThrongBackend> {
    /// The length of a step.
    fn dt(&self) -> f64;

    /// The bodies `dt` later. `dt` is the integrator's own, except in a last, shorter step.
    fn step(&mut self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>, dt: f64) -> Result<Bodies<B>>;
}

impl<B: ThrongBackend, I: Integrator<B> + ?Sized> Integrator<B> for Box<I> {
    fn dt(&self) -> f64 {
        (**self).dt()
    }

    fn step(&mut self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>, dt: f64) -> Result<Bodies<B>> {
        (**self).step(bodies, force, dt)
    }
}

fn drift<B: ThrongBackend>(
    bodies: &Bodies<B>,
    velocities: Tensor<B, 2>,
    dt: f64,
) -> Result<Bodies<B>> {
    bodies.moved(B::add_scaled(bodies.positions(), velocities.clone(), dt), velocities)
}

/// The velocities after `force` has acted for `dt`.
fn kick<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<Tensor<B, 2>> {
    let accelerations = force.accelerations(bodies)?;
    bodies.check_rows("the tensor of accelerations", &accelerations)?;
    Ok(B::add_scaled(bodies.velocities(), accelerations, dt))
}

/// Kick, then drift: symplectic, of first order, one force evaluation a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SymplecticEuler {
    dt: f64,
}

impl SymplecticEuler {
    /// Steps of length `dt`.
    pub const fn new(dt: f64) -> Self {
        Self { dt }
    }
}

impl<B: ThrongBackend> Integrator<B> for SymplecticEuler {
    fn dt(&self) -> f64 {
        self.dt
    }

    fn step(&mut self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>, dt: f64) -> Result<Bodies<B>> {
        drift(bodies, kick(bodies, force, dt)?, dt)
    }
}

/// Drift, kick, drift: symplectic, reversible, of second order, one force evaluation a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leapfrog {
    dt: f64,
}

impl Leapfrog {
    /// Steps of length `dt`.
    pub const fn new(dt: f64) -> Self {
        Self { dt }
    }
}

impl<B: ThrongBackend> Integrator<B> for Leapfrog {
    fn dt(&self) -> f64 {
        self.dt
    }

    fn step(&mut self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>, dt: f64) -> Result<Bodies<B>> {
        let halfway = drift(bodies, bodies.velocities(), 0.5 * dt)?;
        drift(&halfway, kick(&halfway, force, dt)?, 0.5 * dt)
    }
}
