//! Carries a simulation to its end in blocks of steps, and reports on it.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use throng::ThrongBackend;

use crate::arguments::{End, Outputs};
use crate::events;
use crate::notes::Notes;
use crate::outcome::{Interrupted, Outcome};
use crate::outputs::Files;
use crate::physics::Run;
use crate::schedule::{Course, Pace};
use crate::signals::Stop;
use crate::warnings::Warnings;

/// A run of the command.
pub struct Runner<'a, B: ThrongBackend> {
    pub sim: Run<B>,
    pub notes: Notes,
    pub outputs: &'a Outputs,
    /// The time spent in making the simulation and in its steps.
    pub elapsed: Duration,
}

impl<B: ThrongBackend> Runner<'_, B> {
    /// Runs to the `end`, writes the files and prints the summary.
    pub fn carry_out(mut self, end: End, resumed: bool) -> Outcome {
        let (first_step, first_time) = (self.sim.steps(), self.sim.time());
        let course =
            Course { first_step, first_time, end, fixed_dt: self.notes.stepping.fixed_dt() };
        let mut files = Files::open(self.outputs, &self.sim, course, (&self.notes, resumed))?;
        let stop = Stop::listen().map_err(|error| format!("cannot listen for signals: {error}"))?;
        // What is already known is said now, and not after a long run.
        let mut warnings = Warnings::default();
        warnings.show(self.sim.warnings()?);
        // The bar hides itself when standard error is no terminal.
        let bar = ProgressBar::new(1000)
            .with_style(ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")?);
        let outcome = self.advance(course, &mut files, &stop, &bar);
        bar.finish_and_clear();
        // A run that could not start replaces nothing. Otherwise what there is so far is kept.
        if self.sim.steps() == first_step
            && outcome.as_ref().is_err_and(|error| !error.is::<Interrupted>())
        {
            return outcome;
        }
        let finished = files.finish(&self.sim, outcome.is_ok(), &self.notes, &stop);
        if let Err(error) = outcome {
            let also = finished.err().filter(|also| !also.is::<Interrupted>());
            also.into_iter().for_each(|also| eprintln!("note: {also}"));
            if error.is::<Interrupted>() {
                eprintln!("stopped at step {}, time {:?}", self.sim.steps(), self.sim.time());
            }
            return Err(error);
        }
        // The run itself is whole even if its pictures were not waited for.
        if finished.as_ref().err().is_none_or(|error| error.is::<Interrupted>()) {
            warnings.show(self.sim.warnings()?);
            warnings.show_failures(self.sim.events());
            self.report(&warnings)?;
        }
        finished
    }

    fn advance(
        &mut self,
        course: Course,
        files: &mut Files<'_>,
        stop: &Stop,
        bar: &ProgressBar,
    ) -> Outcome {
        let (sim, end) = (&mut self.sim, course.end);
        let mut pace = Pace::new(self.outputs.checkpoint_every);
        let mut done = end.steps == Some(0) || end.until == Some(course.first_time);
        files.begin(sim)?;
        while !done {
            if stop.requested() {
                return Err(Interrupted.into());
            }
            let (step, started) = (sim.steps(), Instant::now());
            let block = pace.steps().min(files.steps_until_due(step));
            done = match end.until {
                Some(time) => sim.run_towards(time, block)?,
                None => {
                    let left = end.steps.unwrap_or(0) - (step - course.first_step);
                    sim.run(block.min(left))?;
                    block >= left || sim.is_stopped()
                }
            };
            let time = started.elapsed();
            self.elapsed += time;
            pace.measure(sim.steps() - step, time);
            bar.set_position((1000.0 * course.progress(sim.steps(), sim.time())) as u64);
            files.observe(sim, &self.notes)?;
        }
        Ok(())
    }

    fn report(&self, warnings: &Warnings) -> Outcome {
        let (sim, notes, seconds) = (&self.sim, &self.notes, self.elapsed.as_secs_f64());
        let (bodies, steps, time) = (sim.bodies().len(), sim.steps(), sim.time());
        let (initial, last, mut out) = (notes.energy_initial, sim.energy()?, io::stdout().lock());
        if self.outputs.json {
            let summary = serde_json::json!({
                "bodies": bodies, "steps": steps, "time": time, "energy_initial": initial, "energy_final": last,
                "backend": notes.backend, "precision": sim.bodies().precision().to_string(), "seconds": seconds,
                "warnings": warnings.texts(), "events": sim.events().len(),
                "systems": sim.bodies().systems(), "stopped": events::stopped(sim),
            });
            return Ok(writeln!(out, "{summary}")?);
        }
        writeln!(out, "{bodies} bodies, {steps} steps to time {time:?}, in {seconds:.3} s")?;
        events::summary(sim).into_iter().try_for_each(|line| writeln!(out, "{line}"))?;
        let drift = if initial == 0.0 {
            String::new()
        } else {
            format!(" (relative change {:.1e})", (last - initial) / initial.abs())
        };
        Ok(writeln!(out, "energy {initial:.9e} -> {last:.9e}{drift}")?)
    }
}
