//! The reductions that pick sources: the minimum, the maximum and the k smallest.

use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor};
use throng_math::pairs::terms::Signed;
use throng_math::pairs::{Distance, Formula};

use super::mapped::{Bound, Plan, Request};
use super::{Mapped, Method};
use crate::backend::{PairJob, Points, Ranking, refit, select};
use crate::{Error, Result};

/// Of equal values, the source with the lowest index wins. NaN wins over every number, so that it
/// is never hidden. A target with fewer sources than are asked for is an error.
impl<B: Backend, F: Formula, const D: usize> Mapped<B, F, D> {
    /// The `k` smallest values of each target in ascending order, and their sources: `[n, k]` each.
    ///
    /// With [`Method::Cells`] this is an exact search for the nearest neighbours, which needs no
    /// cutoff and in a few dimensions looks at few pairs. It runs on the host, whatever the backend.
    /// The formula must be r² or its square root, and the positions finite. The same goes for
    /// [`min`](Self::min) and [`argmin`](Self::argmin).
    ///
    /// ```
    /// use throng::prelude::*;
    ///
    /// let x = Tensor::<Cpu, 2>::from_data([[0.0, 0.0], [3.0, 4.0], [3.0, 5.0]], &Default::default());
    /// let pairs = Pairs::within(x)?.with_method(Method::Cells);
    /// let (distances, _) = pairs.map_fn(|r2| r2.sqrt()).smallest(1)?;
    /// assert_eq!(distances.into_data().iter::<f32>().collect::<Vec<_>>(), [5.0, 1.0, 1.0]);
    /// # Ok::<(), throng::Error>(())
    /// ```
    pub fn smallest(&self, k: usize) -> Result<(Tensor<B, D>, Tensor<B, D, Int>)> {
        self.ranked("smallest", k, 1.0)
    }

    /// minⱼ f(i, j): `[n, 1]`. The gradient goes to the winner.
    pub fn min(&self) -> Result<Tensor<B, D>> {
        Ok(self.ranked("min", 1, 1.0)?.0)
    }

    /// maxⱼ f(i, j): `[n, 1]`. The gradient goes to the winner.
    pub fn max(&self) -> Result<Tensor<B, D>> {
        Ok(self.ranked("max", 1, -1.0)?.0)
    }

    /// The source of each target's minimum: `[n, 1]`.
    pub fn argmin(&self) -> Result<Tensor<B, D, Int>> {
        Ok(self.ranked("argmin", 1, 1.0)?.1)
    }

    /// The source of each target's maximum: `[n, 1]`.
    pub fn argmax(&self) -> Result<Tensor<B, D, Int>> {
        Ok(self.ranked("argmax", 1, -1.0)?.1)
    }

    fn ranked(
        &self,
        name: &'static str,
        k: usize,
        sign: f64,
    ) -> Result<(Tensor<B, D>, Tensor<B, D, Int>)> {
        if self.bound.pairs.method == Method::Cells && sign > 0.0 {
            let request = Request::new(name, Signed(self.single(name)?, sign), [None, None]);
            return self.bound.searched(request, k);
        }
        self.bound.ranked(self.signed(name, sign)?, k, sign)
    }

    pub(super) fn signed(&self, name: &'static str, sign: f64) -> Result<Plan<B>> {
        self.bound.check_unlisted(name)?;
        self.bound.plan(Request::new(name, Signed(self.single(name)?, sign), [None, None]))
    }
}

impl<B: Backend, const D: usize> Bound<B, D> {
    #[inline(never)]
    fn ranked(
        &self,
        plan: Plan<B>,
        k: usize,
        sign: f64,
    ) -> Result<(Tensor<B, D>, Tensor<B, D, Int>)> {
        let (mut values, indices) = self.smallest(&plan, k)?;
        if self.is_tracked(&plan) && !values.dims().contains(&0) {
            values = self.evaluate_at(plan, indices.clone())?;
        }
        let shape = self.pairs.result_shape(k);
        Ok((
            refit(if sign < 0.0 && !shape.contains(&0) { -values } else { values }, shape),
            refit(indices, shape),
        ))
    }

