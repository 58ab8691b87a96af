//! AVX2 registers, with fused multiply-add.

use std::arch::x86_64::{__m256, __m256d, __m256i, _CMP_EQ_OQ, _CMP_LE_OQ, _CMP_LT_OQ};

use pulp::cast;
use pulp::x86::V3;

use super::register::memory;
use super::{Register, Words};

#[allow(unsafe_code)]
// SAFETY: only the types of this module use the token. `Element::dispatch` hands them out given an
// `Isa` that was made after `V3::is_available()` held, and AVX-512, which uses them too, implies it.
const T: V3 = unsafe { V3::new_unchecked() };

#[derive(Clone, Copy)]
pub struct Single(pub(super) __m256);
#[derive(Clone, Copy)]
pub struct Double(pub(super) __m256d);
#[derive(Clone, Copy)]
pub struct Wide(__m256i);

macro_rules! shared {
    ($float:ty, $compare:ident $blend:ident $round:ident $and:ident $or:ident $xor:ident $signs:ident $max:ident, $left:ident $right:ident) => {
        type Mask = Self;

        #[inline(always)]
        fn vectorize<R>(work: impl FnOnce() -> R) -> R {
            T.vectorize(work)
        }

        methods! {
            neg(self) -> Self = Self(T.avx.$xor(self.0, Self::splat(-0.0).0));
            abs(self) -> Self = Self::and(self, Self::not(Self::splat(-0.0)));
            floor(self) -> Self = Self(T.avx.$round::<9>(self.0));
            round(self) -> Self = Self(T.avx.$round::<8>(self.0));
            clamp(self, least: Self, most: Self) -> Self = most.min(Self(T.avx.$max(least.0, self.0)));
            low_bits_as_exponent(self) -> Self =
                Self(cast(T.avx2.$left::<{ <$float>::MANTISSA_DIGITS as i32 - 1 }>(cast(self.0))));
            // Subtracting 1 / EPSILON turns the lowest bits into a small whole number.
            split(self) -> (Self, Self) = {
                let fraction = Self::and(self, Self::not(Self::splat(<$float>::NEG_INFINITY)));
                let field = T.avx2.$right::<{ <$float>::MANTISSA_DIGITS as i32 - 1 }>(cast(self.0));
                let biased = Self::or(Self(cast(field)), Self::splat(1.0 / <$float>::EPSILON));
                let bias = Self::splat(1.0 / <$float>::EPSILON + (<$float>::MAX_EXP - 1) as $float);
                (Self::or(fraction, Self::splat(1.0)), biased.sub(bias))
            };
            lower(self, other: Self) -> Self = Self(T.avx.$compare::<_CMP_LT_OQ>(self.0, other.0));
            lower_equal(self, other: Self) -> Self = Self(T.avx.$compare::<_CMP_LE_OQ>(self.0, other.0));
            equal(self, other: Self) -> Self = Self(T.avx.$compare::<_CMP_EQ_OQ>(self.0, other.0));
            and(a: Self, b: Self) -> Self = Self(T.avx.$and(a.0, b.0));
            or(a: Self, b: Self) -> Self = Self(T.avx.$or(a.0, b.0));
            not(mask: Self) -> Self = Self(T.avx.$xor(mask.0, cast([u64::MAX; 4])));
            any(mask: Self) -> bool = T.avx.$signs(mask.0) != 0;
            bits(mask: Self) -> u32 = T.avx.$signs(mask.0) as u32;
            select(mask: Self, then: Self, otherwise: Self) -> Self =
                Self(T.avx.$blend(otherwise.0, then.0, mask.0));
        }
    };
}

impl Register for Single {
    type Words = [Wide; 2];
    const CORRECTIONS: usize = 1;

    memory!(f32, 8);
    shared!(f32, _mm256_cmp_ps _mm256_blendv_ps _mm256_round_ps _mm256_and_ps _mm256_or_ps _mm256_xor_ps _mm256_movemask_ps _mm256_max_ps, _mm256_slli_epi32 _mm256_srli_epi32);
    intrinsics! { T.avx;
        add(other) = _mm256_add_ps;
        sub(other) = _mm256_sub_ps;
        mul(other) = _mm256_mul_ps;
        div(other) = _mm256_div_ps;
        sqrt() = _mm256_sqrt_ps;
        min(other) = _mm256_min_ps;
        rsqrt_estimate() = _mm256_rsqrt_ps;
    }
    intrinsics! { T.fma; mul_add(factor, addend) = _mm256_fmadd_ps; }
    methods! {
        total(self) -> f32 = {
            let [low, high] = cast::<_, [_; 2]>(self.0);
            let [a, b, c, d]: [f32; 4] = cast(T.sse._mm_add_ps(low, high));
            (a + c) + (b + d)
        };
        from_words(words: [Wide; 2], shift: u32) -> Self = {
            let merged = cast(T.avx._mm256_shuffle_ps::<0x88>(cast(words[0].0), cast(words[1].0)));
            Self(T.avx._mm256_cvtepi32_ps(Wide(merged).shift_right(shift).0))
        };
    }
}

