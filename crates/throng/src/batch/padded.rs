//! Batches that may hold padding, and the types that make sure their mask is seen.

use burn::tensor::backend::Backend;
use burn::tensor::{Bool, Tensor, TensorData};

use super::plan::Share;

/// A batch whose last rows may be padding, from [`pad_last`](super::Batches::pad_last) or
/// [`shard`](super::Batches::shard).
///
/// Padding repeats rows of the batch, so it is valid input, but it must not count. Sum the loss
/// over the [`mask`](Self::mask) and divide by [`global_rows`](Self::global_rows): the ranks'
/// results then add up to the batch's mean.
///
/// ```
/// use throng::batch::Batches;
/// use throng::burn::tensor::Tensor;
///
/// let device = Default::default();
/// let scores = Tensor::<throng::Cpu, 1>::from_floats([3.0, 0.0, 0.0], &device);
/// let mut mean = 0.0;
/// for rank in 0..2 {
///     for batch in Batches::new(scores.clone(), 3)?.shard(rank, 2)?.epoch(0) {
///         let (padding, count) = (batch.mask(&device).bool_not(), batch.global_rows());
///         mean += batch.data.mask_fill(padding, 0.0).sum().into_scalar() / count as f32;
///     }
/// }
/// assert_eq!(mean, 1.0);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Padded<T> {
    /// The rows: the real ones, then the padding.
    pub data: T,
    share: Share,
}

impl<T> Padded<T> {
    /// `[rows]`: true for a real row, false for padding.
    pub fn mask<B: Backend>(&self, device: &B::Device) -> Tensor<B, 1, Bool> {
        let mask = (0..self.share.len).map(|row| row < self.share.real).collect();
        Tensor::from_data(TensorData::new(mask, [self.share.len]), device)
    }

    /// How many of these rows are real. It may be 0.
    pub fn real_rows(&self) -> usize {
        self.share.real
    }

    /// How many real rows the batch has over all ranks. It is at least 1.
    pub fn global_rows(&self) -> usize {
        self.share.global
    }
}

/// [`Unmasked`] or [`Masked`]. This trait is sealed.
pub trait Padding: 'static {
    /// What a batch `T` is handed over as.
    type Batch<T: 'static>: 'static;

    #[doc(hidden)]
    fn wrap<T: 'static>(data: T, share: Share) -> Self::Batch<T>;
}

/// Marks [`Batches`](super::Batches) that hold only real rows.
#[derive(Clone, Copy, Debug)]
pub enum Unmasked {}

/// Marks [`Batches`](super::Batches) that come as [`Padded`].
#[derive(Clone, Copy, Debug)]
pub enum Masked {}

impl Padding for Unmasked {
    type Batch<T: 'static> = T;

    fn wrap<T: 'static>(data: T, _: Share) -> T {
        data
    }
}

impl Padding for Masked {
    type Batch<T: 'static> = Padded<T>;

    fn wrap<T: 'static>(data: T, share: Share) -> Padded<T> {
        Padded { data, share }
    }
}
