//! The thermostat, minimisation, what is measured of a fluid, and slabs.

use std::f64::consts::PI;

use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{
    BodiesFile, Checkpoint, Field, Integrator, Lattice, LennardJones, NoseHoover, Warning,
};
use throng::{ExecutionPath, Result};

use crate::harness::{Outcome, Suite};
use crate::support::{
    DOUBLE, Setting, assert_close, assert_refused, count, distance2, fused, numbers, settings,
};

pub fn register(suite: &mut Suite) {
    // Its 72,000 steps take minutes on a software adapter.
    on_backends!(suite, [ndarray, cuda]: a_liquid_is_canonical);
    on_backends!(suite, [ndarray, wgpu, cuda]:
        the_thermostat_resumes_bit_for_bit_and_seldom_reads,
        thirteen_atoms_find_the_icosahedron,
        observables_are_those_of_their_definitions,
        a_slab_is_periodic_along_two_axes,
    );
    once!(
        suite,
        the_chain_follows_its_equations,
        the_thermostat_refuses_what_it_cannot_hold,
        minimisation_ends_lower_from_any_start,
        minimisation_says_why_it_fails,
        observables_hold_in_any_units_and_refuse_open_space,
    );
}

fn liquid<B: ThrongBackend>(setting: &Setting<B>) -> Result<(Bodies<B>, LennardJones)> {
    let atoms = Bodies::lattice(Lattice::Cubic, 64, 0.7, 3.0, Key::new(1), setting.on());
    Ok((setting.bodies(atoms)?, LennardJones::new().with_cutoff(2.2)))
}

/// Without the thermostat the variance would be under half as large.
fn a_liquid_is_canonical<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (atoms, law) = liquid(&fused::<B>(device).next().expect("there is f32"))?;
    let mut sim = Simulation::new(atoms, law, NoseHoover::new(0.005, 1.5).with_relaxation(0.25))?;
    assert_ne!(sim.path(), ExecutionPath::Generic);
    sim.run(2000)?;
    let energies = sim.frames(47).take(1500).map(|frame| frame?.bodies.kinetic_energy());
    let energies = energies.collect::<Result<Vec<_>>>()?;
    let mean = energies.iter().sum::<f64>() / 1500.0;
    let variance = energies.iter().map(|energy| (energy - mean).powi(2)).sum::<f64>() / 1499.0;
    // The kinetic energy has a gamma distribution. A variance from these samples is uncertain by 4%.
    let half = 0.5 * 3.0 * 63.0;
    assert_close(&[mean], &[half * 1.5], 0.01, "the mean");
    assert_close(&[variance], &[half * 1.5 * 1.5], 0.15, "the variance");
    assert_eq!(sim.warnings()?, []);
    Ok(())
}

/// Free bodies, against small Runge–Kutta steps through the equations of Martyna, Klein and Tuckerman.
fn the_chain_follows_its_equations() -> Outcome {
    let (kt, tau) = (0.7, 0.5);
    let gas = Bodies::<Cpu>::lattice(Lattice::Square, 9, 1.0, 2.0, Key::new(2), DOUBLE)?;
    let chain = NoseHoover::new(0.01, kt).with_relaxation(tau);
    for (fields, chain, freedom) in
        [(0, chain, 16.0), (1, chain, 18.0), (0, chain.with_degrees_of_freedom(7), 7.0)]
    {
        let q = [freedom * kt * tau * tau, kt * tau * tau];
        let rates = |[kinetic, a, b, c]: [f64; 4]| {
            [
                -2.0 * a * kinetic,
                (2.0 * kinetic - freedom * kt) / q[0] - a * b,
                (q[0] * a * a - kt) / q[1] - b * c,
                (q[1] * b * b - kt) / q[1],
            ]
        };
        let mut state = [gas.kinetic_energy()?, 0.0, 0.0, 0.0];
        for _ in 0..100_000 {
            let later = |rate: [f64; 4], dt: f64| std::array::from_fn(|i| state[i] + rate[i] * dt);
            state = later(rates(later(rates(state), 0.5e-5)), 1e-5);
        }
        let nothing = Field::<Cpu>::from_potential(|[x, _], _| x * 0.0);
        let mut sim = Simulation::new(gas.clone(), vec![nothing; fields], chain)?;
        sim.run(100)?;
        assert_close(&[sim.bodies().kinetic_energy()?], &state[..1], 1e-4, "the kinetic energy");
    }
    Ok(())
}

