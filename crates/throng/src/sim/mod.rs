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
mod elements;
mod events;
mod files;
mod forces;
mod hierarchy;
mod host;
mod images;
mod integrators;
mod log;
mod meetings;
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
mod subsets;
mod trajectory;
mod warnings;
mod watch;

pub use bodies::Bodies;
pub use checkpoint::Checkpoint;
pub use events::{Event, EventKind, Events};
pub use files::{BodiesFile, BodiesReader};
pub use forces::{
    Bonds, Coulomb, Ewald, Field, ForceLaw, Gravity, LennardJones, PairLaw, Potential, Relativity,
    SampledErrors,
};
pub use integrators::{
    Integrator, Langevin, Leapfrog, NoseHoover, Radau15, Rk4, SymplecticEuler, WisdomHolman,
    Yoshida4,
};
pub use log::Log;
#[cfg(feature = "pictures")]
pub use picture::{Picture, plot_energy_error, plot_points, plot_radial_distribution};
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
        Bodies::<B>::without,
        Bodies::<B>::with_masses,
        Bodies::<B>::orbits,
        Log::push::<B>,
        Any::<B>::resume,
        Any::<B>::run,
        Any::<B>::with_events,
        events::Conductor::<B>::edited,
        events::Conductor::<B>::write,
        <WisdomHolman<B> as Integrator<B>>::restore,
        <Relativity as ForceLaw<B>>::force_terms,
        <Relativity as ForceLaw<B>>::energies,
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
