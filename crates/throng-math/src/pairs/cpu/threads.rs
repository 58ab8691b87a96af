//! When to use the thread pool.

use rayon::prelude::*;

use super::problem::Problem;

/// Below this many operations, waking the thread pool costs more than it gains.
const POOL_WORK: usize = 1 << 21;

impl Problem<'_> {
    /// Whether this many pairs are worth the thread pool.
    pub(super) fn is_large(&self, pairs: usize) -> bool {
        pairs.saturating_mul(self.trace.program.ops().len() + self.layout.dimension) >= POOL_WORK
    }
}

pub(super) fn for_each<T: Send>(
    parallel: bool,
    items: impl Iterator<Item = T>,
    work: impl Fn(T) + Sync + Send,
) {
    if parallel {
        items.collect::<Vec<_>>().into_par_iter().with_max_len(1).for_each(work)
    } else {
        items.for_each(work)
    }
}
