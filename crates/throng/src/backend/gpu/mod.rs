//! wgpu and CUDA: generated CubeCL kernels.

mod code;
mod formula;
mod fusion;
mod jobs;
mod kernel;
mod launch;
mod pair_kernel;
mod sample_kernel;
#[cfg(all(test, feature = "cuda"))]
mod tests;

use std::ops::Range;

use burn::tensor::{Int, IntDType, Tensor, TensorPrimitive};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime, FloatElement, IntElement};
use jobs::GpuSampler;
use launch::Gpu;

use super::{
    ExecutionPath, IntegerJob, PairJob, Ranking, SampleJob, Sampler, Table, ThrongBackend,
    Traversal, listed, tensors,
};
use crate::{Precision, Result};

/// Runs `job` on tensors as they lie: the kernel honours their strides.
fn pairs<R: CubeRuntime, B: ThrongBackend<FloatTensorPrimitive = CubeTensor<R>>>(
    job: &PairJob,
    tables: [Table<B>; 2],
    k: Option<usize>,
    lists: &[Vec<u32>],
) -> Result<Vec<CubeTensor<R>>> {
    let sizes = [tables[0].positions.dims()[0], tables[0].rows(), tables[1].rows()];
    let parts =
        tables.into_iter().flat_map(|table| [Some(table.positions), table.values]).flatten();
    let parts: Vec<_> = parts.map(|part| part.into_primitive().tensor()).collect();
    Gpu::new(&parts[0].device).pairs(job, parts, sizes, k, lists)
}

impl<R: CubeRuntime, F: FloatElement, I: IntElement, BT: BoolElement> ThrongBackend
    for CubeBackend<R, F, I, BT>
{
    const PATH: ExecutionPath = ExecutionPath::Kernel;

    fn admit(device: &Self::Device, precision: Precision, elements: usize) -> Result<()> {
        tensors::admit::<Self>(device, precision)?;
        Gpu::<R>::new(device).admit(precision.dtype(), elements)
    }

    fn magnitudes(inputs: Vec<Tensor<Self, 3>>) -> Result<Vec<f64>> {
        let inputs: Vec<_> =
            inputs.into_iter().map(|tensor| tensor.into_primitive().tensor()).collect();
        Gpu::new(&inputs[0].device).magnitudes(inputs)
    }

    fn pair_sum(
        job: &PairJob,
        tables: [Table<Self>; 2],
        _: Option<Tensor<Self, 3>>,
    ) -> Result<Tensor<Self, 3>> {
        if job.generic {
            return tensors::pair_sum(job, tables, false);
        }
        let sum = |tables, lists: &[_]| {
            Ok(Tensor::from_primitive(TensorPrimitive::Float(
                pairs::<R, Self>(job, tables, None, lists)?.remove(0),
            )))
        };
        match job.traversal {
            Traversal::Listed(reach) => {
                listed::pair_sum(job, tables, reach, &|batch| sum(batch.tables, &batch.lists))
            }
            _ => sum(tables, &[]),
        }
    }

    fn pair_smallest(job: &PairJob, tables: [Table<Self>; 2], k: usize) -> Result<Ranking<Self>> {
        if job.generic {
            return tensors::pair_smallest(job, tables, k);
        }
        let mut results = pairs(job, tables, Some(k), &[])?;
        let indices = Tensor::<Self, 3, Int>::from_primitive(results.remove(1))
            .cast(IntDType::from(I::dtype()));
        Ok((Tensor::from_primitive(TensorPrimitive::Float(results.remove(0))), indices))
    }

    fn sampler<'a>(job: SampleJob<'a>, device: &Self::Device) -> Result<Box<dyn Sampler + 'a>> {
        Ok(Box::new(GpuSampler::new(&job, Gpu::<R>::new(device))?))
    }

    fn samples(
        job: &SampleJob<'_>,
        samples: Range<u64>,
        device: &Self::Device,
    ) -> Result<Tensor<Self, 2>> {
        Ok(Tensor::from_primitive(TensorPrimitive::Float(
            GpuSampler::new(job, Gpu::new(device))?.samples(samples)?,
        )))
    }

    fn integers(job: &IntegerJob, device: &Self::Device) -> Result<Tensor<Self, 1, Int>> {
        Ok(Tensor::<Self, 1, Int>::from_primitive(Gpu::new(device).integers(job)?)
            .cast(IntDType::from(I::dtype())))
    }
}
