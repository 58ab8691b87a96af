//! Sobol's points in Gray-code order, with Matoušek's linear scramble and a digital shift.
//!
//! A coordinate is the exclusive or of one word for each set bit of the point's index. So it is
//! also that of a few words, each looked up by a group of bits.

use std::sync::{Arc, LazyLock};

use super::recipe;
use crate::lanes::{Element, Pack, Register};
use crate::program::Draw;
use crate::random::{Key, Stream};
use crate::real::Real;

/// For each dimension, the word of each bit of a point's Gray code.
static DIRECTIONS: LazyLock<Vec<[u32; 32]>> = LazyLock::new(|| {
    let lines = include_str!("sobol-directions.txt").lines().filter(|line| !line.starts_with('#'));
    let numbers = |line: &str| -> Vec<u32> {
        line.split(' ').map(|number| number.parse().expect("the file holds numbers")).collect()
    };
    let first = std::array::from_fn(|bit| 1 << (31 - bit));
    [first]
        .into_iter()
        .chain(lines.map(numbers).map(|line| directions(line[0], &line[1..])))
        .collect()
});

/// Continues the `first` direction numbers by the recurrence of a primitive `polynomial`.
fn directions(polynomial: u32, first: &[u32]) -> [u32; 32] {
    let (degree, mut words) = (first.len(), [0; 32]);
    for bit in 0..32 {
        words[bit] = match first.get(bit) {
            Some(number) => number << (31 - bit),
            None => (1..=degree)
                .filter(|back| polynomial >> (degree - back) & 1 == 1)
                .fold(words[bit - degree] >> degree, |word, back| word ^ words[bit - back]),
        };
    }
    words
}

/// The words of one scramble.
#[derive(Clone, Debug)]
pub struct Sobol {
    /// `[dimension][high or low word][LENGTH]`.
    words: Arc<[u32]>,
    /// The [`significand`] of each word of the head and of the lowest group: `[dimension][LOWEST]`.
    significands: Arc<[u64]>,
}

/// The 53rd digit of a uniform number in f64. It is kept at 0, so that the others fit a significand.
const LAST_DIGIT: u64 = 1 << 6;

/// The digits that a uniform number in f64 takes from these words.
#[inline(always)]
fn significand(high: u32, low: u32) -> u64 {
    u64::from(high >> 5) << 25 | u64::from(low >> 7)
}

impl Sobol {
    /// The most dimensions.
    pub const DIMENSIONS: usize = 1024;
    /// A table starts with the words of the two lowest bits of an index, which hold the shift too.
    pub const HEAD: usize = 4;
    /// Then it has those of this many groups of bits.
    pub const GROUPS: usize = 5;
    /// The bits in a group.
    pub const BITS: usize = 6;
    /// The words in a table.
    pub const LENGTH: usize = Self::HEAD + (Self::GROUPS << Self::BITS);
    /// The words up to the end of the lowest group.
    const LOWEST: usize = Self::HEAD + (1 << Self::BITS);

    /// The points in this many dimensions, under one of the scrambles of a key, or else as they are.
    pub fn new(dimensions: usize, scramble: Option<(Key, u32)>) -> Self {
        let (mut words, mut significands) =
            (Vec::with_capacity(2 * Self::LENGTH * dimensions), Vec::new());
        for (dimension, directions) in DIRECTIONS[..dimensions].iter().enumerate() {
            let random = |slot: u32| {
                scramble.map_or(0, |(key, index)| {
                    let block = Stream::Scrambles.block(
                        key,
                        u64::from(index) << 32 | dimension as u64,
                        slot,
                    );
                    u64::from(block[0]) << 32 | u64::from(block[1])
                })
            };
            // Each digit flips a random choice of the digits after it.
            let columns: [u64; 32] =
                std::array::from_fn(|digit| (1 << 63 | random(digit as u32)) >> digit);
            let scrambled = directions.map(|word| {
                (0..32)
                    .filter(|digit| word << digit >> 31 == 1)
                    .fold(0, |all, digit| all ^ columns[digit])
            });
            // Bit b of an index is in the bits b and b − 1 of its Gray code.
            let of_bit = |bit: usize| {
                scrambled[bit] ^ bit.checked_sub(1).map_or(0, |below| scrambled[below])
            };
            let mut table = Vec::with_capacity(Self::LENGTH);
            let groups = (0..Self::GROUPS).map(|group| (0, 2 + group * Self::BITS, Self::BITS));
            for (start, lowest, bits) in [(random(32), 0, 2)].into_iter().chain(groups) {
                let first = table.len();
                table.push(start);
                for bit in 0..bits {
                    (0..1 << bit)
                        .for_each(|at| table.push(table[first + at] ^ of_bit(lowest + bit)));
                }
            }
            for shift in [32, 0] {
                words.extend(table.iter().map(|word| ((word & !LAST_DIGIT) >> shift) as u32));
            }
            let lowest = &table[..Self::LOWEST];
            significands
                .extend(lowest.iter().map(|&word| significand((word >> 32) as u32, word as u32)));
        }
        Self { words: words.into(), significands: significands.into() }
    }

