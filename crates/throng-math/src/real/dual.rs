//! Forward-mode derivatives over any `Real`.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Real;
use super::sealed::Sealed;
use crate::program::{Traced, TracedMask};

/// A number with its derivative by one variable.
///
/// ```
/// # use throng_math::real::{Dual, Real};
/// let cube = Dual::variable(2.0).powi(3);
/// assert_eq!((cube.value(), cube.derivative()), (8.0, 12.0));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Dual<R> {
    value: R,
    /// `None` is an exact zero: it costs nothing, and cannot turn into `0 * inf`.
    slope: Option<R>,
    /// Whether the slope can overflow where the formula's result does not. Like the presence of a
    /// slope it is known once the formula is inlined, so plain formulas pay for no guard.
    steep: bool,
}

impl<R: Real> Dual<R> {
    /// The variable to differentiate by.
    #[inline(always)]
    pub fn variable(value: R) -> Self {
        Self { value, slope: Some(R::literal(1.0)), steep: false }
    }

    /// A number that does not depend on the variable.
    #[inline(always)]
    pub fn fixed(value: R) -> Self {
        Self { value, slope: None, steep: false }
    }

    /// The number itself.
    #[inline(always)]
    pub fn value(self) -> R {
        self.value
    }

    /// Its derivative.
    #[inline(always)]
    pub fn derivative(self) -> R {
        match self.slope {
            Some(slope) => slope,
            None => R::literal(0.0),
        }
    }

    /// The chain rule, for a function with this `value` and `rate` of change at `self`.
    #[inline(always)]
    fn chain(self, value: R, rate: R) -> Self {
        Self { value, slope: self.times(rate), steep: self.steep }
    }

    /// The same for a function that both overflows and levels off to 0, such as `exp`.
    #[inline(always)]
    fn chain_steeply(self, value: R, rate: R) -> Self {
        Self { value, slope: self.levelled(rate).times(rate), steep: self.slope.is_some() }
    }

    /// Without a slope that has overflowed, where the `rate` that it is about to meet has vanished.
    /// This makes the slope of 1 / (1 + e^x) at large x 0, and not `0 * inf`.
    #[inline(always)]
    fn levelled(self, rate: R) -> Self {
        match self.slope {
            Some(slope) if self.steep => {
                let zero = R::literal(0.0);
                let flat = rate.equal(zero) & !slope.abs().lower(f64::INFINITY);
                Self { slope: Some(R::select(flat, zero, slope)), ..self }
            }
            _ => self,
        }
    }

    // Closures are avoided throughout: one that is not inlined loses the vector instructions.
    #[inline(always)]
    fn times(self, rate: R) -> Option<R> {
        Some(self.slope? * rate)
    }
}

#[inline(always)]
fn sum<R: Real>(a: Option<R>, b: Option<R>) -> Option<R> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + b),
        (only, None) | (None, only) => only,
    }
}

impl<R: Real> Add for Dual<R> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let slope = sum(self.slope, other.slope);
        Self { value: self.value + other.value, slope, steep: self.steep | other.steep }
    }
}

impl<R: Real> Sub for Dual<R> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let slope = sum(self.slope, (-other).slope);
        Self { value: self.value - other.value, slope, steep: self.steep | other.steep }
    }
}

impl<R: Real> Mul for Dual<R> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let slope = sum(self.times(other.value), other.times(self.value));
        let steep = self.steep | other.steep | (self.slope.is_some() & other.slope.is_some());
        Self { value: self.value * other.value, slope, steep }
    }
}

impl<R: Real> Div for Dual<R> {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let value = self.value / other.value;
        let other = if other.steep { other.levelled(value / other.value) } else { other };
        let steep = self.steep | other.slope.is_some();
        match sum(self.slope, other.times(-value)) {
            Some(slope) => Self { value, slope: Some(slope / other.value), steep },
            None => Self::fixed(value),
        }
    }
}

impl<R: Real> Neg for Dual<R> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        match self.slope {
            Some(slope) => Self { value: -self.value, slope: Some(-slope), ..self },
            None => Self::fixed(-self.value),
        }
    }
}

super::mixed_operators!([R: Real] Dual<R>);

impl<R: Real> Sealed for Dual<R> {}

