//! Sums of laws, and any law as a flat list of terms.

use burn::tensor::Tensor;

use super::ewald::Far;
use super::field::Formula;
use super::pair::{self, Central};
use super::{Bodies, Field, ForceLaw, Record, energies};
use crate::backend::zeros;
use crate::pairs::Method;
use crate::{Error, Result, ThrongBackend};

/// One term of a force.
pub enum ForceTerm<'a, B: ThrongBackend> {
    /// A sum over pairs, which can be prepared.
    Pairs(&'a dyn Central<B>),
    /// A formula or tensor operations that neither fail for some bodies nor wait for the device.
    Field(&'a Field<B>),
    /// The part of an Ewald sum that a mesh gives, which can be prepared.
    Mesh(&'a Far),
    /// A law of which nothing more is known.
    Opaque(&'a dyn ForceLaw<B>),
}

impl<'a, B: ThrongBackend> ForceTerm<'a, B> {
    /// The terms of `law`, in order.
    pub(crate) fn of(law: &'a dyn ForceLaw<B>) -> Vec<Self> {
        law.force_terms().unwrap_or_else(|| vec![Self::Opaque(law)])
    }

    /// The law, if it is one of pairs.
    pub(crate) fn central(&self) -> Option<&'a dyn Central<B>> {
        if let Self::Pairs(law) = self { Some(*law) } else { None }
    }

    /// Whether it is built in, so that a run prepares it and nothing can change its settings.
    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self, Self::Pairs(_) | Self::Mesh(_))
    }

    /// Whether it knows some bodies by their rows.
    pub(crate) fn names_rows(&self) -> bool {
        self.central().is_some_and(Central::names_rows)
    }

    /// Whether it is sure to do the same to some systems of an ensemble without the others.
    pub(crate) fn suits_any_systems(&self) -> bool {
        (self.central().is_some() && !self.names_rows()) || self.formula().is_some()
    }

    /// Whether it is a sum over all pairs, which resident buffers compute by themselves.
    pub(crate) fn is_direct(&self) -> bool {
        self.central()
            .is_some_and(|law| law.character().method == Method::Direct && !law.has_edges())
    }

    /// The formula, if it is a field that resident buffers compute by themselves.
    pub(crate) fn formula(&self) -> Option<&'a Formula> {
        if let Self::Field(field) = self { field.short_formula() } else { None }
    }

    /// Whether it is a sum over nearby pairs, for which resident buffers keep lists.
    pub(crate) fn is_listed(&self) -> bool {
        self.central()
            .is_some_and(|law| law.character().method == Method::Cells && !law.has_edges())
    }

    /// The term's accelerations, worked out afresh.
    pub(crate) fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        match *self {
            Self::Pairs(law) => pair::accelerations(law, bodies, None),
            Self::Field(field) => field.accelerations(bodies),
            Self::Mesh(far) => far.accelerations(bodies),
            Self::Opaque(law) => super::accelerations(law, bodies),
        }
    }
}

/// The sum of `parts` in order, if there are any.
pub(crate) fn total<B: ThrongBackend>(
    mut parts: impl Iterator<Item = Result<Tensor<B, 2>>>,
) -> Result<Option<Tensor<B, 2>>> {
    let Some(first) = parts.next().transpose()? else { return Ok(None) };
    parts.try_fold(first, |total, part| Ok(B::add_scaled(total, part?, 1.0))).map(Some)
}

/// The direct sums are added up first and then the formulas, as a run adds them.
#[inline(never)]
pub(super) fn accelerations<B: ThrongBackend>(
    law: &dyn ForceLaw<B>,
    bodies: &Bodies<B>,
) -> Result<Tensor<B, 2>> {
    let (terms, positions) = (ForceTerm::of(law), bodies.positions());
    let group = |kind: [bool; 2]| {
        let terms = terms.iter().filter(|term| {
            !bodies.is_empty() && [term.is_direct(), term.formula().is_some()] == kind
        });
        total(terms.map(|term| term.accelerations(bodies))).transpose()
    };
    let all = total([[true, false], [false, true], [false, false]].into_iter().filter_map(group))?;
    Ok(all.unwrap_or_else(|| zeros(positions.dims(), &positions.device(), positions.dtype())))
}

/// Implements a sum of laws, given its parts as an iterator of `&dyn ForceLaw<B>`.
macro_rules! sum {
    ([$($generics:tt)*] $sum:ty, |$this:ident| $parts:expr) => {
        impl<B: ThrongBackend, $($generics)*> ForceLaw<B> for $sum {
            fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
                accelerations(self, bodies)
            }

            fn energies(&$this, bodies: &Bodies<B>) -> Result<Vec<f64>> {
                $parts.try_fold(vec![0.0; bodies.len()], |totals, law| {
                    Ok(totals.into_iter().zip(energies(law, bodies)?).map(|(total, part)| total + part).collect())
                })
            }

            fn virial(&$this, bodies: &Bodies<B>) -> Result<f64> {
                $parts.map(|law| law.virial(bodies)).sum()
            }

            fn uses_velocities(&$this) -> bool {
                $parts.any(|law| law.uses_velocities())
            }

            fn record(&$this) -> Result<Record> {
                Record::sum($parts.map(|law| law.record()))
            }

            fn force_terms(&$this) -> Option<Vec<ForceTerm<'_, B>>> {
                Some($parts.flat_map(ForceTerm::of).collect())
            }
        }
    };
}
sum!([F: ForceLaw<B>, G: ForceLaw<B>] (F, G), |self| [&self.0 as &dyn ForceLaw<B>, &self.1].into_iter());
sum!([F: ForceLaw<B>] Vec<F>, |self| self.iter().map(|law| law as &dyn ForceLaw<B>));

/// Fails if `law` has jumps, at which an adaptive step would shrink to nothing.
#[inline(never)]
pub(crate) fn check_smooth<B: ThrongBackend>(law: &dyn ForceLaw<B>) -> Result<()> {
    for law in ForceTerm::of(law).iter().filter_map(|term| Some(term.central()?.character())) {
        let (cause, mend) = match law.method {
            Method::Tree { theta } if theta != 0.0 => {
                ("a tree's force jumps as cells open", "the direct method")
            }
            Method::Multipole(_) => {
                ("a force by multipoles jumps as cells open", "the direct method")
            }
            _ if law.jumps => ("the Lennard-Jones force jumps at its cutoff", "no cutoff"),
            _ => continue,
        };
        return Err(Error::Unsupported(format!(
            "radau15 needs a smooth force, but {cause}; use {mend}, or an integrator with a fixed step"
        )));
    }
    Ok(())
}
