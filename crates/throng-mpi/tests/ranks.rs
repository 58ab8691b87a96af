//! Each case runs this same program under `mpirun`, where every rank compares with one process.

#[path = "../examples/training/fit.rs"]
mod fit;

use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};
use throng::prelude::*;
use throng::sim::{Checkpoint, Coulomb, LennardJones, PairLaw, Yoshida4};
use throng::{Error, Result, random};
use throng_mpi::{RingSimulation, World};

const GRAVITY: Gravity = Gravity::new().with_softening(0.05);
const RULE: Yoshida4 = Yoshida4::new(1e-3);

#[track_caller]
fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    let error = got.iter().zip(want).fold(0.0, |norm: f64, (got, want)| norm.hypot(got - want));
    let size = want.iter().fold(0.0, |norm: f64, want| norm.hypot(*want));
    assert!(
        got.len() == want.len() && error <= tolerance * size,
        "an error of {error:e} in {size:e}"
    );
}

fn cluster(n: usize) -> Result<Bodies<Cpu>> {
    let on = (&Default::default(), Precision::F64);
    let sphere = Bodies::plummer(n, Key::new(1), on)?;
    let bodies = Bodies::new(
        sphere.positions(),
        sphere.velocities(),
        random::uniform(Key::new(2), [n], on)? + 0.5,
    )?;
    bodies.with_charges(random::normal(Key::new(3), [n], on)?)
}

fn compare(world: &World, bodies: Bodies<Cpu>, law: impl PairLaw<Cpu> + Clone) -> Result<()> {
    let mut shared = RingSimulation::new(world, &bodies, law.clone(), RULE)?;
    let want: Vec<f64> = law.accelerations(&bodies)?.into_data().iter().collect();
    assert_close(&shared.accelerations()?.into_data().iter().collect::<Vec<_>>(), &want, 1e-13);
    let mut alone = Simulation::new(bodies, law, RULE)?;
    shared.run_until(2.5e-3)?;
    alone.run_until(2.5e-3)?;
    assert_eq!((shared.steps(), shared.time(), shared.bodies()?.time()), (3, 2.5e-3, 2.5e-3));
    assert_close(&shared.bodies()?.to_vecs()?.concat(), &alone.bodies().to_vecs()?.concat(), 1e-12);
    assert_close(&[shared.energy()?], &[alone.energy()?], 1e-12);
    if alone.bodies().box_sides().is_some_and(|sides| !sides.contains(&f64::INFINITY)) {
        assert_close(&[shared.pressure()?], &[alone.bodies().pressure(alone.force())?], 1e-11);
    }
    Ok(())
}

/// Gravity that grows with the time of its sources.
#[derive(Clone, Debug)]
struct Growing;

impl ForceLaw<Cpu> for Growing {
    fn accelerations(&self, bodies: &Bodies<Cpu>) -> Result<Tensor<Cpu, 2>> {
        Ok(GRAVITY.accelerations(bodies)? * (1.0 + bodies.time()))
    }

    fn energies(&self, bodies: &Bodies<Cpu>) -> Result<Vec<f64>> {
        GRAVITY.energies(bodies)
    }
}

impl PairLaw<Cpu> for Growing {
    fn accelerations_from(
        &self,
        bodies: &Bodies<Cpu>,
        sources: &Bodies<Cpu>,
    ) -> Result<Tensor<Cpu, 2>> {
        Ok(GRAVITY.accelerations_from(bodies, sources)? * (1.0 + sources.time()))
    }

    fn energies_from(&self, bodies: &Bodies<Cpu>, sources: &Bodies<Cpu>) -> Result<Vec<f64>> {
        GRAVITY.energies_from(bodies, sources)
    }
}

