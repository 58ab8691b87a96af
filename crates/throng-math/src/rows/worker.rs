//! One thread's way through some rows, a block at a time.

use std::ops::Range;

use super::block::{Block, Inputs};
use super::cpu::{Precise, Problem};
use super::interpreter::{Tally, interpret};
use super::staging::{shuffle, to_columns};
use super::{chunks, folds};
use crate::lanes::{Aligned, Element, Pack, Register};
use crate::program::{Draw, Input, Machine, Op};
use crate::random::ROUNDS;
use crate::samples::{Source, round_keys};

/// The numbers in all columns and outputs of a block, which stay in the first-level cache.
const BLOCK_NUMBERS: usize = 4096;
/// The rows in the widest pack.
pub(super) const PACK: u64 = 64;
/// The most draws of Sobol points that are made for a whole block at once, which is the quicker way.
const STAGED: u64 = 24;
/// A loop that needs this many numbers at once does not fit the registers four times over.
pub(super) const CROWDED: usize = 10;

/// The outputs of a block.
pub(super) struct Outputs<'a, E> {
    /// The index of the first row that was asked for.
    pub first: u64,
    /// How many were.
    pub count: usize,
    /// The first output from that row on, and each further one `stride` later.
    pub values: &'a [E],
    pub stride: usize,
}

impl<E> Outputs<'_, E> {
    pub(super) fn get(&self, output: usize) -> &[E] {
        &self.values[output * self.stride..][..self.count]
    }
}

pub(super) struct Worker<'a, S: Register> {
    problem: &'a Problem<'a>,
    machine: Option<Machine<'a, S, 4>>,
    parameters: Vec<S::Element>,
    tables: Vec<&'a [S::Element]>,
    keys: [[u32; 2]; ROUNDS],
    /// The sample that row 0 is. Blocks and packs start at round numbers of samples.
    origin: u64,
    /// The most rows in a block.
    length: usize,
    draws: bool,
    reads_index: bool,
    narrow: bool,
    /// Room for the draws that are staged.
    staged: Aligned<S::Element>,
    /// The rows' indices, and then the columns that cannot be read where they lie.
    columns: Aligned<S::Element>,
    outputs: Aligned<S::Element>,
    /// The lists that the program tallies in.
    pub counters: Vec<Vec<i64>>,
}

/// The numbers in `bytes`.
pub(super) fn floats<E: Element>(bytes: &[u8]) -> &[E] {
    // An empty slice need not be aligned.
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}

impl<'a, S: Register<Element: Precise>> Worker<'a, S> {
    pub(super) fn new(problem: &'a Problem<'a>) -> Self {
        let (program, outputs) = (&problem.trace.program, problem.outputs());
        let columns: usize = problem.columns.iter().map(|(_, width)| width).sum();
        let is_staged = matches!(problem.source, Source::Sobol(_))
            && program.has(|op| matches!(op, Op::Draw(Draw::Uniform, _)));
        let staged = if is_staged { problem.trace.draws.min(STAGED) as usize } else { 0 };
        let length = 1
            << (BLOCK_NUMBERS / (columns + staged + outputs).max(1))
                .clamp(PACK as usize, 1024)
                .ilog2();
        let (key, origin) = problem.source.start();
        let mut this = Self {
            problem,
            machine: problem.compiled.is_none().then(|| Machine::new(problem.trace)),
            parameters: problem.parameters.iter().copied().map(Element::narrow).collect(),
            tables: problem.tables.iter().copied().map(floats).collect(),
            keys: round_keys(key),
            origin: if program.draws() { origin } else { 0 },
            length,
            draws: program.draws(),
            reads_index: program.reads(Input::Index),
            columns: Aligned::zeros((1 + columns) * length),
            outputs: Aligned::zeros(outputs * length),
            narrow: problem.compiled.is_some() && !program.draws() && program.pressure() >= CROWDED,
            staged: Aligned::zeros(staged * length),
            counters: Vec::new(),
        };
        let (parameters, tables, keys) = (&this.parameters[..], &this.tables[..], &this.keys);
        if let Some(machine) = &mut this.machine {
            let inputs = Inputs {
                first: 0,
                length: 0,
                columns: &[],
                indices: &[],
                parameters,
                tables,
                keys,
                sobol: None,
                staged: &[],
            };
            interpret(
                machine,
                true,
                Block { isa: problem.isa, narrow: false, inputs, outputs: &mut [] },
                &mut |_, _, _, _| {},
            );
        }
        this
    }

