//! `select`, kept apart from other operations.
//!
//! Burn 0.21's `Fusion` reads the wrong elements when it fuses a `select` or a `gather` whose result
//! has an axis of length 1 with a wider operation: labels `[n, 1]` beside features `[n, d]`, say.

use burn::tensor::backend::Backend;
use burn::tensor::{BasicOps, Int, Tensor};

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
