//! The force within one chunk of few sources, in three passes: distances, formulas and sums.
//!
//! Laws share the distances, and only the middle pass is compiled for each. Every body adds up its
//! sources in order, so the bits are those of a one-off sum, however the bodies are seated.

use super::chunk::{Chunk, Forces};
use super::strength::{Meetings, Precise, prefers_compiled};
use super::{Census, Pull, Seating};
use crate::lanes::{Aligned, Element, Isa, Pack, Register};
use crate::pairs::nearest_image;
use crate::program::Trace;
use crate::real::Real;

/// The registers of systems in a chunk that is seated across lanes.
pub(super) const ACROSS: usize = 4;

/// A [`Pull`] for one seating.
pub(super) struct Term<E> {
    pull: Pull,
    /// The formula's program, if that is faster than its compiled loop.
    interpreted: Option<Trace>,
    parameters: Vec<E>,
    /// Each side of a box, and its reciprocal.
    sides: Option<[[E; 2]; 3]>,
    sources: usize,
    /// The slots of the targets and the sources in each register of pairs.
    slots: Vec<[u32; 2]>,
    /// Whether the distances of the term before serve this one too.
    shares_distances: bool,
    /// `[chunk][column][slot]`: the targets' values, the sources', the weights, and the own factors.
    columns: Aligned<E>,
    /// The first of each of those.
    starts: [usize; 5],
}

/// The force on bodies that are seated in small chunks.
pub(super) struct Few<E> {
    isa: Isa,
    terms: Vec<Term<E>>,
    /// Each slot's place among its sources.
    places: Aligned<E>,
    chunk: usize,
    dimension: usize,
}

/// What one thread computes in.
pub(super) struct Scratch<E> {
    distances: Aligned<E>,
    strengths: Aligned<E>,
    shrunk: Aligned<E>,
}

impl<E: Precise> Few<E> {
    pub(super) fn new(
        isa: Isa,
        pulls: Vec<Pull>,
        census: &Census<'_>,
        seating: &Seating,
        across: bool,
    ) -> Result<Self, String> {
        let (chunk, lanes, dimension) =
            (seating.chunk, isa.lanes::<E>(), pulls[0].layout.dimension);
        let mut terms: Vec<Term<E>> = Vec::new();
        for mut pull in pulls {
            let (layout, narrow) = (pull.layout, |index: usize| E::narrow(pull.parameters[index]));
            let sources = if pull.from_massive { census.massive } else { census.each };
            let parameters: Vec<E> = (0..layout.parameters)
                .chain(layout.cutoff_parameter()..pull.parameters.len())
                .map(narrow)
                .collect();
            let side = |axis: usize| [0, 1].map(|part| narrow(layout.parameters + 2 * axis + part));
            let sides =
                layout.periodic.then(|| [0, 1, 2].map(|axis| side(axis.min(dimension - 1))));
            let trace = pull.strength.trace(layout)?;
            let compiled = prefers_compiled(isa, &*pull.strength, &trace, layout, &parameters);
            let (columns, starts) = columns(&pull, seating);
            pull.values = Default::default();
            terms.push(Term {
                interpreted: (!compiled).then_some(trace),
                parameters,
                sides,
                sources,
                slots: meetings(chunk, lanes, sources, across),
                shares_distances: terms.last().is_some_and(|last| {
                    (last.sources, &last.pull.shrink) == (sources, &pull.shrink)
                }),
                columns,
                starts,
                pull,
            });
        }
        // Distances that are shared are also checked once, for the term with the least reach.
        for at in (1..terms.len()).rev() {
            if terms[at].shares_distances {
                terms[at - 1].pull.reach = terms[at - 1].pull.reach.min(terms[at].pull.reach);
            }
        }
        let places = if across { Vec::new() } else { seating.places() };
        let places = Aligned::from_iter(places.iter().map(|place| E::narrow(place[1].into())));
        Ok(Self { isa, terms, places, chunk, dimension })
    }

    /// The pairs that one force on one chunk evaluates.
    pub(super) fn pairs(&self) -> usize {
        self.terms.iter().map(|term| term.slots.len() * self.isa.lanes::<E>()).sum()
    }

