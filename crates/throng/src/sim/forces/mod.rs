//! What moves the bodies.

mod bonds;
mod coulomb;
mod ewald;
mod exclusions;
mod field;
mod gravity;
mod lennard_jones;
mod newton;
pub(super) mod pair;
mod potential;
mod relativity;
mod sampled;
mod springs;
pub(super) mod terms;

pub use bonds::Bonds;
use burn::tensor::Tensor;
pub use coulomb::Coulomb;
pub use ewald::Ewald;
pub use field::Field;
pub use gravity::Gravity;
pub use lennard_jones::LennardJones;
pub use potential::Potential;
pub use relativity::Relativity;
pub use sampled::SampledErrors;
use terms::ForceTerm;

use super::{Bodies, Record};
use crate::{Error, Result, ThrongBackend};

/// A law of motion. A pair of laws `(a, b)`, or a `Vec` of them, is their sum.
///
/// To make one from a pair energy, use [`Potential`]; from a field, [`Field`]. To write one by hand,
/// start from [`Bodies::pairs`]. A law keeps no state: its results depend on the bodies alone.
///
/// ```
/// use throng::prelude::*;
///
/// /// A spring from each body to the origin.
/// struct Trap;
///
/// impl<B: ThrongBackend> ForceLaw<B> for Trap {
///     fn accelerations(&self, bodies: &Bodies<B>) -> throng::Result<Tensor<B, 2>> {
///         Ok(-bodies.positions())
///     }
///
///     fn energies(&self, bodies: &Bodies<B>) -> throng::Result<Vec<f64>> {
///         let [positions, _, masses] = bodies.to_vecs()?;
///         let rows = positions.chunks(bodies.dimension()).zip(masses);
///         Ok(rows.map(|(x, mass)| 0.5 * mass * x.iter().map(|x| x * x).sum::<f64>()).collect())
///     }
/// }
///
/// let body = Bodies::<Cpu>::from_slices(&[[1.0]], &[[0.0]], &[1.0], &Default::default())?;
/// let mut sim = Simulation::new(body, Trap, Leapfrog::new(0.01))?;
/// sim.run(100)?;
/// assert!((sim.energy()? - 0.5).abs() < 1e-4);
/// # Ok::<(), throng::Error>(())
/// ```
pub trait ForceLaw<B: ThrongBackend> {
    /// The acceleration of each body: `[n, d]`.
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>>;

    /// Each body's share of the potential energy, which is half of each of its pair energies.
    /// These are f64 on the host, because physical energies overflow f32.
    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>>;

    /// W = Σ r · f over the pairs, or −d V ∂U/∂V. In a box of volume V, the pressure is (2 K + W) / (d V).
    fn virial(&self, _bodies: &Bodies<B>) -> Result<f64> {
        Err(Error::Unsupported(
            "the force law has no virial, so the pressure is unknown; implement `ForceLaw::virial`"
                .into(),
        ))
    }

    /// Whether the accelerations depend on the velocities. If they do and this is false, an
    /// integrator may pass stale velocities.
    fn uses_velocities(&self) -> bool {
        false
    }

    /// The settings that a checkpoint keeps, so that a run is not resumed under another law.
    fn record(&self) -> Result<Record> {
        Ok(Record::default())
    }

    /// G, if [`Gravity`] is among its terms.
    #[doc(hidden)]
    fn gravitational_constant(&self) -> Option<f64> {
        let terms = self.force_terms()?;
        let constant = |term: &ForceTerm<'_, B>| match term {
            ForceTerm::Pairs(law) => law.gravitational_constant(),
            ForceTerm::Opaque(law) => law.gravitational_constant(),
            _ => None,
        };
        terms.iter().filter_map(constant).reduce(|total, constant| total + constant)
    }

    /// The terms that the law is the sum of, if they are known.
    #[doc(hidden)]
    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        None
    }
}

/// A law of pairs, which can also act between two sets of bodies, such as the shares of two ranks.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no `PairLaw`, so it cannot act between two sets of bodies, as it would under MPI",
    note = "bonds, Ewald sums, fields and sums of laws run on all bodies as one set"
)]
pub trait PairLaw<B: ThrongBackend>: ForceLaw<B> {
    /// The acceleration that `sources` give each of `bodies`: `[n, d]`.
    fn accelerations_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Tensor<B, 2>>;

    /// Half of each body's pair energies with `sources`.
    fn energies_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Vec<f64>>;

    /// The accelerations that two sets give each other: those of `first`, and those of `second`.
    fn accelerations_between(
        &self,
        first: &Bodies<B>,
        second: &Bodies<B>,
    ) -> Result<[Tensor<B, 2>; 2]> {
        Ok([self.accelerations_from(first, second)?, self.accelerations_from(second, first)?])
    }

    /// Fails if the law has a setting that needs all bodies in one set, such as exclusions by index.
    /// Call it before you divide the bodies: within one part, such a law would act on the wrong ones.
    fn check_divisible(&self) -> Result<()> {
        Ok(())
    }
}

/// The accelerations of `law`, after a check that they are like the positions.
pub(super) fn accelerations<B: ThrongBackend>(
    law: &dyn ForceLaw<B>,
    bodies: &Bodies<B>,
) -> Result<Tensor<B, 2>> {
    let accelerations = law.accelerations(bodies)?;
    bodies.check_rows("the tensor of accelerations", &accelerations).map(|()| accelerations)
}

/// The energies of `law`, after a check that it gave one for each body.
pub(super) fn energies<B: ThrongBackend>(
    law: &(impl ForceLaw<B> + ?Sized),
    bodies: &Bodies<B>,
) -> Result<Vec<f64>> {
    match law.energies(bodies)? {
        energies if energies.len() == bodies.len() => Ok(energies),
        energies => Err(Error::Shape(format!(
            "the force law gave {} energies for {} bodies",
            energies.len(),
            bodies.len()
        ))),
    }
}

impl<B: ThrongBackend, F: ForceLaw<B> + ?Sized> ForceLaw<B> for Box<F> {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        (**self).accelerations(bodies)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        (**self).energies(bodies)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        (**self).virial(bodies)
    }

    fn uses_velocities(&self) -> bool {
        (**self).uses_velocities()
    }

    fn record(&self) -> Result<Record> {
        (**self).record()
    }

    fn gravitational_constant(&self) -> Option<f64> {
        (**self).gravitational_constant()
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        (**self).force_terms()
    }
}
