//! The force within one chunk of few sources, in three passes: distances, formulas and sums.
//!
//! Laws share the distances, and only the middle pass is compiled for each. Every body adds up its
//! sources in order, so the bits are those of a one-off sum, however the bodies are seated.

use std::marker::PhantomData;

use super::few::{Few, Scratch, Term};
use super::strength::{Meetings, Precise};
use crate::lanes::{Pack, Register};
use crate::pairs::nearest_image;
use crate::real::Real;

/// The passes in `D` dimensions. With `U` above 1, each lane is a system of its own.
pub(super) struct Passes<S, const U: usize, const D: usize>(PhantomData<S>);

impl<S: Register<Element: Precise>, const U: usize, const D: usize> Passes<S, U, D> {
    const WIDTH: usize = U * S::LANES;

    /// Sets the accelerations of a `chunk`, and gives whether its positions were in reach.
    pub(super) fn evaluate(
        few: &Few<S::Element>,
        scratch: &mut Scratch<S::Element>,
        chunk: usize,
        positions: &[S::Element],
        to: &mut [S::Element],
    ) -> bool {
        S::vectorize(
            #[inline(always)]
            || Self::all(few, scratch, chunk, positions, to),
        )
    }

    #[inline(always)]
    fn all(
        few: &Few<S::Element>,
        scratch: &mut Scratch<S::Element>,
        chunk: usize,
        positions: &[S::Element],
        to: &mut [S::Element],
    ) -> bool {
        let Scratch { distances, strengths, shrunk, .. } = scratch;
        let places = if U == 1 { &few.places[chunk * few.chunk..][..few.chunk] } else { &[] };
        let (positions, mut in_range) = (&positions[..few.chunk * D], true);
        for (index, term) in few.terms.iter().enumerate() {
            if !(term.shares_distances || term.pull.shrink.is_empty()) {
                Self::shrink(positions, &term.pull.shrink, shrunk);
            }
            let positions = if term.pull.shrink.is_empty() { positions } else { &shrunk[..] };
            let (starts, length) = (&term.starts, term.starts[4]);
            let columns = &term.columns[chunk * length..][..length];
            if !term.shares_distances {
                in_range &= match &term.sides {
                    Some(sides) => Self::distances(term, Some(sides), positions, places, distances),
                    None => Self::distances(term, None, positions, places, distances),
                };
            }
            let strengths_of = |distances: &[S::Element], strengths: &mut [S::Element]| {
                let mut meetings = Meetings {
                    isa: few.isa,
                    parameters: &term.parameters,
                    distances,
                    strengths,
                    slots: &term.slots,
                    values: [columns, &columns[starts[1]..]],
                    chunk: few.chunk,
                    across: U > 1,
                };
                match &term.interpreted {
                    None => meetings.compiled(&*term.pull.strength),
                    Some(trace) => meetings.interpreted(trace, D),
                }
            };
            if U > 1 || term.once.is_empty() {
                strengths_of(distances, strengths);
            } else {
                let [packed, values] = &mut scratch.packed;
                packed
                    .iter_mut()
                    .zip(&term.once)
                    .for_each(|(r2, [at, _])| *r2 = distances[*at as usize]);
                strengths_of(&packed[..term.once.len()], values);
                for (&value, &[first, second]) in values.iter().zip(&term.once) {
                    (strengths[first as usize], strengths[second as usize]) = (value, value);
                }
            }
            let (weights, own) = columns[starts[2]..].split_at(few.chunk);
            let inputs = [positions, places, strengths, weights, own];
            match &term.sides {
                Some(sides) => Self::sums(term, Some(sides), inputs, index > 0, to),
                None => Self::sums(term, None, inputs, index > 0, to),
            }
        }
        in_range
    }

    #[inline(always)]
    fn shrink(positions: &[S::Element], factors: &[f64], to: &mut [S::Element]) {
        for (from, to) in positions.chunks_exact(S::LANES).zip(to.chunks_exact_mut(S::LANES)) {
            let mut value = Pack::<S, 1>::load(from);
            for &factor in factors {
                value *= factor;
            }
            value.store(to);
        }
    }

    /// A pack of positions.
    #[inline(always)]
    fn load(pack: &[S::Element]) -> [Pack<S, U>; D] {
        let mut position = [Pack::constant(0.0); D];
        for axis in 0..D {
            position[axis] = Pack::load(&pack[axis * Self::WIDTH..]);
        }
        position
    }

