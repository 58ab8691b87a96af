//! Running an integrand over a range of samples.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::time::Instant;

use burn::tensor::backend::Backend;
use throng_math::samples::cpu::chunks;
use throng_math::samples::{Function, InBox, Integrand, Moments};

use super::Estimate;
use super::tally::{Tally, examine};
use crate::backend::{Pace, SampleJob, Sampler, formula_error, tensors};
use crate::{Error, ExecutionPath, Key, Placement, Precision, Result, ThrongBackend};

/// The most samples between two looks at the sums, which bounds their memory and fits 32-bit indices.
const MAX_STRETCH: u64 = 1 << 30;
const MAX_CHUNKS: u64 = 1 << 14;

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The samples taken so far.
    pub done: u64,
    /// The samples asked for.
    pub total: u64,
    /// The estimate of each output so far.
    pub estimates: &'a [Estimate],
}

type Callback<'a> = Box<dyn FnMut(Progress<'_>) -> ControlFlow<()> + 'a>;

/// The settings of a Monte Carlo run.
///
/// Sample `i` depends only on the key and `i`. The result does not depend on the number of threads,
/// or on how the work was cut into launches.
///
/// ```
/// use throng::prelude::*;
/// use throng::formula::Function;
///
/// struct Square;
///
/// impl Function<1> for Square {
///     #[inline]
///     fn eval<R: Real>(&self, [x]: [R; 1]) -> R {
///         x * x
///     }
/// }
///
/// let (device, run) = (Default::default(), || MonteCarlo::new(100_000, Key::new(7)));
/// let first = run().integrate::<Cpu, 1>(&Square, [0.0..3.0], &device)?;
/// let more = run().starting_at(first.next_sample());
/// let both = first.merge(&more.integrate::<Cpu, 1>(&Square, [0.0..3.0], &device)?)?;
/// assert_eq!(both.count(), 200_000);
/// assert!((both.mean() - 9.0).abs() < 4.0 * both.standard_error());
/// # Ok::<(), throng::Error>(())
/// ```
#[must_use]
pub struct MonteCarlo<'a> {
    samples: u64,
    key: Key,
    first: u64,
    target_error: Option<f64>,
    progress: Option<Callback<'a>>,
    generic: bool,
}

impl fmt::Debug for MonteCarlo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MonteCarlo")
            .field("samples", &self.samples)
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}

impl<'a> MonteCarlo<'a> {
    /// Takes this many samples of the stream `key`.
    pub fn new(samples: u64, key: Key) -> Self {
        Self { samples, key, first: 0, target_error: None, progress: None, generic: false }
    }

    /// Starts at sample `first`, to extend a run or share it out. See [`Estimate::merge`].
    pub fn starting_at(self, first: u64) -> Self {
        Self { first, ..self }
    }

    /// Stops early, once no output's standard error is above `error`.
    ///
    /// An output that has not varied yet or [rests on few samples](Estimate::rests_on_few_samples),
    /// as with a rare event or a narrow peak, does not count as converged.
    pub fn with_target_error(self, error: f64) -> Self {
        Self { target_error: Some(error), ..self }
    }

