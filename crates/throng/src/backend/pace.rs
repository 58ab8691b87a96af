//! Cutting work into launches that each take a bounded time.
//!
//! Work is a grid of groups, which are independent, by steps, which each group takes in order.
//! Kernels keep their state between steps in memory, so how the grid is cut never shows in a result.

// Without a GPU backend, only Monte Carlo runs are paced.
#![cfg_attr(not(gpu), allow(dead_code))]

use std::ops::Range;
use std::time::Duration;

use crate::Result;

/// What a launch should take: half the 50 ms that is promised, to leave room for noise.
const AIM: Duration = Duration::from_millis(25);
/// How much longer than the last measured launch the next may be.
const GROWTH: f64 = 4.0;
/// After too many groups made a launch long, this many launches pass before more are tried again.
const PAUSE: u32 = 32;

/// How a job's work is spread over its grid. A plain number is the cost of every step.
pub(crate) trait Load {
    /// The most work of one group in this `step`, in any unit that is the same for all of a
    /// kernel's jobs. It must not grow from step to step.
    fn cost(&self, step: u64) -> f64;

    /// How many steps of this `group` hold work; the rest pass at once.
    fn filled(&self, _group: u64) -> f64 {
        f64::INFINITY
    }
}

impl Load for f64 {
    fn cost(&self, _: u64) -> f64 {
        *self
    }
}

/// The cost of a launch that most likely finds nothing to do, so that its speed proves nothing.
pub(crate) struct Idle(pub f64);

impl Load for Idle {
    fn cost(&self, _: u64) -> f64 {
        self.0
    }

    fn filled(&self, _: u64) -> f64 {
        0.0
    }
}

/// The work of one job.
#[derive(Clone, Copy)]
pub(crate) struct Grid<'a> {
    pub groups: u64,
    pub steps: u64,
    /// The most groups and the most steps in one launch.
    pub limits: [u64; 2],
    pub load: &'a dyn Load,
}

/// A part of a grid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    pub groups: Range<u64>,
    pub steps: Range<u64>,
    /// How long it should take, if it is known to be short. Otherwise it is to be timed.
    pub expected: Option<Duration>,
}

/// The expected time of the launches that wait to be submitted together. A watchdog sees their sum.
#[derive(Default)]
pub(crate) struct Queue(Duration);

impl Queue {
    /// Adds a launch, and tells whether the queue must now be submitted. A launch that is not timed
    /// takes half the aim at most, so the next always fits.
    pub(crate) fn fills_with(&mut self, expected: Duration) -> bool {
        self.0 += expected;
        self.0 >= AIM / 2
    }
}

/// The two sizes that bound a launch's time: a full device is busy with the work of all groups, and
/// a device with room waits for the steps of the longest group, however few the groups are.
#[derive(Clone, Copy, Debug, Default)]
struct Size {
    work: f64,
    depth: f64,
}

impl Size {
    /// At most how many times longer this takes than `other`.
    fn over(self, other: Self) -> f64 {
        (self.work / other.work).max(self.depth / other.depth)
    }
}

/// How much work one kernel on one device gets through in the time aimed for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    budget: Size,
    /// The last launch that was timed and did any work.
    last: Option<(Size, Duration)>,
    /// The cost and the time of one step of a group that had the device to itself.
    lone: Option<(f64, Duration)>,
    /// The work of the last launch side by side, if the device had room to spare.
    fitted: f64,
    /// For how many more launches the device is taken to be full.
    pause: u32,
}

/// A budget, after an `amount` of it took `time`.
fn adjusted(budget: f64, amount: f64, time: Duration) -> f64 {
    let fitting = amount * AIM.div_duration_f64(time).min(GROWTH);
    // A short remainder is mostly overhead, and says nothing against the budget.
    if time < AIM { fitting.max(budget) } else { fitting }
}

impl Pace {
    /// How many units of work of this `cost` to launch next.
    pub(crate) fn units(&self, cost: f64) -> u64 {
        ((self.budget.work / cost) as u64).max(1)
    }

    /// Takes note that `work` took `time`, where twice the work would take twice the time.
    pub(crate) fn learn(&mut self, work: f64, time: Duration) {
        self.budget.work = adjusted(self.budget.work, work, time);
    }

