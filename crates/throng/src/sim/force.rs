//! What moves the bodies.

use burn::tensor::Tensor;

use super::Bodies;
use crate::{Result, ThrongBackend};

/// A law of motion. To make one from a pair energy, use [`Potential`](super::Potential); to write
/// one by hand, start from [`Bodies::pairs`].
pub trait ForceLaw<B: ThrongBackend> {
    /// The acceleration of each body: `[n, d]`.
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>>;

    /// Each body's share of the potential energy, which is half of each of its pair energies.
    /// These are f64 on the host, because physical energies overflow f32.
    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>>;
}

impl<B: ThrongBackend, F: ForceLaw<B> + ?Sized> ForceLaw<B> for Box<F> {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        (**self).accelerations(bodies)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        (**self).energies(bodies)
    }
}
