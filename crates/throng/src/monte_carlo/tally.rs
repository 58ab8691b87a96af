//! One output's sums over the chunks of a run, and how many samples they rest on.
//!
//! The fused loops give only moments, which cannot tell many small deviations from a few large
//! ones. Where that is in doubt, the samples of the chunk that varied most are looked at.

use std::ops::Range;

use throng_math::samples::Moments;

use super::Estimate;
use crate::backend::Reducer;
use crate::{Key, Result};

#[derive(Clone, Default)]
pub(super) struct Tally {
    moments: Moments,
    /// The sum over the chunks of the root of their squared deviations.
    roots: f64,
    /// The chunk with the most squared deviations, and those.
    heaviest: (Range<u64>, f64),
    /// That chunk's absolute deviations over the root of its squared ones, once it has been looked at.
    evenness: Option<f64>,
}

impl Tally {
    pub(super) fn add(&mut self, chunk: &Range<u64>, moments: Moments) {
        self.moments = self.moments.merge(moments);
        self.roots += moments.squares.sqrt();
        if moments.squares > self.heaviest.1 {
            (self.heaviest, self.evenness) = ((chunk.clone(), moments.squares), None);
        }
    }

    pub(super) fn standard_error(&self) -> f64 {
        let count = self.moments.count as f64;
        (self.moments.squares / (count - 1.0)).sqrt() / count.sqrt()
    }

    /// Whether the moments show a sign of few samples: a large error, or one chunk that stands out.
    pub(super) fn is_suspect(&self) -> bool {
        let (Moments { count, mean, squares }, (chunk, most)) = (self.moments, &self.heaviest);
        let fair_share = squares * (chunk.end - chunk.start) as f64 / count as f64;
        self.standard_error() > 0.05 * mean.abs() || *most > 1.5 * fair_share
    }

    /// The estimate from these `samples` of `key`.
    pub(super) fn estimate(&self, key: Key, samples: Range<u64>) -> Estimate {
        let plain = Estimate::of(self.moments, key, samples);
        let deviations = self.evenness.map_or(f64::INFINITY, |evenness| evenness * self.roots);
        plain.at_most(deviations)
    }
}

/// Looks at the heaviest chunk of each output that is `in_doubt`, unless that has been done.
pub(super) fn examine(
    tallies: &mut [Tally],
    reducer: &dyn Reducer,
    in_doubt: impl Fn(&Tally) -> bool,
) -> Result<()> {
    let is_due =
        |tally: &Tally| tally.evenness.is_none() && tally.heaviest.1 > 0.0 && in_doubt(tally);
    while let Some(chunk) =
        tallies.iter().find(|tally| is_due(tally)).map(|it| it.heaviest.0.clone())
    {
        let (values, outputs) = (reducer.values(chunk.clone())?, tallies.len());
        for (output, tally) in tallies.iter_mut().enumerate() {
            if tally.heaviest.0 == chunk {
                let values = values[output..].iter().step_by(outputs).copied();
                let Moments { mean, squares, .. } = Moments::of(values.clone());
                let deviations: f64 = values.map(|value| (value - mean).abs()).sum();
                tally.evenness = Some((deviations / squares.sqrt()).max(1.0));
            }
        }
    }
    Ok(())
}
