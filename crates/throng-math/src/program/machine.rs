//! The interpreter: runs a program on packs of registers, with the same bits as compiled code.

use super::steps::{Step, allot};
use super::{Binary, Draw, Id, Input, Op, Side, Trace, Unary};
use crate::lanes::{Pack, Register};
use crate::real::{Real, Sink};

/// The most bytes in the slots of a batch. Those in use at one time are far fewer, and stay in cache.
const BATCH_BYTES: usize = 64 << 10;

/// Where a running program gets its inputs.
pub(crate) trait Ports<R> {
    fn input(&mut self, input: Input) -> R;

    /// How many evaluations are run together, which is at most [`Machine::batch`].
    #[inline(always)]
    fn members(&self) -> usize {
        1
    }

    /// An input of one of them.
    #[inline(always)]
    fn input_of(&mut self, _member: usize, input: Input) -> R {
        self.input(input)
    }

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

/// Where a running program puts its outputs. Each slice has a number for each member of the batch.
pub(crate) trait Outlet<R> {
    fn put_each(&mut self, values: &[R]);
    fn put_products(&mut self, a: &[R], b: &[R]);
    fn react_each(&mut self, a: &[R], b: &[R]);
}

/// A sink serves one evaluation at a time.
impl<R: Real, T: Sink<R>> Outlet<R> for T {
    methods! {
        put_each(&mut self, values: &[R]) -> () = self.put(values[0]);
        put_products(&mut self, a: &[R], b: &[R]) -> () = self.put_product(a[0], b[0]);
        react_each(&mut self, a: &[R], b: &[R]) -> () = self.react(a[0], b[0]);
    }
}

/// A program with slots allotted to its results.
pub(crate) struct Machine<'a, S: Register, const U: usize> {
    trace: &'a Trace,
    /// The steps that do not depend on the source or the sample, then the others.
    steps: Vec<Step>,
    invariant: usize,
    /// Each slot is this many in a row, one for each member of a batch.
    batch: usize,
    numbers: Vec<Pack<S, U>>,
    masks: Vec<<Pack<S, U> as Real>::Mask>,
    words: Vec<u32>,
    /// The round that each open loop is in, and its number of rounds.
    open: Vec<[u32; 2]>,
}

impl<'a, S: Register, const U: usize> Machine<'a, S, U> {
    pub(crate) fn new(trace: &'a Trace) -> Self {
        Self::batched(trace, 1)
    }

    /// A machine that takes each step for up to `most` evaluations in turn. A step mostly waits for
    /// the one before it, and the processor can overlap those of different evaluations.
    pub(crate) fn batched(trace: &'a Trace, most: usize) -> Self {
        let (mut steps, invariant, slots) = allot(trace);
        // Each evaluation takes its own way through a loop, and of the ports only inputs have members.
        let is_single =
            |op| matches!(op, Op::Loop(..) | Op::Draw(..) | Op::Lookup(..) | Op::Tally(..));
        let most = if trace.program.has(is_single) { 1 } else { most };
        let batch = (BATCH_BYTES / size_of::<Pack<S, U>>() / slots.max(1)).min(most).max(1);
        let spread = |slot: Id| slot * batch as Id;
        for Step { op, to, guard, .. } in &mut steps {
            (*op, *to, *guard) = (op.map_operands(spread), spread(*to), guard.map(spread));
        }
        let (zero, slots) = (Pack::constant(0.0), slots * batch);
        let (numbers, masks) = (vec![zero; slots], vec![zero.equal(zero); slots]);
        let (words, open) = (vec![0; slots], Vec::new());
        Self { trace, steps, invariant, batch, numbers, masks, words, open }
    }

    /// The most evaluations that it can run together.
    pub(crate) fn batch(&self) -> usize {
        self.batch
    }

    /// Gives the results of the invariant steps to every member of a batch.
    #[inline(always)]
    pub(crate) fn share_invariants(&mut self) {
        for to in self.steps[..self.invariant].iter().map(|step| step.to as usize) {
            for k in 1..self.batch {
                (self.numbers[to + k], self.masks[to + k]) = (self.numbers[to], self.masks[to]);
            }
        }
    }

