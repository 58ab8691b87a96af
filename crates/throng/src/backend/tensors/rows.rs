//! Row formulas as tensor operations, a tile of rows at a time.

use std::ops::Range;

use burn::tensor::backend::Backend;
use burn::tensor::{FloatDType, Int, Tensor};
use throng_math::program::{Input, Op};
use throng_math::rows::{Bins, Extreme, chunks};
use throng_math::samples::Partial;

use super::evaluate::{Evaluator, Value};
use super::{lowered, random, tile_elements};
use crate::backend::{Numbers, Reducer, RowInputs, RowJob, read};
use crate::profile::{Activity, Recorder};
use crate::{Error, Result};

#[inline(never)]
pub(crate) fn rows<B: Backend>(
    job: &RowJob<'_>,
    inputs: &RowInputs<'_, B>,
    rows: Range<u64>,
    widths: &[usize],
) -> Result<Vec<Tensor<B, 2>>> {
    Tiles::new(job.clone(), inputs)?.arrays(rows, widths)
}

#[inline(never)]
pub(crate) fn reducer<'a, B: Backend>(
    job: RowJob<'a>,
    inputs: &RowInputs<'_, B>,
) -> Result<Box<dyn Reducer + 'a>> {
    Ok(Box::new(Tiles::new(job, inputs)?))
}

struct Tiles<'a, B: Backend> {
    job: RowJob<'a>,
    evaluator: Evaluator<B>,
    /// Each column, as its array and its place there.
    columns: Vec<(Tensor<B, 2>, usize)>,
    /// Each is `[entries, 1]`.
    tables: Vec<Tensor<B, 2>>,
}

impl<'a, B: Backend> Tiles<'a, B> {
    fn new(mut job: RowJob<'a>, inputs: &RowInputs<'_, B>) -> Result<Self> {
        let (device, precision) = (&inputs.device, job.precision);
        let matrix =
            |numbers: &Numbers<'_, B>, width| numbers.matrix(width, precision, device).detach();
        if let Some(parameters) = &inputs.parameters {
            job.parameters = read(matrix(parameters, 1))?;
        }
        let columns = inputs.columns.iter().flat_map(|(numbers, width)| {
            let array = matrix(numbers, *width);
            (0..*width).map(move |column| (array.clone(), column))
        });
        Ok(Self {
            evaluator: evaluator(&job, device)?,
            columns: columns.collect(),
            tables: inputs.tables.iter().map(|table| matrix(table, 1)).collect(),
            job,
        })
    }

