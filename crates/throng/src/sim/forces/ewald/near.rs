//! The parts of an Ewald sum that are sums over pairs.

use throng_math::mesh::{FEW_TERMS, MANY_TERMS, Plan, Quantity};

use super::settings::{Settings, Source, Weights};
use crate::backend::upload;
use crate::formula::{Radial, Real, Scaling, Units};
use crate::pairs::{Method, Pairs, Sum};
use crate::sim::Bodies;
use crate::sim::forces::exclusions::{Excluded, Excluding, check_pairs};
use crate::sim::forces::pair::{BodySum, Central, Character, PairForce};
use crate::{Result, ThrongBackend};

/// What the mesh leaves out, which ends at the cutoff. Excluded pairs have none of it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Near(pub Settings);

/// What the mesh gives the excluded pairs, taken back.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Unpaired(pub Settings);

impl Settings {
    /// Makes accelerations of a sum that is weighted by the charges or the masses.
    fn accelerating<B: ThrongBackend>(
        &self,
        force: PairForce<B>,
        bodies: &Bodies<B>,
    ) -> Result<PairForce<B>> {
        match self.source {
            Source::Mass => Ok(force),
            Source::Charge => Ok(force.times(bodies.over_masses(self.column(bodies)?)?)),
        }
    }

    fn character(&self, method: Method) -> Character {
        Character { softening: self.softening, ..Character::plain(method) }
    }
}

impl Near {
    fn pairs<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Result<(Pairs<B>, Option<Excluded>)> {
        let pairs = bodies.pairs()?.with_method(Method::Cells);
        self.0.exclusions.attach(pairs, [0, 0], (bodies, None, Method::Cells))
    }

    fn force_with<B: ThrongBackend, const P: usize>(
        &self,
        bodies: &Bodies<B>,
        plan: &Plan,
    ) -> Result<PairForce<B>> {
        let (lengths, terms) = (lengths(plan), plan.smooth_force());
        let scaled = terms.into_iter().map(|term| -term * lengths[2] / plan.reach());
        let parameters: Vec<f64> = lengths.into_iter().chain(scaled).collect();
        let parameters: [f64; P] = parameters.try_into().expect("the plan has this many terms");
        let (weights, factor) = (self.0.column(bodies)?, self.0.attraction());
        match self.pairs(bodies)? {
            (pairs, None) => PairForce::new(
                pairs.map(Rough, parameters).with_cutoff(plan.cutoff),
                weights,
                factor,
            ),
            (pairs, Some(excluded)) => {
                let formula = pairs.map_rows(Excluding(Rough, excluded), parameters);
                PairForce::new(formula.with_cutoff(plan.cutoff), weights, factor)
            }
        }
    }

    /// Half of each body's weight times its weighted sum of `quantity`.
    pub(super) fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        plan: &Plan,
        quantity: Quantity,
        Weights { values, .. }: &Weights,
    ) -> Result<Vec<f64>> {
        let (part, lengths) = (Part::of(plan, Some(quantity), false), lengths(plan));
        let weights = upload(values.clone(), [values.len(), 1], &bodies.placement());
        let sum: Sum<B> = match self.pairs(bodies)? {
            (pairs, None) => pairs
                .map(part, lengths)
                .with_cutoff(plan.cutoff)
                .interpreted()
                .weighted(weights, 1.0)?,
            (pairs, Some(excluded)) => {
                let formula = pairs.map_rows(Excluding(part, excluded), lengths);
                formula.with_cutoff(plan.cutoff).interpreted().weighted(weights, 1.0)?
            }
        };
        BodySum { sum, by_mass: self.0.source == Source::Mass }.shares(bodies, None, values)
    }
}

impl<B: ThrongBackend> Central<B> for Near {
    fn names_rows(&self) -> bool {
        !self.0.exclusions.pairs().is_empty()
    }

    #[inline(never)]
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        debug_assert!(sources.is_none(), "only a `PairLaw` is given sources");
        let (plan, _) = self.0.plan(bodies)?;
        let force = match plan.smooth_force().len() {
            FEW_TERMS => self.force_with::<B, { LENGTHS + FEW_TERMS }>(bodies, &plan)?,
            _ => self.force_with::<B, { LENGTHS + MANY_TERMS }>(bodies, &plan)?,
        };
        self.0.accelerating(
            if self.0.source == Source::Mass { force.by_mass() } else { force },
            bodies,
        )
    }

    fn character(&self) -> Character {
        self.0.character(Method::Cells)
    }
}

