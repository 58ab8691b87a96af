//! Ewald sums against published values, and against Ewald's own sum in f64.

mod reference;
mod runs;

use reference::System;
use throng::ExecutionPath;
use throng::prelude::*;
use throng::sim::Ewald;

use crate::harness::{Outcome, Suite};
use crate::support::{
    Setting, assert_close, assert_refused, fused, fused_path, host, numbers, settings,
};

const WATER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/cases/outside/nist-spce-1.xyz");

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, fusion, cuda]: rock_salt_and_a_net_charge);
    on_backends!(suite, [ndarray, wgpu, cuda]: the_error_is_reached, exclusions_and_softening, gravity_with_test_bodies, physical_units);
    once!(suite, random_boxes_reach_their_error, bad_settings);
    #[cfg(feature = "autodiff")]
    once!(suite, gradients_are_refused);
    suite.add_with_file("ewald::nist_water::ndarray", WATER, || {
        nist_water::<Cpu>(&Default::default())
    });
    #[cfg(feature = "wgpu")]
    if std::path::Path::new(WATER).exists() {
        on_backends!(suite, [wgpu]: nist_water);
    }
    runs::register(suite);
}

fn double() -> Setting<Cpu> {
    Setting { device: Default::default(), precision: Precision::F64, generic: false }
}

/// Charges ±1 on a lattice of spacing 1, with each coordinate moved by up to `jitter`.
fn salt(cells: [usize; 3], jitter: f64) -> System {
    let sites: Vec<_> = (0..cells.iter().product())
        .map(|at: usize| [at / (cells[1] * cells[2]), at / cells[2] % cells[1], at % cells[2]])
        .collect();
    let moves = numbers(3 * sites.len(), 1);
    let place =
        |(site, by): (&[usize; 3], &[f64])| [0, 1, 2].map(|a| site[a] as f64 + jitter * by[a]);
    let positions: Vec<_> = sites.iter().zip(moves.chunks(3)).map(place).collect();
    let charges: Vec<_> =
        sites.iter().map(|site| [1.0, -1.0][site.iter().sum::<usize>() % 2]).collect();
    System::new(&positions, &charges, cells.map(|count| count as f64))
}

/// Charges from −1 to 1, up to `spread` sides from the origin along each axis.
fn scattered(n: usize, sides: [f64; 3], spread: [f64; 3], seed: u64) -> System {
    let place = |row: &[f64]| [0, 1, 2].map(|a| row[a] * spread[a] * sides[a]);
    let positions: Vec<_> = numbers(3 * n, seed).chunks(3).map(place).collect();
    System::new(&positions, &numbers(n, seed + 1), sides)
}

/// Checks the forces and the energies of the charges of `system`, at each of these `errors`.
fn check<B: ThrongBackend>(
    setting: &Setting<B>,
    system: &System,
    errors: &[f64],
    name: &str,
) -> Outcome {
    let (want, n) = (system.sums(), system.charges.len());
    let masses: Vec<_> = (0..n).map(|body| [1.0, 2.0, 0.5][body % 3]).collect();
    let bodies = system.bodies(setting, &masses)?;
    for &error in errors {
        let law = Ewald::coulomb(error)
            .with_constant(2.0)
            .with_softening(system.softening)
            .with_exclusions(&system.exclusions);
        let accelerations = host(law.accelerations(&bodies)?);
        let both = |at: usize| {
            (0.5 * accelerations[at] * masses[at / 3], want.fields[at] * system.charges[at / 3])
        };
        let (got, forces): (Vec<_>, Vec<_>) = (0..3 * n).map(both).unzip();
        let context = format!("{name} at {error:e} in {}", setting.precision);
        assert_close(&got, &forces, error, &context);
        let energies: Vec<_> = law.energies(&bodies)?.iter().map(|share| 0.5 * share).collect();
        assert_close(&energies, &want.energies, error, &format!("the energies of {context}"));
    }
    Ok(())
}

