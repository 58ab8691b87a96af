//! Bonds against double loops and known motion, and in runs.

#[cfg(feature = "autodiff")]
use throng::burn::backend::Autodiff;
use throng::formula::{Scaling, Units};
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{Bonds, LennardJones};
use throng::{Error, Result};

use crate::harness::{Outcome, Suite};
use crate::laws::{check_law, reference};
use crate::support::{
    DOUBLE, Setting, assert_close, assert_refused, count, fused, host, numbers, settings,
};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, fusion, cuda]: bonds_match_a_loop, a_chain_runs_and_resumes);
    on_backends!(suite, [ndarray, wgpu, cuda]: fene_bonds_have_a_limit, bonds_in_si_units);
    on_backends!(suite, [wgpu, cuda]: a_step_reads_nothing_for_bonds);
    once!(suite, each_system_has_the_bonds, bad_bonds);
    #[cfg(feature = "autodiff")]
    once!(suite, a_stiffness_has_a_gradient);
}

type EnergyAndSlope = fn(f64) -> [f64; 2];

/// k r⁴, with units, so that its inputs are scaled.
#[derive(Clone)]
struct Quartic;

impl Radial<1> for Quartic {
    fn eval<R: Real>(&self, r2: R, [stiffness]: [R; 1]) -> R {
        stiffness * r2 * r2
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(4, 0), [Units::NONE]))
    }
}

/// A ring of beads that closes through the box, and its bonds, of which every other is reversed.
pub fn ring<B: ThrongBackend>(
    setting: &Setting<B>,
    n: usize,
) -> Result<(Bodies<B>, Vec<[usize; 2]>)> {
    let (noise, masses): (_, Vec<f64>) =
        (numbers(3 * n, 1), numbers(n, 2).iter().map(|x| 2.0 + x).collect());
    let place =
        |bead: usize| [0, 1, 2].map(|k| [bead as f64, 0.0, 0.0][k] + 0.1 * noise[3 * bead + k]);
    let beads = setting.at_rest(&(0..n).map(place).collect::<Vec<_>>(), &masses)?;
    let bond = |a: usize| if a.is_multiple_of(2) { [a, (a + 1) % n] } else { [(a + 1) % n, a] };
    Ok((beads.with_box(&[n as f64, 8.0, 8.0])?, (0..n).map(bond).collect()))
}

fn bonds_match_a_loop<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (beads, bonds) = ring(&setting, 40)?;
        let laws: [(_, EnergyAndSlope); 4] = [
            (Bonds::harmonic(&bonds, 3.0, 0.5), |r| [1.5 * (r - 0.5).powi(2), 3.0 * (r - 0.5)]),
            (Bonds::harmonic(&bonds, 3.0, 0.0), |r| [1.5 * r * r, 3.0 * r]),
            (Bonds::fene(&bonds, 30.0, 1.5), |r| {
                let slack = 1.0 - r * r / 2.25;
                [-33.75 * slack.ln(), 30.0 * r / slack]
            }),
            (Bonds::new(&bonds, Quartic, [2.0]), |r| [2.0 * r.powi(4), 8.0 * r.powi(3)]),
        ];
        for (law, energy) in laws {
            let bonded = |i, j| bonds.contains(&[i, j]) || bonds.contains(&[j, i]);
            let pair = |i, j, r| if bonded(i, j) { energy(r) } else { [0.0; 2] };
            // The pulls on a bead from its two sides nearly cancel.
            check_law(&setting, &law, &beads, &reference(&beads, pair)?, 5.0)?;
            let virial = reference(&beads, |i, j, r| [-r * pair(i, j, r)[1], 0.0])?[1].iter().sum();
            setting.check(&[law.virial(&beads)?], &[virial]);
        }
    }
    Ok(())
}