fn the_thermostat_resumes_bit_for_bit_and_seldom_reads<B: ThrongBackend>(
    device: &B::Device,
) -> Outcome {
    let (chain, folder) = (NoseHoover::new(0.005, 1.5), tempfile::tempdir()?);
    for setting in fused::<B>(device) {
        let (atoms, law) = liquid(&setting)?;
        let atoms = setting.pick(atoms.clone().compensated(), atoms);
        let mut whole = Simulation::new(atoms.clone(), law.clone(), chain)?;
        let mut parts = whole.clone();
        whole.run_until(0.0625)?;
        whole.run(70)?;
        parts.run_until(0.0625)?;
        for steps in [1, 6, 0, 20, 19, 24] {
            parts.run(steps)?;
            parts.checkpoint()?.write(folder.path().join("saved"))?;
            let saved = Checkpoint::read(folder.path().join("saved"))?;
            parts = Simulation::resume(&saved, law.clone(), chain, device)?;
            let other = chain.with_relaxation(1.0);
            let refusal = Simulation::<B, _, _>::resume(&saved, law.clone(), other, device);
            assert_refused(refusal, &["relaxation time"]);
        }
        assert_eq!(parts.bodies().to_vecs()?, whole.bodies().to_vecs()?);

        // Tensor operations are the definition.
        let (mut alone, mut state) = (chain, atoms.clone());
        for _ in 0..21 {
            state = alone.step(&state, &law, 0.005)?.0;
        }
        let mut sim = Simulation::new(atoms, law, chain)?;
        sim.run(21)?;
        let [got, want] = [sim.bodies().to_vecs()?.concat(), state.to_vecs()?.concat()];
        setting.check_to(&got, &want, setting.pick(1e-5, 1e-12));

        let profiler = Profiler::start();
        sim.run(400)?;
        let reads = count(&profiler.finish(), Activity::Transfer, "read");
        assert!(sim.path() != ExecutionPath::Kernel || (20..=25).contains(&reads), "{reads} reads");
    }
    Ok(())
}

fn the_thermostat_refuses_what_it_cannot_hold() -> Outcome {
    let gas = Bodies::<Cpu>::lattice(Lattice::Square, 4, 1.0, 1.0, Key::new(2), DOUBLE)?;
    let (x, v, m) = (gas.positions(), gas.velocities(), gas.masses());
    let pairs = |rows: Tensor<Cpu, 2>| rows.reshape([2, 2, 2]);
    let ensemble = Bodies::ensemble(pairs(x.clone()), pairs(v.clone()), m.clone().reshape([2, 2]))?;
    let chain = NoseHoover::new(0.01, 1.0);
    for (bodies, chain, cause) in [
        (ensemble, chain, "ensemble"),
        (Bodies::new(x.clone(), v.clone(), m.zeros_like())?, chain, "mass 0"),
        (Bodies::new(x, v * 1e12, m)?, chain, "more than it can hold"),
        (gas.clone(), NoseHoover::new(0.01, 0.0), "temperature above 0"),
        (gas.clone(), chain.with_relaxation(0.02), "at least 5 steps"),
        (gas.clone(), chain.with_relaxation(f64::NAN), "finite"),
        (gas, chain.with_degrees_of_freedom(0), "degree of freedom"),
    ] {
        assert_refused(Simulation::new(bodies, Vec::<Gravity>::new(), chain)?.run(40), &[cause]);
    }
    Ok(())
}

/// A centre and the corners of an icosahedron, each moved by up to 0.1 along each axis.
fn near_icosahedron() -> Vec<[f64; 3]> {
    let (long, mut atoms) = (0.3 * (1.0 + 5f64.sqrt()), vec![[0.0; 3]]);
    for [a, b] in [[0.6, long], [0.6, -long], [-0.6, long], [-0.6, -long]] {
        atoms.extend([[0.0, a, b], [a, b, 0.0], [b, 0.0, a]]);
    }
    atoms.as_flattened_mut().iter_mut().zip(numbers(39, 3)).for_each(|(x, by)| *x += 0.1 * by);
    atoms
}

fn energy<B: ThrongBackend>(law: &dyn ForceLaw<B>, bodies: &Bodies<B>) -> Result<f64> {
    Ok(law.energies(bodies)?.iter().sum())
}

