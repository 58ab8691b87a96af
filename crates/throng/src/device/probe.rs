//! Looking for devices without touching them: the first use of an absent one panics.

use super::BackendKind;

/// A device that is present.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    /// Those of all devices of its kind. There is at least one.
    pub names: Vec<String>,
    pub software: bool,
}

pub(super) fn is_compiled(kind: BackendKind) -> bool {
    match kind {
        BackendKind::Cuda => cfg!(feature = "cuda"),
        BackendKind::Wgpu => cfg!(feature = "wgpu"),
        BackendKind::NdArray => cfg!(feature = "ndarray"),
        BackendKind::Flex => cfg!(feature = "flex"),
    }
}

/// The default device of `kind`, or what is missing.
pub(super) fn find(kind: BackendKind) -> Result<Found, String> {
    match kind {
        _ if !is_compiled(kind) => {
            Err(format!("it is not compiled in; build with `--features {kind}`"))
        }
        #[cfg(feature = "cuda")]
        BackendKind::Cuda => cuda(),
        #[cfg(feature = "wgpu")]
        BackendKind::Wgpu => super::adapters::find(),
        _ => {
            let isa = throng_math::lanes::Isa::chosen()?.name();
            let name = format!("the CPU, {isa}, {} threads", rayon::current_num_threads());
            Ok(Found { names: vec![name], software: false })
        }
    }
}

#[cfg(feature = "cuda")]
fn cuda() -> Result<Found, String> {
    #[allow(unsafe_code)]
    // SAFETY: these only try to load NVIDIA's own libraries by name, as any use of CUDA would.
    let (driver, compiler) = unsafe {
        (cudarc::driver::sys::is_culib_present(), cudarc::nvrtc::sys::is_culib_present())
    };
    if !driver {
        return Err(
            "the NVIDIA driver (libcuda) was not found; install it, or use wgpu for other GPUs"
                .into(),
        );
    }
    if !compiler {
        return Err("NVRTC was not found; install the CUDA toolkit and put its libraries on the library path".into());
    }
    if !cubecl::cuda::install::cuda_path()
        .is_some_and(|path| path.join("include/cuda_runtime.h").exists())
    {
        return Err("the CUDA headers were not found; set CUDA_PATH to the toolkit's folder".into());
    }
    use cudarc::driver::result::{device, init};
    let name = |index| device::get(index).and_then(device::get_name);
    let names = init()
        .and_then(|()| device::get_count())
        .and_then(|count| (0..count.max(1)).map(name).collect());
    names
        .map(|names| Found { names, software: false })
        .map_err(|error| format!("the driver has no usable GPU ({error}); check `nvidia-smi`"))
}
