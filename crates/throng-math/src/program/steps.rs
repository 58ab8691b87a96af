//! A program as the interpreter's steps: its results in slots, and what is invariant first.

use super::{Binary, Id, Input, Op, Trace};

/// An operation on slots, with the slot of its result; for a part of a loop, where to jump to.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub op: Op,
    pub to: u32,
    pub jump: u32,
    /// For a sum or a multiply-add, the slot of a mask outside which it leaves its result as it was.
    pub guard: Option<u32>,
}

/// For each result that only becomes the next value of a carry, and after whose making the present
/// value is not read: that carry. It can be written there at once.
fn written_through(trace: &Trace) -> Vec<Option<usize>> {
    let ops = trace.program.ops();
    let (mut uses, mut carries) = (vec![0; ops.len()], vec![None; ops.len()]);
    ops.iter().for_each(|op| op.for_each_operand(|id| uses[id as usize] += 1));
    for span in trace.program.spans() {
        for (carry, next) in span.carries.clone().zip(span.nexts.clone()) {
            let Op::Next(_, value) = ops[next] else { unreachable!("it sets the carry") };
            let (value, mut is_read) = (value as usize, false);
            if value > span.exit.unwrap_or(span.start()) && uses[value] == 1 && ops[value].is_pure()
            {
                let later = ops[value + 1..span.nexts.start].iter();
                later.for_each(|op| op.for_each_operand(|id| is_read |= id as usize == carry));
                carries[value] = (!is_read).then_some(carry);
            }
        }
    }
    carries
}

/// For each selection that is written through to the carry that it otherwise keeps: the sum or
/// multiply-add that it can compute itself, which spares storing that and loading it again.
fn absorbed(ops: &[Op], through: &[Option<usize>], last_uses: &[usize]) -> Vec<Option<usize>> {
    let absorb = |(at, op): (usize, &Op)| {
        let &Op::Select(_, value, kept) = op else { return None };
        let value = value as usize;
        let is_sum = matches!(ops[value], Op::MulAdd(..) | Op::Binary(Binary::Add, ..));
        if !(is_sum && through[at] == Some(kept as usize) && last_uses[value] == at) {
            return None;
        }
        // Nothing between may read it, overwrite what it reads, or be a part of a loop.
        let mut is_free = true;
        for between in value + 1..at {
            is_free &= ops[between].is_pure();
            ops[between].for_each_operand(|id| is_free &= id as usize != value);
            ops[value].for_each_operand(|id| is_free &= through[between] != Some(id as usize));
        }
        is_free.then_some(value)
    };
    ops.iter().enumerate().map(absorb).collect()
}

/// The steps, how many of them are invariant, and how many slots they use.
pub(super) fn allot(trace: &Trace) -> (Vec<Step>, usize, usize) {
    let (ops, mut last_uses, through) =
        (trace.program.ops(), trace.program.last_uses(), written_through(trace));
    let (absorbed, mut is_skipped) = (absorbed(ops, &through, &last_uses), vec![false; ops.len()]);
    for (at, value) in absorbed.iter().enumerate().filter_map(|(at, value)| Some((at, (*value)?))) {
        is_skipped[value] = true;
        ops[value].for_each_operand(|id| last_uses[id as usize] = last_uses[id as usize].max(at));
    }
    let (mut invariant, mut slots) = (vec![false; ops.len()], vec![0; ops.len()]);
    let (mut before, mut after, mut live, mut free, mut count) =
        (vec![], vec![], vec![], vec![], 0);
    for (at, &op) in ops.iter().enumerate().filter(|(at, _)| !is_skipped[*at]) {
        let mut fixed =
            op.is_pure() || matches!(op, Op::Input(Input::Target(_) | Input::Parameter(_)));
        op.for_each_operand(|id| fixed &= invariant[id as usize]);
        invariant[at] = fixed;
        live.retain(|&id: &usize| {
            let done = last_uses[id] <= at;
            free.extend(done.then_some(slots[id]));
            !done
        });
        let shared = through[at].filter(|_| !fixed).map(|carry| slots[carry]);
        slots[at] = shared.or_else(|| if fixed { None } else { free.pop() }).unwrap_or_else(|| {
            count += 1;
            count - 1
        });
        live.extend((!fixed && shared.is_none()).then_some(at));
        let slot = |id: Id| slots[id as usize];
        let (op, guard) = match (op, absorbed[at]) {
            (Op::Select(mask, ..), Some(value)) => {
                (ops[value].map_operands(slot), Some(slot(mask)))
            }
            _ => (op.map_operands(slot), None),
        };
        if !matches!(op, Op::Next(carry, value) if carry == value) {
            if fixed { &mut before } else { &mut after }.push(Step {
                op,
                to: slots[at],
                jump: 0,
                guard,
            });
        }
    }
    let invariant = before.len();
    before.append(&mut after);
    link(&mut before);
    (before, invariant, count as usize)
}

/// Tells the parts of each loop where the others are.
fn link(steps: &mut [Step]) {
    let mut open = Vec::new();
    for at in 0..steps.len() {
        match steps[at].op {
            Op::Loop(..) => open.push(vec![at]),
            Op::Exit(_) => open.last_mut().expect("a loop is open").push(at),
            Op::End => {
                let parts = open.pop().expect("loops are balanced");
                (steps[at].to, steps[at].jump) = (steps[parts[0]].to, parts[0] as u32 + 1);
                parts.into_iter().for_each(|part| steps[part].jump = at as u32 + 1);
            }
            _ => {}
        }
    }
}
