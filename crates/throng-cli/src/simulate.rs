//! `throng simulate` and `throng resume`: the making of the simulation that is then run.

use std::time::Instant;

use throng::sim::{Bodies, Checkpoint, Simulation};
use throng::{Key, ThrongBackend};

use crate::arguments::{Preset, Resume, Simulate};
use crate::context::Context;
use crate::law::{Force, Law};
use crate::names;
use crate::notes::Notes;
use crate::outcome::Outcome;
use crate::run::Runner;

/// The most evaluations of the force that `--minimise` takes.
const EVALUATIONS: u64 = 100_000;

fn generate<B: ThrongBackend>(
    preset: Preset,
    settings: &Simulate,
    law: &mut Law,
    context: &Context<B>,
) -> Outcome<Bodies<B>> {
    let (key, on, count) = (Key::new(settings.stepping.seed), context.on(), settings.bodies);
    let bodies = match preset {
        Preset::Plummer => Bodies::plummer(count.unwrap_or(1000), key, on)?,
        Preset::FigureEight => Bodies::figure_eight(on)?,
        Preset::SolarSystem if law.constant.is_some_and(|g| g != 1.0) => {
            return Err("the masses of this preset include G = 4π² already; leave out --G".into());
        }
        Preset::SolarSystem => Bodies::solar_system(on)?,
        Preset::GalaxyCollision => {
            if law.has_long_range() {
                law.softening.get_or_insert(0.1);
            }
            Bodies::galaxy_collision(count.unwrap_or(4000), key, on)?
        }
        Preset::LjFluid => {
            law.force.get_or_insert(Force::Lj.into());
            if law.has(Force::Lj) {
                law.cutoff.get_or_insert(2.5);
            }
            Bodies::lj_fluid(count.unwrap_or(4000), key, on)?
        }
    };
    if count.is_some_and(|count| count != bodies.len()) {
        return Err(
            format!("this preset always has {} bodies; leave out --bodies", bodies.len()).into()
        );
    }
    Ok(bodies)
}

pub fn start<B: ThrongBackend>(settings: &Simulate, context: &Context<B>) -> Outcome {
    names::check(&settings.outputs, settings.file.as_deref(), false)?;
    let mut law = settings.law.clone();
    let bodies = match (settings.preset, &settings.file) {
        (Some(preset), _) => generate(preset, settings, &mut law, context)?,
        (None, file) => settings.reading.read(
            file.as_deref().ok_or("name a file or a preset")?,
            &law,
            context,
        )?,
    };
    let bodies = law.prepare(if settings.compensated { bodies.compensated() } else { bodies })?;
    let (force, integrator, started) = (law.build()?, settings.stepping.build()?, Instant::now());
    let bodies = match settings.minimise {
        Some(tolerance) => bodies.minimised(&force, tolerance, EVALUATIONS)?,
        None => bodies,
    };
    let sim = Simulation::new(bodies, force, integrator)?;
    let sim = settings.watching.apply(sim, settings.outputs.events.is_some())?;
    let elapsed = started.elapsed();
    let notes = Notes {
        backend: context.backend.name().into(),
        energy_initial: sim.energy()?,
        law,
        stepping: settings.stepping.clone(),
        trajectory: None,
        log: None,
        elements: None,
    };
    Runner { sim, notes, outputs: &settings.outputs, elapsed }.carry_out(settings.end, false)
}

pub fn resume<B: ThrongBackend>(
    settings: &Resume,
    (checkpoint, notes): (Checkpoint, Notes),
    context: &Context<B>,
) -> Outcome {
    names::check(&settings.outputs, Some(&settings.file), true)?;
    let started = Instant::now();
    let sim = Simulation::resume(
        &checkpoint.with_precision(context.precision),
        notes.law.build()?,
        notes.stepping.build()?,
        &context.device,
    )?;
    let notes = Notes { backend: context.backend.name().into(), ..notes };
    Runner::<B> { sim, notes, outputs: &settings.outputs, elapsed: started.elapsed() }
        .carry_out(settings.end, true)
}
