//! A built-in integrator as stages, which tensors, the CPU's loops and kernels all run.

use std::fmt::Debug;
use std::ops::Range;

use burn::tensor::Tensor;
use throng_math::steps::{Buffer, Clock, Stage, Stages, Table};

use super::radau::Limits;
use super::{Bodies, ForceLaw, Record, Runner};
use crate::backend::read;
use crate::sim::forces::terms::ForceTerm;
use crate::sim::hierarchy::{self, ENTRIES};
use crate::sim::on_tensors::OnTensors;
use crate::{Precision, Result, ThrongBackend};

/// The bodies' positions and velocities.
pub(super) const STATE: [Buffer; 2] = [Buffer::POSITIONS, Buffer::VELOCITIES];

/// What a rule needs to know of the bodies and the force.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub(crate) compensated: bool,
    pub(crate) uses_velocities: bool,
    pub(crate) precision: Precision,
    pub(crate) dimension: usize,
    /// A typical speed, if steps are to watch for encounters that they do not resolve.
    pub(crate) watch: Option<f64>,
    /// The distances of an approach and of an escape, if steps are to look out for events.
    pub(crate) lookout: Option<[f64; 2]>,
    /// Whether nothing disturbs each body's orbit around the first of its system.
    pub(crate) is_keplerian: bool,
    /// The time before the first step.
    pub(crate) clock: Clock,
}

impl Conditions {
    pub(crate) fn new<B: ThrongBackend>(bodies: &Bodies<B>, force: &dyn ForceLaw<B>) -> Self {
        let (split, each) = (&bodies.attributes.split, bodies.len() / bodies.systems());
        let is_newtonian = || match ForceTerm::of(force)[..] {
            [ForceTerm::Pairs(law)] => {
                law.gravitational_constant().is_some() && law.character().softening == 0.0
            }
            _ => false,
        };
        Self {
            lookout: None,
            is_keplerian: (each <= 2
                || split.as_ref().is_some_and(|split| split.massive.rows.len() == 1))
                && bodies.attributes.softenings.is_none()
                && is_newtonian(),
            compensated: bodies.residuals.is_some(),
            uses_velocities: force.uses_velocities(),
            precision: bodies.precision(),
            dimension: bodies.dimension(),
            watch: None,
            clock: Clock::at(bodies.time()),
        }
    }

    /// The clock, set for steps of `dt`.
    pub(super) fn clock(&self, dt: f64) -> Clock {
        let mut clock = self.clock;
        clock.tick(dt, 0);
        clock
    }

    /// An empty list for steps of `dt`.
    pub(super) fn stages(&self, dt: f64) -> Stages {
        Stages { clock: self.clock(dt), ..Stages::new(self.compensated) }
    }

    /// Adds a watch on these buffers, if one is wanted and the step of length `dt` has none yet.
    pub(super) fn watch(
        &self,
        stages: &mut Stages,
        [accelerations, velocities]: [Buffer; 2],
        dt: f64,
    ) {
        if let Some(speed) = self.watch.filter(|_| stages.watch == [0.0; 2]) {
            stages.watch = [dt, speed];
            stages.list.push(Stage::Watch { accelerations, velocities });
        }
    }

    /// Adds a look for events within a step of `dt` of the bodies' state, if one is wanted.
    pub(crate) fn look_out(&self, stages: &mut Stages, needs: Needs, dt: f64) {
        if let Some([approach, escape]) = self.lookout {
            stages.lookout = [dt, approach, escape];
            stages.list.push(Stage::Lookout { table: needs.table() });
        }
    }

    /// Adds a kick of length `dt` within a `step`. It leaves the accelerations in the first of a
    /// rule's own buffers, and may use the second.
    pub(super) fn kick(&self, stages: &mut Stages, dt: f64, step: f64) {
        let (rate, middle) = (Buffer::own(0), Buffer::own(1));
        stages.force(rate, STATE);
        // A force that depends on velocity must see that of the kick's middle, or the order falls to 1.
        // Each round gains a power of the step, and three suffice for fourth order.
        for _ in 0..if self.uses_velocities { 3 } else { 0 } {
            stages.sum(middle, Some(Buffer::VELOCITIES), [(rate, 0.5 * dt)]);
            stages.force(rate, [Buffer::POSITIONS, middle]);
        }
        self.watch(stages, [rate, Buffer::VELOCITIES], step);
        stages.kick(rate, dt);
    }
}

