//! Moving the bodies through one step of time, as tensor operations.

mod langevin;
mod radau;
mod rk4;
mod splitting;

use burn::tensor::Tensor;
pub use langevin::Langevin;
pub use radau::Radau15;
pub use rk4::Rk4;
pub use splitting::{Leapfrog, SymplecticEuler, Yoshida4};

use super::{Bodies, ForceLaw, Record};
use crate::backend::Stage;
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
    /// the one before gave, and the same force.
    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)>;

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

    /// The drifts and kicks of a step, if it is nothing else.
    #[doc(hidden)]
    fn stages(&self) -> Option<&'static [Stage]> {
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

    fn order(&self) -> Option<u32> {
        (**self).order()
    }

    fn record(&self) -> Result<Record> {
        (**self).record()
    }

    fn restore(&mut self, record: &Record, bodies: &Bodies<B>) -> Result<()> {
        (**self).restore(record, bodies)
    }

    fn stages(&self) -> Option<&'static [Stage]> {
        (**self).stages()
    }
}

/// Defines a rule whose one setting is its step, from its stages, or from a function of the bodies,
/// the force and the step.
macro_rules! fixed_step {
    ($(#[$doc:meta])* $rule:ident, $name:literal, order $order:literal, stages $stages:tt) => {
        fixed_step! {
            $(#[$doc])*
            $rule, $name, order $order, |bodies, force, dt| split(&$stages, bodies, force, dt), Some(const { &$stages })
        }
    };
    ($(#[$doc:meta])* $rule:ident, $name:literal, order $order:literal, $step:expr $(, $stages:expr)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $rule {
            dt: f64,
        }

        impl $rule {
            /// Steps of length `dt`.
            pub const fn new(dt: f64) -> Self {
                Self { dt }
            }
        }

        impl<B: ThrongBackend> super::Integrator<B> for $rule {
            fn dt(&self) -> f64 {
                self.dt
            }

            fn step(&mut self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>, dt: f64) -> Result<(Bodies<B>, f64)> {
                let step: fn(&Bodies<B>, &dyn ForceLaw<B>, f64) -> Result<Bodies<B>> = $step;
                Ok((step(bodies, force, dt)?, dt))
            }

            $(fn stages(&self) -> Option<&'static [Stage]> {
                $stages
            })?

            fn order(&self) -> Option<u32> {
                Some($order)
            }

            fn record(&self) -> Result<crate::sim::Record> {
                Ok(crate::sim::Record::new($name).with_setting("dt", self.dt))
            }
        }
    };
}
use fixed_step;

/// The accelerations, after a check that a user's law gave the right shape.
fn accelerations<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
) -> Result<Tensor<B, 2>> {
    let accelerations = force.accelerations(bodies)?;
    bodies.check_rows("the tensor of accelerations", &accelerations).map(|()| accelerations)
}

fn drift<B: ThrongBackend>(bodies: &Bodies<B>, dt: f64) -> Bodies<B> {
    bodies.advanced(0, bodies.velocities(), dt)
}

/// The bodies after `force` has acted for `dt`.
fn kick<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<Bodies<B>> {
    let mut rate = accelerations(bodies, force)?;
    // A force that depends on velocity must see that of the kick's middle, or the order falls to 1.
    // Each round gains a power of the step, and three suffice for fourth order.
    for _ in 0..if force.uses_velocities() { 3 } else { 0 } {
        rate = accelerations(&bodies.advanced(1, rate, 0.5 * dt), force)?;
    }
    Ok(bodies.advanced(1, rate, dt))
}
