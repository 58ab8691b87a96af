//! Vectors of a dimension known at compile time, and a pair of plain numbers for unit tests.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Pair, Vector};
use crate::real::{Output, Real, Sink, sealed::Sealed};

/// A vector of `D` components.
#[derive(Clone, Copy, Debug)]
pub struct Fixed<R, const D: usize>(pub(crate) [R; D]);

/// The vector whose component `axis` is `value`, made without a closure.
macro_rules! vector {
    ($axis:ident => $value:expr) => {{
        let mut components = [$crate::real::Real::literal(0.0); D];
        #[allow(clippy::needless_range_loop)]
        for $axis in 0..D {
            components[$axis] = $value;
        }
        $crate::pairs::fixed::Fixed(components)
    }};
}
pub(super) use vector;

macro_rules! operators {
    ($($op:ident $method:ident $other:ty, $part:expr;)*) => {
        $(impl<R: Real, const D: usize> $op<$other> for Fixed<R, D> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: $other) -> Self {
                let other: Self = $part(other);
                vector!(axis => self.0[axis].$method(other.0[axis]))
            }
        })*
    };
}
operators! {
    Add add Fixed<R, D>, std::convert::identity;
    Sub sub Fixed<R, D>, std::convert::identity;
    Mul mul R, Self::splat;
    Div div R, Self::splat;
}

impl<R: Real, const D: usize> Fixed<R, D> {
    #[inline(always)]
    fn splat(value: R) -> Self {
        Self([value; D])
    }
}

impl<R: Real, const D: usize> Neg for Fixed<R, D> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        vector!(axis => -self.0[axis])
    }
}

impl<R, const D: usize> Sealed for Fixed<R, D> {}

impl<R: Real, const D: usize> Output<R> for Fixed<R, D> {
    #[inline(always)]
    fn drain(self, sink: &mut impl Sink<R>) {
        self.0.drain(sink);
    }
}

impl<R: Real, const D: usize> Vector<R> for Fixed<R, D> {
    #[inline(always)]
    fn dimension(self) -> usize {
        D
    }

    #[inline(always)]
    fn get(self, axis: usize) -> R {
        self.0[axis]
    }

    #[inline(always)]
    fn map(self, mut function: impl FnMut(R) -> R) -> Self {
        vector!(axis => function(self.0[axis]))
    }
}

/// Two rows of plain numbers, to call a [`Pairwise`](super::Pairwise) formula on in a unit test.
/// Reading a value that was not given panics.
#[derive(Clone, Debug)]
pub struct TestPair<const D: usize> {
    positions: [[f64; D]; 2],
    values: [Vec<f64>; 2],
}

impl<const D: usize> TestPair<D> {
    /// A target and a source at these positions.
    pub fn new(target: [f64; D], source: [f64; D]) -> Self {
        Self { positions: [target, source], values: Default::default() }
    }

    /// Gives the target and the source their values.
    #[must_use]
    pub fn with_values(self, target: &[f64], source: &[f64]) -> Self {
        Self { values: [target.to_vec(), source.to_vec()], ..self }
    }
}

impl<const D: usize> Sealed for TestPair<D> {}

impl<const D: usize> Pair<f64> for TestPair<D> {
    type Vector = Fixed<f64, D>;

    fn r2(&self) -> f64 {
        self.displacement().dot(self.displacement())
    }
    fn displacement(&self) -> Self::Vector {
        self.source_position() - self.target_position()
    }
    fn target_position(&self) -> Self::Vector {
        Fixed(self.positions[0])
    }
    fn source_position(&self) -> Self::Vector {
        Fixed(self.positions[1])
    }
    fn target_value(&self, column: usize) -> f64 {
        self.values[0][column]
    }
    fn source_value(&self, column: usize) -> f64 {
        self.values[1][column]
    }
    fn target_vector(&self, column: usize) -> Self::Vector {
        vector!(axis => self.target_value(column + axis))
    }
    fn source_vector(&self, column: usize) -> Self::Vector {
        vector!(axis => self.source_value(column + axis))
    }
}
