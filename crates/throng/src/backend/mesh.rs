//! The sum over an Ewald mesh, prepared for one set of bodies, and its form on the host.

use std::sync::{Mutex, PoisonError};

use burn::tensor::backend::Backend;
use burn::tensor::{Tensor, TensorData};
use throng_math::lanes::Isa;
use throng_math::mesh::{Job, Solver};

use super::{ThrongBackend, read_data};
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result};

/// A [`Job`] with its tables and its scratch.
pub trait Mesh<B: Backend>: Send + Sync {
    /// The job's outputs at these `positions`: `[n, 3]`. It need not wait for the device.
    fn run(&self, positions: Tensor<B, 2>) -> Result<Tensor<B, 2>>;
}

/// The precision that `job` is for.
pub(super) fn precision(job: &Job) -> Precision {
    if job.plan.request.double { Precision::F64 } else { Precision::F32 }
}

/// Nothing here depends on the backend, so it is compiled once.
enum AnySolver {
    Single(Box<Solver<f32>>),
    Double(Box<Solver<f64>>),
}

/// The mesh of the CPU, and of any backend that has no kernels.
pub(super) struct HostMesh {
    solver: Mutex<AnySolver>,
    title: String,
    shape: [usize; 2],
}

impl HostMesh {
    pub(super) fn new(job: &Job) -> Result<Self> {
        let isa = Isa::chosen().map_err(Error::Invalid)?;
        let title = format!("mesh ({})", isa.name());
        let solver =
            Recorder::current().time(Activity::Compilation, &title, || match precision(job) {
                Precision::F32 => AnySolver::Single(Solver::<f32>::new(job, isa).into()),
                Precision::F64 => AnySolver::Double(Solver::<f64>::new(job, isa).into()),
            });
        Ok(Self { solver: Mutex::new(solver), title, shape: [job.weights.len(), job.outputs()] })
    }

    fn solve(&self, positions: &[u8]) -> TensorData {
        // Every sum overwrites all the scratch.
        let solver = &mut *self.solver.lock().unwrap_or_else(PoisonError::into_inner);
        Recorder::current().time(Activity::Kernel, &self.title, || match solver {
            AnySolver::Single(solver) => {
                TensorData::new(solver.run(bytemuck::cast_slice(positions)), self.shape)
            }
            AnySolver::Double(solver) => {
                TensorData::new(solver.run(bytemuck::cast_slice(positions)), self.shape)
            }
        })
    }
}

impl<B: ThrongBackend> Mesh<B> for HostMesh {
    fn run(&self, positions: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        let (device, dtype) = (positions.device(), positions.dtype());
        let outputs = match B::float_bytes(&positions.clone().into_primitive().tensor()) {
            Some(bytes) => self.solve(bytes),
            None => self.solve(read_data(positions)?.as_bytes()),
        };
        Ok(Tensor::from_data(outputs, (&device, dtype)))
    }
}

/// The mesh of a backend that `Outer` wraps, with the ways in and out.
#[cfg(any(gpu, feature = "autodiff"))]
pub(super) struct Wrapped<Outer: Backend, B: Backend> {
    pub mesh: Box<dyn Mesh<B>>,
    pub inwards: fn(Tensor<Outer, 2>) -> Tensor<B, 2>,
    pub outwards: fn(Tensor<B, 2>) -> Tensor<Outer, 2>,
}

#[cfg(any(gpu, feature = "autodiff"))]
impl<Outer: Backend, B: Backend> Mesh<Outer> for Wrapped<Outer, B> {
    fn run(&self, positions: Tensor<Outer, 2>) -> Result<Tensor<Outer, 2>> {
        self.mesh.run((self.inwards)(positions)).map(self.outwards)
    }
}
