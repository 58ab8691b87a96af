//! A mean with its error, and the samples that it stands on.

use std::fmt;
use std::ops::Range;

use throng_math::samples::Moments;

use crate::{Error, Key, Result};

/// Twenty rare events count for this many samples, and give their own error to about a tenth.
const FEW_SAMPLES: f64 = 80.0;

/// The mean of one output over some samples. Printing it gives `mean ± standard error`, and a
/// caution if it [rests on few samples](Self::rests_on_few_samples).
#[derive(Clone, Debug)]
pub struct Estimate {
    pub(super) moments: Moments,
    /// An estimate of the sum of the samples' absolute deviations. Where the samples have not been
    /// looked at, it is the most that the moments allow.
    pub(super) deviations: f64,
    /// The ranges of samples that were taken, with their keys.
    pub(super) taken: Vec<(Key, Range<u64>)>,
    /// For Sobol points, the moments of each scramble.
    scrambles: Vec<Moments>,
}

impl Estimate {
    /// The estimate that these `samples` of `key` gave elsewhere, such as in another process, so that
    /// it can be merged. The standard deviation of a single sample is not looked at.
    pub fn new(key: Key, samples: Range<u64>, mean: f64, standard_deviation: f64) -> Result<Self> {
        let count = samples.end.saturating_sub(samples.start);
        let squares = if count > 1 { standard_deviation.powi(2) * (count - 1) as f64 } else { 0.0 };
        if count == 0 || !mean.is_finite() || !squares.is_finite() {
            return Err(Error::Invalid(format!(
                "an estimate needs at least one sample and finite numbers, not {samples:?}, {mean} and {standard_deviation}"
            )));
        }
        Ok(Self::of(Moments { count, mean, squares }, key, samples))
    }

    pub(super) fn of(moments: Moments, key: Key, samples: Range<u64>) -> Self {
        let deviations = (moments.count as f64).sqrt() * moments.squares.sqrt();
        Self { moments, deviations, taken: vec![(key, samples)], scrambles: Vec::new() }
    }

    /// The estimate from those of independent scrambles, which all name the same samples.
    pub(super) fn scrambled(parts: impl Iterator<Item = Self>) -> Self {
        let parts: Vec<_> = parts.collect();
        let scrambles = parts.iter().map(|part| part.moments).collect();
        let all =
            parts.into_iter().reduce(|all, part| all.joined(&part)).expect("there are scrambles");
        Self { scrambles, ..all }
    }

    /// The same with the moments and the deviations of both.
    fn joined(&self, other: &Self) -> Self {
        let moments = self.moments.merge(other.moments);
        // Each part's deviations are now from the common mean.
        let moved = |part: &Self| {
            part.deviations.max(part.count() as f64 * (part.mean() - moments.mean).abs())
        };
        Self { moments, deviations: moved(self) + moved(other), ..self.clone() }
    }

    /// The same, where the deviations are known to be at most these.
    pub(super) fn at_most(self, deviations: f64) -> Self {
        Self { deviations: deviations.min(self.deviations), ..self }
    }

    /// An estimate of Σ |sample − mean|, which [`rests_on_few_samples`](Self::rests_on_few_samples) goes by.
    /// Where a run saw no sign of few samples, it is only the most that the standard deviation allows.
    pub fn absolute_deviations(&self) -> f64 {
        self.deviations
    }

    /// Gives an estimate from [`new`](Self::new) the [`absolute_deviations`](Self::absolute_deviations)
    /// that it had elsewhere. Without them, it cannot tell that a few of many samples carry it.
    pub fn with_absolute_deviations(self, sum: f64) -> Result<Self> {
        if sum.is_nan() || sum < 0.0 {
            return Err(Error::Invalid(format!(
                "the sum of absolute deviations is {sum}, but must be 0 or more"
            )));
        }
        Ok(Self { deviations: sum, ..self })
    }

