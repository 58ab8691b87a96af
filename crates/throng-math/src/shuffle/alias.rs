//! Weighted draws in constant time, by Walker's alias method with Vose's construction.
//!
//! The table is built in integers, so no weight is lost in a long sum, and a weight of 0 is never
//! drawn.

use super::{Slot, below};
use crate::random::Key;

/// Draws rows, with replacement, in proportion to their weights.
#[derive(Clone, Debug)]
pub struct AliasTable {
    /// The mass that each cell holds.
    capacity: u64,
    /// For each row: how much of its cell is its own, and the row that fills the rest.
    cells: Vec<[u64; 2]>,
}

impl AliasTable {
    /// The table for finite weights that are not negative, or `None` if none is above 0.
    pub fn new(weights: &[f64]) -> Option<Self> {
        let (heaviest, &most) = weights.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
        if most <= 0.0 {
            return None;
        }
        let mass = |weight: f64| (weight / most * (1u64 << 63) as f64) as u64;
        let mut cells: Vec<_> = (0..).zip(weights).map(|(row, &of)| [mass(of), row]).collect();
        let (len, total) =
            (cells.len(), cells.iter().map(|cell| u128::from(cell[0])).sum::<u128>());
        let capacity = total.div_ceil(len as u128) as u64;
        // Less than one unit for each row, against 2⁶³, makes the masses fill the cells exactly.
        cells[heaviest][0] += (u128::from(capacity) * len as u128 - total) as u64;

        let mut donor = 0;
        let mut short: Vec<_> = (0..len).filter(|&row| cells[row][0] < capacity).collect();
        while let Some(row) = short.pop() {
            while cells[donor][0] <= capacity {
                donor += 1;
            }
            cells[row][1] = donor as u64;
            cells[donor][0] -= capacity - cells[row][0];
            if cells[donor][0] < capacity {
                short.push(donor);
            }
        }
        Some(Self { capacity, cells })
    }

    /// Writes draws `first..` of `key` to `rows`.
    pub fn fill(&self, key: Key, first: u64, rows: &mut [u64]) {
        for (row, draw) in rows.iter_mut().zip(first..) {
            let [pick, toss] = Slot::Draw.words(key, draw);
            let cell = below(self.cells.len() as u64, pick);
            let [own, alias] = self.cells[cell as usize];
            *row = if below(self.capacity, toss) < own { cell } else { alias };
        }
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
        fn the_cells_add_up_to_the_weights(
            weights in prop::collection::vec(prop_oneof![Just(0.0), Just(1.0), 0.0..50.0], 1..60),
            scale in prop_oneof![Just(1.0), Just(1e-300), Just(1e306)],
        ) {
            let scaled: Vec<f64> = weights.iter().map(|weight| weight * scale).collect();
            let total: f64 = weights.iter().sum();
            let table = AliasTable::new(&scaled);
            prop_assert_eq!(table.is_none(), total == 0.0);
            let Some(table) = table else { return Ok(()) };
            let mut masses = vec![0u128; weights.len()];
            for (row, &[own, alias]) in table.cells.iter().enumerate() {
                masses[row] += u128::from(own);
                masses[alias as usize] += u128::from(table.capacity - own);
            }
            for (mass, weight) in masses.into_iter().zip(&weights) {
                let chance = mass as f64 / table.capacity as f64 / weights.len() as f64;
                prop_assert!((chance - weight / total).abs() <= 1e-12 * weight / total);
            }
        }
    }
}
