//! The lists of all bodies, which depend on nothing but the positions that they were made from.

use rayon::prelude::*;

use super::Neighbourhood;
use super::clusters::{Point, split};
use super::neighbourhood::image_near;
use super::patch::{self, Patch, Search};
use crate::lanes::{Aligned, Element, Pack, Register};
use crate::real::Real;

/// A wide skin costs only a distance for each further cluster, and saves making lists.
const SKIN: f64 = 0.2;
/// The lanes of the widest register.
const MAX_LANES: usize = 16;

/// Bodies in clusters, and the clusters in patches.
pub(super) struct Lists<E> {
    dimension: usize,
    periods: [[E; 2]; 3],
    skin: f64,
    reach: f64,
    /// The body in each slot. Spare lanes of the last cluster repeat its last body.
    pub bodies: Vec<u32>,
    /// The slot of each body.
    pub slots: Vec<u32>,
    /// Where the bodies were when the lists were made, within half a side of the origin, and their
    /// images that are nearest to those now. Each is `[cluster][axis][lane]`.
    anchors: Aligned<E>,
    pub positions: Aligned<E>,
    /// A coordinate that no body or image comes near.
    far: E,
    pub patches: Vec<Patch>,
    points: Vec<Point<E>>,
}

impl<E: Element> Lists<E> {
    /// Room for at least one body in up to three dimensions.
    pub(super) fn new(
        around: Neighbourhood,
        bodies: usize,
        dimension: usize,
        lanes: usize,
    ) -> Self {
        let (skin, slots) = (around.skin(SKIN, bodies, dimension), bodies.next_multiple_of(lanes));
        Self {
            dimension,
            periods: around.periods().map(|period| period.map(E::narrow)),
            skin,
            reach: around.reach(skin, if E::DOUBLE { f64::EPSILON } else { f32::EPSILON.into() }),
            bodies: vec![0; slots],
            slots: vec![0; bodies],
            anchors: Aligned::zeros(3 * slots),
            positions: Aligned::zeros(3 * slots),
            far: E::default(),
            patches: Vec::new(),
            points: Vec::new(),
        }
    }

    /// The sides of the box, with 0 along open axes.
    pub(super) fn sides(&self) -> [E; 3] {
        self.periods.map(|[side, _]| side)
    }

    /// Sets `to` to the rows of `positions` plus any `residuals`, brought into the box first.
    pub(super) fn wrap<S: Register<Element = E>>(
        &self,
        (positions, residuals): (&[E], Option<&[E]>),
        to: &mut [E],
    ) {
        // Lane `at` of a run of whole rows has the period of its axis.
        let run = self.dimension * S::LANES;
        let periods = [0, 1].map(|part| -> Vec<E> {
            (0..run).map(|at| self.periods[at % self.dimension][part]).collect()
        });
        S::vectorize(
            #[inline(always)]
            || {
                let load = Pack::<S, 1>::load;
                for at in (0..to.len()).step_by(S::LANES) {
                    let period = [load(&periods[0][at % run..]), load(&periods[1][at % run..])];
                    let x = image_near(load(&positions[at..]), Pack::constant(0.0), period);
                    match residuals {
                        Some(residuals) => (x + load(&residuals[at..])).store(&mut to[at..]),
                        None => x.store(&mut to[at..]),
                    }
                }
            },
        );
    }