    /// The mean of the samples.
    pub fn mean(&self) -> f64 {
        self.moments.mean
    }

    /// The exact number of samples.
    pub fn count(&self) -> u64 {
        self.moments.count
    }

    /// The samples' standard deviation, with Bessel's correction. It is infinite for one sample.
    pub fn standard_deviation(&self) -> f64 {
        match self.count() {
            0 | 1 => f64::INFINITY,
            count => (self.moments.squares / (count - 1) as f64).sqrt(),
        }
    }

    /// The standard deviation of the mean. About 95% of means lie within 1.96 of these of the truth.
    /// For Sobol points it comes from the spread of 16 scrambles, and so is itself good to about a fifth.
    pub fn standard_error(&self) -> f64 {
        if self.scrambles.is_empty() {
            return self.standard_deviation() / (self.count() as f64).sqrt();
        }
        let Moments { count, squares, .. } =
            Moments::of(self.scrambles.iter().map(|part| part.mean));
        (squares / (count * (count - 1)) as f64).sqrt()
    }

    /// Whether a few samples carry the estimate, as when a narrow peak or a rare event has been hit
    /// less than about twenty times, or never. The true error may then be far above the standard
    /// error: take more samples, or draw them where the integrand is large.
    pub fn rests_on_few_samples(&self) -> bool {
        let Moments { count, mean, squares } = self.moments;
        if squares == 0.0 {
            return mean == 0.0 || count == 1;
        }
        // Kish's effective number of samples, with the deviations as weights.
        (self.deviations / squares.sqrt()).powi(2) < FEW_SAMPLES
    }

    /// The index after the last sample taken, where an extension of this run starts.
    pub fn next_sample(&self) -> u64 {
        self.taken.iter().map(|(_, samples)| samples.end).max().unwrap_or(0)
    }

    /// The estimate from the samples of both, which must be of the same quantity.
    /// It is an error if they share samples, because those would count twice.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        if self.scrambles.len() != other.scrambles.len() {
            return Err(Error::Invalid("one estimate is from Sobol points and the other is not, so their errors do not merge".into()));
        }
        let mut all = [&self.taken[..], &other.taken].concat();
        all.sort_by_key(|(key, samples)| (key.seed(), samples.start));
        let mut taken: Vec<(Key, Range<u64>)> = Vec::new();
        for (key, samples) in all {
            match taken.last_mut() {
                Some((known, before)) if *known == key && samples.start < before.end => {
                    return Err(Error::Invalid(format!(
                        "both estimates hold sample {} of one key; use `starting_at` or another key for fresh samples",
                        samples.start
                    )));
                }
                Some((known, before)) if *known == key && samples.start == before.end => {
                    before.end = samples.end
                }
                _ => taken.push((key, samples)),
            }
        }
        let scrambles =
            self.scrambles.iter().zip(&other.scrambles).map(|(own, other)| own.merge(*other));
        Ok(Self { taken, scrambles: scrambles.collect(), ..self.joined(other) })
    }
}

/// The same samples give equal estimates, however closely a run has looked at them.
impl PartialEq for Estimate {
    fn eq(&self, other: &Self) -> bool {
        (self.moments, &self.taken, &self.scrambles)
            == (other.moments, &other.taken, &other.scrambles)
    }
}

/// Unless a precision is given, the error is shown to two digits and the mean to match.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mean, error) = (self.mean(), self.standard_error());
        match f
            .precision()
            .or(error.is_normal().then(|| (1.0 - error.log10().floor()).max(0.0) as usize))
        {
            Some(digits) if digits <= 17 => write!(f, "{mean:.digits$} ± {error:.digits$}"),
            Some(_) => write!(f, "{mean:e} ± {error:.1e}"),
            None => write!(f, "{mean} ± {error}"),
        }?;
        f.write_str(if self.rests_on_few_samples() { " (rests on few samples)" } else { "" })
    }
}
