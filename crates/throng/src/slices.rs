//! Between plain slices and tensors, for programs that hold no tensors of this version of Burn.
//!
//! The precision is that of the slice. [`Rows::from_slices`](crate::rows::Rows::from_slices) needs
//! none of this, and on the CPU copies nothing.
//!
//! ```
//! use throng::prelude::*;
//! use throng::slices;
//!
//! let points = slices::tensor::<Cpu, _>(&[[0.0, 0.0], [3.0, 4.0]], &Default::default())?;
//! let distances = Pairs::within(points)?.map_fn(|r2| r2.sqrt()).sum()?;
//! assert_eq!(slices::to_vec::<f64>(distances)?, [5.0, 5.0]);
//! # Ok::<(), throng::Error>(())
//! ```

use burn::tensor::backend::Backend;
use burn::tensor::{Tensor, TensorData};

use crate::backend::{data_of, zeros};
use crate::profile::Recorder;
use crate::{Error, Precision, Result, ThrongBackend};

/// What a slice of rows holds: `f32`, `f64`, or an array of one of them.
pub trait Item: sealed::Item {}

pub(crate) mod sealed {
    use crate::Precision;

    pub trait Readable {
        fn data(self) -> crate::Result<burn::tensor::TensorData>;
    }

    pub trait Item: Copy + 'static {
        const PRECISION: Precision;
        /// The numbers in one.
        const WIDTH: usize;
        const ZERO: Self;
        fn bytes(items: &[Self]) -> &[u8];
        fn bytes_mut(items: &mut [Self]) -> &mut [u8];
    }
}

macro_rules! item {
    ($($float:ty: $precision:ident),*) => {$(
        impl Item for $float {}
        impl<const K: usize> Item for [$float; K] {}

        impl sealed::Item for $float {
            const PRECISION: Precision = Precision::$precision;
            const WIDTH: usize = 1;
            const ZERO: Self = 0.0;

            fn bytes(items: &[Self]) -> &[u8] {
                bytemuck::cast_slice(items)
            }

            fn bytes_mut(items: &mut [Self]) -> &mut [u8] {
                bytemuck::cast_slice_mut(items)
            }
        }

        impl<const K: usize> sealed::Item for [$float; K] {
            const PRECISION: Precision = Precision::$precision;
            const WIDTH: usize = K;
            const ZERO: Self = [0.0; K];

            fn bytes(items: &[Self]) -> &[u8] {
                bytemuck::cast_slice(items.as_flattened())
            }

            fn bytes_mut(items: &mut [Self]) -> &mut [u8] {
                bytemuck::cast_slice_mut(items.as_flattened_mut())
            }
        }
    )*};
}
item!(f32: F32, f64: F64);

/// A copy of `rows` as a tensor: `[n, 1]` for numbers, and `[n, k]` for arrays of k.
pub fn tensor<B: ThrongBackend, T: Item>(rows: &[T], device: &B::Device) -> Result<Tensor<B, 2>> {
    from_bytes(T::bytes(rows), [rows.len(), T::WIDTH], T::PRECISION, device)
}

#[inline(never)]
pub(crate) fn from_bytes<B: ThrongBackend>(
    bytes: &[u8],
    shape: [usize; 2],
    precision: Precision,
    device: &B::Device,
) -> Result<Tensor<B, 2>> {
    B::admit(device, precision, shape[0] * shape[1])?;
    if bytes.is_empty() {
        return Ok(zeros(shape, device, precision.dtype()));
    }
    let data = data_of(bytes, shape.into(), precision);
    Ok(Recorder::current()
        .transfer("upload", bytes.len(), || Tensor::from_data(data, (device, precision.dtype()))))
}

/// The numbers of `tensor` in row-major order, or its rows if `T` is an array as long as its last
/// axis. They are rounded if `T` is of a lower precision, and no [gradient](is_tracked) follows them.
pub fn to_vec<T: Item>(tensor: impl Readable) -> Result<Vec<T>> {
    let data = tensor.data()?;
    if T::WIDTH != 1 && data.shape.last() != Some(&T::WIDTH) {
        return Err(Error::Shape(format!(
            "the tensor is {:?}, so its rows are no arrays of {}",
            data.shape.to_vec(),
            T::WIDTH
        )));
    }
    let mut items = vec![T::ZERO; data.num_elements() / T::WIDTH.max(1)];
    if !items.is_empty() {
        T::bytes_mut(&mut items)
            .copy_from_slice(data.convert_dtype(T::PRECISION.dtype()).as_bytes());
    }
    Ok(items)
}

/// Whether `Autodiff` is recording a gradient through `tensor`, which a copy of its numbers would lose.
/// Unlike Burn's `is_require_grad`, it is also true of whatever was computed from such a tensor.
pub fn is_tracked<B: ThrongBackend, const D: usize>(tensor: &Tensor<B, D>) -> bool {
    B::is_tracked(&tensor.clone().into_primitive().tensor())
}

/// A tensor of floats, of any backend and rank.
pub trait Readable: sealed::Readable {}

impl<B: Backend, const D: usize> Readable for Tensor<B, D> {}

impl<B: Backend, const D: usize> sealed::Readable for Tensor<B, D> {
    fn data(self) -> Result<TensorData> {
        crate::backend::read_data(self)
    }
}
