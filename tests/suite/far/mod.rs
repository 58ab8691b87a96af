//! The multipole method against direct sums, and trees that stay on the device.

mod formulas;
mod inputs;

use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{Coulomb, LennardJones, Radau15};

use crate::harness::{Outcome, Suite};
use crate::support::{DOUBLE, Setting, assert_close, assert_refused, count, fused, host, settings};
use inputs::{Input, own_errors};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]: awkward_inputs_have_the_accuracy_asked_for, softenings_and_test_bodies);
    on_backends!(suite, [wgpu, cuda]: a_tree_stays_on_the_device);
    once!(
        suite,
        every_accuracy_is_met,
        threads_do_not_change_the_bits,
        the_worst_body_is_named,
        bad_settings
    );
    formulas::register(suite);
}

/// The accelerations and the energies of `input` by `method`, against those of a plain double loop.
fn errors<B: ThrongBackend>(
    setting: &Setting<B>,
    input: &Input,
    method: Method,
) -> throng::Result<[f64; 2]> {
    let ones = vec![1.0; input.weights.len()];
    let mut bodies = setting
        .at_rest(&input.positions, if input.is_charged() { &ones } else { &input.weights })?;
    if !input.softenings.is_empty() {
        bodies = bodies.with_softenings(setting.vector(&input.softenings))?;
    }
    let law: Box<dyn ForceLaw<B>> = if input.is_charged() {
        bodies = bodies.with_charges(setting.vector(&input.weights))?;
        Box::new(Coulomb::new().with_softening(input.softening).with_method(method))
    } else {
        Box::new(Gravity::new().with_softening(input.softening).with_method(method))
    };
    Ok(input.errors(&host(law.accelerations(&bodies)?), &law.energies(&bodies)?))
}

fn awkward_inputs_have_the_accuracy_asked_for<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        let all = inputs::awkward();
        let (narrow, wide): (Vec<_>, Vec<_>) = all.iter().partition(|input| input.fits_f32());
        for input in [setting.share(narrow), setting.pick(Vec::new(), wide)].concat() {
            for &accuracy in setting.pick(&[1e-3][..], &[1e-3, 1e-6]) {
                let found = errors(&setting, input, Method::multipole(accuracy))?;
                let context =
                    format!("{}, {}, {accuracy:e}: {found:?}", input.name, setting.precision);
                assert!(found.iter().all(|&error| error <= accuracy), "{context}");
                assert!(
                    accuracy < 1e-3 || found[0].max(found[1]) > setting.pick(1e-6, 1e-9),
                    "no cell was used in {context}"
                );
            }
        }
    }
    Ok(())
}

fn softenings_and_test_bodies<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let mut input = inputs::plummer("two kinds", 4000);
    input.weights.iter_mut().step_by(3).for_each(|mass| *mass = 0.0);
    input.softenings = (0..4000).map(|body| [0.015625, 0.25][body % 2]).collect();
    for setting in settings::<B>(device) {
        let found = errors(&setting, &input, Method::multipole(1e-3))?;
        assert!(found.iter().all(|&error| error <= 1e-3), "{found:?}");
        let bodies = setting.at_rest(&input.positions[..500], &input.weights[..500])?;
        let bodies = bodies.with_softenings(setting.vector(&input.softenings[..500]))?;
        let [got, want] = [Method::multipole(1e-4), Method::Direct]
            .map(|method| Gravity::new().with_method(method).virial(&bodies));
        setting.check_to(&[got?], &[want?], 1e-4);
    }
    Ok(())
}

fn a_tree_stays_on_the_device<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // More than a thousand bodies need a second tier of counts.
    let bodies = Bodies::<B>::plummer(1100, Key::new(1), device)?;
    for method in [Method::Tree { theta: 0.8 }, Method::multipole(1e-2)] {
        let law = Gravity::new().with_softening(0.05).with_method(method);
        assert!(host(law.accelerations(&bodies)?) == host(law.accelerations(&bodies)?));
        let mut sim = Simulation::new(bodies.clone(), law, Leapfrog::new(1e-3))?;
        let before = sim.energy()?;
        sim.run(10)?;
        let profiler = Profiler::start();
        sim.run(20)?;
        let profile = profiler.finish();
        let bytes: u64 = profile.entries().iter().map(|entry| entry.bytes).sum();
        // One copy of the positions alone would be 13 kB.
        assert!(
            count(&profile, Activity::Transfer, "read") <= 2 * 20 && bytes <= 20 * 1000,
            "{profile}"
        );
        assert!(count(&profile, Activity::Kernel, "tree: walk") >= 20, "{profile}");
        assert!((sim.energy()? / before - 1.0).abs() < 1e-3);
    }
    // The second body is soon too far off for the scales that the run starts with.
    let (x, v) = ([[0.0], [1.0]], [[0.0], [2e18]]);
    let (bodies_apart, law) = (
        Bodies::<B>::from_slices(&x, &v, &[1.0, 1e20], device)?,
        Gravity::new().with_method(Method::Tree { theta: 0.5 }),
    );
    let mut sim = Simulation::new(bodies_apart, law, Leapfrog::new(1.0))?;
    sim.run(2)?;
    assert_close(&host(sim.bodies().velocities())[..1], &[1e-16 + 1e-16 / 9.0], 1e-5, "far out");
    let lost = Pairs::within(bodies.positions().slice_fill([3..4, 1..2], f64::NAN))?;
    for method in [Method::Tree { theta: 0.8 }, Method::multipole(1e-2)] {
        let sum = |pairs: Pairs<B>, weights| {
            pairs.with_method(method).map_fn(|r2| r2).weighted_sum(weights)
        };
        assert_refused(sum(lost.clone(), bodies.mass_column()), &[" 3 is not finite"]);
        let weights = bodies.mass_column().slice_fill([5..6, 0..1], f64::NAN);
        assert_refused(sum(bodies.pairs()?, weights), &["weight", "source 5"]);
    }
    Ok(())
}

