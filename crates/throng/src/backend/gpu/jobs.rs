//! Planning each job for a GPU: its kernel, its grid and its arguments.

use std::fmt::Display;

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;

use super::code::GROUP;
use super::cut::{Cut, Tiles};
use super::kernel::{Kernel, Kind};
use super::launch::{Arguments, Gpu, MAX_GROUPS};
use crate::backend::pace::Grid;
use crate::backend::tensors::lowered;
use crate::backend::{IntegerJob, PairJob, listed};
use crate::{Precision, Result};

pub(super) const THREADS: usize = GROUP as usize;
const _: () = assert!(THREADS == listed::TARGETS);

/// A grid of independent groups.
pub(super) fn flat(groups: usize, cost: &f64) -> Grid<'_> {
    Grid { groups: groups as u64, steps: 1, limits: [MAX_GROUPS, 1], load: cost }
}

pub(super) fn strides<R: CubeRuntime>(tensor: &CubeTensor<R>) -> [u32; 3] {
    [0, 1, 2].map(|axis| tensor.meta.strides()[axis] as u32)
}

/// A reduction over pairs of given sizes, which can be launched on any tensors of those sizes.
pub(super) struct PairPlan {
    /// Into how many runs the sources are split. Each gives every target a result of its own.
    pub(super) segments: usize,
    title: Box<dyn Display + Send + Sync>,
    kernel: Kernel,
    /// The arguments before the tensors' strides.
    words: [u32; 7],
    /// Those after them.
    formula_words: Vec<u32>,
    floats: Vec<f64>,
    groups: u64,
    steps: u64,
    /// The most steps in one launch.
    most_steps: u64,
    load: Tiles,
    /// The numbers in the results of all segments.
    results: usize,
}

impl<R: CubeRuntime> Gpu<R> {
    /// Plans the direct sum of `job` over this many systems, targets and sources.
    pub(super) fn plan_pairs(&self, job: &PairJob, sizes: [usize; 3]) -> Result<PairPlan> {
        self.plan(job, sizes, None, &[])
    }

    /// Writes each segment's sums, `[segments * systems, n, outputs]`, densely into `partial_sums`.
    /// `parts` are each side's positions and then its values, if it has any, in the planned sizes.
    pub(super) fn launch_pairs(
        &self,
        plan: &PairPlan,
        parts: Vec<CubeTensor<R>>,
        partial_sums: &CubeTensor<R>,
    ) -> Result<()> {
        self.launch_plan(plan, parts, None, std::slice::from_ref(partial_sums))
    }

    fn plan(
        &self,
        job: &PairJob,
        sizes: [usize; 3],
        k: Option<usize>,
        lists: &[Vec<u32>],
    ) -> Result<PairPlan> {
        let trace = lowered(&job.trace, job.name[1], self.name(), job.precision)?;
        let Cut { kernel, blocks, groups, segments } =
            Cut::new(job, &trace, sizes, k, self.is_software())?;
        let [systems, n, m] = sizes;
        let m = lists.iter().map(|list| list.len().max(1)).max().unwrap_or(m);
        let (tile, width) = (kernel.tile as usize, k.unwrap_or(job.outputs()));
        let results = [systems, n, width].into_iter().fold(segments, usize::saturating_mul);
        self.admit(job.precision.dtype(), results)?;

        let steps = m.div_ceil(tile).div_ceil(segments);
        let segment = |index: usize| m.saturating_sub(index * steps * tile).min(steps * tile);
        let (sources, sharing) = match kernel.listed {
            true => (lists.iter().map(Vec::len).collect(), 1),
            false => ((0..segments).map(segment).collect(), groups),
        };
        let rounds = tile as u64 * (k.unwrap_or(0) as u64 + 1 + trace.rounds()) + 1;
        Ok(PairPlan {
            segments,
            title: Box::new(job.title("kernel")),
            kernel: Kernel(Kind::Pairs(kernel), job.precision),
            words: [systems, n, m, blocks, steps, job.skip_self.into(), width]
                .map(|word| word as u32),
            formula_words: trace.words.clone(),
            floats: [&[f64::INFINITY], &job.parameters[..], &trace.constants].concat(),
            groups: (groups * segments) as u64,
            steps: steps as u64,
            most_steps: (self.max_rounds() / rounds).max(1),
            load: Tiles {
                tile: tile as f64,
                longest: m as f64,
                sources,
                sharing,
                k: k.unwrap_or(0) as f64,
                operations: (trace.program.ops().len() + 3 * job.layout.dimension) as f64,
                repeats: trace.count(|_| 1) as f64 / trace.program.ops().len() as f64,
            },
            results,
        })
    }

