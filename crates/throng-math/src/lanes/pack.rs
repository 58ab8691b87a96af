//! Several registers as one `Real`, so that independent work hides each instruction's latency.

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::{Element, Register, Words};
use crate::real::elementary::{self, Exponent};
use crate::real::{Real, sealed::Sealed, special};

/// The series of (1 + e)^(-1/2) and (1 + e)^(-3/2). The fifth power is folded into the lower ones by
/// Chebyshev's economisation, which leaves under 0.2 epsilons of f64 for a 12-bit estimate.
const ROOT_SERIES: [[f64; 5]; 2] = [
    [1.0, -0.499_999_999_999_977_8, 0.375, -0.312_500_165_348_921_17, 0.273_437_5],
    [1.0, -1.499_999_999_999_755_5, 1.875, -2.187_501_818_838_132_6, 2.460_937_5],
];

/// `U` registers.
///
/// `Tag` makes the type differ from loop to loop. Each loop then gets its own copy of a formula,
/// with one caller, and LLVM inlines such a function almost whatever its size.
pub struct Pack<S, const U: usize, Tag = ()>(pub [S; U], PhantomData<fn() -> Tag>);

/// The masks of a [`Pack`].
#[derive(Clone, Copy)]
pub struct Masks<S: Register, const U: usize>([S::Mask; U]);

impl<S: Copy, const U: usize, Tag> Copy for Pack<S, U, Tag> {}

impl<S: Copy, const U: usize, Tag> Clone for Pack<S, U, Tag> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

/// An array of `U` values. `array::from_fn` would take a closure, which may not be inlined.
macro_rules! each {
    ($u:ident => $value:expr) => {{
        let mut $u = 0;
        let mut values = [$value; U];
        while $u + 1 < U {
            $u += 1;
            values[$u] = $value;
        }
        values
    }};
}

impl<S: Register, const U: usize, Tag> Pack<S, U, Tag> {
    /// The number of lanes in all.
    pub const WIDTH: usize = U * S::LANES;
    const DOUBLE: bool = S::Element::DOUBLE;

    /// These registers.
    #[inline(always)]
    pub fn new(registers: [S; U]) -> Self {
        Self(registers, PhantomData)
    }

    /// The same value in every lane.
    #[inline(always)]
    pub fn splat(value: S::Element) -> Self {
        Self::new([S::splat(value); U])
    }

    /// The first `WIDTH` of `values`.
    #[inline(always)]
    pub fn load(values: &[S::Element]) -> Self {
        let values = &values[..Self::WIDTH];
        Self::new(each!(u => S::load(&values[u * S::LANES..])))
    }

    /// Overwrites the first `WIDTH` of `values`.
    #[inline(always)]
    pub fn store(self, values: &mut [S::Element]) {
        let values = &mut values[..Self::WIDTH];
        for u in 0..U {
            self.0[u].store(&mut values[u * S::LANES..]);
        }
    }

    /// 0, 1, 2, and so on.
    #[inline(always)]
    pub fn lane_numbers() -> Self {
        Self::new(each!(u => S::from_words(S::Words::sequence((u * S::LANES) as u32, 2), 0)))
    }

    /// Whether `mask` holds in any lane.
    #[inline(always)]
    pub fn any(mask: Masks<S, U>) -> bool {
        let mut all = mask.0[0];
        for u in 1..U {
            all = S::or(all, mask.0[u]);
        }
        S::any(all)
    }

    /// Stores in `places` the whole part of each lane, brought into a list of this `length`. NaN gives 0.
    #[inline(always)]
    pub fn places(self, length: usize, places: &mut [u32; 64]) {
        // Added to this, a whole number is the lowest bits.
        let shift = if Self::DOUBLE { 1.0 / f64::EPSILON } else { 1.0 / f64::from(f32::EPSILON) };
        let inside = Self::select(self.greater(0.0), self.clamp_max((length - 1) as f64), 0.0);
        let mut lanes = [S::Element::default(); 64];
        (inside.floor() + shift).store(&mut lanes);
        for lane in 0..Self::WIDTH {
            places[lane] = lanes[lane].low_bits();
        }
    }

