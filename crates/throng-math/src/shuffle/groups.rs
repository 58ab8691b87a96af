//! A shuffle of storage that is read in whole groups of rows, which may differ in length.
//!
//! The groups are shuffled, and a window slides over them one group at a time. Each stop of the
//! window is a stage: it takes a part of each group in the window, and shuffles those rows together.
//! So a group is needed for one unbroken stretch, and new ones are needed at a steady rate.

use std::ops::Range;

use super::{Permutation, Slot, below};
use crate::random::Key;

/// An order of all rows that stays within one window of groups at a time.
#[derive(Clone, Debug)]
pub struct GroupShuffle {
    key: Key,
    /// In the order in which the window reaches them.
    groups: Vec<Group>,
    window: usize,
    /// The first position of each stage, and then the number of rows.
    stages: Vec<u64>,
}

/// Row `k` of a group's own order is `(k × stride + shift) mod len`, so that any run of that order
/// is spread evenly over the group.
#[derive(Clone, Copy, Debug)]
struct Group {
    first: u64,
    len: u64,
    stride: u64,
    shift: u64,
    /// `stride / len` in units of 2⁻⁶⁴, which takes the place of a division (Shoup's method).
    ratio: u64,
}

impl Group {
    fn new(rows: Range<u64>, word: u64) -> Self {
        const GOLDEN_FRACTION: u64 = 0x9e37_79b9_7f4a_7c15;
        let len = rows.end - rows.start;
        let coprime = |&stride: &u64| {
            let (mut a, mut b) = (stride, len);
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let stride = (below(len, GOLDEN_FRACTION)..).find(coprime).expect("len + 1 is coprime");
        let ratio = ((u128::from(stride) << 64) / u128::from(len)) as u64;
        Self { first: rows.start, len, stride, shift: below(len, word), ratio }
    }

    fn row(&self, k: u64) -> u64 {
        // The quotient is at most 1 too small, and twice the length fits, as it is at most 2⁶³.
        let reduced = |cell: u64| cell.min(cell.wrapping_sub(self.len));
        let whole = below(k, self.ratio).wrapping_mul(self.len);
        self.first + reduced(reduced(k.wrapping_mul(self.stride).wrapping_sub(whole)) + self.shift)
    }
}

impl GroupShuffle {
    /// `edges` rise strictly from 0 to the number of rows, and `window` is not 0.
    pub fn new(edges: &[u64], window: u64, key: Key) -> Self {
        let count = edges.len() as u64 - 1;
        let order = Permutation::new(count, key);
        let group = |place: u64| {
            let at = order.get(place) as usize;
            Group::new(edges[at]..edges[at + 1], Slot::Group.words(key, place)[0])
        };
        let (groups, window) = ((0..count).map(group).collect(), window.min(count) as usize);
        let mut this = Self { key, groups, window, stages: vec![0] };
        for stage in 0..=count as usize - window {
            let rows: u64 = this.parts(stage).map(|(_, part)| part.end - part.start).sum();
            this.stages.push(this.stages[stage] + rows);
        }
        this
    }

    /// Writes the rows at positions `first..` to `rows`. They must all be below the length.
    pub fn fill(&self, mut first: u64, mut rows: &mut [u64]) {
        while !rows.is_empty() {
            let stage = self.stage_at(first);
            let (start, end) = (self.stages[stage], self.stages[stage + 1]);
            let (now, rest) = rows.split_at_mut((end - first).min(rows.len() as u64) as usize);
            Permutation::new(end - start, Slot::Window.key(self.key, stage as u64))
                .fill(first - start, now);

            // Each group, and what turns a place in the stage into one in the group's own order.
            let (mut ends, mut parts, mut total) = (Vec::new(), Vec::new(), 0);
            for (group, part) in self.parts(stage) {
                parts.push((*group, part.start.wrapping_sub(total)));
                total += part.end - part.start;
                ends.push(total);
            }
            for row in now.iter_mut() {
                let (group, offset) = &parts[ends.partition_point(|end| end <= row)];
                *row = group.row(row.wrapping_add(*offset));
            }
            first += now.len() as u64;
            rows = rest;
        }
    }

    /// The groups that `positions`, of which there is at least one, may lie in, and then up to
    /// `ahead` of those that are needed next.
    pub fn needed(&self, positions: Range<u64>, ahead: usize) -> impl Iterator<Item = Range<u64>> {
        let end = self.stage_at(positions.end - 1) + self.window + ahead;
        let groups = &self.groups[self.stage_at(positions.start)..end.min(self.groups.len())];
        groups.iter().map(|group| group.first..group.first + group.len)
    }

    fn stage_at(&self, position: u64) -> usize {
        self.stages.partition_point(|&start| start <= position) - 1
    }

    /// The groups of a stage, and the run of each one's order that it takes. The first and the last
    /// stage also take what stages before and after them would have.
    fn parts(&self, stage: usize) -> impl Iterator<Item = (&Group, Range<u64>)> {
        let (window, is_last) = (self.window, stage + self.window == self.groups.len());
        self.groups[stage..][..window].iter().enumerate().map(move |(place, group)| {
            let edge =
                |slice: usize| (u128::from(group.len) * slice as u128 / window as u128) as u64;
            let start = if stage == 0 { 0 } else { edge(window - 1 - place) };
            (group, start..if is_last { group.len } else { edge(window - place) })
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn rows_are_the_remainders_at_any_length(bits in 0..=63u32, words: [u64; 3]) {
            let most = 1 << bits;
            for len in [most, 1 + words[0] % most] {
                let group = Group::new(0..len, words[1]);
                for k in [0, words[2] % len, len - 1] {
                    let cell = u128::from(k) * u128::from(group.stride) + u128::from(group.shift);
                    prop_assert_eq!(u128::from(group.row(k)), cell % u128::from(len));
                }
            }
        }

        #[test]
        fn each_row_comes_once_from_a_group_that_is_needed_once(
            lengths in prop::collection::vec(1..300u64, 1..12),
            window in 1..14u64,
            step in 1..50usize,
            seed: u64,
        ) {
            let mut edges = vec![0];
            lengths.iter().for_each(|len| edges.push(edges[edges.len() - 1] + len));
            let (shuffle, len) = (GroupShuffle::new(&edges, window, Key::new(seed)), edges[lengths.len()]);
            let mut rows = vec![0; len as usize];
            rows.chunks_mut(step).zip((0..).step_by(step)).for_each(|(part, first)| shuffle.fill(first, part));

            let (mut held, mut loads) = (Vec::new(), 0);
            for (position, row) in (0..).zip(&rows) {
                let needed: Vec<_> = shuffle.needed(position..position + 1, 0).collect();
                prop_assert!(needed.len() as u64 <= window && needed.iter().any(|group| group.contains(row)));
                loads += needed.iter().filter(|group| !held.contains(*group)).count();
                held = needed;
            }
            prop_assert_eq!(loads, lengths.len());
            rows.sort_unstable();
            prop_assert!(rows.into_iter().eq(0..len));
        }
    }
}
