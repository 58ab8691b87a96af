//! What can be dealt into batches, and whether that can fail.
//!
//! A batch is made in two stages. Sources read its parts on any thread. A [`Finish`] then turns
//! them into tensors on the caller's thread, because a GPU backend gives each thread its own
//! stream and memory pools. Where no device is involved, a map takes both stages to the workers.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::backend::Backend;

use super::Keys;
use super::digest::digest;
use super::resident::Run;
use super::source::{Column, Erased, Part, Source, SourceLayout};
use crate::Result;

/// What [`Batches`](super::Batches) can deal. This trait is sealed; implement [`Source`] instead.
///
/// | Data | A batch of it |
/// |---|---|
/// | `Tensor<B, D, K>`, [`Along`](super::Along), [`Select`](super::Select) | a `Tensor<B, D, K>` on the same device |
/// | [`Upload<B, D, K>`](super::Upload) | a `Tensor<B, D, K>` on its device |
/// | a [`Source`], such as an [`Array`](super::Array) | what the source reads |
/// | `Range<u64>` | the chosen numbers as a `Vec<u64>`, so `0..rows` gives the row indices |
/// | a tuple of up to eight of these, which may be tuples | a tuple of the same rows of each |
///
/// If the data includes a source or an upload, each batch comes inside a `Result`.
pub trait Data: Sized {
    /// One batch.
    type Batch: Send + 'static;

    /// Whether a batch can fail.
    #[doc(hidden)]
    type Mode: Mode;

    /// Adds the sources that read this data, and gives what makes a batch of their parts.
    #[doc(hidden)]
    fn prepare(self, columns: &mut Columns) -> Result<Finish<Self::Batch>>;
}

/// The sources of some data, in order.
#[derive(Default)]
pub struct Columns {
    pub(super) sources: Vec<Column>,
    /// Whether a batch has tensors that only the caller's thread may make.
    pub(super) on_device: bool,
    /// Whether some of those are uploaded.
    pub(super) uploads: bool,
    /// The bytes in a row of those that are gathered many batches at a time.
    pub(super) run_bytes: usize,
}

impl Columns {
    /// Adds `source`, each read of which goes to `finish`.
    pub(super) fn add<S: Source, T>(
        &mut self,
        source: S,
        finish: impl Fn(S::Batch, &mut Parts<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Finish<T> {
        self.sources.push(Box::new(Erased(source)));
        Arc::new(move |parts| {
            let part = parts.parts.next().and_then(|part| part.downcast().ok());
            finish(*part.expect("parts come in the order of their sources"), parts)
        })
    }
}

/// The second stage of making a batch.
pub type Finish<T> = Arc<dyn Fn(&mut Parts<'_>) -> Result<T> + Send + Sync>;

/// What the sources read for one batch.
pub struct Parts<'a> {
    pub(super) parts: std::vec::IntoIter<Part>,
    pub(super) keys: &'a Keys,
    pub(super) run: Option<&'a mut Run>,
    /// A device that takes the place of the data's own, where it is of the same type.
    pub(super) device: Option<&'a dyn Any>,
}

impl Parts<'_> {
    pub(super) fn device<'a, B: Backend>(&'a self, own: &'a B::Device) -> &'a B::Device {
        self.device.and_then(|device| device.downcast_ref()).unwrap_or(own)
    }
}

/// Whether batches come bare or inside a `Result`.
pub trait Mode: 'static {
    type Item<T>;
    type Or<Other: Mode>: Mode;

    fn item<T>(batch: Result<T>) -> Self::Item<T>;
}

pub struct Infallible;
pub struct Fallible;

impl Mode for Infallible {
    type Item<T> = T;
    type Or<Other: Mode> = Other;

    fn item<T>(batch: Result<T>) -> T {
        batch.expect("tensors and ranges are checked before they are dealt")
    }
}

impl Mode for Fallible {
    type Item<T> = Result<T>;
    type Or<Other: Mode> = Self;

    fn item<T>(batch: Result<T>) -> Result<T> {
        batch
    }
}

impl<S: Source> Data for S {
    type Batch = S::Batch;
    type Mode = Fallible;

    fn prepare(self, columns: &mut Columns) -> Result<Finish<S::Batch>> {
        Ok(columns.add(self, |batch, _| Ok(batch)))
    }
}

struct Numbers(Range<u64>);

impl Source for Numbers {
    type Batch = Vec<u64>;

    fn rows(&self) -> u64 {
        self.0.end.saturating_sub(self.0.start)
    }

    fn read(&self, rows: &[u64]) -> Result<Vec<u64>> {
        Ok(rows.iter().map(|row| self.0.start + row).collect())
    }

    fn fingerprint(&self) -> u64 {
        digest([self.0.start])
    }

    fn layout(&self) -> Option<SourceLayout> {
        Some(SourceLayout::default())
    }
}

impl Data for Range<u64> {
    type Batch = Vec<u64>;
    type Mode = Infallible;

    fn prepare(self, columns: &mut Columns) -> Result<Finish<Vec<u64>>> {
        Ok(columns.add(Numbers(self), |batch, _| Ok(batch)))
    }
}

macro_rules! tuples {
    () => {};
    (@mode) => { Infallible };
    (@mode $First:ident $($Rest:ident)*) => { <$First::Mode as Mode>::Or<tuples!(@mode $($Rest)*)> };
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        impl<$First: Data, $($Rest: Data),*> Data for ($First, $($Rest),*) {
            type Batch = ($First::Batch, $($Rest::Batch),*);
            type Mode = tuples!(@mode $First $($Rest)*);

            fn prepare(self, columns: &mut Columns) -> Result<Finish<Self::Batch>> {
                let ($first, $($rest),*) = self;
                let ($first, $($rest),*) = ($first.prepare(columns)?, $($rest.prepare(columns)?),*);
                Ok(Arc::new(move |parts| Ok(($first(parts)?, $($rest(parts)?),*))))
            }
        }
        tuples!($($Rest $rest)*);
    };
}
tuples!(A a B b C c D d E e F f G g H h);
