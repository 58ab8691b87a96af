//! The extension trait, and what each backend does in place of plain tensor operations.

#[cfg(feature = "autodiff")]
mod autodiff;
pub(crate) mod capacity;
#[cfg(cpu)]
mod cpu;
mod expanded;
#[cfg(gpu)]
mod gpu;
mod incidence;
mod job;
mod listed;
mod mesh;
mod pace;
mod resident;
mod rows;
mod search;
mod select;
mod statistics;
pub(crate) mod tensors;
#[cfg(test)]
mod tests;
mod transfer;

use std::ops::Range;

use burn::tensor::backend::Backend;
use burn::tensor::ops::{BoolTensor, FloatTensor, IntTensor};
use burn::tensor::{Int, Shape, Tensor};

pub(crate) use incidence::{Ends, Incidence, Route, Router};
pub use job::ExecutionPath;
pub(crate) use job::{AnyTerm, IntegerJob, PairJob, Ranking, RowTensors, Traversal, formula_error};
pub(crate) use mesh::Mesh;
pub(crate) use pace::Pace;
pub(crate) use resident::{Resident, Setup, Stepper};
pub(crate) use rows::{Numbers, Reducer, RowInputs, RowJob, Seeding, shape};
pub(crate) use search::Points;
pub(crate) use select::{Selection, select, unfused};
pub(crate) use statistics::{Statistics, stretches};
pub(crate) use transfer::{data_of, keep_pages, read, read_data, refit, reshaped, upload, zeros};

use crate::{Precision, Result};

/// [`ThrongBackend::rows`], or else the `generic` form.
pub(crate) fn rows_on<B: ThrongBackend>(
    generic: bool,
    job: &RowJob<'_>,
    inputs: &RowInputs<'_, B>,
    rows: Range<u64>,
    widths: &[usize],
) -> Result<Vec<Tensor<B, 2>>> {
    if generic {
        tensors::rows(job, inputs, rows, widths)
    } else {
        B::rows(job, inputs, rows, widths)
    }
}

/// [`ThrongBackend::reducer`], or else the `generic` form.
pub(crate) fn reducer_on<'a, B: ThrongBackend>(
    generic: bool,
    job: RowJob<'a>,
    inputs: &RowInputs<'a, B>,
    rows: u64,
) -> Result<Box<dyn Reducer + 'a>> {
    if generic { tensors::reducer(job, inputs) } else { B::reducer(job, inputs, rows) }
}

/// Whether `T` is, or holds, a type of a GPU backend. Only one thread should make those.
pub(crate) fn names_a_gpu<T>() -> bool {
    std::any::type_name::<T>().contains("CubeBackend")
}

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
/// The trait's hidden items are internal, and may change in any version.
pub trait ThrongBackend: Backend {
    /// Whether tensors live in the host's memory and may be made on any thread.
    #[doc(hidden)]
    const ON_HOST: bool = false;

    /// How formulas run, unless the generic path is forced.
    #[doc(hidden)]
    const PATH: ExecutionPath = ExecutionPath::Generic;

    /// Fails if the device cannot hold a tensor of this precision and size.
    #[doc(hidden)]
    fn admit(device: &Self::Device, precision: Precision, _elements: usize) -> Result<()> {
        tensors::admit::<Self>(device, precision)
    }

    /// The same elements in another shape. NdArray's own reshape copies them.
    #[doc(hidden)]
    fn reshape(tensor: FloatTensor<Self>, shape: Shape) -> FloatTensor<Self> {
        Self::float_reshape(tensor, shape)
    }

    /// `base + rate * factor`, for tensors of one shape.
    #[doc(hidden)]
    fn add_scaled(base: Tensor<Self, 2>, rate: Tensor<Self, 2>, factor: f64) -> Tensor<Self, 2> {
        rate.mul_scalar(factor) + base
    }

    /// Buffers for a run, unless the backend leaves its steps to tensor operations.
    #[doc(hidden)]
    fn resident(
        _setup: Setup<'_>,
        _device: &Self::Device,
    ) -> Result<Option<Box<dyn Resident<Self>>>> {
        Ok(None)
    }

    /// Prepares the sum over an Ewald mesh, which has no gradient.
    #[doc(hidden)]
    fn mesh(job: &throng_math::mesh::Job, _device: &Self::Device) -> Result<Box<dyn Mesh<Self>>> {
        Ok(Box::new(mesh::HostMesh::new(job)?))
    }

    /// Whether a gradient flows through `tensor`.
    #[doc(hidden)]
    fn is_tracked(_tensor: &FloatTensor<Self>) -> bool {
        false
    }

    /// The largest absolute value in each tensor, or infinity if any is not finite.
    #[doc(hidden)]
    fn magnitudes(inputs: Vec<Tensor<Self, 3>>) -> Result<Vec<f64>> {
        tensors::magnitudes(inputs)
    }

    /// Each target's sum: `[systems, targets, outputs]`. `parameters` is for the gradient alone.
    #[doc(hidden)]
    fn pair_sum(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        _parameters: Option<Tensor<Self, 3>>,
    ) -> Result<Tensor<Self, 3>> {
        tensors::pair_sum(job, tables, Self::ON_HOST)
    }

    /// Each target's `k` smallest terms and their sources: `[systems, targets, k]`, with no gradient.
    #[doc(hidden)]
    fn pair_smallest(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        k: usize,
    ) -> Result<Ranking<Self>> {
        tensors::pair_smallest(job, tables, k)
    }

    /// Copies rows out to the `ends` of edges, or adds edges up into their rows.
    #[doc(hidden)]
    fn routed(tensor: Tensor<Self, 3>, ends: &Ends<Self>, route: Route) -> Tensor<Self, 3> {
        ends.routed(tensor, route)
    }

    /// The outputs of some `rows`, in tensors of these `widths`, with no gradient.
    #[doc(hidden)]
    fn rows(
        job: &RowJob<'_>,
        inputs: &RowInputs<'_, Self>,
        rows: Range<u64>,
        widths: &[usize],
    ) -> Result<Vec<Tensor<Self, 2>>> {
        tensors::rows(job, inputs, rows, widths)
    }

    /// What reduces a job's rows, of which there are at least `rows`.
    #[doc(hidden)]
    fn reducer<'a>(
        job: RowJob<'a>,
        inputs: &RowInputs<'a, Self>,
        _rows: u64,
    ) -> Result<Box<dyn Reducer + 'a>> {
        tensors::reducer(job, inputs)
    }

    /// Makes `result`, which came from this many `rows` of `job`, pass its gradient on to the inputs.
    /// That is computed as tensor operations if `generic`.
    #[doc(hidden)]
    fn with_row_gradient(
        result: Tensor<Self, 2>,
        _job: &RowJob<'_>,
        _inputs: &RowInputs<'_, Self>,
        (_rows, _seeding, _generic): (u64, Seeding, bool),
    ) -> Result<Tensor<Self, 2>> {
        Ok(result)
    }

    /// These `rows` of the first axis, with no gradient, if there is a quicker way than `select`.
    #[doc(hidden)]
    fn take_rows(
        _tensor: &FloatTensor<Self>,
        _rows: &IntTensor<Self>,
    ) -> Option<FloatTensor<Self>> {
        None
    }

    /// Random integers.
    #[doc(hidden)]
    fn integers(job: &IntegerJob, device: &Self::Device) -> Result<Tensor<Self, 1, Int>> {
        Ok(tensors::integers(job, device))
    }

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
