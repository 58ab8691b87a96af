//! The Wisdom–Holman integrator against closed forms and against `Radau15`.

use std::f64::consts::TAU;

#[cfg(feature = "autodiff")]
use throng::burn::backend::Autodiff;
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{Field, Integrator, LennardJones, Orbit, Radau15, Relativity, WisdomHolman};
use throng::{ExecutionPath, Result};

use super::{Body, CPU, build, double, gap, system};
use crate::harness::{Outcome, Suite};
#[cfg(feature = "autodiff")]
use crate::support::{DOUBLE, Setting};
use crate::support::{assert_close, assert_refused, count, fused, host, settings};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]:
        two_bodies_follow_every_conic,
        mercury_precesses_only_by_relativity,
        the_energy_does_not_drift,
        every_seating_matches_the_tensor_definition,
        looking_and_saving_change_no_bit
    );
    on_backends!(suite, [wgpu, cuda]: a_step_is_a_small_part_of_a_launch);
    once!(suite, correctors_and_further_forces_match_radau, bad_planets);
    #[cfg(feature = "autodiff")]
    once!(suite, gradients_match_differences);
}

const GRAVITY: Gravity = Gravity::new();
const PLANETS: [(f64, f64); 3] = [(1e-4, 1.0), (1e-3, 1.9), (3e-4, 3.7)];

/// The state at a `time` from a periapsis at 1, with mu = 1, by Kepler's or Barker's equation.
fn conic(eccentricity: f64, time: f64) -> Result<[[f64; 3]; 2]> {
    if eccentricity == 1.0 {
        let half = 2.0 * ((0.75 * 2f64.sqrt() * time).asinh() / 3.0).sinh();
        let rate = 2f64.sqrt() / (1.0 + half * half);
        return Ok([[1.0 - half * half, 2.0 * half, 0.0], [-half * rate, rate, 0.0]]);
    }
    let semi_major_axis = (1.0 - eccentricity).recip();
    let orbit = Orbit { semi_major_axis, eccentricity, inclination: 0.4, ..Orbit::default() };
    orbit.with_mean_anomaly(time * semi_major_axis.abs().powf(-1.5)).to_cartesian(1.0)
}

fn two_bodies_follow_every_conic<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        // The eccentricity, the step, and how much the orbit or the closed form magnifies round-off.
        let ten_periods = 10.0 * TAU * 2f64.powf(1.5);
        for (e, dt, loss) in [
            (0.0, 0.3, 1.0),
            (0.9999, 0.7, 100.0),
            (1.0, 0.7, 1.0),
            (5.0, 0.7, 1.0),
            (0.5, ten_periods, 100.0),
            (0.5, -0.9, 1.0),
        ] {
            let start =
                build(&setting, 1, &[(0.75, 0.0, [[0.0; 3]; 2]), (0.25, 0.0, conic(e, -1.0)?)])?;
            let mut sim = Simulation::new(start.clone(), GRAVITY, WisdomHolman::new(dt))?;
            sim.run(3)?;
            assert_eq!(sim.path(), start.path());
            let [x, v, _] = sim.bodies().to_vecs()?;
            let got: Vec<_> = [x, v]
                .iter()
                .flat_map(|all| (0..3).map(|axis| all[3 + axis] - all[axis]))
                .collect();
            let (want, tolerance) = (conic(e, 3.0 * dt - 1.0)?, loss * setting.pick(1e-5, 2e-14));
            assert_close(&got, want.as_flattened(), tolerance, &format!("e = {e}, dt = {dt}"));
        }
    }
    Ok(())
}

fn mercury_precesses_only_by_relativity<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in double::<B>(device) {
        let start = Bodies::<B>::solar_system(setting.on())?.slice(0..2)?;
        let first = start.orbits(1.0)?[1].expect("Mercury has an orbit");
        let period = first.period(host(start.masses()).iter().sum()).expect("it is bound");
        // In seconds of arc a century, over whole orbits.
        let precession = |law: Box<dyn ForceLaw<B>>| -> Result<f64> {
            let mut sim = Simulation::new(start.clone(), law, WisdomHolman::new(period / 40.0))?;
            sim.run(4000)?;
            let last = sim.bodies().orbits(1.0)?[1].expect("it still has");
            Ok((last.argument_of_periapsis - first.argument_of_periapsis).to_degrees()
                * 3600.0
                * 100.0
                / sim.time())
        };
        let with = precession(Box::new((GRAVITY, Relativity::new(63_241.077))))?;
        assert!((with - 42.98).abs() < 0.005, "{with}");
        // A law that adds nothing makes the steps take their kicks.
        for without in [
            precession(Box::new(GRAVITY))?,
            precession(Box::new((GRAVITY, Relativity::new(1e30))))?,
        ] {
            assert!(without.abs() < 1e-4, "{without}");
        }
    }
    Ok(())
}