    pub(super) fn scratch(&self) -> Scratch<E> {
        let [distances, strengths] = [(); 2].map(|()| Aligned::zeros(self.pairs()));
        Scratch { distances, strengths, shrunk: Aligned::zeros(self.chunk * self.dimension) }
    }
}

/// The slots of each register of pairs, in the order of [`Passes::distances`].
fn meetings(chunk: usize, lanes: usize, sources: usize, across: bool) -> Vec<[u32; 2]> {
    let width = if across { ACROSS * lanes } else { lanes };
    let mut slots = Vec::new();
    for target in 0..chunk / width {
        for source in 0..if across { target } else { sources } {
            let source = if across { source * width } else { source };
            let registers = (0..width).step_by(lanes);
            slots.extend(
                registers.map(|at| [target * width + at, source + at].map(|slot| slot as u32)),
            );
        }
    }
    slots
}

/// What stays the same in `pull`, in columns by chunk, and where each kind of column starts.
fn columns<E: Element>(pull: &Pull, seating: &Seating) -> (Aligned<E>, [usize; 5]) {
    let (layout, own) = (pull.layout, pull.own_factors.as_deref());
    let widths = layout.widths().map(|width| width - layout.dimension);
    let [targets, sources] = layout.values;
    let mut all: Vec<(&[f64], usize, usize)> = Vec::new();
    all.extend((0..targets).map(|column| (&pull.values[0][..], widths[0], column)));
    all.extend((0..=sources).map(|column| (&pull.values[1][..], widths[1], column)));
    all.extend(own.map(|factors| (factors, 1, 0)));
    let values = seating.bodies.chunks(seating.chunk).flat_map(|bodies| {
        all.iter().flat_map(move |&(rows, width, column)| {
            bodies.iter().map(move |&body| E::narrow(rows[body as usize * width + column]))
        })
    });
    let starts = [0, targets, targets + sources, targets + sources + 1, all.len()];
    (Aligned::from_iter(values), starts.map(|column| column * seating.chunk))
}

/// The passes in `D` dimensions. With `U` above 1, each lane is a system of its own.
pub(super) struct Passes<'a, S: Register, const U: usize, const D: usize> {
    pub few: &'a Few<S::Element>,
    pub scratch: &'a mut Scratch<S::Element>,
}

impl<S: Register<Element: Precise>, const U: usize, const D: usize> Forces<S>
    for Passes<'_, S, U, D>
{
    #[inline(always)]
    fn evaluate(&mut self, chunk: &Chunk, positions: &[S::Element], to: &mut [S::Element]) -> bool {
        let (few, Scratch { distances, strengths, shrunk }) = (self.few, &mut *self.scratch);
        let places = if U == 1 { &few.places[chunk.index * few.chunk..][..few.chunk] } else { &[] };
        let (positions, mut in_range) = (&positions[..few.chunk * D], true);
        for (index, term) in few.terms.iter().enumerate() {
            if !(term.shares_distances || term.pull.shrink.is_empty()) {
                Self::shrink(positions, &term.pull.shrink, shrunk);
            }
            let positions = if term.pull.shrink.is_empty() { positions } else { &shrunk[..] };
            let (starts, length) = (&term.starts, term.starts[4]);
            let columns = &term.columns[chunk.index * length..][..length];
            if !term.shares_distances {
                in_range &= match &term.sides {
                    Some(sides) => Self::distances(term, Some(sides), positions, places, distances),
                    None => Self::distances(term, None, positions, places, distances),
                };
            }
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
            let (weights, own) = columns[starts[2]..].split_at(few.chunk);
            let inputs = [positions, places, strengths, weights, own];
            match &term.sides {
                Some(sides) => Self::sums(term, Some(sides), inputs, index > 0, to),
                None => Self::sums(term, None, inputs, index > 0, to),
            }
        }
        in_range
    }
}

impl<S: Register, const U: usize, const D: usize> Passes<'_, S, U, D> {
    const WIDTH: usize = U * S::LANES;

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
