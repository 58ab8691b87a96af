//! One step: sweeps over the nodes until the accelerations settle, and then the choice of the next.

use std::ops::Range;
use std::sync::LazyLock;

use throng_math::steps::{Buffer, Stages};

use super::control;
use super::nodes::{self, NODES, Weights};
use crate::backend::Stepper;
use crate::sim::Record;
use crate::sim::integrators::Thermometer;
use crate::sim::integrators::scheme::{Conditions, Needs, Rule, STATE};
use crate::{Error, Precision, Result};

/// How much longer a step may be than the last; one that is this much too long is taken again.
const GROWTH: f64 = 4.0;
const MAX_SWEEPS: usize = 12;

/// The accelerations at the start of the step.
const FIRST: Buffer = Buffer::own(0);
/// How the last of the changes moved in a sweep.
const GAP: Buffer = Buffer::own(8);
/// The positions and the velocities at a node.
const AT_NODE: [Buffer; 2] = [Buffer::own(9), Buffer::own(10)];
/// The changes of the last step, which predict those of the next.
const KEPT: Range<usize> = 11..18;

/// The change in acceleration up to a later node.
const fn change(node: usize) -> Buffer {
    Buffer::own(1 + node)
}

/// The integrals up to each later node, and then to the end of the step.
static INTEGRALS: LazyLock<[[Weights; 2]; 8]> = LazyLock::new(|| {
    std::array::from_fn(|at| nodes::integrals(NODES.get(at + 1).copied().unwrap_or(1.0)))
});

/// The changes, each with its weight times `factor`.
fn weighted(weights: Weights, factor: f64) -> impl Iterator<Item = (Buffer, f64)> {
    (0..7).map(move |node| (change(node), weights[node] * factor))
}

#[derive(Clone, Debug)]
pub(super) struct Radau {
    pub tolerance: f64,
    pub max_dt: f64,
    pub next: f64,
    /// The longest step taken.
    pub longest: f64,
    /// The last step, if its changes are kept.
    pub last: Option<f64>,
    /// Memory that is used again in every step: the stages, and the buffers up to [`GAP`].
    stages: Stages,
    values: Vec<f64>,
}

impl Radau {
    pub(super) fn new(dt: f64) -> Self {
        let (stages, values) = (Stages::new(true), Vec::new());
        Self {
            tolerance: 1e-9,
            max_dt: f64::INFINITY,
            next: dt,
            longest: 0.0,
            last: None,
            stages,
            values,
        }
    }

    /// Runs the stages that were written, and empties the list.
    fn flush(&mut self, stepper: &mut dyn Stepper) -> Result<()> {
        let outcome = stepper.run(&self.stages, 1);
        self.stages.clear();
        outcome
    }

    /// Writes the last step's polynomial, carried on over `dt`.
    fn predict(&mut self, dt: f64) {
        let Some(last) = self.last.filter(|last| dt / last <= GROWTH) else {
            return (0..7).for_each(|node| self.stages.sum(change(node), None, []));
        };
        let start = nodes::values(1.0);
        for (node, time) in NODES[1..].iter().enumerate() {
            let there = nodes::values(1.0 + time * dt / last);
            let terms =
                KEPT.enumerate().map(|(at, kept)| (Buffer::own(kept), there[at] - start[at]));
            self.stages.sum(change(node), None, terms);
        }
    }

    /// Writes one sweep. In each sum the small terms go first.
    fn write_sweep(&mut self, dt: f64, uses_velocities: bool) {
        let (stages, bend, integrals) = (&mut self.stages, Buffer::SCRATCH[1], &*INTEGRALS);
        stages.sum(GAP, Some(change(6)), []);
        for (node, (&time, &[twice, once])) in NODES[1..].iter().zip(integrals).enumerate() {
            // The square of a step may be out of range, so it is applied in two parts.
            stages.sum(bend, None, weighted(twice, dt).chain([(FIRST, 0.5 * time * time * dt)]));
            let terms = [(bend, dt), (Buffer::VELOCITIES, time * dt), (Buffer::POSITIONS, 1.0)];
            stages.sum(AT_NODE[0], Some(Buffer::RESIDUALS[0]), terms);
            if uses_velocities {
                let terms =
                    weighted(once, dt).chain([(FIRST, time * dt), (Buffer::VELOCITIES, 1.0)]);
                stages.sum(AT_NODE[1], Some(Buffer::RESIDUALS[1]), terms);
            }
            stages.elapsed = time * dt;
            stages.force(
                change(node),
                if uses_velocities { AT_NODE } else { [AT_NODE[0], STATE[1]] },
            );
            stages.sum(change(node), Some(change(node)), [(FIRST, -1.0)]);
        }
        stages.sum(GAP, Some(GAP), [(change(6), -1.0)]);
    }

    /// Writes the move to the end of the step, and keeps the changes if they are to predict the next.
    fn write_end(&mut self, dt: f64) {
        let (stages, rate, [twice, once]) = (&mut self.stages, AT_NODE[0], INTEGRALS[7]);
        // The small terms go in first, and the large ones through the compensated sum on their own.
        stages.sum(rate, None, weighted(twice, 1.0).chain([(FIRST, 0.5)]));
        stages.sum(rate, None, [(rate, dt)]);
        stages.drift(rate, dt);
        stages.drift(Buffer::VELOCITIES, dt);
        stages.sum(rate, None, weighted(once, 1.0).chain([(FIRST, 1.0)]));
        stages.kick(rate, dt);
        for (node, kept) in KEPT.enumerate().filter(|_| self.last.is_some()) {
            stages.sum(Buffer::own(kept), Some(change(node)), []);
        }
    }

