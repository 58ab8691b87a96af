//! The events of a simulation: what has happened so far, and how a single system goes on after one.

use std::collections::BTreeMap;

use super::examine::{Examined, Examiner};
use super::survey::Cohort;
use super::{Event, Events, ROWS_ARE_NAMED, merge};
use crate::sim::clock::Goal;
use crate::sim::forces::terms::ForceTerm;
use crate::sim::run::{Manner, Run};
use crate::sim::{Bodies, ForceLaw, Integrator};
use crate::{Error, Result, ThrongBackend};

/// What has happened.
#[derive(Clone, Debug, Default)]
pub(in crate::sim) struct History {
    pub events: Vec<Event>,
    /// For each system that has stopped, the place of its event and the time of its state.
    pub stops: BTreeMap<usize, (usize, f64)>,
}

#[derive(Clone, Debug)]
pub(in crate::sim) struct Conductor<B: ThrongBackend> {
    /// What is looked for, once that has been said.
    pub(super) settings: Option<Events>,
    pub history: History,
    /// Whether the events that hold already have yet to be looked for.
    pub(super) is_fresh: bool,
    /// That of a single system, and the systems of an ensemble that go on. Both can always be made again.
    examiner: Option<Examiner>,
    pub(super) cohort: Option<Box<Cohort<B>>>,
}

impl<B: ThrongBackend> Conductor<B> {
    pub(in crate::sim) fn new() -> Self {
        Self {
            settings: None,
            history: History::default(),
            is_fresh: false,
            examiner: None,
            cohort: None,
        }
    }

    /// Looks for these `events` from now on.
    #[inline(never)]
    pub(in crate::sim) fn set(
        &mut self,
        events: Events,
        run: &mut Run<B>,
        force: &dyn ForceLaw<B>,
    ) -> Result<()> {
        events.check(&run.bodies, force)?;
        if events.removes_any() {
            run.bodies = run.bodies.identified();
        }
        run.sight = events.sight(&run.bodies);
        run.forget_buffers();
        self.is_fresh |= self.settings.replace(events) != Some(events);
        (self.examiner, self.cohort) = (None, None);
        Ok(())
    }

    /// Goes on with other `bodies`, or fails and changes nothing.
    #[inline(never)]
    pub(in crate::sim) fn edited(
        &mut self,
        bodies: Bodies<B>,
        run: &mut Run<B>,
        force: &dyn ForceLaw<B>,
    ) -> Result<()> {
        let old = &run.bodies;
        let [was, is] = [old, &bodies].map(|set| (set.dimension(), set.precision(), set.systems()));
        if was != is || (old.systems() > 1 && old.len() != bodies.len()) {
            let [was, is] = [old, &bodies].map(|set| {
                format!(
                    "{} bodies in {} systems, of dimension {} in {}",
                    set.len(),
                    set.systems(),
                    set.dimension(),
                    set.precision()
                )
            });
            return Err(Error::Invalid(format!(
                "an edit keeps the dimension, the precision and the shape of an ensemble, but it turns {was} into {is}"
            )));
        }
        let ids = match bodies.attributes.ids {
            Some(_) => bodies.ids(),
            None if bodies.len() == old.len() => old.ids(),
            None => (old.next_id()..).take(bodies.len()).collect(),
        };
        if !ids.starts_with(&old.ids()) && ForceTerm::of(force).iter().any(ForceTerm::names_rows) {
            return Err(Error::Unsupported(ROWS_ARE_NAMED.into()));
        }
        let next = old.next_id().max(bodies.next_id());
        let bodies =
            if old.residuals.is_some() { bodies.compensated() } else { bodies }.with_ids(ids, next);
        self.settings.iter().try_for_each(|events| events.check(&bodies, force))?;
        let sight = self.settings.and_then(|events| events.sight(&bodies));
        *run = run.restarted(bodies, force, sight)?;
        if run.bodies.systems() == 1 {
            self.history.stops.clear();
        }
        (self.examiner, self.cohort) = (None, None);
        Ok(())
    }

    /// Whether no system of `run` goes on.
    pub(in crate::sim) fn is_stopped(&self, run: &Run<B>) -> bool {
        self.history.stops.len() == run.bodies.systems()
    }

