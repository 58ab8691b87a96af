//! Signs that a result is wrong, though nothing has failed.

use std::fmt;

use super::forces::terms::ForceTerm;
use super::run::Run;
use super::{Bodies, ForceLaw};
use crate::{Precision, Result, ThrongBackend};

/// The share of a system's energy by which it may change.
const ENERGY_DRIFT: f64 = 0.01;
/// The share of the distance to its nearest source that a body's last digit may be.
const COARSE: f64 = 1e-4;
/// How many bodies' neighbours are looked for.
const SAMPLES: usize = 32;

/// A reason to doubt a result. Printing it gives the cause, and what to do about it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The energy has changed by over 1%, though the force and the integrator should keep it.
    #[non_exhaustive]
    EnergyDrift {
        /// The system of an ensemble in which it changed most.
        system: Option<usize>,
        /// The energy at the start.
        first: f64,
        /// The energy now.
        last: f64,
    },
    /// Bodies that are too light to show in the energy had an encounter that a step did not resolve.
    #[non_exhaustive]
    Unresolved {
        /// The bodies in order, counted from 0.
        bodies: Vec<usize>,
    },
    /// The positions' last digit is too large for the distances between bodies, or for their steps.
    #[non_exhaustive]
    CoarsePositions {
        /// One such body, counted from 0.
        body: usize,
        /// How far it is from the origin.
        offset: f64,
        /// The precision of its position.
        precision: Precision,
    },
    /// Gravity or Coulomb's force acts in a periodic box, where only the nearest images are summed.
    NearestImages,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EnergyDrift { system, first, last } => {
                let system = system.map_or(String::new(), |system| format!(" of system {system}"));
                write!(
                    f,
                    "the energy{system} went from {first:.4e} to {last:.4e}, though it should be conserved; use a \
                     smaller step, a softening or an adaptive integrator"
                )
            }
            Self::Unresolved { bodies } => {
                let names: Vec<_> = bodies.iter().take(5).map(|body| format!("body {body}")).collect();
                write!(f, "{}", names.join(", "))?;
                if bodies.len() > names.len() {
                    write!(f, " and {} more", bodies.len() - names.len())?;
                }
                write!(
                    f,
                    " (counted from 0) had an encounter that the step did not resolve; use a smaller step, a softening \
                     or an adaptive integrator"
                )
            }
            Self::CoarsePositions { body, offset, precision } => {
                let wider = if *precision == Precision::F32 { ", or use f64" } else { "" };
                write!(
                    f,
                    "body {body} (counted from 0) is at an offset of {offset:.1e} from the origin, where {precision} \
                     positions are {:.1e} apart: too coarse for this system; move it to the origin{wider}",
                    spacing(*offset, *precision)
                )
            }
            Self::NearestImages => f.write_str(
                "a long-range force in a periodic box is summed over the nearest images only, with no Ewald sum, so \
                 it is not that of the periodic system; in a box that is periodic along three axes, use `Ewald`, or \
                 the command's --ewald",
            ),
        }
    }
}

