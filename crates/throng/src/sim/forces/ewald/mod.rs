//! Coulomb's force and gravity among all the images of a periodic box.

mod far;
mod near;
mod settings;

use burn::tensor::Tensor;
pub(crate) use far::Far;
use near::{Near, Unpaired};
use settings::{Settings, Source};
use throng_math::mesh::Quantity;

use super::exclusions::Exclusions;
use super::{Bodies, ForceLaw, ForceTerm, Record, terms};
use crate::{Result, ThrongBackend};

/// [`Coulomb`](super::Coulomb)'s force or [`Gravity`](super::Gravity) in a periodic box of three
/// dimensions, summed over all images by smooth particle-mesh Ewald in O(n log n) time.
///
/// A uniform background cancels any net charge, and the mean density of mass. The cutoff, the mesh
/// and its splines are chosen for the `error`: the L2 norm of the errors in the forces over that of the
/// forces. They never depend on the positions. So where the forces cancel, as in a crystal, the error
/// is relative to the force between two bodies at their mean spacing.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Ewald;
///
/// let device = Default::default();
/// let ions = Bodies::<Cpu>::from_slices(&[[0.0; 3], [0.5; 3]], &[[0.0; 3]; 2], &[1.0; 2], &device)?
///     .with_charges(Tensor::from_data([1.0, -1.0], &device))?
///     .with_box(&[1.0; 3])?;
/// // Madelung's constant of caesium chloride.
/// let energy: f64 = Ewald::coulomb(1e-5).energies(&ions)?.iter().sum();
/// assert!((energy * 0.75_f64.sqrt() + 1.76267).abs() < 1e-4);
/// # Ok::<(), throng::Error>(())
/// ```
///
/// It has no gradient. It is no sum over pairs either, so it is no [`PairLaw`](super::PairLaw), and
/// cannot run under MPI:
///
/// ```compile_fail,E0277
/// # use throng::{Cpu, sim::{Ewald, PairLaw}};
/// fn spread(_: impl PairLaw<Cpu>) {}
/// spread(Ewald::coulomb(1e-4));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Ewald {
    // A law lends its terms out, so each of the three holds the settings.
    near: Near,
    unpaired: Unpaired,
    far: Far,
}

impl Ewald {
    /// Between [charges](Bodies::with_charges), with k = 1 and no softening.
    /// The `error` is below 1, and at least 1e-5 in f32 or 1e-10 in f64.
    pub fn coulomb(error: f64) -> Self {
        Self::new(Source::Charge, error)
    }

    /// Between masses, with G = 1 and no softening. The `error` is as in [`coulomb`](Self::coulomb).
    pub fn gravity(error: f64) -> Self {
        Self::new(Source::Mass, error)
    }

    /// Sets Coulomb's constant k, or the gravitational constant G.
    pub fn with_constant(self, constant: f64) -> Self {
        Self::of(Settings { constant, ..self.far.0 })
    }

    /// Sets the softening length ε: every image acts as if r² were r² + ε².
    pub fn with_softening(self, softening: f64) -> Self {
        Self::of(Settings { softening, ..self.far.0 })
    }

    /// Drops the force between the nearest images of these `pairs` of bodies, besides any that were
    /// dropped before. They may lie at any distance. Their other images still act, as the other molecules do.
    pub fn with_exclusions(self, pairs: &[[usize; 2]]) -> Self {
        let settings = self.far.0;
        Self::of(Settings { exclusions: settings.exclusions.and(pairs), ..settings })
    }

    fn new(source: Source, error: f64) -> Self {
        let exclusions = Exclusions::NONE;
        Self::of(Settings { source, error, constant: 1.0, softening: 0.0, exclusions })
    }

    fn of(settings: Settings) -> Self {
        let (near, unpaired) = (Near(settings.clone()), Unpaired(settings.clone()));
        Self { near, unpaired, far: Far(settings) }
    }

    /// Each body's half of the sum of `quantity` over its pairs with all images.
    #[inline(never)]
    fn shares<B: ThrongBackend>(&self, bodies: &Bodies<B>, quantity: Quantity) -> Result<Vec<f64>> {
        if bodies.is_empty() {
            return Ok(Vec::new());
        }
        let settings = &self.far.0;
        let (plan, weights) = settings.plan(bodies)?;
        let mut totals = self.near.shares(bodies, &plan, quantity, &weights)?;
        let unpaired = self.unpaired.shares(bodies, &plan, quantity, &weights)?;
        for part in [unpaired, Far::shares(bodies, plan, quantity, &weights)?] {
            totals.iter_mut().zip(part).for_each(|(total, share)| *total += share);
        }
        let factor = -settings.attraction() * weights.unit;
        // Adding 0 turns −0 into 0.
        Ok(totals.into_iter().map(|total| factor * total * weights.unit + 0.0).collect())
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Ewald {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        terms::accelerations(self, bodies)
    }

    /// A body's share includes half its energy with its own images and with the background.
    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, Quantity::Energy)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        // Without a softening, r · f is the energy.
        let quantity =
            if self.far.0.softening == 0.0 { Quantity::Energy } else { Quantity::Virial };
        Ok(self.shares(bodies, quantity)?.iter().sum())
    }

    fn record(&self) -> Result<Record> {
        let Settings { source, error, constant, softening, exclusions } = &self.far.0;
        let name = if *source == Source::Mass { "ewald gravity" } else { "ewald coulomb" };
        let record = Record::new(name)
            .with_setting("error", error)
            .with_setting("constant", constant)
            .with_setting("softening", softening);
        Ok(exclusions.recorded(record))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        let mut terms = vec![ForceTerm::Pairs(&self.near), ForceTerm::Mesh(&self.far)];
        if !self.far.0.exclusions.pairs().is_empty() {
            terms.push(ForceTerm::Pairs(&self.unpaired));
        }
        Some(terms)
    }
}
