//! The force between charges.

use burn::tensor::Tensor;

use super::newton::{Newton, Quantity, Side};
use super::{Bodies, Record, halves, pair_law};
use crate::backend::ReadySum;
use crate::{Error, Result, ThrongBackend};

/// mᵢ aᵢ = k qᵢ Σⱼ qⱼ (xᵢ − xⱼ) / (r² + ε²)^(3/2), for [bodies with charges](Bodies::with_charges).
///
/// Softening is as in [`Gravity`](super::Gravity). In a periodic box only the nearest images act:
/// there is no Ewald sum.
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

    /// Like charges repel.
    fn law(&self) -> Newton {
        Newton { constant: -self.0.constant, ..self.0 }
    }

    fn field<B: ThrongBackend>(
        &self,
        quantity: Quantity,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Tensor<B, 2>> {
        let side = |other: &Bodies<B>| {
            bodies.check_partner(other).and_then(|()| Ok(Side::new(other, charges(other)?)))
        };
        self.law().sum(
            quantity,
            bodies,
            &Side::new(bodies, charges(bodies)?),
            sources.map(side).transpose()?.as_ref(),
        )
    }

    fn pull<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Tensor<B, 2>> {
        let field = self.field(Quantity::Pull, bodies, sources)?;
        if bodies.is_empty() {
            Ok(field)
        } else {
            Ok(field * bodies.over_masses(charges(bodies)?)?)
        }
    }

    fn one_sum<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Option<ReadySum> {
        let charges = charges(bodies).ok()?;
        self.law().ready(bodies, charges.clone(), Some(bodies.over_masses(charges).ok()?))
    }

    fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Vec<f64>> {
        halves(bodies, self.field(Quantity::Depth, bodies, sources)?, charges(bodies)?)
    }

    fn settings(&self) -> Result<Record> {
        Ok(Record::new("coulomb")
            .with_setting("constant", self.0.constant)
            .with_setting("softening", self.0.softening))
    }
}

pair_law!([B: ThrongBackend] Coulomb);
