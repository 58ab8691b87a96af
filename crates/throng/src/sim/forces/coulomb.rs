//! The force between charges.

use burn::tensor::Tensor;

use super::newton::Newton;
use super::pair::{self, Central, Character, PairForce};
use super::{Bodies, ForceLaw, ForceTerm, PairLaw, Record};
use crate::pairs::Method;
use crate::{Error, Result, ThrongBackend};

/// mᵢ aᵢ = k qᵢ Σⱼ qⱼ (xᵢ − xⱼ) / (r² + ε²)^(3/2), for [bodies with charges](Bodies::with_charges).
///
/// Softening is as in [`Gravity`](super::Gravity). In a periodic box only the nearest images act;
/// [`Ewald`](super::Ewald) sums them all.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Coulomb;
///
/// let device = Default::default();
/// let ions = Bodies::<Cpu>::from_slices(&[[0.0], [2.0]], &[[0.0]; 2], &[1.0; 2], &device)?
///     .with_charges(Tensor::from_data([1.0, -2.0], &device))?;
/// assert!((Coulomb::new().energies(&ions)?.iter().sum::<f64>() + 1.0).abs() < 1e-5);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Coulomb(Newton);

impl Default for Coulomb {
    fn default() -> Self {
        Self::new()
    }
}

fn charges<B: ThrongBackend>(bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
    bodies.attributes.charges.clone().ok_or_else(|| {
        Error::Invalid("Coulomb's force needs charges; add a column `charge` to the file, or use `Bodies::with_charges`".into())
    })
}

impl Coulomb {
    /// k = 1, and no softening.
    pub const fn new() -> Self {
        Self(Newton::UNIT)
    }

    /// Sets Coulomb's constant k.
    pub const fn with_constant(self, constant: f64) -> Self {
        Self(Newton { constant, ..self.0 })
    }

    /// Sets the softening length ε.
    pub const fn with_softening(self, softening: f64) -> Self {
        Self(Newton { softening, ..self.0 })
    }

    /// Sets how pairs are found: directly, or [by multipoles](Method::multipole).
    pub const fn with_method(self, method: Method) -> Self {
        Self(Newton { method, ..self.0 })
    }

    /// Like charges repel.
    fn law(&self) -> Newton {
        Newton { constant: -self.0.constant, ..self.0 }
    }

    #[inline(never)]
    fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Vec<f64>> {
        self.law().shares(
            bodies,
            sources,
            [charges(bodies)?, charges(sources.unwrap_or(bodies))?],
            false,
        )
    }
}

impl<B: ThrongBackend> Central<B> for Coulomb {
    #[inline(never)]
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        let (own, others) = (charges(bodies)?, charges(sources.unwrap_or(bodies))?);
        Ok(self.law().force(bodies, sources, others)?.times(bodies.over_masses(own)?))
    }

    fn character(&self) -> Character {
        self.0.character()
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Coulomb {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, None)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, None)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        self.law().virial(bodies, charges(bodies)?, false)
    }

    fn record(&self) -> Result<Record> {
        let Newton { constant, softening, method } = self.0;
        let record = Record::new("coulomb")
            .with_setting("constant", constant)
            .with_setting("softening", softening);
        // Checkpoints of the direct sum do not name it.
        Ok(if method == Method::Direct { record } else { record.with_setting("method", method) })
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Pairs(self)])
    }
}

impl<B: ThrongBackend> PairLaw<B> for Coulomb {
    fn accelerations_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, Some(sources))
    }

    fn energies_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, Some(sources))
    }
}