    /// Sweeps until the accelerations settle. If they do not, gives the worst body.
    fn settle(
        &mut self,
        stepper: &mut dyn Stepper,
        dimension: usize,
        round_off: f64,
    ) -> Result<Option<usize>> {
        let mut before = f64::INFINITY;
        for _ in 0..MAX_SWEEPS {
            stepper.run(&self.stages, 1)?;
            stepper.read(FIRST, 9, &mut self.values)?;
            let length = self.values.len() / 9;
            if self.values.iter().fold(false, |bad, value| bad | !value.is_finite()) {
                let at = self.values.iter().position(|value| !value.is_finite()).unwrap_or(0);
                let body = at % length / dimension;
                let message =
                    format!("the acceleration of body {body} (counted from 0) is not finite");
                return Err(Error::NonFiniteBody { body, step: None, message });
            }
            let [first, last, gap] =
                [0, 7, 8].map(|at| control::largest(&self.values[at * length..][..length]));
            // Where positions are coarse against distances, round-off ends the progress sooner.
            let size = first.max(last);
            if gap <= 16.0 * round_off * size || (gap >= before && gap <= round_off.cbrt() * size) {
                return Ok(None);
            }
            before = gap;
        }
        let gaps = self.values[self.values.len() / 9 * 8..].iter().map(|gap| gap.abs());
        Ok(Some(
            gaps.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at / dimension),
        ))
    }
}

impl Rule for Radau {
    fn boxed(&self) -> Box<dyn Rule> {
        Box::new(Self { stages: Stages::new(true), values: Vec::new(), ..*self })
    }

    fn dt(&self) -> f64 {
        if self.max_dt > 0.0 { self.next.clamp(-self.max_dt, self.max_dt) } else { self.next }
    }

    fn needs(&self) -> Needs {
        Needs { buffers: KEPT.end, adaptive: true, noise: false }
    }

    fn carried(&self) -> Range<usize> {
        if self.last.is_some() { KEPT } else { 0..0 }
    }

    fn advance(
        &mut self,
        stepper: &mut dyn Thermometer,
        conditions: &Conditions,
        mut dt: f64,
        _: u64,
    ) -> Result<f64> {
        let Self { tolerance, max_dt, .. } = *self;
        if !(tolerance > 0.0 && tolerance < 1.0 && max_dt > 0.0) {
            return Err(Error::Invalid(format!(
                "the tolerance is {tolerance} and the longest step {max_dt}, but both must be above 0, and the tolerance below 1"
            )));
        }
        let (asked, double) = (dt, conditions.precision == Precision::F64);
        // In free flight nothing limits the step but that the positions must stay finite.
        let (round_off, endless) = if double {
            (f64::EPSILON, 2f64.powi(256))
        } else {
            (f32::EPSILON.into(), 2f64.powi(64))
        };
        self.stages.clear();
        self.stages.force(FIRST, STATE);
        loop {
            self.stages.clock = conditions.clock(dt);
            self.predict(dt);
            self.flush(stepper)?;
            self.write_sweep(dt, conditions.uses_velocities);
            let (factor, body) = match self.settle(stepper, conditions.dimension, round_off)? {
                Some(body) => (0.5 / GROWTH, body),
                None => {
                    let settled = &self.values[..self.values.len() / 9 * 8];
                    match control::timescale(settled, conditions.dimension, 4.0 * round_off) {
                        // The term of degree 7 is about (step / timescale)⁷ / 7! of the acceleration.
                        Some((steps, body)) => (steps * (5040.0 * tolerance).powf(1.0 / 7.0), body),
                        None => (if dt.abs() < endless { GROWTH } else { 1.0 }, 0),
                    }
                }
            };
            self.stages.clear();
            if factor < 1.0 && (factor * dt).abs() < 1e-20 * self.longest.max(asked.abs()) {
                let message = format!(
                    "the step shrank to nothing at body {body} (counted from 0), as in a collision, which a softening \
                     prevents, or at a jump in the force such as a cutoff, which needs a fixed step"
                );
                return Err(Error::NonFiniteBody { body, step: None, message });
            }
            if factor < 1.0 / GROWTH {
                (dt, self.last) = (dt * factor, None);
                continue;
            }
            // A step that was cut short to land on a time says nothing against the one proposed.
            if dt != asked || asked == self.dt() {
                self.next = dt * factor.min(GROWTH);
            }
            // In f32, carrying the polynomial on magnifies its round-off past any use.
            (self.last, self.longest) = (double.then_some(dt), self.longest.max(dt.abs()));
            self.write_end(dt);
            return self.flush(stepper).map(|()| dt);
        }
    }

    fn record(&self, carried: &dyn Fn() -> Result<Vec<f64>>) -> Result<Record> {
        Ok(Record::new("radau15")
            .with_setting("tolerance", self.tolerance)
            .with_setting("longest step", self.max_dt)
            .with_state("steps", vec![self.next, self.longest, self.last.unwrap_or(0.0)])
            .with_state("changes", if self.last.is_some() { carried()? } else { Vec::new() }))
    }
}
