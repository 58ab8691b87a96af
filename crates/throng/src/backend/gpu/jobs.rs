//! Planning each job for a GPU: its kernel, its grid and its arguments.

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
use throng_math::program::{Op, Side, Trace};
use throng_math::samples::{Moments, Partial, moments_of_chunks};

use super::code::{GROUP, VECTOR_BYTES};
use super::kernel::{Kernel, Kind};
use super::launch::{Arguments, Gpu, MAX_GROUPS, MAX_ROUNDS};
use super::pair_kernel::PairKernel;
use super::sample_kernel::SampleKernel;
use crate::backend::pace::{Grid, Load};
use crate::backend::tensors::lowered;
use crate::backend::{IntegerJob, PairJob, SampleJob, Sampler, Traversal, listed};
use crate::{Error, Key, Precision, Result};

const THREADS: usize = GROUP as usize;
const _: () = assert!(THREADS == listed::TARGETS);
/// The shared memory that every device has.
const SHARED_BYTES: usize = 16 << 10;
const MAX_COLUMNS: usize = 1024;
const MAX_K: usize = 4096;
/// A sample cannot be split between launches, so it must be short.
const MAX_SAMPLE_WORK: u64 = 1 << 22;

/// A grid of independent groups.
fn flat(groups: usize, cost: &f64) -> Grid<'_> {
    Grid { groups: groups as u64, steps: 1, limits: [MAX_GROUPS, 1], load: cost }
}

/// The work of a pair kernel, counted in sources, of which each step takes a tile.
struct Tiles {
    tile: f64,
    /// The most sources of any group.
    longest: f64,
    /// The sources of each run of `sharing` groups.
    sources: Vec<usize>,
    sharing: usize,
    /// How many of the smallest values are kept.
    k: f64,
    /// The operations in a pair.
    operations: f64,
}

impl Load for Tiles {
    fn cost(&self, step: u64) -> f64 {
        // Source j enters a target's list about k times in j, and then holds up 32 threads for a
        // pass over that list.
        let entering = (32.0 * self.k / (1.0 + step as f64 * self.tile)).min(1.0);
        self.tile.min(self.longest) * (1.0 + entering * 8.0 * self.k / self.operations)
    }

    fn filled(&self, group: u64) -> f64 {
        self.sources[group as usize / self.sharing] as f64 / self.tile.min(self.longest)
    }
}

fn strides<R: CubeRuntime>(tensor: &CubeTensor<R>) -> [u32; 3] {
    [0, 1, 2].map(|axis| tensor.meta.strides()[axis] as u32)
}

/// The kernel for `trace` on this many systems, targets and sources.
pub(super) fn pair_kernel(
    job: &PairJob,
    trace: &Trace,
    [systems, n, m]: [usize; 3],
    k: Option<usize>,
) -> Result<PairKernel> {
    let columns =
        PairKernel::columns(&trace.program, job.layout.dimension, Side::Source).len().max(1);
    let (widest, outputs) =
        (job.layout.widths().into_iter().fold(job.outputs(), usize::max), job.outputs());
    if widest > MAX_COLUMNS || k > Some(MAX_K) {
        return Err(Error::TooLarge(format!(
            "GPU kernels take rows of up to {MAX_COLUMNS} numbers and keep up to {MAX_K} values a target; use the CPU, or `force_generic`"
        )));
    }
    let across = systems > 1 && n <= 32 && m <= 1024;
    let tile = THREADS
        .min(SHARED_BYTES / (columns * job.precision.dtype().size()).next_multiple_of(VECTOR_BYTES))
        .min(MAX_ROUNDS as usize / (k.unwrap_or(0) + 2));

    let listed = matches!(job.traversal, Traversal::Listed(_));
    let light = !across
        && !listed
        && k.is_none()
        && n > THREADS
        && widest + outputs <= 16
        && trace.program.ops().len() <= 100;
    Ok(PairKernel {
        program: trace.program.clone(),
        layout: job.layout,
        constants: trace.constants.len(),
        parameters: job.parameters.len(),
        tile: 1 << tile.ilog2(),
        copies: match light {
            true if n >= 32 * THREADS && job.precision == Precision::F32 => 4,
            true => 2,
            false => 1,
        },
        across,
        ranked: k.is_some(),
        listed,
    })
}

