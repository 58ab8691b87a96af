//! Orbital elements, lattices and presets.

use std::f64::consts::{PI, TAU};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use throng::prelude::*;
use throng::sim::{Lattice, LennardJones, Orbit, Radau15};

use crate::harness::{Outcome, Suite};
use crate::support::{DOUBLE, assert_close, assert_refused, distance2, fixture, host};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        elements_match_rebound,
        elements_round_trip,
        mean_anomaly_follows_the_clock,
        lattices,
        presets
    );
}

fn elements_match_rebound() -> Outcome {
    for (orbit, want) in [
        (
            [1.5, 0.3, 0.4, 1.1, 2.2, 0.7],
            [
                -0.7070208268693894,
                -0.8497512260380194,
                0.10343987197246395,
                1.07243625947039,
                -1.3472938277626778,
                -0.6624706112436679,
            ],
        ),
        (
            [-2.0, 1.6, 2.5, 4.0, 0.3, -1.0],
            [
                -0.18296832274392238,
                -1.5331341640338494,
                -0.6451676618918462,
                -1.4733408568917379,
                1.0504493426428871,
                1.3458708907142607,
            ],
        ),
    ] {
        assert_close(elements(orbit).to_cartesian(3.0)?.as_flattened(), &want, 1e-14, "the state");
    }
    assert_refused(elements([1.0, 1.5, 0.0, 0.0, 0.0, 0.0]).to_cartesian(1.0), &["hyperbola"]);
    assert_refused(
        Orbit::from_cartesian([1.0, 0.0, 0.0], [2.0, 0.0, 0.0], 1.0),
        &["straight line"],
    );
    Ok(())
}

fn elements(
    [
        semi_major_axis,
        eccentricity,
        inclination,
        ascending_node,
        argument_of_periapsis,
        true_anomaly,
    ]: [f64; 6],
) -> Orbit {
    Orbit {
        semi_major_axis,
        eccentricity,
        inclination,
        ascending_node,
        argument_of_periapsis,
        true_anomaly,
    }
}

fn elements_round_trip() -> Outcome {
    let eccentricity = prop_oneof![Just(0.0), 0.0..0.95, 1.05..4.0];
    let inclination = prop_oneof![Just(0.0), Just(PI), 0.0..PI];
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    Ok(runner.run(
        &(eccentricity, inclination, 0.0..TAU, 0.0..TAU, -1.5..1.5),
        |(e, i, node, periapsis, anomaly)| {
            let orbit =
                elements([if e < 1.0 { 2.0 } else { -2.0 }, e, i, node, periapsis, anomaly]);
            let [position, velocity] = orbit.to_cartesian(5.0)?;
            let back = Orbit::from_cartesian(position, velocity, 5.0)?;
            prop_assert!(
                distance2(
                    &[back.semi_major_axis, back.eccentricity, back.inclination],
                    &[orbit.semi_major_axis, e, i]
                ) < 1e-24
            );
            assert_close(
                back.to_cartesian(5.0)?.as_flattened(),
                [position, velocity].as_flattened(),
                1e-12,
                "the state",
            );
            Ok(())
        },
    )?)
}

fn mean_anomaly_follows_the_clock() -> Outcome {
    for orbit in
        [elements([1.0, 0.9, 0.3, 1.0, 2.0, 0.0]), elements([-1.0, 1.5, 0.3, 1.0, 2.0, 0.0])]
    {
        let [position, velocity] = orbit.to_cartesian(1.0)?;
        let bodies = Bodies::<Cpu>::from_slices(
            &[[0.0; 3], position],
            &[[0.0; 3], velocity],
            &[1.0, 0.0],
            DOUBLE,
        )?;
        let mut sim = Simulation::new(bodies, Gravity::new(), Radau15::new(0.01))?;
        sim.run_until(10.0)?;
        assert_close(
            &host(sim.bodies().positions())[3..],
            &orbit.with_mean_anomaly(10.0).to_cartesian(1.0)?[0],
            1e-12,
            "the place",
        );
    }
    assert_eq!(elements([4.0, 0.0, 0.0, 0.0, 0.0, 0.0]).period(4.0), Some(4.0 * TAU));
    Ok(())
}