    /// The entries of `table`, which is not empty, at [`places`](Self::places).
    #[inline(always)]
    pub fn lookup(self, table: &[S::Element]) -> Self {
        let (mut places, mut values, last) =
            ([0; 64], [S::Element::default(); 64], table.len() - 1);
        self.places(table.len(), &mut places);
        // A loop over a table reads one entry for all lanes.
        if !Self::any(!self.floor().equal(f64::from(places[0]))) {
            return Self::splat(table[places[0] as usize]);
        }
        // Reading the places back from memory is quicker than picking them out of registers.
        let places = std::hint::black_box(&places);
        for lane in 0..Self::WIDTH {
            values[lane] = table[last.min(places[lane] as usize)];
        }
        Self::load(&values)
    }

    /// `self` to the power −1/2, or −3/2 if `CUBED`: the processor's estimate, times a series in the
    /// excess of its square.
    #[inline(always)]
    fn inverse_root<const CUBED: bool>(self) -> Self {
        if S::CORRECTIONS == 0 {
            return self.divided_root::<CUBED>();
        }
        let (mut y, mut narrow, mut in_range) = (self, false, true);
        for pair in 0..U.div_ceil(2) {
            let (a, b) = (2 * pair, if 2 * pair + 1 < U { 2 * pair + 1 } else { 2 * pair });
            [y.0[a], y.0[b]] = match self.0[a].narrow_estimates(self.0[b]) {
                Some((estimates, all)) => {
                    (narrow, in_range) = (true, in_range & all);
                    estimates
                }
                None => [self.0[a].rsqrt_estimate(), self.0[b].rsqrt_estimate()],
            };
        }
        let (power, excess) = match CUBED {
            true => (y * y * y, self.mul_add(y * y, -1.0)),
            false => (y, (self * y).mul_add(y, -1.0)),
        };
        let series = &ROOT_SERIES[usize::from(CUBED)][..=S::CORRECTIONS];
        if !narrow {
            // At 0 and infinity the excess is NaN, and any positive factor keeps the estimate right.
            let excess = Self::new(each!(u => excess.0[u].min(S::splat(Element::narrow(0.25)))));
            return power * elementary::polynomial(excess, series);
        }
        let value = power * elementary::polynomial(excess, series);
        if in_range {
            return value;
        }
        rarely();
        // A lane in range keeps its value, so that it does not depend on its neighbours.
        let estimated = self.greater_equal(f64::from(f32::MIN_POSITIVE))
            & self.lower(4.0 / f64::from(f32::MIN_POSITIVE));
        Self::select(estimated, value, self.divided_root::<CUBED>())
    }

    #[inline(always)]
    fn divided_root<const CUBED: bool>(self) -> Self {
        if CUBED { self * self.sqrt() } else { self.sqrt() }.recip()
    }

    #[inline(always)]
    fn sine(self, quarters: f64, exact: fn(f64) -> f64) -> Self {
        let value = elementary::sine(self, quarters, Self::DOUBLE);
        let large = self.abs().greater(elementary::sine_limit(Self::DOUBLE));
        if !Self::any(large) {
            return value;
        }
        let mut lanes = [S::Element::default(); 128];
        self.store(&mut lanes);
        apply(&mut lanes[..Self::WIDTH], exact);
        Self::select(large, Self::load(&lanes), value)
    }
}

/// Marks a branch as unlikely. As a real call it would make the loop around it spill its registers.
#[cold]
#[inline]
pub(crate) fn rarely() {}

#[cold]
#[inline(never)]
fn apply<E: Element>(values: &mut [E], function: fn(f64) -> f64) {
    for value in values {
        *value = E::narrow(function((*value).into()));
    }
}

macro_rules! operators {
    ($($op:ident $method:ident)*; $($logic:ident $logic_method:ident $register:ident)*) => {
        $(impl<S: Register, const U: usize, Tag> $op for Pack<S, U, Tag> {
            type Output = Self;
            methods! { $method(self, other: Self) -> Self = Self::new(each!(u => self.0[u].$method(other.0[u]))); }
        })*
        $(impl<S: Register, const U: usize> $logic for Masks<S, U> {
            type Output = Self;
            methods! { $logic_method(self, other: Self) -> Self = Self(each!(u => S::$register(self.0[u], other.0[u]))); }
        })*
    };
}
operators!(Add add Sub sub Mul mul Div div; BitAnd bitand and BitOr bitor or);
crate::real::mixed_operators!([S: Register, const U: usize, Tag] Pack<S, U, Tag>);

