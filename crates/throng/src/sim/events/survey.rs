//! The events of an ensemble, whose systems each stop by themselves and are then left out.

use super::among::{Among, Seats, is_divisible};
use super::conductor::{Conductor, History};
use super::examine::{self, Examined, Examiner};
use super::{Event, EventKind, Events, Found};
use crate::sim::clock::Goal;
use crate::sim::integrators::radau::Halt;
use crate::sim::run::Run;
use crate::sim::subsets::Part;
use crate::sim::{Bodies, ForceLaw, Integrator};
use crate::{Error, Result, ThrongBackend};

/// Some systems in a run of their own. Once there are none, the run only tells when the last one stopped.
#[derive(Clone, Debug)]
pub(super) struct Cohort<B: ThrongBackend> {
    /// The place of each in the whole ensemble, in order.
    systems: Vec<usize>,
    run: Run<B>,
    examiner: Examiner,
    seats: Option<Seats<B>>,
}

/// One call's work on an ensemble.
struct Survey<'a, B: ThrongBackend> {
    settings: Events,
    force: &'a dyn ForceLaw<B>,
    integrator: &'a mut dyn Integrator<B>,
    whole: Bodies<B>,
    history: &'a mut History,
    /// The systems that have stopped in this call.
    finished: Vec<Part<B>>,
    /// The light bodies that had an encounter which a step did not resolve, as rows of the whole.
    unresolved: Vec<usize>,
}

impl<B: ThrongBackend> Conductor<B> {
    /// Takes the systems of `whole` that have not stopped towards `goal`.
    pub(super) fn survey(
        &mut self,
        settings: Events,
        whole: &mut Run<B>,
        (force, integrator): (&dyn ForceLaw<B>, &mut dyn Integrator<B>),
        goal: Goal,
    ) -> Result<bool> {
        let all: Vec<_> = (0..whole.bodies.systems()).collect();
        let (history, finished, unresolved) = (&mut self.history, Vec::new(), Vec::new());
        let mut survey = Survey {
            settings,
            force,
            integrator,
            whole: whole.bodies.clone(),
            history,
            finished,
            unresolved,
        };
        let cohort = match &mut self.cohort {
            Some(cohort) => cohort,
            none => none.insert(Box::new(survey.cohort(whole, &all, &survey.going_on(&all))?)),
        };
        let arrived = survey.advance(cohort, &mut self.is_fresh, goal);
        let shown = survey.hand_back(cohort, &(0..cohort.systems.len()).collect::<Vec<_>>());
        whole.take_back(&survey.finished);
        whole.watch.unresolved.extend(survey.unresolved);
        match cohort.systems.is_empty() {
            true => whole.moved(whole.bodies.clone(), cohort.run.progress),
            false => whole.follow(&cohort.run, &cohort.systems),
        }
        arrived.and_then(|arrived| shown.map(|()| arrived))
    }
}

