//! The Lennard-Jones force, for one species or several.

use std::collections::BTreeMap;

use burn::tensor::Tensor;

use super::exclusions::{Excluded, Excluding, Exclusions};
use super::pair::{self, BodySum, Central, Character, PairForce};
use super::{Bodies, ForceLaw, ForceTerm, PairLaw, Record};
use crate::backend::{select, upload};
use crate::formula::{Output, Pair, Pairwise, Radial, Real, Scaling, Units};
use crate::pairs::{Method, Pairs};
use crate::{Error, Result, ThrongBackend};

const MAX_SPECIES: usize = 64;

/// The pair energy 4ε ((σ/r)¹² − (σ/r)⁶), with no correction for the tail beyond the cutoff.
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
    shifted: bool,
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
            shifted: false,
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

    /// Shifts the energy so that it is 0 at the cutoff. The force stays as it is.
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
        if matches!(self.method, Method::Tree { .. }) {
            return Err(Error::Unsupported(
                "Lennard-Jones has no tree; set a cutoff and use cells".into(),
            ));
        }
        // A misspelt name would otherwise leave the pair that was meant with the means.
        for species in self.named.keys().flatten() {
            self.between([species; 2].map(String::as_str))?;
        }
        Ok(bodies.pairs_or_with(sources)?.with_method(self.method))
    }

    /// The pairs with the values that [`Mixture`] reads, the number of the sources' species,
    /// the unit of ε, and the test for exclusions.
    fn mixture<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<(Pairs<B>, usize, f64, Option<Excluded>)> {
        let (pairs, on) = (self.pairs(bodies, sources)?, bodies.placement());
        let kinds = |bodies: &Bodies<B>| match &bodies.attributes.species {
            _ if self.named.is_empty() => {
                Ok((vec![String::new()], Tensor::zeros([bodies.len()], &on.device)))
            }
            Some(species) if species.kinds.len() <= MAX_SPECIES => {
                Ok((species.kinds.clone(), species.indices.clone()))
            }
            _ => Err(Error::Invalid(format!(
                "σ and ε are set by species, so the bodies need from 1 to {MAX_SPECIES} species; add a column `species` to the \
                 file, or use `Bodies::with_species`"
            ))),
        };
        let (own, other) = (kinds(bodies)?, kinds(sources.unwrap_or(bodies))?);
        let table = own
            .0
            .iter()
            .flat_map(|a| other.0.iter().map(move |b| self.between([a, b])))
            .collect::<Result<Vec<_>>>()?;
        let (unit, count) =
            (table.iter().fold(f64::MIN_POSITIVE, |most, given| most.max(given[1])), other.0.len());
        let table =
            table.into_iter().flat_map(|[sigma, epsilon]| [sigma, epsilon / unit]).collect();
        let numbers = upload((0..count).map(|kind| kind as f64).collect(), [count, 1], &on);
        let pairs = pairs
            .with_target_values(select(upload(table, [own.0.len(), 2 * count], &on), 0, own.1))?
            .with_source_values(select(numbers, 0, other.1))?;
        let (pairs, excluded) =
            self.exclusions.attach(pairs, [2 * count, 1], (bodies, sources, self.method))?;
        Ok((pairs, count, unit, excluded))
    }

    /// Each body's half of the sum of a [`Mixture`] with these coefficients.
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
        let (pairs, species, unit, excluded) = self.mixture(bodies, sources)?;
        let formula = pairs
            .map_rows(Mixture::<false> { species, coefficients, excluded }, [self.cutoff.powi(-2)]);
        let ones = sources.unwrap_or(bodies).filled(1.0);
        let sum = formula.with_cutoff(self.cutoff).interpreted().weighted(ones, 1.0)?;
        BodySum { sum, by_mass: false }.shares(bodies, sources, &vec![unit; bodies.len()])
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
            let (pairs, species, unit, excluded) = self.mixture(bodies, sources)?;
            let formula = pairs.map_rows(
                Mixture::<true> { species, coefficients: [-48.0, 24.0, 0.0], excluded },
                [0.0],
            );
            PairForce::new(formula.with_cutoff(self.cutoff), others.filled(1.0), unit)
        };
        Ok(force?.times(bodies.inverse_masses()?))
    }

    fn character(&self) -> Character {
        let jumps = self.cutoff.is_finite();
        Character { method: self.method, jumps, softening: 0.0, long_range: false }
    }
}

impl<B: ThrongBackend> ForceLaw<B> for LennardJones {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, None)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, None)
    }

    /// The method is left out, because it changes nothing but round-off.
    fn record(&self) -> Result<Record> {
        let text = |[sigma, epsilon]: [f64; 2]| format!("{sigma} and {epsilon}");
        let record = Record::new("lennard-jones")
            .with_setting("sigma and epsilon", text(self.common))
            .with_setting("cutoff", self.cutoff)
            .with_setting("shift", self.shifted);
        let record = self.exclusions.recorded(record);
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

/// g(r) = ε (A (σ/r)¹² + B (σ/r)⁶): over r² for a force, and else plus C g(cutoff).
///
/// A target's values are its σ and ε with each of the species, and a source's is its species.
/// The parameter is 1 / cutoff².
#[derive(Clone)]
struct Mixture<const FORCE: bool> {
    species: usize,
    coefficients: [f64; 3],
    excluded: Option<Excluded>,
}

impl<const FORCE: bool> Pairwise<1> for Mixture<FORCE> {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [edge]: [R; 1]) -> impl Output<R> {
        let (mut sigma, mut epsilon) = (pair.target_value(0), pair.target_value(1));
        for kind in 1..self.species {
            let found = pair.source_value(0).equal(kind as f64);
            sigma = R::select(found, pair.target_value(2 * kind), sigma);
            epsilon = R::select(found, pair.target_value(2 * kind + 1), epsilon);
        }
        let ([a, b, c], inverse) = (self.coefficients, pair.r2().recip());
        let [sixth, at_edge] =
            [(sigma.square() * inverse).powi(3), (sigma.square() * edge).powi(3)];
        let value = sixth.mul_add(a, b) * sixth;
        let value = epsilon
            * if FORCE { value * inverse } else { value + at_edge.mul_add(a, b) * at_edge * c };
        match &self.excluded {
            Some(excluded) => excluded.or(pair, value),
            None => value,
        }
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        let scaling = Scaling::new(Units::new(if FORCE { -2 } else { 0 }, 0), [Units::new(-2, 0)]);
        Some(scaling.with_values(&[Units::LENGTH, Units::NONE].repeat(self.species), &[]))
    }
}
