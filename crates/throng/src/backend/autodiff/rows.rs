//! The gradient of a row formula, as further row formulas.

use std::fmt;

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::tensor::{Shape, Tensor, TensorMetadata, TensorPrimitive};
use throng_math::rows::{By, Seeds, TableGradient};

use crate::backend::{
    Numbers, RowInputs, RowJob, Seeding, Statistics, ThrongBackend, read, reducer_on, rows_on,
    upload,
};
use crate::{Error, Precision, Result};

/// The most tensors that one formula passes a gradient on to.
const PARENTS: usize = 16;

pub(super) fn attach<B: ThrongBackend, C: CheckpointStrategy>(
    result: Tensor<Autodiff<B, C>, 2>,
    job: &RowJob<'_>,
    inputs: &RowInputs<'_, Autodiff<B, C>>,
    (rows, seeding, generic): (u64, Seeding, bool),
) -> Result<Tensor<Autodiff<B, C>, 2>> {
    let tracked = inputs.all().enumerate().filter_map(|(input, numbers)| match numbers {
        Numbers::Tensor(tensor) if tensor.is_tracked() => {
            Some((tensor.node.clone(), (input, tensor.shape())))
        }
        _ => None,
    });
    let (nodes, tracked): (Vec<_>, Vec<_>) = tracked.unzip();
    if nodes.len() > PARENTS {
        return Err(Error::TooLarge(format!(
            "a row formula has a gradient by at most {PARENTS} tensors, not {}; join some with `Tensor::cat`",
            nodes.len()
        )));
    }
    // A backward pass cannot fail with an error, so what can be known now is refused now.
    job.derived(
        "gradient",
        job.trace.row_gradient(Seeds::Columns(0), By::Tables(&TableGradient::none())),
    )?;
    let inner = inputs.unwrapped::<B>(|tensor| tensor.primitive);
    let inputs = inner.converted(|numbers| match numbers {
        Numbers::Tensor(tensor) => Numbers::Tensor(tensor.clone()),
        bytes => bytes.matrix(1, job.precision, &inner.device).into(),
    });
    let job = job.derived(job.name[0], Ok(job.trace.clone()))?;
    let saved = Saved { job, inputs, rows, seeding, generic, tracked };
    let result = result.into_primitive().tensor();
    let nodes = std::array::from_fn(|parent| nodes.get(parent).unwrap_or(&result.node).clone());
    Ok(Tensor::from_primitive(TensorPrimitive::Float(
        match RowFormula.prepare::<C>(nodes).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish(saved, result.primitive),
            OpsKind::UnTracked(step) => step.finish(result.primitive),
        },
    )))
}

#[derive(Debug)]
struct RowFormula;

#[derive(Clone)]
struct Saved<B: ThrongBackend> {
    job: RowJob<'static>,
    inputs: RowInputs<'static, B>,
    rows: u64,
    seeding: Seeding,
    generic: bool,
    /// For each parent, its place among all inputs, and its shape.
    tracked: Vec<(usize, Shape)>,
}

impl<B: ThrongBackend> fmt::Debug for Saved<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.job.title("saved"))
    }
}

impl<B: ThrongBackend> Backward<B, PARENTS> for RowFormula {
    type State = Saved<B>;

    fn backward(
        self,
        ops: Ops<Saved<B>, PARENTS>,
        gradients: &mut Gradients,
        _: &mut Checkpointer,
    ) {
        let seed =
            Tensor::from_primitive(TensorPrimitive::Float(gradients.consume::<B>(&ops.node)));
        // Burn gives a backward pass no way to fail, and a missing gradient would be a silent zero.
        let slopes = ops.state.slopes(seed);
        let slopes =
            slopes.unwrap_or_else(|error| panic!("the gradient of a row formula failed: {error}"));
        for ((parent, slope), (_, shape)) in
            ops.parents.into_iter().flatten().zip(slopes).zip(ops.state.tracked)
        {
            gradients.register::<B>(parent.id, B::reshape(slope.into_primitive().tensor(), shape));
        }
    }
}

impl<B: ThrongBackend> Saved<B> {
    /// The gradient by each tracked input, given `seed`, the gradient by the result.
    fn slopes(&self, seed: Tensor<B, 2>) -> Result<Vec<Tensor<B, 2>>> {
        let (mut inputs, precision) = (self.inputs.clone(), self.job.precision);
        let on = (&self.inputs.device, precision).into();
        let (arrays, tables) = (inputs.columns.len(), inputs.tables.len());
        let is_tracked = |input: usize| self.tracked.iter().any(|(tracked, _)| *tracked == input);
        let widths: Vec<usize> = inputs.columns.iter().map(|(_, width)| *width).collect();
        let lines: Vec<[f64; 3]>;
        let seeds = match &self.seeding {
            Seeding::Rows => {
                inputs.columns.push((seed.into(), self.job.outputs()));
                Seeds::Columns(widths.iter().sum())
            }
            Seeding::Linear(rates) => {
                lines = rates
                    .iter()
                    .zip(read(seed)?)
                    .map(|([a, b, c], seed)| [a * seed, b * seed, *c])
                    .collect();
                Seeds::Linear(&lines)
            }
        };
        let job = |by: By<'_>| self.job.derived("gradient", self.job.trace.row_gradient(seeds, by));
        let reducer = |by: By<'_>| reducer_on(self.generic, job(by)?, &inputs, self.rows);

        let mut slopes = Vec::new();
        let wanted: Vec<usize> =
            (0..arrays).filter(|&array| is_tracked(array)).map(|array| widths[array]).collect();
        if !wanted.is_empty() {
            let columns: Vec<bool> =
                (0..arrays).flat_map(|array| vec![is_tracked(array); widths[array]]).collect();
            slopes = rows_on(
                self.generic,
                &job(By::Columns(&columns))?,
                &inputs,
                0..self.rows,
                &wanted,
            )?;
        }
        if (arrays..arrays + tables).any(is_tracked) {
            let length = |table: usize| {
                is_tracked(arrays + table).then(|| inputs.tables[table].len(precision))
            };
            let mut gradient =
                TableGradient::new((0..tables).map(length).collect(), precision == Precision::F64);
            let mut entries = None;
            while entries.is_none() {
                let lists = reducer(By::Tables(&gradient))?.tallies(
                    0..self.rows,
                    &gradient.lists(),
                    None,
                )?;
                entries = gradient.take(&lists);
            }
            slopes.extend(entries.into_iter().flatten().map(|entries| {
                let shape = [entries.len(), 1];
                upload(entries, shape, &on)
            }));
        }
        if let Some(parameters) = inputs.parameters.as_ref().filter(|_| is_tracked(arrays + tables))
        {
            let count = parameters.len(precision);
            let sums = Statistics::of(&*reducer(By::Parameters(count))?, self.rows, count, false)?;
            slopes.push(upload(sums.iter().map(|all| all.sum).collect(), [count, 1], &on));
        }
        Ok(slopes)
    }
}