fn thirteen_atoms_find_the_icosahedron<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (law, masses) = (LennardJones::new(), [[1.0; 6], [40.0; 6], [0.5; 6]].concat());
    for setting in settings::<B>(device) {
        let atoms =
            Bodies::from_slices(&near_icosahedron(), &[[0.5; 3]; 13], &masses[..13], setting.on());
        let (atoms, profiler) = (setting.bodies(atoms)?, Profiler::start());
        let lowest = atoms.minimised(&law, setting.pick(1e-3, 1e-9), 100)?;
        assert_eq!(count(&profiler.finish(), Activity::Kernel, "steps") == 0, setting.generic);
        assert!((energy(&law, &lowest)? + 44.326801).abs() < setting.pick(2e-5, 1e-6));
        assert_eq!(lowest.to_vecs()?[1..], atoms.to_vecs()?[1..]);
    }
    Ok(())
}

/// The atoms are thrown into the box, so some all but coincide.
fn minimisation_ends_lower_from_any_start() -> Outcome {
    let law = LennardJones::new().with_cutoff(2.0).with_shift();
    for (seed, d, side) in [(1, 2, 8.0), (2, 3, 4.2), (3, 3, 4.2), (4, 3, 6.0), (5, 2, 12.0)] {
        let gas = Bodies::<Cpu>::uniform(60, d, Key::new(seed), DOUBLE)?;
        let gas = gas.moved(gas.positions() * side, gas.velocities())?.with_box(&vec![side; d])?;
        let lowest = gas.minimised(&law, 1e-7, 5000)?;
        assert!(law.accelerations(&lowest)?.abs().max().into_scalar() <= 1e-7 * 60.0);
        let (least, nudge) = (energy(&law, &lowest)?, gas.positions().sin() * 1e-3);
        let nudged = lowest.moved(lowest.positions() + nudge, gas.velocities())?;
        assert!(least < -60.0 && least < energy(&law, &nudged)?, "{least} from seed {seed}");
    }
    // The bottom of this trap is very many strides away.
    let far = Bodies::<Cpu>::from_slices(&[[1e6], [1e6 + 1.0]], &[[0.0]; 2], &[1.0; 2], DOUBLE)?;
    let trap = Field::from_potential(|[x], _| (x - 3.0) * (x - 3.0));
    assert_close(&far.minimised(&trap, 1e-9, 200)?.to_vecs()?[0], &[3.0; 2], 1e-9, "the trap");
    Ok(())
}

fn minimisation_says_why_it_fails() -> Outcome {
    let (law, device) = (LennardJones::new(), Default::default());
    let at_rest = |positions: &[[f64; 3]], precision| {
        let n = positions.len();
        Bodies::<Cpu>::from_slices(
            positions,
            &vec![[0.0; 3]; n],
            &vec![1.0; n],
            (&device, precision),
        )
    };
    let atoms = at_rest(&near_icosahedron(), Precision::F32)?;
    assert_refused(atoms.minimised(&law, 1e-3, 5), &["did not converge", "after 5 evaluations"]);
    assert_refused(atoms.minimised(&law, 1e-12, 10_000), &["last digits", "f64"]);
    assert_refused(atoms.minimised(&law, f64::NAN, 5), &["above 0"]);
    let pair = at_rest(&[[0.0; 3], [1.0; 3]], Precision::F64)?;
    assert_refused(pair.minimised(&Gravity::new(), 1e-6, 10_000), &["no minimum"]);
    let twins = at_rest(&[[1.0; 3]; 2], Precision::F64)?;
    assert_refused(twins.minimised(&law, 1e-6, 100), &["bodies 0 and 1"]);
    Ok(())
}

