//! Running a traced formula on its rows. Nothing here depends on the formula's type.

use std::ops::Range;

use burn::tensor::{Int, Tensor, TensorData};
use throng_math::program::Trace;
use throng_math::rows::{Compiled, Extreme};

use super::{Columns, Rows};
use crate::backend::{
    Numbers, Reducer, RowInputs, RowJob, Seeding, Statistics, formula_error, read_data, reducer_on,
    reshaped, rows_on, stretches, upload, zeros,
};
use crate::parameters::Given;
use crate::{Error, Histogram, Placement, Precision, Result, ThrongBackend};

pub(super) struct Applied<'a, B: ThrongBackend> {
    pub(super) rows: Rows<'a, B>,
    pub(super) name: &'static str,
    pub(super) trace: Result<Trace, String>,
    pub(super) compiled: Option<Box<dyn Compiled + 'a>>,
    pub(super) parameters: Given<B>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statistic {
    Sum,
    Mean,
    Variance,
}

/// A job, checked and with its inputs.
struct Ready<'a, B: ThrongBackend> {
    job: RowJob<'a>,
    inputs: RowInputs<'a, B>,
    count: u64,
    generic: bool,
    /// Whether a gradient flows through any input.
    is_tracked: bool,
}

impl<'a, B: ThrongBackend> Ready<'a, B> {
    fn reducer(&self) -> Result<Box<dyn Reducer + 'a>> {
        reducer_on(self.generic, self.job.clone(), &self.inputs, self.count)
    }

    fn placement(&self) -> Placement<B> {
        (&self.inputs.device, self.job.precision).into()
    }

    fn with_gradient(&self, result: Tensor<B, 2>, seeding: Seeding) -> Result<Tensor<B, 2>> {
        match self.is_tracked && self.count > 0 {
            true => B::with_row_gradient(
                result,
                &self.job,
                &self.inputs,
                (self.count, seeding, self.generic),
            ),
            false => Ok(result),
        }
    }

    fn arrays(&self, widths: &[usize]) -> Result<Vec<Tensor<B, 2>>> {
        let (Placement { device, precision }, count) = (self.placement(), self.count as usize);
        let widest = if self.is_tracked {
            self.job.outputs()
        } else {
            widths.iter().copied().max().unwrap_or(0)
        };
        B::admit(&device, precision, count.saturating_mul(widest))?;
        if count == 0 {
            return Ok(widths
                .iter()
                .map(|&width| zeros([0, width], &device, precision.dtype()))
                .collect());
        }
        let arrays = |widths: &[usize]| {
            rows_on(self.generic, &self.job, &self.inputs, 0..self.count, widths)
        };
        if !self.is_tracked {
            return arrays(widths);
        }
        // An operation with a gradient has one result.
        let all = self.with_gradient(arrays(&[self.job.outputs()])?.remove(0), Seeding::Rows)?;
        Ok(if widths.len() == 1 { vec![all] } else { all.split_with_sizes(widths.to_vec(), 1) })
    }

    fn needs_rows(&self, least: u64, what: &str) -> Result<()> {
        match self.count >= least {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "{what} needs at least {least} rows, but there are {}",
                self.count
            ))),
        }
    }
}

/// The one row or column of `matrix`.
fn vector<B: ThrongBackend>(matrix: Tensor<B, 2>) -> Tensor<B, 1> {
    let length = matrix.shape().num_elements();
    reshaped(B::reshape, matrix, [length])
}

