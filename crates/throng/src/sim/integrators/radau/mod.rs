//! Everhart's implicit Gauss–Radau rule, with the step control and the care for round-off of Rein
//! and Spiegel's IAS15.

mod apart;
mod control;
mod nodes;
mod rule;
mod sweep;

pub(crate) use apart::{Halt, Traveller, travel};
use burn::tensor::Tensor;
pub(crate) use control::{Limits, vanished};
use rule::Radau;

use super::scheme::{self, Rule, Scheme};
use super::{Bodies, ForceLaw, Integrator, Record};
use crate::backend::upload;
use crate::{Result, ThrongBackend};

/// An adaptive rule of 15th order, for close encounters and for errors near round-off.
///
/// A step takes about 20 force evaluations. It switches on [`Bodies::compensated`]. It needs a
/// smooth force, so a new simulation refuses a tree, and a cutoff of the Lennard-Jones force.
///
/// In an ensemble each system takes steps of its own. One step of the simulation then lasts until they
/// all meet again, after up to 32 steps of the median system.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Radau15;
///
/// let bodies = Bodies::<Cpu>::figure_eight((&Default::default(), Precision::F64))?;
/// let mut sim = Simulation::new(bodies, Gravity::new(), Radau15::new(0.01))?;
/// let before = sim.energy()?;
/// sim.run_until(1.0)?;
/// assert!((sim.energy()? / before - 1.0).abs() < 1e-12);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Radau15<B: ThrongBackend> {
    rule: Radau,
    carried: Vec<Tensor<B, 2>>,
}

impl<B: ThrongBackend> Radau15<B> {
    /// Tries `dt` as the first step. Its sign sets the direction of time.
    pub fn new(dt: f64) -> Self {
        Self { rule: Radau::new(dt), carried: Vec::new() }
    }

    /// Sets the share of the acceleration that its last term, of degree 7, may have. The default,
    /// 10⁻⁹, keeps the error of a step below the round-off of f64.
    pub fn with_tolerance(mut self, tolerance: f64) -> Self {
        self.rule.tolerance = tolerance;
        self
    }

    /// Sets the longest step, so that no short encounter is stepped over.
    pub fn with_max_dt(mut self, max_dt: f64) -> Self {
        self.rule.max_dt = max_dt;
        self
    }
}

impl<B: ThrongBackend> Integrator<B> for Radau15<B> {
    fn dt(&self) -> f64 {
        self.rule.dt()
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        scheme::step(&mut self.rule, &mut self.carried, bodies, force, dt)
    }

    fn reset(&mut self) {
        self.rule.restart();
        self.carried.clear();
    }

    fn record(&self) -> Result<Record> {
        scheme::record(&self.rule, &self.carried)
    }

    fn built_in_scheme(&self) -> Option<Scheme<B>> {
        Some(Scheme::new(&self.rule, &self.carried))
    }

    fn order(&self) -> Option<u32> {
        Some(15)
    }

    #[inline(never)]
    fn restore(&mut self, record: &Record, bodies: &Bodies<B>) -> Result<()> {
        let (steps, shape) = (record.state("steps", 3)?, bodies.positions().dims());
        (self.rule.next, self.rule.longest, self.rule.last) = (steps[0], steps[1], None);
        if steps[2] != 0.0 && !bodies.is_empty() {
            let changes =
                record.state("changes", 7 * shape[0] * shape[1])?.chunks(shape[0] * shape[1]);
            self.carried =
                changes.map(|change| upload(change.to_vec(), shape, &bodies.placement())).collect();
            self.rule.last = Some(steps[2]);
        }
        Ok(())
    }
}