    /// Makes the lists for bodies at the rows of `reference`. Gives false if a number is not finite,
    /// or the bodies have too many neighbours.
    pub(super) fn make<S: Register<Element = E>>(&mut self, reference: &[E]) -> bool {
        let (lanes, dimension, count) = (S::LANES, self.dimension, self.slots.len());
        let mut rows = std::mem::replace(&mut self.positions, Aligned::zeros(0));
        self.wrap::<S>((reference, None), &mut rows[..reference.len()]);
        let point = |(row, body): (&[E], u32)| {
            (std::array::from_fn(|axis| row.get(axis).copied().unwrap_or_default()), body)
        };
        self.points.clear();
        self.points.extend(rows.chunks_exact(dimension).zip(0..count as u32).map(point));
        let finite =
            rows[..count * dimension].iter().fold(true, |all, &x| all & x.into().is_finite());
        self.positions = rows;
        if !finite {
            return false;
        }
        let nodes = split(&mut self.points, lanes);
        let anchors = &mut *self.anchors;
        for (slot, to) in self.bodies.iter_mut().enumerate() {
            let (x, body) = self.points[slot.min(count - 1)];
            *to = body;
            self.slots[body as usize] = slot.min(count - 1) as u32;
            (0..3).for_each(|axis| {
                anchors[(slot / lanes * 3 + axis) * lanes + slot % lanes] = x[axis]
            });
        }
        let size = nodes[0].low[0].into().abs().max(nodes[0].high[0].into().abs());
        self.far = E::narrow(4.0 * (size + self.periods[0][0].into() + self.reach));

        let (mut roots, mut at) = (Vec::new(), 0);
        while let Some(node) = nodes.get(at) {
            let fits = node.clusters.len() * lanes <= patch::BODIES;
            roots.extend(fits.then_some(node));
            at += if fits { node.family() } else { 1 };
        }
        let (sides, reach) = (self.sides(), self.reach);
        let search =
            Search { nodes: &nodes, positions: &self.anchors, bodies: count, sides, reach };
        self.patches.resize_with(roots.len(), Patch::default);
        self.patches.par_iter_mut().zip(roots).all(|(patch, own)| {
            S::vectorize(
                #[inline(always)]
                || search.run::<S>(own, patch),
            )
        })
    }

    /// Takes the bodies' present rows. Gives whether the lists still hold: whether every body is
    /// within half the skin of where it was, so that no two have come nearer by more than the skin.
    pub(super) fn follow<S: Register<Element = E>>(&mut self, rows: (&[E], Option<&[E]>)) -> bool {
        let mut positions = std::mem::replace(&mut self.positions, Aligned::zeros(0));
        let shares = positions.par_chunks_mut(3 * 4096).zip(self.anchors.par_chunks(3 * 4096));
        let hold = shares.zip(self.bodies.par_chunks(4096)).all(|((to, anchors), bodies)| {
            S::vectorize(
                #[inline(always)]
                || self.follow_some::<S>(rows, bodies, anchors, to),
            )
        });
        let (spare, last) = (self.bodies.len() - self.slots.len(), positions.len() - 2 * S::LANES);
        positions[last - spare..last].fill(self.far);
        self.positions = positions;
        hold
    }

    #[inline(always)]
    fn follow_some<S: Register<Element = E>>(
        &self,
        (positions, residuals): (&[E], Option<&[E]>),
        bodies: &[u32],
        anchors: &[E],
        to: &mut [E],
    ) -> bool {
        let (lanes, dimension, zero) = (S::LANES, self.dimension, Pack::<S, 1>::constant(0.0));
        let gather = |rows: &[E], bodies: &[u32], to: &mut [E]| {
            for (lane, &body) in bodies.iter().enumerate() {
                let row = &rows[body as usize * dimension..][..dimension];
                // A row of a constant length is no loop.
                if let &[x, y, z] = row {
                    (to[lane], to[lanes + lane], to[2 * lanes + lane]) = (x, y, z);
                } else {
                    (0..3).for_each(|axis| {
                        to[axis * lanes + lane] = row.get(axis).copied().unwrap_or_default()
                    });
                }
            }
        };
        for (bodies, to) in bodies.chunks_exact(lanes).zip(to.chunks_exact_mut(3 * lanes)) {
            gather(positions, bodies, to);
        }
        let (mut stale, mut owed) = (zero.lower(zero), [E::default(); 3 * MAX_LANES]);
        let clusters = to.chunks_exact_mut(3 * lanes).zip(anchors.chunks_exact(3 * lanes));
        for ((to, anchors), bodies) in clusters.zip(bodies.chunks_exact(lanes)) {
            residuals.into_iter().for_each(|residuals| gather(residuals, bodies, &mut owed));
            let mut moved2 = zero;
            for (axis, &[side, inverse]) in self.periods.iter().enumerate() {
                let (at, period) = (axis * lanes, [Pack::splat(side), Pack::splat(inverse)]);
                let x = image_near(Pack::load(&to[at..]), zero, period) + Pack::load(&owed[at..]);
                let anchor = Pack::load(&anchors[at..]);
                let x = image_near(x, anchor, period);
                x.store(&mut to[at..]);
                moved2 += ((x - anchor) * (2.0 / self.skin)).square();
            }
            stale = stale | !moved2.lower_equal(1.0);
        }
        !Pack::<S, 1>::any(stale)
    }
}
