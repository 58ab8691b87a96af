//! The settings that decide which rows make up each batch.

use std::ops::Range;
use std::sync::Arc;

use super::Subset;
use super::digest::digest;
use super::mixture::Mixture;
use super::sampling::{Sampling, Weighted};
use super::source::Groups;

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
    /// The groups that they are stored in, cut wherever those of any member end.
    pub(super) groups: Option<Arc<Groups>>,
    pub(super) subset: Subset,
    /// The sets that share out the subset.
    pub(super) mixture: Option<Mixture>,
    pub(super) by_length: Option<Arc<ByLength>>,
    /// The place in the whole epoch of the first position, where the plan is a slice of one.
    pub(super) origin: u64,
    pub(super) sampling: Sampling,
    /// The rows of a batch, over all ranks.
    pub(super) size: u64,
    pub(super) last: Last,
    pub(super) rank: u64,
    pub(super) ranks: u64,
}

/// Sorting the rows of each `window` of batches by their lengths.
pub(super) struct ByLength {
    /// One for each row of the whole data.
    pub(super) lengths: Vec<u32>,
    pub(super) window: u64,
    pub(super) digest: u64,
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
        match (&self.mixture, &self.sampling) {
            (Some(Mixture { draws, .. }), _)
            | (_, Sampling::Weighted(Weighted { draws: Some(draws), .. }))
                if !self.subset.is_empty() =>
            {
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

    /// The positions of `batches`.
    pub(super) fn positions_of(&self, batches: Range<u64>) -> Range<u64> {
        self.covered(batches.start)..self.covered(batches.end)
    }

    /// The order in words. Saved states hold this text, so it must never change.
    pub(super) fn describe(&self) -> String {
        let mut text = self.sampling.describe();
        if let (Sampling::Groups { .. }, Some(groups)) = (&self.sampling, &self.groups) {
            text += &format!(" of {:016x}", digest(groups.edges.iter().copied()));
        }
        if let Some(mixture) = &self.mixture {
            text += &format!(", mixed as {:016x}", mixture.digest);
        }
        if let Some(ByLength { window, digest, .. }) = self.by_length.as_deref() {
            text += &format!(", sorted in {window} batches by the lengths {digest:016x}");
        }
        text
    }

    /// Keeps `places` of the subset, or those draws of each epoch.
    #[cfg(feature = "dataset")]
    pub(super) fn narrow(&mut self, places: Range<u64>) {
        self.origin += places.start;
        match (&mut self.mixture, &mut self.sampling) {
            (Some(Mixture { draws, .. }), _) => {
                *draws = draws.start + places.start..draws.start + places.end
            }
            (_, Sampling::Weighted(Weighted { draws, .. })) => {
                let first = draws.as_ref().map_or(0, |draws| draws.start);
                *draws = Some(first + places.start..first + places.end);
            }
            _ => self.subset = self.subset.slice(places),
        }
    }
}
