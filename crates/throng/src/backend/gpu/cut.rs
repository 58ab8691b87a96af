//! Cutting a reduction over pairs into enough groups to fill a large card.
//!
//! The tile and the segments of a sum fix its order of addition, so they depend on its sizes alone.
//! How many targets a thread holds, and where a ranking is split, never show in a result.

use throng_math::program::{Side, Trace};

use super::code::VECTOR_BYTES;
use super::jobs::THREADS;
use super::launch::MAX_ROUNDS;
use super::pair_kernel::PairKernel;
use crate::backend::pace::Load;
use crate::backend::{PairJob, Traversal};
use crate::{Error, Precision, Result};

/// The shared memory that every device has.
const SHARED_BYTES: usize = 16 << 10;
const MAX_COLUMNS: usize = 1024;
const MAX_K: usize = 4096;
/// About two groups for each multiprocessor of the largest cards. Below this, a kernel gives up
/// some of its efficiency for more groups.
const ENOUGH_GROUPS: usize = 256;
/// Further groups even out the load, and are made as long as each keeps eight tiles.
const MANY_GROUPS: usize = 2048;
/// With fewer pairs than this, joining segments takes longer than splitting saves.
const FEW_PAIRS: usize = 1 << 17;
const SHORTEST_TILE: usize = 32;
/// The most numbers in the results of all segments: 64 MiB of f64.
const MAX_PARTIAL_RESULTS: usize = 1 << 23;

/// A kernel, and the groups that it runs in.
pub(super) struct Cut {
    pub kernel: PairKernel,
    /// The groups that hold one system's targets, or all systems' if a group holds several.
    pub blocks: usize,
    /// The groups that work on one segment.
    pub groups: usize,
    /// Into how many runs of whole tiles the sources are split.
    pub segments: usize,
}

impl Cut {
    /// The cut of `trace` on this many systems, targets and sources; with `k`, of a ranking.
    pub(super) fn new(
        job: &PairJob,
        trace: &Trace,
        [systems, n, m]: [usize; 3],
        k: Option<usize>,
        software: bool,
    ) -> Result<Self> {
        let outputs = job.outputs();
        let widest = job.layout.widths().into_iter().fold(outputs, usize::max);
        if widest > MAX_COLUMNS || k > Some(MAX_K) {
            return Err(Error::TooLarge(format!(
                "GPU kernels take rows of up to {MAX_COLUMNS} numbers and keep up to {MAX_K} values a target; use the CPU, or `force_generic`"
            )));
        }
        // A tile cannot be split between launches. Each of its sources runs the formula's loops, and
        // may pass over a ranking.
        let most_sources =
            (MAX_ROUNDS / trace.rounds().saturating_add(k.unwrap_or(0) as u64 + 2)) as usize;
        if most_sources == 0 {
            return Err(Error::TooLarge(format!(
                "on a GPU the loops of one pair take fewer than {MAX_ROUNDS} rounds, but these may take {}; use the CPU, or `force_generic`",
                trace.rounds()
            )));
        }
        let across = systems > 1 && n <= 32 && m <= 1024;
        let listed = matches!(job.traversal, Traversal::Listed(_));
        let splits = !across && !listed;

        let columns = PairKernel::columns(&trace.program, job.layout.dimension, Side::Source);
        let source_bytes = columns.len().max(1) * job.precision.dtype().size();
        let longest_tile = THREADS
            .min(SHARED_BYTES / source_bytes.next_multiple_of(VECTOR_BYTES))
            .min(most_sources);
        let mut tile = 1 << longest_tile.ilog2();

        let light = splits
            && k.is_none()
            && n > THREADS
            && widest + outputs <= 16
            && trace.program.ops().len() <= 100;
        let most_copies = match light {
            true if n >= 32 * THREADS && job.precision == Precision::F32 => 4,
            true => 2,
            false => 1,
        };
        let blocks = |copies: usize| match across {
            true => (systems * n).div_ceil(THREADS),
            false => n.div_ceil(THREADS * copies),
        };
        let groups = |copies: usize| blocks(copies) * if across { 1 } else { systems };

        let (mut copies, mut segments) = (most_copies, 1);
        if let Some(k) = k.filter(|_| splits) {
            // Every segment fills a ranking of its own, which only idle processors do for nothing.
            let (wanted, shortest) =
                if software { (8, 128 * k) } else { (2 * ENOUGH_GROUPS, 16 * k) };
            segments = (wanted / groups(1)).min(m / shortest.max(tile));
        } else if splits {
            if [systems, n, m].into_iter().fold(1, usize::saturating_mul) >= FEW_PAIRS {
                // One thread adds up a target's segments, which should take no longer than one of them.
                let most_segments = |tile: usize| m.div_ceil(tile).min(m.isqrt() + 1);
                while copies > 1 && groups(copies) * most_segments(tile) < ENOUGH_GROUPS {
                    copies /= 2;
                }
                while tile > SHORTEST_TILE
                    && groups(copies) * most_segments(tile) < ENOUGH_GROUPS
                    && most_segments(tile / 2) > most_segments(tile)
                {
                    tile /= 2;
                }
                segments = (2 * ENOUGH_GROUPS / groups(copies)).min(most_segments(tile));
            }
            segments = segments.max((MANY_GROUPS / groups(copies)).min(m / (8 * tile)));
        }
        let results = [n, k.unwrap_or(outputs)].into_iter().fold(systems, usize::saturating_mul);
        let (tiles, segments) = (m.div_ceil(tile), segments.min(MAX_PARTIAL_RESULTS / results));
        // Segments are equally long, and none is empty.
        let segments = tiles.div_ceil(tiles.div_ceil(segments.max(1)));
        // A few cores are filled anyway, and sharing each source among targets is what they gain by.
        if software && light {
            copies = if n > 6 * THREADS { 4 } else { most_copies };
        }

        let kernel = PairKernel {
            program: trace.program.clone(),
            layout: job.layout,
            constants: trace.constants.len(),
            parameters: job.parameters.len(),
            tile: tile as u32,
            copies: copies as u32,
            across,
            ranked: k.is_some(),
            listed,
        };
        Ok(Self { kernel, blocks: blocks(copies), groups: groups(copies), segments })
    }
}

