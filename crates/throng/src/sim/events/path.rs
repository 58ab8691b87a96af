//! The path of one body as seen from another within a step, and where it crosses a distance.

use throng_math::orbits::{Triple, dot, drift, minus, plus, times};

/// A position, and a velocity times the length of the step.
pub(super) type Sweep = [Triple<f64>; 2];

/// A path is searched in this many pieces, each of which is taken to have one nearest point at most.
const PIECES: u32 = 16;

#[derive(Clone, Copy)]
pub(super) enum Path {
    Line(Sweep),
    /// Hermite's curve between the two ends.
    Cubic([Sweep; 2]),
    /// Kepler's orbit for a mass times G times the squared step, bent to make up for what it misses at the end.
    Conic {
        start: Sweep,
        mu: f64,
        miss: Triple<f64>,
    },
}

/// The first share between `low` and `high` at which `holds`, which it does at `high`.
fn bisect([mut low, mut high]: [f64; 2], holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..53 {
        let middle = 0.5 * (low + high);
        *if holds(middle) { &mut high } else { &mut low } = middle;
    }
    high
}

impl Path {
    pub(super) fn conic([start, end]: [Sweep; 2], mu: f64) -> Self {
        Self::Conic { start, mu, miss: minus(end[0], drift(start, mu, 1.0, true)[0]) }
    }

    /// Where it is after this `share` of the step.
    fn at(self, share: f64) -> Sweep {
        match self {
            Self::Line([x, v]) => [plus(x, v, share), v],
            Self::Cubic([_, end]) if share == 1.0 => end,
            Self::Cubic([[x, early], [end, late]]) => {
                let (chord, both) = (minus(end, x), plus(early, late, 1.0));
                let (second, third) =
                    (minus(times(chord, 3.0), plus(both, early, 1.0)), plus(both, chord, -2.0));
                let slope = plus(early, plus(second, third, 1.5 * share), 2.0 * share);
                [plus(x, plus(early, plus(second, third, share), share), share), slope]
            }
            Self::Conic { start, mu, miss } => {
                let [x, v] = drift(start, mu, share, true);
                [plus(x, miss, share * share), plus(v, miss, 2.0 * share)]
            }
        }
    }

    fn is_within(self, distance: f64, share: f64) -> bool {
        let [x, _] = self.at(share);
        dot(x, x) < distance * distance
    }

    /// The share at which it first comes within `distance`, which it starts beyond.
    pub(super) fn entry(self, distance: f64) -> Option<f64> {
        let is_within = |share| self.is_within(distance, share);
        let recedes = |share| {
            let [x, v] = self.at(share);
            dot(x, v) >= 0.0
        };
        (0..PIECES).find_map(|piece| {
            let ends @ [from, to] =
                [piece, piece + 1].map(|end| f64::from(end) / f64::from(PIECES));
            let nearest = if !is_within(to) && !recedes(from) && recedes(to) {
                bisect(ends, recedes)
            } else {
                to
            };
            is_within(nearest).then(|| bisect([from, nearest], is_within))
        })
    }

    /// The share at which it goes beyond `distance`, if it starts within and ends beyond it.
    pub(super) fn exit(self, distance: f64) -> Option<f64> {
        let is_beyond = |share| !self.is_within(distance, share);
        is_beyond(1.0).then(|| bisect([0.0, 1.0], is_beyond))
    }
}
