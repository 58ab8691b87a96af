//! Newtonian gravity.

use burn::tensor::Tensor;

use super::newton::Newton;
use super::pair::{self, Central, Character, PairForce};
use super::sampled::{self, SampledErrors};
use super::{Bodies, ForceLaw, ForceTerm, PairLaw, Record};
use crate::backend::read;
use crate::pairs::Method;
use crate::{Key, Result, ThrongBackend};

/// aᵢ = G Σⱼ mⱼ (xⱼ − xᵢ) / (r² + ε²)^(3/2), in any dimension.
///
/// Where bodies have [softenings of their own](Bodies::with_softenings), (εᵢ² + εⱼ²) / 2 is added to ε².
/// Massless bodies are no sources, so n of them among m others cost O(m (m + n)). In a periodic box
/// only the nearest images act; [`Ewald`](super::Ewald) sums them all.
///
/// ```
/// use throng::prelude::*;
///
/// let (x, v) = ([[0.0], [2.0]], [[0.0]; 2]);
/// let bodies = Bodies::<Cpu>::from_slices(&x, &v, &[1.0, 4.0], &Default::default())?;
/// let energy: f64 = Gravity::new().with_constant(3.0).energies(&bodies)?.iter().sum();
/// assert!((energy + 6.0).abs() < 1e-5);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Gravity(Newton);

impl Default for Gravity {
    fn default() -> Self {
        Self::new()
    }
}

impl Gravity {
    /// G = 1, no softening, and every pair summed directly.
    pub const fn new() -> Self {
        Self(Newton::UNIT)
    }

    /// Sets the gravitational constant G.
    pub const fn with_constant(self, constant: f64) -> Self {
        Self(Newton { constant, ..self.0 })
    }

    /// Sets the softening length ε, which enters the energy as it does the force.
    pub const fn with_softening(self, softening: f64) -> Self {
        Self(Newton { softening, ..self.0 })
    }

    /// Sets how pairs are found: directly, by multipoles, or through a tree.
    pub const fn with_method(self, method: Method) -> Self {
        Self(Newton { method, ..self.0 })
    }

    /// The real error ‖Δa‖₂ / ‖a‖₂ of this law's method, over this many random bodies, against a
    /// direct sum in f64 on the host. It is for one system in open space.
    pub fn sampled_error<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        samples: usize,
        key: Key,
    ) -> Result<f64> {
        Ok(self.sampled_errors(bodies, samples, key)?.overall)
    }

    /// The same, with the bodies' own errors and the worst body. The heaviest bodies are looked at too: a
    /// galaxy's nucleus feels little force, and so can have by far the largest relative error.
    #[inline(never)]
    pub fn sampled_errors<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        samples: usize,
        key: Key,
    ) -> Result<SampledErrors> {
        sampled::measure(self.0, bodies, (samples, key), || read(self.accelerations(bodies)?))
    }

    #[inline(never)]
    fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Vec<f64>> {
        let masses = [bodies, sources.unwrap_or(bodies)].map(Bodies::mass_column);
        self.0.shares(bodies, sources, masses, true)
    }
}

impl<B: ThrongBackend> Central<B> for Gravity {
    #[inline(never)]
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        Ok(self.0.force(bodies, sources, sources.unwrap_or(bodies).mass_column())?.by_mass())
    }

    fn gravitational_constant(&self) -> Option<f64> {
        Some(self.0.constant)
    }

    fn character(&self) -> Character {
        self.0.character()
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Gravity {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, None)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, None)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        self.0.virial(bodies, bodies.mass_column(), true)
    }

    fn record(&self) -> Result<Record> {
        let Newton { constant, softening, method } = self.0;
        Ok(Record::new("gravity")
            .with_setting("constant", constant)
            .with_setting("softening", softening)
            .with_setting("method", method))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Pairs(self)])
    }
}

impl<B: ThrongBackend> PairLaw<B> for Gravity {
    fn accelerations_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, Some(sources))
    }

    fn energies_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, Some(sources))
    }

    #[inline(never)]
    fn accelerations_between(
        &self,
        first: &Bodies<B>,
        second: &Bodies<B>,
    ) -> Result<[Tensor<B, 2>; 2]> {
        match self.0.pulls(first, second)? {
            Some([a, b]) => {
                Ok([first.finite("acceleration", a)?, second.finite("acceleration", b)?])
            }
            None => Ok([
                self.accelerations_from(first, second)?,
                self.accelerations_from(second, first)?,
            ]),
        }
    }
}
