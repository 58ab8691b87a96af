//! Searches for neighbours. They run on the host, whatever the backend.

use std::fmt::Display;

use burn::tensor::backend::Backend;
use burn::tensor::{DType, TensorData};
use throng_math::lanes::Isa;
use throng_math::pairs::Distance;
use throng_math::pairs::search::{Edges, Search, Searchable};

use super::{RowTensors, read_data};
use crate::profile::{Activity, Recorder};
use crate::{Error, Result};

/// The positions of some pairs, on the host. There is at least one system, target and source.
pub(crate) struct Points<'a> {
    targets: TensorData,
    /// `None` if they are the targets, and pairs of equal index are dropped.
    sources: Option<TensorData>,
    sides: Option<&'a [f64]>,
}

impl<'a> Points<'a> {
    pub(crate) fn read<B: Backend>(
        [targets, sources]: &[RowTensors<B>; 2],
        within: bool,
        sides: Option<&'a [f64]>,
    ) -> Result<Self> {
        let read = |table: &RowTensors<B>| read_data(table.positions.clone());
        let sources = (!within).then(|| read(sources)).transpose()?;
        Ok(Self { targets: read(targets)?, sources, sides })
    }

    /// Each target's `k` least distances and their sources, in a `shape` that ends in `k`.
    pub(crate) fn nearest(
        &self,
        title: impl Display,
        distance: Distance,
        shape: &[usize],
    ) -> Result<[TensorData; 2]> {
        fn typed<E: Searchable + burn::tensor::Element>(
            search: Search<'_, E>,
            distance: Distance,
            shape: &[usize],
        ) -> Result<[TensorData; 2]> {
            let (values, indices) =
                E::nearest(search, distance, shape[shape.len() - 1]).map_err(search_error)?;
            Ok([TensorData::new(values, shape.to_vec()), TensorData::new(indices, shape.to_vec())])
        }
        Recorder::current().time(Activity::Kernel, title, || match self.targets.dtype {
            DType::F64 => typed(self.search::<f64>()?, distance, shape),
            _ => typed(self.search::<f32>()?, distance, shape),
        })
    }

    /// The pairs whose squared distance is below `radius2`, unless there are more than `most`.
    pub(crate) fn edges(&self, radius2: f64, most: usize) -> Result<Option<Edges>> {
        Recorder::current().time(Activity::Kernel, "find neighbours (host)", || {
            let edges = match self.targets.dtype {
                DType::F64 => f64::edges(self.search()?, radius2, most),
                _ => f32::edges(self.search()?, radius2, most),
            };
            edges.map_err(search_error)
        })
    }

    fn search<E: Searchable>(&self) -> Result<Search<'_, E>> {
        let tables = [&self.targets, self.sources.as_ref().unwrap_or(&self.targets)];
        Ok(Search {
            isa: Isa::chosen().map_err(Error::Invalid)?,
            systems: self.targets.shape[0],
            dimension: self.targets.shape[2],
            positions: tables.map(|table| bytemuck::cast_slice(table.as_bytes())),
            sides: self.sides,
            within: self.sources.is_none(),
        })
    }
}

fn search_error(reason: String) -> Error {
    Error::Invalid(format!("the points cannot be searched: {reason}"))
}
