//! Numbers of any stored type, in memory of their own.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};

use super::Scalar;

/// Numbers held as integers of their own size, so that they are aligned for their type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Words {
    One(Vec<u8>),
    Two(Vec<u16>),
    Four(Vec<u32>),
    Eight(Vec<u64>),
}

impl Words {
    /// This many zeros.
    pub fn zeros(scalar: Scalar, count: usize) -> Self {
        Self::filled(&[0; 8][..scalar.size()], count)
    }

    /// This many copies of the number in `bytes`.
    pub fn filled(bytes: &[u8], count: usize) -> Self {
        match bytes.len() {
            1 => Self::One(vec![bytes[0]; count]),
            2 => Self::Two(vec![pod_read_unaligned(bytes); count]),
            4 => Self::Four(vec![pod_read_unaligned(bytes); count]),
            _ => Self::Eight(vec![pod_read_unaligned(bytes); count]),
        }
    }

    /// The numbers, as bytes.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::One(words) => words,
            Self::Two(words) => cast_slice(words),
            Self::Four(words) => cast_slice(words),
            Self::Eight(words) => cast_slice(words),
        }
    }

    /// The same, to write to.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::One(words) => words,
            Self::Two(words) => cast_slice_mut(words),
            Self::Four(words) => cast_slice_mut(words),
            Self::Eight(words) => cast_slice_mut(words),
        }
    }

    /// Copies the rows of `from`, bytes `[outer, places, run]`, to their `places` in `[outer, rows, run]`.
    pub fn scatter(&mut self, from: &[u8], places: &[usize], rows: usize, run: usize) {
        fn copy<const RUN: usize>(from: &[u8], to: &mut [u8], places: &[usize], run: usize) {
            // A constant length turns the call to `memcpy` into a move or two.
            let run = if RUN == 0 { run } else { RUN };
            for (row, place) in from.chunks_exact(run).zip(places) {
                to[place * run..][..run].copy_from_slice(row);
            }
        }
        let copy = match run {
            _ if from.is_empty() => return,
            4 => copy::<4>,
            8 => copy::<8>,
            16 => copy::<16>,
            32 => copy::<32>,
            64 => copy::<64>,
            _ => copy::<0>,
        };
        let planes = from
            .chunks_exact(places.len() * run)
            .zip(self.bytes_mut().chunks_exact_mut(rows * run));
        planes.for_each(|(from, to)| copy(from, to, places, run));
    }
}
