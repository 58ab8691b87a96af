//! The sums of a force on a GPU: their constants, their scratch, and their launches.

use std::sync::Arc;

use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
use throng_math::pairs::Layout;
use throng_math::program::Program;
use throng_math::steps::Seating;

use super::neighbours::Listed;
use super::{ALIGNMENT, part};
use crate::Result;
use crate::backend::gpu::jobs::PairPlan;
use crate::backend::gpu::launch::Gpu;
use crate::backend::tensors::lowered;
use crate::backend::{PairJob, Setup};

/// Everything of one sum that shapes a kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct PullKernel {
    pub program: Arc<Program>,
    pub layout: Layout,
    /// How many numbers it has of each kind: parameters, constants, and factors that shrink and restore.
    pub numbers: [usize; 4],
    pub has_own_factors: bool,
}

/// One launch of the pair kernel.
struct Launch<R: CubeRuntime> {
    plan: PairPlan,
    inputs: Vec<CubeTensor<R>>,
    partial_sums: CubeTensor<R>,
}

/// The sums of a force, for one seating.
pub(super) struct Pulls<R: CubeRuntime> {
    /// Whether each group holds all the sources of its bodies, and so needs no pair kernel.
    pub whole_systems: bool,
    pub kernels: Vec<PullKernel>,
    /// The arguments that `force::Pull::new` takes, for each sum in turn.
    pub words: Vec<u32>,
    pub floats: Vec<f64>,
    /// The scale of each slot's noise, and then each sum's values and own factors.
    pub constants: CubeTensor<R>,
    /// For the pair kernel: each sum's scaled positions, and its partial sums.
    pub work: CubeTensor<R>,
    /// The rounds of a thread's loops in one force.
    pub rounds: u64,
    launches: Vec<Launch<R>>,
    /// The sums that go over lists of neighbours, and not through the pair kernel.
    pub listed: Vec<Listed<R>>,
}

/// Appends `values` to `all` at an aligned place, and gives that.
fn append(all: &mut Vec<f64>, values: &[f64]) -> usize {
    let start = all.len().next_multiple_of(ALIGNMENT);
    all.resize(start, 0.0);
    all.extend(values);
    start
}

/// Sets aside room for this many numbers at an aligned place, and gives that.
fn reserve(used: &mut usize, length: usize) -> usize {
    std::mem::replace(used, *used + length.next_multiple_of(ALIGNMENT))
}

impl<R: CubeRuntime> Pulls<R> {
    pub(super) fn new(
        gpu: &Gpu<R>,
        setup: &Setup<'_>,
        seating: &Seating,
        whole_systems: bool,
    ) -> Result<Self> {
        let (&Setup { census, dimension, precision, .. }, slots) = (setup, seating.bodies.len());
        let seated = |values: &[f64]| seating.seated(values, values.len() / census.bodies());
        let mut constants = setup.noise.as_ref().map_or(vec![0.0], |scales| seated(scales));
        let (mut kernels, mut words, mut floats, mut planned) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut used, mut rounds, mut listed) = (ALIGNMENT, 1, Vec::new());
        for (pull, job) in &setup.pulls {
            let trace = lowered(&job.trace, job.name[1], gpu.name(), precision)?;
            let widths = job.layout.widths().map(|width| width - dimension);
            let (targets, sources) = (seated(&pull.values[0]), seated(&pull.values[1]));
            let own = pull.own_factors.as_deref().map_or(Vec::new(), seated);
            let [target_values, source_values, own] =
                [&targets, &sources, &own].map(|values| append(&mut constants, values));
            let m = if pull.from_massive { census.massive } else { census.each };
            words.extend([m, target_values, source_values, own]);
            if whole_systems {
                rounds += m as u64 + 1;
            } else if pull.listed.is_some() {
                // All bodies are in the first block, which has one segment.
                let [positions, sums] = [(); 2].map(|()| reserve(&mut used, slots * dimension));
                words.extend([slots, positions, sums, 1, 0, 0, 0]);
                listed.push((pull, job, trace.clone(), [target_values, source_values, sums]));
            } else {
                // The bodies that are sources meet each other, and then any others meet them. The
                // pair kernel reads the others' rows from places of their own, which are aligned.
                let first = census.systems * m;
                let positions =
                    [first, slots - first].map(|rows| reserve(&mut used, rows * dimension));
                let other_values = append(&mut constants, &targets[first * widths[0]..]);
                words.push(first);
                for (block, n) in [m, census.each - m].into_iter().enumerate() {
                    let (sizes, job) =
                        ([census.systems, n, m], PairJob { skip_self: block == 0, ..job.clone() });
                    let plan = (n > 0).then(|| gpu.plan_pairs(&job, sizes)).transpose()?;
                    let segments = plan.as_ref().map_or(0, |plan| plan.segments);
                    let sums = reserve(&mut used, segments * census.systems * n * dimension);
                    words.extend([positions[block], sums, segments]);
                    rounds += segments as u64;
                    let sides = [
                        (positions[block], [target_values, other_values][block]),
                        (positions[0], source_values),
                    ];
                    planned.extend(plan.map(|plan| (plan, sizes, sides, widths, sums)));
                }
            }
            words.extend(trace.words.iter().map(|&word| word as usize));
            let numbers = [&job.parameters, &trace.constants, &pull.shrink, &pull.restore];
            floats.extend(numbers.into_iter().flatten().chain([&pull.reach]));
            kernels.push(PullKernel {
                program: trace.program.clone(),
                layout: job.layout,
                numbers: numbers.map(Vec::len),
                has_own_factors: pull.own_factors.is_some(),
            });
        }
        let (constants, work) =
            (gpu.upload_floats(&constants, precision)?, gpu.empty([used], precision.dtype())?);
        let mut launches = Vec::new();
        for (plan, [systems, n, m], sides, widths, sums) in planned {
            let mut inputs = Vec::new();
            for (((positions, values), width), rows) in sides.into_iter().zip(widths).zip([n, m]) {
                inputs.push(part(&work, positions, [systems, rows, dimension]));
                inputs
                    .extend((width > 0).then(|| part(&constants, values, [systems, rows, width])));
            }
            launches.push(Launch {
                partial_sums: part(&work, sums, [plan.segments * systems, n, dimension]),
                plan,
                inputs,
            });
        }
        let words = words.into_iter().map(|word| word as u32).collect();
        let listed = listed.into_iter().map(|(pull, job, trace, starts)| {
            Listed::new((pull, job), &trace, [&constants, &work], starts)
        });
        let listed = listed.collect();
        Ok(Self {
            whole_systems,
            kernels,
            words,
            floats,
            constants,
            work,
            rounds,
            launches,
            listed,
        })
    }

    /// Turns the scaled positions in the scratch into partial sums.
    pub(super) fn launch(&self, gpu: &Gpu<R>) -> Result<()> {
        self.launches.iter().try_for_each(|launch| {
            gpu.launch_pairs(&launch.plan, launch.inputs.clone(), &launch.partial_sums)
        })
    }
}
