//! The host's side of an epoch: reading each batch's rows from every source, ahead of need.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use throng_math::shuffle::MAX_ROWS;

use super::Keys;
use super::data::{Columns, Finish, Parts};
use super::digest::digest;
use super::plan::{Last, Plan, Share};
use super::sampling::Sampling;
use super::sequence::{Deal, Sequence};
use super::source::{Column, Groups, Lease, Part};
use crate::{Error, Result};

/// The most rows in one batch.
const MAX_BATCH: u64 = 1 << 31;
/// Small batches are read in groups of about this size, so that waking a thread pays.
const JOB_BYTES: usize = 256 << 10;
/// Unless told otherwise, no more than this is read ahead, or two batches if they are larger.
const AHEAD_BYTES: usize = 64 << 20;
/// More threads than this gain nothing on a copy.
const DEFAULT_WORKERS: usize = 8;
/// The most bytes, and the most rows, that are gathered on a device at once.
const RUN_BYTES: usize = 32 << 20;
const RUN_ROWS: usize = 1 << 17;
/// The most bytes of row groups that are all kept in memory.
const MAX_DECODED: u64 = 4 << 30;
/// The most rows that are sorted by length together.
const MAX_SORTED: u64 = 1 << 26;

/// Data and settings, free of the data's types.
#[derive(Clone)]
pub(super) struct Dealer {
    sources: Arc<Sources>,
    /// What makes a batch of their parts, through this many maps.
    pub(super) finish: Finish<Part>,
    pub(super) maps: u64,
    /// Whether only the caller's thread may do that.
    pub(super) on_device: bool,
    pub(super) plan: Plan,
    /// The most batches to read ahead.
    pub(super) prefetch: Option<usize>,
    pub(super) workers: Option<usize>,
}

struct Sources {
    columns: Vec<Column>,
    /// The bytes read for one row, unless there is a source of unknown size and speed.
    row_bytes: Option<usize>,
    uploads: bool,
    run_bytes: usize,
    fingerprint: OnceLock<u64>,
    /// The leases on all groups, once an order has needed them.
    decoded: OnceLock<Vec<Lease>>,
}

/// A batch that has been read.
pub(super) struct Fetched {
    pub(super) stage: Result<Stage>,
    pub(super) keys: Keys,
    pub(super) share: Share,
    pub(super) leases: Vec<Lease>,
    pub(super) time: Duration,
}

/// How far a batch has come.
pub(super) enum Stage {
    Read(Vec<Part>),
    Made(Part),
}

impl Dealer {
    pub(super) fn new(columns: Columns, finish: Finish<Part>, size: usize) -> Result<Self> {
        let Columns { sources: columns, on_device, uploads, run_bytes } = columns;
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
            groups: common_groups(&columns).map(Arc::new),
            subset: (0..rows).into(),
            mixture: None,
            by_length: None,
            origin: 0,
            sampling: Sampling::Sequential,
            size: size as u64,
            last: Last::Keep,
            rank: 0,
            ranks: 1,
        };
        let (fingerprint, decoded) = Default::default();
        let sources =
            Arc::new(Sources { columns, row_bytes, uploads, run_bytes, fingerprint, decoded });
        let dealer =
            Self { sources, finish, maps: 0, on_device, plan, prefetch: None, workers: None };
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
        let sorted =
            self.plan.by_length.as_ref().map_or(0, |by_length| self.plan.covered(by_length.window));
        if sorted > MAX_SORTED {
            return Err(Error::TooLarge(format!(
                "sorting {sorted} rows by length is over the limit of 2^26; lower the window"
            )));
        }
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
    pub(super) fn schedule(&self) -> (usize, usize, usize) {
        let threads = || rayon::current_num_threads().saturating_sub(1).clamp(1, DEFAULT_WORKERS);
        let workers = self.workers.unwrap_or_else(threads);
        // A batch that is on its device early counts as read ahead, and a map takes an unknown time.
        let prefetch = self.prefetch.map(|ahead| ahead - usize::from(self.sends_ahead()));
        let copied = self.sources.row_bytes.filter(|_| !self.maps_on_workers());
        if workers == 0 || prefetch == Some(0) || copied == Some(0) {
            return (0, 1, 1);
        }
        let bytes = self.largest_batch().1.max(1);
        let group = copied.map_or(1, |_| (JOB_BYTES / bytes).clamp(1, 64));
        let window = workers.saturating_add(1).saturating_mul(2);
        match prefetch {
            None => (workers, group, window.min(AHEAD_BYTES / bytes).max(2)),
            Some(ahead) => {
                let group = group.min(ahead / window).max(1);
                (workers, group, ahead / group)
            }
        }
    }

