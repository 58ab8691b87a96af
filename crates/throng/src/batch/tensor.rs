//! Batches of tensors: a `select` on any backend, and a row gather on the CPU.

use std::sync::Arc;

use burn::tensor::backend::{Backend, get_device_settings};
use burn::tensor::{
    BasicOps, Bool, DType, Float, Int, Tensor, TensorData, TensorMetadata, TensorPrimitive,
    try_read_sync,
};
use throng_io::array::Storage;

use super::data::{Columns, Data, Finish, Infallible};
use super::source::{Source, SourceLayout};
use super::{Array, convert, digest};
use crate::backend::unfused;
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result, ThrongBackend};

/// `Float`, `Int` or `Bool`.
pub trait Kind<B: Backend>: BasicOps<B> + 'static {
    /// The elements, if they lie in row-major order on the host and carry no gradient.
    fn bytes(tensor: &Self::Primitive) -> Option<&[u8]>
    where
        B: ThrongBackend;

    /// The type that new tensors of this kind get.
    fn new_dtype(device: &B::Device, precision: Precision) -> DType;
}

impl<B: Backend> Kind<B> for Float {
    fn bytes(tensor: &Self::Primitive) -> Option<&[u8]>
    where
        B: ThrongBackend,
    {
        match tensor {
            TensorPrimitive::Float(tensor) => B::float_bytes(tensor),
            TensorPrimitive::QFloat(_) => None,
        }
    }

    fn new_dtype(_: &B::Device, precision: Precision) -> DType {
        precision.dtype()
    }
}

macro_rules! exact_kind {
    ($kind:ident, $bytes:ident, $setting:ident) => {
        impl<B: Backend> Kind<B> for $kind {
            fn bytes(tensor: &Self::Primitive) -> Option<&[u8]>
            where
                B: ThrongBackend,
            {
                B::$bytes(tensor)
            }

            fn new_dtype(device: &B::Device, _: Precision) -> DType {
                get_device_settings::<B>(device).$setting.into()
            }
        }
    };
}
exact_kind!(Int, int_bytes, int_dtype);
exact_kind!(Bool, bool_bytes, bool_dtype);

impl<B: ThrongBackend, const D: usize, K: Kind<B>> Data for Tensor<B, D, K> {
    type Batch = Self;
    type Mode = Infallible;

    fn prepare(self, columns: &mut Columns) -> Result<Finish<Self>> {
        Along::new(self, 0).prepare(columns)
    }
}

/// A tensor whose samples lie along a chosen axis. Its batches keep that layout.
///
/// ```
/// use throng::batch::{Along, Batches};
/// use throng::burn::tensor::Tensor;
///
/// let x = Tensor::<throng::Cpu, 2>::ones([3, 100], &Default::default());
/// let batches = Batches::new(Along::new(x, 1), 32)?;
/// assert_eq!(batches.epoch(0).next().unwrap().dims(), [3, 32]);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Along<B: Backend, const D: usize, K: Kind<B> = Float>(Select<B, D, K>);

impl<B: Backend, const D: usize, K: Kind<B>> Along<B, D, K> {
    /// The samples of `tensor` lie along `axis`.
    pub fn new(tensor: Tensor<B, D, K>, axis: usize) -> Self {
        Self(Select::new(tensor, axis))
    }
}

impl<B: ThrongBackend, const D: usize, K: Kind<B>> Data for Along<B, D, K> {
    type Batch = Tensor<B, D, K>;
    type Mode = Infallible;

    fn prepare(self, columns: &mut Columns) -> Result<Finish<Self::Batch>> {
        let Select { tensor, axis } = &self.0;
        let (device, dtype, shape) = (tensor.device(), tensor.dtype(), tensor.dims().to_vec());
        let held = Held::<B, K>(tensor.clone().into_primitive());
        // A gather would cut a tensor off from its gradient.
        let tracked = dtype.is_float() && B::ad_enabled(&device);
        let array = match convert::scalar(dtype) {
            Ok(_) if K::bytes(&held.0).is_some() => Array::over(Arc::new(held), dtype, shape)?,
            // One copy of a strided view is cheaper than following its strides for every batch.
            Ok(_) if B::ON_HOST && !tracked => Array::from_data(tensor.to_data())?,
            _ => return self.0.prepare(columns),
        };
        Ok(columns.add(array.along(*axis)?, move |data, parts| {
            Ok(Tensor::from_data(data, (parts.device::<B>(&device), dtype)))
        }))
    }
}

