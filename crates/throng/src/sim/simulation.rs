//! Bodies, a force law and an integrator, with a clock and a watch on their health.

use std::path::Path;

use burn::tensor::Tensor;

use super::clock::Goal;
use super::events::Conductor;
use super::forces::terms::{ForceTerm, check_smooth};
use super::integrators::scheme;
use super::run::Run;
use super::{Bodies, Checkpoint, Event, Events, ForceLaw, Integrator, Warning};
use crate::{Error, ExecutionPath, Result, ThrongBackend};

/// A simulation in progress.
///
/// The force is prepared once, and [`run`](Self::run) takes many steps at a time where they are
/// computed, so it is much faster than a loop over [`step`](Self::step), with the same bits.
///
/// If a step fails or turns non-finite, the error says which body and when, and the simulation keeps
/// the state from before that step. Under `Autodiff`, gradients flow through the steps.
///
/// ```
/// use throng::prelude::*;
///
/// let bodies = Bodies::<Cpu>::figure_eight(&Default::default())?;
/// let mut sim = Simulation::new(bodies, Gravity::new(), Leapfrog::new(0.1))?;
/// sim.run_until(0.25)?; // Two whole steps and a short one.
/// assert_eq!((sim.steps(), sim.time()), (3, 0.25));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Simulation<B: ThrongBackend, F, I> {
    run: Run<B>,
    conductor: Conductor<B>,
    force: F,
    integrator: I,
}

/// The state of a simulation at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame<B: ThrongBackend> {
    /// The steps taken.
    pub step: u64,
    /// The time.
    pub time: f64,
    /// The bodies, still on the device.
    pub bodies: Bodies<B>,
}

impl<B: ThrongBackend, F: ForceLaw<B>, I: Integrator<B>> Simulation<B, F, I> {
    /// A simulation at time 0.
    pub fn new(bodies: Bodies<B>, force: F, integrator: I) -> Result<Self> {
        // A run that was saved is not refused: it may never meet a jump.
        if integrator.built_in_scheme().is_some_and(|scheme| scheme.rule.needs().adaptive) {
            check_smooth(&force)?;
        }
        Self::from_parts(bodies.with_time(0.0), force, integrator, (None, None))
    }

    fn from_parts(
        bodies: Bodies<B>,
        force: F,
        integrator: I,
        saved: (Option<f64>, Option<Tensor<B, 2>>),
    ) -> Result<Self> {
        let dt = integrator.dt();
        let usable = if bodies.precision() == crate::Precision::F32 {
            (dt as f32).is_normal()
        } else {
            dt.is_normal()
        };
        if !usable {
            return Err(Error::Invalid(format!(
                "the time step is {dt}, but must be finite and not 0 in {}",
                bodies.precision()
            )));
        }
        Ok(Self {
            run: Run::new(bodies, &force, integrator.built_in_scheme(), saved, None)?,
            conductor: Conductor::new(),
            force,
            integrator,
        })
    }

    /// Looks for these `events` from now on. Checkpoints keep them.
    ///
    /// A single system stops at the very time of its event, and takes no more steps until it is
    /// [edited](Self::edit). In an ensemble a system stops at the end of that step, or before a step
    /// that turns it non-finite; the others go on, and it costs no more time.
    pub fn with_events(mut self, events: Events) -> Result<Self> {
        self.conductor.set(events, &mut self.run, &self.force).map(|()| self)
    }

    /// Goes on from a checkpoint, on any backend. On the backend and machine that made it, the
    /// run continues bit for bit. `force` and `integrator` must have the settings that were saved.
    pub fn resume(
        checkpoint: &Checkpoint,
        force: F,
        mut integrator: I,
        device: &B::Device,
    ) -> Result<Self> {
        checkpoint.force.check("force law", &force.record()?)?;
        checkpoint.integrator.check("integrator", &integrator.record()?)?;
        let bodies = checkpoint.bodies(device)?;
        integrator.restore(&checkpoint.integrator, &bodies)?;
        let saved = (checkpoint.extent(), checkpoint.reference(&bodies));
        let mut simulation = Self::from_parts(bodies, force, integrator, saved)?;
        simulation.conductor = checkpoint.restore(&mut simulation.run, &simulation.force)?;
        Ok(simulation)
    }

