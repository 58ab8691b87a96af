//! What moves the bodies.

mod coulomb;
mod field;
mod gravity;
mod lennard_jones;
mod newton;
mod potential;

use burn::tensor::Tensor;
pub use coulomb::Coulomb;
pub use field::Field;
pub use gravity::Gravity;
pub use lennard_jones::LennardJones;
pub use potential::Potential;

use super::{Bodies, Record};
use crate::backend::{ReadySum, zeros};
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

    /// Whether the accelerations depend on the velocities. If they do and this is false, an
    /// integrator may pass stale velocities.
    fn uses_velocities(&self) -> bool {
        false
    }

    /// The settings that a checkpoint keeps, so that a run is not resumed under another law.
    fn record(&self) -> Result<Record> {
        Ok(Record::default())
    }

    /// The accelerations of `bodies` wherever they move, if those are one sum.
    #[doc(hidden)]
    fn ready(&self, _bodies: &Bodies<B>) -> Option<ReadySum> {
        None
    }
}

/// A law of pairs, which can also act between two sets of bodies, such as the shares of two ranks.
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
}

/// Implements both traits for a type whose methods `pull` and `shares` take the bodies and any other
/// sources, and whose `one_sum` is `pull` made ready.
macro_rules! pair_law {
    ([$($generics:tt)*] $law:ty $(, $extra:item)?) => {
        impl<$($generics)*> super::ForceLaw<B> for $law {
            fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
                bodies.finite("acceleration", self.pull(bodies, None)?)
            }

            fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
                self.shares(bodies, None)
            }

            fn record(&self) -> Result<Record> {
                self.settings()
            }

            fn ready(&self, bodies: &Bodies<B>) -> Option<ReadySum> {
                self.one_sum(bodies)
            }
        }

        impl<$($generics)*> super::PairLaw<B> for $law {
            fn accelerations_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Tensor<B, 2>> {
                bodies.finite("acceleration", self.pull(bodies, Some(sources))?)
            }

            fn energies_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Vec<f64>> {
                self.shares(bodies, Some(sources))
            }

            $($extra)?
        }
    };
}
use pair_law;

/// Half of each body's `sums` times its `weights`.
fn halves<B: ThrongBackend>(
    bodies: &Bodies<B>,
    sums: Tensor<B, 2>,
    weights: Tensor<B, 2>,
) -> Result<Vec<f64>> {
    let sums = crate::backend::read(bodies.finite("energy", sums)?)?;
    // Adding 0 turns −0 into 0.
    Ok(sums
        .into_iter()
        .zip(crate::backend::read(weights)?)
        .map(|(sum, weight)| 0.5 * weight * sum + 0.0)
        .collect())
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

    fn uses_velocities(&self) -> bool {
        (**self).uses_velocities()
    }

    fn record(&self) -> Result<Record> {
        (**self).record()
    }

    fn ready(&self, bodies: &Bodies<B>) -> Option<ReadySum> {
        (**self).ready(bodies)
    }
}

/// Implements a sum of laws, given its parts as an iterator of `&dyn ForceLaw<B>`.
macro_rules! sum {
    ([$($generics:tt)*] $sum:ty, |$this:ident| $parts:expr) => {
        impl<B: ThrongBackend, $($generics)*> ForceLaw<B> for $sum {
            fn accelerations(&$this, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
                let positions = bodies.positions();
                let none = zeros(positions.dims(), &positions.device(), positions.dtype());
                $parts.filter(|_| !bodies.is_empty()).try_fold(none, |total, law| {
                    let part = law.accelerations(bodies)?;
                    bodies.check_rows("the tensor of accelerations", &part).map(|()| total + part)
                })
            }

            fn energies(&$this, bodies: &Bodies<B>) -> Result<Vec<f64>> {
                $parts.try_fold(vec![0.0; bodies.len()], |totals, law| {
                    Ok(totals.into_iter().zip(energies(law, bodies)?).map(|(total, part)| total + part).collect())
                })
            }

            fn uses_velocities(&$this) -> bool {
                $parts.any(|law| law.uses_velocities())
            }

            fn record(&$this) -> Result<Record> {
                Record::sum($parts.map(|law| law.record()))
            }
        }
    };
}
sum!([F: ForceLaw<B>, G: ForceLaw<B>] (F, G), |self| [&self.0 as &dyn ForceLaw<B>, &self.1].into_iter());
sum!([F: ForceLaw<B>] Vec<F>, |self| self.iter().map(|law| law as &dyn ForceLaw<B>));
