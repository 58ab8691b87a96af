//! `throng simulate`.

use std::io::{self, Write};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use throng::sim::{Bodies, BodiesFile, Integrator, Leapfrog, Simulation, SymplecticEuler};
use throng::{Key, ThrongBackend};

use crate::arguments::{Preset, Rule, Simulate};
use crate::{Context, Outcome};

pub fn run<B: ThrongBackend>(
    settings: &Simulate,
    context: &Context<'_>,
    device: &B::Device,
) -> Outcome {
    settings.last.iter().try_for_each(BodiesFile::check_writable)?;
    let mut file = settings.file.as_deref().map(crate::read).transpose()?.unwrap_or_default();
    let on = (device, context.precision);
    let bodies = match settings.preset {
        Some(Preset::Plummer) => {
            Bodies::<B>::plummer(settings.bodies, Key::new(settings.seed), on)?
        }
        None => file.bodies(on)?,
    };
    let integrator: Box<dyn Integrator<B>> = match settings.integrator {
        Rule::SymplecticEuler => Box::new(SymplecticEuler::new(settings.dt)),
        Rule::Leapfrog => Box::new(Leapfrog::new(settings.dt)),
    };
    let mut sim = Simulation::new(bodies, context.options.law(), integrator)?;
    let (initial, started) = (sim.energy()?, Instant::now());

    // The bar hides itself when standard error is no terminal.
    let steps = settings
        .steps
        .unwrap_or_else(|| (settings.until.unwrap_or(0.0) / settings.dt).ceil() as u64);
    let bar = ProgressBar::new(steps)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} steps, {eta} left")?);
    let mut advance = || -> throng::Result<()> {
        let Some(time) = settings.until else {
            return (0..steps).try_for_each(|_| sim.step().map(|()| bar.inc(1)));
        };
        while !sim.step_towards(time)? {
            bar.inc(1);
        }
        Ok(())
    };
    let (outcome, seconds) = (advance(), started.elapsed().as_secs_f64());
    bar.finish_and_clear();
    outcome?;

    if let Some(path) = &settings.last {
        file.update(sim.bodies())?;
        file.write_csv(path)?;
    }
    let (bodies, steps, time, last) = (sim.bodies().len(), sim.steps(), sim.time(), sim.energy()?);
    let mut out = io::stdout().lock();
    if settings.json {
        let summary = serde_json::json!({
            "bodies": bodies, "steps": steps, "time": time, "energy_initial": initial, "energy_final": last,
            "backend": context.backend.name(), "precision": context.precision.to_string(), "seconds": seconds,
        });
        return Ok(writeln!(out, "{summary}")?);
    }
    writeln!(out, "{bodies} bodies, {steps} steps to time {time}, in {seconds:.3} s")?;
    let drift = if initial == 0.0 {
        String::new()
    } else {
        format!(" (relative change {:.1e})", (last - initial) / initial.abs())
    };
    Ok(writeln!(out, "energy {initial:.9e} -> {last:.9e}{drift}")?)
}
