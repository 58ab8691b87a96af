//! The fast multipole method for any smooth radial formula, in Cartesian Taylor series.
//!
//! Cells act on cells, at the lowest order that keeps each meeting's error below a share of the sum
//! (after Dehnen, arXiv:1405.2255). The series come from the formula's own program, and their errors from
//! trying them. Some targets are then summed directly, and if they are too far off all is done again.

mod audit;
mod basis;
mod lanes;
mod near;
mod powers;
mod remainders;
mod scales;
mod series;
mod sources;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use audit::Audit;
use basis::Basis;
use rayon::prelude::*;
use remainders::{MAX_DEGREE, Remainders};
use scales::Scales;
use sources::Sources;
use tree::{TARGETS, Tree, square};
use walk::Walk;

use super::probe::Form;
use super::problem::Problem;
use crate::pairs::{Profile, RowSlices, Shape};

/// The most sources in a leaf.
const LEAF: usize = 32;
const ATTEMPTS: usize = 5;

/// What a sum is to be expanded by.
#[derive(Clone, Debug, PartialEq)]
pub struct Expansion {
    /// The formula. If the rows have a value, it is a softening, and half its square is added to r².
    pub profile: Profile,
    /// The term, whose weight is the sources' last column.
    pub shape: Shape,
    /// The root mean square of the targets' own relative errors that is allowed.
    pub accuracy: f64,
}

impl Expansion {
    /// Whether the `error` of a sample is small enough. A sample can miss the worst targets.
    pub fn is_met(&self, error: f64, double: bool) -> bool {
        error <= 0.55 * self.accuracy + if double { f64::EPSILON } else { f32::EPSILON.into() }
    }

    /// What to multiply a tolerance by that left this `error`.
    pub fn tightening(&self, error: f64) -> f64 {
        (0.25 * self.accuracy / error).max(1e-3)
    }

    /// Why there is no result, when the least error of a sample was this.
    pub fn shortfall(&self, error: f64) -> String {
        format!(
            "its error stays at {error:.1e}, for an accuracy of {:e}; ask for less, use f64, or use the direct method",
            self.accuracy
        )
    }
}

/// Each target's sum, for one system with at least one row a side: `[targets, outputs]`.
pub(super) fn sum<E: Form>(
    problem: &Problem<'_>,
    tables: [RowSlices<'_, E>; 2],
    expansion: &Expansion,
) -> Result<Vec<E>, String> {
    let (Problem { isa, layout, parameters, .. }, Expansion { profile, shape, accuracy }) =
        (*problem, expansion);
    let (dimension, rank) = (layout.dimension, shape.rank());
    for (table, side) in tables.iter().zip(["target", "source"]).skip(problem.skip_self.into()) {
        for (part, name) in [(table.positions, "position"), (table.values, "weight or softening")] {
            if !crate::lanes::magnitude(isa, part).is_finite() {
                let at = part.iter().take_while(|&&x| x.into().is_finite()).count();
                return Err(format!(
                    "the {name} of {side} {} is not finite",
                    at / (part.len() / table.rows)
                ));
            }
        }
    }
    let grow = |side: usize, leaf| Tree::new(tables[side], layout, side, leaf);
    let own_tree = (!problem.skip_self).then(|| grow(0, TARGETS));
    let tree = grow(1, LEAF);
    let targets = own_tree.as_ref().unwrap_or(&tree);

    let may_be_harmonic = dimension == 3 && rank < 2 && layout.values[1] == 0;
    let degree =
        |newtonian: bool| degree(*accuracy, rank, dimension < 3 || newtonian && may_be_harmonic);
    let remainders = Remainders::new(
        (isa, profile, *shape, parameters),
        distances([targets, &tree]),
        degree,
        *accuracy,
    )?;
    let (harmonic, degree) =
        (remainders.is_newtonian && may_be_harmonic, degree(remainders.is_newtonian));
    let taylor = profile.trace.taylor(degree + rank.max(1))?;
    let basis = Basis::new((isa, taylor, parameters), [degree, rank, dimension], harmonic);
    let (sources, outputs) = (Sources::new(&tree, &basis), basis.entries.len());
    let mut scales = Scales::estimate(targets, &sources, &remainders, rank);

    let (count, audit) = (tables[0].rows, Audit::new(problem, [targets, &tree]));
    let (mut sorted, mut error) = (vec![E::default(); count * outputs], f64::INFINITY);
    // This leaves an error of about 0.4 of the accuracy. Those of plain sums cancel less than those of forces.
    let leeway = if rank == 0 { 20.0 } else { 100.0 } / (degree as f64).powf(2.5);
    let (mut tolerance, costs) = (leeway * accuracy, costs(&basis, E::DOUBLE));
    let (basis, sources, remainders) = (&basis, &sources, &remainders);
    for _ in 0..ATTEMPTS {
        Walk {
            problem,
            basis,
            targets,
            sources,
            remainders,
            scales: &scales.all,
            tolerance,
            costs,
        }
        .run(&mut sorted);
        let found = audit.judge(&sorted, &mut scales);
        error = found.own;
        if expansion.is_met(error, E::DOUBLE) {
            let (mut places, mut sums) = (vec![0; count], vec![E::default(); sorted.len()]);
            (0..)
                .zip(&targets.order)
                .for_each(|(place, &row): (u32, _)| places[row as usize] = place);
            sums.par_chunks_exact_mut(outputs).zip(places).with_min_len(tree::PARALLEL).for_each(
                |(to, place)| {
                    to.iter_mut()
                        .zip(&sorted[place as usize * outputs..])
                        .for_each(|(to, &sum)| *to = sum)
                },
            );
            return Ok(sums);
        }
        tolerance *= expansion.tightening(found.scaled.min(error)).min(0.6);
    }
    Err(expansion.shortfall(error))
}

/// The highest degree of a series. A meeting takes only what it needs, so one more costs little, and less
/// still if terms are `few`.
fn degree(accuracy: f64, rank: usize, few: bool) -> usize {
    let digits = -accuracy.log10();
    let degree = if few { 2.2 * digits - 0.6 } else { (1.5 * digits + 1.0).min(12.0) };
    (degree.round() as usize + usize::from(rank == 0)).clamp(3, MAX_DEGREE)
}

/// The least and the greatest distance at which cells of these trees are worth a series.
fn distances<E>(trees: [&Tree<E>; 2]) -> [f64; 2] {
    let [a, b] = trees.map(|tree| &tree.cells[0]);
    let most = square(a.from(b.centre)).sqrt() + a.radius + b.radius;
    let radii = trees.iter().flat_map(|tree| &tree.cells).map(|cell| cell.radius);
    [radii.filter(|&radius| radius > 0.0).fold(most / 1024.0, f64::min), most]
}

/// See [`Walk::costs`].
fn costs(basis: &Basis<'_>, double: bool) -> [[u32; 2]; powers::MAX_ORDER + 1] {
    let below = &basis.kept.below;
    std::array::from_fn(|order| {
        let derivatives: usize =
            (0..=order).map(|degree| 2 * basis.derivatives.below[degree + 1]).sum();
        let products = |degree: usize| {
            below[degree + 1].saturating_sub(below[degree]) * below[order - degree + 1]
        };
        let shared = 300 + derivatives + 8 * below[order + 1];
        let all = [order, basis.rank.min(order)]
            .map(|top| shared + (basis.rank..=top).map(products).sum::<usize>());
        all.map(|cycles| (cycles as f64 / if double { 12.0 } else { 4.0 }) as u32)
    })
}
