//! AVX-512 registers.

use std::arch::x86_64::{__m512, __m512d, __m512i, _CMP_EQ_OQ, _CMP_LE_OQ, _CMP_LT_OQ};

use pulp::cast;
use pulp::x86::V4;

use super::register::memory;
use super::{Register, Words, avx2};

#[allow(unsafe_code)]
// SAFETY: only the types of this module use the token, and only `Element::dispatch` hands them
// out, given an `Isa` that was made after `V4::is_available()` held.
const T: V4 = unsafe { V4::new_unchecked() };

#[derive(Clone, Copy)]
pub struct Single(__m512);
#[derive(Clone, Copy)]
pub struct Double(__m512d);
#[derive(Clone, Copy)]
pub struct Wide(__m512i);

macro_rules! shared {
    ($mask:ty, $half:ident, $compare:ident $blend:ident $round:ident $mantissa:ident $exponent:ident $xor:ident $max:ident, $left:ident $bits:literal) => {
        type Mask = $mask;

        #[inline(always)]
        fn vectorize<R>(work: impl FnOnce() -> R) -> R {
            T.vectorize(work)
        }

        methods! {
            total(self) -> Self::Element = {
                let [low, high] = cast::<_, [_; 2]>(self.0);
                avx2::$half(low).add(avx2::$half(high)).total()
            };
            neg(self) -> Self = Self(T.avx512dq.$xor(self.0, Self::splat(-0.0).0));
            floor(self) -> Self = Self(T.avx512f.$round::<9>(self.0));
            round(self) -> Self = Self(T.avx512f.$round::<8>(self.0));
            clamp(self, least: Self, most: Self) -> Self = most.min(Self(T.avx512f.$max(least.0, self.0)));
            low_bits_as_exponent(self) -> Self = Self(cast(T.avx512f.$left::<$bits>(cast(self.0))));
            split(self) -> (Self, Self) =
                (Self(T.avx512f.$mantissa::<0, 1>(self.0)), Self(T.avx512f.$exponent(self.0)));
            lower(self, other: Self) -> $mask = T.avx512f.$compare::<_CMP_LT_OQ>(self.0, other.0);
            lower_equal(self, other: Self) -> $mask = T.avx512f.$compare::<_CMP_LE_OQ>(self.0, other.0);
            equal(self, other: Self) -> $mask = T.avx512f.$compare::<_CMP_EQ_OQ>(self.0, other.0);
            and(a: $mask, b: $mask) -> $mask = a & b;
            or(a: $mask, b: $mask) -> $mask = a | b;
            not(mask: $mask) -> $mask = !mask;
            any(mask: $mask) -> bool = mask != 0;
            bits(mask: $mask) -> u32 = mask.into();
            select(mask: $mask, then: Self, otherwise: Self) -> Self =
                Self(T.avx512f.$blend(mask, otherwise.0, then.0));
        }
    };
}

impl Register for Single {
    type Words = [Wide; 2];
    const CORRECTIONS: usize = 1;

    memory!(f32, 16);
    shared!(u16, Single, _mm512_cmp_ps_mask _mm512_mask_blend_ps _mm512_roundscale_ps _mm512_getmant_ps _mm512_getexp_ps _mm512_xor_ps _mm512_max_ps, _mm512_slli_epi32 23);
    intrinsics! { T.avx512f;
        add(other) = _mm512_add_ps;
        sub(other) = _mm512_sub_ps;
        mul(other) = _mm512_mul_ps;
        div(other) = _mm512_div_ps;
        mul_add(factor, addend) = _mm512_fmadd_ps;
        abs() = _mm512_abs_ps;
        sqrt() = _mm512_sqrt_ps;
        min(other) = _mm512_min_ps;
        rsqrt_estimate() = _mm512_rsqrt14_ps;
    }
    methods! {
        from_words(words: [Wide; 2], shift: u32) -> Self = {
            let merged = cast(T.avx512f._mm512_shuffle_ps::<0x88>(cast(words[0].0), cast(words[1].0)));
            Self(T.avx512f._mm512_cvtepi32_ps(Wide(merged).shift_right(shift).0))
        };
    }
}

impl Register for Double {
    type Words = Wide;
    const CORRECTIONS: usize = 3;

    memory!(f64, 8);
    shared!(u8, Double, _mm512_cmp_pd_mask _mm512_mask_blend_pd _mm512_roundscale_pd _mm512_getmant_pd _mm512_getexp_pd _mm512_xor_pd _mm512_max_pd, _mm512_slli_epi64 52);
    intrinsics! { T.avx512f;
        add(other) = _mm512_add_pd;
        sub(other) = _mm512_sub_pd;
        mul(other) = _mm512_mul_pd;
        div(other) = _mm512_div_pd;
        mul_add(factor, addend) = _mm512_fmadd_pd;
        abs() = _mm512_abs_pd;
        sqrt() = _mm512_sqrt_pd;
        min(other) = _mm512_min_pd;
        rsqrt_estimate() = _mm512_rsqrt14_pd;
    }
    methods! {
        from_words(words: Wide, shift: u32) -> Self =
            Self(T.avx512f._mm512_cvtepi32_pd(T.avx512f._mm512_cvtepi64_epi32(words.shift_right(shift).0)));
    }
}

impl Words for Wide {
    methods! {
        splat(word: u32) -> Self = Self(cast([word; 16]));
        sequence(first: u32, step: u32) -> Self = {
            let step = u64::from(step);
            let offsets = [0, 1, step, step + 1, 2 * step, 2 * step + 1, 3 * step, 3 * step + 1];
            Self(T.avx512f._mm512_add_epi32(Self::splat(first).0, cast(offsets)))
        };
        multiply(self, factor: u32) -> (Self, Self) = {
            let product = T.avx512f._mm512_mul_epu32(self.0, Self::splat(factor).0);
            (Self(T.avx512f._mm512_srli_epi64::<32>(product)), Self(product))
        };
        xor(self, other: Self) -> Self = Self(T.avx512f._mm512_xor_si512(self.0, other.0));
    }
}

impl Wide {
    methods! {
        shift_right(self, bits: u32) -> Self = Self(T.avx512f._mm512_srlv_epi32(self.0, Self::splat(bits).0));
    }
}
