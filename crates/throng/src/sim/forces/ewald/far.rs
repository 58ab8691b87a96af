//! The smooth part of an Ewald sum, which a mesh sums over all images.

use std::sync::Arc;

use burn::tensor::Tensor;
use throng_math::mesh::{Job, Plan, Quantity};

use super::settings::{Settings, Source, Weights};
use crate::backend::{Mesh, read};
use crate::sim::Bodies;
use crate::slices::is_tracked;
use crate::{Error, Result, ThrongBackend};

/// The term of a force that a mesh gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Far(pub(super) Settings);

/// Prepares `job`, if the device has room for its mesh.
fn mesh<B: ThrongBackend>(job: &Job, bodies: &Bodies<B>) -> Result<Box<dyn Mesh<B>>> {
    let on = bodies.placement();
    B::admit(&on.device, on.precision, job.plan.points.iter().product())?;
    B::mesh(job, &on.device)
}

impl Far {
    /// What gives the accelerations of `bodies`, of which there is at least one, at any positions.
    #[inline(never)]
    pub(crate) fn prepare<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Result<Box<dyn Mesh<B>>> {
        let (settings, (plan, Weights { values, unit })) = (&self.0, self.0.plan(bodies)?);
        let inputs = [bodies.positions(), bodies.mass_column(), settings.column(bodies)?];
        if inputs.iter().any(is_tracked) {
            return Err(Error::Unsupported(
                "an Ewald sum has no gradient; `detach` the positions, the masses and the charges"
                    .into(),
            ));
        }
        let field = settings.attraction() * (unit / plan.reach()) / plan.reach();
        let factors = match settings.source {
            Source::Mass => vec![field; values.len()],
            Source::Charge => {
                bodies.check_massive("a force")?;
                let both = values.iter().zip(bodies.host_masses()?);
                both.map(|(charge, mass)| field * (charge * unit / mass)).collect()
            }
        };
        mesh(
            &Job { plan, quantity: Quantity::Energy, weights: values, factors: Some(factors) },
            bodies,
        )
    }

    /// The accelerations, worked out afresh, unless one is not finite.
    #[inline(never)]
    pub(crate) fn accelerations<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
    ) -> Result<Tensor<B, 2>> {
        bodies.finite("acceleration", self.prepare(bodies)?.run(bodies.positions())?)
    }

    /// Half of each body's weight times its sum of the smooth part, without what it gets from itself.
    /// The background's part is here too.
    pub(super) fn shares<B: ThrongBackend>(
        bodies: &Bodies<B>,
        plan: Arc<Plan>,
        quantity: Quantity,
        Weights { values, .. }: &Weights,
    ) -> Result<Vec<f64>> {
        let (own, reach) = (plan.own_share(quantity), plan.reach());
        let background = plan.mean_share(quantity) * values.iter().sum::<f64>();
        let job = Job { plan, quantity, weights: values.clone(), factors: None };
        let sums = read(bodies.finite("energy", mesh(&job, bodies)?.run(bodies.positions())?)?)?;
        let share =
            |(sum, weight): (f64, &f64)| 0.5 * weight * (sum - own * weight - background) / reach;
        Ok(sums.into_iter().zip(values).map(share).collect())
    }
}
