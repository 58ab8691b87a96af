//! Simulations under an Ewald sum.

use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{Ewald, LennardJones};
use throng::{ExecutionPath, Result};

use super::salt;
use crate::harness::{Outcome, Suite};
use crate::support::{Setting, assert_refused, count, fused, fused_path, host};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]: a_run_has_the_forces_of_the_sum, a_run_keeps_its_energy_and_resumes);
}

/// Ions that repel at short range, with the first two excluded from Coulomb's force.
fn melt<B: ThrongBackend>(setting: &Setting<B>) -> Result<(Bodies<B>, (LennardJones, Ewald))> {
    let core =
        LennardJones::new().with_parameters(0.9, 0.1).with_cutoff(0.9 * 2_f64.powf(1.0 / 6.0));
    let law = (
        core.with_shift().with_method(Method::Cells),
        Ewald::coulomb(1e-4).with_exclusions(&[[0, 1]]),
    );
    Ok((salt([6; 3], 0.12).bodies(setting, &[1.0; 216])?, law))
}

/// From rest, one short step gives each ion its acceleration times the step.
fn a_run_has_the_forces_of_the_sum<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let system = salt([6, 6, 8], 0.3);
    let fields = system.sums().fields;
    let want: Vec<_> = (0..3 * 288).map(|at| 1e-6 * fields[at] * system.charges[at / 3]).collect();
    for setting in fused::<B>(device) {
        let ions = system.bodies(&setting, &[1.0; 288])?;
        let mut sim = Simulation::new(ions, Ewald::coulomb(1e-4), Leapfrog::new(1e-6))?;
        assert!(!sim.force_paths().contains(&ExecutionPath::Generic));
        sim.step()?;
        setting.check_to(&host(sim.bodies().velocities()), &want, 1e-4);

        let profiler = Profiler::start();
        sim.run(5)?;
        let profile = profiler.finish();
        assert_eq!(count(&profile, Activity::Compilation, "mesh"), 0, "the mesh is prepared once");
        let launches = count(&profile, Activity::Kernel, "mesh");
        let on_host = fused_path::<B>() == ExecutionPath::Simd;
        assert!(if on_host { launches == 5 } else { launches >= 45 }, "{launches}");
    }
    Ok(())
}

fn a_run_keeps_its_energy_and_resumes<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        let ((ions, law), rule) = (melt(&setting)?, Leapfrog::new(0.002));
        let mut sim = Simulation::new(ions, law.clone(), rule)?;
        let before = sim.energy()?;
        sim.run(30)?;
        let checkpoint = sim.checkpoint()?;
        sim.run(40)?;
        let (drift, kinetic) = (sim.energy()? - before, sim.bodies().kinetic_energy()?);
        assert!(kinetic > 10.0 && drift.abs() < 1e-3 * kinetic, "{drift} of {kinetic}");
        assert_eq!(sim.warnings()?, []);

        let mut resumed = Simulation::<B, _, _>::resume(&checkpoint, law.clone(), rule, device)?;
        resumed.run(7)?;
        resumed.run(33)?;
        assert_eq!(resumed.bodies().to_vecs()?, sim.bodies().to_vecs()?);

        let (core, same) = law;
        for (other, word) in [
            (Ewald::coulomb(1e-3).with_exclusions(&[[0, 1]]), "error"),
            (same.clone().with_exclusions(&[[0, 2]]), "exclusions"),
            (same.with_softening(0.1), "softening"),
        ] {
            let resumed =
                Simulation::<B, _, _>::resume(&checkpoint, (core.clone(), other), rule, device);
            assert_refused(resumed.map(drop), &[word, "checkpoint"]);
        }
    }
    Ok(())
}
