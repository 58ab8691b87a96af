//! Looking for devices without touching them: the first use of an absent one panics.

use super::BackendKind;

/// A device that is present.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub name: String,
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
        BackendKind::Wgpu => wgpu(),
        _ => {
            let name = format!("the CPU, {} threads", rayon::current_num_threads());
            Ok(Found { name, software: false })
        }
    }
}

#[cfg(feature = "wgpu")]
fn wgpu() -> Result<Found, String> {
    Ok(Found { name: "wgpu".into(), software: true })
}

#[cfg(feature = "cuda")]
fn cuda() -> Result<Found, String> {
    Err("absent".into())
}
