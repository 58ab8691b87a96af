//! Burn's `DataLoader`, for its training loop.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use burn::data::dataloader::{DataLoader, DataLoaderIterator, Progress};
use burn::tensor::backend::Backend;

use super::cursor::{Cursor, Made};
use super::dealer::Dealer;
use super::{Batches, Data, Padding};
use crate::Result;

/// [`Batches`] as Burn's `DataLoader`, which `SupervisedTraining` takes in an `Arc`.
///
/// Each call of `iter` deals the next epoch.
///
/// ```
/// use throng::batch::{Batches, Loader};
/// use throng::burn::data::dataloader::DataLoader;
/// use throng::burn::tensor::Tensor;
/// use throng::{Cpu, Key};
///
/// let device = Default::default();
/// let batches = Batches::new(Tensor::<Cpu, 2>::ones([100, 4], &device), 32)?;
/// let loader = Loader::<Cpu, _>::new(batches.shuffle(Key::new(1)), &device)
///     .map(|pixels, _device| pixels / 255.0)
///     .with_start_epoch(3);
/// assert_eq!((loader.num_items(), loader.iter().count()), (100, 4));
/// # Ok::<(), throng::Error>(())
/// ```
///
/// # Panics
///
/// `DataLoader` cannot return an error, so a batch that fails to be read panics with the error's
/// text. It never shortens the epoch.
pub struct Loader<B: Backend, O> {
    dealer: Dealer,
    make: Make<B, O>,
    device: B::Device,
    epoch: AtomicU64,
}

type Make<B, O> = Arc<dyn Fn(Made, &burn::tensor::Device<B>) -> Result<O> + Send + Sync>;

impl<B: Backend, O: 'static> Loader<B, O> {
    /// Deals `batches`, with their tensors on `device`.
    pub fn new<D: Data, P: Padding<Batch<D::Batch> = O>>(
        batches: Batches<D, P>,
        device: &B::Device,
    ) -> Self {
        let (dealer, make): (_, Make<B, O>) =
            (batches.dealer, Arc::new(|made, _| made.into_batch::<D::Batch, P>()));
        Self { dealer, make, device: device.clone(), epoch: AtomicU64::new(0) }
    }

    /// Passes each batch, and the device it is for, through `map` on the training thread.
    pub fn map<U>(self, map: impl Fn(O, &B::Device) -> U + Send + Sync + 'static) -> Loader<B, U> {
        let Self { dealer, make, device, epoch } = self;
        let make: Make<B, U> = Arc::new(move |made, device| Ok(map(make(made, device)?, device)));
        Loader { dealer, make, device, epoch }
    }

    /// Begins at `epoch`, counted from 0. To go on from Burn's `.checkpoint(k)`, pass `k`.
    #[must_use]
    pub fn with_start_epoch(self, epoch: u64) -> Self {
        Self { epoch: AtomicU64::new(epoch), ..self }
    }

    fn copy(&self, device: &B::Device) -> Self {
        let epoch = AtomicU64::new(self.epoch.load(Ordering::Relaxed));
        Self { dealer: self.dealer.clone(), make: self.make.clone(), device: device.clone(), epoch }
    }
}

impl<B: Backend, O: 'static> DataLoader<B, O> for Loader<B, O> {
    fn iter<'a>(&'a self) -> Box<dyn DataLoaderIterator<O> + 'a> {
        let epoch = self.epoch.fetch_add(1, Ordering::Relaxed);
        Box::new(Iter { loader: self, cursor: Cursor::new(&self.dealer, epoch, 0) })
    }

    fn num_items(&self) -> usize {
        let plan = &self.dealer.plan;
        plan.covered(plan.batches()) as usize
    }

    fn to_device(&self, device: &B::Device) -> Arc<dyn DataLoader<B, O>> {
        Arc::new(self.copy(device))
    }

    /// Rows `start..end`, shuffled among themselves, or those draws of a weighted epoch.
    fn slice(&self, start: usize, end: usize) -> Arc<dyn DataLoader<B, O>> {
        let mut part = self.copy(&self.device);
        // `num_items` leaves out a dropped batch, whose rows the last slice must not lose for good.
        let end = if end >= self.num_items() { self.dealer.plan.positions() } else { end as u64 };
        part.dealer.plan.narrow(end.min(start as u64)..end);
        Arc::new(part)
    }
}

impl<B: Backend, O> fmt::Debug for Loader<B, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Loader");
        fields.field("device", &self.device).field("epoch", &self.epoch).finish_non_exhaustive()
    }
}

struct Iter<'a, B: Backend, O> {
    loader: &'a Loader<B, O>,
    cursor: Cursor,
}

impl<B: Backend, O> Iterator for Iter<'_, B, O> {
    type Item = O;

    fn next(&mut self) -> Option<O> {
        let device = &self.loader.device;
        let batch = (self.loader.make)(self.cursor.next(Some(device))?, device);
        Some(batch.unwrap_or_else(|error| panic!("a batch could not be read: {error}")))
    }
}

impl<B: Backend, O: 'static> DataLoaderIterator<O> for Iter<'_, B, O> {
    fn progress(&self) -> Progress {
        let dealt = self.cursor.dealer.plan.covered(self.cursor.batch);
        Progress::new(dealt as usize, self.loader.num_items())
    }
}