impl<R: Real> Real for Dual<R> {
    type Mask = R::Mask;
    const RECORDS: bool = R::RECORDS;

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::fixed(R::constant(value))
    }

    #[inline(always)]
    fn literal(value: f64) -> Self {
        Self::fixed(R::literal(value))
    }

    #[inline(always)]
    fn select(mask: R::Mask, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        let (a, b) = (then.into(), otherwise.into());
        let value = R::select(mask, a.value, b.value);
        if a.slope.is_none() && b.slope.is_none() {
            return Self::fixed(value);
        }
        let slope = Some(R::select(mask, a.derivative(), b.derivative()));
        Self { value, slope, steep: a.steep | b.steep }
    }

    #[inline(always)]
    fn lower(self, other: impl Into<Self>) -> R::Mask {
        self.value.lower(other.into().value)
    }

    #[inline(always)]
    fn lower_equal(self, other: impl Into<Self>) -> R::Mask {
        self.value.lower_equal(other.into().value)
    }

    #[inline(always)]
    fn equal(self, other: impl Into<Self>) -> R::Mask {
        self.value.equal(other.into().value)
    }

    #[inline(always)]
    fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
        let (factor, addend) = (factor.into(), addend.into());
        let value = self.value.mul_add(factor.value, addend.value);
        Self { value, ..self * factor + addend }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        let zero = R::literal(0.0);
        let otherwise = R::select(self.value.lower(zero), R::literal(-1.0), zero);
        self.chain(
            self.value.abs(),
            R::select(self.value.greater(zero), R::literal(1.0), otherwise),
        )
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self::fixed(self.value.floor())
    }

    #[inline(always)]
    fn round_ties_even(self) -> Self {
        Self::fixed(self.value.round_ties_even())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        let (root, zero) = (self.value.sqrt(), R::literal(0.0));
        self.chain(root, R::select(root.equal(zero), zero, R::literal(0.5) / root))
    }

    #[inline(always)]
    fn rsqrt(self) -> Self {
        self.chain_steeply(self.value.rsqrt(), self.value.rsqrt_cubed() * R::literal(-0.5))
    }

    #[inline(always)]
    fn rsqrt_cubed(self) -> Self {
        let value = self.value.rsqrt_cubed();
        self.chain_steeply(value, value * R::literal(-1.5) / self.value)
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let value = self.value.exp();
        self.chain_steeply(value, value)
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Self { steep: self.slope.is_some(), ..self.chain(self.value.ln(), self.value.recip()) }
    }

    #[inline(always)]
    fn sin(self) -> Self {
        self.chain(self.value.sin(), self.value.cos())
    }

    #[inline(always)]
    fn cos(self) -> Self {
        self.chain(self.value.cos(), -self.value.sin())
    }

    #[inline(always)]
    fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent = exponent.into();
        let (x, y, zero) = (self.value, exponent.value, R::literal(0.0));
        let value = x.powf(y);
        // As with the square root, an infinite rate at 0 is taken to be 0.
        let flat = x.equal(zero) & y.lower(R::literal(1.0));
        let by_base = R::select(flat, zero, y * x.powf(y - R::literal(1.0)));
        let by_exponent = R::select(x.equal(zero) | value.equal(zero), zero, value * x.ln());
        Self {
            value,
            ..self.chain_steeply(value, by_base) + exponent.chain_steeply(value, by_exponent)
        }
    }

    methods! {
        tan(self) -> Self = {
            let value = self.value.tan();
            self.chain(value, value.mul_add(value, R::literal(1.0)))
        };
        asin(self) -> Self = self.chain(self.value.asin(), arcsine_rate(self.value));
        acos(self) -> Self = self.chain(self.value.acos(), -arcsine_rate(self.value));
        atan(self) -> Self =
            self.chain_steeply(self.value.atan(), self.value.mul_add(self.value, R::literal(1.0)).recip());
        // 1 − tanh² would lose all its digits in the tails.
        tanh(self) -> Self = {
            let decay = (self.value.abs() * R::literal(-2.0)).exp();
            self.chain_steeply(self.value.tanh(), decay * R::literal(4.0) / (decay + R::literal(1.0)).square())
        };
        erf(self) -> Self = self.chain_steeply(self.value.erf(), bell(self.value));
        erfc(self) -> Self = self.chain_steeply(self.value.erfc(), -bell(self.value));
        ln_1p(self) -> Self = Self {
            steep: self.slope.is_some(),
            ..self.chain(self.value.ln_1p(), (self.value + R::literal(1.0)).recip())
        };
        exp_m1(self) -> Self = self.chain_steeply(self.value.exp_m1(), self.value.exp());
        cbrt(self) -> Self = {
            let root = self.value.cbrt();
            self.chain(root, share(R::literal(1.0 / 3.0), root.square()))
        };
        atan2(self, x: impl Into<Self>) -> Self = {
            let x = x.into();
            let length = self.value.hypot(x.value);
            let (by_y, by_x) = (share(share(x.value, length), length), share(share(-self.value, length), length));
            let value = self.value.atan2(x.value);
            Self { value, ..self.chain_steeply(value, by_y) + x.chain_steeply(value, by_x) }
        };
        hypot(self, other: impl Into<Self>) -> Self = {
            let other = other.into();
            let value = self.value.hypot(other.value);
            Self { value, ..self.chain(value, share(self.value, value)) + other.chain(value, share(other.value, value)) }
        };
        holds_anywhere(mask: R::Mask) -> bool = R::holds_anywhere(mask);
        // Any round may give it a slope, and a steep one.
        as_state(number: Self) -> Self =
            Self { value: R::as_state(number.value), slope: Some(R::as_state(number.derivative())), steep: true };
    }

    fn visit_traced(number: &mut Self, visit: &mut dyn FnMut(&mut Traced)) {
        for part in std::iter::once(&mut number.value).chain(&mut number.slope) {
            R::visit_traced(part, visit);
        }
    }

    fn traced_mask(mask: R::Mask) -> Option<TracedMask> {
        R::traced_mask(mask)
    }
}

/// `part / whole`, or 0 where `whole` is: at a cusp, as with the square root.
#[inline(always)]
fn share<R: Real>(part: R, whole: R) -> R {
    let zero = R::literal(0.0);
    R::select(whole.equal(zero), zero, part / whole)
}

#[inline(always)]
fn arcsine_rate<R: Real>(x: R) -> R {
    let one = R::literal(1.0);
    ((one - x) * (one + x)).sqrt().recip()
}

/// The derivative of the error function.
#[inline(always)]
fn bell<R: Real>(x: R) -> R {
    (-x.square()).exp() * R::literal(std::f64::consts::FRAC_2_SQRT_PI)
}
