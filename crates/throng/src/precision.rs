//! Precision as a run-time value, and where new tensors go.

use std::fmt;

use burn::tensor::backend::Backend;
use burn::tensor::{DType, Tensor};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The floating-point type of a computation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// 32-bit floats.
    #[default]
    F32,
    /// 64-bit floats.
    F64,
}

impl Precision {
    /// The precision of `tensor`, or an error if it is neither f32 nor f64.
    pub fn of<B: Backend, const D: usize>(tensor: &Tensor<B, D>) -> Result<Self> {
        match tensor.dtype() {
            DType::F32 => Ok(Self::F32),
            DType::F64 => Ok(Self::F64),
            other => Err(Error::Unsupported(format!(
                "a tensor holds {other:?}, but Throng computes in f32 or f64; cast it first"
            ))),
        }
    }

    /// Burn's name for this precision.
    pub const fn dtype(self) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::F64 => DType::F64,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}

/// A device and a precision for new tensors. Pass `&device` for f32, or `(&device, precision)`.
#[derive(Clone, Debug)]
pub struct Placement<B: Backend> {
    pub(crate) device: B::Device,
    pub(crate) precision: Precision,
}

impl<B: Backend> From<&B::Device> for Placement<B> {
    fn from(device: &B::Device) -> Self {
        (device, Precision::F32).into()
    }
}

impl<B: Backend> From<(&B::Device, Precision)> for Placement<B> {
    fn from((device, precision): (&B::Device, Precision)) -> Self {
        Self { device: device.clone(), precision }
    }
}

/// Fails unless `tensor` has this precision and lies on this device.
pub(crate) fn check_alike<B: Backend, const D: usize>(
    what: &'static str,
    tensor: &Tensor<B, D>,
    expected: Precision,
    device: &B::Device,
) -> Result<()> {
    let found = Precision::of(tensor)?;
    if found != expected {
        return Err(Error::MixedPrecision { what, found, expected });
    }
    if tensor.device() != *device {
        let on = tensor.device();
        return Err(Error::Invalid(format!(
            "{what} is on {on:?} but the other inputs are on {device:?}; move it with `to_device`"
        )));
    }
    Ok(())
}
