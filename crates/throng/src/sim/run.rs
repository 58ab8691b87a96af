//! Taking a simulation's steps: in blocks on resident buffers, and one by one on tensors.
//!
//! Health is read once a block. A block that fails is tried again by halves, down to the one step
//! that fails. That step is taken on tensors, which either says what went wrong, or gets past it
//! with fresh scales. Nothing here depends on the types of the law and the integrator.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt;

use burn::tensor::Tensor;
use throng_math::steps::{Buffer, Entry, Stages};

use super::clock::{Goal, Progress};
use super::forces::terms::ForceTerm;
use super::integrators::scheme::{self, Conditions, Needs, Scheme};
use super::prepared::{AsLaw, PreparedForce, UnderForce};
use super::watch::Watch;
use super::{Bodies, ForceLaw, Integrator, hierarchy};
use crate::backend::Stepper;
use crate::{Error, Result, ThrongBackend};

/// About how many pairs the first block takes. Each later one is twice as long, so that the work
/// that a failure wastes is never more than the work that was done.
const FIRST_BLOCK_PAIRS: u64 = 1 << 26;
const LONGEST_BLOCK: u64 = 1 << 16;

/// What a lookout on the device looks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sight {
    pub collides: bool,
    /// The distances of an approach and of an escape.
    pub distances: [f64; 2],
}

/// For each system, the steps from and up to which it may have had an event. It had none if they are not in order.
pub(super) type Windows = Vec<[u64; 2]>;

/// How steps are to be taken.
#[derive(Default)]
pub(super) struct Manner<'a> {
    /// Whether a rule with a state of its own may leave only a rough copy in the bodies.
    pub is_rough: bool,
    /// Where to note what the lookout sees, if it is to look.
    pub windows: Option<&'a mut Windows>,
}

