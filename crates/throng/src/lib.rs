//! Throng.

mod backend;
pub mod batch;
mod device;
mod error;
mod precision;
pub mod profile;

pub use burn;
pub use throng_io::FileError;
pub use throng_math::random::{Key, KeyRng};

#[cfg(feature = "ndarray")]
pub use backend::Cpu;
#[cfg(feature = "cuda")]
pub use backend::Cuda;
#[cfg(feature = "flex")]
pub use backend::Flex;
pub use backend::ThrongBackend;
#[cfg(feature = "wgpu")]
pub use backend::Wgpu;
pub use device::{BackendKind, Choice, Task};
pub use error::{Error, Result};
pub use precision::{Placement, Precision};
