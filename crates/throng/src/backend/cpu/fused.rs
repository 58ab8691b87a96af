//! Between host tensors and the fused loops of `throng-math`, without a copy where there need be none.

use burn::tensor::ops::FloatTensor;
use burn::tensor::{DType, Tensor, TensorData, TensorMetadata, TensorPrimitive};
use rayon::prelude::*;
use throng_math::lanes::{self, Element, Isa};
use throng_math::pairs::RowSlices;
use throng_math::pairs::cpu::{self, Form};
use throng_math::random::philox;

use crate::backend::expanded::expansion_error;
use crate::backend::listed::list_error;
use crate::backend::{IntegerJob, PairJob, Ranking, RowTensors, ThrongBackend, Traversal};
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result};

/// No machine has this many bytes of memory, and asking for them would abort the process.
const MAX_BYTES: u64 = 1 << 40;

pub(super) fn admit(precision: Precision, elements: usize) -> Result<()> {
    let bytes = elements.saturating_mul(precision.dtype().size());
    if bytes as u64 > MAX_BYTES
        || std::hint::black_box(&mut Vec::<u8>::new())
            .try_reserve_exact(if bytes > 1 << 30 { bytes } else { 0 })
            .is_err()
    {
        return Err(Error::TooLarge(format!(
            "a tensor of {elements} numbers does not fit in memory; split the problem"
        )));
    }
    Ok(())
}

/// A tensor whose elements lie in row-major order.
pub(super) struct Host<B: ThrongBackend>(Result<FloatTensor<B>, TensorData>, DType);

impl<B: ThrongBackend> Host<B> {
    pub(super) fn new<const D: usize>(tensor: Tensor<B, D>) -> Self {
        Self::of(tensor.into_primitive().tensor())
    }

    pub(super) fn of(primitive: FloatTensor<B>) -> Self {
        let dtype = TensorMetadata::dtype(&primitive);
        // Reading takes no notice of the rank.
        let copy = |primitive| {
            Tensor::<B, 1>::from_primitive(TensorPrimitive::Float(primitive)).into_data()
        };
        Self(
            if B::float_bytes(&primitive).is_some() { Ok(primitive) } else { Err(copy(primitive)) },
            dtype,
        )
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match &self.0 {
            Ok(primitive) => B::float_bytes(primitive).expect("it was contiguous"),
            Err(copy) => copy.as_bytes(),
        }
    }

    pub(super) fn magnitude(&self) -> Result<f64> {
        magnitude(self.bytes(), self.1)
    }
}

pub(super) fn floats<E: Element>(bytes: &[u8]) -> &[E] {
    // An empty slice need not be aligned.
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}

fn magnitude(bytes: &[u8], dtype: DType) -> Result<f64> {
    let isa = Isa::chosen().map_err(Error::Invalid)?;
    Ok(if dtype == DType::F64 {
        lanes::magnitude(isa, floats::<f64>(bytes))
    } else {
        lanes::magnitude(isa, floats::<f32>(bytes))
    })
}

pub(super) fn add_scaled<B: ThrongBackend>(
    base: Tensor<B, 2>,
    rate: Tensor<B, 2>,
    factor: f64,
) -> TensorData {
    let (shape, base, rate) = (base.dims(), Host::new(base), Host::new(rate));
    add_scaled_bytes([base.bytes(), rate.bytes()], base.1, shape, factor)
}

/// One pass, with the roundings of the two tensor operations.
fn add_scaled_bytes(
    operands: [&[u8]; 2],
    dtype: DType,
    shape: [usize; 2],
    factor: f64,
) -> TensorData {
    fn add<E: Element>(operands: [&[u8]; 2], factor: f64) -> Vec<E> {
        let ([base, rate], factor) = (operands.map(floats::<E>), E::narrow(factor));
        base.iter().zip(rate).map(|(&base, &rate)| rate * factor + base).collect()
    }
    crate::backend::keep_pages();
    if dtype == DType::F64 {
        TensorData::new(add::<f64>(operands, factor), shape)
    } else {
        TensorData::new(add::<f32>(operands, factor), shape)
    }
}

pub(super) fn pair_smallest<B: ThrongBackend>(
    job: &PairJob,
    tables: [RowTensors<B>; 2],
    k: usize,
) -> Result<Ranking<B>> {
    let device = tables[0].positions.device();
    let (values, indices) = on_slices(job, tables, Some(k))?;
    let indices = Tensor::from_data(TensorData::new(indices, values.shape.clone()), &device);
    Ok((Tensor::from_data(values, (&device, job.precision.dtype())), indices))
}

