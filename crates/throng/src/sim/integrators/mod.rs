//! Moving the bodies through one step of time.

mod fixed;
mod langevin;
mod nose_hoover;
pub(super) mod radau;
mod runner;
pub(super) mod scheme;
mod wisdom_holman;

pub use fixed::{Leapfrog, Rk4, SymplecticEuler, Yoshida4};
pub use langevin::Langevin;
pub use nose_hoover::NoseHoover;
pub use radau::Radau15;
pub(super) use runner::Runner;
use scheme::Scheme;

pub use wisdom_holman::WisdomHolman;

use super::{Bodies, ForceLaw, Record};
use crate::{Result, ThrongBackend};

/// A rule for one step. A negative step runs time backwards.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Integrator;
///
/// /// Kick, drift, kick.
/// struct Verlet(f64);
///
/// impl<B: ThrongBackend> Integrator<B> for Verlet {
///     fn dt(&self) -> f64 {
///         self.0
///     }
///
///     fn step(&mut self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>, dt: f64) -> throng::Result<(Bodies<B>, f64)> {
///         let half = bodies.kicked(force.accelerations(bodies)?, 0.5 * dt)?;
///         let moved = half.drifted(half.velocities(), dt)?;
///         Ok((moved.kicked(force.accelerations(&moved)?, 0.5 * dt)?, dt))
///     }
/// }
///
/// let bodies = Bodies::<Cpu>::figure_eight(&Default::default())?;
/// let mut sim = Simulation::new(bodies, Gravity::new(), Verlet(0.01))?;
/// sim.run(100)?;
/// assert!((sim.energy()? + 1.2871).abs() < 1e-3);
/// # Ok::<(), throng::Error>(())
/// ```
pub trait Integrator<B: ThrongBackend> {
    /// The length of the next step.
    fn dt(&self) -> f64;

    /// The later bodies, and how much later they are: `dt`, or less if the rule is adaptive.
    ///
    /// `dt` is the integrator's own, except in a last, shorter step. Each call gets the bodies that
    /// the one before gave, unless [`reset`](Self::reset) came between, and the same force.
    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)>;

    /// Says that the next step does not go on from the last: the bodies were edited, or an event
    /// changed them or cut a step short. Whatever was kept about them is to be dropped.
    fn reset(&mut self) {}

    /// The power of the step that the error after a fixed time goes with, if there is one.
    fn order(&self) -> Option<u32> {
        None
    }

    /// What a checkpoint keeps: the settings, and any state that is carried from step to step.
    fn record(&self) -> Result<Record> {
        Ok(Record::default())
    }

    /// Takes back the state of a [`record`](Self::record) with the same settings, to go on from `bodies`.
    fn restore(&mut self, _record: &Record, _bodies: &Bodies<B>) -> Result<()> {
        Ok(())
    }

    /// A copy of the integrator as stages, which a simulation then runs in its place.
    #[doc(hidden)]
    fn built_in_scheme(&self) -> Option<Scheme<B>> {
        None
    }
}

impl<B: ThrongBackend, I: Integrator<B> + ?Sized> Integrator<B> for Box<I> {
    fn dt(&self) -> f64 {
        (**self).dt()
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        (**self).step(bodies, force, dt)
    }

    fn reset(&mut self) {
        (**self).reset();
    }

    fn order(&self) -> Option<u32> {
        (**self).order()
    }

    fn record(&self) -> Result<Record> {
        (**self).record()
    }

    fn restore(&mut self, record: &Record, bodies: &Bodies<B>) -> Result<()> {
        (**self).restore(record, bodies)
    }

    fn built_in_scheme(&self) -> Option<Scheme<B>> {
        (**self).built_in_scheme()
    }
}
