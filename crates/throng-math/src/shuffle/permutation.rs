//! A keyed permutation with random access, in constant memory.
//!
//! Up to 256 rows it is a Fisher–Yates shuffle, because a cipher on so few bits is far from
//! uniform. Beyond that it is a Feistel network on a grid of `2ᵏ × height` cells that just covers
//! the rows, after Black and Rogaway's "Ciphers with arbitrary finite domains". The rare result
//! past the last row is enciphered again until it is a row.

use super::{MAX_ROWS, Slot, below};
use crate::random::Key;

const TABLE: usize = 256;
/// Each of these changes both halves of an index.
const DOUBLE_ROUNDS: usize = 6;
/// How many indices pass through the rounds together, to fill the vector units.
const LANES: usize = 64;

/// One of the orders of `0..len`, chosen by a key.
#[derive(Clone, Debug)]
pub struct Permutation {
    len: u64,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    RowSlices(Vec<u8>),
    Cipher(Cipher),
}

impl Permutation {
    /// The order of `len` rows, at most [`MAX_ROWS`], that `key` gives.
    pub fn new(len: u64, key: Key) -> Self {
        assert!(len <= MAX_ROWS, "too many rows to permute");
        if len > TABLE as u64 {
            return Self { len, form: Form::Cipher(Cipher::new(len, key)) };
        }
        let mut table: Vec<u8> = (0..len).map(|row| row as u8).collect();
        for last in (1..len).rev() {
            table.swap(last as usize, below(last + 1, Slot::Swap.words(key, last)[0]) as usize);
        }
        Self { len, form: Form::RowSlices(table) }
    }

    /// The row at `position`, which must be below the length.
    pub fn get(&self, position: u64) -> u64 {
        assert!(position < self.len, "the position is past the end");
        match &self.form {
            Form::RowSlices(table) => table[position as usize].into(),
            Form::Cipher(cipher) => {
                let mut cell = cipher.encipher([position]);
                while cell[0] >= self.len {
                    cell = cipher.encipher(cell);
                }
                cell[0]
            }
        }
    }

    /// Writes the rows at positions `first..` to `rows`. They must all be below the length.
    pub fn fill(&self, first: u64, rows: &mut [u64]) {
        assert!(first + rows.len() as u64 <= self.len, "the positions run past the end");
        if let Form::Cipher(cipher) = &self.form {
            pulp::Arch::new().dispatch(Encipher { cipher, first, rows });
        } else {
            rows.fill(u64::MAX);
        }
        for (row, position) in rows.iter_mut().zip(first..) {
            if *row >= self.len {
                *row = self.get(position);
            }
        }
    }
}

#[derive(Clone, Debug)]
struct Cipher {
    /// The grid has `2^low_bits` columns. That is 4 to 32 bits.
    low_bits: u32,
    /// The number of its lines, at most 2³¹, so that the sum of two fits in 32 bits.
    height: u32,
    keys: [[u32; 4]; DOUBLE_ROUNDS],
}

impl Cipher {
    fn new(len: u64, key: Key) -> Self {
        let low_bits = ((len - 1).ilog2() + 1).div_ceil(2);
        let keys = std::array::from_fn(|round| {
            let [a, b] = Slot::Rounds.words(key, round as u64);
            [a as u32, (a >> 32) as u32, b as u32, (b >> 32) as u32]
        });
        Self { low_bits, height: len.div_ceil(1 << low_bits) as u32, keys }
    }

    #[inline(always)]
    fn encipher<const N: usize>(&self, mut cells: [u64; N]) -> [u64; N] {
        let (mask, spare) = (u32::MAX >> (32 - self.low_bits), 32 - self.low_bits);
        let (mut low, mut high) = ([0u32; N], [0u32; N]);
        for lane in 0..N {
            low[lane] = cells[lane] as u32 & mask;
            high[lane] = (cells[lane] >> self.low_bits) as u32;
        }
        // The halves are added to, not xored with, or only even permutations would come out.
        for [a, b, c, d] in self.keys {
            for lane in 0..N {
                let step = (u64::from(mix(low[lane], a, b)) * u64::from(self.height)) >> 32;
                let sum = high[lane] + step as u32;
                high[lane] = sum.min(sum.wrapping_sub(self.height));
                low[lane] = low[lane].wrapping_add(mix(high[lane], c, d) >> spare) & mask;
            }
        }
        for lane in 0..N {
            cells[lane] = u64::from(high[lane]) << self.low_bits | u64::from(low[lane]);
        }
        cells
    }
}

