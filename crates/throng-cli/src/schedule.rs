//! Where a run's blocks of steps end. The clock decides only how many blocks there are: the steps
//! at which something is recorded follow from the run itself.

use std::time::Duration;

use crate::arguments::End;

/// The way from a run's first state to its last.
#[derive(Clone, Copy)]
pub struct Course {
    pub first_step: u64,
    pub first_time: f64,
    pub end: End,
    /// The length of every step, unless the integrator chooses it.
    pub fixed_dt: Option<f64>,
}

impl Course {
    /// How far the run has come, from 0 to 1.
    pub fn progress(&self, step: u64, time: f64) -> f64 {
        match self.end.until {
            Some(until) => (time - self.first_time) / (until - self.first_time),
            None => (step - self.first_step) as f64 / self.end.steps.unwrap_or(1) as f64,
        }
    }

    /// The number of steps, if it is known beforehand.
    fn length(&self) -> Option<f64> {
        match self.end.until {
            Some(until) => self.fixed_dt.map(|dt| (until - self.first_time) / dt),
            None => self.end.steps.map(|steps| steps as f64),
        }
    }
}

/// The steps at which to take samples that are spread evenly over a course.
pub struct Samples {
    course: Course,
    /// One sample starts the course, and one ends each of this many equal parts.
    parts: f64,
    /// The parts that had ended at the last sample.
    ended: f64,
    /// The step and the progress at the last look.
    seen: (u64, f64),
    next_look: u64,
}

impl Samples {
    pub fn new(course: Course, parts: usize) -> Self {
        let first = course.first_step;
        Self { course, parts: parts as f64, ended: -1.0, seen: (first, 0.0), next_look: first }
    }

    /// The step at which a block must end, and [`due`](Self::due) be asked.
    pub fn next_look(&self) -> u64 {
        self.next_look
    }

    /// Whether to take a sample at this step. Asking at other steps than those named changes nothing.
    pub fn due(&mut self, step: u64, time: f64) -> bool {
        if step < self.next_look {
            return false;
        }
        let (taken, before) = (step - self.course.first_step, self.ended);
        let ahead = if let Some(length) = self.course.length() {
            // The margin keeps round-off from putting a sample one step late.
            self.ended = ((taken as f64 + 1e-6) * self.parts / length).floor();
            ((self.ended + 1.0) * length / self.parts - 1e-6).ceil() - taken as f64
        } else {
            // Steps of unknown length close in on the next sample: half of the way at the latest
            // speed, and never so far that the speed is likely to have changed much.
            let progress = self.course.progress(step, time);
            let (last_step, last_progress) = std::mem::replace(&mut self.seen, (step, progress));
            self.ended = (progress * self.parts).floor();
            let (left, leg) =
                ((self.ended + 1.0) / self.parts - progress, (step - last_step) as f64);
            (0.5 * left * leg / (progress - last_progress)).min(2.0 * leg).min(32.0)
        };
        self.next_look = step.saturating_add((ahead as u64).max(1));
        self.ended > before
    }
}

/// Sizes blocks of steps by the time that the last one took.
pub struct Pace {
    aim: Duration,
    steps: u64,
}

impl Pace {
    /// The time of a block. Half of it is how long Ctrl-C usually waits.
    const AIM: Duration = Duration::from_millis(60);
    /// A block ends with a blocking read on a GPU, which this many steps share, if they take no
    /// longer than `LONGEST`.
    const FEWEST: f64 = 20.0;
    const LONGEST: Duration = Duration::from_millis(500);

    /// The first block is one step. Later ones aim to take no more than `limit`.
    pub fn new(limit: Duration) -> Self {
        Self { aim: limit.min(Self::AIM), steps: 1 }
    }

    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Takes in that a block of this many `steps` took this much `time`.
    pub fn measure(&mut self, steps: u64, time: Duration) {
        let rate = steps as f64 / time.as_secs_f64().max(1e-6);
        let fewest = (rate * Self::LONGEST.as_secs_f64()).min(Self::FEWEST);
        self.steps = (rate * self.aim.as_secs_f64()).max(fewest).max(1.0) as u64;
    }
}
