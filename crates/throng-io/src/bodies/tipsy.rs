//! Reads Tipsy's binary snapshots, in either byte order and with single or double precision.

use super::{MAX_BODIES, Table, columns};

/// Each family's name, how many numbers follow its velocity, and which of them is the softening.
/// For gas that is the smoothing length, which Gasoline and ChaNGa use as the softening.
const FAMILIES: [(&str, usize, usize); 3] = [("gas", 5, 2), ("dark", 2, 0), ("star", 4, 2)];

pub(super) struct Header {
    big_endian: bool,
    /// The bodies of each family.
    counts: [u64; 3],
}

impl Header {
    /// The header of `bytes`, if they start with a time, a total, a dimension and three counts
    /// that add up to that total.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let words = bytes.get(8..28)?.as_chunks().0;
        [true, false].into_iter().find_map(|big_endian| {
            let from = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let [total, dimension, gas, dark, star] =
                std::array::from_fn(|at| u64::from(from(words[at])));
            ((2..=3).contains(&dimension) && total > 0 && total == gas + dark + star)
                .then_some(Self { big_endian, counts: [gas, dark, star] })
        })
    }

    /// The bytes of all bodies, if each coordinate of a position and of a velocity takes `sizes`.
    fn length(&self, sizes: [usize; 2]) -> u64 {
        let record = |extras: usize| (4 + 3 * (sizes[0] + sizes[1]) + 4 * extras) as u64;
        FAMILIES.iter().zip(self.counts).map(|(family, count)| count * record(family.1)).sum()
    }

    pub fn read(&self, bytes: &[u8]) -> Result<Table, String> {
        let total: u64 = self.counts.iter().sum();
        if total > MAX_BODIES as u64 {
            return Err(columns::too_many());
        }
        // Only the file's length tells the precision, and whether the header is padded.
        let mut layouts =
            [[4, 4], [8, 4], [8, 8]].into_iter().flat_map(|sizes| [(32, sizes), (28, sizes)]);
        let fits =
            |&(start, sizes): &(usize, _)| start as u64 + self.length(sizes) == bytes.len() as u64;
        let (start, sizes) = layouts.find(fits).ok_or_else(|| {
            format!(
                "the Tipsy file is cut short or damaged: its {total} bodies take {} bytes, but it has {}",
                32 + self.length([4, 4]),
                bytes.len()
            )
        })?;
        let mut rest = &bytes[start..];
        let mut next = |size: usize| {
            let number;
            (number, rest) = rest.split_at(size);
            let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
            let bits = if self.big_endian {
                number.iter().fold(0, push)
            } else {
                number.iter().rfold(0, push)
            };
            if size == 8 { f64::from_bits(bits) } else { f64::from(f32::from_bits(bits as u32)) }
        };
        let mut table = Table { dimension: 3, ..Table::default() };
        let (mut softenings, mut species) = (Vec::new(), Vec::new());
        let mixed = !self.counts.contains(&total);
        for ((family, extras, softening), count) in FAMILIES.into_iter().zip(self.counts) {
            for _ in 0..count {
                table.masses.push(next(4));
                table.positions.extend([sizes[0]; 3].map(&mut next));
                table.velocities.extend([sizes[1]; 3].map(&mut next));
                let rest = (0..extras).map(|at| (at, next(4)));
                softenings.extend(rest.filter(|(at, _)| *at == softening).map(|(_, value)| value));
                species.extend(mixed.then(|| family.to_owned()));
            }
        }
        table.species = mixed.then_some(species);
        if softenings.iter().any(|&softening| softening != 0.0) {
            table.softenings = Some(softenings);
            table.notices.push("each body's Tipsy softening is used as a Plummer length".into());
        }
        if self.counts[0] > 0 {
            table.notices.push(format!(
                "{} gas particles are read as bodies, without pressure",
                self.counts[0]
            ));
        }
        table.checked()
    }
}