fn fene_bonds_have_a_limit<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let two = setting.at_rest(&[[0.0], [0.97]], &[1.0; 2])?;
        let energy: f64 = Bonds::fene(&[[0, 1]], 30.0, 1.5).energies(&two)?.iter().sum();
        assert!((energy - 18.278674).abs() < setting.pick(2e-5, 1e-6), "{energy}");

        let (law, words) =
            (Bonds::fene(&[[0, 1], [2, 1]], 30.0, 1.5), ["bond 1", "bodies 2 and 1"]);
        for last in [2.5, 2.6, 50.0] {
            let beads = setting.at_rest(&[[0.0], [1.0], [last]], &[1.0; 3])?;
            assert_refused(law.accelerations(&beads), &words);
            assert_refused(law.energies(&beads), &words);
            assert_refused(law.virial(&beads), &words);
        }

        // Too weak to hold, the bond is 1.55 long in the middle of step 6.
        let (x, v) = ([[0.0], [1.0], [2.0]], [[0.0], [0.0], [1.0]]);
        let beads = setting.bodies(Bodies::from_slices(&x, &v, &[1.0; 3], setting.on()))?;
        let weak = Bonds::fene(&[[0, 1], [2, 1]], 1e-3, 1.5);
        let both = (LennardJones::new().with_parameters(0.1, 1.0), weak);
        let mut sim = Simulation::new(beads, both, Leapfrog::new(0.1))?;
        let outcome = sim.run(100);
        assert!(matches!(outcome, Err(Error::NonFiniteBody { step: Some(6), .. })), "{outcome:?}");
        assert_refused(outcome, &words);
        assert_eq!(sim.steps(), 5);
    }
    Ok(())
}

/// Carbon monoxide, beside a body that is far away.
fn bonds_in_si_units<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        let atoms = setting.at_rest(&[[0.0], [1.5e-10], [1e15]], &[2e-26, 2.5e-26, 1.0])?;
        let law = Bonds::harmonic(&[[0, 1]], 1900.0, 1.1e-10);
        setting.check_to(&host(law.accelerations(&atoms)?), &[3.8e18, -3.04e18, 0.0], 2e-6);
        setting.check_to(&law.energies(&atoms)?, &[7.6e-19, 7.6e-19, 0.0], 2e-6);
    }
    Ok(())
}

fn a_chain_runs_and_resumes<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        let (beads, bonds) = ring(&setting, 40)?;
        let pairs = LennardJones::new().with_cutoff(2.5).with_method(Method::Cells);
        let law = |bonds: &[[usize; 2]], stiffness| {
            (pairs.clone().with_exclusions(bonds), Bonds::harmonic(bonds, stiffness, 1.0))
        };
        let rule = Leapfrog::new(0.005);
        let mut sim = Simulation::new(beads.clone(), law(&bonds, 100.0), rule)?;
        assert_eq!(sim.force_paths(), [beads.path(); 2]);
        let first = sim.energy()?;
        sim.run(20)?;
        let saved = sim.checkpoint()?;
        sim.run(20)?;
        assert!(sim.bodies().kinetic_energy()? > 0.2 * first);
        assert_close(&[sim.energy()?], &[first], 1e-3, "the energy");

        let mut plain = Simulation::new(beads.force_generic(), law(&bonds, 100.0), rule)?;
        plain.run(40)?;
        let [got, want] = [&sim, &plain].map(|sim| host(sim.bodies().velocities()));
        setting.check_to(&got, &want, setting.pick(1e-4, 1e-12));

        let mut resumed = Simulation::<B, _, _>::resume(&saved, law(&bonds, 100.0), rule, device)?;
        resumed.run(20)?;
        assert_eq!(resumed.bodies().to_vecs()?, sim.bodies().to_vecs()?);
        let resume = |law| Simulation::<B, _, _>::resume(&saved, law, rule, device);
        assert_refused(resume(law(&bonds, 99.0)), &["stiffness"]);
        assert_refused(resume((law(&bonds, 100.0).0, law(&bonds[1..], 100.0).1)), &["39 pairs"]);
        assert_refused(resume((pairs.clone(), law(&bonds, 100.0).1)), &["exclusions"]);
    }
    Ok(())
}

