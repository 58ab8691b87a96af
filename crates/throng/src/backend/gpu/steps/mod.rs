//! A run's buffers on a GPU, and the launches that take them through a block of steps.
//!
//! Where a group holds all the sources of its bodies, it takes many steps in one launch. Otherwise
//! a step is the pair kernel of each force, and one kernel for all that lies between two forces.

mod force;
mod gather;
mod kernel;
mod neighbours;
mod orbital;
mod pulls;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use burn::tensor::{Tensor, TensorPrimitive};
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
pub(super) use gather::write_gather;
pub(super) use kernel::StepKernel;
use neighbours::Neighbours;
#[cfg(all(test, feature = "cuda"))]
pub(super) use neighbours::Part;
pub(super) use neighbours::{ListedKernel, MakingKernel};
pub(super) use orbital::routines;
#[cfg(all(test, feature = "cuda"))]
pub(super) use pulls::PullKernel;
use pulls::Pulls;
use throng_math::orbits::Routine;
use throng_math::program::Trace;
use throng_math::samples::{Normal, OfDraws};
use throng_math::steps::{Buffer, Census, Health, Seating, Stage, Stages, reads_time};

use super::jobs::{THREADS, flat};
use super::kernel::{Kernel, Kind};
use super::launch::{ALIGNMENT, Arguments, Gpu, MAX_GROUPS, part};
use crate::backend::pace::Grid;
use crate::backend::tensors::lowered;
use crate::backend::{IntegerJob, Resident, RowJob, Setup, Stepper, ThrongBackend};
use crate::{Key, Precision, Result};

/// A thread has each buffer's row in registers, so longer rows are left to tensor operations.
const MAX_DIMENSION: usize = 16;
/// The most massive bodies that every group of test bodies moves for itself.
const FEW_MASSIVE: usize = 32;
/// Stands for no piece of a step.
const NO_PIECE: u32 = u32::MAX;

/// The places of the flags that kernels raise.
#[derive(Clone, Copy)]
enum Flag {
    OutOfReach,
    NotFinite,
    Marked,
    /// It holds the length of a list of neighbours that had no room.
    Overflowed,
}

pub(super) struct GpuResident<R: CubeRuntime> {
    gpu: Gpu<R>,
    title: String,
    precision: Precision,
    dimension: usize,
    seating: Seating,
    pulls: Pulls<R>,
    neighbours: Option<Neighbours<R>>,
    normal: Option<Trace>,
    field: Option<Trace>,
    /// The programs that stages have needed so far.
    routines: HashMap<Routine, Trace>,
    /// The bodies of a system that have mass.
    sources: usize,
    /// `[buffer][slot][axis]`, with the buffers `stride` apart.
    state: CubeTensor<R>,
    stride: usize,
    /// The body of each slot, its two places in its group, and then a slot of each body.
    seats: CubeTensor<R>,
    flags: CubeTensor<R>,
    /// The key of each step's noise.
    keys: CubeTensor<R>,
    /// The time of each force in each step, if the field reads it.
    times: Option<CubeTensor<R>>,
    is_watching: bool,
}

/// The seating, and whether each group holds all the sources of its bodies.
fn seat(setup: &Setup<'_>) -> (Seating, bool) {
    let census @ &Census { each, massive, .. } = &setup.census;
    if setup.pulls.is_empty() {
        (Seating::together(census), true)
    } else if setup.pulls.iter().any(|(pull, job)| pull.listed.is_some() || job.trace.rounds() > 0)
    {
        // Lists have kernels of their own. And only the pair kernel knows how to keep a launch short
        // if each pair has a loop.
        (Seating::together(census), false)
    } else if each <= THREADS && setup.dimension <= 4 {
        (Seating::side_by_side(census, THREADS, THREADS), true)
    } else if massive <= FEW_MASSIVE
        && setup.dimension <= 4
        && setup.pulls.iter().all(|(pull, _)| pull.from_massive)
    {
        (Seating::around_massive(census, THREADS), true)
    } else {
        (Seating::together(census), false)
    }
}