    /// From each of the `targets` to its source of this `index`.
    #[inline(always)]
    fn displacement(
        targets: &[Pack<S, U>; D],
        positions: &[S::Element],
        index: usize,
        sides: Option<&[[S::Element; 2]; 3]>,
    ) -> [Pack<S, U>; D] {
        let first = if U > 1 { index * D * Self::WIDTH } else { index / S::LANES * D * S::LANES };
        let (pack, mut delta) = (&positions[first..][..D * Self::WIDTH], *targets);
        for axis in 0..D {
            let source = match U {
                1 => Pack::splat(pack[axis * S::LANES + index % S::LANES]),
                _ => Pack::load(&pack[axis * Self::WIDTH..]),
            };
            delta[axis] = source - targets[axis];
            if let Some(sides) = sides {
                let [side, inverse] = sides[axis];
                delta[axis] = nearest_image(delta[axis], Pack::splat(side), Pack::splat(inverse));
            }
        }
        delta
    }

    /// Writes the squared distances; across lanes, of each pair once. Gives whether all are in reach.
    #[inline(always)]
    fn distances(
        term: &Term<S::Element>,
        sides: Option<&[[S::Element; 2]; 3]>,
        positions: &[S::Element],
        places: &[S::Element],
        mut to: &mut [S::Element],
    ) -> bool {
        let (one, reach2) = (Pack::<S, U>::constant(1.0), Pack::constant(term.pull.reach.powi(2)));
        let mut beyond = one.lower(one);
        for (target, pack) in positions.chunks_exact(D * Self::WIDTH).enumerate() {
            let (targets, sources) = (Self::load(pack), if U > 1 { target } else { term.sources });
            let mut countdown = if U > 1 { one } else { Pack::load(&places[target * S::LANES..]) };
            let row;
            (row, to) = to.split_at_mut(sources * Self::WIDTH);
            for (source, to) in row.chunks_exact_mut(Self::WIDTH).enumerate() {
                let delta = Self::displacement(&targets, positions, source, sides);
                let mut r2 = delta[0] * delta[0];
                for delta in &delta[1..] {
                    r2 = delta.mul_add(*delta, r2);
                }
                beyond = beyond | r2.greater(reach2);
                // A body's distance from itself would send a formula down its slow branch.
                if U == 1 {
                    r2 = Pack::select(countdown.equal(0.0), one, r2);
                    countdown -= one;
                }
                r2.store(to);
            }
        }
        !Pack::<S, U>::any(beyond)
    }

    /// Sets each body's acceleration, or with `adding` adds to it.
    #[inline(always)]
    fn sums(
        term: &Term<S::Element>,
        sides: Option<&[[S::Element; 2]; 3]>,
        [positions, places, strengths, weights, own]: [&[S::Element]; 5],
        adding: bool,
        to: &mut [S::Element],
    ) {
        let (zero, width, sources) = (Pack::<S, U>::constant(0.0), Self::WIDTH, term.sources);
        let packs = positions.chunks_exact(D * width).zip(to.chunks_exact_mut(D * width));
        for (target, (pack, to)) in packs.enumerate() {
            let (targets, mut sums) = (Self::load(pack), [zero; D]);
            macro_rules! add {
                ($source:expr, $pull:expr) => {{
                    let (pull, delta) =
                        ($pull, Self::displacement(&targets, positions, $source, sides));
                    for axis in 0..D {
                        sums[axis] = pull.mul_add(delta[axis], sums[axis]);
                    }
                }};
            }
            if U > 1 {
                for (source, weight) in weights.chunks_exact(width).enumerate() {
                    if source != target {
                        let (later, earlier) = (source.max(target), source.min(target));
                        let pair = &strengths[(later * (later - 1) / 2 + earlier) * width..];
                        add!(source, Pack::<S, U>::load(pair) * Pack::load(weight));
                    }
                }
            } else {
                let mut countdown = Pack::<S, U>::load(&places[target * width..]);
                let row = strengths[target * sources * width..].chunks_exact(width);
                for (source, (pair, &weight)) in row.zip(&weights[..sources]).enumerate() {
                    let pull = Pack::<S, U>::load(pair) * Pack::splat(weight);
                    add!(source, Pack::select(countdown.equal(zero), zero, pull));
                    countdown -= 1.0;
                }
            }
            for (mut sum, to) in sums.into_iter().zip(to.chunks_exact_mut(width)) {
                for &factor in &term.pull.restore {
                    sum *= factor;
                }
                if !own.is_empty() {
                    sum *= Pack::load(&own[target * width..]);
                }
                if adding { Pack::load(to) + sum } else { sum }.store(to);
            }
        }
    }
}
