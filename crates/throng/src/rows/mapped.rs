//! A formula over rows, and what can be made of it.

use std::fmt;
use std::ops::Range;

use burn::tensor::{Int, Tensor, TensorPrimitive};

use super::Applied;
use super::applied::Statistic;
use crate::formula::{Output, Traced};
use crate::slices::Item;
use crate::{ExecutionPath, Histogram, Result, ThrongBackend};

/// What a closure returns, and the rank `D` of the tensor that collects it: 1 for a number, and 2 for
/// an array of numbers or a pair of these.
#[diagnostic::on_unimplemented(
    message = "a closure over rows cannot return `{Self}`",
    note = "return a number or an array of numbers; turn a mask into one with `Traced::select(mask, 1.0, 0.0)`"
)]
pub trait Outputs<const D: usize>: Output<Traced> {}

impl Outputs<1> for Traced {}
impl<const K: usize> Outputs<2> for [Traced; K] {}
impl<A: Output<Traced>, C: Output<Traced>> Outputs<2> for (A, C) {}

/// A formula mapped over [`Rows`](super::Rows). Nothing is computed until it is collected or
/// reduced, and each of those is one pass that makes no other tensor.
///
/// Under `Autodiff`, every result that is a tensor of floats has a gradient by the columns, the
/// tables and any tensor of parameters.
#[must_use = "nothing is computed until the rows are collected or reduced"]
pub struct MappedRows<'a, B: ThrongBackend, const D: usize = 2>(pub(super) Applied<'a, B>);

impl<B: ThrongBackend, const D: usize> fmt::Debug for MappedRows<'_, B, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MappedRows")
            .field("rows", &self.0.rows)
            .field("formula", &self.0.name)
            .finish_non_exhaustive()
    }
}

fn array<T, const K: usize>(parts: Vec<T>) -> [T; K] {
    parts.try_into().unwrap_or_else(|_| unreachable!("there is a part for each that was asked for"))
}

impl<B: ThrongBackend, const D: usize> MappedRows<'_, B, D> {
    /// The path that it takes.
    pub fn path(&self) -> ExecutionPath {
        self.0.rows.path()
    }

    /// The outputs of every row: `[n]` for a closure that returns one number, and else `[n, outputs]`.
    pub fn collect(&self) -> Result<Tensor<B, D>> {
        let tensor = match D {
            1 => self.0.vectors(1)?.remove(0).into_primitive(),
            _ => self.0.split(None)?.remove(0).into_primitive(),
        };
        Ok(Tensor::from_primitive(TensorPrimitive::Float(tensor.tensor())))
    }

    /// Each of the `K` outputs as a tensor of its own: `[n]`.
    pub fn columns<const K: usize>(&self) -> Result<[Tensor<B, 1>; K]> {
        self.0.vectors(K).map(array)
    }

    /// The outputs in several tensors, each of which takes the next of them: `[n, width]`.
    pub fn split<const K: usize>(&self, widths: [usize; K]) -> Result<[Tensor<B, 2>; K]> {
        self.0.split(Some(&widths)).map(array)
    }

    /// Overwrites `slice` with the outputs of every row, in row-major order. It must have the rows'
    /// precision and exactly their size. A CPU writes straight into it.
    pub fn write_to<T: Item>(&self, slice: &mut [T]) -> Result<()> {
        self.0.write(T::bytes_mut(slice), T::PRECISION, T::WIDTH)
    }

    /// The sum of each output over the rows: `[outputs]`. Short blocks are summed in the rows'
    /// precision and their sums in f64, so the error does not grow with the number of rows.
    pub fn sum(&self) -> Result<Tensor<B, 1>> {
        Ok(self.0.statistics(&[Statistic::Sum])?.remove(0))
    }

    /// The mean of each output over the rows, of which there must be at least one: `[outputs]`.
    pub fn mean(&self) -> Result<Tensor<B, 1>> {
        Ok(self.0.statistics(&[Statistic::Mean])?.remove(0))
    }

    /// The mean and the variance of each output: `[outputs]` each. As with Burn's `var`, the variance
    /// has Bessel's correction, so there must be at least two rows.
    pub fn mean_and_variance(&self) -> Result<(Tensor<B, 1>, Tensor<B, 1>)> {
        self.0
            .statistics(&[Statistic::Mean, Statistic::Variance])
            .map(|both| array::<_, 2>(both).into())
    }

    /// The least value of each output, and its row: `[outputs]` each. Of equal values the first
    /// wins, and NaN wins over every number. There must be a row, and fewer than 2³¹.
    pub fn min_with_indices(&self) -> Result<(Tensor<B, 1>, Tensor<B, 1, Int>)> {
        self.0.extremes(-1.0)
    }

    /// As [`min_with_indices`](Self::min_with_indices), for the largest value.
    pub fn max_with_indices(&self) -> Result<(Tensor<B, 1>, Tensor<B, 1, Int>)> {
        self.0.extremes(1.0)
    }

    /// Counts the one output in this many equal `bins` over `range`.
    pub fn histogram(&self, bins: usize, range: Range<f64>) -> Result<Histogram> {
        self.0.histogram(bins, range)
    }
}
