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
mod output;
mod scalar;
pub(crate) mod special;

use std::ops::{
    Add, AddAssign, BitAnd, BitOr, Div, DivAssign, Mul, MulAssign, Neg, Not, Sub, SubAssign,
};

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
/// Nor can a literal stand on the left of an operator:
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
}
