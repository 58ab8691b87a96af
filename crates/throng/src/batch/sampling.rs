//! The ways of ordering an epoch.

use std::ops::Range;
use std::sync::Arc;

use throng_math::shuffle::{AliasTable, BlockShuffle, Permutation, epoch_key};

use super::Subset;
use super::digest::digest;
use crate::{Error, Key, Result};

/// How each epoch picks places in the subset.
#[derive(Clone)]
pub(super) enum Sampling {
    Sequential,
    Shuffled(Key),
    Blocks { key: Key, block: u64, window: u64 },
    Weighted(Weighted),
}

impl Sampling {
    pub(super) fn order(&self, len: u64, epoch: u64) -> Order {
        match *self {
            Self::Sequential => Order::Sequential,
            Self::Shuffled(key) => Order::Shuffled(Permutation::new(len, epoch_key(key, epoch))),
            Self::Blocks { key, block, window } => {
                Order::Blocks(BlockShuffle::new(len, block, window, epoch_key(key, epoch)))
            }
            Self::Weighted(ref weighted) => Order::Drawn {
                table: weighted.table.clone(),
                key: epoch_key(weighted.key, epoch),
                first: weighted.draws.as_ref().map_or(0, |draws| draws.start),
            },
        }
    }

    /// The settings in words. Saved states hold this text, so it must never change.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Sequential => "sequential".into(),
            Self::Shuffled(key) => format!("shuffled with key {}", key.seed()),
            Self::Blocks { key, block, window } => {
                format!("shuffled with key {} in {window} blocks of {block}", key.seed())
            }
            Self::Weighted(Weighted { key, digest, .. }) => {
                format!("drawn with key {} and weights {digest:016x}", key.seed())
            }
        }
    }
}

/// One epoch's order.
pub(super) enum Order {
    Sequential,
    Shuffled(Permutation),
    Blocks(BlockShuffle),
    Drawn { table: Option<Arc<AliasTable>>, key: Key, first: u64 },
}

impl Order {
    /// Writes the places at positions `start..` of the epoch.
    pub(super) fn fill(&self, start: u64, places: &mut [u64]) {
        match self {
            Self::Sequential => places.iter_mut().zip(start..).for_each(|(place, at)| *place = at),
            Self::Shuffled(permutation) => permutation.fill(start, places),
            Self::Blocks(blocks) => blocks.fill(start, places),
            Self::Drawn { table, key, first } => {
                let table = table.as_ref().expect("no rows give no draws");
                table.fill(*key, first + start, places);
            }
        }
    }
}

/// What decides each row's chance. Both have an entry for each row of the whole data.
pub(super) enum Weights {
    Given(Vec<f64>),
    Classes { of_row: Vec<usize>, count: usize },
}

/// Draws with replacement.
#[derive(Clone)]
pub(super) struct Weighted {
    key: Key,
    /// Kept so that the subset can be chosen afterwards.
    weights: Arc<Weights>,
    /// There is none for an empty subset.
    table: Option<Arc<AliasTable>>,
    digest: u64,
    /// Which draws make an epoch, if not one for each row.
    pub(super) draws: Option<Range<u64>>,
}

impl Weighted {
    pub(super) fn new(key: Key, weights: Weights, rows: u64, subset: &Subset) -> Result<Self> {
        let (count, what) = match &weights {
            Weights::Given(weights) => (weights.len(), "weights"),
            Weights::Classes { of_row, .. } => (of_row.len(), "labels"),
        };
        if count as u64 != rows {
            let message = format!("there are {count} {what} for {rows} rows; give one for each");
            return Err(Error::Shape(message));
        }
        if let Weights::Given(weights) = &weights
            && let Some(row) = weights.iter().position(|w| !(w.is_finite() && *w >= 0.0))
        {
            return Err(Error::Invalid(format!(
                "the weight of row {row} is {}; weights must be finite and not negative",
                weights[row]
            )));
        }
        Self { key, weights: Arc::new(weights), table: None, digest: 0, draws: None }.over(subset)
    }

    /// The same draws, from `subset` alone.
    pub(super) fn over(&self, subset: &Subset) -> Result<Self> {
        let rows = || subset.iter().map(|row| row as usize);
        let weights: Vec<f64> = match &*self.weights {
            Weights::Given(weights) => rows().map(|row| weights[row]).collect(),
            Weights::Classes { of_row, count } => {
                let mut sizes = vec![0u64; *count];
                rows().for_each(|row| sizes[of_row[row]] += 1);
                rows().map(|row| 1.0 / sizes[of_row[row]] as f64).collect()
            }
        };
        let table = AliasTable::new(&weights).map(Arc::new);
        if table.is_none() && !subset.is_empty() {
            let message = "every weight is 0, so no row can be drawn; make at least one positive";
            return Err(Error::Invalid(message.into()));
        }
        let digest = digest(weights.iter().map(|weight| weight.to_bits()));
        Ok(Self { table, digest, ..self.clone() })
    }
}
