//! A run's lists of neighbours: the forces that it really used, its bits, and what it asks of the host.

use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{Checkpoint, Integrator, LennardJones, Potential, SymplecticEuler};
use throng::{ExecutionPath, Result};

use crate::harness::{Outcome, Suite};
use crate::support::{Setting, count, fused, host, is_software, numbers};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]:
        a_run_misses_no_pair,
        bodies_too_crowded_for_lists_are_still_right,
        lists_are_resumed_bit_for_bit,
        far_travellers_keep_their_digits
    );
    on_backends!(suite, [ndarray, flex, wgpu, fusion, cuda]: species_and_several_laws_share_lists);
    on_backends!(suite, [wgpu, cuda]: a_melt_stays_on_the_device);
}

const DT: f64 = 1.0 / 64.0;
const OPEN: f64 = f64::INFINITY;

/// (1 − r²)². Its force falls steeply to 0 at the cutoff of 1, so a pair that is missed shows, and
/// one that rounding puts on the other side does not.
#[derive(Clone)]
struct Dome;

impl Radial<0> for Dome {
    #[inline]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        (r2 - 1.0).square()
    }
}

fn dome<B: ThrongBackend>() -> Potential<B, Dome, 0> {
    Potential::new(Dome, []).with_cutoff(1.0).with_method(Method::Cells)
}

/// The force of the dome on each body, by a plain loop.
fn dome_forces(x: &[f64], sides: &[f64]) -> Vec<f64> {
    let (d, mut forces) = (sides.len(), vec![0.0; x.len()]);
    for (own, force) in x.chunks(d).zip(forces.chunks_mut(d)) {
        for other in x.chunks(d) {
            let mut delta = [0.0; 3];
            for (axis, &side) in sides.iter().enumerate() {
                let apart = other[axis] - own[axis];
                delta[axis] = apart - if side < OPEN { side * (apart / side).round() } else { 0.0 };
            }
            let slope = 4.0 * (delta.iter().map(|x| x * x).sum::<f64>() - 1.0).min(0.0);
            force.iter_mut().zip(delta).for_each(|(force, delta)| *force += slope * delta);
        }
    }
    forces
}

/// `n` bodies of mass 1 within `spread` of the origin, of which the first has a `bullet`'s speed.
fn gas<B: ThrongBackend>(
    setting: &Setting<B>,
    (n, sides, spread, bullet): (usize, &[f64], f64, f64),
) -> Result<Bodies<B>> {
    let (d, seed) = (sides.len(), n as u64);
    let mut velocities = numbers(n * d, seed + 1);
    velocities[0] += bullet;
    let positions = setting.tensor(&numbers(n * d, seed), [n, d]) * spread;
    let masses = setting.vector(&vec![1.0; n]);
    let bodies = Bodies::new(positions, setting.tensor(&velocities, [n, d]), masses)?;
    if sides.iter().any(|&side| side < OPEN) { bodies.with_box(sides) } else { Ok(bodies) }
}

/// Takes steps that begin with a kick, so that each change of velocity is the force that was used.
/// Gives how many of them needed lists from the host.
fn check_kicks<B: ThrongBackend>(start: Bodies<B>, sides: &[f64], steps: usize) -> Result<u64> {
    let single = start.precision() == Precision::F32;
    let mut sim = Simulation::new(start, dome(), SymplecticEuler::new(DT))?;
    assert_eq!([sim.path(), sim.force_paths()[0]], [sim.bodies().path(); 2]);
    let profiler = Profiler::start();
    for step in 0..steps {
        let [positions, before, _] = sim.bodies().to_vecs()?;
        sim.step()?;
        let (after, want) = (host(sim.bodies().velocities()), dome_forces(&positions, sides));
        let largest = want.iter().fold(10.0, |most: f64, force| most.max(force.abs()));
        for ((after, before), want) in after.into_iter().zip(before).zip(want) {
            let (got, tolerance) = ((after - before) / DT, if single { 3e-5 } else { 1e-12 });
            assert!(
                (got - want).abs() < tolerance * largest,
                "{got} for {want} in {sides:?} at {step}"
            );
        }
    }
    let profile = profiler.finish();
    let mut entries = profile.entries().iter();
    assert!(entries.any(|entry| entry.name.contains("with lists")), "{profile}");
    let on_lists = profile.entries().iter().filter(|entry| entry.name.ends_with("(lists)"));
    let on_lists = on_lists.filter(|entry| entry.activity == Activity::Kernel);
    Ok(count(&profile, Activity::Kernel, "displacement sum")
        - on_lists.map(|entry| entry.count).sum::<u64>())
}

