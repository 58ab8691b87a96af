//! wgpu and CUDA: generated CubeCL kernels.

mod code;
mod cut;
mod formula;
mod fusion;
mod jobs;
mod kernel;
mod launch;
mod pair_kernel;
mod ranking;
mod sample_kernel;
mod sampler;
mod steps;
#[cfg(all(test, feature = "cuda"))]
mod tests;

use std::ops::Range;

use burn::tensor::{Int, IntDType, Tensor, TensorPrimitive};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime, FloatElement, IntElement};
use launch::Gpu;
use sampler::GpuSampler;
use steps::GpuResident;

use super::{
    ExecutionPath, IntegerJob, PairJob, Ranking, Resident, RowTensors, SampleJob, Sampler, Setup,
    ThrongBackend, Traversal, listed, tensors,
};
use crate::{Precision, Result};

/// The tensors of `tables` as they lie, for kernels honour their strides, and the numbers of
/// systems, targets and sources.
fn unpack<R: CubeRuntime, B: ThrongBackend<FloatTensorPrimitive = CubeTensor<R>>>(
    tables: [RowTensors<B>; 2],
) -> (Vec<CubeTensor<R>>, [usize; 3]) {
    let sizes = [tables[0].positions.dims()[0], tables[0].rows(), tables[1].rows()];
    let parts =
        tables.into_iter().flat_map(|table| [Some(table.positions), table.values]).flatten();
    (parts.map(|part| part.into_primitive().tensor()).collect(), sizes)
}

impl<R: CubeRuntime, F: FloatElement, I: IntElement, BT: BoolElement> ThrongBackend
    for CubeBackend<R, F, I, BT>
{
    const PATH: ExecutionPath = ExecutionPath::Kernel;

    fn admit(device: &Self::Device, precision: Precision, elements: usize) -> Result<()> {
        tensors::admit::<Self>(device, precision)?;
        Gpu::<R>::new(device).admit(precision.dtype(), elements)
    }

    #[inline(never)]
    fn resident(
        setup: Setup<'_>,
        device: &Self::Device,
    ) -> Result<Option<Box<dyn Resident<Self>>>> {
        Ok(GpuResident::<R>::new(setup, device)?.map(|resident| Box::new(resident) as _))
    }

    fn magnitudes(inputs: Vec<Tensor<Self, 3>>) -> Result<Vec<f64>> {
        let inputs: Vec<_> =
            inputs.into_iter().map(|tensor| tensor.into_primitive().tensor()).collect();
        Gpu::new(&inputs[0].device).magnitudes(inputs)
    }

    fn pair_sum(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        _: Option<Tensor<Self, 3>>,
    ) -> Result<Tensor<Self, 3>> {
        if job.generic {
            return tensors::pair_sum(job, tables, false);
        }
        let sum = |tables, lists: &[_]| {
            let (parts, sizes) = unpack::<R, Self>(tables);
            let sums = Gpu::new(&parts[0].device).pair_sum(job, parts, sizes, lists)?;
            Ok(Tensor::from_primitive(TensorPrimitive::Float(sums)))
        };
        match job.traversal {
            Traversal::Listed(reach) => {
                listed::pair_sum(job, tables, reach, &|batch| sum(batch.tables, &batch.lists))
            }
            _ => sum(tables, &[]),
        }
    }

    fn pair_smallest(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        k: usize,
    ) -> Result<Ranking<Self>> {
        if job.generic {
            return tensors::pair_smallest(job, tables, k);
        }
        let (parts, sizes) = unpack::<R, Self>(tables);
        let [values, indices] = Gpu::new(&parts[0].device).pair_smallest(job, parts, sizes, k)?;
        let indices =
            Tensor::<Self, 3, Int>::from_primitive(indices).cast(IntDType::from(I::dtype()));
        Ok((Tensor::from_primitive(TensorPrimitive::Float(values)), indices))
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
