//! The pace on simulated devices.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Runs `grid` on a device with 0.1 ms of overhead that takes `seconds(launch)` for each unit.
/// Checks that every group takes every step once and in order, and gives the launches' times.
fn simulate(pace: &mut Pace, grid: Grid<'_>, seconds: impl Fn(usize) -> f64) -> Vec<f64> {
    let (mut next, mut times) = (vec![0; grid.groups as usize], Vec::new());
    let launch = |Launch { groups, steps, expected }| {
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
        Ok(expected.is_none().then(|| Duration::from_secs_f64(time)))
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
    let record = |launch: Launch| {
        launches.push(launch);
        Ok(None)
    };
    pace.run(small, record).unwrap();
    assert_eq!((launches.len(), launches[0].groups.end, launches[0].steps.end), (1, 3, 2));
    assert!(launches[0].expected.is_some());
    assert!(simulate(&mut pace, LARGE, |_| 1e-4).iter().all(|&time| time <= 0.05));
}

/// Runs `grid` on a card that takes `seconds` for a step of up to 1,000 groups, and gives each
/// launch's groups and time.
fn simulate_card(pace: &mut Pace, grid: Grid<'_>, seconds: f64) -> Vec<(u64, f64)> {
    let mut launches = Vec::new();
    let launch = |Launch { groups, steps, expected }| {
        let (groups, steps) = (groups.end - groups.start, steps.end - steps.start);
        let time = seconds * (groups.div_ceil(1000) * steps) as f64;
        launches.push((groups, time));
        Ok(expected.is_none().then(|| Duration::from_secs_f64(time)))
    };
    pace.run(grid, launch).unwrap();
    launches
}

#[test]
fn a_card_is_filled_even_if_one_group_takes_long() {
    let grid = Grid { groups: 500_000, steps: 1, ..LARGE };
    for seconds in [0.015, 0.024, 0.03, 0.2] {
        let launches = simulate_card(&mut Pace::default(), grid, seconds);
        assert!(launches[..12].iter().any(|&(groups, _)| groups >= 1000), "{seconds}");
        let total: f64 = launches.iter().map(|(_, time)| time).sum();
        assert!(total < 2.0 * 500.0 * seconds, "{total} s at {seconds} s a group");
        assert!(launches.iter().all(|&(_, time)| time <= f64::max(0.05, 2.0 * seconds)));
    }
}

#[test]
fn a_device_without_room_is_seldom_asked_for_more() {
    let times = simulate(&mut Pace::default(), Grid { groups: 330, steps: 1, ..LARGE }, |_| 0.04);
    assert!(times.iter().filter(|&&time| time > 0.05).count() <= 10);
    assert!(times.iter().all(|&time| time < 0.09));
}

#[test]
fn a_wide_job_does_not_license_a_deep_launch() {
    let (mut pace, limits) = (Pace::default(), [65_535, u64::MAX]);
    simulate_card(&mut pace, Grid { groups: 1000, steps: 10_000, limits, load: &1.0 }, 1e-5);
    let deep = Grid { groups: 1, steps: 1_000_000, limits, load: &1.0 };
    assert!(simulate_card(&mut pace, deep, 1e-5).iter().all(|&(_, time)| time <= 0.05));
}

#[test]
fn small_launches_are_submitted_together_up_to_the_aim() {
    let (mut pace, small) = (Pace::default(), Grid { groups: 256, steps: 1, ..LARGE });
    (0..2).for_each(|_| drop(simulate_card(&mut pace, small, 5e-5)));
    let (mut queue, mut submissions) = (Queue::default(), vec![0]);
    for _ in 0..5000 {
        let launch = |launch: Launch| {
            *submissions.last_mut().unwrap() += 1;
            if queue.fills_with(launch.expected.expect("it is not waited for")) {
                queue = Queue::default();
                submissions.push(0);
            }
            Ok(None)
        };
        pace.run(small, launch).unwrap();
    }
    assert_eq!(submissions.iter().sum::<u32>(), 5000);
    assert!(submissions.len() <= 50, "{} submissions", submissions.len());
    assert!(submissions.iter().all(|&launches| f64::from(launches) * 5e-5 <= 0.025));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_grid_is_covered(groups in 1..300_u64, steps in 1..50_u64, limits in [1..100_u64, 1..20_u64], seconds in 1e-6..1e-2) {
        let times = simulate(&mut Pace::default(), Grid { groups, steps, limits, load: &1.0 }, |_| seconds);
        prop_assert!(times.iter().all(|&time| time <= 0.05));
    }
}
