//! What may happen to bodies within a step, and what a simulation does about it.
//!
//! A lookout on the device rules events out for whole blocks of steps. Where it cannot, those steps
//! are taken again one by one, and searched on the host.

mod among;
mod conductor;
mod examine;
mod merge;
mod path;
mod saved;
mod search;
mod survey;

use std::fmt;

pub(super) use conductor::Conductor;
pub(super) use search::{Found, Search, states};
use throng_math::orbits::NEVER;

use super::forces::terms::ForceTerm;
use super::run::Sight;
use super::{Bodies, ForceLaw};
use crate::{Error, Result, ThrongBackend};

/// What a [`Simulation`](super::Simulation::with_events) looks for, and what it then does.
///
/// Events are found along each step, so a fast body cannot pass through another. Two bodies of
/// mass 0 never meet. In an ensemble, a stop ends only the system in which it happens.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Events;
///
/// let device = Default::default();
/// let bodies = Bodies::<Cpu>::from_slices(&[[-1.0], [1.0]], &[[1.0], [-1.0]], &[1.0, 3.0], &device)?
///     .with_radii(Tensor::from_floats([0.1, 0.1], &device))?;
/// let mut sim = Simulation::new(bodies, Gravity::new().with_constant(0.0), Leapfrog::new(0.7))?
///     .with_events(Events::new().merge_on_collision())?;
/// sim.run(3)?;
/// assert_eq!(sim.bodies().ids(), [1]);
/// assert!((sim.events()[0].time - 0.9).abs() < 1e-6);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Events {
    /// Whether each kind that is looked for stops the system, and its distance.
    collision: Option<bool>,
    escape: Option<(bool, f64)>,
    approach: Option<(bool, f64)>,
}

impl Events {
    /// Looks for nothing. Even so, a system of an ensemble that turns non-finite then stops by itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Bodies whose [radii](Bodies::with_radii) touch become one at the end of that step. It keeps
    /// their mass, momentum, charge and volume, and all else of the heavier.
    pub fn merge_on_collision(self) -> Self {
        Self { collision: Some(false), ..self }
    }

    /// Stops when the [radii](Bodies::with_radii) of two bodies touch.
    pub fn stop_on_collision(self) -> Self {
        Self { collision: Some(true), ..self }
    }

    /// Removes a body that ends a step further than `distance` from the centre of mass.
    pub fn remove_beyond(self, distance: f64) -> Self {
        Self { escape: Some((false, distance)), ..self }
    }

    /// Stops when a body ends a step further than `distance` from the centre of mass.
    pub fn stop_beyond(self, distance: f64) -> Self {
        Self { escape: Some((true, distance)), ..self }
    }

    /// Reports each time that two bodies come within `distance` of each other.
    pub fn report_within(self, distance: f64) -> Self {
        Self { approach: Some((false, distance)), ..self }
    }

    /// Stops when two bodies come within `distance` of each other.
    pub fn stop_within(self, distance: f64) -> Self {
        Self { approach: Some((true, distance)), ..self }
    }

    fn looks(self) -> bool {
        self != Self::new()
    }

    fn stops(self, kind: EventKind) -> bool {
        match kind {
            EventKind::Collision => self.collision == Some(true),
            EventKind::Escape => matches!(self.escape, Some((true, _))),
            EventKind::Approach => matches!(self.approach, Some((true, _))),
            EventKind::Failure => true,
        }
    }

    /// Whether such an event takes a body away.
    fn removes(self, kind: EventKind) -> bool {
        match kind {
            EventKind::Collision => self.collision == Some(false),
            EventKind::Escape => matches!(self.escape, Some((false, _))),
            _ => false,
        }
    }

    fn removes_any(self) -> bool {
        self.removes(EventKind::Collision) || self.removes(EventKind::Escape)
    }

    /// The distances of an approach and of an escape, which may be out of any body's reach.
    fn distances(self) -> [f64; 2] {
        [self.approach.map_or(-NEVER, |(_, near)| near), self.escape.map_or(NEVER, |(_, far)| far)]
    }

    /// What a lookout has to see among `bodies`, if one can.
    fn sight<B: ThrongBackend>(self, bodies: &Bodies<B>) -> Option<Sight> {
        let sight = Sight { collides: self.collision.is_some(), distances: self.distances() };
        (self.looks() && bodies.box_sides().is_none()).then_some(sight)
    }

    /// Fails if they cannot be carried out on `bodies` under `force`.
    fn check<B: ThrongBackend>(self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>) -> Result<()> {
        for (what, (_, distance)) in [("an escape", self.escape), ("an approach", self.approach)]
            .into_iter()
            .filter_map(|(what, set)| Some((what, set?)))
        {
            if !(distance.is_finite() && distance > 0.0) {
                return Err(Error::Invalid(format!(
                    "the distance of {what} is {distance}, but must be finite and above 0"
                )));
            }
        }
        if self.collision.is_some() && bodies.attributes.radii.is_none() {
            return Err(Error::Invalid(
                "collisions need a radius for every body: a column `radius` in a file, or `Bodies::with_radii`".into(),
            ));
        }
        Err(Error::Unsupported(
            if self.looks() && bodies.dimension() > 3 {
                "events are found in up to 3 dimensions"
            } else if self.removes_any() && bodies.systems() > 1 {
                "the systems of an ensemble keep their size, so bodies cannot merge or be removed; stop the system instead"
            } else if self.removes_any() && ForceTerm::of(force).iter().any(ForceTerm::names_rows) {
                ROWS_ARE_NAMED
            } else {
                return Ok(());
            }
            .into(),
        ))
    }
}

const ROWS_ARE_NAMED: &str =
    "bonds and exclusions know bodies by their rows, so no body can be removed or change its row";

/// Something that happened in a run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// When the distance was crossed. For a failure, the last time at which all was well.
    pub time: f64,
    /// What happened.
    pub kind: EventKind,
    /// The [id](Bodies::ids) of the body. In a merger it is the one that remains.
    pub body: usize,
    /// The id of the body that it met.
    pub other: Option<usize>,
    /// Their system, which is 0 outside an ensemble.
    pub system: usize,
}

/// What an [`Event`] is. It prints as a word in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// Two bodies touched.
    Collision,
    /// A body went beyond the distance.
    Escape,
    /// Two bodies came within the distance.
    Approach,
    /// In an ensemble, a number turned non-finite, or an adaptive step shrank to nothing.
    Failure,
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Collision => "collision",
            Self::Escape => "escape",
            Self::Approach => "approach",
            Self::Failure => "failure",
        })
    }
}
