//! Lennard-Jones with settings for each pair of species, as one formula and its values.

use burn::tensor::Tensor;

use super::LennardJones;
use crate::backend::{select, upload};
use crate::formula::{Output, Pair, Pairwise, Real, Scaling, Units};
use crate::pairs::Pairs;
use crate::sim::Bodies;
use crate::sim::forces::exclusions::Excluded;
use crate::{Error, Result, ThrongBackend};

const MAX_SPECIES: usize = 64;

/// Pairs with the values that a [`Mixture`] reads.
pub(super) struct Mixed<B: ThrongBackend> {
    pub pairs: Pairs<B>,
    pub columns: Columns,
    /// What the values of ε are multiples of.
    pub unit: f64,
    /// The longest cutoff of any of the pairs.
    pub cutoff: f64,
}

/// What the values are. A target has its σ and ε, and perhaps its cutoff, with each of the sources'
/// species. A source has its species. Those of any exclusions follow.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    species: usize,
    cutoffs: bool,
    excluded: Option<Excluded>,
}

impl LennardJones {
    /// Neither set of bodies may be empty.
    pub(super) fn mixed<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Mixed<B>> {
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
            .flat_map(|a| other.0.iter().map(move |b| self.settings([a, b])))
            .collect::<Result<Vec<_>>>()?;
        let [unit, cutoff] = [1, 2].map(|column| {
            table.iter().fold(f64::MIN_POSITIVE, |most, given| most.max(given[column]))
        });
        let (species, cutoffs) = (other.0.len(), !self.cutoffs.is_empty());
        let each = 2 + usize::from(cutoffs);
        let row = |[sigma, epsilon, cutoff]: [f64; 3]| {
            [sigma, epsilon / unit, cutoff].into_iter().take(each)
        };
        let table =
            upload(table.into_iter().flat_map(row).collect(), [own.0.len(), each * species], &on);
        let numbers = upload((0..species).map(|kind| kind as f64).collect(), [species, 1], &on);
        let pairs = pairs
            .with_target_values(select(table, 0, own.1))?
            .with_source_values(select(numbers, 0, other.1))?;
        let (pairs, excluded) =
            self.exclusions.attach(pairs, [each * species, 1], (bodies, sources, self.method))?;
        let cutoff = if cutoffs { cutoff } else { self.cutoff };
        Ok(Mixed { pairs, columns: Columns { species, cutoffs, excluded }, unit, cutoff })
    }
}

/// g(r) = ε (A (σ/r)¹² + B (σ/r)⁶): over r² for a force, and else plus C g(cutoff).
///
/// The parameter is 1 / cutoff², unless each pair of species has its own.
#[derive(Clone)]
pub(super) struct Mixture<const FORCE: bool> {
    pub columns: Columns,
    pub coefficients: [f64; 3],
}

impl<const FORCE: bool> Mixture<FORCE> {
    /// The first `N` settings of the pair's species, of which each species has `N`.
    #[inline(always)]
    fn settings<R: Real, const N: usize>(&self, pair: &impl Pair<R>) -> [R; N] {
        let mut settings = [pair.target_value(0); N];
        for (column, setting) in settings.iter_mut().enumerate().skip(1) {
            *setting = pair.target_value(column);
        }
        for kind in 1..self.columns.species {
            let found = pair.source_value(0).equal(kind as f64);
            for (column, setting) in settings.iter_mut().enumerate() {
                *setting = R::select(found, pair.target_value(N * kind + column), *setting);
            }
        }
        settings
    }

    #[inline(always)]
    fn value<R: Real>(&self, r2: R, [sigma, epsilon]: [R; 2], edge: R) -> R {
        let ([a, b, c], inverse) = (self.coefficients, r2.recip());
        let [sixth, at_edge] =
            [(sigma.square() * inverse).powi(3), (sigma.square() * edge).powi(3)];
        let value = sixth.mul_add(a, b) * sixth;
        epsilon * if FORCE { value * inverse } else { value + at_edge.mul_add(a, b) * at_edge * c }
    }
}

impl<const FORCE: bool> Pairwise<1> for Mixture<FORCE> {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [edge]: [R; 1]) -> impl Output<R> {
        let value = if self.columns.cutoffs {
            let [sigma, epsilon, cutoff] = self.settings(pair);
            let (r2, cutoff2) = (pair.r2(), cutoff.square());
            let value =
                self.value(r2, [sigma, epsilon], if FORCE { edge } else { cutoff2.recip() });
            R::select(cutoff2.lower_equal(r2), R::literal(0.0), value)
        } else {
            let settings = self.settings(pair);
            self.value(pair.r2(), settings, edge)
        };
        match &self.columns.excluded {
            Some(excluded) => excluded.or(pair, value),
            None => value,
        }
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        let scaling = Scaling::new(Units::new(if FORCE { -2 } else { 0 }, 0), [Units::new(-2, 0)]);
        let each =
            &[Units::LENGTH, Units::NONE, Units::LENGTH][..2 + usize::from(self.columns.cutoffs)];
        Some(scaling.with_values(&each.repeat(self.columns.species), &[]))
    }
}
