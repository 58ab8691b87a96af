//! Cutting bodies into compact clusters that each fill a register, by a k-d tree.
//!
//! The tree follows the bodies, so a huge box or a far outlier costs nothing.

use std::ops::Range;

use crate::lanes::Element;

/// A position, with 0 for the axes that it lacks, and its body.
pub(super) type Point<E> = ([E; 3], u32);

/// Some clusters that follow each other, and the box around their bodies.
#[derive(Clone, Default)]
pub(super) struct Node<E> {
    pub low: [E; 3],
    pub high: [E; 3],
    pub clusters: Range<usize>,
}

impl<E> Node<E> {
    /// How many nodes it and those below it are.
    pub(super) fn family(&self) -> usize {
        2 * self.clusters.len() - 1
    }
}

/// Reorders `points`, which are finite, so that each run of `lanes` is compact. Gives the tree, in
/// which a node is followed by its first half and then its second.
pub(super) fn split<E: Element>(points: &mut [Point<E>], lanes: usize) -> Vec<Node<E>> {
    let mut nodes = vec![Node::default(); 2 * points.len().div_ceil(lanes) - 1];
    halve(points, lanes, 0, &mut nodes);
    nodes
}

fn halve<E: Element>(points: &mut [Point<E>], lanes: usize, first: usize, nodes: &mut [Node<E>]) {
    let (count, mut low, mut high) = (points.len().div_ceil(lanes), points[0].0, points[0].0);
    for (x, _) in &*points {
        for axis in 0..3 {
            low[axis] = if x[axis] < low[axis] { x[axis] } else { low[axis] };
            high[axis] = if x[axis] > high[axis] { x[axis] } else { high[axis] };
        }
    }
    nodes[0] = Node { low, high, clusters: first..first + count };
    if count == 1 {
        return;
    }
    let lengths = [0, 1, 2].map(|axis| 0.5 * high[axis].into() - 0.5 * low[axis].into());
    let (axis, before) = cut(lengths, count);
    let less = |a: E, b: E| if a < b { std::cmp::Ordering::Less } else { (a > b).cmp(&false) };
    match axis {
        0 => points.select_nth_unstable_by(before * lanes, |a, b| less(a.0[0], b.0[0])),
        1 => points.select_nth_unstable_by(before * lanes, |a, b| less(a.0[1], b.0[1])),
        _ => points.select_nth_unstable_by(before * lanes, |a, b| less(a.0[2], b.0[2])),
    };
    let parallel = points.len() > 4096;
    let (points, nodes) =
        (points.split_at_mut(before * lanes), nodes[1..].split_at_mut(2 * before - 1));
    let mut halves = (
        || halve(points.0, lanes, first, nodes.0),
        || halve(points.1, lanes, first + before, nodes.1),
    );
    if parallel {
        rayon::join(halves.0, halves.1);
    } else {
        halves.0();
        halves.1();
    }
}

/// The longest axis of a box with these `lengths`, and how many of its `count` clusters come before
/// the cut. Where an odd number of cubes lie along it, halving would end in bricks, which have
/// more neighbours.
fn cut(lengths: [f64; 3], count: usize) -> (usize, usize) {
    let axis = (1..3).fold(0, |best, axis| if lengths[axis] > lengths[best] { axis } else { best });
    let shape: f64 = lengths.iter().map(|length| length / lengths[axis]).product();
    let cubes = ((count as f64 / shape).cbrt().round() as usize).clamp(2, count);
    (axis, (count * (cubes / 2) + cubes / 2) / cubes)
}
