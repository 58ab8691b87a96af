//! Tiles run by the interpreter, which serves any program in any dimension.

use super::packed::GROUP;
use super::problem::{Fold, Problem, Tile};
use super::tile::{self, Evaluate, Run};
use crate::lanes::{Element, Pack, Register, WithRegister};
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
            Input::Column(_) | Input::Index => unreachable!("a pair formula reads two rows"),
        }
    }
}

struct Interpreter<'a, S: Register>(Machine<'a, S, U>, &'a Problem<'a>);

impl<S: Register> Evaluate<S, U, ()> for Interpreter<'_, S> {
    #[inline(always)]
    fn load(&mut self, lanes: &[S::Element]) {
        prepare(&mut self.0, self.1, lanes);
    }

    #[inline(always)]
    fn step(&mut self, lanes: &[S::Element], row: &[S::Element], sink: &mut impl Sink<Pack<S, U>>) {
        self.0.run(false, &mut Operands::<_, false> { problem: self.1, lanes, row }, sink);
    }

    #[inline(always)]
    fn add<const MUTUAL: bool>(&mut self, lanes: &[S::Element], run: Run<'_, S, U, (), MUTUAL>) {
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
            machine.run(true, &mut Operands::<_, false> { problem, lanes, row: &[] }, &mut sink);
        },
    );
}

pub(super) struct Interpret<'a, 'b, E>(pub &'a mut Tile<'b, E>);

impl<E: Element> WithRegister<E> for Interpret<'_, '_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let tile = self.0;
        let mut term = Interpreter::<S>(Machine::new(tile.problem.trace), tile.problem);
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
