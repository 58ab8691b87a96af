//! Data-parallel arrays on [Burn](burn), with the same code on CUDA, wgpu and the CPU.
//!
//! | Module | Job |
//! |---|---|
//! | [`rows`] | run a [`formula`] on every row, fused, with loops, tables and gradients |
//! | [`sim`] | move bodies under pairwise forces |
//! | [`pairs`] | reduce a formula over all pairs of rows, with gradients, in linear memory |
//! | [`monte_carlo`] | average an integrand over [`random`] samples |
//! | [`batch`] | deal rows into shuffled mini-batches |
//!
//! ```
//! use throng::prelude::*;
//!
//! fn drift<B: ThrongBackend>(device: &B::Device) -> throng::Result<f64> {
//!     let stars = Bodies::<B>::plummer(100, Key::new(7), device)?;
//!     let mut sim = Simulation::new(stars, Gravity::new().with_softening(0.05), Leapfrog::new(1e-3))?;
//!     let before = sim.energy()?;
//!     sim.run(10)?;
//!     Ok(sim.energy()? / before - 1.0)
//! }
//!
//! assert!(drift::<Cpu>(&Default::default())?.abs() < 1e-5);
//! # Ok::<(), throng::Error>(())
//! ```
//!
//! The features `ndarray` (the default), `flex`, `wgpu` and `cuda` each add a backend type, and
//! [`Choice`] picks one at run time. `autodiff`, `dataset` and `train` add those parts of Burn, `parquet`
//! and `hdf5` those formats, and `pictures` GIFs and PNGs. Build with optimisation: without it, vector code is very slow.
//!
//! What is hidden from this documentation is internal, and may change in any version.

mod backend;
pub mod batch;
mod device;
mod error;
pub mod formula;
mod histogram;
mod keys;
pub mod monte_carlo;
pub mod pairs;
mod parameters;
mod precision;
mod precompiled;
pub mod prelude;
pub mod profile;
pub mod random;
pub mod rows;
pub mod sim;
pub mod slices;

pub use burn;
pub use throng_io::FileError;
pub use throng_math::random::{Key, KeyRng};

#[cfg(feature = "ndarray")]
pub use backend::Cpu;
#[cfg(feature = "cuda")]
pub use backend::Cuda;
#[cfg(feature = "flex")]
pub use backend::Flex;
#[cfg(feature = "wgpu")]
pub use backend::Wgpu;
pub use backend::{ExecutionPath, ThrongBackend};
pub use device::{BackendKind, Choice, Task};
pub use error::{Error, Result};
pub use histogram::Histogram;
pub use precision::{Placement, Precision};
#[doc(hidden)]
pub use precompiled::precompiled;
