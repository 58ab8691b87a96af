//! `Fusion` over a GPU backend.
//!
//! Inputs are resolved to the inner backend's tensors and results are registered anew. A queued
//! custom operation could neither return an error nor time its launches.

use std::ops::Range;

use burn::tensor::ops::{FloatTensor, IntTensor};
use burn::tensor::{Int, Tensor, TensorMetadata, TensorPrimitive};
use burn_fusion::stream::OperationStreams;
use burn_fusion::{Fusion, FusionBackend, FusionHandle, FusionTensor, NoOp, get_client};
use burn_ir::{InitOperationIr, OperationIr, OperationOutput};
use throng_math::steps::{Buffer, Health, Stages};

use crate::backend::mesh::{Mesh, Wrapped};
use crate::backend::{
    ExecutionPath, IntegerJob, PairJob, Ranking, Reducer, Resident, RowInputs, RowJob, RowTensors,
    Setup, Stepper, ThrongBackend, tensors,
};
use crate::{Error, Precision, Result};

fn resolve<B: FusionBackend, const D: usize>(tensor: Tensor<Fusion<B>, D>) -> Tensor<B, D> {
    Tensor::from_primitive(TensorPrimitive::Float(inner::<B>(tensor.into_primitive().tensor())))
}

fn inner<B: FusionBackend>(tensor: FloatTensor<Fusion<B>>) -> FloatTensor<B> {
    tensor.client.clone().resolve_tensor_float::<B>(tensor)
}

fn register<B: FusionBackend>(
    (shape, dtype, device): (burn::tensor::Shape, burn::tensor::DType, B::Device),
    handle: FusionHandle<B::FusionRuntime>,
) -> FusionTensor<B::FusionRuntime> {
    let client = get_client::<B>(&device);
    let operation = InitOperationIr::create(shape, dtype, || client.register_tensor_handle(handle));
    client
        .register(OperationStreams::default(), OperationIr::Init(operation), NoOp::<B>::new())
        .output()
}

fn floats<B: FusionBackend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<Fusion<B>, D> {
    let about = (tensor.shape(), tensor.dtype(), tensor.device());
    Tensor::from_primitive(TensorPrimitive::Float(register::<B>(
        about,
        B::float_tensor_handle(tensor.into_primitive().tensor()),
    )))
}

fn ints<B: FusionBackend, const D: usize>(tensor: Tensor<B, D, Int>) -> Tensor<Fusion<B>, D, Int> {
    let about = (tensor.shape(), tensor.dtype(), tensor.device());
    Tensor::from_primitive(register::<B>(about, B::int_tensor_handle(tensor.into_primitive())))
}

/// The buffers of the inner backend.
struct Inner<B: FusionBackend>(Box<dyn Resident<B>>);

impl<B: FusionBackend> Stepper for Inner<B> {
    fn run(&mut self, stages: &Stages, steps: u64) -> Result<()> {
        self.0.run(stages, steps)
    }

    fn read(&mut self, first: Buffer, count: usize, to: &mut Vec<f64>) -> Result<()> {
        self.0.read(first, count, to)
    }
}

impl<B: FusionBackend> Resident<Fusion<B>> for Inner<B> {
    fn load(&mut self, buffer: Buffer, rows: Tensor<Fusion<B>, 2>) -> Result<()> {
        self.0.load(buffer, resolve(rows))
    }

    fn store(&mut self, buffers: &[Buffer]) -> Result<Vec<Tensor<Fusion<B>, 2>>> {
        Ok(self.0.store(buffers)?.into_iter().map(floats).collect())
    }

    fn health(&mut self) -> Result<Health> {
        self.0.health()
    }

    fn spans_systems(&self) -> bool {
        self.0.spans_systems()
    }
}

impl<B: ThrongBackend + FusionBackend> ThrongBackend for Fusion<B> {
    const PATH: ExecutionPath = B::PATH;

    fn admit(device: &Self::Device, precision: Precision, elements: usize) -> Result<()> {
        // Burn's fusion engine panics on the first f64 operation, and leaves the device unusable.
        if precision == Precision::F64 {
            return Err(Error::Unsupported("Burn's `Fusion` has no f64; use f32, or `throng::Wgpu` or `throng::Cuda`, which do not use it".into()));
        }
        B::admit(device, precision, elements)
    }

    fn resident(
        setup: Setup<'_>,
        device: &Self::Device,
    ) -> Result<Option<Box<dyn Resident<Self>>>> {
        Ok(B::resident(setup, device)?.map(|inner| Box::new(Inner(inner)) as _))
    }

    fn mesh(job: &throng_math::mesh::Job, device: &Self::Device) -> Result<Box<dyn Mesh<Self>>> {
        let mesh = B::mesh(job, device)?;
        Ok(Box::new(Wrapped::<Self, B> { mesh, inwards: resolve, outwards: floats }))
    }

    fn magnitudes(inputs: Vec<Tensor<Self, 3>>) -> Result<Vec<f64>> {
        B::magnitudes(inputs.into_iter().map(resolve).collect())
    }

    fn pair_sum(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        _: Option<Tensor<Self, 3>>,
    ) -> Result<Tensor<Self, 3>> {
        if job.generic {
            return tensors::pair_sum(job, tables, false);
        }
        B::pair_sum(job, tables.map(|table| table.map(resolve)), None).map(floats)
    }

    fn pair_smallest(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        k: usize,
    ) -> Result<Ranking<Self>> {
        if job.generic {
            return tensors::pair_smallest(job, tables, k);
        }
        B::pair_smallest(job, tables.map(|table| table.map(resolve)), k)
            .map(|(values, indices)| (floats(values), ints(indices)))
    }

    fn rows(
        job: &RowJob<'_>,
        inputs: &RowInputs<'_, Self>,
        rows: Range<u64>,
        widths: &[usize],
    ) -> Result<Vec<Tensor<Self, 2>>> {
        Ok(B::rows(job, &inputs.unwrapped(inner::<B>), rows, widths)?
            .into_iter()
            .map(floats)
            .collect())
    }

    fn reducer<'a>(
        job: RowJob<'a>,
        inputs: &RowInputs<'a, Self>,
        rows: u64,
    ) -> Result<Box<dyn Reducer + 'a>> {
        B::reducer(job, &inputs.unwrapped(inner::<B>), rows)
    }

    fn take_rows(tensor: &FloatTensor<Self>, rows: &IntTensor<Self>) -> Option<FloatTensor<Self>> {
        let rows = rows.client.clone().resolve_tensor_int::<B>(rows.clone());
        let taken = B::take_rows(&inner::<B>(tensor.clone()), &rows)?;
        let about = (taken.shape(), taken.dtype(), B::float_device(&taken));
        Some(register::<B>(about, B::float_tensor_handle(taken)))
    }

    fn integers(job: &IntegerJob, device: &Self::Device) -> Result<Tensor<Self, 1, Int>> {
        B::integers(job, device).map(ints)
    }
}
