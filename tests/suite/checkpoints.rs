//! Saving a simulation and going on from it.

use throng::prelude::*;
use throng::sim::{Checkpoint, Coulomb, Integrator, Langevin, Radau15, WisdomHolman, Yoshida4};

use crate::harness::{Outcome, Suite};
use crate::integrators::fixed_rules;
use crate::support::{DOUBLE, assert_close, assert_refused, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]: every_integrator_restarts_bit_for_bit, a_run_moves_between_backends);
    once!(
        suite,
        other_settings_are_refused,
        an_ensemble_stays_one,
        other_bodies_take_over_the_clock
    );
}

fn rule<B: ThrongBackend>(index: usize) -> Box<dyn Integrator<B>> {
    match index {
        4 => Box::new(Radau15::new(0.01)),
        5 => Box::new(Langevin::new(0.01, 0.5, Key::new(9))),
        _ => fixed_rules(0.01).remove(index),
    }
}

fn every_integrator_restarts_bit_for_bit<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, law) =
        (folder.path().join("run"), (Gravity::new(), Coulomb::new().with_constant(0.01)));
    for setting in settings::<B>(device).iter().filter(|setting| !setting.generic) {
        let start = Bodies::<B>::plummer(6, Key::new(1), setting.on())?
            .with_charges(setting.tensor(&numbers(6, 2), [6]))?;
        let start = start
            .with_softenings(setting.tensor(&[0.1; 6], [6]))?
            .with_box(&[90.0; 3])?
            .with_names(["α", "=1", "", "\"", "e", "f"])?;
        for index in 0..6 {
            let start = if index % 2 == 0 { start.clone() } else { start.clone().compensated() };
            let mut whole = Simulation::new(start, law, rule(index))?;
            whole.run(2)?;
            whole.checkpoint()?.with_notes("mine").write(&path)?;
            let saved = Checkpoint::read(&path)?;
            let mut resumed = Simulation::resume(&saved, law, rule(index), device)?;
            for sim in [&mut whole, &mut resumed] {
                sim.run(2)?;
            }
            let [whole, resumed] = [whole, resumed].map(|sim| {
                let bodies = sim.bodies();
                (
                    bodies.to_vecs().ok(),
                    bodies.residuals().map(|parts| parts.map(host)),
                    bodies.names().map(<[_]>::to_vec),
                    sim.steps(),
                    sim.time(),
                )
            });
            assert_eq!((whole, saved.notes()), (resumed, "mine"), "rule {index}");
        }
    }
    Ok(())
}

fn a_run_moves_between_backends<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let mut sim =
        Simulation::new(Bodies::<Cpu>::figure_eight(DOUBLE)?, Gravity::new(), Yoshida4::new(0.01))?;
    sim.run(5)?;
    let saved = sim.checkpoint()?.with_precision(Precision::F32);
    let mut moved =
        Simulation::<B, _, _>::resume(&saved, Gravity::new(), Yoshida4::new(0.01), device)?;
    sim.run(5)?;
    moved.run(5)?;
    assert_eq!((moved.time(), moved.bodies().precision()), (sim.time(), Precision::F32));
    assert_close(
        &host(moved.bodies().positions()),
        &host(sim.bodies().positions()),
        2e-6,
        "positions",
    );
    Ok(())
}

fn other_settings_are_refused() -> Outcome {
    let saved =
        Simulation::new(Bodies::<Cpu>::figure_eight(DOUBLE)?, Gravity::new(), Leapfrog::new(0.01))?
            .checkpoint()?;
    let resume = |law, rule: Box<dyn Integrator<Cpu>>| {
        Simulation::resume(&saved, law, rule, DOUBLE.0).map(drop)
    };
    assert_refused(
        resume(Gravity::new().with_softening(0.5), rule(1)),
        &["softening is 0.5", "was 0"],
    );
    assert_refused(resume(Gravity::new(), rule(2)), &["yoshida4", "leapfrog"]);
    assert_refused(resume(Gravity::new(), Box::new(Leapfrog::new(0.02))), &["dt is 0.02"]);
    Ok(())
}

fn an_ensemble_stays_one() -> Outcome {
    let (setting, folder) = (settings::<Cpu>(DOUBLE.0).remove(0), tempfile::tempdir()?);
    let [x, v] = [1, 2].map(|seed| setting.tensor(&numbers(40, seed), [4, 2, 5]));
    let sim = Simulation::new(
        Bodies::ensemble(x, v, setting.tensor(&[1.0; 8], [4, 2]))?,
        Gravity::new(),
        rule(1),
    )?;
    sim.checkpoint()?.write(folder.path().join("run"))?;
    let resumed = Simulation::resume(
        &Checkpoint::read(folder.path().join("run"))?,
        Gravity::new(),
        rule::<Cpu>(1),
        DOUBLE.0,
    )?;
    assert_eq!(
        (resumed.system_energies()?, resumed.bodies().systems()),
        (sim.system_energies()?, 4)
    );
    Ok(())
}

fn other_bodies_take_over_the_clock() -> Outcome {
    let planets = Bodies::<Cpu>::solar_system(DOUBLE)?;
    let (inner, law, leapfrog) = (planets.slice(0..5)?, Gravity::new(), Leapfrog::new(0.01));
    let mut sim = Simulation::new(planets.clone(), law, leapfrog)?;
    sim.run(3)?;
    let saved = sim.checkpoint()?.with_bodies(&inner)?;
    let later = Simulation::<Cpu, _, _>::resume(&saved, law, leapfrog, DOUBLE.0)?;
    assert_eq!((later.steps(), later.bodies().to_vecs()?), (3, inner.to_vecs()?));

    let with_state: [Box<dyn Integrator<Cpu>>; 2] =
        [Box::new(Radau15::new(0.01)), Box::new(WisdomHolman::new(0.01))];
    for rule in with_state {
        let saved = Simulation::new(planets.clone(), law, rule)?.checkpoint()?;
        assert_refused(saved.with_bodies(&inner), &["belongs to the saved bodies"]);
    }
    Ok(())
}
