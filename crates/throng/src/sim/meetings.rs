//! Steps of an ensemble whose systems each choose their own. One step of the run takes them all to a
//! common time, where they meet.

use throng_math::steps::Buffer;

use super::clock::Goal;
use super::events::{Found, Search, states};
use super::forces::terms::ForceTerm;
use super::integrators::Runner;
use super::integrators::radau::{self, Halt, Limits, Traveller};
use super::integrators::scheme::Conditions;
use super::on_tensors::OnTensors;
use super::prepared::UnderForce;
use super::run::Run;
use super::subsets::Part;
use super::{Bodies, ForceLaw};
use crate::{Error, Result, ThrongBackend};

/// The most steps of the median system between two meetings.
const STEPS: u64 = 32;

/// What happened to a system on its way.
#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    /// Each event, with the time from it to the meeting.
    pub found: Vec<(f64, Found)>,
    /// If it went no further: the time that it still had to go, and why.
    pub halt: Option<(f64, Halt)>,
}

/// Some systems on their way, and the place of each among those that will meet.
struct Party<'a> {
    travellers: Vec<Traveller>,
    places: Vec<usize>,
    limits: Limits,
    search: Option<&'a Search>,
}

impl Party<'_> {
    /// Travels on buffers that hold `bodies`, and gives the events with the place of their system.
    fn travel<B: ThrongBackend>(
        &mut self,
        (runner, force): (&mut dyn Runner, &dyn ForceLaw<B>),
        bodies: &Bodies<B>,
        events: &mut Vec<(usize, f64, Found)>,
    ) -> Result<()> {
        let (Self { travellers, places, limits, search }, d) = (self, bodies.dimension());
        let (each, mut values) = (bodies.len() / bodies.systems(), Vec::new());
        let mut look = |runner: &mut dyn Runner| {
            runner.read(Buffer::POSITIONS, 2, &mut values)?;
            let (positions, velocities) = values.split_at(values.len() / 2);
            Ok::<_, Error>(states(positions, velocities, d))
        };
        let mut before = search.map(|_| look(runner)).transpose()?.unwrap_or_default();
        let observer =
            &mut |runner: &mut dyn Runner, steps: &[f64], travellers: &mut [Traveller]| {
                let Some(search) = search else { return Ok(()) };
                let after = look(runner)?;
                for (system, (&dt, one)) in
                    steps.iter().zip(travellers).enumerate().filter(|(_, (dt, _))| **dt != 0.0)
                {
                    let rows = system * each..(system + 1) * each;
                    for found in search
                        .step(places[system], &before[rows.clone()], Some(&after[rows]), dt)?
                        .found
                    {
                        events.push((places[system], one.left + (1.0 - found.share) * dt, found));
                        if search.stops(found.kind) {
                            one.halt = Some(Halt::Told);
                            break;
                        }
                    }
                }
                before = after;
                Ok(())
            };
        radau::travel(*limits, (runner, &Conditions::new(bodies, force)), travellers, observer)
    }
}

