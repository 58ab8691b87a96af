//! The chain of thermostats of Martyna, Klein and Tuckerman, between leapfrog steps.

use throng_math::steps::Buffer;

use super::fixed::leapfrog;
use super::scheme::{self, Conditions, Needs, Rule, Scheme};
use super::{Bodies, ForceLaw, Integrator, Record, Runner};
use crate::{Error, Result, ThrongBackend};

/// The default relaxation time, in steps.
const RELAXATION_STEPS: f64 = 100.0;
/// How often the chain acts in a relaxation time. That is over 20 times in a swing of the temperature.
const COUPLINGS: f64 = 5.0;
/// The most steps between two actions of the chain.
const LONGEST_INTERVAL: f64 = 100.0;
/// The chain's own steps are this share of the shortest time over which it changes.
const FINENESS: f64 = 0.02;
/// A chain that needs more steps than this in one action has lost hold of the bodies.
const MAX_CHAIN_STEPS: usize = 1 << 18;

/// Leapfrog steps at a temperature, with no noise: one force evaluation a step.
///
/// A chain of three Nosé–Hoover thermostats scales all velocities by one factor, so that the bodies
/// sample the canonical distribution. It acts five times in its relaxation time, which is every 20
/// steps by default, and only then is the kinetic energy read from the device.
///
/// It takes one system of bodies that all have mass, and has no gradient.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::{LennardJones, NoseHoover};
///
/// let atoms = Bodies::<Cpu>::lj_fluid(108, Key::new(7), &Default::default())?;
/// let law = LennardJones::new().with_cutoff(2.5);
/// let mut sim = Simulation::new(atoms, law, NoseHoover::new(0.005, 2.0).with_relaxation(0.1))?;
/// sim.run(500)?;
/// assert!((sim.bodies().temperature()? - 2.0).abs() < 0.6);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct NoseHoover(Chain);

impl NoseHoover {
    /// Steps of length `dt`, at a `temperature` in units of energy (kT), with a relaxation time of
    /// 100 steps.
    pub const fn new(dt: f64, temperature: f64) -> Self {
        Self(Chain {
            dt,
            temperature,
            relaxation: RELAXATION_STEPS * dt.abs(),
            freedom: None,
            frictions: [0.0; 3],
            idle_steps: 0,
            idle_time: 0.0,
        })
    }

    /// Sets the time τ over which the thermostat responds. The first thermostat has the mass
    /// f kT τ² for f degrees of freedom, and the others kT τ². It must be at least 5 steps.
    pub const fn with_relaxation(mut self, time: f64) -> Self {
        self.0.relaxation = time;
        self
    }

    /// Sets the number of degrees of freedom that share the kinetic energy.
    ///
    /// The default is `d (n − 1)`, which suits forces that keep the total momentum at 0. It is `d n`
    /// for one body, and for a force with a [`Field`](crate::sim::Field).
    pub const fn with_degrees_of_freedom(mut self, count: usize) -> Self {
        self.0.freedom = Some(count);
        self
    }
}

impl<B: ThrongBackend> Integrator<B> for NoseHoover {
    fn dt(&self) -> f64 {
        self.0.dt
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        scheme::step(&mut self.0, &mut Vec::new(), bodies, force, dt)
    }

    fn record(&self) -> Result<Record> {
        scheme::record::<B>(&self.0, &[])
    }

    fn built_in_scheme(&self) -> Option<Scheme<B>> {
        Some(Scheme::new(&self.0, &[]))
    }

