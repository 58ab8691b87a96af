//! The operations of a program.

use crate::real::Real;

/// The position of an operation, which names its result.
pub type Id = u32;

/// A number that a program is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A column of the target's row.
    Target(usize),
    /// A column of the source's row.
    Source(usize),
    /// A component of the source's position less the target's.
    Delta(usize),
    /// The squared distance.
    Distance2,
    /// A parameter of the formula.
    Parameter(usize),
    /// A column of the one row that a row formula sees.
    Column(usize),
    /// The index of that row.
    Index,
}

/// A kind of random number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Draw {
    /// Uniform in [0, 1).
    Uniform,
    /// Uniform in (−1/2, 1/2), never 0, and finest near 0: a signed tail probability.
    Tail,
}

/// Whose row an output belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The target's; also the side of a row's outputs.
    Target,
    /// The source's, for traversals that visit each pair once.
    Source,
}

/// A function of one number. The names are those of `Real`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    Copy,
    Neg,
    Abs,
    Floor,
    Round,
    Sqrt,
    Rsqrt,
    RsqrtCubed,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Tanh,
    Asin,
    Acos,
    Atan,
    Erf,
    Erfc,
    Ln1p,
    ExpM1,
    Cbrt,
}

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Atan2,
    Hypot,
}

/// A function of two words, which wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Integer {
    Add,
    Sub,
    Mul,
    Div,
    Min,
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Compare {
    Lower,
    LowerEqual,
    Equal,
}

/// One step of a program. Its result is a number, a mask, or a *word*: a `u32` that is the same
/// for all rows, and counts rounds and draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A number that is given.
    Input(Input),
    /// A slot of `Trace::constants`.
    Constant(u32),
    /// The bits of an `f64` that is part of the structure. It is finite in `f32` too.
    Literal(u64),
    /// A slot of `Trace::words`.
    Word(u32),
    /// A word that is part of the structure.
    WordLiteral(u32),
    /// A function of two words.
    Integer(Integer, Id, Id),
    /// A word as a number.
    Float(Id),
    /// The row's random number in the slot of the stream that a word names.
    Draw(Draw, Id),
    /// The entry of a table at the whole part of a number, which is clamped. NaN is taken as 0.
    Lookup(u32, Id),
    /// Adds a whole number, the last operand, to the entry of a list of counters that `Lookup` would read.
    Tally(u32, Id, Id),
    /// A function of one number.
    Unary(Unary, Id),
    /// A function of two.
    Binary(Binary, Id, Id),
    /// `a * b + c`.
    MulAdd(Id, Id, Id),
    /// A mask from two numbers.
    Compare(Compare, Id, Id),
    /// Both masks.
    And(Id, Id),
    /// Either mask.
    Or(Id, Id),
    /// The opposite mask.
    Not(Id),
    /// By a mask, the first number or the second.
    Select(Id, Id, Id),
    /// A variable of the loop that follows, with its first value.
    Carry(Id),
    /// Repeats what stands before the matching `End` as often as a word says, which is at most this
    /// slot of `Trace::bounds`. Its result is a word, the index of the round.
    Loop(Id, u32),
    /// Where the mask fails, no further round of the loop changes anything. So once it fails for all
    /// the rows at hand, the loop may be left.
    Exit(Id),
    /// Sets a `Carry` for the next round.
    Next(Id, Id),
    /// Ends a loop.
    End,
    /// The next output on one side: a number, or the product of two.
    Output(Side, Id, Option<Id>),
}

impl Op {
    /// The same operation on other operands.
    #[must_use]
    pub fn map_operands(self, mut f: impl FnMut(Id) -> Id) -> Self {
        match self {
            Self::Input(_)
            | Self::Constant(_)
            | Self::Literal(_)
            | Self::Word(_)
            | Self::WordLiteral(_)
            | Self::End => self,
            Self::Integer(op, a, b) => Self::Integer(op, f(a), f(b)),
            Self::Float(a) => Self::Float(f(a)),
            Self::Draw(draw, slot) => Self::Draw(draw, f(slot)),
            Self::Lookup(table, index) => Self::Lookup(table, f(index)),
            Self::Tally(list, index, amount) => Self::Tally(list, f(index), f(amount)),
            Self::Loop(count, bound) => Self::Loop(f(count), bound),
            Self::Exit(mask) => Self::Exit(f(mask)),
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::MulAdd(a, b, c) => Self::MulAdd(f(a), f(b), f(c)),
            Self::Compare(op, a, b) => Self::Compare(op, f(a), f(b)),
            Self::And(a, b) => Self::And(f(a), f(b)),
            Self::Or(a, b) => Self::Or(f(a), f(b)),
            Self::Not(a) => Self::Not(f(a)),
            Self::Select(mask, a, b) => Self::Select(f(mask), f(a), f(b)),
            Self::Carry(a) => Self::Carry(f(a)),
            Self::Next(carry, a) => Self::Next(f(carry), f(a)),
            Self::Output(side, a, b) => Self::Output(side, f(a), b.map(f)),
        }
    }

