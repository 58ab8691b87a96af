//! Langevin dynamics by the BAOAB splitting of Leimkuhler and Matthews.

use burn::tensor::Tensor;

use super::{Bodies, ForceLaw, Integrator, Record, accelerations, drift, kick};
use crate::pairs::reciprocal;
use crate::{Error, Key, Result, ThrongBackend, random};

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
    dt: f64,
    temperature: f64,
    friction: f64,
    key: Key,
    steps: u64,
    /// Those at the end of the last step. They follow from the bodies, so no checkpoint needs them.
    accelerations: Option<Tensor<B, 2>>,
}

impl<B: ThrongBackend> Langevin<B> {
    /// Steps of length `dt`, at a `temperature` in units of energy (kT), with a friction of 1.
    pub fn new(dt: f64, temperature: f64, key: Key) -> Self {
        Self { dt, temperature, friction: 1.0, key, steps: 0, accelerations: None }
    }

    /// Sets the rate at which velocities are forgotten, per unit of time.
    pub fn with_friction(self, friction: f64) -> Self {
        Self { friction, ..self }
    }

    /// The exact effect of friction and noise alone.
    fn thermalise(&self, bodies: &Bodies<B>, dt: f64) -> Result<Bodies<B>> {
        let velocities = bodies.velocities();
        let on = (&velocities.device(), bodies.precision());
        let noise = random::normal::<B, 2>(self.key.fold_in(self.steps), velocities.dims(), on)?;
        let spread = (-self.temperature * (-2.0 * self.friction * dt).exp_m1()).sqrt();
        let shake = noise * reciprocal(bodies.mass_column().sqrt()).mul_scalar(spread);
        Ok(bodies.advanced(
            1,
            B::add_scaled(shake, velocities, (-self.friction * dt).exp_m1()),
            1.0,
        ))
    }
}

impl<B: ThrongBackend> Integrator<B> for Langevin<B> {
    fn dt(&self) -> f64 {
        self.dt
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        let Self { temperature, friction, .. } = *self;
        if ![dt, temperature, friction].iter().all(|value| value.is_finite() && *value >= 0.0) {
            return Err(Error::Invalid(format!(
                "Langevin dynamics has the step {dt}, the temperature {temperature} and the friction {friction}, but \
                 all must be finite and not negative"
            )));
        }
        bodies.check_massive("noise")?;
        let started = match self.accelerations.take() {
            Some(known) => bodies.advanced(1, known, 0.5 * dt),
            None => kick(bodies, force, 0.5 * dt)?,
        };
        let moved = drift(&self.thermalise(&drift(&started, 0.5 * dt), dt)?, 0.5 * dt);
        let ended = if force.uses_velocities() {
            kick(&moved, force, 0.5 * dt)?
        } else {
            moved.advanced(
                1,
                self.accelerations.insert(accelerations(&moved, force)?).clone(),
                0.5 * dt,
            )
        };
        self.steps += 1;
        Ok((ended, dt))
    }

    fn record(&self) -> Result<Record> {
        Ok(Record::new("langevin")
            .with_setting("dt", self.dt)
            .with_setting("temperature", self.temperature)
            .with_setting("friction", self.friction)
            .with_setting("seed", self.key.seed())
            .with_state("steps", vec![self.steps as f64]))
    }

    fn restore(&mut self, record: &Record, _: &Bodies<B>) -> Result<()> {
        (self.steps, self.accelerations) = (record.state("steps", 1)?[0] as u64, None);
        Ok(())
    }
}
