//! Everhart's implicit Gauss–Radau rule, with the step control and the care for round-off of Rein
//! and Spiegel's IAS15.

mod control;
mod nodes;

use std::sync::LazyLock;

use burn::tensor::Tensor;
use nodes::{NODES, Weights};

use super::{Bodies, ForceLaw, Integrator, Record, accelerations};
use crate::backend::{read, upload};
use crate::{Error, Precision, Result, ThrongBackend};

/// How much longer a step may be than the last; one that is this much too long is taken again.
const GROWTH: f64 = 4.0;
const MAX_SWEEPS: usize = 12;

/// The integrals up to each later node, and then to the end of the step.
static INTEGRALS: LazyLock<[[Weights; 2]; 8]> = LazyLock::new(|| {
    std::array::from_fn(|at| nodes::integrals(NODES.get(at + 1).copied().unwrap_or(1.0)))
});

/// An adaptive rule of 15th order, for close encounters and for errors near round-off.
///
/// A step takes about 20 force evaluations. It switches on [`Bodies::compensated`]. It needs a
/// smooth force, which one with a cutoff or a tree is not. An ensemble shares one step.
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
    tolerance: f64,
    max_dt: f64,
    next: f64,
    /// The longest step taken.
    longest: f64,
    /// The last step, and the changes of acceleration in it, which predict those of the next.
    last: Option<(f64, Vec<Tensor<B, 2>>)>,
}

/// `base + Σ factor * weights[i] * terms[i]`.
fn combine<B: ThrongBackend>(
    base: Tensor<B, 2>,
    terms: &[Tensor<B, 2>],
    weights: Weights,
    factor: f64,
) -> Tensor<B, 2> {
    terms
        .iter()
        .zip(weights)
        .fold(base, |sum, (term, weight)| B::add_scaled(sum, term.clone(), factor * weight))
}

/// One try at a step.
struct Trial<'a, B: ThrongBackend> {
    bodies: &'a Bodies<B>,
    dt: f64,
    first: &'a Tensor<B, 2>,
    changes: Vec<Tensor<B, 2>>,
}

impl<B: ThrongBackend> Trial<'_, B> {
    /// The bodies at a later node, or after the last at the end of the step.
    fn at(&self, node: usize, with_velocities: bool) -> Bodies<B> {
        let (time, [twice, once]) = (NODES.get(node + 1).copied().unwrap_or(1.0), INTEGRALS[node]);
        let part = |share: f64| B::add_scaled(self.first.zeros_like(), self.first.clone(), share);
        let bend = combine(part(0.5 * time * time), &self.changes, twice, 1.0);
        // The small terms go in first, and the large ones through the compensated sum on their own.
        let mut bodies =
            self.bodies.advanced(0, B::add_scaled(bend.zeros_like(), bend, self.dt), self.dt);
        bodies = bodies.advanced(0, self.bodies.velocities(), time * self.dt);
        if with_velocities {
            bodies = bodies.advanced(1, combine(part(time), &self.changes, once, 1.0), self.dt);
        }
        bodies
    }

    /// Sweeps over the nodes until the accelerations settle. If they do not, gives the worst body.
    fn settle(&mut self, force: &dyn ForceLaw<B>, round_off: f64) -> Result<Option<usize>> {
        let (mut before, mut gap) = (f64::INFINITY, self.first.clone());
        for _ in 0..MAX_SWEEPS {
            let last = self.changes[6].clone();
            for node in 0..7 {
                let there = accelerations(&self.at(node, force.uses_velocities()), force)?;
                self.changes[node] = B::add_scaled(there, self.first.clone(), -1.0);
            }
            gap = B::add_scaled(last, self.changes[6].clone(), -1.0);
            let sizes = self.bodies.magnitudes(&[
                gap.clone(),
                self.first.clone(),
                self.changes[6].clone(),
            ])?;
            let size = sizes[1].max(sizes[2]);
            // Where positions are coarse against distances, round-off ends the progress sooner.
            if sizes[0] <= 16.0 * round_off * size
                || (sizes[0] >= before && sizes[0] <= round_off.cbrt() * size)
            {
                return Ok(None);
            }
            before = sizes[0];
        }
        let worst =
            read(gap)?.into_iter().map(f64::abs).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        Ok(Some(worst.map_or(0, |(at, _)| at / self.bodies.dimension())))
    }
}

impl<B: ThrongBackend> Radau15<B> {
    /// Tries `dt` as the first step. Its sign sets the direction of time.
    pub fn new(dt: f64) -> Self {
        Self { tolerance: 1e-9, max_dt: f64::INFINITY, next: dt, longest: 0.0, last: None }
    }