fn forces(world: &World) -> Result<()> {
    compare(world, cluster(21)?, Growing)?;
    for n in [1, 2, 5, 4099] {
        compare(world, cluster(n)?, GRAVITY)?;
    }
    compare(world, cluster(101)?, Coulomb::new().with_softening(0.05))?;
    let tracers = cluster(101)?;
    let masses = tracers.masses().slice_fill(20..90, 0.0);
    compare(world, Bodies::new(tracers.positions(), tracers.velocities(), masses)?, GRAVITY)?;
    let atoms = Bodies::lj_fluid(251, Key::new(4), (&Default::default(), Precision::F64))?;
    let atoms = atoms.with_species((0..251).map(|atom| if atom < 200 { "A" } else { "B" }))?;
    let mixture = LennardJones::new()
        .with_cutoff(2.5)
        .with_species("A", 1.0, 1.0)
        .with_species("B", 0.8, 0.5);
    let excluding = mixture.clone().with_exclusions(&[[0, 250]]);
    let refusal = RingSimulation::new(world, &atoms, excluding, RULE).expect_err("it is refused");
    assert!(refusal.to_string().contains("exclusions"), "{refusal}");
    compare(world, atoms.clone(), mixture.clone())?;
    compare(world, atoms.clone().with_box(&[7.0, f64::INFINITY, 7.0])?, mixture.clone())?;
    compare(world, atoms, mixture.with_pair_cutoff(["B", "B"], 2.0).with_tail_correction())
}

/// Each share has trees of its own, so ranks agree with one process only to the method's accuracy.
fn approximations(world: &World) -> Result<()> {
    let bodies = cluster(6000)?;
    let exact: Vec<f64> = GRAVITY.accelerations(&bodies)?.into_data().iter().collect();
    for (method, accuracy) in
        [(Method::Tree { theta: 0.4 }, 1.5e-3), (Method::multipole(1e-5), 1e-5)]
    {
        let shared = RingSimulation::new(world, &bodies, GRAVITY.with_method(method), RULE)?;
        let got: Vec<f64> = shared.accelerations()?.into_data().iter().collect();
        assert_close(&got, &exact, accuracy);
        assert!(got.iter().zip(&exact).any(|(got, exact)| (got / exact - 1.0).abs() > 1e-9));
        assert_close(
            &[shared.energy()?],
            &[Simulation::new(bodies.clone(), GRAVITY, RULE)?.energy()?],
            accuracy,
        );
    }
    Ok(())
}

struct Moments;

impl Integrand for Moments {
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        [draws.uniform(), draws.normal().square()]
    }
}

fn samples(world: &World) -> Result<()> {
    let on = (&Default::default(), Precision::F64);
    for count in [2, 100_003] {
        let want = MonteCarlo::new(count, Key::new(5)).estimate_all::<Cpu>(&Moments, on)?;
        let got = world.estimate_all::<Cpu>(count, Key::new(5), &Moments, on)?;
        assert_eq!(got.len(), 2);
        for (got, want) in got.iter().zip(want) {
            assert_eq!((got.count(), got.next_sample()), (count, count));
            assert_close(
                &[got.mean(), got.standard_deviation()],
                &[want.mean(), want.standard_deviation()],
                1e-12,
            );
        }
    }
    Ok(())
}

fn training(world: &World) -> Result<()> {
    let device = Default::default();
    let got =
        fit::train::<Cpu>(world.rank(), world.ranks(), |gradient| world.sum(gradient), &device)?;
    assert_close(&got, &fit::train::<Cpu>(0, 1, Ok, &device)?, 1e-6);
    assert_close(&got, &fit::TRUTH.map(f64::from), 0.02);
    Ok(())
}

/// Takes two steps from the checkpoint in `folder`, or from the start, and leaves a checkpoint there.
fn relay(world: &World, folder: &Path) -> Result<()> {
    let (path, start) = (folder.join("run.checkpoint"), cluster(50)?.compensated());
    let mut sim = match Checkpoint::read(&path) {
        Ok(saved) => RingSimulation::resume(world, &saved, GRAVITY, RULE, &Default::default())?,
        Err(_) => RingSimulation::new(world, &start, GRAVITY, RULE)?,
    };
    sim.run(2)?;
    let (mut alone, saved) = (Simulation::new(start, GRAVITY, RULE)?, sim.checkpoint()?);
    alone.run(sim.steps())?;
    assert_close(&sim.bodies()?.to_vecs()?.concat(), &alone.bodies().to_vecs()?.concat(), 1e-13);
    if world.rank() == 0 { saved.write(path) } else { Ok(()) }
}

