//! Planning a row formula, or an integrand's samples, for a GPU.

mod folds;
mod kernel;

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
pub(super) use kernel::{Fold, RowKernel};
use throng_math::program::{Op, Trace};
use throng_math::rows::{Bins, Extreme, chunks};
use throng_math::samples::{Partial, Source};

use super::jobs::{THREADS, flat};
use super::kernel::{Kernel, Kind};
use super::launch::{ALIGNMENT, Arguments, Gpu, MAX_GROUPS, MAX_ROUNDS, part};
use super::resume::kept;
use crate::backend::pace::Grid;
use crate::backend::tensors::lowered;
use crate::backend::{IntegerJob, Reducer, RowJob};
use crate::{Error, Result};

/// The buffers that a kernel may need besides its inputs: one of results, Sobol's, and two of states.
pub(super) const OWN_BINDINGS: usize = 4;
/// A row that may take more operations than this is cut into several launches.
const LONG: u64 = 1 << 18;
/// About the operations in the shortest such launch.
const STEP_WORK: u64 = 1 << 14;
/// The most numbers in the states of the rows that are under way together.
const MAX_STATE: usize = 1 << 24;
/// About the most counters in all copies of the lists. Each copy spares its groups some waiting for others.
const MAX_COUNTERS: usize = 1 << 16;

/// A job on its inputs.
pub(super) struct GpuRows<'a, R: CubeRuntime> {
    gpu: Gpu<R>,
    job: RowJob<'a>,
    plan: Plan,
    /// The arrays of columns, the tables, and any tensor of parameters.
    inputs: Vec<CubeTensor<R>>,
    widths: Vec<usize>,
    tables: usize,
    sobol: Option<CubeTensor<R>>,
}

/// How a program is run.
struct Plan {
    trace: Trace,
    /// The operations in a row.
    work: u64,
    resumes: bool,
    /// How often a thread that reduces takes rows. It depends on the formula alone, and so does the result.
    rounds: u64,
}

impl Plan {
    fn new<R: CubeRuntime>(job: &RowJob<'_>, gpu: &Gpu<R>, has_columns: bool) -> Result<Self> {
        let trace = lowered(&job.trace, job.name[1], gpu.name(), job.precision)?;
        let work = trace.count(|op| match op {
            Op::Draw(..) => 16,
            Op::Word(_) | Op::WordLiteral(_) | Op::Integer(..) => 0,
            _ => 1,
        });
        let is_long = work > LONG || trace.rounds() > gpu.max_rounds() / 2;
        // Short chunks fill a card with fewer rows, and samples come in numbers that fill it anyway.
        let rounds = 1 << (8192 / work.max(1)).clamp(1, if has_columns { 64 } else { 256 }).ilog2();
        Ok(Self { resumes: is_long && trace.rounds() > 0, work: work.max(1), rounds, trace })
    }

    /// The rows of a group that takes this many `rounds`.
    fn length(&self, rounds: u64) -> u64 {
        (RowKernel::copies(&self.trace.program) * THREADS) as u64 * rounds
    }
}

fn may_end_early(trace: &Trace) -> bool {
    trace.program.has(|op| matches!(op, Op::Exit(_)))
}

/// What becomes of a launch's outputs.
struct Target<'a, R: CubeRuntime> {
    fold: Fold,
    buffers: &'a [CubeTensor<R>],
    /// The row of stored arrays that the first one goes to.
    offset: u64,
    sign: f64,
    /// The number of copies of the counters, the length of one, and each list's start and last index.
    counters: Vec<u32>,
}

impl<'a, R: CubeRuntime> Target<'a, R> {
    fn new(fold: Fold, buffers: &'a [CubeTensor<R>]) -> Self {
        Self { fold, buffers, offset: 0, sign: 1.0, counters: vec![1, 0] }
    }
}

