//! Tiles run by the interpreter, which serves any program in any dimension.

use super::packed::GROUP;
use super::problem::{Fold, Problem, Tile};
use super::tile::{self, Evaluate, Run};
use super::wide::Wide;
use crate::lanes::{Aligned, Element, Pack, Register, WithRegister};
use crate::program::{Input, Machine, Outlet, Ports, Trace};
use crate::real::{Real, Sink};

/// Registers an operation handles at once, which spreads the cost of decoding it.
pub(super) const U: usize = 8;
/// The most sources that an operation handles in turn, which spreads that cost further.
pub(super) const BATCH: usize = 12;

/// A pack of targets and a source. If `ACROSS`, each lane has a source of its own, laid out as
/// the targets are.
pub(super) struct Operands<'a, E, const ACROSS: bool> {
    pub problem: &'a Problem<'a>,
    pub lanes: &'a [E],
    pub row: &'a [E],
    /// If the program is the rest of a [`Wide`] one, a pack for each of its sums.
    pub sums: &'a [E],
}

impl<E: Element, const ACROSS: bool> Operands<'_, E, ACROSS> {
    #[inline(always)]
    fn source<S: Register<Element = E>>(&self, column: usize) -> Pack<S, U> {
        if ACROSS { Pack::load(&self.row[column * GROUP..]) } else { Pack::splat(self.row[column]) }
    }

    #[inline(always)]
    fn delta<S: Register<Element = E>>(&self, axis: usize) -> Pack<S, U> {
        self.source(axis) - Pack::load(&self.lanes[axis * GROUP..])
    }
}

impl<S: Register, const ACROSS: bool> Ports<Pack<S, U>> for Operands<'_, S::Element, ACROSS> {
    #[inline(always)]
    fn input(&mut self, input: Input) -> Pack<S, U> {
        match input {
            Input::Target(column) => Pack::load(&self.lanes[column * GROUP..]),
            Input::Source(column) => self.source(column),
            Input::Delta(axis) => self.delta(axis),
            Input::Parameter(index) => Pack::constant(self.problem.parameters[index]),
            Input::Distance2 => {
                let mut total = self.delta::<S>(0).square();
                for axis in 1..self.problem.layout.dimension {
                    let delta = self.delta::<S>(axis);
                    total = delta.mul_add(delta, total);
                }
                total
            }
            Input::Column(sum) => Pack::load(&self.sums[sum * U * S::LANES..]),
            Input::Index => unreachable!("a pair formula reads two rows"),
        }
    }
}

/// A pack of targets and several sources, from that of `first` on.
struct Batch<'a, E> {
    first: Operands<'a, E, false>,
    members: usize,
    /// How far apart the sources' rows are, and their sums.
    strides: [usize; 2],
}

impl<S: Register> Ports<Pack<S, U>> for Batch<'_, S::Element> {
    methods! {
        input(&mut self, input: Input) -> Pack<S, U> = self.first.input(input);
        members(&self) -> usize = self.members;
        input_of(&mut self, member: usize, input: Input) -> Pack<S, U> = {
            let row = &self.first.row[member * self.strides[0]..];
            let sums = &self.first.sums[member * self.strides[1]..];
            Operands { row, sums, ..self.first }.input(input)
        };
    }
}

/// Adds up the outputs of a [`Batch`], each in the order of the sources, as [`tile::Adder`] does.
struct BatchAdder<'a, S> {
    sums: &'a mut [Pack<S, U>],
    /// As many for each source as there are sums, or none.
    reactions: &'a mut [S],
    next: [usize; 2],
}

impl<S: Register> Outlet<Pack<S, U>> for BatchAdder<'_, S> {
    #[inline(always)]
    fn put_each(&mut self, values: &[Pack<S, U>]) {
        let mut sum = self.sums[self.next[0]];
        for &value in values {
            sum += value;
        }
        self.sums[self.next[0]] = sum;
        self.next[0] += 1;
    }

    #[inline(always)]
    fn put_products(&mut self, a: &[Pack<S, U>], b: &[Pack<S, U>]) {
        let mut sum = self.sums[self.next[0]];
        for (&a, &b) in a.iter().zip(b) {
            sum = a.mul_add(b, sum);
        }
        self.sums[self.next[0]] = sum;
        self.next[0] += 1;
    }

    #[inline(always)]
    fn react_each(&mut self, a: &[Pack<S, U>], b: &[Pack<S, U>]) {
        if !self.reactions.is_empty() {
            for (member, (&a, &b)) in a.iter().zip(b).enumerate() {
                tile::react(&mut self.reactions[member * self.sums.len() + self.next[1]], a, b);
            }
            self.next[1] += 1;
        }
    }
}

struct Interpreter<'a, S: Register> {
    machine: Machine<'a, S, U>,
    problem: &'a Problem<'a>,
    wide: Option<&'a Wide>,
    /// The lanes that hold targets.
    live: usize,
    /// The sums of `wide` for the sources that are expected, `each` numbers a source.
    sums: Aligned<S::Element>,
    each: usize,
    /// Where those of the next source start.
    next: usize,
}

