//! The trait for storage on the host.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::Result;

/// Storage that rows are read from, a batch at a time.
///
/// Given to [`Batches`](super::Batches) as it is, a source yields its own `Batch`. One that reads
/// `TensorData`, with the samples along the first axis, can also go through an
/// [`Upload`](super::Upload) to become tensors.
///
/// Reads happen ahead of need, on several threads at once, so they should make no GPU tensors.
///
/// ```
/// use throng::batch::{Batches, Source};
/// use throng::{Key, Result};
///
/// struct Squares;
///
/// impl Source for Squares {
///     type Batch = Vec<f64>;
///
///     fn rows(&self) -> u64 {
///         1_000_000_000_000
///     }
///
///     fn read(&self, rows: &[u64]) -> Result<Vec<f64>> {
///         Ok(rows.iter().map(|&row| (row as f64).powi(2)).collect())
///     }
/// }
///
/// let batches = Batches::new(Squares, 256)?.shuffle(Key::new(1));
/// assert_eq!(batches.epoch(0).next().unwrap()?.len(), 256);
/// # Ok::<(), throng::Error>(())
/// ```
pub trait Source: Send + Sync + 'static {
    /// What a read gives.
    type Batch: Send + 'static;

    /// The number of rows, which must not change.
    fn rows(&self) -> u64;

    /// Reads `rows`, in that order. There is at least one, and a row may repeat.
    ///
    /// Return an error of your own as [`Error::Custom`](crate::Error::Custom).
    fn read(&self, rows: &[u64]) -> Result<Self::Batch>;

    /// A hint, under [`shuffle_blocks`](super::Batches::shuffle_blocks), that the block `_rows`
    /// will be read soon.
    fn will_read(&self, _rows: Range<u64>) {}

    /// A number that names the contents, such as a version. A [`State`](super::State) that was
    /// saved under another is refused.
    fn fingerprint(&self) -> u64 {
        0
    }

    /// The shape of storage whose reads are plain copies, and so quick.
    #[doc(hidden)]
    fn layout(&self) -> Option<SourceLayout> {
        None
    }
}

/// What is known of a source before it is read.
#[derive(Clone, Debug, Default)]
pub struct SourceLayout {
    /// What errors call it.
    pub(super) name: String,
    pub(super) shape: Vec<usize>,
    pub(super) axis: usize,
    /// The size of one element as read. It is 0 if a read only passes indices on.
    pub(super) element_bytes: usize,
}

impl SourceLayout {
    pub(super) fn row_bytes(&self) -> usize {
        let others = self.shape.iter().enumerate().filter(|&(axis, _)| axis != self.axis);
        others.fold(self.element_bytes, |bytes, (_, &len)| bytes.saturating_mul(len))
    }
}

/// Implements the methods of [`Source`] that a wrapper leaves to the source at `$inner`.
macro_rules! delegate {
    ($this:ident => $inner:expr) => {
        fn rows(&$this) -> u64 {
            $inner.rows()
        }

        fn will_read(&$this, rows: std::ops::Range<u64>) {
            $inner.will_read(rows);
        }

        fn fingerprint(&$this) -> u64 {
            $inner.fingerprint()
        }
    };
}
pub(super) use delegate;

impl<S: Source + ?Sized> Source for Arc<S> {
    type Batch = S::Batch;

    delegate!(self => (**self));

    fn read(&self, rows: &[u64]) -> Result<S::Batch> {
        (**self).read(rows)
    }

    fn layout(&self) -> Option<SourceLayout> {
        (**self).layout()
    }
}

/// One member's share of a batch, while it is on the host.
pub(super) type Part = Box<dyn Any + Send>;
/// One member of the data. Its type is erased so that the machinery is compiled once.
pub(super) type Column = Box<dyn Source<Batch = Part>>;

pub(super) struct Erased<S>(pub(super) S);

impl<S: Source> Source for Erased<S> {
    type Batch = Part;

    delegate!(self => self.0);

    fn read(&self, rows: &[u64]) -> Result<Part> {
        Ok(Box::new(self.0.read(rows)?))
    }

    fn layout(&self) -> Option<SourceLayout> {
        self.0.layout()
    }
}
