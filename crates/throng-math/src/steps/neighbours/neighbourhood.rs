//! How far lists of neighbours reach, and when they are stale.

use crate::real::Real;

/// The space and the cutoff that a run's lists of neighbours are made for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbourhood {
    /// The longest cutoff of any term.
    pub cutoff: f64,
    /// The sides of the box. They are infinite along open axes, and along those that the bodies lack.
    pub sides: [f64; 3],
}

impl Neighbourhood {
    /// The margin that lists have beyond the cutoff: a `share` of it, or less where this many
    /// `bodies` lie so densely that they cannot move far in a step.
    pub fn skin(&self, share: f64, bodies: usize, dimension: usize) -> f64 {
        let root = (dimension as f64).recip();
        let sides = self.sides[..dimension].iter().map(|side| side.powf(root));
        let spacing = sides.product::<f64>() / (bodies as f64).powf(root);
        share * self.cutoff.min(2.5 * spacing)
    }

    /// The distance within which a pair is listed. The loops decide in the working precision,
    /// whose `epsilon` this is, so a pair at the very edge must be there too.
    pub fn reach(&self, skin: f64, epsilon: f64) -> f64 {
        let longest = self.sides.into_iter().filter(|side| side.is_finite()).fold(0.0, f64::max);
        self.cutoff + skin + 16.0 * epsilon * (self.cutoff + longest)
    }

    /// Each side and its reciprocal, which are both 0 along an open axis.
    pub fn periods(&self) -> [[f64; 2]; 3] {
        self.sides.map(|side| if side.is_finite() { [side, side.recip()] } else { [0.0; 2] })
    }
}

/// The image of `x` that is nearest to `to`. The image nearest to 0 has no rounding error.
#[inline(always)]
pub(super) fn image_near<R: Real>(x: R, to: R, [side, inverse]: [R; 2]) -> R {
    ((x - to) * inverse).round_ties_even().mul_add(-side, x)
}