impl<R: CubeRuntime> GpuResident<R> {
    pub(super) fn new(setup: Setup<'_>, device: &R::Device) -> Result<Option<Self>> {
        let (gpu, &Setup { precision, dimension, .. }) = (Gpu::<R>::new(device), &setup);
        if dimension > MAX_DIMENSION {
            return Ok(None);
        }
        let (seating, whole_systems) = seat(&setup);
        let stride = (seating.bodies.len() * dimension).next_multiple_of(ALIGNMENT);
        let state = gpu.empty([setup.buffers, stride], precision.dtype())?;
        let seats = seating
            .bodies
            .iter()
            .zip(seating.places())
            .flat_map(|(&body, [first, own])| [body, first, own]);
        let normal = setup.noise.as_ref().map(|_| {
            lowered(
                &RowJob::of_samples("noise", &OfDraws(&Normal), Key::new(0), precision)?.trace,
                "noise",
                gpu.name(),
                precision,
            )
        });
        let mut pulls = Pulls::new(&gpu, &setup, &seating, whole_systems)?;
        let listed = std::mem::take(&mut pulls.listed);
        let neighbours =
            setup.neighbourhood().map(|around| Neighbours::new(&gpu, &setup, around, listed));
        Ok(Some(Self {
            title: setup.title("kernel"),
            normal: normal.transpose()?,
            field: setup
                .field
                .as_ref()
                .map(|field| lowered(field, "field", gpu.name(), precision))
                .transpose()?,
            routines: HashMap::new(),
            sources: setup.census.massive,
            times: None,
            pulls,
            neighbours: neighbours.transpose()?,
            seats: gpu.upload(&seats.chain(seating.slots.iter().copied()).collect::<Vec<_>>())?,
            flags: gpu.upload_floats(&[0.0; 4], precision)?,
            keys: gpu.upload(&[0; 2])?,
            is_watching: false,
            gpu,
            precision,
            dimension,
            seating,
            state,
            stride,
        }))
    }

    /// Copies rows of `from` to those of `to`, and flags any number that is not finite.
    fn gather(
        &self,
        [from, to]: [&CubeTensor<R>; 2],
        rows: usize,
        words: [usize; 6],
    ) -> Result<()> {
        let elements = rows * self.dimension;
        let arguments = Arguments {
            buffers: [from, &self.seats, to, &self.flags].map(Clone::clone).to_vec(),
            words: [elements, self.dimension]
                .into_iter()
                .chain(words)
                .map(|word| word as u32)
                .collect(),
            floats: vec![f64::INFINITY],
        };
        self.gpu.run(
            "gather rows",
            Kernel(Kind::Gather, self.precision),
            flat(elements.div_ceil(THREADS), &1.0),
            &arguments,
        )
    }

