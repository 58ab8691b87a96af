//! The command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, ValueEnum, value_parser};
use throng::{BackendKind, Choice, Precision};

use crate::bodies_file::Reading;
use crate::events::Watching;
use crate::law::Law;
use crate::outcome::Outcome;
use crate::physics::Stepping;

/// Pairwise forces and N-body simulations on CUDA, wgpu or the CPU.
#[derive(Parser)]
#[command(name = "throng", version)]
#[allow(clippy::large_enum_variant)]
pub enum Command {
    /// List the backends, and the device that each would use
    Devices,
    /// Print each body's acceleration and its share of the potential energy, as CSV
    Forces(Forces),
    /// Move the bodies through time
    Simulate(Simulate),
    /// Go on from a checkpoint
    Resume(Resume),
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Forces {
    /// A table of bodies, with the columns mass,x,y,z,vx,vy,vz
    pub file: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub law: Law,
    #[command(flatten)]
    pub machine: Machine,
}

#[derive(Args)]
#[command(allow_negative_numbers = true, group = ArgGroup::new("start").required(true))]
pub struct Simulate {
    /// A table of bodies, with the columns mass,x,y,z,vx,vy,vz or mass,a,e,inc_deg,…; a column `system` makes an ensemble
    #[arg(group = "start")]
    pub file: Option<PathBuf>,
    /// Start from generated bodies instead of a file
    #[arg(long, group = "start", value_name = "NAME", conflicts_with_all = ["columns", "skip"])]
    pub preset: Option<Preset>,
    /// The number of bodies of the preset
    #[arg(long, conflicts_with = "file", value_name = "N")]
    pub bodies: Option<usize>,
    /// Keep what rounding takes from each step, and give it back in the next
    #[arg(long)]
    pub compensated: bool,
    /// First move the bodies to a minimum of the energy, where no force is above this
    #[arg(long, alias = "minimize", value_name = "FORCE", allow_hyphen_values = true)]
    pub minimise: Option<f64>,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub end: End,
    #[command(flatten)]
    pub stepping: Stepping,
    #[command(flatten)]
    pub law: Law,
    #[command(flatten)]
    pub watching: Watching,
    #[command(flatten)]
    pub outputs: Outputs,
    #[command(flatten)]
    pub machine: Machine,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Resume {
    /// The checkpoint. Its backend and precision are kept unless others are named
    #[arg(value_name = "CHECKPOINT")]
    pub file: PathBuf,
    #[command(flatten)]
    pub end: End,
    #[command(flatten)]
    pub outputs: Outputs,
    #[command(flatten)]
    pub machine: Machine,
}

#[derive(Args, Clone, Copy)]
#[group(required = true, multiple = false)]
pub struct End {
    /// Take this many more steps
    #[arg(long, value_name = "K")]
    pub steps: Option<u64>,
    /// Run until exactly this time
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    pub until: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Output", group = ArgGroup::new("series").multiple(true))]
pub struct Outputs {
    /// Write the last state to this .csv or .hdf5 file
    #[arg(long = "final", value_name = "OUT.csv")]
    pub last: Option<PathBuf>,
    /// Write frames to a .xyz, .npz, .csv or .pvd (VTK) file; `resume` continues the run's own
    #[arg(long, group = "series", value_name = "OUT")]
    pub trajectory: Option<PathBuf>,
    /// Write the energies, the temperature and the pressure as CSV; `resume` continues the run's own
    #[arg(long, group = "series", value_name = "OUT.csv")]
    pub log: Option<PathBuf>,
    /// Write each body's orbit about the first as CSV; `resume` continues the run's own
    #[arg(long, group = "series", value_name = "OUT.csv")]
    pub elements: Option<PathBuf>,
    /// Write all events of the run as CSV
    #[arg(long, value_name = "OUT.csv")]
    pub events: Option<PathBuf>,
    /// The steps between entries of the trajectory, the log and the elements; the first and last state are
    /// always in them [default: 1, or as before in a file that is continued]
    #[arg(long, requires = "series", value_name = "K", value_parser = value_parser!(u64).range(1..))]
    pub every: Option<u64>,
    /// Draw an animation with trails
    #[arg(long, value_name = "OUT.gif")]
    pub gif: Option<PathBuf>,
    /// Draw the last state with trails
    #[arg(long, value_name = "OUT.png")]
    pub png: Option<PathBuf>,
    /// Plot the error in energy against time
    #[arg(long, value_name = "OUT.png")]
    pub energy_plot: Option<PathBuf>,
    /// Save the run after its first step, at intervals, on Ctrl-C and at the end
    #[arg(long, value_name = "OUT")]
    pub checkpoint: Option<PathBuf>,
    /// The seconds between checkpoints
    #[arg(long, default_value = "60", requires = "checkpoint", value_name = "SECONDS", value_parser = seconds)]
    pub checkpoint_every: std::time::Duration,
    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,
}

fn seconds(text: &str) -> Result<std::time::Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(std::time::Duration::try_from_secs_f64(text.parse()?)?)
}

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct Machine {
    /// Where to compute [default: auto]
    #[arg(long)]
    backend: Option<Backend>,
    /// The type of the numbers [default: f64 on a CPU, f32 on a GPU]
    #[arg(long)]
    precision: Option<Float>,
    /// The number of CPU threads [default: all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// Print where the time went, to standard error
    #[arg(long)]
    pub profile: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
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
pub enum Preset {
    /// A star cluster in equilibrium; 1,000 bodies
    Plummer,
    /// Two discs that pass closely at about time 5; 4,000 bodies, softening 0.1
    GalaxyCollision,
    /// Three bodies on one orbit, of period 6.32591398
    FigureEight,
    /// The Sun and eight planets, in au and years; the masses include G
    SolarSystem,
    /// A melting crystal in a box; 4,000 atoms, --force lj --cutoff 2.5
    LjFluid,
}

impl Machine {
    /// The backend that was named, or else the one that a checkpoint was `saved` on, or else the best.
    pub fn choose(&self, saved: Option<&str>) -> Outcome<Choice> {
        Ok(match (self.backend, saved) {
            (None, Some(name)) => Choice::of(name.parse()?).map_err(|error| {
                format!(
                    "the checkpoint was made on {name}, but {error}; or name another with --backend"
                )
            })?,
            (None | Some(Backend::Auto), _) => Choice::best()?,
            (Some(Backend::Ndarray), _) => Choice::of(BackendKind::NdArray)?,
            (Some(Backend::Flex), _) => Choice::of(BackendKind::Flex)?,
            (Some(Backend::Wgpu), _) => Choice::of(BackendKind::Wgpu)?,
            (Some(Backend::Cuda), _) => Choice::of(BackendKind::Cuda)?,
        })
    }

    pub fn precision(&self) -> Option<Precision> {
        self.precision.map(|float| match float {
            Float::F32 => Precision::F32,
            Float::F64 => Precision::F64,
        })
    }
}
