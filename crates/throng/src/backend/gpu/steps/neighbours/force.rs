//! One sum of a force over the lists: a thread for each body, in sorted order.
//!
//! A body whose list had no room goes through its cells. It meets the same neighbours in the same
//! order, and the other bodies add exactly 0, so the room never shows in a result.

use std::sync::Arc;

use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
use cubecl::ir::Variable;
use throng_math::pairs::Layout;
use throng_math::program::{Input, Op, Program, Trace};
use throng_math::steps::Pull;

use super::grid::{Grid, Table};
use crate::backend::PairJob;
use crate::backend::gpu::code::Code;
use crate::backend::gpu::formula::Formula;
use crate::backend::gpu::jobs::{THREADS, flat};
use crate::backend::gpu::kernel::{Kernel, Kind};
use crate::backend::gpu::launch::{Arguments, Gpu};
use crate::{Precision, Result};

/// Everything that shapes the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct ListedKernel {
    pub program: Arc<Program>,
    pub layout: Layout,
    /// How many numbers it has of each kind: parameters, constants, and factors that shrink.
    pub numbers: [usize; 3],
    /// Whether any source's weight is not 1.
    pub is_weighted: bool,
}

/// A sum, and the arguments that it has to itself.
pub(in crate::backend::gpu::steps) struct Listed<R: CubeRuntime> {
    title: String,
    kernel: ListedKernel,
    arguments: Arguments<R>,
    /// The rounds of the formula's own loops.
    pub rounds: u64,
}

impl<R: CubeRuntime> Listed<R> {
    /// The `buffers` are the constants and the scratch. `starts` are the places in them of the
    /// targets' values, the sources' and the sums.
    pub(in crate::backend::gpu::steps) fn new(
        (pull, job): (&Pull, &PairJob),
        trace: &Trace,
        buffers: [&CubeTensor<R>; 2],
        starts: [usize; 3],
    ) -> Self {
        let numbers = [&job.parameters, &trace.constants, &pull.shrink];
        let mut weights =
            pull.values[1].iter().skip(job.layout.values[1]).step_by(job.layout.values[1] + 1);
        Self {
            title: job.title("lists").to_string(),
            kernel: ListedKernel {
                program: trace.program.clone(),
                layout: job.layout,
                numbers: numbers.map(Vec::len),
                is_weighted: weights.any(|&weight| weight != 1.0),
            },
            arguments: Arguments {
                buffers: buffers.map(Clone::clone).to_vec(),
                words: [&starts.map(|start| start as u32)[..], &trace.words].concat(),
                floats: numbers.into_iter().flatten().copied().collect(),
            },
            rounds: trace.rounds(),
        }
    }

    /// Takes the sum for this many `bodies`, each with about so many `neighbours`.
    pub(super) fn launch(
        &self,
        gpu: &Gpu<R>,
        mut arguments: Arguments<R>,
        precision: Precision,
        (bodies, neighbours): (usize, f64),
    ) -> Result<()> {
        arguments.buffers.extend_from_slice(&self.arguments.buffers);
        arguments.words.extend(&self.arguments.words);
        arguments.floats.extend(&self.arguments.floats);
        let (kernel, cost) =
            (Kind::Listed(self.kernel.clone()), neighbours * (1 + self.rounds) as f64);
        let grid = flat(bodies.div_ceil(THREADS), &cost);
        gpu.run(&self.title, Kernel(kernel, precision), grid, &arguments)
    }
}

/// What one thread knows.
struct Thread<'a> {
    kernel: &'a ListedKernel,
    grid: Grid,
    constants: Variable,
    /// Where the targets' values and the sources' start among the constants.
    starts: [Variable; 2],
    parameters: Vec<Variable>,
    formula: Formula<'a>,
    shrink: Vec<Variable>,
}

