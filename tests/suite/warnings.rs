//! Runs that have gone wrong say so, healthy ones do not, and f32 holds where it can.

use throng::Result;
use throng::prelude::*;
use throng::sim::{Coulomb, Field, Integrator, Langevin, LennardJones, Radau15, Warning, Yoshida4};

use crate::harness::{Outcome, Suite};
use crate::integrators::fixed_rules;
use crate::support::{DOUBLE, assert_close, assert_refused, host, settings};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]:
        a_blow_up_is_reported,
        an_unresolved_test_body_is_named,
        coarse_positions_are_reported,
        long_range_forces_in_a_box_are_reported,
        radau_runs_free_bodies_and_refuses_jumps
    );
    on_every_backend!(suite, f32_holds_outliers_and_tiny_masses);
    once!(suite, healthy_runs_are_silent);
}

fn warnings<B: ThrongBackend>(
    bodies: Bodies<B>,
    force: impl ForceLaw<B> + 'static,
    rule: impl Integrator<B> + 'static,
    until: f64,
) -> Result<Vec<Warning>> {
    let (force, rule): (Box<dyn ForceLaw<B>>, Box<dyn Integrator<B>>) =
        (Box::new(force), Box::new(rule));
    let mut sim = Simulation::new(bodies, force, rule)?;
    sim.run_until(until)?;
    sim.warnings()
}

fn a_blow_up_is_reported<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (law, rule) = (LennardJones::new().with_cutoff(2.5), Leapfrog::new(0.05));
    let mut sim =
        Simulation::new(Bodies::<B>::lj_fluid(256, Key::new(0), device)?, law.clone(), rule)?;
    assert_eq!(sim.warnings()?, []);
    let start = sim.energy()?;
    sim.run(3)?;
    let reported = |warning: &Warning| matches!(*warning, Warning::EnergyDrift { first, system: None, .. } if first == start);
    assert!(sim.warnings()?.iter().any(reported), "{:?}", sim.warnings()?);
    // What the energy was at the very start outlives a checkpoint.
    assert!(
        Simulation::<B, _, _>::resume(&sim.checkpoint()?, law, rule, device)?
            .warnings()?
            .iter()
            .any(reported)
    );

    // Of two systems, the second falls almost head-on.
    let x = Tensor::<B, 3>::from_data([[[-0.5, 0.0], [0.5, 0.0]]; 2], device);
    let v = Tensor::from_data([[[0.0, -0.7], [0.0, 0.7]], [[0.0, -0.02], [0.0, 0.02]]], device);
    let found = warnings(
        Bodies::ensemble(x, v, Tensor::ones([2, 2], device))?,
        Gravity::new(),
        Leapfrog::new(0.01),
        1.0,
    )?;
    assert!(matches!(found[..], [Warning::EnergyDrift { system: Some(1), .. }]), "{found:?}");
    Ok(())
}

/// A star, a planet, a comet with this `speed` across the line to the star, and asteroids on circles.
fn comet<B: ThrongBackend>(
    speed: f64,
    mass: f64,
    asteroids: usize,
    on: (&B::Device, Precision),
) -> Result<Bodies<B>> {
    let (mut x, mut v) =
        (vec![[0.0; 2], [5.0, 0.0], [1.0, 0.0]], vec![[0.0; 2], [0.0, 0.447], [0.0, speed]]);
    for (sin, cos) in (0..asteroids).map(|at| (at as f64).sin_cos()) {
        x.push([2.0 * cos, 2.0 * sin]);
        v.push([-sin, cos].map(|part| part * 0.5_f64.sqrt()));
    }
    Bodies::from_slices(&x, &v, &[&[1.0, 1e-3, mass][..], &vec![0.0; asteroids]].concat(), on)
}

fn an_unresolved_test_body_is_named<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let on = (device, Precision::F32);
    for (index, speed, mass, asteroids) in [
        (1, 0.05, 0.0, 0),
        (1, 0.1, 1e-15, 0),
        (1, 0.05, 0.0, 300),
        (1, 0.05, 1e-15, 200),
        (2, 0.05, 0.0, 0),
        (3, 0.02, 0.0, 0),
    ] {
        let found = warnings(
            comet::<B>(speed, mass, asteroids, on)?,
            Gravity::new(),
            fixed_rules(0.01).remove(index),
            5.0,
        )?;
        assert!(
            matches!(&found[..], [Warning::Unresolved { bodies, .. }] if bodies == &[2]),
            "rule {index}: {found:?}"
        );
        assert!(found[0].to_string().contains("body 2"));
    }
    // An eccentricity of 0.84, with the step that it needs.
    assert_eq!(
        warnings(comet::<B>(0.4, 0.0, 300, on)?, Gravity::new(), Leapfrog::new(0.002), 5.0)?,
        []
    );
    Ok(())
}

