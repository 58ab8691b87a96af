//! The interpreter: runs a program on packs of registers, with the same bits as compiled code.

use super::steps::{Step, allot};
use super::{Binary, Draw, Id, Input, Op, Side, Trace, Unary};
use crate::lanes::{Pack, Register};
use crate::real::{Real, Sink};

/// Where a running program gets its inputs.
pub(crate) trait Ports<R> {
    fn input(&mut self, input: Input) -> R;

    fn draw(&mut self, _draw: Draw, _slot: u32) -> R {
        unreachable!("only a row formula draws")
    }

    fn lookup(&mut self, _table: usize, _index: R) -> R {
        unreachable!("only a row formula has tables")
    }

    fn tally(&mut self, _list: usize, _index: R, _amount: R) {
        unreachable!("only a row formula tallies")
    }
}

/// A program with slots allotted to its results.
pub(crate) struct Machine<'a, S: Register, const U: usize> {
    trace: &'a Trace,
    /// The steps that do not depend on the source or the sample, then the others.
    steps: Vec<Step>,
    invariant: usize,
    numbers: Vec<Pack<S, U>>,
    masks: Vec<<Pack<S, U> as Real>::Mask>,
    words: Vec<u32>,
    /// The round that each open loop is in, and its number of rounds.
    open: Vec<[u32; 2]>,
}

impl<'a, S: Register, const U: usize> Machine<'a, S, U> {
    pub(crate) fn new(trace: &'a Trace) -> Self {
        let (steps, invariant, slots) = allot(trace);
        let zero = Pack::constant(0.0);
        let (numbers, masks) = (vec![zero; slots], vec![zero.equal(zero); slots]);
        Self { trace, steps, invariant, numbers, masks, words: vec![0; slots], open: Vec::new() }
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
        let (steps, words) = (&self.steps[..end], self.words.as_mut_slice());
        while let Some(&Step { op, to, jump, guard }) = steps.get(at) {
            let to = to as usize;
            at += 1;
            match op {
                Op::MulAdd(a, b, c) if guard.is_some() => {
                    let value =
                        numbers[a as usize].mul_add(numbers[b as usize], numbers[c as usize]);
                    numbers[to] =
                        Pack::select(masks[guard.unwrap_or(0) as usize], value, numbers[to]);
                }
                Op::Binary(Binary::Add, a, b) if guard.is_some() => {
                    let value = numbers[a as usize] + numbers[b as usize];
                    numbers[to] =
                        Pack::select(masks[guard.unwrap_or(0) as usize], value, numbers[to]);
                }
                Op::Input(input) => numbers[to] = ports.input(input),
                Op::Constant(slot) => {
                    numbers[to] = Pack::constant(self.trace.constants[slot as usize])
                }
                Op::Literal(bits) => numbers[to] = Pack::constant(f64::from_bits(bits)),
                Op::Word(slot) => words[to] = self.trace.words[slot as usize],
                Op::WordLiteral(word) => words[to] = word,
                Op::Integer(op, a, b) => words[to] = op.apply(words[a as usize], words[b as usize]),
                Op::Float(a) => numbers[to] = Pack::constant(words[a as usize].into()),
                Op::Draw(draw, slot) => numbers[to] = ports.draw(draw, words[slot as usize]),
                Op::Lookup(table, a) => {
                    numbers[to] = ports.lookup(table as usize, numbers[a as usize])
                }
                Op::Tally(list, a, b) => {
                    ports.tally(list as usize, numbers[a as usize], numbers[b as usize])
                }
                Op::Unary(op, a) if op.is_special() => special(Ok(op), numbers, [to as Id, a, a]),
                Op::Binary(op @ (Binary::Atan2 | Binary::Hypot), a, b) => {
                    special(Err(op), numbers, [to as Id, a, b])
                }
                Op::Unary(op, a) => numbers[to] = op.apply_plain(numbers[a as usize]),
                Op::Binary(op, a, b) => {
                    numbers[to] = op.apply_plain(numbers[a as usize], numbers[b as usize])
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
                Op::Loop(count, _) => match words[count as usize] {
                    0 => at = jump as usize,
                    rounds => {
                        self.open.push([0, rounds]);
                        words[to] = 0;
                    }
                },
                Op::Exit(mask) => {
                    if !Pack::<S, U>::any(masks[mask as usize]) {
                        self.open.pop();
                        at = jump as usize;
                    }
                }
                Op::End => match self.open.last_mut() {
                    Some([round, rounds]) if *round + 1 < *rounds => {
                        *round += 1;
                        (words[to], at) = (*round, jump as usize);
                    }
                    _ => drop(self.open.pop()),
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

/// A long and rare function, compiled once and not into every loop that holds an interpreter.
#[inline(never)]
fn special<S: Register, const U: usize>(
    op: Result<Unary, Binary>,
    numbers: &mut [Pack<S, U>],
    [to, a, b]: [Id; 3],
) {
    let (a, b) = (numbers[a as usize].0, numbers[b as usize].0);
    for ((result, a), b) in numbers[to as usize].0.iter_mut().zip(a).zip(b) {
        special_of_one(op, result, [a, b]);
    }
}

#[inline(never)]
fn special_of_one<S: Register>(op: Result<Unary, Binary>, result: &mut S, [a, b]: [S; 2]) {
    let [a, b] = [Pack::<S, 1>::new([a]), Pack::new([b])];
    S::vectorize(
        #[inline(always)]
        || {
            *result = match op {
                Ok(op) => op.apply_special(a),
                Err(Binary::Atan2) => a.atan2(b),
                Err(_) => a.hypot(b),
            }
            .0[0]
        },
    );
}