fn the_energy_does_not_drift<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in double::<B>(device) {
        let giants = Bodies::<B>::solar_system(setting.on())?.without(&[1, 2, 3, 4])?;
        // One group of a software adapter takes a hundred times as long for a step.
        let steps = if giants.path() == ExecutionPath::Simd { 100_000 } else { 2000 };
        let mut sim = Simulation::new(giants, GRAVITY, WisdomHolman::new(0.5))?;
        let (first, mut errors) = (sim.energy()?, Vec::new());
        for _ in 0..20 {
            sim.run(steps)?;
            errors.push((sim.energy()? / first - 1.0).abs());
        }
        let [early, late] = [&errors[..5], &errors[15..]].map(|part| gap(part, &[0.0; 5]));
        assert!(late < 1e-8 && late < 4.0 * early, "{errors:?}");
    }
    Ok(())
}

/// Some systems that each take another seating, or none that spans a system.
fn seatings() -> [(&'static str, usize, Vec<Body>); 5] {
    let belt = |count: u32| (0..count).map(|at| (0.0, 5.0 + 0.01 * f64::from(at)));
    [
        ("planets", 1, system(PLANETS, 0.0, 1)),
        ("test bodies between planets", 1, system(belt(2).chain(PLANETS), 0.0, 2)),
        ("a belt", 1, system(belt(600).chain(PLANETS), 0.0, 3)),
        (
            "an ensemble",
            70,
            (0..70).flat_map(|seed| system(belt(1).chain(PLANETS), 0.0, seed)).collect(),
        ),
        ("a crowd", 1, system((0..300).map(|at| (1e-8, 1.0 + 0.1 * f64::from(at))), 0.0, 4)),
    ]
}

fn every_seating_matches_the_tensor_definition<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        for (name, systems, bodies) in setting.share(seatings()) {
            let start = build(&setting, systems, &bodies)?;
            let [got, want] = [start.clone(), start.force_generic()].map(|start| -> Result<_> {
                let mut sim = Simulation::new(start.clone(), GRAVITY, WisdomHolman::new(0.2))?;
                sim.run(4)?;
                assert_eq!(sim.path(), start.path());
                Ok([sim.bodies().positions(), sim.bodies().velocities()].map(host).concat())
            });
            assert_close(&got?, &want?, setting.pick(4e-6, 1e-14), name);
        }
    }
    Ok(())
}

fn looking_and_saving_change_no_bit<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        for (name, systems, bodies) in seatings().into_iter().take(4) {
            let new = || {
                Simulation::new(build(&setting, systems, &bodies)?, GRAVITY, WisdomHolman::new(0.2))
            };
            let (mut whole, mut parted) = (new()?, new()?);
            whole.run_until(4.1)?;
            parted.frames(3).take(3).try_for_each(|frame| frame.map(drop))?;
            let mut resumed = Simulation::<B, _, _>::resume(
                &parted.checkpoint()?,
                GRAVITY,
                WisdomHolman::new(0.2),
                device,
            )?;
            while !resumed.run_towards(4.1, 7)? {}
            assert!(whole.bodies().to_vecs()? == resumed.bodies().to_vecs()?, "{name}");
        }
    }
    Ok(())
}

fn a_step_is_a_small_part_of_a_launch<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).next().expect("there is f32");
    for (name, systems, bodies) in seatings().into_iter().skip(2).take(2) {
        let mut sim =
            Simulation::new(build(&setting, systems, &bodies)?, GRAVITY, WisdomHolman::new(0.2))?;
        let profiler = Profiler::start();
        sim.run(1000)?;
        let profile = profiler.finish();
        assert!(count(&profile, Activity::Kernel, "steps under") > 0, "{name}: {profile}");
        assert!(count(&profile, Activity::Kernel, "") <= 100, "{name}: {profile}");
    }
    Ok(())
}

