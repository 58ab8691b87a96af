//! The host's side of an epoch: reading each batch's rows from every source, ahead of need.

use std::iter::Flatten;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use throng_math::shuffle::MAX_ROWS;

use super::digest::digest;
use super::plan::{Last, Plan, Share};
use super::prefetch::Prefetch;
use super::sampling::{Order, Sampling};
use super::source::{Column, Part};
use crate::profile::{Activity, Recorder};
use crate::{Error, Result};

/// The most rows in one batch.
const MAX_BATCH: u64 = 1 << 31;
/// Small batches are read in groups of about this size, so that waking a thread pays.
const JOB_BYTES: usize = 256 << 10;
/// Unless told otherwise, no more than this is read ahead, or two batches if they are larger.
const AHEAD_BYTES: usize = 64 << 20;
/// More threads than this gain nothing on a copy.
const DEFAULT_WORKERS: usize = 8;

/// Data and settings, free of the data's types.
#[derive(Clone)]
pub(super) struct Dealer {
    sources: Arc<Sources>,
    pub(super) plan: Plan,
    /// The most batches to read ahead.
    pub(super) prefetch: Option<usize>,
    pub(super) workers: Option<usize>,
}

struct Sources {
    columns: Vec<Column>,
    /// The bytes read for one row, unless there is a source of unknown size and speed.
    row_bytes: Option<usize>,
    fingerprint: OnceLock<u64>,
}

/// A batch that has been read.
pub(super) struct Fetched {
    pub(super) parts: Result<Vec<Part>>,
    pub(super) share: Share,
    time: Duration,
}

impl Dealer {
    pub(super) fn new(columns: Vec<Column>, size: usize) -> Result<Self> {
        if size == 0 {
            return Err(Error::Invalid("the batch size is 0; make it at least 1".into()));
        }
        let lengths: Vec<_> = columns.iter().map(|column| column.rows()).collect();
        let rows = lengths[0];
        if lengths.iter().any(|&len| len != rows) {
            return Err(Error::Shape(format!(
                "the members of the data have unequal lengths, {lengths:?}; give each the same \
                 number of samples, and use `Along` where those are not on the first axis"
            )));
        }
        if rows > MAX_ROWS {
            return Err(Error::TooLarge(format!("{rows} rows are over the limit of 2^63")));
        }
        let add =
            |sum: usize, column: &Column| Some(sum.saturating_add(column.layout()?.row_bytes()));
        let row_bytes = columns.iter().try_fold(0, add);
        let plan = Plan {
            rows,
            subset: (0..rows).into(),
            sampling: Sampling::Sequential,
            size: size as u64,
            last: Last::Keep,
            rank: 0,
            ranks: 1,
        };
        let sources = Arc::new(Sources { columns, row_bytes, fingerprint: OnceLock::new() });
        let dealer = Self { sources, plan, prefetch: None, workers: None };
        dealer.check_size()?;
        Ok(dealer)
    }

    /// Fails now if a batch could never be allocated, which would otherwise abort the program.
    pub(super) fn check_size(&self) -> Result<()> {
        let (rows, bytes) = self.largest_batch();
        let mut probe = Vec::<u8>::new();
        if rows > MAX_BATCH || bytes > AHEAD_BYTES && probe.try_reserve_exact(bytes).is_err() {
            return Err(Error::TooLarge(format!(
                "a batch of {rows} rows is over the limit of 2^31 rows, or of memory; lower the \
                 batch size"
            )));
        }
        std::hint::black_box(probe);
        Ok(())
    }

    /// The rows of the largest batch, and the bytes that they and their indices take.
    fn largest_batch(&self) -> (u64, usize) {
        let rows = self.plan.share_len(self.plan.covered(1));
        let each = self.sources.row_bytes.unwrap_or(0).saturating_add(size_of::<u64>());
        (rows, each.saturating_mul(rows as usize))
    }

    pub(super) fn fingerprint(&self) -> u64 {
        let Sources { columns, fingerprint, .. } = &*self.sources;
        *fingerprint.get_or_init(|| digest(columns.iter().map(|column| column.fingerprint())))
    }

    /// The number of threads, of batches in a job, and of jobs that may be ahead.
    fn schedule(&self) -> (usize, usize, usize) {
        let threads = || rayon::current_num_threads().saturating_sub(1).clamp(1, DEFAULT_WORKERS);
        let workers = self.workers.unwrap_or_else(threads);
        if workers == 0 || self.prefetch == Some(0) || self.sources.row_bytes == Some(0) {
            return (0, 1, 1);
        }
        let bytes = self.largest_batch().1.max(1);
        let group = self.sources.row_bytes.map_or(1, |_| (JOB_BYTES / bytes).clamp(1, 64));
        let window = workers.saturating_add(1).saturating_mul(2);
        match self.prefetch {
            None => (workers, group, window.min(AHEAD_BYTES / bytes).max(2)),
            Some(ahead) => {
                let group = group.min(ahead / window).max(1);
                (workers, group, ahead / group)
            }
        }
    }

    fn fetch(&self, order: &Order, batch: u64, resuming: bool) -> Fetched {
        let (started, columns) = (Instant::now(), &self.sources.columns);
        for rows in self.plan.blocks_ahead(order, batch, resuming) {
            columns.iter().for_each(|column| column.will_read(rows.clone()));
        }
        let (rows, share) = self.plan.deal(order, batch);
        let parts = columns.iter().map(|column| column.read(&rows)).collect();
        Fetched { parts, share, time: started.elapsed() }
    }
}

/// A place in an epoch. Nothing is read until the first batch is asked for.
pub(super) struct Cursor {
    pub(super) dealer: Dealer,
    pub(super) epoch: u64,
    /// The batch that comes next.
    pub(super) batch: u64,
    ahead: Option<Flatten<Prefetch<Vec<Fetched>>>>,
}

impl Cursor {
    pub(super) fn new(dealer: &Dealer, epoch: u64, batch: u64) -> Self {
        Self { dealer: dealer.clone(), epoch, batch, ahead: None }
    }

    pub(super) fn remaining(&self) -> u64 {
        self.dealer.plan.batches() - self.batch
    }

    /// Passes over `batches` without reading them.
    pub(super) fn skip(&mut self, batches: u64) {
        if batches > 0 {
            self.batch += batches.min(self.remaining());
            self.ahead = None;
        }
    }

    pub(super) fn next(&mut self) -> Option<Fetched> {
        if self.remaining() == 0 {
            self.ahead = None;
            return None;
        }
        // Held here, so that if a source panics, a later call starts again at the same batch.
        let mut ahead = self.ahead.take().unwrap_or_else(|| self.start().flatten());
        let fetched = ahead.next()?;
        self.ahead = Some(ahead);
        self.batch += 1;
        Recorder::current().record(Activity::Kernel, "batch gather", fetched.time);
        Some(fetched)
    }

    fn start(&self) -> Prefetch<Vec<Fetched>> {
        let (dealer, first, end) = (self.dealer.clone(), self.batch, self.dealer.plan.batches());
        let order = dealer.plan.sampling.order(dealer.plan.subset.len(), self.epoch);
        let (workers, group, window) = dealer.schedule();
        if workers > 0 {
            crate::backend::keep_pages();
        }
        let group = group as u64;
        Prefetch::start((end - first).div_ceil(group), workers, window, move |job| {
            let start = first + job * group;
            let batches = start..end.min(start + group);
            batches.map(|batch| dealer.fetch(&order, batch, batch == first)).collect()
        })
    }
}