    /// Sets the share of the acceleration that its last term, of degree 7, may have. The default,
    /// 10⁻⁹, keeps the error of a step below the round-off of f64.
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the longest step, so that no short encounter is stepped over.
    pub fn with_max_dt(self, max_dt: f64) -> Self {
        Self { max_dt, ..self }
    }

    /// The last step's polynomial, carried on over `dt`.
    fn predict(&self, first: &Tensor<B, 2>, dt: f64) -> Vec<Tensor<B, 2>> {
        let zeros = first.zeros_like();
        let Some((last, changes)) = self.last.as_ref().filter(|(last, _)| dt / last <= GROWTH)
        else {
            return vec![zeros; 7];
        };
        let start = nodes::derivatives(1.0)[0];
        let predict = |node: &f64| {
            let there = nodes::derivatives(1.0 + node * dt / last)[0];
            combine(zeros.clone(), changes, std::array::from_fn(|at| there[at] - start[at]), 1.0)
        };
        NODES[1..].iter().map(predict).collect()
    }
}

impl<B: ThrongBackend> Integrator<B> for Radau15<B> {
    fn dt(&self) -> f64 {
        if self.max_dt > 0.0 { self.next.clamp(-self.max_dt, self.max_dt) } else { self.next }
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        mut dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        let Self { tolerance, max_dt, .. } = *self;
        if !(tolerance > 0.0 && tolerance < 1.0 && max_dt > 0.0) {
            return Err(Error::Invalid(format!(
                "the tolerance is {tolerance} and the longest step {max_dt}, but both must be above 0, and the tolerance below 1"
            )));
        }
        let round_off =
            if bodies.precision() == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let (bodies, asked) = (&bodies.clone().compensated(), dt);
        let first = &accelerations(bodies, force)?;
        loop {
            let mut trial = Trial { bodies, dt, first, changes: self.predict(first, dt) };
            let (factor, body) = match trial.settle(force, round_off)? {
                Some(body) => (0.5 / GROWTH, body),
                None => {
                    let changes =
                        trial.changes.iter().cloned().map(read).collect::<Result<Vec<_>>>()?;
                    let found = control::timescale(
                        &read(first.clone())?,
                        &changes,
                        bodies.dimension(),
                        4.0 * round_off,
                    );
                    // The term of degree 7 is about (step / timescale)⁷ / 7! of the acceleration.
                    found.map_or((GROWTH, 0), |(steps, body)| {
                        (steps * (5040.0 * tolerance).powf(1.0 / 7.0), body)
                    })
                }
            };
            if factor < 1.0 && (factor * dt).abs() < 1e-20 * self.longest.max(asked.abs()) {
                let message = format!(
                    "the step shrank to nothing at body {body} (counted from 0), as in a collision or at a jump in the \
                     force; set a softening, or use a fixed step"
                );
                return Err(Error::NonFiniteBody { body, step: None, message });
            }
            if factor < 1.0 / GROWTH {
                (dt, self.last) = (dt * factor, None);
                continue;
            }
            let end = trial.at(7, true);
            // A step that was cut short to land on a time says nothing against the one proposed.
            if dt != asked || asked == self.dt() {
                self.next = dt * factor.min(GROWTH);
            }
            // In f32, carrying the polynomial on magnifies its round-off past any use.
            self.last = (bodies.precision() == Precision::F64).then_some((dt, trial.changes));
            self.longest = self.longest.max(dt.abs());
            return Ok((end, dt));
        }
    }

    fn order(&self) -> Option<u32> {
        Some(15)
    }

    fn record(&self) -> Result<Record> {
        let (last, changes) = self.last.clone().unwrap_or_default();
        Ok(Record::new("radau15")
            .with_setting("tolerance", self.tolerance)
            .with_setting("longest step", self.max_dt)
            .with_state("steps", vec![self.next, self.longest, last])
            .with_state(
                "changes",
                changes.into_iter().map(read).collect::<Result<Vec<_>>>()?.concat(),
            ))
    }

    fn restore(&mut self, record: &Record, bodies: &Bodies<B>) -> Result<()> {
        let (steps, shape) = (record.state("steps", 3)?, bodies.positions().dims());
        (self.next, self.longest, self.last) = (steps[0], steps[1], None);
        if steps[2] != 0.0 && !bodies.is_empty() {
            let changes =
                record.state("changes", 7 * shape[0] * shape[1])?.chunks(shape[0] * shape[1]);
            self.last = Some((
                steps[2],
                changes.map(|change| upload(change.to_vec(), shape, &bodies.placement())).collect(),
            ));
        }
        Ok(())
    }
}
