//! Tiles run by the interpreter, which serves any program in any dimension.

use super::packed::GROUP;
use super::problem::{Fold, Problem, Tile};
use super::tile::{self, Evaluate, Run};
use super::wide::Wide;
use crate::lanes::{Aligned, Element, Pack, Register, WithRegister};
use crate::program::{Input, Machine, Ports};
use crate::real::{Real, Sink};

/// Registers an operation handles at once, which spreads the cost of decoding it.
pub(super) const U: usize = 8;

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
        run.step_by_step(self, lanes);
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
        },
    );
}

pub(super) struct Interpret<'a, 'b, E>(pub &'a mut Tile<'b, E>);

impl<E: Element> WithRegister<E> for Interpret<'_, '_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let tile = self.0;
        let Tile { problem, wide, .. } = *tile;
        let each = wide.map_or(0, Wide::length::<S>);
        let mut term = Interpreter::<S> {
            machine: Machine::new(wide.map_or(problem.trace, |wide| &wide.rest)),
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
                || tile::sum::<S, U, (), false>(tile, &mut term, sums, spare),
            ),
            Fold::Mutual(..) => S::vectorize(
                #[inline(always)]
                || tile::sum::<S, U, (), true>(tile, &mut term, sums, spare),
            ),
            Fold::Smallest { .. } => S::vectorize(
                #[inline(always)]
                || tile::smallest(tile, &mut term),
            ),
        }
    }
}