fn a_run_misses_no_pair<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let cases: [(usize, &[f64], f64, f64); 9] = [
        (1, &[3.0; 3], 1.0, 0.0),
        (700, &[7.0, 6.0, 5.0], 3.5, 0.0),
        // One body crosses the skin in every step.
        (500, &[6.0; 3], 3.0, 30.0),
        // The box is two cutoffs wide.
        (60, &[2.0; 3], 1.0, 0.0),
        (400, &[2.5, OPEN, 3.5], 4.0, 0.0),
        // Lists are far longer than the box's density suggests.
        (600, &[1000.0; 3], 1.5, 0.0),
        (300, &[OPEN; 3], 2.5, 30.0),
        (333, &[9.0, OPEN], 5.0, 0.0),
        (50, &[11.0], 6.0, 0.0),
    ];
    for setting in fused::<B>(device) {
        for case in setting.share(cases) {
            assert_eq!(check_kicks(gas(&setting, case)?, case.1, 14)?, 0);
        }
    }
    Ok(())
}

fn bodies_too_crowded_for_lists_are_still_right<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).next().expect("there is f32");
    let (n, half) = (33_000, 16_500.0);
    let positions: Vec<_> = (0..n).map(|body| [[0.0], [0.5]][body % 2]).collect();
    let start = setting.at_rest(&positions, &vec![1.0; n])?;
    let mut sim = Simulation::new(start, dome(), SymplecticEuler::new(DT))?;
    sim.step()?;
    // Each of the other half pushes with 4 × ¾ × ½.
    let want: Vec<_> = (0..n).map(|body| [-1.5, 1.5][body % 2] * half * DT).collect();
    setting.check(&host(sim.bodies().velocities()), &want);
    Ok(())
}

fn species_and_several_laws_share_lists<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        // In metres, so that the sums are scaled.
        let (atoms, unit) = (Bodies::<B>::lj_fluid(256, Key::new(1), setting.on())?, 3e-10);
        let sides: Vec<_> =
            atoms.box_sides().expect("it has a box").iter().map(|x| x * unit).collect();
        let masses: Vec<_> = numbers(256, 2).into_iter().map(|mass| mass + 2.0).collect();
        let atoms = Bodies::new(
            atoms.positions() * unit,
            atoms.velocities() * unit,
            setting.vector(&masses),
        )?
        .with_box(&sides)?
        .with_species((0..256).map(|atom| ["A", "B", "A"][atom % 3]))?;
        let laws = |method| {
            let mixture = LennardJones::new().with_species("A", unit, unit * unit);
            let mixture = mixture.with_species("B", 0.9 * unit, 0.5 * unit * unit);
            let weighted = Potential::new(throng::formula::Gaussian, [0.3 * unit]).times_masses();
            let weighted = weighted.with_cutoff(1.7 * unit).with_method(method);
            (mixture.with_cutoff(2.5 * unit).with_method(method), weighted)
        };
        let run = |method, dt, part: usize| -> Result<Vec<f64>> {
            let (mixture, weighted) = laws(method);
            let mut all: Vec<Box<dyn ForceLaw<B>>> = vec![Box::new(mixture), Box::new(weighted)];
            all.truncate(part);
            let mut sim = Simulation::new(atoms.clone(), all, Leapfrog::new(dt))?;
            assert_ne!(sim.path(), ExecutionPath::Generic);
            sim.run(20).map(|()| host(sim.bodies().velocities()))
        };
        // The second law is by far the stronger.
        for (dt, part) in [(0.004, 1), (0.004 * unit, 2)] {
            let [got, want] = [Method::Cells, Method::Direct].map(|method| run(method, dt, part));
            setting.check_to(&got?, &want?, setting.pick(1e-4, 1e-11));
        }
    }
    Ok(())
}

/// Symplectic Euler, as a user would write it.
#[derive(Clone)]
struct Own;

impl<B: ThrongBackend> Integrator<B> for Own {
    fn dt(&self) -> f64 {
        DT
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        let kicked = bodies.kicked(force.accelerations(bodies)?, dt)?;
        Ok((kicked.drifted(kicked.velocities(), dt)?, dt))
    }
}

