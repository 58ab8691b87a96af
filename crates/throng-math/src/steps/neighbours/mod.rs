//! Forces with a cutoff, over lists of neighbours that last for many steps.
//!
//! Bodies are sorted into clusters that each fill a register, after Páll and Hess (2013), and each
//! body lists the clusters within the cutoff and a skin. Patches of clusters are independent work:
//! each sums into a place of its own, and those are added up in a fixed order, so the bits do not
//! depend on the threads. They do depend on the reference positions that the lists were made from,
//! which is why those are a [buffer](super::Buffer::REFERENCE) of the run.

mod clusters;
mod lists;
mod neighbourhood;
mod passes;
mod patch;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, PoisonError};

use lists::Lists;
pub use neighbourhood::Neighbourhood;
use passes::{Passes, Scratch};
use rayon::prelude::*;

use super::strength::{Precise, prefers_compiled};
use super::{Pull, Seating};
use crate::lanes::{self, Aligned, Element, Isa, Register};
use crate::program::Trace;

/// A [`Pull`] over the lists.
struct Term<E> {
    pull: Pull,
    /// The formula's program, if that is faster than its compiled loop.
    interpreted: Option<Trace>,
    /// The formula's own, and then the squared cutoff.
    parameters: Vec<E>,
    shrink: Vec<E>,
    /// Whether any weight is not 1.
    is_weighted: bool,
    /// Each body's weight, its values as a target and its values as a source.
    rows: Vec<E>,
    /// The same by slot: `[column][slot]`.
    columns: Aligned<E>,
    own_factors: Option<Vec<E>>,
}

impl<E: Precise> Term<E> {
    fn new(isa: Isa, mut pull: Pull, seating: &Seating, slots: usize) -> Result<Self, String> {
        let (layout, bodies) = (pull.layout, seating.slots.len());
        let parameters = (0..layout.parameters).chain([layout.cutoff_parameter()]);
        let parameters: Vec<E> = parameters.map(|at| E::narrow(pull.parameters[at])).collect();
        let trace = pull.strength.trace(layout)?;
        let compiled = prefers_compiled(isa, &*pull.strength, &trace, layout, &parameters);
        let (values, [own, others]) = (std::mem::take(&mut pull.values), layout.values);
        let row = |&body: &u32| {
            let [target, source] = values.each_ref().map(|all| {
                let width = all.len() / bodies;
                &all[body as usize * width..][..width]
            });
            source[others..].iter().chain(&target[..own]).chain(&source[..others])
        };
        let rows: Vec<E> = seating.bodies.iter().flat_map(row).copied().map(E::narrow).collect();
        let narrowed = |values: &[f64]| values.iter().copied().map(E::narrow).collect::<Vec<_>>();
        Ok(Self {
            interpreted: (!compiled).then_some(trace),
            parameters,
            shrink: narrowed(&pull.shrink),
            is_weighted: rows.iter().step_by(1 + own + others).any(|&weight| weight.into() != 1.0),
            rows,
            columns: Aligned::zeros((1 + own + others) * slots),
            own_factors: pull.own_factors.take().map(|all| narrowed(&seating.seated(&all, 1))),
            pull,
        })
    }
}

impl<E> Term<E> {
    /// The columns after the weights.
    fn values(&self) -> usize {
        self.pull.layout.values.iter().sum()
    }
}

/// The terms of a force that have a cutoff, with one set of lists for all.
pub(super) struct Neighbours<E> {
    isa: Isa,
    terms: Vec<Term<E>>,
    lists: Lists<E>,
    /// Whether the lists are those of the reference positions.
    pub is_made: bool,
    /// How often they have been made.
    pub makings: u64,
    /// What each patch gives its images, one after another: `[image][axis][lane]`.
    shares: Aligned<E>,
    /// The images of each cluster in turn, and where each cluster's end.
    images: [Vec<u32>; 2],
    /// `[cluster][axis][lane]`.
    sums: Aligned<E>,
    /// What a [`Scratch`] needs room for, and those that no thread is using.
    sizes: [usize; 3],
    spare: Mutex<Vec<Scratch<E>>>,
}

