//! Boxes around points.

/// A position. Axes that it lacks hold 0.
pub(super) type Point = [f64; 3];

/// The smallest box around some points.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub low: Point,
    pub high: Point,
}

// No number here is NaN, and these compile to one instruction, which `f64::max` does not.
#[inline(always)]
fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

impl Bounds {
    pub(super) const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    #[inline]
    pub(super) fn of(point: Point) -> Self {
        Self { low: point, high: point }
    }

    #[inline]
    pub(super) fn around(points: impl Iterator<Item = Point>) -> Self {
        points.map(Self::of).fold(Self::EMPTY, Self::join)
    }

    #[inline]
    pub(super) fn join(self, other: Self) -> Self {
        Self {
            low: std::array::from_fn(|axis| min(self.low[axis], other.low[axis])),
            high: std::array::from_fn(|axis| max(self.high[axis], other.high[axis])),
        }
    }

    /// The longest axis and half its length, which cannot overflow.
    pub(super) fn longest(&self) -> (usize, f64) {
        let halves = (0..3).map(|axis| (axis, 0.5 * self.high[axis] - 0.5 * self.low[axis]));
        halves.fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
    }

    /// The squared distance to `point`, in open space.
    #[inline]
    pub(super) fn distance2(&self, point: Point) -> f64 {
        let gap = |axis: usize| {
            max(max(self.low[axis] - point[axis], point[axis] - self.high[axis]), 0.0)
        };
        gap(0).powi(2) + gap(1).powi(2) + gap(2).powi(2)
    }

    /// The least squared distance to `other`, when both lie in a periodic box with these `sides`.
    #[inline]
    pub(super) fn gap2(&self, other: &Self, sides: [f64; 3]) -> f64 {
        let gap = |axis: usize| {
            let [low, high] = [other.low[axis], other.high[axis]];
            let between = max(low - self.high[axis], self.low[axis] - high);
            let around = sides[axis] - max(high, self.high[axis]) + min(low, self.low[axis]);
            max(min(between, around), 0.0)
        };
        gap(0).powi(2) + gap(1).powi(2) + gap(2).powi(2)
    }
}
