//! The `throng` command: a thin client of the library.
//!
//! Results go to standard output, and progress and notices to standard error.

/// Takes the place of the standard macro in the whole crate. That one panics when standard error
/// is full or its terminal has closed, and a message that nobody can read must not end a run.
macro_rules! eprintln {
    ($($argument:tt)*) => {{
        let _ = std::io::Write::write_fmt(
            &mut std::io::stderr(),
            format_args!("{}\n", format_args!($($argument)*)),
        );
    }};
}

mod arguments;
mod bodies_file;
mod context;
mod events;
mod forces;
mod law;
mod limits;
mod names;
mod notes;
mod outcome;
mod outputs;
mod physics;
mod pictures;
mod run;
mod schedule;
mod series;
mod signals;
mod simulate;
mod warnings;

use std::io::{self, Write};
use std::process::ExitCode;

use arguments::Command;
use clap::Parser;
use context::Context;
use notes::Notes;
use outcome::{Interrupted, Outcome};
use throng::profile::Profiler;
use throng::sim::Checkpoint;
use throng::{BackendKind, Choice, Precision, Task, ThrongBackend};

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Interrupted>() => ExitCode::from(130),
        Err(error) => {
            // The errors of files are the library's own, so a bare one is that of standard output.
            match error.downcast_ref().map(io::Error::kind) {
                // A reader such as `head` has seen enough.
                Some(io::ErrorKind::BrokenPipe) => return ExitCode::SUCCESS,
                Some(_) => eprintln!("error: cannot write to standard output: {error}"),
                None => eprintln!("error: {error}"),
            }
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Outcome {
    limits::survive_large_files();
    let (machine, saved) = match &command {
        Command::Devices => return devices(),
        Command::Forces(forces) => (&forces.machine, None),
        Command::Simulate(simulate) => (&simulate.machine, None),
        Command::Resume(resume) => {
            let checkpoint = Checkpoint::read(&resume.file)?;
            let notes = Notes::of(&checkpoint, &resume.file)?;
            (&resume.machine, Some((checkpoint, notes)))
        }
    };
    // Left to start them on first use, rayon would panic if it could not. For it, 0 means all.
    rayon::ThreadPoolBuilder::new()
        .num_threads(machine.threads.unwrap_or(0).into())
        .build_global()
        .map_err(|error| {
            format!("cannot start the threads: {error}; ask for fewer with --threads")
        })?;
    let choice = machine.choose(saved.as_ref().map(|(_, notes)| notes.backend.as_str()))?;
    let usual = if choice.kind().is_gpu() { Precision::F32 } else { Precision::F64 };
    let precision = machine
        .precision()
        .or(saved.as_ref().map(|(checkpoint, _)| checkpoint.precision()))
        .unwrap_or(usual);
    eprintln!("using {choice}, in {precision}");
    let profiler = machine.profile.then(Profiler::start);
    choice.run(Job { command: &command, saved, backend: choice.kind(), precision })?;
    profiler.into_iter().for_each(|profiler| eprintln!("{}", profiler.finish()));
    Ok(())
}

fn devices() -> Outcome {
    let mut out = io::stdout().lock();
    for &kind in BackendKind::ALL {
        match Choice::of(kind) {
            Ok(choice) => writeln!(out, "{kind:8} {}", choice.device_name())?,
            Err(throng::Error::Unavailable { reason, .. }) => {
                writeln!(out, "{kind:8} not available: {reason}")?
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(writeln!(out, "{:8} {}", "auto", Choice::best()?)?)
}

struct Job<'a> {
    command: &'a Command,
    saved: Option<(Checkpoint, Notes)>,
    backend: BackendKind,
    precision: Precision,
}

impl Task for Job<'_> {
    type Output = Outcome;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Outcome {
        let context = Context::<B> { backend: self.backend, device, precision: self.precision };
        match (self.command, self.saved) {
            (Command::Forces(forces), _) => forces::run(forces, &context),
            (Command::Simulate(simulate), _) => simulate::start(simulate, &context),
            (Command::Resume(resume), Some(saved)) => simulate::resume(resume, saved, &context),
            _ => unreachable!("`run` lists the devices, and reads the checkpoint"),
        }
    }
}
