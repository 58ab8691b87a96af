//! A shuffle that reads storage in long runs.
//!
//! The rows are cut into blocks, the blocks are shuffled and dealt into windows, and the rows of
//! each window are shuffled together.

use std::ops::Range;

use super::{Permutation, Slot, below};
use crate::random::Key;

/// An order of `0..len` that stays within one window of blocks at a time.
#[derive(Clone, Debug)]
pub struct BlockShuffle {
    key: Key,
    block: u64,
    /// The order of the whole blocks, and their number.
    order: Permutation,
    whole: u64,
    /// The rows left over make a short block, which goes in at a random place among the others.
    short: u64,
    short_place: u64,
    windows: u64,
}

impl BlockShuffle {
    /// Blocks of `block` rows, in windows of at most `window` blocks. Neither may be 0.
    pub fn new(len: u64, block: u64, window: u64, key: Key) -> Self {
        let (whole, short) = (len / block, len % block);
        let place = below(whole + 1, Slot::ShortBlock.words(key, 0)[0]);
        Self {
            key,
            block,
            order: Permutation::new(whole, key),
            whole,
            short,
            short_place: if short == 0 { whole } else { place },
            windows: len.div_ceil(block).div_ceil(window),
        }
    }

    /// Writes the rows at positions `first..` to `rows`. They must all be below the length.
    pub fn fill(&self, mut first: u64, mut rows: &mut [u64]) {
        while !rows.is_empty() {
            let window = self.window_at(first);
            let places = self.places(window);
            let (start, end) = (self.start_of(places.start), self.start_of(places.end));
            let (part, rest) = rows.split_at_mut((end - first).min(rows.len() as u64) as usize);
            Permutation::new(end - start, Slot::Window.key(self.key, window))
                .fill(first - start, part);

            // Looking a block up is slow, so that is done once for each unless rows are fewer.
            let few = places.end - places.start <= part.len() as u64;
            let known = few.then(|| places.clone().map(|at| self.rows_at(at).start).collect());
            let known: Option<Vec<u64>> = known;
            for row in part.iter_mut() {
                let place = self.place_at(start + *row);
                let block = match &known {
                    Some(known) => known[(place - places.start) as usize],
                    None => self.rows_at(place).start,
                };
                *row = block + (start + *row - self.start_of(place));
            }
            first += part.len() as u64;
            rows = rest;
        }
    }

    /// The blocks of each window that begins within `positions`.
    ///
    /// If `resuming`, so are those of the window that `positions` begins in the middle of.
    pub fn blocks_ahead(
        &self,
        positions: Range<u64>,
        resuming: bool,
    ) -> impl Iterator<Item = Range<u64>> {
        let windows = self.window_at(positions.start)..=self.window_at(positions.end - 1);
        windows
            .map(|window| self.places(window))
            .filter(move |places| resuming || self.start_of(places.start) >= positions.start)
            .flatten()
            .map(|place| self.rows_at(place))
    }

    fn blocks(&self) -> u128 {
        u128::from(self.whole) + u128::from(self.short > 0)
    }

    /// The places of a window's blocks. Windows differ by at most one block, so that the last is
    /// mixed as well as the rest.
    fn places(&self, window: u64) -> Range<u64> {
        let edge = |window| (u128::from(window) * self.blocks()).div_ceil(self.windows.into());
        edge(window) as u64..edge(window + 1) as u64
    }

    fn window_at(&self, position: u64) -> u64 {
        (u128::from(self.place_at(position)) * u128::from(self.windows) / self.blocks()) as u64
    }

    /// How many rows lie in the blocks before `place`.
    fn start_of(&self, place: u64) -> u64 {
        if place > self.short_place {
            (place - 1) * self.block + self.short
        } else {
            place * self.block
        }
    }

    fn place_at(&self, position: u64) -> u64 {
        if position >= self.short_place * self.block + self.short {
            (position - self.short) / self.block + 1
        } else {
            position / self.block
        }
    }

    fn rows_at(&self, place: u64) -> Range<u64> {
        let (block, len) = if place == self.short_place {
            (self.whole, self.short)
        } else {
            (self.order.get(place - u64::from(place > self.short_place)), self.block)
        };
        block * self.block..block * self.block + len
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
        fn each_row_comes_once_and_is_announced_first(
            len in 1..900u64,
            block in 1..70u64,
            window in 1..9u64,
            step in 1..50usize,
            seed: u64,
        ) {
            let shuffle = BlockShuffle::new(len, block, window, Key::new(seed));
            let (mut rows, mut announced) = (vec![0; len as usize], Vec::new());
            for (part, first) in rows.chunks_mut(step).zip((0..).step_by(step)) {
                shuffle.fill(first, part);
                let end = first + part.len() as u64;
                announced.extend(shuffle.blocks_ahead(first..end, false).flatten());
                prop_assert!(part.iter().all(|row| announced.contains(row)));
                prop_assert!(announced.len() as u64 <= end + window * block);
            }
            let mut at_once = vec![0; len as usize];
            shuffle.fill(0, &mut at_once);
            prop_assert_eq!(&rows, &at_once);
            rows.sort_unstable();
            prop_assert!(rows.into_iter().eq(0..len) && announced.len() as u64 == len);
        }
    }
}
