//! Running a job over a range of samples.

use std::ops::Range;
use std::time::Instant;

use burn::tensor::backend::Backend;
use throng_math::program::Input;
use throng_math::rows::chunks;
use throng_math::samples::{Moments, Source};

use super::tally::{Tally, examine};
use super::{Estimate, MonteCarlo, Progress};
use crate::backend::{
    Pace, Reducer, RowInputs, RowJob, formula_error, reducer_on, tensors, upload,
};
use crate::{Error, Histogram, Placement, Result, ThrongBackend};

/// The most samples between two looks at the sums, which bounds their memory and fits 32-bit indices.
const MAX_STRETCH: u64 = 1 << 30;
const MAX_CHUNKS: u64 = 1 << 14;

/// A backend and a device, behind `dyn` so that a run is compiled once.
pub(super) trait Reducers {
    /// What reduces `job` with these `tables`, of which at least this many `samples` will be taken.
    fn of<'a>(
        &self,
        job: RowJob<'a>,
        tables: &[Vec<f64>],
        samples: u64,
    ) -> Result<Box<dyn Reducer + 'a>>;
}

type Make<B> =
    for<'a> fn(bool, RowJob<'a>, &RowInputs<'a, B>, u64) -> Result<Box<dyn Reducer + 'a>>;

struct On<B: Backend>(Placement<B>, bool, Make<B>);

impl<B: Backend> Reducers for On<B> {
    fn of<'a>(
        &self,
        job: RowJob<'a>,
        tables: &[Vec<f64>],
        samples: u64,
    ) -> Result<Box<dyn Reducer + 'a>> {
        let Self(on, generic, make) = self;
        let tables =
            tables.iter().map(|table| upload(table.clone(), [table.len()], on).into()).collect();
        make(*generic, job, &RowInputs { tables, ..RowInputs::on(&on.device) }, samples)
    }
}

#[inline(never)]
pub(super) fn on_backend<B: ThrongBackend>(
    generic: bool,
    on: &Placement<B>,
) -> Result<Box<dyn Reducers>> {
    B::admit(&on.device, on.precision, 0)?;
    Ok(Box::new(On(on.clone(), generic, reducer_on::<B>)))
}

pub(super) fn on_tensors<B: Backend>(on: &Placement<B>) -> Result<Box<dyn Reducers>> {
    tensors::admit::<B>(&on.device, on.precision)?;
    Ok(Box::new(On(on.clone(), true, |_, job, inputs, _| tensors::reducer(job, inputs))))
}

/// Cuts a range of samples into stretches of whole chunks that each take a short time.
#[derive(Default)]
pub(super) struct Pacer(Pace);

impl Pacer {
    /// Hands `work` the next stretch of `samples`, and gives its end with what `work` gave.
    pub(super) fn take<T>(
        &mut self,
        reducer: &dyn Reducer,
        samples: Range<u64>,
        work: impl FnOnce(Range<u64>) -> Result<T>,
    ) -> Result<(u64, T)> {
        let (length, started) = (reducer.chunk_length(), Instant::now());
        let count =
            self.0.units(1.0).max(reducer.least_chunks()).min(MAX_CHUNKS).min(MAX_STRETCH / length);
        let end = samples.end.min((samples.start / length + count).saturating_mul(length));
        let result = work(samples.start..end)?;
        self.0.learn_side_by_side(
            end.div_ceil(length) - samples.start / length,
            1.0,
            started.elapsed(),
        );
        Ok((end, result))
    }
}

/// Adds each chunk of `samples`, multiplied by `factor`, to `tallies`. Stops at the end of the first
/// after which `is_done`, and then gives that.
pub(super) fn gather(
    reducer: &dyn Reducer,
    samples: Range<u64>,
    factor: f64,
    tallies: &mut [Tally],
    mut is_done: impl FnMut(&mut [Tally], u64) -> Result<bool>,
) -> Result<Option<u64>> {
    let (partials, outputs) = (reducer.partials(samples.clone())?, tallies.len());
    for (chunk, partials) in
        chunks(samples, reducer.chunk_length()).zip(partials.chunks_exact(outputs))
    {
        let sums: Vec<_> =
            partials.iter().map(|partial| partial.moments(chunk.end - chunk.start)).collect();
        let exact =
            if sums.contains(&None) { inspect(reducer, &chunk, outputs)? } else { Vec::new() };
        for (output, tally) in tallies.iter_mut().enumerate() {
            let Moments { count, mean, squares } = sums[output].unwrap_or_else(|| exact[output]);
            tally.add(
                &chunk,
                Moments { count, mean: mean * factor, squares: squares * factor * factor },
            );
        }
        if is_done(tallies, chunk.end)? {
            return Ok(Some(chunk.end));
        }
    }
    Ok(None)
}

