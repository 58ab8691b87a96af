//! A formula as data: what tracing it gives, and what every other form is made from.

mod lower;
mod machine;
mod op;
mod replay;
mod tracer;

use std::sync::Arc;

pub use lower::Missing;
pub(crate) use machine::{Machine, Ports};
pub use op::{Binary, Compare, Draw, Id, Input, Op, Side, Unary};
pub(crate) use replay::{Replay, Results};
pub(crate) use tracer::{Tape, fail, trace};
pub use tracer::{Traced, TracedMask};

/// The structure of a formula. Numbers that may change are not part of it, so it can key a cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    ops: Vec<Op>,
}

/// A program with the numbers that it captured.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The structure.
    pub program: Arc<Program>,
    /// The values of [`Op::Constant`].
    pub constants: Vec<f64>,
    /// The lengths of [`Op::Loop`].
    pub counts: Vec<u32>,
}

impl Program {
    /// The operations in order. Each one's position is the `Id` of its result.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// The number of outputs on one side.
    pub fn outputs(&self, side: Side) -> usize {
        self.ops.iter().filter(|op| matches!(op, Op::Output(on, ..) if *on == side)).count()
    }

    /// For each result, the position after which it is no longer needed.
    pub fn last_uses(&self) -> Vec<usize> {
        let mut last: Vec<usize> = (0..self.ops.len()).collect();
        let mut open = Vec::new();
        for (at, op) in self.ops.iter().enumerate() {
            op.for_each_operand(|id| last[id as usize] = at);
            match op {
                Op::Loop(_) => open.push(at),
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

    /// The program of `ops`, less those whose results nothing needs.
    fn pruned(mut ops: Vec<Op>) -> Self {
        let mut needed = vec![false; ops.len()];
        for (at, op) in ops.iter().enumerate().rev() {
            needed[at] |= op.has_effect();
            if needed[at] {
                op.for_each_operand(|id| needed[id as usize] = true);
            }
        }
        let (mut renamed, mut kept) = (vec![0; ops.len()], 0);
        for at in (0..ops.len()).filter(|&at| needed[at]) {
            renamed[at] = kept as Id;
            ops[kept] = ops[at].map_operands(|id| renamed[id as usize]);
            kept += 1;
        }
        ops.truncate(kept);
        Self { ops }
    }
}

impl Trace {
    /// The sum of `weight` over the operations of one evaluation, counting every round of a loop.
    /// [`Op::End`] runs once a round.
    pub fn count(&self, weight: impl Fn(&Op) -> u64) -> u64 {
        let (mut rounds, mut total) = (vec![1_u64], 0_u64);
        for op in self.program.ops() {
            let now = rounds[rounds.len() - 1];
            total = total.saturating_add(now.saturating_mul(weight(op)));
            match op {
                Op::Loop(slot) => {
                    rounds.push(now.saturating_mul(self.counts[*slot as usize].into()))
                }
                Op::End => drop(rounds.pop()),
                _ => {}
            }
        }
        total
    }
}
