//! NEON registers.

use std::arch::aarch64::{float32x4_t, float64x2_t, uint32x2_t, uint32x4_t};

use pulp::aarch64::Neon;
use pulp::cast;

use super::register::memory;
use super::{Register, Words};

#[allow(unsafe_code)]
// SAFETY: only the types of this module use the token, and only `Element::dispatch` hands them
// out, given an `Isa` that was made after `Neon::is_available()` held.
const T: Neon = unsafe { Neon::new_unchecked() };

#[derive(Clone, Copy)]
pub struct Single(float32x4_t);
#[derive(Clone, Copy)]
pub struct Double(float64x2_t);
#[derive(Clone, Copy)]
pub struct Wide(uint32x2_t);

macro_rules! shared {
    ($float:ty, $lower:ident $lower_equal:ident $equal:ident $fma:ident $estimate:ident $step:ident $total:ident, $left:ident $right:ident) => {
        type Mask = uint32x4_t;

        #[inline(always)]
        fn vectorize<R>(work: impl FnOnce() -> R) -> R {
            T.vectorize(work)
        }

        methods! {
            total(self) -> $float = T.neon.$total(self.0);
            mul_add(self, factor: Self, addend: Self) -> Self = Self(T.neon.$fma(addend.0, self.0, factor.0));
            // The estimate has 8 bits, so one Newton step belongs to it.
            rsqrt_estimate(self) -> Self = {
                let estimate = Self(T.neon.$estimate(self.0));
                estimate.mul(Self(T.neon.$step(self.0, estimate.mul(estimate).0)))
            };
            clamp(self, least: Self, most: Self) -> Self = {
                let raised = Self::select(self.lower(least), least, self);
                Self::select(most.lower(raised), most, raised)
            };
            low_bits_as_exponent(self) -> Self =
                Self(cast(T.neon.$left::<{ <$float>::MANTISSA_DIGITS as i32 - 1 }>(cast(self.0))));
            // Subtracting 1 / EPSILON turns the lowest bits into a small whole number.
            split(self) -> (Self, Self) = {
                let field = T.neon.$right::<{ <$float>::MANTISSA_DIGITS as i32 - 1 }>(cast(self.0));
                let biased = Self::or(cast(field), cast(Self::splat(1.0 / <$float>::EPSILON).0));
                let bias = Self::splat(1.0 / <$float>::EPSILON + (<$float>::MAX_EXP - 1) as $float);
                let exponent_bits = cast(Self::splat(<$float>::NEG_INFINITY).0);
                (Self::select(exponent_bits, Self::splat(1.0), self), Self(cast(biased)).sub(bias))
            };
            lower(self, other: Self) -> uint32x4_t = cast(T.neon.$lower(self.0, other.0));
            lower_equal(self, other: Self) -> uint32x4_t = cast(T.neon.$lower_equal(self.0, other.0));
            equal(self, other: Self) -> uint32x4_t = cast(T.neon.$equal(self.0, other.0));
            and(a: uint32x4_t, b: uint32x4_t) -> uint32x4_t = T.neon.vandq_u32(a, b);
            or(a: uint32x4_t, b: uint32x4_t) -> uint32x4_t = T.neon.vorrq_u32(a, b);
            not(mask: uint32x4_t) -> uint32x4_t = T.neon.vmvnq_u32(mask);
            any(mask: uint32x4_t) -> bool = T.neon.vmaxvq_u32(mask) != 0;
            select(mask: uint32x4_t, then: Self, otherwise: Self) -> Self =
                Self(cast(T.neon.vbslq_u32(mask, cast(then.0), cast(otherwise.0))));
        }
    };
}

impl Register for Single {
    type Words = [Wide; 2];
    const CORRECTIONS: usize = 1;

    memory!(f32, 4);
    shared!(f32, vcltq_f32 vcleq_f32 vceqq_f32 vfmaq_f32 vrsqrteq_f32 vrsqrtsq_f32 vaddvq_f32, vshlq_n_u32 vshrq_n_u32);
    intrinsics! { T.neon;
        add(other) = vaddq_f32;
        sub(other) = vsubq_f32;
        mul(other) = vmulq_f32;
        div(other) = vdivq_f32;
        neg() = vnegq_f32;
        abs() = vabsq_f32;
        sqrt() = vsqrtq_f32;
        floor() = vrndmq_f32;
        round() = vrndnq_f32;
        min(other) = vminnmq_f32;
    }
    methods! {
        from_words(words: [Wide; 2], shift: u32) -> Self = {
            let ([a, b], [c, d]): ([i32; 2], [i32; 2]) = (cast(words[0].shift_right(shift).0), cast(words[1].shift_right(shift).0));
            Self(T.neon.vcvtq_f32_s32(cast([a, b, c, d])))
        };
    }
}

impl Register for Double {
    type Words = Wide;
    const CORRECTIONS: usize = 3;

    memory!(f64, 2);
    shared!(f64, vcltq_f64 vcleq_f64 vceqq_f64 vfmaq_f64 vrsqrteq_f64 vrsqrtsq_f64 vaddvq_f64, vshlq_n_u64 vshrq_n_u64);
    intrinsics! { T.neon;
        add(other) = vaddq_f64;
        sub(other) = vsubq_f64;
        mul(other) = vmulq_f64;
        div(other) = vdivq_f64;
        neg() = vnegq_f64;
        abs() = vabsq_f64;
        sqrt() = vsqrtq_f64;
        floor() = vrndmq_f64;
        round() = vrndnq_f64;
        min(other) = vminnmq_f64;
    }
    methods! {
        from_words(words: Wide, shift: u32) -> Self = Self(T.neon.vcvtq_f64_s64(T.neon.vmovl_s32(cast(words.shift_right(shift).0))));
    }
}

impl Words for Wide {
    methods! {
        splat(word: u32) -> Self = Self(cast([word; 2]));
        sequence(first: u32, _step: u32) -> Self = Self(cast([first, first.wrapping_add(1)]));
        multiply(self, factor: u32) -> (Self, Self) = {
            let product = T.neon.vmull_u32(self.0, Self::splat(factor).0);
            (Self(T.neon.vshrn_n_u64::<32>(product)), Self(T.neon.vmovn_u64(product)))
        };
        xor(self, other: Self) -> Self = Self(T.neon.veor_u32(self.0, other.0));
    }
}

impl Wide {
    methods! {
        shift_right(self, bits: u32) -> Self = Self(T.neon.vshl_u32(self.0, cast([-(bits as i32); 2])));
    }
}