    /// Hands `fold` the outputs of each block of `rows`. They are in order only if `ordered`.
    pub(super) fn run(
        &mut self,
        rows: Range<u64>,
        ordered: bool,
        mut fold: impl FnMut(Outputs<'_, S::Element>),
    ) {
        let shift = self.origin % self.length as u64;
        for shifted in chunks(rows.start + shift..rows.end + shift, self.length as u64) {
            let rows = shifted.start - shift..shifted.end - shift;
            let (asked, stride) = self.evaluate(&rows, None);
            if self.draws && (ordered || asked.len() < stride) {
                shuffle::<S>(&mut self.outputs[..self.problem.outputs() * stride], false);
            }
            let values = self.outputs.get(asked.start..).unwrap_or(&[]);
            fold(Outputs { first: rows.start, count: asked.len(), values, stride });
        }
    }

    /// Writes the one output of `rows` into `to`, straight from the formula where it can.
    pub(super) fn fill(&mut self, rows: Range<u64>, to: &mut [S::Element]) {
        let place = |row: u64| (row - rows.start) as usize;
        for block in chunks(rows.clone(), self.length as u64) {
            if self.draws || block.end - block.start < self.length as u64 {
                // Draws cut blocks at round numbers of samples, so this one may come in two parts.
                self.run(block, true, |outputs| {
                    to[place(outputs.first)..][..outputs.count].copy_from_slice(outputs.get(0))
                });
            } else {
                self.evaluate(&block, Some(&mut to[place(block.start)..place(block.end)]));
            }
        }
    }

    /// Evaluates the whole packs around `rows`, into `to` or else the worker's own outputs. Gives
    /// where `rows` lie among them, and how many they are.
    fn evaluate(
        &mut self,
        rows: &Range<u64>,
        to: Option<&mut [S::Element]>,
    ) -> (Range<usize>, usize) {
        let width = Pack::<S, 4>::WIDTH;
        let (sample, count) = (self.origin + rows.start, (rows.end - rows.start) as usize);
        let spare = sample % width as u64;
        let (first, asked) = (sample - spare, spare as usize..spare as usize + count);
        let length = asked.end.next_multiple_of(width);
        let (indices, mut room) = self.columns.split_at_mut(self.length);
        if self.reads_index {
            for (index, offset) in indices[..length].iter_mut().zip(0_i32..) {
                *index = Element::narrow(rows.start as f64 + f64::from(offset - spare as i32));
            }
            if self.draws {
                shuffle::<S>(&mut indices[..length], true);
            }
        }
        let mut columns = Vec::new();
        for &(bytes, width) in self.problem.columns {
            let given = &floats(bytes)[rows.start as usize * width..rows.end as usize * width];
            if width == 1 && asked.len() == length && !self.draws {
                columns.push(given);
                continue;
            }
            let staged;
            (staged, room) = room.split_at_mut(width * length);
            to_columns::<S>(width, given, &mut staged[asked.start..], length);
            for column in staged.chunks_exact_mut(length) {
                // Spare lanes repeat a real row, so they keep no loop from ending.
                let real = column[asked.start];
                column[..asked.start].fill(real);
                column[asked.end..].fill(real);
                if self.draws {
                    shuffle::<S>(column, true);
                }
                columns.push(column);
            }
        }
        let slots = self.staged.len() / self.length;
        let (staged, sobol) = (&mut self.staged[..slots * length], self.problem.sobol());
        if let Some(sobol) = sobol {
            (0..)
                .zip(staged.chunks_exact_mut(length))
                .for_each(|(slot, draws)| sobol.fill::<S>((first / 4) as u32, slot, draws));
        }
        let inputs = Inputs {
            first,
            length,
            columns: &columns,
            indices,
            parameters: &self.parameters,
            tables: &self.tables,
            keys: &self.keys,
            sobol,
            staged,
        };
        let block = Block {
            isa: self.problem.isa,
            narrow: self.narrow,
            inputs,
            outputs: to.unwrap_or(&mut self.outputs),
        };
        let tally: Tally<'_, S> = &mut |at, list, indices, amounts| {
            let real = asked.start.saturating_sub(at)..width.min(asked.end - at);
            folds::tally::<S>(&mut self.counters[list], indices, amounts, real, self.draws);
        };
        match (&mut self.machine, self.problem.compiled) {
            (Some(machine), _) => interpret(machine, false, block, tally),
            (None, compiled) => Precise::run(compiled.expect("there is no interpreter"), block),
        }
        (asked, length)
    }
}
