//! A formula over pairs, and its sums.

use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::pairs::terms::{Along, Plain, Weighted};
use throng_math::pairs::{Cutoff, Formula, Interpreted, Layout};

use super::Pairs;
use super::sum::{PreparedSum, Sum};
use crate::backend::{
    AnyTerm, PairJob, RowTensors, Traversal, formula_error, read, refit, tensors, zeros,
};
use crate::parameters::Given;
use crate::{Error, ExecutionPath, Result};

/// The most elements that [`Mapped::dense`] makes.
const MAX_DENSE: usize = 1 << 24;

/// A formula mapped over [`Pairs`]. Nothing is computed until it is reduced over the sources.
///
/// Under `Autodiff`, every reduction that gives floats has a gradient by the positions, the values,
/// the weights and the parameters, in linear memory.
///
/// ```
/// use throng::prelude::*;
///
/// let x = Tensor::<Cpu, 2>::from_data([[0.0], [1.0], [3.0]], &Default::default());
/// let (r2, nearest) = Pairs::within(x)?.map_fn(|r2| r2).smallest(1)?;
/// assert_eq!(r2.into_data().iter::<f32>().collect::<Vec<_>>(), [1.0, 1.0, 4.0]);
/// assert_eq!(nearest.into_data().iter::<i64>().collect::<Vec<_>>(), [1, 0, 1]);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is computed until a reduction is called"]
pub struct Mapped<B: Backend, F, const D: usize = 2> {
    pub(super) bound: Bound<B, D>,
    formula: Result<F, String>,
}

/// All of a [`Mapped`] but the formula, whose type would otherwise multiply this code.
#[derive(Clone, Debug)]
pub(super) struct Bound<B: Backend, const D: usize> {
    pub pairs: Pairs<B, D>,
    name: &'static str,
    pub parameters: Given<B>,
    pub cutoff: Option<f64>,
    /// See [`Mapped::softened`].
    pub softened: bool,
}

/// What to reduce.
#[derive(Clone)]
pub(super) struct Request<B: Backend> {
    pub name: &'static str,
    pub term: Arc<dyn AnyTerm>,
    /// The extras of the targets and of the sources.
    pub extras: [Option<Tensor<B, 3>>; 2],
    /// Whether the term gives reactions, for which a target needs the extras it has as a source.
    pub mutual: bool,
    pub pullback: Option<Arc<dyn AnyTerm>>,
    pub traversal: Traversal,
}

impl<B: Backend> Request<B> {
    pub(super) fn new(
        name: &'static str,
        term: impl AnyTerm + 'static,
        extras: [Option<Tensor<B, 3>>; 2],
    ) -> Self {
        Self {
            name,
            term: Arc::new(term),
            extras,
            mutual: false,
            pullback: None,
            traversal: Traversal::Direct,
        }
    }
}

/// A request, checked and traced.
pub(super) struct Plan<B: Backend> {
    pub job: PairJob,
    pub tables: [RowTensors<B>; 2],
    /// The parameters as `[1, 1, P]`, if they were given as a tensor.
    pub parameters: Option<Tensor<B, 3>>,
}

impl<B: Backend, F: Formula, const D: usize> Mapped<B, F, D> {
    pub(super) fn new(
        pairs: Pairs<B, D>,
        name: &'static str,
        formula: Result<F, String>,
        parameters: Given<B>,
    ) -> Self {
        Self { bound: Bound { pairs, name, parameters, cutoff: None, softened: false }, formula }
    }

    /// Makes the formula 0 for pairs at `cutoff` or farther apart, which allows
    /// [`Method::Cells`](super::Method::Cells). In a periodic box it is at most half of each side.
    /// Only sums and `dense` take a cutoff: in the other reductions its zeros would count.
    pub fn with_cutoff(self, cutoff: f64) -> Mapped<B, Cutoff<F>, D> {
        Mapped {
            bound: Bound { cutoff: Some(cutoff), ..self.bound },
            formula: self.formula.map(Cutoff),
        }
    }

    /// The same without compiled loops, for a rare sum that would not repay building them.
    pub(crate) fn interpreted(self) -> Mapped<B, Interpreted<F>, D> {
        Mapped { bound: self.bound, formula: self.formula.map(Interpreted) }
    }

    /// Says that the formula is radial, but for one value of each row, half of whose square it adds to r².
    pub(crate) fn softened(mut self) -> Self {
        self.bound.softened = true;
        self
    }

    /// The path that reductions take.
    pub fn path(&self) -> ExecutionPath {
        self.bound.pairs.path()
    }

    /// Σⱼ f(i, j): `[n, outputs]`. It is 0 for a target without sources.
    pub fn sum(&self) -> Result<Tensor<B, D>> {
        let formula = self.formula()?;
        let request = Request {
            mutual: F::RADIAL,
            pullback: pullback(&formula),
            ..Request::new("sum", Plain(formula.clone()), [None, None])
        };
        self.request_sum(request, 0, 1.0)?.once()
    }

