//! A displacement sum that is checked and traced once, to be run on many positions.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::pairs::Formula;

use super::rescale::{Scales, is_one_factor, length_exponent};
use super::{Mapped, Method};
use crate::ExecutionPath;
use crate::backend::ReadySum;

impl<B: Backend, F: Formula> Mapped<B, F> {
    /// `displacement_sum_times`, and then each row times its own of any `own_factors`. There is none
    /// where that would be more than one plain sum on the CPU's lanes, or would fail.
    pub(crate) fn ready(
        &self,
        weights: Tensor<B, 2>,
        factor: f64,
        own_factors: Option<Tensor<B, 2>>,
    ) -> Option<ReadySum> {
        let (bound, pairs) = (&self.bound, &self.bound.pairs);
        let [systems, n, _] = pairs.sizes();
        let plain = pairs.within
            && pairs.method == Method::Direct
            && pairs.path() == ExecutionPath::Simd
            && pairs.tables.iter().all(|table| table.values.is_none());
        if !plain || n == 0 || !is_one_factor(factor, 0) || B::ad_enabled(&weights.device()) {
            return None;
        }
        let (request, declared) = self.along(weights.clone()).ok()?;
        let numbers = bound.parameters.numbers().ok()?;
        if let Some(declared) = &declared {
            let scales =
                Scales::choose(pairs, declared, &numbers, &request.extras, 1, bound.cutoff);
            scales.ok()?.is_identity().then_some(())?;
        }
        let exponent = declared
            .map(|declared| length_exponent(pairs.precision, &declared, &numbers, bound.cutoff));
        Some(ReadySum {
            job: bound.plan(request).ok()?.job,
            sizes: [systems, n],
            weights: weights.into_data(),
            factor,
            own_factors: own_factors.map(Tensor::into_data),
            in_range: Box::new(move |size| exponent.is_none_or(|exponent| exponent(size) == 0)),
        })
    }
}