/// A keyed hash whose leading bits depend on every bit of `word`. The multipliers are Wellons's.
#[inline(always)]
fn mix(word: u32, first: u32, second: u32) -> u32 {
    let word = (word ^ first).wrapping_mul(0x21f0_aaad);
    (word ^ word >> 15).wrapping_add(second).wrapping_mul(0x735a_2d97)
}

/// One pass of the cipher over consecutive positions, compiled for the widest vectors present.
struct Encipher<'a> {
    cipher: &'a Cipher,
    first: u64,
    rows: &'a mut [u64],
}

impl pulp::WithSimd for Encipher<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        for (rows, first) in self.rows.chunks_mut(LANES).zip((self.first..).step_by(LANES)) {
            let mut cells = [0; LANES];
            for (lane, cell) in cells.iter_mut().enumerate() {
                *cell = first + lane.min(rows.len() - 1) as u64;
            }
            rows.copy_from_slice(&self.cipher.encipher(cells)[..rows.len()]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn order(len: u64, seed: u64) -> Vec<u64> {
        let mut rows = vec![0; len as usize];
        Permutation::new(len, Key::new(seed)).fill(0, &mut rows);
        rows
    }

    /// How many standard deviations χ² lies from its mean, if the counts should be equal.
    fn surprise(counts: &[u32]) -> f64 {
        let cells = counts.len() as f64;
        let mean = counts.iter().map(|&count| f64::from(count)).sum::<f64>() / cells;
        let chi2: f64 = counts.iter().map(|&count| (f64::from(count) - mean).powi(2) / mean).sum();
        (chi2 - (cells - 1.0)).abs() / (2.0 * (cells - 1.0)).sqrt()
    }

    #[test]
    fn vectors_agree_with_single_look_ups_at_any_size() {
        for len in [257, 1000, 1 << 32, (1 << 32) + 1, (1 << 62) + 1, MAX_ROWS - 1, MAX_ROWS] {
            let permutation = Permutation::new(len, Key::new(len));
            let mut rows = [0; 200];
            permutation.fill(len - 200, &mut rows);
            let single: Vec<_> = (len - 200..len).map(|at| permutation.get(at)).collect();
            assert_eq!(rows[..], single);
            assert!(rows.iter().all(|&row| row < len) && rows.iter().any(|&row| row < len / 2));
        }
    }

    #[test]
    fn any_two_positions_are_independent_on_the_smallest_grids() {
        // Neighbours, and cells of one column, are the pairs that too few rounds leave related.
        for (len, second) in [(257, 1), (257, 32), (512, 1), (512, 32), (1000, 64)] {
            let (mut firsts, mut gaps) = (vec![0; len as usize], vec![0; len as usize - 1]);
            for seed in 0..200_000 {
                let permutation = Permutation::new(len, Key::new(seed));
                let [a, b] = [0, second].map(|position| permutation.get(position));
                firsts[a as usize] += 1;
                gaps[((b + len - a) % len) as usize - 1] += 1;
            }
            assert!(surprise(&firsts) < 4.0 && surprise(&gaps) < 4.0, "{len} {second}");
        }
    }

    #[test]
    fn runs_of_five_come_in_every_pattern() {
        let mut patterns = HashMap::<_, u32>::new();
        for run in order(600_000, 1).chunks(5) {
            let mut ranks = [0, 1, 2, 3, 4];
            ranks.sort_by_key(|&at| run[at]);
            *patterns.entry(ranks).or_default() += 1;
        }
        assert_eq!(patterns.len(), 120);
        assert!(surprise(&patterns.into_values().collect::<Vec<_>>()) < 4.0);
    }

    #[test]
    fn odd_and_even_orders_are_equally_likely() {
        let mut parities = [0; 2];
        for seed in 0..2000 {
            let (mut rows, mut swaps) = (order(512, seed), 0);
            for at in 0..rows.len() {
                while rows[at] != at as u64 {
                    let home = rows[at] as usize;
                    rows.swap(at, home);
                    swaps += 1;
                }
            }
            parities[swaps % 2] += 1;
        }
        // Four standard deviations of 2,000 coin tosses.
        assert!((910..=1090).contains(&parities[0]), "{parities:?}");
    }
}
