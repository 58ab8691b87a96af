//! Stages as tensor operations. This is their definition, and what gradients flow through.

use burn::tensor::Tensor;
use throng_math::orbits::Routine;
use throng_math::steps::{Buffer, Entry, Stage, Stages};

use super::{Bodies, ForceLaw, forces};
use crate::backend::{Stepper, read};
use crate::pairs::reciprocal;
use crate::{Result, ThrongBackend, random};

/// A tensor for each buffer of at least one body.
pub(super) struct OnTensors<'a, B: ThrongBackend> {
    pub start: &'a Bodies<B>,
    pub force: &'a dyn ForceLaw<B>,
    buffers: Vec<Option<Tensor<B, 2>>>,
}

impl<'a, B: ThrongBackend> OnTensors<'a, B> {
    pub(super) fn new(start: &'a Bodies<B>, force: &'a dyn ForceLaw<B>) -> Self {
        let mut this = Self { start, force, buffers: Vec::new() };
        start.buffers().for_each(|(buffer, tensor)| this.set(buffer, tensor));
        this
    }

    pub(super) fn set(&mut self, buffer: Buffer, tensor: Tensor<B, 2>) {
        self.buffers.resize(self.buffers.len().max(buffer.0 + 1), None);
        self.buffers[buffer.0] = Some(tensor);
    }

    pub(super) fn get(&self, buffer: Buffer) -> Tensor<B, 2> {
        self.buffers[buffer.0].clone().expect("a buffer is written before it is read")
    }

    /// The bodies as they are now.
    pub(super) fn bodies(&self) -> Bodies<B> {
        self.start.with_buffers(&mut self.start.buffers().map(|(buffer, _)| self.get(buffer)))
    }
}

/// What each body's noise is multiplied by: `[n, 1]`.
pub(super) fn noise_scales<B: ThrongBackend>(bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
    bodies.check_massive("noise").map(|()| reciprocal(bodies.mass_column().sqrt()))
}

impl<B: ThrongBackend> Stepper for OnTensors<'_, B> {
    fn run(&mut self, stages: &Stages, steps: u64) -> Result<()> {
        let (like, on) = (self.start.positions(), self.start.placement());
        for (step, stage) in
            (0..steps).flat_map(|step| stages.list.iter().map(move |stage| (step, stage)))
        {
            match *stage {
                Stage::Sum { to, base, ref terms } => {
                    let base = base.map_or_else(|| like.zeros_like(), |base| self.get(base));
                    let add = |sum, term: usize| {
                        B::add_scaled(sum, self.get(stages.rates[term]), stages.factors[term])
                    };
                    self.set(to, terms.clone().fold(base, add));
                }
                Stage::Force { to, positions, velocities, moment } => {
                    let owed =
                        stages.residuals_of(positions).filter(|_| self.start.has_precise_images());
                    let there = self.start.at(
                        [positions, velocities].map(|buffer| self.get(buffer)),
                        owed.map(|_| Buffer::RESIDUALS.map(|buffer| self.get(buffer))),
                        stages.time(step, moment),
                    );
                    self.set(to, forces::accelerations(self.force, &there)?);
                }
                Stage::Noise { to } => {
                    let normals = random::normal(stages.key(step), like.dims(), on.clone())?;
                    self.set(to, normals * noise_scales(self.start)?);
                }
                Stage::Scale { values, factors } => {
                    self.set(values, self.get(values) * self.get(factors));
                }
                Stage::Kepler { to, from: [x, v], term, table } => {
                    let (mu, dt) = (table.of(Entry::Mu), self.start.filled(stages.factors[term]));
                    let columns = vec![self.get(x), self.get(v), self.get(mu), dt];
                    let state = self.start.apply::<2>(Routine::Kepler, columns)?;
                    to.into_iter().zip(state).for_each(|(buffer, rows)| self.set(buffer, rows));
                }
                Stage::Perturbation { accelerations, positions, table } => {
                    let columns = [accelerations, positions, table.of(Entry::Mu)];
                    let columns = columns.map(|buffer| self.get(buffer)).to_vec();
                    let [rest] = self.start.apply(Routine::Perturbation, columns)?;
                    self.set(accelerations, rest);
                }
                Stage::Jacobi { to, from, back, table } => {
                    let entry = |entry| self.get(table.of(entry));
                    self.set(to, self.start.jacobi(self.get(from), back, &entry));
                }
                Stage::Watch { .. } | Stage::Lookout { .. } => {
                    unreachable!("only resident buffers are watched")
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, first: Buffer, count: usize, to: &mut Vec<f64>) -> Result<()> {
        to.clear();
        (first.0..first.0 + count)
            .try_for_each(|buffer| read(self.get(Buffer(buffer))).map(|rows| to.extend(rows)))
    }
}
