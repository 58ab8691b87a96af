//! What each cell of sources weighs, and its moments.

use super::basis::Basis;
use super::lanes::{Arithmetic, Meeting};
use super::remainders::{LEVEL_OF_ONE, level};
use super::tree::{Cell, PARALLEL, TARGETS, Tree, square};
use crate::lanes::Element;

/// Sums over the weights in a cell.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    pub net: f64,
    pub sizes: f64,
    pub squares: f64,
    /// The radius that errors go by. It is less than the cell's, unless the weight lies at the rim.
    pub reach: f64,
}

impl Weight {
    fn of(weight: f64) -> Self {
        Self { net: weight, sizes: weight.abs(), squares: weight * weight, reach: 0.0 }
    }

    fn add(self, other: Self) -> Self {
        let (sizes, squares) = (self.sizes + other.sizes, self.squares + other.squares);
        Self { net: self.net + other.net, sizes, squares, reach: 0.0 }
    }

    /// By how many levels it raises an error.
    #[inline(always)]
    pub(super) fn level(&self) -> i32 {
        level(self.sizes) - LEVEL_OF_ONE
    }
}

/// A source is named by the number of its cell. Single rows are numbered on from the last cell.
pub(super) struct Sources<'a, E> {
    pub tree: &'a Tree<E>,
    weights: Vec<Weight>,
    moments: Vec<f64>,
    terms: usize,
}

impl<'a, E: Element> Sources<'a, E> {
    pub(super) fn new(tree: &'a Tree<E>, basis: &Basis<'_>) -> Self {
        // Moments of the highest degrees would meet only derivatives that the sum does not need.
        let (cells, terms) =
            (tree.cells.len(), basis.kept.below[basis.powers.order - basis.rank + 1]);
        let (mut weights, mut moments) = (vec![Weight::default(); cells], vec![0.0; cells * terms]);
        weigh(tree, basis, &tree.cells, (&mut weights, &mut moments), &mut *basis.arithmetic());
        Self { tree, weights, moments, terms }
    }

    #[inline(always)]
    pub(super) fn get(&self, source: u32) -> (Cell, Weight) {
        match (source as usize).checked_sub(self.weights.len()) {
            None => (self.tree.cells[source as usize], self.weights[source as usize]),
            Some(row) => (self.tree.point(row), Weight::of(self.tree.weight(row))),
        }
    }

    /// The rows of `cell` as sources of their own.
    pub(super) fn points(&self, cell: &Cell) -> impl Iterator<Item = u32> + use<E> {
        let first = self.weights.len() as u32 + cell.start;
        first..first + cell.count
    }

    #[inline(always)]
    pub(super) fn meeting(&self, target: &Cell, source: u32, order: usize) -> Meeting<'_> {
        let ((cell, weight), first) = (self.get(source), source as usize * self.terms);
        Meeting {
            offset: target.from(cell.centre),
            softening: target.softening + cell.softening,
            radius: cell.radius,
            moments: self.moments.get(first + 1..first + self.terms).unwrap_or_default(),
            weight: weight.net,
            order,
        }
    }
}

/// Fills in the first of `cells` and its descendants, which are all of them.
fn weigh<E: Element>(
    tree: &Tree<E>,
    basis: &Basis<'_>,
    cells: &[Cell],
    (weights, moments): (&mut [Weight], &mut [f64]),
    arithmetic: &mut dyn Arithmetic,
) {
    let (cell, terms) = (&cells[0], moments.len() / cells.len());
    let ((own, rest), second) = (moments.split_at_mut(terms), cell.second as usize);
    let inverse = cell.inverse();
    if second > 0 {
        let (moments, weights) =
            (rest.split_at_mut((second - 1) * terms), weights[1..].split_at_mut(second - 1));
        let first = |arithmetic: &mut dyn Arithmetic| {
            weigh(tree, basis, &cells[1..second], (weights.0, moments.0), arithmetic)
        };
        let last = |arithmetic: &mut dyn Arithmetic| {
            weigh(tree, basis, &cells[second..], (weights.1, moments.1), arithmetic)
        };
        let (mut first, mut last) = (first, last);
        if cell.count as usize > 4 * PARALLEL {
            rayon::join(|| first(&mut *basis.arithmetic()), || last(&mut *basis.arithmetic()));
        } else {
            first(arithmetic);
            last(arithmetic);
        }
    }
    weights[0] = match second {
        0 => {
            cell.rows().map(|row| Weight::of(tree.weight(row))).fold(Weight::default(), Weight::add)
        }
        _ => weights[1].add(weights[second]),
    };
    // The mean of the eighth power of the distance from the centre, by weight.
    let far_out = |at: [f64; 3], radius: f64| {
        ((square(cell.from(at)) + radius * radius) * inverse * inverse).powi(4)
    };
    let rim: f64 = match second {
        0 => cell
            .rows()
            .map(|row| tree.weight(row).abs() * far_out(tree.point(row).centre, 0.0))
            .sum(),
        _ => {
            let leaves = cells.iter().zip(&*weights).filter(|(cell, _)| cell.second == 0);
            leaves.map(|(leaf, weight)| weight.sizes * far_out(leaf.centre, weight.reach)).sum()
        }
    };
    let rim = rim / weights[0].sizes.max(f64::MIN_POSITIVE);
    weights[0].reach = cell.radius * rim.sqrt().sqrt().clamp(0.5, 1.0);
    let mut all = vec![0.0; basis.entries[0].len()];
    if cell.count as usize <= TARGETS {
        let (mut points, mut weights) = ([[0.0; TARGETS]; 3], [0.0; TARGETS]);
        for (at, row) in cell.rows().enumerate() {
            let way = cell.from(tree.point(row).centre);
            (0..3).for_each(|axis| points[axis][at] = way[axis] * inverse);
            weights[at] = tree.weight(row);
        }
        arithmetic.gather(&points, &weights, cell.count as usize, &mut all);
        return basis.condense(&mut all, own);
    }
    for child in [1, second] {
        let (mut moved, kept) = (vec![0.0; all.len()], &rest[(child - 1) * terms..][..terms]);
        basis
            .places
            .iter()
            .zip(kept)
            .for_each(|(&place, &moment)| moved[usize::from(place)] = moment);
        basis.powers.rescale(&mut moved, 0, cells[child].radius * inverse);
        basis.powers.shift(
            &mut moved,
            cell.from(cells[child].centre).map(|way| way * inverse),
            false,
        );
        all.iter_mut().zip(moved).for_each(|(all, moved)| *all += moved);
    }
    basis.condense(&mut all, own);
}