    fn launch_plan(
        &self,
        plan: &PairPlan,
        mut buffers: Vec<CubeTensor<R>>,
        lists: Option<CubeTensor<R>>,
        results: &[CubeTensor<R>],
    ) -> Result<()> {
        // The kernel's stores are not checked.
        for result in results {
            let room = result.handle.size_in_used() as usize / result.dtype.size();
            assert!(room >= plan.results, "room for {room} of {} results", plan.results);
        }
        let words = plan.words.into_iter().chain(buffers.iter().flat_map(strides));
        let words = words.chain(plan.formula_words.iter().copied()).collect();
        buffers.extend(lists.into_iter().chain(results.iter().cloned()));
        let grid = Grid {
            groups: plan.groups,
            steps: plan.steps,
            limits: [MAX_GROUPS, plan.most_steps],
            load: &plan.load,
        };
        let arguments = Arguments { buffers, words, floats: plan.floats.clone() };
        self.run(&plan.title, plan.kernel.clone(), grid, &arguments)
    }

    /// Each target's sum: `[systems, n, outputs]`. `lists` are those of a listed job.
    pub(super) fn pair_sum(
        &self,
        job: &PairJob,
        parts: Vec<CubeTensor<R>>,
        sizes @ [systems, n, _]: [usize; 3],
        lists: &[Vec<u32>],
    ) -> Result<CubeTensor<R>> {
        let (dtype, shape) = (job.precision.dtype(), [systems, n, job.outputs()]);
        if !lists.is_empty() {
            let (plan, sums) = (self.plan(job, sizes, None, lists)?, [self.empty(shape, dtype)?]);
            self.launch_plan(&plan, parts, Some(self.upload_lists(lists)?), &sums)?;
            let [sums] = sums;
            return Ok(sums);
        }
        let plan = self.plan_pairs(job, sizes)?;
        let partial_sums = self.empty([plan.segments * systems, n, job.outputs()], dtype)?;
        self.launch_pairs(&plan, parts, &partial_sums)?;
        if plan.segments == 1 {
            return Ok(partial_sums);
        }
        let (totals, length) = (self.empty(shape, dtype)?, shape.iter().product::<usize>());
        let arguments = Arguments {
            buffers: vec![partial_sums, totals.clone()],
            words: vec![length as u32, plan.segments as u32],
            floats: vec![],
        };
        let (kernel, cost) = (Kernel(Kind::Segments, job.precision), plan.segments as f64);
        self.run("join segments", kernel, flat(length.div_ceil(THREADS), &cost), &arguments)?;
        Ok(totals)
    }

    /// Where each list begins and where the last ends, and then the lists.
    fn upload_lists(&self, lists: &[Vec<u32>]) -> Result<CubeTensor<R>> {
        self.admit(DType::U32, lists.iter().map(|list| list.len() + 1).sum::<usize>() + 1)?;
        let mut packed = vec![lists.len() as u32 + 1];
        lists.iter().for_each(|list| packed.push(packed[packed.len() - 1] + list.len() as u32));
        lists.iter().for_each(|list| packed.extend(list));
        self.upload(&packed)
    }

    /// Each target's `k` smallest values, and their sources: `[systems, n, k]`.
    pub(super) fn pair_smallest(
        &self,
        job: &PairJob,
        parts: Vec<CubeTensor<R>>,
        sizes @ [systems, n, _]: [usize; 3],
        k: usize,
    ) -> Result<[CubeTensor<R>; 2]> {
        let plan = self.plan(job, sizes, Some(k), &[])?;
        let room_for = |segments: usize| -> Result<_> {
            let shape = [segments * systems, n, k];
            Ok([self.empty(shape, job.precision.dtype())?, self.empty(shape, DType::I32)?])
        };
        let (mut segments, mut rankings) = (plan.segments, room_for(plan.segments)?);
        self.launch_plan(&plan, parts, None, &rankings)?;
        while segments > 1 {
            let (halved, targets) = (segments.div_ceil(2), systems * n);
            let merged = room_for(halved)?;
            let arguments = Arguments {
                buffers: [rankings, merged.clone()].concat(),
                words: [targets, segments, halved, k].map(|word| word as u32).to_vec(),
                floats: vec![f64::INFINITY],
            };
            let (groups, cost) = ((halved * targets).div_ceil(THREADS), k as f64);
            let kernel = Kernel(Kind::Rankings, job.precision);
            self.run("merge segments", kernel, flat(groups, &cost), &arguments)?;
            (segments, rankings) = (halved, merged);
        }
        Ok(rankings)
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
