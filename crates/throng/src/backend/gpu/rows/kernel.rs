//! The kernel of a row formula. A thread takes one row at a time, or four if the formula draws.

use std::sync::Arc;

use cubecl::ir::Variable;
use throng_math::program::{Input, Op, Program, Side};

use super::folds::Folding;
use crate::backend::gpu::code::{Code, GROUP, SIGNED, WORD};
use crate::backend::gpu::draws::Stream;
use crate::backend::gpu::formula::{Formula, product};
use crate::backend::gpu::resume::{Memory, Resume};

/// What becomes of the outputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) enum Fold {
    /// They are stored in dense arrays of these widths.
    Store(Vec<usize>),
    /// Each group stores their sums.
    Moments,
    /// Each group stores their extremes.
    Extremes,
    /// There are none, and the program tallies in this many lists.
    Tallies(usize),
}

/// Everything that shapes the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct RowKernel {
    pub program: Arc<Program>,
    pub constants: usize,
    /// The width of each array of columns.
    pub widths: Vec<usize>,
    pub tables: usize,
    /// How many parameters are scalar arguments, unless they are in a buffer.
    pub parameters: Option<usize>,
    pub sobol: bool,
    /// Which of the four samples of a block of draws a thread's first row is.
    pub phase: usize,
    /// Whether its loops are cut into many launches.
    pub resumes: bool,
    pub fold: Fold,
}

/// A buffer, and two words that say where its numbers lie.
type Buffer = (Variable, [Variable; 2]);

/// What one thread knows.
struct Thread<'a> {
    kernel: &'a RowKernel,
    stream: Stream,
    /// The index of the launch's first row.
    first_row: Variable,
    formula: Formula<'a>,
    /// Each column's array with its strides, and its place in a row.
    columns: Vec<(Buffer, u32)>,
    /// Each with its stride and its last index.
    tables: Vec<Buffer>,
    parameters: Vec<Variable>,
    results: Vec<Variable>,
    /// Where each list of counters starts in this group's copy of them, and its last index.
    lists: Vec<[Variable; 2]>,
}

impl RowKernel {
    /// The rows that a thread takes at a time.
    pub(in crate::backend::gpu) fn copies(program: &Program) -> usize {
        if program.draws() { 4 } else { 1 }
    }

    /// See `GpuRows::launch` for the arguments.
    pub(in crate::backend::gpu) fn write(&self, code: &mut Code) {
        let mut stream = Stream::new(code);
        let [is_started, is_last, batch, fuel, rounds, offset, threads, replicas, replica_length] =
            code.words();
        let [first_row] = code.words();
        let (sign, infinity) = (code.scalars(code.float, 1)[0], code.scalars(code.float, 1)[0]);
        let buffer = |code: &mut Code| -> Buffer { (code.input(code.float), code.words()) };
        let mut columns = Vec::new();
        for &width in &self.widths {
            let array = buffer(code);
            columns.extend((0..width as u32).map(|place| (array, place)));
        }
        let tables = (0..self.tables).map(|_| buffer(code)).collect();
        let parameters = match self.parameters {
            Some(count) => code.scalars(code.float, count),
            None => self.load_parameters(buffer(code), code),
        };
        stream.sobol = self.sobol.then(|| code.input(WORD));
        let (results, lists) = match &self.fold {
            Fold::Store(widths) => (widths.iter().map(|_| code.output(code.float)).collect(), 0),
            Fold::Moments | Fold::Extremes => (vec![code.output(code.float)], 0),
            Fold::Tallies(lists) => (vec![code.counters()], *lists),
        };
        let list = |_| {
            let ([start, last], replica) = (code.words(), code.rem(stream.group, replicas));
            [code.mul_add(replica, replica_length, start), last]
        };
        let lists = (0..lists).map(list).collect();
        let (lane, [first_step, last_step]) = (code.position()[1], stream.steps);
        let thread = code.mul_add(stream.group, GROUP, lane);
        let memory = self.resumes.then(|| Memory {
            floats: code.output(code.float),
            words: code.output(WORD),
            thread,
            threads,
        });
        let formula = Formula::new(code, &self.program, self.constants);
        let this = Thread {
            kernel: self,
            stream,
            first_row,
            formula,
            columns,
            tables,
            parameters,
            results,
            lists,
        };

        let folding = match self.fold {
            Fold::Moments => Some(Folding::Moments),
            Fold::Extremes => Some(Folding::Extreme { sign, infinity }),
            Fold::Store(_) | Fold::Tallies(_) => None,
        };
        let outputs = if folding.is_some() { self.program.outputs(Side::Target) } else { 0 };
        let states: Vec<_> = (0..outputs).map(|_| Folding::start(code)).collect();
        // The launch that compiles a kernel has no steps, and must count nothing.
        let steps = code.sub(last_step, first_step);
        let any = code.min(steps, 1);
        let (rounds_now, is_last) = (code.mul(rounds, any), code.equal(is_last, 1));
        code.repeat(0, rounds_now, |code, round| {
            // Neighbouring threads take neighbouring rows, which lie together in memory.
            let own = code.mul_add(round, GROUP, lane);
            let size = code.mul(rounds, GROUP);
            let block = code.mul_add(this.stream.group, size, own);
            let resume = memory.map(|memory| {
                let (started, fuel) = (code.add(is_started, first_step), code.mul(fuel, steps));
                let started = code.lower(0, started);
                Resume::load(
                    code,
                    (&self.program, Self::copies(&self.program)),
                    memory,
                    started,
                    fuel,
                )
            });
            let values = this.evaluate(code, block, resume.as_ref());
            if let Some((resume, memory)) = resume.zip(memory) {
                // The flag names the last batch of steps after which a thread had further to go.
                let (unfinished, ends) = (resume.store(code), code.equal(last_step, batch));
                let is_flagged = code.and(unfinished, ends);
                code.when(is_flagged, |code| code.store(memory.words, 0, is_started));
            }
            code.when(is_last, |code| {
                this.fold(code, &values, [block, own, offset], folding, &states)
            });
        });
        if let Some(folding) = folding {
            folding.join(code, &states, this.stream.group, this.results[0]);
        }
    }

