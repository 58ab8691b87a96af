//! The interpreter: runs a program on packs of registers, with the same bits as compiled code.

use super::{Draw, Id, Input, Op, Side, Trace};
use crate::lanes::{Pack, Register};
use crate::real::{Real, Sink};

/// Where a running program gets its inputs.
pub(crate) trait Ports<R> {
    fn input(&mut self, input: Input) -> R;
    fn draw(&mut self, draw: Draw) -> R;
}

/// An operation on slots, with the slot of its result; for the ends of a loop, where the other is.
#[derive(Clone, Copy)]
struct Step(Op, usize);

/// A program with slots allotted to its results.
pub(crate) struct Machine<'a, S: Register, const U: usize> {
    trace: &'a Trace,
    /// The steps that do not depend on the source or the sample, then the others.
    steps: Vec<Step>,
    invariant: usize,
    numbers: Vec<Pack<S, U>>,
    masks: Vec<<Pack<S, U> as Real>::Mask>,
    rounds_left: Vec<u32>,
}

impl<'a, S: Register, const U: usize> Machine<'a, S, U> {
    pub(crate) fn new(trace: &'a Trace) -> Self {
        let (steps, invariant, slots) = allot(trace);
        let zero = Pack::constant(0.0);
        let (numbers, masks) = (vec![zero; slots], vec![zero.equal(zero); slots]);
        Self { trace, steps, invariant, numbers, masks, rounds_left: Vec::new() }
    }

    /// Runs the invariant steps if `prepare` holds, and else the others.
    #[inline(always)]
    pub(crate) fn run(
        &mut self,
        prepare: bool,
        ports: &mut impl Ports<Pack<S, U>>,
        sink: &mut impl Sink<Pack<S, U>>,
    ) {
        let (numbers, masks) = (self.numbers.as_mut_slice(), self.masks.as_mut_slice());
        let (mut at, end) =
            if prepare { (0, self.invariant) } else { (self.invariant, self.steps.len()) };
        let steps = &self.steps[..end];
        while let Some(&Step(op, to)) = steps.get(at) {
            at += 1;
            match op {
                Op::Input(input) => numbers[to] = ports.input(input),
                Op::Constant(slot) => {
                    numbers[to] = Pack::constant(self.trace.constants[slot as usize])
                }
                Op::Literal(bits) => numbers[to] = Pack::constant(f64::from_bits(bits)),
                Op::Draw(draw) => numbers[to] = ports.draw(draw),
                Op::Unary(op, a) => numbers[to] = op.apply(numbers[a as usize]),
                Op::Binary(op, a, b) => {
                    numbers[to] = op.apply(numbers[a as usize], numbers[b as usize])
                }
                Op::MulAdd(a, b, c) => {
                    numbers[to] =
                        numbers[a as usize].mul_add(numbers[b as usize], numbers[c as usize])
                }
                Op::Compare(op, a, b) => {
                    masks[to] = op.apply(numbers[a as usize], numbers[b as usize])
                }
                Op::And(a, b) => masks[to] = masks[a as usize] & masks[b as usize],
                Op::Or(a, b) => masks[to] = masks[a as usize] | masks[b as usize],
                Op::Not(a) => masks[to] = !masks[a as usize],
                Op::Select(m, a, b) => {
                    numbers[to] =
                        Pack::select(masks[m as usize], numbers[a as usize], numbers[b as usize])
                }
                Op::Carry(a) => numbers[to] = numbers[a as usize],
                Op::Next(carry, a) => numbers[carry as usize] = numbers[a as usize],
                Op::Loop(slot) => match self.trace.counts[slot as usize] {
                    0 => at = to + 1,
                    rounds => self.rounds_left.push(rounds),
                },
                Op::End => match self.rounds_left.last_mut() {
                    Some(left) if *left > 1 => (*left, at) = (*left - 1, to + 1),
                    _ => drop(self.rounds_left.pop()),
                },
                Op::Output(_, a, None) => sink.put(numbers[a as usize]),
                Op::Output(Side::Target, a, Some(b)) => {
                    sink.put_product(numbers[a as usize], numbers[b as usize])
                }
                Op::Output(Side::Source, a, Some(b)) => {
                    sink.react(numbers[a as usize], numbers[b as usize])
                }
            }
        }
    }
}

/// The steps, how many of them are invariant, and how many slots they use.
fn allot(trace: &Trace) -> (Vec<Step>, usize, usize) {
    let (ops, last_uses) = (trace.program.ops(), trace.program.last_uses());
    let (mut invariant, mut slots) = (vec![false; ops.len()], vec![0; ops.len()]);
    let (mut before, mut after, mut live, mut free, mut count) =
        (vec![], vec![], vec![], vec![], 0);
    for (at, &op) in ops.iter().enumerate() {
        let varies = matches!(op, Op::Input(Input::Source(_) | Input::Delta(_) | Input::Distance2));
        let mut fixed = !varies && !op.has_effect();
        op.for_each_operand(|id| fixed &= invariant[id as usize]);
        invariant[at] = fixed;
        live.retain(|&id: &usize| {
            let done = last_uses[id] <= at;
            free.extend(done.then_some(slots[id]));
            !done
        });
        slots[at] = if fixed { None } else { free.pop() }.unwrap_or_else(|| {
            count += 1;
            count - 1
        });
        live.extend((!fixed).then_some(at));
        let step = Step(op.map_operands(|id| slots[id as usize] as Id), slots[at]);
        if fixed { &mut before } else { &mut after }.push(step);
    }
    let invariant = before.len();
    before.append(&mut after);
    let mut open = Vec::new();
    for at in invariant..before.len() {
        match before[at].0 {
            Op::Loop(_) => open.push(at),
            Op::End => {
                let start = open.pop().expect("loops are balanced");
                (before[start].1, before[at].1) = (at, start);
            }
            _ => {}
        }
    }
    (before, invariant, count)
}
