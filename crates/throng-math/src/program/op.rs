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
}

/// A kind of random number. Each draw takes the sample's next slot of the stream.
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
    /// The target's; also the side of a sample's outputs.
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
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Compare {
    Lower,
    LowerEqual,
    Equal,
}

/// One step of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A number that is given.
    Input(Input),
    /// A slot of `Trace::constants`.
    Constant(u32),
    /// The bits of an `f64` that is part of the structure. It is finite in `f32` too.
    Literal(u64),
    /// The next random number.
    Draw(Draw),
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
    /// Repeats what stands before the matching `End`, as often as this slot of `Trace::counts` says.
    Loop(u32),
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
            | Self::Draw(_)
            | Self::Loop(_)
            | Self::End => self,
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

    /// Whether the operation matters even if nothing reads its result.
    pub fn has_effect(self) -> bool {
        matches!(
            self,
            Self::Draw(_)
                | Self::Carry(_)
                | Self::Loop(_)
                | Self::Next(..)
                | Self::End
                | Self::Output(..)
        )
    }
}

impl Unary {
    /// The function's value at `x`.
    #[inline(always)]
    pub fn apply<R: Real>(self, x: R) -> R {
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
        }
    }
}

impl Binary {
    /// The function's value at `a` and `b`.
    #[inline(always)]
    pub fn apply<R: Real>(self, a: R, b: R) -> R {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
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
