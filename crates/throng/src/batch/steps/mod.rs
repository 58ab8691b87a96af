//! Ready-made steps for a [map](super::Batches::map), on any backend.
//!
//! The samples lie along the first axis. Each step draws from a stream of its own under the [`Keys`],
//! so several can share them. The same keys give the same flip and crop to an image and to its mask.
//! Gradients flow through every step.
//!
//! ```
//! use throng::batch::{Batches, steps};
//! use throng::prelude::*;
//!
//! let images = Tensor::<Cpu, 4>::ones([100, 3, 32, 32], &Default::default());
//! let batches = Batches::new(images, 50)?.shuffle(Key::new(1)).map(|images, keys| {
//!     let images = steps::flip(images, 3, keys)?;
//!     steps::crop(images, [2, 3], [32, 32], 4, keys)
//! });
//! assert_eq!(batches.epoch(0).next().unwrap()?.dims(), [50, 3, 32, 32]);
//! # Ok::<(), throng::Error>(())
//! ```

mod images;
mod standardiser;

use burn::tensor::{FloatDType, Int, Tensor, TensorData};
pub use images::{crop, flip};
pub use standardiser::Standardiser;

use super::Keys;
use crate::backend::{read_data, reshaped, zeros};
use crate::formula::Draws;
use crate::rows::Rows;
use crate::{Error, Placement, Precision, Result, ThrongBackend, slices};

/// What each step folds into its keys. They are far from the small numbers that users fold in.
#[derive(Clone, Copy)]
#[repr(u64)]
enum Step {
    Noise = 1 << 63,
    Flip,
    Crop,
}

/// Adds normal noise of this standard `deviation` to every number of `batch`.
pub fn noise<B: ThrongBackend, const D: usize>(
    batch: Tensor<B, D>,
    deviation: f64,
    keys: &Keys,
) -> Result<Tensor<B, D>> {
    let (shape, count) = (batch.dims(), batch.shape().num_elements());
    keys.check(shape[0])?;
    if !(deviation.is_finite() && deviation >= 0.0) {
        return Err(Error::Invalid(format!(
            "the noise's deviation is {deviation}; it must be finite and not negative"
        )));
    }
    if count == 0 {
        return Ok(batch);
    }
    // Each number is a row of the formula, at the place that it has among all those of the epoch.
    let Keys { key, places } = keys.fold_in(Step::Noise as u64);
    let end = places.end.checked_mul((count / shape[0]) as u64);
    let end = end.ok_or_else(|| {
        Error::TooLarge("an epoch's noise is over the limit of 2^64 numbers".into())
    })?;
    let numbers = Rows::new(reshaped(B::reshape, batch, [count]))?
        .with_keys(&Keys::new(key, end - count as u64..end))?;
    let noisy = numbers
        .map_fn_with([deviation], |[value], [deviation], row| value + deviation * row.normal());
    Ok(reshaped::<B, 1, D>(B::reshape, noisy.collect()?, shape))
}

/// `[rows, classes]`, with 1 at each row's label and 0 elsewhere.
///
/// A label outside `0..classes` is an error on the CPU. A GPU is not waited for, so there its row is NaN.
pub fn one_hot<B: ThrongBackend>(
    labels: Tensor<B, 1, Int>,
    classes: usize,
    precision: Precision,
) -> Result<Tensor<B, 2>> {
    let ([rows], device) = (labels.dims(), labels.device());
    if !(1..=i32::MAX as usize).contains(&classes) {
        return Err(Error::Invalid(format!(
            "there are {classes} classes; give from 1 to 2^31 - 1"
        )));
    }
    B::admit(&device, precision, rows.saturating_mul(classes))?;
    if rows == 0 {
        return Ok(zeros([0, classes], &device, precision.dtype()));
    }
    if B::ON_HOST {
        let mut hot = vec![0.0_f32; rows * classes];
        for (row, label) in labels.into_data().iter::<i64>().enumerate() {
            let class = usize::try_from(label).ok().filter(|&class| class < classes);
            let stray = || {
                Error::Invalid(format!(
                    "row {row} has the label {label}, but the classes are 0 to {}",
                    classes - 1
                ))
            };
            hot[row * classes + class.ok_or_else(stray)?] = 1.0;
        }
        return Ok(Tensor::from_data(
            TensorData::new(hot, [rows, classes]),
            (&device, precision.dtype()),
        ));
    }
    let (labels, shape) = (labels.reshape([rows, 1]), [rows, classes]);
    let all = Tensor::<B, 1, Int>::arange(0..classes as i64, (&device, labels.dtype()))
        .reshape([1, classes]);
    let is_stray = labels.clone().clamp(0, classes as i64 - 1).not_equal(labels.clone());
    let hot = labels
        .expand(shape)
        .equal(all.expand(shape))
        .float()
        .cast(FloatDType::from(precision.dtype()));
    Ok(hot.mask_fill(is_stray.expand(shape), f64::NAN))
}

/// What `single` or `double` makes of the numbers of `batch`, if they are on the host and carry no
/// gradient. Otherwise `generic` makes it of tensor operations, which are the definition.
fn on_host_or<B: ThrongBackend, const D: usize>(
    batch: Tensor<B, D>,
    shape: [usize; D],
    single: &dyn Fn(Vec<f32>) -> Vec<f32>,
    double: &dyn Fn(Vec<f64>) -> Vec<f64>,
    generic: impl FnOnce(Tensor<B, D>, &Placement<B>) -> Tensor<B, D>,
) -> Result<Tensor<B, D>> {
    let on: Placement<B> = (&batch.device(), Precision::of(&batch)?).into();
    B::admit(
        &on.device,
        on.precision,
        shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length)),
    )?;
    if shape.contains(&0) || batch.dims().contains(&0) {
        return Ok(zeros(shape, &on.device, on.precision.dtype()));
    }
    if !B::ON_HOST || slices::is_tracked(&batch) {
        return Ok(generic(batch, &on));
    }
    let data = read_data(batch)?;
    let data = match on.precision {
        Precision::F32 => {
            TensorData::new(single(data.into_vec().expect("the precision is known")), shape)
        }
        Precision::F64 => {
            TensorData::new(double(data.into_vec().expect("the precision is known")), shape)
        }
    };
    Ok(Tensor::from_data(data, (&on.device, on.precision.dtype())))
}
