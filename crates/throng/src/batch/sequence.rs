//! The rows of one epoch, batch by batch, and each rank's share of them.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use throng_math::shuffle::{Permutation, lengths_key, map_key};

use super::Keys;
use super::mixture::Mixed;
use super::plan::{ByLength, Plan, Share};
use super::sampling::Order;

/// How many sorted stretches are kept. Threads read neighbouring batches, so a few are enough.
const KEPT_STRETCHES: usize = 4;

/// What a source is told of the batch that it reads for.
pub struct Deal<'a> {
    pub(super) keys: &'a Keys,
    /// The real rows of all ranks, if there are several ranks.
    pub(super) all_rows: &'a dyn Fn() -> Option<Vec<u64>>,
}

enum Orders {
    One(Arc<Order>),
    Mixed(Mixed),
}

/// One epoch of a plan.
pub(super) struct Sequence {
    pub(super) plan: Plan,
    epoch: u64,
    orders: Orders,
    /// The latest stretches that were sorted by length, each with its number.
    sorted: Mutex<Vec<(u64, Arc<[u64]>)>>,
}

impl Sequence {
    pub(super) fn new(plan: &Plan, epoch: u64) -> Self {
        let orders = match &plan.mixture {
            Some(mixture) => Orders::Mixed(mixture.in_epoch(epoch)),
            None => {
                Orders::One(Arc::new(Order::new(plan, &plan.subset, plan.sampling.key(), epoch)))
            }
        };
        Self { plan: plan.clone(), epoch, orders, sorted: Mutex::default() }
    }

    /// This rank's rows of `batch`, their keys, and how many of them are real.
    pub(super) fn deal(&self, batch: u64) -> (Vec<u64>, Keys, Share) {
        let (plan, Range { start, end }) = (&self.plan, self.plan.positions_of(batch..batch + 1));
        let global = end - start;
        let (each, extra) = (global / plan.ranks, global % plan.ranks);
        let real = (each + u64::from(plan.rank < extra)) as usize;
        let first = start + plan.rank * each + plan.rank.min(extra);

        let mut rows = vec![0; plan.share_len(global) as usize];
        let (own, padding) = rows.split_at_mut(real);
        self.fill(batch, first, own);
        // Padding repeats the batch, since zeros could be invalid labels or give NaN.
        padding.chunks_mut(global as usize).for_each(|repeat| self.fill(batch, start, repeat));
        let place = plan.origin + first;
        let keys =
            Keys::new(map_key(plan.sampling.key(), self.epoch), place..place + rows.len() as u64);
        let share = Share { len: rows.len(), real, global: global as usize };
        (rows, keys, share)
    }

    /// The real rows of `batch` over all ranks, if there are several.
    pub(super) fn all_rows(&self, batch: u64) -> Option<Vec<u64>> {
        let positions = self.plan.positions_of(batch..batch + 1);
        (self.plan.ranks > 1).then(|| {
            let mut rows = vec![0; (positions.end - positions.start) as usize];
            self.fill(batch, positions.start, &mut rows);
            rows
        })
    }

    /// The runs of rows that a block shuffle turns to with `batch`.
    pub(super) fn blocks_ahead(&self, batch: u64, resuming: bool) -> Vec<Range<u64>> {
        let batches = self.stretch_of(batch).map_or(batch..batch + 1, |(_, batches)| batches);
        let mut blocks = Vec::new();
        if self.plan.sampling.has_blocks() && (resuming || batch == batches.start) {
            self.each_span(batches, &mut |order, positions| {
                blocks.extend(order.blocks_ahead(positions, resuming))
            });
        }
        blocks
    }

    /// A row of each group that `batch` may read, and of up to `ahead` groups after those. There is
    /// no such list if batches read all over the data.
    pub(super) fn groups_needed(&self, batch: u64, ahead: usize) -> Option<Vec<u64>> {
        let batches = self.stretch_of(batch).map_or(batch..batch + 1, |(_, batches)| batches);
        let (mut rows, mut is_local) = (Vec::new(), true);
        self.each_span(batches, &mut |order, positions| {
            is_local &= order.needed(positions, ahead, &mut rows)
        });
        is_local.then_some(rows)
    }

    /// Hands `visit` each order that `batches` draw on, with at least one of its positions.
    fn each_span(&self, batches: Range<u64>, visit: &mut dyn FnMut(&Order, Range<u64>)) {
        let positions = self.plan.positions_of(batches);
        match &self.orders {
            Orders::One(order) => visit(order, positions),
            Orders::Mixed(mixed) => mixed.each_span(&self.plan, positions, visit),
        }
    }

    /// Writes the rows at positions `start..`, which lie in `batch`.
    fn fill(&self, batch: u64, start: u64, rows: &mut [u64]) {
        let Some((by_length, batches)) = self.stretch_of(batch) else {
            return self.fill_unsorted(start, rows);
        };
        let within = (start - self.plan.covered(batches.start)) as usize;
        rows.copy_from_slice(&self.stretch(by_length, batches)[within..][..rows.len()]);
    }

    fn fill_unsorted(&self, start: u64, rows: &mut [u64]) {
        match &self.orders {
            Orders::One(order) => order.fill(start, rows),
            Orders::Mixed(mixed) => mixed.fill(&self.plan, start, rows),
        }
    }

    /// The batches whose rows are sorted together with those of `batch`. A short last batch is left
    /// alone, or `drop_last` would always drop the longest rows.
    fn stretch_of(&self, batch: u64) -> Option<(&ByLength, Range<u64>)> {
        let full = self.plan.positions() / self.plan.size;
        let by_length = self.plan.by_length.as_deref().filter(|_| batch < full)?;
        let first = batch - batch % by_length.window;
        Some((by_length, first..full.min(first.saturating_add(by_length.window))))
    }

    /// The rows of `batches`, sorted by length, cut up, and with the batches in random order.
    fn stretch(&self, by_length: &ByLength, batches: Range<u64>) -> Arc<[u64]> {
        let mut kept = self.sorted.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, rows)) = kept.iter().find(|(first, _)| *first == batches.start) {
            return rows.clone();
        }
        let (count, size) = (batches.end - batches.start, self.plan.size as usize);
        let mut rows = vec![0; count as usize * size];
        self.fill_unsorted(self.plan.covered(batches.start), &mut rows);
        rows.sort_by_key(|&row| by_length.lengths[row as usize]);
        let order = Permutation::new(
            count,
            lengths_key(self.plan.sampling.key(), self.epoch, batches.start),
        );
        let batch = |place| &rows[order.get(place) as usize * size..][..size];
        let rows: Arc<[u64]> = (0..count).flat_map(batch).copied().collect();
        kept.truncate(KEPT_STRETCHES - 1);
        kept.insert(0, (batches.start, rows.clone()));
        rows
    }
}
