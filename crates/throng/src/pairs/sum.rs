//! A sum as it was asked for, and the same sum prepared, to be run on any positions.
//!
//! Preparing checks the settings, chooses the scales, scales whatever stays the same and traces the
//! formula. A one-off sum is prepared and then run once.

use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::pairs::lists::Reach;
use throng_math::pairs::{Declared, Shape};

use super::edges::Edges;
use super::engine::Engine;
use super::mapped::{Bound, Plan, Request};
use super::rescale::{Scales, multiplied};
use crate::backend::{PairJob, Route, RowTensors, Selection, Traversal, refit, reshaped, zeros};
use crate::{Error, Result, ThrongBackend};

/// `factor` times the sum of a term over pairs.
#[derive(Clone)]
pub(crate) struct Sum<B: Backend, const D: usize = 2> {
    pub(super) bound: Bound<B, D>,
    pub(super) request: Request<B>,
    /// The formula's units. With them, the sum is computed on inputs near 1.
    pub(super) declared: Option<Declared>,
    /// How many lengths the term multiplies the formula by, besides any extras.
    pub(super) lengths: i32,
    /// It joins the scaling, so it may bring a sum back into range.
    pub(super) factor: f64,
}

/// Everything of a sum but the positions.
#[derive(Clone)]
pub(crate) struct PreparedSum<B: Backend> {
    engine: Engine<B>,
    pub job: PairJob,
    /// The values and extras of the targets and of the sources, scaled. With edges, each edge has its own.
    pub values: [Option<Tensor<B, 3>>; 2],
    /// The parameters as `[1, 1, P]`, if they were given as a tensor.
    parameters: Option<Tensor<B, 3>>,
    /// What the positions are multiplied by, in turn.
    pub shrink: Vec<f64>,
    /// What the sums are multiplied by, in turn.
    pub restore: Vec<f64>,
    edges: Option<Edges<B>>,
}

impl<B: Backend, const D: usize> Sum<B, D> {
    /// Prepares the sum for positions that are about as large as `extent`, or else as its own.
    #[inline(never)]
    pub(crate) fn prepare(self, extent: Option<f64>) -> Result<PreparedSum<B>> {
        let Self { mut bound, mut request, declared, lengths, factor } = self;
        bound.check_cutoff()?;
        // Only a radial formula gives reactions.
        let (radial, is_expanded) = (request.mutual, bound.is_expanded());
        if is_expanded && radial {
            request.mutual = false;
            bound.pairs.tables.iter_mut().for_each(|table| table.values = None);
        }
        let mut scales = Scales::NONE;
        if let Some(declared) = declared.filter(|_| !bound.pairs.sizes().contains(&0)) {
            scales = Scales::choose(&bound, &declared, &request.extras, lengths, extent)?;
            scales.apply(&declared, &mut bound, &mut request.extras);
        }
        if request.traversal != Traversal::BothWays && bound.pairs.edges.is_none() {
            let weights = request.extras[1].as_ref().map_or(0, |weights| weights.dims()[2]);
            request.traversal = bound.traversal(weights)?;
        }
        let (engine, mut plan) = (&bound.pairs.engine, bound.plan(request)?);
        plan.job.reach = scales.reach;
        if is_expanded {
            let shape = if lengths == 0 { Shape::Scalar } else { Shape::Vector };
            plan.job.traversal =
                Traversal::Expanded(Arc::new(bound.expansion(&plan.job, shape, radial)?));
        }
        if let Some(edges) = bound.pairs.edges.as_ref().filter(|edges| !edges.is_empty()) {
            for (side, table) in plan.tables.iter_mut().enumerate() {
                let copied = |values| edges.routed(engine, values, side, Route::ToEdges);
                table.values = table.values.take().map(copied).transpose()?;
            }
        }
        Ok(PreparedSum {
            edges: bound.pairs.edges.clone(),
            shrink: scales.shrink(),
            restore: scales.restore(factor),
            ..PreparedSum::unscaled(engine, plan)
        })
    }

    /// The positions of the targets and of the sources: `[systems, rows, d]`.
    pub(crate) fn positions(&self) -> [Tensor<B, 3>; 2] {
        self.bound.pairs.tables.each_ref().map(|table| table.positions.clone())
    }