fn widen(window: &mut [u64; 2], [from, to]: [u64; 2]) {
    *window = [window[0].min(from), window[1].max(to)];
}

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
    /// What the prepared force can look out for.
    pub sight: Option<Sight>,
    /// Each system's next step and its longest, once they have taken steps of their own.
    pub paces: Vec<[f64; 2]>,
    /// Whether the prepared force can run a lookout.
    spans_systems: bool,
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
        sight: Option<Sight>,
    ) -> Result<Self> {
        if scheme.as_ref().is_some_and(|scheme| scheme.rule.needs().orbits) {
            hierarchy::known(force.gravitational_constant())?;
            bodies.orbiting_masses()?;
        }
        let adaptive = scheme.as_ref().is_some_and(|scheme| scheme.rule.needs().adaptive);
        // Only gravity lets a body have no mass, and then it is no source.
        let massive = bodies.attributes.split.as_ref().map(|split| split.massive.rows.len());
        let pairs =
            (bodies.len() * massive.unwrap_or(bodies.len() / bodies.systems())).max(1) as u64;
        let mut run = Self {
            extent: 0.0,
            reference,
            watch: Watch::new(&bodies, scheme.is_some() && !adaptive)?,
            bodies: if adaptive { bodies.compensated() } else { bodies },
            progress: Progress::default(),
            scheme,
            is_prepared: false,
            sight,
            paces: Vec::new(),
            spans_systems: false,
            cache: Cache(None),
            block: (FIRST_BLOCK_PAIRS / pairs).clamp(1, if adaptive { 64 } else { 1024 }),
        };
        run.rescale(force, extent)?;
        // Settings that cannot be prepared cannot run either, and the first step says why.
        run.cache.0 = match run.prepare(force) {
            Err(error @ Error::Device(_)) => return Err(error),
            prepared => prepared.ok().flatten(),
        };
        run.is_prepared = run.cache.0.is_some();
        run.spans_systems =
            run.cache.0.as_ref().is_some_and(|prepared| prepared.resident.spans_systems());
        Ok(run)
    }

    /// A run of other `bodies` that goes on from this one's time. Its energy is watched afresh.
    pub(super) fn restarted(
        &self,
        bodies: Bodies<B>,
        force: &dyn ForceLaw<B>,
        sight: Option<Sight>,
    ) -> Result<Self> {
        let scheme = self.scheme.clone().map(|Scheme { mut rule, .. }| {
            rule.restart();
            Scheme { rule, carried: Vec::new() }
        });
        let mut run = Self::new(
            bodies.with_time(self.progress.clock.time()),
            force,
            scheme,
            (None, None),
            sight,
        )?;
        let marked = self.watch.unresolved.iter().filter(|&&row| row < self.bodies.len());
        let marked: BTreeSet<_> = marked.map(|&row| self.bodies.id(row)).collect();
        run.watch.unresolved =
            (0..run.bodies.len()).filter(|&row| marked.contains(&run.bodies.id(row))).collect();
        run.progress = self.progress;
        Ok(run)
    }

    /// Whether blocks of steps can fill in [`Windows`].
    pub(super) fn can_look_out(&self) -> bool {
        // A lookout squares distances as they are.
        self.sight.is_some()
            && self.spans_systems
            && self.needs().looks_out
            && (1e-12..1e15).contains(&self.extent)
    }

    pub(super) fn needs(&self) -> Needs {
        self.scheme.as_ref().map_or(Needs::default(), |scheme| scheme.rule.needs())
    }

    /// Says that the prepared force no longer holds the present state.
    pub(super) fn forget_buffers(&mut self) {
        self.cache.0 = None;
    }

    /// Keeps a prepared force that holds the present state.
    pub(super) fn keep(&mut self, prepared: PreparedForce<B>) {
        self.cache.0 = Some(prepared);
    }

    /// Takes the `extent` given, or else the bodies' own. Where it spans several boxes, the bodies of
    /// a force over lists are compensated from now on.
    pub(super) fn rescale(&mut self, force: &dyn ForceLaw<B>, extent: Option<f64>) -> Result<()> {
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
        let mut prepared =
            PreparedForce::new(force, &self.bodies, self.extent, (self.needs(), self.sight))?;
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
    pub(super) fn take_prepared(
        &mut self,
        force: &dyn ForceLaw<B>,
    ) -> Result<Option<PreparedForce<B>>> {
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
        let arrived = self.proceed(force, integrator, goal, Manner::default());
        let shown = self.show(force, false);
        arrived.and_then(|arrived| shown.map(|()| arrived))
    }

    /// Makes the bodies an exact copy of any state that the rule has of its own, or else a rough one.
    pub(super) fn show(&mut self, force: &dyn ForceLaw<B>, is_rough: bool) -> Result<()> {
        let differs = |Scheme { rule, carried }: &Scheme<B>| {
            rule.needs().orbits && !carried.is_empty() && rule.is_behind() != is_rough
        };
        if !(self.is_prepared && self.scheme.as_ref().is_some_and(differs)) {
            return Ok(());
        }
        let show = |run: &mut Self| {
            run.block(
                force,
                Goal { steps: 0, time: None },
                Manner { is_rough, windows: None },
                true,
            )
        };
        // The way there may be just beyond the reach of the scales.
        show(self).or_else(|_| self.rescale(force, None).and_then(|()| show(self))).map(drop)
    }

    /// The same as [`advance`](Self::advance) in any `manner`, but a failure may leave the bodies rough.
    #[inline(never)]
    pub(super) fn proceed(
        &mut self,
        force: &dyn ForceLaw<B>,
        integrator: &mut dyn Integrator<B>,
        goal: Goal,
        mut manner: Manner<'_>,
    ) -> Result<bool> {
        let limits = self.own_steps(force);
        let end = self.progress.steps.saturating_add(goal.steps);
        // The step by which a failure is known to have come.
        let mut suspect = None::<u64>;
        while self.progress.steps < end {
            if let Some(limits) = limits {
                match self.meet(force, limits, goal.time, None)? {
                    (true, _) => return Ok(true),
                    (false, _) => continue,
                }
            }
            let (now, in_blocks) = (self.progress.steps, self.is_prepared && self.scheme.is_some());
            let longest = suspect
                .filter(|&step| step > now)
                .map_or(self.block, |step| (step - now).div_ceil(2));
            let steps = longest.min(end - now);
            let part = Manner { is_rough: manner.is_rough, windows: manner.windows.as_deref_mut() };
            let arrived = match in_blocks
                .then(|| self.block(force, Goal { steps, ..goal }, part, now + steps == end))
            {
                Some(Ok(arrived)) => arrived,
                Some(Err(_)) if steps > 1 => {
                    suspect = Some(now + steps);
                    continue;
                }
                Some(Err(Error::NonFiniteBody { .. })) => {
                    let arrived = self.single(force, integrator, Goal { steps, ..goal })?;
                    manner
                        .windows
                        .iter_mut()
                        .flat_map(|all| all.iter_mut())
                        .for_each(|window| widen(window, [now, now + 1]));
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

    /// Takes a block of steps, or fails and changes nothing. Unless it `is_last` or arrives, the bodies may be rough.
    fn block(
        &mut self,
        force: &dyn ForceLaw<B>,
        goal: Goal,
        manner: Manner<'_>,
        is_last: bool,
    ) -> Result<bool> {
        let mut prepared = self.take_prepared(force)?.expect("it could be prepared before");
        let mut rule = self.scheme.as_ref().expect("blocks need a built-in rule").rule.boxed();
        let watch = self.watch.typical_speed(&self.bodies, self.progress.steps)?;
        let lookout = self.sight.filter(|_| manner.windows.is_some()).map(|sight| sight.distances);
        let conditions = Conditions { watch, lookout, ..Conditions::new(&self.bodies, force) };
        let counts =
            [Entry::SinceFirst, Entry::SinceLast].map(|entry| rule.needs().table().of(entry));
        let (mut progress, adaptive) = (self.progress, rule.needs().adaptive);
        let (mut stepper, mut arrived) = (UnderForce { prepared: &mut prepared, force }, false);
        if lookout.is_some() {
            let mut first_look = Stages::default();
            counts.into_iter().for_each(|count| first_look.sum(count, None, []));
            conditions.look_out(&mut first_look, rule.needs(), rule.dt());
            stepper.run(&first_look, 1)?;
        }
        while !arrived && progress.steps - self.progress.steps < goal.steps {
            let left =
                if adaptive { 1 } else { goal.steps - (progress.steps - self.progress.steps) };
            let conditions = Conditions { clock: progress.clock, ..conditions };
            arrived = progress.advance(rule.dt(), Goal { steps: left, ..goal }, |dt, steps| {
                rule.advance(&mut stepper, &conditions, dt, steps)
            })?;
        }
        let is_rough = manner.is_rough || !(is_last || arrived);
        rule.show(&mut stepper, &Conditions { clock: progress.clock, ..conditions }, is_rough)?;
        let buffers =
            self.bodies.buffers().map(|(buffer, _)| buffer).chain(rule.carried().map(Buffer::own));
        let mut stored = prepared.resident.store(&buffers.collect::<Vec<_>>())?.into_iter();
        let reference = prepared.reference()?;
        if prepared.check()? {
            if watch.is_some() && goal.steps > 0 {
                self.watch.note_marks(&mut *prepared.resident, self.bodies.dimension())?;
            }
            if let Some(windows) = manner.windows {
                let mut since = Vec::new();
                prepared.resident.read(counts[0], 2, &mut since)?;
                let (firsts, lasts) = since.split_at(since.len() / 2);
                let (d, each, end) = (
                    self.bodies.dimension(),
                    self.bodies.len() / self.bodies.systems(),
                    progress.steps,
                );
                for (body, (&first, &last)) in firsts
                    .iter()
                    .zip(lasts)
                    .step_by(d)
                    .enumerate()
                    .filter(|(_, (first, _))| **first > 0.0)
                {
                    // A count of 1 is the look at the end. Each look covers the step before it and the one after.
                    let from = end.saturating_sub(first as u64).max(self.progress.steps);
                    widen(&mut windows[body / each], [from, end.min(end + 2 - last as u64)]);
                }
            }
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

    pub(super) fn moved(&mut self, bodies: Bodies<B>, progress: Progress) {
        (self.bodies, self.progress) = (bodies.with_time(progress.clock.time()), progress);
        self.watch.forget_energies();
    }
}
