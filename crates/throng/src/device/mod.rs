//! Choosing a backend at run time.

#[cfg(feature = "wgpu")]
pub(crate) mod adapters;
mod probe;

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, ThrongBackend};

/// A backend by name, whether or not it is compiled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// NVIDIA GPUs, with the feature `cuda`.
    Cuda,
    /// Vulkan, Metal and DirectX 12 GPUs, with the feature `wgpu`.
    Wgpu,
    /// The CPU, with the default feature `ndarray`.
    NdArray,
    /// The CPU, with the feature `flex`.
    Flex,
}

impl BackendKind {
    /// Every backend, in order of preference.
    pub const ALL: &'static [Self] = &[Self::Cuda, Self::Wgpu, Self::NdArray, Self::Flex];

    /// The name of the backend, which is also the name of its feature.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
            Self::NdArray => "ndarray",
            Self::Flex => "flex",
        }
    }

    /// Whether this backend runs kernels on a device apart from the host.
    pub const fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Wgpu)
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|kind| kind.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            Error::Invalid(format!(
                "there is no backend `{name}`; choose cuda, wgpu, ndarray or flex"
            ))
        })
    }
}

/// Work that can run on any backend. It stands in for a generic closure, which Rust lacks.
pub trait Task {
    /// What the work gives.
    type Output;

    /// Does the work on `device`.
    fn run<B: ThrongBackend>(self, device: B::Device) -> Self::Output;
}

/// A backend that is compiled in and whose device is present. Printing it says which, and why.
///
/// ```
/// use throng::{Choice, Task, ThrongBackend};
///
/// struct Name;
///
/// impl Task for Name {
///     type Output = String;
///     fn run<B: ThrongBackend>(self, device: B::Device) -> String {
///         B::name(&device)
///     }
/// }
///
/// let choice = Choice::best()?;
/// println!("{choice}: {}", choice.run(Name));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Choice {
    kind: BackendKind,
    found: probe::Found,
    device: usize,
    reason: String,
}

impl Choice {
    /// The best backend present: CUDA, then wgpu, then the CPU. A software wgpu adapter ranks last.
    pub fn best() -> Result<Self> {
        let mut passed = Vec::new();
        let mut software = None;
        for &kind in BackendKind::ALL.iter().filter(|&&kind| probe::is_compiled(kind)) {
            match Self::of(kind) {
                Ok(choice) if choice.is_software() => {
                    passed.push(format!("{kind} has only a software adapter"));
                    software = Some(choice);
                }
                Ok(choice) if !passed.is_empty() => {
                    return Ok(Self { reason: passed.join("; "), ..choice });
                }
                Ok(choice) if kind.is_gpu() => {
                    return Ok(Self { reason: "the best device present".into(), ..choice });
                }
                Ok(choice) => {
                    return Ok(Self { reason: "no GPU backend is compiled in".into(), ..choice });
                }
                Err(error) => passed.push(error.to_string()),
            }
        }
        let only =
            software.map(|choice| Self { reason: "the only device present".into(), ..choice });
        only.ok_or_else(|| {
            passed.push("enable the feature `ndarray` to run on the CPU".into());
            Error::Unsupported(format!("no backend can run: {}", passed.join("; ")))
        })
    }

    /// The backend `kind`, or an error that says what is missing and how to get it.
    pub fn of(kind: BackendKind) -> Result<Self> {
        let found =
            probe::find(kind).map_err(|reason| Error::Unavailable { backend: kind, reason })?;
        Ok(Self { kind, found, device: 0, reason: "asked for by name".into() })
    }

    /// The backend.
    pub fn kind(&self) -> BackendKind {
        self.kind
    }

    /// How many devices the backend has here. With wgpu, more than one means discrete GPUs.
    pub fn devices(&self) -> usize {
        self.found.names.len()
    }

    /// The same backend on another of its [`devices`](Self::devices), counted from 0.
    pub fn with_device(self, device: usize) -> Result<Self> {
        if device >= self.devices() {
            let reason = format!("device {device} was asked for, but there are {}", self.devices());
            return Err(Error::Unavailable { backend: self.kind, reason });
        }
        Ok(Self { device, ..self })
    }

    /// The device, in words.
    pub fn device_name(&self) -> &str {
        &self.found.names[self.device]
    }

    /// Whether the device is a GPU imitated on the CPU, whose timings say nothing about a real one.
    pub fn is_software(&self) -> bool {
        self.found.software
    }

    /// Runs `task` on this backend.
    #[cfg_attr(not(any(cpu, gpu)), allow(unused_variables))]
    pub fn run<T: Task>(&self, task: T) -> T::Output {
        match self.kind {
            #[cfg(feature = "cuda")]
            BackendKind::Cuda => {
                task.run::<crate::Cuda>(cubecl::cuda::CudaDevice::new(self.device))
            }
            #[cfg(feature = "wgpu")]
            BackendKind::Wgpu if self.devices() > 1 => {
                task.run::<crate::Wgpu>(cubecl::wgpu::WgpuDevice::DiscreteGpu(self.device))
            }
            #[cfg(feature = "wgpu")]
            BackendKind::Wgpu => task.run::<crate::Wgpu>(Default::default()),
            #[cfg(feature = "ndarray")]
            BackendKind::NdArray => task.run::<crate::Cpu>(Default::default()),
            #[cfg(feature = "flex")]
            BackendKind::Flex => task.run::<crate::Flex>(Default::default()),
            #[allow(unreachable_patterns)]
            _ => unreachable!("a choice is made only among compiled backends"),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {} ({})", self.kind, self.device_name(), self.reason)
    }
}
