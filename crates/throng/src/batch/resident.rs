//! Tensors that stay on their device. Only row indices pass through the host.
//!
//! An upload of indices and a launch cost far more than one batch's rows take to copy. So a run of
//! batches is gathered at once, and each batch is a slice of that, which on a GPU is only a view.

use std::any::Any;
use std::ops::Range;

use burn::tensor::backend::{Backend, get_device_settings};
use burn::tensor::ops::IntTensor;
use burn::tensor::{DType, Int, Slice, Tensor, TensorData, TensorMetadata, try_read_sync};

use super::data::{Columns, Finish, Parts};
use super::digest;
use super::sequence::Sequence;
use super::source::{Source, SourceLayout};
use super::tensor::{Kind, check_axis};
use crate::backend::unfused;
use crate::profile::{Activity, Recorder};
use crate::{Error, Result};

/// The batches that are gathered together, and what has been gathered for them.
#[derive(Default)]
pub(super) struct Run {
    batches: Range<u64>,
    /// Their rows. A short last batch is filled up, so that no slice ends out of alignment.
    rows: Vec<u64>,
    /// Where the rows of the present batch start.
    start: usize,
    /// The indices on each device, and each member's rows with its number.
    made: Vec<Box<dyn Any + Send>>,
}

impl Run {
    /// Turns to `batch`, which starts a run of at most `most` batches unless it lies in this one.
    pub(super) fn move_to(&mut self, sequence: &Sequence, batch: u64, most: u64) {
        let each = sequence.plan.share_len(sequence.plan.covered(1)) as usize;
        if most > 0 && !self.batches.contains(&batch) {
            *self = Self {
                batches: batch..sequence.plan.batches().min(batch + most),
                ..Self::default()
            };
            for batch in self.batches.clone() {
                self.rows.extend(sequence.deal(batch).0);
                self.rows.resize(self.rows.len().next_multiple_of(each), 0);
            }
        }
        self.start = (batch - self.batches.start) as usize * each;
    }

    /// What was made earlier and `is_wanted`, or else what `make` gives.
    fn once<T: Any + Clone + Send>(
        &mut self,
        is_wanted: impl Fn(&T) -> bool,
        make: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let found = self
            .made
            .iter()
            .filter_map(|made| made.downcast_ref::<T>())
            .find(|made| is_wanted(made));
        found.cloned().unwrap_or_else(|| {
            let made = make(self);
            self.made.push(Box::new(made.clone()));
            made
        })
    }
}

/// A way to gather rows of the first axis that is quicker than `select`, where it applies.
pub(super) type Take<B, P> = fn(&P, &IntTensor<B>) -> Option<P>;

#[derive(Clone)]
pub(super) struct Resident<B: Backend, K: Kind<B>> {
    pub(super) tensor: K::Primitive,
    pub(super) axis: usize,
    pub(super) take: Take<B, K::Primitive>,
}

fn indices<B: Backend>(rows: &[u64], device: &B::Device) -> Tensor<B, 1, Int> {
    let data = TensorData::new(rows.iter().map(|&row| row as i64).collect(), [rows.len()]);
    Recorder::current()
        .transfer("batch indices", 4 * rows.len(), || Tensor::from_data(data, device))
}

impl<B: Backend, K: Kind<B>> Resident<B, K> {
    /// Adds the tensor to the data. A backward pass uses up the operations that it goes through, so
    /// the batches of a tensor that `is_tracked` share none.
    pub(super) fn prepare<const D: usize>(
        self,
        is_tracked: bool,
        columns: &mut Columns,
    ) -> Result<Finish<Tensor<B, D, K>>> {
        let (shape, device) = (self.tensor.shape(), K::device(&self.tensor));
        let index_type = DType::from(get_device_settings::<B>(&device).int_dtype);
        check_axis(&shape, self.axis)?;
        // A GPU does not check indices, so one that wrapped round would fetch another row.
        if shape[self.axis] as u64 > 1 << (8 * index_type.size() - 1) {
            return Err(Error::TooLarge(format!(
                "{} rows are more than the backend's {} indices reach; keep the data on the host, \
                 in an `Array`, and use `Upload`",
                shape[self.axis],
                index_type.name()
            )));
        }
        let in_runs = !is_tracked && self.axis == 0 && shape.num_elements() > 0;
        if in_runs {
            columns.run_bytes += shape.num_elements() / shape[0] * self.tensor.dtype().size();
        }
        columns.on_device = true;
        let member = columns.sources.len();
        Ok(columns.add(self.clone(), move |rows, parts: &mut Parts<'_>| {
            let batch = Tensor::new(match parts.run.as_deref_mut().filter(|_| in_runs) {
                Some(run) => self.slice_of(run, member, rows.len()),
                None => self.select(rows.len(), || indices(&rows, &device)),
            });
            let target = parts.device::<B>(&device);
            Ok(if *target == device { batch } else { batch.to_device(target) })
        }))
    }

    /// The present batch of `run`, which has this many `rows`.
    fn slice_of(&self, run: &mut Run, member: usize, rows: usize) -> K::Primitive {
        let (device, count) = (K::device(&self.tensor), run.rows.len());
        let shared = |run: &mut Run| {
            run.once(
                |made: &Tensor<B, 1, Int>| made.device() == device,
                |run| indices(&run.rows, &device),
            )
        };
        let gather = |run: &mut Run| (member, self.select(count, || shared(run)));
        let (_, all) = run.once(|(of, _): &(usize, K::Primitive)| *of == member, gather);
        if rows == count {
            return all;
        }
        let mut slices = vec![Slice::full(); all.shape().len()];
        slices[0] = (run.start..run.start + rows).into();
        K::slice(all, &slices)
    }

    fn select(&self, count: usize, indices: impl FnOnce() -> Tensor<B, 1, Int>) -> K::Primitive {
        let (mut shape, device) = (self.tensor.shape(), K::device(&self.tensor));
        if shape.num_elements() == 0 {
            // An empty launch is not safe on every GPU.
            shape[self.axis] = count;
            return K::empty(shape, &device, self.tensor.dtype());
        }
        let (indices, recorder) = (indices().into_primitive(), Recorder::current());
        if let Some(taken) = (self.axis == 0).then(|| (self.take)(&self.tensor, &indices)).flatten()
        {
            return taken;
        }
        recorder.time(Activity::Kernel, "batch select", || {
            let batch =
                unfused::<B, _>(&device, || K::select(self.tensor.clone(), self.axis, indices));
            if recorder.is_on() {
                // A failure shows again when the batch is read.
                let _ = B::sync(&device);
            }
            batch
        })
    }
}

impl<B: Backend, K: Kind<B>> Source for Resident<B, K> {
    type Batch = Vec<u64>;

    fn rows(&self) -> u64 {
        self.tensor.shape()[self.axis] as u64
    }

    fn read(&self, rows: &[u64]) -> Result<Vec<u64>> {
        Ok(rows.to_vec())
    }

    fn fingerprint(&self) -> u64 {
        digest::of_sample(&self.tensor.shape(), self.axis, |rows| {
            let device = K::device(&self.tensor);
            let sample = self.select(rows.len(), || indices(rows, &device));
            B::sync(&device).ok()?;
            try_read_sync(K::into_data_async(sample))?.ok()
        })
    }

    fn layout(&self) -> Option<SourceLayout> {
        Some(SourceLayout::default())
    }
}