fn every_accuracy_is_met() -> Outcome {
    let (input, setting) =
        (inputs::plummer("plummer", 30_000), settings::<Cpu>(DOUBLE.0).remove(2));
    let bodies = setting.at_rest(&input.positions, &input.weights)?;
    for accuracy in [1e-2, 1e-4, 1e-5, 1e-7, 1e-9] {
        let law = Gravity::new().with_method(Method::multipole(accuracy));
        let accelerations = host(law.accelerations(&bodies)?);
        let found = input.errors(&accelerations, &law.energies(&bodies)?);
        assert!(
            found.iter().all(|error| (1e-3 * accuracy..=accuracy).contains(error)),
            "{accuracy:e}: {found:?}"
        );
        let forces = || {
            accelerations
                .chunks(3)
                .zip(&input.weights)
                .map(|(a, m)| [0, 1, 2].map(|axis| m * a[axis]))
        };
        let sizes: f64 = forces().map(|force| force.into_iter().fold(0.0, f64::hypot)).sum();
        let net = (0..3).map(|axis| forces().map(|force| force[axis]).sum()).fold(0.0, f64::hypot);
        assert!(net <= accuracy * sizes, "momentum changes by {:e}", net / sizes);
    }
    Ok(())
}

fn threads_do_not_change_the_bits() -> Outcome {
    let bodies = Bodies::<Cpu>::plummer(40_000, Key::new(6), &Default::default())?;
    let law = Gravity::new().with_method(Method::multipole(1e-3));
    let with = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool");
        pool.install(|| law.accelerations(&bodies).map(host))
    };
    assert!(with(1)? == with(5)?);
    Ok(())
}

fn the_worst_body_is_named() -> Outcome {
    // A heavy body in the middle feels almost no force.
    let mut input = inputs::plummer("a nucleus", 3000);
    let mirrored: Vec<_> =
        input.positions[..1500].iter().map(|x| x.map(|x| -x * (1.0 + 1e-6))).collect();
    input.positions.splice(1500.., mirrored.into_iter().chain([[0.0; 3]]));
    input.weights = [vec![1.0; 3000], vec![50.0]].concat();
    let bodies = settings::<Cpu>(DOUBLE.0)[2].at_rest(&input.positions, &input.weights)?;
    let law = Gravity::new().with_method(Method::Tree { theta: 0.7 });
    let [got, want] = [law, Gravity::new()].map(|law| law.accelerations(&bodies).map(host));
    let errors = own_errors(&got?, &want?, 3, 0.0);
    let few = law.sampled_errors(&bodies, 10, Key::new(1))?;
    assert_eq!(few.worst_body, 3000);
    assert!(few.worst > few.rms && few.overall == law.sampled_error(&bodies, 10, Key::new(1))?);
    let all = law.sampled_errors(&bodies, 4000, Key::new(1))?;
    assert_close(
        &[few.worst, all.rms],
        &[errors[3000], inputs::root_mean_square(&errors)],
        1e-6,
        "errors",
    );
    Ok(())
}

fn bad_settings() -> Outcome {
    let bodies = Bodies::<Cpu>::plummer(20, Key::new(1), DOUBLE)?;
    let by = |accuracy| Gravity::new().with_method(Method::multipole(accuracy));
    for accuracy in [0.0, 1e-13, 0.5, f64::NAN] {
        assert_refused(by(accuracy).accelerations(&bodies), &["accuracy", "1e-12 to 0.1"]);
    }
    let single = Bodies::<Cpu>::plummer(20, Key::new(1), DOUBLE.0)?;
    assert_refused(by(1e-7).accelerations(&single), &["f32", "use f64"]);
    assert_refused(by(1e-3).energies(&bodies.clone().with_box(&[9.0; 3])?), &["open space"]);
    assert_refused(Simulation::new(bodies.clone(), by(1e-9), Radau15::new(0.1)), &["multipoles"]);
    assert_refused(
        LennardJones::new().with_method(Method::multipole(1e-3)).energies(&bodies),
        &["no multipoles"],
    );
    let mut input = inputs::plummer("twins", 500);
    input.positions[7] = input.positions[2];
    let twins = settings::<Cpu>(DOUBLE.0)[2].at_rest(&input.positions, &input.weights)?;
    assert_refused(by(1e-3).accelerations(&twins), &["bodies 2 and 7"]);
    // Checkpoints hold this.
    assert_eq!(Method::multipole(1e-6).to_string(), "multipole, accuracy 1e-6");
    Ok(())
}
