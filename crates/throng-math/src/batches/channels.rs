//! The statistics of each channel of numbers `[outer, channels, inner]`, and scaling by them.

use std::ops::{Mul, Sub};

use crate::samples::Moments;

/// The moments of each channel of `values`, which are not empty.
pub fn moments(values: &[f64], channels: usize, inner: usize) -> Vec<Moments> {
    let count = values.len() / channels;
    let total = |term: &dyn Fn(usize, &[f64]) -> f64| {
        let mut totals = vec![0.0; channels];
        for row in values.chunks_exact(channels * inner) {
            let runs = totals.iter_mut().zip(row.chunks_exact(inner)).enumerate();
            runs.for_each(|(channel, (total, run))| *total += term(channel, run));
        }
        totals
    };
    // Deviations from the first value are exactly 0 in a constant channel, and so is its variance.
    let first = |channel: usize| values[channel * inner];
    let sums = total(&|channel, run| run.iter().map(|value| value - first(channel)).sum());
    let means: Vec<f64> = (0..channels).map(|at| first(at) + sums[at] / count as f64).collect();
    let squares = total(&|at, run| run.iter().map(|value| (value - means[at]).powi(2)).sum());
    let both = means.iter().zip(squares);
    both.map(|(&mean, squares)| Moments { count: count as u64, mean, squares }).collect()
}

/// `(x − high − low) × factor` for each channel. The mean comes in two parts, so that rounding it
/// to f32 costs nothing where it is large beside the spread.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Scaling {
    pub high: Vec<f64>,
    pub low: Vec<f64>,
    pub factors: Vec<f64>,
}

impl Scaling {
    /// The scaling to a mean of 0 and a deviation of 1. Where the deviation is 0 it only shifts.
    pub fn new(means: &[f64], deviations: &[f64], double: bool) -> Self {
        let round = |&mean: &f64| if double { mean } else { f64::from(mean as f32) };
        let high: Vec<f64> = means.iter().map(round).collect();
        let rest = |((mean, high), &deviation): ((&f64, &f64), &f64)| {
            if deviation > 0.0 { (mean - high, deviation.recip()) } else { (0.0, 1.0) }
        };
        let (low, factors) = means.iter().zip(&high).zip(deviations).map(rest).unzip();
        Self { high, low, factors }
    }

    /// Scales `values` of f32 in place.
    pub fn singles(&self, values: &mut [f32], inner: usize) {
        self.apply(values, inner, |value| value as f32);
    }

    /// The same in f64.
    pub fn doubles(&self, values: &mut [f64], inner: usize) {
        self.apply(values, inner, |value| value);
    }

    fn apply<E: Copy + Sub<Output = E> + Mul<Output = E>>(
        &self,
        values: &mut [E],
        inner: usize,
        narrow: impl Fn(f64) -> E,
    ) {
        const RUN: usize = 64;
        let (channels, all) = (self.high.len(), [&self.high, &self.low, &self.factors]);
        if inner >= RUN {
            for (channel, run) in (0..channels).cycle().zip(values.chunks_exact_mut(inner)) {
                let [high, low, factor] = all.map(|numbers| narrow(numbers[channel]));
                run.iter_mut().for_each(|value| *value = (*value - high - low) * factor);
            }
            return;
        }
        // Short runs are taken several rows at a time, with the numbers repeated to match.
        let period = channels * inner * RUN.div_ceil(channels * inner).next_multiple_of(4);
        let [high, low, factors] = all.map(|numbers| -> Vec<E> {
            (0..period).map(|at| narrow(numbers[at / inner % channels])).collect()
        });
        for rows in values.chunks_mut(period) {
            for (((value, &high), &low), &factor) in
                rows.iter_mut().zip(&high).zip(&low).zip(&factors)
            {
                *value = (*value - high - low) * factor;
            }
        }
    }
}
