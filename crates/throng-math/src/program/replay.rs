//! Running a program on the tracer again, which is how one program is made from another.

use std::ops::Range;

use super::traced::Value;
use super::{Id, Op, Span, Tape, Trace, Traced, TracedMask, trace};
use crate::real::Real;

/// Gives a result that stands in for an operation, which is then not recorded.
pub(crate) type Replace<'a> = &'a mut dyn FnMut(Op, &Replay<'_>) -> Option<Traced>;

/// The results of a program that is being recorded anew.
pub(crate) struct Replay<'a> {
    pub(super) trace: &'a Trace,
    pub(super) results: Vec<Traced>,
    pub(super) spans: Vec<Span>,
    /// The constants and the words, which a part that is recorded many times does not multiply.
    arguments: [Vec<Traced>; 2],
}

impl<'a> Replay<'a> {
    /// Records all of `trace` anew.
    pub(crate) fn run(
        trace: &'a Trace,
        mut replace: impl FnMut(Op, &Replay<'_>) -> Option<Traced>,
    ) -> Self {
        let constants = trace.constants.iter().map(|&value| Traced::constant(value)).collect();
        let words = Tape::with(|tape| {
            tape.stream.draws = tape.stream.draws.max(trace.draws);
            tape.stream.skips |= trace.skips_draws;
            trace.words.iter().map(|&word| tape.word(word)).collect()
        });
        let (length, spans) = (trace.program.ops().len(), trace.program.spans());
        let results = vec![Traced(Value::Loose(0.0)); length];
        let mut this = Self { trace, results, spans, arguments: [constants, words] };
        this.part(0..length, &mut replace);
        this
    }

    /// The result of an operation: a number or a word.
    pub(crate) fn number(&self, id: Id) -> Traced {
        self.results[id as usize]
    }

    pub(crate) fn mask(&self, id: Id) -> TracedMask {
        TracedMask(self.number(id))
    }

    /// The operands of the operations at these positions, the last of each.
    pub(super) fn operands(&self, positions: Range<usize>) -> Vec<Id> {
        let last = |op: &Op| {
            let mut last = 0;
            op.for_each_operand(|id| last = id);
            last
        };
        self.trace.program.ops()[positions].iter().map(last).collect()
    }

    /// The present results of those operands.
    pub(super) fn operand_results(&self, positions: Range<usize>) -> Vec<Traced> {
        self.operands(positions).into_iter().map(|id| self.number(id)).collect()
    }

    /// Records the operations at `positions`, among which every loop is whole.
    pub(super) fn part(&mut self, positions: Range<usize>, replace: Replace<'_>) {
        let mut at = positions.start;
        while at < positions.end {
            let op = self.trace.program.ops()[at];
            self.results[at] = match op {
                Op::Carry(_) | Op::Loop(..) => {
                    let span = self.spans.iter().find(|span| span.carries.start == at);
                    let span = span.expect("a loop starts here").clone();
                    let (first, (count, bound)) =
                        (self.operand_results(span.carries.clone()), self.length(&span));
                    self.rounds(&span, &first, None, (count, bound), replace);
                    at = span.end() + 1;
                    continue;
                }
                Op::Constant(slot) => self.arguments[0][slot as usize],
                Op::Word(slot) => self.arguments[1][slot as usize],
                _ => replace(op, self).unwrap_or_else(|| {
                    Tape::with(|tape| {
                        let op = op.map_operands(|id| tape.id(self.number(id)));
                        tape.push(op)
                    })
                }),
            };
            at += 1;
        }
    }

    /// The number of rounds of a loop as a word, and the most that it can be.
    pub(super) fn length(&self, span: &Span) -> (Traced, u32) {
        let Op::Loop(count, bound) = self.trace.program.ops()[span.start()] else {
            unreachable!("a loop starts here")
        };
        (self.number(count), self.trace.bounds[bound as usize])
    }

    /// Records some rounds of a loop from the state `first`, and gives the last state. Their
    /// indices start at `offset`, or else at 0.
    pub(super) fn rounds(
        &mut self,
        span: &Span,
        first: &[Traced],
        offset: Option<Traced>,
        (count, bound): (Traced, u32),
        replace: Replace<'_>,
    ) -> Vec<Traced> {
        let (carries, round) = Tape::with(|tape| {
            let (carries, round) = tape.begin_loop(count, bound, first);
            (
                carries,
                offset.map_or(round, |offset| tape.integer(super::Integer::Add, offset, round)),
            )
        });
        self.enter(span, &carries, round);
        self.part(span.start() + 1..span.nexts.start, replace);
        let next = self.operand_results(span.nexts.clone());
        Tape::with(|tape| tape.end_loop(&carries, &next));
        carries
    }

    /// Sets the state of a loop and the index of its round.
    pub(super) fn enter(&mut self, span: &Span, state: &[Traced], round: Traced) {
        self.results[span.carries.clone()].copy_from_slice(state);
        self.results[span.start()] = round;
    }
}

impl Trace {
    /// This program with some operations replaced; see [`Replace`].
    pub(crate) fn rewritten(
        &self,
        replace: impl FnMut(Op, &Replay<'_>) -> Option<Traced>,
    ) -> Result<Self, String> {
        trace(|| drop(Replay::run(self, replace)))
    }

    /// Records this program as a part of another, and gives its outputs.
    pub(crate) fn call(&self, mut input: impl FnMut(super::Input) -> Traced) -> Vec<Traced> {
        let mut outputs = Vec::new();
        Replay::run(self, |op, results| match op {
            Op::Input(what) => Some(input(what)),
            Op::Output(side, a, b) => {
                let value = b.map_or(results.number(a), |b| results.number(a) * results.number(b));
                outputs.extend((side == super::Side::Target).then_some(value));
                Some(value)
            }
            _ => None,
        });
        outputs
    }
}
