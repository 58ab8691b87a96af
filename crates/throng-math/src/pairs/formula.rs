//! The traits that users write formulas with, and the one form that the engine sees them in.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Declared, Scaling};
use crate::real::{Output, Real, Sink, sealed::Sealed};

/// A function of the squared distance between two points, with `P` parameters.
///
/// ```
/// # use throng_math::{pairs::Radial, real::Real};
/// #[derive(Clone)]
/// struct Cauchy;
///
/// impl Radial<1> for Cauchy {
///     #[inline]
///     fn eval<R: Real>(&self, r2: R, [gamma]: [R; 1]) -> R {
///         (r2 * gamma + 1.0).recip()
///     }
/// }
/// assert_eq!(Cauchy.eval(1.5, [2.0]), 0.25);
/// ```
pub trait Radial<const P: usize = 0>: Clone + Send + Sync + 'static {
    /// The value at squared distance `r2`. It must depend on nothing but `self` and the arguments.
    ///
    /// Mark this and its helpers `#[inline(always)]`. Code that is not inlined is interpreted on the CPU,
    /// with the same results, a few times slower.
    fn eval<R: Real>(&self, r2: R, parameters: [R; P]) -> R;

    /// The units of the result and the parameters. Declare them, and physical units work in f32
    /// in `sum`, `weighted_sum` and `displacement_sum`.
    fn scaling(&self) -> Option<Scaling<P>> {
        None
    }
}

/// A function of two whole rows, with `P` parameters and any number of outputs.
///
/// ```
/// # use throng_math::{pairs::{Pair, Pairwise, TestPair}, real::{Output, Real}};
/// /// The force on the target, when each row's first value is its charge.
/// #[derive(Clone)]
/// struct Coulomb;
///
/// impl Pairwise for Coulomb {
///     #[inline]
///     fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
///         let charges = pair.target_value(0) * pair.source_value(0);
///         -pair.displacement() * (charges * pair.r2().rsqrt_cubed())
///     }
/// }
/// let pair = TestPair::new([0.0, 0.0], [2.0, 0.0]).with_values(&[1.0], &[-2.0]);
/// assert_eq!(Coulomb.eval(&pair, []).into_vec(), [0.5, 0.0]);
/// ```
pub trait Pairwise<const P: usize = 0>: Clone + Send + Sync + 'static {
    /// The outputs for one pair. The advice of [`Radial::eval`] holds here too.
    fn eval<R: Real>(&self, pair: &impl Pair<R>, parameters: [R; P]) -> impl Output<R>;

    /// The units of the outputs, the parameters and the values; see [`Radial::scaling`].
    fn scaling(&self) -> Option<Scaling<P>> {
        None
    }
}

/// A target row and a source row. Reading a value that the rows lack makes the reduction fail.
pub trait Pair<R: Real>: Sealed {
    /// A vector with the dimension of the positions.
    type Vector: Vector<R>;

    /// The squared distance.
    fn r2(&self) -> R;
    /// From the target to the source; in a periodic box, to the source's nearest image.
    fn displacement(&self) -> Self::Vector;
    /// Where the target is.
    fn target_position(&self) -> Self::Vector;
    /// Where the source is.
    fn source_position(&self) -> Self::Vector;
    /// One of the target's values.
    fn target_value(&self, column: usize) -> R;
    /// One of the source's values.
    fn source_value(&self, column: usize) -> R;
    /// The target's values from `column` on, as a vector such as a velocity.
    fn target_vector(&self, column: usize) -> Self::Vector;
    /// The source's values from `column` on, as a vector.
    fn source_vector(&self, column: usize) -> Self::Vector;
}

/// A vector in a formula, of whatever dimension the positions have.
pub trait Vector<R: Real>:
    Sealed
    + Copy
    + Output<R>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<R, Output = Self>
    + Div<R, Output = Self>
{
    /// The number of components.
    fn dimension(self) -> usize;

    /// One component.
    fn get(self, axis: usize) -> R;

    /// The vector of `function` of each component.
    #[must_use]
    fn map(self, function: impl FnMut(R) -> R) -> Self;

    /// The scalar product.
    #[inline(always)]
    fn dot(self, other: Self) -> R {
        let mut total = self.get(0) * other.get(0);
        for axis in 1..self.dimension() {
            total = self.get(axis).mul_add(other.get(axis), total);
        }
        total
    }
}