/// A CPU tensor, kept for its bytes. Burn never writes to a tensor that is shared.
struct Held<B: Backend, K: Kind<B>>(K::Primitive);

impl<B: ThrongBackend, K: Kind<B>> Storage for Held<B, K> {
    fn bytes(&self) -> &[u8] {
        K::bytes(&self.0).expect("a tensor keeps its layout")
    }
}

/// A tensor that is dealt with `Tensor::select` alone, and so on any Burn backend.
///
/// This is what a plain tensor comes to on a GPU. Name it only for a backend that is not a
/// [`ThrongBackend`].
#[derive(Clone, Debug)]
pub struct Select<B: Backend, const D: usize, K: Kind<B> = Float> {
    tensor: Tensor<B, D, K>,
    axis: usize,
}

impl<B: Backend, const D: usize, K: Kind<B>> Select<B, D, K> {
    /// The samples of `tensor` lie along `axis`.
    pub fn new(tensor: Tensor<B, D, K>, axis: usize) -> Self {
        Self { tensor, axis }
    }
}

impl<B: Backend, const D: usize, K: Kind<B>> Data for Select<B, D, K> {
    type Batch = Tensor<B, D, K>;
    type Mode = Infallible;

    fn prepare(self, columns: &mut Columns) -> Result<Finish<Self::Batch>> {
        let (shape, device) = (self.tensor.dims(), self.tensor.device());
        let (axis, index_type) =
            (self.axis, DType::from(get_device_settings::<B>(&device).int_dtype));
        check_axis(&shape, axis)?;
        // A GPU does not check indices, so one that wrapped round would fetch another row.
        if shape[axis] as u64 > 1 << (8 * index_type.size() - 1) {
            return Err(Error::TooLarge(format!(
                "{} rows are more than the backend's {} indices reach; keep the data on the host, \
                 in an `Array`, and use `Upload`",
                shape[axis],
                index_type.name()
            )));
        }
        let resident = Resident::<B, K> { tensor: self.tensor.into_primitive(), axis };
        Ok(columns.add(resident.clone(), move |rows, parts| {
            let recorder = Recorder::current();
            let batch = recorder.time(Activity::Kernel, "batch select", || {
                let batch = Tensor::new(resident.select(&rows));
                if recorder.is_on() {
                    // A failure shows again when the batch is read.
                    let _ = B::sync(&device);
                }
                batch
            });
            let target = parts.device::<B>(&device);
            Ok(if *target == device { batch } else { batch.to_device(target) })
        }))
    }
}

pub(super) fn check_axis(shape: &[usize], axis: usize) -> Result<()> {
    if axis >= shape.len() {
        let message = format!("the shape {shape:?} has no axis {axis}; axes are counted from 0");
        return Err(Error::Shape(message));
    }
    Ok(())
}

/// A tensor that stays on its device. Only row indices pass through the host.
#[derive(Clone)]
struct Resident<B: Backend, K: Kind<B>> {
    tensor: K::Primitive,
    axis: usize,
}

impl<B: Backend, K: Kind<B>> Resident<B, K> {
    fn select(&self, rows: &[u64]) -> K::Primitive {
        let (mut shape, device) = (self.tensor.shape(), K::device(&self.tensor));
        if shape.num_elements() == 0 {
            // An empty launch is not safe on every GPU.
            shape[self.axis] = rows.len();
            return K::empty(shape, &device, self.tensor.dtype());
        }
        let indices = TensorData::new(rows.iter().map(|&row| row as i64).collect(), [rows.len()]);
        let indices = Tensor::<B, 1, Int>::from_data(indices, &device);
        unfused::<B, _>(&device, || {
            K::select(self.tensor.clone(), self.axis, indices.into_primitive())
        })
    }
}

impl<B: Backend, K: Kind<B>> Source for Resident<B, K> {
    type Batch = Vec<u64>;

    fn rows(&self) -> u64 {
        self.tensor.shape()[self.axis] as u64
    }

    fn read(&self, rows: &[u64]) -> Result<Vec<u64>> {
        Ok(rows.to_vec())
    }

    fn fingerprint(&self) -> u64 {
        digest::of_sample(&self.tensor.shape(), self.axis, |rows| {
            let sample = self.select(rows);
            B::sync(&K::device(&sample)).ok()?;
            try_read_sync(K::into_data_async(sample))?.ok()
        })
    }

    fn layout(&self) -> Option<SourceLayout> {
        Some(SourceLayout::default())
    }
}