fn observables_are_those_of_their_definitions<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (n, sides, law) = (64, [4.5, 4.75, 5.0], LennardJones::new().with_cutoff(2.2));
    let volume: f64 = sides.iter().product();
    for setting in settings::<B>(device) {
        let (start, shifts) = (liquid(&setting)?.0, numbers(3 * n, 4));
        // Each atom is moved a little, and some by a whole box as well.
        let shift = |at: usize| 0.1 * shifts[at] + sides[at % 3] * shifts[at].round();
        let shifts = setting.tensor(&(0..3 * n).map(shift).collect::<Vec<_>>(), [n, 3]);
        let masses = setting.vector(&numbers(n, 5)) + 1.5;
        let atoms = Bodies::new(start.positions() + shifts, start.velocities(), masses);
        let atoms = setting.bodies(atoms)?.with_box(&sides)?;
        let ([x, v, m], [first, ..]) = (atoms.to_vecs()?, start.to_vecs()?);

        let motion: f64 = (0..3 * n).map(|at| m[at / 3] * v[at] * v[at]).sum();
        let (mut virial, mut counts) = (0.0, [0.0; 4]);
        for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let apart = [0, 1, 2].map(|axis| {
                let apart = x[3 * i + axis] - x[3 * j + axis];
                apart - sides[axis] * (apart / sides[axis]).round()
            });
            let r = distance2(&apart, &[0.0; 3]).sqrt();
            if r < 2.2 {
                virial += 48.0 * r.powi(-12) - 24.0 * r.powi(-6);
                counts[(r / 0.55) as usize] += 1.0;
            }
        }
        let want = [0, 1, 2, 3].map(|bin| {
            let [inner, outer] = [bin, bin + 1].map(|edge| 0.55 * edge as f64);
            let shell = 4.0 / 3.0 * PI * (outer.powi(3) - inner.powi(3));
            [inner + 0.275, counts[bin] / (shell / volume * (n * (n - 1) / 2) as f64)]
        });
        let got = atoms.radial_distribution(4, 2.2)?.into_iter().flat_map(|(r, g)| [r, g]);
        setting.check(&got.collect::<Vec<_>>(), want.as_flattened());
        setting.check(&[atoms.temperature()?], &[motion / (3 * n) as f64]);
        let pressure = (motion + virial) / (3.0 * volume);
        setting.check_to(&[atoms.pressure(&law)?], &[pressure], setting.pick(2e-5, 1e-12));
        let spread = distance2(&x, &first) / n as f64;
        setting.check(&[atoms.mean_squared_displacement(&start)?], &[spread]);
        setting.check(&[atoms.compensated().mean_squared_displacement(&start)?], &[spread]);
    }
    Ok(())
}

fn observables_hold_in_any_units_and_refuse_open_space() -> Outcome {
    let device = Default::default();
    // The squares of these are out of the range of f32.
    for size in [1e-25, 1e25] {
        let at = |x: f64| Bodies::<Cpu>::from_slices(&[[x]; 2], &[[size]; 2], &[2.0; 2], &device);
        assert_close(&[at(0.0)?.temperature()?], &[2.0 * size * size], 1e-6, "the temperature");
        let spread = at(size)?.mean_squared_displacement(&at(0.0)?)?;
        assert_close(&[spread], &[size * size], 1e-6, "the displacement");
    }
    for d in 1..=4 {
        let gas = Bodies::<Cpu>::uniform(300, d, Key::new(6), DOUBLE)?.with_box(&vec![1.0; d])?;
        assert_close(&[gas.radial_distribution(2, 0.5)?[1].1], &[1.0], 0.03, "an ideal gas");
        assert_refused(gas.radial_distribution(2, 0.51), &["half the box"]);
        assert_refused(gas.radial_distribution(0, 0.5), &["one bin"]);
        assert_refused(gas.mean_squared_displacement(&gas.slice(0..5)?), &["earlier positions"]);
    }
    let open = Bodies::<Cpu>::uniform(5, 2, Key::new(6), DOUBLE)?;
    for gas in [open.clone(), open.clone().with_box(&[1.0, f64::INFINITY])?] {
        assert_refused(gas.pressure(&Gravity::new()), &["pressure", "open"]);
        assert_refused(gas.radial_distribution(2, 0.1), &["g(r)", "open"]);
    }
    for (side, warnings) in [(f64::INFINITY, vec![]), (1.0, vec![Warning::NearestImages])] {
        assert_eq!(
            open.clone().with_box(&[side, f64::INFINITY])?.warnings(&Gravity::new())?,
            warnings
        );
    }
    Ok(())
}

/// Two atoms are 1.5 apart through the wall. The third would be as near to one, if z were periodic.
fn a_slab_is_periodic_along_two_axes<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, lattice) = (folder.path().join("slab.xyz"), "10 0 0 0 10 0 0 0 10");
    let atoms = "Ar 0.5 0 0\nAr 9 0 0\nAr 0.5 0 8.5";
    std::fs::write(&path, format!("3\nLattice=\"{lattice}\" pbc=\"T T F\"\n{atoms}\n"))?;
    for setting in settings::<B>(device) {
        let slab = setting.bodies(BodiesFile::read(&path)?.into_bodies(setting.on()))?;
        let want = 4.0 * (1.5_f64.powi(-12) - 1.5_f64.powi(-6));
        setting.check(&[energy(&LennardJones::new().with_cutoff(3.0), &slab)?], &[want]);
    }
    Ok(())
}
