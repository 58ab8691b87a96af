//! wgpu and CUDA: generated CubeCL kernels.

mod code;
mod cut;
mod draws;
mod formula;
mod fusion;
mod jobs;
mod kernel;
mod launch;
mod mesh;
mod pair_kernel;
mod ranking;
mod resume;
mod rows;
mod steps;
mod take;
#[cfg(all(test, feature = "cuda"))]
mod tests;
mod tree;

use std::ops::Range;

use burn::tensor::{Int, IntDType, Tensor, TensorPrimitive};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime, FloatElement, IntElement};
use launch::Gpu;
use rows::GpuRows;
use steps::GpuResident;
use throng_math::pairs::lists::Reach;
use tree::{Far, TreeSum};

use super::{
    ExecutionPath, IntegerJob, Numbers, PairJob, Ranking, Reducer, Resident, RowInputs, RowJob,
    RowTensors, Setup, ThrongBackend, Traversal, listed, tensors,
};
use crate::{Precision, Result};

/// The tensors of `tables` as they lie, for kernels honour their strides, and the numbers of
/// systems, targets and sources.
fn unpack<R: CubeRuntime, B: ThrongBackend<FloatTensorPrimitive = CubeTensor<R>>>(
    tables: [RowTensors<B>; 2],
) -> (Vec<CubeTensor<R>>, [usize; 3]) {
    let sizes = [tables[0].positions.dims()[0], tables[0].rows(), tables[1].rows()];
    (tables.into_iter().flat_map(parts::<R, B>).collect(), sizes)
}

/// The positions of `table`, and any values.
fn parts<R: CubeRuntime, B: ThrongBackend<FloatTensorPrimitive = CubeTensor<R>>>(
    table: RowTensors<B>,
) -> Vec<CubeTensor<R>> {
    let parts = [table.positions].into_iter().chain(table.values);
    parts.map(|part| part.into_primitive().tensor()).collect()
}

/// `job` on its inputs. A kernel binds only so many buffers, and past that its columns are joined first.
fn plan_rows<
    'a,
    R: CubeRuntime,
    B: ThrongBackend<FloatTensorPrimitive = CubeTensor<R>, Device = R::Device>,
>(
    job: RowJob<'a>,
    inputs: &RowInputs<'_, B>,
) -> Result<GpuRows<'a, R>> {
    let (gpu, mut inputs) = (Gpu::<R>::new(&inputs.device), inputs.clone());
    if inputs.columns.len() > 1 && inputs.all().count() + rows::OWN_BINDINGS > gpu.bindings() {
        let parts = inputs
            .columns
            .iter()
            .map(|(part, width)| part.matrix(*width, job.precision, &inputs.device));
        let joined = Tensor::cat(parts.collect(), 1);
        inputs.columns = vec![(joined.clone().into(), joined.dims()[1])];
    }
    let tensor = |numbers: &Numbers<'_, B>| match numbers {
        Numbers::Tensor(tensor) => tensor.clone(),
        Numbers::Bytes(_) => unreachable!("slices are uploaded when they are given"),
    };
    let widths = inputs.columns.iter().map(|(_, width)| *width).collect();
    GpuRows::new(job, gpu, inputs.all().map(tensor).collect(), widths, inputs.tables.len())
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

    #[inline(never)]
    fn mesh(
        job: &throng_math::mesh::Job,
        device: &Self::Device,
    ) -> Result<Box<dyn super::Mesh<Self>>> {
        Ok(Box::new(mesh::GpuMesh::<R>::new(job, device)?))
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
        let far = match &job.traversal {
            Traversal::Listed(Reach::Angle(angle)) => Far::Angle(*angle),
            Traversal::Expanded(expansion) => Far::Expanded(expansion),
            Traversal::Listed(reach) => {
                return listed::pair_sum(job, tables, *reach, &|batch| {
                    sum(batch.tables, &batch.lists)
                });
            }
            _ => return sum(tables, &[]),
        };
        let (gpu, sizes) =
            (Gpu::<R>::new(&tables[0].positions.device()), tables.each_ref().map(RowTensors::rows));
        match TreeSum::new(&gpu, job, far, sizes)?.run(tables.clone().map(parts::<R, Self>))? {
            Some(sums) => Ok(Tensor::from_primitive(TensorPrimitive::Float(sums))),
            // The host names the row that is at fault.
            None => tensors::pair_sum(job, tables, false),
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

    fn rows(
        job: &RowJob<'_>,
        inputs: &RowInputs<'_, Self>,
        rows: Range<u64>,
        widths: &[usize],
    ) -> Result<Vec<Tensor<Self, 2>>> {
        let (planned, total) = (plan_rows(job.clone(), inputs)?, widths.iter().sum());
        let tensor = |array| Tensor::<Self, 2>::from_primitive(TensorPrimitive::Float(array));
        if widths.len() <= planned.spare_bindings() {
            return Ok(planned.arrays(rows, widths)?.into_iter().map(tensor).collect());
        }
        Ok(tensor(planned.arrays(rows, &[total])?.remove(0)).split_with_sizes(widths.to_vec(), 1))
    }

    fn reducer<'a>(
        job: RowJob<'a>,
        inputs: &RowInputs<'a, Self>,
        _: u64,
    ) -> Result<Box<dyn Reducer + 'a>> {
        Ok(Box::new(plan_rows(job, inputs)?))
    }

    fn take_rows(tensor: &CubeTensor<R>, rows: &CubeTensor<R>) -> Option<CubeTensor<R>> {
        // After a failure `select` is tried, and a read of its result reports what is wrong.
        Gpu::new(&tensor.device).take(tensor, rows).ok()?
    }

    fn integers(job: &IntegerJob, device: &Self::Device) -> Result<Tensor<Self, 1, Int>> {
        Ok(Tensor::<Self, 1, Int>::from_primitive(Gpu::new(device).integers(job)?)
            .cast(IntDType::from(I::dtype())))
    }
}