    /// Calls `callback` some tens of times a second. If it breaks, the estimate so far is returned.
    pub fn with_progress(self, callback: impl FnMut(Progress<'_>) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    /// Runs as tensor operations, even where the backend has a fused path.
    pub fn force_generic(self) -> Self {
        Self { generic: true, ..self }
    }

    /// The path that a run on `B` takes.
    pub fn path<B: ThrongBackend>(&self) -> ExecutionPath {
        if self.generic { ExecutionPath::Generic } else { B::PATH }
    }

    /// The mean of an integrand with one output.
    pub fn estimate<B: ThrongBackend>(
        self,
        integrand: &impl Integrand,
        on: impl Into<Placement<B>>,
    ) -> Result<Estimate> {
        let on = on.into();
        let job = job(integrand, self.key, on.precision)?;
        if job.outputs() != 1 {
            return Err(formula_error(
                job.name,
                &format!("it has {} outputs; use `estimate_all`", job.outputs()),
            ));
        }
        Ok(self.run_on(job, &on, 1.0)?.remove(0))
    }

    /// The mean of each output of an integrand, all from the same samples.
    pub fn estimate_all<B: ThrongBackend>(
        self,
        integrand: &impl Integrand,
        on: impl Into<Placement<B>>,
    ) -> Result<Vec<Estimate>> {
        let on = on.into();
        let job = job(integrand, self.key, on.precision)?;
        self.run_on(job, &on, 1.0)
    }

    /// As [`estimate_all`](Self::estimate_all), as tensor operations, for a backend that is no [`ThrongBackend`].
    pub fn estimate_all_generic<B: Backend>(
        self,
        integrand: &impl Integrand,
        on: impl Into<Placement<B>>,
    ) -> Result<Vec<Estimate>> {
        let on = on.into();
        tensors::admit::<B>(&on.device, on.precision)?;
        let job = job(integrand, self.key, on.precision)?;
        let outputs = job.outputs();
        self.run(&*tensors::sampler::<B>(job, &on.device)?, outputs, 1.0)
    }

    /// The integral of `function` over the box with these `bounds`.
    pub fn integrate<B: ThrongBackend, const D: usize>(
        self,
        function: &impl Function<D>,
        bounds: [Range<f64>; D],
        on: impl Into<Placement<B>>,
    ) -> Result<Estimate> {
        let (on, axes) =
            (on.into(), bounds.each_ref().map(|axis| [axis.start, axis.end - axis.start]));
        let volume: f64 = axes.iter().map(|[_, length]| length).product();
        if !(volume.is_finite() && axes.iter().all(|[_, length]| *length >= 0.0)) {
            return Err(Error::Invalid(format!(
                "the box {bounds:?} must have a finite volume, and no axis may end before it starts"
            )));
        }
        let integrand = InBox(function, axes);
        let job = SampleJob {
            name: std::any::type_name_of_val(function),
            ..job(&integrand, self.key, on.precision)?
        };
        Ok(self.run_on(job, &on, volume)?.remove(0))
    }

    fn run_on<B: ThrongBackend>(
        self,
        job: SampleJob<'_>,
        on: &Placement<B>,
        factor: f64,
    ) -> Result<Vec<Estimate>> {
        B::admit(&on.device, on.precision, 0)?;
        let outputs = job.outputs();
        let sampler = if self.generic {
            tensors::sampler::<B>(job, &on.device)
        } else {
            B::sampler(job, &on.device)
        };
        self.run(&*sampler?, outputs, factor)
    }

    /// Merges the chunks in order, each sample multiplied by `factor`.
    fn run(mut self, sampler: &dyn Sampler, outputs: usize, factor: f64) -> Result<Vec<Estimate>> {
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
        let mut tallies = vec![Tally::default(); outputs];
        let (key, first) = (self.key, self.first);
        let estimates = |tallies: &[Tally], end: u64| -> Vec<Estimate> {
            tallies.iter().map(|tally| tally.estimate(key, first..end)).collect()
        };
        let (length, mut pace, mut next) = (sampler.chunk_length(), Pace::default(), self.first);
        while next < end {
            let count = pace
                .units(1.0)
                .max(sampler.least_chunks())
                .min(MAX_CHUNKS)
                .min(MAX_STRETCH / length);
            let (stretch, started) =
                (next..end.min((next / length + count).saturating_mul(length)), Instant::now());
            let sums = sampler.moments(stretch.clone())?;
            for (chunk, sums) in chunks(stretch.clone(), length).zip(sums.chunks_exact(outputs)) {
                let exact = if sums.contains(&None) {
                    inspect(sampler, &chunk, outputs)?
                } else {
                    Vec::new()
                };
                for (output, tally) in tallies.iter_mut().enumerate() {
                    let Moments { count, mean, squares } =
                        sums[output].unwrap_or_else(|| exact[output]);
                    let (mean, squares) = (mean * factor, squares * factor * factor);
                    tally.add(&chunk, Moments { count, mean, squares });
                }
                let met = |target| {
                    tallies
                        .iter()
                        .map(Tally::standard_error)
                        .all(|error| error > 0.0 && error <= target)
                };
                // A few samples can agree by chance, and many can all miss what matters.
                if chunk.end - first >= 500 && self.target_error.is_some_and(met) {
                    examine(&mut tallies, sampler, |_| true)?;
                    let estimates = estimates(&tallies, chunk.end);
                    if !estimates.iter().any(Estimate::rests_on_few_samples) {
                        return Ok(estimates);
                    }
                }
            }
            pace.learn_side_by_side(count, 1.0, started.elapsed());
            next = stretch.end;
            if let Some(callback) = &mut self.progress {
                let estimates = &estimates(&tallies, next);
                if callback(Progress { done: next - first, total: self.samples, estimates })
                    .is_break()
                {
                    break;
                }
            }
        }
        examine(&mut tallies, sampler, Tally::is_suspect)?;
        Ok(estimates(&tallies, next))
    }
}

/// The moments of each output from the samples themselves, or the first that is not finite.
fn inspect(sampler: &dyn Sampler, chunk: &Range<u64>, outputs: usize) -> Result<Vec<Moments>> {
    let values = sampler.values(chunk.clone())?;
    if let Some(at) = values.iter().position(|value| !value.is_finite()) {
        return Err(Error::NonFiniteSample {
            sample: chunk.start + (at / outputs) as u64,
            output: at % outputs,
        });
    }
    Ok((0..outputs)
        .map(|output| Moments::of(values[output..].iter().step_by(outputs).copied()))
        .collect())
}

fn job<I: Integrand>(integrand: &I, key: Key, precision: Precision) -> Result<SampleJob<'_>> {
    Ok(SampleJob { compiled: Some(integrand), ..SampleJob::new(integrand, key, precision)? })
}
