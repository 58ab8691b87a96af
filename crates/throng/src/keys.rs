//! The keys of a batch's rows.

use std::ops::Range;

use crate::{Error, Key, Result};

/// A random stream for each row of a batch, which a [map](crate::batch::Batches::map) is given.
///
/// A row's stream depends only on the run's key, the epoch and the row's place in the epoch. Like a
/// [`Key`], it holds no position: for other numbers, [`fold_in`](Self::fold_in) something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keys {
    pub(crate) key: Key,
    pub(crate) places: Range<u64>,
}

impl Keys {
    /// The keys of the rows at these `places` under `key`, to try a map on a batch of your own.
    pub fn new(key: Key, places: Range<u64>) -> Self {
        Self { key, places: places.start..places.end.max(places.start) }
    }

    /// The key of each row, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Key> + use<> {
        let (key, first) = (self.key, self.places.start);
        (0..self.len()).map(move |row| key.fold_in(first + row as u64))
    }

    /// Independent keys of the same rows, for each value of `data`.
    #[must_use]
    pub fn fold_in(&self, data: u64) -> Self {
        let [branch] = self.key.split();
        Self { key: branch.fold_in(data), places: self.places.clone() }
    }

    pub(crate) fn len(&self) -> usize {
        (self.places.end - self.places.start) as usize
    }

    /// Fails unless there is a key for each of this many `rows`.
    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        if rows == self.len() {
            return Ok(());
        }
        Err(Error::Shape(format!(
            "there are {} keys for {rows} rows; the batch's samples must lie along the first axis",
            self.len()
        )))
    }
}
