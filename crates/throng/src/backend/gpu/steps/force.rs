//! The code of one sum of a force, for a thread that holds one body.

use cubecl::ir::{Arithmetic, Variable};
use throng_math::program::{Input, Op};

use super::Flag;
use super::pulls::PullKernel;
use crate::backend::gpu::code::Code;
use crate::backend::gpu::formula::Formula;

/// A thread's slot, and the buffers that it shares with the others.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub slot: Variable,
    pub constants: Variable,
    pub work: Variable,
    pub flags: Variable,
}

/// A row for each thread of a group in shared memory, and a thread's system among them.
#[derive(Clone, Copy)]
pub(super) struct System {
    pub rows: Variable,
    /// The thread of its first body, and that body's slot.
    pub first: [Variable; 2],
    /// The place of the thread's own body in it.
    pub own: Variable,
}

impl System {
    /// Replaces the rows by each thread's own `row`. All threads of the group must get here.
    pub(super) fn publish(self, code: &mut Code, row: &[Variable]) {
        code.barrier();
        for (column, &value) in (0..).zip(row) {
            let index = code.mul_add(code.position()[1], row.len() as u32, column);
            code.store(self.rows, index, value);
        }
        code.barrier();
    }

    /// The row, of this `width`, of the system's body at this `place`.
    pub(super) fn row(self, code: &mut Code, place: Variable, width: usize) -> Vec<Variable> {
        let thread = code.add(self.first[0], place);
        let load = |column: u32| {
            let index = code.mul_add(thread, width as u32, column);
            code.load(self.rows, index)
        };
        (0..width as u32).map(load).collect()
    }
}

/// A sum, and its arguments.
pub(super) struct Pull<'a> {
    kernel: &'a PullKernel,
    formula: Formula<'a>,
    sources: Variable,
    /// Where the targets' values, the sources' and the own factors start among the constants.
    starts: [Variable; 3],
    /// For the pair kernel: the slots that are sources; and for those and for the others, where the
    /// positions go, where the partial sums come from, and how many segments they have.
    blocks: Option<(Variable, [[Variable; 3]; 2])>,
    parameters: Vec<Variable>,
    shrink: Vec<Variable>,
    restore: Vec<Variable>,
    reach: Variable,
}

impl<'a> Pull<'a> {
    pub(super) fn new(code: &mut Code, kernel: &'a PullKernel, whole_systems: bool) -> Self {
        let ([parameters, constants, shrink, restore], [sources], starts) =
            (kernel.numbers, code.words(), code.words());
        Self {
            kernel,
            sources,
            starts,
            blocks: (!whole_systems).then(|| (code.words::<1>()[0], [code.words(), code.words()])),
            parameters: code.scalars(code.float, parameters),
            formula: Formula::new(code, &kernel.program, constants),
            shrink: code.scalars(code.float, shrink),
            restore: code.scalars(code.float, restore),
            reach: code.scalars(code.float, 1)[0],
        }
    }

    fn shrunk(&self, code: &mut Code, value: Variable) -> Variable {
        self.shrink.iter().fold(value, |value, &factor| code.mul(value, factor))
    }

    /// The scaled `position`, with a flag if it is out of reach.
    fn scaled(&self, code: &mut Code, seat: Seat, position: &[Variable]) -> Vec<Variable> {
        let (position, mut size) =
            (position.iter().map(|&x| self.shrunk(code, x)).collect::<Vec<_>>(), code.number(0.0));
        for &x in &position {
            let x = code.unary(Arithmetic::Abs, x);
            size = code.max(x, size);
        }
        let beyond = code.lower(self.reach, size);
        Flag::OutOfReach.raise(code, seat.flags, beyond);
        position
    }

