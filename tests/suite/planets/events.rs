//! Events and edits of a single system.

use std::f64::consts::PI;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use throng::Result;
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{
    Bonds, EventKind, Events, Langevin, Orbit, Radau15, SymplecticEuler, WisdomHolman,
};

use super::{Body, CPU, build, double, gap, system};
use crate::harness::{Outcome, Suite};
use crate::support::{assert_refused, count, distance2, fused, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]:
        two_bodies_merge_within_a_step,
        a_plunge_leaves_the_others_alone,
        a_stop_is_at_the_very_contact,
        events_do_not_depend_on_where_blocks_end
    );
    on_backends!(suite, [wgpu, cuda]: a_quiet_run_stays_on_the_device);
    once!(
        suite,
        a_grazing_comet_is_caught_between_steps,
        an_escape_is_timed_and_removed,
        an_exact_hit_merges_and_does_not_fail,
        every_approach_on_straight_lines_is_reported,
        a_run_is_edited_by_hand,
        bad_events
    );
}

const GRAVITY: Gravity = Gravity::new();
const FREE: Gravity = GRAVITY.with_constant(0.0);

fn along_x(mass: f64, radius: f64, x: f64, speed: f64) -> Body {
    (mass, radius, [[x, 0.0, 0.0], [speed, 0.0, 0.0]])
}

fn two_bodies_merge_within_a_step<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let start =
            build(&setting, 1, &[along_x(1.0, 0.1, -1.0, 1.0), along_x(3.0, 0.1, 1.0, -1.0)])?;
        let start =
            start.with_names(["light", "heavy"])?.with_charges(setting.vector(&[2.0, -0.5]))?;
        let mut sim = Simulation::new(start, FREE, Leapfrog::new(0.7))?
            .with_events(Events::new().merge_on_collision())?;
        sim.run(4)?;
        let (&[event], end) = (sim.events(), sim.bodies()) else { panic!("{:?}", sim.events()) };
        assert_eq!((event.kind, event.body, event.other), (EventKind::Collision, 1, Some(0)));
        assert_eq!(
            (sim.steps(), end.ids(), end.names()),
            (4, vec![1], Some(&["heavy".into()][..]))
        );
        setting.check(&[event.time], &[0.9]);
        setting.check(&end.to_vecs()?.concat(), &[0.5 - 0.5 * 2.8, 0.0, 0.0, -0.5, 0.0, 0.0, 4.0]);
        setting.check(
            &[end.radii(), end.charges()].map(|all| host(all.expect("they are kept"))[0]),
            &[0.002_f64.cbrt(), 1.5],
        );
    }
    Ok(())
}

fn a_plunge_leaves_the_others_alone<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in double::<B>(device) {
        let circling = (0.0, 0.0, [[0.0, 2.0, 0.0], [-0.5_f64.sqrt(), 0.0, 0.0]]);
        let start = build(
            &setting,
            1,
            &[along_x(1.0, 0.01, 0.0, 0.0), along_x(0.0, 0.0, 1.0, 0.0), circling],
        )?;
        let mut sim = Simulation::new(start, GRAVITY, Radau15::new(0.01))?
            .with_events(Events::new().merge_on_collision())?;
        sim.run_until(3.0)?;
        // A fall from rest follows a cycloid.
        let angle = (2.0 * 0.01 - 1.0_f64).acos();
        assert_eq!((sim.bodies().ids(), sim.events().len()), (vec![0, 2], 1));
        setting.check_to(&[sim.events()[0].time], &[(angle + angle.sin()) / 8f64.sqrt()], 1e-8);
        let (sin, cos) = (3.0 / 8f64.sqrt()).sin_cos();
        setting
            .check(&host(sim.bodies().positions()), &[0.0, 0.0, 0.0, -2.0 * sin, 2.0 * cos, 0.0]);
    }
    Ok(())
}

