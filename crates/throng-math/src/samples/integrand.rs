//! The traits that integrands are written with.

use crate::real::{Output, Real, Sink, sealed::Sealed};
use crate::rows::{Kernel, Row};

/// A random quantity, or several, whose mean is wanted.
///
/// ```
/// # use throng_math::{real::{Output, Real}, samples::{Draws, Integrand}};
/// /// Four if a point in the unit square lies in the unit circle, so the mean is π.
/// struct QuarterCircle;
///
/// impl Integrand for QuarterCircle {
///     #[inline]
///     fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
///         let (x, y) = (draws.uniform(), draws.uniform());
///         R::select((x * x + y * y).lower_equal(1.0), 4.0, 0.0)
///     }
/// }
/// ```
pub trait Integrand: Sync {
    /// One sample. It must depend on nothing but `self` and the draws.
    ///
    /// Mark this and its helpers `#[inline(always)]`. Code that is not inlined is interpreted on the
    /// CPU, with the same results, a few times slower.
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R>;
}

/// The random numbers of one sample. Each call gives the next, independent of all others.
pub trait Draws<R: Real>: Sealed + Sized {
    /// Uniform in [0, 1): a multiple of 2⁻²⁴ in f32, and of 2⁻⁵³ in f64.
    fn uniform(&mut self) -> R;

    /// As [`uniform`](Self::uniform), but never 0, so that its logarithm and its reciprocal are
    /// finite: a 0 becomes 2⁻²⁵ in f32, and 2⁻⁵⁴ in f64.
    fn uniform_open(&mut self) -> R;

    /// The next `D` of [`uniform_open`](Self::uniform_open).
    #[doc(hidden)]
    #[inline(always)]
    fn open_point<const D: usize>(&mut self) -> [R; D] {
        super::draws::one_by_one(self)
    }

    /// Standard normal. It reaches 6.3 standard deviations in f32, and 9.1 in f64.
    fn normal(&mut self) -> R;

    /// As [`Real::repeat`], for a `body` that is handed the draws in place of the round's index.
    #[inline(always)]
    fn repeat<const N: usize>(
        &mut self,
        count: u32,
        state: [R; N],
        body: impl Fn(&mut Self, [R; N]) -> [R; N],
    ) -> [R; N] {
        R::repeat(
            count,
            state,
            #[inline(always)]
            |_, state| body(self, state),
        )
    }
}

/// An [`Integrand`] as a formula of rows without columns.
pub struct OfDraws<'a, I>(pub &'a I);

impl<I: Integrand> Kernel for OfDraws<'_, I> {
    const DRAWS_EARLY: bool = true;

    #[inline(always)]
    fn eval<R: Real>(&self, row: &mut impl Row<R>, sink: &mut impl Sink<R>) {
        self.0.eval(row).drain(sink);
    }
}

/// One standard normal number.
pub struct Normal;

impl Integrand for Normal {
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        draws.normal()
    }
}
