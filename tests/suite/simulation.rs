//! Whole simulations against published results and conservation laws.

use std::f64::consts::PI;

use throng::prelude::*;
use throng::sim::{Coulomb, Integrator, LennardJones, Potential, SymplecticEuler, Yoshida4};
use throng::{BackendKind, Error};

use crate::harness::{Outcome, Suite};
use crate::support::{assert_close, assert_refused, fixture, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(
        suite,
        paths_agree_and_time_reverses,
        a_blow_up_keeps_the_last_good_state,
        ensembles_match_single_systems
    );
    on_backends!(suite, [ndarray, flex]: whole_steps_give_the_bits_of_tensor_steps);
    once!(
        suite,
        jovian_planets,
        figure_eight,
        plummer_is_in_henon_units,
        frames_and_bad_settings,
        devices
    );
}

/// The simulation takes a step as one job where it can; an integrator alone always uses tensors.
fn whole_steps_give_the_bits_of_tensor_steps<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device).into_iter().filter(|setting| !setting.generic) {
        // The last bodies fly so fast that f32 has to rescale them from the second step on.
        for (systems, n, speed) in [(1, 5, 1.0), (1, 600, 1.0), (2100, 3, 1.0), (1, 5, 2e5)] {
            let rows = |seed| setting.tensor(&numbers(systems * n * 3, seed), [systems, n, 3]);
            let each = |seed| setting.tensor(&numbers(systems * n, seed), [systems * n]);
            let masses = (each(3) + 2.0).reshape([systems, n]);
            let start =
                Bodies::ensemble(rows(1) * 9.0, rows(2) * speed, masses)?.with_charges(each(4))?;
            let laws = || -> [Box<dyn ForceLaw<B>>; 4] {
                [
                    Box::new(Gravity::new().with_constant(0.3).with_softening(0.1)),
                    Box::new(Coulomb::new().with_softening(0.1)),
                    Box::new(LennardJones::new().with_parameters(0.1, 0.7).with_cutoff(8.0)),
                    Box::new(Potential::new(throng::formula::Cauchy, [0.5])),
                ]
            };
            let rules = || -> [Box<dyn Integrator<B>>; 3] {
                [
                    Box::new(Leapfrog::new(1e-3)),
                    Box::new(SymplecticEuler::new(1e-3)),
                    Box::new(Yoshida4::new(1e-3)),
                ]
            };
            for index in 0..3 {
                for law in laws() {
                    let mut rule = rules().into_iter().nth(index).expect("there are three");
                    let want = (0..3).try_fold(start.clone(), |bodies, _| {
                        rule.step(&bodies, &law, 1e-3).map(|next| next.0)
                    })?;
                    let mut sim = Simulation::new(start.clone(), law, rule)?;
                    sim.run(3)?;
                    assert!(
                        sim.bodies().to_vecs()? == want.to_vecs()?,
                        "{systems} of {n}, rule {index}"
                    );
                }
            }
        }
    }
    Ok(())
}

fn jovian_planets() -> Outcome {
    let mut sim =
        Simulation::new(fixture("jovian-planets")?, Gravity::new(), SymplecticEuler::new(0.01))?;
    assert!((sim.energy()? + 0.169075164).abs() < 5e-10);
    sim.run(1000)?;
    assert!((sim.energy()? + 0.169087605).abs() < 5e-10);
    Ok(())
}

fn figure_eight() -> Outcome {
    let start = fixture("figure-eight")?;
    let mut sim = Simulation::new(start.clone(), Gravity::new(), Leapfrog::new(4e-5))?;
    assert!((sim.energy()? + 1.287141992).abs() < 5e-10);
    sim.run_until(6.32591398)?;
    assert_eq!(sim.time(), 6.32591398);
    assert!(host(sim.bodies().positions() - start.positions()).iter().all(|gap| gap.abs() < 1e-7));
    Ok(())
}

fn plummer_is_in_henon_units() -> Outcome {
    let bodies =
        Bodies::<Cpu>::plummer(20_000, Key::new(5), (&Default::default(), Precision::F64))?;
    let (kinetic, potential) =
        (bodies.kinetic_energy()?, Gravity::new().energies(&bodies)?.iter().sum::<f64>());
    assert!(
        (kinetic + potential + 0.25).abs() < 0.01 && (2.0 * kinetic / potential + 1.0).abs() < 0.02
    );
    let mut radii: Vec<f64> =
        host(bodies.positions()).chunks(3).map(|x| x[0].hypot(x[1]).hypot(x[2])).collect();
    radii.sort_by(f64::total_cmp);
    assert!((radii[10_000] - 0.76857).abs() < 0.02);
    assert!(bodies.momentum()?.iter().all(|p| p.abs() < 1e-14));

    let spinning = Bodies::<Cpu>::from_slices(
        &[[1.0, 2.0, 3.0]],
        &[[4.0, 5.0, 7.0]],
        &[2.0],
        &Default::default(),
    )?;
    assert_eq!(
        (spinning.angular_momentum()?, spinning.momentum()?),
        (vec![-2.0, 10.0, -6.0], vec![8.0, 10.0, 14.0])
    );
    Ok(())
}

