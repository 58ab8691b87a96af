//! Bodies, a force law and an integrator, with a clock and a watch on their health.

use std::sync::Arc;

use super::clock::Clock;
use super::{Bodies, Checkpoint, ForceLaw, Integrator, forces};
use crate::backend::ReadySum;
use crate::{Error, Result, ThrongBackend};

/// A simulation in progress.
///
/// If a step fails or turns non-finite, the error says which body and when, and the simulation keeps
/// the state from before that step. Under `Autodiff`, gradients flow through the steps.
///
/// ```
/// use throng::prelude::*;
///
/// let bodies = Bodies::<Cpu>::figure_eight(&Default::default())?;
/// let mut sim = Simulation::new(bodies, Gravity::new(), Leapfrog::new(0.1))?;
/// sim.run_until(0.25)?; // Two whole steps and a short one.
/// assert_eq!((sim.steps(), sim.time()), (3, 0.25));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Simulation<B: ThrongBackend, F, I> {
    bodies: Bodies<B>,
    force: F,
    integrator: I,
    steps: u64,
    clock: Clock,
    /// The force as a job, where the backend can take a whole step with it.
    ready: Option<Arc<ReadySum>>,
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
        let split = B::ON_HOST && integrator.stages().is_some() && bodies.residuals.is_none();
        let ready = split.then(|| force.ready(&bodies)).flatten().map(Arc::new);
        Ok(Self { bodies, force, integrator, steps: 0, clock: Clock::default(), ready })
    }

    /// Goes on from a checkpoint, on any backend. On the backend and machine that made it, the
    /// run continues bit for bit. `force` and `integrator` must have the settings that were saved.
    pub fn resume(
        checkpoint: &Checkpoint,
        force: F,
        mut integrator: I,
        device: &B::Device,
    ) -> Result<Self> {
        checkpoint.force.check("force law", &force.record()?)?;
        checkpoint.integrator.check("integrator", &integrator.record()?)?;
        let bodies = checkpoint.bodies(device)?;
        integrator.restore(&checkpoint.integrator, &bodies)?;
        Ok(Self {
            steps: checkpoint.steps(),
            clock: checkpoint.clock,
            ..Self::new(bodies, force, integrator)?
        })
    }

    /// Everything that is needed to go on from here, on the host.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        Checkpoint::new(
            &self.bodies,
            self.steps,
            self.clock,
            self.force.record()?,
            self.integrator.record()?,
        )
    }

    /// Takes one step.
    pub fn step(&mut self) -> Result<()> {
        self.advance(self.integrator.dt()).map(drop)
    }

    /// Takes this many steps.
    pub fn run(&mut self, steps: u64) -> Result<()> {
        (0..steps).try_for_each(|_| self.step())
    }

    /// Takes one step towards `time`, shortened if a whole one would pass it. Gives whether it is there.
    pub fn step_towards(&mut self, time: f64) -> Result<bool> {
        let (dt, now) = (self.integrator.dt(), self.time());
        let left = self.clock.until(time);
        let steps_left = left / dt;
        // What is left after whole steps may be round-off, which deserves no step of its own.
        let slack = 4.0 * f64::EPSILON * (time.abs().max(self.clock.start.abs()) / dt).abs();
        if !(steps_left.is_finite() && steps_left >= -slack) {
            return Err(Error::Invalid(format!(
                "steps of {dt} never lead from time {now} to {time}; use a step of the other sign, or another time"
            )));
        }
        if steps_left > 1.0 + slack {
            return self.step().map(|()| false);
        }
        if steps_left > slack {
            let last = if steps_left < 1.0 - slack { left } else { dt };
            if self.advance(last)? != last {
                return Ok(false);
            }
        }
        self.clock = Clock::at(time);
        Ok(true)
    }

    /// Takes up to `steps` steps towards `time`, and gives whether it is there. Between such calls
    /// a program can show its progress, or stop.
    pub fn run_towards(&mut self, time: f64, steps: u64) -> Result<bool> {
        for _ in 0..steps {
            if self.step_towards(time)? {
                return Ok(true);
            }
        }
        Ok(false)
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

    /// Gives the length of the step that was taken.
    fn advance(&mut self, mut dt: f64) -> Result<f64> {
        // The tensor operations take any step that the backend declines, and so find any error.
        let whole = self.ready.as_deref().zip(self.integrator.stages());
        if let Some(state) =
            whole.and_then(|(sum, stages)| B::step(sum, &self.bodies.state, stages, dt))
        {
            self.bodies.state = state;
        } else if !self.bodies.is_empty() {
            let next =
                self.integrator.step(&self.bodies, &self.force, dt).and_then(|(next, taken)| {
                    if !(taken / dt > 0.0 && taken / dt <= 1.0) {
                        return Err(Error::Invalid(format!(
                            "the integrator was asked for a step of {dt}, and took one of {taken}"
                        )));
                    }
                    next.check_state().map(|()| (next, taken))
                });
            (self.bodies, dt) = next.map_err(|error| match error {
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
        self.clock.tick(dt);
        Ok(dt)
    }

    /// The present state.
    pub fn bodies(&self) -> &Bodies<B> {
        &self.bodies
    }

    /// The present state, with its step and time.
    pub fn frame(&self) -> Frame<B> {
        Frame { step: self.steps, time: self.time(), bodies: self.bodies.clone() }
    }

    /// The force law.
    pub fn force(&self) -> &F {
        &self.force
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The present time.
    pub fn time(&self) -> f64 {
        self.clock.time()
    }

    /// The kinetic and the potential energy together.
    pub fn energy(&self) -> Result<f64> {
        Ok(self.system_energies()?.iter().sum())
    }

    /// The energy of each system of an ensemble.
    pub fn system_energies(&self) -> Result<Vec<f64>> {
        let (kinetic, potential) =
            (self.bodies.kinetic_energies()?, forces::energies(&self.force, &self.bodies)?);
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
        let frame = simulation.frame();
        (self.simulation, self.started) = (Some(simulation), true);
        Some(Ok(frame))
    }
}
