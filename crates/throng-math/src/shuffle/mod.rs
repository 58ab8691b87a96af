//! Keyed orders of rows. Each is a pure function of its key, the same in every release.

mod alias;
mod blocks;
mod groups;
mod permutation;
mod turns;

pub use alias::AliasTable;
pub use blocks::BlockShuffle;
pub use groups::GroupShuffle;
pub use permutation::Permutation;
pub use turns::Turns;

use crate::random::{Key, Stream};

/// The most rows that an order can have.
pub const MAX_ROWS: u64 = 1 << 63;

/// What a block of [`Stream::Rows`] is used for, so that no two uses share one.
#[derive(Clone, Copy)]
enum Slot {
    Epoch = 0,
    Rounds = 1,
    Swap = 2,
    Draw = 3,
    Window = 4,
    ShortBlock = 5,
    Split = 6,
    Group = 7,
    Set = 8,
    Map = 9,
    Lengths = 10,
}

impl Slot {
    fn words(self, key: Key, index: u64) -> [u64; 2] {
        let [a, b, c, d] = Stream::Rows.block(key, index, self as u32).map(u64::from);
        [b << 32 | a, d << 32 | c]
    }

    fn key(self, key: Key, index: u64) -> Key {
        Key::new(self.words(key, index)[0])
    }
}

/// The key that orders the rows in `epoch`.
pub fn epoch_key(key: Key, epoch: u64) -> Key {
    Slot::Epoch.key(key, epoch)
}

/// The key that splits the rows of `class`, unrelated to that of any epoch.
pub fn split_key(key: Key, class: u64) -> Key {
    Slot::Split.key(key, class)
}

/// The key that orders one `set` of a mixture.
pub fn set_key(key: Key, set: u64) -> Key {
    Slot::Set.key(key, set)
}

/// The key of the maps over the rows of `epoch`.
pub fn map_key(key: Key, epoch: u64) -> Key {
    Slot::Map.key(key, epoch)
}

/// The key that orders the batches of a `stretch` of `epoch` once they are sorted by length.
pub fn lengths_key(key: Key, epoch: u64, stretch: u64) -> Key {
    Slot::Lengths.key(epoch_key(key, epoch), stretch)
}

/// Scales a random word to `0..bound`.
fn below(bound: u64, word: u64) -> u64 {
    ((u128::from(word) * u128::from(bound)) >> 64) as u64
}
