//! `throng simulate` and `throng resume`.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGINT, SIGTERM};
use throng::sim::{Bodies, Checkpoint, Simulation};
use throng::{Key, ThrongBackend};

use crate::arguments::{End, Outputs, Preset, Resume, Simulate};
use crate::context::Context;
use crate::outcome::{Interrupted, Outcome};
use crate::outputs::Files;
use crate::physics::{Force, Law, Run, Stepping};

/// What the command keeps in a checkpoint's notes, as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Notes {
    pub backend: String,
    energy_initial: f64,
    law: Law,
    stepping: Stepping,
}

impl Notes {
    pub fn of(checkpoint: &Checkpoint, path: &Path) -> Outcome<Self> {
        serde_json::from_str(checkpoint.notes()).map_err(|_| {
            let path = path.display();
            format!("{path}: this command did not write the checkpoint, so it cannot tell the force law; use `Simulation::resume`").into()
        })
    }
}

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
            if law.force != Some(Force::Lj) {
                law.softening.get_or_insert(0.1);
            }
            Bodies::galaxy_collision(count.unwrap_or(4000), key, on)?
        }
        Preset::LjFluid => {
            if *law.force.get_or_insert(Force::Lj) == Force::Lj {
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
    let files = Files::create(&settings.outputs, settings.file.as_deref(), false)?;
    let mut law = settings.law.clone();
    let bodies = match (settings.preset, &settings.file) {
        (Some(preset), _) => generate(preset, settings, &mut law, context)?,
        (None, file) => {
            settings.reading.read(file.as_deref().ok_or("name a file or a preset")?, context)?
        }
    };
    let bodies = law.prepare(if settings.compensated { bodies.compensated() } else { bodies })?;
    let sim = Simulation::new(bodies, law.build()?, settings.stepping.build()?)?;
    let notes = Notes {
        backend: context.backend.name().into(),
        energy_initial: sim.energy()?,
        law,
        stepping: settings.stepping.clone(),
    };
    carry_out(sim, &notes, settings.end, files, &settings.outputs)
}

pub fn resume<B: ThrongBackend>(
    settings: &Resume,
    (checkpoint, notes): (Checkpoint, Notes),
    context: &Context<B>,
) -> Outcome {
    let files = Files::create(&settings.outputs, Some(&settings.file), true)?;
    let checkpoint = checkpoint.with_precision(context.precision);
    let sim = Simulation::resume(
        &checkpoint,
        notes.law.build()?,
        notes.stepping.build()?,
        &context.device,
    )?;
    carry_out::<B>(
        sim,
        &Notes { backend: context.backend.name().into(), ..notes },
        settings.end,
        files,
        &settings.outputs,
    )
}

/// A flag that Ctrl-C or a polite kill raises. A second one ends the program at once.
fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}

fn carry_out<B: ThrongBackend>(
    mut sim: Run<B>,
    notes: &Notes,
    end: End,
    mut files: Files<'_>,
    outputs: &Outputs,
) -> Outcome {
    let (stop, notes_text) = (stop_flag()?, serde_json::to_string(notes)?);
    let (first_step, first_time, mut elapsed) = (sim.steps(), sim.time(), Duration::ZERO);
    // The bar hides itself when standard error is no terminal.
    let bar = ProgressBar::new(1000)
        .with_style(ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")?);
    let mut advance = || -> Outcome {
        let mut done = end.steps == Some(0) || end.until == Some(first_time);
        files.observe(&sim, 0.0)?;
        while !done {
            if stop.load(Ordering::Relaxed) {
                return Err(Interrupted.into());
            }
            let (started, progress) =
                (Instant::now(), |sim: &Run<B>| match (end.steps, end.until) {
                    (_, Some(time)) => (sim.time() - first_time) / (time - first_time),
                    (steps, _) => (sim.steps() - first_step) as f64 / steps.unwrap_or(1) as f64,
                });
            done = match end.until {
                Some(time) => sim.step_towards(time)?,
                None => sim.step().map(|()| Some(sim.steps() - first_step) == end.steps)?,
            };
            elapsed += started.elapsed();
            bar.set_position((1000.0 * progress(&sim)) as u64);
            files.observe(&sim, progress(&sim))?;
            files.save_if_due(&sim, &notes_text)?;
        }
        Ok(())
    };
    let outcome = advance();
    bar.finish_and_clear();
    // A run that could not start replaces nothing. Otherwise what there is so far is kept.
    if sim.steps() == first_step && outcome.as_ref().is_err_and(|error| !error.is::<Interrupted>())
    {
        return outcome;
    }
    let finished = files.finish(&sim, outcome.is_ok(), &notes_text);
    if let Err(error) = outcome {
        finished.err().into_iter().for_each(|also| eprintln!("note: {also}"));
        if error.is::<Interrupted>() {
            eprintln!("stopped at step {}, time {:?}", sim.steps(), sim.time());
        }
        return Err(error);
    }
    finished?;
    report(&sim, notes, elapsed.as_secs_f64(), outputs.json)
}

fn report<B: ThrongBackend>(sim: &Run<B>, notes: &Notes, seconds: f64, json: bool) -> Outcome {
    let (bodies, steps, time) = (sim.bodies().len(), sim.steps(), sim.time());
    let (initial, last, mut out) = (notes.energy_initial, sim.energy()?, io::stdout().lock());
    if json {
        let summary = serde_json::json!({
            "bodies": bodies, "steps": steps, "time": time, "energy_initial": initial, "energy_final": last,
            "backend": notes.backend, "precision": sim.bodies().precision().to_string(), "seconds": seconds,
        });
        return Ok(writeln!(out, "{summary}")?);
    }
    writeln!(out, "{bodies} bodies, {steps} steps to time {time:?}, in {seconds:.3} s")?;
    let drift = if initial == 0.0 {
        String::new()
    } else {
        format!(" (relative change {:.1e})", (last - initial) / initial.abs())
    };
    Ok(writeln!(out, "energy {initial:.9e} -> {last:.9e}{drift}")?)
}
