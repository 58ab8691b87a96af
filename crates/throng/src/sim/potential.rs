//! A force law from a pair energy, by automatic differentiation.

use burn::tensor::Tensor;
use throng_math::pairs::kernels::Slope;

use super::{Bodies, ForceLaw};
use crate::backend::read;
use crate::formula::Radial;
use crate::pairs::{Parameters, reciprocal};
use crate::{Error, Result, ThrongBackend};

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
}

impl<B: ThrongBackend, F: Radial<P>, const P: usize> Potential<B, F, P> {
    /// Each pair has the energy u(r²). Parameters that are given as a tensor can have a gradient.
    pub fn new(energy: F, parameters: impl Into<Parameters<B, P>>) -> Self {
        Self { energy, parameters: parameters.into(), by_mass: false }
    }

    /// Each pair has the energy mᵢ mⱼ u(r²), as in gravity.
    pub fn times_masses(self) -> Self {
        Self { by_mass: true, ..self }
    }

    fn weights(&self, bodies: &Bodies<B>) -> Tensor<B, 2> {
        if self.by_mass || bodies.is_empty() {
            bodies.mass_column()
        } else {
            bodies.mass_column().ones_like()
        }
    }
}

impl<B: ThrongBackend, F: Radial<P>, const P: usize> ForceLaw<B> for Potential<B, F, P> {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        if bodies.split.is_some() && !self.by_mass {
            return Err(Error::Invalid("a force cannot move a body of mass 0; give every body a mass, or use `times_masses`".into()));
        }
        // The force on i is 2 u′(r²) (xⱼ − xᵢ).
        let slopes = bodies.pairs()?.map(Slope(self.energy.clone()), self.parameters.clone());
        let pull = slopes.displacement_sum_times(self.weights(bodies), 2.0)?;
        bodies.finite(
            "acceleration",
            if self.by_mass || bodies.is_empty() {
                pull
            } else {
                pull * reciprocal(bodies.mass_column())
            },
        )
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        let sums = bodies
            .pairs()?
            .map(self.energy.clone(), self.parameters.clone())
            .weighted_sum(self.weights(bodies))?;
        let sums = read(bodies.finite("energy", sums)?)?;
        Ok(sums
            .into_iter()
            .zip(read(self.weights(bodies))?)
            .map(|(sum, weight)| 0.5 * weight * sum)
            .collect())
    }
}
