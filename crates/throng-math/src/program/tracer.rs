//! The `Real` that writes down what is done to it.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Binary, Compare, Id, Op, Program, Side, Trace, Unary};
use crate::real::{Real, Sink, sealed::Sealed};

const MAX_OPS: usize = 200_000;
/// Kernel arguments are few, so constants past this many become part of the structure.
const MAX_CONSTANTS: usize = 256;

/// A number in a formula that is being recorded. Closures such as `|r2| (-r2).exp()` work on it.
#[derive(Clone, Copy, Debug)]
pub struct Traced(Value);

/// The mask of [`Traced`].
#[derive(Clone, Copy, Debug)]
pub struct TracedMask(Traced);

#[derive(Clone, Copy, Debug)]
enum Value {
    /// A result, and the recording or loop body that it was made in.
    Node { id: Id, scope: u64 },
    /// A constant that was made outside any recording.
    Loose(f64),
}

/// The recording in progress on this thread.
#[derive(Default)]
pub(crate) struct Tape {
    ops: Vec<Op>,
    constants: Vec<f64>,
    counts: Vec<u32>,
    scopes: Vec<u64>,
    vectors: Vec<Traced>,
    fault: Option<String>,
}

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

/// Records what `formula` does, or says why it cannot be run.
pub(crate) fn trace(formula: impl FnOnce()) -> Result<Trace, String> {
    /// Puts back the outer recording, also when the formula panics.
    struct Outer(Option<Tape>);
    impl Drop for Outer {
        fn drop(&mut self) {
            TAPE.set(self.0.take());
        }
    }
    let mut tape = Tape { ops: Vec::with_capacity(64), ..Tape::default() };
    tape.open_scope();
    let _outer = Outer(TAPE.replace(Some(tape)));
    formula();
    let Tape { ops, constants, counts, fault, .. } = TAPE.take().expect("it was set above");
    fault.map_or_else(
        || Ok(Trace { program: Arc::new(Program::pruned(ops)), constants, counts }),
        Err,
    )
}

/// Makes the recording fail with `reason`, and gives a stand-in to carry on with.
pub(crate) fn fail(reason: String) -> Traced {
    Tape::with(|tape| tape.fail(reason))
}

impl Tape {
    /// Outside a recording there is a blank tape, whose results no recording will accept.
    pub(crate) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        TAPE.with_borrow_mut(|tape| work(tape.as_mut().unwrap_or(&mut Self::default())))
    }

    fn fail(&mut self, reason: String) -> Traced {
        self.fault.get_or_insert(reason);
        Traced(Value::Loose(0.0))
    }

    fn open_scope(&mut self) {
        static SCOPES: AtomicU64 = AtomicU64::new(1);
        self.scopes.push(SCOPES.fetch_add(1, Ordering::Relaxed));
    }

    pub(crate) fn push(&mut self, op: Op) -> Traced {
        if self.ops.len() >= MAX_OPS {
            return self
                .fail(format!("it has over {MAX_OPS} operations; write long loops with `repeat`"));
        }
        self.ops.push(op);
        Traced(Value::Node {
            id: self.ops.len() as Id - 1,
            scope: self.scopes.last().copied().unwrap_or(0),
        })
    }

    fn number(&mut self, value: f64, fixed: bool) -> Traced {
        if self.scopes.is_empty() {
            Traced(Value::Loose(value))
        } else if (fixed || self.constants.len() >= MAX_CONSTANTS) && (value as f32).is_finite() {
            self.push(Op::Literal(value.to_bits()))
        } else {
            self.constants.push(value);
            self.push(Op::Constant(self.constants.len() as u32 - 1))
        }
    }

    fn id(&mut self, value: Traced) -> Id {
        let value =
            if let Value::Loose(number) = value.0 { self.number(number, false) } else { value };
        match value.0 {
            Value::Node { id, scope } if self.scopes.contains(&scope) => id,
            _ => {
                self.fail("it uses a number that was computed outside it, or inside a loop that has ended".into());
                0
            }
        }
    }

    /// Keeps the components of a vector, and gives the position of the first.
    pub(crate) fn keep(&mut self, components: Vec<Traced>) -> usize {
        let first = self.vectors.len();
        self.vectors.extend(components);
        first
    }

    pub(crate) fn kept(&self, at: usize) -> Traced {
        self.vectors.get(at).copied().unwrap_or(Traced(Value::Node { id: 0, scope: 0 }))
    }

    /// Starts a loop, and gives its variables.
    pub(crate) fn begin_loop(&mut self, count: u32, first: &[Traced]) -> Vec<Traced> {
        let first: Vec<Id> = first.iter().map(|&value| self.id(value)).collect();
        let carries = first.into_iter().map(|id| self.push(Op::Carry(id))).collect();
        self.counts.push(count);
        self.push(Op::Loop(self.counts.len() as u32 - 1));
        self.open_scope();
        carries
    }

    pub(crate) fn end_loop(&mut self, carries: &[Traced], next: &[Traced]) {
        // Copying first lets variables trade places.
        let copies: Vec<_> = next
            .iter()
            .map(|&value| self.apply([value], |[a]| Op::Unary(Unary::Copy, a)))
            .collect();
        for (&carry, copy) in carries.iter().zip(copies) {
            self.apply([carry, copy], |[carry, copy]| Op::Next(carry, copy));
        }
        self.push(Op::End);
        self.scopes.pop();
    }

    fn apply<const N: usize>(
        &mut self,
        operands: [Traced; N],
        op: impl FnOnce([Id; N]) -> Op,
    ) -> Traced {
        let ids = operands.map(|operand| self.id(operand));
        self.push(op(ids))
    }
}

