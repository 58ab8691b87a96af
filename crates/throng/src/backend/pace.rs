//! Cutting work into launches that each take a bounded time.
//!
//! Work is a grid of groups, which are independent, by steps, which each group takes in order.
//! Kernels keep their state between steps in memory, so how the grid is cut never shows in a result.

use std::ops::Range;
use std::time::Duration;

use crate::Result;

/// What a launch should take: half the 50 ms that is promised, to leave room for noise.
const AIM: Duration = Duration::from_millis(25);
/// How much longer than the last measured launch the next may be.
const GROWTH: f64 = 4.0;

/// How a job's work is spread over its grid. A plain number is the cost of every step.
#[cfg_attr(not(any(gpu, test)), allow(dead_code))]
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
    /// Whether its time is needed. A launch that is known to be short need not be waited for.
    pub timed: bool,
}

/// How much work one kernel on one device gets through in the time aimed for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    budget: f64,
}

impl Pace {
    /// How many units of work of this `cost` to launch next.
    pub(crate) fn units(&self, cost: f64) -> u64 {
        ((self.budget / cost) as u64).max(1)
    }

    /// Takes note that `work` took `time`.
    pub(crate) fn learn(&mut self, work: f64, time: Duration) {
        let fitting = work * AIM.div_duration_f64(time);
        // A short remainder is mostly overhead, and says nothing against the budget.
        let floor = if time < AIM { self.budget } else { 0.0 };
        self.budget = fitting.min(GROWTH * work).max(floor);
    }

    /// Runs all of `grid` through `launch`, which gives the time of the launches it timed.
    #[cfg_attr(not(any(gpu, test)), allow(dead_code))]
    pub(crate) fn run(
        &mut self,
        grid: Grid<'_>,
        mut launch: impl FnMut(Launch) -> Result<Option<Duration>>,
    ) -> Result<()> {
        let timed = 2.0 * grid.groups as f64 * grid.steps as f64 * grid.load.cost(0) > self.budget;
        for first in (0..grid.groups).step_by(grid.limits[0] as usize) {
            let band = first..grid.groups.min(first + grid.limits[0]);
            let (width, mut group, mut step) = (band.end - band.start, band.start, 0);
            while step < grid.steps {
                let units = self.units(grid.load.cost(step));
                let (groups, steps) = match group == band.start && units >= width {
                    true => (
                        band.clone(),
                        step..grid.steps.min(step + grid.limits[1].min(units / width)),
                    ),
                    false => (group..band.end.min(group + units), step..step + 1),
                };
                (group, step) = if groups.end == band.end {
                    (band.start, steps.end)
                } else {
                    (groups.end, step)
                };
                if let Some(time) =
                    launch(Launch { groups: groups.clone(), steps: steps.clone(), timed })?
                {
                    // The budget grows by the least that a launch can have done, and shrinks by the
                    // most: a launch of empty steps is quick, and says nothing about a full one.
                    let (first, count) = (steps.start as f64, (steps.end - steps.start) as f64);
                    let work = if time < AIM {
                        let filled =
                            groups.map(|group| (grid.load.filled(group) - first).clamp(0.0, count));
                        filled.sum::<f64>() * grid.load.cost(steps.end - 1)
                    } else {
                        (groups.end - groups.start) as f64 * count * grid.load.cost(steps.start)
                    };
                    self.learn(work, time);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Runs `grid` on a device with 0.1 ms of overhead that takes `seconds(launch)` for each unit.
    /// Checks that every group takes every step once and in order, and gives the launches' times.
    fn simulate(pace: &mut Pace, grid: Grid<'_>, seconds: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut next, mut times) = (vec![0; grid.groups as usize], Vec::new());
        let launch = |Launch { groups, steps, timed }| {
            let size = [groups.end - groups.start, steps.end - steps.start];
            assert!(size[0] <= grid.limits[0] && size[1] <= grid.limits[1]);
            let mut work = 0.0;
            for group in groups {
                let filled = steps.clone().filter(|&step| (step as f64) < grid.load.filled(group));
                work += filled.map(|step| grid.load.cost(step)).sum::<f64>();
                assert_eq!(std::mem::replace(&mut next[group as usize], steps.end), steps.start);
            }
            let time = 1e-4 + work * seconds(times.len());
            times.push(time);
            Ok(timed.then(|| Duration::from_secs_f64(time)))
        };
        pace.run(grid, launch).unwrap();
        assert!(next.iter().all(|&step| step == grid.steps));
        times
    }

    const LARGE: Grid<'_> = Grid { groups: 4000, steps: 2000, limits: [65_535, 2000], load: &1.0 };

    /// The later groups run out of work after 20 steps, and early steps cost up to 30 times more.
    struct Uneven;

    impl Load for Uneven {
        fn cost(&self, step: u64) -> f64 {
            1.0 + 29.0 / (1 + step) as f64
        }

        fn filled(&self, group: u64) -> f64 {
            if group < 500 { 50.0 } else { 20.0 }
        }
    }

    #[test]
    fn empty_and_cheap_steps_do_not_license_long_launches() {
        let (mut pace, grid) =
            (Pace::default(), Grid { groups: 1000, steps: 50, load: &Uneven, ..LARGE });
        for _job in 0..2 {
            let times = simulate(&mut pace, grid, |_| 5e-4);
            assert!(times.iter().all(|&time| time <= 0.05));
            assert!(times.iter().sum::<f64>() > 0.01 * times.len() as f64, "launches are tiny");
        }
    }

    #[test]
    fn launches_are_short_but_not_tiny_on_devices_a_thousand_times_apart() {
        for seconds in [1e-7, 1e-4] {
            let times = simulate(&mut Pace::default(), LARGE, |_| seconds);
            assert!(times.iter().all(|&time| time <= 0.05));
            assert!(times.iter().sum::<f64>() < 1.02 * 8e6 * seconds, "overhead dominates");
        }
    }

    #[test]
    fn a_device_that_slows_down_gets_one_long_launch_at_most() {
        let times =
            simulate(&mut Pace::default(), LARGE, |launch| if launch < 20 { 1e-6 } else { 1e-5 });
        assert_eq!(times.iter().filter(|&&time| time > 0.05).count(), 1);
    }

    #[test]
    fn small_jobs_stop_being_waited_for_and_do_not_license_long_launches() {
        let (mut pace, small) = (Pace::default(), Grid { groups: 3, steps: 2, ..LARGE });
        (0..10).for_each(|_| drop(simulate(&mut pace, small, |_| 0.0)));
        let mut launches = Vec::new();
        let record = |launch| {
            launches.push(launch);
            Ok(None)
        };
        pace.run(small, record).unwrap();
        assert_eq!(launches, [Launch { groups: 0..3, steps: 0..2, timed: false }]);
        assert!(simulate(&mut pace, LARGE, |_| 1e-4).iter().all(|&time| time <= 0.05));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_grid_is_covered(groups in 1..300_u64, steps in 1..50_u64, limits in [1..100_u64, 1..20_u64], seconds in 1e-6..1e-2) {
            let times = simulate(&mut Pace::default(), Grid { groups, steps, limits, load: &1.0 }, |_| seconds);
            prop_assert!(times.iter().all(|&time| time <= 0.05));
        }
    }
}