    /// Calls `visit` on each operand.
    pub fn for_each_operand(self, mut visit: impl FnMut(Id)) {
        let _ = self.map_operands(|id| {
            visit(id);
            id
        });
    }

    /// Whether its result is a number that may depend on the inputs.
    pub fn is_variable(self) -> bool {
        let is_computed = matches!(
            self,
            Self::Unary(..) | Self::Binary(..) | Self::MulAdd(..) | Self::Select(..)
        );
        is_computed || matches!(self, Self::Input(_) | Self::Lookup(..) | Self::Carry(_))
    }

    /// Whether its result follows from its operands and the program's numbers, and is all that it does.
    pub fn is_pure(self) -> bool {
        !matches!(
            self,
            Self::Input(_)
                | Self::Draw(..)
                | Self::Tally(..)
                | Self::Carry(_)
                | Self::Loop(..)
                | Self::Exit(_)
                | Self::Next(..)
                | Self::End
                | Self::Output(..)
        )
    }
}

impl Integer {
    /// The function's value at `a` and `b`.
    #[inline(always)]
    pub fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a / b,
            Self::Min => a.min(b),
        }
    }
}

impl Unary {
    /// Whether it is one of the functions that are made from the others, on every device.
    #[inline(always)]
    pub fn is_special(self) -> bool {
        use Unary::{Acos, Asin, Atan, Cbrt, Erf, Erfc, ExpM1, Ln1p, Tan, Tanh};
        matches!(self, Tan | Tanh | Asin | Acos | Atan | Erf | Erfc | Ln1p | ExpM1 | Cbrt)
    }

    /// The function's value at `x`.
    pub fn apply<R: Real>(self, x: R) -> R {
        if self.is_special() { self.apply_special(x) } else { self.apply_plain(x) }
    }

    /// The same for a special function. They are apart because they are slow to compile.
    #[inline(always)]
    pub(crate) fn apply_special<R: Real>(self, x: R) -> R {
        match self {
            Self::Tan => x.tan(),
            Self::Tanh => x.tanh(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan => x.atan(),
            Self::Erf => x.erf(),
            Self::Erfc => x.erfc(),
            Self::Ln1p => x.ln_1p(),
            Self::ExpM1 => x.exp_m1(),
            Self::Cbrt => x.cbrt(),
            _ => unreachable!("a plain function"),
        }
    }

    /// The same for any other.
    #[inline(always)]
    pub(crate) fn apply_plain<R: Real>(self, x: R) -> R {
        match self {
            Self::Copy => x,
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Floor => x.floor(),
            Self::Round => x.round_ties_even(),
            Self::Sqrt => x.sqrt(),
            Self::Rsqrt => x.rsqrt(),
            Self::RsqrtCubed => x.rsqrt_cubed(),
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            _ => unreachable!("a special function"),
        }
    }
}

impl Binary {
    /// The function's value at `a` and `b`.
    pub fn apply<R: Real>(self, a: R, b: R) -> R {
        match self {
            Self::Atan2 => a.atan2(b),
            Self::Hypot => a.hypot(b),
            _ => self.apply_plain(a, b),
        }
    }

    /// The same for any but those two, which are slow to compile.
    #[inline(always)]
    pub(crate) fn apply_plain<R: Real>(self, a: R, b: R) -> R {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Atan2 | Self::Hypot => unreachable!("a special function"),
        }
    }
}

impl Compare {
    /// Where the comparison holds.
    #[inline(always)]
    pub fn apply<R: Real>(self, a: R, b: R) -> R::Mask {
        match self {
            Self::Lower => a.lower(b),
            Self::LowerEqual => a.lower_equal(b),
            Self::Equal => a.equal(b),
        }
    }
}