impl<E: Precise> Neighbours<E> {
    /// For one system that is seated together, in up to three dimensions.
    pub(super) fn new(
        isa: Isa,
        pulls: Vec<Pull>,
        around: Neighbourhood,
        seating: &Seating,
    ) -> Result<Self, String> {
        let (bodies, lanes) = (seating.slots.len(), isa.lanes::<E>());
        let (slots, dimension) = (bodies.next_multiple_of(lanes), pulls[0].layout.dimension);
        let terms = pulls.into_iter().map(|pull| Term::new(isa, pull, seating, slots));
        Ok(Self {
            isa,
            terms: terms.collect::<Result<_, _>>()?,
            lists: Lists::new(around, bodies, dimension, lanes),
            is_made: false,
            makings: 0,
            shares: Aligned::zeros(0),
            images: Default::default(),
            sums: Aligned::zeros(3 * slots),
            sizes: [0; 3],
            spare: Mutex::default(),
        })
    }

    /// Adds to the rows of `to` the accelerations at these positions and any residuals, first
    /// renewing the `reference` and the lists if they are stale. Gives false if that cannot be done.
    pub(super) fn add<S: Register<Element = E>>(
        &mut self,
        rows: (&[E], Option<&[E]>),
        reference: &mut [E],
        to: &mut [E],
    ) -> bool {
        if !((self.is_made || self.make::<S>(reference)) && self.lists.follow::<S>(rows)) {
            self.lists.wrap::<S>(rows, reference);
            if !(self.make::<S>(reference) && self.lists.follow::<S>(rows)) {
                return false;
            }
        }
        (0..self.terms.len()).all(|term| {
            self.sum::<S>(term);
            self.hand_out::<S>(term, to);
            let Pull { reach, shrink, .. } = &self.terms[term].pull;
            let size = || lanes::magnitude(self.isa, rows.0) * shrink.iter().product::<f64>();
            reach.is_infinite() || size() <= *reach
        })
    }

    fn make<S: Register<Element = E>>(&mut self, reference: &[E]) -> bool {
        (self.is_made, self.makings) = (self.lists.make::<S>(reference), self.makings + 1);
        if !self.is_made {
            return false;
        }
        let Lists { bodies, patches, .. } = &self.lists;
        for Term { rows, columns, .. } in &mut self.terms {
            let width = columns.len() / bodies.len();
            for (column, values) in columns.chunks_exact_mut(bodies.len()).enumerate() {
                let values = values.iter_mut().zip(bodies);
                values.for_each(|(value, &body)| *value = rows[body as usize * width + column]);
            }
        }
        // A counting sort, after which each cluster's count is where its images end.
        let (all, [images, ends]) =
            (patches.iter().flat_map(|patch| &patch.images), &mut self.images);
        *ends = vec![0; bodies.len() / S::LANES];
        all.clone().for_each(|image| ends[image.cluster as usize] += 1);
        let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        images.resize(total as usize, 0);
        for (at, image) in (0..).zip(all) {
            images[ends[image.cluster as usize] as usize] = at;
            ends[image.cluster as usize] += 1;
        }
        if self.shares.len() < 3 * S::LANES * images.len() {
            self.shares = Aligned::zeros(3 * S::LANES * (images.len() + images.len() / 8));
        }
        for patch in patches {
            let lengths = patch.ends.windows(2).map(|ends| ends[1] - ends[0]);
            let longest = lengths.fold(patch.ends[0], u32::max) as usize;
            let needed = [patch.images.len(), patch.clusters.len(), longest];
            for (size, needed) in
                self.sizes.iter_mut().zip(needed).filter(|(size, needed)| **size < *needed)
            {
                (*size, self.spare) = (needed + needed / 8, Mutex::default());
            }
        }
        true
    }

