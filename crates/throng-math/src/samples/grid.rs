//! The importance grid of Lepage's VEGAS: along each axis, bins that are drawn equally often, and
//! are narrow where the integrand is large.

use crate::real::Real;
use crate::rows::Row;

/// The bins of an axis. A power of two, so that a uniform number splits exactly into a bin and a rest.
const BINS: usize = 512;
/// This share of the bins is spread evenly, so that no region that the grid has not seen is starved.
const EVEN_SHARE: f64 = 0.004;

/// The edges of the bins of each axis, from 0 to 1.
#[derive(Clone, Debug)]
pub struct Grid(Vec<Vec<f64>>);

impl Grid {
    /// Even bins along this many axes.
    pub fn even(dimension: usize) -> Self {
        Self(vec![(0..=BINS).map(|edge| edge as f64 / BINS as f64).collect(); dimension])
    }

    /// The tables that `map` reads: each bin's start, and its width.
    pub fn tables(&self) -> [Vec<f64>; 2] {
        let bins = || self.0.iter().flat_map(|edges| edges.windows(2));
        [bins().map(|bin| bin[0]).collect(), bins().map(|bin| bin[1] - bin[0]).collect()]
    }

    /// Where the uniform number `u` lands along `axis`, the stretch there, and its bin.
    #[inline(always)]
    pub(super) fn map<R: Real>(row: &impl Row<R>, axis: usize, u: R, double: bool) -> (R, R, R) {
        let position = u * R::literal(BINS as f64);
        let bin = position.floor();
        let index = bin + R::literal((axis * BINS) as f64);
        let (start, width) = (row.entry(0, index), row.entry(1, index));
        let below_one = 1.0 - if double { f64::EPSILON } else { f32::EPSILON.into() } / 2.0;
        let mapped = super::open((position - bin).mul_add(width, start), double);
        (mapped.clamp_max(R::literal(below_one)), width * R::literal(BINS as f64), bin)
    }

    /// Moves the edges by `samples`, each a weighted value and then its bin along every axis.
    /// `damping`, from 0 to 1, is how much of the way they go.
    pub fn refine(&mut self, samples: &[f64], damping: f64) {
        let rows = samples.chunks_exact(self.0.len() + 1);
        let largest = rows.clone().fold(0.0, |largest: f64, row| largest.max(row[0].abs()));
        if largest == 0.0 {
            return;
        }
        let mut sums = vec![[[0.0; 2]; BINS]; self.0.len()];
        for row in rows {
            let square = (row[0] / largest).powi(2);
            for (sums, &bin) in sums.iter_mut().zip(&row[1..]) {
                let [squares, count] = &mut sums[bin as usize % BINS];
                (*squares, *count) = (*squares + square, *count + 1.0);
            }
        }
        for (edges, sums) in self.0.iter_mut().zip(sums) {
            *edges = moved(edges, &sums, damping);
        }
    }
}

/// The edges that give each bin an equal share of the importance, from the sum of the squared values
/// and the number of samples in each present one.
fn moved(edges: &[f64], sums: &[[f64; 2]; BINS], damping: f64) -> Vec<f64> {
    // The variance is least where the density of points follows the root of the mean square. Each
    // bin borrows from its neighbours, over as many as it takes to gather the evidence.
    let total: f64 = sums.iter().map(|sum| sum[0]).sum();
    let carrying = total * total / sums.iter().map(|sum| sum[0] * sum[0]).sum::<f64>();
    let reach = ((BINS as f64 / carrying) as usize).clamp(1, BINS / 32);
    let importance = |bin: usize| {
        let near = bin.saturating_sub(reach)..BINS.min(bin + reach + 1);
        let [squares, count] = near.fold([0.0; 2], |[squares, count], other| {
            let weight = (reach + 1 - other.abs_diff(bin)) as f64;
            [squares + weight * sums[other][0], count + weight * sums[other][1]]
        });
        (squares / count.max(1.0)).sqrt()
    };
    let mut shares: Vec<f64> = (0..BINS).map(importance).collect();
    let sum: f64 = shares.iter().sum();
    for (share, bin) in shares.iter_mut().zip(edges.windows(2)) {
        let wanted = (1.0 - EVEN_SHARE) * *share / sum + EVEN_SHARE * (bin[1] - bin[0]);
        *share = damping * wanted + (1.0 - damping) / BINS as f64;
    }
    let (mut bin, mut passed) = (0, 0.0);
    let edge = |index: usize| {
        let wanted = index as f64 / BINS as f64;
        while bin + 1 < BINS && passed + shares[bin] < wanted {
            (passed, bin) = (passed + shares[bin], bin + 1);
        }
        let within = ((wanted - passed) / shares[bin]).min(1.0);
        edges[bin] + within * (edges[bin + 1] - edges[bin])
    };
    // Edges that f32 holds exactly leave no gap and no overlap between bins, in either precision.
    let inner = (1..BINS).map(edge).map(|edge| f64::from(edge as f32));
    [0.0].into_iter().chain(inner).chain([1.0]).collect()
}
