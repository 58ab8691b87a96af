//! The inverse-square law that gravity and Coulomb's force share, with Plummer softening.

use burn::tensor::Tensor;

use super::Bodies;
use super::pair::{BodySum, Character, PairForce};
use crate::backend::{read, upload};
use crate::formula::{Output, Pair, Pairwise, Radial, Real, Scaling, Units};
use crate::pairs::{Method, Pairs};
use crate::{Error, Precision, Result, ThrongBackend};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Newton {
    pub constant: f64,
    pub softening: f64,
    pub method: Method,
}

impl Newton {
    pub(super) const UNIT: Self = Self { constant: 1.0, softening: 0.0, method: Method::Direct };

    fn check(&self) -> Result<()> {
        let Self { constant, softening, .. } = *self;
        if !(constant.is_finite() && softening.is_finite() && softening >= 0.0) {
            return Err(Error::Invalid(format!(
                "the force's constant is {constant} and the softening {softening}, but both must be finite, and the softening not negative"
            )));
        }
        if self.method == Method::Cells {
            return Err(Error::Unsupported(
                "a long-range force has no cutoff, so it cannot use cells; use the direct method, multipoles or a tree"
                    .into(),
            ));
        }
        Ok(())
    }

    pub(super) fn character(&self) -> Character {
        let Self { method, softening, .. } = *self;
        Character { method, jumps: false, softening, long_range: true }
    }

    /// The pairs, and whether they have softenings of their own as their values.
    fn pairs<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<(Pairs<B>, bool)> {
        self.check()?;
        let (pairs, sides) = (
            bodies.pairs_or_with(sources)?.with_method(self.method),
            [bodies, sources.unwrap_or(bodies)],
        );
        if sides.iter().all(|side| side.attributes.softenings.is_none()) {
            return Ok((pairs, false));
        }
        let [own, others] = sides
            .map(|side| side.attributes.softenings.clone().unwrap_or_else(|| side.filled(0.0)));
        Ok((pairs.with_target_values(own)?.with_source_values(others)?, true))
    }

    /// The constant times the displacement over r³, summed over the sources with their `weights`.
    pub(super) fn force<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
        weights: Tensor<B, 2>,
    ) -> Result<PairForce<B>> {
        let softening2 = [self.softening.powi(2)];
        match self.pairs(bodies, sources)? {
            (pairs, false) => {
                PairForce::new(pairs.map(InversePower::<3>, softening2), weights, self.constant)
            }
            (pairs, true) => PairForce::new(
                pairs.map_rows(InversePower::<3>, softening2).softened(),
                weights,
                self.constant,
            ),
        }
    }

    /// Each body's half of its energies, given the `weights` of the bodies and of the sources.
    pub(super) fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
        weights: [Tensor<B, 2>; 2],
        by_mass: bool,
    ) -> Result<Vec<f64>> {
        self.scalars(Scalar::Energy, (bodies, sources), weights, by_mass)
    }

    /// Σ r · f over the pairs of bodies with these `weights`. Without softening it is the energy.
    #[inline(never)]
    pub(super) fn virial<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        weights: Tensor<B, 2>,
        by_mass: bool,
    ) -> Result<f64> {
        if matches!(self.method, Method::Multipole(_)) && bodies.attributes.softenings.is_some() {
            // r² / s³ is then no function of one distance, but Σ x · f is the same sum.
            let pulls = self.force(bodies, None, weights.clone())?;
            let pulls = if by_mass { pulls.by_mass() } else { pulls };
            let pulls = read(pulls.prepare(bodies, None, None)?.run(bodies, None)?)?;
            return Ok(moment(&read(bodies.positions())?, &read(weights)?, &pulls));
        }
        let weights = [weights.clone(), weights];
        Ok(self.scalars(Scalar::Virial, (bodies, None), weights, by_mass)?.iter().sum())
    }

    /// Each body's half of the sum of `scalar` over its pairs.
    ///
    /// A pair's energy counts as much for the heavy body as for the light one. So weights that f32
    /// cannot hold side by side are summed apart, and their sizes are put back in f64.
    fn scalars<B: ThrongBackend>(
        &self,
        scalar: Scalar,
        (bodies, sources): (&Bodies<B>, Option<&Bodies<B>>),
        [own, others]: [Tensor<B, 2>; 2],
        by_mass: bool,
    ) -> Result<Vec<f64>> {
        let ((pairs, softened), softening2) =
            (self.pairs(bodies, sources)?, [self.softening.powi(2)]);
        let (own, mut left, mut totals) = (read(own)?, read(others)?, vec![0.0; bodies.len()]);
        let span = if bodies.precision() == Precision::F32 { 2f64.powi(-64) } else { 0.0 };
        while let Some(largest) =
            left.iter().map(|weight| weight.abs()).reduce(f64::max).filter(|&most| most > 0.0)
        {
            let unit = largest.log2().floor().exp2();
            let take = |weight: &mut f64| {
                if weight.abs() >= span * unit { std::mem::take(weight) / unit } else { 0.0 }
            };
            let weights =
                upload(left.iter_mut().map(take).collect(), [left.len(), 1], &bodies.placement());
            let pairs = pairs.clone();
            let sum = match (scalar, softened) {
                (Scalar::Energy, false) => {
                    pairs.map(InversePower::<1>, softening2).weighted(weights, 1.0)
                }
                (Scalar::Virial, false) => {
                    pairs.map(scalar, softening2).interpreted().weighted(weights, 1.0)
                }
                (_, true) => pairs
                    .map_rows(scalar, softening2)
                    .softened()
                    .interpreted()
                    .weighted(weights, 1.0),
            };
            let shares = BodySum { sum: sum?, by_mass }.shares(bodies, sources, &own)?;
            totals
                .iter_mut()
                .zip(shares)
                .for_each(|(total, share)| *total -= self.constant * unit * share);
        }
        Ok(totals)
    }

    /// The gravity of two sets on each other, if one visit to each pair can give it.
    pub(super) fn pulls<B: ThrongBackend>(
        &self,
        first: &Bodies<B>,
        second: &Bodies<B>,
    ) -> Result<Option<[Tensor<B, 2>; 2]>> {
        let (pairs, softened) = self.pairs(first, Some(second))?;
        if softened || [first, second].iter().any(|set| set.attributes.split.is_some()) {
            return Ok(None);
        }
        pairs
            .map(InversePower::<3>, [self.softening.powi(2)])
            .displacement_sums_times([first, second].map(Bodies::mass_column), self.constant)
    }
}