fn a_stop_is_at_the_very_contact<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        // The bullet goes 250 times the width of its target in a step, and first meets it in step 41.
        let start =
            build(&setting, 1, &[along_x(1.0, 0.001, 0.0, 0.0), along_x(0.0, 0.0, -20.25, 1.0)])?;
        let mut sim = Simulation::new(start, FREE, Leapfrog::new(0.5))?
            .with_events(Events::new().stop_on_collision())?;
        assert!(sim.run_towards(100.0, 1000)? && sim.is_stopped());
        assert_eq!((sim.steps(), sim.stop_of(0).map(|event| event.time)), (41, Some(sim.time())));
        setting.check(&[sim.time(), host(sim.bodies().positions())[3]], &[20.249, -0.001]);
        let mut sim =
            Simulation::<B, _, _>::resume(&sim.checkpoint()?, FREE, Leapfrog::new(0.5), device)?;
        assert_eq!((sim.frames(5).take(9).count(), sim.steps()), (1, 41));
        sim.edit(Ok)?;
        sim.run_until(30.0)?;
        assert_eq!((sim.time(), sim.events().len(), sim.is_stopped()), (30.0, 1, false));
    }
    Ok(())
}

fn events_do_not_depend_on_where_blocks_end<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).last().expect("there is f32");
    let start =
        build(&setting, 1, &system((0..8).map(|at| (1e-4, 1.0 + 0.03 * f64::from(at))), 0.012, 5))?;
    let events = Events::new().merge_on_collision().report_within(0.05).remove_beyond(3.0);
    let rules: [super::Rule<B>; 2] =
        [|| Box::new(Leapfrog::new(0.05)), || Box::new(WisdomHolman::new(0.05))];
    for rule in rules {
        let new = || Simulation::new(start.clone(), GRAVITY, rule())?.with_events(events);
        let (mut whole, mut parted) = (new()?, new()?);
        whole.run(400)?;
        for steps in [1, 2, 97, 13, 187, 100] {
            parted.run(steps)?;
            parted = Simulation::resume(&parted.checkpoint()?, GRAVITY, rule(), device)?;
        }
        assert!(whole.bodies().len() < start.len(), "{:?}", whole.events());
        assert_eq!(
            (whole.events(), whole.bodies().ids()),
            (parted.events(), parted.bodies().ids())
        );
        assert!(whole.bodies().to_vecs()? == parted.bodies().to_vecs()?);
        setting.check_to(
            &whole.bodies().momentum()?,
            &start.momentum()?,
            setting.pick(1e-2, 1e-11),
        );
    }
    Ok(())
}

fn a_quiet_run_stays_on_the_device<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).next().expect("there is f32");
    let start = build(&setting, 1, &system([(1e-3, 1.0), (0.0, 2.5), (0.0, 4.0)], 0.005, 1))?;
    let events = Events::new().merge_on_collision().remove_beyond(50.0);
    let mut sim = Simulation::new(start, GRAVITY, WisdomHolman::new(0.2))?.with_events(events)?;
    let profiler = Profiler::start();
    sim.run(3000)?;
    let profile = profiler.finish();
    assert!(
        count(&profile, Activity::Kernel, "") <= 300
            && count(&profile, Activity::Transfer, "read") <= 60,
        "{profile}"
    );
    assert_eq!(sim.events(), []);
    Ok(())
}

fn a_grazing_comet_is_caught_between_steps() -> Outcome {
    // The periapsis is at 0.01, and is passed in a hundredth of a step.
    let orbit =
        Orbit { semi_major_axis: 1.0, eccentricity: 0.99, true_anomaly: PI, ..Orbit::default() };
    for (radius, dt) in [(0.0101, 0.3), (0.0099, 0.3), (0.0101, -0.3)] {
        let start = build(
            &CPU,
            1,
            &[along_x(1.0, radius, 0.0, 0.0), (0.0, 0.0, orbit.to_cartesian(1.0)?)],
        )?;
        let mut sim = Simulation::new(start, GRAVITY, WisdomHolman::new(dt))?
            .with_events(Events::new().merge_on_collision())?;
        sim.run(50)?;
        let anomaly = ((1.0 - radius) / 0.99_f64).acos();
        let want = (radius > 0.01).then(|| (PI - anomaly + 0.99 * anomaly.sin()) * dt.signum());
        let got: Vec<_> = sim.events().iter().map(|event| event.time).collect();
        assert!(gap(&got, want.as_slice()) < 1e-11, "{got:?} for {want:?}");
    }
    Ok(())
}

