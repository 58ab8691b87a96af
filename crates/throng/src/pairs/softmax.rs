//! The reductions over exponentials. One pass finds each target's maximum, and a second sums below it.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::pairs::Formula;
use throng_math::pairs::terms::Exponential;

use super::Mapped;
use super::mapped::Request;
use crate::Result;
use crate::backend::refit;
use crate::backend::tensors::is_not_finite;

impl<B: Backend, F: Formula, const D: usize> Mapped<B, F, D> {
    /// ln Σⱼ exp f(i, j), without overflow: `[n, 1]`. It is −∞ for a target without sources.
    pub fn logsumexp(&self) -> Result<Tensor<B, D>> {
        let (formula, shape) = (self.single("logsumexp")?, self.bound.pairs.result_shape(1));
        if shape.contains(&0) {
            return Ok(refit(self.bound.zeros(1), shape));
        }
        if self.bound.pairs.partners() == 0 {
            return Ok(self.bound.zeros(1).full_like(f64::NEG_INFINITY).reshape(shape));
        }
        let shift = self.shift("logsumexp")?;
        let request =
            Request::new("logsumexp", Exponential::<F, 0>(formula), [Some(shift.clone()), None]);
        Ok((logarithm(self.bound.sum(self.bound.plan(request)?)?)? + shift).reshape(shape))
    }

    /// Σⱼ pᵢⱼ vⱼ, where pᵢ is the softmax of f(i, ·) and `values` is `[m, k]`: `[n, k]`.
    pub fn softmax_weighted_sum(&self, values: Tensor<B, D>) -> Result<Tensor<B, D>> {
        const NAME: &str = "softmax_weighted_sum";
        let (formula, values) =
            (self.single(NAME)?, self.bound.pairs.columns(1, "the tensor of values", values)?);
        let k = values.dims()[2];
        let shape = self.bound.pairs.result_shape(k);
        if shape.contains(&0) {
            return Ok(refit(self.bound.zeros(k), shape));
        }
        let request = Request::new(
            NAME,
            Exponential::<F, 1>(formula),
            [Some(self.shift(NAME)?), Some(values)],
        );
        let sums = self.bound.sum(self.bound.plan(request)?)?;
        Ok((sums.clone().narrow(2, 1, k) * reciprocal(sums.narrow(2, 0, 1))).reshape(shape))
    }

    /// Each target's maximum, or 0 where that is not finite. The result does not depend on it.
    fn shift(&self, name: &'static str) -> Result<Tensor<B, 3>> {
        let most = -self.bound.smallest(&self.signed(name, -1.0)?, 1)?.0.detach();
        Ok(most.clone().mask_fill(is_not_finite(most), 0.0))
    }
}

// NdArray differentiates a division and a logarithm with a 12-bit estimate of the reciprocal. So the
// value is computed apart from the graph, and joined to it by a term that is 0 with the right slope.

/// `value` as a function of `x` with this `slope`.
fn with_slope<B: Backend, const D: usize>(
    value: Tensor<B, D>,
    slope: Tensor<B, D>,
    x: Tensor<B, D>,
) -> Tensor<B, D> {
    if !B::ad_enabled(&x.device()) {
        return value;
    }
    let singular = is_not_finite(value.clone());
    value
        + (x.clone() - x.detach().set_require_grad(false)).mask_fill(singular.clone(), 0.0)
            * slope.mask_fill(singular, 0.0)
}

/// `1 / x`, with an exact gradient.
pub(crate) fn reciprocal<B: Backend, const D: usize>(x: Tensor<B, D>) -> Tensor<B, D> {
    let fixed = x.clone().detach().set_require_grad(false);
    let value = fixed.ones_like() / fixed;
    with_slope(value.clone(), -(value.clone() * value), x)
}

fn logarithm<B: Backend>(x: Tensor<B, 3>) -> Result<Tensor<B, 3>> {
    let fixed = x.clone().detach().set_require_grad(false);
    let value = crate::backend::tensors::logarithm(fixed.clone())?;
    Ok(with_slope(value, fixed.ones_like() / fixed, x))
}
