//! Finding the events of one step of one system, on the host.

use throng_math::lanes::Isa;
use throng_math::orbits::{MARGIN, NEVER, Triple, dot, may_meet, minus, plus, times};
use throng_math::pairs::search::{self, Searchable};

use super::path::{Path, Sweep};
use super::{EventKind, Events};
use crate::backend::read;
use crate::sim::Bodies;
use crate::{Error, Result, ThrongBackend};

/// A position and a velocity.
type State = [Triple<f64>; 2];

/// Up to this many sources are each tried with every body. More go through a search for neighbours.
const FEW: usize = 64;
/// How many of the bodies that sweep furthest are left out of that search, so that its radius stays small.
const WIDEST: usize = 16;

/// The states of bodies with these `positions` and `velocities`, of up to three dimensions.
pub(in crate::sim) fn states(
    positions: &[f64],
    velocities: &[f64],
    dimension: usize,
) -> Vec<State> {
    let triple = |row: &[f64]| std::array::from_fn(|axis| row.get(axis).copied().unwrap_or(0.0));
    let rows = positions.chunks_exact(dimension).zip(velocities.chunks_exact(dimension));
    rows.map(|(x, v)| [triple(x), triple(v)]).collect()
}

fn length(vector: Triple<f64>) -> f64 {
    dot(vector, vector).sqrt()
}

/// An event after a `share` of a step. Its bodies are counted within their system.
#[derive(Clone, Copy, Debug)]
pub(in crate::sim) struct Found {
    pub share: f64,
    pub kind: EventKind,
    pub body: usize,
    pub other: Option<usize>,
}

/// The events of a step in order, and whether any pair was near enough to be looked at.
#[derive(Default)]
pub(in crate::sim) struct Findings {
    pub found: Vec<Found>,
    pub is_near: bool,
}

/// All that a search needs of some bodies, but their motion.
#[derive(Clone, Debug)]
pub(in crate::sim) struct Search {
    pub(super) events: Events,
    each: usize,
    sides: Triple<f64>,
    masses: Vec<f64>,
    radii: Option<Vec<f64>>,
    /// G, if each body follows Kepler's orbit around the first of its system.
    constant: Option<f64>,
}

/// One system in one step. A step that failed has no states `after` it, and is followed along its tangents.
struct Step<'a> {
    search: &'a Search,
    masses: &'a [f64],
    radii: Option<&'a [f64]>,
    before: &'a [State],
    after: Option<&'a [State]>,
    dt: f64,
}

impl Search {
    pub(super) fn new<B: ThrongBackend>(
        events: Events,
        bodies: &Bodies<B>,
        constant: Option<f64>,
    ) -> Result<Self> {
        let side = |axis| bodies.box_sides().and_then(|sides| sides.get(axis).copied());
        Ok(Self {
            events,
            each: bodies.len() / bodies.systems(),
            sides: std::array::from_fn(|axis| side(axis).unwrap_or(f64::INFINITY)),
            masses: bodies.host_masses()?,
            radii: bodies.radii().filter(|_| events.collision.is_some()).map(read).transpose()?,
            constant,
        })
    }

    /// Whether an event of this `kind` stops its system.
    pub(in crate::sim) fn stops(&self, kind: EventKind) -> bool {
        self.events.stops(kind)
    }

    /// What happens to a `system` in a step of `dt`. With a step of 0, it is what holds already;
    /// otherwise that counts only if it removes a body.
    pub(in crate::sim) fn step(
        &self,
        system: usize,
        before: &[State],
        after: Option<&[State]>,
        dt: f64,
    ) -> Result<Findings> {
        let rows = system * self.each..(system + 1) * self.each;
        let (masses, radii) =
            (&self.masses[rows.clone()], self.radii.as_ref().map(|all| &all[rows]));
        let (step, mut findings) =
            (Step { search: self, masses, radii, before, after, dt }, Findings::default());
        if radii.is_some() || self.events.approach.is_some() {
            step.for_pairs(|pair| step.meetings(pair, &mut findings))?;
        }
        if let Some((_, distance)) = self.events.escape {
            step.escapes(distance, &mut findings.found);
        }
        // A pair comes near before it touches, even if both hold already.
        let order = |one: &Found| (one.kind != EventKind::Approach, one.body, one.other);
        findings.found.sort_by(|a, b| a.share.total_cmp(&b.share).then(order(a).cmp(&order(b))));
        Ok(findings)
    }
}

