//! Bodies, a force law and an integrator, with a clock and a watch on their health.

use super::{Bodies, ForceLaw, Integrator};
use crate::{Error, Result, ThrongBackend};

/// A simulation in progress.
///
/// If a step fails or turns non-finite, the error says which body and when, and the simulation keeps
/// the state from before that step. Under `Autodiff`, gradients flow through the steps.
#[derive(Clone, Debug)]
pub struct Simulation<B: ThrongBackend, F, I> {
    bodies: Bodies<B>,
    force: F,
    integrator: I,
    steps: u64,
    /// A time, and the whole steps since. Multiplying keeps the clock from drifting.
    clock: (f64, u64),
}

/// The state of a simulation at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame<B: ThrongBackend> {
    /// The steps taken.
    pub step: u64,
    /// The time.
    pub time: f64,
    /// The bodies, still on the device.
    pub bodies: Bodies<B>,
}

impl<B: ThrongBackend, F: ForceLaw<B>, I: Integrator<B>> Simulation<B, F, I> {
    /// A simulation at time 0.
    pub fn new(bodies: Bodies<B>, force: F, integrator: I) -> Result<Self> {
        let dt = integrator.dt();
        let usable = if bodies.precision() == crate::Precision::F32 {
            (dt as f32).is_normal()
        } else {
            dt.is_normal()
        };
        if !usable {
            return Err(Error::Invalid(format!(
                "the time step is {dt}, but must be finite and not 0 in {}",
                bodies.precision()
            )));
        }
        Ok(Self { bodies, force, integrator, steps: 0, clock: (0.0, 0) })
    }

    /// Takes one step.
    pub fn step(&mut self) -> Result<()> {
        self.advance(self.integrator.dt())?;
        self.clock.1 += 1;
        Ok(())
    }

    /// Takes this many steps.
    pub fn run(&mut self, steps: u64) -> Result<()> {
        (0..steps).try_for_each(|_| self.step())
    }

    /// Takes one step towards `time`, shortened if a whole one would pass it. Gives whether it is there.
    pub fn step_towards(&mut self, time: f64) -> Result<bool> {
        let (dt, now) = (self.integrator.dt(), self.time());
        let steps_left = (time - now) / dt;
        // What is left after whole steps may be round-off, which deserves no step of its own.
        let slack = 4.0 * f64::EPSILON * (time / dt).abs();
        if !(steps_left.is_finite() && steps_left >= -slack) {
            return Err(Error::Invalid(format!(
                "steps of {dt} never lead from time {now} to {time}; use a step of the other sign, or another time"
            )));
        }
        if steps_left > 1.0 + slack {
            return self.step().map(|()| false);
        }
        if steps_left > slack {
            self.advance(if steps_left < 1.0 - slack { time - now } else { dt })?;
        }
        self.clock = (time, 0);
        Ok(true)
    }

    /// Runs until exactly `time`.
    pub fn run_until(&mut self, time: f64) -> Result<()> {
        while !self.step_towards(time)? {}
        Ok(())
    }

    /// The present state, and then the state after each further `every` steps, without end.
    /// An error is the last item.
    pub fn frames(&mut self, every: u64) -> Frames<'_, B, F, I> {
        Frames { simulation: Some(self), every, started: false }
    }

    fn advance(&mut self, dt: f64) -> Result<()> {
        if !self.bodies.is_empty() {
            let next = self
                .integrator
                .step(&self.bodies, &self.force, dt)
                .and_then(|next| next.check_state().map(|()| next));
            self.bodies = next.map_err(|error| match error {
                Error::NonFiniteBody { body, message, .. } => {
                    let (step, time) = (self.steps + 1, self.time());
                    Error::NonFiniteBody {
                        body,
                        step: Some(step),
                        message: format!("in step {step}, from time {time}, {message}"),
                    }
                }
                other => other,
            })?;
        }
        self.steps += 1;
        Ok(())
    }

    /// The present state.
    pub fn bodies(&self) -> &Bodies<B> {
        &self.bodies
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The present time.
    pub fn time(&self) -> f64 {
        self.clock.0 + self.clock.1 as f64 * self.integrator.dt()
    }

    /// The kinetic and the potential energy together.
    pub fn energy(&self) -> Result<f64> {
        Ok(self.system_energies()?.iter().sum())
    }

    /// The energy of each system of an ensemble.
    pub fn system_energies(&self) -> Result<Vec<f64>> {
        let (kinetic, potential) =
            (self.bodies.kinetic_energies()?, self.force.energies(&self.bodies)?);
        if potential.len() != kinetic.len() {
            return Err(Error::Shape(format!(
                "the force law gave {} energies for {} bodies",
                potential.len(),
                kinetic.len()
            )));
        }
        let each = kinetic.len() / self.bodies.systems();
        let energy = |system: usize| {
            (system * each..(system + 1) * each)
                .fold(0.0, |total, body| total + kinetic[body] + potential[body])
        };
        Ok((0..self.bodies.systems()).map(energy).collect())
    }
}

/// The iterator of [`Simulation::frames`].
#[derive(Debug)]
#[must_use = "the simulation only runs as frames are taken"]
pub struct Frames<'a, B: ThrongBackend, F, I> {
    simulation: Option<&'a mut Simulation<B, F, I>>,
    every: u64,
    started: bool,
}

impl<B: ThrongBackend, F: ForceLaw<B>, I: Integrator<B>> Iterator for Frames<'_, B, F, I> {
    type Item = Result<Frame<B>>;

    fn next(&mut self) -> Option<Self::Item> {
        let simulation = self.simulation.take()?;
        if self.every == 0 {
            return Some(Err(Error::Invalid("frames must be at least 1 step apart".into())));
        }
        if let Err(error) = simulation.run(if self.started { self.every } else { 0 }) {
            return Some(Err(error));
        }
        let frame = Frame {
            step: simulation.steps,
            time: simulation.time(),
            bodies: simulation.bodies.clone(),
        };
        (self.simulation, self.started) = (Some(simulation), true);
        Some(Ok(frame))
    }
}
