//! What the pairs beyond the cutoff would add, if the bodies there were spread evenly.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use super::LennardJones;
use crate::sim::Bodies;
use crate::{Error, Result, ThrongBackend};

/// A closed periodic box.
#[derive(Clone, Copy)]
pub(super) struct Space {
    dimension: i32,
    volume: f64,
}

impl LennardJones {
    /// The space of a tail correction, if one is asked for. Fails if it cannot be made.
    pub(super) fn tail_space(&self, sides: Option<&[f64]>) -> Result<Option<Space>> {
        let closed = |sides: &&[f64]| {
            matches!(sides.len(), 2 | 3) && sides.iter().all(|side| side.is_finite())
        };
        match sides.filter(closed) {
            _ if !self.tail => Ok(None),
            _ if self.shifted => Err(Error::Invalid(
                "a tail correction restores the full energy, and a shift departs from it; use one or the other".into(),
            )),
            Some(sides) => Ok(Some(Space { dimension: sides.len() as i32, volume: sides.iter().product() })),
            None => Err(Error::Invalid(
                "a tail correction needs a density, and so a box in two or three dimensions with no open axis; \
                 use `Bodies::with_box`, or no correction"
                    .into(),
            )),
        }
    }

    /// Adds to `shares` each body's half of the tail of ε (A (σ/r)¹² + B (σ/r)⁶) with `sources`, which
    /// may be the bodies themselves. It is linear in the sources, so parts of them add up to the whole.
    pub(super) fn add_tail<B: ThrongBackend>(
        &self,
        shares: &mut [f64],
        [bodies, sources]: [&Bodies<B>; 2],
        coefficients: [f64; 2],
    ) -> Result<()> {
        let Some(space) = self.tail_space(bodies.box_sides())? else { return Ok(()) };
        let [own, others] = [bodies, sources].map(|set| match set.species() {
            Some(species) if !self.named.is_empty() => species.iter().map(String::as_str).collect(),
            _ => vec![""; set.len()],
        });
        let [n, m] = [bodies, sources].map(|set| set.len() / set.systems());
        for ((shares, own), others) in shares.chunks_mut(n).zip(own.chunks(n)).zip(others.chunks(m))
        {
            let mut counts = BTreeMap::<&str, f64>::new();
            others.iter().for_each(|species| *counts.entry(species).or_default() += 1.0);
            let mut known = BTreeMap::new();
            for (share, &species) in shares.iter_mut().zip(own) {
                if !known.contains_key(species) {
                    let with = |(other, count): (&&str, &f64)| {
                        Ok(0.5 * count * self.tail_of([species, other], space, coefficients)?)
                    };
                    known.insert(species, counts.iter().map(with).sum::<Result<f64>>()?);
                }
                *share += known[species];
            }
        }
        Ok(())
    }

    /// The integral beyond the cutoff, over the volume.
    fn tail_of(&self, species: [&str; 2], space: Space, [a, b]: [f64; 2]) -> Result<f64> {
        let [sigma, epsilon, cutoff] = self.settings(species)?;
        if cutoff.is_infinite() {
            return Err(Error::Invalid(
                "a tail correction starts at the cutoff, but some pairs have none; use `with_cutoff`".into(),
            ));
        }
        let (d, sixth) = (f64::from(space.dimension), (sigma / cutoff).powi(6));
        // The length of the unit circle, or the area of the unit sphere.
        let surface = 2.0 * PI * (d - 1.0);
        let ball = surface * cutoff.powi(space.dimension) / space.volume;
        Ok(ball * epsilon * sixth * (a * sixth / (12.0 - d) + b / (6.0 - d)))
    }
}