impl Unpaired {
    /// Each excluded pair from both its ends.
    fn edges<B: ThrongBackend>(&self, bodies: &Bodies<B>, plan: &Plan) -> Result<Pairs<B>> {
        let pairs = self.0.exclusions.pairs();
        check_pairs("exclusion", pairs, bodies.len())?;
        let edges: Vec<_> = pairs.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect();
        bodies.pairs()?.with_host_edges(&edges, Some(plan.reach()))
    }

    /// As [`Near::shares`]. There are none without exclusions.
    pub(super) fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        plan: &Plan,
        quantity: Quantity,
        Weights { values, .. }: &Weights,
    ) -> Result<Vec<f64>> {
        if self.0.exclusions.pairs().is_empty() {
            return Ok(Vec::new());
        }
        let formula =
            self.edges(bodies, plan)?.map(Part::of(plan, Some(quantity), true), lengths(plan));
        let weights = upload(values.clone(), [values.len(), 1], &bodies.placement());
        let sum = formula.interpreted().weighted(weights, -1.0)?;
        BodySum { sum, by_mass: false }.shares(bodies, None, values)
    }
}

impl<B: ThrongBackend> Central<B> for Unpaired {
    #[inline(never)]
    fn force(&self, bodies: &Bodies<B>, _: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        let (plan, _) = self.0.plan(bodies)?;
        let formula = self.edges(bodies, &plan)?.map(Part::of(&plan, None, true), lengths(&plan));
        let force = PairForce::new(formula, self.0.column(bodies)?, -self.0.attraction())?;
        self.0.accelerating(force, bodies)
    }

    fn character(&self) -> Character {
        self.0.character(Method::Direct)
    }

    fn has_edges(&self) -> bool {
        true
    }
}

/// The parameters that every formula here starts with: ε², the squared cutoff, and one over their sum.
const LENGTHS: usize = 3;
const LENGTH_UNITS: [Units; LENGTHS] = [Units::new(2, 0), Units::new(2, 0), Units::new(-2, 0)];

fn lengths(plan: &Plan) -> [f64; LENGTHS] {
    [plan.request.softening.powi(2), plan.cutoff.powi(2), plan.reach().powi(-2)]
}

/// The force over the distance within the cutoff: 1 / R³ and a polynomial, whose terms are the last parameters.
#[derive(Clone)]
struct Rough;

impl<const P: usize> Radial<P> for Rough {
    #[inline]
    fn eval<R: Real>(&self, r2: R, parameters: [R; P]) -> R {
        let (depth, mut sum) = ((parameters[1] - r2) * parameters[2], parameters[P - 1]);
        for index in (LENGTHS..P - 1).rev() {
            sum = sum.mul_add(depth, parameters[index]);
        }
        (r2 + parameters[0]).rsqrt_cubed() + sum
    }

    fn scaling(&self) -> Option<Scaling<P>> {
        let force = Units::new(-3, 0);
        let units = std::array::from_fn(|index| LENGTH_UNITS.get(index).copied().unwrap_or(force));
        Some(Scaling::new(force, units))
    }
}

/// The smooth part of a quantity or of the force at any distance, or else the rest within the cutoff.
#[derive(Clone)]
struct Part {
    quantity: Option<Quantity>,
    terms: Vec<f64>,
    is_smooth: bool,
}

impl Part {
    fn of(plan: &Plan, quantity: Option<Quantity>, is_smooth: bool) -> Self {
        let terms = quantity.map_or_else(|| plan.smooth_force(), |quantity| plan.smooth(quantity));
        Self { quantity, terms, is_smooth }
    }
}

impl Radial<LENGTHS> for Part {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [softening2, cutoff2, inverse]: [R; LENGTHS]) -> R {
        let (depth, softened, mut sum) =
            ((cutoff2 - r2) * inverse, r2 + softening2, R::literal(0.0));
        for &term in self.terms.iter().rev() {
            sum = sum.mul_add(depth, R::constant(term));
        }
        let (whole, unit) = match self.quantity {
            Some(Quantity::Energy) => (softened.rsqrt(), inverse.sqrt()),
            Some(Quantity::Virial) => (r2 * softened.rsqrt_cubed(), inverse.sqrt()),
            None => (softened.rsqrt_cubed(), inverse * inverse.sqrt()),
        };
        match self.is_smooth {
            true => R::select(r2.lower(cutoff2), sum * unit, whole),
            false => whole - sum * unit,
        }
    }

    fn scaling(&self) -> Option<Scaling<LENGTHS>> {
        Some(Scaling::new(
            Units::new(if self.quantity.is_some() { -1 } else { -3 }, 0),
            LENGTH_UNITS,
        ))
    }
}