    /// The sum over the sources of the thread's `system`, before it is restored.
    pub(super) fn within(
        &self,
        code: &mut Code,
        seat: Seat,
        system: System,
        position: &[Variable],
    ) -> Vec<Variable> {
        let (layout, position) = (self.kernel.layout, self.scaled(code, seat, position));
        let (dimension, sums) = (
            layout.dimension,
            position.iter().map(|_| code.cell(code.number(0.0))).collect::<Vec<_>>(),
        );
        code.repeat(0, self.sources, |code, at| {
            let (slot, source) = (code.add(system.first[1], at), system.row(code, at, dimension));
            let delta = |(source, &own): (Variable, &Variable)| {
                let source = self.shrunk(code, source);
                code.sub(source, own)
            };
            let deltas: Vec<_> = source.into_iter().zip(&position).map(delta).collect();
            let outputs = self.formula.write(code, 1, |code, op, addend| {
                let mut value = |side: usize, slot: Variable, column: usize| {
                    let index = code.mul_add(
                        slot,
                        (layout.widths()[side] - dimension) as u32,
                        self.starts[side],
                    );
                    let index = code.add(index, (column - dimension) as u32);
                    code.load(seat.constants, index)
                };
                vec![match op {
                    Op::Input(Input::Target(column)) => value(0, seat.slot, column),
                    Op::Input(Input::Source(column)) => value(1, slot, column),
                    Op::Input(Input::Parameter(index)) => self.parameters[index],
                    Op::Input(Input::Delta(axis)) => deltas[axis],
                    _ => {
                        let start = addend.map_or(code.number(0.0), |addend| addend[0]);
                        deltas.iter().fold(start, |total, &delta| code.mul_add(delta, delta, total))
                    }
                }]
            });
            let other = code.not_equal(at, system.own);
            for (output, &sum) in outputs.into_iter().zip(&sums) {
                let (pull, Some(delta)) = output[0] else {
                    unreachable!("a displacement sum gives products")
                };
                let next = code.mul_add(pull, delta, sum);
                let next = code.select(other, next, sum);
                code.set(sum, next);
            }
        });
        sums
    }

    /// The thread's row in its block, the block's rows, and the three words of that block.
    fn block(
        &self,
        code: &mut Code,
        seat: Seat,
        slots: Variable,
    ) -> (Variable, Variable, [Variable; 3]) {
        let (sources, [first, second]) = self.blocks.expect("the pair kernel takes this sum");
        let (is_source, later, others) = (
            code.lower(seat.slot, sources),
            code.sub(seat.slot, sources),
            code.sub(slots, sources),
        );
        let words = [0, 1, 2].map(|word| code.select(is_source, first[word], second[word]));
        (code.select(is_source, seat.slot, later), code.select(is_source, sources, others), words)
    }

    /// Hands `position` to the pair kernel.
    pub(super) fn expose(
        &self,
        code: &mut Code,
        seat: Seat,
        slots: Variable,
        position: &[Variable],
    ) {
        let (row, _, [start, ..]) = self.block(code, seat, slots);
        let start = code.mul_add(row, position.len() as u32, start);
        for (axis, value) in (0..).zip(self.scaled(code, seat, position)) {
            let index = code.add(start, axis);
            code.store(seat.work, index, value);
        }
    }

    /// The total of the pair kernel's partial sums, before it is restored.
    pub(super) fn join(&self, code: &mut Code, seat: Seat, slots: Variable) -> Vec<Variable> {
        let ((row, rows, [_, start, segments]), dimension) =
            (self.block(code, seat, slots), self.kernel.layout.dimension as u32);
        let sums: Vec<_> = (0..dimension).map(|_| code.cell(code.number(0.0))).collect();
        code.repeat(0, segments, |code, segment| {
            let row = code.mul_add(segment, rows, row);
            let first = code.mul_add(row, dimension, start);
            for (axis, &sum) in (0..).zip(&sums) {
                let index = code.add(first, axis);
                let partial = code.load(seat.work, index);
                code.increase(sum, partial);
            }
        });
        sums
    }

    /// Restores `sums`, and adds them to the cells `totals`.
    pub(super) fn add(&self, code: &mut Code, seat: Seat, sums: &[Variable], totals: &[Variable]) {
        let mut factors = self.restore.clone();
        if self.kernel.has_own_factors {
            let index = code.add(self.starts[2], seat.slot);
            factors.push(code.load(seat.constants, index));
        }
        // The last product is fused here, so that no compiler fuses it in one kernel and not in another.
        let last = factors.pop().unwrap_or(code.number(1.0));
        for (&sum, &total) in sums.iter().zip(totals) {
            let sum = factors.iter().fold(sum, |sum, &factor| code.mul(sum, factor));
            let next = code.mul_add(sum, last, total);
            code.set(total, next);
        }
    }
}
