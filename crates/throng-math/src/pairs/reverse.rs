//! Reverse-mode derivatives of a pair program, which make the gradient of a sum another sum.

use super::Layout;
use super::traced::input;
use crate::program::{Binary, Id, Input, Op, Replay, Side, Trace, Traced, Unary, trace};
use crate::real::{Dual, Real};

/// Which derivatives a gradient program gives, in this order.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    /// The side whose rows are differentiated by, and become the targets of the new program.
    pub side: Side,
    /// By the position.
    pub position: bool,
    /// By the values and extras.
    pub values: bool,
    /// By the formula's parameters.
    pub parameters: bool,
}

/// A sum of products. The last product is kept apart, so that an output can fuse it.
#[derive(Clone, Copy, Default)]
struct Adjoint(Option<(Traced, Option<Traced>)>);

impl Adjoint {
    fn get(self) -> Option<Traced> {
        self.0.map(|(a, b)| b.map_or(a, |b| a * b))
    }

    fn add(&mut self, a: Traced, b: Option<Traced>) {
        self.0 = Some(match (self.get(), b) {
            (None, _) => (a, b),
            (Some(sum), Some(b)) => (a.mul_add(b, sum), None),
            (Some(sum), None) => (a + sum, None),
        });
    }
}

impl Trace {
    /// The term whose sum is the gradient of this term's sum. The original targets carry the
    /// gradient of each output as further extras.
    pub fn gradient(&self, layout: Layout, wanted: Wanted) -> Result<Self, String> {
        trace(|| record(self, layout, wanted))
    }
}

/// Whether `op` can give a finite result that does not depend on its `operand`, which is infinite.
fn can_ignore(op: Op, operand: Id) -> bool {
    match op {
        Op::Binary(Binary::Div, _, divisor) => divisor == operand,
        Op::Unary(op, _) => matches!(op, Unary::Exp | Unary::Rsqrt | Unary::RsqrtCubed),
        Op::Binary(Binary::Pow, ..) | Op::Select(..) => true,
        _ => false,
    }
}

fn record(forward: &Trace, layout: Layout, wanted: Wanted) {
    let swapped = wanted.side == Side::Source;
    let read = |what| match what {
        Input::Target(column) if swapped => input(Input::Source(column)),
        Input::Source(column) if swapped => input(Input::Target(column)),
        Input::Delta(_) if swapped => -input(what),
        _ => input(what),
    };
    let results = Replay::run(forward, |op, results| match op {
        Op::Input(what) => Some(read(what)),
        Op::Output(_, a, _) => Some(results.number(a)),
        _ => None,
    });
    let ops = forward.program.ops();
    // What the result does not depend on has the adjoint 0, which must not meet an infinite rate.
    // That is a branch not taken, or anything that has run off to where a function is level.
    let mut may_be_ignored = vec![false; ops.len()];
    let zero = Traced::literal(0.0);
    let width = layout.widths()[usize::from(swapped)];
    let mut adjoints = vec![Adjoint::default(); ops.len()];
    let mut row = vec![Adjoint::default(); width];
    let mut parameters = vec![Adjoint::default(); layout.parameters];
    let mut output = forward.program.outputs(Side::Target);
    for (at, &op) in ops.iter().enumerate().rev() {
        let seed = match op {
            Op::Output(Side::Target, ..) => {
                output -= 1;
                Some(read(Input::Target(layout.widths()[0] + output)))
            }
            _ => adjoints[at].get(),
        };
        let Some(seed) = seed else { continue };
        let guarded = may_be_ignored[at];
        op.for_each_operand(|id| may_be_ignored[id as usize] |= guarded || can_ignore(op, id));
        let mut pass =
            |id: Id, rate: Option<Traced>| {
                let rate = rate.map(|rate| {
                    if guarded { Traced::select(seed.equal(zero), zero, rate) } else { rate }
                });
                adjoints[id as usize].add(seed, rate);
            };
        let (number, minus_one) = (|id| results.number(id), Traced::literal(-1.0));
        match op {
            Op::Input(Input::Target(column)) if !swapped => row[column].add(seed, None),
            Op::Input(Input::Source(column)) if swapped => row[column].add(seed, None),
            Op::Input(Input::Parameter(index)) if index < layout.parameters => {
                parameters[index].add(seed, None)
            }
            Op::Input(Input::Delta(axis)) => row[axis].add(seed, (!swapped).then_some(minus_one)),
            Op::Input(Input::Distance2) => {
                let twice = seed * Traced::literal(-2.0);
                (0..layout.dimension)
                    .for_each(|axis| row[axis].add(twice, Some(input(Input::Delta(axis)))));
            }
            Op::Output(_, a, None) => pass(a, None),
            Op::Output(_, a, Some(b)) | Op::Binary(Binary::Mul, a, b) => {
                pass(a, Some(number(b)));
                pass(b, Some(number(a)));
            }
            Op::MulAdd(a, b, c) => {
                pass(a, Some(number(b)));
                pass(b, Some(number(a)));
                pass(c, None);
            }
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                pass(a, None);
                pass(b, (op == Binary::Sub).then_some(minus_one));
            }
            Op::Binary(op, a, b) => {
                pass(
                    a,
                    Some(op.apply(Dual::variable(number(a)), Dual::fixed(number(b))).derivative()),
                );
                pass(
                    b,
                    Some(op.apply(Dual::fixed(number(a)), Dual::variable(number(b))).derivative()),
                );
            }
            Op::Unary(Unary::Floor | Unary::Round, _) => {}
            Op::Unary(Unary::Exp, a) => pass(a, Some(number(at as Id))),
            Op::Unary(op, a) => pass(a, Some(op.apply(Dual::variable(number(a))).derivative())),
            Op::Select(mask, a, b) => {
                adjoints[a as usize].add(Traced::select(results.mask(mask), seed, zero), None);
                adjoints[b as usize].add(Traced::select(results.mask(mask), zero, seed), None);
            }
            _ => {}
        }
    }
    let (position, values) = row.split_at(layout.dimension);
    for (group, is_wanted) in
        [(position, wanted.position), (values, wanted.values), (&parameters, wanted.parameters)]
    {
        for adjoint in group.iter().filter(|_| is_wanted) {
            let (a, b) = adjoint.0.unwrap_or((zero, None));
            a.output(Side::Target, b);
        }
    }
}
