//! Lists that are made on the host and summed on the device: those of one sum over cells, and a tree's on
//! the generic path.

use std::ops::Range;

use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor, TensorData};
use rayon::prelude::*;
use throng_math::lanes::Element;
use throng_math::pairs::RowSlices;
use throng_math::pairs::lists::{Lists, Reach};

use super::{PairJob, RowTensors, Traversal, read, select, tensors};
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result};

/// Targets that share a list: the threads of a GPU's group.
pub(super) const TARGETS: usize = 128;
/// Entries in the lists of one batch, past which no more groups join it.
const BATCH: usize = 1 << 23;

/// Whole groups of targets, all sources, and the groups' lists.
pub(super) struct Batch<B: Backend> {
    pub tables: [RowTensors<B>; 2],
    pub lists: Vec<Vec<u32>>,
}

pub(super) fn list_error(reason: String) -> Error {
    Error::Invalid(format!("the rows cannot be sorted into cells: {reason}"))
}

/// Each target's sum, given what `sum` makes of each batch: `[1, targets, outputs]`.
pub(super) fn pair_sum<B: Backend>(
    job: &PairJob,
    tables: [RowTensors<B>; 2],
    reach: Reach,
    sum: &dyn Fn(Batch<B>) -> Result<Tensor<B, 3>>,
) -> Result<Tensor<B, 3>> {
    let (device, [targets, sources]) = (tables[0].positions.device(), tables);
    let host = [
        read(targets.positions.clone())?,
        read(sources.positions.clone())?,
        sources.values.clone().map_or(Ok(Vec::new()), read)?,
    ];
    let sorted =
        Recorder::current().time(Activity::Kernel, "sort into cells (host)", || {
            match job.precision {
                Precision::F32 => sort::<f32>(job, reach, host),
                Precision::F64 => sort::<f64>(job, reach, host),
            }
        })?;
    let indices = |rows: Vec<u32>| {
        let shape = [rows.len()];
        Tensor::<B, 1, Int>::from_data(TensorData::new(rows, shape), &device)
    };
    let rows = Tensor::<B, 3>::from_data(sorted.rows, (&device, job.precision.dtype()));
    let (dimension, width) = (job.layout.dimension, rows.dims()[2]);
    let sources = RowTensors {
        positions: rows.clone().narrow(2, 0, dimension),
        values: (width > dimension).then(|| rows.narrow(2, dimension, width - dimension)),
    };
    let (groups, mut done, mut parts) = (sorted.order.len().div_ceil(TARGETS), 0, Vec::new());
    while done < groups {
        let mut lists = Vec::new();
        Recorder::current().time(Activity::Kernel, "make lists (host)", || {
            while done + lists.len() < groups && lists.iter().map(Vec::len).sum::<usize>() < BATCH {
                let next = done + lists.len();
                lists.extend((sorted.lists)(next..groups.min(next + 64)));
            }
        });
        let rows = sorted.order[done * TARGETS..].iter().take(lists.len() * TARGETS);
        let rows = indices(rows.copied().collect());
        done += lists.len();
        let targets = targets.clone().map(|part| select(part, 1, rows.clone()));
        parts.push(sum(Batch { tables: [targets, sources.clone()], lists })?);
    }
    let mut places = vec![0; sorted.order.len()];
    (0..).zip(&sorted.order).for_each(|(place, &row)| places[row as usize] = place);
    Ok(select(Tensor::cat(parts, 1), 1, indices(places)))
}

/// [`Lists`] of either precision.
struct Sorted {
    order: Vec<u32>,
    rows: TensorData,
    lists: Box<dyn Fn(Range<usize>) -> Vec<Vec<u32>>>,
}

/// `host` is the targets' positions, and the sources' positions and values.
fn sort<E: Element + burn::tensor::Element>(
    job: &PairJob,
    reach: Reach,
    host: [Vec<f64>; 3],
) -> Result<Sorted> {
    let [targets, sources, values] =
        host.map(|part| part.into_iter().map(E::narrow).collect::<Vec<_>>());
    let tables = [(&targets, &[][..]), (&sources, &values)].map(|(positions, values)| RowSlices {
        positions,
        values,
        rows: positions.len() / job.layout.dimension,
    });
    let lists =
        Lists::new(reach, job.layout, tables, job.skip_self, TARGETS).map_err(list_error)?;
    let width = job.layout.widths()[1];
    Ok(Sorted {
        order: lists.order().to_vec(),
        rows: TensorData::new(lists.rows().to_vec(), [1, lists.rows().len() / width, width]),
        lists: Box::new(move |groups| {
            let list = |group| {
                let mut list = Vec::new();
                lists.append(group, &mut list);
                list
            };
            groups.into_par_iter().map(list).collect()
        }),
    })
}

/// A batch as tensor operations: each group and its list are a small problem of their own.
pub(super) fn generic<B: Backend>(
    job: &PairJob,
    Batch { tables: [targets, sources], lists }: Batch<B>,
) -> Result<Tensor<B, 3>> {
    let (job, device) =
        (PairJob { traversal: Traversal::Direct, ..job.clone() }, targets.positions.device());
    let sum = |(group, list): (usize, Vec<u32>)| {
        let (count, shape) = (TARGETS.min(targets.rows() - group * TARGETS), [list.len()]);
        if list.is_empty() {
            return Ok(Tensor::zeros([1, count, job.outputs()], (&device, job.precision.dtype())));
        }
        let list = Tensor::<B, 1, Int>::from_data(TensorData::new(list, shape), &device);
        let targets = targets.clone().map(|part| part.narrow(1, group * TARGETS, count));
        tensors::pair_sum(
            &job,
            [targets, sources.clone().map(|part| select(part, 1, list.clone()))],
            false,
        )
    };
    Ok(Tensor::cat(lists.into_iter().enumerate().map(sum).collect::<Result<_>>()?, 1))
}
