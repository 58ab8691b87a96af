//! Running a program on the tracer again, which is how one program is made from another.

use super::{Id, Op, Tape, Trace, Traced};
use crate::real::Real;

/// The results of a program's operations so far.
pub(crate) struct Results<'a, R: Real> {
    trace: &'a Trace,
    numbers: Vec<R>,
    masks: Vec<R::Mask>,
}

impl<'a, R: Real> Results<'a, R> {
    pub(crate) fn new(trace: &'a Trace) -> Self {
        let (zero, length) = (R::literal(0.0), trace.program.ops().len());
        Self { trace, numbers: vec![zero; length], masks: vec![zero.equal(zero); length] }
    }

    pub(crate) fn number(&self, id: Id) -> R {
        self.numbers[id as usize]
    }

    pub(crate) fn mask(&self, id: Id) -> R::Mask {
        self.masks[id as usize]
    }

    pub(crate) fn set(&mut self, at: usize, value: R) {
        self.numbers[at] = value;
    }

    /// Computes the operation at `at`, which must be plain arithmetic.
    pub(crate) fn compute(&mut self, at: usize) {
        let (number, mask) = (|id| self.number(id), |id| self.mask(id));
        match self.trace.program.ops()[at] {
            Op::Constant(slot) => {
                self.numbers[at] = R::constant(self.trace.constants[slot as usize])
            }
            Op::Literal(bits) => self.numbers[at] = R::literal(f64::from_bits(bits)),
            Op::Unary(op, a) => self.numbers[at] = op.apply(number(a)),
            Op::Binary(op, a, b) => self.numbers[at] = op.apply(number(a), number(b)),
            Op::MulAdd(a, b, c) => self.numbers[at] = number(a).mul_add(number(b), number(c)),
            Op::Select(m, a, b) => self.numbers[at] = R::select(mask(m), number(a), number(b)),
            Op::Compare(op, a, b) => self.masks[at] = op.apply(number(a), number(b)),
            Op::And(a, b) => self.masks[at] = mask(a) & mask(b),
            Op::Or(a, b) => self.masks[at] = mask(a) | mask(b),
            Op::Not(a) => self.masks[at] = !mask(a),
            other => unreachable!("{other:?} is not arithmetic"),
        }
    }
}

/// The results of a program that is being recorded anew.
pub(crate) type Replay<'a> = Results<'a, Traced>;

impl<'a> Replay<'a> {
    /// Records `trace` anew. Where `replace` gives a result, that stands in for the operation.
    pub(crate) fn run(
        trace: &'a Trace,
        mut replace: impl FnMut(Op, &Self) -> Option<Traced>,
    ) -> Self {
        let mut this = Self::new(trace);
        let (mut first, mut next, mut open) = (Vec::new(), Vec::new(), Vec::new());
        for (at, &op) in trace.program.ops().iter().enumerate() {
            if let Some(result) = replace(op, &this) {
                this.set(at, result);
                continue;
            }
            match op {
                Op::Input(_) | Op::Draw(_) => this.set(at, Tape::with(|tape| tape.push(op))),
                Op::Carry(a) => first.push(this.number(a)),
                Op::Loop(slot) => {
                    // A loop's variables stand right before it.
                    let carries =
                        Tape::with(|tape| tape.begin_loop(trace.counts[slot as usize], &first));
                    this.numbers[at - first.len()..at].copy_from_slice(&carries);
                    first.clear();
                    open.push(carries);
                }
                Op::Next(_, a) => next.push(this.number(a)),
                Op::End => {
                    Tape::with(|tape| {
                        tape.end_loop(&open.pop().expect("loops are balanced"), &next)
                    });
                    next.clear();
                }
                Op::Output(side, a, b) => this.number(a).output(side, b.map(|b| this.number(b))),
                _ => this.compute(at),
            }
        }
        this
    }
}
