//! A run's buffers in the CPU's own seating, between host tensors.

use burn::tensor::{Tensor, TensorData};
use throng_math::lanes::Isa;
use throng_math::steps::{Buffer, Health, Precise, Stages, State};

use super::fused::{Host, floats};
use crate::backend::{Resident, Setup, Stepper, ThrongBackend, keep_pages};
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result};

/// A [`State`] of either precision. Nothing here depends on the backend, so it is compiled once.
trait AnyState: Send + Sync {
    fn run(&mut self, stages: &Stages, steps: u64);
    fn read(&self, buffer: Buffer, to: &mut Vec<f64>);
    fn load(&mut self, buffer: Buffer, bytes: &[u8]);
    fn store(&mut self, buffers: &[Buffer], shape: [usize; 2]) -> Vec<TensorData>;
    fn health(&mut self) -> Health;
    fn is_chunked(&self) -> bool;
}

impl<E: Precise + burn::tensor::Element> AnyState for State<E> {
    fn run(&mut self, stages: &Stages, steps: u64) {
        self.run(stages, steps);
    }

    fn read(&self, buffer: Buffer, to: &mut Vec<f64>) {
        self.read(buffer, to, Into::into);
    }

    fn load(&mut self, buffer: Buffer, bytes: &[u8]) {
        self.load(buffer, floats(bytes));
    }

    fn store(&mut self, buffers: &[Buffer], shape: [usize; 2]) -> Vec<TensorData> {
        self.store(buffers).into_iter().map(|rows| TensorData::new(rows, shape)).collect()
    }

    fn health(&mut self) -> Health {
        self.health()
    }

    fn is_chunked(&self) -> bool {
        self.is_chunked()
    }
}

fn state(setup: Setup<'_>) -> Result<(Box<dyn AnyState>, String)> {
    fn typed<E: Precise + burn::tensor::Element>(
        isa: Isa,
        setup: Setup<'_>,
    ) -> Result<Box<dyn AnyState>> {
        let Setup { census, dimension, buffers, pulls, field, noise, .. } = setup;
        let pulls = pulls.into_iter().map(|(pull, _)| pull).collect();
        let state =
            State::<E>::new(isa, &census, dimension, buffers, pulls, &noise.unwrap_or_default());
        Ok(Box::new(state.map_err(Error::Invalid)?.with_field(field)))
    }
    let isa = Isa::chosen().map_err(Error::Invalid)?;
    let title = setup.title(isa.name());
    keep_pages();
    let state = Recorder::current().time(Activity::Compilation, &title, || match setup.precision {
        Precision::F32 => typed::<f32>(isa, setup),
        Precision::F64 => typed::<f64>(isa, setup),
    });
    Ok((state?, title))
}

pub(super) struct HostResident<B: ThrongBackend> {
    state: Box<dyn AnyState>,
    title: String,
    shape: [usize; 2],
    /// Makes a tensor that owns its data.
    adopt: fn(TensorData) -> Tensor<B, 2>,
}

impl<B: ThrongBackend> HostResident<B> {
    pub(super) fn new(setup: Setup<'_>, adopt: fn(TensorData) -> Tensor<B, 2>) -> Result<Self> {
        let shape = [setup.census.bodies(), setup.dimension];
        let (state, title) = state(setup)?;
        Ok(Self { state, title, shape, adopt })
    }
}

impl<B: ThrongBackend> Stepper for HostResident<B> {
    fn run(&mut self, stages: &Stages, steps: u64) -> Result<()> {
        Recorder::current().time(Activity::Kernel, &self.title, || self.state.run(stages, steps));
        Ok(())
    }

    fn read(&mut self, first: Buffer, count: usize, to: &mut Vec<f64>) -> Result<()> {
        to.clear();
        (first.0..first.0 + count).for_each(|buffer| self.state.read(Buffer(buffer), to));
        Ok(())
    }
}

impl<B: ThrongBackend> Resident<B> for HostResident<B> {
    fn load(&mut self, buffer: Buffer, rows: Tensor<B, 2>) -> Result<()> {
        self.state.load(buffer, Host::new(rows).bytes());
        Ok(())
    }

    fn store(&mut self, buffers: &[Buffer]) -> Result<Vec<Tensor<B, 2>>> {
        Ok(self.state.store(buffers, self.shape).into_iter().map(self.adopt).collect())
    }

    fn health(&mut self) -> Result<Health> {
        Ok(self.state.health())
    }

    fn spans_systems(&self) -> bool {
        self.state.is_chunked()
    }
}