    /// The `k` nearest sources, by a search of cells.
    #[inline(never)]
    fn searched(&self, request: Request<B>, k: usize) -> Result<(Tensor<B, D>, Tensor<B, D, Int>)> {
        // A search gives the direct method's result, so it takes the same settings.
        let (mut direct, name, pairs) = (self.clone(), request.name, &self.pairs);
        direct.pairs.method = Method::Direct;
        direct.check_unlisted(name)?;
        let plan = direct.plan(request)?;
        let Some(distance) = Distance::of(&plan.job.trace, plan.job.layout) else {
            return Err(Error::Unsupported(format!(
                "`{name}` with cells needs a formula that is known to grow with distance, which is r² \
                 or its square root; rank by `SquaredDistance` and apply your formula to the result, \
                 or use `Method::Direct`"
            )));
        };
        let (shape, device) = (pairs.result_shape(k), plan.tables[0].positions.device());
        if shape.contains(&0) {
            return direct.ranked(plan, k, 1.0);
        }
        self.check_places(name, k)?;
        // The data has its last shape from the start, because NdArray's reshape copies.
        let points = Points::read(&plan.tables, plan.job.skip_self, pairs.sides.as_deref())?;
        let [values, indices] = points.nearest(plan.job.title("cells, host"), distance, &shape)?;
        let indices = Tensor::<B, D, Int>::from_data(indices, &device);
        let values = if self.is_tracked(&plan) || pairs.engine.recorded && B::ad_enabled(&device) {
            let [systems, n, _] = pairs.sizes();
            refit(self.evaluate_at(plan, refit(indices.clone(), [systems, n, k]))?, shape)
        } else {
            Tensor::from_data(values, (&device, pairs.precision.dtype()))
        };
        Ok((values, indices))
    }

    #[inline(never)]
    pub(super) fn smallest(&self, plan: &Plan<B>, k: usize) -> Result<Ranking<B>> {
        let [systems, n, _] = self.pairs.sizes();
        if systems * n * k.min(1) == 0 {
            let index = Tensor::<B, 1, Int>::zeros([1], &plan.tables[0].positions.device());
            return Ok((self.zeros(k), refit(index, [systems, n, k])));
        }
        self.check_places(plan.job.name[0], k)?;
        (self.pairs.engine.smallest)(&plan.job, plan.tables.clone(), k)
    }

    /// Fails unless each target has `k` sources, and the device has room for them.
    fn check_places(&self, reduction: &str, k: usize) -> Result<()> {
        let (pairs, [systems, n, _]) = (&self.pairs, self.pairs.sizes());
        let (device, partners) = (pairs.tables[0].positions.device(), pairs.partners());
        if k > partners {
            return Err(Error::Invalid(format!(
                "`{reduction}` needs {k} sources for each target, but there are {partners}"
            )));
        }
        (pairs.engine.admit)(&device, pairs.precision, (systems * n).saturating_mul(k))
    }

    /// The term at each target's chosen sources, as sums over one pair each, which have a gradient.
    fn evaluate_at(
        &self,
        Plan { job, tables: [targets, sources], parameters }: Plan<B>,
        indices: Tensor<B, 3, Int>,
    ) -> Result<Tensor<B, 3>> {
        let (shape @ [systems, n, k], m, device) =
            (indices.dims(), sources.rows(), indices.device());
        let count = systems * n * k;
        let owners = Tensor::<B, 1, Int>::arange(0..count as i64, &device).div_scalar(k as i64);
        let chosen =
            indices.reshape([count]) + owners.clone().div_scalar(n as i64).mul_scalar(m as i64);
        let tables = [(targets, owners), (sources, chosen)].map(|(table, rows)| {
            table.map(|part| {
                let [systems, length, columns] = part.dims();
                select(part.reshape([systems * length, 1, columns]), 0, rows.clone())
            })
        });
        Ok((self.pairs.engine.sum)(
            &PairJob { term: None, skip_self: false, ..job },
            tables,
            parameters,
        )?
        .reshape(shape))
    }
}