    /// Σⱼ f(i, j) wⱼ, the kernel matrix times `weights` `[m, k]`: `[n, k]`.
    pub fn weighted_sum(&self, weights: Tensor<B, D>) -> Result<Tensor<B, D>> {
        self.weighted(weights, 1.0)?.once()
    }

    /// Σⱼ f(i, j) wⱼ (yⱼ − xᵢ), the sum of central forces, with `weights` `[m, 1]`: `[n, d]`.
    pub fn displacement_sum(&self, weights: Tensor<B, D>) -> Result<Tensor<B, D>> {
        self.along(weights, 1.0)?.once()
    }

    /// The whole matrix `[n, m]`, with 0 for dropped pairs. It is for looking at a small problem:
    /// it takes up to 2²⁴ pairs, and has no gradient.
    pub fn dense(&self) -> Result<Tensor<B, D>> {
        self.bound.check_direct("dense")?;
        let plan = self.bound.plan(Request::new(
            "dense",
            Plain(Interpreted(self.single("dense")?)),
            [None, None],
        ))?;
        let (pairs, [systems, n, m]) = (&self.bound.pairs, self.bound.pairs.sizes());
        if (systems * n).saturating_mul(m) > MAX_DENSE {
            return Err(Error::TooLarge(format!(
                "`dense` makes at most {MAX_DENSE} elements, not {} by {m}; reduce instead",
                systems * n
            )));
        }
        if self.bound.is_tracked(&plan) {
            return Err(Error::Unsupported(
                "`dense` has no gradient; reduce instead, or `detach` its inputs".into(),
            ));
        }
        let values = if systems * n * m == 0 {
            self.bound.zeros(m)
        } else {
            tensors::dense(&plan.job, plan.tables)?
        };
        Ok(refit(values, pairs.result_shape(m)))
    }

    /// `factor` times the weighted sum.
    pub(crate) fn weighted(&self, weights: Tensor<B, D>, factor: f64) -> Result<Sum<B, D>> {
        let (formula, weights) = (
            self.single("weighted_sum")?,
            self.bound.pairs.columns(1, "the tensor of weights", weights)?,
        );
        let pullback = pullback(&formula).filter(|_| weights.dims()[2] == 1);
        let request =
            Request::new("weighted sum", Weighted(formula.clone()), [None, Some(weights)]);
        self.request_sum(Request { mutual: F::RADIAL, pullback, ..request }, 0, factor)
    }

    /// `factor` times the displacement sum.
    pub(crate) fn along(&self, weights: Tensor<B, D>, factor: f64) -> Result<Sum<B, D>> {
        if weights.dims()[D - 1] != 1 {
            return Err(Error::Shape(format!(
                "`displacement_sum` takes one weight a source, but the weights are {:?}",
                weights.dims()
            )));
        }
        let (formula, weights) = (
            self.single("displacement_sum")?,
            self.bound.pairs.columns(1, "the tensor of weights", weights)?,
        );
        let request =
            Request::new("displacement sum", Along(formula.clone()), [None, Some(weights)]);
        self.request_sum(Request { mutual: F::RADIAL, ..request }, 1, factor)
    }

    fn request_sum(&self, request: Request<B>, lengths: i32, factor: f64) -> Result<Sum<B, D>> {
        let declared = self.formula()?.declared();
        Ok(Sum { bound: self.bound.clone(), request, declared, lengths, factor })
    }

    /// The displacement sums of the targets and of the sources, given the `weights` of each, from one
    /// visit to each pair. `None` where that is not possible, or no faster than two sums.
    pub(crate) fn displacement_sums_times(
        &self,
        weights: [Tensor<B, D>; 2],
        factor: f64,
    ) -> Result<Option<[Tensor<B, D>; 2]>> {
        let (pairs, formula, [own, other]) = (&self.bound.pairs, self.formula()?, weights);
        let (sizes @ [_, n, m], device) = (pairs.sizes(), own.device());
        if !(F::RADIAL
            && pairs.method == super::Method::Direct
            && Traversal::suits_both_ways(pairs.path(), sizes))
            || B::ad_enabled(&device)
        {
            return Ok(None);
        }
        let extras = [
            Some(pairs.columns(0, "the tensor of weights", own)?),
            Some(pairs.columns(1, "the tensor of weights", other)?),
        ];
        let request = Request {
            traversal: Traversal::BothWays,
            ..Request::new("displacement sums", Along(formula.clone()), extras)
        };
        let sums = self.request_sum(request, 1, factor)?.once()?;
        Ok(Some([sums.clone().narrow(D - 2, 0, n), sums.narrow(D - 2, n, m)]))
    }

