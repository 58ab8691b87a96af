//! Pairwise reductions in tiles of tensor operations, in O(N) memory.

use std::ops::Range;

use burn::tensor::backend::Backend;
use burn::tensor::{Bool, Int, Tensor};
use rayon::prelude::*;
use throng_math::program::{Input, Op};

use super::evaluate::{Evaluator, Value};
use super::{is_host, is_nan, lowered, tile_elements};
use crate::backend::{PairJob, Ranking, RowTensors, Traversal, listed, unfused};
use crate::profile::{Activity, Recorder};
use crate::{Error, Result};

/// A GPU adds a row up in order, which is slow and loses digits, so a longer row is folded first.
const ROW: usize = 128;
/// The most sources in a tile.
const SOURCES: usize = 8 * ROW;

struct Tiles<'a, B: Backend> {
    job: &'a PairJob,
    evaluator: Evaluator<B>,
    /// Each column of the targets as `[systems, n, 1]`, and of the sources as `[systems, 1, m]`.
    columns: [Vec<Tensor<B, 3>>; 2],
    /// Systems, targets and sources.
    sizes: [usize; 3],
}

fn blocks(count: usize, length: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(length).map(move |start| start..count.min(start + length))
}

impl<'a, B: Backend> Tiles<'a, B> {
    fn new(job: &'a PairJob, tables: [RowTensors<B>; 2]) -> Result<Self> {
        let device = tables[0].positions.device();
        let trace = lowered(&job.trace, job.name[1], &B::name(&device), job.precision)?;
        let evaluator = Evaluator::new(trace, (&device, job.precision).into());
        let [systems, n, m] = [tables[0].positions.dims()[0], tables[0].rows(), tables[1].rows()];
        let split = |table: &RowTensors<B>, shape: [usize; 3]| {
            let columns = std::iter::once(&table.positions).chain(&table.values).flat_map(|part| {
                // Adding zeros makes a dense copy; views of views are summed wrongly on some backends.
                (0..part.dims()[2]).map(|column| {
                    evaluator.full([systems, table.rows(), 1], 0.0)
                        + part.clone().narrow(2, column, 1)
                })
            });
            columns.map(|column| column.reshape(shape)).collect()
        };
        let columns = [split(&tables[0], [systems, n, 1]), split(&tables[1], [systems, 1, m])];
        Ok(Self { job, evaluator, columns, sizes: [systems, n, m] })
    }

    /// Hands each output on the tile of these systems, targets and sources to `output`.
    fn evaluate(&self, tile: &[Range<usize>; 3], output: &mut dyn FnMut(Tensor<B, 3>)) {
        let [systems, targets, sources] = tile;
        let target = |column: usize| {
            self.columns[0][column].clone().slice([systems.clone(), targets.clone(), 0..1])
        };
        let source = |column: usize| {
            self.columns[1][column].clone().slice([systems.clone(), 0..1, sources.clone()])
        };
        // Narrow rows keep their differences, which most formulas use twice.
        let mut kept = [None, None, None];
        let mut delta = |axis: usize| match kept.get_mut(axis) {
            Some(kept) => kept.get_or_insert_with(|| source(axis) - target(axis)).clone(),
            None => source(axis) - target(axis),
        };
        let mut input = |op, _| match op {
            Op::Input(Input::Target(column)) => Value::Tensor(target(column)),
            Op::Input(Input::Source(column)) => Value::Tensor(source(column)),
            Op::Input(Input::Delta(axis)) => Value::Tensor(delta(axis)),
            Op::Input(Input::Parameter(index)) => Value::Number(self.job.parameters[index]),
            _ => {
                let squares = (0..self.job.layout.dimension)
                    .map(&mut delta)
                    .map(|delta| delta.clone() * delta);
                Value::Tensor(squares.reduce(|sum, square| sum + square).expect("there is an axis"))
            }
        };
        self.evaluator.run(tile.clone().map(|range| range.len()), &mut input, output);
    }

    fn indices(&self, range: &Range<usize>, shape: [usize; 3]) -> Tensor<B, 3, Int> {
        Tensor::<B, 1, Int>::arange(
            range.start as i64..range.end as i64,
            &self.evaluator.placement.device,
        )
        .reshape(shape)
    }

    /// Where the tile holds pairs that are dropped, if it holds any.
    fn dropped(&self, tile: &[Range<usize>; 3]) -> Option<Tensor<B, 3, Bool>> {
        let [_, targets, sources] = tile;
        (self.job.skip_self && targets.start < sources.end && sources.start < targets.end).then(
            || {
                let apart = self.indices(targets, [1, targets.len(), 1])
                    - self.indices(sources, [1, 1, sources.len()]);
                apart.equal_elem(0).expand(tile.clone().map(|range| range.len()))
            },
        )
    }

    /// The blocks of systems and targets for tiles of this many sources, in row-major order.
    fn bands(&self, sources: usize) -> Vec<[Range<usize>; 2]> {
        let rows = (tile_elements::<B>(&self.evaluator.placement.device) / sources).max(1);
        let [systems, n, _] = self.sizes;
        let bands = blocks(systems, (rows / n).max(1))
            .flat_map(|systems| blocks(n, rows).map(move |targets| [systems.clone(), targets]));
        bands.collect()
    }

