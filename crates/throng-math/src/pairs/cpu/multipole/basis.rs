//! Which terms a meeting of two cells works on, and which of them multiply.
//!
//! A potential that obeys Laplace's equation has few independent derivatives: two powers of z can be
//! traded for those of x and y. So meetings then keep only the terms with z to the power 0 or 1, which
//! takes a third of the work at a high order.

use super::powers::Powers;
use crate::lanes::Isa;
use crate::program::Trace;

/// How many terms of one degree share a pass over a source's moments.
pub(super) const SIDE_BY_SIDE: usize = 4;

/// What the arithmetic is done with.
pub(super) struct Basis<'a> {
    pub isa: Isa,
    /// Every term.
    pub powers: Powers,
    /// The terms that meetings read and write, and those of the derivatives between them.
    pub kept: Powers,
    pub derivatives: Powers,
    /// The number of each kept term among all.
    pub places: Vec<u16>,
    /// For each few kept terms of one degree, their products with each that the order leaves room for.
    pub products: Vec<Vec<[u16; SIDE_BY_SIDE]>>,
    /// Where each degree starts among the products.
    pub first_products: Vec<usize>,
    pub rank: usize,
    /// See [`Powers::derivatives`].
    pub entries: Vec<Vec<u16>>,
    /// The profile's series.
    pub taylor: Trace,
    pub parameters: &'a [f64],
    /// Each term that is not kept, and the two earlier ones that it is traded for.
    trades: Vec<[usize; 3]>,
}

impl<'a> Basis<'a> {
    /// For series up to this `degree` of a sum of this `rank`, whose potential may be `harmonic`.
    pub(super) fn new(
        (isa, taylor, parameters): (Isa, Trace, &'a [f64]),
        [degree, rank, dimension]: [usize; 3],
        harmonic: bool,
    ) -> Self {
        let order = degree + rank;
        let depths = if harmonic { [order, 1, 2] } else { [order; 3] };
        let [powers, kept, derivatives] = depths.map(|depth| Powers::new(order, dimension, depth));
        let (mut products, mut first_products) = (Vec::new(), Vec::new());
        for degree in 0..=order {
            first_products.push(products.len());
            for few in kept.terms[kept.below[degree]..kept.below[degree + 1]].chunks(SIDE_BY_SIDE) {
                let times = |other: &[usize; 3]| {
                    std::array::from_fn(|at| {
                        let term = few[at % few.len()];
                        derivatives.number([0, 1, 2].map(|axis| term[axis] + other[axis]))
                    })
                };
                let others = &kept.terms[..kept.below[order - degree + 1]];
                products.push(others.iter().map(times).collect());
            }
        }
        let trade = |&[x, y, z]: &[usize; 3]| {
            [[x, y, z], [x + 2, y, z - 2], [x, y + 2, z - 2]].map(|term| powers.number(term).into())
        };
        Self {
            places: kept.terms.iter().map(|&term| powers.number(term)).collect(),
            trades: powers.terms.iter().filter(|term| term[2] > depths[1]).map(trade).collect(),
            entries: powers.derivatives(rank),
            isa,
            powers,
            kept,
            derivatives,
            products,
            first_products,
            rank,
            taylor,
            parameters,
        }
    }

    /// Writes the `kept` moments that act as `all` do.
    pub(super) fn condense(&self, all: &mut [f64], kept: &mut [f64]) {
        let trades = &self.trades[..self.trades.partition_point(|trade| trade[0] < all.len())];
        for &[term, x, y] in trades.iter().rev() {
            all[x] -= all[term];
            all[y] -= all[term];
        }
        kept.iter_mut().zip(&self.places).for_each(|(kept, &at)| *kept = all[usize::from(at)]);
    }

    /// Works out the terms of a `local` expansion that are not kept.
    pub(super) fn complete(&self, local: &mut [f64]) {
        self.trades.iter().for_each(|&[term, x, y]| local[term] = -local[x] - local[y]);
    }
}
