//! Batches of tensors: gathered where they lie on a device, and by host threads on the CPU.

use std::sync::Arc;

use burn::tensor::backend::{Backend, get_device_settings};
use burn::tensor::ops::IntTensor;
use burn::tensor::{BasicOps, Bool, DType, Float, Int, Tensor, TensorPrimitive};
use throng_io::array::Storage;

use super::data::{Columns, Data, Finish, Infallible};
use super::resident::Resident;
use super::{Array, convert};
use crate::{Error, Precision, Result, ThrongBackend};

/// `Float`, `Int` or `Bool`.
pub trait Kind<B: Backend>: BasicOps<B> + 'static {
    /// The elements, if they lie in row-major order on the host and carry no gradient.
    fn bytes(tensor: &Self::Primitive) -> Option<&[u8]>
    where
        B: ThrongBackend;

    /// The type that new tensors of this kind get.
    fn new_dtype(device: &B::Device, precision: Precision) -> DType;

    /// Whether a gradient flows through the tensor.
    fn is_tracked(_tensor: &Self::Primitive) -> bool
    where
        B: ThrongBackend,
    {
        false
    }

    /// Some rows of the first axis, if there is a quicker way than `select`.
    fn take_rows(_tensor: &Self::Primitive, _rows: &IntTensor<B>) -> Option<Self::Primitive>
    where
        B: ThrongBackend,
    {
        None
    }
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

    fn is_tracked(tensor: &Self::Primitive) -> bool
    where
        B: ThrongBackend,
    {
        matches!(tensor, TensorPrimitive::Float(tensor) if B::is_tracked(tensor))
    }

    fn take_rows(tensor: &Self::Primitive, rows: &IntTensor<B>) -> Option<Self::Primitive>
    where
        B: ThrongBackend,
    {
        let TensorPrimitive::Float(tensor) = tensor else { return None };
        B::take_rows(tensor, rows).map(TensorPrimitive::Float)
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
        let tracked = K::is_tracked(&held.0);
        let array = match convert::scalar(dtype) {
            Ok(_) if K::bytes(&held.0).is_some() => Array::over(Arc::new(held), dtype, shape)?,
            // One copy of a strided view is cheaper than following its strides for every batch.
            Ok(_) if B::ON_HOST && !tracked => Array::from_data(tensor.to_data())?,
            _ => {
                return Resident::<B, K> { tensor: held.0, axis: *axis, take: K::take_rows }
                    .prepare(tracked, columns);
            }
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

/// A tensor that is dealt with Burn's own operations, and so on any Burn backend.
///
/// Name it only for a backend that is not a [`ThrongBackend`].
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
        let may_be_tracked = self.tensor.dtype().is_float() && B::ad_enabled(&self.tensor.device());
        let tensor = self.tensor.into_primitive();
        Resident::<B, K> { tensor, axis: self.axis, take: |_, _| None }
            .prepare(may_be_tracked, columns)
    }
}

pub(super) fn check_axis(shape: &[usize], axis: usize) -> Result<()> {
    if axis >= shape.len() {
        let message = format!("the shape {shape:?} has no axis {axis}; axes are counted from 0");
        return Err(Error::Shape(message));
    }
    Ok(())
}
