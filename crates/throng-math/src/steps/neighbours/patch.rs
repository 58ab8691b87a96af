//! A compact run of clusters that one thread works on, and the search for its bodies' neighbours.

use std::ops::Range;

use super::clusters::Node;
use crate::lanes::{Element, Register};

/// The most bodies in a patch.
pub(super) const BODIES: usize = 1024;
/// The most bodies that a patch may reach, and the most that its lists may hold for each of its own.
/// With these limits, memory stays linear whatever the cutoff.
const MOST_REACHED: usize = u16::MAX as usize;
const MOST_LISTED: usize = 8192;
const UNSEEN: u16 = u16::MAX;

/// A cluster, moved by this many sides of the box along each axis.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub cluster: u32,
    pub shift: [i8; 3],
}

/// The lists of some clusters' bodies. Each pair of different clusters is on the lists of one of them.
#[derive(Default)]
pub(super) struct Patch {
    pub clusters: Range<usize>,
    /// Its own clusters, and then the others that its lists name.
    pub images: Vec<Image>,
    /// Each body's list in turn, as places among the images. Its own cluster is not on it.
    pub lists: Vec<u16>,
    /// Where each list ends.
    pub ends: Vec<u32>,
}

/// What a search looks through.
pub(super) struct Search<'a, E> {
    pub nodes: &'a [Node<E>],
    /// `[cluster][axis][lane]`.
    pub positions: &'a [E],
    pub bodies: usize,
    /// The sides of the box, with 0 along open axes.
    pub sides: [E; 3],
    pub reach: f64,
}

/// Boxes across lanes: `[register][low, then high][axis][lane]`.
struct Boxes<S: Register>(Vec<S::Element>, usize);

impl<S: Register> Boxes<S> {
    #[inline(always)]
    fn push(&mut self, corners: &[[S::Element; 3]; 2]) {
        let (register, lane) = (self.1 / S::LANES, self.1 % S::LANES);
        if lane == 0 {
            // A spare lane is infinitely far from everything.
            self.0.truncate(6 * S::LANES * register);
            self.0.resize(6 * S::LANES * (register + 1), Element::narrow(f64::INFINITY));
        }
        let lanes = &mut self.0[6 * S::LANES * register..][..6 * S::LANES];
        for (part, &value) in corners.as_flattened().iter().enumerate() {
            lanes[part * S::LANES + lane] = value;
        }
        self.1 += 1;
    }

    /// Calls `found` with the place of each box that is within 1 / `unit` of the one given.
    #[inline(always)]
    fn near(&self, [low, high]: [[S::Element; 3]; 2], unit: S, mut found: impl FnMut(usize)) {
        let (zero, one) = (S::splat(Element::narrow(0.0)), S::splat(Element::narrow(1.0)));
        let all = &self.0[..self.1.next_multiple_of(S::LANES) * 6];
        for (word, registers) in all.chunks(6 * 64).enumerate() {
            let mut bits = 0;
            for (at, lanes) in registers.chunks_exact(6 * S::LANES).enumerate() {
                let mut gap2 = zero;
                for axis in 0..3 {
                    let below = S::splat(high[axis]).sub(S::load(&lanes[axis * S::LANES..]));
                    let above = S::load(&lanes[(3 + axis) * S::LANES..]).sub(S::splat(low[axis]));
                    let gap = below.min(above).min(zero).mul(unit);
                    gap2 = gap.mul_add(gap, gap2);
                }
                bits |= u64::from(S::bits(gap2.lower_equal(one))) << (at * S::LANES);
            }
            while bits != 0 {
                found(64 * word + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
}

impl<E: Element> Search<'_, E> {
    /// The images that `own` may have to list, each with the corners of its box. They are those of
    /// no earlier cluster, and those shifted in one of every two opposite directions.
    fn candidates(&self, own: &Node<E>) -> Vec<(Image, [[E; 3]; 2])> {
        let mut found = Vec::new();
        for shift in (13..27).map(|code: i8| [code / 9 - 1, code / 3 % 3 - 1, code % 3 - 1]) {
            if (0..3).any(|axis| shift[axis] != 0 && self.sides[axis].into() == 0.0) {
                continue;
            }
            let offset = [0, 1, 2].map(|axis| self.sides[axis] * E::narrow(shift[axis].into()));
            let mut at = 0;
            while let Some(node) = self.nodes.get(at) {
                let corners @ [low, high] =
                    [node.low, node.high].map(|x| [0, 1, 2].map(|axis| x[axis] + offset[axis]));
                let gap2 = |axis: usize| {
                    let below = low[axis].into() - own.high[axis].into();
                    let above = own.low[axis].into() - high[axis].into();
                    (below.max(above).max(0.0) / self.reach).powi(2)
                };
                let opened = (shift != [0; 3] || node.clusters.end > own.clusters.start)
                    && gap2(0) + gap2(1) + gap2(2) <= 1.0;
                if opened && node.clusters.len() == 1 {
                    found.push((Image { cluster: node.clusters.start as u32, shift }, corners));
                }
                at += if opened { 1 } else { node.family() };
            }
        }
        found
    }

    /// Makes `patch` that of the clusters of `own`. Gives false if its lists would be too long.
    #[inline(always)]
    pub(super) fn run<S: Register<Element = E>>(&self, own: &Node<E>, patch: &mut Patch) -> bool {
        let (candidates, count) = (self.candidates(own), own.clusters.len());
        let unit = S::splat(E::narrow(self.reach.recip()));
        let (mut all, mut near) = (Boxes::<S>(Vec::new(), 0), Boxes::<S>(Vec::new(), 0));
        candidates.iter().for_each(|(_, corners)| all.push(corners));
        // Its own clusters are the first candidates.
        let (mut places, mut chosen) = (vec![UNSEEN; candidates.len()], Vec::new());
        (0..count).for_each(|cluster| places[cluster] = cluster as u16);
        let Patch { clusters, images, lists, ends } = patch;
        *clusters = own.clusters.clone();
        images.clear();
        images.extend(candidates[..count].iter().map(|(image, _)| image));
        lists.clear();
        ends.clear();
        for (index, cluster) in own.clusters.clone().enumerate() {
            chosen.clear();
            near.1 = 0;
            all.near(candidates[index].1, unit, |candidate| {
                if candidate > index {
                    chosen.push(candidate);
                    near.push(&candidates[candidate].1);
                }
            });
            let positions = &self.positions[cluster * 3 * S::LANES..][..3 * S::LANES];
            for lane in 0..S::LANES.min(self.bodies - cluster * S::LANES) {
                let x = [0, 1, 2].map(|axis| positions[axis * S::LANES + lane]);
                near.near([x; 2], unit, |at| {
                    let place = &mut places[chosen[at]];
                    if *place == UNSEEN {
                        *place = images.len() as u16;
                        images.push(candidates[chosen[at]].0);
                    }
                    lists.push(*place);
                });
                ends.push(lists.len() as u32);
            }
            if images.len() * S::LANES > MOST_REACHED
                || lists.len() * S::LANES > MOST_LISTED * BODIES
            {
                return false;
            }
        }
        true
    }
}