    /// The kernel of `stages`, and its arguments, whose first three words choose its pieces.
    fn kernel(&self, stages: &Stages) -> (Kernel, Arguments<R>) {
        let normal = self.normal.as_ref().filter(|_| stages.noise.is_some());
        let field = self.field.as_ref().filter(|_| !stages.moments.is_empty());
        let used = || routines(&stages.list).into_iter().map(|name| (name, &self.routines[&name]));
        let kernel = StepKernel {
            list: stages.list.clone(),
            rates: stages.rates.clone(),
            dimension: self.dimension,
            pulls: self.pulls.kernels.clone(),
            whole_systems: self.pulls.whole_systems,
            normal: normal.map(|trace| (trace.program.clone(), trace.constants.len())),
            field: field.map(|trace| (trace.program.clone(), trace.constants.len())),
            routines: used()
                .map(|(name, trace)| (name, trace.program.clone(), trace.constants.len()))
                .collect(),
            moments: if self.times.is_some() { stages.moments.len() } else { 0 },
        };
        let Pulls { constants, work, words, floats, .. } = &self.pulls;
        let sizes = [self.seating.bodies.len(), self.stride].map(|size| size as u32);
        let mut arguments = Arguments {
            buffers: [constants, &self.seats, &self.keys, &self.state, work, &self.flags]
                .into_iter()
                .chain(&self.times)
                .cloned()
                .collect(),
            words: [&[0; 3][..], &sizes, words, field.map_or(&[], |trace| &trace.words)].concat(),
            floats: [
                &stages.watch[..],
                &stages.factors,
                floats,
                normal.map_or(&[], |trace| &trace.constants),
                field.map_or(&[], |trace| &trace.constants),
            ]
            .concat(),
        };
        arguments.words.push(self.sources as u32);
        arguments.floats.extend(stages.lookout);
        for (_, trace) in used() {
            arguments.words.extend(&trace.words);
            arguments.floats.extend(&trace.constants);
        }
        (Kernel(Kind::Steps(kernel.into()), self.precision), arguments)
    }
}

impl<R: CubeRuntime> Stepper for GpuResident<R> {
    fn run(&mut self, stages: &Stages, steps: u64) -> Result<()> {
        let count = |test: fn(&&Stage) -> bool| stages.list.iter().filter(test).count() as u32;
        if stages.list.is_empty() {
            return Ok(());
        }
        if !self.is_watching
            && count(|stage| matches!(stage, Stage::Watch { .. } | Stage::Lookout { .. })) > 0
        {
            let mut clear = Stages::default();
            [Buffer::WATCHED, Buffer::MARKS]
                .into_iter()
                .for_each(|buffer| clear.sum(buffer, None, []));
            self.run(&clear, 1)?;
            self.is_watching = true;
        }
        if count(|stage| matches!(stage, Stage::Noise { .. })) > 0 {
            let keys: Vec<_> =
                (0..steps).flat_map(|step| IntegerJob::key_words(stages.key(step))).collect();
            self.keys = self.gpu.upload(&keys)?;
        }
        for name in routines(&stages.list) {
            if let Entry::Vacant(entry) = self.routines.entry(name) {
                let trace = name.program(self.dimension, self.precision == Precision::F64);
                entry.insert(lowered(trace, "orbit", self.gpu.name(), self.precision)?);
            }
        }
        // The most rounds of a thread's loops in the stages that are no forces.
        let rounds = |stage: &Stage| match stage {
            Stage::Kepler { .. } => self.routines[&Routine::Kepler].rounds(),
            _ => u64::from(stage.spans_systems()) * (self.sources as u64 + 1),
        };
        let others: u64 = stages.list.iter().map(rounds).sum();
        let is_timed = self.field.as_ref().is_some_and(reads_time) && !stages.moments.is_empty();
        let times = (0..steps).flat_map(|step| {
            (0..stages.moments.len()).map(move |moment| stages.time(step, moment))
        });
        self.times = is_timed
            .then(|| self.gpu.upload_floats(&times.collect::<Vec<_>>(), self.precision))
            .transpose()?;
        let (forces, (kernel, mut arguments)) =
            (count(|stage| matches!(stage, Stage::Force { .. })), self.kernel(stages));
        let groups = self.seating.bodies.len().div_ceil(THREADS);
        if self.pulls.whole_systems || forces == 0 {
            let rounds = 1
                + others
                + u64::from(forces)
                    * (self.pulls.rounds + self.field.as_ref().map_or(0, Trace::rounds));
            let limits = [MAX_GROUPS, (self.gpu.max_rounds() / rounds).max(1)];
            let grid = Grid { groups: groups as u64, steps, limits, load: &(rounds as f64) };
            return self.gpu.run(&self.title, kernel, grid, &arguments);
        }
        // The end of one step and the start of the next are one launch.
        let cost = (self.pulls.rounds + others) as f64;
        let mut launch = |ends: bool, piece: u32, step: u64| {
            arguments.words[..3].copy_from_slice(&[ends.into(), piece, step as u32]);
            self.gpu.run(&self.title, kernel.clone(), flat(groups, &cost), &arguments)
        };
        let positions = stages.list.iter().filter_map(|stage| match *stage {
            Stage::Force { positions, .. } => Some(positions),
            _ => None,
        });
        for step in 0..steps {
            for (piece, positions) in (0..).zip(positions.clone()) {
                launch(step > 0 && piece == 0, piece, step)?;
                self.pulls.launch(&self.gpu)?;
                if let Some(neighbours) = &mut self.neighbours {
                    let start = |buffer: Buffer| (buffer.0 * self.stride) as u32;
                    let rows = neighbours::Rows {
                        state: &self.state,
                        positions: start(positions),
                        residuals: stages.residuals_of(positions).map(start),
                        reference: start(Buffer::REFERENCE),
                    };
                    neighbours.launch(&self.gpu, &rows, &self.flags)?;
                }
            }
        }
        launch(true, NO_PIECE, steps)
    }