fn rock_salt_and_a_net_charge<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (error, lone) =
            (setting.pick(1e-5, 1e-10), System::new(&[[0.3, -0.2, 7.1]], &[1.0], [1.0; 3]));
        for (system, want) in [(salt([4; 3], 0.0), -0.873_782_297), (lone, -1.418_648_740)] {
            let (law, bodies) =
                (Ewald::coulomb(error), system.bodies(&setting, &vec![1.0; system.charges.len()])?);
            let each = law.energies(&bodies)?;
            assert!(
                each.iter().all(|got| (got - want).abs() < error + 5e-10),
                "{each:?} for {want}"
            );
            assert!((law.virial(&bodies)? / each.len() as f64 - want).abs() < error + 5e-10);
            let forces = host(law.accelerations(&bodies)?);
            assert!(forces.iter().all(|force| force.abs() < error), "{forces:?}");
        }
    }
    Ok(())
}

fn nist_water<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let text = std::fs::read_to_string(WATER)?;
    let atom =
        |line: &str| [1, 2, 3].map(|at| line.split_whitespace().nth(at).unwrap().parse().unwrap());
    let positions: Vec<_> = text.lines().skip(2).take(300).map(atom).collect();
    let exclusions =
        (0..100).flat_map(|at| [[0, 1], [0, 2], [1, 2]].map(|pair| pair.map(|atom| 3 * at + atom)));
    let charges = [-0.8476, 0.4238, 0.4238].repeat(100);
    let rounded =
        System { exclusions: exclusions.collect(), ..System::new(&positions, &charges, [20.0; 3]) };
    let system = System { positions, charges, ..rounded.clone() };
    for setting in fused::<B>(device) {
        let law = Ewald::coulomb(setting.pick(1e-5, 1e-10)).with_exclusions(&system.exclusions);
        let energy: f64 = law.energies(&system.bodies(&setting, &[1.0; 300])?)?.iter().sum();
        assert!((energy + 3.514_744_86).abs() < setting.pick(3.5e-5, 1e-8), "{energy}");
        check(&setting, &rounded, &[1e-3, 1e-4, setting.pick(1e-5, 1e-8)], "water")?;
    }
    Ok(())
}

fn the_error_is_reached<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let systems = [
        ("a warm crystal", salt([6, 4, 8], 0.3)),
        ("a gas", scattered(200, [5.0; 3], [1.5; 3], 2)),
        ("a long box", scattered(60, [1.0, 1.5, 11.0], [0.5; 3], 4)),
        ("a sheet", scattered(100, [7.0, 6.0, 3.0], [0.5, 0.0, 0.5], 6)),
        ("a clump", scattered(150, [4.0; 3], [0.05; 3], 8)),
        ("two bodies", System::new(&[[0.1, 0.2, 0.3], [0.5, 0.0, 0.9]], &[1.0, -1.0], [2.0; 3])),
    ];
    for setting in fused::<B>(device) {
        let errors = setting.pick(&[1e-1, 1e-3, 1e-4, 1e-5][..], &[1e-2, 1e-6, 1e-8, 1e-10]);
        // A software adapter is slow to compile the kernels of each order and polynomial.
        let errors = if fused_path::<B>() == ExecutionPath::Simd { errors } else { &errors[2..] };
        systems.iter().try_for_each(|(name, system)| check(&setting, system, errors, name))?;
    }
    Ok(())
}

fn random_boxes_reach_their_error() -> Outcome {
    for (seed, draws) in (100..).step_by(2).zip(numbers(5 * 24, 9).chunks(5)) {
        let (n, sides) =
            (8 + (60.0 * draws[0].abs()) as usize, [1, 2, 3].map(|at| draws[at].exp()));
        let error = 10_f64.powf(4.0 * draws[4] - 5.5);
        check(&double(), &scattered(n, sides, [3.0; 3], seed), &[error], &format!("seed {seed}"))?;
    }
    Ok(())
}

