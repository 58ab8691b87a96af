//! Sets of rows, and seeded splits of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use throng_math::shuffle::{Permutation, split_key};

use super::digest::digest;
use crate::{Error, Key, Result};

/// The most rows that a split lists.
const MAX_LISTED: u64 = 1 << 31;

/// Some rows of the data, for [`Batches::subset`](super::Batches::subset).
///
/// Make one from a range, which takes no memory, or from a list of rows.
///
/// ```
/// use throng::Key;
/// use throng::batch::{Batches, Subset};
///
/// let (train, valid) = Subset::from(0..1000).split(0.1, Key::new(1))?;
/// let batches = Batches::new(0..1000, 50)?;
/// assert_eq!(batches.clone().subset(train)?.shuffle(Key::new(2)).len(), 18);
/// assert_eq!(batches.subset(valid)?.len(), 2);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone)]
pub struct Subset {
    /// The rows themselves, or their places in `list`.
    range: Range<u64>,
    list: Option<Arc<Vec<u64>>>,
    /// Whether no row is lower than the one before it.
    is_sorted: bool,
    pub(super) digest: u64,
}

impl From<Range<u64>> for Subset {
    fn from(rows: Range<u64>) -> Self {
        let range = rows.start..rows.end.max(rows.start);
        Self { digest: digest([range.start, range.end]), range, list: None, is_sorted: true }
    }
}

/// The rows in the order given. One that is listed twice is dealt twice.
impl From<Vec<u64>> for Subset {
    fn from(rows: Vec<u64>) -> Self {
        let range = 0..rows.len() as u64;
        let digest = digest([u64::MAX].into_iter().chain(rows.iter().copied()));
        Self { range, is_sorted: rows.is_sorted(), list: Some(Arc::new(rows)), digest }
    }
}