fn lattices() -> Outcome {
    // Each lattice's number of nearest neighbours, and their distance at density 1.
    let known = [
        (Lattice::Square, 36, 4.0, 1.0),
        (Lattice::Cubic, 64, 6.0, 1.0),
        (Lattice::BodyCentred, 128, 8.0, 1.0911),
        (Lattice::FaceCentred, 108, 12.0, 1.1225),
    ];
    for (lattice, n, neighbours, distance) in known {
        let atoms = Bodies::<Cpu>::lattice(lattice, n, 1.0, 0.7, Key::new(1), DOUBLE)?;
        for (cutoff, count) in [(distance - 1e-3, 0.0), (distance + 1e-3, neighbours)] {
            assert_eq!(
                host(atoms.pairs()?.map_fn(|r2| r2 * 0.0 + 1.0).with_cutoff(cutoff).sum()?),
                vec![count; n]
            );
        }
        assert_close(
            &[atoms.temperature()?],
            &[0.7 * (n - 1) as f64 / n as f64],
            1e-14,
            "the temperature",
        );
        assert!(atoms.momentum()?.iter().all(|p| p.abs() < 1e-13));
    }
    // What LAMMPS prints at step 0 of its melt.
    let melt = Simulation::new(
        Bodies::<Cpu>::lj_fluid(4000, Key::new(1), DOUBLE)?,
        LennardJones::new().with_cutoff(2.5),
        Leapfrog::new(0.005),
    )?;
    assert!(((melt.energy()? - melt.bodies().kinetic_energy()?) / 4000.0 + 6.7733681).abs() < 1e-7);
    assert_eq!(Bodies::<Cpu>::lj_fluid(300, Key::new(1), DOUBLE)?.len(), 300);
    Ok(())
}

fn presets() -> Outcome {
    assert_eq!(
        Bodies::<Cpu>::figure_eight(DOUBLE)?.to_vecs()?,
        fixture("figure-eight")?.to_vecs()?
    );

    // On 1 January 2000 the Earth was 0.9833 au from the Sun, at the longitude 100.4°.
    let planets = Bodies::<Cpu>::solar_system(DOUBLE)?;
    let x = host(planets.positions());
    let earth = [x[9] - x[0], x[10] - x[1]];
    assert_close(
        &[earth[0].hypot(earth[1]) * 100.0, earth[1].atan2(earth[0]).to_degrees()],
        &[98.33, 100.4],
        3e-4,
        "the Earth",
    );
    assert!(
        planets.names().is_some_and(|names| names[3] == "Earth")
            && planets.momentum()?.iter().all(|p| p.abs() < 1e-15)
    );

    let disc = Bodies::<Cpu>::disc(200, 0.0, 0.1, Key::new(1), DOUBLE)?;
    let mut sim =
        Simulation::new(disc.clone(), Gravity::new().with_softening(0.1), Leapfrog::new(0.001))?;
    sim.run(500)?;
    let radii =
        |bodies: &Bodies<Cpu>| host((bodies.positions() * bodies.positions()).sum_dim(1).sqrt());
    assert_close(&radii(sim.bodies()), &radii(&disc), 1e-3, "circular orbits");

    let moved = Bodies::<Cpu>::from_slices(&[[0.0], [4.0]], &[[1.0], [5.0]], &[3.0, 1.0], DOUBLE)?;
    assert_eq!(
        moved.centred()?.shifted(&[10.0], &[0.0])?.to_vecs()?[..2],
        [[9.0, 13.0], [-1.0, 3.0]]
    );
    assert_refused(
        Bodies::<Cpu>::from_slices(&[[0.0]], &[[0.0]], &[0.0], DOUBLE)?.centred(),
        &["total mass"],
    );
    Ok(())
}
