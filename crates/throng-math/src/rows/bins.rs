//! Histograms, as programs that tally.

use crate::pairs::Layout;
use crate::program::{Input, Op, Tape, Trace, Traced, input, record, trace};
use crate::real::{Real, is_number};

/// Equal bins from `start` to `end`. Each holds its lower edge, and the last its upper edge too.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Bins {
    pub count: usize,
    pub start: f64,
    pub end: f64,
}

impl Bins {
    /// After the bins come the counters of what is below them, what is above them, and NaN.
    pub fn counters(self) -> usize {
        self.count + 3
    }

    /// The width of a bin.
    #[inline(always)]
    pub fn width(self) -> f64 {
        (self.end - self.start) / self.count as f64
    }

    /// The counter of `x`.
    #[inline(always)]
    pub(super) fn place<R: Real>(self, x: R) -> R {
        let (count, one) = (self.count as f64, R::literal(1.0));
        // The edges have the last word, so that a whole number falls on the right side of a whole edge.
        let guess = ((x - self.start) * self.width().recip()).round_ties_even();
        let bin = R::select(x.lower(guess.mul_add(self.width(), self.start)), guess - one, guess);
        let inside = bin.clamp_min(R::literal(0.0)).clamp_max(count - 1.0);
        let place = R::select(
            x.lower(self.start),
            count,
            R::select(x.greater(self.end), count + 1.0, inside),
        );
        R::select(is_number(x), place, count + 2.0)
    }

    fn tally(self, x: Traced, amount: Traced) {
        record([self.place(x), amount], |[place, amount]| Op::Tally(0, place, amount));
    }
}

impl Trace {
    /// The program that counts this one's first output in `bins`.
    pub fn binned(&self, bins: Bins) -> Result<Self, String> {
        trace(|| bins.tally(self.call(input)[0], Traced::literal(1.0)))
    }

    /// The row program that counts this pair program's first output in `bins`, for all sources of
    /// the row's system. The targets are its rows, and the rows of the sources are its one table.
    /// `[n, m]` are their numbers in a system.
    pub fn pairs_binned(
        &self,
        layout: Layout,
        [n, m]: [usize; 2],
        skip_self: bool,
        bins: Bins,
    ) -> Result<Self, String> {
        trace(|| {
            let (own, width) = (input(Input::Index), layout.widths()[1] as f64);
            let first = ((own + 0.5) / n as f64).floor() * m as f64;
            Tape::counted(m as u32, |round| {
                let other = first + round;
                let source = |column: usize| {
                    record([other.mul_add(width, Traced::literal(column as f64))], |[at]| {
                        Op::Lookup(0, at)
                    })
                };
                let delta = |axis| source(axis) - input(Input::Column(axis));
                let value = self.call(|what| match what {
                    Input::Target(column) => input(Input::Column(column)),
                    Input::Source(column) => source(column),
                    Input::Delta(axis) => delta(axis),
                    Input::Distance2 => (1..layout.dimension)
                        .map(delta)
                        .fold(delta(0).square(), |sum, delta| delta.mul_add(delta, sum)),
                    _ => input(what),
                })[0];
                let [zero, one] = [0.0, 1.0].map(Traced::literal);
                bins.tally(
                    value,
                    if skip_self { Traced::select(other.equal(own), zero, one) } else { one },
                );
            });
        })
    }
}
