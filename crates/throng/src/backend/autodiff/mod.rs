//! `Autodiff` over any Throng backend.

mod expanded;
mod pairs;
mod routes;
mod rows;

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::tensor::ops::{BoolTensor, FloatTensor, IntTensor};

use std::ops::Range;

use burn::tensor::{Int, Tensor};

use super::mesh::{Mesh, Wrapped};
use super::{
    ExecutionPath, IntegerJob, PairJob, Ranking, Reducer, RowInputs, RowJob, RowTensors, Seeding,
    ThrongBackend,
};
use crate::{Precision, Result};

impl<B: ThrongBackend, C: CheckpointStrategy> ThrongBackend for Autodiff<B, C> {
    const ON_HOST: bool = B::ON_HOST;
    const PATH: ExecutionPath = B::PATH;

    fn admit(device: &Self::Device, precision: Precision, elements: usize) -> Result<()> {
        B::admit(device, precision, elements)
    }

    fn mesh(job: &throng_math::mesh::Job, device: &Self::Device) -> Result<Box<dyn Mesh<Self>>> {
        let (inwards, outwards) = (Tensor::<Self, 2>::inner, Tensor::<Self, 2>::from_inner);
        Ok(Box::new(Wrapped::<Self, B> { mesh: B::mesh(job, device)?, inwards, outwards }))
    }

    fn is_tracked(tensor: &FloatTensor<Self>) -> bool {
        tensor.is_tracked()
    }

    fn magnitudes(inputs: Vec<Tensor<Self, 3>>) -> Result<Vec<f64>> {
        B::magnitudes(inputs.into_iter().map(Tensor::inner).collect())
    }

    fn pair_sum(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        parameters: Option<Tensor<Self, 3>>,
    ) -> Result<Tensor<Self, 3>> {
        pairs::pair_sum(job, tables, parameters)
    }

    fn pair_smallest(
        job: &PairJob,
        tables: [RowTensors<Self>; 2],
        k: usize,
    ) -> Result<Ranking<Self>> {
        let (values, indices) =
            B::pair_smallest(job, tables.map(|table| table.map(Tensor::inner)), k)?;
        Ok((Tensor::from_inner(values), Tensor::from_inner(indices)))
    }

    fn routed(
        tensor: Tensor<Self, 3>,
        ends: &super::Ends<B>,
        route: super::Route,
    ) -> Tensor<Self, 3> {
        routes::routed(tensor, ends, route)
    }

    fn rows(
        job: &RowJob<'_>,
        inputs: &RowInputs<'_, Self>,
        rows: Range<u64>,
        widths: &[usize],
    ) -> Result<Vec<Tensor<Self, 2>>> {
        let arrays = B::rows(job, &inputs.unwrapped(|tensor| tensor.primitive), rows, widths)?;
        Ok(arrays.into_iter().map(Tensor::from_inner).collect())
    }

    fn reducer<'a>(
        job: RowJob<'a>,
        inputs: &RowInputs<'a, Self>,
        rows: u64,
    ) -> Result<Box<dyn Reducer + 'a>> {
        B::reducer(job, &inputs.unwrapped(|tensor| tensor.primitive), rows)
    }

    fn with_row_gradient(
        result: Tensor<Self, 2>,
        job: &RowJob<'_>,
        inputs: &RowInputs<'_, Self>,
        how: (u64, Seeding, bool),
    ) -> Result<Tensor<Self, 2>> {
        rows::attach(result, job, inputs, how)
    }

    fn take_rows(tensor: &FloatTensor<Self>, rows: &IntTensor<Self>) -> Option<FloatTensor<Self>> {
        let taken =
            B::take_rows(&Some(tensor).filter(|tensor| !tensor.is_tracked())?.primitive, rows)?;
        Some(<Self as burn::tensor::backend::AutodiffBackend>::from_inner(taken))
    }

    fn integers(job: &IntegerJob, device: &Self::Device) -> Result<Tensor<Self, 1, Int>> {
        B::integers(job, device).map(Tensor::from_inner)
    }

    fn float_bytes(tensor: &FloatTensor<Self>) -> Option<&[u8]> {
        B::float_bytes(&tensor.primitive).filter(|_| !tensor.is_tracked())
    }

    fn int_bytes(tensor: &IntTensor<Self>) -> Option<&[u8]> {
        B::int_bytes(tensor)
    }

    fn bool_bytes(tensor: &BoolTensor<Self>) -> Option<&[u8]> {
        B::bool_bytes(tensor)
    }
}