impl<'a, R: CubeRuntime> GpuRows<'a, R> {
    pub(super) fn new(
        job: RowJob<'a>,
        gpu: Gpu<R>,
        inputs: Vec<CubeTensor<R>>,
        widths: Vec<usize>,
        tables: usize,
    ) -> Result<Self> {
        let sobol = match &job.source {
            Source::Sobol(points) if job.trace.program.draws() => Some(gpu.upload(points.words())?),
            _ => None,
        };
        let this = Self {
            plan: Plan::new(&job, &gpu, !widths.is_empty())?,
            gpu,
            job,
            inputs,
            widths,
            tables,
            sobol,
        };
        if this.spare_bindings() == 0 {
            return Err(Error::TooLarge(format!(
                "a kernel on this device reads and writes at most {} tensors, which leaves no room beside {tables} tables; \
                 join some into one, and add an offset to their indices",
                this.gpu.bindings()
            )));
        }
        Ok(this)
    }

    /// How many arrays one kernel can store.
    pub(super) fn spare_bindings(&self) -> usize {
        let own = usize::from(self.sobol.is_some()) + 2 * usize::from(self.plan.resumes);
        self.gpu.bindings().saturating_sub(self.inputs.len() + own)
    }

    /// The outputs of `rows`, in arrays of these `widths`.
    pub(super) fn arrays(&self, rows: Range<u64>, widths: &[usize]) -> Result<Vec<CubeTensor<R>>> {
        let empty = |&width: &usize| {
            self.gpu.empty([(rows.end - rows.start) as usize, width], self.job.precision.dtype())
        };
        let arrays = widths.iter().map(empty).collect::<Result<Vec<_>>>()?;
        for band in self.bands(&self.plan, rows.clone()) {
            let target = Target {
                offset: band.start - rows.start,
                ..Target::new(Fold::Store(widths.to_vec()), &arrays)
            };
            self.launch(&self.plan, &band, 1, &target)?;
        }
        Ok(arrays)
    }

