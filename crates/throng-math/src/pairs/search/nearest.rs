//! Each target's k nearest sources.

use rayon::prelude::*;

use super::Search;
use super::order::{PARALLEL, permuted};
use super::space::{Space, row_of};
use super::tree::Tree;
use super::walk::{Keeper, MAX_LANES, Walker, constant};
use crate::lanes::{Element, Register, WithRegister};
use crate::pairs::Distance;

/// The targets that a thread takes at once. Every register's lanes divide it.
pub(super) const TASK: usize = 512;
/// The places of a list that are shifted between two looks at whether any lane still needs it.
const STRIDE: usize = 16;

/// Where one target's values and indices go.
type Results<'a, E> = (&'a mut [E], &'a mut [i64]);

pub(super) fn find<E: Element>(
    search: Search<'_, E>,
    distance: Distance,
    k: usize,
) -> Result<(Vec<E>, Vec<i64>), String> {
    let (space, [n, m]) = (Space::new(&search)?, search.rows());
    let mut values = vec![E::default(); search.systems * n * k];
    let mut indices = vec![0; values.len()];
    let systems = values.par_chunks_mut(n * k).zip(indices.par_chunks_mut(n * k)).enumerate();
    systems.with_min_len(PARALLEL.div_ceil(n + m)).for_each(|(system, (values, indices))| {
        let (positions, within) = (search.system(system), search.within);
        let lists = values.chunks_mut(k).zip(indices.chunks_mut(k));
        let (tree, (mut results, order)) =
            Tree::with_groups(&space, positions, within, search.isa.lanes::<E>(), |order| {
                (permuted(lists, &order), order)
            });
        order.par_chunks(TASK).zip(results.par_chunks_mut(TASK)).for_each(|(rows, results)| {
            let task = Task { tree: &tree, targets: positions[0], within, distance, rows, results };
            E::dispatch(search.isa, task);
        });
    });
    Ok((values, indices))
}

struct Task<'a, 'b, E> {
    tree: &'a Tree<'a, E>,
    targets: &'a [E],
    within: bool,
    distance: Distance,
    rows: &'a [u32],
    results: &'a mut [Results<'b, E>],
}

impl<E: Element> WithRegister<E> for Task<'_, '_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let Self { tree, targets, within, distance, rows, results } = self;
        let (k, unused) = (results[0].0.len(), [constant::<S>(f64::INFINITY); 2]);
        let (mut walker, mut places) = (Walker::<S>::new(tree, distance), vec![unused; k]);
        let mut lanes = vec![[[E::default(); MAX_LANES]; 2]; k];
        S::vectorize(
            #[inline(always)]
            || {
                for (rows, results) in rows.chunks(S::LANES).zip(results.chunks_mut(S::LANES)) {
                    places.fill(unused);
                    walker.load(targets, rows, within);
                    walker.walk(&mut Best { places: &mut places, last: unused });
                    for (place, lanes) in places.iter().zip(&mut lanes) {
                        place[0].store(&mut lanes[0]);
                        place[1].store(&mut lanes[1]);
                    }
                    for (lane, (values, indices)) in (0..S::LANES).zip(results) {
                        for ((value, index), lanes) in
                            values.iter_mut().zip(&mut **indices).zip(&lanes)
                        {
                            (*value, *index) = (lanes[0][lane], row_of(lanes[1][lane]).into());
                        }
                    }
                }
            },
        );
    }
}

/// The best sources so far in each lane, in order of value and then of tag.
struct Best<'a, S> {
    /// A value and a tag. Both are infinite in an unused place, so even an infinite value beats it.
    places: &'a mut [[S; 2]],
    /// A copy of the last place, which stays in registers.
    last: [S; 2],
}

#[inline(always)]
fn precedes<S: Register>([value, tag]: [S; 2], place: [S; 2]) -> S::Mask {
    S::or(value.lower(place[0]), S::and(value.equal(place[0]), tag.lower(place[1])))
}

#[inline(always)]
fn select<S: Register>(mask: S::Mask, then: [S; 2], otherwise: [S; 2]) -> [S; 2] {
    [S::select(mask, then[0], otherwise[0]), S::select(mask, then[1], otherwise[1])]
}

impl<S: Register> Keeper<S> for Best<'_, S> {
    #[inline(always)]
    fn wants(&self, value: S, tag: S) -> S::Mask {
        precedes([value, tag], self.last)
    }

    /// An insertion from the back, in all lanes at once.
    #[inline(always)]
    fn keep(&mut self, value: S, tag: S::Element) {
        let (new, mut at) = ([value, S::splat(tag)], self.places.len() - 1);
        let (mut here, mut moves) = (self.last, precedes(new, self.last));
        while at > 0 && (at % STRIDE != 0 || S::any(moves)) {
            let before = self.places[at - 1];
            let moves_too = precedes(new, before);
            self.places[at] = select(moves_too, before, select(moves, new, here));
            (here, moves, at) = (before, moves_too, at - 1);
        }
        self.places[at] = select(moves, new, here);
        self.last = self.places[self.places.len() - 1];
    }
}