impl Register for Double {
    type Words = Wide;
    // The only estimate is in f32.
    const CORRECTIONS: usize = 4;

    memory!(f64, 4);
    shared!(f64, _mm256_cmp_pd _mm256_blendv_pd _mm256_round_pd _mm256_and_pd _mm256_or_pd _mm256_xor_pd _mm256_movemask_pd _mm256_max_pd, _mm256_slli_epi64 _mm256_srli_epi64);
    intrinsics! { T.avx;
        add(other) = _mm256_add_pd;
        sub(other) = _mm256_sub_pd;
        mul(other) = _mm256_mul_pd;
        div(other) = _mm256_div_pd;
        sqrt() = _mm256_sqrt_pd;
        min(other) = _mm256_min_pd;
    }
    intrinsics! { T.fma; mul_add(factor, addend) = _mm256_fmadd_pd; }
    methods! {
        total(self) -> f64 = {
            let [a, b, c, d]: [f64; 4] = cast(self.0);
            (a + c) + (b + d)
        };
        from_words(words: Wide, shift: u32) -> Self = {
            let gathered = T.avx2._mm256_permutevar8x32_epi32(words.shift_right(shift).0, cast([0, 2, 4, 6, 0, 0, 0, 0]));
            Self(T.avx._mm256_cvtepi32_pd(T.avx._mm256_castsi256_si128(gathered)))
        };
        rsqrt_estimate(self) -> Self = Self::splat(1.0).div(self.sqrt());
        // The high halves of eight numbers become one register of f32 and back by a change of the
        // exponent's bias and a shift, which is much faster than converting them.
        narrow_estimates(self, other: Self) -> Option<([Self; 2], bool)> = {
            #[inline(always)]
            fn word(word: u32) -> __m256i {
                Wide::splat(word).0
            }
            let avx2 = T.avx2;
            let high = cast(T.avx._mm256_shuffle_ps::<0xDD>(cast(self.0), cast(other.0)));
            let bias = word((1023 - 127) << 20);
            let singles = avx2._mm256_slli_epi32::<3>(avx2._mm256_sub_epi32(high, bias));
            let roots = cast(T.avx._mm256_rsqrt_ps(cast(singles)));
            let roots = avx2._mm256_add_epi32(avx2._mm256_srli_epi32::<3>(roots), bias);
            // The 254 exponents of f32 are moved to the bottom of the signed range, for one comparison.
            let lowered = avx2._mm256_add_epi32(high, word((1 << 31) - ((1023 - 126) << 20)));
            let beyond = avx2._mm256_cmpgt_epi32(lowered, word((1 << 31) + (254 << 20) - 1));
            let first = Self(cast(avx2._mm256_unpacklo_epi32(word(0), roots)));
            let second = Self(cast(avx2._mm256_unpackhi_epi32(word(0), roots)));
            Some(([first, second], !Single::any(Single(cast(beyond)))))
        };
    }
}

impl Words for Wide {
    methods! {
        splat(word: u32) -> Self = Self(cast([word; 8]));
        sequence(first: u32, step: u32) -> Self =
            Self(T.avx2._mm256_add_epi32(Self::splat(first).0, cast([0, 1, u64::from(step), u64::from(step) + 1])));
        multiply(self, factor: u32) -> (Self, Self) = {
            let product = T.avx2._mm256_mul_epu32(self.0, Self::splat(factor).0);
            (Self(T.avx2._mm256_srli_epi64::<32>(product)), Self(product))
        };
        xor(self, other: Self) -> Self = Self(T.avx2._mm256_xor_si256(self.0, other.0));
    }
}

impl Wide {
    methods! {
        shift_right(self, bits: u32) -> Self = Self(T.avx2._mm256_srlv_epi32(self.0, Self::splat(bits).0));
    }
}