    fn read(&mut self, first: Buffer, count: usize, to: &mut Vec<f64>) -> Result<()> {
        let all = self
            .gpu
            .read(vec![part(&self.state, first.0 * self.stride, [count, self.stride])])?
            .remove(0);
        to.clear();
        for buffer in all.chunks_exact(self.stride) {
            to.extend(
                self.seating
                    .slots
                    .iter()
                    .flat_map(|&slot| &buffer[slot as usize * self.dimension..][..self.dimension]),
            );
        }
        Ok(())
    }
}

impl<R: CubeRuntime, B: ThrongBackend<FloatTensorPrimitive = CubeTensor<R>>> Resident<B>
    for GpuResident<R>
{
    fn load(&mut self, buffer: Buffer, rows: Tensor<B, 2>) -> Result<()> {
        if let Some(neighbours) = self.neighbours.as_mut().filter(|_| buffer == Buffer::REFERENCE) {
            neighbours.is_made = false;
        }
        let rows = rows.into_primitive().tensor();
        let words =
            [0, 3, 0, rows.meta.strides()[0], rows.meta.strides()[1], buffer.0 * self.stride];
        self.gather([&rows, &self.state], self.seating.bodies.len(), words)
    }

    fn store(&mut self, buffers: &[Buffer]) -> Result<Vec<Tensor<B, 2>>> {
        let (bodies, dtype) = (self.seating.slots.len(), self.precision.dtype());
        let store = |buffer: &Buffer| {
            let rows = self.gpu.empty([bodies, self.dimension], dtype)?;
            let words =
                [3 * self.seating.bodies.len(), 1, buffer.0 * self.stride, self.dimension, 1, 0];
            self.gather([&self.state, &rows], bodies, words)?;
            Ok(Tensor::from_primitive(TensorPrimitive::Float(rows)))
        };
        buffers.iter().map(store).collect()
    }

    fn health(&mut self) -> Result<Health> {
        let flags = self.gpu.read(vec![self.flags.clone()])?.remove(0);
        let raised = |flag: Flag| flags[flag as usize] != 0.0;
        let health = Health {
            in_reach: !raised(Flag::OutOfReach),
            finite: !raised(Flag::NotFinite),
            marked: raised(Flag::Marked),
        };
        if let Some(neighbours) = self.neighbours.as_mut().filter(|_| raised(Flag::Overflowed)) {
            neighbours.make_room(&self.gpu, flags[Flag::Overflowed as usize] as usize);
        }
        if flags.iter().any(|&flag| flag != 0.0) {
            self.flags = self.gpu.upload_floats(&[0.0; 4], self.precision)?;
        }
        Ok(health)
    }

    fn spans_systems(&self) -> bool {
        self.pulls.whole_systems && !self.pulls.kernels.is_empty()
    }
}
