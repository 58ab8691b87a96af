//! Counting steps, and finding those that lead to a goal.

pub(super) use throng_math::steps::Clock;

use crate::{Error, Result};

/// Where to stop: after this many steps, or at exactly a time if that comes first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Goal {
    pub steps: u64,
    pub time: Option<f64>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Progress {
    pub steps: u64,
    pub clock: Clock,
}

impl Progress {
    /// Has `take` make some equal steps of at most `dt` towards `goal`, and gives whether its time
    /// is reached. `take` gets their length and their number, and gives the length that they had.
    pub(super) fn advance(
        &mut self,
        dt: f64,
        goal: Goal,
        take: impl FnOnce(f64, u64) -> Result<f64>,
    ) -> Result<bool> {
        let Some(time) = goal.time else {
            self.tick(take(dt, goal.steps)?, goal.steps);
            return Ok(false);
        };
        let left = self.clock.until(time);
        let steps_left = left / dt;
        // What is left after whole steps may be round-off, which deserves no step of its own.
        let slack = 4.0 * f64::EPSILON * (time.abs().max(self.clock.start.abs()) / dt).abs();
        if !(steps_left.is_finite() && steps_left >= -slack) {
            return Err(Error::Invalid(format!(
                "steps of {dt} never lead from time {} to {time}; use a step of the other sign, or another time",
                self.clock.time()
            )));
        }
        if steps_left > 1.0 + slack {
            // The last few are counted one by one, so the end does not depend on how steps are grouped.
            let steps = ((steps_left - 2.0 - 4.0 * slack) as u64).clamp(1, goal.steps);
            self.tick(take(dt, steps)?, steps);
            return Ok(false);
        }
        if steps_left > slack {
            let last = if steps_left < 1.0 - slack { left } else { dt };
            let taken = take(last, 1)?;
            self.tick(taken, 1);
            if taken != last {
                return Ok(false);
            }
        }
        self.clock = Clock::at(time);
        Ok(true)
    }

    fn tick(&mut self, dt: f64, steps: u64) {
        self.steps += steps;
        self.clock.tick(dt, steps);
    }

    /// `error`, saying that it came in the next step.
    pub(super) fn locate(&self, error: Error) -> Error {
        let Error::NonFiniteBody { body, message, .. } = error else { return error };
        let (step, time) = (self.steps + 1, self.clock.time());
        let message = format!("in step {step}, from time {time}, {message}");
        Error::NonFiniteBody { body, step: Some(step), message }
    }
}
