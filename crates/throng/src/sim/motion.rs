//! New positions and velocities for the same bodies.

use burn::tensor::Tensor;
use throng_math::steps::{Buffer, Stages};

use super::on_tensors::OnTensors;
use super::{Bodies, Gravity};
use crate::backend::{Stepper, upload};
use crate::pairs::reciprocal;
use crate::{Error, Result, ThrongBackend};

impl<B: ThrongBackend> Bodies<B> {
    /// The same bodies with other `positions` and `velocities`: `[n, d]` each.
    #[inline(never)]
    pub fn moved(&self, positions: Tensor<B, 2>, velocities: Tensor<B, 2>) -> Result<Self> {
        self.check_rows("the tensor of positions", &positions)?;
        self.check_rows("the tensor of velocities", &velocities)?;
        let moved = Self {
            state: [positions, velocities],
            residuals: None,
            attributes: self.attributes.clone(),
            time: self.time,
        };
        Ok(if self.residuals.is_some() { moved.compensated() } else { moved })
    }

    /// The bodies with `velocities * dt` added to their positions, and `dt` to their time.
    pub fn drifted(&self, velocities: Tensor<B, 2>, dt: f64) -> Result<Self> {
        self.check_rows("the tensor of velocities", &velocities)
            .and_then(|()| self.advanced(Stages::drift, velocities, dt))
            .map(|bodies| bodies.with_time(self.time + dt))
    }

    /// The bodies with `accelerations * dt` added to their velocities.
    pub fn kicked(&self, accelerations: Tensor<B, 2>, dt: f64) -> Result<Self> {
        self.check_rows("the tensor of accelerations", &accelerations)
            .and_then(|()| self.advanced(Stages::kick, accelerations, dt))
    }

    /// The bodies after a drift or a kick at this `rate`.
    #[inline(never)]
    fn advanced(
        &self,
        stage: fn(&mut Stages, Buffer, f64),
        rate: Tensor<B, 2>,
        dt: f64,
    ) -> Result<Self> {
        if self.is_empty() {
            return Ok(self.clone());
        }
        let (mut stages, none) = (Stages::new(self.residuals.is_some()), Vec::<Gravity>::new());
        stage(&mut stages, Buffer::own(0), dt);
        let mut tensors = OnTensors::new(self, &none);
        tensors.set(Buffer::own(0), rate);
        tensors.run(&stages, 1).map(|()| tensors.bodies())
    }

    /// The buffers that hold what changes in a run, and what they hold now.
    pub(super) fn buffers(&self) -> impl Iterator<Item = (Buffer, Tensor<B, 2>)> + use<B> {
        let buffers = [Buffer::POSITIONS, Buffer::VELOCITIES].into_iter().chain(Buffer::RESIDUALS);
        buffers
            .zip(self.state.clone().into_iter().chain(self.residuals.clone().into_iter().flatten()))
    }

    /// The same bodies with the next of `tensors` in each of their [`buffers`](Self::buffers).
    pub(super) fn with_buffers(&self, tensors: &mut impl Iterator<Item = Tensor<B, 2>>) -> Self {
        let mut pair =
            || [(); 2].map(|()| tensors.next().expect("there is a tensor for each buffer"));
        Self {
            state: pair(),
            residuals: self.residuals.is_some().then(pair),
            attributes: self.attributes.clone(),
            time: self.time,
        }
    }

    /// The same bodies in another `state` and at another `time`, as a force sees them.
    pub(super) fn at(
        &self,
        state: [Tensor<B, 2>; 2],
        residuals: Option<[Tensor<B, 2>; 2]>,
        time: f64,
    ) -> Self {
        Self { state, residuals, attributes: self.attributes.clone(), time }
    }

    /// The time that a force sees. It is 0 for new bodies, and a simulation keeps it at its own.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The same bodies at another time. An integrator needs this for a state within a step that it
    /// does not reach by [`drifted`](Self::drifted).
    #[must_use]
    pub fn with_time(self, time: f64) -> Self {
        Self { time, ..self }
    }

    /// Keeps what rounding takes from each drift and kick, and gives it back in the next. Changes far
    /// below the last digit of a position then add up, and round-off grows far more slowly.
    #[must_use]
    #[inline(never)]
    pub fn compensated(self) -> Self {
        let zeros = |part: Tensor<B, 2>| if self.is_empty() { part } else { part.zeros_like() };
        Self {
            residuals: Some(
                self.residuals.clone().unwrap_or_else(|| self.state.clone().map(zeros)),
            ),
            ..self
        }
    }

    /// What rounding has taken from the positions and from the velocities, and is still owed to them:
    /// `[n, d]` each. Only [compensated](Self::compensated) bodies have it.
    pub fn residuals(&self) -> Option<[Tensor<B, 2>; 2]> {
        self.residuals.clone()
    }

    /// Compensated bodies with these [`residuals`](Self::residuals): `[n, d]` each. It is for putting
    /// together bodies that were moved in parts, since [`moved`](Self::moved) sets them to 0.
    pub fn with_residuals(self, residuals: [Tensor<B, 2>; 2]) -> Result<Self> {
        residuals.iter().try_for_each(|part| self.check_rows("a tensor of residuals", part))?;
        Ok(Self { residuals: Some(residuals), ..self })
    }

    /// The bodies with one `position` and one `velocity` added to those of each.
    #[inline(never)]
    pub fn shifted(&self, position: &[f64], velocity: &[f64]) -> Result<Self> {
        let (d, on) = (self.dimension(), self.placement());
        if [position.len(), velocity.len()] != [d; 2] {
            return Err(Error::Shape(format!(
                "the shifts are {position:?} and {velocity:?}, but the dimension is {d}"
            )));
        }
        if self.is_empty() {
            return Ok(self.clone());
        }
        let [position, velocity] =
            [position, velocity].map(|shift| upload(shift.to_vec(), [1, d], &on));
        let shifted = self.moved(self.positions() + position, self.velocities() + velocity)?;
        shifted.check_state().map(|()| shifted)
    }

    /// The bodies as seen from their centre of mass, which is then at rest at the origin. Each
    /// system of an ensemble is moved to its own.
    #[inline(never)]
    pub fn centred(&self) -> Result<Self> {
        if self.is_empty() {
            return Ok(self.clone());
        }
        let (systems, d) = (self.systems(), self.dimension());
        let masses = self.mass_column().reshape([systems, self.len() / systems, 1]);
        let shares = masses.clone() * reciprocal(masses.sum_dim(1));
        let [positions, velocities] = self.state.clone().map(|part| {
            let part = part.reshape([systems, self.len() / systems, d]);
            (part.clone() - (part * shares.clone()).sum_dim(1)).reshape([self.len(), d])
        });
        let centred = self.moved(positions, velocities)?;
        match centred.check_state() {
            Err(Error::NonFiniteBody { .. }) => Err(Error::Invalid(
                "the bodies have no centre of mass, because their total mass is 0 or overflows"
                    .into(),
            )),
            checked => checked.map(|()| centred),
        }
    }
}