    /// Everything that is needed to go on from here, on the host.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let integrator = match &self.run.scheme {
            Some(built_in) => scheme::record(&*built_in.rule, &built_in.carried),
            None => self.integrator.record(),
        };
        Checkpoint::new(&self.run, &self.conductor, self.force.record()?, integrator?)
    }

    /// Adds, removes or changes bodies, and keeps the clock. If it fails, nothing changes.
    ///
    /// Bodies keep their [`ids`](Bodies::ids) through the methods of `Bodies`. A stopped single system can go
    /// on afterwards, so `edit(Ok)` passes over a stop.
    ///
    /// ```
    /// use throng::prelude::*;
    ///
    /// let planets = Bodies::<Cpu>::solar_system((&Default::default(), Precision::F64))?;
    /// let mut sim = Simulation::new(planets, Gravity::new(), Leapfrog::new(1e-3))?;
    /// sim.run(10)?;
    /// sim.edit(|planets| planets.without(&[1, 2, 4]))?;
    /// assert_eq!((sim.steps(), sim.bodies().ids()), (10, vec![0, 3, 5, 6, 7, 8]));
    /// # Ok::<(), throng::Error>(())
    /// ```
    pub fn edit(&mut self, change: impl FnOnce(Bodies<B>) -> Result<Bodies<B>>) -> Result<()> {
        self.conductor.edited(change(self.bodies().identified())?, &mut self.run, &self.force)?;
        self.integrator.reset();
        Ok(())
    }

    /// Takes one step.
    pub fn step(&mut self) -> Result<()> {
        self.run(1)
    }

    /// Takes this many steps, or fewer if an event stops it.
    pub fn run(&mut self, steps: u64) -> Result<()> {
        self.conductor
            .advance(&mut self.run, &self.force, &mut self.integrator, Goal { steps, time: None })
            .map(drop)
    }

    /// Takes one step towards `time`, shortened if a whole one would pass it. Gives whether it is there.
    pub fn step_towards(&mut self, time: f64) -> Result<bool> {
        self.run_towards(time, 1)
    }

    /// Takes up to `steps` steps towards `time`, and gives whether it is there or [has stopped](Self::is_stopped). Between
    /// such calls a program can show its progress, or stop.
    pub fn run_towards(&mut self, time: f64, steps: u64) -> Result<bool> {
        self.conductor.advance(
            &mut self.run,
            &self.force,
            &mut self.integrator,
            Goal { steps, time: Some(time) },
        )
    }

    /// Runs until exactly `time`, unless an event stops it.
    pub fn run_until(&mut self, time: f64) -> Result<()> {
        self.run_towards(time, u64::MAX).map(drop)
    }

    /// The present state, and then the state after each further `every` steps, without end.
    /// An error is the last item, and so is the state in which an event has stopped the run.
    pub fn frames(&mut self, every: u64) -> Frames<'_, B, F, I> {
        Frames { simulation: Some(self), every, started: false }
    }

    /// How steps are taken: in blocks that stay on the device, or else, on the generic path, one by
    /// one as tensor operations.
    ///
    /// Blocks need a built-in integrator, and a force that is not wholly your own [`ForceLaw`].
    pub fn path(&self) -> ExecutionPath {
        if self.run.is_prepared && self.run.scheme.is_some() {
            B::PATH
        } else {
            ExecutionPath::Generic
        }
    }

    /// How each law of a sum is computed, in order: as a fused sum or formula that was prepared once, or else,
    /// on the generic path, afresh for every step through its own [`ForceLaw::accelerations`].
    pub fn force_paths(&self) -> Vec<ExecutionPath> {
        let path = |term: &ForceTerm<'_, B>| match self.run.is_prepared
            && (term.is_fixed() || term.formula().is_some())
        {
            true => B::PATH,
            false => ExecutionPath::Generic,
        };
        ForceTerm::of(&self.force).iter().map(path).collect()
    }

    /// Reasons to doubt the run so far. A healthy run has none. Asking costs about as much as
    /// [`energy`](Self::energy), and the first time twice that.
    pub fn warnings(&self) -> Result<Vec<Warning>> {
        self.run.warnings(&self.force, &|system| {
            self.bodies().systems() > 1 && self.stop_of(system).is_some()
        })
    }

    /// All events so far, in order.
    pub fn events(&self) -> &[Event] {
        &self.conductor.history.events
    }

    /// Replaces `path`, atomically, by the events so far as CSV, with the columns `time,kind,body,other`
    /// and, for an ensemble, `system`.
    pub fn write_events(&self, path: impl AsRef<Path>) -> Result<()> {
        self.conductor.write(path.as_ref(), self.bodies())
    }

    /// The event that has stopped this `system`, which is 0 outside an ensemble.
    pub fn stop_of(&self, system: usize) -> Option<Event> {
        self.conductor.history.stops.get(&system).map(|&(event, _)| self.events()[event])
    }

    /// Whether events have stopped every system.
    pub fn is_stopped(&self) -> bool {
        self.conductor.is_stopped(&self.run)
    }

    /// The time of each system's state, which is the present one unless it has stopped.
    pub fn system_times(&self) -> Vec<f64> {
        let time = |system| {
            self.conductor.history.stops.get(&system).map_or(self.time(), |&(_, time)| time)
        };
        (0..self.bodies().systems()).map(time).collect()
    }

    /// The present state.
    pub fn bodies(&self) -> &Bodies<B> {
        &self.run.bodies
    }

    /// The present state, with its step and time.
    pub fn frame(&self) -> Frame<B> {
        Frame { step: self.steps(), time: self.time(), bodies: self.bodies().clone() }
    }

    /// The force law.
    pub fn force(&self) -> &F {
        &self.force
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.run.progress.steps
    }

    /// The present time.
    pub fn time(&self) -> f64 {
        self.run.progress.clock.time()
    }

    /// The kinetic and the potential energy together.
    pub fn energy(&self) -> Result<f64> {
        Ok(self.system_energies()?.iter().sum())
    }

    /// The energy of each system of an ensemble.
    pub fn system_energies(&self) -> Result<Vec<f64>> {
        Ok(self
            .run
            .watch
            .energies(self.bodies(), &self.force)?
            .iter()
            .map(|[energy, _]| *energy)
            .collect())
    }
}

/// The iterator of [`Simulation::frames`].
#[derive(Debug)]
#[must_use = "the simulation only runs as frames are taken"]
pub struct Frames<'a, B: ThrongBackend, F, I> {
    simulation: Option<&'a mut Simulation<B, F, I>>,
    every: u64,
    started: bool,
}

impl<B: ThrongBackend, F: ForceLaw<B>, I: Integrator<B>> Iterator for Frames<'_, B, F, I> {
    type Item = Result<Frame<B>>;

    fn next(&mut self) -> Option<Self::Item> {
        let simulation = self.simulation.take()?;
        if self.every == 0 {
            return Some(Err(Error::Invalid("frames must be at least 1 step apart".into())));
        }
        if let Err(error) = simulation.run(if self.started { self.every } else { 0 }) {
            return Some(Err(error));
        }
        let frame = simulation.frame();
        (self.simulation, self.started) =
            (Some(simulation).filter(|simulation| !simulation.is_stopped()), true);
        Some(Ok(frame))
    }
}