    /// Prepares the sum and runs it, with a result in the shape of the caller's tensors.
    #[inline(never)]
    pub(crate) fn once(self) -> Result<Tensor<B, D>> {
        let weights = self.request.extras[1].clone().filter(|_| self.bound.is_expanded());
        if let Some(weights) = weights.filter(|weights| weights.dims()[2] > 1) {
            // Each column has errors of its own to keep down.
            let column = |column| {
                let mut sum = self.clone();
                sum.request.extras[1] = Some(weights.clone().narrow(2, column, 1));
                sum.once()
            };
            let mut columns: Vec<_> = (0..weights.dims()[2]).map(column).collect::<Result<_>>()?;
            let mut shape = columns[0].dims();
            shape[D - 1] = columns.len();
            return Ok(if shape.contains(&0) {
                refit(columns.remove(0), shape)
            } else {
                Tensor::cat(columns, D - 1)
            });
        }
        let (pairs, positions) = (&self.bound.pairs, self.positions());
        let (mut shape, reshape) = (pairs.result_shape(0), pairs.engine.reshape);
        if self.request.traversal == Traversal::BothWays {
            shape[D - 2] += pairs.sizes()[2];
        }
        let sums = self.prepare(None)?.run(positions)?;
        shape[D - 1] = sums.dims()[2];
        Ok(reshaped(reshape, sums, shape))
    }
}

impl<B: ThrongBackend> Sum<B> {
    /// The same sum over some of the `rows` of each side of one system. If they are the same rows
    /// of the same points, they are `within` each other.
    pub(crate) fn among(mut self, rows: [Option<&Selection<B>>; 2], within: bool) -> Self {
        let (pairs, extras) = (&mut self.bound.pairs, &mut self.request.extras);
        for (side, rows) in rows.into_iter().enumerate() {
            let Some(rows) = rows else { continue };
            pairs.tables[side] = pairs.tables[side].clone().map(|part| rows.of(part));
            extras[side] = extras[side].take().map(|part| rows.of(part));
        }
        pairs.within = within;
        self
    }
}

impl<B: Backend> PreparedSum<B> {
    pub(super) fn unscaled(engine: &Engine<B>, Plan { job, tables, parameters }: Plan<B>) -> Self {
        Self {
            engine: engine.clone(),
            job,
            values: tables.map(|table| table.values),
            parameters,
            shrink: Vec::new(),
            restore: Vec::new(),
            edges: None,
        }
    }

    /// Whether the scales suit positions of this size.
    pub(crate) fn reaches(&self, size: f64) -> bool {
        self.shrink.iter().fold(size, |size, factor| size * factor) <= self.job.reach
    }

    /// The sums at these positions of the targets and the sources: `[systems, targets, outputs]`.
    #[inline(never)]
    pub(crate) fn run(&self, [targets, sources]: [Tensor<B, 3>; 2]) -> Result<Tensor<B, 3>> {
        let (Self { engine, job, .. }, [systems, n, _]) = (self, targets.dims());
        let (device, outputs) = (targets.device(), job.outputs());
        let constants = self.values.iter().chain([&self.parameters]).flatten();
        let tracked =
            |tensor: &Tensor<B, 3>| (engine.is_tracked)(&tensor.clone().into_primitive().tensor());
        if matches!(job.traversal, Traversal::Listed(Reach::Angle(_)))
            && constants.chain([&targets, &sources]).any(tracked)
        {
            return Err(Error::Unsupported(
                "a tree has no gradient; use the multipole or the direct method, or `detach` its inputs".into(),
            ));
        }
        (engine.admit)(&device, job.precision, (systems * n).saturating_mul(outputs))?;
        if systems * n == 0
            || sources.dims()[1] == 0
            || self.edges.as_ref().is_some_and(Edges::is_empty)
        {
            return Ok(zeros([systems, n, outputs], &device, job.precision.dtype()));
        }
        let targets = multiplied(targets, &self.shrink);
        let sources =
            if job.skip_self { targets.clone() } else { multiplied(sources, &self.shrink) };
        let routed = |tensor, side, route| match &self.edges {
            Some(edges) => edges.routed(engine, tensor, side, route),
            None => Ok(tensor),
        };
        let [own, other] = self.values.clone();
        let tables = [
            RowTensors { positions: routed(targets, 0, Route::ToEdges)?, values: own },
            RowTensors { positions: routed(sources, 1, Route::ToEdges)?, values: other },
        ];
        if self.edges.is_some() {
            (engine.admit)(
                &device,
                job.precision,
                tables[0].positions.dims()[0].saturating_mul(outputs),
            )?;
        }
        let sums = (engine.sum)(job, tables, self.parameters.clone())?;
        Ok(multiplied(routed(sums, 0, Route::ToRows)?, &self.restore))
    }
}