/// Excluded bodies lie at one point, within the cutoff, and as far apart as they can.
fn exclusions_and_softening<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let mut system = scattered(40, [3.0, 4.0, 3.5], [0.5; 3], 10);
    system.positions[..4].copy_from_slice(&[
        [0.25; 3],
        [0.25; 3],
        [0.5, 0.25, 7.0],
        [1.625, 2.125, 1.875],
    ]);
    system.exclusions = vec![[0, 1], [2, 0], [1, 2], [0, 3], [5, 30], [30, 5]];
    for softening in [0.0, 0.05, 0.7] {
        let system = System { softening, ..system.clone() };
        let virial = system.virial();
        for setting in fused::<B>(device) {
            let error = setting.pick(1e-4, 1e-8);
            check(&setting, &system, &[error], &format!("a softening of {softening}"))?;
            let law =
                Ewald::coulomb(error).with_softening(softening).with_exclusions(&system.exclusions);
            let got = law.virial(&system.bodies(&setting, &[1.0; 40])?)?;
            setting.check_to(&[got], &[virial], error);
        }
    }
    Ok(())
}

/// Masses span six decades, and two of the test bodies lie at one point.
fn gravity_with_test_bodies<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let mut system = scattered(120, [2.0, 2.5, 2.0], [0.5; 3], 12);
    system.charges =
        (0..120).map(|body| if body % 4 == 0 { 0.0 } else { 0.5_f64.powi(body % 21) }).collect();
    (system.positions[4], system.softening) = (system.positions[0], 0.01);
    let want = system.sums();
    let times = |values: &[f64]| values.iter().map(|value| -3.0 * value).collect::<Vec<_>>();
    for setting in fused::<B>(device) {
        let (error, bodies) = (setting.pick(1e-4, 1e-8), system.bodies(&setting, &system.charges)?);
        let law = Ewald::gravity(error).with_constant(3.0).with_softening(0.01);
        setting.check_to(&host(law.accelerations(&bodies)?), &times(&want.fields), error);
        setting.check_to(&law.energies(&bodies)?, &times(&want.energies), error);
    }
    Ok(())
}

/// Ions in metres and coulombs, and galaxies in metres and kilograms, whose energies overflow f32.
fn physical_units<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let mut unit = scattered(30, [3.0; 3], [0.5; 3], 14);
    unit.charges.iter_mut().for_each(|charge| *charge = charge.abs());
    unit.exclusions = vec![[0, 1]];
    let (want, setting) = (unit.sums(), fused::<B>(device).next().expect("every device has f32"));
    for (exponents, constant) in [([-32, -62, -85], 9e9), ([70, 120, 120], -6.7e-11)] {
        let [length, charge, mass] = exponents.map(|exponent| 2_f64.powi(exponent));
        let positions: Vec<_> = unit.positions.iter().map(|row| row.map(|x| x * length)).collect();
        let [charges, masses] =
            [charge, mass].map(|by| unit.charges.iter().map(|q| q * by).collect::<Vec<_>>());
        let bodies =
            System::new(&positions, &charges, [3.0 * length; 3]).bodies(&setting, &masses)?;
        let law = if constant > 0.0 { Ewald::coulomb(1e-4) } else { Ewald::gravity(1e-4) };
        let law = law.with_constant(f64::abs(constant)).with_exclusions(&unit.exclusions);
        let energy = constant * charge * charge / length;
        let times =
            |values: &[f64], by: f64| values.iter().map(|value| by * value).collect::<Vec<_>>();
        setting.check_to(
            &host(law.accelerations(&bodies)?),
            &times(&want.fields, energy / length / mass),
            1e-4,
        );
        setting.check_to(&law.energies(&bodies)?, &times(&want.energies, energy), 1e-4);
    }
    Ok(())
}

