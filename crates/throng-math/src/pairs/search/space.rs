//! The space of a search, open or periodic, and the checks on its points.

use super::Search;
use crate::lanes::{Element, magnitude};

/// One axis of a periodic box, in the working precision.
#[derive(Clone, Copy)]
pub(super) struct Period<E> {
    /// The side and its reciprocal, as the direct loops have them: both 0 if the axis is open.
    pub side: E,
    pub inverse: E,
    /// The side, or infinity if the axis is open.
    pub around: E,
}

pub(super) struct Space<E> {
    pub dimension: usize,
    /// One for each axis, or none without a box.
    pub periods: Vec<Period<E>>,
}

impl<E: Element> Space<E> {
    /// The space of `search`, if no distance in it can be NaN.
    pub(super) fn new(search: &Search<'_, E>) -> Result<Self, String> {
        let (dimension, mut largest) = (search.dimension, 0.0_f64);
        let tables = search.positions.into_iter().zip(search.rows()).zip(["target", "source"]);
        for ((positions, rows), side) in tables {
            largest = largest.max(magnitude(search.isa, positions));
            if largest.is_infinite() {
                let at = positions.iter().take_while(|&&x| x.into().is_finite()).count();
                let (system, row) = (at / dimension / rows, at / dimension % rows);
                let of =
                    if search.systems > 1 { format!(" of system {system}") } else { String::new() };
                return Err(format!(
                    "the position of {side} {row}{of} is not finite; drop or replace that row"
                ));
            }
        }
        let fits = |value: f64| E::narrow(16.0 * value).into().is_finite();
        let period = |&side: &f64| {
            if !(fits(largest)
                && (side.is_infinite() || fits(side) && fits(largest.max(1.0) / side)))
            {
                return Err(format!(
                    "the nearest image overflows, with coordinates up to {largest:e} and a side of {side:e}; \
                     use other units, or an infinite side for an open axis"
                ));
            }
            let finite = if side.is_finite() { side } else { 0.0 };
            let [side, inverse, around] = [finite, side.recip(), side].map(E::narrow);
            Ok(Period { side, inverse, around })
        };
        let periods = search.sides.into_iter().flatten().map(period).collect::<Result<_, _>>()?;
        Ok(Self { dimension, periods })
    }

    #[inline(always)]
    pub(super) fn is_periodic(&self) -> bool {
        !self.periods.is_empty()
    }

    /// The image of the coordinate `x` in the box, as an interval that covers this point's share of
    /// the round-off in any displacement and in any bound. Along an open axis it is `x` itself: there
    /// a bound is rounded as a displacement is, and rounding keeps order.
    #[inline(always)]
    pub(super) fn interval(&self, axis: usize, x: E) -> [E; 2] {
        let side = self.periods.get(axis).map_or(0.0, |period| period.side.into());
        if side == 0.0 {
            return [x; 2];
        }
        let (x, epsilon) = (x.into(), if E::DOUBLE { f64::EPSILON } else { f32::EPSILON.into() });
        let image = if (0.0..side).contains(&x) { x } else { x.rem_euclid(side) };
        let slack = 4.0 * epsilon * (x.abs() + side);
        [E::narrow(image - slack), E::narrow(image + slack)]
    }
}

/// A row's index as a normal, finite float, so that lanes can hold and compare it. The order of
/// positive floats is that of their bits.
#[inline(always)]
pub(super) fn tag<E: Element>(row: u32) -> E {
    E::narrow(f32::from_bits(row + f32::MIN_POSITIVE.to_bits()).into())
}

/// The row of a [`tag`].
#[inline(always)]
pub(super) fn row_of<E: Element>(tag: E) -> u32 {
    (tag.into() as f32).to_bits() - f32::MIN_POSITIVE.to_bits()
}
