//! The order of points in a k-d tree.

use rayon::prelude::*;

use super::space::Space;
use crate::lanes::Element;

/// The fewest points that are worth another thread.
pub(super) const PARALLEL: usize = 4096;
/// About how many points are looked at to find a long axis.
const SAMPLE: usize = 32;

/// The rows in an order in which each aligned run of 2ⁱ, from `run` up, is compact.
///
/// Cuts are made by count and not by length, so clusters and outliers cannot deepen the tree. They
/// are along the first eight axes only: with more than that, a tree skips little anyway.
pub(super) fn order<E: Element>(space: &Space<E>, positions: &[E], run: usize) -> Vec<u32> {
    if space.dimension <= 3 {
        along::<E, 3>(space, positions, run)
    } else {
        along::<E, 8>(space, positions, run)
    }
}

fn along<E: Element, const AXES: usize>(space: &Space<E>, positions: &[E], run: usize) -> Vec<u32> {
    let point = |(row, position): (usize, &[E])| {
        let image = |axis| position.get(axis).map_or(E::default(), |&x| space.interval(axis, x)[0]);
        (std::array::from_fn(image), row as u32)
    };
    let rows = positions.par_chunks_exact(space.dimension).enumerate();
    let mut points: Vec<([E; AXES], u32)> = rows.with_min_len(PARALLEL).map(point).collect();
    halve(&mut points, run);
    points.par_iter().with_min_len(PARALLEL).map(|point| point.1).collect()
}

fn halve<E: Element, const AXES: usize>(points: &mut [([E; AXES], u32)], run: usize) {
    if points.len() <= run {
        return;
    }
    let (axis, half) = (long_axis(points), points.len().next_power_of_two() / 2);
    // Only "less" is ever asked, and this way it is one comparison.
    points.select_nth_unstable_by(half, |a, b| match (a.0[axis], b.0[axis]) {
        (a, b) if a < b => std::cmp::Ordering::Less,
        (a, b) if a > b => std::cmp::Ordering::Greater,
        _ => std::cmp::Ordering::Equal,
    });
    let (low, high) = points.split_at_mut(half);
    if half >= PARALLEL {
        rayon::join(|| halve(low, run), || halve(high, run));
    } else {
        halve(low, run);
        halve(high, run);
    }
}

fn long_axis<E: Element, const AXES: usize>(points: &[([E; AXES], u32)]) -> usize {
    let [mut low, mut high] = [points[0].0; 2];
    // An odd step does not keep to one plane of a lattice whose side is a power of two.
    for (point, _) in points.iter().step_by((points.len() / SAMPLE) | 1) {
        for axis in 0..AXES {
            low[axis] = if point[axis] < low[axis] { point[axis] } else { low[axis] };
            high[axis] = if point[axis] > high[axis] { point[axis] } else { high[axis] };
        }
    }
    let length = |axis: usize| high[axis].into() - low[axis].into();
    (1..AXES).fold(0, |best, axis| if length(axis) > length(best) { axis } else { best })
}

/// `parts`, which has an item for each row, in this `order`. Threads can then take runs of that
/// order, and each write the results of its own rows.
pub(super) fn permuted<T: Default>(parts: impl Iterator<Item = T>, order: &[u32]) -> Vec<T> {
    let mut parts: Vec<T> = parts.collect();
    order.iter().map(|&row| std::mem::take(&mut parts[row as usize])).collect()
}