    /// Whether the next batch goes to its device before the present one is handed over.
    pub(super) fn sends_ahead(&self) -> bool {
        self.sources.uploads && self.prefetch != Some(0)
    }

    /// How many batches of the tensors on a device are gathered at once. It is 0 if there are none.
    pub(super) fn run_length(&self) -> u64 {
        let Some(most) = RUN_BYTES.checked_div(self.sources.run_bytes) else { return 0 };
        let batches = most.min(RUN_ROWS) as u64 / self.largest_batch().0.max(1);
        batches.min(self.prefetch.map_or(u64::MAX, |ahead| (ahead as u64).saturating_add(1))).max(1)
    }

    fn maps_on_workers(&self) -> bool {
        self.maps > 0 && !self.on_device
    }

    /// Reads `batch`, and makes it too if that is work for any thread.
    pub(super) fn fetch(&self, sequence: &Sequence, batch: u64, resuming: bool) -> Fetched {
        let (started, columns) = (Instant::now(), &self.sources.columns);
        for rows in sequence.blocks_ahead(batch, resuming) {
            columns.iter().for_each(|column| column.will_read(rows.clone()));
        }
        let ((rows, keys, share), mut leases) = (sequence.deal(batch), Vec::new());
        let deal = Deal { keys: &keys, all_rows: &|| sequence.all_rows(batch) };
        let stage = self.hold(sequence, batch, &mut leases).and_then(|()| {
            let parts = columns
                .iter()
                .map(|column| column.read_dealt(&rows, &deal))
                .collect::<Result<Vec<_>>>()?;
            if !self.maps_on_workers() {
                return Ok(Stage::Read(parts));
            }
            (self.finish)(&mut Parts {
                parts: parts.into_iter(),
                keys: &keys,
                run: None,
                device: None,
            })
            .map(Stage::Made)
        });
        Fetched { stage, keys, share, leases, time: started.elapsed() }
    }

    /// Leases the groups that `batch` reads, and those that come next, so that each is decoded once
    /// and in good time. An order that reads all over the data keeps them all, for every epoch.
    fn hold(&self, sequence: &Sequence, batch: u64, leases: &mut Vec<Lease>) -> Result<()> {
        let Some(Groups { edges, bytes }) =
            self.plan.groups.as_deref().filter(|groups| groups.bytes > 0)
        else {
            return Ok(());
        };
        let starts = &edges[..edges.len() - 1];
        let lease =
            |&row: &u64| self.sources.columns.iter().filter_map(move |column| column.hold(row));
        let fitting = (AHEAD_BYTES as u64 / bytes.div_ceil(starts.len() as u64)) as usize;
        let ahead = if self.prefetch == Some(0) {
            0
        } else {
            fitting.clamp(1, rayon::current_num_threads())
        };
        match sequence.groups_needed(batch, ahead) {
            Some(rows) => leases.extend(rows.iter().flat_map(lease)),
            None if *bytes <= MAX_DECODED => {
                _ = self.sources.decoded.get_or_init(|| starts.iter().flat_map(lease).collect())
            }
            None => {
                return Err(Error::TooLarge(format!(
                    "this order of rows needs every row group at once, and their {bytes} bytes are over the limit of \
                     4 GiB; use `shuffle_groups` with any subset in rising order, and `mix` in place of weights"
                )));
            }
        }
        Ok(())
    }
}

/// The groups of all `columns`, cut wherever those of any end.
fn common_groups(columns: &[Column]) -> Option<Groups> {
    let join = |a: Groups, b: Groups| Groups {
        edges: [a.edges, b.edges].concat(),
        bytes: a.bytes.saturating_add(b.bytes),
    };
    let mut all = columns.iter().filter_map(|column| column.groups()).reduce(join)?;
    all.edges.sort_unstable();
    all.edges.dedup();
    Some(all)
}
