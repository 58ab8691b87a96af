//! What a run can be asked for. Each turns a formula into a job, and nothing further depends on its type.

use std::any::{type_name, type_name_of_val};
use std::ops::Range;

use burn::tensor::backend::Backend;
use throng_math::rows::{By, OfRow, Seeds, trace_row};
use throng_math::samples::{Integrand, OfDraws};

use super::run::{Reducers, on_backend, on_tensors};
use super::{Estimate, MonteCarlo};
use crate::backend::{RowJob, formula_error, shape};
use crate::formula::{Output, Rowwise, Traced, TracedRow};
use crate::{Histogram, Key, Placement, Precision, Result, ThrongBackend};

impl MonteCarlo<'_> {
    /// The mean of an integrand with one output.
    pub fn estimate<B: ThrongBackend>(
        self,
        integrand: &impl Integrand,
        on: impl Into<Placement<B>>,
    ) -> Result<Estimate> {
        let (on, kernel) = (on.into(), OfDraws(integrand));
        let job = single(compiled(&kernel, on.precision)?, "`estimate_all`")?;
        Ok(self.mean(job, &on)?.remove(0))
    }

    /// The mean of each output of an integrand, all from the same samples.
    pub fn estimate_all<B: ThrongBackend>(
        self,
        integrand: &impl Integrand,
        on: impl Into<Placement<B>>,
    ) -> Result<Vec<Estimate>> {
        let on = on.into();
        self.mean(compiled(&OfDraws(integrand), on.precision)?, &on)
    }

    /// As [`estimate_all`](Self::estimate_all), as tensor operations, for a backend that is no [`ThrongBackend`].
    pub fn estimate_all_generic<B: Backend>(
        self,
        integrand: &impl Integrand,
        on: impl Into<Placement<B>>,
    ) -> Result<Vec<Estimate>> {
        let on = on.into();
        let job = RowJob::of_samples(
            type_name_of_val(integrand),
            &OfDraws(integrand),
            self.key,
            on.precision,
        )?;
        self.refuse_vegas()?;
        self.run(job, &*on_tensors(&on)?, &[], 1.0)
    }

    /// The mean of a closure of the draws, such as `|draws| draws.normal().abs()`. On a GPU it is as
    /// fast as an [`Integrand`]; on the CPU it is interpreted.
    pub fn estimate_fn<B: ThrongBackend>(
        self,
        integrand: impl FnOnce(&mut TracedRow) -> Traced,
        on: impl Into<Placement<B>>,
    ) -> Result<Estimate> {
        let on = on.into();
        Ok(self.mean(closure(integrand, on.precision)?, &on)?.remove(0))
    }

    /// The same for a closure with `K` outputs, all from the same samples.
    pub fn estimate_all_fn<B: ThrongBackend, const K: usize>(
        self,
        integrand: impl FnOnce(&mut TracedRow) -> [Traced; K],
        on: impl Into<Placement<B>>,
    ) -> Result<[Estimate; K]> {
        let on = on.into();
        Ok(array(self.mean(closure(integrand, on.precision)?, &on)?))
    }

    /// The mean of a formula without columns, and of its derivative by each of its `parameters`, all
    /// from the same samples. It needs no `Autodiff`.
    ///
    /// Each sample is differentiated with its draws held fixed. That is the derivative of the mean
    /// where the formula is continuous in the parameters: a kink does no harm, but a jump adds nothing.
    pub fn estimate_with_gradient<B: ThrongBackend, const P: usize>(
        self,
        formula: impl Rowwise<0, P>,
        parameters: [f64; P],
        on: impl Into<Placement<B>>,
    ) -> Result<(Estimate, [Estimate; P])> {
        let (on, name) = (on.into(), type_name_of_val(&formula));
        let job = RowJob::of_samples(name, &OfRow(formula), self.key, on.precision)?;
        let job =
            single(RowJob { parameters: parameters.to_vec(), ..job }, "one formula for each")?;
        let trace =
            job.trace.row_gradient(Seeds::Linear(&[[1.0, 0.0, 0.0]]), By::ParametersAfterValues(P));
        let mut estimates = self.mean(job.derived("gradient", trace)?, &on)?;
        Ok((estimates.remove(0), array(estimates)))
    }

    /// Counts the one output of an integrand in this many equal `bins` over `range`. A callback of
    /// [`with_progress`](Self::with_progress) is given no estimates.
    pub fn histogram<B: ThrongBackend>(
        self,
        integrand: &impl Integrand,
        bins: usize,
        range: Range<f64>,
        on: impl Into<Placement<B>>,
    ) -> Result<Histogram> {
        let (on, kernel) = (on.into(), OfDraws(integrand));
        let job = single(compiled(&kernel, on.precision)?, "one histogram for each")?;
        let reducers = on_backend(self.generic, &on)?;
        self.count(job, &*reducers, Histogram::new(bins, range, on.precision)?)
    }

    fn mean<B: ThrongBackend>(self, job: RowJob<'_>, on: &Placement<B>) -> Result<Vec<Estimate>> {
        let reducers: Box<dyn Reducers> = on_backend(self.generic, on)?;
        self.refuse_vegas()?;
        self.run(job, &*reducers, &[], 1.0)
    }
}

fn compiled<'a, I: Integrand>(
    kernel: &'a OfDraws<'_, I>,
    precision: Precision,
) -> Result<RowJob<'a>> {
    Ok(RowJob {
        compiled: Some(kernel),
        ..RowJob::of_samples(type_name::<I>(), kernel, Key::new(0), precision)?
    })
}

fn closure<O: Output<Traced>>(
    integrand: impl FnOnce(&mut TracedRow) -> O,
    precision: Precision,
) -> Result<RowJob<'static>> {
    RowJob::new(["samples", "closure"], trace_row(shape(0, precision), integrand), precision)
}

/// `job`, if it has one output. Otherwise the error names what to use `instead`.
fn single<'a>(job: RowJob<'a>, instead: &str) -> Result<RowJob<'a>> {
    match job.outputs() {
        1 => Ok(job),
        outputs => {
            Err(formula_error(job.name[1], &format!("it has {outputs} outputs; use {instead}")))
        }
    }
}

fn array<const K: usize>(estimates: Vec<Estimate>) -> [Estimate; K] {
    estimates.try_into().expect("there is an estimate for each output")
}