impl<B: ThrongBackend> Run<B> {
    /// What bounds the steps, if each system takes its own. The force must then be the same at all times.
    pub(super) fn own_steps(&self, force: &dyn ForceLaw<B>) -> Option<Limits> {
        let limits =
            self.scheme.as_ref()?.rule.limits().filter(|_| self.bodies.attributes.kin > 1)?;
        let is_steady = |term: &ForceTerm<'_, B>| {
            term.suits_any_systems() && !term.formula().is_some_and(|formula| formula.is_timed())
        };
        ForceTerm::of(force).iter().all(is_steady).then_some(limits)
    }

    /// Takes one step towards any `time`, or fails and changes nothing. Gives whether it is there, and
    /// each system's report. With a `search`, a system that fails only stays behind.
    #[inline(never)]
    pub(super) fn meet(
        &mut self,
        force: &dyn ForceLaw<B>,
        limits: Limits,
        time: Option<f64>,
        search: Option<&Search>,
    ) -> Result<(bool, Vec<Report>)> {
        let (first, count) =
            (self.scheme.as_ref().expect("it has limits").rule.dt(), self.bodies.systems());
        self.paces.resize(count, [first, 0.0]);
        let mut steps: Vec<_> = self.paces.iter().map(|[next, _]| next.abs()).collect();
        let median = *steps.select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1;
        let span = median * STEPS.min(self.progress.steps + 1) as f64;
        let span = if limits.max_dt > 0.0 { span.min(limits.max_dt) } else { span };
        let (start, mut progress, mut reports) =
            (self.bodies.clone(), self.progress, vec![Report::default(); count]);
        let arrived = progress.advance(span.copysign(first), Goal { steps: 1, time }, |left, _| {
            let travellers =
                self.paces.iter().map(|&pace| Traveller { pace, left, halt: None }).collect();
            let (mut party, mut events) =
                (Party { travellers, places: (0..count).collect(), limits, search }, Vec::new());
            self.journey(force, &mut party, &mut events)?;
            events
                .into_iter()
                .for_each(|(system, left, found)| reports[system].found.push((left, found)));
            for (system, (report, one)) in reports.iter_mut().zip(&party.travellers).enumerate() {
                if let (Some(Halt::Vanished(body)), None) = (one.halt, search) {
                    return Err(radau::vanished(system * (start.len() / count) + body));
                }
                report.halt = one.halt.map(|halt| (one.left, halt));
            }
            self.paces = party.travellers.iter().map(|one| one.pace).collect();
            Ok(left)
        });
        match arrived {
            Ok(_) => self.moved(self.bodies.clone(), progress),
            Err(_) => {
                self.bodies = start;
                self.forget_buffers();
            }
        }
        Ok((arrived.map_err(|error| self.progress.locate(error))?, reports))
    }

    /// Takes all of a `party`, whose bodies these are, to the end of their way.
    fn journey(
        &mut self,
        force: &dyn ForceLaw<B>,
        party: &mut Party<'_>,
        events: &mut Vec<(usize, f64, Found)>,
    ) -> Result<()> {
        let (start, known) = (party.travellers.clone(), events.len());
        match self.journey_on_buffers(force, party, events) {
            Ok(true) => {}
            Ok(false) | Err(Error::NonFiniteBody { .. }) => {
                party.travellers = start;
                events.truncate(known);
                self.journey_on_tensors(force, party, events)?;
            }
            Err(error) => return Err(error),
        }
        let systems: Vec<_> =
            (0..party.places.len()).filter(|&at| party.travellers[at].is_moving()).collect();
        if systems.is_empty() {
            return Ok(());
        }
        let mut behind = Party {
            travellers: systems.iter().map(|&at| party.travellers[at]).collect(),
            places: systems.iter().map(|&at| party.places[at]).collect(),
            ..*party
        };
        let mut rest = self.subset(force, &systems)?;
        rest.journey(force, &mut behind, events)?;
        systems.iter().zip(behind.travellers).for_each(|(&at, one)| party.travellers[at] = one);
        self.extent = self.extent.max(rest.extent);
        self.take_back(&[Part { systems, bodies: rest.bodies }]);
        Ok(())
    }

    /// Gives whether there are resident buffers.
    fn journey_on_buffers(
        &mut self,
        force: &dyn ForceLaw<B>,
        party: &mut Party<'_>,
        events: &mut Vec<(usize, f64, Found)>,
    ) -> Result<bool> {
        let Some(mut prepared) = self.take_prepared(force)? else { return Ok(false) };
        party.travel(
            (&mut UnderForce { prepared: &mut prepared, force }, force),
            &self.bodies,
            events,
        )?;
        let buffers: Vec<_> = self.bodies.buffers().map(|(buffer, _)| buffer).collect();
        let stored = prepared.resident.store(&buffers)?;
        prepared.check()?;
        self.bodies = self.bodies.with_buffers(&mut stored.into_iter());
        self.keep(prepared);
        Ok(true)
    }

    /// Ends early, with the others as far as they have come, if a system of a survey fails.
    fn journey_on_tensors(
        &mut self,
        force: &dyn ForceLaw<B>,
        party: &mut Party<'_>,
        events: &mut Vec<(usize, f64, Found)>,
    ) -> Result<()> {
        let (mut tensors, each) =
            (OnTensors::new(&self.bodies, force), self.bodies.len() / self.bodies.systems());
        match party.travel((&mut tensors, force), &self.bodies, events) {
            Err(Error::NonFiniteBody { body, .. }) if party.search.is_some() => {
                party.travellers[body / each].halt.get_or_insert(Halt::Vanished(body % each));
            }
            outcome => outcome?,
        }
        self.bodies = tensors.bodies();
        self.bodies.check_state()?;
        self.rescale(force, None)
    }
}