fn bad_settings() -> Outcome {
    let (setting, system, law) = (double(), salt([2; 3], 0.1), Ewald::coulomb(1e-4));
    let (ions, open) =
        (system.bodies(&setting, &[1.0; 8])?, setting.at_rest(&system.positions, &[1.0; 8])?);
    let refused = |law: &Ewald, bodies: &Bodies<Cpu>, words: &[&str]| {
        assert_refused(law.accelerations(bodies), words);
        assert_refused(law.energies(bodies), words);
        let sim = Simulation::new(bodies.clone(), law.clone(), Leapfrog::new(0.1));
        assert_refused(sim.and_then(|mut sim| sim.step()), words);
    };
    let gravity = Ewald::gravity(1e-4);
    refused(&gravity, &open, &["Ewald", "periodic box"]);
    refused(&law, &open.clone().with_box(&[2.0; 3])?, &["Ewald", "charges"]);
    refused(&law, &ions.clone().with_box(&[2.0, f64::INFINITY, 2.0])?, &["Ewald", "open along y"]);
    refused(&law, &ions.clone().with_box(&[2.0, 1e9, 2.0])?, &["Ewald", "mesh", "cube"]);
    refused(
        &gravity,
        &setting.at_rest(&[[0.0; 2]], &[1.0])?.with_box(&[1.0; 2])?,
        &["3 dimensions", "have 2"],
    );
    refused(
        &law,
        &ions.clone().with_softenings(setting.vector(&[0.1; 8]))?,
        &["Ewald", "softening for each"],
    );
    let rows = ions.positions().reshape([2, 4, 3]);
    let ensemble = Bodies::ensemble(rows.clone(), rows, setting.tensor(&[1.0; 8], [2, 4]))?;
    refused(&gravity, &ensemble.with_box(&[2.0; 3])?, &["Ewald", "ensemble"]);
    for error in [0.0, -1e-3, 1.0, f64::NAN] {
        refused(&Ewald::coulomb(error), &ions, &["error", "between 0 and 1"]);
    }
    refused(&Ewald::coulomb(1e-11), &ions, &["f64 cannot reach", "1e-10"]);
    let single = system.bodies(&Setting { precision: Precision::F32, ..double() }, &[1.0; 8])?;
    refused(&Ewald::coulomb(1e-6), &single, &["f32 cannot reach", "use f64"]);
    refused(&law.clone().with_softening(-1.0), &ions, &["softening"]);
    refused(&law.clone().with_constant(f64::NAN), &ions, &["constant"]);
    refused(&law.clone().with_exclusions(&[[0, 8]]), &ions, &["exclusion [0, 8]"]);
    let together = System::new(&[[0.5; 3]; 2], &[1.0; 2], [2.0; 3]).bodies(&setting, &[1.0; 2])?;
    assert_refused(law.accelerations(&together), &["bodies 0 and 1"]);
    assert_refused(law.accelerations(&system.bodies(&setting, &[0.0; 8])?), &["mass 0"]);

    // Neither a lack of bodies nor of charge is an error.
    let none = setting.at_rest::<3>(&[], &[])?.with_box(&[1.0; 3])?;
    assert_eq!((gravity.accelerations(&none)?.dims(), gravity.virial(&none)?), ([0, 3], 0.0));
    let neutral = ions.with_charges(setting.vector(&[0.0; 8]))?;
    assert_eq!(
        (host(law.accelerations(&neutral)?), law.energies(&neutral)?),
        (vec![0.0; 24], vec![0.0; 8])
    );
    Ok(())
}

#[cfg(feature = "autodiff")]
fn gradients_are_refused() -> Outcome {
    type Tracked = throng::burn::backend::Autodiff<Cpu>;
    let setting = Setting::<Tracked> {
        device: Default::default(),
        precision: Precision::F64,
        generic: false,
    };
    let (system, law) = (salt([2; 3], 0.3), Ewald::coulomb(1e-4));
    check(&setting, &system, &[1e-4], "bodies without a gradient")?;
    let ions = system.bodies(&setting, &[1.0; 8])?;
    let moved =
        Bodies::new(ions.positions().detach().require_grad(), ions.velocities(), ions.masses())?;
    assert_refused(
        Ewald::gravity(1e-4).accelerations(&moved.with_box(&[2.0; 3])?),
        &["Ewald", "no gradient"],
    );
    let charged = ions.with_charges(setting.vector(&system.charges).require_grad())?;
    assert_refused(law.accelerations(&charged), &["Ewald", "no gradient"]);
    Ok(())
}
