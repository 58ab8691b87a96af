//! The settings of a run.

use std::fmt;
use std::ops::ControlFlow;

use super::Estimate;
use crate::{ExecutionPath, Key, ThrongBackend};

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
    pub(super) samples: u64,
    pub(super) key: Key,
    pub(super) first: u64,
    pub(super) target_error: Option<f64>,
    pub(super) progress: Option<Callback<'a>>,
    pub(super) generic: bool,
    pub(super) sobol: bool,
    /// The samples that an importance grid learns from, if there is one.
    pub(super) learning: Option<u64>,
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
        Self {
            samples,
            key,
            first: 0,
            target_error: None,
            progress: None,
            generic: false,
            sobol: false,
            learning: None,
        }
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

    /// Takes scrambled Sobol points in place of independent draws: draw `d` of a sample is coordinate
    /// `d` of a point, and there may be 1,024. For a smooth integrand of few draws the error then
    /// falls far faster, and fastest if the number of samples is a power of two.
    ///
    /// The samples are dealt in turn to 16 independent scrambles, and the standard error comes from how
    /// far those disagree. So there must be 16 samples, and at most 2³⁶.
    pub fn with_sobol(self) -> Self {
        Self { sobol: true, ..self }
    }

    /// Has [`integrate`](Self::integrate) first learn where the function is large, from this many
    /// further samples, and then draw its points there. This is Lepage's VEGAS. It suits peaks and
    /// singularities that lie along the axes, and combines with [`with_sobol`](Self::with_sobol).
    ///
    /// About 10⁵ samples are enough for a few dimensions, and there must be 1,000. They are no part of
    /// the estimate, so that is unbiased.
    pub fn with_vegas(self, learning_samples: u64) -> Self {
        Self { learning: Some(learning_samples), ..self }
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
}