/// The distance between neighbouring numbers at `offset`.
fn spacing(offset: f64, precision: Precision) -> f64 {
    offset.log2().floor().exp2()
        * if precision == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

fn largest(components: impl Iterator<Item = f64>) -> f64 {
    components.fold(0.0, |most, component| most.max(component.abs()))
}

impl<B: ThrongBackend> Bodies<B> {
    /// Reasons to doubt the accelerations and energies that `force` gives these bodies.
    /// [`Simulation::warnings`](super::Simulation::warnings) includes them.
    #[inline(never)]
    pub fn warnings(&self, force: &dyn ForceLaw<B>) -> Result<Vec<Warning>> {
        self.doubts(force, None)
    }

    /// The same, and with `dt` also whether steps of that length are lost to rounding.
    fn doubts(&self, force: &dyn ForceLaw<B>, dt: Option<f64>) -> Result<Vec<Warning>> {
        let laws: Vec<_> = ForceTerm::of(force)
            .iter()
            .filter_map(|term| Some(term.central()?.character()))
            .collect();
        let softening = laws.iter().map(|law| law.softening).reduce(f64::min).unwrap_or(0.0);
        let any_direct = ForceTerm::of(force).iter().any(ForceTerm::is_direct);
        let is_periodic = self.box_sides().into_iter().flatten().any(|side| side.is_finite());
        let images = is_periodic && laws.iter().any(|law| law.long_range);
        Ok(self
            .coarse(
                softening,
                dt,
                self.single_period().filter(|_| self.has_precise_images() && !any_direct),
            )?
            .into_iter()
            .chain(images.then_some(Warning::NearestImages))
            .collect())
    }

    /// Looks at all of a few bodies, and at a sample of many, of which a quarter must then be coarse.
    /// Forces may see images that are never further out than a `period`.
    fn coarse(
        &self,
        softening: f64,
        dt: Option<f64>,
        period: Option<f64>,
    ) -> Result<Option<Warning>> {
        let ([positions, velocities, masses], precision) = (self.to_vecs()?, self.precision());
        let (d, each) = (self.dimension(), self.len() / self.systems());
        let row = |rows: &'_ [f64], body: usize| rows[body * d..][..d].to_vec();
        let sample = (0..self.len()).step_by(self.len().div_ceil(SAMPLES).max(1));
        let (mut blurred, mut stuck, mut moving) = (Vec::new(), Vec::new(), 0);
        for body in sample.clone() {
            let (own, first) = (row(&positions, body), body / each * each);
            let offset = largest(own.iter().copied()).min(period.unwrap_or(f64::INFINITY));
            let (digit, warning) =
                (spacing(offset, precision), Warning::CoarsePositions { body, offset, precision });
            let sources = positions[first * d..].chunks_exact(d).zip(first..first + each);
            let distances = sources.filter(|&(_, other)| other != body && masses[other] > 0.0).map(
                |(other, _)| largest(other.iter().zip(&own).map(|(a, b)| a - b)).max(softening),
            );
            if digit
                > COARSE
                    * distances.filter(|&distance| distance > 0.0).fold(f64::INFINITY, f64::min)
            {
                blurred.push(warning.clone());
            }
            let step = largest(row(&velocities, body).into_iter()) * dt.unwrap_or(0.0).abs();
            moving += usize::from(step > 0.0);
            stuck.extend((step > 0.0 && step < 2.0 * digit).then_some(warning));
        }
        let enough = if self.len() <= SAMPLES { 1 } else { sample.len().div_ceil(4) };
        Ok(match (blurred.len() >= enough, 2 * stuck.len() > moving) {
            (true, _) => blurred.into_iter().next(),
            (_, true) => stuck.into_iter().next(),
            _ => None,
        })
    }
}

impl<B: ThrongBackend> Run<B> {
    /// The energy of a system that `is_out` of a survey says nothing against the others.
    #[inline(never)]
    pub(super) fn warnings(
        &self,
        force: &dyn ForceLaw<B>,
        is_out: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Warning>> {
        let rule = self.scheme.as_ref().map(|scheme| &scheme.rule);
        let dt = rule.filter(|_| self.bodies.residuals.is_none()).map(|rule| rule.dt());
        let mut warnings = self.bodies.doubts(force, dt)?;
        if !self.watch.unresolved.is_empty() {
            warnings.push(Warning::Unresolved {
                bodies: self.watch.unresolved.iter().copied().collect(),
            });
        }
        // Nothing says that a user's own law or integrator is meant to keep the energy.
        let conservative = |term: &ForceTerm<'_, B>| match term {
            ForceTerm::Pairs(_) | ForceTerm::Mesh(_) => true,
            ForceTerm::Field(field) => field.is_conservative(),
            ForceTerm::Opaque(_) => false,
        };
        if rule.is_some_and(|rule| rule.keeps_energy())
            && ForceTerm::of(force).iter().all(conservative)
        {
            warnings.extend(self.energy_drift(force, is_out)?);
        }
        Ok(warnings)
    }

    fn energy_drift(
        &self,
        force: &dyn ForceLaw<B>,
        is_out: &dyn Fn(usize) -> bool,
    ) -> Result<Option<Warning>> {
        let Some(first) = self.watch.first_energies(force)? else { return Ok(None) };
        let drift =
            |(system, (&[first, size], [last, last_size])): (usize, (&[f64; 2], [f64; 2]))| {
                // In equilibrium the energy is a third of its parts' sizes, and unlike them it may be near 0.
                let scale = first.abs().max(size.max(last_size) / 3.0);
                let system = (self.bodies.systems() > 1).then_some(system);
                ((last - first).abs() / scale, Warning::EnergyDrift { system, first, last })
            };
        let drifts = first
            .iter()
            .zip(self.watch.energies(&self.bodies, force)?)
            .enumerate()
            .filter(|(system, _)| !is_out(*system))
            .map(drift);
        Ok(drifts
            .filter(|(drift, _)| *drift > ENERGY_DRIFT)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|worst| worst.1))
    }
}