    /// Sets the sums to those of one term.
    fn sum<S: Register<Element = E>>(&mut self, term: usize) {
        let (Self { isa, lists, terms, sizes, spare, shares, images, sums, .. }, run) =
            (self, 3 * S::LANES);
        let passes = Passes {
            isa: *isa,
            term: &terms[term],
            positions: &lists.positions,
            sides: lists.sides(),
        };
        let (sizes, columns) = (*sizes, terms.iter().map(Term::values).fold(0, usize::max));
        let spare = &*spare;
        let spare = || spare.lock().unwrap_or_else(PoisonError::into_inner);
        let mut rest = &mut **shares;
        let share = |patch: &patch::Patch| rest.split_off_mut(..run * patch.images.len());
        let parts: Vec<_> = lists.patches.iter().filter_map(share).collect();
        lists.patches.par_iter().zip_eq(parts).with_max_len(1).for_each(|(patch, share)| {
            let kept = spare().pop();
            let mut scratch = kept.unwrap_or_else(|| Scratch::new(S::LANES, sizes, columns));
            S::vectorize(
                #[inline(always)]
                || passes.run::<S>(patch, &mut scratch, share),
            );
            spare().push(scratch);
        });
        let (shares, [images, ends], restore) = (&**shares, &*images, &terms[term].pull.restore);
        sums.par_chunks_mut(3 * 4096).enumerate().for_each(|(index, sums)| {
            S::vectorize(
                #[inline(always)]
                || {
                    for (cluster, sums) in
                        (index * 4096 / S::LANES..).zip(sums.chunks_exact_mut(run))
                    {
                        let start = cluster.checked_sub(1).map_or(0, |last| ends[last]);
                        let mut total = lanes::Pack::<S, 3>::splat(E::default());
                        for &image in &images[start as usize..ends[cluster] as usize] {
                            total += lanes::Pack::load(&shares[image as usize * run..]);
                        }
                        for &factor in restore {
                            total *= factor;
                        }
                        total.store(sums);
                    }
                },
            );
        });
    }

    /// Adds the sums to the rows of `to`, each times its own factor in one term.
    fn hand_out<S: Register<Element = E>>(&self, term: usize, to: &mut [E]) {
        let (Term { pull, own_factors, .. }, sums) = (&self.terms[term], &*self.sums);
        let dimension = pull.layout.dimension;
        let shares = to.par_chunks_mut(dimension * 4096).zip(self.lists.slots.par_chunks(4096));
        shares.enumerate().for_each(|(index, (rows, slots))| {
            let own_factors = own_factors.as_ref().map(|all| &all[index * 4096..][..slots.len()]);
            // A row of a constant length is no loop.
            match dimension {
                1 => add_rows::<S, 1>(sums, slots, own_factors, rows),
                2 => add_rows::<S, 2>(sums, slots, own_factors, rows),
                _ => add_rows::<S, 3>(sums, slots, own_factors, rows),
            }
        });
    }
}

/// Adds to each of the `rows` the sums in its own of `slots`, times its own of any `factors`.
fn add_rows<S: Register, const D: usize>(
    sums: &[S::Element],
    slots: &[u32],
    factors: Option<&[S::Element]>,
    rows: &mut [S::Element],
) {
    for (body, (row, &slot)) in rows.as_chunks_mut::<D>().0.iter_mut().zip(slots).enumerate() {
        let (factor, slot) = (factors.map_or(Element::narrow(1.0), |all| all[body]), slot as usize);
        let sums = &sums[slot / S::LANES * 3 * S::LANES + slot % S::LANES..][..=2 * S::LANES];
        for (axis, total) in row.iter_mut().enumerate() {
            *total = *total + sums[axis * S::LANES] * factor;
        }
    }
}