    /// Takes note that `groups` of this `cost` each took `time`, side by side.
    ///
    /// A card runs a thousand groups in the time of one, so a long launch need not be a full one.
    /// While it is hardly slower than a lone group, fewer groups would gain nothing, and more are tried.
    pub(crate) fn learn_side_by_side(&mut self, groups: u64, cost: f64, time: Duration) {
        let (before, work) = (self.budget.work, groups as f64 * cost);
        self.learn(work, time);
        match &mut self.lone {
            lone if groups == 1 => *lone = Some((cost, time)),
            // The lone group was held up by something else.
            Some((lone_cost, lone_time)) if cost >= *lone_cost => *lone_time = time.min(*lone_time),
            _ => {}
        }
        let has_room = self.lone.is_some_and(|(lone_cost, lone_time)| {
            time <= lone_time.mul_f64(1.5 * (cost / lone_cost).min(1.0))
        });
        self.pause = if has_room || time < AIM { self.pause.saturating_sub(1) } else { PAUSE };
        let fitted = std::mem::replace(&mut self.fitted, if has_room { work } else { 0.0 });
        // Half a group more, so that rounding down loses none.
        let at_least = |groups: u64| (groups as f64 + 0.5) * cost;
        let least = match (has_room, self.pause) {
            (true, 0) => before.max(at_least(2 * groups)),
            (true, _) => before,
            (false, _) if time < AIM => at_least(groups + 1),
            // Back to what fitted, unless that is what has just been too much.
            (false, _) => {
                if fitted < work {
                    fitted
                } else {
                    0.0
                }
            }
        };
        self.budget.work = self.budget.work.max(least);
    }

    /// Runs all of `grid` through `launch`, which gives the time of the launches it timed.
    pub(crate) fn run(
        &mut self,
        grid: Grid<'_>,
        mut launch: impl FnMut(Launch) -> Result<Option<Duration>>,
    ) -> Result<()> {
        let whole = grid.most(&(0..grid.groups), &(0..grid.steps));
        let short = whole.over(self.budget) <= 0.5;
        for first in (0..grid.groups).step_by(grid.limits[0] as usize) {
            let band = first..grid.groups.min(first + grid.limits[0]);
            let (width, mut group, mut step) = (band.end - band.start, band.start, 0);
            while step < grid.steps {
                let cost = grid.load.cost(step);
                let units = self.units(cost);
                let (groups, steps) = if group == band.start && units >= width {
                    let deepest = ((self.budget.depth / cost) as u64).clamp(1, grid.limits[1]);
                    (band.clone(), step..grid.steps.min(step + deepest.min(units / width)))
                } else {
                    (group..band.end.min(group + units), step..step + 1)
                };
                (group, step) = if groups.end == band.end {
                    (band.start, steps.end)
                } else {
                    (groups.end, step)
                };
                let expected = short.then(|| self.expected(grid.most(&groups, &steps)));
                let part = Launch { groups, steps, expected };
                if let Some(time) = launch(part.clone())? {
                    self.learn_from(grid, &part, time);
                }
            }
        }
        Ok(())
    }

    fn expected(&self, size: Size) -> Duration {
        // The budget may be far below what fits the aim, for it grows only by steps.
        let by_budget = AIM.as_secs_f64() * size.over(self.budget);
        let by_last = self.last.map(|(last, time)| time.as_secs_f64() * size.over(last));
        Duration::from_secs_f64(by_last.map_or(by_budget, |time| time.min(by_budget)))
    }

    fn learn_from(
        &mut self,
        grid: Grid<'_>,
        Launch { groups, steps, .. }: &Launch,
        time: Duration,
    ) {
        // The budget grows by the least that a launch can have done, and shrinks by the most: a
        // launch of empty steps is quick, and says nothing about a full one.
        let size = if time < AIM { grid.least(groups, steps) } else { grid.most(groups, steps) };
        if size.work == 0.0 {
            return;
        }
        if steps.end - steps.start == 1 {
            self.learn_side_by_side((size.work / size.depth + 1e-6) as u64, size.depth, time);
        } else {
            self.learn(size.work, time);
        }
        self.budget.depth = adjusted(self.budget.depth, size.depth, time);
        self.last = Some((size, time));
    }
}

impl Grid<'_> {
    /// The most that these `groups` can do in these `steps`.
    fn most(&self, groups: &Range<u64>, steps: &Range<u64>) -> Size {
        let depth = (steps.end - steps.start) as f64 * self.load.cost(steps.start);
        Size { work: (groups.end - groups.start) as f64 * depth, depth }
    }

    /// The least that they do.
    fn least(&self, groups: &Range<u64>, steps: &Range<u64>) -> Size {
        let (count, cost) = ((steps.end - steps.start) as f64, self.load.cost(steps.end - 1));
        groups.clone().fold(Size::default(), |size, group| {
            let depth = (self.load.filled(group) - steps.start as f64).clamp(0.0, count) * cost;
            Size { work: size.work + depth, depth: size.depth.max(depth) }
        })
    }
}

#[cfg(test)]
mod tests;
