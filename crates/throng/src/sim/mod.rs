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
mod images;
mod integrators;
mod log;
mod minimise;
mod motion;
mod observables;
mod on_tensors;
#[cfg(feature = "pictures")]
mod picture;
mod prepared;
mod record;
mod run;
mod simulation;
mod starts;
mod trajectory;
mod warnings;
mod watch;

pub use bodies::Bodies;
pub use checkpoint::Checkpoint;
pub use files::{BodiesFile, BodiesReader};
pub use forces::{
    Bonds, Coulomb, Ewald, Field, ForceLaw, Gravity, LennardJones, PairLaw, Potential,
};
pub use integrators::{
    Integrator, Langevin, Leapfrog, NoseHoover, Radau15, Rk4, SymplecticEuler, Yoshida4,
};
pub use log::Log;
#[cfg(feature = "pictures")]
pub use picture::{Picture, plot_energy_error, plot_radial_distribution};
pub use record::Record;
pub use simulation::{Frame, Frames, Simulation};
pub use starts::{Lattice, Orbit};
pub use trajectory::{Trajectory, check_writable};
pub use warnings::Warning;

/// See [`precompiled`](mod@crate::precompiled).
pub(crate) fn doors<B: crate::ThrongBackend>() -> Vec<*const ()> {
    type Any<B> = Simulation<B, Vec<Gravity>, Radau15<B>>;
    crate::precompiled::addresses![
        Bodies::<B>::ensemble,
        Bodies::<B>::join,
        Bodies::<B>::shifted,
        Bodies::<B>::centred,
        Bodies::<B>::kicked,
        Bodies::<B>::kinetic_energy,
        Bodies::<B>::momentum,
        Bodies::<B>::angular_momentum,
        Bodies::<B>::warnings,
        Bodies::<B>::minimised,
        Bodies::<B>::radial_distribution,
        Bodies::<B>::mean_squared_displacement,
        Log::push::<B>,
        Any::<B>::resume,
        Any::<B>::run,
        Any::<B>::checkpoint,
        Any::<B>::warnings,
        <Gravity as PairLaw<B>>::accelerations_between,
        Bonds::<B>::fene,
        <Bonds<B> as ForceLaw<B>>::force_terms,
        <Bonds<B> as ForceLaw<B>>::energies,
        <Field<B> as ForceLaw<B>>::accelerations,
        <Coulomb as ForceLaw<B>>::force_terms,
        <Coulomb as ForceLaw<B>>::energies,
        <Ewald as ForceLaw<B>>::force_terms,
        <Ewald as ForceLaw<B>>::energies,
        <LennardJones as ForceLaw<B>>::force_terms,
        <LennardJones as ForceLaw<B>>::energies,
    ]
}
