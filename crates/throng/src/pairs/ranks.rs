//! The reductions that pick sources: the minimum, the maximum and the k smallest.

use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor};
use throng_math::pairs::Formula;
use throng_math::pairs::terms::Signed;

use super::Mapped;
use super::mapped::{Bound, Plan, Request};
use crate::backend::{PairJob, Ranking, refit, select};
use crate::{Error, Result};

/// Of equal values, the source with the lowest index wins. NaN wins over every number, so that it
/// is never hidden. A target with fewer sources than are asked for is an error.
impl<B: Backend, F: Formula, const D: usize> Mapped<B, F, D> {
    /// The `k` smallest values of each target in ascending order, and their sources: `[n, k]` each.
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

    #[inline(never)]
    pub(super) fn smallest(&self, plan: &Plan<B>, k: usize) -> Result<Ranking<B>> {
        let (pairs, [systems, n, _]) = (&self.pairs, self.pairs.sizes());
        let (device, partners) = (plan.tables[0].positions.device(), pairs.partners());
        if systems * n * k.min(1) == 0 {
            return Ok((
                self.zeros(k),
                refit(Tensor::<B, 1, Int>::zeros([1], &device), [systems, n, k]),
            ));
        }
        if k > partners {
            return Err(Error::Invalid(format!(
                "`{}` needs {k} sources for each target, but there are {partners}",
                plan.job.name[0]
            )));
        }
        (pairs.engine.admit)(&device, pairs.precision, (systems * n).saturating_mul(k))?;
        (pairs.engine.smallest)(&plan.job, plan.tables.clone(), k)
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
