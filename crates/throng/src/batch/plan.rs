//! Which rows make up each batch, and each rank's share of it.

use std::ops::Range;

use super::Subset;
use super::sampling::{Order, Sampling, Weighted};

/// What becomes of a last batch that is short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Last {
    Keep,
    Drop,
    Pad,
}

/// The settings that decide the rows.
#[derive(Clone)]
pub(super) struct Plan {
    /// The rows of the whole data.
    pub(super) rows: u64,
    pub(super) subset: Subset,
    pub(super) sampling: Sampling,
    /// The rows of a batch, over all ranks.
    pub(super) size: u64,
    pub(super) last: Last,
    pub(super) rank: u64,
    pub(super) ranks: u64,
}

/// How much of a batch is real.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// This rank's rows, padding included.
    pub(super) len: usize,
    /// How many of them, from the first on, are not padding.
    pub(super) real: usize,
    /// The real rows of all ranks.
    pub(super) global: usize,
}

impl Plan {
    /// How many rows an epoch's order has.
    pub(super) fn positions(&self) -> u64 {
        match &self.sampling {
            Sampling::Weighted(Weighted { draws: Some(draws), .. }) if !self.subset.is_empty() => {
                draws.end - draws.start
            }
            _ => self.subset.len(),
        }
    }

    /// How many batches an epoch has.
    pub(super) fn batches(&self) -> u64 {
        match self.last {
            Last::Drop => self.positions() / self.size,
            Last::Keep | Last::Pad => self.positions().div_ceil(self.size),
        }
    }

    /// How many positions the first `batches` batches cover.
    pub(super) fn covered(&self, batches: u64) -> u64 {
        batches.saturating_mul(self.size).min(self.positions())
    }

    /// How many rows each rank gets of a batch that has `global` real ones.
    pub(super) fn share_len(&self, global: u64) -> u64 {
        if self.last == Last::Pad { self.size } else { global }.div_ceil(self.ranks)
    }

    /// This rank's rows of `batch`.
    pub(super) fn deal(&self, order: &Order, batch: u64) -> (Vec<u64>, Share) {
        let start = self.covered(batch);
        let global = self.covered(batch + 1) - start;
        let (each, extra) = (global / self.ranks, global % self.ranks);
        let real = (each + u64::from(self.rank < extra)) as usize;

        let mut rows = vec![0; self.share_len(global) as usize];
        let (own, padding) = rows.split_at_mut(real);
        order.fill(start + self.rank * each + self.rank.min(extra), own);
        // Padding repeats the batch, since zeros could be invalid labels or give NaN.
        padding.chunks_mut(global as usize).for_each(|repeat| order.fill(start, repeat));
        self.subset.look_up(&mut rows);
        let share = Share { len: rows.len(), real, global: global as usize };
        (rows, share)
    }

    /// The runs of rows that a block shuffle turns to with `batch`.
    pub(super) fn blocks_ahead(
        &self,
        order: &Order,
        batch: u64,
        resuming: bool,
    ) -> Vec<Range<u64>> {
        /// A window of more blocks than this is not worth a hint for each.
        const MOST: usize = 4096;
        /// Nor is a block of a subset that is thinner than one row in this many.
        const THINNEST: u64 = 16;
        let Order::Blocks(blocks) = order else { return Vec::new() };
        let blocks = blocks.blocks_ahead(self.covered(batch)..self.covered(batch + 1), resuming);
        let runs = blocks.take(MOST).filter_map(|places| {
            let rows = self.subset.get(places.start)..self.subset.get(places.end - 1) + 1;
            let dense = rows.end.checked_sub(rows.start)? / THINNEST <= places.end - places.start;
            dense.then_some(rows)
        });
        runs.collect()
    }

    /// Keeps `places` of the subset, or those draws of each epoch.
    #[cfg(feature = "dataset")]
    pub(super) fn narrow(&mut self, places: Range<u64>) {
        match &mut self.sampling {
            Sampling::Weighted(Weighted { draws, .. }) => {
                let first = draws.as_ref().map_or(0, |draws| draws.start);
                *draws = Some(first + places.start..first + places.end);
            }
            _ => self.subset = self.subset.slice(places),
        }
    }
}
