//! The Lennard-Jones force, for one species or several.

mod mixture;
mod tail;

use std::collections::BTreeMap;

use burn::tensor::Tensor;
use mixture::{Mixed, Mixture};

use super::exclusions::{Excluding, Exclusions};
use super::pair::{self, BodySum, Central, Character, PairForce};
use super::{Bodies, ForceLaw, ForceTerm, PairLaw, Record};
use crate::formula::{Radial, Real, Scaling, Units};
use crate::pairs::{Method, Pairs};
use crate::{Error, Result, ThrongBackend};

/// The pair energy 4ε ((σ/r)¹² − (σ/r)⁶). Pairs beyond the cutoff count for nothing, unless you ask
/// for a [tail correction](Self::with_tail_correction).
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::{Lattice, LennardJones};
///
/// let atoms = Bodies::<Cpu>::lattice(Lattice::FaceCentred, 500, 0.8442, 1.44, Key::new(7), &Default::default())?;
/// let law = LennardJones::new().with_cutoff(2.5).with_method(Method::Cells);
/// assert!((law.energies(&atoms)?.iter().sum::<f64>() / 500.0 + 6.7734).abs() < 1e-3);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct LennardJones {
    /// σ and ε where no species is named.
    common: [f64; 2],
    /// σ and ε of pairs of species, each with the lesser name first.
    named: BTreeMap<[String; 2], [f64; 2]>,
    cutoff: f64,
    /// The cutoffs of pairs of species that have their own, named in the same way.
    cutoffs: BTreeMap<[String; 2], f64>,
    shifted: bool,
    tail: bool,
    method: Method,
    exclusions: Exclusions,
}

impl Default for LennardJones {
    fn default() -> Self {
        Self::new()
    }
}

impl LennardJones {
    /// σ = ε = 1 for all bodies, with no cutoff.
    pub const fn new() -> Self {
        Self {
            common: [1.0; 2],
            named: BTreeMap::new(),
            cutoff: f64::INFINITY,
            cutoffs: BTreeMap::new(),
            shifted: false,
            tail: false,
            method: Method::Direct,
            exclusions: Exclusions::NONE,
        }
    }

    /// Sets σ and ε for all bodies. It is an error to set them by species as well.
    pub fn with_parameters(self, sigma: f64, epsilon: f64) -> Self {
        Self { common: [sigma, epsilon], ..self }
    }

    /// Sets σ and ε of one [species](Bodies::with_species). Then every species needs its own.
    /// Two species take the mean of their σ and the geometric mean of their ε.
    pub fn with_species(self, species: &str, sigma: f64, epsilon: f64) -> Self {
        self.with_pair([species; 2], sigma, epsilon)
    }

    /// Sets σ and ε between two species, in place of the means.
    pub fn with_pair(mut self, mut species: [&str; 2], sigma: f64, epsilon: f64) -> Self {
        species.sort_unstable();
        self.named.insert(species.map(Into::into), [sigma, epsilon]);
        self
    }

    /// Drops the pairs at this distance or farther apart. It is a length, not a multiple of σ.
    pub fn with_cutoff(self, cutoff: f64) -> Self {
        Self { cutoff, ..self }
    }

    /// Gives the pairs of two species a cutoff of their own, in place of [the common one](Self::with_cutoff).
    /// Both species need [their own σ and ε](Self::with_species).
    pub fn with_pair_cutoff(mut self, mut species: [&str; 2], cutoff: f64) -> Self {
        species.sort_unstable();
        self.cutoffs.insert(species.map(Into::into), cutoff);
        self
    }

    /// Adds to the energies and the virial what the pairs beyond their cutoff would give, if each
    /// species were spread evenly there. The force stays as it is.
    ///
    /// It needs a cutoff, no shift, and a box in two or three dimensions with no open axis.
    pub fn with_tail_correction(self) -> Self {
        Self { tail: true, ..self }
    }

    /// Shifts each pair's energy so that it is 0 at its cutoff. The force stays as it is.
    pub fn with_shift(self) -> Self {
        Self { shifted: true, ..self }
    }

