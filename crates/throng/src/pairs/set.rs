//! The pairs to reduce over, and the checks on their tensors.

use std::any::type_name;

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::pairs::{OfDistance, OfPair, Pairwise, Radial, Recorded};
use throng_math::program::Traced;

use super::edges::Edges;
use super::engine::Engine;
use super::{Mapped, Method, Parameters};
use crate::backend::{RowTensors, reshaped};
use crate::parameters::Given;
use crate::{Error, ExecutionPath, Precision, Result, ThrongBackend};

/// Every pair of a target and a source.
///
/// Positions are `[n, d]`, or `[batch, n, d]` for independent systems. Every other tensor, and every
/// result, has the same leading axes. A batch of targets may share one set of sources `[1, m, d]`,
/// whose values and weights are then `[1, m, k]`. Nothing is copied for that.
///
/// ```
/// use throng::prelude::*;
///
/// let x = Tensor::<Cpu, 2>::from_data([[1.0], [9.0]], &Default::default());
/// let sums = Pairs::within(x)?.with_box(&[10.0])?.map_fn(|r2| r2).sum()?;
/// assert_eq!(sums.into_data().iter::<f32>().collect::<Vec<_>>(), [4.0, 4.0]);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pairs<B: Backend, const D: usize = 2> {
    pub(super) engine: Engine<B>,
    /// The targets and the sources. Targets that share their sources are one system here.
    pub(super) tables: [RowTensors<B>; 2],
    /// The shapes that the caller gave their positions.
    shapes: [[usize; D]; 2],
    pub(super) precision: Precision,
    pub(super) within: bool,
    /// The sides of a periodic box.
    pub(super) sides: Option<Vec<f64>>,
    pub(super) method: Method,
    /// The only pairs that count, if they are listed.
    pub(super) edges: Option<Edges<B>>,
}

/// Fails unless `sides` describe a box in this dimension.
pub(crate) fn check_sides(sides: &[f64], dimension: usize) -> Result<()> {
    if sides.len() != dimension || !sides.iter().all(|&side| side >= f64::MIN_POSITIVE) {
        return Err(Error::Invalid(format!(
            "the box is {sides:?}, but needs a side above 0 for each of {dimension} axes; an infinite one leaves its axis open"
        )));
    }
    Ok(())
}

impl<B: ThrongBackend, const D: usize> Pairs<B, D> {
    /// Each of `targets` `[n, d]` with each of `sources` `[m, d]`.
    #[inline(never)]
    pub fn new(targets: Tensor<B, D>, sources: Tensor<B, D>) -> Result<Self> {
        Self::build(Engine::native(), targets, sources, false)
    }

    /// Each of `points` `[n, d]` with each of the others. Pairs of equal index are dropped, and
    /// points that merely coincide are not.
    #[inline(never)]
    pub fn within(points: Tensor<B, D>) -> Result<Self> {
        Self::build(Engine::native(), points.clone(), points, true)
    }
}

impl<B: ThrongBackend> Pairs<B> {
    /// As `within`, for rows that are `systems` independent systems one after another.
    pub(crate) fn within_each(points: Tensor<B, 2>, systems: usize) -> Result<Self> {
        let (mut pairs, [rows, dimension]) = (Self::within(points.clone())?, points.dims());
        if systems != 1 {
            pairs.tables = pairs.tables.map(|table| {
                table.map(|part| reshaped(B::reshape, part, [systems, rows / systems, dimension]))
            });
        }
        Ok(pairs)
    }
}

impl<B: Backend, const D: usize> Pairs<B, D> {
    /// As [`new`](Self::new), as tensor operations, for a backend that is no [`ThrongBackend`].
    /// Under autodiff these are recorded one by one, in O(n m) memory, and parameters get no gradient.
    pub fn new_generic(targets: Tensor<B, D>, sources: Tensor<B, D>) -> Result<Self> {
        Self::build(Engine::generic(), targets, sources, false)
    }

    /// As [`within`](Self::within), in the way of [`new_generic`](Self::new_generic).
    pub fn within_generic(points: Tensor<B, D>) -> Result<Self> {
        Self::build(Engine::generic(), points.clone(), points, true)
    }

    #[inline(never)]
    fn build(
        engine: Engine<B>,
        targets: Tensor<B, D>,
        sources: Tensor<B, D>,
        within: bool,
    ) -> Result<Self> {
        const { assert!(D == 2 || D == 3, "positions are [n, d] or [batch, n, d]") };
        let shapes @ [x, y] = [targets.dims(), sources.dims()];
        let shared = y[..D - 2] == [1];
        if x[D - 1] != y[D - 1] || (x[..D - 2] != y[..D - 2] && !shared) || x[D - 1] == 0 {
            return Err(Error::Shape(format!(
                "the targets are {x:?} and the sources {y:?}, but only their numbers of rows may differ, and the last axis, \
                 the dimension, must be at least 1; a batch may also share sources [1, m, d]"
            )));
        }
        let folded = |shape: [usize; D]| {
            let (systems, rows) = (shape[..D - 2].iter().product(), shape[D - 2]);
            if shared { [1, systems * rows, shape[D - 1]] } else { [systems, rows, shape[D - 1]] }
        };
        if folded(x)[1].max(y[D - 2]) > 1 << 29 {
            return Err(Error::TooLarge(
                "pairs are limited to 2^29 targets and 2^29 sources; split the problem".into(),
            ));
        }
        let precision = Precision::of(&targets)?;
        (engine.admit)(&targets.device(), precision, 0)?;
        let table = |positions: Tensor<B, D>| {
            let shape = folded(positions.dims());
            RowTensors { positions: reshaped(engine.reshape, positions, shape), values: None }
        };
        let pairs = Self {
            tables: [table(targets), table(sources)],
            engine,
            shapes,
            precision,
            within,
            sides: None,
            method: Method::Direct,
            edges: None,
        };
        pairs.check("the sources' tensor", &pairs.tables[1].positions)?;
        Ok(pairs)
    }

