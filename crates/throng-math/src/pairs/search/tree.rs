//! The sources in a complete binary tree of boxes, and the targets in compact groups.

use rayon::prelude::*;

use super::order::{PARALLEL, order};
use super::space::{Space, tag};
use crate::lanes::Element;

/// The sources in a leaf, but for the last.
pub(super) const LEAF: usize = 8;

pub(super) struct Tree<'a, E> {
    pub space: &'a Space<E>,
    /// The number of sources.
    pub count: usize,
    /// The sources in the tree's order. The last is repeated to fill its leaf.
    pub positions: Vec<E>,
    /// The [`tag`] of each of those.
    pub tags: Vec<E>,
    /// The root is node 1, and the children of node i are 2i and 2i + 1. This is the first leaf.
    pub first_leaf: usize,
    /// For each node: the low and the high end along each axis, the least tag, and in a periodic
    /// box 1 if all its sources coincide. An empty node is infinitely far, with an infinite tag.
    pub nodes: Vec<E>,
}

/// The length of a node's record.
#[inline(always)]
pub(super) const fn node_length(dimension: usize) -> usize {
    2 * dimension + 2
}

impl<'a, E: Element> Tree<'a, E> {
    /// The tree of the sources, and what `then` makes, meanwhile, of an order of the targets in which
    /// each run of `lanes` is compact.
    pub(super) fn with_groups<T: Send>(
        space: &'a Space<E>,
        [targets, sources]: [&[E]; 2],
        within: bool,
        lanes: usize,
        then: impl FnOnce(Vec<u32>) -> T + Send,
    ) -> (Self, T) {
        let shared = within.then(|| order(space, sources, LEAF.min(lanes)));
        let tree = || {
            Self::new(
                space,
                sources,
                &shared.clone().unwrap_or_else(|| order(space, sources, LEAF)),
            )
        };
        let groups = || then(shared.clone().unwrap_or_else(|| order(space, targets, lanes)));
        if targets.len().min(sources.len()) < PARALLEL * space.dimension {
            return (tree(), groups());
        }
        rayon::join(tree, groups)
    }

    fn new(space: &'a Space<E>, sources: &[E], order: &[u32]) -> Self {
        let (dimension, leaves) = (space.dimension, order.len().div_ceil(LEAF));
        let (length, first_leaf) = (node_length(dimension), leaves.next_power_of_two());
        let mut positions = vec![E::default(); leaves * LEAF * dimension];
        let mut tags = vec![E::default(); leaves * LEAF];
        let places = positions.par_chunks_mut(dimension).zip(&mut tags).enumerate();
        places.with_min_len(PARALLEL).for_each(|(place, (position, own))| {
            let row = order[place.min(order.len() - 1)];
            position
                .iter_mut()
                .zip(&sources[row as usize * dimension..])
                .for_each(|(to, &x)| *to = x);
            *own = tag(row);
        });

        let mut nodes = vec![E::default(); 2 * first_leaf * length];
        let level = nodes[first_leaf * length..].par_chunks_mut(length).enumerate();
        level.with_min_len(PARALLEL / LEAF).for_each(|(leaf, node)| {
            let places = tags.len().min(leaf * LEAF)..tags.len().min((leaf + 1) * LEAF);
            let points = &positions[places.start * dimension..places.end * dimension];
            enclose(space, points, &tags[places], node);
        });
        for height in 0..first_leaf.ilog2() {
            let first_child = first_leaf >> height;
            let (above, below) = nodes.split_at_mut(first_child * length);
            let level = above[first_child / 2 * length..].par_chunks_mut(length);
            let families = level.zip(below.par_chunks(2 * length)).enumerate();
            families.with_min_len(PARALLEL).for_each(|(index, (node, children))| {
                let first = |child: usize| {
                    positions.chunks_exact(dimension).nth(((2 * index + child) << height) * LEAF)
                };
                let alike = space.is_periodic() && first(0) == first(1);
                join(children.split_at(length), alike, node);
            });
        }
        Self { space, count: order.len(), positions, tags, first_leaf, nodes }
    }

    /// The place of the first source of `node`.
    #[inline(always)]
    pub(super) fn start(&self, node: usize) -> usize {
        ((node << (self.first_leaf.ilog2() - node.ilog2())) - self.first_leaf) * LEAF
    }
}

// No number here is NaN.
fn min<E: Element>(a: E, b: E) -> E {
    if a < b { a } else { b }
}

fn max<E: Element>(a: E, b: E) -> E {
    if a > b { a } else { b }
}

/// Writes the `node` of a leaf, which may have no `points`.
fn enclose<E: Element>(space: &Space<E>, points: &[E], tags: &[E], node: &mut [E]) {
    let (dimension, [below, above]) =
        (space.dimension, [f64::NEG_INFINITY, f64::INFINITY].map(E::narrow));
    let (ends, rest) = node.split_at_mut(2 * dimension);
    for (axis, ends) in ends.as_chunks_mut().0.iter_mut().enumerate() {
        let intervals =
            (0..tags.len()).map(|at| space.interval(axis, points[at * dimension + axis]));
        *ends = intervals.fold([above, below], |a, b| [min(a[0], b[0]), max(a[1], b[1])]);
    }
    let coincide = space.is_periodic()
        && !points.is_empty()
        && points.chunks_exact(dimension).all(|point| point == &points[..dimension]);
    rest[0] = tags.iter().copied().fold(above, min);
    rest[1] = E::narrow(coincide.into());
}

/// Writes the `node` of two children, whose first sources may be `alike`.
fn join<E: Element>((a, b): (&[E], &[E]), alike: bool, node: &mut [E]) {
    let last = node.len() - 1;
    for at in 0..last {
        node[at] = if at % 2 == 0 { min(a[at], b[at]) } else { max(a[at], b[at]) };
    }
    node[last] = if alike { min(a[last], b[last]) } else { E::default() };
}
