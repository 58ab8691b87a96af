//! Throng.

mod backend;
pub mod batch;
mod device;
mod error;
pub mod formula;
pub mod monte_carlo;
pub mod pairs;
mod precision;
pub mod prelude;
pub mod profile;
pub mod random;
pub mod sim;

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
pub use backend::{Path, ThrongBackend};
pub use device::{BackendKind, Choice, Task};
pub use error::{Error, Result};
pub use precision::{Placement, Precision};
