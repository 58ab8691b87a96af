//! Many small systems, with a system in each lane.

use std::slice::IterMut;

use super::interpreted::{Operands, U, prepare};
use super::packed::GROUP;
use super::problem::Problem;
use super::threads::for_each;
use crate::lanes::{Aligned, Element, Pack, Register, WithRegister};
use crate::pairs::RowSlices;
use crate::program::{Machine, Side};
use crate::real::{Real, Sink};

/// Systems that one task takes.
const TASK: usize = 8 * GROUP;

/// Systems that are rearranged together.
const RUN: usize = 8;

/// Whether the systems fill the lanes better than the targets of one do.
pub(super) fn suits(systems: usize, targets: usize, sources: usize) -> bool {
    systems >= 32 && targets <= 16 && sources <= 256
}

pub(super) fn sum<E: Element>(
    problem: &Problem<'_>,
    tables: [RowSlices<'_, E>; 2],
    result: &mut [E],
) {
    let each = result.len() / problem.systems;
    let parallel = problem.is_large(problem.systems * tables[0].rows * tables[1].rows);
    for_each(parallel, result.chunks_mut(TASK * each).enumerate(), |(task, result)| {
        E::dispatch(problem.isa, Task { problem, tables, first: task * TASK, result });
    });
}

struct Task<'a, E> {
    problem: &'a Problem<'a>,
    tables: [RowSlices<'a, E>; 2],
    first: usize,
    result: &'a mut [E],
}

/// Rearranges `count` systems from `first` on as `[row][column][GROUP]`.
fn transpose<E: Element>(
    table: &RowSlices<'_, E>,
    dimension: usize,
    width: usize,
    first: usize,
    count: usize,
    to: &mut [E],
) {
    for (part, first_column, columns) in table.parts(dimension, width) {
        let each = table.rows * columns;
        let systems = &part[first * each..][..count * each];
        // Several systems go at once, so that each store is a whole vector. The last is repeated to fill them.
        for lane in (0..count).step_by(RUN) {
            let run: [&[E]; RUN] =
                std::array::from_fn(|k| &systems[(lane + k).min(count - 1) * each..][..each]);
            let (mut place, mut column) = (first_column, 0);
            for at in 0..each {
                to[place * GROUP + lane..][..RUN].copy_from_slice(&run.map(|system| system[at]));
                (place, column) = if column + 1 < columns {
                    (place + 1, column + 1)
                } else {
                    (place + 1 + width - columns, 0)
                };
            }
        }
    }
}

/// Rearranges `[value][GROUP]` as whole systems of `each` values.
fn untranspose<E: Element>(values: &[E], each: usize, to: &mut [E]) {
    let (values, mut runs) =
        (&values.as_chunks::<GROUP>().0[..each], to.chunks_exact_mut(RUN * each));
    let mut lane = 0;
    for run in &mut runs {
        let mut systems = run.chunks_exact_mut(each);
        let mut run: [&mut [E]; RUN] =
            std::array::from_fn(|_| &mut systems.next().expect("a whole run")[..each]);
        for at in 0..each {
            run.iter_mut()
                .zip(&values[at][lane..lane + RUN])
                .for_each(|(system, &value)| system[at] = value);
        }
        lane += RUN;
    }
    for (at, value) in runs.into_remainder().iter_mut().enumerate() {
        *value = values[at % each][lane + at / each];
    }
}

/// The sink that adds outputs to the target's sums and reactions to the source's, if there are any.
struct Both<'a, R>(IterMut<'a, R>, IterMut<'a, R>);

impl<R: Real> Sink<R> for Both<'_, R> {
    methods! {
        put(&mut self, value: R) -> () = if let Some(sum) = self.0.next() { *sum += value };
        put_product(&mut self, a: R, b: R) -> () = if let Some(sum) = self.0.next() { *sum = a.mul_add(b, *sum) };
        react(&mut self, a: R, b: R) -> () = if let Some(sum) = self.1.next() { *sum = a.mul_add(b, *sum) };
    }
}

impl<E: Element> WithRegister<E> for Task<'_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let Self { problem, tables, first, result } = self;
        let (widths, outputs) =
            (problem.layout.widths(), problem.trace.program.outputs(Side::Target));
        let (width, each, mutual) = (U * S::LANES, tables[0].rows * outputs, problem.layout.mutual);
        // With reactions the targets are the sources, and each pair is visited once.
        let sides = if mutual && problem.layout.values == [0, 0] { 1 } else { 2 };
        let mut packed: Vec<_> = (0..sides)
            .map(|side| Aligned::zeros(tables[side].rows * widths[side] * GROUP))
            .collect();
        let mut machine = Machine::<S, U>::new(problem.trace);
        let mut sums = vec![Pack::<S, U>::constant(0.0); each];
        let mut values = Aligned::zeros(each * GROUP);
        for (index, result) in result.chunks_mut(width * each).enumerate() {
            for side in 0..sides {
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
            sums.fill(Pack::constant(0.0));
            for (target, lanes) in packed[0].chunks_exact(widths[0] * GROUP).enumerate() {
                prepare(&mut machine, problem, lanes);
                let (before, own) = sums.split_at_mut(target * outputs);
                let sources = packed[sides - 1].chunks_exact(widths[1] * GROUP).enumerate();
                S::vectorize(
                    #[inline(always)]
                    || {
                        for (source, row) in sources.take(if mutual { target } else { usize::MAX })
                        {
                            if source != target || !problem.skip_self {
                                let reactions =
                                    if mutual { &mut before[source * outputs..] } else { &mut [] };
                                let mut sink = Both(own.iter_mut(), reactions.iter_mut());
                                machine.run(
                                    false,
                                    &mut Operands::<E, true> { problem, lanes, row, sums: &[] },
                                    &mut sink,
                                );
                            }
                        }
                    },
                );
            }
            for (sum, values) in sums.iter().zip(values.chunks_exact_mut(GROUP)) {
                sum.store(values);
            }
            untranspose(&values, each, result);
        }
    }
}
