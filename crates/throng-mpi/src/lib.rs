//! Throng over MPI ranks: direct forces round a ring, Monte Carlo over disjoint samples, and sums
//! of gradients. Start the program with `mpirun -n 2 …`.
//!
//! ```no_run
//! use throng::prelude::*;
//! use throng_mpi::RingSimulation;
//!
//! fn main() -> std::process::ExitCode {
//!     throng_mpi::run(|world| {
//!         let bodies = Bodies::<Cpu>::plummer(10_000, Key::new(7), &Default::default())?;
//!         let gravity = Gravity::new().with_softening(0.01);
//!         let mut sim = RingSimulation::new(world, &bodies, gravity, Leapfrog::new(1e-3))?;
//!         sim.run(100)?;
//!         let energy = sim.energy()?;
//!         if world.rank() == 0 {
//!             println!("{energy}");
//!         }
//!         Ok(())
//!     })
//! }
//! ```
//!
//! Whatever communicates must be called by all ranks, in the same order.

mod ring;
mod simulation;
mod world;

pub use simulation::{LocalIntegrator, RingSimulation};
pub use world::{World, run};