impl<B: ThrongBackend> Survey<'_, B> {
    /// The places among `systems` of those that have not stopped.
    fn going_on(&self, systems: &[usize]) -> Vec<usize> {
        (0..systems.len()).filter(|&at| !self.history.stops.contains_key(&systems[at])).collect()
    }

    /// Those at these `places` of a `run` of these `systems`. There is at least one.
    fn cohort(&self, run: &Run<B>, systems: &[usize], places: &[usize]) -> Result<Cohort<B>> {
        let systems: Vec<_> = places.iter().map(|&at| systems[at]).collect();
        let needs_seats = systems.len() < self.whole.systems() && !is_divisible(self.force);
        let seats = needs_seats.then(|| Seats::new(&self.whole, &systems));
        let run = run.subset(Among { force: self.force, seats: seats.as_ref() }.law(), places)?;
        Ok(Cohort {
            examiner: Examiner::new(self.settings, &run, self.force)?,
            systems,
            run,
            seats,
        })
    }

    /// Keeps the present state of the systems at these `places` of a `cohort`.
    fn hand_back(&mut self, cohort: &mut Cohort<B>, places: &[usize]) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        let shown =
            cohort.run.show(Among { force: self.force, seats: cohort.seats.as_ref() }.law(), false);
        let systems = places.iter().map(|&at| cohort.systems[at]).collect();
        self.finished.push(Part { systems, bodies: cohort.run.bodies_of(places)? });
        self.note_marks(cohort);
        shown
    }

    /// Takes over the marks of the systems that have not stopped.
    fn note_marks(&mut self, cohort: &mut Cohort<B>) {
        let each = self.whole.len() / self.whole.systems();
        let marked = std::mem::take(&mut cohort.run.watch.unresolved)
            .into_iter()
            .map(|row| (cohort.systems[row / each], row % each));
        let marked = marked.filter(|(system, _)| !self.history.stops.contains_key(system));
        self.unresolved.extend(marked.map(|(system, body)| system * each + body));
    }

    /// Leaves the systems that have stopped out of a `cohort`.
    fn shrink(&mut self, cohort: &mut Cohort<B>) -> Result<()> {
        let places = self.going_on(&cohort.systems);
        if places.is_empty() {
            cohort.systems.clear();
        } else if places.len() < cohort.systems.len() {
            self.note_marks(cohort);
            let smaller = self.cohort(&cohort.run, &cohort.systems, &places)?;
            let Cohort { mut examiner, .. } = std::mem::replace(cohort, smaller);
            std::mem::swap(&mut examiner.search, &mut cohort.examiner.search);
            cohort.examiner = examiner;
            self.integrator.reset();
        }
        Ok(())
    }

    /// Records `events` of a `cohort`, and takes out each system that they stop, whose state is at its `time`.
    fn settle(
        &mut self,
        cohort: &mut Cohort<B>,
        events: Vec<Event>,
        time: &dyn Fn(usize) -> f64,
    ) -> Result<()> {
        let mut stopped = Vec::new();
        for event in events {
            stopped.extend(self.settings.stops(event.kind).then_some(event.system));
            self.history.record(
                self.settings,
                Event { system: cohort.systems[event.system], ..event },
                time(event.system),
            );
        }
        if stopped.is_empty() {
            return Ok(());
        }
        let kept = self.hand_back(cohort, &stopped);
        self.shrink(cohort).and(kept)
    }

    fn advance(&mut self, cohort: &mut Cohort<B>, is_fresh: &mut bool, goal: Goal) -> Result<bool> {
        if *is_fresh {
            let (events, now) =
                (cohort.examiner.standing(&cohort.run)?, cohort.run.progress.clock.time());
            *is_fresh = false;
            self.settle(cohort, events, &|_| now)?;
        }
        let (end, mut arrived) = (cohort.run.progress.steps.saturating_add(goal.steps), false);
        // Only a law that is divisible lets a few systems take their steps again.
        let can_replay = !self.settings.looks() || is_divisible(self.force);
        while !(arrived || cohort.systems.is_empty()) && cohort.run.progress.steps < end {
            let has_own_steps =
                cohort.seats.is_none() && cohort.run.own_steps(self.force).is_some();
            arrived = if has_own_steps {
                self.meet(cohort, goal.time)?
            } else if can_replay && cohort.examiner.can_watch(&cohort.run) {
                self.watch(cohort, Goal { steps: end - cohort.run.progress.steps, ..goal })?
            } else {
                self.step(cohort, goal.time, &|_| true)?
            };
        }
        Ok(arrived)
    }

    /// Takes one step of a `cohort`, and searches it in the systems of the whole that are `wanted`.
    fn step(
        &mut self,
        cohort: &mut Cohort<B>,
        time: Option<f64>,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<bool> {
        let Cohort { systems, run, examiner, seats } = cohort;
        let among = Among { force: self.force, seats: seats.as_ref() };
        let Examined { arrived, mut events, failure } =
            examiner.step(run, (among.law(), self.integrator), time, &|at| wanted(systems[at]))?;
        let now = run.progress.clock.time();
        if let Some(Error::NonFiniteBody { body, .. }) = failure {
            let each = self.whole.len() / self.whole.systems();
            events.retain(|event| event.system == body / each && self.settings.stops(event.kind));
            events.push(run.event(body / each, now, failure_of(body % each)));
        }
        self.settle(cohort, events, &|_| now).map(|()| arrived)
    }

    /// Takes a block of steps, and then searches those of the systems that may have had an event.
    fn watch(&mut self, cohort: &mut Cohort<B>, goal: Goal) -> Result<bool> {
        let (start, among) =
            (cohort.run.clone(), Among { force: self.force, seats: cohort.seats.as_ref() });
        let (arrived, seen) =
            cohort.examiner.watch(&mut cohort.run, (among.law(), self.integrator), goal);
        let Some(span) =
            seen.iter().map(|(_, window)| *window).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
        else {
            return Ok(arrived);
        };
        let (places, windows): (Vec<_>, Vec<_>) = seen.into_iter().unzip();
        let mut few = self.cohort(&start, &cohort.systems, &places)?;
        let suspects = few.systems.clone();
        few.examiner.replay(&mut few.run, (self.force, self.integrator), span, goal.time)?;
        while !few.systems.is_empty() && few.run.progress.steps < span[1] {
            let step = few.run.progress.steps;
            let wanted = |system| {
                suspects
                    .binary_search(&system)
                    .is_ok_and(|at| (windows[at][0]..windows[at][1]).contains(&step))
            };
            if self.step(&mut few, goal.time, &wanted)? {
                break;
            }
        }
        self.shrink(cohort)?;
        if cohort.systems.is_empty() {
            cohort.run.progress = few.run.progress;
        }
        Ok(arrived)
    }

    /// Takes one step of a `cohort` whose systems choose their own.
    fn meet(&mut self, cohort: &mut Cohort<B>, time: Option<f64>) -> Result<bool> {
        let Cohort { run, examiner, .. } = cohort;
        let (limits, before) =
            (run.own_steps(self.force).expect("they do"), run.progress.clock.time());
        let (arrived, reports) = run.meet(self.force, limits, time, Some(&examiner.search))?;
        let (now, mut events) = (run.progress.clock.time(), Vec::new());
        for (system, report) in reports.iter().enumerate() {
            events.extend(
                report.found.iter().map(|&(left, found)| run.event(system, now - left, found)),
            );
            if let Some((left, Halt::Vanished(body))) = report.halt {
                events.push(run.event(system, now - left, failure_of(body)));
            }
        }
        examine::sort(&mut events, now - before);
        self.settle(cohort, events, &|system| {
            now - reports[system].halt.map_or(0.0, |(left, _)| left)
        })
        .map(|()| arrived)
    }
}

fn failure_of(body: usize) -> Found {
    Found { share: 0.0, kind: EventKind::Failure, body, other: None }
}