fn an_escape_is_timed_and_removed() -> Outcome {
    // The centre of mass moves at 1, so the light body leaves it at 2.
    let start = build(&CPU, 1, &[along_x(0.0, 0.0, 1.0, 3.0), along_x(1.0, 0.0, 0.0, 1.0)])?;
    let mut sim = Simulation::new(start, FREE, Leapfrog::new(0.07))?
        .with_events(Events::new().remove_beyond(10.0))?;
    sim.run_until(20.0)?;
    let &[event] = sim.events() else { panic!("{:?}", sim.events()) };
    assert_eq!(
        (event.kind, event.body, event.other, sim.bodies().ids()),
        (EventKind::Escape, 0, None, vec![1])
    );
    CPU.check(&[event.time, sim.time()], &[4.5, 20.0]);
    Ok(())
}

fn an_exact_hit_merges_and_does_not_fail() -> Outcome {
    // In the middle of the second step the two are at one place, where the force is infinite.
    let start =
        build(&CPU, 1, &[along_x(1e-30, 0.25, -1.5, 1.0), along_x(1e-30, 0.25, 1.5, -1.0)])?;
    let new = || Simulation::new(start.clone(), GRAVITY, Leapfrog::new(1.0));
    assert_refused(
        new()?.with_events(Events::new().remove_beyond(9.0))?.run(5),
        &["step 2", "are both at"],
    );
    let mut sim = new()?.with_events(Events::new().merge_on_collision())?;
    sim.run_until(5.0)?;
    assert_eq!((sim.bodies().len(), sim.time()), (1, 5.0));
    CPU.check(&[sim.events()[0].time], &[1.25]);
    Ok(())
}

/// Few bodies go by the lookout and many through the search for neighbours, in open space or in a box.
fn every_approach_on_straight_lines_is_reported() -> Outcome {
    let config = Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let cases = (
        prop::sample::select(vec![2_usize, 30, 300]),
        0..1000_u64,
        1..40_u64,
        any::<bool>(),
        any::<bool>(),
    );
    let check = |(n, seed, steps, periodic, back): (usize, u64, u64, bool, bool)| -> Result<()> {
        let (x, v, span) =
            (numbers(3 * n, seed), numbers(3 * n, seed + 1000), if back { -1.0 } else { 1.0 });
        let state = |body: usize| {
            [(&x, 2.0), (&v, if body == 7 { 0.9 } else { 0.3 })]
                .map(|(all, size)| [0, 1, 2].map(|axis| size * all[3 * body + axis]))
        };
        let bodies: Vec<_> =
            (0..n).map(|body| (f64::from(body % 4 != 1), 0.0, state(body))).collect();
        let start = if periodic {
            build(&CPU, 1, &bodies)?.with_box(&[4.0; 3])?
        } else {
            build(&CPU, 1, &bodies)?
        };
        let (near, rule) = (0.9 / (n as f64).cbrt(), SymplecticEuler::new(span / steps as f64));
        let mut sim =
            Simulation::new(start, FREE, rule)?.with_events(Events::new().report_within(near))?;
        sim.run(steps)?;
        let mut want = Vec::new();
        for (a, b) in (0..n)
            .flat_map(|a| (a + 1..n).map(move |b| (a, b)))
            .filter(|(a, b)| a % 4 != 1 || b % 4 != 1)
        {
            let [mut r, u] = [0, 1].map(|part| {
                [0, 1, 2].map(|axis| bodies[b].2[part][axis] - bodies[a].2[part][axis])
            });
            (0..3).filter(|_| periodic).for_each(|axis| r[axis] -= 4.0 * (r[axis] / 4.0).round());
            let (r2, u2, ru) = (
                distance2(&r, &[0.0; 3]),
                distance2(&u, &[0.0; 3]),
                (0..3).map(|axis| r[axis] * u[axis] * span).sum::<f64>(),
            );
            let time = if r2 < near * near {
                0.0
            } else {
                (-ru - (ru * ru - u2 * (r2 - near * near)).sqrt()) / u2
            };
            want.extend((0.0..=1.0).contains(&time).then_some(((a, Some(b)), time * span)));
        }
        let mut got: Vec<_> =
            sim.events().iter().map(|event| ((event.body, event.other), event.time)).collect();
        assert!(got.is_sorted_by(|a, b| a.1 * span <= b.1 * span));
        assert!(n < 300 || want.len() > 5, "too few approaches to test anything");
        got.sort_by_key(|event| event.0);
        let [got, want]: [(Vec<_>, Vec<_>); 2] = [got, want].map(|all| all.into_iter().unzip());
        assert!(got.0 == want.0 && gap(&got.1, &want.1) < 1e-11, "{got:?} for {want:?}");
        Ok(())
    };
    Ok(TestRunner::new(config).run(&cases, |case| Ok(check(case)?))?)
}