impl MonteCarlo<'_> {
    pub(super) fn refuse_vegas(&self) -> Result<()> {
        match self.learning {
            Some(_) => Err(Error::Unsupported(
                "`with_vegas` adapts to a box, so it needs `integrate`".into(),
            )),
            None => Ok(()),
        }
    }

    /// The samples to take of `job`, which is given the stream of the key.
    fn range(&self, job: &mut RowJob<'_>) -> Result<Range<u64>> {
        let end =
            self.first.checked_add(self.samples).filter(|_| self.samples > 0).ok_or_else(|| {
                Error::Invalid(format!(
                    "cannot take {} samples from {} on: take at least one, and stay below 2^64",
                    self.samples, self.first
                ))
            })?;
        if let Some(error) = self.target_error.filter(|error| error.is_nan() || *error <= 0.0) {
            return Err(Error::Invalid(format!(
                "the target error is {error}, but must be above 0"
            )));
        }
        if job.trace.program.reads(Input::Index) {
            return Err(formula_error(
                job.name[1],
                "a sample has no index; use `Rows::count` with a key",
            ));
        }
        job.source = Source::Philox(self.key);
        Ok(self.first..end)
    }

    /// Tells any callback how far the run is, and gives whether it asks to stop.
    pub(super) fn is_stopped(
        &mut self,
        done: u64,
        estimates: impl FnOnce() -> Vec<Estimate>,
    ) -> bool {
        let total = self.samples;
        self.progress.as_mut().is_some_and(|callback| {
            callback(Progress { done, total, estimates: &estimates() }).is_break()
        })
    }

    /// Merges the chunks in order, each sample multiplied by `factor`.
    pub(super) fn run(
        mut self,
        mut job: RowJob<'_>,
        reducers: &dyn Reducers,
        tables: &[Vec<f64>],
        factor: f64,
    ) -> Result<Vec<Estimate>> {
        let (Range { start: first, end }, mut tallies) =
            (self.range(&mut job)?, vec![Tally::default(); job.outputs()]);
        if self.sobol {
            let scrambles = self.scrambles(&job, reducers, tables)?;
            return self.run_scrambled(&scrambles, tallies, factor);
        }
        let (reducer, key, target) =
            (&*reducers.of(job, tables, self.samples)?, self.key, self.target_error);
        let estimates = |tallies: &[Tally], end: u64| -> Vec<Estimate> {
            tallies.iter().map(|tally| tally.estimate(key, first..end)).collect()
        };
        let is_done = |tallies: &mut [Tally], end: u64| {
            let met = |target| {
                tallies
                    .iter()
                    .map(Tally::standard_error)
                    .all(|error| error > 0.0 && error <= target)
            };
            // A few samples can agree by chance, and many can all miss what matters.
            if end - first < 500 || !target.is_some_and(met) {
                return Ok(false);
            }
            examine(tallies, reducer, |_| true)?;
            Ok(!estimates(tallies, end).iter().any(Estimate::rests_on_few_samples))
        };
        let (mut pacer, mut next) = (Pacer::default(), first);
        while next < end {
            let done;
            (next, done) = pacer.take(reducer, next..end, |stretch| {
                gather(reducer, stretch, factor, &mut tallies, is_done)
            })?;
            if let Some(end) = done {
                return Ok(estimates(&tallies, end));
            }
            if self.is_stopped(next - first, || estimates(&tallies, next)) {
                break;
            }
        }
        examine(&mut tallies, reducer, Tally::is_suspect)?;
        Ok(estimates(&tallies, next))
    }

    /// Adds the samples of `job` to `histogram`.
    pub(super) fn count(
        mut self,
        mut job: RowJob<'_>,
        reducers: &dyn Reducers,
        mut histogram: Histogram,
    ) -> Result<Histogram> {
        self.refuse_vegas()?;
        if self.target_error.is_some() {
            return Err(Error::Unsupported(
                "a histogram has no standard error, so it takes no target error".into(),
            ));
        }
        let samples = self.range(&mut job)?;
        let parts = match self.sobol {
            true => self.scrambles(&job, reducers, &[])?,
            false => vec![(reducers.of(job, &[], self.samples)?, samples)],
        };
        let (mut pacer, mut done) = (Pacer::default(), 0);
        for (reducer, mut samples) in parts {
            while !samples.is_empty() {
                let (next, ()) = pacer.take(&*reducer, samples.clone(), |stretch| {
                    histogram.add(&*reducer, stretch, false)
                })?;
                (done, samples.start) = (done + next - samples.start, next);
                if self.is_stopped(done, Vec::new) {
                    return Ok(histogram);
                }
            }
        }
        Ok(histogram)
    }
}

/// Fails at the first of `values` that is not finite. They are the `outputs` of the samples from `first` on.
pub(super) fn finite(values: &[f64], first: u64, outputs: usize) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        Some(at) => Err(Error::NonFiniteSample {
            sample: first + (at / outputs) as u64,
            output: at % outputs,
        }),
        None => Ok(()),
    }
}

/// The moments of each output from the samples themselves, or the first that is not finite.
fn inspect(reducer: &dyn Reducer, chunk: &Range<u64>, outputs: usize) -> Result<Vec<Moments>> {
    let values = reducer.values(chunk.clone())?;
    finite(&values, chunk.start, outputs)?;
    Ok((0..outputs)
        .map(|output| Moments::of(values[output..].iter().step_by(outputs).copied()))
        .collect())
}