impl ListedKernel {
    pub(in crate::backend::gpu) fn write(&self, code: &mut Code) {
        let (grid, starts, [first_sum]) =
            (Grid::new(code, self.layout.dimension), code.words(), code.words());
        let (constants, work) = (code.input(code.float), code.output(code.float));
        let thread = Thread {
            kernel: self,
            grid,
            constants,
            starts,
            parameters: code.scalars(code.float, self.numbers[0]),
            formula: Formula::new(code, &self.program, self.numbers[1]),
            shrink: code.scalars(code.float, self.numbers[2]),
        };
        let active = thread.grid.is_among(code, thread.grid.bodies);
        code.when(active, |code| {
            let slot = thread.grid.get(code, Table::Slot, thread.grid.thread);
            let first = code.mul_add(slot, self.layout.dimension as u32, first_sum);
            for (axis, sum) in (0..).zip(thread.sums(code, slot)) {
                let index = code.add(first, axis);
                code.store(work, index, sum);
            }
        });
    }
}

impl Thread<'_> {
    /// The sums of the body in `slot`, before they are restored.
    fn sums(&self, code: &mut Code, slot: Variable) -> Vec<Variable> {
        let (grid, place) = (&self.grid, self.grid.thread);
        let (own, cell) = (grid.point(code, place), grid.get(code, Table::Cell, slot));
        let sums: Vec<_> = own.iter().map(|_| code.cell(code.number(0.0))).collect();
        let (length, touching) = (grid.get(code, Table::Length, place), grid.touching(code));
        let overflows = code.lower(grid.room, length);
        let (fits, turns) = (code.not(overflows), code.select(overflows, touching, 1));
        code.repeat(0, turns, |code, turn| {
            let [start, size] = [code.cell(0), code.cell(length)];
            code.when(overflows, |code| {
                let run = grid.beside(code, cell, turn);
                code.set(start, run[0]);
                code.set(size, run[1]);
            });
            let end = code.add(start, size);
            code.repeat(start, end, |code, at| {
                let other = code.cell(at);
                code.when(fits, |code| {
                    let index = code.mul_add(at, grid.bodies, place);
                    let listed = code.load(grid.lists, index);
                    code.set(other, listed);
                });
                let differs = code.not_equal(other, place);
                code.when(differs, |code| self.add(code, (slot, &own), other, &sums));
            });
        });
        sums
    }

    /// Adds to `sums` the pull of the body at the place `other`.
    fn add(
        &self,
        code: &mut Code,
        (slot, own): (Variable, &[Variable]),
        other: Variable,
        sums: &[Variable],
    ) {
        let (layout, point) = (self.kernel.layout, self.grid.point(code, other));
        let delta = |(&x, &own): (&Variable, &Variable)| {
            let delta = code.sub(x, own);
            self.shrink.iter().fold(delta, |delta, &factor| code.mul(delta, factor))
        };
        let deltas: Vec<_> = point.iter().zip(own).map(delta).collect();
        let outputs = self.formula.write(code, 1, |code, op, addend| {
            let value = |code: &mut Code, side: usize, slot: Variable, column: usize| {
                let width = (layout.widths()[side] - layout.dimension) as u32;
                let index = code.mul_add(slot, width, self.starts[side]);
                let index = code.add(index, (column - layout.dimension) as u32);
                code.load(self.constants, index)
            };
            vec![match op {
                Op::Input(Input::Target(column)) => value(code, 0, slot, column),
                Op::Input(Input::Source(column))
                    if column + 1 == layout.widths()[1] && !self.kernel.is_weighted =>
                {
                    code.cell(code.number(1.0))
                }
                Op::Input(Input::Source(column)) => {
                    let slot = self.grid.get(code, Table::Slot, other);
                    value(code, 1, slot, column)
                }
                Op::Input(Input::Parameter(index)) => self.parameters[index],
                Op::Input(Input::Delta(axis)) => deltas[axis],
                _ => {
                    let start = addend.map_or(code.number(0.0), |addend| addend[0]);
                    deltas.iter().fold(start, |total, &delta| code.mul_add(delta, delta, total))
                }
            }]
        });
        for (output, &sum) in outputs.into_iter().zip(sums) {
            let (pull, Some(delta)) = output[0] else {
                unreachable!("a displacement sum gives products")
            };
            let next = code.mul_add(pull, delta, sum);
            code.set(sum, next);
        }
    }
}
