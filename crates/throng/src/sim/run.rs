//! Taking a simulation's steps: in blocks on resident buffers, and one by one on tensors.
//!
//! Health is read once a block. A block that fails is tried again by halves, down to the one step
//! that fails. That step is taken on tensors, which either says what went wrong, or gets past it
//! with fresh scales. Nothing here depends on the types of the law and the integrator.

use std::cell::{Cell, RefCell};
use std::fmt;

use burn::tensor::Tensor;
use throng_math::steps::Buffer;

use super::clock::{Goal, Progress};
use super::forces::terms::ForceTerm;
use super::integrators::scheme::{self, Conditions, Needs, Scheme};
use super::prepared::{AsLaw, PreparedForce, UnderForce};
use super::watch::Watch;
use super::{Bodies, ForceLaw, Integrator};
use crate::{Error, Result, ThrongBackend};

/// About how many pairs the first block takes. Each later one is twice as long, so that the work
/// that a failure wastes is never more than the work that was done.
const FIRST_BLOCK_PAIRS: u64 = 1 << 26;
const LONGEST_BLOCK: u64 = 1 << 16;

/// All that changes in a simulation.
#[derive(Clone, Debug)]
pub(super) struct Run<B: ThrongBackend> {
    pub bodies: Bodies<B>,
    pub progress: Progress,
    /// The integrator, if it is a built-in one.
    pub scheme: Option<Scheme<B>>,
    /// The size of the positions that the force's scales were chosen for.
    pub extent: f64,
    /// The positions that the lists of neighbours were last made from. The order of a sum follows
    /// from them, and so do its last bits.
    pub reference: Option<Tensor<B, 2>>,
    /// Whether the force can be prepared.
    pub is_prepared: bool,
    pub watch: Watch<B>,
    cache: Cache<B>,
    block: u64,
}

/// The prepared force, whose buffers hold the present state. It can always be made again.
struct Cache<B: ThrongBackend>(Option<PreparedForce<B>>);

impl<B: ThrongBackend> Clone for Cache<B> {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl<B: ThrongBackend> fmt::Debug for Cache<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl<B: ThrongBackend> Run<B> {
    /// A run whose scales are for this `extent` and whose lists are made from this `reference`, or
    /// else for the bodies as they are.
    #[inline(never)]
    pub(super) fn new(
        bodies: Bodies<B>,
        force: &dyn ForceLaw<B>,
        scheme: Option<Scheme<B>>,
        (extent, reference): (Option<f64>, Option<Tensor<B, 2>>),
    ) -> Result<Self> {
        let adaptive = scheme.as_ref().is_some_and(|scheme| scheme.rule.needs().adaptive);
        let pairs = (bodies.len() * (bodies.len() / bodies.systems())).max(1) as u64;
        let mut run = Self {
            extent: 0.0,
            reference,
            watch: Watch::new(&bodies, scheme.is_some() && !adaptive)?,
            bodies: if adaptive { bodies.compensated() } else { bodies },
            progress: Progress::default(),
            scheme,
            is_prepared: false,
            cache: Cache(None),
            block: (FIRST_BLOCK_PAIRS / pairs).clamp(1, 64),
        };
        run.rescale(force, extent)?;
        // Settings that cannot be prepared cannot run either, and the first step says why.
        run.cache.0 = match run.prepare(force) {
            Err(error @ Error::Device(_)) => return Err(error),
            prepared => prepared.ok().flatten(),
        };
        run.is_prepared = run.cache.0.is_some();
        Ok(run)
    }

    /// Takes the `extent` given, or else the bodies' own. Where it spans several boxes, the bodies of
    /// a force over lists are compensated from now on.
    fn rescale(&mut self, force: &dyn ForceLaw<B>, extent: Option<f64>) -> Result<()> {
        self.extent = extent.map_or_else(|| self.bodies.extent(), Ok)?;
        if self.bodies.roaming_limit().is_some_and(|limit| self.extent > limit)
            && ForceTerm::of(force).iter().any(ForceTerm::is_listed)
        {
            self.bodies = self.bodies.clone().compensated();
        }
        Ok(())
    }

    /// The force, with the present state in its buffers.
    fn prepare(&self, force: &dyn ForceLaw<B>) -> Result<Option<PreparedForce<B>>> {
        let needs = self.scheme.as_ref().map_or(Needs::default(), |scheme| scheme.rule.needs());
        let mut prepared = PreparedForce::new(force, &self.bodies, self.extent, needs)?;
        if let Some((prepared, Scheme { rule, carried })) =
            prepared.as_mut().zip(self.scheme.as_ref())
        {
            let carried = rule.carried().map(Buffer::own).zip(carried.iter().cloned());
            for (buffer, rows) in self.bodies.buffers().chain(carried) {
                self.bodies.check_rows("what the integrator kept from its last step", &rows)?;
                prepared.resident.load(buffer, rows)?;
            }
        }
        if let Some(prepared) = prepared.as_mut().filter(|prepared| prepared.is_listed) {
            // A user's integrator may have changed the number of bodies.
            let present = self.bodies.positions();
            let kept = self.reference.clone().filter(|kept| kept.dims() == present.dims());
            prepared.resident.load(Buffer::REFERENCE, kept.unwrap_or(present))?;
        }
        Ok(prepared)
    }

    /// Takes the prepared force out of the cache, so that a failure leaves none behind.
    fn take_prepared(&mut self, force: &dyn ForceLaw<B>) -> Result<Option<PreparedForce<B>>> {
        match self.cache.0.take().filter(|prepared| prepared.suits(&self.bodies)) {
            None if self.is_prepared => self.prepare(force),
            cached => Ok(cached),
        }
    }

