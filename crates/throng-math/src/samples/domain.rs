//! Integrals over a box, whose sides may be infinite, as means over the unit cube.

use std::ops::Range;

use super::Grid;
use crate::real::{Real, Sink};
use crate::rows::{Kernel, Row};

/// A function of a point in `D` dimensions, to integrate over a box.
pub trait Function<const D: usize>: Sync {
    /// The value at `point`. The advice of [`Integrand::eval`](super::Integrand::eval) holds here too.
    fn eval<R: Real>(&self, point: [R; D]) -> R;
}

/// How the unit interval is laid over one side of a box.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Axis {
    /// Where rounding could put a point on an end, at which an integrand may be infinite, it is kept `within` these.
    Finite {
        start: f64,
        length: f64,
        within: Option<[f64; 2]>,
    },
    /// From `end` to infinity in this `direction`, which is 1 or −1; at least as far as `nearest`.
    Half {
        end: f64,
        direction: f64,
        nearest: f64,
    },
    Whole,
}

impl Axis {
    /// The axis of `bounds` in f64 if `double`, unless they are NaN or in the wrong order.
    pub fn new(bounds: &Range<f64>, double: bool) -> Option<Self> {
        let &Range { start, end } = bounds;
        let above = |x: f64| if double { x.next_up() } else { (x as f32).next_up().into() };
        Some(match (start.is_finite(), end.is_finite()) {
            (true, true) if start <= end => {
                let (length, least, most) =
                    (end - start, above(start).min(end), (-above(-end)).max(start));
                // From 0, the nearest points stay apart from the ends.
                let is_exact = start == 0.0 && (1e-10..1e10).contains(&length);
                Self::Finite { start, length, within: (!is_exact).then_some([least, most]) }
            }
            (true, false) if start < end => {
                Self::Half { end: start, direction: 1.0, nearest: above(start) }
            }
            (false, true) if start < end => {
                Self::Half { end, direction: -1.0, nearest: -above(-end) }
            }
            (false, false) if start < end => Self::Whole,
            _ => return None,
        })
    }

    /// The coordinate at `u`. Along an infinite axis this also sets the `stretch` there.
    #[inline(always)]
    fn at<R: Real>(self, u: R, stretch: &mut R) -> R {
        let (half, one) = (R::literal(0.5), R::literal(1.0));
        match self {
            Self::Finite { length, within: None, .. } => u * length,
            Self::Finite { start, length, within: Some([least, most]) } => {
                u.mul_add(length, start).clamp_min(least).clamp_max(most)
            }
            Self::Half { end, direction, nearest } => {
                let scale = (one - u).recip();
                let x = (u * scale).mul_add(direction, end);
                *stretch = scale.square();
                if direction > 0.0 { x.clamp_min(nearest) } else { x.clamp_max(nearest) }
            }
            Self::Whole => {
                let product = u * (one - u);
                let scale = product.recip();
                *stretch = (half - product) * scale.square();
                (u - half) * scale
            }
        }
    }
}

/// How points of the unit cube are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mapping {
    /// Evenly.
    Even,
    /// By a [`Grid`], whose tables the formula is given.
    Adapted,
    /// The same, and the value is followed by the bin along each axis.
    Learning,
}

/// A box to integrate over.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Domain<const D: usize> {
    pub axes: [Axis; D],
    pub mapping: Mapping,
    /// Whether the numbers are f64.
    pub double: bool,
}

impl<const D: usize> Domain<D> {
    /// What the mean of the samples is to be multiplied by.
    pub fn factor(&self) -> f64 {
        self.axes
            .iter()
            .map(|axis| if let Axis::Finite { length, .. } = axis { *length } else { 1.0 })
            .product()
    }

    /// The sides, if a point is only the uniform numbers times these.
    #[inline(always)]
    fn plain_lengths(&self) -> Option<[f64; D]> {
        let mut lengths = [0.0; D];
        for (side, axis) in lengths.iter_mut().zip(&self.axes) {
            let Axis::Finite { length, within: None, .. } = *axis else { return None };
            *side = length;
        }
        (self.mapping == Mapping::Even).then_some(lengths)
    }

    /// Draws a point, and hands `sink` its sample of `function`.
    #[inline(always)]
    pub fn sample<R: Real>(
        &self,
        row: &mut impl Row<R>,
        sink: &mut impl Sink<R>,
        function: impl FnOnce([R; D]) -> R,
    ) {
        let (zero, mut weight) = (R::literal(0.0), R::literal(1.0));
        // What only some runs need is `None` in the others, which then spend no stores on it.
        let (mut point, mut bins, mut stretches) = (row.open_point::<D>(), None, None);
        if let Some(lengths) = self.plain_lengths() {
            for (coordinate, length) in point.iter_mut().zip(&lengths) {
                *coordinate *= *length;
            }
        } else {
            // This loop is not unrolled, and so needs its array in memory. The other's need not be.
            let mut moved = point;
            for (axis, u) in moved.iter_mut().enumerate() {
                let mut stretch = zero;
                if self.mapping != Mapping::Even {
                    let bin;
                    (*u, stretch, bin) = Grid::map(row, axis, *u, self.double);
                    weight *= stretch;
                    if self.mapping == Mapping::Learning {
                        bins.get_or_insert([zero; D])[axis] = bin;
                    }
                }
                *u = self.axes[axis].at(*u, &mut stretch);
                if !matches!(self.axes[axis], Axis::Finite { .. }) {
                    stretches.get_or_insert([R::literal(1.0); D])[axis] = stretch;
                }
            }
            point = moved;
        }
        let mut value = function(point);
        if self.mapping != Mapping::Even {
            value *= weight;
        }
        // One by one, because their product may overflow where the value is 0.
        if let Some(stretches) = &stretches {
            for stretch in stretches {
                value *= *stretch;
            }
        }
        sink.put(value);
        if let Some(bins) = &bins {
            for bin in bins {
                sink.put(*bin);
            }
        }
    }
}

/// A [`Function`] over a box, as a formula of rows without columns.
pub struct InDomain<'a, F, const D: usize>(pub &'a F, pub Domain<D>);

impl<F: Function<D>, const D: usize> Kernel for InDomain<'_, F, D> {
    const DRAWS_EARLY: bool = true;

    #[inline(always)]
    fn eval<R: Real>(&self, row: &mut impl Row<R>, sink: &mut impl Sink<R>) {
        self.1.sample(
            row,
            sink,
            #[inline(always)]
            |point| self.0.eval(point),
        );
    }
}