/// Σ w (x − c) · p over the bodies, where c is their mean position by the sizes of their weights.
fn moment(positions: &[f64], weights: &[f64], pulls: &[f64]) -> f64 {
    let (d, total) =
        (positions.len() / weights.len().max(1), weights.iter().map(|w| w.abs()).sum::<f64>());
    let along = |axis: usize| {
        let column = || positions[axis..].iter().step_by(d).zip(weights);
        let centre = column().map(|(x, w)| x * w.abs()).sum::<f64>() / total.max(f64::MIN_POSITIVE);
        column()
            .zip(pulls[axis..].iter().step_by(d))
            .map(|((x, w), p)| w * (x - centre) * p)
            .sum::<f64>()
    };
    (0..d).map(along).sum()
}

/// The softened distance to the power −1 or −3. As a formula of rows, each has a softening of its own too.
#[derive(Clone)]
struct InversePower<const POWER: i32>;

impl<const POWER: i32> Radial<1> for InversePower<POWER> {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [softening2]: [R; 1]) -> R {
        if POWER == 3 { (r2 + softening2).rsqrt_cubed() } else { (r2 + softening2).rsqrt() }
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(-POWER, 0), [Units::new(2, 0)]).with_room(12))
    }
}

impl<const POWER: i32> Pairwise<1> for InversePower<POWER> {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [softening2]: [R; 1]) -> impl Output<R> {
        Radial::eval(self, pair.r2(), [with_own_softenings(pair, softening2)])
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Radial::scaling(self)?.with_values(&[Units::LENGTH], &[Units::LENGTH]))
    }
}

#[inline(always)]
fn with_own_softenings<R: Real>(pair: &impl Pair<R>, softening2: R) -> R {
    (pair.target_value(0).square() + pair.source_value(0).square()).mul_add(0.5, softening2)
}

/// A number for each pair, over minus the constant and the weights. s is the softened distance.
#[derive(Clone, Copy)]
enum Scalar {
    /// 1 / s.
    Energy,
    /// r² / s³.
    Virial,
}

impl Radial<1> for Scalar {
    fn eval<R: Real>(&self, r2: R, softening2: [R; 1]) -> R {
        let inverse = Radial::eval(&InversePower::<1>, r2, softening2);
        match self {
            Self::Energy => inverse,
            Self::Virial => r2 * inverse * inverse * inverse,
        }
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Radial::scaling(&InversePower::<1>)
    }
}

impl Pairwise<1> for Scalar {
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [softening2]: [R; 1]) -> impl Output<R> {
        Radial::eval(self, pair.r2(), [with_own_softenings(pair, softening2)])
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Pairwise::scaling(&InversePower::<1>)
    }
}