impl<B: ThrongBackend> Applied<'_, B> {
    fn ready(&self) -> Result<Ready<'_, B>> {
        let Rows { inputs, count, precision, draws, generic } = &self.rows;
        let mut job = RowJob::new(["rows", self.name], self.trace.clone(), *precision)?;
        job.compiled = self.compiled.as_deref().map(|compiled| compiled as _);
        job.source = draws.clone().unwrap_or(job.source);
        // Borrowing spares a copy: NdArray copies some tensors whenever they are cloned.
        let mut inputs = inputs.converted(|numbers| match numbers {
            Numbers::Tensor(tensor) => {
                B::float_bytes(tensor).map_or_else(|| numbers.clone(), Numbers::Bytes)
            }
            Numbers::Bytes(bytes) => Numbers::Bytes(bytes),
        });
        match &self.parameters {
            Given::Numbers(numbers) => job.parameters = numbers.clone(),
            Given::Tensor(tensor, count) if tensor.dims() != [*count] => {
                return Err(Error::Shape(format!(
                    "the formula has {count} parameters, but their tensor is {:?}",
                    tensor.dims()
                )));
            }
            Given::Tensor(_, 0) => {}
            Given::Tensor(tensor, _) => {
                let mut arrays = Vec::new();
                tensor.clone().append(&mut arrays);
                inputs.parameters =
                    Some(self.rows.admitted("the tensor of parameters", arrays.remove(0)?)?);
            }
        }
        let is_tracked = inputs
            .all()
            .any(|numbers| matches!(numbers, Numbers::Tensor(tensor) if B::is_tracked(tensor)));
        Ok(Ready { job, inputs, count: *count as u64, generic: *generic, is_tracked })
    }

    /// The outputs in arrays of these `widths`, or else in one.
    #[inline(never)]
    pub(super) fn split(&self, widths: Option<&[usize]>) -> Result<Vec<Tensor<B, 2>>> {
        let ready = self.ready()?;
        let all = [ready.job.outputs()];
        let widths = widths.unwrap_or(&all);
        if widths.iter().fold(0, |sum: usize, &width| sum.saturating_add(width)) != all[0]
            || widths.contains(&0)
        {
            return Err(Error::Shape(format!(
                "the formula has {} outputs, which cannot be split into tensors of the widths {widths:?}",
                all[0]
            )));
        }
        ready.arrays(widths)
    }

    /// Each of this many outputs.
    #[inline(never)]
    pub(super) fn vectors(&self, outputs: usize) -> Result<Vec<Tensor<B, 1>>> {
        Ok(self.split(Some(&vec![1; outputs]))?.into_iter().map(vector).collect())
    }

    /// Overwrites `bytes`, which are items of this `width` and precision.
    #[inline(never)]
    pub(super) fn write(&self, bytes: &mut [u8], found: Precision, width: usize) -> Result<()> {
        let (ready, expected) = (Ready { is_tracked: false, ..self.ready()? }, self.rows.precision);
        if found != expected {
            return Err(Error::MixedPrecision { what: "the slice to write to", found, expected });
        }
        let (outputs, room) = (ready.job.outputs(), bytes.len() / found.dtype().size());
        if self.rows.count.checked_mul(outputs) != Some(room) || ![1, outputs].contains(&width) {
            return Err(Error::Shape(format!(
                "there are {} rows of {outputs} outputs, but the slice to write to has {} items of {width} numbers",
                ready.count,
                room / width.max(1)
            )));
        }
        if room > 0 && !(B::ON_HOST && ready.reducer()?.write(0..ready.count, bytes)) {
            bytes.copy_from_slice(read_data(ready.arrays(&[outputs])?.remove(0))?.as_bytes());
        }
        Ok(())
    }

    /// Each of the `wanted` statistics, from one pass.
    #[inline(never)]
    pub(super) fn statistics(&self, wanted: &[Statistic]) -> Result<Vec<Tensor<B, 1>>> {
        let (ready, spread) = (self.ready()?, wanted.contains(&Statistic::Variance));
        let (outputs, count) = (ready.job.outputs(), ready.count as f64);
        ready.needs_rows(2 * u64::from(spread), "a variance")?;
        ready.needs_rows(wanted.contains(&Statistic::Mean).into(), "a mean")?;
        let all = match ready.count {
            0 => vec![Statistics::default(); outputs],
            rows => Statistics::of(&*ready.reducer()?, rows, outputs, spread)?,
        };
        let tensor = |statistic: &Statistic| {
            let with_rate = |&Statistics { sum, moments }: &Statistics| match statistic {
                Statistic::Sum => (sum, [1.0, 0.0, 0.0]),
                Statistic::Mean => (sum / count, [1.0 / count, 0.0, 0.0]),
                Statistic::Variance => {
                    (moments.squares / (count - 1.0), [0.0, 2.0 / (count - 1.0), sum / count])
                }
            };
            let (values, rates) = all.iter().map(with_rate).unzip();
            ready
                .with_gradient(
                    upload(values, [1, outputs], &ready.placement()),
                    Seeding::Linear(rates),
                )
                .map(vector)
        };
        wanted.iter().map(tensor).collect()
    }

    /// The largest of each output times `sign`, and its row.
    #[inline(never)]
    pub(super) fn extremes(&self, sign: f64) -> Result<(Tensor<B, 1>, Tensor<B, 1, Int>)> {
        let ready = self.ready()?;
        ready.needs_rows(1, "a minimum or a maximum")?;
        if ready.count > i32::MAX as u64 {
            return Err(Error::TooLarge(format!(
                "an index is below 2^31, but there are {} rows; split them",
                ready.count
            )));
        }
        let (reducer, outputs) = (ready.reducer()?, ready.job.outputs());
        let mut best = vec![Extreme { value: -sign * f64::INFINITY, row: 0 }; outputs];
        for stretch in stretches(&*reducer, 0..ready.count) {
            for (at, later) in reducer.extremes(stretch, sign)?.into_iter().enumerate() {
                best[at % outputs] = best[at % outputs].or(later, sign);
            }
        }
        let (values, rows): (Vec<f64>, Vec<i64>) =
            best.iter().map(|best| (best.value, best.row as i64)).unzip();
        let rows =
            Tensor::<B, 1, Int>::from_data(TensorData::new(rows, [outputs]), &ready.inputs.device);
        let values = match ready.is_tracked {
            // The gradient by the rows is as large as they are, so this costs no more.
            true => {
                ready.arrays(&[outputs])?.remove(0).gather(0, rows.clone().reshape([1, outputs]))
            }
            false => upload(values, [1, outputs], &ready.placement()),
        };
        Ok((vector(values), rows))
    }

    #[inline(never)]
    pub(super) fn histogram(&self, bins: usize, range: Range<f64>) -> Result<Histogram> {
        let (ready, mut histogram) =
            (self.ready()?, Histogram::new(bins, range, self.rows.precision)?);
        if ready.job.outputs() != 1 {
            let reason =
                format!("`histogram` needs one output, and it has {}", ready.job.outputs());
            return Err(formula_error(self.name, &reason));
        }
        if ready.count > 0 {
            histogram.add(&*ready.reducer()?, 0..ready.count, false)?;
        }
        Ok(histogram)
    }
}
