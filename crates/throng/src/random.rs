//! Random tensors from a [`Key`], made on the device.
//!
//! Element `i`, in row-major order, depends only on the key and `i`. Bits, integers and uniforms are
//! identical on every backend. The same key gives related numbers in all of these functions, so use
//! [`Key::split`] for independent tensors.
//!
//! ```
//! use throng::random;
//! use throng::prelude::*;
//!
//! let (device, [a, b]) = (Default::default(), Key::new(7).split());
//! let noise: Tensor<Cpu, 2> = random::normal(a, [100, 3], &device)?;
//! let dice: Tensor<Cpu, 1, Int> = random::integers(b, 1..7, [100], &device)?;
//! # Ok::<(), throng::Error>(())
//! ```

use std::ops::Range;

use burn::tensor::{Int, Tensor};
use throng_math::random::Stream;
use throng_math::rows::trace_into;
use throng_math::samples::{Normal, OfDraws, Sobol, Source};

use crate::backend::{IntegerJob, RowInputs, RowJob, refit, shape, zeros};
use crate::formula::{Draws, Integrand, Output, Real};
use crate::{Error, Key, Placement, Precision, Result, ThrongBackend};

struct Uniform;

impl Integrand for Uniform {
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        draws.uniform()
    }
}

/// Uniform in [0, 1).
pub fn uniform<B: ThrongBackend, const D: usize>(
    key: Key,
    shape: [usize; D],
    on: impl Into<Placement<B>>,
) -> Result<Tensor<B, D>> {
    Ok(refit(samples(&Uniform, key, count(&shape)?, on)?, shape))
}

/// Standard normal. Backends agree to 4e-6 in f32 and 1e-14 in f64.
pub fn normal<B: ThrongBackend, const D: usize>(
    key: Key,
    shape: [usize; D],
    on: impl Into<Placement<B>>,
) -> Result<Tensor<B, D>> {
    Ok(refit(samples(&Normal, key, count(&shape)?, on)?, shape))
}

/// The first `count` samples of `integrand`, as an estimate with this key sees them: `[count, outputs]`.
pub fn samples<B: ThrongBackend>(
    integrand: &impl Integrand,
    key: Key,
    count: usize,
    on: impl Into<Placement<B>>,
) -> Result<Tensor<B, 2>> {
    let on = on.into();
    let job = RowJob::of_samples(
        std::any::type_name_of_val(integrand),
        &OfDraws(integrand),
        key,
        on.precision,
    )?;
    first_rows(&job, count, &on.device)
}

/// The first `count` points of Sobol's sequence in the unit cube of 1 to 1,024 `dimensions`:
/// `[count, dimensions]`. They are most even if `count` is a power of two.
///
/// With a key they are those of the first scramble of a [Sobol run](crate::monte_carlo::MonteCarlo::with_sobol),
/// and without they are not scrambled, and start at the origin.
pub fn sobol<B: ThrongBackend>(
    scramble: Option<Key>,
    [count, dimensions]: [usize; 2],
    on: impl Into<Placement<B>>,
) -> Result<Tensor<B, 2>> {
    if !(1..=Sobol::DIMENSIONS).contains(&dimensions) {
        return Err(Error::Invalid(format!(
            "Sobol points have 1 to {} dimensions, not {dimensions}",
            Sobol::DIMENSIONS
        )));
    }
    let Placement { device, precision } = on.into();
    let trace = trace_into(shape(0, precision), |row, outputs| {
        outputs.extend((0..dimensions).map(|_| row.uniform()))
    });
    let source = Source::Sobol(Sobol::new(dimensions, scramble.map(|key| (key, 0))));
    first_rows(
        &RowJob { source, ..RowJob::new(["samples", "Sobol"], trace, precision)? },
        count,
        &device,
    )
}

#[inline(never)]
fn first_rows<B: ThrongBackend>(
    job: &RowJob<'_>,
    count: usize,
    device: &B::Device,
) -> Result<Tensor<B, 2>> {
    B::admit(device, job.precision, self::count(&[count, job.outputs()])?)?;
    if count == 0 {
        return Ok(zeros([0, job.outputs()], device, job.precision.dtype()));
    }
    Ok(B::rows(job, &RowInputs::on(device), 0..count as u64, &[job.outputs()])?.remove(0))
}

/// Words of 32 random bits, read as signed integers.
pub fn bits<B: ThrongBackend, const D: usize>(
    key: Key,
    shape: [usize; D],
    device: &B::Device,
) -> Result<Tensor<B, D, Int>> {
    words(key, None, shape, device)
}

/// Uniform in `range`. Each is scaled from 64 bits, so no value is likelier than another by 2⁻³².
pub fn integers<B: ThrongBackend, const D: usize>(
    key: Key,
    range: Range<i32>,
    shape: [usize; D],
    device: &B::Device,
) -> Result<Tensor<B, D, Int>> {
    if range.is_empty() {
        return Err(Error::Invalid(format!(
            "the range {range:?} holds no integer; its end is excluded"
        )));
    }
    words(key, Some((range.start, range.end.abs_diff(range.start))), shape, device)
}

fn words<B: ThrongBackend, const D: usize>(
    key: Key,
    range: Option<(i32, u32)>,
    shape: [usize; D],
    device: &B::Device,
) -> Result<Tensor<B, D, Int>> {
    let count = count(&shape)?;
    B::admit(device, Precision::F32, count)?;
    if count == 0 {
        return Ok(refit(Tensor::<B, 1, Int>::zeros([1], device), shape));
    }
    Ok(B::integers(
        &IntegerJob { key, counter: [0, 0, 0, Stream::Draws as u32], count, range },
        device,
    )?
    .reshape(shape))
}

fn count(shape: &[usize]) -> Result<usize> {
    let count = shape
        .iter()
        .try_fold(1_usize, |count, &length| count.checked_mul(length))
        .filter(|&count| count <= i32::MAX as usize);
    count.ok_or_else(|| Error::TooLarge(format!("a random tensor has fewer than 2^31 elements, but the shape is {shape:?}; draw parts with `Key::fold_in`")))
}
