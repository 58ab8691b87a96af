//! A place in an epoch, and what has been read, uploaded and gathered beyond it.

use std::any::Any;
use std::iter::Flatten;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use super::Padding;
use super::data::Parts;
use super::dealer::{Dealer, Fetched, Stage};
use super::plan::Share;
use super::prefetch::Prefetch;
use super::resident::Run;
use super::sequence::Sequence;
use super::source::{Lease, Part};
use crate::Result;
use crate::profile::{Activity, Recorder};

/// A batch of a type that the caller knows.
pub(super) struct Made(Result<Part>, Share);

impl Made {
    pub(super) fn into_batch<T: 'static, P: Padding>(self) -> Result<P::Batch<T>> {
        Ok(P::wrap(*self.0?.downcast().expect("the data makes batches of its own type"), self.1))
    }
}

/// Nothing is read until the first batch is asked for.
pub(super) struct Cursor {
    pub(super) dealer: Dealer,
    pub(super) epoch: u64,
    /// The batch that comes next.
    pub(super) batch: u64,
    reading: Option<Reading>,
    /// Whether batches were passed over last, so that the next ones may be as well.
    has_skipped: bool,
}

/// The work that is under way.
struct Reading {
    sequence: Arc<Sequence>,
    fetched: Flatten<Prefetch<Vec<Fetched>>>,
    /// Those of the latest batch. They bridge the time until the next one has its own.
    leases: Vec<Lease>,
    run: Run,
    /// The next batch, if it is on its device already.
    early: Option<std::thread::Result<Option<Made>>>,
}

impl Cursor {
    pub(super) fn new(dealer: &Dealer, epoch: u64, batch: u64) -> Self {
        Self { dealer: dealer.clone(), epoch, batch, reading: None, has_skipped: false }
    }

    pub(super) fn remaining(&self) -> u64 {
        self.dealer.plan.batches() - self.batch
    }

    /// Passes over `batches` without reading them.
    pub(super) fn skip(&mut self, batches: u64) {
        if batches > 0 {
            self.batch += batches.min(self.remaining());
            (self.reading, self.has_skipped) = (None, true);
        }
    }

    /// The next batch, on `device` if one is given.
    pub(super) fn next(&mut self, device: Option<&dyn Any>) -> Option<Made> {
        if self.remaining() == 0 {
            self.reading = None;
            return None;
        }
        // Held here, so that if a source panics, a later call starts again at the same batch.
        let mut reading = self.reading.take().unwrap_or_else(|| self.start());
        let made = match reading.early.take() {
            Some(early) => early.unwrap_or_else(|panic| resume_unwind(panic)),
            None => self.make(&mut reading, device),
        };
        self.batch += 1;
        if self.dealer.sends_ahead() && self.remaining() > 0 && !self.has_skipped {
            reading.early =
                Some(catch_unwind(AssertUnwindSafe(|| self.make(&mut reading, device))));
        }
        (self.reading, self.has_skipped) = (Some(reading), false);
        made
    }

    fn make(&self, reading: &mut Reading, device: Option<&dyn Any>) -> Option<Made> {
        let Fetched { stage, keys, share, leases, time } = reading.fetched.next()?;
        reading.leases = leases;
        Recorder::current().record(Activity::Kernel, "batch gather", time);
        let most = if self.has_skipped { 1 } else { self.dealer.run_length() };
        reading.run.move_to(&reading.sequence, self.batch, most);
        let finish = |stage| match stage {
            Stage::Made(batch) => Ok(batch),
            Stage::Read(parts) => {
                let (parts, run) = (Vec::into_iter(parts), Some(&mut reading.run));
                (self.dealer.finish)(&mut Parts { parts, keys: &keys, device, run })
            }
        };
        Some(Made(stage.and_then(finish), share))
    }

    fn start(&self) -> Reading {
        let (dealer, first, end) = (self.dealer.clone(), self.batch, self.dealer.plan.batches());
        let sequence = Arc::new(Sequence::new(&dealer.plan, self.epoch));
        let (workers, group, window) = dealer.schedule();
        if workers > 0 {
            crate::backend::keep_pages();
        }
        let (group, shared) = (group as u64, sequence.clone());
        let jobs = Prefetch::start((end - first).div_ceil(group), workers, window, move |job| {
            let start = first + job * group;
            let batches = start..end.min(start + group);
            batches.map(|batch| dealer.fetch(&shared, batch, batch == first)).collect()
        });
        Reading {
            sequence,
            fetched: jobs.flatten(),
            leases: Vec::new(),
            run: Run::default(),
            early: None,
        }
    }
}
