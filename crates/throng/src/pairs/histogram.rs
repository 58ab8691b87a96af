//! Counting a formula's values over all pairs, as a row formula that loops over the sources.

use std::ops::Range;

use burn::tensor::Tensor;
use throng_math::pairs::terms::Plain;
use throng_math::pairs::{Formula, Interpreted};
use throng_math::rows::MAX_TABLE;
use throng_math::samples::Source;

use super::Mapped;
use super::mapped::{Bound, Plan, Request};
use crate::backend::{RowInputs, RowJob, RowTensors, formula_error, reducer_on};
use crate::{Error, Histogram, Key, Result, ThrongBackend};

impl<B: ThrongBackend, F: Formula, const D: usize> Mapped<B, F, D> {
    /// Counts f(i, j) over the pairs of all systems, in this many equal `bins` over `range`. For
    /// distances, map `|r2| r2.sqrt()`.
    ///
    /// As in a sum, [`within`](super::Pairs::within) visits each pair from both sides, so it counts
    /// twice. The targets, and the sources' numbers in all, are limited to 2²³.
    pub fn histogram(&self, bins: usize, range: Range<f64>) -> Result<Histogram> {
        self.bound.check_unlisted("histogram")?;
        let request =
            Request::new("histogram", Plain(Interpreted(self.single("histogram")?)), [None, None]);
        self.bound.histogram(
            self.bound.plan(request)?,
            Histogram::new(bins, range, self.bound.pairs.precision)?,
        )
    }
}

impl<B: ThrongBackend, const D: usize> Bound<B, D> {
    #[inline(never)]
    fn histogram(
        &self,
        Plan { job, tables, .. }: Plan<B>,
        mut histogram: Histogram,
    ) -> Result<Histogram> {
        let ([systems, n, m], widths) = (self.pairs.sizes(), job.layout.widths());
        if systems * n * m == 0 {
            return Ok(histogram);
        }
        if systems * n.max(m * widths[1]) > MAX_TABLE {
            return Err(Error::TooLarge(format!(
                "a histogram takes at most {MAX_TABLE} targets and as many numbers in the sources, not {} and {}; split them",
                systems * n,
                systems * m * widths[1]
            )));
        }
        let [targets, sources] = tables.map(|RowTensors { positions, values }| {
            Tensor::cat([positions].into_iter().chain(values).collect(), 2).detach()
        });
        let mut inputs = RowInputs::on(&targets.device());
        inputs.columns.push((targets.reshape([systems * n, widths[0]]).into(), widths[0]));
        inputs.tables.push(sources.reshape([systems * m * widths[1]]).into());
        let trace = job.trace.pairs_binned(job.layout, [n, m], job.skip_self, histogram.bins());
        let rows = RowJob {
            name: job.name,
            trace: trace.map_err(|reason| formula_error(job.name[1], &reason))?,
            compiled: None,
            parameters: job.parameters,
            source: Source::Philox(Key::new(0)),
            precision: job.precision,
        };
        let count = (systems * n) as u64;
        histogram.add(&*reducer_on(job.generic, rows, &inputs, count)?, 0..count, true)?;
        Ok(histogram)
    }
}
