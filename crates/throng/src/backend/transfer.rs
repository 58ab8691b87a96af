//! Moving numbers: without a change of precision, a silent failure or a needless copy.

use burn::tensor::backend::Backend;
use burn::tensor::ops::FloatTensor;
use burn::tensor::{BasicOps, DType, Numeric, Shape, Tensor, TensorData, TensorPrimitive};

use crate::profile::Recorder;
use crate::{Error, Placement, Precision, Result};

/// The elements of `tensor` in row-major order.
pub(crate) fn read<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Result<Vec<f64>> {
    let data = read_data(tensor)?;
    Ok(if data.num_elements() == 0 { Vec::new() } else { data.iter::<f64>().collect() })
}

/// The same in their own precision.
pub(crate) fn read_data<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Result<TensorData> {
    if tensor.shape().num_elements() == 0 {
        return Ok(TensorData::new(Vec::<f64>::new(), tensor.shape()));
    }
    // A kernel that failed to compile is skipped, and only a sync tells: a read would give zeros.
    B::sync(&tensor.device()).map_err(|error| Error::Device(error.to_string()))?;
    let bytes = tensor.shape().num_elements() * tensor.dtype().size();
    let data = Recorder::current().transfer("read", bytes, || tensor.try_into_data());
    data.map_err(|error| Error::Device(error.to_string()))
}

/// A copy of the numbers in `bytes`, which are aligned for their `precision`. So is the copy.
pub(crate) fn data_of(bytes: &[u8], shape: Shape, precision: Precision) -> TensorData {
    match precision {
        Precision::F32 => TensorData::new(bytemuck::cast_slice::<_, f32>(bytes).to_vec(), shape),
        Precision::F64 => TensorData::new(bytemuck::cast_slice::<_, f64>(bytes).to_vec(), shape),
    }
}

/// A tensor of `values`, rounded once to the precision asked for.
pub(crate) fn upload<B: Backend, const D: usize>(
    values: Vec<f64>,
    shape: [usize; D],
    to: &Placement<B>,
) -> Tensor<B, D> {
    let data = TensorData::new(values, shape);
    Recorder::current().transfer(
        "upload",
        data.num_elements() * to.precision.dtype().size(),
        || Tensor::from_data(data, (&to.device, to.precision.dtype())),
    )
}

/// Zeros. An empty tensor is made without a kernel, which some devices cannot launch over nothing.
pub(crate) fn zeros<B: Backend, const D: usize, K: Numeric<B>>(
    shape: [usize; D],
    device: &B::Device,
    dtype: DType,
) -> Tensor<B, D, K>
where
    K::Elem: burn::tensor::Element,
{
    if shape.contains(&0) {
        empty(shape, device, dtype)
    } else {
        Tensor::zeros(shape, (device, dtype))
    }
}

fn empty<B: Backend, const D: usize, K: BasicOps<B>>(
    shape: [usize; D],
    device: &B::Device,
    dtype: DType,
) -> Tensor<B, D, K> {
    Tensor::from_data(TensorData::new(Vec::<i32>::new(), shape), (device, dtype))
}

/// `Tensor::reshape`, for shapes that may be empty: there, a 0 would mean "as before".
pub(crate) fn refit<B: Backend, const D: usize, const E: usize, K: BasicOps<B>>(
    tensor: Tensor<B, D, K>,
    shape: [usize; E],
) -> Tensor<B, E, K> {
    if shape.contains(&0) {
        empty(shape, &tensor.device(), tensor.dtype())
    } else {
        tensor.reshape(shape)
    }
}

/// `tensor` in another shape, by a backend's `reshape`.
pub(crate) fn reshaped<B: Backend, const D: usize, const E: usize>(
    reshape: fn(FloatTensor<B>, Shape) -> FloatTensor<B>,
    tensor: Tensor<B, D>,
    shape: [usize; E],
) -> Tensor<B, E> {
    if shape.contains(&0) {
        return refit(tensor, shape);
    }
    Tensor::from_primitive(TensorPrimitive::Float(reshape(
        tensor.into_primitive().tensor(),
        shape.into(),
    )))
}

/// Persuades the allocator to reuse the pages of short-lived tensors.
///
/// glibc hands freed memory back to the system once there is twice as much as the largest block
/// under 32 MiB that it has seen freed. With batches or steps in flight that is all the time, and
/// faulting the pages in again costs more than the work. Freeing one large block, untouched and
/// so at no cost, raises that mark.
pub(crate) fn keep_pages() {
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20))));
    }
}