fn coarse_positions_are_reported<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let coarse = |found: &[Warning]| {
        found.iter().any(|warning| matches!(warning, Warning::CoarsePositions { .. }))
    };
    let merged = Bodies::<B>::from_slices(&[[1e8], [1e8 + 3.0]], &[[0.0]; 2], &[1.0; 2], device)?;
    let found = merged.warnings(&Gravity::new().with_softening(0.01))?;
    assert!(
        coarse(&found) && ["f32", "1.0e8"].iter().all(|word| found[0].to_string().contains(word)),
        "{found:?}"
    );

    // A binary of separation 1, alone or beside a body at the origin; and one whose steps are lost.
    for (offset, others, dt, warned) in
        [(1e5, 0, 1e-3, true), (1e5, 1, 1e-3, true), (100.0, 0, 1e-6, true), (10.0, 1, 1e-3, false)]
    {
        let (x, v) = (
            [[offset - 0.5, offset], [offset + 0.5, offset], [0.0; 2]],
            [[0.0, -0.7], [0.0, 0.7], [0.0; 2]],
        );
        let binary = Bodies::<B>::from_slices(
            &x[..2 + others],
            &v[..2 + others],
            &[1.0; 3][..2 + others],
            device,
        )?;
        assert_eq!(
            coarse(&warnings(binary, Gravity::new(), Leapfrog::new(dt), 100.0 * dt)?),
            warned,
            "at {offset}"
        );
    }
    Ok(())
}

fn long_range_forces_in_a_box_are_reported<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let open =
        Bodies::<B>::uniform(8, 3, Key::new(1), device)?.with_charges(Tensor::ones([8], device))?;
    let boxed = open.clone().with_box(&[2.0; 3])?;
    assert_eq!(boxed.warnings(&Gravity::new())?, [Warning::NearestImages]);
    assert_eq!(boxed.warnings(&(LennardJones::new(), Coulomb::new()))?, [Warning::NearestImages]);
    assert_eq!([open.warnings(&Gravity::new())?, boxed.warnings(&LennardJones::new())?], [[], []]);
    Ok(())
}

fn radau_runs_free_bodies_and_refuses_jumps<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let alone = Bodies::<B>::from_slices(&[[0.0]], &[[2.0]], &[1.0], device)?;
    let mut sim = Simulation::new(alone.clone(), Gravity::new(), Radau15::new(0.01))?;
    sim.run(600)?;
    assert_close(&host(sim.bodies().positions()), &[2.0 * sim.time()], 1e-6, "free flight");
    let tree = Gravity::new().with_method(Method::Tree { theta: 0.5 });
    assert_refused(Simulation::new(alone.clone(), tree, Radau15::new(0.01)), &["radau15", "tree"]);
    assert_refused(
        Simulation::new(alone, LennardJones::new().with_cutoff(2.5), Radau15::new(0.01)),
        &["radau15", "cutoff"],
    );
    Ok(())
}

fn f32_holds_outliers_and_tiny_masses<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        for method in [Method::Direct, Method::Tree { theta: 0.5 }] {
            let spread = setting.at_rest(&[[0.0], [0.01], [1e12]], &[1.0; 3])?;
            let got = host(Gravity::new().with_method(method).accelerations(&spread)?);
            setting.check(&got[..2], &[1e4, -1e4]);
            setting.check(&got[2..], &[-2e-24]);

            let unequal = setting.at_rest(&[[0.0], [1.5e11]], &[2e30, 1e-17])?;
            let energies =
                Gravity::new().with_constant(6.674e-11).with_method(method).energies(&unequal)?;
            setting.check(&energies, &[-0.5 * 6.674e-11 * 2e30 * 1e-17 / 1.5e11; 2]);
        }
    }
    Ok(())
}

fn healthy_runs_are_silent() -> Outcome {
    for precision in [Precision::F32, Precision::F64] {
        let (on, key, soft) = ((DOUBLE.0, precision), Key::new(0), |softening| {
            Gravity::new().with_softening(softening)
        });
        let (fluid, law) =
            (Bodies::<Cpu>::lj_fluid(500, key, on)?, LennardJones::new().with_cutoff(2.5));
        let at_rest = Bodies::<Cpu>::uniform(100, 3, key, on)?.join(&Bodies::from_slices(
            &[[0.0; 3]],
            &[[0.0; 3]],
            &[0.0],
            on,
        )?)?;
        let found = [
            warnings(Bodies::<Cpu>::plummer(1000, key, on)?, soft(0.05), Leapfrog::new(0.01), 1.0)?,
            warnings(
                Bodies::<Cpu>::galaxy_collision(1000, key, on)?,
                soft(0.1),
                Leapfrog::new(0.01),
                12.0,
            )?,
            warnings(Bodies::<Cpu>::figure_eight(on)?, Gravity::new(), Leapfrog::new(0.01), 20.0)?,
            warnings(Bodies::<Cpu>::solar_system(on)?, Gravity::new(), Leapfrog::new(0.005), 20.0)?,
            warnings(Bodies::<Cpu>::solar_system(on)?, Gravity::new(), Yoshida4::new(0.005), 20.0)?,
            warnings(Bodies::<Cpu>::solar_system(on)?, Gravity::new(), Radau15::new(0.01), 2.0)?,
            warnings(at_rest.clone(), soft(0.1), Leapfrog::new(0.01), 3.0)?,
            warnings(fluid.clone(), law.clone(), Leapfrog::new(0.005), 1.0)?,
            // Neither a bath nor drag is meant to keep the energy.
            warnings(fluid, law, Langevin::new(0.005, 3.0, key), 1.0)?,
            warnings(at_rest, (soft(0.1), Field::from_state(|_, v| -v)), Leapfrog::new(0.01), 3.0)?,
        ];
        assert!(found.iter().all(Vec::is_empty), "{precision}: {found:?}");
    }
    Ok(())
}
