//! Keys, and the sequential generator that a key hands out.

use std::convert::Infallible;

use super::philox;

/// What a block is used for. It fills the last counter word, so no two uses share a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stream {
    /// The leading 32 bits of the draws of samples and random tensors.
    Draws = 0,
    /// Their next 32 bits, for the draws that need more.
    DrawsLow = 1,
    /// [`Key::fold_in`].
    Fold = 2,
    /// [`Key::split`].
    Split = 3,
    /// [`Key::rng`].
    Sequence = 4,
    /// Shuffles and the sampling of rows.
    Rows = 5,
    /// The scrambles of Sobol points.
    Scrambles = 6,
    /// The key of the samples that an importance grid learns from.
    Learning = 7,
}

impl Stream {
    /// Block `[index, slot]` of this stream under `key`.
    #[inline]
    pub fn block(self, key: Key, index: u64, slot: u32) -> [u32; 4] {
        let counter = [index as u32, (index >> 32) as u32, slot, self as u32];
        philox(counter, [key.0 as u32, (key.0 >> 32) as u32])
    }

    /// The key of this stream under `key` that belongs to `index`.
    pub fn derive(self, key: Key, index: u64) -> Key {
        let [low, high, ..] = self.block(key, index, 0);
        Key(u64::from(high) << 32 | u64::from(low))
    }
}

/// The name of a random stream (Philox4x32-10).
///
/// A key holds no position: the same key gives the same numbers every time, on every backend and
/// in every release. For fresh numbers, derive a fresh key with [`split`](Self::split) or
/// [`fold_in`](Self::fold_in).
///
/// ```
/// # use throng_math::random::Key;
/// let [weights, noise] = Key::new(7).split();
/// assert_ne!(weights, noise);
/// assert_eq!(noise.fold_in(3), noise.fold_in(3));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    /// The key with this seed. Neighbouring seeds give unrelated streams.
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The seed that [`new`](Self::new) turns back into this key.
    pub const fn seed(self) -> u64 {
        self.0
    }

    /// `N` keys, independent of each other and of this one. The first ones do not depend on `N`.
    pub fn split<const N: usize>(self) -> [Self; N] {
        std::array::from_fn(|index| Stream::Split.derive(self, index as u64))
    }

    /// An independent key for each value of `data`, such as a step or a rank.
    #[must_use]
    pub fn fold_in(self, data: u64) -> Self {
        Stream::Fold.derive(self, data)
    }

    /// A sequential generator for use with `rand` and `rand_distr`.
    pub fn rng(self) -> KeyRng {
        KeyRng { key: self, blocks: 0, block: [0; 4], used: 4 }
    }
}

/// The generator of [`Key::rng`]. It implements `rand::Rng`.
#[derive(Clone, Debug)]
pub struct KeyRng {
    key: Key,
    blocks: u64,
    block: [u32; 4],
    used: usize,
}

impl rand::TryRng for KeyRng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        if self.used == 4 {
            self.block = Stream::Sequence.block(self.key, self.blocks, 0);
            self.blocks = self.blocks.wrapping_add(1);
            self.used = 0;
        }
        self.used += 1;
        Ok(self.block[self.used - 1])
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from(self.try_next_u32()?) | u64::from(self.try_next_u32()?) << 32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(4) {
            chunk.copy_from_slice(&self.try_next_u32()?.to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}
