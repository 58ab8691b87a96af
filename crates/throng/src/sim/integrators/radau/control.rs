//! How long a step may be, from how fast the accelerations change.

use std::sync::LazyLock;

use super::nodes::{Weights, derivatives};

/// The value and three derivatives at the end of a step, and the sum of the sizes of each one's weights.
static AT_END: LazyLock<([Weights; 4], [f64; 4])> = LazyLock::new(|| {
    let weights = derivatives(1.0);
    (weights, weights.map(|weights| weights.iter().map(|weight| weight.abs()).sum()))
});

/// The largest absolute value of some finite ones. Their bits are in the same order as they are.
pub(super) fn largest(values: &[f64]) -> f64 {
    f64::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}

/// The shortest time over which a body's acceleration changes, in steps, with that body. There is
/// none if no change stands out from round-off, which is `noise` times the largest acceleration.
///
/// `values` is the accelerations at the start, and then their changes up to each later node.
pub(super) fn timescale(values: &[f64], dimension: usize, noise: f64) -> Option<(f64, usize)> {
    let (length, unit, (weights, totals)) = (values.len() / 8, largest(values).recip(), &*AT_END);
    let blur = totals.map(|total| noise * total);
    let of_body = |body: usize| {
        let mut squares = [0.0; 4];
        for at in body * dimension..(body + 1) * dimension {
            let mut components = [values[at], 0.0, 0.0, 0.0];
            for (node, changes) in values[length..].chunks_exact(length).take(7).enumerate() {
                (0..4).for_each(|order| components[order] += weights[order][node] * changes[at]);
            }
            (0..4).for_each(|order| squares[order] += (components[order] * unit).powi(2));
        }
        let sizes = squares.map(f64::sqrt);
        // The acceleration and its derivatives, at the least and at the most that round-off allows.
        let [least, most] = [-1.0, 1.0]
            .map(|sign| [0, 1, 2, 3].map(|order| (sizes[order] + sign * blur[order]).max(0.0)));
        // The rule of Pham, Rein and Spiegel stalls where an acceleration passes through 0, and
        // Aarseth's where round-off swamps the third derivative. On an orbit the two agree.
        let curvature = least[0] * least[2] + least[1] * least[1];
        let squared = (2.0 * most[0] * most[0] / curvature)
            .max(curvature / (most[1] * most[3] + most[2] * most[2]));
        squared.is_finite().then(|| (squared.sqrt(), body))
    };
    (0..length / dimension).filter_map(of_body).min_by(|a, b| a.0.total_cmp(&b.0))
}
