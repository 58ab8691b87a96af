//! The stages of a step: a sweep over the nodes, and the move to the end.

use std::ops::Range;
use std::sync::LazyLock;

use throng_math::steps::{Buffer, Stage, Stages};

use super::nodes::{self, NODES, Weights};
use crate::sim::integrators::scheme::STATE;

/// The accelerations at the start of the step.
pub(super) const FIRST: Buffer = Buffer::own(0);
/// How the last of the changes moved in a sweep.
pub(super) const GAP: Buffer = Buffer::own(8);
/// The positions and the velocities at a node.
pub(super) const AT_NODE: [Buffer; 2] = [Buffer::own(9), Buffer::own(10)];
/// What is kept of the last step, to predict the changes of the next.
pub(super) const KEPT: Range<usize> = 11..18;
/// The length of each system's step, where they differ.
pub(super) const STEPS: Buffer = Buffer::own(KEPT.end);
/// All of the rule's own buffers.
pub(super) const BUFFERS: usize = KEPT.end + 1;

/// The change in acceleration up to a later node.
pub(super) const fn change(node: usize) -> Buffer {
    Buffer::own(1 + node)
}

/// The integrals up to each later node, and then to the end of the step.
static INTEGRALS: LazyLock<[[Weights; 2]; 8]> = LazyLock::new(|| {
    std::array::from_fn(|at| nodes::integrals(NODES.get(at + 1).copied().unwrap_or(1.0)))
});

/// The changes, each with its weight.
pub(super) fn weighted(weights: Weights) -> impl Iterator<Item = (Buffer, f64)> {
    (0..7).map(move |node| (change(node), weights[node]))
}

/// How long a step is.
#[derive(Clone, Copy)]
pub(super) enum Length {
    Shared(f64),
    /// As the buffer [`STEPS`] says. The force then cannot depend on the time.
    Own,
}

impl Length {
    /// Sets `to` to the step times the sum of `rates`, plus any `state`. The small terms go first.
    fn sum(
        self,
        stages: &mut Stages,
        to: Buffer,
        rates: impl IntoIterator<Item = (Buffer, f64)>,
        state: Option<usize>,
    ) {
        let (owed, value) =
            (state.map(|at| Buffer::RESIDUALS[at]), state.map(|at| (STATE[at], 1.0)));
        match self {
            Self::Shared(dt) => {
                let rates = rates.into_iter().map(|(rate, weight)| (rate, weight * dt));
                stages.sum(to, owed, rates.chain(value));
            }
            Self::Own => {
                stages.sum(to, None, rates);
                stages.list.push(Stage::Scale { values: to, factors: STEPS });
                if let Some(owed) = owed {
                    stages.sum(to, Some(to), [(owed, 1.0)].into_iter().chain(value));
                }
            }
        }
    }

    /// Writes one sweep.
    pub(super) fn sweep(self, stages: &mut Stages, uses_velocities: bool) {
        let (bend, integrals) = (Buffer::SCRATCH[1], &*INTEGRALS);
        stages.sum(GAP, Some(change(6)), []);
        for (node, (&time, &[twice, once])) in NODES[1..].iter().zip(integrals).enumerate() {
            // The square of a step may be out of range, so it is applied in two parts.
            self.sum(stages, bend, weighted(twice).chain([(FIRST, 0.5 * time * time)]), None);
            self.sum(stages, AT_NODE[0], [(bend, 1.0), (Buffer::VELOCITIES, time)], Some(0));
            if uses_velocities {
                self.sum(stages, AT_NODE[1], weighted(once).chain([(FIRST, time)]), Some(1));
            }
            stages.elapsed = if let Self::Shared(dt) = self { time * dt } else { 0.0 };
            stages.force(
                change(node),
                if uses_velocities { AT_NODE } else { [AT_NODE[0], STATE[1]] },
            );
            stages.sum(change(node), Some(change(node)), [(FIRST, -1.0)]);
        }
        stages.sum(GAP, Some(GAP), [(change(6), -1.0)]);
    }

    /// Writes the move to the end of the step.
    pub(super) fn end(self, stages: &mut Stages) {
        let (rate, [twice, once]) = (AT_NODE[0], INTEGRALS[7]);
        let advance = |stages: &mut Stages, by: fn(&mut Stages, Buffer, f64), from| match self {
            Self::Shared(dt) => by(stages, from, dt),
            Self::Own => {
                self.sum(stages, rate, [(from, 1.0)], None);
                by(stages, rate, 1.0);
            }
        };
        // The small terms go in first, and the large ones through the compensated sum on their own.
        stages.sum(rate, None, weighted(twice).chain([(FIRST, 0.5)]));
        self.sum(stages, rate, [(rate, 1.0)], None);
        advance(stages, Stages::drift, rate);
        advance(stages, Stages::drift, Buffer::VELOCITIES);
        stages.sum(rate, None, weighted(once).chain([(FIRST, 1.0)]));
        advance(stages, Stages::kick, rate);
    }
}
