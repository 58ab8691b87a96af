//! A sum of steps that does not drift.

/// The time `start + lost + count * step`. Equal steps are counted, and others are summed with compensation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Clock {
    pub start: f64,
    pub lost: f64,
    pub step: f64,
    pub count: u64,
}

impl Clock {
    /// A clock that shows `time`.
    pub fn at(time: f64) -> Self {
        Self { start: time, ..Self::default() }
    }

    fn since_start(self) -> f64 {
        self.lost + self.count as f64 * self.step
    }

    /// The time that it shows.
    pub fn time(self) -> f64 {
        self.start + self.since_start()
    }

    /// The time `elapsed` into the step that is this many `steps` on. At the end of one step it is
    /// exactly that at the start of the next.
    pub fn later(self, steps: u64, elapsed: f64) -> f64 {
        let share = if elapsed == 0.0 { 0.0 } else { elapsed / self.step };
        self.start + (self.lost + ((self.count + steps) as f64 + share) * self.step)
    }

    /// How long it is until `time`.
    pub fn until(self, time: f64) -> f64 {
        time - self.start - self.since_start()
    }

    /// Moves on by `count` steps of this length.
    pub fn tick(&mut self, step: f64, count: u64) {
        if step != self.step {
            let start = self.time();
            *self = Self { start, lost: self.since_start() - (start - self.start), step, count: 0 };
        }
        self.count += count;
    }
}
