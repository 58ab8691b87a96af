//! Whether a device can hold a tensor. Burn finds out only later, by a panic on another thread.

use std::any::Any;

use burn::tensor::DType;

use crate::{Error, Result};

/// Fails if `device` is a GPU that cannot hold a batch of `bytes` of `dtype` in one tensor.
///
/// The device's type tells the runtime, whatever backends are wrapped around it.
#[cfg_attr(not(gpu), allow(unused_variables))]
pub(crate) fn check_batch(device: &dyn Any, dtype: DType, bytes: usize) -> Result<()> {
    #[allow(unused_mut)]
    let (mut largest, mut has_f64) = (u64::MAX, true);
    #[cfg(feature = "wgpu")]
    if let Some(device) = device.downcast_ref() {
        let client = <cubecl::wgpu::WgpuRuntime as cubecl::Runtime>::client(device);
        largest = client.properties().memory.max_page_size;
        has_f64 = client.properties().supports_type(cubecl::ir::StorageType::from(DType::F64));
    }
    // Every CUDA device has f64, though Burn says otherwise because its matmul lacks it.
    #[cfg(feature = "cuda")]
    if let Some(device) = device.downcast_ref() {
        let client = <cubecl::cuda::CudaRuntime as cubecl::Runtime>::client(device);
        largest = client.properties().memory.max_page_size;
    }
    if dtype == DType::F64 && !has_f64 {
        return Err(Error::Unsupported("the device has no f64; upload the batches as f32".into()));
    }
    if bytes as u64 > largest {
        return Err(Error::TooLarge(format!(
            "a batch takes {bytes} bytes, but one tensor on this device holds at most {largest}; \
             lower the batch size"
        )));
    }
    Ok(())
}