    /// Runs the invariant steps if `prepare` holds, and else the others.
    #[inline(always)]
    pub(crate) fn run(
        &mut self,
        prepare: bool,
        ports: &mut impl Ports<Pack<S, U>>,
        outlet: &mut impl Outlet<Pack<S, U>>,
    ) {
        let (numbers, masks) = (self.numbers.as_mut_slice(), self.masks.as_mut_slice());
        let members = ports.members();
        let all = |slot: Id| slot as usize..slot as usize + members;
        // Takes a step for each member `k`, with the operands moved to its slots.
        macro_rules! each {
            ($k:ident $(, $operand:ident)* => $step:expr) => {
                for $k in 0..members {
                    $(let $operand = $operand as usize + $k;)*
                    $step
                }
            };
        }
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
                Op::Input(input) => each!(k => numbers[to + k] = ports.input_of(k, input)),
                Op::Constant(slot) => {
                    each!(k => numbers[to + k] = Pack::constant(self.trace.constants[slot as usize]))
                }
                Op::Literal(bits) => {
                    each!(k => numbers[to + k] = Pack::constant(f64::from_bits(bits)))
                }
                Op::Word(slot) => words[to] = self.trace.words[slot as usize],
                Op::WordLiteral(word) => words[to] = word,
                Op::Integer(op, a, b) => words[to] = op.apply(words[a as usize], words[b as usize]),
                Op::Float(a) => {
                    each!(k => numbers[to + k] = Pack::constant(words[a as usize].into()))
                }
                Op::Draw(draw, slot) => numbers[to] = ports.draw(draw, words[slot as usize]),
                Op::Lookup(table, a) => {
                    numbers[to] = ports.lookup(table as usize, numbers[a as usize])
                }
                Op::Tally(list, a, b) => {
                    ports.tally(list as usize, numbers[a as usize], numbers[b as usize])
                }
                Op::Unary(op, a) if op.is_special() => {
                    each!(k => special(Ok(op), &mut numbers[k..], [to as Id, a, a]))
                }
                Op::Binary(op @ (Binary::Atan2 | Binary::Hypot), a, b) => {
                    each!(k => special(Err(op), &mut numbers[k..], [to as Id, a, b]))
                }
                // The cheapest have arms of their own. In a shared one the operands are loaded before
                // the choice, and spilled for the sake of the longest function.
                Op::Unary(Unary::Neg, a) => each!(k, a => numbers[to + k] = -numbers[a]),
                Op::Binary(Binary::Add, a, b) => {
                    each!(k, a, b => numbers[to + k] = numbers[a] + numbers[b])
                }
                Op::Binary(Binary::Sub, a, b) => {
                    each!(k, a, b => numbers[to + k] = numbers[a] - numbers[b])
                }
                Op::Binary(Binary::Mul, a, b) => {
                    each!(k, a, b => numbers[to + k] = numbers[a] * numbers[b])
                }
                Op::Unary(op, a) => each!(k, a => numbers[to + k] = op.apply_plain(numbers[a])),
                Op::Binary(op, a, b) => {
                    each!(k, a, b => numbers[to + k] = op.apply_plain(numbers[a], numbers[b]))
                }
                Op::MulAdd(a, b, c) => {
                    each!(k, a, b, c => numbers[to + k] = numbers[a].mul_add(numbers[b], numbers[c]))
                }
                Op::Compare(op, a, b) => {
                    each!(k, a, b => masks[to + k] = op.apply(numbers[a], numbers[b]))
                }
                Op::And(a, b) => each!(k, a, b => masks[to + k] = masks[a] & masks[b]),
                Op::Or(a, b) => each!(k, a, b => masks[to + k] = masks[a] | masks[b]),
                Op::Not(a) => each!(k, a => masks[to + k] = !masks[a]),
                Op::Select(m, a, b) => {
                    each!(k, m, a, b => numbers[to + k] = Pack::select(masks[m], numbers[a], numbers[b]))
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
                Op::Output(_, a, None) => outlet.put_each(&numbers[all(a)]),
                Op::Output(Side::Target, a, Some(b)) => {
                    outlet.put_products(&numbers[all(a)], &numbers[all(b)])
                }
                Op::Output(Side::Source, a, Some(b)) => {
                    outlet.react_each(&numbers[all(a)], &numbers[all(b)])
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