    fn load_parameters(&self, (buffer, [stride, _]): Buffer, code: &mut Code) -> Vec<Variable> {
        let index =
            |op: &Op| if let Op::Input(Input::Parameter(index)) = op { index + 1 } else { 0 };
        let load = |index: usize| {
            let index = code.mul(stride, index as u32);
            code.load(buffer, index)
        };
        (0..self.program.ops().iter().map(index).max().unwrap_or(0)).map(load).collect()
    }
}

impl Thread<'_> {
    /// The rows of `block`, counted from the launch's first.
    fn rows(&self, code: &mut Code, block: Variable) -> Vec<Variable> {
        let copies = RowKernel::copies(&self.kernel.program) as u32;
        (0..copies).map(|copy| code.mul_add(block, copies, copy)).collect()
    }

    /// The outputs of the rows of `block`: `[output][row]`.
    fn evaluate(
        &self,
        code: &mut Code,
        block: Variable,
        resume: Option<&Resume>,
    ) -> Vec<Vec<Variable>> {
        let (stream, rows) = (&self.stream, self.rows(code, block));
        // A row that is not wanted repeats one that is, so it reads nothing out of bounds.
        let last = code.sub(stream.range[1], 1);
        let index = |&row: &Variable| {
            let row = code.max(row, stream.range[0]);
            let row = code.min(row, last);
            code.add(self.first_row, row)
        };
        let indices: Vec<_> = rows.iter().map(index).collect();
        let mut ports = |code: &mut Code, op: Op, operands: Option<&[Variable]>| -> Vec<Variable> {
            let operands = operands.unwrap_or_default();
            if let Op::Draw(draw, _) = op {
                let mut draws = stream.draws(code, draw, block, operands[0]);
                if self.kernel.phase > 0 {
                    let next = code.add(block, 1);
                    draws.extend(stream.draws(code, draw, next, operands[0]));
                }
                return draws[self.kernel.phase..][..4].to_vec();
            }
            let copy = |copy: usize| match op {
                Op::Input(Input::Column(column)) => {
                    let ((array, strides), place) = self.columns[column];
                    let within = code.mul(strides[1], place);
                    let index = code.mul_add(indices[copy], strides[0], within);
                    code.load(array, index)
                }
                Op::Input(Input::Index) => code.cast(indices[copy], code.float),
                Op::Input(Input::Parameter(index)) => self.parameters[index],
                Op::Lookup(table, _) => {
                    let (table, [stride, last]) = self.tables[table as usize];
                    let place = code.place(operands[copy], last);
                    let index = code.mul(place, stride);
                    code.load(table, index)
                }
                Op::Tally(list, ..) => {
                    self.tally(
                        code,
                        list as usize,
                        rows[copy],
                        [operands[copy], operands[rows.len() + copy]],
                    );
                    rows[copy]
                }
                other => unreachable!("a row formula has no {other:?}"),
            };
            (0..rows.len()).map(copy).collect()
        };
        let outputs = self.formula.write_resumed(code, rows.len(), &mut ports, resume);
        outputs
            .into_iter()
            .map(|copies| copies.into_iter().map(|output| product(code, output)).collect())
            .collect()
    }

    /// Adds to a counter of 64 bits, which is two words.
    fn tally(&self, code: &mut Code, list: usize, row: Variable, [index, amount]: [Variable; 2]) {
        let ([start, last], signed) = (self.lists[list], code.cast(amount, SIGNED));
        let amount = code.reinterpret(signed, WORD);
        let (wanted, counts) = (self.stream.place(code, row).0, code.not_equal(amount, 0));
        let is_due = code.and(wanted, counts);
        code.when(is_due, |code| {
            let place = code.place(index, last);
            let place = code.add(place, start);
            let low = code.mul(place, 2);
            let before = code.count(self.results[0], low, amount);
            let (after, is_negative) = (code.add(before, amount), code.shift_right(amount, 31));
            let wrapped = code.lower(after, before);
            let carry = code.select(wrapped, 1, 0);
            let (change, high) = (code.sub(carry, is_negative), code.add(low, 1));
            let changes = code.not_equal(change, 0);
            code.when(changes, |code| _ = code.count(self.results[0], high, change));
        });
    }

    /// Stores or reduces the `values` of `block`, which is the group's `own`. Stored rows start at `offset`.
    fn fold(
        &self,
        code: &mut Code,
        values: &[Vec<Variable>],
        [block, own, offset]: [Variable; 3],
        folding: Option<Folding>,
        states: &[[Variable; 4]],
    ) {
        for (copy, (row, own)) in
            self.rows(code, block).into_iter().zip(self.rows(code, own)).enumerate()
        {
            let (wanted, place) = self.stream.place(code, row);
            if let Some(folding) = folding {
                values
                    .iter()
                    .zip(states)
                    .for_each(|(value, &state)| folding.add(code, state, value[copy], own, wanted));
            }
            let Fold::Store(widths) = &self.kernel.fold else { continue };
            code.when(wanted, |code| {
                let (place, mut values) = (code.add(place, offset), values.iter());
                for (&width, &array) in widths.iter().zip(&self.results) {
                    for (column, value) in (0..).zip(values.by_ref().take(width)) {
                        let index = code.mul_add(place, width as u32, column);
                        code.store(array, index, value[copy]);
                    }
                }
            });
        }
    }
}
