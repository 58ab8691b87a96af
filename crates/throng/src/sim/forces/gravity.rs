//! Newtonian gravity.

use burn::tensor::Tensor;
use rand::Rng;
use rayon::prelude::*;

use super::newton::Newton;
use super::pair::{self, Central, Character, PairForce};
use super::{Bodies, ForceLaw, ForceTerm, PairLaw, Record};
use crate::backend::read;
use crate::pairs::Method;
use crate::{Error, Key, Result, ThrongBackend};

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

    /// Sets how pairs are found: directly, or through a tree.
    pub const fn with_method(self, method: Method) -> Self {
        Self(Newton { method, ..self.0 })
    }

    /// The real error ‖Δa‖₂ / ‖a‖₂ of this law's method, over this many random bodies, against a
    /// direct sum in f64 on the host. It is for one system in open space.
    #[inline(never)]
    pub fn sampled_error<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        samples: usize,
        key: Key,
    ) -> Result<f64> {
        if samples == 0 || bodies.is_empty() || bodies.systems() > 1 || bodies.box_sides().is_some()
        {
            return Err(Error::Invalid(
                "measuring an error needs at least one sample, of one system in open space".into(),
            ));
        }
        let (got, [positions, _, masses]) = (read(self.accelerations(bodies)?)?, bodies.to_vecs()?);
        let (n, d, mut rng) = (bodies.len(), bodies.dimension(), key.rng());
        let own = bodies.attributes.softenings.clone().map_or(Ok(vec![0.0; n]), read)?;
        let chosen: Vec<usize> = match samples < n {
            true => (0..samples).map(|_| (rng.next_u64() % n as u64) as usize).collect(),
            false => (0..n).collect(),
        };
        let exact = |&i: &usize| {
            let mut sum = vec![0.0; d];
            for j in (0..n).filter(|&j| j != i && masses[j] > 0.0) {
                let delta = |axis: usize| positions[j * d + axis] - positions[i * d + axis];
                let softening2 = self.0.softening.powi(2) + 0.5 * (own[i].powi(2) + own[j].powi(2));
                let r2 = (0..d).fold(softening2, |r2, axis| r2 + delta(axis).powi(2));
                let pull = self.0.constant * masses[j] / (r2 * r2.sqrt());
                (0..d).for_each(|axis| sum[axis] += pull * delta(axis));
            }
            sum.into_iter().zip(&got[i * d..])
        };
        let both: Vec<_> = chosen.par_iter().flat_map_iter(exact).collect();
        let (error, size) =
            both.into_iter().fold((0.0, 0.0), |(error, size): (f64, f64), (want, got)| {
                (error.hypot(got - want), size.hypot(want))
            });
        Ok(if error == 0.0 { 0.0 } else { error / size })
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