    /// The parts of `rows` that 32-bit indices, and the memory for states, can take at once.
    fn bands(&self, plan: &Plan, rows: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<R> {
        let cells = plan
            .resumes
            .then(|| kept(&plan.trace.program).map(|cells| cells.len()).into_iter().sum::<usize>());
        chunks(
            rows,
            cells.map_or(1 << 30, |cells| 1 << (MAX_STATE / cells).max(4 * THREADS).ilog2()),
        )
    }

    /// Each group's three numbers for each output, with the group's first row.
    fn reduce(&self, rows: Range<u64>, fold: Fold, sign: f64) -> Result<Vec<(u64, [f64; 3])>> {
        let (outputs, length) = (self.job.outputs(), self.chunk_length());
        if (outputs * THREADS) as u64 > self.gpu.max_rounds() {
            return Err(Error::TooLarge(format!(
                "a software adapter reduces at most {} outputs at once, not {outputs}; use the CPU",
                MAX_ROUNDS / THREADS as u64
            )));
        }
        let mut all = Vec::new();
        for band in self.bands(&self.plan, rows) {
            let groups = band.start / length..band.end.div_ceil(length);
            let shape = [(groups.end - groups.start) as usize, outputs, 3];
            let results = [self.gpu.empty(shape, self.job.precision.dtype())?];
            self.launch(
                &self.plan,
                &band,
                self.plan.rounds,
                &Target { sign, ..Target::new(fold.clone(), &results) },
            )?;
            let numbers = self.gpu.read(results.to_vec())?.remove(0);
            let firsts = groups.flat_map(|group| vec![group * length; outputs]);
            all.extend(firsts.zip(numbers.as_chunks::<3>().0.iter().copied()));
        }
        Ok(all)
    }

    /// Runs the groups that hold `rows`, each of which takes this many `rounds`.
    fn launch(
        &self,
        plan: &Plan,
        rows: &Range<u64>,
        rounds: u64,
        target: &Target<'_, R>,
    ) -> Result<()> {
        let (trace, length) = (&plan.trace, plan.length(rounds));
        let first = rows.start / length * length;
        let groups = (rows.end - first).div_ceil(length) as usize;
        let in_buffer = self.inputs.len() > self.widths.len() + self.tables;
        let (key, origin) = self.job.source.start();
        let origin = if trace.program.draws() { origin } else { 0 };
        let kernel = RowKernel {
            program: trace.program.clone(),
            constants: trace.constants.len(),
            widths: self.widths.clone(),
            tables: self.tables,
            parameters: (!in_buffer).then_some(self.job.parameters.len()),
            sobol: self.sobol.is_some(),
            phase: (origin % 4) as usize,
            resumes: plan.resumes,
            fold: target.fold.clone(),
        };
        let kernel = Kernel(Kind::Rows(kernel.into()), self.job.precision);
        let (key, block) = (IntegerJob::key_words(key), first / 4 + origin / 4);
        let place = [block, block >> 32, rows.start - first, rows.end - first];
        // Whether it has started, whether it is the last, its batch and its fuel are set for each launch.
        let sizes = [0, 1, 0, 0, rounds, target.offset, (groups * THREADS) as u64];
        let mut words: Vec<u32> =
            key.into_iter().chain(place.into_iter().chain(sizes).map(|word| word as u32)).collect();
        words.extend(target.counters[..2].iter().chain([&(first as u32)]));
        for (index, input) in self.inputs.iter().enumerate() {
            let strides = input.meta.strides();
            let second = if index < self.widths.len() {
                strides[strides.len() - 1]
            } else {
                input.meta.num_elements() - 1
            };
            words.extend([strides[0] as u32, second as u32]);
        }
        words.extend(target.counters[2..].iter().chain(&trace.words));
        let parameters = if in_buffer { &[][..] } else { &self.job.parameters };
        let arguments = Arguments {
            buffers: self.inputs.iter().chain(&self.sobol).chain(target.buffers).cloned().collect(),
            words,
            floats: [&[target.sign, f64::INFINITY], parameters, &trace.constants].concat(),
        };
        match plan.resumes {
            true => self.resume(trace, kernel, groups, arguments),
            false => {
                let cost = (rounds * plan.work) as f64;
                let grid =
                    Grid { limits: [self.most_groups(trace, cost), 1], ..flat(groups, &cost) };
                self.gpu.run(self.job.title("kernel"), kernel, grid, &arguments)
            }
        }
    }

    /// The most groups in a launch, if each thread may take `cost` operations. Where rows leave their
    /// loops early, a quick launch says nothing of the next, so the worst case must suit a slow device.
    fn most_groups(&self, trace: &Trace, cost: f64) -> u64 {
        if !may_end_early(trace) {
            return MAX_GROUPS;
        }
        let operations = 2f64.powi(if self.gpu.is_software() { 28 } else { 33 });
        let each = cost * (THREADS * RowKernel::copies(&trace.program)) as f64;
        ((operations / each) as u64).clamp(1, MAX_GROUPS)
    }

    /// Takes a program's loops to their ends in many short launches, and then has its outputs kept.
    fn resume(
        &self,
        trace: &Trace,
        kernel: Kernel,
        groups: usize,
        mut arguments: Arguments<R>,
    ) -> Result<()> {
        let (program, title) = (&trace.program, self.job.title("kernel"));
        let [carries, counts] = kept(program).map(|cells| cells.len() * groups * THREADS);
        let floats = self.gpu.empty(
            [ALIGNMENT + carries * RowKernel::copies(program)],
            self.job.precision.dtype(),
        )?;
        let words = self.gpu.empty([ALIGNMENT + counts], DType::U32)?;
        arguments.buffers.extend([floats, words.clone()]);
        // Each round that is finished may have entered and left every loop.
        let most_fuel =
            (self.gpu.max_rounds() / (2 + 2 * trace.bounds.len() as u64)).clamp(1, 1 << 30);
        let fuel = (STEP_WORK / program.ops().len() as u64).clamp(1, most_fuel);
        let cost = (fuel * program.ops().len() as u64) as f64;
        let mut left = trace.count(|op| (*op == Op::End).into()).div_ceil(fuel);
        // Loops that may end early are asked now and then whether they have, and the others never.
        let may_end = may_end_early(trace);
        let most_steps = (most_fuel / fuel).min(if may_end { 16 } else { u64::MAX });
        let limits = [self.most_groups(trace, cost * most_steps as f64), most_steps];
        let mut batch = 0;
        while left > 0 {
            let steps = left.min(if may_end { 16 << batch.min(8) } else { 1 << 30 });
            arguments.words[6..10].copy_from_slice(&[batch, 0, steps as u32, fuel as u32]);
            let grid = Grid { groups: groups as u64, steps, limits, load: &cost };
            self.gpu.run(&title, kernel.clone(), grid, &arguments)?;
            left -= steps;
            if may_end && left > 0 && self.gpu.read_words(part(&words, 0, [1]))? != [batch] {
                left = 0;
            }
            batch += 1;
        }
        arguments.words[6..10].copy_from_slice(&[batch, 1, 0, 1]);
        self.gpu.run(&title, kernel, flat(groups, &cost), &arguments)
    }
}

impl<R: CubeRuntime> Reducer for GpuRows<'_, R> {
    fn chunk_length(&self) -> u64 {
        self.plan.length(self.plan.rounds)
    }

