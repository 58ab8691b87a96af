//! All pairs within a radius.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Search;
use super::nearest::TASK;
use super::order::permuted;
use super::space::{Space, row_of};
use super::tree::Tree;
use super::walk::{Keeper, MAX_LANES, Walker, constant};
use crate::lanes::{Element, Register, WithRegister};
use crate::pairs::Distance;

/// A source, and a bit for each target of a group that it is near.
type Hit = (u32, u16);

/// Pairs that have been found and counted, in less memory than their list takes.
pub struct Edges {
    count: usize,
    /// The targets, in groups of `lanes`.
    order: Vec<u32>,
    lanes: usize,
    groups: Vec<Vec<Hit>>,
}

pub(super) fn find<E: Element>(
    search: Search<'_, E>,
    radius2: f64,
    most: usize,
) -> Result<Option<Edges>, String> {
    let (space, lanes) = (Space::new(&search)?, search.isa.lanes::<E>());
    let (tree, order) =
        Tree::with_groups(&space, search.positions, search.within, lanes, |order| order);
    let (mut groups, count) = (vec![Vec::new(); order.len().div_ceil(lanes)], AtomicUsize::new(0));
    order.par_chunks(TASK).zip(groups.par_chunks_mut(TASK / lanes)).for_each(|(rows, groups)| {
        let task = Task { search, tree: &tree, radius2, most, count: &count, rows, groups };
        E::dispatch(search.isa, task);
    });
    let count = count.into_inner();
    Ok((count <= most).then_some(Edges { count, order, lanes, groups }))
}

impl Edges {
    /// The number of pairs.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The target and the source of each pair, sorted by target and then by source: `[count, 2]`.
    pub fn into_list(self) -> Vec<i64> {
        let Self { count, order, lanes, mut groups } = self;
        let count_lanes = |hits: &mut Vec<Hit>| {
            hits.sort_unstable_by_key(|hit| hit.0);
            let mut counts = [0_u32; MAX_LANES];
            hits.iter().flat_map(|hit| set_bits(hit.1)).for_each(|lane| counts[lane] += 1);
            counts
        };
        let counts: Vec<_> =
            groups.par_iter_mut().with_min_len(TASK / lanes).map(count_lanes).collect();
        let mut lengths = vec![0; order.len()];
        for (rows, counts) in order.chunks(lanes).zip(counts) {
            rows.iter().zip(counts).for_each(|(&row, count)| lengths[row as usize] = count);
        }

        let mut list = vec![0; 2 * count];
        let mut rest = list.as_chunks_mut::<2>().0;
        let share = |length| rest.split_off_mut(..length as usize).expect("the pairs were counted");
        let mut shares = permuted(lengths.into_iter().map(share), &order);
        let tasks =
            groups.into_par_iter().zip(order.par_chunks(lanes)).zip(shares.par_chunks_mut(lanes));
        tasks.with_min_len(TASK / lanes).for_each(|((hits, rows), shares)| {
            let mut next = [0; MAX_LANES];
            for (source, near) in hits {
                for lane in set_bits(near) {
                    shares[lane][next[lane]] = [rows[lane].into(), source.into()];
                    next[lane] += 1;
                }
            }
        });
        list
    }
}

fn set_bits(mut bits: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

struct Task<'a, E> {
    search: Search<'a, E>,
    tree: &'a Tree<'a, E>,
    radius2: f64,
    most: usize,
    /// The pairs that all threads have found.
    count: &'a AtomicUsize,
    rows: &'a [u32],
    groups: &'a mut [Vec<Hit>],
}

impl<E: Element> WithRegister<E> for Task<'_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let Self { search, tree, radius2, most, count, rows, groups } = self;
        let (mut walker, mut hits) = (Walker::<S>::new(tree, Distance::Squared), Vec::new());
        for (rows, group) in rows.chunks(S::LANES).zip(groups) {
            let Some(room) = most.checked_sub(count.load(Relaxed)) else { return };
            let bit = |lane: usize| E::narrow((u32::from(lane < rows.len()) << lane).into());
            let bits = S::load(&std::array::from_fn::<_, MAX_LANES, _>(bit));
            let mut near =
                Near { radius2: constant(radius2), bits, hits: &mut hits, count: 0, room };
            S::vectorize(
                #[inline(always)]
                || {
                    walker.load(search.positions[0], rows, search.within);
                    walker.walk(&mut near);
                },
            );
            count.fetch_add(near.count, Relaxed);
            group.append(&mut hits);
        }
    }
}

/// The sources within the radius of any lane.
struct Near<'a, S> {
    radius2: S,
    /// 2 to the power of each lane that has a target, and 0 in the others.
    bits: S,
    hits: &'a mut Vec<Hit>,
    count: usize,
    /// Past this many pairs the search has failed, and nothing more is wanted.
    room: usize,
}

impl<S: Register> Keeper<S> for Near<'_, S> {
    #[inline(always)]
    fn wants(&self, value: S, _: S) -> S::Mask {
        value.lower(self.radius2)
    }

    #[inline(always)]
    fn keep(&mut self, value: S, tag: S::Element) {
        let near =
            S::select(value.lower(self.radius2), self.bits, constant(0.0)).total().into() as u16;
        self.hits.push((row_of(tag), near));
        self.count += near.count_ones() as usize;
        if self.count > self.room {
            self.radius2 = constant(0.0);
        }
    }
}
