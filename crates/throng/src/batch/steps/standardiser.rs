//! Scaling columns or channels to a mean of 0 and a deviation of 1.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use burn::tensor::Tensor;
use throng_math::batches::{Scaling, moments};
use throng_math::samples::Moments;

use super::on_host_or;
use crate::backend::{read_data, upload};
use crate::batch::convert;
use crate::batch::tensor::check_axis;
use crate::{Error, Placement, Precision, Result, ThrongBackend};

/// The mean and the standard deviation of each column or channel, and the step that scales by them.
///
/// It belongs to no backend, so one serves training and validation.
///
/// ```
/// use throng::batch::steps::Standardiser;
/// use throng::prelude::*;
///
/// let x = Tensor::<Cpu, 2>::from_data([[1.0, 7.0], [5.0, 7.0]], &Default::default());
/// let standardiser = Standardiser::fit([Ok(x.clone())], 1)?;
/// assert_eq!(standardiser.means(), [3.0, 7.0]);
/// assert!(standardiser.apply(x)?.into_data().iter::<f32>().eq([-1.0, 0.0, 1.0, 0.0]));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone)]
pub struct Standardiser {
    means: Vec<f64>,
    deviations: Vec<f64>,
    axis: usize,
    /// The numbers on each device that has used them, so that a batch uploads nothing.
    uploaded: Arc<Mutex<Vec<Box<dyn Any + Send>>>>,
}

impl Standardiser {
    /// Takes the statistics of each entry of `axis` in one pass over `batches`, such as an epoch of
    /// the training rows. They are summed on the host in f64, so each batch is read back.
    ///
    /// The deviation has no Bessel's correction. A value that is not finite is an error.
    pub fn fit<B: ThrongBackend, const D: usize>(
        batches: impl IntoIterator<Item = Result<Tensor<B, D>>>,
        axis: usize,
    ) -> Result<Self> {
        let mut all = Vec::<Moments>::new();
        for batch in batches {
            let batch = batch?;
            let shape = batch.dims();
            check_axis(&shape, axis)?;
            if all.is_empty() {
                all.resize(shape[axis], Moments::default());
            }
            check_channels(&shape, axis, all.len())?;
            let (data, inner) = (read_data(batch)?, shape[axis + 1..].iter().product::<usize>());
            let (scalar, row) = (convert::scalar(data.dtype)?, (all.len() * inner).max(1));
            // Short blocks keep round-off from building up, and the copy in f64 small.
            for block in data.as_bytes().chunks(row * scalar.size() * (65_536 / row).max(1)) {
                let more = moments(&scalar.to_f64(block), all.len(), inner);
                all.iter_mut().zip(more).for_each(|(all, more)| *all = all.merge(more));
            }
        }
        if all.first().is_none_or(|moments| moments.count == 0) {
            return Err(Error::Invalid("there are no values to take the statistics of".into()));
        }
        let both =
            |moments: &Moments| (moments.mean, (moments.squares / moments.count as f64).sqrt());
        let (means, deviations) = all.iter().map(both).unzip();
        Self::new(means, deviations, axis)
    }

    /// Statistics that are known, or were saved: one of each for every entry of `axis`.
    pub fn new(means: Vec<f64>, deviations: Vec<f64>, axis: usize) -> Result<Self> {
        if means.len() != deviations.len() {
            return Err(Error::Shape(format!(
                "there are {} means, but {} deviations",
                means.len(),
                deviations.len()
            )));
        }
        let is_usable = |at: &usize| {
            means[*at].is_finite() && deviations[*at].is_finite() && deviations[*at] >= 0.0
        };
        if let Some(at) = (0..means.len()).find(|at| !is_usable(at)) {
            return Err(Error::Invalid(format!(
                "column {at} has the mean {} and the deviation {}, but both must be finite and the second not \
                 negative; fill any NaN in the data first",
                means[at], deviations[at]
            )));
        }
        Ok(Self { means, deviations, axis, uploaded: Arc::default() })
    }

    /// The mean of each column.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The standard deviation of each column.
    pub fn deviations(&self) -> &[f64] {
        &self.deviations
    }

    /// `(batch − mean) / deviation`. A column of deviation 0 is only shifted, so a constant one becomes 0.
    pub fn apply<B: ThrongBackend, const D: usize>(
        &self,
        batch: Tensor<B, D>,
    ) -> Result<Tensor<B, D>> {
        let (shape, precision) = (batch.dims(), Precision::of(&batch)?);
        check_axis(&shape, self.axis)?;
        check_channels(&shape, self.axis, self.means.len())?;
        let scaling = Scaling::new(&self.means, &self.deviations, precision == Precision::F64);
        let fits = |value: f64| {
            if precision == Precision::F64 { value.is_finite() } else { (value as f32).is_finite() }
        };
        if let Some(at) =
            (0..self.means.len()).find(|&at| !fits(scaling.high[at]) || !fits(scaling.factors[at]))
        {
            return Err(Error::Invalid(format!(
                "the statistics of column {at} are out of the range of {precision}; rescale it"
            )));
        }
        let inner = shape[self.axis + 1..].iter().product();
        let single = |mut values: Vec<f32>| {
            scaling.singles(&mut values, inner);
            values
        };
        let double = |mut values: Vec<f64>| {
            scaling.doubles(&mut values, inner);
            values
        };
        on_host_or(batch, shape, &single, &double, |batch, on| {
            let [high, low, factors] = self.on_device(&scaling, on);
            (batch - high - low) * factors
        })
    }

    fn on_device<B: ThrongBackend, const D: usize>(
        &self,
        scaling: &Scaling,
        on: &Placement<B>,
    ) -> [Tensor<B, D>; 3] {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        let is_here = |[high, ..]: &&[Tensor<B, D>; 3]| {
            high.device() == on.device && high.dtype() == on.precision.dtype()
        };
        let found =
            uploaded.iter().filter_map(|numbers| numbers.downcast_ref()).find(is_here).cloned();
        found.unwrap_or_else(|| {
            let shape =
                std::array::from_fn(|axis| if axis == self.axis { self.means.len() } else { 1 });
            let numbers = [&scaling.high, &scaling.low, &scaling.factors]
                .map(|numbers| upload(numbers.clone(), shape, on));
            uploaded.push(Box::new(numbers.clone()));
            numbers
        })
    }
}

fn check_channels(shape: &[usize], axis: usize, channels: usize) -> Result<()> {
    match shape[axis] == channels {
        true => Ok(()),
        false => Err(Error::Shape(format!(
            "a batch is {shape:?}, but the statistics are of {channels} entries of axis {axis}"
        ))),
    }
}

impl fmt::Debug for Standardiser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Standardiser");
        fields
            .field("means", &self.means)
            .field("deviations", &self.deviations)
            .field("axis", &self.axis)
            .finish()
    }
}
