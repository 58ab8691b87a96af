//! From a recording to a program: without what no result needs, and with no input read in a loop.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Id, Op, Program, Span, Trace};

/// Which of `ops` an output or a tally depends on.
fn needed(ops: &[Op], spans: &[Span]) -> Vec<bool> {
    // Besides its operands, an operation needs the loop that it is in, and a carry the loop that sets it.
    let mut owners = vec![None; ops.len()];
    for span in spans {
        owners[span.carries.start..=span.end()].fill(Some(span));
    }
    let mut parents = vec![None; ops.len()];
    for span in spans {
        let inner =
            spans.iter().filter(|inner| (span.start() + 1..span.end()).contains(&inner.start()));
        inner.for_each(|inner| parents[inner.start()] = Some(span.start()));
    }
    let is_root = |at: &usize| matches!(ops[*at], Op::Output(..) | Op::Tally(..));
    let (mut needed, mut due): (_, Vec<usize>) =
        (vec![false; ops.len()], (0..ops.len()).filter(is_root).collect());
    while let Some(at) = due.pop() {
        if std::mem::replace(&mut needed[at], true) {
            continue;
        }
        ops[at].for_each_operand(|id| due.push(id as usize));
        due.extend(parents[at]);
        if let Some(span) = owners[at] {
            due.extend([span.start(), span.end()].into_iter().chain(span.exit));
            if span.carries.contains(&at) {
                due.push(span.nexts.start + at - span.carries.start);
            }
        }
    }
    needed
}

/// Makes the body of each loop use the first of any equal operations within it. The interpreter
/// gains by this, as a compiler would by itself.
fn share(ops: &mut [Op]) {
    let (mut firsts, mut open): (Vec<Id>, Vec<HashMap<Op, Id>>) =
        (Vec::with_capacity(ops.len()), Vec::new());
    for (at, op) in (0..).zip(ops) {
        *op = op.map_operands(|id| firsts[id as usize]);
        match op {
            Op::Loop(..) => open.push(HashMap::new()),
            Op::End => drop(open.pop()),
            _ => {}
        }
        let known = open.last_mut().filter(|_| op.is_pure());
        firsts.push(known.map_or(at, |known| *known.entry(*op).or_insert(at)));
    }
}

/// Appends `value` to `values`, and gives its slot.
fn keep<T>(values: &mut Vec<T>, value: T) -> u32 {
    values.push(value);
    values.len() as u32 - 1
}

impl Trace {
    /// The same formula, tidied.
    pub(super) fn pruned(mut self) -> Self {
        share(&mut Arc::make_mut(&mut self.program).ops);
        let (ops, spans) = (self.program.ops(), self.program.spans());
        let needed = needed(ops, &spans);
        let mut order: Vec<usize> = (0..ops.len()).collect();
        let mut done = 0;
        for span in &spans {
            if span.start() >= done {
                done = span.end();
                order[span.carries.start..done].sort_by_key(|&at| !matches!(ops[at], Op::Input(_)));
            }
        }
        let (mut constants, mut words, mut bounds) = (Vec::new(), Vec::new(), Vec::new());
        let (mut renamed, mut kept) = (vec![0; ops.len()], Vec::new());
        for at in order.into_iter().filter(|&at| needed[at]) {
            let op = match ops[at].map_operands(|id| renamed[id as usize]) {
                Op::Constant(slot) => {
                    Op::Constant(keep(&mut constants, self.constants[slot as usize]))
                }
                Op::Word(slot) => Op::Word(keep(&mut words, self.words[slot as usize])),
                Op::Loop(count, slot) => {
                    Op::Loop(count, keep(&mut bounds, self.bounds[slot as usize]))
                }
                op => op,
            };
            renamed[at] = keep(&mut kept, op) as Id;
        }
        Self { program: Arc::new(Program { ops: kept }), constants, words, bounds, ..self }
    }
}
