//! Finding how wrong the sums are, from a few that are made directly.

use rayon::prelude::*;

use super::super::packed::GROUP;
use super::super::probe::Form;
use super::Problem;
use super::near::Near;
use super::scales::Scales;
use super::tree::{TARGETS, Tree};

/// A sum that is this many times smaller than its scale is too rare for a sample to be trusted with.
const RARE: f64 = 3.0;

/// The direct sums of up to one pack of targets, which are spread evenly over the tree.
pub(super) struct Audit {
    rows: Vec<usize>,
    /// Their entries are [`GROUP`] apart.
    exact: Vec<f64>,
    outputs: usize,
}

/// Root mean squares of errors.
pub(super) struct Findings {
    /// Relative to each target's own sum.
    pub own: f64,
    /// Relative to the scale that the walk went by.
    pub scaled: f64,
}

fn length(entries: impl Iterator<Item = f64> + Clone) -> f64 {
    let plain = entries.clone().map(|x| x * x).sum::<f64>();
    if plain.is_normal() { plain.sqrt() } else { entries.fold(0.0, f64::hypot) }
}

impl Audit {
    pub(super) fn new<E: Form>(problem: &Problem<'_>, trees: [&Tree<E>; 2]) -> Self {
        let (count, samples) = (trees[0].order.len(), trees[0].order.len().min(TARGETS));
        let rows: Vec<_> = (0..samples).map(|at| (2 * at + 1) * count / (2 * samples)).collect();
        let exact = Near::new(problem).exactly(trees, &rows);
        Self { outputs: exact.len() / GROUP, rows, exact }
    }

    /// The errors of the sorted `sums`. It lowers the `scales` that they show to be too high.
    ///
    /// A few targets whose sums nearly cancel can have most of the relative error, and a sample misses
    /// them. But their errors are like their neighbours', so the sizes of all sums tell what they add.
    pub(super) fn judge<E: Form>(&self, sums: &[E], scales: &mut Scales) -> Findings {
        // Below this the loops lose digits, or give 0.
        let least = match E::DOUBLE {
            true => f64::MIN_POSITIVE / f64::EPSILON,
            false => (f32::MIN_POSITIVE / f32::EPSILON).into(),
        };
        let mut squares = [0.0; 2];
        for (lane, &row) in self.rows.iter().enumerate() {
            let want = (0..self.outputs).map(|entry| self.exact[entry * GROUP + lane]);
            // Whoever asked for a sum that is not finite is told so, not that it is inaccurate.
            if want.clone().all(|x| E::narrow(x).into().is_finite()) {
                let got = sums[row * self.outputs..].iter();
                let error = length(want.clone().zip(got).map(|(want, &got)| got.into() - want));
                let (scale, size) = (scales.of_pack(row / TARGETS), length(want));
                squares[0] += (error / size.max(scale.floor).max(least)).powi(2);
                squares[1] += (error / scale.size.max(size / RARE).max(least)).powi(2);
            }
        }
        let excess = |(pack, sums): (usize, &[E])| {
            let scale = scales.of_pack(pack);
            let sizes =
                sums.chunks_exact(self.outputs).map(|sum| length(sum.iter().map(|&x| x.into())));
            let excesses = sizes
                .filter(|size| size.is_finite())
                .map(|size| scale.size / size.max(scale.floor).max(least));
            let rare = excesses.filter(|&excess| excess > RARE);
            rare.map(|excess| excess * excess).sum::<f64>() * self.outputs as f64
                / sums.len() as f64
        };
        let packs = sums.par_chunks(TARGETS * self.outputs).with_min_len(64);
        let excesses: Vec<f64> = packs.enumerate().map(excess).collect();
        let mean = excesses.iter().sum::<f64>() / excesses.len() as f64;
        scales.lower(excesses.into_iter().map(|excess| excess.sqrt().max(1.0)));
        let [own, scaled] = squares.map(|squares| (squares / self.rows.len() as f64).sqrt());
        Findings { own: own.hypot(scaled * mean.sqrt()), scaled }
    }
}
