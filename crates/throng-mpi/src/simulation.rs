//! A simulation whose bodies are shared among the ranks.

use std::hash::{DefaultHasher, Hash, Hasher};

use throng::burn::tensor::Tensor;
use throng::sim::{
    Bodies, Checkpoint, ForceLaw, Frame, Integrator, Leapfrog, PairLaw, Rk4, Simulation,
    SymplecticEuler, Yoshida4,
};
use throng::{Error, Result, ThrongBackend};

use crate::World;
use crate::ring::{Ring, rows};
use crate::world::{like, read};

/// An integrator that moves a share of the bodies as it would move them among all: its step is
/// fixed, and it keeps no state for each body and draws no noise.
///
/// A thermostat would see the kinetic energy of one share only, so it is refused:
///
/// ```compile_fail,E0277
/// fn spread(_: impl throng_mpi::LocalIntegrator) {}
/// spread(throng::sim::NoseHoover::new(0.005, 1.0));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot move bodies that are shared among MPI ranks",
    note = "over ranks, use `SymplecticEuler`, `Leapfrog`, `Yoshida4` or `Rk4`: each rank would choose its own adaptive step, draw the same noise, take its own first body for the star, or give a thermostat the temperature of its own share"
)]
pub trait LocalIntegrator {}

impl LocalIntegrator for SymplecticEuler {}
impl LocalIntegrator for Leapfrog {}
impl LocalIntegrator for Yoshida4 {}
impl LocalIntegrator for Rk4 {}

/// A [`Simulation`] in which each rank moves a share of the bodies, and the shares pass round a ring
/// for their forces. Every method but `steps` and `time` must be called by all ranks.
#[derive(Debug)]
pub struct RingSimulation<'a, B: ThrongBackend, F, I> {
    world: &'a World,
    /// All bodies as they were at the start.
    all: Bodies<B>,
    own: Simulation<B, Ring<'a, B, F>, I>,
}

impl<'a, B: ThrongBackend, F: PairLaw<B>, I: Integrator<B> + LocalIntegrator>
    RingSimulation<'a, B, F, I>
{
    /// A simulation at time 0. Every rank passes the same `bodies`, and takes its share of them.
    pub fn new(world: &'a World, bodies: &Bodies<B>, force: F, integrator: I) -> Result<Self> {
        let own = Simulation::new(
            Self::share(world, bodies)?,
            Ring::new(world, bodies, force)?,
            integrator,
        )?;
        Ok(Self { world, all: bodies.clone(), own })
    }

    /// Goes on from a checkpoint that one process, or any number of ranks, made.
    pub fn resume(
        world: &'a World,
        checkpoint: &Checkpoint,
        force: F,
        integrator: I,
        device: &B::Device,
    ) -> Result<Self> {
        let all = checkpoint.bodies(device)?;
        let share = checkpoint.clone().with_bodies(&Self::share(world, &all)?)?;
        let own = Simulation::resume(&share, Ring::new(world, &all, force)?, integrator, device)?;
        Ok(Self { world, all, own })
    }

    /// This rank's share, after a check that the ranks agree on what there is to share.
    fn share(world: &World, all: &Bodies<B>) -> Result<Bodies<B>> {
        let mut digest = DefaultHasher::new();
        // In f32, because two machines' mathematical libraries may round a preset differently.
        let own = all.charges().into_iter().chain(all.softenings()).map(read);
        for numbers in all.to_vecs()?.into_iter().map(Ok).chain(own) {
            numbers?.into_iter().for_each(|x| digest.write_u32((x as f32).to_bits()));
        }
        (
            all.species(),
            all.box_sides()
                .map(|sides| sides.iter().map(|&side| (side as f32).to_bits()).collect::<Vec<_>>()),
        )
            .hash(&mut digest);
        let digests = world.join(&[(digest.finish() >> 11) as f64])?;
        if let Some(rank) = digests.iter().position(|&digest| digest != digests[0]) {
            return Err(Error::Invalid(format!(
                "every rank must pass the same bodies, but those of ranks 0 and {rank} differ"
            )));
        }
        all.slice(rows(world, all.len(), world.rank()))
    }

    /// Says what an error's bodies are counted from.
    fn locate(&self, mut error: Error) -> Error {
        if let (Error::NonFiniteBody { message, .. }, 2..) = (&mut error, self.world.ranks()) {
            let first = rows(self.world, self.all.len(), self.world.rank()).start;
            *message += &format!(
                " (bodies are counted within a share; this rank's starts at body {first})"
            );
        }
        error
    }

    /// Takes this many steps.
    pub fn run(&mut self, steps: u64) -> Result<()> {
        self.own.run(steps).map_err(|error| self.locate(error))
    }

    /// Runs until exactly `time`.
    pub fn run_until(&mut self, time: f64) -> Result<()> {
        self.own.run_until(time).map_err(|error| self.locate(error))
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.own.steps()
    }

    /// The present time.
    pub fn time(&self) -> f64 {
        self.own.time()
    }

    /// The energy of all bodies.
    pub fn energy(&self) -> Result<f64> {
        Ok(self.world.join(&[self.own.energy().map_err(|error| self.locate(error))?])?.iter().sum())
    }

    /// The [pressure](Bodies::pressure) of all bodies. Each rank gathers them, and takes the whole virial.
    pub fn pressure(&self) -> Result<f64> {
        self.bodies()?.pressure(&self.own.force().law)
    }

    /// The present accelerations of all bodies: `[n, d]`.
    pub fn accelerations(&self) -> Result<Tensor<B, 2>> {
        self.joined(
            self.own
                .force()
                .accelerations(self.own.bodies())
                .map_err(|error| self.locate(error))?,
        )
    }

    /// The present state of all bodies.
    pub fn bodies(&self) -> Result<Bodies<B>> {
        let own = self.own.bodies();
        let all = self.all.moved(self.joined(own.positions())?, self.joined(own.velocities())?)?;
        let all = all.with_time(self.time());
        match own.residuals() {
            Some([positions, velocities]) => {
                all.with_residuals([self.joined(positions)?, self.joined(velocities)?])
            }
            None => Ok(all),
        }
    }

    /// The present state of all bodies, with its step and time, for a trajectory or a picture.
    pub fn frame(&self) -> Result<Frame<B>> {
        let mut frame = self.own.frame();
        frame.bodies = self.bodies()?;
        Ok(frame)
    }

    /// The checkpoint that one process would have made. Let one rank write it.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.own.checkpoint()?.with_bodies(&self.bodies()?)
    }

    fn joined(&self, own: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        Ok(like(&self.world.join(&read(own)?)?, &self.all.positions()))
    }
}
