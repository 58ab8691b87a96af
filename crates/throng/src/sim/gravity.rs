//! Newtonian gravity with Plummer softening.

use burn::tensor::Tensor;

use super::{Bodies, ForceLaw};
use crate::backend::read;
use crate::formula::{Radial, Real, Scaling, Units};
use crate::pairs::Pairs;
use crate::{Error, Result, ThrongBackend};

/// aᵢ = G Σⱼ mⱼ (xⱼ − xᵢ) / (r² + ε²)^(3/2), in any dimension.
///
/// Massless bodies are no sources, so n of them among m others cost O(m (m + n)).
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Gravity {
    constant: f64,
    softening: f64,
}

impl Default for Gravity {
    fn default() -> Self {
        Self::new()
    }
}

impl Gravity {
    /// G = 1, and no softening.
    pub const fn new() -> Self {
        Self { constant: 1.0, softening: 0.0 }
    }

    /// Sets the gravitational constant G.
    pub const fn with_constant(self, constant: f64) -> Self {
        Self { constant, ..self }
    }

    /// Sets the softening length ε, which enters the energy as it does the force.
    pub const fn with_softening(self, softening: f64) -> Self {
        Self { softening, ..self }
    }

    /// What `reduce` gives for each body, with `columns` columns, over the bodies that have mass.
    fn field<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        columns: usize,
        reduce: impl Fn(Pairs<B>, Tensor<B, 2>) -> Result<Tensor<B, 2>>,
    ) -> Result<Tensor<B, 2>> {
        let Self { constant, softening } = *self;
        if !(constant.is_finite() && softening.is_finite() && softening >= 0.0) {
            return Err(Error::Invalid(format!(
                "G is {constant} and the softening {softening}, but both must be finite, and the softening not negative"
            )));
        }
        let Some(split) = &bodies.split else {
            return reduce(bodies.pairs()?, bodies.mass_column());
        };
        if split.massive.dims() == [0] {
            return Ok(Tensor::zeros(
                [bodies.len(), columns],
                (&split.places.device(), bodies.precision().dtype()),
            ));
        }
        let [sources, tests] = [&split.massive, &split.massless]
            .map(|rows| bodies.positions().select(0, rows.clone()));
        let masses = bodies.mass_column().select(0, split.massive.clone());
        let among = reduce(bodies.on_path(Pairs::within(sources.clone())?), masses.clone())?;
        let felt = reduce(bodies.on_path(Pairs::new(tests, sources)?), masses)?;
        Ok(Tensor::cat(vec![among, felt], 0).select(0, split.places.clone()))
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Gravity {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        let reduce = |pairs: Pairs<B>, masses| {
            pairs
                .map(InverseCube, [self.softening.powi(2)])
                .displacement_sum_times(masses, self.constant)
        };
        bodies.finite("acceleration", self.field(bodies, bodies.dimension(), reduce)?)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        let reduce = |pairs: Pairs<B>, masses| {
            pairs.map(Inverse, [self.softening.powi(2)]).weighted_sum_times(masses, self.constant)
        };
        let depths = read(bodies.finite("potential", self.field(bodies, 1, reduce)?)?)?;
        Ok(depths
            .into_iter()
            .zip(read(bodies.masses())?)
            .map(|(depth, mass)| 0.0 - 0.5 * mass * depth)
            .collect())
    }
}

#[derive(Clone)]
struct InverseCube;

impl Radial<1> for InverseCube {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [softening2]: [R; 1]) -> R {
        (r2 + softening2).rsqrt_cubed()
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(-3, 0), [Units::new(2, 0)]))
    }
}

#[derive(Clone)]
struct Inverse;

impl Radial<1> for Inverse {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [softening2]: [R; 1]) -> R {
        (r2 + softening2).rsqrt()
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(-1, 0), [Units::new(2, 0)]))
    }
}
