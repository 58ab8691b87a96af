//! A pair force as a law states it, and that force on tensors.

use std::sync::Arc;

use burn::tensor::Tensor;
use throng_math::pairs::Formula;
use throng_math::pairs::lists::Reach;
use throng_math::steps::{Neighbourhood, Pull, Strength};

use super::Bodies;
use crate::backend::{PairJob, Traversal, read, reshaped, zeros};
use crate::pairs::{Mapped, PreparedSum, Sum};
use crate::sim::attributes::Split;
use crate::{Result, ThrongBackend};

/// A law whose force is a sum over pairs, along the line between them.
pub trait Central<B: ThrongBackend> {
    /// The accelerations that `sources` give `bodies`, or else that `bodies` give each other.
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>>;

    /// What a run needs to know of the law.
    fn character(&self) -> Character;

    /// Whether its pairs are a list of edges, which resident buffers do not compute.
    fn has_edges(&self) -> bool {
        false
    }

    /// Whether it knows some bodies by their rows, and so cannot go on if those change.
    fn names_rows(&self) -> bool {
        self.has_edges()
    }

    /// G, if it is Newton's gravity.
    fn gravitational_constant(&self) -> Option<f64> {
        None
    }

    /// `error`, which the law gave for these `bodies`, in the law's own words if it knows the cause.
    fn explain(&self, _bodies: &Bodies<B>, error: crate::Error) -> crate::Error {
        error
    }
}

/// What decides how a law is run, and what a run is refused or warned about.
#[derive(Clone, Copy, Debug)]
pub struct Character {
    pub(crate) method: crate::pairs::Method,
    /// Whether the force is known to jump at a cutoff. A user's own may fall smoothly to 0 there.
    pub(crate) jumps: bool,
    /// The distance within which the force no longer grows.
    pub(crate) softening: f64,
    /// Whether the images of a body in a periodic box would count, however far they are.
    pub(crate) long_range: bool,
}

impl Character {
    /// That of a law of short range, with no softening and no known jump.
    pub(super) fn plain(method: crate::pairs::Method) -> Self {
        Self { method, jumps: false, softening: 0.0, long_range: false }
    }
}

/// A sum over the sources for each body.
#[derive(Clone)]
pub(crate) struct BodySum<B: ThrongBackend> {
    pub sum: Sum<B>,
    /// Whether the weights are masses, so that bodies without any need be no sources.
    pub by_mass: bool,
}

/// Accelerations: a displacement sum, and then a factor for each body.
#[derive(Clone)]
pub struct PairForce<B: ThrongBackend> {
    sum: BodySum<B>,
    strength: Arc<dyn Strength>,
    own_factors: Option<Tensor<B, 2>>,
}

impl<B: ThrongBackend> PairForce<B> {
    /// `factor` Σⱼ f(i, j) wⱼ (xⱼ − xᵢ), where f is the same from both sides.
    pub(super) fn new<F: Formula>(
        formula: Mapped<B, F>,
        weights: Tensor<B, 2>,
        factor: f64,
    ) -> Result<Self> {
        let sum = BodySum { sum: formula.along(weights, factor)?, by_mass: false };
        Ok(Self { sum, strength: Arc::new(formula.formula()?), own_factors: None })
    }

    /// Says that the weights are the sources' masses.
    pub(super) fn by_mass(mut self) -> Self {
        self.sum.by_mass = true;
        self
    }

    /// Multiplies each body's sum by its own of `factors`: `[n, 1]`.
    pub(super) fn times(self, factors: Tensor<B, 2>) -> Self {
        Self { own_factors: Some(factors), ..self }
    }

    /// The force on tensors, for positions of this `extent`, or else for the present ones.
    pub(crate) fn prepare(
        self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
        extent: Option<f64>,
    ) -> Result<PreparedBodySum<B>> {
        Ok(PreparedBodySum {
            own_factors: self.own_factors,
            ..self.sum.prepare(bodies, sources, extent)?
        })
    }

    /// Whether a run's lists of neighbours can serve it. Every body on them is a source.
    pub(crate) fn suits_lists(&self, bodies: &Bodies<B>) -> bool {
        bodies.dimension() <= 3 && !(self.sum.by_mass && bodies.attributes.split.is_some())
    }

    /// The force of `bodies` on each other, for resident buffers. There is none without a source.
    pub(crate) fn pull(self, bodies: &Bodies<B>, extent: f64) -> Result<Option<(Pull, PairJob)>> {
        let split = bodies.attributes.split.as_ref().filter(|_| self.sum.by_mass);
        let PreparedSum { job, values, shrink, restore, .. } =
            self.sum.sum.prepare(Some(extent))?;
        let [targets, sources] = values.map(|values| values.map_or(Ok(Vec::new()), read));
        let unscaled = |length: f64| shrink.iter().fold(length, |length, factor| length / factor);
        let listed = match job.traversal {
            Traversal::Listed(Reach::Cutoff { cutoff, sides }) => {
                Some(Neighbourhood { cutoff: unscaled(cutoff), sides: sides.map(unscaled) })
            }
            _ => None,
        };
        // Beyond this, the run stops to compensate the bodies.
        let roaming = bodies.roaming_limit().filter(|_| listed.is_some());
        let reach = roaming.map_or(job.reach, |limit| job.reach.min(2.0 * limit / unscaled(1.0)));
        let pull = Pull {
            layout: job.layout,
            trace: job.trace.clone(),
            term: job.term.clone().expect("a prepared sum keeps its term"),
            strength: self.strength,
            parameters: job.parameters.clone(),
            values: [targets?, sources?],
            from_massive: self.sum.by_mass,
            listed,
            shrink,
            reach,
            restore,
            own_factors: self.own_factors.map(read).transpose()?,
        };
        Ok(split.is_none_or(|split| !split.massive.rows.is_empty()).then_some((pull, job)))
    }
}

