//! The training loop of one rank.

use throng::burn::backend::Autodiff;
use throng::prelude::*;
use throng::{Result, random};

pub const TRUTH: [f32; 3] = [2.0, -3.0, 0.5];
/// Neither the rows nor the batches divide evenly, and the last batch has fewer rows than three ranks.
const ROWS: usize = 1002;
const BATCH: usize = 100;

/// The weights after five epochs. `sum` adds a tensor up over the ranks.
pub fn train<B: ThrongBackend>(
    rank: usize,
    ranks: usize,
    sum: impl Fn(Tensor<B, 2>) -> Result<Tensor<B, 2>>,
    device: &B::Device,
) -> Result<Vec<f64>> {
    let [inputs, noise, order] = Key::new(7).split();
    let x = random::normal::<B, 2>(inputs, [ROWS, 3], device)?;
    let y = (x.clone() * Tensor::from_data([TRUTH], device)).sum_dim(1)
        + random::normal(noise, [ROWS, 1], device)? * 0.1;
    let batches = Batches::new((x, y), BATCH)?.shuffle(order).shard(rank, ranks)?;
    let mut weights = Tensor::<B, 2>::zeros([1, 3], device);
    for batch in (0..5).flat_map(|epoch| batches.epoch(epoch)) {
        let (padding, real_rows) =
            (batch.mask::<Autodiff<B>>(device).bool_not(), batch.global_rows());
        let tracked = Tensor::<Autodiff<B>, 2>::from_inner(weights.clone()).require_grad();
        let miss = (Tensor::from_inner(batch.data.0) * tracked.clone()).sum_dim(1)
            - Tensor::from_inner(batch.data.1);
        let loss = (miss.clone() * miss).mask_fill(padding.unsqueeze_dim(1), 0.0).sum();
        let gradient = tracked.grad(&loss.backward()).expect("the loss depends on the weights");
        weights = weights - sum(gradient)? * (0.1 / real_rows as f64);
    }
    Ok(weights.into_data().iter().collect())
}