fn lists_are_resumed_bit_for_bit<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (setting, folder) =
        (fused::<B>(device).next().expect("there is f32"), tempfile::tempdir()?);
    let rule = |own: bool| -> Box<dyn Integrator<B>> {
        if own { Box::new(Own) } else { Box::new(Leapfrog::new(DT)) }
    };
    // The second gas outgrows its lists' first room, and the third is compensated on the way.
    let cases: [(_, &[f64], _, _); 3] =
        [(400, &[5.0; 3], 2.5, 0.0), (300, &[OPEN; 3], 2.0, 0.0), (100, &[3.0; 3], 1.5, 50.0)];
    for (case, own) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let mut whole = Simulation::new(gas(&setting, case)?, dome(), rule(own))?;
        whole.run(21)?;
        let mut pieces = Simulation::new(gas(&setting, case)?, dome(), rule(own))?;
        for steps in [1, 2, 8, 7, 3] {
            let path = folder.path().join("run.checkpoint");
            pieces.checkpoint()?.write(&path)?;
            pieces = Simulation::resume(&Checkpoint::read(&path)?, dome(), rule(own), device)?;
            pieces.run(steps)?;
        }
        assert!(whole.bodies().to_vecs()? == pieces.bodies().to_vecs()?, "{case:?}, {own}");
    }
    Ok(())
}

fn far_travellers_keep_their_digits<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).next().expect("there is f32");
    // Two bodies push each other apart along x, while each step takes them across many boxes along y.
    let [still, rushing] = [0.0, 1000.5].map(|speed| -> Result<_> {
        let (positions, velocities) = ([[0.0, 0.25], [0.5, 0.0]], [[0.0, speed]; 2]);
        let start = Bodies::<B>::from_slices(&positions, &velocities, &[1.0; 2], setting.on())?;
        let mut sim = Simulation::new(start.with_box(&[2.3; 2])?, dome(), Leapfrog::new(DT))?;
        sim.run(64)?;
        Ok(host(sim.bodies().positions()))
    });
    let (still, rushing) = (still?, rushing?);
    assert!(rushing[1] > 900.0);
    setting.check_to(&[rushing[0], rushing[2]], &[still[0], still[2]], 1e-4);

    // A whole gas starts a thousand boxes away, where f32 has steps of 1/2048, and creeps.
    let sides = [4.0; 3];
    let near = gas(&setting, (100, &sides, 2.0, 0.0))?;
    let coarse = (near.positions() * 64.0).round() / 64.0;
    let near = near.moved(coarse, near.velocities() * 0.01)?;
    let [near, far] = [0.0, 4096.0].map(|shift| -> Result<_> {
        let mut sim =
            Simulation::new(near.shifted(&[shift; 3], &[0.0; 3])?, dome(), Leapfrog::new(1e-3))?;
        sim.run(100)?;
        Ok([host(sim.bodies().velocities()), sim.force().energies(sim.bodies())?])
    });
    near?.iter().zip(&far?).for_each(|(want, got)| setting.check_to(got, want, 1e-5));
    Ok(())
}

fn a_melt_stays_on_the_device<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let atoms = Bodies::<B>::lj_fluid(500, Key::new(6), (device, Precision::F32))?;
    let law = LennardJones::new().with_cutoff(2.5).with_method(Method::Cells);
    let mut sim = Simulation::new(atoms, law, Leapfrog::new(0.005))?;
    let before = sim.energy()?;
    let profiler = Profiler::start();
    sim.run(200)?;
    let profile = profiler.finish();
    let mut waits = ["read", "wait"].map(|name| count(&profile, Activity::Transfer, name));
    // A launch that may take over 12 ms is timed. On a software adapter that is up to the host's load.
    if is_software::<B>(device) {
        waits[1] = 0;
    }
    let bytes: u64 = profile.entries().iter().map(|entry| entry.bytes).sum();
    // One copy of the positions alone would be 6 kB.
    assert!(waits[0] + waits[1] <= 40 && (1..6000).contains(&bytes), "{waits:?}, {bytes} bytes");
    assert!(count(&profile, Activity::Kernel, "neighbours: list") >= 200, "{profile}");
    assert!((sim.energy()? / before - 1.0).abs() < 0.01);
    Ok(())
}