/// A [`BodySum`] that is ready for other positions of the same bodies.
pub(crate) struct PreparedBodySum<B: ThrongBackend> {
    /// One sum; or one for the bodies with mass, and one for those without.
    sums: Vec<PreparedSum<B>>,
    /// Whether only the sources with mass count.
    split: bool,
    own_factors: Option<Tensor<B, 2>>,
}

impl<B: ThrongBackend> BodySum<B> {
    fn prepare(
        self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
        extent: Option<f64>,
    ) -> Result<PreparedBodySum<B>> {
        let split = sources.unwrap_or(bodies).attributes.split.as_ref().filter(|_| self.by_mass);
        let sums = match split.filter(|split| !split.massive.rows.is_empty()) {
            None => vec![self.sum],
            Some(split) if sources.is_some() => {
                vec![self.sum.among([None, Some(&split.massive)], false)]
            }
            Some(Split { massive, massless, .. }) => vec![
                self.sum.clone().among([Some(massive); 2], true),
                self.sum.among([Some(massless), Some(massive)], false),
            ],
        };
        let sums = sums.into_iter().map(|sum| sum.prepare(extent)).collect::<Result<_>>()?;
        Ok(PreparedBodySum { sums, split: split.is_some(), own_factors: None })
    }

    /// Half of each body's sum times its own of `weights`, which is its share of an energy.
    #[inline(never)]
    pub(super) fn shares(
        self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
        weights: &[f64],
    ) -> Result<Vec<f64>> {
        let sums = self.prepare(bodies, sources, None)?.run(bodies, sources)?;
        let sums = read(bodies.finite("energy", sums)?)?;
        // Adding 0 turns −0 into 0.
        Ok(sums.into_iter().zip(weights).map(|(sum, weight)| 0.5 * weight * sum + 0.0).collect())
    }
}

impl<B: ThrongBackend> PreparedBodySum<B> {
    /// Whether the scales suit positions of this size.
    pub(crate) fn reaches(&self, size: f64) -> bool {
        self.sums.iter().all(|sum| sum.reaches(size))
    }

    /// Whether a run fails by itself if they do not.
    pub(crate) fn minds_reach(&self) -> bool {
        self.sums.iter().all(|sum| sum.job.minds_reach(B::PATH))
    }

    /// The sums at the present positions: `[n, outputs]`.
    pub(crate) fn run(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Tensor<B, 2>> {
        let (others, shape) =
            (sources.unwrap_or(bodies), [bodies.len(), self.sums[0].job.outputs()]);
        let by_system = |bodies: &Bodies<B>| {
            let (systems, positions) = (bodies.systems(), bodies.precise_images());
            reshaped(B::reshape, positions, [systems, bodies.len() / systems, bodies.dimension()])
        };
        let targets = by_system(bodies);
        let all = sources.map_or_else(|| targets.clone(), by_system);
        let sums = match others.attributes.split.as_ref().filter(|_| self.split) {
            None => self.sums[0].run([targets, all])?,
            Some(split) if split.massive.rows.is_empty() => {
                return Ok(zeros(shape, &targets.device(), targets.dtype()));
            }
            Some(split) if sources.is_some() => {
                self.sums[0].run([targets, split.massive.of(all)])?
            }
            Some(Split { massive, massless, places }) => {
                let (massive, massless) = (massive.of(all), massless.of(targets));
                let first = self.sums[0].run([massive.clone(), massive.clone()])?;
                places.of(Tensor::cat(vec![first, self.sums[1].run([massless, massive])?], 1))
            }
        };
        let sums = reshaped(B::reshape, sums, shape);
        Ok(self
            .own_factors
            .iter()
            .filter(|_| !bodies.is_empty())
            .fold(sums, |sums, factors| sums * factors.clone()))
    }
}

/// The accelerations of `law`, worked out afresh, unless one is not finite.
#[inline(never)]
pub(crate) fn accelerations<B: ThrongBackend>(
    law: &dyn Central<B>,
    bodies: &Bodies<B>,
    sources: Option<&Bodies<B>>,
) -> Result<Tensor<B, 2>> {
    let prepared = law.force(bodies, sources)?.prepare(bodies, sources, None)?;
    bodies
        .finite("acceleration", prepared.run(bodies, sources)?)
        .map_err(|error| law.explain(bodies, error))
}
