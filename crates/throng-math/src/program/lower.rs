//! Rewriting a program in the operations that a device really has.

use super::{Binary, Draw, Id, Op, Side, Trace, Traced, Unary};
use crate::real::elementary::{self, Exponent};
use crate::real::{Real, special};

/// What a device cannot be trusted with, besides powers and the special functions, which differ everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// Nothing else.
    Nothing,
    /// `exp`, `ln`, `sin` and `cos` in f64, which Vulkan defines for 32 bits only.
    DoubleFunctions,
    /// `sin` and `cos` in f32, which a shader may give to within 2⁻¹¹ only, and `ln` from 1/2 to 2,
    /// where its error is absolute.
    TightFunctions,
}

impl Trace {
    /// The same formula without powers, special functions, the reactions on sources, and what is
    /// `missing`, for f64 if `double`.
    pub fn lowered(&self, missing: Missing, double: bool) -> Result<Self, String> {
        let mut lowered = self.clone();
        let found = |test: fn(&Op) -> bool, trace: &Self| trace.program.ops().iter().any(test);
        let composite = |op: &Op| match op {
            Op::Unary(op, _) => op.is_special(),
            Op::Binary(op, ..) => matches!(op, Binary::Pow | Binary::Atan2 | Binary::Hypot),
            _ => matches!(op, Op::Output(Side::Source, ..)),
        };
        if found(composite, self) {
            lowered = self.rewritten(|op, results| {
                let number = |id| results.number(id);
                match op {
                    Op::Binary(Binary::Pow, x, y) => Some(elementary::powf(number(x), number(y))),
                    Op::Binary(Binary::Atan2, y, x) => {
                        Some(special::atan2(number(y), number(x), double))
                    }
                    Op::Binary(Binary::Hypot, x, y) => {
                        Some(special::hypot(number(x), number(y), double))
                    }
                    Op::Unary(op, x) => composed(op).map(|function| function(number(x), double)),
                    Op::Output(Side::Source, a, _) => Some(number(a)),
                    _ => None,
                }
            })?;
        }
        let function =
            |op: &Op| matches!(op, Op::Unary(Unary::Exp | Unary::Ln | Unary::Sin | Unary::Cos, _));
        if missing == Missing::DoubleFunctions && found(function, &lowered) {
            lowered = lowered.rewritten(|op, results| match op {
                Op::Unary(Unary::Exp, x) => Some(exp(results.number(x))),
                Op::Unary(Unary::Ln, x) => Some(elementary::ln(results.number(x), true)),
                Op::Unary(Unary::Sin, x) => Some(sine(results.number(x), 0.0)),
                Op::Unary(Unary::Cos, x) => Some(sine(results.number(x), 1.0)),
                _ => None,
            })?;
        }
        let loose = |op: &Op| matches!(op, Op::Unary(Unary::Ln | Unary::Sin | Unary::Cos, _));
        if missing == Missing::TightFunctions && found(loose, &lowered) {
            lowered = lowered.rewritten(|op, results| match op {
                Op::Unary(Unary::Ln, x) if !lowered.is_tail(x) => Some(tight_ln(results.number(x))),
                Op::Unary(op @ (Unary::Sin | Unary::Cos), x) => {
                    Some(tight_sine(op, results.number(x)))
                }
                _ => None,
            })?;
        }
        Ok(lowered)
    }

    /// Whether this is the probability that a normal number is made from, which is below 1/2.
    fn is_tail(&self, id: Id) -> bool {
        let ops = self.program.ops();
        matches!(ops[id as usize], Op::Unary(Unary::Abs, a) if matches!(ops[a as usize], Op::Draw(Draw::Tail, _)))
    }
}

/// How a special function is made from the others.
fn composed(op: Unary) -> Option<fn(Traced, bool) -> Traced> {
    Some(match op {
        Unary::Tan => special::tan,
        Unary::Tanh => special::tanh,
        Unary::Asin => special::asin,
        Unary::Acos => special::acos,
        Unary::Atan => special::atan,
        Unary::Erf => special::erf,
        Unary::Erfc => special::erfc,
        Unary::Ln1p => special::ln_1p,
        Unary::ExpM1 => special::exp_m1,
        Unary::Cbrt => special::cbrt,
        _ => return None,
    })
}

/// NaN where the argument is too large to reduce, which is better than a wrong number.
fn sine(x: Traced, quarters: f64) -> Traced {
    let large = x.abs().greater(Traced::literal(elementary::shader_sine_limit(true)));
    Traced::select(large, f64::NAN, elementary::shader_sine(x, quarters, true))
}

/// The device's own `op` takes only the arguments that f32 spaces a sixteenth or more apart.
fn tight_sine(op: Unary, x: Traced) -> Traced {
    let ours = elementary::shader_sine(x, if op == Unary::Cos { 1.0 } else { 0.0 }, false);
    let small = x.abs().lower(Traced::literal(elementary::shader_sine_limit(false)));
    Traced::select(small, ours, op.apply(x))
}

fn tight_ln(x: Traced) -> Traced {
    let [zero, half, one, two] = [0.0, 0.5, 1.0, 2.0].map(Traced::literal);
    let below = x.lower(one);
    let parts = (Traced::select(below, x + x, x), Traced::select(below, -one, zero));
    let near = x.greater_equal(half) & x.lower_equal(two);
    Traced::select(near, elementary::ln_of_parts(parts, zero, false), x.ln())
}

/// 512, 256, ... 1, each with that power of two.
fn ladder() -> impl Iterator<Item = (Traced, f64)> {
    (0..10).rev().map(|bit| (Traced::literal((1 << bit).into()), 2f64.powi(1 << bit)))
}

/// As on lanes, results next to the subnormal range are flushed to 0.
fn exp(x: Traced) -> Traced {
    let bounded = x.clamp_max(Traced::literal(710.0));
    let n = (bounded * Traced::literal(std::f64::consts::LOG2_E)).round_ties_even();
    let exponent = n - Traced::literal(1.0);
    let (down, mut left) = (exponent.lower(Traced::literal(0.0)), exponent.abs());
    let mut value = elementary::shader_twice_exp_of_rest(bounded, n);
    for (step, power) in ladder() {
        let (taken, factor) =
            (left.greater_equal(step), Traced::select(down, power.recip(), power));
        (value, left) = (
            Traced::select(taken, value * factor, value),
            Traced::select(taken, left - step, left),
        );
    }
    Traced::select(x.lower(Traced::literal(-707.9)), Traced::literal(0.0), value)
}

/// For f64, without access to the bits: one exact multiplication for each bit of the exponent.
impl Exponent for Traced {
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
