//! Reverse-mode derivatives of a program, as another program.
//!
//! A loop is run backwards without a record of its states. Its rounds are cut into [`BRANCHES`]
//! blocks, the last first, and the state at a block's start is computed again from that at the
//! loop's. Each block is treated the same way, down to single rounds. So n rounds need log₄ n states
//! and about 1.5 log₄ n passes, and a gradient runs wherever its formula does.

use std::ops::Range;

use super::{Binary, Id, Input, Integer, Op, Replay, Side, Span, Tape, Trace, Traced, Unary};
use super::{fail, record};
use crate::real::{Dual, Real};

const BRANCHES: u32 = 4;
/// Beyond this, the arithmetic on rounds could wrap.
const MAX_ROUNDS: u32 = 1 << 30;

/// A sum of products. The last product is kept apart, so that an output can fuse it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Adjoint(Option<(Traced, Option<Traced>)>);

impl Adjoint {
    fn get(self) -> Option<Traced> {
        self.0.map(|(a, b)| b.map_or(a, |b| a * b))
    }

    fn or_zero(self) -> Traced {
        self.get().unwrap_or_else(|| Traced::literal(0.0))
    }

    /// Adds `a`, or its product with `b`.
    pub(crate) fn add(&mut self, a: Traced, b: Option<Traced>) {
        self.0 = Some(match (self.get(), b) {
            (None, _) => (a, b),
            (Some(sum), Some(b)) => (a.mul_add(b, sum), None),
            (Some(sum), None) => (a + sum, None),
        });
    }

    /// Records the sum as the next output.
    pub(crate) fn output(self) {
        let (a, b) = self.0.unwrap_or_else(|| (Traced::literal(0.0), None));
        a.output(Side::Target, b);
    }
}

/// How a gradient program meets its surroundings.
pub(crate) trait Gradient {
    /// An input of the original program.
    fn input(&mut self, input: Input) -> Traced;
    /// The gradient by this output, which has this value.
    fn seed(&mut self, output: usize, value: Traced) -> Traced;
    /// Receives a part of the gradient by an input.
    fn by_input(&mut self, input: Input, part: Traced);
    /// Receives a part of the gradient by an entry of a table, which may be within a loop.
    fn by_entry(&mut self, _table: u32, _index: Traced, _part: Traced) {}
}

/// Records the gradient of `forward`, which `gradient` is handed in parts.
pub(crate) fn backward(forward: &Trace, gradient: &mut dyn Gradient) {
    let replay = Replay::run(forward, |op, results| match op {
        Op::Input(what) => Some(gradient.input(what)),
        Op::Output(_, a, _) => Some(results.number(a)),
        _ => None,
    });
    let length = forward.program.ops().len();
    let mut sweep = Sweep {
        replay,
        gradient,
        adjoints: vec![Adjoint::default(); length],
        may_be_ignored: vec![false; length],
        outputs_left: forward.program.outputs(Side::Target),
    };
    sweep.part(0..length);
}

/// Whether `op` can give a finite result that does not depend on its `operand`, which is infinite.
fn can_ignore(op: Op, operand: Id) -> bool {
    use Unary::{Atan, Erf, Erfc, Exp, ExpM1, Rsqrt, RsqrtCubed, Tanh};
    match op {
        Op::Binary(Binary::Div, _, divisor) => divisor == operand,
        Op::Unary(op, _) => {
            matches!(op, Exp | Rsqrt | RsqrtCubed | Tanh | Atan | Erf | Erfc | ExpM1)
        }
        Op::Binary(Binary::Pow | Binary::Atan2, ..) | Op::Select(..) => true,
        _ => false,
    }
}

struct Sweep<'a> {
    replay: Replay<'a>,
    gradient: &'a mut dyn Gradient,
    adjoints: Vec<Adjoint>,
    /// What the result does not depend on has the adjoint 0, which must not meet an infinite rate.
    /// That is a branch not taken, or anything that has run off to where a function is level.
    may_be_ignored: Vec<bool>,
    outputs_left: usize,
}

/// Some rounds of a loop, as words: the index of the first and their number, which is at most `bound`.
#[derive(Clone, Copy)]
struct Rounds {
    first: Traced,
    count: Traced,
    bound: u32,
}

