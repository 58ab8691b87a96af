//! How long a step may be, from how fast the accelerations change.

use super::nodes::derivatives;

/// The shortest time over which a body's acceleration changes, in steps, with that body. There is
/// none if no change stands out from round-off, which is `noise` times the largest acceleration.
///
/// `first` is the accelerations at the start, and `changes` their changes up to each later node.
pub(super) fn timescale(
    first: &[f64],
    changes: &[Vec<f64>],
    dimension: usize,
    noise: f64,
) -> Option<(f64, usize)> {
    let largest = changes.iter().flatten().chain(first).fold(0.0, |most: f64, a| most.max(a.abs()));
    let weights = derivatives(1.0);
    let blur =
        weights.map(|weights| noise * weights.iter().map(|weight| weight.abs()).sum::<f64>());
    let of_body = |body: usize| {
        let sizes = [0, 1, 2, 3].map(|order| {
            let component = |at: usize| {
                let start = if order == 0 { first[at] } else { 0.0 };
                changes
                    .iter()
                    .zip(weights[order])
                    .fold(start, |sum, (change, weight)| sum + weight * change[at])
                    / largest
            };
            (body * dimension..).take(dimension).map(|at| component(at).powi(2)).sum::<f64>().sqrt()
        });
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
    (0..first.len() / dimension).filter_map(of_body).min_by(|a, b| a.0.total_cmp(&b.0))
}