    /// Gives each target values `[n, v]` for a [`Pairwise`] formula to read, after any it has.
    pub fn with_target_values(self, values: Tensor<B, D>) -> Result<Self> {
        self.extended(0, "the tensor of target values", values)
    }

    /// Gives each source values `[m, v]` for a [`Pairwise`] formula to read, after any it has.
    pub fn with_source_values(self, values: Tensor<B, D>) -> Result<Self> {
        self.extended(1, "the tensor of source values", values)
    }

    /// Gives the same values to the targets and the sources.
    pub fn with_values(self, values: Tensor<B, D>) -> Result<Self> {
        self.with_target_values(values.clone())?.with_source_values(values)
    }

    /// Puts the points in a periodic box with these `sides`, one for each axis. Each target then
    /// sees the nearest image of each source. The points need not lie inside the box. An infinite
    /// side leaves its axis open.
    pub fn with_box(self, sides: &[f64]) -> Result<Self> {
        check_sides(sides, self.shapes[0][D - 1])?;
        Ok(Self { sides: Some(sides.to_vec()), ..self })
    }

    /// Sets how sums find their pairs.
    #[must_use]
    pub fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Runs the reductions as tensor operations, even where the backend has a fused path.
    #[must_use]
    pub fn force_generic(mut self) -> Self {
        self.engine.path = ExecutionPath::Generic;
        self
    }

    /// The path that reductions take. There is no fallback: if it cannot run, they fail.
    pub fn path(&self) -> ExecutionPath {
        self.engine.path
    }

    /// Maps a function of squared distance over the pairs.
    pub fn map<F: Radial<P>, const P: usize>(
        self,
        formula: F,
        parameters: impl Into<Parameters<B, P>>,
    ) -> Mapped<B, OfDistance<F, P>, D> {
        Mapped::new(self, type_name::<F>(), Ok(OfDistance(formula)), parameters.into().0)
    }

    /// Maps a function of both whole rows over the pairs.
    pub fn map_rows<F: Pairwise<P>, const P: usize>(
        self,
        formula: F,
        parameters: impl Into<Parameters<B, P>>,
    ) -> Mapped<B, OfPair<F, P>, D> {
        Mapped::new(self, type_name::<F>(), Ok(OfPair(formula)), parameters.into().0)
    }

    /// Maps a closure of squared distance, such as `|r2| (-r2).exp()`, over the pairs. On a GPU it
    /// is as fast as a [`Radial`]; on the CPU it is interpreted.
    pub fn map_fn(self, function: impl FnOnce(Traced) -> Traced) -> Mapped<B, Recorded, D> {
        Mapped::new(self, "closure", Recorded::new(function), Given::Numbers(Vec::new()))
    }

    #[inline(never)]
    fn extended(mut self, side: usize, what: &'static str, values: Tensor<B, D>) -> Result<Self> {
        let values = self.columns(side, what, values)?;
        self.tables[side] = self.tables[side].clone().extended(values);
        Ok(self)
    }

    /// `tensor`, which has a row for each row of one side, as `[systems, rows, columns]`.
    #[inline(never)]
    pub(super) fn columns(
        &self,
        side: usize,
        what: &'static str,
        tensor: Tensor<B, D>,
    ) -> Result<Tensor<B, 3>> {
        let (shape, positions) = (tensor.dims(), self.shapes[side]);
        if shape[..D - 1] != positions[..D - 1] || shape[D - 1] == 0 {
            let rows = ["targets", "sources"][side];
            return Err(Error::Shape(format!(
                "{what} is {shape:?} and the {rows} are {positions:?}, but it needs a row for each of them, and at least one column"
            )));
        }
        self.check(what, &tensor)?;
        let [systems, rows, _] = self.tables[side].positions.dims();
        Ok(reshaped(self.engine.reshape, tensor, [systems, rows, shape[D - 1]]))
    }

    /// Fails unless `tensor` has the precision and the device of the targets.
    pub(super) fn check<const R: usize>(
        &self,
        what: &'static str,
        tensor: &Tensor<B, R>,
    ) -> Result<()> {
        crate::precision::check_alike(
            what,
            tensor,
            self.precision,
            &self.tables[0].positions.device(),
        )
    }

    /// The shape of a result with this many columns.
    pub(super) fn result_shape(&self, columns: usize) -> [usize; D] {
        let mut shape = self.shapes[0];
        shape[D - 1] = columns;
        shape
    }

    /// The numbers of systems, of targets and of sources.
    pub(super) fn sizes(&self) -> [usize; 3] {
        [self.tables[0].positions.dims()[0], self.tables[0].rows(), self.tables[1].rows()]
    }

    /// The same as the caller counts them: a batch that shares its sources is still a batch.
    pub(super) fn unfolded_sizes(&self) -> [usize; 3] {
        if D == 3 {
            [self.shapes[0][0], self.shapes[0][1], self.shapes[1][1]]
        } else {
            self.sizes()
        }
    }

    /// How many pairs each target is in.
    pub(super) fn partners(&self) -> usize {
        self.tables[1].rows().saturating_sub(self.within.into())
    }
}
