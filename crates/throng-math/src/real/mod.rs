//! The number type that formulas are written over.

/// Gives a `Real` its operators with `f64` on the right, and the assigning ones.
macro_rules! mixed_operators {
    ([$($generics:tt)*] $real:ty) => {
        impl<$($generics)*> From<f64> for $real {
            #[inline(always)]
            fn from(value: f64) -> Self {
                <Self as $crate::real::Real>::constant(value)
            }
        }
        $crate::real::mixed_operators!([$($generics)*] $real, Add add AddAssign add_assign);
        $crate::real::mixed_operators!([$($generics)*] $real, Sub sub SubAssign sub_assign);
        $crate::real::mixed_operators!([$($generics)*] $real, Mul mul MulAssign mul_assign);
        $crate::real::mixed_operators!([$($generics)*] $real, Div div DivAssign div_assign);
    };
    ([$($generics:tt)*] $real:ty, $op:ident $method:ident $assign:ident $assign_method:ident) => {
        impl<$($generics)*> std::ops::$op<f64> for $real {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                std::ops::$op::$method(self, Self::from(other))
            }
        }
        impl<$($generics)*> std::ops::$assign for $real {
            #[inline(always)]
            fn $assign_method(&mut self, other: Self) {
                *self = std::ops::$op::$method(*self, other);
            }
        }
        impl<$($generics)*> std::ops::$assign<f64> for $real {
            #[inline(always)]
            fn $assign_method(&mut self, other: f64) {
                *self = std::ops::$op::$method(*self, other);
            }
        }
    };
}
pub(crate) use mixed_operators;

mod dual;
pub(crate) mod elementary;
mod loops;
mod output;
mod scalar;
pub(crate) mod special;

use std::ops::{
    Add, AddAssign, BitAnd, BitOr, Div, DivAssign, Mul, MulAssign, Neg, Not, Sub, SubAssign,
};

