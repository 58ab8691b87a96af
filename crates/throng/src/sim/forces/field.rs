//! Forces from outside, as tensor operations.

use std::fmt;
use std::sync::Arc;

use burn::tensor::Tensor;

use super::{Bodies, ForceLaw, ForceTerm, Record};
use crate::backend::{read, refit};
use crate::{Error, Result, ThrongBackend};

type Law<B> = Arc<dyn Fn(Tensor<B, 2>, Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync>;
type Depth<B> = Arc<dyn Fn(Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync>;

/// An acceleration that each body feels on its own, such as a trap, drag or a magnetic field.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Field;
///
/// let trap = Field::new(|x| -x).with_potential(|x| (x.clone() * x).sum_dim(1) * 0.5);
/// let drag = Field::from_state(|_, v| v * -0.1);
/// let bodies = Bodies::<Cpu>::plummer(50, Key::new(7), &Default::default())?;
/// let mut sim = Simulation::new(bodies, (Gravity::new().with_softening(0.1), (trap, drag)), Leapfrog::new(0.01))?;
/// let before = sim.energy()?;
/// sim.run(100)?;
/// assert!(sim.energy()? < before);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Field<B: ThrongBackend> {
    law: Law<B>,
    potential: Option<Depth<B>>,
    uses_velocities: bool,
}

impl<B: ThrongBackend> fmt::Debug for Field<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Field")
            .field("uses_velocities", &self.uses_velocities)
            .finish_non_exhaustive()
    }
}

impl<B: ThrongBackend> Field<B> {
    /// The accelerations `[n, d]` as a function of the positions.
    pub fn new(law: impl Fn(Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync + 'static) -> Self {
        Self {
            law: Arc::new(move |positions, _| law(positions)),
            potential: None,
            uses_velocities: false,
        }
    }

    /// The accelerations as a function of the positions and the velocities. To keep their order,
    /// the rules that kick and drift then evaluate the whole force four times in each kick.
    pub fn from_state(
        law: impl Fn(Tensor<B, 2>, Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync + 'static,
    ) -> Self {
        Self { law: Arc::new(law), potential: None, uses_velocities: true }
    }

    /// Gives the potential energy per unit of mass, `[n, 1]`, as a function of the positions.
    /// Without it, the field adds nothing to the energy.
    pub fn with_potential(
        self,
        potential: impl Fn(Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync + 'static,
    ) -> Self {
        Self { potential: Some(Arc::new(potential)), ..self }
    }

    /// The accelerations of at least one body, whether they are finite or not.
    pub(crate) fn unchecked(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        let accelerations = (self.law)(bodies.positions(), bodies.velocities());
        bodies
            .check_rows("the field's tensor of accelerations", &accelerations)
            .map(|()| accelerations)
    }

    /// Whether the energy should stay the same under this field.
    pub(crate) fn is_conservative(&self) -> bool {
        self.potential.is_some() && !self.uses_velocities
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Field<B> {
    #[inline(never)]
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        if bodies.is_empty() {
            return Ok(refit(bodies.positions(), [0, bodies.dimension()]));
        }
        bodies.finite("acceleration", self.unchecked(bodies)?)
    }

    #[inline(never)]
    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        let Some(potential) = self.potential.as_ref().filter(|_| !bodies.is_empty()) else {
            return Ok(vec![0.0; bodies.len()]);
        };
        let depths = potential(bodies.positions());
        if depths.dims() != [bodies.len(), 1] {
            return Err(Error::Shape(format!(
                "the field's potential is {:?}, but must be [{}, 1]",
                depths.dims(),
                bodies.len()
            )));
        }
        let depths = read(bodies.finite("energy", depths)?)?;
        Ok(depths
            .into_iter()
            .zip(read(bodies.masses())?)
            .map(|(depth, mass)| mass * depth)
            .collect())
    }

    fn uses_velocities(&self) -> bool {
        self.uses_velocities
    }

    fn record(&self) -> Result<Record> {
        Ok(Record::new("field"))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Field(self)])
    }
}