impl<R: CubeRuntime> Gpu<R> {
    /// Sums, or with `k` the smallest values and their indices. `parts` are each side's positions
    /// and then its values, if it has any. `lists` are those of a listed job.
    pub(super) fn pairs(
        &self,
        job: &PairJob,
        mut parts: Vec<CubeTensor<R>>,
        sizes: [usize; 3],
        k: Option<usize>,
        lists: &[Vec<u32>],
    ) -> Result<Vec<CubeTensor<R>>> {
        let trace = lowered(&job.trace, job.name[1], self.name(), job.precision)?;
        let (kernel, [systems, n, m]) = (pair_kernel(job, &trace, sizes, k)?, sizes);
        let m = lists.iter().map(|list| list.len().max(1)).max().unwrap_or(m);
        let (tile, copies, width) =
            (kernel.tile as usize, kernel.copies as usize, k.unwrap_or(job.outputs()));
        let blocks = if kernel.across {
            (systems * n).div_ceil(THREADS)
        } else {
            n.div_ceil(THREADS * copies)
        };
        let groups = if kernel.across { blocks } else { blocks * systems };
        // Few targets cannot fill a GPU, so then the sources are split among groups too.
        let segments = if kernel.across || kernel.ranked || kernel.listed {
            1
        } else {
            (2048 / groups).min(m / (8 * tile)).max(1)
        };
        let steps = m.div_ceil(tile).div_ceil(segments);

        let dtype = job.precision.dtype();
        let mut results = vec![self.empty([segments * systems, n, width], dtype)?];
        results.extend(k.map(|k| self.empty([systems, n, k], DType::I32)).transpose()?);
        let mut words = [systems, n, m, blocks, steps, job.skip_self.into(), width]
            .map(|word| word as u32)
            .to_vec();
        words.extend(parts.iter().flat_map(strides));
        if kernel.listed {
            let mut packed = vec![lists.len() as u32 + 1];
            lists.iter().for_each(|list| packed.push(packed[packed.len() - 1] + list.len() as u32));
            lists.iter().for_each(|list| packed.extend(list));
            parts.push(self.upload(&packed)?);
        }
        let floats = [&[f64::INFINITY], &job.parameters[..], &trace.constants].concat();
        let arguments = Arguments { buffers: [parts, results.clone()].concat(), words, floats };
        let rounds = (tile * (k.unwrap_or(0) + 1) + 1) as u64;
        let limits = [MAX_GROUPS, (MAX_ROUNDS / rounds).max(1)];
        let segment = |index: usize| m.saturating_sub(index * steps * tile).min(steps * tile);
        let (sources, sharing) = match kernel.listed {
            true => (lists.iter().map(Vec::len).collect(), 1),
            false => ((0..segments).map(segment).collect(), groups),
        };
        let load = Tiles {
            tile: tile as f64,
            longest: m as f64,
            sources,
            sharing,
            k: k.unwrap_or(0) as f64,
            operations: (trace.program.ops().len() + 3 * job.layout.dimension) as f64,
        };
        let grid =
            Grid { groups: (groups * segments) as u64, steps: steps as u64, limits, load: &load };
        self.run(
            job.title("kernel"),
            Kernel(Kind::Pairs(kernel), job.precision),
            grid,
            &arguments,
        )?;
        if segments > 1 {
            let (totals, length) = (self.empty([systems, n, width], dtype)?, systems * n * width);
            let arguments = Arguments {
                buffers: vec![results.remove(0), totals.clone()],
                words: vec![length as u32, segments as u32],
                floats: vec![],
            };
            self.run(
                "join segments",
                Kernel(Kind::Segments, job.precision),
                flat(length.div_ceil(THREADS), &(segments as f64)),
                &arguments,
            )?;
            results.push(totals);
        }
        Ok(results)
    }

    pub(super) fn magnitudes(&self, tensors: Vec<CubeTensor<R>>) -> Result<Vec<f64>> {
        let launch = |tensor: CubeTensor<R>| {
            let ([_, rows, columns], elements) =
                (tensor.meta.shape().dims(), tensor.meta.num_elements());
            let groups = elements.div_ceil(THREADS * 256).min(2048);
            let (threads, precision) = (
                groups * THREADS,
                if tensor.dtype == DType::F64 { Precision::F64 } else { Precision::F32 },
            );
            let (results, rounds) =
                (self.empty([threads], tensor.dtype)?, elements.div_ceil(threads));
            let words = [threads, rounds, elements - 1, rows, columns]
                .map(|word| word as u32)
                .into_iter()
                .chain(strides(&tensor))
                .collect();
            let arguments = Arguments {
                buffers: vec![tensor, results.clone()],
                words,
                floats: vec![f64::INFINITY],
            };
            self.run(
                "magnitudes",
                Kernel(Kind::Magnitudes, precision),
                flat(groups, &(rounds as f64)),
                &arguments,
            )
            .map(|()| results)
        };
        let results = self.read(tensors.into_iter().map(launch).collect::<Result<_>>()?)?;
        Ok(results.into_iter().map(|sizes| sizes.into_iter().fold(0.0, f64::max)).collect())
    }

    pub(super) fn integers(&self, job: &IntegerJob) -> Result<CubeTensor<R>> {
        let (results, [slot, low, high, stream]) =
            (self.empty([job.count], DType::I32)?, job.counter);
        let ((start, span), [key_low, key_high]) =
            (job.range.unwrap_or_default(), IntegerJob::key_words(job.key));
        let words = vec![
            key_low,
            key_high,
            low,
            high,
            0,
            job.count as u32,
            slot,
            stream,
            start as u32,
            span,
        ];
        let kernel = Kernel(Kind::Integers { ranged: job.range.is_some() }, Precision::F32);
        let arguments = Arguments { buffers: vec![results.clone()], words, floats: vec![] };
        self.run("random integers", kernel, flat(job.count.div_ceil(4 * THREADS), &1.0), &arguments)
            .map(|()| results)
    }
}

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
