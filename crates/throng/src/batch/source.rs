//! The trait for storage on the host.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::DType;

use super::sequence::Deal;
use super::{Keys, Map};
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

    /// Passes each batch, with the [`Keys`] of its rows, through `map` on the threads that read it.
    ///
    /// This is the place to decode or augment on the host before an [`Upload`](super::Upload). Two
    /// members of the data that are each mapped once get the same keys.
    fn map<T: Send + 'static>(
        self,
        map: impl Fn(Self::Batch, &Keys) -> Result<T> + Send + Sync + 'static,
    ) -> Map<T>
    where
        Self: Sized,
    {
        Map::new(self, map)
    }

    /// Reads `rows` for a batch of an epoch.
    #[doc(hidden)]
    fn read_dealt(&self, rows: &[u64], _deal: &Deal<'_>) -> Result<Self::Batch> {
        self.read(rows)
    }

    /// How many of the steps of such a read depend on the batch.
    #[doc(hidden)]
    fn dealt_steps(&self) -> u64 {
        0
    }

    /// The groups that the rows are stored in.
    #[doc(hidden)]
    fn groups(&self) -> Option<Groups> {
        None
    }

    /// Keeps the group of `_row` in memory while the lease lasts, if it has to be decoded.
    #[doc(hidden)]
    fn hold(&self, _row: u64) -> Option<Lease> {
        None
    }

    /// The array that a read copies from along its first axis, if that is at hand.
    #[doc(hidden)]
    fn stored(&self) -> Option<Stored> {
        None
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
    /// The type of the elements as read. There is none if a read only passes indices on.
    pub(super) dtype: Option<DType>,
}

impl SourceLayout {
    pub(super) fn row_bytes(&self) -> usize {
        let others = self.shape.iter().enumerate().filter(|&(axis, _)| axis != self.axis);
        others.fold(self.dtype.map_or(0, |dtype| dtype.size()), |bytes, (_, &len)| {
            bytes.saturating_mul(len)
        })
    }
}

/// Runs of rows that are best read whole: row groups, or files.
#[derive(Clone, Debug)]
pub struct Groups {
    /// Where each starts, and then where the last ends. None is empty.
    pub(super) edges: Vec<u64>,
    /// The memory that those which have to be decoded would take together.
    pub(super) bytes: u64,
}

/// An array that a source lends. No other crate can make one, or look into it.
pub struct Stored(pub(super) throng_io::array::Array);

/// What keeps a decoded group in memory.
pub type Lease = Arc<dyn Any + Send + Sync>;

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

        fn groups(&$this) -> Option<$crate::batch::source::Groups> {
            $inner.groups()
        }

        fn hold(&$this, row: u64) -> Option<$crate::batch::source::Lease> {
            $inner.hold(row)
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

    fn read_dealt(&self, rows: &[u64], deal: &Deal<'_>) -> Result<S::Batch> {
        (**self).read_dealt(rows, deal)
    }

    fn dealt_steps(&self) -> u64 {
        (**self).dealt_steps()
    }

    fn stored(&self) -> Option<Stored> {
        (**self).stored()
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

    fn read_dealt(&self, rows: &[u64], deal: &Deal<'_>) -> Result<Part> {
        Ok(Box::new(self.0.read_dealt(rows, deal)?))
    }

    fn layout(&self) -> Option<SourceLayout> {
        self.0.layout()
    }
}
