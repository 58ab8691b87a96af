//! The sum over an Ewald mesh on a GPU: nine launches, and nothing that moves or waits.
//!
//! Bodies are spread in fixed point, so that the order of the atomic additions does not matter.
//! Burn's FFT takes only powers of two. But the influence function is even along each axis, so a
//! real Hartley transform along each does the convolution, as a product with a small matrix.

mod bodies;
mod waves;

use std::f64::consts::TAU;

use burn::tensor::{Tensor, TensorPrimitive};
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
use cubecl::ir::Variable;
use throng_math::mesh::{Job, pieces};

use super::code::{Code, GROUP};
use super::jobs::{THREADS, flat};
use super::kernel::{Kernel, Kind};
use super::launch::{Arguments, Gpu};
use crate::backend::mesh::precision;
use crate::backend::{Mesh, ThrongBackend};
use crate::{Error, Precision, Result};

/// The kernels of a mesh. Each has one word for its number of threads after the usual three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum MeshKernel {
    /// Adds each body's weight to the points around it.
    Spread { order: usize },
    /// Turns those sums into floats, and clears them for the next time.
    Drain,
    /// Transforms along one axis, and then perhaps multiplies by the influence function.
    Transform { filters: bool },
    /// Interpolates the mesh, or its gradient, at each body.
    Interpolate { order: usize, gradient: bool },
}

impl MeshKernel {
    pub(super) fn write(self, code: &mut Code) {
        let ([first_group, first_step, last_step, threads], [group, lane]) =
            (code.words(), code.position());
        let group = code.add(group, first_group);
        let thread = code.mul_add(group, GROUP, lane);
        // The launch that only compiles a kernel has no steps, and must neither add nor clear.
        let (real, meant) = (code.lower(thread, threads), code.lower(first_step, last_step));
        let busy = code.and(real, meant);
        code.when(busy, |code| self.write_thread(code, thread));
    }

    fn write_thread(self, code: &mut Code, thread: Variable) {
        match self {
            Self::Spread { order } => bodies::spread(code, thread, order),
            Self::Drain => bodies::drain(code, thread),
            Self::Transform { filters } => waves::transform(code, thread, filters),
            Self::Interpolate { order, gradient } => {
                bodies::interpolate(code, thread, order, gradient);
            }
        }
    }
}

pub(super) struct GpuMesh<R: CubeRuntime> {
    gpu: Gpu<R>,
    precision: Precision,
    points: [usize; 3],
    order: usize,
    /// That of the result.
    shape: [usize; 2],
    /// For each axis the cells in a unit of length, as a number and what rounding took from it.
    density: Vec<f64>,
    /// The cells in the plan's unit of length.
    slopes: [f64; 3],
    /// The weights in units of the fixed point's high word, and what brings a sum back from those.
    weights: CubeTensor<R>,
    unit: f64,
    factors: CubeTensor<R>,
    /// The splines: `[point][power]`.
    pieces: CubeTensor<R>,
    /// The cosine plus the sine at each point of each axis.
    turns: [CubeTensor<R>; 3],
    influence: CubeTensor<R>,
    /// A low and a high word for each point. They are 0 between sums.
    sums: CubeTensor<R>,
    /// The transforms go from one to the other.
    meshes: [CubeTensor<R>; 2],
}

