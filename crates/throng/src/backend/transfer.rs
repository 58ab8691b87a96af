//! Numbers to and from the device, without a change of precision and without a silent failure.

use burn::tensor::backend::Backend;
use burn::tensor::{Tensor, TensorData};

use crate::profile::{Activity, Recorder};
use crate::{Error, Placement, Result};

/// The elements of `tensor` in row-major order.
pub(crate) fn read<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Result<Vec<f64>> {
    if tensor.shape().num_elements() == 0 {
        return Ok(Vec::new());
    }
    // A kernel that failed to compile is skipped, and only a sync tells: a read would give zeros.
    B::sync(&tensor.device()).map_err(|error| Error::Device(error.to_string()))?;
    let data = Recorder::current().time(Activity::Transfer, "read", || tensor.try_into_data());
    Ok(data.map_err(|error| Error::Device(error.to_string()))?.iter::<f64>().collect())
}

/// A tensor of `values`, rounded once to the precision asked for.
pub(crate) fn upload<B: Backend, const D: usize>(
    values: Vec<f64>,
    shape: [usize; D],
    to: &Placement<B>,
) -> Tensor<B, D> {
    let data = TensorData::new(values, shape);
    Recorder::current().time(Activity::Transfer, "upload", || {
        Tensor::from_data(data, (&to.device, to.precision.dtype()))
    })
}
