//! Bodies that move under pairwise forces.
//!
//! ```
//! use throng::prelude::*;
//!
//! let device = Default::default();
//! let bodies = Bodies::<Cpu>::plummer(100, Key::new(7), &device)?;
//! let mut sim = Simulation::new(bodies, Gravity::new().with_softening(0.05), Leapfrog::new(1e-3))?;
//! let before = sim.energy()?;
//! sim.run(100)?;
//! assert!((sim.energy()? / before - 1.0).abs() < 1e-4);
//! # Ok::<(), throng::Error>(())
//! ```

mod attributes;
mod bodies;
mod checkpoint;
mod clock;
mod diagnostics;
mod files;
mod forces;
mod host;
mod integrators;
mod motion;
#[cfg(feature = "pictures")]
mod picture;
mod record;
mod simulation;
mod starts;
mod trajectory;

pub use bodies::Bodies;
pub use checkpoint::Checkpoint;
pub use files::{BodiesFile, BodiesReader};
pub use forces::{Coulomb, Field, ForceLaw, Gravity, LennardJones, PairLaw, Potential};
pub use integrators::{Integrator, Langevin, Leapfrog, Radau15, Rk4, SymplecticEuler, Yoshida4};
#[cfg(feature = "pictures")]
pub use picture::{Picture, plot_energy_error};
pub use record::Record;
pub use simulation::{Frame, Frames, Simulation};
pub use starts::{Lattice, Orbit};
pub use trajectory::{Trajectory, check_writable};
