//! A force on small chunks of bodies, laid out for the [three passes](super::passes).

use super::pull::Pull;
use super::seating::{Census, Seating};
use super::strength::{Precise, prefers_compiled};
use crate::lanes::{Aligned, Element, Isa};
use crate::program::{Binary, Op, Trace, Unary};

/// The registers of systems in a chunk that is seated across lanes.
pub(super) const ACROSS: usize = 4;

/// A [`Pull`] for one seating.
pub(super) struct Term<E> {
    pub pull: Pull,
    /// The formula's program, if that is faster than its compiled loop.
    pub interpreted: Option<Trace>,
    pub parameters: Vec<E>,
    /// Each side of a box, and its reciprocal.
    pub sides: Option<[[E; 2]; 3]>,
    pub sources: usize,
    /// The slots of the targets and the sources in each register of pairs.
    pub slots: Vec<[u32; 2]>,
    /// If the formula is to be taken once a pair: the two places of each, in whole registers.
    pub once: Vec<[u32; 2]>,
    /// Whether the distances of the term before serve this one too.
    pub shares_distances: bool,
    /// `[chunk][column][slot]`: the targets' values, the sources', the weights, and the own factors.
    pub columns: Aligned<E>,
    /// The first of each of those.
    pub starts: [usize; 5],
}

/// The force on bodies that are seated in small chunks.
pub(super) struct Few<E> {
    pub isa: Isa,
    pub terms: Vec<Term<E>>,
    /// Each slot's place among its sources.
    pub places: Aligned<E>,
    pub chunk: usize,
    pub dimension: usize,
}

/// What one thread computes in.
pub(super) struct Scratch<E> {
    pub distances: Aligned<E>,
    pub strengths: Aligned<E>,
    pub shrunk: Aligned<E>,
    /// The distances and the strengths of each pair once.
    pub packed: [Aligned<E>; 2],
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
            let whole = !across && sources == census.each && layout.values == [0; 2];
            let once = if whole { once_a_pair(&trace, sources, lanes) } else { Vec::new() };
            terms.push(Term {
                once,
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
        let [distances, strengths, first, second] = [(); 4].map(|()| Aligned::zeros(self.pairs()));
        Scratch {
            distances,
            strengths,
            shrunk: Aligned::zeros(self.chunk * self.dimension),
            packed: [first, second],
        }
    }
}

/// The slots of each register of pairs, in the order that the passes take them.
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

/// Where each pair of a system of `bodies` lies among the registers, from one side and from the other.
/// It is empty unless the formula is so costly that moving them one by one pays.
fn once_a_pair(formula: &Trace, bodies: usize, lanes: usize) -> Vec<[u32; 2]> {
    let cycles = formula.count(|op| match op {
        Op::Binary(Binary::Pow, ..) => 40,
        Op::Unary(Unary::Sqrt | Unary::Exp | Unary::Ln | Unary::Sin | Unary::Cos, _) => 16,
        Op::Binary(Binary::Div, ..) => 10,
        Op::Unary(Unary::Rsqrt | Unary::RsqrtCubed, _) => 6,
        Op::Binary(..) | Op::MulAdd(..) => 1,
        _ => 0,
    }) as usize;
    let pairs = bodies * (bodies - 1) / 2;
    if cycles * (bodies.div_ceil(lanes) * bodies - pairs.div_ceil(lanes)) < 3 * pairs + 60
        || pairs == 0
    {
        return Vec::new();
    }
    let place = |target: usize, source: usize| {
        ((target / lanes * bodies + source) * lanes + target % lanes) as u32
    };
    let mut places: Vec<_> =
        (0..bodies).flat_map(|a| (0..a).map(move |b| [place(a, b), place(b, a)])).collect();
    places.resize(pairs.next_multiple_of(lanes), places[0]);
    places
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