fn on_rank(world: &World, case: &str, folder: &Path) -> Result<()> {
    match case {
        "forces" => forces(world).and_then(|()| approximations(world)),
        "samples" => samples(world),
        "training" => training(world),
        "relay" => relay(world, folder),
        "error" if world.rank() == 1 => Err(Error::Invalid("the disk is on fire".into())),
        "panic" if world.rank() == 1 => panic!("the disk is on fire"),
        "mismatch" => RingSimulation::new(
            world,
            &cluster(5)?.shifted(&[world.rank() as f64; 3], &[0.0; 3])?,
            GRAVITY,
            RULE,
        )?
        .run(1),
        "collision" => {
            let bodies = Bodies::<Cpu>::from_slices(
                &[[0.0], [1.0], [0.0]],
                &[[0.0]; 3],
                &[1.0; 3],
                &Default::default(),
            )?;
            RingSimulation::new(world, &bodies, Gravity::new(), RULE)?.run(1)
        }
        _ => forces(world),
    }
}

/// Standard error, if the ranks fail. `mpirun` ends a run that hangs, and that is a failure of the test.
fn launch(ranks: usize, case: &str, folder: &Path) -> Result<(), String> {
    let output = Command::new("mpirun")
        .args(["--oversubscribe", "--timeout", "200", "-n", &ranks.to_string()])
        .arg(std::env::current_exe().expect("the test has a path"))
        .args(["--case", case])
        .arg(folder)
        .envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("RAYON_NUM_THREADS", "1"),
        ])
        .output()
        .expect("Open MPI's mpirun is installed");
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(!errors.contains("time limit"), "{errors}");
    if output.status.success() { Ok(()) } else { Err(errors) }
}

fn resumes_on_other_ranks() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    [2, 3, 1, 2].into_iter().try_for_each(|ranks| launch(ranks, "relay", folder.path()))?;
    let saved = Checkpoint::read(folder.path().join("run.checkpoint"))?;
    let alone = Simulation::<Cpu, _, _>::resume(&saved, GRAVITY, RULE, &Default::default())?;
    assert!(
        alone.steps() == 8 && alone.bodies().len() == 50 && alone.bodies().residuals().is_some()
    );
    Ok(())
}

fn main() -> ExitCode {
    if let [_, "--case", case, folder] =
        std::env::args().collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()[..]
    {
        return throng_mpi::run(|world| on_rank(world, case, Path::new(folder)));
    }
    let mut trials =
        vec![Trial::test("a_checkpoint_resumes_on_other_ranks", resumes_on_other_ranks)];
    for (case, most) in [("forces", 4), ("samples", 3), ("training", 3)] {
        let trial = |ranks| {
            Trial::test(format!("{case}_match_one_process::{ranks}_ranks"), move || {
                Ok(launch(ranks, case, Path::new("."))?)
            })
        };
        trials.extend((1..=most).map(trial));
    }
    for (case, cause) in [
        ("error", "rank 1: the disk is on fire"),
        ("panic", "the disk is on fire"),
        ("collision", "not finite"),
        ("mismatch", "same bodies"),
    ] {
        trials.push(Trial::test(format!("one_{case}_ends_all_ranks"), move || {
            let errors = launch(3, case, Path::new(".")).expect_err("the run fails");
            if errors.contains(cause) { Ok(()) } else { Err(errors.into()) }
        }));
    }
    // Ranks wait by spinning, so runs side by side would starve each other.
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials)
        .exit_code()
}
