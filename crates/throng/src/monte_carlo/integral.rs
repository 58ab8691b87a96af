//! Integrals over a box, and the importance grid that may be learnt for one.

use std::ops::Range;

use throng_math::random::Stream;
use throng_math::rows::{trace_into, trace_kernel};
use throng_math::samples::{Axis, Domain, Function, Grid, InDomain, Mapping, Source};

use super::run::{Reducers, finite, on_backend};
use super::{Estimate, MonteCarlo};
use crate::backend::{RowJob, shape};
use crate::formula::Traced;
use crate::{Error, Placement, Precision, Result, ThrongBackend};

/// The grid moves this many times, or more if that keeps each time's samples to [`MAX_AT_ONCE`].
const ROUNDS: u64 = 8;
const MAX_AT_ONCE: u64 = 1 << 20;
const MIN_LEARNING: u64 = 1000;

impl MonteCarlo<'_> {
    /// The integral of `function` over the box with these `bounds`. No point lies on its faces, so the
    /// function may be infinite there.
    ///
    /// A bound may be infinite. Half of the points along such an axis lie within about 1 of its
    /// finite end, or of 0, so scale the variable to that size or use [`with_vegas`](Self::with_vegas).
    pub fn integrate<B: ThrongBackend, const D: usize>(
        self,
        function: &impl Function<D>,
        bounds: [Range<f64>; D],
        on: impl Into<Placement<B>>,
    ) -> Result<Estimate> {
        let (on, name) = (on.into(), std::any::type_name_of_val(function));
        let domains = self.domains(&bounds, on.precision)?;
        let kernels: Vec<_> = domains.iter().map(|&domain| InDomain(function, domain)).collect();
        let jobs = kernels.iter().map(|kernel| {
            let trace = trace_kernel(kernel, shape(2, on.precision));
            Ok(RowJob {
                compiled: Some(kernel),
                ..RowJob::new(["samples", name], trace, on.precision)?
            })
        });
        let reducers = on_backend(self.generic, &on)?;
        self.integral(jobs.collect::<Result<_>>()?, &*reducers, D, domains[0].factor())
    }

    /// The same for a closure of the point, such as `|[x, y]| (-x * y).exp()`. On the CPU it is interpreted.
    pub fn integrate_fn<B: ThrongBackend, const D: usize>(
        self,
        function: impl Fn([Traced; D]) -> Traced,
        bounds: [Range<f64>; D],
        on: impl Into<Placement<B>>,
    ) -> Result<Estimate> {
        let on = on.into();
        let domains = self.domains(&bounds, on.precision)?;
        let jobs = domains.iter().map(|domain| {
            let trace = trace_into(shape(2, on.precision), |row, outputs| {
                domain.sample(row, outputs, &function)
            });
            RowJob::new(["samples", "closure"], trace, on.precision)
        });
        let reducers = on_backend(self.generic, &on)?;
        self.integral(jobs.collect::<Result<_>>()?, &*reducers, D, domains[0].factor())
    }

    /// The box as the estimate samples it, and then as a grid learns from it, if one is to.
    fn domains<const D: usize>(
        &self,
        bounds: &[Range<f64>; D],
        precision: Precision,
    ) -> Result<Vec<Domain<D>>> {
        let double = precision == Precision::F64;
        let axes: Vec<_> = bounds.iter().filter_map(|axis| Axis::new(axis, double)).collect();
        let even = axes.try_into().ok().map(|axes| Domain { axes, mapping: Mapping::Even, double });
        let Some(even) = even.filter(|domain| domain.factor().is_finite()) else {
            return Err(Error::Invalid(format!(
                "the box {bounds:?} has an axis that is NaN or ends before it starts, or finite sides whose volume is not finite"
            )));
        };
        Ok(match self.learning {
            None => vec![even],
            Some(_) => [Mapping::Adapted, Mapping::Learning]
                .map(|mapping| Domain { mapping, ..even })
                .to_vec(),
        })
    }

    /// `jobs` are those of the [`domains`](Self::domains).
    fn integral(
        self,
        mut jobs: Vec<RowJob<'_>>,
        reducers: &dyn Reducers,
        dimension: usize,
        factor: f64,
    ) -> Result<Estimate> {
        let tables = match self.learning {
            Some(samples) => self
                .learn(jobs.remove(1), reducers, Grid::even(dimension), samples)?
                .tables()
                .to_vec(),
            None => Vec::new(),
        };
        Ok(self.run(jobs.remove(0), reducers, &tables, factor)?.remove(0))
    }

    fn learn(
        &self,
        mut job: RowJob<'_>,
        reducers: &dyn Reducers,
        mut grid: Grid,
        samples: u64,
    ) -> Result<Grid> {
        if samples < MIN_LEARNING {
            return Err(Error::Invalid(format!(
                "a grid learns from at least {MIN_LEARNING} samples, not {samples}"
            )));
        }
        job.source = Source::Philox(Stream::Learning.derive(self.key, 0));
        let rounds = ROUNDS.max(samples.div_ceil(MAX_AT_ONCE));
        let each = samples / rounds;
        for round in 0..rounds {
            let rows = round * each..(round + 1) * each;
            let values = reducers.of(job.clone(), &grid.tables(), each)?.values(rows.clone())?;
            finite(&values, rows.start, job.outputs())?;
            // The first moves are bold, and the last ones average the noise of several.
            grid.refine(&values, (3.0 / (round + 1) as f64).min(0.8));
        }
        Ok(grid)
    }
}
