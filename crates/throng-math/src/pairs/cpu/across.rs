//! Many small systems, with a system in each lane.

use super::interpreted::{Operands, U, prepare};
use super::packed::GROUP;
use super::schedule::for_each;
use super::tile::Adder;
use super::{Problem, Table};
use crate::lanes::{Element, Pack, Register, WithRegister};
use crate::program::{Machine, Side};
use crate::real::Real;

/// Systems that one task takes.
const TASK: usize = 8 * GROUP;

/// Whether the systems fill the lanes better than the targets of one do.
pub(super) fn suits(systems: usize, targets: usize, sources: usize) -> bool {
    systems >= 32 && targets <= 16 && sources <= 256
}

pub(super) fn sum<E: Element>(problem: &Problem<'_>, tables: [Table<'_, E>; 2], result: &mut [E]) {
    let each = result.len() / problem.systems;
    let parallel = problem.is_large(problem.systems * tables[0].rows * tables[1].rows);
    for_each(parallel, result.chunks_mut(TASK * each).enumerate(), |(task, result)| {
        E::dispatch(problem.isa, Task { problem, tables, first: task * TASK, result });
    });
}

struct Task<'a, E> {
    problem: &'a Problem<'a>,
    tables: [Table<'a, E>; 2],
    first: usize,
    result: &'a mut [E],
}

/// Rearranges `count` systems from `first` on as `[row][column][GROUP]`.
fn transpose<E: Element>(
    table: &Table<'_, E>,
    dimension: usize,
    width: usize,
    first: usize,
    count: usize,
    to: &mut [E],
) {
    for (part, first_column, columns) in table.parts(dimension, width) {
        let each = table.rows * columns;
        for at in 0..each {
            let lanes =
                &mut to[(at / columns * width + first_column + at % columns) * GROUP..][..count];
            lanes
                .iter_mut()
                .zip(part[first * each..].chunks_exact(each))
                .for_each(|(lane, system)| *lane = system[at]);
        }
    }
}

impl<E: Element> WithRegister<E> for Task<'_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let Self { problem, tables, first, result } = self;
        let (widths, outputs) =
            (problem.layout.widths(), problem.trace.program.outputs(Side::Target));
        let (width, each) = (U * S::LANES, tables[0].rows * outputs);
        let mut packed =
            [0, 1].map(|side| vec![E::default(); tables[side].rows * widths[side] * GROUP]);
        let mut machine = Machine::<S, U>::new(problem.trace);
        let mut sums = vec![Pack::<S, U>::constant(0.0); outputs];
        let mut values = [E::default(); GROUP];
        for (index, result) in result.chunks_mut(width * each).enumerate() {
            for side in 0..2 {
                let (first, count) = (first + index * width, result.len() / each);
                transpose(
                    &tables[side],
                    problem.layout.dimension,
                    widths[side],
                    first,
                    count,
                    &mut packed[side],
                );
            }
            for (target, lanes) in packed[0].chunks_exact(widths[0] * GROUP).enumerate() {
                prepare(&mut machine, problem, lanes);
                S::vectorize(
                    #[inline(always)]
                    || {
                        sums.fill(Pack::constant(0.0));
                        for (source, row) in packed[1].chunks_exact(widths[1] * GROUP).enumerate() {
                            if source != target || !problem.skip_self {
                                let mut sink = Adder::<S, U, (), false>::new(&mut sums, &mut []);
                                machine.run(
                                    false,
                                    &mut Operands::<E, true> { problem, lanes, row },
                                    &mut sink,
                                );
                            }
                        }
                    },
                );
                for (output, sum) in sums.iter().enumerate() {
                    sum.store(&mut values);
                    for (system, &value) in result.chunks_exact_mut(each).zip(&values) {
                        system[target * outputs + output] = value;
                    }
                }
            }
        }
    }
}
