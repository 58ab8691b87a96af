//! Steps in time as lists of stages, and the CPU's loops that take many of them in cache.
//!
//! An integrator says what a step is as [`Stages`]. [`State`] runs them on the CPU; tensor
//! operations and GPU kernels run the same lists elsewhere.

mod chunk;
mod clock;
mod few;
mod field;
mod health;
mod many;
mod neighbours;
mod orbital;
mod passes;
mod pull;
mod seating;
mod stages;
mod state;
mod strength;
#[cfg(test)]
mod tests;
mod watch;

pub use clock::Clock;
pub use field::{reads_time, reads_velocities, sum_of_fields};
pub use health::Health;
pub use neighbours::Neighbourhood;
pub use pull::Pull;
pub use seating::{Census, Seating};
pub use stages::{Buffer, Entry, Stage, Stages, Table};
pub use state::{State, precompiled};
pub use strength::{Precise, Strength};
pub use watch::{is_unresolved, unresolved_program};
