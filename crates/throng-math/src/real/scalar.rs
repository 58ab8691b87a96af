//! Plain numbers as `Real`, through the standard library.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Real;
use super::sealed::Sealed;

/// An `f32` that takes `f64` literals, for testing a formula in single precision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct F32(pub f32);

macro_rules! scalar {
    ($real:ty, $float:ty, $wrap:expr, $unwrap:expr) => {
        impl Sealed for $real {}

        impl Real for $real {
            type Mask = bool;

            fn constant(value: f64) -> Self {
                $wrap(value as $float)
            }
            fn select(mask: bool, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
                if mask { then.into() } else { otherwise.into() }
            }
            fn lower(self, other: impl Into<Self>) -> bool {
                $unwrap(self) < $unwrap(other.into())
            }
            fn lower_equal(self, other: impl Into<Self>) -> bool {
                $unwrap(self) <= $unwrap(other.into())
            }
            fn equal(self, other: impl Into<Self>) -> bool {
                self == other.into()
            }
            fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
                $wrap(<$float>::mul_add($unwrap(self), $unwrap(factor.into()), $unwrap(addend.into())))
            }
            fn erf(self) -> Self {
                Self::constant(super::special::erf(f64::from($unwrap(self)), true))
            }
            fn erfc(self) -> Self {
                Self::constant(super::special::erfc(f64::from($unwrap(self)), true))
            }
            fn holds_anywhere(mask: bool) -> bool {
                mask
            }
            scalar!(@binary $float, $wrap, $unwrap, powf atan2 hypot);
            scalar!(@unary $float, $wrap, $unwrap,
                abs floor round_ties_even sqrt exp ln sin cos tan tanh asin acos atan ln_1p exp_m1 cbrt);
        }
    };
    (@binary $float:ty, $wrap:expr, $unwrap:expr, $($name:ident)*) => {
        $(fn $name(self, other: impl Into<Self>) -> Self {
            $wrap(<$float>::$name($unwrap(self), $unwrap(other.into())))
        })*
    };
    (@unary $float:ty, $wrap:expr, $unwrap:expr, $($name:ident)*) => {
        $(fn $name(self) -> Self {
            $wrap(<$float>::$name($unwrap(self)))
        })*
    };
}

impl F32 {
    fn get(self) -> f32 {
        self.0
    }
}

scalar!(f64, f64, std::convert::identity::<f64>, std::convert::identity::<f64>);
scalar!(F32, f32, F32, F32::get);
super::mixed_operators!([] F32);

macro_rules! operators {
    ($($op:ident $method:ident)*) => {
        $(impl $op for F32 {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        })*
    };
}
operators!(Add add Sub sub Mul mul Div div);

impl Neg for F32 {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}
