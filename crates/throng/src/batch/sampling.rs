//! The ways of ordering an epoch.

use std::ops::Range;
use std::sync::Arc;

use throng_math::shuffle::{AliasTable, BlockShuffle, GroupShuffle, Permutation, epoch_key};

use super::Subset;
use super::digest::digest;
use super::plan::Plan;
use crate::{Error, Key, Result};

/// How each epoch picks places in the subset.
#[derive(Clone)]
pub(super) enum Sampling {
    Sequential,
    Shuffled(Key),
    Blocks { key: Key, block: u64, window: u64 },
    Groups { key: Key, window: u64 },
    Weighted(Weighted),
}

impl Sampling {
    /// The run's key.
    pub(super) fn key(&self) -> Key {
        match *self {
            Self::Sequential => Key::new(0),
            Self::Shuffled(key)
            | Self::Blocks { key, .. }
            | Self::Groups { key, .. }
            | Self::Weighted(Weighted { key, .. }) => key,
        }
    }

    pub(super) fn has_blocks(&self) -> bool {
        matches!(self, Self::Blocks { .. })
    }

    /// The settings in words. Saved states hold this text, so it must never change.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Sequential => "sequential".into(),
            Self::Shuffled(key) => format!("shuffled with key {}", key.seed()),
            Self::Blocks { key, block, window } => {
                format!("shuffled with key {} in {window} blocks of {block}", key.seed())
            }
            Self::Groups { key, window } => {
                format!("shuffled with key {} in {window} groups", key.seed())
            }
            Self::Weighted(Weighted { key, digest, .. }) => {
                format!("drawn with key {} and weights {digest:016x}", key.seed())
            }
        }
    }
}

/// One pass over a subset.
pub(super) struct Order {
    subset: Subset,
    places: Places,
}

enum Places {
    /// With the places at which groups start, if the data has any and the subset is in order.
    Sequential(Option<Vec<u64>>),
    Shuffled(Permutation),
    Blocks(BlockShuffle),
    Groups(GroupShuffle),
    Drawn {
        table: Option<Arc<AliasTable>>,
        key: Key,
        first: u64,
    },
}

impl Order {
    /// The plan's sampling of `subset`, which is not empty, in this `round` under `key`.
    pub(super) fn new(plan: &Plan, subset: &Subset, key: Key, round: u64) -> Self {
        let (len, key) = (subset.len(), epoch_key(key, round));
        let edges = || subset.places_of(&plan.groups.as_ref()?.edges);
        let shuffled = || Places::Shuffled(Permutation::new(len, key));
        let places = match plan.sampling {
            Sampling::Sequential => Places::Sequential(edges()),
            Sampling::Shuffled(_) => shuffled(),
            Sampling::Blocks { block, window, .. } => {
                Places::Blocks(BlockShuffle::new(len, block, window, key))
            }
            Sampling::Groups { window, .. } => edges().map_or_else(shuffled, |edges| {
                Places::Groups(GroupShuffle::new(&edges, window, key))
            }),
            Sampling::Weighted(ref weighted) => {
                let first = weighted.draws.as_ref().map_or(0, |draws| draws.start);
                Places::Drawn { table: weighted.table.clone(), key, first }
            }
        };
        Self { subset: subset.clone(), places }
    }

    /// Writes the rows at positions `start..`.
    pub(super) fn fill(&self, start: u64, rows: &mut [u64]) {
        match &self.places {
            Places::Sequential(_) => {
                rows.iter_mut().zip(start..).for_each(|(place, at)| *place = at)
            }
            Places::Shuffled(permutation) => permutation.fill(start, rows),
            Places::Blocks(blocks) => blocks.fill(start, rows),
            Places::Groups(groups) => groups.fill(start, rows),
            Places::Drawn { table, key, first } => {
                let table = table.as_ref().expect("no rows give no draws");
                table.fill(*key, first + start, rows);
            }
        }
        self.subset.look_up(rows);
    }

    /// The runs of rows that a block shuffle turns to at `positions`.
    pub(super) fn blocks_ahead(&self, positions: Range<u64>, resuming: bool) -> Vec<Range<u64>> {
        /// A window of more blocks than this is not worth a hint for each.
        const MOST: usize = 4096;
        /// Nor is a block of a subset that is thinner than one row in this many.
        const THINNEST: u64 = 16;
        let Places::Blocks(blocks) = &self.places else { return Vec::new() };
        let runs = blocks.blocks_ahead(positions, resuming).take(MOST).filter_map(|places| {
            let rows = self.subset.get(places.start)..self.subset.get(places.end - 1) + 1;
            let dense = rows.end.checked_sub(rows.start)? / THINNEST <= places.end - places.start;
            dense.then_some(rows)
        });
        runs.collect()
    }

    /// Appends a row of each group that `positions` may lie in, and of up to `ahead` later groups.
    /// Gives whether the order goes group by group at all.
    pub(super) fn needed(&self, positions: Range<u64>, ahead: usize, rows: &mut Vec<u64>) -> bool {
        match &self.places {
            Places::Sequential(Some(edges)) => {
                let [first, last] = [positions.start, positions.end - 1]
                    .map(|at| edges.partition_point(|&edge| edge <= at) - 1);
                let starts = &edges[first..(last + 1 + ahead).min(edges.len() - 1)];
                rows.extend(starts.iter().map(|&place| self.subset.get(place)));
            }
            Places::Groups(groups) => rows.extend(
                groups.needed(positions, ahead).map(|places| self.subset.get(places.start)),
            ),
            _ => return false,
        }
        true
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
