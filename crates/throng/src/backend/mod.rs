//! The extension trait, and what each backend does in place of plain tensor operations.

#[cfg(feature = "autodiff")]
mod autodiff;
pub(crate) mod capacity;
#[cfg(cpu)]
mod cpu;
#[cfg(gpu)]
mod gpu;

use burn::tensor::backend::Backend;
use burn::tensor::ops::{BoolTensor, FloatTensor, IntTensor};

/// The CPU, through Burn's NdArray backend.
#[cfg(feature = "ndarray")]
pub type Cpu = burn_ndarray::NdArray;
/// The CPU, through Burn's Flex backend.
#[cfg(feature = "flex")]
pub type Flex = burn_flex::Flex;
/// Vulkan, Metal and DirectX 12 GPUs. Burn's own `Wgpu`, which may add `Fusion`, works as well.
#[cfg(feature = "wgpu")]
pub type Wgpu = burn_cubecl::CubeBackend<cubecl::wgpu::WgpuRuntime, f32, i32, u32>;
/// NVIDIA GPUs. Burn's own `Cuda`, which may add `Fusion`, works as well.
#[cfg(feature = "cuda")]
pub type Cuda = burn_cubecl::CubeBackend<cubecl::cuda::CudaRuntime, f32, i32, u8>;

/// A Burn backend that Throng runs on. This is the bound to write in generic code.
///
/// A further backend opts in with an empty `impl`, and then runs everything as tensor operations.
pub trait ThrongBackend: Backend {
    /// Whether tensors live in the host's memory and may be made on any thread.
    #[doc(hidden)]
    const ON_HOST: bool = false;

    /// The elements in row-major order, if they lie so in host memory and carry no gradient.
    #[doc(hidden)]
    fn float_bytes(_tensor: &FloatTensor<Self>) -> Option<&[u8]> {
        None
    }

    /// As `float_bytes`, for integers.
    #[doc(hidden)]
    fn int_bytes(_tensor: &IntTensor<Self>) -> Option<&[u8]> {
        None
    }

    /// As `float_bytes`, for booleans, a byte each.
    #[doc(hidden)]
    fn bool_bytes(_tensor: &BoolTensor<Self>) -> Option<&[u8]> {
        None
    }
}