use crate::program::{Traced, TracedMask};
pub use dual::Dual;
pub use output::{Output, Sink};
pub use scalar::F32;

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// A real number in a formula.
///
/// A formula that is generic over `Real` is run on `f64` in your unit tests, on SIMD lanes on the
/// CPU, on a tracer that turns it into a GPU kernel or tensor operations, and on [`Dual`] numbers
/// for its derivative.
///
/// One `R` may stand for many numbers at once, so it cannot steer an `if`:
///
/// ```compile_fail,E0369
/// # use throng_math::real::Real;
/// fn well<R: Real>(r2: R) -> R {
///     if r2 < 1.0 { r2 } else { R::constant(1.0) }
/// }
/// ```
///
/// Nor can a literal stand on the left of an operator, except in a closure, whose numbers are [`Traced`]:
///
/// ```compile_fail,E0277
/// # use throng_math::real::Real;
/// fn inverse<R: Real>(r2: R) -> R {
///     1.0 / r2
/// }
/// ```
///
/// Compare and [`select`](Self::select), and put literals on the right or in
/// [`constant`](Self::constant):
///
/// ```
/// # use throng_math::real::Real;
/// fn well<R: Real>(r2: R) -> R {
///     R::select(r2.lower(1.0), r2, R::constant(2.0) - r2.recip())
/// }
/// assert_eq!([well(0.5), well(4.0)], [0.5, 1.75]);
/// ```
#[diagnostic::on_unimplemented(
    note = "formulas take `R: Real`; turn a number into one with `R::constant(x)`"
)]
pub trait Real:
    sealed::Sealed
    + Copy
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + AddAssign<f64>
    + SubAssign<f64>
    + MulAssign<f64>
    + DivAssign<f64>
{
    /// The result of a comparison. Combine masks with `&`, `|` and `!`.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// Whether operations are recorded, and not computed.
    #[doc(hidden)]
    const RECORDS: bool = false;

    /// The number `value`, rounded to the precision of the computation.
    fn constant(value: f64) -> Self;

    /// As `constant`, for a number that never changes and so may be part of a kernel's source.
    #[doc(hidden)]
    #[inline(always)]
    fn literal(value: f64) -> Self {
        Self::constant(value)
    }

    /// `then` where `mask` holds, and `otherwise` elsewhere. A NaN in the other branch does no harm.
    fn select(mask: Self::Mask, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self;

    /// `self < other`.
    fn lower(self, other: impl Into<Self>) -> Self::Mask;

    /// `self <= other`.
    fn lower_equal(self, other: impl Into<Self>) -> Self::Mask;

    /// `self == other`.
    fn equal(self, other: impl Into<Self>) -> Self::Mask;

    /// `self > other`.
    #[inline(always)]
    fn greater(self, other: impl Into<Self>) -> Self::Mask {
        other.into().lower(self)
    }

    /// `self >= other`.
    #[inline(always)]
    fn greater_equal(self, other: impl Into<Self>) -> Self::Mask {
        other.into().lower_equal(self)
    }

    /// `self * factor + addend`, in one instruction where there is one. Rust never fuses `a * b + c`.
    fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self;

    /// The absolute value.
    fn abs(self) -> Self;

    /// The largest integer that is not above `self`.
    fn floor(self) -> Self;

    /// The nearest integer, and the even one of two that are equally near.
    fn round_ties_even(self) -> Self;

    /// The square root. Its derivative at 0 is taken to be 0.
    fn sqrt(self) -> Self;

    /// `1 / sqrt(self)`, faster than a root and a division.
    #[inline(always)]
    fn rsqrt(self) -> Self {
        self.sqrt().recip()
    }

    /// `self` to the power −3/2, which turns r² into 1/r³.
    #[inline(always)]
    fn rsqrt_cubed(self) -> Self {
        (self * self.sqrt()).recip()
    }

    /// e to the power `self`. Results next to the subnormal range, and below, may be flushed to 0.
    fn exp(self) -> Self;

    /// The natural logarithm.
    fn ln(self) -> Self;

    /// The sine, of radians.
    fn sin(self) -> Self;

    /// The cosine, of radians.
    fn cos(self) -> Self;

    /// The tangent, of radians.
    fn tan(self) -> Self;

    /// The arcsine, from −π/2 to π/2.
    fn asin(self) -> Self;

    /// The arccosine, from 0 to π.
    fn acos(self) -> Self;

    /// The arctangent, from −π/2 to π/2.
    fn atan(self) -> Self;

    /// The hyperbolic tangent.
    fn tanh(self) -> Self;

    /// The error function.
    fn erf(self) -> Self;

    /// One less the error function, accurate far into the tail.
    fn erfc(self) -> Self;

    /// `ln(1 + self)`, accurate near 0.
    fn ln_1p(self) -> Self;

    /// `exp(self) - 1`, accurate near 0.
    fn exp_m1(self) -> Self;

    /// The cube root. Its derivative at 0 is taken to be 0.
    fn cbrt(self) -> Self;

    /// The angle of the point (`x`, `self`), from −π to π.
    fn atan2(self, x: impl Into<Self>) -> Self;

    /// The length of the vector (`self`, `other`), whose squares may overflow or underflow.
    fn hypot(self, other: impl Into<Self>) -> Self;

    /// `self` to the power `exponent`. A negative base needs a whole exponent.
    fn powf(self, exponent: impl Into<Self>) -> Self;

    /// `self` to a whole power, by repeated squaring.
    #[inline(always)]
    fn powi(self, exponent: i32) -> Self {
        let magnitude = exponent.unsigned_abs();
        let Some(mut bit) = magnitude.checked_ilog2() else { return Self::literal(1.0) };
        let base = if exponent < 0 { self.recip() } else { self };
        let mut power = base;
        while bit > 0 {
            bit -= 1;
            power = power * power;
            if magnitude >> bit & 1 == 1 {
                power *= base;
            }
        }
        power
    }

    /// `self * self`.
    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    /// `1 / self`.
    #[inline(always)]
    fn recip(self) -> Self {
        Self::literal(1.0) / self
    }

    /// The smaller of the two; `self` if either is NaN.
    #[inline(always)]
    fn clamp_max(self, max: impl Into<Self>) -> Self {
        let max = max.into();
        Self::select(max.lower(self), max, self)
    }

    /// The larger of the two; `self` if either is NaN.
    #[inline(always)]
    fn clamp_min(self, min: impl Into<Self>) -> Self {
        let min = min.into();
        Self::select(self.lower(min), min, self)
    }

    /// The smaller of the two. As with `f64::min`, a NaN gives way to a number.
    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self::select(is_number(self), self.clamp_max(other), other)
    }

    /// The larger of the two. As with `f64::max`, a NaN gives way to a number.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self::select(is_number(self), self.clamp_min(other), other)
    }

    /// −1 below 0, NaN at NaN, and 1 elsewhere, which includes −0.
    #[inline(always)]
    fn signum(self) -> Self {
        let (zero, one) = (Self::literal(0.0), Self::literal(1.0));
        Self::select(self.lower(zero), -one, Self::select(is_number(self), one, self))
    }

    /// Applies `body` to `state`, `count` times. It is also given the index of the round, from 0.
    ///
    /// A `for` loop works too, but is unrolled into the kernel; this one stays a loop. So `body` must
    /// do the same in every round, and whatever changes must be in `state`, or follow from the index.
    /// Put `#[inline(always)]` before a `body` of over fifty operations.
    ///
    /// ```
    /// # use throng_math::real::Real;
    /// fn factorial<R: Real>(n: u32) -> R {
    ///     R::repeat(n, [R::constant(1.0)], |round, [product]| [product * (round + 1.0)])[0]
    /// }
    /// assert_eq!(factorial::<f64>(5), 120.0);
    /// ```
    #[inline(always)]
    fn repeat<const N: usize>(
        count: u32,
        state: [Self; N],
        body: impl FnMut(Self, [Self; N]) -> [Self; N],
    ) -> [Self; N] {
        loops::repeat(count, state, None::<fn([Self; N]) -> Self::Mask>, body)
    }

    /// As [`repeat`](Self::repeat), but a row keeps its state from the round in which `condition`
    /// fails for it. The loop ends once it has failed for all the rows that are computed together.
    ///
    /// ```
    /// # use throng_math::real::Real;
    /// fn halvings<R: Real>(x: R) -> R {
    ///     let start = [x, R::constant(0.0)];
    ///     R::repeat_while(100, start, |[x, _]| x.greater(1.0), |_, [x, n]| [x * 0.5, n + 1.0])[1]
    /// }
    /// assert_eq!(halvings(10.0), 4.0);
    /// ```
    #[inline(always)]
    fn repeat_while<const N: usize>(
        count: u32,
        state: [Self; N],
        condition: impl Fn([Self; N]) -> Self::Mask,
        body: impl FnMut(Self, [Self; N]) -> [Self; N],
    ) -> [Self; N] {
        loops::repeat(count, state, Some(condition), body)
    }

    /// Whether `mask` holds for any of the numbers that are being computed.
    #[doc(hidden)]
    #[inline(always)]
    fn holds_anywhere(_mask: Self::Mask) -> bool {
        true
    }

    /// `number` in the form that it keeps from round to round of a loop.
    #[doc(hidden)]
    #[inline(always)]
    fn as_state(number: Self) -> Self {
        number
    }

    /// Calls `visit` on each recorded number that `number` is made of.
    #[doc(hidden)]
    fn visit_traced(_number: &mut Self, _visit: &mut dyn FnMut(&mut Traced)) {}

    /// `mask`, if it is a recorded one.
    #[doc(hidden)]
    fn traced_mask(_mask: Self::Mask) -> Option<TracedMask> {
        None
    }
}

/// Where `x` is not NaN. A shader compiler may take `x == x` to be true, but is not told of this infinity.
#[inline(always)]
pub(crate) fn is_number<R: Real>(x: R) -> R::Mask {
    x.lower_equal(R::constant(f64::INFINITY))
}
