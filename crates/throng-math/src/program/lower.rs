//! Rewriting a program in the operations that a device really has.

use super::{Binary, Op, Replay, Trace, Traced, Unary, trace};
use crate::real::Real;
use crate::real::elementary::{self, Exponent};

/// What a device cannot be trusted with, besides powers: those of negative numbers differ everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// Nothing else.
    Nothing,
    /// `exp`, `ln`, `sin` and `cos` in f64, which Vulkan defines for 32 bits only.
    DoubleFunctions,
}

impl Trace {
    /// The same formula without powers, the reactions on sources, and what is `missing`.
    pub fn lowered(&self, missing: Missing) -> Result<Self, String> {
        let mut lowered = self.clone();
        let found = |test: fn(&Op) -> bool, trace: &Self| trace.program.ops().iter().any(test);
        if found(
            |op| matches!(op, Op::Binary(Binary::Pow, ..) | Op::Output(super::Side::Source, ..)),
            self,
        ) {
            lowered = self.rewritten(|op, results| match op {
                Op::Binary(Binary::Pow, x, y) => {
                    Some(elementary::powf(results.number(x), results.number(y)))
                }
                Op::Output(super::Side::Source, a, _) => Some(results.number(a)),
                _ => None,
            })?;
        }
        let function =
            |op: &Op| matches!(op, Op::Unary(Unary::Exp | Unary::Ln | Unary::Sin | Unary::Cos, _));
        if missing == Missing::DoubleFunctions && found(function, &lowered) {
            lowered = lowered.rewritten(|op, results| match op {
                Op::Unary(Unary::Exp, x) => Some(elementary::exp(results.number(x), true)),
                Op::Unary(Unary::Ln, x) => Some(elementary::ln(results.number(x), true)),
                Op::Unary(Unary::Sin, x) => Some(sine(results.number(x), 0.0)),
                Op::Unary(Unary::Cos, x) => Some(sine(results.number(x), 1.0)),
                _ => None,
            })?;
        }
        Ok(lowered)
    }

    fn rewritten(
        &self,
        replace: impl FnMut(Op, &Replay) -> Option<Traced>,
    ) -> Result<Self, String> {
        trace(|| drop(Replay::run(self, replace)))
    }
}

/// NaN where the argument is too large to reduce, which is better than a wrong number.
fn sine(x: Traced, quarters: f64) -> Traced {
    let large = x.abs().greater(Traced::literal(elementary::sine_limit(true)));
    Traced::select(large, f64::NAN, elementary::sine(x, quarters, true))
}

/// 512, 256, ... 1, each with that power of two.
fn ladder() -> impl Iterator<Item = (Traced, f64)> {
    (0..10).rev().map(|bit| (Traced::literal((1 << bit).into()), 2f64.powi(1 << bit)))
}

/// For f64, without access to the bits: one exact multiplication for each bit of the exponent.
impl Exponent for Traced {
    fn scale(self, n: Self) -> Self {
        let down = n.lower(Self::literal(0.0));
        let (mut value, mut left) = (self, n.abs());
        // The ladder reaches 1023, and one more step 1024.
        for (step, power) in ladder().chain([(Self::literal(1.0), 2.0)]) {
            let taken = left.greater_equal(step);
            let factor = Self::select(down, power.recip(), power);
            (value, left) = (
                Self::select(taken, value * factor, value),
                Self::select(taken, left - step, left),
            );
        }
        value
    }

    fn split(self) -> (Self, Self) {
        let small = self.lower(Self::literal(1.0));
        let mut value = Self::select(small, self * 2f64.powi(1022), self);
        let mut exponent = Self::select(small, Self::literal(-1022.0), Self::literal(0.0));
        for (step, power) in ladder() {
            let taken = value.greater_equal(power);
            value = Self::select(taken, value * power.recip(), value);
            exponent = Self::select(taken, exponent + step, exponent);
        }
        (value, exponent)
    }
}
