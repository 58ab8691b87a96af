//! Gathering whole rows of a tensor. Burn's `select` works out where each single number lies.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;

use super::code::{Code, GROUP, VECTOR_BYTES, WORD};
use super::jobs::flat;
use super::kernel::{Kernel, Kind};
use super::launch::{Arguments, Gpu, MAX_ROUNDS};
use crate::{Precision, Result};

/// About how many loads a thread makes, which spares it most of its start.
const ROUNDS: usize = 16;

impl<R: CubeRuntime> Gpu<R> {
    /// The `rows` of `tensor`, unless its rows are not runs of whole words, or are very long.
    pub(super) fn take(
        &self,
        tensor: &CubeTensor<R>,
        rows: &CubeTensor<R>,
    ) -> Result<Option<CubeTensor<R>>> {
        let (shape, strides, size) =
            (tensor.meta.shape(), tensor.meta.strides(), tensor.dtype.size());
        let dense = |run: usize, (&length, &stride): (&usize, &usize)| {
            (length == 1 || stride == run).then_some(run * length)
        };
        let Some(width) = shape.iter().zip(strides.iter()).skip(1).rev().try_fold(1, dense) else {
            return Ok(None);
        };
        let fits = |unit: &usize| {
            [width, strides[0]].iter().all(|count| (count * size).is_multiple_of(*unit))
        };
        let Some(unit) =
            [VECTOR_BYTES, 4].into_iter().find(fits).filter(|_| rows.dtype == DType::I32)
        else {
            return Ok(None);
        };
        // Neighbouring threads share a row, and a thread takes several short rows in turn.
        let (units, count) = (width * size / unit, rows.meta.num_elements());
        let abreast = units
            .div_ceil(ROUNDS)
            .next_power_of_two()
            .max(units.next_power_of_two().min(8))
            .min(GROUP as usize);
        let (rounds, together) = (units.div_ceil(abreast), GROUP as usize / abreast);
        let turns = (ROUNDS / rounds).max(1);
        if rounds as u64 > MAX_ROUNDS {
            return Ok(None);
        }
        let mut taken = shape.clone();
        taken[0] = count;
        let result = self.empty([count * width], tensor.dtype)?;
        let words = [
            count,
            shape[0] - 1,
            strides[0] * size / unit,
            units,
            abreast.ilog2() as usize,
            rounds,
            turns,
        ];
        let arguments = Arguments {
            buffers: vec![tensor.clone(), rows.clone(), result.clone()],
            words: words.map(|word| word as u32).to_vec(),
            floats: vec![],
        };
        let (kernel, cost) =
            (Kernel(Kind::Take { words: unit / 4 }, Precision::F32), (rounds * turns) as f64);
        self.run("take rows", kernel, flat(count.div_ceil(together * turns), &cost), &arguments)?;
        Ok(Some(CubeTensor::new_contiguous(
            result.client,
            result.device,
            taken,
            result.handle,
            result.dtype,
        )))
    }
}

/// Copies this many `words` at a time, as bits.
pub(super) fn write_take(code: &mut Code, words: usize) {
    let [first_group, _, _, count, last, stride, units, shift, rounds, turns] = code.words();
    let (from, rows, to) = (code.runs_of_words(words), code.input(WORD), code.runs_of_words(words));
    let [group, lane] = code.position();
    let (group, abreast) = (code.add(group, first_group), code.shift_left(1, shift));
    let (mask, first_turn) = (code.sub(abreast, 1), code.mul(group, turns));
    let (together, own, column) =
        (code.shift_right(GROUP, shift), code.shift_right(lane, shift), code.both(lane, mask));
    code.repeat(0, turns, |code, turn| {
        let turn = code.add(first_turn, turn);
        let place = code.mul_add(turn, together, own);
        let real = code.lower(place, count);
        code.when(real, |code| {
            let row = code.load(rows, place);
            let row = code.min(row, last);
            let (source, target) = (code.mul(row, stride), code.mul(place, units));
            code.repeat(0, rounds, |code, round| {
                let unit = code.mul_add(round, abreast, column);
                let real = code.lower(unit, units);
                code.when(real, |code| {
                    let (source, target) = (code.add(source, unit), code.add(target, unit));
                    let value = code.load(from, source);
                    code.store(to, target, value);
                });
            });
        });
    });
}