impl Sweep<'_> {
    /// Passes the adjoints back through the operations at `positions`.
    fn part(&mut self, positions: Range<usize>) {
        let mut at = positions.end;
        while at > positions.start {
            at -= 1;
            match self.replay.spans.iter().find(|span| span.end() == at).cloned() {
                Some(span) => {
                    self.whole_loop(&span);
                    at = span.carries.start;
                }
                None => self.operation(at),
            }
        }
    }

    fn operation(&mut self, at: usize) {
        let Self { replay, gradient, adjoints, may_be_ignored, outputs_left } = self;
        let (op, number) = (replay.trace.program.ops()[at], |id| replay.number(id));
        let seed = match op {
            Op::Output(Side::Target, a, b) => {
                *outputs_left -= 1;
                Some(gradient.seed(*outputs_left, b.map_or(number(a), |b| number(a) * number(b))))
            }
            _ => adjoints[at].get(),
        };
        let Some(seed) = seed else { return };
        let (guarded, zero) = (may_be_ignored[at], Traced::literal(0.0));
        op.for_each_operand(|id| may_be_ignored[id as usize] |= guarded || can_ignore(op, id));
        let mut pass = |id: Id, rate: Option<Traced>| {
            let guard =
                |rate| if guarded { Traced::select(seed.equal(zero), zero, rate) } else { rate };
            adjoints[id as usize].add(seed, rate.map(guard));
        };
        let rate = |op: Binary, a, b| Some(op.apply::<Dual<Traced>>(a, b).derivative());
        match op {
            Op::Input(input) => gradient.by_input(input, seed),
            Op::Lookup(table, index) => gradient.by_entry(table, number(index), seed),
            Op::Output(_, a, None) | Op::Unary(Unary::Copy, a) => pass(a, None),
            Op::Output(_, a, Some(b)) | Op::Binary(Binary::Mul, a, b) => {
                pass(a, Some(number(b)));
                pass(b, Some(number(a)));
            }
            Op::MulAdd(a, b, c) => {
                pass(a, Some(number(b)));
                pass(b, Some(number(a)));
                pass(c, None);
            }
            Op::Binary(Binary::Add, a, b) => [a, b].into_iter().for_each(|id| pass(id, None)),
            Op::Binary(Binary::Sub, a, b) => {
                pass(a, None);
                adjoints[b as usize].add(seed, Some(Traced::literal(-1.0)));
            }
            Op::Binary(op, a, b) => {
                pass(a, rate(op, Dual::variable(number(a)), Dual::fixed(number(b))));
                pass(b, rate(op, Dual::fixed(number(a)), Dual::variable(number(b))));
            }
            Op::Unary(Unary::Floor | Unary::Round, _) => {}
            Op::Unary(Unary::Exp, a) => pass(a, Some(number(at as Id))),
            Op::Unary(op, a) => pass(a, Some(op.apply(Dual::variable(number(a))).derivative())),
            Op::Select(mask, a, b) => {
                adjoints[a as usize].add(Traced::select(replay.mask(mask), seed, zero), None);
                adjoints[b as usize].add(Traced::select(replay.mask(mask), zero, seed), None);
            }
            // These depend on no number.
            Op::Constant(_) | Op::Literal(_) | Op::Float(_) | Op::Draw(..) => {}
            Op::Compare(..) | Op::And(..) | Op::Or(..) | Op::Not(_) | Op::Exit(_) => {
                unreachable!("a mask has no adjoint")
            }
            Op::Word(_) | Op::WordLiteral(_) | Op::Integer(..) => {
                unreachable!("a word has no adjoint")
            }
            Op::Tally(..) => unreachable!("a tally has no result"),
            Op::Carry(_) | Op::Loop(..) | Op::Next(..) | Op::End => {
                unreachable!("a loop is passed through whole")
            }
        }
    }

    fn whole_loop(&mut self, span: &Span) {
        if self.adjoints[span.carries.clone()].iter().all(|adjoint| adjoint.0.is_none()) {
            return;
        }
        let (count, bound) = self.replay.length(span);
        if bound > MAX_ROUNDS {
            fail(format!(
                "a gradient goes through at most {MAX_ROUNDS} rounds of a loop, not {bound}"
            ));
            return;
        }
        // The adjoints of the state, and of the numbers that the body reads from outside, are the
        // state of the loops that run backwards.
        let ops = self.replay.trace.program.ops();
        let mut kept: Vec<usize> = span.carries.clone().collect();
        for op in &ops[span.start()..span.end()] {
            op.for_each_operand(|id| kept.push(id as usize));
        }
        kept.retain(|&id| id < span.start() && ops[id].is_variable());
        kept.sort_unstable();
        kept.dedup();
        self.may_be_ignored[..span.end()].fill(true);

        let state = self.replay.operand_results(span.carries.clone());
        let adjoints: Vec<_> = kept.iter().map(|&id| self.adjoints[id].or_zero()).collect();
        let first = record([], |[]| Op::WordLiteral(0));
        let block = BRANCHES.pow(bound.saturating_sub(1).max(1).ilog(BRANCHES));
        let adjoints =
            self.blocks(span, &kept, block, Rounds { first, count, bound }, &state, &adjoints);
        self.set(&kept, &adjoints);
        for (carry, first) in span.carries.clone().zip(self.replay.operands(span.carries.clone())) {
            let adjoint = self.adjoints[carry].or_zero();
            self.adjoints[first as usize].add(adjoint, None);
        }
    }

    fn set(&mut self, kept: &[usize], adjoints: &[Traced]) {
        for (&id, &adjoint) in kept.iter().zip(adjoints) {
            self.adjoints[id] = Adjoint(Some((adjoint, None)));
        }
    }

    /// Takes the `adjoints` of what is `kept` back through `rounds`, which start from `state`, in
    /// blocks of this `length`.
    fn blocks(
        &mut self,
        span: &Span,
        kept: &[usize],
        length: u32,
        rounds: Rounds,
        state: &[Traced],
        adjoints: &[Traced],
    ) -> Vec<Traced> {
        let integer = |op, a, b| Tape::with(|tape| tape.integer(op, a, b));
        let [one, size, spare] =
            [1, length, length - 1].map(|word| record([], |[]| Op::WordLiteral(word)));
        let going = span.exit.map(|exit| {
            self.replay.enter(span, state, rounds.first);
            self.replay.part(span.start() + 1..exit, &mut |_, _| None);
            self.replay.operand_results(exit..exit + 1)[0]
        });
        let count = integer(Integer::Div, integer(Integer::Add, rounds.count, spare), size);
        let bound = rounds.bound.div_ceil(length);
        let (carries, index) = Tape::with(|tape| tape.begin_loop(count, bound, adjoints));
        if let Some(going) = going {
            record([going], |[mask]| Op::Exit(mask));
        }
        let block = integer(Integer::Sub, integer(Integer::Sub, count, one), index);
        let before = (integer(Integer::Mul, block, size), bound.saturating_sub(1) * length);
        let state = self.replay.rounds(span, state, Some(rounds.first), before, &mut |_, _| None);
        let first = integer(Integer::Add, rounds.first, before.0);
        let next = if length == 1 {
            self.round(span, kept, first, &state, &carries)
        } else {
            let count = integer(Integer::Min, size, integer(Integer::Sub, rounds.count, before.0));
            let rounds = Rounds { first, count, bound: length };
            self.blocks(span, kept, length / BRANCHES, rounds, &state, &carries)
        };
        Tape::with(|tape| tape.end_loop(&carries, &next));
        carries
    }

    /// The same through the one round of this `index`.
    fn round(
        &mut self,
        span: &Span,
        kept: &[usize],
        index: Traced,
        state: &[Traced],
        adjoints: &[Traced],
    ) -> Vec<Traced> {
        let body = span.start() + 1..span.nexts.start;
        self.replay.enter(span, state, index);
        let exit = span.exit.unwrap_or(span.start());
        for part in [body.start..exit, exit + 1..body.end] {
            self.replay.part(part, &mut |_, _| None);
        }
        self.set(kept, adjoints);
        let after: Vec<_> = self.adjoints[span.carries.clone()].to_vec();
        self.adjoints[span.carries.start..span.end()].fill(Adjoint::default());
        for (next, adjoint) in self.replay.operands(span.nexts.clone()).into_iter().zip(after) {
            self.adjoints[next as usize].add(adjoint.or_zero(), None);
        }
        self.part(body);
        // What a constant from outside has gathered is of no use, and would outlive the round.
        let outside =
            self.adjoints.iter_mut().zip(&self.replay.trace.program.ops()[..span.start()]);
        outside.filter(|(_, op)| !op.is_variable()).for_each(|(adjoint, _)| adjoint.0 = None);
        kept.iter().map(|&id| self.adjoints[id].or_zero()).collect()
    }
}
