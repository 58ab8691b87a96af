//! The gradient of a pairwise sum, as further pairwise sums.

use std::fmt;
use std::sync::Arc;

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::tensor::{Tensor, TensorPrimitive};
use throng_math::pairs::{Layout, Wanted};
use throng_math::program::Side;

use super::expanded::Expanded;
use crate::Result;
use crate::backend::{
    AnyTerm, ExecutionPath, PairJob, RowTensors, ThrongBackend, Traversal, formula_error,
};

/// The inputs are the targets' positions and values, the sources' likewise, and the parameters.
pub(super) const INPUTS: usize = 5;
pub(super) type Slopes<B> = [Option<Tensor<B, 3>>; INPUTS];

pub(super) fn pair_sum<B: ThrongBackend, C: CheckpointStrategy>(
    job: &PairJob,
    tables: [RowTensors<Autodiff<B, C>>; 2],
    parameters: Option<Tensor<Autodiff<B, C>, 3>>,
) -> Result<Tensor<Autodiff<B, C>, 3>> {
    let inner = tables.clone().map(|table| table.map(Tensor::inner));
    let output = B::pair_sum(job, inner.clone(), None)?.into_primitive().tensor();
    let [targets, sources] = tables;
    let absent = Tensor::from_inner(inner[0].positions.clone());
    let inputs = [
        Some(targets.positions),
        targets.values,
        Some(sources.positions),
        sources.values,
        parameters,
    ];
    let nodes =
        inputs.map(|input| input.unwrap_or_else(|| absent.clone()).into_primitive().tensor().node);
    Ok(Tensor::from_primitive(TensorPrimitive::Float(
        match PairSum.prepare::<C>(nodes).compute_bound().stateful() {
            OpsKind::Tracked(step) => {
                step.finish(Saved { job: job.clone(), tables: inner }, output)
            }
            OpsKind::UnTracked(step) => step.finish(output),
        },
    )))
}

#[derive(Debug)]
struct PairSum;

#[derive(Clone)]
struct Saved<B: ThrongBackend> {
    job: PairJob,
    tables: [RowTensors<B>; 2],
}

impl<B: ThrongBackend> fmt::Debug for Saved<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.job.title("saved"))
    }
}

impl<B: ThrongBackend> Backward<B, INPUTS> for PairSum {
    type State = Saved<B>;

    fn backward(self, ops: Ops<Saved<B>, INPUTS>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let seed =
            Tensor::from_primitive(TensorPrimitive::Float(gradients.consume::<B>(&ops.node)));
        // Burn gives a backward pass no way to fail, and a missing gradient would be a silent zero.
        let slopes = ops.state.slopes(&seed, ops.parents.each_ref().map(Option::is_some));
        let slopes =
            slopes.unwrap_or_else(|error| panic!("the gradient of a pairwise sum failed: {error}"));
        for (parent, slope) in ops.parents.into_iter().zip(slopes) {
            if let (Some(parent), Some(slope)) = (parent, slope) {
                gradients.register::<B>(parent.id, slope.into_primitive().tensor());
            }
        }
    }
}

impl<B: ThrongBackend> Saved<B> {
    /// The gradient by each input that is `wanted`, given `seed`, the gradient by the sum.
    fn slopes(&self, seed: &Tensor<B, 3>, mut wanted: [bool; INPUTS]) -> Result<Slopes<B>> {
        if let Traversal::Expanded(expansion) = &self.job.traversal {
            return Expanded { job: &self.job, expansion, tables: &self.tables, seed }
                .slopes(wanted);
        }
        let mut slopes = Slopes::default();
        if let Some(term) = &self.job.pullback {
            self.radial(term, seed, wanted, &mut slopes)?;
            wanted[..4].fill(false);
        }
        for (side, first) in [(Side::Target, 0), (Side::Source, 2)] {
            let parameters = wanted[4] && side == Side::Target;
            if wanted[first] || wanted[first + 1] || parameters {
                self.general(
                    Wanted { side, position: wanted[first], values: wanted[first + 1], parameters },
                    seed,
                    &mut slopes,
                )?;
            }
        }
        Ok(slopes)
    }