    fn tiles(&self, rows: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<B> {
        chunks(rows, self.chunk_length())
    }

    /// The whole parts of `indices`, brought into a list of this `length`.
    fn places(indices: Tensor<B, 3>, length: usize) -> Tensor<B, 3> {
        let outside = indices.clone().greater_elem(0.0).bool_not();
        indices.mask_fill(outside, 0.0).clamp_max((length - 1) as f64).floor()
    }

    /// Each output of a tile of `rows`: `[rows, 1]`. What the program tallies is added to `lists`.
    fn tile(
        &self,
        evaluator: &Evaluator<B>,
        rows: &Range<u64>,
        lists: &mut [Vec<i64>],
    ) -> Result<Vec<Tensor<B, 2>>> {
        let (on, count) = (&evaluator.placement, (rows.end - rows.start) as usize);
        let (shape, mut outputs, mut outcome) = ([1, count, 1], Vec::new(), Ok(()));
        let mut ports = |op, operands: Vec<Value<B>>| {
            let operand = |index: usize| evaluator.spread(operands[index].clone(), shape);
            Value::Tensor(match op {
                Op::Input(Input::Parameter(index)) => {
                    return Value::Number(self.job.parameters[index]);
                }
                Op::Input(Input::Column(column)) => {
                    let (array, place) = &self.columns[column];
                    let part = array
                        .clone()
                        .slice([rows.start as usize..rows.end as usize, *place..place + 1]);
                    // Some backends reshape a view wrongly.
                    (evaluator.full([count, 1, 1], 1.0).reshape([count, 1]) * part).reshape(shape)
                }
                Op::Input(_) => {
                    let offsets = Tensor::<B, 1, Int>::arange(0..count as i64, &on.device);
                    offsets
                        .cast(FloatDType::from(on.precision.dtype()))
                        .add_scalar(rows.start as f64)
                        .reshape(shape)
                }
                Op::Draw(draw, _) => {
                    random::draws(&self.job.source, (draw, operands[0].word()), rows, on)
                }
                Op::Lookup(table, _) => {
                    let table = self.tables[table as usize].clone();
                    let places = Self::places(operand(0), table.dims()[0]).int().reshape([count]);
                    table.select(0, places).reshape(shape)
                }
                Op::Tally(list, ..) => {
                    let list = &mut lists[list as usize];
                    match read(Tensor::cat(
                        vec![Self::places(operand(0), list.len()), operand(1)],
                        2,
                    )) {
                        Ok(pairs) => pairs
                            .chunks(2)
                            .for_each(|pair| list[pair[0] as usize] += pair[1] as i64),
                        Err(error) => outcome = Err(error),
                    }
                    return Value::Word(0);
                }
                other => unreachable!("{other:?} is arithmetic"),
            })
        };
        Recorder::current().time(Activity::Kernel, self.job.title("generic"), || {
            evaluator
                .run(shape, &mut ports, &mut |output| outputs.push(output.reshape([count, 1])));
            B::sync(&on.device).map_err(|error| Error::Device(error.to_string()))
        })?;
        outcome.map(|()| outputs)
    }

    fn arrays(&self, rows: Range<u64>, widths: &[usize]) -> Result<Vec<Tensor<B, 2>>> {
        let mut arrays = vec![Vec::new(); widths.len()];
        for tile in self.tiles(rows) {
            let mut outputs = self.tile(&self.evaluator, &tile, &mut [])?.into_iter();
            for (parts, &width) in arrays.iter_mut().zip(widths) {
                parts.push(Tensor::cat(outputs.by_ref().take(width).collect(), 1));
            }
        }
        Ok(arrays.into_iter().map(|parts| Tensor::cat(parts, 0)).collect())
    }
}

fn evaluator<B: Backend>(job: &RowJob<'_>, device: &B::Device) -> Result<Evaluator<B>> {
    let trace = lowered(&job.trace, job.name[1], &B::name(device), job.precision)?;
    Ok(Evaluator::new(trace, (device, job.precision).into()))
}

/// Reading the outputs back costs little beside making them, and then the host reduces them in f64.
impl<B: Backend> Reducer for Tiles<'_, B> {
    fn chunk_length(&self) -> u64 {
        tile_elements::<B>(&self.evaluator.placement.device) as u64
    }

    fn partials(&self, rows: Range<u64>) -> Result<Vec<Partial>> {
        Ok(vec![Partial::UNKNOWN; self.tiles(rows).count() * self.job.outputs()])
    }

    fn extremes(&self, rows: Range<u64>, sign: f64) -> Result<Vec<Extreme>> {
        let mut extremes = Vec::new();
        for tile in self.tiles(rows) {
            let none = Extreme { value: -sign * f64::INFINITY, row: tile.start };
            for output in self.tile(&self.evaluator, &tile, &mut [])? {
                extremes.push(none.or_any(tile.start, read(output)?.into_iter(), sign));
            }
        }
        Ok(extremes)
    }

    fn tallies(
        &self,
        rows: Range<u64>,
        lengths: &[usize],
        bins: Option<Bins>,
    ) -> Result<Vec<Vec<i64>>> {
        let binned = |bins| {
            let job = self.job.derived("histogram", self.job.trace.binned(bins))?;
            evaluator::<B>(&job, &self.evaluator.placement.device)
        };
        let binned = bins.map(binned).transpose()?;
        let mut lists: Vec<_> = lengths.iter().map(|&length| vec![0; length]).collect();
        for tile in self.tiles(rows) {
            self.tile(binned.as_ref().unwrap_or(&self.evaluator), &tile, &mut lists)?;
        }
        Ok(lists)
    }

    fn values(&self, rows: Range<u64>) -> Result<Vec<f64>> {
        read(self.arrays(rows, &[self.job.outputs()])?.remove(0))
    }
}
