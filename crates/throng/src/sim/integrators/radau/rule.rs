//! One step that all bodies share: sweeps until the accelerations settle, and then the choice of the next.

use std::ops::Range;

use throng_math::steps::{Buffer, Stages};

use super::control::{self, Control, GROWTH, Limits, MAX_SWEEPS, RETREAT};
use super::nodes::{self, NODES};
use super::sweep::{BUFFERS, FIRST, KEPT, Length, change};
use crate::backend::Stepper;
use crate::sim::Record;
use crate::sim::integrators::Runner;
use crate::sim::integrators::scheme::{Conditions, Needs, Rule, STATE};
use crate::{Precision, Result};

#[derive(Clone, Debug)]
pub(super) struct Radau {
    pub tolerance: f64,
    pub max_dt: f64,
    pub next: f64,
    /// The longest step taken.
    pub longest: f64,
    /// The last step, if its changes are kept.
    pub last: Option<f64>,
    /// Memory that is used again in every step: the stages, and the buffers up to the gap.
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

    /// Sweeps until the accelerations settle. If they do not, gives the worst body.
    fn settle(
        &mut self,
        stepper: &mut dyn Stepper,
        dimension: usize,
        control: &Control,
    ) -> Result<Option<usize>> {
        let mut before = f64::INFINITY;
        for _ in 0..MAX_SWEEPS {
            stepper.run(&self.stages, 1)?;
            stepper.read(FIRST, 9, &mut self.values)?;
            let length = self.values.len() / 9;
            control::check_finite(&self.values, length, dimension)?;
            let [first, last, gap] =
                [0, 7, 8].map(|at| control::largest(&self.values[at * length..][..length]));
            if control.has_settled(first.max(last), gap, before) {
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
        Needs { buffers: BUFFERS, adaptive: true, ..Needs::default() }
    }

    fn carried(&self) -> Range<usize> {
        if self.last.is_some() { KEPT } else { 0..0 }
    }

    fn restart(&mut self) {
        self.last = None;
    }

    fn limits(&self) -> Option<Limits> {
        Some(Limits { tolerance: self.tolerance, max_dt: self.max_dt })
    }

    fn advance(
        &mut self,
        stepper: &mut dyn Runner,
        conditions: &Conditions,
        mut dt: f64,
        _: u64,
    ) -> Result<f64> {
        let Self { tolerance, max_dt, .. } = *self;
        let control = Control::new(Limits { tolerance, max_dt }, conditions.precision)?;
        let (asked, dimension) = (dt, conditions.dimension);
        self.stages.clear();
        self.stages.force(FIRST, STATE);
        loop {
            self.stages.clock = conditions.clock(dt);
            self.predict(dt);
            self.flush(stepper)?;
            Length::Shared(dt).sweep(&mut self.stages, conditions.uses_velocities);
            let (factor, body) = match self.settle(stepper, dimension, &control)? {
                Some(body) => (RETREAT, body),
                None => {
                    let length = self.values.len() / 9;
                    let settled = &self.values[..8 * length];
                    let about = ([length, dimension], control::largest(settled));
                    control.factor(dt, about, |at| control::at_end(settled, length, at))
                }
            };
            self.stages.clear();
            if control::has_vanished(dt, factor, self.longest.max(asked.abs())) {
                return Err(control::vanished(body));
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
            self.last = (conditions.precision == Precision::F64).then_some(dt);
            self.longest = self.longest.max(dt.abs());
            Length::Shared(dt).end(&mut self.stages);
            for (node, kept) in KEPT.enumerate().filter(|_| self.last.is_some()) {
                self.stages.sum(Buffer::own(kept), Some(change(node)), []);
            }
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
