//! Counts of values in equal bins.

use std::ops::Range;

use throng_math::rows::Bins;

use crate::backend::Reducer;
use crate::{Error, Precision, Result};

const MAX_BINS: usize = 1 << 22;

/// How many values fell in each of some equal bins. The counts are exact.
///
/// A bin holds its lower edge, and the last its upper edge too, as in NumPy. Values outside the
/// range, and NaN, are counted apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    bins: Bins,
    /// The bins, and then what is below, above and NaN.
    counts: Vec<u64>,
}

impl Histogram {
    /// This many empty `bins` over `range`, for values of this `precision`.
    pub(crate) fn new(bins: usize, range: Range<f64>, precision: Precision) -> Result<Self> {
        if bins > MAX_BINS {
            return Err(Error::TooLarge(format!(
                "a histogram has at most {MAX_BINS} bins, not {bins}"
            )));
        }
        let bins = Bins { count: bins, start: range.start, end: range.end };
        let (round, epsilon): (fn(f64) -> f64, _) = match precision {
            Precision::F32 => (|x| (x as f32).into(), f32::EPSILON.into()),
            Precision::F64 => (|x| x, f64::EPSILON),
        };
        let numbers = [bins.start, bins.end, bins.end - bins.start, bins.width().recip()];
        if !(bins.count > 0
            && bins.start < bins.end
            && numbers.iter().all(|&x| round(x).is_finite()))
        {
            return Err(Error::Invalid(format!(
                "a histogram needs at least one bin, and a range that is finite in {precision} and ends after it starts, \
                 but has {} bins over {range:?}",
                bins.count
            )));
        }
        if bins.width() < 2.0 * epsilon * bins.start.abs().max(bins.end.abs()) {
            return Err(Error::Invalid(format!(
                "{} bins over {range:?} are too narrow for {precision} to tell apart; use fewer, or subtract an offset first",
                bins.count
            )));
        }
        Ok(Self { bins, counts: vec![0; bins.counters()] })
    }

    pub(crate) fn bins(&self) -> Bins {
        self.bins
    }

    /// Counts the one output of some `rows`; or, if `tallies`, adds what the program itself tallies.
    pub(crate) fn add(
        &mut self,
        reducer: &dyn Reducer,
        rows: Range<u64>,
        tallies: bool,
    ) -> Result<()> {
        let lists = reducer.tallies(rows, &[self.counts.len()], (!tallies).then_some(self.bins))?;
        self.counts.iter_mut().zip(&lists[0]).for_each(|(count, &more)| *count += more as u64);
        Ok(())
    }

    /// The count of each bin.
    pub fn counts(&self) -> &[u64] {
        &self.counts[..self.bins.count]
    }

    /// The edges of the bins, one more than there are bins.
    pub fn edges(&self) -> Vec<f64> {
        let Bins { count, start, end } = self.bins;
        (0..count).map(|bin| (bin as f64).mul_add(self.bins.width(), start)).chain([end]).collect()
    }

    /// How many values were below the range.
    pub fn below(&self) -> u64 {
        self.counts[self.bins.count]
    }

    /// How many values were above the range.
    pub fn above(&self) -> u64 {
        self.counts[self.bins.count + 1]
    }

    /// How many values were NaN.
    pub fn nans(&self) -> u64 {
        self.counts[self.bins.count + 2]
    }
}