    /// Goes on until `goal`, and gives whether its time is reached.
    #[inline(never)]
    pub(super) fn advance(
        &mut self,
        force: &dyn ForceLaw<B>,
        integrator: &mut dyn Integrator<B>,
        goal: Goal,
    ) -> Result<bool> {
        let end = self.progress.steps.saturating_add(goal.steps);
        // The step by which a failure is known to have come.
        let mut suspect = None::<u64>;
        while self.progress.steps < end {
            let (now, in_blocks) = (self.progress.steps, self.is_prepared && self.scheme.is_some());
            let longest = suspect
                .filter(|&step| step > now)
                .map_or(self.block, |step| (step - now).div_ceil(2));
            let steps = longest.min(end - now);
            let arrived = match in_blocks.then(|| self.block(force, Goal { steps, ..goal })) {
                Some(Ok(arrived)) => arrived,
                Some(Err(_)) if steps > 1 => {
                    suspect = Some(now + steps);
                    continue;
                }
                Some(Err(Error::NonFiniteBody { .. })) => {
                    let arrived = self.single(force, integrator, Goal { steps, ..goal })?;
                    self.rescale(force, None)?;
                    // Bodies that are too crowded for lists will be so at the next step too.
                    self.block = 1;
                    arrived
                }
                Some(Err(error)) => return Err(error),
                None => self.single(force, integrator, Goal { steps: 1, ..goal })?,
            };
            if arrived {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes a block of steps, or fails and changes nothing.
    fn block(&mut self, force: &dyn ForceLaw<B>, goal: Goal) -> Result<bool> {
        let mut prepared = self.take_prepared(force)?.expect("it could be prepared before");
        let mut rule = self.scheme.as_ref().expect("blocks need a built-in rule").rule.boxed();
        let watch = self.watch.typical_speed(&self.bodies, self.progress.steps)?;
        let conditions = Conditions { watch, ..Conditions::new(&self.bodies, force) };
        let (mut progress, adaptive) = (self.progress, rule.needs().adaptive);
        let (mut stepper, mut arrived) = (UnderForce { prepared: &mut prepared, force }, false);
        while !arrived && progress.steps - self.progress.steps < goal.steps {
            let left =
                if adaptive { 1 } else { goal.steps - (progress.steps - self.progress.steps) };
            let conditions = Conditions { clock: progress.clock, ..conditions };
            arrived = progress.advance(rule.dt(), Goal { steps: left, ..goal }, |dt, steps| {
                rule.advance(&mut stepper, &conditions, dt, steps)
            })?;
        }
        let buffers =
            self.bodies.buffers().map(|(buffer, _)| buffer).chain(rule.carried().map(Buffer::own));
        let mut stored = prepared.resident.store(&buffers.collect::<Vec<_>>())?.into_iter();
        let reference = prepared.reference()?;
        if prepared.check()? {
            self.watch.note_marks(&mut *prepared.resident, self.bodies.dimension())?;
        }
        self.moved(self.bodies.with_buffers(&mut stored), progress);
        self.reference = reference;
        (self.scheme, self.cache.0) =
            (Some(Scheme { rule, carried: stored.collect() }), Some(prepared));
        if goal.steps == self.block {
            self.block = LONGEST_BLOCK.min(2 * self.block);
        }
        Ok(arrived)
    }

    /// Takes one step on tensors, or fails and keeps the bodies.
    fn single(
        &mut self,
        force: &dyn ForceLaw<B>,
        integrator: &mut dyn Integrator<B>,
        goal: Goal,
    ) -> Result<bool> {
        let (mut progress, mut scheme, mut next) = (self.progress, self.scheme.clone(), None);
        let mut prepared = if scheme.is_none() { self.take_prepared(force)? } else { None };
        let law = prepared.as_mut().map(|prepared| AsLaw {
            prepared: RefCell::new(prepared),
            force,
            stale: Cell::new(false),
        });
        let dt = scheme.as_ref().map_or_else(|| integrator.dt(), |scheme| scheme.rule.dt());
        let step = |dt: f64, _| {
            let (bodies, taken) = match (&mut scheme, &law) {
                _ if self.bodies.is_empty() => return Ok(dt),
                (Some(Scheme { rule, carried }), _) => {
                    scheme::step(&mut **rule, carried, &self.bodies, force, dt)?
                }
                (None, Some(law)) => integrator.step(&self.bodies, law, dt)?,
                (None, None) => integrator.step(&self.bodies, force, dt)?,
            };
            if !(taken / dt > 0.0 && taken / dt <= 1.0) {
                return Err(Error::Invalid(format!(
                    "the integrator was asked for a step of {dt}, and took one of {taken}"
                )));
            }
            next.insert(bodies).check_state().map(|()| taken)
        };
        let arrived =
            progress.advance(dt, goal, step).map_err(|error| self.progress.locate(error))?;
        let stale = law.is_some_and(|law| law.stale.get());
        if let Some(prepared) = prepared.as_mut().filter(|_| !stale) {
            self.reference = prepared.reference()?;
        }
        self.moved(next.unwrap_or_else(|| self.bodies.clone()), progress);
        (self.scheme, self.cache.0) = (scheme, prepared.filter(|_| !stale));
        if stale {
            self.rescale(force, None)?;
        }
        Ok(arrived)
    }

    fn moved(&mut self, bodies: Bodies<B>, progress: Progress) {
        (self.bodies, self.progress) = (bodies.with_time(progress.clock.time()), progress);
        self.watch.forget_energies();
    }
}
