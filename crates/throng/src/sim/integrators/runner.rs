//! What a rule may ask about the bodies, or tell their buffers, in the middle of a block of steps.

use burn::tensor::Tensor;
use throng_math::steps::Buffer;

use super::{Bodies, ForceLaw};
use crate::backend::{Stepper, upload};
use crate::sim::forces::terms::ForceTerm;
use crate::sim::on_tensors::OnTensors;
use crate::sim::prepared::UnderForce;
use crate::slices::is_tracked;
use crate::{Error, Result, ThrongBackend};

/// A [`Stepper`] that knows whose buffers it holds.
pub trait Runner: Stepper {
    /// How many degrees of freedom share the kinetic energy. It fails if one thermostat cannot
    /// hold the bodies at a temperature.
    fn degrees_of_freedom(&self) -> Result<usize>;

    /// The present Σ m v² / 2, summed on the device, in one blocking read.
    fn kinetic_energy(&mut self) -> Result<f64>;

    /// Fills the rows of each system in `buffer` with its own of `numbers`.
    fn fill(&mut self, buffer: Buffer, numbers: &[f64]) -> Result<()>;
}

fn degrees_of_freedom<B: ThrongBackend>(
    bodies: &Bodies<B>,
    force: &dyn ForceLaw<B>,
) -> Result<usize> {
    bodies.check_massive("a thermostat")?;
    if bodies.systems() > 1 {
        return Err(Error::Unsupported(
            "the Nosé–Hoover thermostat holds one system, not an ensemble; use `Langevin`".into(),
        ));
    }
    let in_field = ForceTerm::of(force).iter().any(|term| matches!(term, ForceTerm::Field(_)));
    let keeps_momentum = !in_field && bodies.len() > 1;
    Ok((bodies.len() - usize::from(keeps_momentum)) * bodies.dimension())
}

fn spread<B: ThrongBackend>(bodies: &Bodies<B>, numbers: &[f64]) -> Tensor<B, 2> {
    let shape = [bodies.len(), bodies.dimension()];
    let mut rows = vec![0.0; shape[0] * shape[1]];
    let systems = rows.chunks_exact_mut(shape[0] * shape[1] / numbers.len());
    systems.zip(numbers).for_each(|(rows, &number)| rows.fill(number));
    upload(rows, shape, &bodies.placement())
}

impl<B: ThrongBackend> Runner for UnderForce<'_, B> {
    fn fill(&mut self, buffer: Buffer, numbers: &[f64]) -> Result<()> {
        self.prepared.resident.load(buffer, spread(&self.prepared.bodies, numbers))
    }

    fn degrees_of_freedom(&self) -> Result<usize> {
        degrees_of_freedom(&self.prepared.bodies, self.force)
    }

    fn kinetic_energy(&mut self) -> Result<f64> {
        let velocities = self.prepared.resident.store(&[Buffer::VELOCITIES])?.remove(0);
        self.prepared.bodies.kinetic_energy_at(velocities)
    }
}

impl<B: ThrongBackend> Runner for OnTensors<'_, B> {
    fn fill(&mut self, buffer: Buffer, numbers: &[f64]) -> Result<()> {
        self.set(buffer, spread(self.start, numbers));
        Ok(())
    }

    fn degrees_of_freedom(&self) -> Result<usize> {
        degrees_of_freedom(self.start, self.force)
    }

    fn kinetic_energy(&mut self) -> Result<f64> {
        let velocities = self.get(Buffer::VELOCITIES);
        if is_tracked(&velocities) || is_tracked(&self.start.mass_column()) {
            return Err(Error::Unsupported(
                "no gradient flows through the Nosé–Hoover thermostat; use `Langevin`".into(),
            ));
        }
        self.start.kinetic_energy_at(velocities)
    }
}