pub(super) fn on_slices<B: ThrongBackend>(
    job: &PairJob,
    tables: [RowTensors<B>; 2],
    k: Option<usize>,
) -> Result<(TensorData, Vec<u32>)> {
    let sizes = [tables[0].positions.dims()[0], tables[0].rows(), tables[1].rows()];
    let hosts = tables.map(|table| (Host::new(table.positions), table.values.map(Host::new)));
    let bytes = hosts
        .each_ref()
        .map(|(positions, values)| [positions.bytes(), values.as_ref().map_or(&[], Host::bytes)]);
    reduce(job, bytes, sizes, k)
}

/// Not generic, so that the loops are compiled with this crate and not with each of its users.
fn reduce(
    job: &PairJob,
    bytes: [[&[u8]; 2]; 2],
    sizes: [usize; 3],
    k: Option<usize>,
) -> Result<(TensorData, Vec<u32>)> {
    fn typed<E: Form + burn::tensor::Element>(
        job: &PairJob,
        bytes: [[&[u8]; 2]; 2],
        sizes: [usize; 3],
        k: Option<usize>,
    ) -> Result<(TensorData, Vec<u32>)> {
        let tables = [0, 1].map(|side| {
            let [positions, values] = bytes[side].map(floats);
            RowSlices::<E> { positions, values, rows: sizes[side + 1] }
        });
        let (values, indices) = reduce_as(job, sizes[0], tables, k)?;
        let columns = k.unwrap_or(job.outputs());
        let shape = [sizes[0], values.len() / (sizes[0] * columns), columns];
        Ok((TensorData::new(values, shape), indices))
    }
    match job.precision {
        Precision::F32 => typed::<f32>(job, bytes, sizes, k),
        Precision::F64 => typed::<f64>(job, bytes, sizes, k),
    }
}

/// The sums, or with `k` the smallest values and their indices.
fn reduce_as<E: Form>(
    job: &PairJob,
    systems: usize,
    tables: [RowSlices<'_, E>; 2],
    k: Option<usize>,
) -> Result<(Vec<E>, Vec<u32>)> {
    let problem = job.problem(Isa::chosen().map_err(Error::Invalid)?, systems);
    let (recorder, choose) = (Recorder::current(), || E::choose(problem, k.is_some()));
    let first_use = recorder.is_on() && !cpu::is_probed::<E>(&problem);
    let problem = if first_use {
        recorder.time(Activity::Compilation, job.title("probe"), choose)
    } else {
        choose()
    };
    let form = match k {
        Some(k) if cpu::sieved(&problem, tables[1].rows, k).is_some() => "sieved",
        _ if matches!(job.traversal, Traversal::Expanded(_)) => "multipole",
        _ if problem.compiled.is_some() => problem.isa.name(),
        _ if cpu::is_blocked(&problem) => "blocked",
        _ => "interpreted",
    };
    let run = || {
        Ok(match (k, &job.traversal) {
            (Some(k), _) => cpu::smallest(&problem, tables, k),
            (_, Traversal::Direct) => (cpu::sum(&problem, tables), Vec::new()),
            (_, Traversal::BothWays) => (cpu::sum_both_ways(&problem, tables), Vec::new()),
            (_, Traversal::Listed(reach)) => {
                (cpu::sum_listed(&problem, tables, *reach).map_err(list_error)?, Vec::new())
            }
            (_, Traversal::Expanded(expansion)) => {
                (E::sum_expanded(&problem, tables, expansion).map_err(expansion_error)?, Vec::new())
            }
        })
    };
    recorder.time(Activity::Kernel, job.title(form), run)
}

pub(super) fn integers(job: &IntegerJob) -> TensorData {
    let ([slot, first, above, stream], key) = (job.counter, IntegerJob::key_words(job.key));
    let mut values = vec![0_i32; job.count];
    values.par_chunks_mut(4).with_min_len(4096).enumerate().for_each(|(index, values)| {
        let block = |stream| philox([slot, first.wrapping_add(index as u32), above, stream], key);
        let mut words = block(stream);
        if let Some((start, span)) = job.range {
            for (word, finer) in words.iter_mut().zip(block(stream + 1)) {
                let fraction = u128::from(*word) << 32 | u128::from(finer);
                *word = (start as u32).wrapping_add(((fraction * u128::from(span)) >> 64) as u32);
            }
        }
        values.iter_mut().zip(words).for_each(|(value, word)| *value = word as i32);
    });
    TensorData::new(values, [job.count])
}
