//! A formula as data: what tracing it gives, and what every other form is made from.

mod loops;
mod lower;
mod machine;
mod op;
mod prune;
mod replay;
mod reverse;
mod steps;
mod tape;
mod taylor;
#[cfg(test)]
mod tests;
mod traced;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use loops::record_loop;
pub use lower::Missing;
pub(crate) use machine::{Machine, Outlet, Ports};
pub use op::{Binary, Compare, Draw, Id, Input, Integer, Op, Side, Unary};
pub(crate) use replay::Replay;
pub(crate) use reverse::{Adjoint, Gradient, backward};
pub(crate) use tape::{Tape, fail, input, record, trace};
pub use traced::{Traced, TracedMask};

/// The structure of a formula. Numbers that may change are not part of it, so it can key a cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    ops: Vec<Op>,
}

/// A program with the numbers that it captured.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// The structure.
    pub program: Arc<Program>,
    /// The values of [`Op::Constant`].
    pub constants: Vec<f64>,
    /// The values of [`Op::Word`].
    pub words: Vec<u32>,
    /// The most rounds of each [`Op::Loop`].
    pub bounds: Vec<u32>,
    /// How many slots of the random stream belong to one evaluation.
    pub draws: u64,
    /// Whether a draw follows a loop that draws and may be left early. Code that only counts its
    /// draws would then lose its place in the stream.
    pub skips_draws: bool,
}

/// Where the parts of a loop stand in a program.
#[derive(Clone, Debug)]
pub struct Span {
    /// Its [`Op::Carry`]s, which stand right before its [`Op::Loop`].
    pub carries: Range<usize>,
    /// Its [`Op::Exit`].
    pub exit: Option<usize>,
    /// The [`Op::Next`] of each carry, which stand right before its [`Op::End`].
    pub nexts: Range<usize>,
}

impl Span {
    /// The position of its [`Op::Loop`].
    pub fn start(&self) -> usize {
        self.carries.start + self.carries.len()
    }

    /// The position of its [`Op::End`].
    pub fn end(&self) -> usize {
        self.nexts.end
    }
}

/// The loops among `ops`, in the order of their starts.
fn spans(ops: &[Op]) -> Vec<Span> {
    let (mut spans, mut open) = (Vec::<Span>::new(), Vec::new());
    for (at, op) in ops.iter().enumerate() {
        match op {
            Op::Loop(..) => {
                let carries = ops[..at].iter().rev().take_while(|op| matches!(op, Op::Carry(_)));
                open.push(spans.len());
                spans.push(Span { carries: at - carries.count()..at, exit: None, nexts: 0..0 });
            }
            Op::Exit(_) => spans[open[open.len() - 1]].exit = Some(at),
            Op::End => {
                let span = &mut spans[open.pop().expect("loops are balanced")];
                span.nexts = at - span.carries.len()..at;
            }
            _ => {}
        }
    }
    spans
}

impl Program {
    /// The operations in order. Each one's position is the `Id` of its result.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// Its loops, in the order of their starts.
    pub fn spans(&self) -> Vec<Span> {
        spans(&self.ops)
    }

    /// The number of outputs on one side.
    pub fn outputs(&self, side: Side) -> usize {
        self.ops.iter().filter(|op| matches!(op, Op::Output(on, ..) if *on == side)).count()
    }

    /// Whether `test` holds for any of its operations.
    pub fn has(&self, test: impl Fn(Op) -> bool) -> bool {
        self.ops.iter().copied().any(test)
    }

    /// Whether it reads this input.
    pub fn reads(&self, input: Input) -> bool {
        self.ops.contains(&Op::Input(input))
    }

    /// Whether it makes a random draw.
    pub fn draws(&self) -> bool {
        self.has(|op| matches!(op, Op::Draw(..)))
    }

    /// The most numbers that are needed at once within a loop, apart from constants.
    pub fn pressure(&self) -> usize {
        let (spans, mut ends, mut most) = (self.spans(), Vec::new(), 0);
        for (at, last) in self.last_uses().into_iter().enumerate().filter(|_| !spans.is_empty()) {
            ends.retain(|&end| end > at);
            if self.ops[at].is_variable() {
                ends.push(last);
            }
            if spans.iter().any(|span| (span.start()..span.end()).contains(&at)) {
                most = most.max(ends.len());
            }
        }
        most
    }

    /// For each result, the position after which it is no longer needed.
    pub fn last_uses(&self) -> Vec<usize> {
        let mut last: Vec<usize> = (0..self.ops.len()).collect();
        let mut open = Vec::new();
        for (at, op) in self.ops.iter().enumerate() {
            op.for_each_operand(|id| last[id as usize] = at);
            match op {
                Op::Loop(..) => open.push(at),
                Op::End => {
                    // What a loop reads from outside, it needs again in every round.
                    let start = open.pop().expect("loops are balanced");
                    last[..start]
                        .iter_mut()
                        .filter(|used| **used > start)
                        .for_each(|used| *used = at);
                }
                _ => {}
            }
        }
        last
    }
}

impl Trace {
    /// The sum of `weight` over the operations of one evaluation, counting every round that a loop
    /// may take. [`Op::End`] runs once a round.
    pub fn count(&self, weight: impl Fn(&Op) -> u64) -> u64 {
        let (mut rounds, mut total) = (vec![1_u64], 0_u64);
        for op in self.program.ops() {
            let now = rounds[rounds.len() - 1];
            total = total.saturating_add(now.saturating_mul(weight(op)));
            match op {
                Op::Loop(_, bound) => {
                    rounds.push(now.saturating_mul(self.bounds[*bound as usize].into()))
                }
                Op::End => drop(rounds.pop()),
                _ => {}
            }
        }
        total
    }

    /// The most rounds of all loops in one evaluation, with one more for entering each.
    pub fn rounds(&self) -> u64 {
        self.count(|op| matches!(op, Op::Loop(..) | Op::End).into())
    }
}