fn paths_agree_and_time_reverses<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let gravity = Gravity::new().with_softening(0.1);
    for both in settings::<B>(device).chunks(2) {
        let mut ends = Vec::new();
        for setting in both {
            let start = setting.bodies(Bodies::plummer(50, Key::new(6), setting.on()))?;
            let mut sim = Simulation::new(start.clone(), gravity, Leapfrog::new(PI / 1000.0))?;
            let energy = sim.energy()?;
            sim.run(20)?;
            assert_eq!(sim.bodies().path(), start.path());
            setting.check_to(&[sim.energy()?], &[energy], 1e-5);
            setting.check(&sim.bodies().angular_momentum()?, &start.angular_momentum()?);
            ends.push(host(sim.bodies().velocities()));
            let mut back =
                Simulation::new(sim.bodies().clone(), gravity, Leapfrog::new(-PI / 1000.0))?;
            back.run(20)?;
            setting.check(&host(back.bodies().positions()), &host(start.positions()));
        }
        both[0].check(&ends[0], &ends[1]);
    }
    Ok(())
}

fn a_blow_up_keeps_the_last_good_state<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // Too light to deflect each other, bodies 1 and 2 meet after three steps.
    let bodies = Bodies::<B>::from_slices(
        &[[9.0], [-3.0], [3.0]],
        &[[0.0], [1.0], [-1.0]],
        &[1e-20; 3],
        device,
    )?;
    let mut sim = Simulation::new(bodies, Gravity::new(), SymplecticEuler::new(1.0))?;
    let error = sim.run(10).unwrap_err();
    assert!(matches!(error, Error::NonFiniteBody { body: 1, step: Some(4), .. }), "{error}");
    assert_refused::<()>(Err(error), &["step 4", "time 3", "bodies 1 and 2"]);
    assert_eq!((sim.steps(), host(sim.bodies().positions())), (3, vec![9.0, 0.0, 0.0]));

    let fast = Bodies::<B>::from_slices(&[[0.0], [1.0]], &[[0.0], [2e38]], &[0.0; 2], device)?;
    let mut sim = Simulation::new(fast, Gravity::new(), Leapfrog::new(1.0))?;
    assert_refused(sim.run(10), &["step 2", "position of body 1"]);
    Ok(())
}

fn ensembles_match_single_systems<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let shape @ [systems, n, d] = [300, 3, 2];
        let [x, v] = [1, 2].map(|seed| numbers(systems * n * d, seed));
        let masses: Vec<f64> = numbers(systems * n, 3).iter().map(|mass| mass.abs()).collect();
        let run = |bodies| {
            let mut sim = Simulation::new(
                setting.bodies(bodies)?,
                Gravity::new().with_softening(0.2),
                Leapfrog::new(0.01),
            )?;
            sim.run(3)?;
            Ok::<_, throng::Error>((host(sim.bodies().velocities()), sim.system_energies()?))
        };
        let all = run(Bodies::ensemble(
            setting.tensor(&x, shape),
            setting.tensor(&v, shape),
            setting.tensor(&masses, [systems, n]),
        ))?;
        for system in [0, 129, 299] {
            let [x, v] =
                [&x, &v].map(|values| setting.tensor(&values[system * n * d..][..n * d], [n, d]));
            let one = run(Bodies::new(x, v, setting.tensor(&masses[system * n..][..n], [n])))?;
            setting.check(&all.0[system * n * d..][..n * d], &one.0);
            setting.check(&all.1[system..=system], &one.1);
        }
    }
    Ok(())
}

fn frames_and_bad_settings() -> Outcome {
    let device = Default::default();
    let bodies = Bodies::<Cpu>::from_slices(&[[0.0]], &[[2.0]], &[1.0], &device)?;
    let mut sim = Simulation::new(bodies.clone(), Gravity::new(), Leapfrog::new(0.25))?;
    let frames = sim.frames(2).take(3).collect::<Result<Vec<_>, _>>()?;
    assert_eq!(
        frames.iter().map(|frame| (frame.step, frame.time)).collect::<Vec<_>>(),
        [(0, 0.0), (2, 0.5), (4, 1.0)]
    );
    assert_close(&host(frames[2].bodies.positions()), &[2.0], 0.0, "free flight");
    assert_refused(sim.run_until(0.5), &["never lead"]);
    assert_refused(sim.frames(0).next().expect("an error"), &["at least 1"]);
    assert_refused(
        Simulation::new(bodies.clone(), Gravity::new(), Leapfrog::new(0.0)),
        &["time step"],
    );
    assert_refused(
        Bodies::<Cpu>::from_slices(&[[0.0]; 2], &[[0.0]], &[1.0; 2], &device),
        &["[2, 1]", "[1, 1]"],
    );
    assert_refused(Bodies::<Cpu>::plummer(usize::MAX / 2, Key::new(0), &device), &["memory"]);
    let wide = Tensor::zeros([1], (&device, Precision::F64.dtype()));
    assert_refused(
        Bodies::new(bodies.positions(), bodies.velocities(), wide),
        &["masses", "f64", "f32"],
    );
    Ok(())
}

fn devices() -> Outcome {
    assert!(!Choice::best()?.is_software(), "the CPU outranks a software adapter");
    assert_refused("metal".parse::<BackendKind>(), &["metal", "wgpu"]);
    // Not CUDA, which the library may have without this suite.
    if !cfg!(feature = "wgpu") {
        assert_refused(Choice::of(BackendKind::Wgpu), &["--features wgpu"]);
    }
    Ok(())
}
