//! Several sets taking turns in given proportions, with random access.
//!
//! The sets are halved again and again, and at each fork the turns are shared out as evenly as whole
//! numbers allow. So any stretch of turns has the proportions, to within a turn for each fork.

use std::ops::Range;

/// Which set each turn belongs to.
#[derive(Clone, Debug)]
pub struct Turns {
    /// For the fork whose upper half starts at each set, the lower half's share in units of 2⁻⁶³.
    shares: Vec<u64>,
}

impl Turns {
    /// The `weights` are finite and not negative, and one is positive.
    pub fn new(weights: &[f64]) -> Self {
        fn fork(weights: &[f64], scale: f64, shares: &mut [u64]) -> f64 {
            let middle = weights.len() / 2;
            if middle == 0 {
                return weights[0] / scale;
            }
            let lower = fork(&weights[..middle], scale, &mut shares[..middle]);
            let both = lower + fork(&weights[middle..], scale, &mut shares[middle..]);
            shares[middle] = (lower / both * (1_u64 << 63) as f64) as u64;
            both
        }
        let mut shares = vec![0; weights.len()];
        fork(weights, weights.iter().copied().fold(0.0, f64::max), &mut shares);
        Self { shares }
    }

    /// The set that has this `turn`.
    pub fn set_at(&self, mut turn: u64) -> usize {
        let mut sets = 0..self.shares.len();
        while sets.len() > 1 {
            let middle = sets.start + sets.len() / 2;
            let lower = self.lower(middle, turn);
            (sets, turn) = match self.lower(middle, turn + 1) > lower {
                true => (sets.start..middle, lower),
                false => (middle..sets.end, turn - lower),
            };
        }
        sets.start
    }

    /// How many of the first `turns` each set has.
    pub fn counts(&self, turns: u64) -> Vec<u64> {
        let mut counts = Vec::with_capacity(self.shares.len());
        self.count(0..self.shares.len(), turns, &mut counts);
        counts
    }

    fn count(&self, sets: Range<usize>, turns: u64, counts: &mut Vec<u64>) {
        if sets.len() == 1 {
            return counts.push(turns);
        }
        let middle = sets.start + sets.len() / 2;
        let lower = self.lower(middle, turns);
        self.count(sets.start..middle, lower, counts);
        self.count(middle..sets.end, turns - lower, counts);
    }

    /// How many of a fork's first `turns` go to its lower half.
    fn lower(&self, middle: usize, turns: u64) -> u64 {
        ((u128::from(turns) * u128::from(self.shares[middle]) + (1 << 62)) >> 63) as u64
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
        fn every_stretch_has_the_proportions(
            mut weights in prop::collection::vec(prop_oneof![Just(0.0), 0.01..9.0], 0..8),
            first in 0..1u64 << 62,
            length in 1..400u64,
        ) {
            weights.push(1.0);
            weights.rotate_left(first as usize % 2);
            let (turns, total) = (Turns::new(&weights), weights.iter().sum::<f64>());
            let (before, after) = (turns.counts(first), turns.counts(first + length));
            for (set, weight) in weights.iter().enumerate() {
                let count = (first..first + length).filter(|&turn| turns.set_at(turn) == set).count();
                prop_assert_eq!(count as u64, after[set] - before[set]);
                let slack = if *weight == 0.0 { 0.0 } else { 3.0 };
                prop_assert!((count as f64 - length as f64 * weight / total).abs() <= slack);
            }
        }
    }
}
