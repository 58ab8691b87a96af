//! The loops that spread bodies on a mesh, and gather its values back.
//!
//! The mesh is planes along x, of rows along y, of points along z. Planes and rows have a *halo*:
//! spare rows and points past their end, which stand for the first ones. So a body's part of a row
//! is one register, or a few, wherever it lies.

use super::spline::pieces;
use crate::lanes::{Element, Register};

/// No spline is wider than this, even when it is rounded up to whole registers.
const WIDEST: usize = 16;

/// Where a body lies on the mesh.
#[derive(Clone, Copy, Default)]
pub(super) struct Site<E> {
    /// The first point that it touches.
    pub cell: [u32; 3],
    /// Its distance from the middle of its cell, in cells.
    pub offset: [E; 3],
    pub weight: E,
}

/// The mesh's shape in memory, and the splines.
pub(super) struct Stencil<E> {
    pub points: [usize; 3],
    pub order: usize,
    /// The lengths of a row and of a plane, with their halos.
    pub row: usize,
    pub plane: usize,
    /// The polynomials of the weights and of their slopes: `[power][point]`.
    weights: [[E; WIDEST]; WIDEST],
    slopes: [[E; WIDEST]; WIDEST],
}

/// The polynomials of one register of points, from the point `first` on.
#[inline(always)]
fn horner<S: Register>(terms: &[[S::Element; WIDEST]], first: usize, offset: S::Element) -> S {
    let (offset, mut sum) = (S::splat(offset), S::load(&terms[terms.len() - 1][first..]));
    for power in (0..terms.len() - 1).rev() {
        sum = sum.mul_add(offset, S::load(&terms[power][first..]));
    }
    sum
}

/// Those of all `P` points.
#[inline(always)]
fn values<S: Register, const P: usize>(
    terms: &[[S::Element; WIDEST]],
    offset: S::Element,
) -> [S::Element; WIDEST] {
    let mut values = [S::Element::default(); WIDEST];
    for part in 0..P.div_ceil(S::LANES) {
        horner::<S>(terms, part * S::LANES, offset).store(&mut values[part * S::LANES..]);
    }
    values
}

impl<E: Element> Stencil<E> {
    pub(super) fn new(points: [usize; 3], order: usize) -> Self {
        let [mut weights, mut slopes] = [[[E::default(); WIDEST]; WIDEST]; 2];
        for (point, piece) in pieces(order).into_iter().enumerate() {
            for (power, term) in piece.into_iter().enumerate() {
                weights[power][point] = E::narrow(term);
                if power > 0 {
                    slopes[power - 1][point] = E::narrow(power as f64 * term);
                }
            }
        }
        let row = points[2] + order.next_multiple_of(8);
        Self { points, order, row, plane: (points[1] + order - 1) * row, weights, slopes }
    }

    /// Adds `sites`, which all start on one plane, to `planes`. Those are some that they touch, in
    /// order, and the first `skipped` are left to someone else.
    #[inline(always)]
    pub(super) fn spread<S: Register<Element = E>, const P: usize>(
        &self,
        sites: &[Site<E>],
        skipped: usize,
        planes: &mut [E],
    ) {
        let (terms, row, plane) = (&self.weights[..P], self.row, self.plane);
        let count = (planes.len() / plane).min(P - skipped);
        for site in sites {
            let along_x = values::<S, P>(terms, site.offset[0]);
            let along_y = values::<S, P>(terms, site.offset[1]);
            for part in 0..P.div_ceil(S::LANES) {
                let along_z = horner::<S>(terms, part * S::LANES, site.offset[2]);
                let mut rows = [along_z.mul(S::splat(site.weight)); P];
                for b in 0..P {
                    rows[b] = rows[b].mul(S::splat(along_y[b]));
                }
                let corner = site.cell[1] as usize * row + site.cell[2] as usize + part * S::LANES;
                for (a, &share) in along_x[skipped..][..count].iter().enumerate() {
                    let patch = &mut planes[a * plane + corner..][..(P - 1) * row + S::LANES];
                    for (b, weights) in rows.iter().enumerate() {
                        let points = &mut patch[b * row..b * row + S::LANES];
                        weights.mul_add(S::splat(share), S::load(points)).store(points);
                    }
                }
            }
        }
    }

    /// At each of `sites`, the slopes of `mesh` along each axis, per cell, and then its value.
    #[inline(always)]
    pub(super) fn gather<S: Register<Element = E>, const P: usize>(
        &self,
        sites: &[Site<E>],
        mesh: &[E],
        results: &mut [[E; 4]],
    ) {
        let (weights, slopes) = (&self.weights[..P], &self.slopes[..P - 1]);
        let (row, plane, planes, zero) =
            (self.row, self.plane, self.points[0], S::splat(E::default()));
        for (site, result) in sites.iter().zip(results) {
            let [x, y, z] = site.offset;
            let (along_x, slope_x) = (values::<S, P>(weights, x), values::<S, P>(slopes, x));
            let (along_y, slope_y) = (values::<S, P>(weights, y), values::<S, P>(slopes, y));
            let mut totals = [zero; 4];
            for part in 0..P.div_ceil(S::LANES) {
                let corner = site.cell[1] as usize * row + site.cell[2] as usize + part * S::LANES;
                let (mut value, mut by_x, mut by_y) = (zero, zero, zero);
                let mut at = site.cell[0] as usize;
                for a in 0..P {
                    let patch = &mesh[at * plane + corner..][..(P - 1) * row + S::LANES];
                    let (mut flat, mut sloped) = (zero, zero);
                    for b in 0..P {
                        let points = S::load(&patch[b * row..b * row + S::LANES]);
                        flat = points.mul_add(S::splat(along_y[b]), flat);
                        sloped = points.mul_add(S::splat(slope_y[b]), sloped);
                    }
                    value = flat.mul_add(S::splat(along_x[a]), value);
                    by_x = flat.mul_add(S::splat(slope_x[a]), by_x);
                    by_y = sloped.mul_add(S::splat(along_x[a]), by_y);
                    at = if at + 1 == planes { 0 } else { at + 1 };
                }
                let along_z = horner::<S>(weights, part * S::LANES, z);
                totals = [
                    by_x.mul_add(along_z, totals[0]),
                    by_y.mul_add(along_z, totals[1]),
                    value.mul_add(horner::<S>(slopes, part * S::LANES, z), totals[2]),
                    value.mul_add(along_z, totals[3]),
                ];
            }
            *result = [totals[0].total(), totals[1].total(), totals[2].total(), totals[3].total()];
        }
    }

    /// Adds the halos of a `plane` to the points that they stand for.
    #[inline(always)]
    pub(super) fn fold(&self, plane: &mut [E]) {
        let add = |to: &mut [E], from: &[E]| {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = *to + from);
        };
        let (rows, halo) = plane.split_at_mut(self.points[1] * self.row);
        add(rows, halo);
        for row in rows.chunks_exact_mut(self.row) {
            let (points, halo) = row.split_at_mut(self.points[2]);
            add(points, &halo[..self.order - 1]);
        }
    }

    /// Fills the halos of a `plane` from the points that they stand for.
    #[inline(always)]
    pub(super) fn unfold(&self, plane: &mut [E]) {
        let (rows, halo) = plane.split_at_mut(self.points[1] * self.row);
        for row in rows.chunks_exact_mut(self.row) {
            row.copy_within(..self.order - 1, self.points[2]);
        }
        halo.copy_from_slice(&rows[..halo.len()]);
    }
}