    fn restore(&mut self, record: &Record, _: &Bodies<B>) -> Result<()> {
        let (frictions, idle) = (record.state("frictions", 3)?, record.state("idle", 2)?);
        let is_due = !(0.0..self.0.interval() as f64).contains(&idle[0]);
        if is_due || !frictions.iter().chain(idle).all(|value| value.is_finite()) {
            return Err(Error::State("the checkpoint's thermostat has no usable state".into()));
        }
        self.0.frictions.copy_from_slice(frictions);
        (self.0.idle_steps, self.0.idle_time) = (idle[0] as u64, idle[1]);
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Chain {
    dt: f64,
    temperature: f64,
    relaxation: f64,
    freedom: Option<usize>,
    /// Each thermostat's rate of friction, times the relaxation time. The first acts on the bodies,
    /// and each other one on the one before it.
    frictions: [f64; 3],
    /// The steps and the time since the chain last acted.
    idle_steps: u64,
    idle_time: f64,
}

impl Chain {
    /// The steps from one action to the next.
    fn interval(&self) -> u64 {
        let steps = self.relaxation / (COUPLINGS * self.dt.abs());
        (steps.round().clamp(1.0, LONGEST_INTERVAL) as u64).max(1)
    }

    fn check(&self) -> Result<()> {
        let Self { dt, temperature, relaxation, freedom, .. } = *self;
        let positive = |value: f64| value.is_normal() && value > 0.0;
        let long_enough = positive(relaxation) && relaxation >= 0.999 * COUPLINGS * dt.abs();
        if !(positive(temperature) && long_enough) {
            return Err(Error::Invalid(format!(
                "the Nosé–Hoover thermostat has the temperature {temperature} and the relaxation time {relaxation}, but \
                 both must be finite, the temperature above 0, and the time at least {COUPLINGS} steps of {dt}"
            )));
        }
        if freedom == Some(0) {
            return Err(Error::Invalid("a thermostat needs at least 1 degree of freedom".into()));
        }
        Ok(())
    }

    /// Moves the chain over its idle time, for bodies with this `kinetic` energy that feel no force
    /// meanwhile. Gives the logarithm of the factor on their velocities.
    fn act(&mut self, kinetic: f64, freedom: f64) -> Result<f64> {
        if !kinetic.is_finite() {
            let message = "the kinetic energy is not finite; try a smaller step".into();
            return Err(Error::NonFiniteBody { body: 0, step: None, message });
        }
        let (ratio, u) = (2.0 * kinetic / (freedom * self.temperature), &mut self.frictions);
        let (mut left, mut logarithm) = (self.idle_time / self.relaxation, 0.0_f64);
        // Pushes one thermostat for a time, between two halves of the next one's friction.
        let push = |u: &mut [f64; 3], link: usize, excess: f64, time: f64| {
            let force = [excess, freedom * u[0] * u[0] - 1.0, u[1] * u[1] - 1.0][link];
            let damping = u.get(link + 1).map_or(1.0, |next| (-0.5 * time * next).exp());
            u[link] = (u[link] * damping + force * time) * damping;
        };
        let mut excess = ratio - 1.0;
        for _ in 0..MAX_CHAIN_STEPS {
            // Far from its temperature the chain is stiff, the more so the more bodies there are.
            let driven = u[0].abs() * freedom.sqrt() + (excess.abs() * freedom.sqrt()).sqrt();
            let longest = FINENESS / (1.0 + driven + u[1].abs() + u[2].abs());
            let time = left.abs().min(longest).copysign(left);
            (0..3).rev().for_each(|link| push(u, link, excess, 0.5 * time));
            logarithm -= u[0] * time;
            excess = ratio * (2.0 * logarithm).exp() - 1.0;
            (0..3).for_each(|link| push(u, link, excess, 0.5 * time));
            left -= time;
            if left == 0.0 && u.iter().all(|friction| friction.is_finite()) {
                (self.idle_steps, self.idle_time) = (0, 0.0);
                return Ok(logarithm);
            }
        }
        Err(Error::Invalid(format!(
            "the bodies are at {ratio:.1e} times the temperature of the Nosé–Hoover thermostat, which is more than \
             it can hold; use a smaller step, or minimise the energy first"
        )))
    }
}

impl Rule for Chain {
    fn boxed(&self) -> Box<dyn Rule> {
        Box::new(*self)
    }

    fn dt(&self) -> f64 {
        self.dt
    }

    fn needs(&self) -> Needs {
        Needs { buffers: 2, ..Needs::default() }
    }

    fn keeps_energy(&self) -> bool {
        false
    }

    /// The chain acts after fixed numbers of steps from the start of the run, wherever blocks end.
    fn advance(
        &mut self,
        stepper: &mut dyn Runner,
        conditions: &Conditions,
        dt: f64,
        mut steps: u64,
    ) -> Result<f64> {
        self.check()?;
        let freedom = self.freedom.unwrap_or(stepper.degrees_of_freedom()?) as f64;
        let (mut stages, interval) = (conditions.stages(dt), self.interval());
        leapfrog(&mut stages, conditions, dt);
        while steps > 0 {
            let some = steps.min(interval - self.idle_steps);
            stepper.run(&stages, some)?;
            stages.clock.count += some;
            // One by one, so that the rounding does not depend on how steps are grouped.
            (0..some).for_each(|_| self.idle_time += dt);
            (steps, self.idle_steps) = (steps - some, self.idle_steps + some);
            if self.idle_steps == interval {
                let logarithm = self.act(stepper.kinetic_energy()?, freedom)?;
                let mut scaling = conditions.stages(dt);
                scaling.kick(Buffer::VELOCITIES, logarithm.exp_m1());
                stepper.run(&scaling, 1)?;
            }
        }
        Ok(dt)
    }

    fn record(&self, _: &dyn Fn() -> Result<Vec<f64>>) -> Result<Record> {
        let record = Record::new("nose-hoover")
            .with_setting("dt", self.dt)
            .with_setting("temperature", self.temperature)
            .with_setting("relaxation time", self.relaxation)
            .with_state("frictions", self.frictions.to_vec())
            .with_state("idle", vec![self.idle_steps as f64, self.idle_time]);
        Ok(self
            .freedom
            .iter()
            .fold(record, |record, count| record.with_setting("degrees of freedom", count)))
    }
}
