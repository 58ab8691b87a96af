//! The `throng` command: a thin client of the library.
//!
//! Results go to standard output, and progress and notices to standard error.

mod arguments;
mod bodies_file;
mod context;
mod forces;
mod outcome;
mod outputs;
mod physics;
mod simulate;

use std::io::{self, Write};
use std::process::ExitCode;

use arguments::Command;
use clap::Parser;
use context::Context;
use outcome::{Interrupted, Outcome};
use simulate::Notes;
use throng::profile::Profiler;
use throng::sim::Checkpoint;
use throng::{BackendKind, Choice, Precision, Task, ThrongBackend};

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Interrupted>() => ExitCode::from(130),
        // A reader such as `head` has seen enough.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Outcome {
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
    if let Some(threads) = machine.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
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