impl Subset {
    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        (0..self.len()).map(|place| self.get(place))
    }

    /// Holds out a random `fraction` of the rows, to the nearest row: `(kept, held_out)`.
    ///
    /// Both parts keep the rows' order. They take 8 bytes a row, for at most 2³¹ rows.
    pub fn split(&self, fraction: f64, key: Key) -> Result<(Self, Self)> {
        self.split_by(fraction, key, &|_| 0, 1)
    }

    /// As [`split`](Self::split), but holds out that fraction of each class, to within one row.
    ///
    /// `labels` has an entry for each row of the whole data.
    pub fn split_stratified<L: Ord>(
        &self,
        fraction: f64,
        key: Key,
        labels: impl IntoIterator<Item = L>,
    ) -> Result<(Self, Self)> {
        let (classes, count) = number_classes(labels);
        self.check_within(classes.len() as u64, "labels")?;
        self.split_by(fraction, key, &|row| classes[row as usize], count)
    }

    fn split_by(
        &self,
        fraction: f64,
        key: Key,
        class_of: &dyn Fn(u64) -> usize,
        classes: usize,
    ) -> Result<(Self, Self)> {
        if !(0.0..=1.0).contains(&fraction) {
            let message = format!("the fraction to hold out is {fraction}; give one from 0 to 1");
            return Err(Error::Invalid(message));
        }
        if self.len() > MAX_LISTED {
            return Err(Error::TooLarge(format!(
                "a split lists its rows, and {} are over the limit of 2^31; use two ranges",
                self.len()
            )));
        }
        let mut sizes = vec![0; classes];
        self.iter().for_each(|row| sizes[class_of(row)] += 1);

        // Each class gets its quota rounded down, and the largest remainders get the rest.
        let total = (self.len() as f64 * fraction).round() as u64;
        let exact = |class: usize| (sizes[class] * total, self.len().max(1));
        let mut quotas: Vec<_> = (0..classes).map(exact).map(|(over, all)| over / all).collect();
        let ties = Permutation::new(classes as u64, split_key(key, u64::MAX));
        let mut ranked: Vec<_> = (0..classes as u64).map(|at| ties.get(at) as usize).collect();
        ranked.sort_by_key(|&class| std::cmp::Reverse(exact(class).0 % exact(class).1));
        let spare = total - quotas.iter().sum::<u64>();
        ranked.iter().take(spare as usize).for_each(|&class| quotas[class] += 1);

        let order = |(class, &size)| Permutation::new(size, split_key(key, class));
        let orders: Vec<_> = (0..).zip(&sizes).map(order).collect();
        let mut seen = vec![0; classes];
        let mut parts = [self.len() - total, total].map(|len| Vec::with_capacity(len as usize));
        for row in self.iter() {
            let class = class_of(row);
            parts[usize::from(orders[class].get(seen[class]) < quotas[class])].push(row);
            seen[class] += 1;
        }
        Ok(parts.map(Self::from).into())
    }

    /// Those of the rows that `other` has too.
    pub(super) fn within(&self, other: &Self) -> Self {
        let (own, others) = (&self.range, &other.range);
        let sorted: BTreeSet<u64> = other.list.iter().flat_map(|_| other.iter()).collect();
        let rows: Vec<u64> = match (&self.list, &other.list) {
            (None, None) => return (own.start.max(others.start)..own.end.min(others.end)).into(),
            (None, Some(_)) => sorted.range(own.clone()).copied().collect(),
            (Some(_), None) => self.iter().filter(|row| others.contains(row)).collect(),
            (Some(_), Some(_)) => self.iter().filter(|row| sorted.contains(row)).collect(),
        };
        rows.into()
    }

    pub(super) fn get(&self, place: u64) -> u64 {
        let place = self.range.start + place;
        self.list.as_ref().map_or(place, |list| list[place as usize])
    }

    /// The places at which the rows pass each of `edges`, which run from 0 to the end of the data,
    /// without repeats. Rows that are out of order have none.
    pub(super) fn places_of(&self, edges: &[u64]) -> Option<Vec<u64>> {
        let Range { start, end } = self.range;
        let place = |&edge: &u64| match &self.list {
            Some(list) => {
                list[start as usize..end as usize].partition_point(|&row| row < edge) as u64
            }
            None => edge.clamp(start, end) - start,
        };
        let mut places: Vec<u64> = self.is_sorted.then(|| edges.iter().map(place).collect())?;
        places.dedup();
        Some(places)
    }

    /// Replaces each place with its row.
    pub(super) fn look_up(&self, places: &mut [u64]) {
        if self.list.is_some() || self.range.start > 0 {
            places.iter_mut().for_each(|place| *place = self.get(*place));
        }
    }

    #[cfg(feature = "dataset")]
    pub(super) fn slice(&self, places: Range<u64>) -> Self {
        let range = self.range.start + places.start..self.range.start + places.end;
        let digest = digest([self.digest, places.start, places.end]);
        Self { range, digest, ..self.clone() }
    }

    /// Fails if a row is past the `count` entries of `what`.
    pub(super) fn check_within(&self, count: u64, what: &str) -> Result<()> {
        let last = if self.list.is_some() { self.iter().max() } else { self.range.clone().max() };
        match last.filter(|&last| last >= count) {
            Some(last) => Err(Error::Shape(format!(
                "the subset includes row {last}, but there are only {count} {what}"
            ))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Subset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.list {
            Some(_) => write!(f, "Subset({} rows)", self.len()),
            None => write!(f, "Subset({:?})", self.range),
        }
    }
}

/// The class of each label, numbered in order of first appearance, and the number of classes.
pub(super) fn number_classes<L: Ord>(labels: impl IntoIterator<Item = L>) -> (Vec<usize>, usize) {
    let mut numbers = BTreeMap::new();
    let number = |label| {
        let next = numbers.len();
        *numbers.entry(label).or_insert(next)
    };
    (labels.into_iter().map(number).collect(), numbers.len())
}