impl Step<'_> {
    /// Whether it counts that an event of this `kind` holds from the start.
    fn counts_standing(&self, kind: EventKind) -> bool {
        self.dt == 0.0 || self.search.events.removes(kind)
    }

    /// The middle and the radius of a ball that holds all that a `body` may touch in the step.
    fn ball(&self, body: usize) -> (Triple<f64>, f64) {
        let [x, v] = self.before[body];
        let middle = plus(x, v, 0.5 * self.dt);
        // A cubic lies between its control points, and a conic may bulge a little more.
        let ends = self.after.iter().flat_map(|after| {
            [after[body][0], plus(after[body][0], after[body][1], -self.dt / 3.0)]
        });
        let way = ends.chain([x]).map(|point| length(minus(point, middle))).fold(0.0, f64::max);
        let size = self
            .radii
            .map_or(0.0, |radii| radii[body])
            .max(0.5 * self.search.events.distances()[0]);
        (middle, 1.001 * (way + size))
    }

    /// Visits each pair that may meet, once.
    fn for_pairs(&self, mut visit: impl FnMut([usize; 2])) -> Result<()> {
        let (count, has_mass) = (self.masses.len(), |body: usize| self.masses[body] > 0.0);
        if count <= FEW || self.masses.iter().filter(|&&mass| mass > 0.0).count() <= FEW {
            for source in (0..count).filter(|&body| has_mass(body)) {
                (0..count)
                    .filter(|&body| body > source || !has_mass(body))
                    .for_each(|body| visit([source, body]));
            }
            return Ok(());
        }
        let balls: Vec<_> = (0..count).map(|body| self.ball(body)).collect();
        let mut sizes: Vec<_> = balls.iter().map(|(_, size)| *size).collect();
        let usual = *sizes.select_nth_unstable_by(count - 1 - WIDEST, f64::total_cmp).1;
        let is_wide = |body: usize| balls[body].1 > usual || body == 0;
        for wide in (0..count).filter(|&body| is_wide(body)) {
            let others = (0..count).filter(|&body| {
                (body > wide || !is_wide(body)) && (has_mass(wide) || has_mass(body))
            });
            others.for_each(|body| visit([wide, body]));
        }
        let targets: Vec<_> = (0..count).filter(|&body| !is_wide(body)).collect();
        let sources: Vec<_> = targets.iter().copied().filter(|&body| has_mass(body)).collect();
        let [from, to] = [&targets, &sources]
            .map(|bodies| bodies.iter().flat_map(|&body| balls[body].0).collect::<Vec<_>>());
        let is_periodic = self.search.sides.iter().any(|side| side.is_finite());
        let points = search::Search {
            isa: Isa::chosen().map_err(Error::Invalid)?,
            systems: 1,
            dimension: 3,
            positions: [&from, &to],
            sides: is_periodic.then_some(&self.search.sides),
            within: false,
        };
        let edges = f64::edges(points, 4.0 * usual * usual, usize::MAX).map_err(Error::Invalid)?;
        for &[target, source] in edges.expect("there is no limit").into_list().as_chunks().0 {
            let (body, source) = (targets[target as usize], sources[source as usize]);
            if body > source || !has_mass(body) {
                visit([source, body]);
            }
        }
        Ok(())
    }

    /// The second body as seen from the first, at each end of the step, in the image that is nearest in its middle.
    fn apart(&self, [a, b]: [usize; 2]) -> (Sweep, Option<Sweep>) {
        let seen = |all: &[State]| {
            [minus(all[b][0], all[a][0]), times(minus(all[b][1], all[a][1]), self.dt)]
        };
        let (mut start, mut end) = (seen(self.before), self.after.map(seen));
        for (axis, side) in
            self.search.sides.into_iter().enumerate().filter(|(_, side)| side.is_finite())
        {
            let shift = side * ((start[0][axis] + 0.5 * start[1][axis]) / side).round();
            [&mut start].into_iter().chain(&mut end).for_each(|sweep| sweep[0][axis] -= shift);
        }
        (start, end)
    }

    fn meetings(&self, pair @ [a, b]: [usize; 2], findings: &mut Findings) {
        let contact = self.radii.map(|radii| radii[a] + radii[b]).filter(|&contact| contact > 0.0);
        let (limits, (start, end)) =
            ([contact.unwrap_or(-NEVER), self.search.events.distances()[0]], self.apart(pair));
        // The margin is below a lookout's, so whatever is found here, that has seen.
        if self.dt != 0.0
            && ![start].into_iter().chain(end).any(|sweep| may_meet(sweep, limits, 0.8 * MARGIN))
        {
            return;
        }
        findings.is_near = true;
        let (body, other) = (a.min(b), Some(a.max(b)));
        let paths = match (end, self.search.constant.filter(|_| body == 0)) {
            (None, _) => [Some(Path::Line(start)), None],
            (Some(end), Some(constant)) => [
                Some(Path::conic(
                    [start, end],
                    constant * (self.masses[a] + self.masses[b]) * self.dt * self.dt,
                )),
                None,
            ],
            // A kick that the step did not resolve leaves the end no guide to the way there.
            (Some(end), None) => {
                let is_kicked = length(minus(end[1], start[1])) > 0.5 * length(start[1]);
                [is_kicked.then_some(Path::Line(start)), Some(Path::Cubic([start, end]))]
            }
        };
        for (kind, limit) in [EventKind::Collision, EventKind::Approach]
            .into_iter()
            .zip(limits)
            .filter(|(_, limit)| *limit > 0.0)
        {
            let share = match dot(start[0], start[0]) < limit * limit {
                true => self.counts_standing(kind).then_some(0.0),
                false if self.dt == 0.0 => None,
                false => paths.into_iter().flatten().find_map(|path| path.entry(limit)),
            };
            findings.found.extend(share.map(|share| Found { share, kind, body, other }));
        }
    }

    fn escapes(&self, distance: f64, found: &mut Vec<Found>) {
        let total = self.masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let centre = |all: &[State]| {
            let add = |sum: State, (one, mass): (&State, &f64)| {
                [0, 1].map(|part| plus(sum[part], one[part], mass / total))
            };
            all.iter().zip(self.masses).fold(State::default(), add)
        };
        let (first, last, kind) = (centre(self.before), self.after.map(centre), EventKind::Escape);
        let seen = |[x, v]: State, centre: State| {
            [minus(x, centre[0]), times(minus(v, centre[1]), self.dt)]
        };
        for (body, &state) in self.before.iter().enumerate() {
            let (start, end) = (
                seen(state, first),
                self.after.zip(last).map(|(after, last)| seen(after[body], last)),
            );
            let share = match dot(start[0], start[0]) < distance * distance {
                true => end.and_then(|end| Path::Cubic([start, end]).exit(distance)),
                false => self.counts_standing(kind).then_some(0.0),
            };
            found.extend(share.map(|share| Found { share, kind, body, other: None }));
        }
    }
}
