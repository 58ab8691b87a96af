//! Langevin dynamics by the BAOAB splitting of Leimkuhler and Matthews.

use std::ops::Range;

use burn::tensor::Tensor;
use throng_math::steps::Buffer;

use super::scheme::{self, Conditions, Needs, Rule, STATE, Scheme};
use super::{Bodies, ForceLaw, Integrator, Record, Runner};
use crate::{Error, Key, Result, ThrongBackend};

/// Friction and noise that hold the bodies at a temperature: one force evaluation a step.
///
/// The noise of a step depends only on the key and the step's number.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::{Field, Langevin};
///
/// let gas = Bodies::<Cpu>::uniform(500, 3, Key::new(7), &Default::default())?;
/// let bath = Langevin::new(0.1, 2.0, Key::new(8)).with_friction(5.0);
/// let mut sim = Simulation::new(gas, Field::<Cpu>::new(|x| x.zeros_like()), bath)?;
/// sim.run(20)?;
/// assert!((sim.bodies().temperature()? - 2.0).abs() < 0.3);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Langevin<B: ThrongBackend> {
    bath: Bath,
    carried: Vec<Tensor<B, 2>>,
}

impl<B: ThrongBackend> Langevin<B> {
    /// Steps of length `dt`, at a `temperature` in units of energy (kT), with a friction of 1.
    pub fn new(dt: f64, temperature: f64, key: Key) -> Self {
        let bath =
            Bath { dt, temperature, friction: 1.0, key, steps: 0, knows_accelerations: false };
        Self { bath, carried: Vec::new() }
    }

    /// Sets the rate at which velocities are forgotten, per unit of time.
    pub fn with_friction(mut self, friction: f64) -> Self {
        self.bath.friction = friction;
        self
    }
}

impl<B: ThrongBackend> Integrator<B> for Langevin<B> {
    fn dt(&self) -> f64 {
        self.bath.dt()
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        scheme::step(&mut self.bath, &mut self.carried, bodies, force, dt)
    }

    fn record(&self) -> Result<Record> {
        scheme::record(&self.bath, &self.carried)
    }

    fn reset(&mut self) {
        self.bath.restart();
        self.carried.clear();
    }

    fn built_in_scheme(&self) -> Option<Scheme<B>> {
        Some(Scheme::new(&self.bath, &self.carried))
    }

    fn restore(&mut self, record: &Record, _: &Bodies<B>) -> Result<()> {
        (self.bath.steps, self.bath.knows_accelerations) =
            (record.state("steps", 1)?[0] as u64, false);
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
struct Bath {
    dt: f64,
    temperature: f64,
    friction: f64,
    key: Key,
    steps: u64,
    /// Whether those at the end of the last step are kept. They follow from the bodies, so no
    /// checkpoint needs them.
    knows_accelerations: bool,
}

impl Rule for Bath {
    fn boxed(&self) -> Box<dyn Rule> {
        Box::new(*self)
    }

    fn dt(&self) -> f64 {
        self.dt
    }

    fn needs(&self) -> Needs {
        Needs { buffers: 2, noise: true, ..Needs::default() }
    }

    fn keeps_energy(&self) -> bool {
        false
    }

    fn restart(&mut self) {
        self.knows_accelerations = false;
    }

    fn carried(&self) -> Range<usize> {
        0..self.knows_accelerations.into()
    }

    fn advance(
        &mut self,
        stepper: &mut dyn Runner,
        conditions: &Conditions,
        dt: f64,
        steps: u64,
    ) -> Result<f64> {
        let Self { temperature, friction, .. } = *self;
        if ![dt, temperature, friction].iter().all(|value| value.is_finite() && *value >= 0.0) {
            return Err(Error::Invalid(format!(
                "Langevin dynamics has the step {dt}, the temperature {temperature} and the friction {friction}, but \
                 all must be finite and not negative"
            )));
        }
        let (mut stages, accelerations, shake) =
            (conditions.stages(dt), Buffer::own(0), Buffer::own(1));
        if conditions.uses_velocities {
            conditions.kick(&mut stages, 0.5 * dt, dt);
        } else {
            if !self.knows_accelerations {
                stages.force(accelerations, STATE);
                stepper.run(&stages, 1)?;
                stages.clear();
            }
            stages.kick(accelerations, 0.5 * dt);
        }
        stages.drift(Buffer::VELOCITIES, 0.5 * dt);
        // The exact effect of friction and noise alone.
        let spread = (-temperature * (-2.0 * friction * dt).exp_m1()).sqrt();
        stages.draw(shake, self.key, self.steps);
        stages.sum(shake, None, [(shake, spread), (Buffer::VELOCITIES, (-friction * dt).exp_m1())]);
        stages.kick(shake, 1.0);
        stages.drift(Buffer::VELOCITIES, 0.5 * dt);
        conditions.kick(&mut stages, 0.5 * dt, dt);
        stepper.run(&stages, steps)?;
        (self.steps, self.knows_accelerations) = (self.steps + steps, !conditions.uses_velocities);
        Ok(dt)
    }

    fn record(&self, _: &dyn Fn() -> Result<Vec<f64>>) -> Result<Record> {
        Ok(Record::new("langevin")
            .with_setting("dt", self.dt)
            .with_setting("temperature", self.temperature)
            .with_setting("friction", self.friction)
            .with_setting("seed", self.key.seed())
            .with_state("steps", vec![self.steps as f64]))
    }
}