    fn partials(&self, rows: Range<u64>) -> Result<Vec<Partial>> {
        let sums = self.reduce(rows, Fold::Moments, 1.0)?.into_iter();
        Ok(sums.map(|(_, [shift, sum, squares])| Partial { shift, sum, squares }).collect())
    }

    fn extremes(&self, rows: Range<u64>, sign: f64) -> Result<Vec<Extreme>> {
        let extremes = self.reduce(rows, Fold::Extremes, sign)?.into_iter();
        Ok(extremes
            .map(|(first, [value, row, _])| Extreme { value, row: first + row as u64 })
            .collect())
    }

    fn tallies(
        &self,
        rows: Range<u64>,
        lengths: &[usize],
        bins: Option<Bins>,
    ) -> Result<Vec<Vec<i64>>> {
        let binned = |bins| {
            Plan::new(&self.job.derived("histogram", self.job.trace.binned(bins))?, &self.gpu, true)
        };
        let binned = bins.map(binned).transpose()?;
        let (plan, total) = (binned.as_ref().unwrap_or(&self.plan), lengths.iter().sum::<usize>());
        let replicas = (MAX_COUNTERS / total).clamp(1, 64);
        let counters = [self.gpu.upload(&vec![0; 2 * total * replicas])?];
        let mut target = Target {
            counters: vec![replicas as u32, total as u32],
            ..Target::new(Fold::Tallies(lengths.len()), &counters)
        };
        let mut start = 0;
        for &length in lengths {
            target.counters.extend([start, length as u32 - 1]);
            start += length as u32;
        }
        self.bands(plan, rows).try_for_each(|band| self.launch(plan, &band, 1, &target))?;
        let words = self.gpu.read_words(counters[0].clone())?;
        let count = |place: usize| -> i64 {
            let copies = words.as_chunks::<2>().0[place..].iter().step_by(total);
            copies.map(|&[low, high]| (u64::from(high) << 32 | u64::from(low)) as i64).sum()
        };
        let mut counts = (0..total).map(count);
        Ok(lengths.iter().map(|&length| counts.by_ref().take(length).collect()).collect())
    }

    fn values(&self, rows: Range<u64>) -> Result<Vec<f64>> {
        Ok(self.gpu.read(self.arrays(rows, &[self.job.outputs()])?)?.remove(0))
    }
}
