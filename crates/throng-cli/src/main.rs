//! The `throng` command: a thin client of the library.
//!
//! Results go to standard output, and progress and notices to standard error.

mod arguments;
mod forces;
mod simulate;

use std::io::{self, Write};
use std::process::ExitCode;

use arguments::{Command, Options};
use clap::Parser;
use throng::profile::Profiler;
use throng::sim::BodiesFile;
use throng::{BackendKind, Choice, Precision, Task, ThrongBackend};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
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
    let options = match &command {
        Command::Devices => return devices(),
        Command::Forces(forces) => &forces.options,
        Command::Simulate(simulate) => &simulate.options,
    };
    if let Some(threads) = options.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    let choice = options.backend.choose()?;
    let precision = options.precision(choice.kind());
    eprintln!("using {choice}, in {precision}");
    let profiler = options.profile.then(Profiler::start);
    choice.run(Job {
        command: &command,
        context: Context { options, backend: choice.kind(), precision },
    })?;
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

/// What every command that computes is told.
struct Context<'a> {
    options: &'a Options,
    backend: BackendKind,
    precision: Precision,
}

struct Job<'a> {
    command: &'a Command,
    context: Context<'a>,
}

impl Task for Job<'_> {
    type Output = Outcome;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Outcome {
        match self.command {
            Command::Devices => devices(),
            Command::Forces(forces) => forces::run::<B>(forces, &self.context, &device),
            Command::Simulate(simulate) => simulate::run::<B>(simulate, &self.context, &device),
        }
    }
}

/// Reads a file of bodies, and shows what had to be assumed.
fn read(path: &std::path::Path) -> Outcome<BodiesFile> {
    let file = BodiesFile::read(path)?;
    file.notices().iter().for_each(|notice| eprintln!("note: {notice}"));
    Ok(file)
}