    pub(crate) fn formula(&self) -> Result<F> {
        self.formula.clone().map_err(|reason| formula_error(self.bound.name, &reason))
    }

    /// The formula, if it has the one output that `reduction` needs.
    pub(super) fn single(&self, reduction: &str) -> Result<F> {
        let formula = self.formula()?;
        if !F::RADIAL {
            let outputs = self
                .bound
                .plan(Request::new("check", Plain(Interpreted(formula.clone())), [None, None]))?
                .job
                .outputs();
            if outputs != 1 {
                return Err(formula_error(
                    self.bound.name,
                    &format!("`{reduction}` needs one output, and it has {outputs}"),
                ));
            }
        }
        Ok(formula)
    }
}

fn pullback<F: Formula>(formula: &F) -> Option<Arc<dyn AnyTerm>> {
    if const { cfg!(feature = "autodiff") && F::RADIAL && F::COMPILES } {
        Some(Arc::new(throng_math::pairs::terms::Pullback(formula.clone())))
    } else {
        None
    }
}

impl<B: Backend, const D: usize> Bound<B, D> {
    #[inline(never)]
    pub(super) fn plan(
        &self,
        Request { name, term, mut extras, mutual, pullback, traversal }: Request<B>,
    ) -> Result<Plan<B>> {
        let pairs = &self.pairs;
        self.check_cutoff()?;
        let (mut numbers, parameters) = match &self.parameters {
            Given::Numbers(numbers) => (numbers.clone(), None),
            Given::Tensor(tensor, count) if tensor.dims() == [*count] => {
                pairs.check("the tensor of parameters", tensor)?;
                (
                    read(tensor.clone())?,
                    Some(tensor.clone().reshape([1, 1, *count])).filter(|_| *count > 0),
                )
            }
            Given::Tensor(tensor, count) => {
                return Err(Error::Shape(format!(
                    "the formula has {count} parameters, but their tensor is {:?}",
                    tensor.dims()
                )));
            }
        };
        // Each edge is a system of its own, in which no index says that a point meets itself.
        let within = pairs.within && pairs.edges.is_none();
        let mutual = mutual
            && within
            && pairs.path() == ExecutionPath::Simd
            && traversal == Traversal::Direct;
        if mutual {
            extras[0] = extras[1].clone();
        }
        let width = |columns: &Option<Tensor<B, 3>>| {
            columns.as_ref().map_or(0, |columns| columns.dims()[2])
        };
        let layout = Layout {
            dimension: pairs.tables[0].positions.dims()[2],
            values: pairs.tables.each_ref().map(|table| width(&table.values)),
            extras: extras.each_ref().map(width),
            parameters: numbers.len(),
            periodic: pairs.sides.is_some(),
            mutual: mutual || traversal == Traversal::BothWays,
        };
        // Along an open axis, every distance is within half a side, and no side is taken off.
        let period = |&side: &f64| if side.is_finite() { [side, side.recip()] } else { [0.0; 2] };
        numbers.extend(pairs.sides.iter().flatten().flat_map(period));
        numbers.extend(self.cutoff.map(|cutoff| cutoff * cutoff));
        let job = PairJob {
            name: [name, self.name],
            layout,
            trace: term.trace(layout).map_err(|reason| formula_error(self.name, &reason))?,
            term: Some(term),
            pullback: pullback.filter(|_| layout.values == [0, 0]),
            parameters: numbers,
            precision: pairs.precision,
            skip_self: within,
            traversal,
            generic: pairs.path() == ExecutionPath::Generic,
            reach: f64::INFINITY,
        };
        if job.outputs() == 0 {
            return Err(formula_error(self.name, "it has no output"));
        }
        let tables = [0, 1].map(|side| {
            extras[side].take().into_iter().fold(pairs.tables[side].clone(), RowTensors::extended)
        });
        Ok(Plan { job, tables, parameters })
    }

    pub(super) fn is_tracked(&self, plan: &Plan<B>) -> bool {
        let tables = plan
            .tables
            .iter()
            .flat_map(|table| std::iter::once(&table.positions).chain(&table.values));
        tables
            .chain(&plan.parameters)
            .any(|tensor| (self.pairs.engine.is_tracked)(&tensor.clone().into_primitive().tensor()))
    }

    pub(super) fn zeros(&self, columns: usize) -> Tensor<B, 3> {
        let [systems, n, _] = self.pairs.sizes();
        zeros(
            [systems, n, columns],
            &self.pairs.tables[0].positions.device(),
            self.pairs.precision.dtype(),
        )
    }

    /// The sums of `plan`, without any scaling: `[systems, targets, outputs]`.
    pub(super) fn sum(&self, plan: Plan<B>) -> Result<Tensor<B, 3>> {
        let positions = plan.tables.each_ref().map(|table| table.positions.clone());
        PreparedSum::unscaled(&self.pairs.engine, plan).run(positions)
    }
}
