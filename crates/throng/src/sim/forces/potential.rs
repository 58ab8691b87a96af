//! A force law from a pair energy, by automatic differentiation.

use burn::tensor::Tensor;
use throng_math::pairs::kernels::Slope;

use super::{Bodies, Record, halves, pair_law};
use crate::backend::ReadySum;
use crate::formula::{Formula, Radial};
use crate::pairs::{Mapped, Method, Parameters};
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

    fn weights(&self, bodies: &Bodies<B>) -> Tensor<B, 2> {
        if self.by_mass { bodies.mass_column() } else { bodies.ones() }
    }

    /// u′(r²). The force on i is twice that times xⱼ − xᵢ.
    fn slopes(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Mapped<B, impl Formula>> {
        let pairs = bodies.pairs_or_with(sources)?.with_method(self.method);
        Ok(pairs.map(Slope(self.energy.clone()), self.parameters.clone()).with_cutoff(self.cutoff))
    }

    fn pull(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<Tensor<B, 2>> {
        let weights = self.weights(sources.unwrap_or(bodies));
        let pull = self.slopes(bodies, sources)?.displacement_sum_times(weights, 2.0)?;
        if self.by_mass { Ok(pull) } else { bodies.over_masses(pull) }
    }

    fn one_sum(&self, bodies: &Bodies<B>) -> Option<ReadySum> {
        let own = (!self.by_mass).then(|| bodies.over_masses(bodies.ones())).transpose().ok()?;
        self.slopes(bodies, None).ok()?.ready(self.weights(bodies), 2.0, own)
    }

    fn shares(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<Vec<f64>> {
        let pairs = bodies.pairs_or_with(sources)?.with_method(self.method);
        let energies =
            pairs.map(self.energy.clone(), self.parameters.clone()).with_cutoff(self.cutoff);
        let sums = energies.interpreted().weighted_sum(self.weights(sources.unwrap_or(bodies)))?;
        halves(bodies, sums, self.weights(bodies))
    }

    /// Of the formula, only the parameters can be kept.
    fn settings(&self) -> Result<Record> {
        let record = Record::new("potential")
            .with_setting("cutoff", self.cutoff)
            .with_setting("times masses", self.by_mass);
        let parameters = self.parameters.numbers()?.into_iter().enumerate();
        Ok(parameters.fold(record.with_setting("method", self.method), |record, (index, value)| {
            record.with_setting(&format!("parameter {index}"), value)
        }))
    }
}

pair_law!([B: ThrongBackend, F: Radial<P>, const P: usize] Potential<B, F, P>);
