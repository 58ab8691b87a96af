//! A force law from a pair energy, by automatic differentiation.

use burn::tensor::Tensor;
use throng_math::pairs::kernels::Slope;

use super::exclusions::{Excluded, Excluding, Exclusions};
use super::pair::{self, BodySum, Central, Character, PairForce};
use super::{Bodies, ForceLaw, ForceTerm, PairLaw, Record};
use crate::formula::{Radial, Real, Scaling};
use crate::pairs::{Method, Pairs, Parameters};
use crate::{Result, ThrongBackend};

/// The forces of a pair energy u(r²).
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Potential;
///
/// #[derive(Clone)]
/// struct Spring;
///
/// impl Radial<1> for Spring {
///     #[inline]
///     fn eval<R: Real>(&self, r2: R, [stiffness]: [R; 1]) -> R {
///         stiffness * r2 * 0.5
///     }
/// }
///
/// let device = Default::default();
/// let bodies = Bodies::<Cpu>::from_slices(&[[0.0], [2.0]], &[[0.0]; 2], &[1.0, 4.0], &device)?;
/// let accelerations = Potential::new(Spring, [3.0]).accelerations(&bodies)?;
/// assert_eq!(accelerations.into_data().iter::<f32>().collect::<Vec<_>>(), [6.0, -1.5]);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Potential<B: ThrongBackend, F, const P: usize> {
    energy: F,
    parameters: Parameters<B, P>,
    by_mass: bool,
    cutoff: f64,
    method: Method,
    exclusions: Exclusions,
}

impl<B: ThrongBackend, F: Radial<P>, const P: usize> Potential<B, F, P> {
    /// Each pair has the energy u(r²). Parameters that are given as a tensor can have a gradient.
    pub fn new(energy: F, parameters: impl Into<Parameters<B, P>>) -> Self {
        Self {
            energy,
            parameters: parameters.into(),
            by_mass: false,
            cutoff: f64::INFINITY,
            method: Method::Direct,
            exclusions: Exclusions::NONE,
        }
    }

    /// Each pair has the energy mᵢ mⱼ u(r²), as in gravity.
    pub fn times_masses(self) -> Self {
        Self { by_mass: true, ..self }
    }

    /// Drops the pairs at this distance or farther apart.
    pub fn with_cutoff(self, cutoff: f64) -> Self {
        Self { cutoff, ..self }
    }

    /// Sets how pairs are found.
    pub fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Drops these `pairs` of bodies, as [`LennardJones::with_exclusions`](super::LennardJones::with_exclusions) does.
    pub fn with_exclusions(self, pairs: &[[usize; 2]]) -> Self {
        Self { exclusions: self.exclusions.and(pairs), ..self }
    }

    fn pairs(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<(Pairs<B>, Option<Excluded>)> {
        let pairs = bodies.pairs_or_with(sources)?.with_method(self.method);
        self.exclusions.attach(pairs, [0, 0], (bodies, sources, self.method))
    }

    fn weights(&self, bodies: &Bodies<B>) -> Tensor<B, 2> {
        if self.by_mass { bodies.mass_column() } else { bodies.filled(1.0) }
    }

    /// Each body's half of the sum of `energy`, which is the law's own or made from it.
    fn shares(
        &self,
        energy: impl Radial<P>,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Vec<f64>> {
        let (parameters, weights) =
            (self.parameters.clone(), self.weights(sources.unwrap_or(bodies)));
        let sum = match self.pairs(bodies, sources)? {
            (pairs, None) => {
                let energies = pairs.map(energy, parameters);
                energies.with_cutoff(self.cutoff).interpreted().weighted(weights, 1.0)?
            }
            (pairs, Some(excluded)) => {
                let energies = pairs.map_rows(Excluding(energy, excluded), parameters);
                energies.with_cutoff(self.cutoff).interpreted().weighted(weights, 1.0)?
            }
        };
        let own = if self.by_mass { bodies.host_masses()? } else { vec![1.0; bodies.len()] };
        BodySum { sum, by_mass: self.by_mass }.shares(bodies, sources, &own)
    }
}

impl<B: ThrongBackend, F: Radial<P>, const P: usize> Central<B> for Potential<B, F, P> {
    /// The force on i is twice u′(r²) times xⱼ − xᵢ.
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        let (slope, parameters) = (Slope(self.energy.clone()), self.parameters.clone());
        let weights = self.weights(sources.unwrap_or(bodies));
        let force = match self.pairs(bodies, sources)? {
            (pairs, None) => {
                PairForce::new(pairs.map(slope, parameters).with_cutoff(self.cutoff), weights, 2.0)?
            }
            (pairs, Some(excluded)) => {
                let slopes = pairs.map_rows(Excluding(slope, excluded), parameters);
                PairForce::new(slopes.with_cutoff(self.cutoff), weights, 2.0)?
            }
        };
        Ok(if self.by_mass { force.by_mass() } else { force.times(bodies.inverse_masses()?) })
    }

    fn names_rows(&self) -> bool {
        !self.exclusions.pairs().is_empty()
    }

    fn character(&self) -> Character {
        Character::plain(self.method)
    }
}

impl<B: ThrongBackend, F: Radial<P>, const P: usize> ForceLaw<B> for Potential<B, F, P> {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, None)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(self.energy.clone(), bodies, None)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        Ok(self.shares(Virial(self.energy.clone()), bodies, None)?.iter().sum())
    }

    /// Of the formula, only the parameters can be kept.
    fn record(&self) -> Result<Record> {
        let record = Record::new("potential")
            .with_setting("cutoff", self.cutoff)
            .with_setting("times masses", self.by_mass);
        let record = self.exclusions.recorded(record);
        let parameters = self.parameters.numbers()?.into_iter().enumerate();
        Ok(parameters.fold(record.with_setting("method", self.method), |record, (index, value)| {
            record.with_setting(&format!("parameter {index}"), value)
        }))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Pairs(self)])
    }
}

impl<B: ThrongBackend, F: Radial<P>, const P: usize> PairLaw<B> for Potential<B, F, P> {
    fn accelerations_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, Some(sources))
    }

    fn energies_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(self.energy.clone(), bodies, Some(sources))
    }

    fn check_divisible(&self) -> Result<()> {
        self.exclusions.check_divisible()
    }
}

/// r · f of a pair energy, which is −2 r² u′(r²).
#[derive(Clone)]
pub(super) struct Virial<F>(pub F);

impl<F: Radial<P>, const P: usize> Radial<P> for Virial<F> {
    fn eval<R: Real>(&self, r2: R, parameters: [R; P]) -> R {
        Slope(self.0.clone()).eval(r2, parameters) * r2 * -2.0
    }

    fn scaling(&self) -> Option<Scaling<P>> {
        self.0.scaling()
    }
}