fn record<const N: usize>(operands: [Traced; N], op: impl FnOnce([Id; N]) -> Op) -> Traced {
    Tape::with(|tape| tape.apply(operands, op))
}

impl Traced {
    /// Records an output: `self`, or its product with `factor`.
    pub(crate) fn output(self, side: Side, factor: Option<Self>) {
        match factor {
            Some(factor) => record([self, factor], |[a, b]| Op::Output(side, a, Some(b))),
            None => record([self], |[a]| Op::Output(side, a, None)),
        };
    }
}

/// The sink that records outputs on the tape.
impl Sink<Traced> for () {
    fn put(&mut self, value: Traced) {
        value.output(Side::Target, None);
    }

    fn put_product(&mut self, a: Traced, b: Traced) {
        a.output(Side::Target, Some(b));
    }

    fn react(&mut self, a: Traced, b: Traced) {
        a.output(Side::Source, Some(b));
    }
}

macro_rules! operators {
    ($($op:ident $method:ident)*; $($logic:ident $logic_method:ident $variant:ident)*) => {
        $(impl $op for Traced {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                record([self, other], |[a, b]| Op::Binary(Binary::$op, a, b))
            }
        })*
        $(impl $logic for TracedMask {
            type Output = Self;
            fn $logic_method(self, other: Self) -> Self {
                Self(record([self.0, other.0], |[a, b]| Op::$variant(a, b)))
            }
        })*
    };
}
operators!(Add add Sub sub Mul mul Div div; BitAnd bitand And BitOr bitor Or);
crate::real::mixed_operators!([] Traced);

impl Neg for Traced {
    type Output = Self;
    fn neg(self) -> Self {
        record([self], |[a]| Op::Unary(Unary::Neg, a))
    }
}

impl Not for TracedMask {
    type Output = Self;
    fn not(self) -> Self {
        Self(record([self.0], |[a]| Op::Not(a)))
    }
}

macro_rules! functions {
    ($($name:ident $unary:ident)*; $($test:ident $compare:ident)*) => {
        $(fn $name(self) -> Self {
            record([self], |[a]| Op::Unary(Unary::$unary, a))
        })*
        $(fn $test(self, other: impl Into<Self>) -> TracedMask {
            TracedMask(record([self, other.into()], |[a, b]| Op::Compare(Compare::$compare, a, b)))
        })*
    };
}

impl Sealed for Traced {}

impl Real for Traced {
    type Mask = TracedMask;

    functions! {
        abs Abs floor Floor round_ties_even Round sqrt Sqrt rsqrt Rsqrt rsqrt_cubed RsqrtCubed
        exp Exp ln Ln sin Sin cos Cos;
        lower Lower lower_equal LowerEqual equal Equal
    }

    fn constant(value: f64) -> Self {
        Tape::with(|tape| tape.number(value, false))
    }

    fn literal(value: f64) -> Self {
        Tape::with(|tape| tape.number(value, true))
    }

    fn select(mask: TracedMask, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        record([mask.0, then.into(), otherwise.into()], |[mask, a, b]| Op::Select(mask, a, b))
    }

    fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
        record([self, factor.into(), addend.into()], |[a, b, c]| Op::MulAdd(a, b, c))
    }

    fn powf(self, exponent: impl Into<Self>) -> Self {
        record([self, exponent.into()], |[a, b]| Op::Binary(Binary::Pow, a, b))
    }
}