    /// All the tables.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The table of one part of the draws in `slot`.
    #[inline(always)]
    pub fn table(&self, slot: u32, stream: Stream) -> &[u32] {
        &self.words[(2 * slot as usize + stream as usize) * Self::LENGTH..][..Self::LENGTH]
    }

    /// The place in a table of the word for one `group` of the bits of `block`, a quarter of an index.
    #[inline(always)]
    pub fn place(block: u32, group: usize) -> usize {
        Self::HEAD
            + (group << Self::BITS)
            + (block as usize >> (group * Self::BITS) & ((1 << Self::BITS) - 1))
    }

    /// The draws in `slot` of the points from `4 * first` on, laid out as Philox's are.
    #[inline(never)]
    pub(super) fn draws<S: Register>(&self, first: u32, slot: u32, draw: Draw) -> [S; 4] {
        S::vectorize(
            #[inline(always)]
            || match draw {
                Draw::Uniform => numbers(&self.words_of(first, S::LANES, slot), 0, Draw::Uniform).0,
                Draw::Tail => numbers(&self.words_of(first, S::LANES, slot), 0, Draw::Tail).0,
            },
        )
    }

    /// Fills `to`, which is whole packs, with the same for uniform draws.
    #[inline(never)]
    pub(crate) fn fill<S: Register>(&self, mut first: u32, slot: u32, mut to: &mut [S::Element]) {
        S::vectorize(
            #[inline(always)]
            || {
                while !to.is_empty() {
                    // These blocks differ only in the lowest group of bits.
                    let count =
                        (to.len() / 4).min((1 << Self::BITS) - first as usize % (1 << Self::BITS));
                    let part =
                        to.split_off_mut(..4 * count).expect("it is no longer than the rest");
                    if S::Element::DOUBLE {
                        self.doubles::<S>(first, slot, part);
                    } else {
                        let words = self.words_of(first, count, slot);
                        for (index, pack) in part.chunks_exact_mut(4 * S::LANES).enumerate() {
                            numbers::<S>(&words, index * S::LANES, Draw::Uniform).store(pack);
                        }
                    }
                    first += count as u32;
                }
            },
        );
    }

    /// The same in f64 for blocks that share their higher groups of bits, in a third of the operations:
    /// their digits are the significand of a number from 1 to 2.
    #[inline(always)]
    fn doubles<S: Register>(&self, first: u32, slot: u32, to: &mut [S::Element]) {
        let (high, low) = (self.table(slot, Stream::Draws), self.table(slot, Stream::DrawsLow));
        let shared = 1f64.to_bits() | significand(higher(high, first), higher(low, first));
        let table = &self.significands[slot as usize * Self::LOWEST..][..Self::LOWEST];
        let heads = [shared ^ table[0], shared ^ table[1], shared ^ table[2], shared ^ table[3]];
        let blocks = table[Self::place(first, 0)..].chunks_exact(S::LANES);
        for (blocks, pack) in blocks.zip(to.chunks_exact_mut(4 * S::LANES)) {
            let mut lanes = [S::Element::default(); 64];
            for register in 0..4 {
                for lane in 0..S::LANES {
                    lanes[register * S::LANES + lane] =
                        Element::narrow(f64::from_bits(heads[register] ^ blocks[lane]));
                }
            }
            (Pack::<S, 4>::load(&lanes) - 1.0).store(pack);
        }
    }

    /// The words in `slot` of this many blocks from `first` on, which share their higher groups of bits.
    #[inline(always)]
    fn words_of(&self, first: u32, count: usize, slot: u32) -> [Words<'_>; 2] {
        let mut both: [Words<'_>; 2] = [([0; 4], &[]); 2];
        for (words, stream) in both.iter_mut().zip([Stream::Draws, Stream::DrawsLow]) {
            let table = self.table(slot, stream);
            let high = higher(table, first);
            let heads = [high ^ table[0], high ^ table[1], high ^ table[2], high ^ table[3]];
            *words = (heads, &table[Self::place(first, 0)..][..count]);
        }
        both
    }
}

/// The word in `table` for all groups of the bits of `block` but the lowest.
#[inline(always)]
fn higher(table: &[u32], block: u32) -> u32 {
    let mut word = 0;
    for group in 1..Sobol::GROUPS {
        word ^= table[Sobol::place(block, group)];
    }
    word
}

/// A word for each point of a block and one for each block, whose exclusive or is a point's.
type Words<'a> = ([u32; 4], &'a [u32]);

/// The draws of the pack that starts `at` this block, from its high and its low `words`.
#[inline(always)]
fn numbers<S: Register>(words: &[Words<'_>; 2], at: usize, draw: Draw) -> Pack<S, 4> {
    let mut value = Pack::literal(0.0);
    for (part, (heads, blocks)) in recipe(draw, S::Element::DOUBLE).iter().zip(words) {
        let (blocks, mut lanes) = (&blocks[at..][..S::LANES], [S::Element::default(); 64]);
        for register in 0..4 {
            for lane in 0..S::LANES {
                let word = (heads[register] ^ blocks[lane]) >> part.shift;
                lanes[register * S::LANES + lane] = Element::narrow((word as i32).into());
            }
        }
        let term = Pack::<S, 4>::load(&lanes);
        value =
            if part.offset == 0.0 { term } else { term + part.offset }.mul_add(part.scale, value);
    }
    value
}
