//! Planning an integrand's samples for a GPU.

use std::ops::Range;

use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
use throng_math::program::{Op, Trace};
use throng_math::samples::{Moments, Partial, moments_of_chunks};

use super::jobs::{THREADS, flat};
use super::kernel::{Kernel, Kind};
use super::launch::{Arguments, Gpu, MAX_ROUNDS};
use super::sample_kernel::SampleKernel;
use crate::backend::tensors::lowered;
use crate::backend::{IntegerJob, SampleJob, Sampler};
use crate::{Error, Key, Precision, Result};

/// A sample cannot be split between launches, so it must be short.
const MAX_SAMPLE_WORK: u64 = 1 << 22;

/// An integrand on a GPU.
pub(super) struct GpuSampler<R: CubeRuntime> {
    gpu: Gpu<R>,
    title: String,
    key: Key,
    trace: Trace,
    precision: Precision,
    outputs: usize,
    /// The operations in a sample.
    work: u64,
    /// The blocks that a thread sums. It depends on the integrand alone, and so does the result.
    rounds: u64,
}

impl<R: CubeRuntime> GpuSampler<R> {
    pub(super) fn new(job: &SampleJob<'_>, gpu: Gpu<R>) -> Result<Self> {
        let trace = lowered(&job.trace, job.name, gpu.name(), job.precision)?;
        let work = trace.count(|op| if matches!(op, Op::Draw(_)) { 16 } else { 1 });
        let loop_rounds = trace
            .count(|op| matches!(op, Op::Loop(_) | Op::End).into())
            .saturating_add((job.outputs() * THREADS) as u64);
        if work > MAX_SAMPLE_WORK || (gpu.is_software() && loop_rounds > MAX_ROUNDS) {
            return Err(Error::TooLarge(format!(
                "one sample is too long for a GPU thread, which takes {MAX_SAMPLE_WORK} operations, and on a software adapter \
                 {MAX_ROUNDS} rounds of loops with {THREADS} counted for each output; use the CPU"
            )));
        }
        let rounds = 1 << (8192 / work).clamp(1, 256).ilog2();
        Ok(Self {
            gpu,
            title: job.title("kernel"),
            key: job.key,
            trace,
            precision: job.precision,
            outputs: job.outputs(),
            work,
            rounds,
        })
    }

    /// Runs over the groups that hold `samples`, and gives the kernel's results.
    fn run(&self, samples: &Range<u64>, summed: bool) -> Result<CubeTensor<R>> {
        let rounds = if summed { self.rounds } else { 1 };
        let length = 4 * rounds * THREADS as u64;
        let first = samples.start / length * length;
        let groups = (samples.end - first).div_ceil(length) as usize;
        let rows = if summed { 3 * groups } else { (samples.end - samples.start) as usize };
        let results = self.gpu.empty([rows, self.outputs], self.precision.dtype())?;
        let place = [first / 4, first >> 34, samples.start - first, samples.end - first, rounds]
            .map(|word| word as u32);
        let words = [&IntegerJob::key_words(self.key)[..], &place, &self.trace.counts].concat();
        let arguments = Arguments {
            buffers: vec![results.clone()],
            words,
            floats: self.trace.constants.clone(),
        };
        let kernel = SampleKernel {
            program: self.trace.program.clone(),
            constants: self.trace.constants.len(),
            summed,
        };
        let cost = (rounds * self.work) as f64;
        let grid = flat(groups, &cost);
        self.gpu
            .run(&self.title, Kernel(Kind::Samples(kernel), self.precision), grid, &arguments)
            .map(|()| results)
    }

    pub(super) fn samples(&self, samples: Range<u64>) -> Result<CubeTensor<R>> {
        self.run(&samples, false)
    }
}

impl<R: CubeRuntime> Sampler for GpuSampler<R> {
    fn chunk_length(&self) -> u64 {
        4 * self.rounds * THREADS as u64
    }

    fn moments(&self, samples: Range<u64>) -> Result<Vec<Option<Moments>>> {
        let sums = self.gpu.read(vec![self.run(&samples, true)?])?.remove(0);
        let partials: Vec<_> = sums
            .chunks_exact(3)
            .map(|sums| Partial { shift: sums[0], sum: sums[1], squares: sums[2] })
            .collect();
        Ok(moments_of_chunks(&partials, samples, self.chunk_length(), self.outputs))
    }

    fn values(&self, samples: Range<u64>) -> Result<Vec<f64>> {
        Ok(self.gpu.read(vec![self.samples(samples)?])?.remove(0))
    }
}