    /// `[systems, targets, outputs]` for one band, flattened to rows.
    fn sum(&self, [systems, targets]: [Range<usize>; 2], length: usize) -> Result<Tensor<B, 2>> {
        let mut totals =
            vec![self.evaluator.full([systems.len(), targets.len(), 1], 0.0); self.job.outputs()];
        let (m, folds) = (self.sizes[2], !is_host::<B>(&self.evaluator.placement.device));
        let whole = if folds && m > ROW { m - m % (SOURCES / ROW) } else { m };
        for sources in blocks(whole, length).chain((whole < m).then_some(whole..m)) {
            let tile = [systems.clone(), targets.clone(), sources];
            let (dropped, mut totals) = (self.dropped(&tile), totals.iter_mut());
            self.evaluate(&tile, &mut |values| {
                let mut kept = match &dropped {
                    Some(dropped) => values.mask_fill(dropped.clone(), 0.0),
                    None => values,
                };
                while folds && kept.dims()[2] > ROW {
                    let half = kept.dims()[2] / 2;
                    kept = kept.clone().narrow(2, 0, half) + kept.narrow(2, half, half);
                }
                totals
                    .next()
                    .expect("there is a total for each output")
                    .inplace(|total| total + kept.sum_dim(2));
            });
            self.finish()?;
        }
        Ok(Tensor::cat(totals, 2).flatten(0, 1))
    }

    /// Waits for the device, which keeps submissions short and brings failures to light.
    fn finish(&self) -> Result<()> {
        B::sync(&self.evaluator.placement.device).map_err(|error| Error::Device(error.to_string()))
    }

    /// The `k` smallest for one band, by taking out the smallest `k` times.
    fn smallest(
        &self,
        [systems, targets]: [Range<usize>; 2],
        k: usize,
    ) -> Result<(Tensor<B, 2>, Tensor<B, 2, Int>)> {
        let m = self.sizes[2];
        let (shape, tile) = ([systems.len(), targets.len(), m], [systems, targets, 0..m]);
        let mut values = self.evaluator.full([1; 3], 0.0);
        self.evaluate(&tile, &mut |output| values = output);
        let device = &self.evaluator.placement.device;
        let order = Tensor::<B, 3, Int>::zeros(shape, device) + self.indices(&(0..m), [1, 1, m]);
        let nan = is_nan(values.clone());
        let mut taken = self.dropped(&tile).unwrap_or_else(|| order.clone().lower_elem(0));
        let mut found = Vec::new();
        for _ in 0..k {
            let left = values.clone().mask_fill(taken.clone().bool_or(nan.clone()), f64::INFINITY);
            let least = left.clone().min_dim(2).expand(shape);
            // The lowest rank wins: NaN has its index, the least value that plus m, and the rest plus
            // 2m. Those count too, because on a GPU the minimum of infinities is finite and matches none.
            let rank = order
                .clone()
                .add_scalar(m as i64)
                .mask_where(left.greater(least), order.clone().add_scalar(2 * m as i64));
            let rank =
                rank.mask_where(nan.clone(), order.clone()).mask_fill(taken.clone(), 3 * m as i64);
            let index = rank.min_dim(2).remainder_scalar(m as i64);
            taken = taken.bool_or((order.clone() - index.clone()).equal_elem(0));
            found.push(index);
            self.finish()?;
        }
        let indices = Tensor::cat(found, 2);
        Ok((
            unfused::<B, _>(device, || values.gather(2, indices.clone())).flatten(0, 1),
            indices.flatten(0, 1),
        ))
    }
}

/// With `threads`, tensors may be made on any thread, and the bands are spread over the pool.
pub(crate) fn pair_sum<B: Backend>(
    job: &PairJob,
    tables: [RowTensors<B>; 2],
    threads: bool,
) -> Result<Tensor<B, 3>> {
    if let Traversal::Listed(reach) = job.traversal {
        return listed::pair_sum(job, tables, reach, &|batch| listed::generic(job, batch));
    }
    if let Traversal::Expanded(expansion) = &job.traversal {
        return crate::backend::expanded::on_host(job, tables, expansion);
    }
    Recorder::current().time(Activity::Kernel, job.title("generic"), || {
        let tiles = Tiles::new(job, tables)?;
        let [systems, n, m] = tiles.sizes;
        let length = m.min(SOURCES);
        let (bands, sum) = (tiles.bands(length), |band| tiles.sum(band, length));
        let parts: Result<Vec<_>> = if threads && bands.len() > 1 {
            bands.into_par_iter().map(sum).collect()
        } else {
            bands.into_iter().map(sum).collect()
        };
        Ok(Tensor::cat(parts?, 0).reshape([systems, n, job.outputs()]))
    })
}

pub(crate) fn pair_smallest<B: Backend>(
    job: &PairJob,
    tables: [RowTensors<B>; 2],
    k: usize,
) -> Result<Ranking<B>> {
    Recorder::current().time(Activity::Kernel, job.title("generic"), || {
        let tiles = Tiles::new(job, tables)?;
        let [systems, n, m] = tiles.sizes;
        let (values, indices) = tiles
            .bands(m)
            .into_iter()
            .map(|band| tiles.smallest(band, k))
            .collect::<Result<(Vec<_>, Vec<_>)>>()?;
        Ok((
            Tensor::cat(values, 0).reshape([systems, n, k]),
            Tensor::cat(indices, 0).reshape([systems, n, k]),
        ))
    })
}

/// The one output of every pair, and 0 for those that are dropped: `[systems, targets, sources]`.
pub(crate) fn dense<B: Backend>(job: &PairJob, tables: [RowTensors<B>; 2]) -> Result<Tensor<B, 3>> {
    let tiles = Tiles::new(job, tables)?;
    let tile = tiles.sizes.map(|size| 0..size);
    let mut values = tiles.evaluator.full([1; 3], 0.0);
    tiles.evaluate(&tile, &mut |output| values = output);
    let values = tiles
        .dropped(&tile)
        .into_iter()
        .fold(values, |values, dropped| values.mask_fill(dropped, 0.0));
    tiles.finish()?;
    Ok(values)
}