/// A pair together with what only the engine reads.
pub trait PairInputs<R: Real>: Pair<R> {
    /// A parameter of the formula.
    fn parameter(&self, index: usize) -> R;
    /// The square of the cutoff.
    fn cutoff2(&self) -> R;
    /// An extra of the target.
    fn target_extra(&self, index: usize) -> R;
    /// An extra of the source.
    fn source_extra(&self, index: usize) -> R;
    /// The number of the source's extras.
    fn source_extras(&self) -> usize;
    /// Whether reactions are wanted.
    fn mutual(&self) -> bool;

    /// The first `P` parameters.
    #[inline(always)]
    fn parameters<const P: usize>(&self) -> [R; P] {
        let mut parameters = [R::literal(0.0); P];
        for (index, parameter) in parameters.iter_mut().enumerate() {
            *parameter = self.parameter(index);
        }
        parameters
    }
}

/// The displacement to the nearest image, along one axis of a periodic box.
#[inline(always)]
pub(crate) fn nearest_image<R: Real>(delta: R, side: R, inverse_side: R) -> R {
    (delta * inverse_side).round_ties_even().mul_add(-side, delta)
}

/// A formula of any kind, bound to a set of pairs. Only Throng implements it.
pub trait Formula: Sealed + Clone + Send + Sync + 'static {
    /// Whether it is a function of distance, with one output.
    #[doc(hidden)]
    const RADIAL: bool;
    /// Whether it can run on any `Real`, and not only on the tracer.
    #[doc(hidden)]
    const COMPILES: bool = true;

    /// Hands all outputs to `sink`.
    #[doc(hidden)]
    fn outputs<R: Real>(&self, rows: &impl PairInputs<R>, sink: &mut impl Sink<R>);

    /// The value and its derivative by r², if the formula is radial and compiles.
    #[doc(hidden)]
    fn with_slope<R: Real>(&self, _rows: &impl PairInputs<R>) -> Option<(R, R)> {
        None
    }

    #[doc(hidden)]
    fn declared(&self) -> Option<Declared>;

    /// The last output.
    #[doc(hidden)]
    #[inline(always)]
    fn value<R: Real>(&self, rows: &impl PairInputs<R>) -> R {
        let mut last = Last(R::literal(0.0));
        self.outputs(rows, &mut last);
        last.0
    }
}

/// The sink that keeps the last output.
pub(crate) struct Last<R>(pub R);

impl<R: Real> Sink<R> for Last<R> {
    #[inline(always)]
    fn put(&mut self, value: R) {
        self.0 = value;
    }

    #[inline(always)]
    fn put_product(&mut self, a: R, b: R) {
        self.0 = a * b;
    }
}

/// A [`Radial`] as a [`Formula`].
#[derive(Clone, Debug)]
pub struct OfDistance<F, const P: usize>(#[doc(hidden)] pub F);

impl<F, const P: usize> Sealed for OfDistance<F, P> {}

impl<F: Radial<P>, const P: usize> Formula for OfDistance<F, P> {
    const RADIAL: bool = true;

    #[inline(always)]
    fn outputs<R: Real>(&self, rows: &impl PairInputs<R>, sink: &mut impl Sink<R>) {
        sink.put(self.0.eval(rows.r2(), rows.parameters()));
    }

    #[inline(always)]
    fn with_slope<R: Real>(&self, rows: &impl PairInputs<R>) -> Option<(R, R)> {
        Some(super::kernels::value_and_slope(&self.0, rows.r2(), rows.parameters()))
    }

    fn declared(&self) -> Option<Declared> {
        self.0.scaling().map(Into::into)
    }
}

/// A [`Pairwise`] as a [`Formula`].
#[derive(Clone, Debug)]
pub struct OfPair<F, const P: usize>(#[doc(hidden)] pub F);

impl<F, const P: usize> Sealed for OfPair<F, P> {}

impl<F: Pairwise<P>, const P: usize> Formula for OfPair<F, P> {
    const RADIAL: bool = false;

    #[inline(always)]
    fn outputs<R: Real>(&self, rows: &impl PairInputs<R>, sink: &mut impl Sink<R>) {
        self.0.eval(rows, rows.parameters()).drain(sink);
    }

    fn declared(&self) -> Option<Declared> {
        self.0.scaling().map(Into::into)
    }
}

/// A formula without compiled loops.
#[derive(Clone, Debug)]
pub struct Interpreted<F>(pub F);

impl<F> Sealed for Interpreted<F> {}

impl<F: Formula> Formula for Interpreted<F> {
    const RADIAL: bool = F::RADIAL;
    const COMPILES: bool = false;

    fn outputs<R: Real>(&self, rows: &impl PairInputs<R>, sink: &mut impl Sink<R>) {
        self.0.outputs(rows, sink);
    }

    fn declared(&self) -> Option<Declared> {
        self.0.declared()
    }
}
