//! The iterator over one epoch's batches.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;

use super::cursor::Cursor;
use super::data::{Data, Mode};
use super::{Padding, State, Unmasked};

/// The batches of one epoch, from [`Batches::epoch`](super::Batches::epoch).
///
/// Each item is a [`Data::Batch`]: inside a [`Padded`](super::Padded) if there may be padding, and
/// that inside a `Result` if reading can fail. An error takes the place of its batch, and the
/// epoch may go on after it.
///
/// `skip` and `nth` read nothing that they pass over. Dropping the epoch stops its threads.
#[must_use = "an epoch reads nothing until it is iterated over"]
pub struct Epoch<D: Data, P: Padding = Unmasked> {
    cursor: Cursor,
    /// Whether the last item was an error.
    failed: bool,
    types: PhantomData<fn() -> (D, P)>,
}

impl<D: Data, P: Padding> Epoch<D, P> {
    pub(super) fn new(cursor: Cursor) -> Self {
        Self { cursor, failed: false, types: PhantomData }
    }

    /// Which epoch this is, counted from 0.
    pub fn number(&self) -> u64 {
        self.cursor.epoch
    }

    /// The place after the batches handed over so far, however many have been read ahead.
    ///
    /// Right after an error it is the place of the batch that failed, so a resumed run reads that
    /// again. The first state of data on a GPU reads up to 64 rows back, to recognise it by.
    pub fn state(&self) -> State {
        let Cursor { dealer, epoch, batch, .. } = &self.cursor;
        State::new(dealer, *epoch, batch - u64::from(self.failed))
    }
}

impl<D: Data, P: Padding> Iterator for Epoch<D, P> {
    type Item = <D::Mode as Mode>::Item<P::Batch<D::Batch>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.failed = false;
        let batch = self.cursor.next(None)?.into_batch::<D::Batch, P>();
        self.failed = batch.is_err();
        Some(D::Mode::item(batch))
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        self.cursor.skip(n as u64);
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let remaining = usize::try_from(self.cursor.remaining()).ok();
        (remaining.unwrap_or(usize::MAX), remaining)
    }
}

impl<D: Data, P: Padding> ExactSizeIterator for Epoch<D, P> {}
impl<D: Data, P: Padding> FusedIterator for Epoch<D, P> {}

impl<D: Data, P: Padding> fmt::Debug for Epoch<D, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cursor { epoch, batch, .. } = &self.cursor;
        f.debug_struct("Epoch").field("number", epoch).field("batch", batch).finish_non_exhaustive()
    }
}
