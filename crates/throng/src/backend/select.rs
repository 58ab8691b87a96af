//! `select`, kept apart from other operations.
//!
//! Burn 0.21's `Fusion` reads the wrong elements when it fuses a `select` or a `gather` whose result
//! has an axis of length 1 with a wider operation: labels `[n, 1]` beside features `[n, d]`, say.

use burn::tensor::backend::Backend;
use burn::tensor::{BasicOps, Int, Tensor, TensorData};

use super::ThrongBackend;

/// Some rows of one system, known both to the host and to the device.
#[derive(Clone, Debug)]
pub(crate) struct Selection<B: Backend> {
    pub rows: Vec<u32>,
    indices: Tensor<B, 1, Int>,
}

impl<B: ThrongBackend> Selection<B> {
    pub(crate) fn new(rows: Vec<u32>, device: &B::Device) -> Self {
        let indices = Tensor::from_data(TensorData::new(rows.clone(), [rows.len()]), device);
        Self { rows, indices }
    }

    /// These rows of `tensor`, which is `[1, rows, columns]`.
    pub(crate) fn of(&self, tensor: Tensor<B, 3>) -> Tensor<B, 3> {
        let (columns, dtype, primitive) =
            (tensor.dims()[2], tensor.dtype(), tensor.clone().into_primitive());
        // NdArray's own `select` makes an array of each row.
        let Some(picked) = B::float_bytes(&primitive.tensor())
            .map(|bytes| pick(bytes, columns * dtype.size(), &self.rows))
        else {
            return select(tensor, 1, self.indices.clone());
        };
        let data = TensorData::from_bytes_vec(picked, [1, self.rows.len(), columns], dtype);
        Tensor::from_data(data, (&tensor.device(), dtype))
    }
}

fn pick(bytes: &[u8], width: usize, rows: &[u32]) -> Vec<u8> {
    let mut picked = Vec::with_capacity(rows.len() * width);
    rows.iter().for_each(|&row| picked.extend_from_slice(&bytes[row as usize * width..][..width]));
    picked
}

/// `tensor.select(axis, rows)`.
pub(crate) fn select<B: Backend, const D: usize, K: BasicOps<B>>(
    tensor: Tensor<B, D, K>,
    axis: usize,
    rows: Tensor<B, 1, Int>,
) -> Tensor<B, D, K> {
    unfused::<B, _>(&rows.device(), || tensor.select(axis, rows))
}

/// Runs `operation`, which `Fusion` then cannot join to those before or after it.
pub(crate) fn unfused<B: Backend, T>(device: &B::Device, operation: impl FnOnce() -> T) -> T {
    let fuses = B::name(device).contains("fusion");
    let drain = || {
        if fuses && !issue_queued(device) {
            // A failure shows again when the result is read.
            let _ = B::sync(device);
        }
    };
    drain();
    let result = operation();
    drain();
    result
}

/// Has `Fusion` issue what it has queued, without waiting for the device, if it is one that we know.
#[cfg_attr(not(gpu), allow(unused_variables))]
fn issue_queued(device: &dyn std::any::Any) -> bool {
    #[cfg(feature = "wgpu")]
    if let Some(device) = device.downcast_ref() {
        return burn_fusion::get_client::<super::Wgpu>(device).sync(|| true);
    }
    #[cfg(feature = "cuda")]
    if let Some(device) = device.downcast_ref() {
        return burn_fusion::get_client::<super::Cuda>(device).sync(|| true);
    }
    false
}