fn a_run_is_edited_by_hand() -> Outcome {
    let start = build(&CPU, 1, &system([(1e-3, 1.0), (1e-3, 2.0), (1e-3, 4.0)], 0.0, 1))?;
    let newcomer = build(&CPU, 1, &system([(1e-4, 7.0)], 0.0, 2)[1..])?;
    let rules: [super::Rule<Cpu>; 3] = [
        || Box::new(WisdomHolman::new(0.1)),
        || Box::new(Radau15::new(0.1)),
        || Box::new(Langevin::new(0.1, 0.0, Key::new(1))),
    ];
    // Noise needs a mass.
    for (rule, least) in rules.into_iter().zip([0.0, 0.0, 1e-9]) {
        let mut sim = Simulation::new(start.clone(), GRAVITY, rule())?;
        sim.run_until(1.0)?;
        let steps = sim.steps();
        sim.edit(|bodies| bodies.without(&[3]))?;
        sim = Simulation::resume(&sim.checkpoint()?, GRAVITY, rule(), &CPU.device)?;
        sim.edit(|bodies| bodies.join(&newcomer)?.without(&[1]))?;
        sim.edit(|bodies| bodies.with_masses(CPU.vector(&[1.5, least, 1e-4])))?;
        assert_refused(sim.edit(|bodies| bodies.without(&[3])), &["no body has the id 3"]);
        assert_eq!((sim.steps(), sim.time(), sim.bodies().ids()), (steps, 1.0, vec![0, 2, 4]));
        let mut fresh = Simulation::new(sim.bodies().clone(), GRAVITY, rule())?;
        fresh.run_until(1.0)?;
        sim.run_until(2.0)?;
        CPU.check(&host(sim.bodies().positions()), &host(fresh.bodies().positions()));
    }
    Ok(())
}

fn bad_events() -> Outcome {
    let bodies = system([(1e-3, 1.0), (1e-3, 2.0)], 0.0, 1);
    let (none, start) = (Events::new(), build(&CPU, 1, &bodies)?);
    let with = |bodies: Bodies<Cpu>, events| {
        Simulation::new(bodies, GRAVITY, Leapfrog::new(0.1))?.with_events(events)
    };
    assert_refused(
        with(Bodies::figure_eight(CPU.on())?, none.stop_on_collision()),
        &["need a radius"],
    );
    assert_refused(with(start.clone(), none.remove_beyond(-1.0)), &["an escape is -1"]);
    assert_refused(with(start.clone(), none.stop_within(f64::NAN)), &["an approach is NaN"]);
    assert_refused(
        with(build(&CPU, 2, &bodies.repeat(2))?, none.merge_on_collision()),
        &["keep their size"],
    );
    assert_refused(start.clone().with_radii(CPU.vector(&[0.0, -1.0, 0.0])), &["body 1", "radii"]);
    let mut bonded =
        Simulation::new(start, Bonds::harmonic(&[[0, 1]], 1.0, 1.0), Leapfrog::new(0.1))?;
    assert_refused(bonded.edit(|bodies| bodies.without(&[0])), &["by their rows"]);
    assert_refused(bonded.edit(|_| Bodies::figure_eight(&CPU.device)), &["precision", "f32"]);
    assert_refused(bonded.with_events(none.remove_beyond(9.0)), &["by their rows"]);
    Ok(())
}
