//! A source whose batches pass through a function.

use std::fmt;
use std::sync::Arc;

use super::Keys;
use super::sequence::Deal;
use super::source::{Source, delegate};
use crate::{Error, Result};

/// Data whose batches are of the type `T`, from [`Source::map`] or [`Batches::map`](super::Batches::map).
pub struct Map<T>(Arc<dyn Source<Batch = T>>);

impl<T: Send + 'static> Map<T> {
    pub(super) fn new<S: Source>(
        source: S,
        map: impl Fn(S::Batch, &Keys) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Mapped { source, map }))
    }
}

impl<T> Clone for Map<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + 'static> fmt::Debug for Map<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("rows", &self.0.rows()).finish_non_exhaustive()
    }
}

impl<T: Send + 'static> Source for Map<T> {
    type Batch = T;

    delegate!(self => self.0);

    fn read(&self, rows: &[u64]) -> Result<T> {
        self.0.read(rows)
    }

    fn read_dealt(&self, rows: &[u64], deal: &Deal<'_>) -> Result<T> {
        self.0.read_dealt(rows, deal)
    }

    fn dealt_steps(&self) -> u64 {
        self.0.dealt_steps()
    }
}

struct Mapped<S, F> {
    source: S,
    map: F,
}

impl<S: Source, T: Send + 'static, F: Fn(S::Batch, &Keys) -> Result<T> + Send + Sync + 'static>
    Source for Mapped<S, F>
{
    type Batch = T;

    delegate!(self => self.source);

    fn read(&self, _: &[u64]) -> Result<T> {
        let message = "a mapped source has keys only in an epoch; give it to `Batches` or `Upload` as it is, \
                       and map last";
        Err(Error::Unsupported(message.into()))
    }

    /// The maps of a source take the odd numbers, and those of whole batches the even ones.
    fn read_dealt(&self, rows: &[u64], deal: &Deal<'_>) -> Result<T> {
        (self.map)(
            self.source.read_dealt(rows, deal)?,
            &deal.keys.fold_in(2 * self.source.dealt_steps() + 1),
        )
    }

    fn dealt_steps(&self) -> u64 {
        self.source.dealt_steps() + 1
    }
}
