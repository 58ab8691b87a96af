//! A sum of steps that does not drift.

/// The time `start + lost + count * step`. Equal steps are counted, and others are summed with compensation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Clock {
    pub start: f64,
    pub lost: f64,
    pub step: f64,
    pub count: u64,
}

impl Clock {
    pub(super) fn at(time: f64) -> Self {
        Self { start: time, ..Self::default() }
    }

    fn since_start(self) -> f64 {
        self.lost + self.count as f64 * self.step
    }

    pub(super) fn time(self) -> f64 {
        self.start + self.since_start()
    }

    /// How long it is until `time`.
    pub(super) fn until(self, time: f64) -> f64 {
        time - self.start - self.since_start()
    }

    pub(super) fn tick(&mut self, step: f64) {
        if step != self.step {
            let start = self.time();
            *self = Self { start, lost: self.since_start() - (start - self.start), step, count: 0 };
        }
        self.count += 1;
    }
}