impl<R: CubeRuntime> GpuMesh<R> {
    pub(super) fn new(job: &Job, device: &R::Device) -> Result<Self> {
        let (gpu, precision, Job { plan, weights, .. }) = (Gpu::new(device), precision(job), job);
        let (points @ [nx, ny, nz], bodies) = (plan.points, weights.len());
        let meshes = [(); 2].map(|()| gpu.empty(points, precision.dtype()));
        if nx.max(ny).max(nz) as u64 > gpu.max_rounds() || bodies * plan.order > i32::MAX as usize {
            return Err(Error::TooLarge(format!(
                "an Ewald sum of {bodies} bodies on a mesh of {points:?} points is too large for this device; use the CPU"
            )));
        }
        let upload = |values: &[f64]| gpu.upload_floats(values, precision);
        // Even if all bodies lie at one point, its sum fits in the high word.
        let total = weights.iter().map(|weight| weight.abs()).sum::<f64>().max(1.0);
        let unit = (total.log2().ceil() - 30.0).exp2();
        let turns = |count: usize| {
            let turn = |at: usize| (TAU * at as f64 / count as f64).sin_cos();
            upload(&(0..count).map(turn).map(|(sin, cos)| sin + cos).collect::<Vec<_>>())
        };
        let (halves, influence) = (points.map(|n| n / 2 + 1), plan.influence(job.quantity));
        let mirrored = |index: usize| {
            let [x, y, z] = [index / (ny * nz), index / nz % ny, index % nz];
            influence[(x.min(nx - x) * halves[1] + y.min(ny - y)) * halves[2] + z.min(nz - z)]
        };
        let split = |cells: f64| match precision {
            Precision::F32 => [cells, cells - f64::from(cells as f32)],
            Precision::F64 => [cells, 0.0],
        };
        let [first, second] = meshes;
        Ok(Self {
            meshes: [first?, second?],
            density: plan.density().into_iter().flat_map(split).collect(),
            slopes: plan.density().map(|cells| cells * plan.reach()),
            weights: upload(&weights.iter().map(|weight| weight / unit).collect::<Vec<_>>())?,
            factors: upload(job.factors.as_ref().unwrap_or(&vec![1.0; bodies]))?,
            pieces: upload(&pieces(plan.order).concat())?,
            turns: [turns(nx)?, turns(ny)?, turns(nz)?],
            influence: upload(&(0..nx * ny * nz).map(mirrored).collect::<Vec<_>>())?,
            sums: gpu.upload(&vec![0; 2 * nx * ny * nz])?,
            shape: [bodies, job.outputs()],
            order: plan.order,
            gpu,
            precision,
            points,
            unit,
        })
    }

    /// Launches this many `threads`, each of which does about this much `work`.
    fn launch(
        &self,
        kernel: MeshKernel,
        [threads, work]: [usize; 2],
        buffers: &[&CubeTensor<R>],
        (words, floats): (&[usize], &[f64]),
    ) -> Result<()> {
        let title = match kernel {
            MeshKernel::Spread { .. } | MeshKernel::Drain => "mesh (spread)",
            MeshKernel::Transform { .. } => "mesh (transform)",
            MeshKernel::Interpolate { .. } => "mesh (interpolate)",
        };
        let arguments = Arguments {
            buffers: buffers.iter().copied().cloned().collect(),
            words: [threads].iter().chain(words).map(|&word| word as u32).collect(),
            floats: floats.to_vec(),
        };
        let (kernel, cost) = (Kernel(Kind::Mesh(kernel), self.precision), work as f64);
        self.gpu.run(title, kernel, flat(threads.div_ceil(THREADS), &cost), &arguments)
    }

    fn sum(&self, positions: &CubeTensor<R>) -> Result<CubeTensor<R>> {
        let Self { points, order, shape: [bodies, outputs], .. } = *self;
        assert_eq!(positions.meta.shape()[..], [bodies, 3], "it was made for these bodies");
        let (total, strides) = (points.iter().product(), positions.meta.strides());
        let space = [points[0], points[1], points[2], strides[0], strides[1]];
        let buffers = [positions, &self.pieces, &self.weights, &self.sums];
        let size = [bodies * order, order * order];
        self.launch(MeshKernel::Spread { order }, size, &buffers, (&space, &self.density))?;
        let buffers = [&self.sums, &self.meshes[0]];
        self.launch(MeshKernel::Drain, [total, 1], &buffers, (&[], &[self.unit]))?;
        for pass in 0..6 {
            let (axis, filters) = (pass % 3, pass == 2);
            let (from, to) = (&self.meshes[pass % 2], &self.meshes[1 - pass % 2]);
            let buffers =
                &[from, &self.turns[axis], to, &self.influence][..3 + usize::from(filters)];
            let words = [points[axis], points[axis + 1..].iter().product()];
            let size = [total / 2, points[axis]];
            self.launch(MeshKernel::Transform { filters }, size, buffers, (&words, &[]))?;
        }
        let result = self.gpu.empty(self.shape, self.precision.dtype())?;
        let (gradient, size) = (outputs == 3, [bodies, order.pow(3)]);
        let floats = [&self.density, &self.slopes[..3 * usize::from(gradient)]].concat();
        let buffers = [positions, &self.pieces, &self.factors, &self.meshes[0], &result];
        self.launch(
            MeshKernel::Interpolate { order, gradient },
            size,
            &buffers,
            (&space, &floats),
        )?;
        Ok(result)
    }
}

impl<R: CubeRuntime, B: ThrongBackend<FloatTensorPrimitive = CubeTensor<R>>> Mesh<B>
    for GpuMesh<R>
{
    fn run(&self, positions: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        let result = self.sum(&positions.into_primitive().tensor())?;
        Ok(Tensor::from_primitive(TensorPrimitive::Float(result)))
    }
}
