//! Reducing the outputs of a block.

use std::ops::Range;

use super::Bins;
use crate::lanes::{Element, Pack, Register};
use crate::real::Real;
use crate::samples::{Partial, lane};

/// Runs `$body` with `$pack` set to each pack of `$values`, the last filled up with `$spare`.
macro_rules! packs {
    ($pack:ident in $values:expr, $spare:expr, $body:block) => {
        let mut padded = [$spare; 64];
        for values in $values.chunks(Pack::<S, 4>::WIDTH) {
            let $pack = if values.len() == Pack::<S, 4>::WIDTH {
                Pack::<S, 4>::load(values)
            } else {
                padded[..values.len()].copy_from_slice(values);
                Pack::load(&padded)
            };
            $body
        }
    };
}

/// Of the first of `values`, the one nearest their mean, so that it is no outlier.
pub(super) fn typical<E: Element>(values: &[E]) -> f64 {
    let values = values.iter().take(64).map(|&value| value.into());
    let mean = values.clone().sum::<f64>() / values.len() as f64;
    values.min_by(|a: &f64, b| (a - mean).abs().total_cmp(&(b - mean).abs())).unwrap_or(0.0)
}

/// Adds `values` to `partial`, whose shift is set.
#[inline(never)]
pub(super) fn add<S: Register>(partial: &mut Partial, values: &[S::Element]) {
    let shift = S::Element::narrow(partial.shift);
    let totals = S::vectorize(
        #[inline(always)]
        || {
            let [mut sum, mut squares] = [Pack::<S, 4>::constant(0.0); 2];
            packs!(pack in values, shift, {
                let deviation = pack - Pack::splat(shift);
                (sum, squares) = (sum + deviation, deviation.mul_add(deviation, squares));
            });
            [total(sum), total(squares)]
        },
    );
    (partial.sum, partial.squares) = (partial.sum + totals[0], partial.squares + totals[1]);
}

#[inline(always)]
fn total<S: Register>(pack: Pack<S, 4>) -> f64 {
    let [a, b, c, d] = pack.0;
    a.add(b).add(c.add(d)).total().into()
}

/// The largest or the smallest of some values, and its row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Extreme {
    pub value: f64,
    pub row: u64,
}

impl Extreme {
    /// The extreme of both, where `later` is from later rows, and `sign` is 1 for the largest or −1
    /// for the smallest. The first NaN wins, and else the first of equals.
    #[must_use]
    pub fn or(self, later: Self, sign: f64) -> Self {
        if self.value.is_nan() || sign * later.value <= sign * self.value { self } else { later }
    }

    /// The same for the `values` of the rows from `first` on.
    #[must_use]
    pub fn or_any<E: Element>(
        self,
        first: u64,
        values: impl Iterator<Item = E>,
        sign: f64,
    ) -> Self {
        (first..)
            .zip(values)
            .fold(self, |best, (row, value)| best.or(Self { value: value.into(), row }, sign))
    }

    /// As `or_any`, looking closely only at a block that holds a better value.
    #[inline(never)]
    pub(super) fn or_block<S: Register>(
        self,
        first: u64,
        values: &[S::Element],
        sign: f64,
    ) -> Self {
        let is_beaten = S::vectorize(
            #[inline(always)]
            || {
                let best = Pack::<S, 4>::constant(sign * self.value);
                let mut beaten = best.lower(best);
                packs!(pack in values, values[0], { beaten = beaten | !(pack * sign).lower_equal(best) });
                Pack::<S, 4>::any(beaten)
            },
        );
        if is_beaten && !self.value.is_nan() {
            self.or_any(first, values.iter().copied(), sign)
        } else {
            self
        }
    }
}

/// Counts `values` in their bins.
#[inline(never)]
pub(super) fn count<S: Register>(counts: &mut [i64], bins: Bins, values: &[S::Element]) {
    S::vectorize(
        #[inline(always)]
        || {
            let (mut places, mut left) = ([0; 64], values.len());
            packs!(pack in values, values[0], {
                bins.place(pack).places(counts.len(), &mut places);
                for &place in &places[..left.min(Pack::<S, 4>::WIDTH)] {
                    counts[place as usize] += 1;
                }
                left = left.saturating_sub(Pack::<S, 4>::WIDTH);
            });
        },
    );
}

/// Adds the `amounts` of the `real` rows of a pack, which is in the order of its draws if `shuffled`.
#[inline(never)]
pub(super) fn tally<S: Register>(
    counters: &mut [i64],
    indices: [S; 4],
    amounts: [S; 4],
    real: Range<usize>,
    shuffled: bool,
) {
    let (mut places, mut values) = ([0; 64], [S::Element::default(); 64]);
    S::vectorize(
        #[inline(always)]
        || {
            Pack::<S, 4>::new(indices).places(counters.len(), &mut places);
            Pack::<S, 4>::new(amounts).store(&mut values);
        },
    );
    for row in real {
        let lane = if shuffled { lane::<S>(row as u64) } else { row };
        counters[places[lane] as usize] += values[lane].into() as i64;
    }
}