    /// Any term, through the reverse-mode derivative of its program.
    fn general(&self, wanted: Wanted, seed: &Tensor<B, 3>, slopes: &mut Slopes<B>) -> Result<()> {
        let (job, [targets, sources]) = (&self.job, self.tables.clone());
        let trace = job
            .trace
            .gradient(job.layout, wanted)
            .map_err(|reason| formula_error(job.name[1], &reason))?;
        let (mut layout, mut tables) =
            (Layout { mutual: false, ..job.layout }, [targets.extended(seed.clone()), sources]);
        layout.extras[0] += job.outputs();
        let side = usize::from(wanted.side == Side::Source);
        if side == 1 {
            tables.reverse();
            layout.values.reverse();
            layout.extras.reverse();
        }
        let sums = B::pair_sum(
            &PairJob { name: ["gradient", job.name[1]], layout, trace, term: None, ..job.clone() },
            tables,
            None,
        )?;
        let mut column = 0;
        let mut take = |count: usize| {
            column += count;
            sums.clone().narrow(2, column - count, count)
        };
        slopes[2 * side] =
            wanted.position.then(|| take(layout.dimension)).or(slopes[2 * side].take());
        if wanted.values {
            slopes[2 * side + 1] = Some(take(job.layout.widths()[side] - layout.dimension));
        }
        if wanted.parameters {
            slopes[4] = Some(total(take(layout.parameters)));
        }
        Ok(())
    }

    /// A radial sum with one weight or none, through the compiled loops of its pullback.
    fn radial(
        &self,
        term: &Arc<dyn AnyTerm>,
        seed: &Tensor<B, 3>,
        wanted: [bool; INPUTS],
        slopes: &mut Slopes<B>,
    ) -> Result<()> {
        let (job, [targets, sources]) = (&self.job, &self.tables);
        let weights = sources
            .values
            .clone()
            .unwrap_or_else(|| sources.positions.clone().narrow(2, 0, 1).ones_like());
        let (sizes @ [_, n, m], dimension) =
            ([seed.dims()[0], targets.rows(), sources.rows()], job.layout.dimension);
        let both_ways = wanted[0]
            && (wanted[2] || wanted[3])
            && !job.skip_self
            && job.traversal == Traversal::Direct
            && Traversal::suits_both_ways(
                if job.generic { ExecutionPath::Generic } else { B::PATH },
                sizes,
            );
        let mutual = job.layout.mutual || both_ways;
        let layout = Layout { extras: [mutual.into(), 1], mutual, ..job.layout };
        let trace = term.trace(layout).map_err(|reason| formula_error(job.name[1], &reason))?;
        let job = PairJob {
            name: ["gradient", job.name[1]],
            layout,
            trace,
            term: Some(term.clone()),
            traversal: if both_ways { Traversal::BothWays } else { job.traversal.clone() },
            ..job.clone()
        };
        let pull = |at: &RowTensors<B>, from: &RowTensors<B>, weights: &Tensor<B, 3>| {
            let own = if both_ways { seed } else { weights };
            let at =
                RowTensors { positions: at.positions.clone(), values: mutual.then(|| own.clone()) };
            B::pair_sum(
                &job,
                [
                    at,
                    RowTensors { positions: from.positions.clone(), values: Some(weights.clone()) },
                ],
                None,
            )
        };
        let mut reactions = None;
        if wanted[0] {
            let sums = pull(targets, sources, &weights)?;
            reactions = both_ways.then(|| sums.clone().narrow(1, n, m));
            slopes[0] =
                Some(sums.narrow(1, 0, n).narrow(2, 0, dimension) * seed.clone().mul_scalar(-2.0));
        }
        if wanted[2] || wanted[3] {
            let sums = reactions.map_or_else(|| pull(sources, targets, seed), Ok)?;
            slopes[2] = Some(sums.clone().narrow(2, 0, dimension) * weights.mul_scalar(-2.0));
            slopes[3] = Some(sums.narrow(2, dimension, 1));
        }
        Ok(())
    }
}

/// The sum over all systems and rows: `[1, 1, columns]`.
///
/// Many rows are first added by halves. `sum_dim` may be one long loop, which loses digits in f32,
/// and which a software adapter cuts short.
pub(super) fn total<B: ThrongBackend>(terms: Tensor<B, 3>) -> Tensor<B, 3> {
    let [systems, rows, columns] = terms.dims();
    let mut terms = (terms.zeros_like() + terms).reshape([1, systems * rows, columns]);
    while let rows @ 1025.. = terms.dims()[1] {
        let part = |start, length| terms.clone().narrow(1, start, length);
        let halves = part(0, rows / 2) + part(rows / 2, rows / 2);
        terms =
            if rows % 2 == 0 { halves } else { Tensor::cat(vec![halves, part(rows - 1, 1)], 1) };
    }
    terms.sum_dim(1)
}