impl<S: Register> Evaluate<S, U, ()> for Interpreter<'_, S> {
    #[inline(always)]
    fn load(&mut self, lanes: &[S::Element], live: usize) {
        self.live = live;
        prepare(&mut self.machine, self.problem, lanes);
    }

    #[inline(always)]
    fn expect(&mut self, lanes: &[S::Element], rows: &[S::Element]) {
        if let Some(wide) = self.wide {
            wide.fill::<S>(self.problem.layout, (lanes, self.live), rows, &mut self.sums);
            self.next = 0;
        }
    }

    #[inline(always)]
    fn step(&mut self, lanes: &[S::Element], row: &[S::Element], sink: &mut impl Sink<Pack<S, U>>) {
        let (problem, sums) = (self.problem, &self.sums[self.next..]);
        self.machine.run(false, &mut Operands::<_, false> { problem, lanes, row, sums }, sink);
        self.next += self.each;
    }

    #[inline(always)]
    fn add<const MUTUAL: bool>(&mut self, lanes: &[S::Element], run: Run<'_, S, U, (), MUTUAL>) {
        self.expect(lanes, run.rows);
        if self.machine.batch() > 1 && run.rows.len() > run.width {
            self.add_in_batches(lanes, run.rows, run.sums, run.reactions);
        } else {
            run.step_by_step(self, lanes);
        }
    }
}

impl<S: Register> Interpreter<'_, S> {
    /// Adds up a [`Run`] with several sources at a time. The bits are those of one at a time.
    #[inline(never)]
    fn add_in_batches(
        &mut self,
        lanes: &[S::Element],
        rows: &[S::Element],
        sums: &mut [Pack<S, U>],
        reactions: &mut [S],
    ) {
        let Self { problem, each, .. } = *self;
        let (width, most) = (problem.layout.widths()[1], self.machine.batch());
        let (sources, mut reactions) =
            (rows.len() / width, reactions.chunks_mut(most * sums.len()));
        S::vectorize(
            #[inline(always)]
            || {
                for at in (0..sources).step_by(most) {
                    let row = &rows[at * width..];
                    let first = Operands { problem, lanes, row, sums: &self.sums[at * each..] };
                    let (members, strides) = (most.min(sources - at), [width, each]);
                    let reactions = reactions.next().unwrap_or_default();
                    let mut adder = BatchAdder { sums, reactions, next: [0; 2] };
                    self.machine.run(false, &mut Batch { first, members, strides }, &mut adder);
                }
            },
        );
    }
}

/// Runs the steps that depend on the targets alone.
#[inline(never)]
pub(super) fn prepare<S: Register>(
    machine: &mut Machine<'_, S, U>,
    problem: &Problem<'_>,
    lanes: &[S::Element],
) {
    S::vectorize(
        #[inline(always)]
        || {
            let mut sink = crate::pairs::formula::Last(Pack::constant(0.0));
            machine.run(
                true,
                &mut Operands::<_, false> { problem, lanes, row: &[], sums: &[] },
                &mut sink,
            );
            machine.share_invariants();
        },
    );
}

/// A machine for sums over this many `sources`. Each member of a batch needs slots of its own,
/// which a few sources do not repay.
pub(super) fn machine<S: Register>(trace: &Trace, sources: usize) -> Machine<'_, S, U> {
    Machine::batched(trace, BATCH.min(sources / 8))
}

pub(super) struct Interpret<'a, 'b, E>(pub &'a mut Tile<'b, E>);

impl<E: Element> WithRegister<E> for Interpret<'_, '_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let tile = self.0;
        let Tile { problem, wide, .. } = *tile;
        let each = wide.map_or(0, Wide::length::<S>);
        let trace = wide.map_or(problem.trace, |wide| &wide.rest);
        let mut term = Interpreter::<S> {
            machine: match tile.fold {
                Fold::Smallest { .. } => Machine::new(trace),
                _ => machine(trace, tile.source_rows.len()),
            },
            problem,
            wide,
            live: 0,
            sums: Aligned::zeros(each * tile.source_rows.len().min(tile::BLOCK)),
            each,
            next: 0,
        };
        let mut sums = vec![Pack::constant(0.0); 2 * tile.outputs];
        let (sums, spare) = sums.split_at_mut(tile.outputs);
        match tile.fold {
            Fold::Sum(_) => S::vectorize(
                #[inline(always)]
                || tile::sum::<S, U, (), _, false>(tile, &mut term, sums, spare),
            ),
            Fold::Mutual(..) => S::vectorize(
                #[inline(always)]
                || tile::sum::<S, U, (), _, true>(tile, &mut term, sums, spare),
            ),
            Fold::Smallest { .. } => S::vectorize(
                #[inline(always)]
                || tile::smallest(tile, &mut term),
            ),
        }
    }
}