/// What kind of rule it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// How many buffers of its own it uses.
    pub(crate) buffers: usize,
    /// Whether it chooses its steps, for which it needs a smooth force and compensated sums.
    pub(crate) adaptive: bool,
    pub(crate) noise: bool,
    /// Whether it follows Kepler's orbits, in a state of its own from which the bodies' is shown.
    pub(crate) orbits: bool,
    /// Whether its steps can [look out](Conditions::look_out) for events.
    pub(crate) looks_out: bool,
}

impl Needs {
    /// The buffers after its own.
    pub(crate) const fn table(self) -> Table {
        Table(Buffer::own(self.buffers))
    }
}

/// The one statement of an integrator's step. It knows nothing of tensors.
pub trait Rule: Debug + Send + Sync {
    /// A copy, with any state.
    fn boxed(&self) -> Box<dyn Rule>;

    /// The length of the next step.
    fn dt(&self) -> f64;

    /// What kind of rule it is.
    fn needs(&self) -> Needs;

    /// Whether it is meant to conserve the energy, as a thermostat is not.
    fn keeps_energy(&self) -> bool {
        true
    }

    /// Those of its own buffers that the next step reads before it writes them.
    fn carried(&self) -> Range<usize> {
        0..0
    }

    /// Drops all that it has kept about the bodies.
    fn restart(&mut self) {}

    /// What bounds its steps, if each system of an ensemble can have its own.
    fn limits(&self) -> Option<Limits> {
        None
    }

    /// Whether the bodies' buffers have fallen behind a state of its own, or hold only a rough copy.
    fn is_behind(&self) -> bool {
        false
    }

    /// Sets the bodies' buffers from that state, which stays as it is: exactly, or else `roughly`
    /// and quickly.
    fn show(&mut self, _: &mut dyn Runner, _: &Conditions, _roughly: bool) -> Result<()> {
        Ok(())
    }

    /// Takes this many `steps` of `dt`. An adaptive rule is asked for one, and gives its length.
    fn advance(
        &mut self,
        stepper: &mut dyn Runner,
        conditions: &Conditions,
        dt: f64,
        steps: u64,
    ) -> Result<f64>;

    /// What a checkpoint keeps. `carried` reads those buffers.
    fn record(&self, carried: &dyn Fn() -> Result<Vec<f64>>) -> Result<Record>;
}

/// A rule, and the tensors that it carries from step to step.
#[derive(Debug)]
pub struct Scheme<B: ThrongBackend> {
    pub(crate) rule: Box<dyn Rule>,
    pub(crate) carried: Vec<Tensor<B, 2>>,
}

impl<B: ThrongBackend> Clone for Scheme<B> {
    fn clone(&self) -> Self {
        Self::new(&*self.rule, &self.carried)
    }
}

impl<B: ThrongBackend> Scheme<B> {
    pub(super) fn new(rule: &dyn Rule, carried: &[Tensor<B, 2>]) -> Self {
        Self { rule: rule.boxed(), carried: carried.to_vec() }
    }
}

/// What a checkpoint keeps of `rule`.
#[inline(never)]
pub(crate) fn record<B: ThrongBackend>(
    rule: &dyn Rule,
    carried: &[Tensor<B, 2>],
) -> Result<Record> {
    rule.record(&|| Ok(carried.iter().cloned().map(read).collect::<Result<Vec<_>>>()?.concat()))
}

/// One step of `rule`, as tensor operations.
#[inline(never)]
pub(crate) fn step<B: ThrongBackend>(
    rule: &mut dyn Rule,
    carried: &mut Vec<Tensor<B, 2>>,
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
    dt: f64,
) -> Result<(Bodies<B>, f64)> {
    if bodies.is_empty() {
        return Ok((bodies.clone(), dt));
    }
    let bodies = if rule.needs().adaptive { &bodies.clone().compensated() } else { bodies };
    let mut tensors = OnTensors::new(bodies, force);
    for (index, tensor) in rule.carried().zip(carried.iter()) {
        bodies.check_rows("what the integrator kept from its last step", tensor)?;
        tensors.set(Buffer::own(index), tensor.clone());
    }
    if rule.needs().orbits {
        let columns = bodies.hierarchy(hierarchy::known(force.gravitational_constant())?)?;
        for (entry, column) in ENTRIES.into_iter().zip(columns) {
            tensors.set(rule.needs().table().of(entry), column);
        }
    }
    let conditions = Conditions::new(bodies, force);
    let taken = rule.advance(&mut tensors, &conditions, dt, 1)?;
    let clock = Clock::at(bodies.time() + taken);
    rule.show(&mut tensors, &Conditions { clock, ..conditions }, false)?;
    *carried = rule.carried().map(|index| tensors.get(Buffer::own(index))).collect();
    Ok((tensors.bodies().with_time(bodies.time() + taken), taken))
}
