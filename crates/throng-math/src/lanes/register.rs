//! What each instruction set provides.

use super::Element;

/// One SIMD register of floats. The methods mean what they mean in `Real`.
#[allow(missing_docs)]
pub trait Register: Copy + Send + Sync + 'static {
    type Element: Element;
    type Mask: Copy;
    /// As many 32-bit words as there are floats.
    type Words: Words;

    const LANES: usize;
    /// How many terms of a series take [`rsqrt_estimate`](Self::rsqrt_estimate) to full precision.
    /// With 0, a root and a division are faster than any estimate.
    const CORRECTIONS: usize;

    /// Runs `work`, which must be inlined, with this instruction set enabled.
    fn vectorize<T>(work: impl FnOnce() -> T) -> T;

    fn splat(value: Self::Element) -> Self;
    fn load(values: &[Self::Element]) -> Self;
    fn store(self, values: &mut [Self::Element]);
    /// The sum of the lanes, in a fixed order.
    fn total(self) -> Self::Element;
    /// Each word, after a logical shift to the right, as a signed integer.
    fn from_words(words: Self::Words, shift: u32) -> Self;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn neg(self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn round(self) -> Self;
    /// `self` if it is below `other`, else `other`; so `other` if `self` is NaN.
    fn min(self, other: Self) -> Self;
    fn rsqrt_estimate(self) -> Self;
    /// Where the estimate has a narrow range: those of two registers, and whether all lanes are in it.
    #[inline(always)]
    fn narrow_estimates(self, _other: Self) -> Option<([Self; 2], bool)> {
        None
    }
    /// `self` brought between `least` and `most`, or NaN if it is NaN.
    fn clamp(self, least: Self, most: Self) -> Self;
    /// The power of two, or 0, whose exponent field is the lowest bits of `self`.
    fn low_bits_as_exponent(self) -> Self;
    /// See `Exponent::split`.
    fn split(self) -> (Self, Self);

    fn lower(self, other: Self) -> Self::Mask;
    fn lower_equal(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    fn and(a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn or(a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn not(mask: Self::Mask) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;
    /// A bit for each lane, the first lane's lowest.
    #[inline(always)]
    fn bits(mask: Self::Mask) -> u32 {
        let powers: [_; 16] = std::array::from_fn(|lane| Element::narrow((1 << lane).into()));
        let zero = Self::splat(Self::Element::default());
        Self::select(mask, Self::load(&powers), zero).total().into() as u32
    }
    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self;
}

/// 32-bit words, each in the low half of a 64-bit lane, which is how processors multiply them.
/// The high halves may hold anything.
pub trait Words: Copy {
    /// The same word in every lane.
    fn splat(word: u32) -> Self;
    /// `first` and `first + 1`, then the same plus `step`, and so on, wrapping.
    fn sequence(first: u32, step: u32) -> Self;
    /// The high and the low word of each product.
    fn multiply(self, factor: u32) -> (Self, Self);
    /// Bitwise exclusive or.
    fn xor(self, other: Self) -> Self;
}

/// Two lanes of one and two of the other in turn, so that one quick shuffle merges them.
impl<W: Words> Words for [W; 2] {
    methods! {
        splat(word: u32) -> Self = [W::splat(word); 2];
        sequence(first: u32, step: u32) -> Self =
            [W::sequence(first, 2 * step), W::sequence(first.wrapping_add(step), 2 * step)];
        multiply(self, factor: u32) -> (Self, Self) = {
            let (even, odd) = (self[0].multiply(factor), self[1].multiply(factor));
            ([even.0, odd.0], [even.1, odd.1])
        };
        xor(self, other: Self) -> Self = [self[0].xor(other[0]), self[1].xor(other[1])];

    }
}

/// The methods that move a register to and from memory.
macro_rules! memory {
    ($float:ty, $lanes:literal) => {
        type Element = $float;
        const LANES: usize = $lanes;

        methods! {
            splat(value: $float) -> Self = Self(pulp::cast([value; $lanes]));
            load(values: &[$float]) -> Self =
                Self(pulp::cast(*values.first_chunk::<$lanes>().expect("a whole register")));
            store(self, values: &mut [$float]) -> () =
                *values.first_chunk_mut::<$lanes>().expect("a whole register") = pulp::cast(self.0);
        }
    };
}
pub(super) use memory;
