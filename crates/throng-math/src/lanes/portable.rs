//! The fallback for processors without a supported vector unit: registers of one lane.

use super::register::memory;
use super::{Register, Words};

macro_rules! scalar {
    ($name:ident, $float:ty) => {
        #[derive(Clone, Copy)]
        pub struct $name($float);

        impl Register for $name {
            type Mask = bool;
            type Words = u32;
            const CORRECTIONS: usize = 0;

            #[inline(always)]
            fn vectorize<R>(work: impl FnOnce() -> R) -> R {
                work()
            }

            memory!($float, 1);
            methods! {
                total(self) -> $float = self.0;
                from_words(word: u32, shift: u32) -> Self = Self((word >> shift) as i32 as $float);
                add(self, other: Self) -> Self = Self(self.0 + other.0);
                sub(self, other: Self) -> Self = Self(self.0 - other.0);
                mul(self, other: Self) -> Self = Self(self.0 * other.0);
                div(self, other: Self) -> Self = Self(self.0 / other.0);
                // Without the instruction, a true fused multiply-add is a slow library call.
                mul_add(self, factor: Self, addend: Self) -> Self = Self(self.0 * factor.0 + addend.0);
                neg(self) -> Self = Self(-self.0);
                abs(self) -> Self = Self(self.0.abs());
                sqrt(self) -> Self = Self(self.0.sqrt());
                floor(self) -> Self = Self(self.0.floor());
                round(self) -> Self = Self(self.0.round_ties_even());
                min(self, other: Self) -> Self = if self.0 < other.0 { self } else { other };
                rsqrt_estimate(self) -> Self = Self(1.0 / self.0.sqrt());
                clamp(self, least: Self, most: Self) -> Self = Self(self.0.clamp(least.0, most.0));
                low_bits_as_exponent(self) -> Self =
                    Self(<$float>::from_bits(self.0.to_bits() << (<$float>::MANTISSA_DIGITS - 1)));
                split(self) -> (Self, Self) = {
                    let fraction = self.0.to_bits() & !<$float>::NEG_INFINITY.to_bits();
                    let field = self.0.to_bits() >> (<$float>::MANTISSA_DIGITS - 1);
                    let significand = <$float>::from_bits(fraction | <$float>::to_bits(1.0));
                    (Self(significand), Self(field as $float - (<$float>::MAX_EXP - 1) as $float))
                };
                lower(self, other: Self) -> bool = self.0 < other.0;
                lower_equal(self, other: Self) -> bool = self.0 <= other.0;
                equal(self, other: Self) -> bool = self.0 == other.0;
                and(a: bool, b: bool) -> bool = a & b;
                or(a: bool, b: bool) -> bool = a | b;
                not(mask: bool) -> bool = !mask;
                any(mask: bool) -> bool = mask;
                select(mask: bool, then: Self, otherwise: Self) -> Self = if mask { then } else { otherwise };
            }
        }
    };
}
scalar!(Single, f32);
scalar!(Double, f64);

impl Words for u32 {
    methods! {
        splat(word: u32) -> Self = word;
        sequence(first: u32, _step: u32) -> Self = first;
        multiply(self, factor: u32) -> (Self, Self) = {
            let product = u64::from(self) * u64::from(factor);
            ((product >> 32) as u32, product as u32)
        };
        xor(self, other: Self) -> Self = self ^ other;
    }
}