fn a_step_reads_nothing_for_bonds<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (beads, bonds) = ring(&fused::<B>(device).next().expect("there is f32"), 40)?;
    let law = (Bonds::fene(&bonds, 30.0, 1.5), Bonds::new(&bonds, Quartic, [2.0]));
    let mut sim = Simulation::new(beads, law, Leapfrog::new(0.005))?;
    sim.run(10)?;
    let profiler = Profiler::start();
    sim.run(50)?;
    let profile = profiler.finish();
    assert_eq!(count(&profile, Activity::Kernel, "displacement sum"), 100, "{profile}");
    assert!(count(&profile, Activity::Transfer, "") <= 5, "{profile}");
    Ok(())
}

/// Two unit masses on a spring of stiffness 2 swing with the angular frequency 2.
fn each_system_has_the_bonds() -> Outcome {
    let setting = fused::<Cpu>(DOUBLE.0).last().expect("there is f64");
    let x = setting.tensor(&[0.0, 1.25, 5.0, 5.5], [2, 2, 1]);
    let twins = Bodies::ensemble(x.clone(), x.zeros_like(), setting.tensor(&[1.0; 4], [2, 2]))?;
    let law = Bonds::harmonic(&[[0, 1]], 2.0, 1.0);
    let mut sim = Simulation::new(twins.clone(), law, Leapfrog::new(1e-3))?;
    sim.run(500)?;
    let (x, swing) = (host(sim.bodies().positions()), 1.0_f64.cos());
    let want = [1.0 + 0.25 * swing, 1.0 - 0.5 * swing];
    assert_close(&[x[1] - x[0], x[3] - x[2]], &want, 1e-7, "the lengths");
    assert_refused(Bonds::fene(&[[0, 1]], 1.0, 1.0).energies(&twins), &["bond 0", "system 0"]);
    assert_refused(Bonds::fene(&[[0, 2]], 1.0, 1.0).energies(&twins), &["[0, 2]", "has 2"]);
    Ok(())
}

#[cfg(feature = "autodiff")]
fn a_stiffness_has_a_gradient() -> Outcome {
    let setting = fused::<Autodiff<Cpu>>(DOUBLE.0).last().expect("there is f64");
    let (x, k) =
        (setting.column(&[0.0, 2.0]).require_grad(), setting.vector(&[3.0]).require_grad());
    let two = Bodies::new(x.clone(), setting.column(&[0.0; 2]), setting.vector(&[1.0; 2]))?;
    // The first body's acceleration is 4 k (x₁ − x₀)³.
    let accelerations = Bonds::new(&[[0, 1]], Quartic, k.clone()).accelerations(&two)?;
    let gradients = accelerations.narrow(0, 0, 1).sum().backward();
    assert_eq!(host(k.grad(&gradients).expect("it has a gradient")), [32.0]);
    assert_eq!(host(x.grad(&gradients).expect("it has a gradient")), [-144.0, 144.0]);
    Ok(())
}

fn bad_bonds() -> Outcome {
    let two = Bodies::<Cpu>::from_slices(&[[0.0], [1.0]], &[[0.0]; 2], &[1.0; 2], DOUBLE)?;
    let refused = |law: Bonds<Cpu>, words: &[&str]| {
        assert_refused(law.energies(&two), words);
        let run =
            Simulation::new(two.clone(), law, Leapfrog::new(0.1)).and_then(|mut sim| sim.run(3));
        assert_refused(run, words);
    };
    refused(Bonds::harmonic(&[[0, 2]], 1.0, 1.0), &["[0, 2]", "not there"]);
    refused(Bonds::harmonic(&[[1, 1]], 1.0, 1.0), &["[1, 1]", "itself"]);
    refused(Bonds::harmonic(&[[0, 1]], f64::NAN, 1.0), &["stiffness is NaN"]);
    refused(Bonds::fene(&[[0, 1]], 1.0, 0.0), &["length 0"]);
    let small = two.clone().with_box(&[2.5])?;
    assert_refused(Bonds::fene(&[[0, 1]], 1.0, 1.5).energies(&small), &["half the box"]);
    assert_eq!(host(Bonds::harmonic(&[], 1.0, 1.0).accelerations(&two)?), [0.0; 2]);
    Ok(())
}