    /// Sets how pairs are found: directly, or through cells.
    pub fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Drops these `pairs` of bodies, such as bonded ones, besides any that were dropped before.
    /// They may lie as close as they like. The order within a pair does not matter.
    ///
    /// In an ensemble, bodies count from the start of each system, and the pairs hold in all systems.
    /// Indices mean nothing between two sets of bodies, so the methods of [`PairLaw`] then fail, and
    /// MPI with them. In f32 a system may have up to 2²⁴ bodies.
    pub fn with_exclusions(self, pairs: &[[usize; 2]]) -> Self {
        Self { exclusions: self.exclusions.and(pairs), ..self }
    }

    /// W = Σ r · f over the pairs. In a box of volume V, the pressure is (2 K + W) / (d V).
    pub fn virial<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Result<f64> {
        Ok(self.scalars(bodies, None, [48.0, -24.0, 0.0])?.iter().sum())
    }

    fn between(&self, [a, b]: [&str; 2]) -> Result<[f64; 2]> {
        let named =
            |a: &str, b: &str| self.named.get(&[a.min(b), a.max(b)].map(String::from)).copied();
        let own = |species| {
            named(species, species).ok_or_else(|| {
                Error::Invalid(format!("the species `{species}` has no σ and ε; once one species has its own, all need them"))
            })
        };
        match named(a, b) {
            Some(given) => Ok(given),
            None if self.named.is_empty() => Ok(self.common),
            None => own(a)
                .and_then(|a| own(b).map(|b| [0.5 * (a[0] + b[0]), a[1].sqrt() * b[1].sqrt()])),
        }
    }

    /// σ, ε and the cutoff between two species.
    fn settings(&self, [a, b]: [&str; 2]) -> Result<[f64; 3]> {
        let [sigma, epsilon] = self.between([a, b])?;
        let own = self.cutoffs.get(&[a.min(b), a.max(b)].map(String::from));
        Ok([sigma, epsilon, *own.unwrap_or(&self.cutoff)])
    }

    fn check_cutoffs(&self) -> Result<()> {
        for (species @ [a, b], &cutoff) in &self.cutoffs {
            if let Some(cutoff) =
                [cutoff, self.cutoff].iter().find(|given| given.is_nan() || **given <= 0.0)
            {
                return Err(Error::Invalid(format!(
                    "the cutoff of `{a}` with `{b}`, or else the common one, is {cutoff}, but must be above 0"
                )));
            }
            // A misspelt name would otherwise leave the pair that was meant with the common cutoff.
            if let Some(name) =
                species.iter().find(|&name| !self.named.contains_key(&[name.clone(), name.clone()]))
            {
                return Err(Error::Invalid(format!(
                    "the species `{name}` has a cutoff but no σ and ε; check its spelling, or use `with_species`"
                )));
            }
        }
        Ok(())
    }

    fn pairs<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Pairs<B>> {
        let valid = |[sigma, epsilon]: &[f64; 2]| {
            sigma.is_normal() && *sigma > 0.0 && epsilon.is_finite() && *epsilon >= 0.0
        };
        if let Some([sigma, epsilon]) =
            self.named.values().chain([&self.common]).find(|given| !valid(given))
        {
            return Err(Error::Invalid(format!(
                "σ is {sigma} and ε is {epsilon}, but both must be finite, σ above 0 and ε not negative"
            )));
        }
        if !self.named.is_empty() && self.common != [1.0; 2] {
            return Err(Error::Invalid(
                "σ and ε are set both for all bodies and by species; use one or the other".into(),
            ));
        }
        if self.method.merges() {
            return Err(Error::Unsupported(
                "Lennard-Jones has no tree and no multipoles; set a cutoff and use cells".into(),
            ));
        }
        // A misspelt name would otherwise leave the pair that was meant with the means.
        for species in self.named.keys().flatten() {
            self.between([species; 2].map(String::as_str))?;
        }
        self.check_cutoffs()?;
        self.tail_space(bodies.box_sides())?;
        Ok(bodies.pairs_or_with(sources)?.with_method(self.method))
    }