/// The work of a pair kernel, counted in sources, of which each step takes a tile.
pub(super) struct Tiles {
    pub tile: f64,
    /// The most sources of any group.
    pub longest: f64,
    /// The sources of each run of `sharing` groups.
    pub sources: Vec<usize>,
    pub sharing: usize,
    /// How many of the smallest values are kept.
    pub k: f64,
    /// The operations in a pair.
    pub operations: f64,
    /// How often its loops run each of them, on average.
    pub repeats: f64,
}

impl Load for Tiles {
    fn cost(&self, step: u64) -> f64 {
        // Source j enters a target's list about k times in j, and then holds up 32 threads for a
        // pass over that list.
        let entering = (32.0 * self.k / (1.0 + step as f64 * self.tile)).min(1.0);
        self.tile.min(self.longest) * (self.repeats + entering * 8.0 * self.k / self.operations)
    }

    fn filled(&self, group: u64) -> f64 {
        self.sources[group as usize / self.sharing] as f64 / self.tile.min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use throng_math::pairs::terms::Along;
    use throng_math::pairs::{Layout, OfDistance};

    use super::*;
    use crate::backend::AnyTerm;
    use crate::formula::SquaredDistance;

    const MULTIPROCESSORS: usize = 132;

    fn cut(sizes: [usize; 3], k: Option<usize>, precision: Precision, software: bool) -> Cut {
        let layout = Layout { dimension: 3, extras: [0, 1], ..Layout::default() };
        let job = PairJob {
            name: ["", ""],
            layout,
            trace: Along(OfDistance(SquaredDistance)).trace(layout).unwrap(),
            term: None,
            pullback: None,
            parameters: vec![],
            precision,
            skip_self: false,
            traversal: Traversal::Direct,
            generic: false,
            reach: f64::INFINITY,
        };
        Cut::new(&job, &job.trace, sizes, k, software).unwrap()
    }

    #[test]
    fn sums_fill_a_card_and_add_in_the_same_order_on_every_device() {
        let squares = (1000..40_000).step_by(250).map(|n| [1, n, n]);
        for sizes in squares.chain([[1, 3, 70_000], [1, 100_000, 5], [20, 300, 300]]) {
            for precision in [Precision::F32, Precision::F64] {
                let [card, software] = [false, true].map(|kind| cut(sizes, None, precision, kind));
                assert!(card.groups * card.segments >= MULTIPROCESSORS, "{sizes:?}");
                assert_eq!(
                    (card.kernel.tile, card.segments),
                    (software.kernel.tile, software.segments)
                );
            }
        }
        assert_eq!(cut([1, 200, 200], None, Precision::F32, false).segments, 1);
    }

    #[test]
    fn rankings_of_few_targets_fill_a_card() {
        for (n, m, k) in [(1, 1_000_000, 1), (100, 100_000, 10), (4000, 4000, 10)] {
            let card = cut([1, n, m], Some(k), Precision::F32, false);
            assert!(card.groups * card.segments >= MULTIPROCESSORS, "{n} by {m}");
        }
    }
}