    /// Goes on until `goal` or a stop, and gives whether its time or a stop is reached.
    #[inline(never)]
    pub(in crate::sim) fn advance(
        &mut self,
        run: &mut Run<B>,
        force: &dyn ForceLaw<B>,
        integrator: &mut dyn Integrator<B>,
        goal: Goal,
    ) -> Result<bool> {
        let arrived = match self.settings {
            _ if self.is_stopped(run) => true,
            Some(events) if run.bodies.systems() > 1 => {
                self.survey(events, run, (force, integrator), goal)?
            }
            Some(events) if events.looks() => {
                let arrived = self.conduct(events, run, (force, integrator), goal);
                let shown = run.show(force, false);
                arrived.and_then(|arrived| shown.map(|()| arrived))?
            }
            _ => run.advance(force, integrator, goal)?,
        };
        Ok(arrived || self.is_stopped(run))
    }

    fn conduct(
        &mut self,
        settings: Events,
        run: &mut Run<B>,
        (force, integrator): (&dyn ForceLaw<B>, &mut dyn Integrator<B>),
        goal: Goal,
    ) -> Result<bool> {
        let (end, mut arrived) = (run.progress.steps.saturating_add(goal.steps), false);
        while !(arrived || self.is_stopped(run)) && (self.is_fresh || run.progress.steps < end) {
            let goal = Goal { steps: end.saturating_sub(run.progress.steps), ..goal };
            if run.bodies.is_empty() {
                return run.advance(force, integrator, goal);
            }
            let mut examiner =
                self.examiner.take().map_or_else(|| Examiner::new(settings, run, force), Ok)?;
            let (start, mut events) = (run.clone(), Vec::new());
            if self.is_fresh {
                events = examiner.standing(run)?;
                let stop = events.iter().position(|event| settings.stops(event.kind));
                events.truncate(stop.map_or(usize::MAX, |at| at + 1));
            } else if examiner.can_watch(run) {
                let seen;
                (arrived, seen) = examiner.watch(run, (force, integrator), goal);
                if let Some(&(_, window)) = seen.first() {
                    (*run, arrived) = (start.clone(), false);
                    examiner.replay(run, (force, integrator), window, goal.time)?;
                }
            } else {
                let failure;
                Examined { arrived, events, failure } =
                    examiner.step(run, (force, integrator), goal.time, &|_| true)?;
                events
                    .retain(|event| !self.history.has_just_had(event, start.progress.clock.time()));
                let cuts = |event: &Event| {
                    settings.stops(event.kind)
                        || (failure.is_some() && settings.removes(event.kind))
                };
                match (events.iter().position(cuts), failure) {
                    (Some(at), _) => {
                        events.truncate(at + 1);
                        (*run, arrived) = (start.clone(), false);
                        integrator.reset();
                        run.proceed(
                            force,
                            integrator,
                            Goal { steps: u64::MAX, time: Some(events[at].time) },
                            Manner::default(),
                        )?;
                    }
                    (None, Some(failure)) => return Err(failure),
                    (None, None) => {}
                }
            }
            if events.iter().any(|event| settings.removes(event.kind)) {
                let remaining = run
                    .show(force, false)
                    .and_then(|()| merge::carry_out(settings, &run.bodies, &events));
                // A step is not kept without what happened in it.
                (*run, events) = remaining
                    .and_then(|(bodies, events)| {
                        Ok((run.restarted(bodies, force, run.sight)?, events))
                    })
                    .inspect_err(|_| *run = start)?;
                integrator.reset();
            } else {
                self.examiner = Some(examiner);
            }
            self.is_fresh = false;
            events
                .into_iter()
                .for_each(|event| self.history.record(settings, event, run.progress.clock.time()));
        }
        Ok(arrived)
    }
}

impl History {
    /// Adds an `event` of a system whose state is at `time`, unless that has stopped.
    pub(super) fn record(&mut self, settings: Events, event: Event, time: f64) {
        if !self.stops.contains_key(&event.system) {
            self.stops.extend(
                settings.stops(event.kind).then_some((event.system, (self.events.len(), time))),
            );
            self.events.push(event);
        }
    }

    /// Whether the same thing happened at `time`. A run that goes on from a stop may find it again.
    fn has_just_had(&self, event: &Event, time: f64) -> bool {
        self.events
            .iter()
            .rev()
            .take_while(|last| last.time == time)
            .any(|last| Event { time, ..*event } == *last)
    }
}
