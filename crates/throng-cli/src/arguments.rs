//! The command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, ValueEnum, value_parser};
use throng::sim::Gravity;
use throng::{BackendKind, Choice, Precision};

/// Pairwise forces and N-body simulations on CUDA, wgpu or the CPU.
#[derive(Parser)]
#[command(name = "throng", version)]
pub enum Command {
    /// List the backends, and the device that each would use
    Devices,
    /// Print each body's acceleration and its share of the potential energy, as CSV
    Forces(Forces),
    /// Move the bodies through time
    Simulate(Simulate),
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Forces {
    /// A table of bodies, with the columns mass,x,y,z,vx,vy,vz
    pub file: PathBuf,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(group = ArgGroup::new("start").required(true), group = ArgGroup::new("end").required(true))]
pub struct Simulate {
    /// A table of bodies, with the columns mass,x,y,z,vx,vy,vz
    #[arg(group = "start")]
    pub file: Option<PathBuf>,
    /// Start from generated bodies instead of a file
    #[arg(long, group = "start", value_name = "NAME")]
    pub preset: Option<Preset>,
    /// The number of bodies of the preset
    #[arg(long, default_value_t = 1000, conflicts_with = "file", value_name = "N")]
    pub bodies: usize,
    /// The seed of the preset
    #[arg(long, default_value_t = 0, conflicts_with = "file", value_name = "S")]
    pub seed: u64,
    /// The time step; a negative one runs backwards
    #[arg(long, allow_hyphen_values = true)]
    pub dt: f64,
    /// Take this many steps
    #[arg(long, group = "end", value_name = "K")]
    pub steps: Option<u64>,
    /// Run until exactly this time
    #[arg(long, group = "end", value_name = "T", allow_hyphen_values = true)]
    pub until: Option<f64>,
    /// The rule for one step
    #[arg(long, default_value = "leapfrog")]
    pub integrator: Rule,
    /// Write the last state to this CSV file
    #[arg(long = "final", value_name = "OUT.csv")]
    pub last: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
pub struct Options {
    /// Where to compute
    #[arg(long, default_value = "auto")]
    pub backend: Backend,
    /// The type of the numbers [default: f64 on a CPU, f32 on a GPU]
    #[arg(long)]
    precision: Option<Float>,
    /// The number of CPU threads [default: all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// The force law
    #[arg(long, default_value = "gravity")]
    force: Force,
    /// How pairs are visited
    #[arg(long, default_value = "direct")]
    method: Method,
    /// The gravitational constant
    #[arg(long = "G", default_value_t = 1.0, value_name = "G")]
    constant: f64,
    /// The Plummer softening length
    #[arg(long, default_value_t = 0.0, value_name = "EPS")]
    softening: f64,
    /// Print where the time went, to standard error
    #[arg(long)]
    pub profile: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Backend {
    Auto,
    Ndarray,
    Flex,
    Wgpu,
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
enum Float {
    F32,
    F64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Force {
    Gravity,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    Direct,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Preset {
    Plummer,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Rule {
    SymplecticEuler,
    Leapfrog,
}

impl Backend {
    pub fn choose(self) -> throng::Result<Choice> {
        match self {
            Self::Auto => Choice::best(),
            Self::Ndarray => Choice::of(BackendKind::NdArray),
            Self::Flex => Choice::of(BackendKind::Flex),
            Self::Wgpu => Choice::of(BackendKind::Wgpu),
            Self::Cuda => Choice::of(BackendKind::Cuda),
        }
    }
}

impl Options {
    pub fn precision(&self, backend: BackendKind) -> Precision {
        match self.precision.unwrap_or(if backend.is_gpu() { Float::F32 } else { Float::F64 }) {
            Float::F32 => Precision::F32,
            Float::F64 => Precision::F64,
        }
    }

    pub fn law(&self) -> Gravity {
        let (Force::Gravity, Method::Direct) = (self.force, self.method);
        Gravity::new().with_constant(self.constant).with_softening(self.softening)
    }
}
