//! When the sweeps of a step have settled, and how long a step may be.

use std::sync::LazyLock;

use super::nodes::{Weights, derivatives};
use crate::{Error, Precision, Result};

/// How much longer a step may be than the last; one that is this much too long is taken again.
pub(super) const GROWTH: f64 = 4.0;
pub(super) const MAX_SWEEPS: usize = 12;
/// The factor on a step whose sweeps did not settle.
pub(super) const RETREAT: f64 = 0.5 / GROWTH;

/// What bounds the steps.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub(crate) tolerance: f64,
    pub(crate) max_dt: f64,
}

/// The limits in one precision.
pub(super) struct Control {
    pub round_off: f64,
    /// The step, as a share of the time over which an acceleration changes.
    share: f64,
    /// In free flight nothing limits the step but that the positions must stay finite.
    endless: f64,
    /// The gap between two sweeps at which round-off may end their progress.
    floor: f64,
}

impl Control {
    pub(super) fn new(Limits { tolerance, max_dt }: Limits, precision: Precision) -> Result<Self> {
        if !(tolerance > 0.0 && tolerance < 1.0 && max_dt > 0.0) {
            return Err(Error::Invalid(format!(
                "the tolerance is {tolerance} and the longest step {max_dt}, but both must be above 0, and the tolerance below 1"
            )));
        }
        let (round_off, endless) = match precision {
            Precision::F64 => (f64::EPSILON, 2f64.powi(256)),
            _ => (f32::EPSILON.into(), 2f64.powi(64)),
        };
        // The term of degree 7 is about (step / timescale)⁷ / 7! of the acceleration.
        let share = (5040.0 * tolerance).powf(1.0 / 7.0);
        Ok(Self { round_off, share, endless, floor: round_off.cbrt() })
    }

    /// Whether a sweep that moved accelerations of this `size` by `gap` was the last that is needed.
    /// Where positions are coarse against distances, round-off ends the progress sooner.
    pub(super) fn has_settled(&self, size: f64, gap: f64, gap_before: f64) -> bool {
        gap <= 16.0 * self.round_off * size || (gap >= gap_before && gap <= self.floor * size)
    }

    /// How many times longer than `dt` a step may be, and the body that decides it. `components` gives
    /// each of this many components of the accelerations with three derivatives, at the end of the step.
    /// The largest of them in the step has this `size`.
    pub(super) fn factor(
        &self,
        dt: f64,
        ([length, dimension], size): ([usize; 2], f64),
        components: impl Fn(usize) -> [f64; 4],
    ) -> (f64, usize) {
        let (unit, blur) = (size.recip(), AT_END.1.map(|total| 4.0 * self.round_off * total));
        let mut least = (f64::INFINITY, None);
        for body in 0..length / dimension {
            let mut squares = [0.0; 4];
            for at in body * dimension..(body + 1) * dimension {
                for (square, component) in squares.iter_mut().zip(components(at)) {
                    *square += (component * unit).powi(2);
                }
            }
            let squared = squared_timescale(squares, blur);
            if squared < least.0 {
                least = (squared, Some(body));
            }
        }
        match least {
            (squared, Some(body)) => (squared.sqrt() * self.share, body),
            (_, None) => (if dt.abs() < self.endless { GROWTH } else { 1.0 }, 0),
        }
    }
}

/// Whether a step `dt` that is to be multiplied by `factor` has become nothing beside the `longest`.
pub(super) fn has_vanished(dt: f64, factor: f64, longest: f64) -> bool {
    factor < 1.0 && (factor * dt).abs() < 1e-20 * longest
}

/// The error for a step that has done so at this `body`.
pub(crate) fn vanished(body: usize) -> Error {
    let message = format!(
        "the step shrank to nothing at body {body} (counted from 0), as in a collision, which a softening \
         prevents, or at a jump in the force such as a cutoff, which needs a fixed step"
    );
    Error::NonFiniteBody { body, step: None, message }
}

/// Fails if any of `values`, which are buffers of this `length`, is not finite.
pub(super) fn check_finite(values: &[f64], length: usize, dimension: usize) -> Result<()> {
    if !values.iter().fold(false, |bad, value| bad | !value.is_finite()) {
        return Ok(());
    }
    let body = values.iter().position(|value| !value.is_finite()).unwrap_or(0) % length / dimension;
    let message = format!("the acceleration of body {body} (counted from 0) is not finite");
    Err(Error::NonFiniteBody { body, step: None, message })
}

/// The value and three derivatives at the end of a step, and the sum of the sizes of each one's weights.
static AT_END: LazyLock<([Weights; 4], [f64; 4])> = LazyLock::new(|| {
    let weights = derivatives(1.0);
    (weights, weights.map(|weights| weights.iter().map(|weight| weight.abs()).sum()))
});

/// The largest absolute value of some finite ones. `f64::max` would spend most of its time on NaN.
#[inline]
pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| if most > value.abs() { most } else { value.abs() })
}

/// Component `at` of the accelerations at the end of a step, and three derivatives. `values` is those
/// at the start, and then their changes up to each later node, in buffers of this `length`.
pub(super) fn at_end(values: &[f64], length: usize, at: usize) -> [f64; 4] {
    let (weights, mut components) = (&AT_END.0, [values[at], 0.0, 0.0, 0.0]);
    for (node, changes) in values[length..].chunks_exact(length).take(7).enumerate() {
        (0..4).for_each(|order| components[order] += weights[order][node] * changes[at]);
    }
    components
}

/// The square of the time over which an acceleration changes, in steps, from the `squares` of it and
/// three derivatives. It is not finite if no change stands out from the `blur` that round-off gives each.
#[inline]
fn squared_timescale(squares: [f64; 4], blur: [f64; 4]) -> f64 {
    // This runs for every body in every step, and `array::map` would be a call that is not inlined.
    let [mut least, mut most] = [[0.0; 4]; 2];
    for order in 0..4 {
        let size = squares[order].sqrt();
        least[order] = (size - blur[order]).max(0.0);
        most[order] = (size + blur[order]).max(0.0);
    }
    // The rule of Pham, Rein and Spiegel stalls where an acceleration passes through 0, and
    // Aarseth's where round-off swamps the third derivative. On an orbit the two agree.
    let curvature = least[0] * least[2] + least[1] * least[1];
    (2.0 * most[0] * most[0] / curvature).max(curvature / (most[1] * most[3] + most[2] * most[2]))
}
