//! A run on Sobol points: sample `i` is point `i / 16` of scramble `i % 16`.

use std::ops::Range;

use throng_math::samples::{Sobol, Source};

use super::run::{Pacer, Reducers, gather};
use super::tally::{Tally, examine};
use super::{Estimate, MonteCarlo};
use crate::backend::{Reducer, RowJob, formula_error};
use crate::{Error, Result};

const SCRAMBLES: u64 = 16;
/// The fewest points of each scramble at which a target error can count as met.
const FIRST_LOOK: u64 = 64;

/// What reduces one scramble, and the points to take of it.
pub(super) type Scramble<'a> = (Box<dyn Reducer + 'a>, Range<u64>);

impl MonteCarlo<'_> {
    pub(super) fn scrambles<'a>(
        &self,
        job: &RowJob<'a>,
        reducers: &dyn Reducers,
        tables: &[Vec<f64>],
    ) -> Result<Vec<Scramble<'a>>> {
        let (first, end, draws) = (self.first, self.first + self.samples, job.trace.draws);
        if self.samples < SCRAMBLES || end > SCRAMBLES << 32 {
            return Err(Error::Invalid(format!(
                "a Sobol run takes at least {SCRAMBLES} samples and stays below 2^36, so not {first}..{end}"
            )));
        }
        if draws > Sobol::DIMENSIONS as u64 {
            let reason = format!(
                "a sample makes {draws} draws, but Sobol points have {} dimensions",
                Sobol::DIMENSIONS
            );
            return Err(formula_error(job.name[1], &reason));
        }
        let scramble = |index: u64| {
            let source = Source::Sobol(Sobol::new(draws as usize, Some((self.key, index as u32))));
            let [first, end] =
                [first, end].map(|sample| sample.saturating_sub(index).div_ceil(SCRAMBLES));
            Ok((reducers.of(RowJob { source, ..job.clone() }, tables, end - first)?, first..end))
        };
        (0..SCRAMBLES).map(scramble).collect()
    }

    /// Takes all scrambles forward together. `tallies` is an empty one for each output.
    pub(super) fn run_scrambled(
        mut self,
        scrambles: &[Scramble<'_>],
        tallies: Vec<Tally>,
        factor: f64,
    ) -> Result<Vec<Estimate>> {
        let (key, first, end) = (self.key, self.first, self.first + self.samples);
        let mut all = vec![tallies; scrambles.len()];
        let reached = |points: u64| end.min(points * SCRAMBLES);
        let estimates = |all: &[Vec<Tally>], points: u64| -> Vec<Estimate> {
            let of_output = |output: usize| {
                Estimate::scrambled(
                    all.iter().map(|tallies| tallies[output].estimate(key, first..reached(points))),
                )
            };
            (0..all[0].len()).map(of_output).collect()
        };
        let examine_all = |all: &mut [Vec<Tally>]| {
            let mut both = all.iter_mut().zip(scrambles);
            both.try_for_each(|(tallies, (reducer, _))| {
                examine(tallies, &**reducer, Tally::is_suspect)
            })
        };
        let (mut pacer, mut points, last) =
            (Pacer::default(), first / SCRAMBLES, end.div_ceil(SCRAMBLES));
        while points < last {
            // The points are most even at powers of two, so only there is the error looked at.
            let look = self
                .target_error
                .map_or(last, |_| (points + 1).next_power_of_two().max(FIRST_LOOK).min(last));
            (points, ()) = pacer.take(&*scrambles[0].0, points..look, |stretch| {
                for (index, (tallies, (reducer, own))) in (0..).zip(all.iter_mut().zip(scrambles)) {
                    let stretch = stretch.start.max(own.start)..stretch.end.min(own.end);
                    if !stretch.is_empty() {
                        gather(&**reducer, stretch, factor, tallies, |_, _| Ok(false))
                            .map_err(|error| in_scramble(error, index))?;
                    }
                }
                Ok(())
            })?;
            let done = reached(points) - first;
            if done < SCRAMBLES {
                continue;
            }
            let is_met = |estimate: &Estimate| {
                let varies = estimate.standard_deviation() > 0.0;
                self.target_error
                    .is_some_and(|target| varies && estimate.standard_error() <= target)
            };
            if points == look && done >= 500 && estimates(&all, points).iter().all(is_met) {
                examine_all(&mut all)?;
                if !estimates(&all, points).iter().any(Estimate::rests_on_few_samples) {
                    break;
                }
            }
            if self.is_stopped(done, || estimates(&all, points)) {
                break;
            }
        }
        examine_all(&mut all).map(|()| estimates(&all, points))
    }
}

/// `error`, with the sample that a point of this scramble is.
fn in_scramble(error: Error, index: u64) -> Error {
    match error {
        Error::NonFiniteSample { sample, output } => {
            Error::NonFiniteSample { sample: sample * SCRAMBLES + index, output }
        }
        error => error,
    }
}
