//! The traits that integrands are written with, and tracing one.

use crate::program::{Draw, Op, Tape, Trace, Traced, trace};
use crate::real::{Output, Real, elementary, sealed::Sealed};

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
    /// Mark this and its helpers `#[inline]`. Code that is not inlined is interpreted on the CPU,
    /// with the same results, a few times slower.
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R>;
}

/// The random numbers of one sample. Each call gives the next, independent of all others.
pub trait Draws<R: Real>: Sealed + Sized {
    /// Uniform in [0, 1): a multiple of 2⁻²⁴ in f32, and of 2⁻⁵³ in f64.
    fn uniform(&mut self) -> R;

    /// Standard normal. It reaches 6.3 standard deviations in f32, and 9.1 in f64.
    fn normal(&mut self) -> R;

    /// Applies `body` to `state`, `count` times.
    ///
    /// A `for` loop works too, but is unrolled into the kernel; this one stays a loop. `body` is
    /// recorded once, so whatever changes from round to round must be in `state`.
    #[inline(always)]
    fn repeat<const N: usize>(
        &mut self,
        count: u32,
        mut state: [R; N],
        body: impl Fn(&mut Self, [R; N]) -> [R; N],
    ) -> [R; N] {
        for _ in 0..count {
            state = body(self, state);
        }
        state
    }
}

/// The program of `integrand`, in f64 if `double`, or why there is none.
pub fn trace_integrand(integrand: &impl Integrand, double: bool) -> Result<Trace, String> {
    trace(|| integrand.eval(&mut Recording { double }).drain(&mut ()))
}

struct Recording {
    double: bool,
}

impl Sealed for Recording {}

impl Draws<Traced> for Recording {
    fn uniform(&mut self) -> Traced {
        Tape::with(|tape| tape.push(Op::Draw(Draw::Uniform)))
    }

    fn normal(&mut self) -> Traced {
        elementary::normal_from_tail(
            Tape::with(|tape| tape.push(Op::Draw(Draw::Tail))),
            self.double,
        )
    }

    fn repeat<const N: usize>(
        &mut self,
        count: u32,
        state: [Traced; N],
        body: impl Fn(&mut Self, [Traced; N]) -> [Traced; N],
    ) -> [Traced; N] {
        let carries = Tape::with(|tape| tape.begin_loop(count, &state));
        let state = std::array::from_fn(|index| carries[index]);
        let next = body(self, state);
        Tape::with(|tape| tape.end_loop(&state, &next));
        state
    }
}

/// One standard normal number.
pub struct Normal;

impl Integrand for Normal {
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        draws.normal()
    }
}

/// A function of a point drawn uniformly from a box, which is given as each axis's start and length.
pub struct InBox<'a, F, const D: usize>(pub &'a F, pub [[f64; 2]; D]);

/// A function of a point in `D` dimensions, to integrate over a box.
pub trait Function<const D: usize>: Sync {
    /// The value at `point`. The advice of [`Integrand::eval`] holds here too.
    fn eval<R: Real>(&self, point: [R; D]) -> R;
}

impl<F: Function<D>, const D: usize> Integrand for InBox<'_, F, D> {
    #[inline(always)]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let mut point = [R::literal(0.0); D];
        for (coordinate, [start, length]) in point.iter_mut().zip(&self.1) {
            *coordinate = draws.uniform().mul_add(*length, *start);
        }
        self.0.eval(point)
    }
}