    /// Each body's half of the sum of a [`Mixture`] with these coefficients, and of any tail.
    #[inline(never)]
    fn scalars<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
        coefficients: [f64; 3],
    ) -> Result<Vec<f64>> {
        if bodies.is_empty() || sources.is_some_and(Bodies::is_empty) {
            return Ok(vec![0.0; bodies.len()]);
        }
        let Mixed { pairs, columns, unit, cutoff } = self.mixed(bodies, sources)?;
        let formula = pairs.map_rows(Mixture::<false> { columns, coefficients }, [cutoff.powi(-2)]);
        let (others, [a, b, _]) = (sources.unwrap_or(bodies), coefficients);
        let sum = formula.with_cutoff(cutoff).interpreted().weighted(others.filled(1.0), 1.0)?;
        let mut shares =
            BodySum { sum, by_mass: false }.shares(bodies, sources, &vec![unit; bodies.len()])?;
        self.add_tail(&mut shares, [bodies, others], [a, b])?;
        Ok(shares)
    }

    fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Vec<f64>> {
        self.scalars(bodies, sources, [4.0, -4.0, if self.shifted { -1.0 } else { 0.0 }])
    }
}

impl<B: ThrongBackend> Central<B> for LennardJones {
    #[inline(never)]
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        let ([sigma, epsilon], others) = (self.common, sources.unwrap_or(bodies));
        let force = if self.named.is_empty() || bodies.is_empty() || others.is_empty() {
            let (pairs, ones) = (self.pairs(bodies, sources)?, others.filled(1.0));
            match self.exclusions.attach(pairs, [0, 0], (bodies, sources, self.method))? {
                (pairs, None) => {
                    let formula = pairs.map(Pull, [sigma * sigma]);
                    PairForce::new(formula.with_cutoff(self.cutoff), ones, 24.0 * epsilon)
                }
                (pairs, Some(excluded)) => {
                    let formula = pairs.map_rows(Excluding(Pull, excluded), [sigma * sigma]);
                    PairForce::new(formula.with_cutoff(self.cutoff), ones, 24.0 * epsilon)
                }
            }
        } else {
            let Mixed { pairs, columns, unit, cutoff } = self.mixed(bodies, sources)?;
            let formula = pairs
                .map_rows(Mixture::<true> { columns, coefficients: [-48.0, 24.0, 0.0] }, [0.0]);
            PairForce::new(formula.with_cutoff(cutoff), others.filled(1.0), unit)
        };
        Ok(force?.times(bodies.inverse_masses()?))
    }

    fn names_rows(&self) -> bool {
        !self.exclusions.pairs().is_empty()
    }

    fn character(&self) -> Character {
        let jumps = self.cutoffs.values().chain([&self.cutoff]).any(|cutoff| cutoff.is_finite());
        Character { jumps, ..Character::plain(self.method) }
    }
}

impl<B: ThrongBackend> ForceLaw<B> for LennardJones {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, None)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, None)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        Self::virial(self, bodies)
    }

    /// The method is left out, because it changes nothing but round-off.
    fn record(&self) -> Result<Record> {
        let text = |[sigma, epsilon]: [f64; 2]| format!("{sigma} and {epsilon}");
        let record = Record::new("lennard-jones")
            .with_setting("sigma and epsilon", text(self.common))
            .with_setting("cutoff", self.cutoff)
            .with_setting("shift", self.shifted);
        // Settings that are not used are left out, so that older checkpoints still match.
        let record = if self.tail { record.with_setting("tail correction", true) } else { record };
        let record = self.cutoffs.iter().fold(
            self.exclusions.recorded(record),
            |record, ([a, b], cutoff)| {
                record.with_setting(&format!("cutoff of `{a}`, `{b}`"), cutoff)
            },
        );
        Ok(self.named.iter().fold(record, |record, ([a, b], given)| {
            record.with_setting(&format!("pair `{a}`, `{b}`"), text(*given))
        }))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Pairs(self)])
    }
}

impl<B: ThrongBackend> PairLaw<B> for LennardJones {
    fn accelerations_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, Some(sources))
    }

    fn energies_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, Some(sources))
    }

    fn check_divisible(&self) -> Result<()> {
        self.exclusions.check_divisible()
    }
}

/// The force over 24ε times the displacement, with the parameter σ².
#[derive(Clone)]
struct Pull;

impl Radial<1> for Pull {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [sigma2]: [R; 1]) -> R {
        let inverse = r2.recip();
        let sixth = (sigma2 * inverse).powi(3);
        sixth.mul_add(-2.0, 1.0) * (sixth * inverse)
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(-2, 0), [Units::new(2, 0)]))
    }
}
