//! What an Ewald sum is asked for, the checks on that, and the plan that follows from it.

use std::sync::Arc;

use burn::tensor::Tensor;
use throng_math::mesh::{Plan, Request};

use crate::backend::read;
use crate::sim::Bodies;
use crate::sim::forces::exclusions::Exclusions;
use crate::{Error, Precision, Result, ThrongBackend};

/// The least errors that rounding leaves room for, in f32 and in f64.
const LEAST_ERRORS: [f64; 2] = [1e-5, 1e-10];

/// What the force comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    Charge,
    Mass,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub source: Source,
    pub error: f64,
    pub constant: f64,
    pub softening: f64,
    pub exclusions: Exclusions,
}

/// The charges or the masses on the host, as multiples of the largest.
pub(super) struct Weights {
    pub values: Vec<f64>,
    pub unit: f64,
}

impl Settings {
    /// The constant, with the sign that makes like bodies attract.
    pub(super) fn attraction(&self) -> f64 {
        if self.source == Source::Mass { self.constant } else { -self.constant }
    }

    /// The charges or the masses: `[n, 1]`.
    pub(super) fn column<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        match (self.source, &bodies.attributes.charges) {
            (Source::Mass, _) => Ok(bodies.mass_column()),
            (Source::Charge, Some(charges)) => Ok(charges.clone()),
            (Source::Charge, None) => Err(Error::Invalid(
                "an Ewald sum of Coulomb's force needs charges; add a column `charge` to the file, or use `Bodies::with_charges`".into(),
            )),
        }
    }

    /// The plan for at least one of `bodies`, and their weights. It depends on nothing that changes in a run.
    #[inline(never)]
    pub(super) fn plan<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
    ) -> Result<(Arc<Plan>, Weights)> {
        let sides = sides(bodies.dimension(), bodies.box_sides())?;
        if bodies.systems() > 1 {
            return Err(Error::Unsupported(
                "an Ewald sum cannot take an ensemble; run each system by itself".into(),
            ));
        }
        if bodies.attributes.softenings.is_some() {
            return Err(Error::Unsupported(
                "an Ewald sum cannot take a softening for each body; drop those, and set one for all in the law".into(),
            ));
        }
        self.plan_for(read(self.column(bodies)?)?, sides, bodies.precision())
    }

    fn plan_for(
        &self,
        mut values: Vec<f64>,
        sides: [f64; 3],
        precision: Precision,
    ) -> Result<(Arc<Plan>, Weights)> {
        let (&Self { error, softening, .. }, double) = (self, precision == Precision::F64);
        self.check(precision)?;
        let unit = values.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
        values.iter_mut().for_each(|value| *value /= unit);
        let [squares, fourths] = values
            .iter()
            .map(|value| value * value)
            .fold([0.0; 2], |sums, square| [sums[0] + square, sums[1] + square * square]);
        // Without any source this is NaN, which becomes 0.
        let sources = ((squares * squares / fourths).round() as usize).max(1);
        let request = Request { error, sides, bodies: values.len(), sources, softening, double };
        let plan = Plan::of(request).ok_or_else(|| {
            Error::TooLarge(format!(
                "an Ewald sum with an error of {error:e} in a box of {sides:?} needs a mesh of over {} points; allow a \
                 larger error, or use a box that is closer to a cube",
                Plan::MOST_POINTS
            ))
        })?;
        Ok((plan, Weights { values, unit }))
    }

    fn check(&self, precision: Precision) -> Result<()> {
        let &Self { error, constant, softening, .. } = self;
        if !(error > 0.0 && error < 1.0) {
            return Err(Error::Invalid(format!(
                "the error of the Ewald sum is {error}, but must lie between 0 and 1; 1e-4 is usual"
            )));
        }
        let least = LEAST_ERRORS[usize::from(precision == Precision::F64)];
        if error < least {
            let wider = if precision == Precision::F32 { ", or use f64" } else { "" };
            return Err(Error::Unsupported(format!(
                "an Ewald sum in {precision} cannot reach an error of {error:e}; ask for {least:e} or more{wider}"
            )));
        }
        if !(constant.is_finite() && softening.is_finite() && softening >= 0.0) {
            return Err(Error::Invalid(format!(
                "the force's constant is {constant} and the softening {softening}, but both must be finite, and the softening not negative"
            )));
        }
        Ok(())
    }
}

/// The sides of a box that is periodic along each of three axes.
fn sides(dimension: usize, sides: Option<&[f64]>) -> Result<[f64; 3]> {
    let Some(sides) = sides else {
        return Err(Error::Invalid(
            "an Ewald sum needs a periodic box; give the bodies one, or use `Coulomb` or `Gravity` in open space".into(),
        ));
    };
    let sides: [f64; 3] = sides.try_into().map_err(|_| {
        Error::Unsupported(format!(
            "an Ewald sum needs 3 dimensions, but the bodies have {dimension}"
        ))
    })?;
    match sides.iter().position(|side| side.is_infinite()) {
        None => Ok(sides),
        Some(axis) => Err(Error::Unsupported(format!(
            "an Ewald sum needs a box that is periodic along every axis, but it is open along {}; give that axis a side",
            ["x", "y", "z"][axis]
        ))),
    }
}
