//! The `Real` that writes down what is done to it.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::{Binary, Compare, Id, Op, Side, Tape, Unary, record};
use crate::real::{Real, Sink, sealed::Sealed};

/// A number in a formula that is being recorded. Closures such as `|r2| 1.0 / r2.exp()` work on it.
#[derive(Clone, Copy, Debug)]
pub struct Traced(pub(super) Value);

/// The mask of [`Traced`].
#[derive(Clone, Copy, Debug)]
pub struct TracedMask(pub(super) Traced);

#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    /// A result, and the recording or loop body that it was made in.
    Node { id: Id, scope: u64 },
    /// A constant that was made outside any recording.
    Loose(f64),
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
        }
        impl $op<Traced> for f64 {
            type Output = Traced;
            fn $method(self, other: Traced) -> Traced {
                Traced::constant(self).$method(other)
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
    ($($name:ident $unary:ident)*; $($function:ident $binary:ident)*; $($test:ident $compare:ident)*) => {
        $(fn $function(self, other: impl Into<Self>) -> Self {
            record([self, other.into()], |[a, b]| Op::Binary(Binary::$binary, a, b))
        })*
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
    const RECORDS: bool = true;

    functions! {
        abs Abs floor Floor round_ties_even Round sqrt Sqrt rsqrt Rsqrt rsqrt_cubed RsqrtCubed
        exp Exp ln Ln sin Sin cos Cos tan Tan tanh Tanh asin Asin acos Acos atan Atan erf Erf erfc Erfc
        ln_1p Ln1p exp_m1 ExpM1 cbrt Cbrt;
        powf Pow atan2 Atan2 hypot Hypot;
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

    fn visit_traced(number: &mut Self, visit: &mut dyn FnMut(&mut Traced)) {
        visit(number);
    }

    fn traced_mask(mask: TracedMask) -> Option<TracedMask> {
        Some(mask)
    }
}