impl<S: Register, const U: usize, Tag> Neg for Pack<S, U, Tag> {
    type Output = Self;
    methods! { neg(self) -> Self = Self::new(each!(u => self.0[u].neg())); }
}

impl<S: Register, const U: usize> Not for Masks<S, U> {
    type Output = Self;
    methods! { not(self) -> Self = Self(each!(u => S::not(self.0[u]))); }
}

impl<S, const U: usize, Tag> Sealed for Pack<S, U, Tag> {}

macro_rules! comparisons {
    ($($name:ident)*) => {
        methods! {$(
            $name(self, other: impl Into<Self>) -> Masks<S, U> = {
                let other = other.into();
                Masks(each!(u => self.0[u].$name(other.0[u])))
            };
        )*}
    };
}

macro_rules! special {
    ($($name:ident)*) => {
        methods! { $($name(self) -> Self = special::$name(self, Self::DOUBLE);)* }
    };
}

impl<S: Register, const U: usize, Tag> Real for Pack<S, U, Tag> {
    type Mask = Masks<S, U>;

    comparisons!(lower lower_equal equal);
    methods! {
        constant(value: f64) -> Self = Self::splat(Element::narrow(value));
        select(mask: Masks<S, U>, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self = {
            let (then, otherwise) = (then.into(), otherwise.into());
            Self::new(each!(u => S::select(mask.0[u], then.0[u], otherwise.0[u])))
        };
        mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self = {
            let (factor, addend) = (factor.into(), addend.into());
            Self::new(each!(u => self.0[u].mul_add(factor.0[u], addend.0[u])))
        };
        abs(self) -> Self = Self::new(each!(u => self.0[u].abs()));
        floor(self) -> Self = Self::new(each!(u => self.0[u].floor()));
        round_ties_even(self) -> Self = Self::new(each!(u => self.0[u].round()));
        sqrt(self) -> Self = Self::new(each!(u => self.0[u].sqrt()));
        rsqrt(self) -> Self = self.inverse_root::<false>();
        rsqrt_cubed(self) -> Self = self.inverse_root::<true>();
        // Loops over `exp` wait on its chain of instructions, so this is the shortest one. Adding
        // `shift` rounds n into the lowest bits, as the exponent field of 2^(n - 1), which is 0 at `least`.
        exp(self) -> Self = {
            let (least, most, shift) =
                if Self::DOUBLE { (-708.5, 710.0, 1.5 / f64::EPSILON + 1022.0) } else { (-87.5, 89.0, 1.5 / f64::from(f32::EPSILON) + 126.0) };
            let (least, most) = (S::splat(Element::narrow(least)), S::splat(Element::narrow(most)));
            let x = Self::new(each!(u => self.0[u].clamp(least, most)));
            let shifted = x.mul_add(std::f64::consts::LOG2_E, shift);
            let power = Self::new(each!(u => shifted.0[u].low_bits_as_exponent()));
            elementary::twice_exp_of_rest(x, shifted - shift, Self::DOUBLE) * power
        };
        ln(self) -> Self = elementary::ln(self, Self::DOUBLE);
        sin(self) -> Self = self.sine(0.0, f64::sin);
        cos(self) -> Self = self.sine(1.0, f64::cos);
        powf(self, exponent: impl Into<Self>) -> Self = elementary::powf(self, exponent.into());
        atan2(self, x: impl Into<Self>) -> Self = special::atan2(self, x.into(), Self::DOUBLE);
        hypot(self, other: impl Into<Self>) -> Self = special::hypot(self, other.into(), Self::DOUBLE);
        holds_anywhere(mask: Masks<S, U>) -> bool = Self::any(mask);
    }
    special!(tan tanh asin acos atan erf erfc ln_1p exp_m1 cbrt);
}

impl<S: Register, const U: usize, Tag> Exponent for Pack<S, U, Tag> {
    methods! {
        split(self) -> (Self, Self) =
            (Self::new(each!(u => self.0[u].split().0)), Self::new(each!(u => self.0[u].split().1)));
    }
}
