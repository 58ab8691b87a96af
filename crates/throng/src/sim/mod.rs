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

mod bodies;
mod diagnostics;
mod files;
mod force;
mod gravity;
mod integrator;
mod potential;
mod presets;
mod simulation;

pub use bodies::Bodies;
pub use files::BodiesFile;
pub use force::ForceLaw;
pub use gravity::Gravity;
pub use integrator::{Integrator, Leapfrog, SymplecticEuler};
pub use potential::Potential;
pub use simulation::{Frame, Frames, Simulation};