fn correctors_and_further_forces_match_radau() -> Outcome {
    let start = build(&CPU, 1, &system(PLANETS.into_iter().chain([(0.0, 6.0)]), 0.0, 1))?;
    type Law = fn() -> Box<dyn ForceLaw<Cpu>>;
    let laws: [Law; 3] = [
        || Box::new(GRAVITY),
        || {
            Box::new((
                GRAVITY,
                Field::from_fn(|[x, y, _], _, t| [y * t.sin() * 1e-4, x * 1e-4, t.cos() * 1e-4]),
            ))
        },
        || Box::new((GRAVITY, Field::from_state(|_, v| v * -1e-4))),
    ];
    for (index, law) in laws.into_iter().enumerate() {
        let end = |rule: Box<dyn Integrator<Cpu>>| -> Result<Vec<f64>> {
            let mut sim = Simulation::new(start.clone(), law(), rule)?;
            sim.run_until(20.0).map(|()| host(sim.bodies().positions()))
        };
        let want = end(Box::new(Radau15::new(0.1)))?;
        let error = |rule| end(Box::new(rule)).map(|got| gap(&got, &want));
        let [coarse, fine] = [0.2, 0.1].map(|dt| error(WisdomHolman::new(dt).without_correctors()));
        let (coarse, fine, corrected) = (coarse?, fine?, error(WisdomHolman::new(0.1))?);
        assert!(
            (3.8..4.2).contains(&(coarse / fine)) && corrected < fine / 50.0,
            "law {index}: {coarse}, {fine}, {corrected}"
        );
    }
    Ok(())
}

#[cfg(feature = "autodiff")]
fn gradients_match_differences() -> Outcome {
    let setting =
        Setting::<Autodiff<Cpu>> { device: *DOUBLE.0, precision: Precision::F64, generic: false };
    let start = build(&setting, 1, &system(PLANETS[..2].iter().copied(), 0.0, 1))?;
    // The longer step needs the solver's search, and the shorter does not.
    for dt in [0.1, 2.5] {
        let loss = |velocities, masses| -> Result<_> {
            let rule = WisdomHolman::new(dt).without_correctors();
            let mut sim = Simulation::new(
                Bodies::new(start.positions(), velocities, masses)?,
                GRAVITY,
                rule,
            )?;
            sim.run(3).map(|()| sim.bodies().positions().narrow(0, 1, 1).sum())
        };
        let (velocities, masses) =
            (start.velocities().detach().require_grad(), start.masses().detach().require_grad());
        let gradients = loss(velocities.clone(), masses.clone())?.backward();
        let got = [
            host(velocities.grad(&gradients).ok_or("none")?),
            host(masses.grad(&gradients).ok_or("none")?),
        ]
        .concat();
        let [_, velocities, masses] = start.to_vecs()?;
        let nudged = |at: usize, by: f64| -> Result<f64> {
            let mut all = [&velocities[..], &masses].concat();
            all[at] += by;
            Ok(host(loss(setting.tensor(&all[..9], [3, 3]), setting.vector(&all[9..]))?)[0])
        };
        let want = (0..12).map(|at| Ok((nudged(at, 1e-6)? - nudged(at, -1e-6)?) / 2e-6));
        assert_close(&got, &want.collect::<Result<Vec<_>>>()?, 1e-7, &format!("dt = {dt}"));
    }
    Ok(())
}

fn bad_planets() -> Outcome {
    let (start, rule) = (build(&CPU, 1, &system(PLANETS, 0.0, 1))?, || WisdomHolman::new(0.1));
    let light_first = start.slice(1..4)?.join(&start.slice(0..1)?)?;
    assert_refused(
        Simulation::new(light_first, GRAVITY, rule()),
        &["dominant mass first", "body 1"],
    );
    assert_refused(
        Simulation::new(start.clone(), LennardJones::new(), rule()),
        &["needs `Gravity`"],
    );
    assert_refused(
        Simulation::new(start.clone().with_box(&[9.0; 3])?, GRAVITY, rule()),
        &["open space"],
    );
    assert_refused(Relativity::new(0.0).accelerations(&start), &["speed of light is 0"]);
    Ok(())
}
