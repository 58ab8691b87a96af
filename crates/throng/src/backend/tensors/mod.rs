//! The generic core: every job as plain tensor operations, for any `B: Backend`.

mod evaluate;
mod pairs;
mod random;
mod rows;

use burn::tensor::backend::Backend;
use burn::tensor::{Bool, DType, Tensor};
use evaluate::{Evaluator, Value};
pub(crate) use pairs::{dense, pair_smallest, pair_sum};
pub(crate) use random::integers;
pub(crate) use rows::{reducer, rows};
use throng_math::pairs::Recorded;
use throng_math::program::{Missing, Trace};
use throng_math::real::Real;

use super::{formula_error, read};
use crate::{Error, Precision, Result};

pub(crate) fn admit<B: Backend>(device: &B::Device, precision: Precision) -> Result<()> {
    // CUDA denies having f64 because its matrix product lacks it.
    if precision == Precision::F64
        && !B::supports_dtype(device, DType::F64)
        && !B::name(device).contains("cuda")
    {
        return Err(Error::Unsupported(format!(
            "the device of {} has no f64; use f32, or the CPU",
            B::name(device)
        )));
    }
    Ok(())
}

pub(crate) fn magnitudes<B: Backend>(inputs: Vec<Tensor<B, 3>>) -> Result<Vec<f64>> {
    let magnitude = |tensor| {
        Ok(read(tensor)?
            .into_iter()
            .fold(0.0, |most: f64, x| most.max(if x.is_nan() { f64::INFINITY } else { x.abs() })))
    };
    inputs.into_iter().map(magnitude).collect()
}

// Fast maths, which is Metal's default, may drop a comparison with infinity or turn `!(a <= b)` into
// `a > b`. So these two tests make only strict comparisons, with finite numbers.

/// Where `x` is infinite or NaN.
pub(crate) fn is_not_finite<B: Backend, const D: usize>(x: Tensor<B, D>) -> Tensor<B, D, Bool> {
    let largest = if x.dtype() == DType::F64 { f64::MAX } else { f32::MAX.into() };
    x.mul_scalar(0.5).abs().lower_elem(largest).bool_not()
}

fn is_nan<B: Backend>(x: Tensor<B, 3>) -> Tensor<B, 3, Bool> {
    x.clone().lower_elem(1.0).bool_or(x.greater_elem(-1.0)).bool_not()
}

/// `trace` in the operations that the backend of this name can be trusted with.
pub(super) fn lowered(
    trace: &Trace,
    formula: &str,
    backend: &str,
    precision: Precision,
) -> Result<Trace> {
    let missing = match (backend.contains("wgpu"), precision) {
        (true, Precision::F64) => Missing::DoubleFunctions,
        (true, Precision::F32) => Missing::TightFunctions,
        (false, _) => Missing::Nothing,
    };
    trace
        .lowered(missing, precision == Precision::F64)
        .map_err(|reason| formula_error(formula, &reason))
}

/// Elements in a tile: few enough for a CPU's cache, or enough to keep a GPU busy.
fn tile_elements<B: Backend>(device: &B::Device) -> usize {
    if is_host::<B>(device) { 1 << 15 } else { 1 << 20 }
}

/// A plain `Backend` can only be told by its name.
fn is_host<B: Backend>(device: &B::Device) -> bool {
    let name = B::name(device);
    name.contains("ndarray") || name.contains("flex")
}

/// The natural logarithm, also where the backend's own cannot be trusted.
pub(crate) fn logarithm<B: Backend>(x: Tensor<B, 3>) -> Result<Tensor<B, 3>> {
    let (device, precision) = (x.device(), Precision::of(&x)?);
    let recorded = Recorded::new(Real::ln).map_err(Error::Invalid)?;
    let trace = lowered(recorded.trace(), "ln", &B::name(&device), precision)?;
    let mut result = x.clone();
    Evaluator::new(trace, (&device, precision).into()).run(
        x.dims(),
        &mut |_, _| Value::Tensor(x.clone()),
        &mut |value| result = value,
    );
    Ok(result)
}
