//! Ensembles whose systems stop, and step, by themselves.

use throng::Result;
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{EventKind, Events, Field, Orbit, Radau15, WisdomHolman};

use super::{Body, CPU, Rule, build, double, gap, system};
use crate::harness::{Outcome, Suite};
use crate::support::{Setting, assert_refused, count, fused, host};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]: one_bad_system_stops_alone, a_survey_matches_its_systems_alone);
    on_backends!(suite, [ndarray, wgpu, cuda]: each_system_has_its_own_step);
    once!(suite, stragglers_go_on_alone, a_law_with_a_row_for_each_body_survives_stops);
}

const GRAVITY: Gravity = Gravity::new();

/// A binary of total mass 1 at its apoapsis.
fn binary(semi_major_axis: f64, eccentricity: f64) -> (Orbit, [Body; 2]) {
    let orbit = Orbit { semi_major_axis, eccentricity, ..Orbit::default() }
        .with_mean_anomaly(std::f64::consts::PI);
    (
        orbit,
        [
            (0.75, 0.0, [[0.0; 3]; 2]),
            (0.25, 0.0, orbit.to_cartesian(1.0).expect("it is an ellipse")),
        ],
    )
}

fn one_bad_system_stops_alone<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in double::<B>(device) {
        let head_on = |mass: f64, x: f64, speed: f64| {
            [-1.0, 1.0].map(|side| (mass, 0.0, [[side * x, 0.0, 0.0], [-side * speed, 0.0, 0.0]]))
        };
        // The first pair meets in the middle of step 3. The second falls together from rest at 2 apart, in a time of π.
        let cases: [(Rule<B>, _, _); 2] = [
            (|| Box::new(Leapfrog::new(0.25)), head_on(1e-30, 0.625, 1.0), 0.5),
            (|| Box::new(Radau15::new(0.25)), head_on(0.5, 1.0, 0.0), std::f64::consts::PI),
        ];
        for (rule, bad, time) in cases {
            let systems = [binary(2.0, 0.1).1, bad, binary(3.0, 0.4).1];
            let new = |count, bodies: &[Body]| {
                Simulation::new(build(&setting, count, bodies)?, GRAVITY, rule())
            };
            assert_refused(new(3, systems.as_flattened())?.run_until(5.0), &["bod"]);
            let mut sim = new(3, systems.as_flattened())?.with_events(Events::new())?;
            sim.run_until(5.0)?;
            let &[event] = sim.events() else { panic!("{:?}", sim.events()) };
            assert_eq!(
                (event.kind, event.system, event.body / 2, sim.stop_of(1)),
                (EventKind::Failure, 1, 1, Some(event))
            );
            setting.check_to(&sim.system_times(), &[5.0, time, 5.0], 1e-10);
            assert_eq!((sim.is_stopped(), sim.warnings()?), (false, vec![]));
            for good in [0, 2] {
                let mut alone = new(1, &systems[good])?;
                alone.run_until(5.0)?;
                setting.check(
                    &host(sim.bodies().positions())[6 * good..][..6],
                    &host(alone.bodies().positions()),
                );
            }
        }
    }
    Ok(())
}

fn a_survey_matches_its_systems_alone<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).last().expect("there is f32");
    let crowded =
        |seed: u32| system([(1e-4, 1.0), (1e-4, 1.1 + 0.01 * f64::from(seed))], 0.0, seed.into());
    let (bodies, events) =
        ((0..20).flat_map(crowded).collect::<Vec<_>>(), Events::new().stop_within(0.2));
    let rules: [Rule<B>; 3] = [
        || Box::new(Leapfrog::new(0.1)),
        || Box::new(WisdomHolman::new(0.1)),
        || Box::new(Radau15::new(0.1)),
    ];
    for rule in rules {
        let new = |count, bodies| {
            Simulation::new(build(&setting, count, bodies)?, GRAVITY, rule())?.with_events(events)
        };
        let (mut whole, mut parted) = (new(20, &bodies)?, new(20, &bodies)?);
        whole.run_until(20.0)?;
        let stopped = (0..20).filter_map(|system| whole.stop_of(system)).count();
        assert!(
            (3..18).contains(&stopped) && stopped == whole.events().len(),
            "{:?}",
            whole.events()
        );
        for steps in [1, 2, 5, 31].into_iter().cycle() {
            parted = Simulation::resume(&parted.checkpoint()?, GRAVITY, rule(), device)?;
            if parted.run_towards(20.0, steps)? {
                break;
            }
        }
        assert_eq!(
            (whole.events(), whole.system_times()),
            (parted.events(), parted.system_times())
        );
        assert!(whole.bodies().to_vecs()? == parted.bodies().to_vecs()?);

        for (system, bodies) in bodies.chunks(3).enumerate().step_by(3) {
            let mut alone = new(1, bodies)?;
            alone.run_until(20.0)?;
            // Adaptive steps differ between the two, and a crossing is interpolated along them.
            let [got, want] = [whole.stop_of(system), alone.stop_of(0)]
                .map(|stop| stop.map_or(20.0, |event| event.time));
            assert!(
                (got - want).abs() < setting.pick(1e-2, 1e-4),
                "system {system}: {got} for {want}"
            );
            if !alone.is_stopped() {
                let got = &host(whole.bodies().positions())[9 * system..][..9];
                setting.check_to(got, &host(alone.bodies().positions()), setting.pick(1e-3, 1e-11));
            }
        }
    }
    Ok(())
}

