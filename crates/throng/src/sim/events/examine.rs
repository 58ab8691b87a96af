//! Taking a run's steps so that no event is missed: one by one and searched, or in watched blocks.

use super::{Event, Events, Found, Search, states};
use crate::backend::read;
use crate::sim::clock::Goal;
use crate::sim::run::{Manner, Run, Windows};
use crate::sim::{ForceLaw, Integrator};
use crate::{Error, Result, ThrongBackend};

/// The fewest and the most steps of a watched block. All of one may have to be taken again.
const STRETCH: [u64; 2] = [16, 1024];
/// How many steps are searched after one in which a pair was near.
const LINGER: u64 = 4;

/// What came of a step that was searched.
#[derive(Default)]
pub(super) struct Examined {
    pub arrived: bool,
    /// The events in the order of their times. Their systems are those of the run.
    pub events: Vec<Event>,
    /// Why the step could not be taken. The events are then those that lie straight ahead.
    pub failure: Option<Error>,
}

/// The search of one run, and how its next steps are to be taken.
#[derive(Clone, Debug)]
pub(super) struct Examiner {
    pub search: Search,
    /// The step up to which each is searched.
    pub wary_until: u64,
    stretch: u64,
}

impl<B: ThrongBackend> Run<B> {
    /// What was `found` in a `system` at this `time`.
    pub(super) fn event(&self, system: usize, time: f64, found: Found) -> Event {
        let id = |body: usize| {
            self.bodies.id(system * (self.bodies.len() / self.bodies.systems()) + body)
        };
        Event { time, kind: found.kind, body: id(found.body), other: found.other.map(id), system }
    }

    fn states(&self) -> Result<Vec<[[f64; 3]; 2]>> {
        Ok(states(
            &read(self.bodies.positions())?,
            &read(self.bodies.velocities())?,
            self.bodies.dimension(),
        ))
    }
}

impl Examiner {
    pub(super) fn new<B: ThrongBackend>(
        events: Events,
        run: &Run<B>,
        force: &dyn ForceLaw<B>,
    ) -> Result<Self> {
        let search = Search::new(
            events,
            &run.bodies,
            force.gravitational_constant().filter(|_| run.needs().orbits),
        )?;
        Ok(Self { search, wary_until: 0, stretch: STRETCH[0] })
    }

    /// Whether the next steps of `run` can be [watched](Self::watch).
    pub(super) fn can_watch<B: ThrongBackend>(&self, run: &Run<B>) -> bool {
        run.progress.steps >= self.wary_until && (run.can_look_out() || !self.search.events.looks())
    }

    /// The events that hold already.
    pub(super) fn standing<B: ThrongBackend>(&self, run: &Run<B>) -> Result<Vec<Event>> {
        let (all, mut events) = (run.states()?, Vec::new());
        for (system, states) in all.chunks((all.len() / run.bodies.systems()).max(1)).enumerate() {
            let found = self.search.step(system, states, None, 0.0)?.found;
            events.extend(
                found.into_iter().map(|found| run.event(system, run.progress.clock.time(), found)),
            );
        }
        Ok(events)
    }

    /// Takes a block of steps towards `goal`. Gives whether it arrived, and each system that may have had an
    /// event with its window. A failure only ends the block, and comes again in the step that is searched next.
    pub(super) fn watch<B: ThrongBackend>(
        &mut self,
        run: &mut Run<B>,
        (force, integrator): (&dyn ForceLaw<B>, &mut dyn Integrator<B>),
        goal: Goal,
    ) -> (bool, Vec<(usize, [u64; 2])>) {
        let mut windows: Windows = vec![[u64::MAX, 0]; run.bodies.systems()];
        let (looks, mut goal) = (self.search.events.looks(), goal);
        if looks {
            goal.steps = goal.steps.min(self.stretch);
            self.stretch = STRETCH[1].min(2 * self.stretch);
        }
        let outcome = run.proceed(
            force,
            integrator,
            goal,
            Manner { is_rough: true, windows: looks.then_some(&mut windows) },
        );
        if outcome.is_err() {
            self.wary_until = run.progress.steps + 1;
        }
        (
            outcome.unwrap_or(false),
            windows.into_iter().enumerate().filter(|(_, [from, to])| from < to).collect(),
        )
    }

    /// Takes the steps of `run` up to a `window` again, so that those within it are searched next.
    pub(super) fn replay<B: ThrongBackend>(
        &mut self,
        run: &mut Run<B>,
        (force, integrator): (&dyn ForceLaw<B>, &mut dyn Integrator<B>),
        [from, to]: [u64; 2],
        time: Option<f64>,
    ) -> Result<()> {
        (self.wary_until, self.stretch) = (to, STRETCH[0]);
        let goal = Goal { steps: from - run.progress.steps, time };
        run.proceed(force, integrator, goal, Manner { is_rough: true, windows: None }).map(drop)
    }

    /// Takes one step towards any `time`, and searches it in the systems that are `wanted`.
    pub(super) fn step<B: ThrongBackend>(
        &mut self,
        run: &mut Run<B>,
        (force, integrator): (&dyn ForceLaw<B>, &mut dyn Integrator<B>),
        time: Option<f64>,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Examined> {
        // What is found must not depend on whether anyone has looked at the run.
        run.show(force, true)?;
        let (start, before) = (run.progress, run.states()?);
        let planned =
            run.scheme.as_ref().map_or_else(|| integrator.dt(), |scheme| scheme.rule.dt());
        let outcome = run.proceed(
            force,
            integrator,
            Goal { steps: 1, time },
            Manner { is_rough: true, windows: None },
        );
        let (mut examined, clock) = (Examined::default(), run.progress.clock);
        let (after, dt) = match outcome {
            Ok(arrived) if run.progress.steps == start.steps => {
                return Ok(Examined { arrived, ..examined });
            }
            Ok(arrived) => {
                examined.arrived = arrived;
                (
                    Some(run.states()?),
                    if arrived { start.clock.until(clock.time()) } else { clock.step },
                )
            }
            Err(error @ Error::NonFiniteBody { .. }) => {
                examined.failure = Some(error);
                let left = time.map_or(f64::INFINITY, |time| clock.until(time).abs());
                (None, planned.clamp(-left, left))
            }
            Err(error) => return Err(error),
        };
        let each = before.len() / run.bodies.systems();
        for system in (0..run.bodies.systems()).filter(|&system| wanted(system)) {
            let rows = system * each..(system + 1) * each;
            let findings = self.search.step(
                system,
                &before[rows.clone()],
                after.as_ref().map(|all| &all[rows]),
                dt,
            )?;
            if findings.is_near && run.bodies.systems() == 1 {
                self.wary_until = self.wary_until.max(run.progress.steps + LINGER);
            }
            let events = findings
                .found
                .into_iter()
                .map(|found| run.event(system, start.clock.time() + found.share * dt, found));
            examined.events.extend(events);
        }
        sort(&mut examined.events, dt);
        Ok(examined)
    }
}

/// Puts `events` in the order in which steps like `dt` reach them.
pub(super) fn sort(events: &mut [Event], dt: f64) {
    events.sort_by(|a, b| (a.time * dt.signum()).total_cmp(&(b.time * dt.signum())));
}
