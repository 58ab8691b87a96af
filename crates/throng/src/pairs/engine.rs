//! The operations of a backend as values, so that `Pairs` works for a plain `Backend` too.

use burn::tensor::backend::Backend;
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Shape, Tensor};

use crate::backend::{PairJob, Ranking, Router, RowTensors, tensors};
use crate::{ExecutionPath, Precision, Result, ThrongBackend};

type Sum<B> = fn(&PairJob, [RowTensors<B>; 2], Option<Tensor<B, 3>>) -> Result<Tensor<B, 3>>;
type Smallest<B> = fn(&PairJob, [RowTensors<B>; 2], usize) -> Result<Ranking<B>>;

/// See the methods of [`ThrongBackend`].
#[derive(Clone, Debug)]
pub(super) struct Engine<B: Backend> {
    pub path: ExecutionPath,
    /// Whether gradients come from Burn recording each tensor operation, unseen by `is_tracked`.
    pub recorded: bool,
    pub admit: fn(&B::Device, Precision, usize) -> Result<()>,
    pub reshape: fn(FloatTensor<B>, Shape) -> FloatTensor<B>,
    pub is_tracked: fn(&FloatTensor<B>) -> bool,
    pub magnitudes: fn(Vec<Tensor<B, 3>>) -> Result<Vec<f64>>,
    pub sum: Sum<B>,
    pub smallest: Smallest<B>,
    pub routed: Router<B>,
}

impl<B: ThrongBackend> Engine<B> {
    pub(super) fn native() -> Self {
        Self {
            path: B::PATH,
            recorded: false,
            admit: B::admit,
            reshape: B::reshape,
            is_tracked: B::is_tracked,
            magnitudes: B::magnitudes,
            sum: B::pair_sum,
            smallest: B::pair_smallest,
            routed: B::routed,
        }
    }
}

impl<B: Backend> Engine<B> {
    pub(super) fn generic() -> Self {
        Self {
            path: ExecutionPath::Generic,
            recorded: true,
            admit: |device, precision, _| tensors::admit::<B>(device, precision),
            reshape: B::float_reshape,
            is_tracked: |_| false,
            magnitudes: tensors::magnitudes,
            sum: |job, tables, _| tensors::pair_sum(job, tables, false),
            smallest: tensors::pair_smallest,
            routed: |tensor, incidence, route| incidence.by_tensors(tensor, route),
        }
    }
}