/// Runs these `binaries` until `time`, checks each against Kepler's equation, and gives how often stages were run.
fn check_binaries<B: ThrongBackend>(
    setting: &Setting<B>,
    binaries: &[(Orbit, [Body; 2])],
    time: f64,
) -> Result<u64> {
    let bodies: Vec<_> = binaries.iter().flat_map(|(_, pair)| *pair).collect();
    let mut sim =
        Simulation::new(build(setting, binaries.len(), &bodies)?, GRAVITY, Radau15::new(0.01))?;
    let profiler = Profiler::start();
    sim.run_until(time)?;
    let runs = count(&profiler.finish(), Activity::Kernel, "steps under");
    for ((orbit, _), ends) in binaries.iter().zip(host(sim.bodies().positions()).chunks(6)) {
        let [want, _] = orbit
            .with_mean_anomaly(std::f64::consts::PI + time * orbit.semi_major_axis.powf(-1.5))
            .to_cartesian(1.0)?;
        let error = gap(&[0, 1, 2].map(|axis| ends[3 + axis] - ends[axis]), &want);
        assert!(error < 1e-11 * orbit.semi_major_axis, "{orbit:?}: {error}");
    }
    Ok(runs)
}

fn each_system_has_its_own_step<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in double::<B>(device) {
        // Each passes its periapsis at another time, so one step for all would be short throughout.
        let binaries: Vec<_> = (0..12).map(|at| binary(1.0 + 0.03 * f64::from(at), 0.99)).collect();
        let [two, all] =
            [&binaries[..2], &binaries].map(|some| check_binaries(&setting, some, 6.0));
        let (two, all) = (two?, all?);
        assert!(two > 0 && all < 3 * two, "{all} runs of stages for twelve, and {two} for two");
    }
    Ok(())
}

fn stragglers_go_on_alone() -> Outcome {
    let binaries: Vec<_> = (0..200)
        .map(|at| binary(if at % 70 == 9 { 0.1 } else { 1.0 + 0.01 * f64::from(at) }, 0.5))
        .collect();
    assert!(check_binaries(&CPU, &binaries, 3.0)? > 0);
    Ok(())
}

fn a_law_with_a_row_for_each_body_survives_stops() -> Outcome {
    // In system s, a test body falls from rest with an acceleration of s, and is 2 away after 2 / √s.
    let pulls = CPU.tensor(
        &(0..5).flat_map(|system| [0.0, 0.0, 0.0, system.into(), 0.0, 0.0]).collect::<Vec<_>>(),
        [10, 3],
    );
    let start = build(&CPU, 5, &[(1.0, 0.0, [[0.0; 3]; 2]), (0.0, 0.0, [[0.0; 3]; 2])].repeat(5))?;
    let mut sim = Simulation::new(start, Field::new(move |_| pulls.clone()), Leapfrog::new(0.03))?
        .with_events(Events::new().stop_beyond(2.0))?;
    sim.run_until(3.0)?;
    let (systems, times): (Vec<_>, Vec<_>) =
        sim.events().iter().map(|event| (event.system, event.time)).unzip();
    assert_eq!((systems, sim.time()), (vec![4, 3, 2, 1], 3.0));
    CPU.check(&times, &[4.0, 3.0, 2.0, 1.0].map(|pull: f64| 2.0 / pull.sqrt()));
    Ok(())
}
