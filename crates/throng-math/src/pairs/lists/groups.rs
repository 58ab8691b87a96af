//! Cutting targets into compact groups that fill the lanes.

use super::bounds::{Bounds, Point};

/// Reorders `points` so that each run of `length` is compact, and gives the bounds of the runs.
///
/// Runs along the octree's curve would be ragged, or would straddle its jumps.
pub(super) fn split(points: &mut [(Point, u32)], length: usize) -> Vec<Bounds> {
    let mut bounds = vec![Bounds::EMPTY; points.len().div_ceil(length)];
    halve(points, length, &mut bounds);
    bounds
}

fn halve(points: &mut [(Point, u32)], length: usize, bounds: &mut [Bounds]) {
    if let [only] = bounds {
        *only = Bounds::around(points.iter().map(|point| point.0));
        return;
    }
    // A sample is enough to find a long axis.
    let sample = points.iter().step_by(1 + points.len() / 128);
    let (axis, half) = (Bounds::around(sample.map(|point| point.0)).longest().0, bounds.len() / 2);
    points.select_nth_unstable_by(half * length, |a, b| a.0[axis].total_cmp(&b.0[axis]));
    let parallel = points.len() > 4096;
    let (points, bounds) = (points.split_at_mut(half * length), bounds.split_at_mut(half));
    let mut halves = (|| halve(points.0, length, bounds.0), || halve(points.1, length, bounds.1));
    if parallel {
        rayon::join(halves.0, halves.1);
    } else {
        halves.0();
        halves.1();
    }
}
