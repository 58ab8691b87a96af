//! What a step is made of.

use std::ops::Range;

use super::Clock;
use crate::random::Key;

/// One of the `[n, d]` arrays that stages work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Buffer(pub usize);

impl Buffer {
    /// The bodies' positions.
    pub const POSITIONS: Self = Self(0);
    /// The bodies' velocities.
    pub const VELOCITIES: Self = Self(1);
    /// What rounding has taken from the positions and from the velocities.
    pub const RESIDUALS: [Self; 2] = [Self(2), Self(3)];
    /// For values that the very next stages use up.
    pub const SCRATCH: [Self; 2] = [Self(4), Self(5)];
    /// The accelerations at the last [`Stage::Watch`].
    pub const WATCHED: Self = Self(6);
    /// 1 for the bodies that a [`Stage::Watch`] has marked, and 0 for the others.
    pub const MARKS: Self = Self(7);
    /// The positions that the lists of neighbours were made from. A force renews them when a body
    /// has moved too far.
    pub const REFERENCE: Self = Self(8);

    /// Buffer `index` of an integrator's own.
    pub const fn own(index: usize) -> Self {
        Self(9 + index)
    }
}

/// Buffers that each hold one number for each body, along their first axis, from this one on. Only
/// the runs that need them have them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table(pub Buffer);

/// What a buffer of a [`Table`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// The body's share of the mass of its system.
    Share,
    /// Its radius.
    Radius,
    /// The two counts of a [`Stage::Lookout`].
    SinceFirst,
    /// See [`SinceFirst`](Self::SinceFirst).
    SinceLast,
    /// G times its own mass and that which it orbits, or 0 for the first body of a system.
    Mu,
    /// Its place among the sources, or [`Table::LAST`] if it has no mass.
    Place,
    /// Minus one over the share of the mass that it orbits, or 1 for the first body.
    Scale,
    /// Minus its share of the mass that [`Mu`](Self::Mu) counts, or 1 for the first body.
    Weight,
}

impl Table {
    /// The number of its buffers.
    pub const LENGTH: usize = 8;
    /// A place after all others.
    pub const LAST: f64 = 1e9;

    /// The buffer of `entry`.
    pub const fn of(self, entry: Entry) -> Buffer {
        Buffer(self.0.0 + entry as usize)
    }
}

/// One operation on whole buffers. Its numbers are apart, so that it can key a cache of kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Stage {
    /// Starts from `base`, or from 0, and adds each of these `terms` in turn: a rate times its factor.
    Sum { to: Buffer, base: Option<Buffer>, terms: Range<usize> },
    /// The accelerations of bodies with these `positions` and `velocities`, at one of the list's moments.
    Force { to: Buffer, positions: Buffer, velocities: Buffer, moment: usize },
    /// Standard normal numbers, each over the root of its body's mass. A step has one at most.
    Noise { to: Buffer },
    /// Marks the bodies whose accelerations [the step did not resolve](super::is_unresolved).
    Watch { accelerations: Buffer, velocities: Buffer },
    /// Multiplies each number by its like in another buffer.
    Scale { values: Buffer, factors: Buffer },
    /// Moves positions and velocities along Kepler's orbits, for the time that is the factor of a `term`.
    Kepler { to: [Buffer; 2], from: [Buffer; 2], term: usize, table: Table },
    /// Takes the pull of those orbits out of some accelerations.
    Perturbation { accelerations: Buffer, positions: Buffer, table: Table },
    /// Turns vectors into Jacobi's, or back. The first body of a system then stands for its centre
    /// of mass, each other one is taken from the centre of those before it, and one without mass
    /// from that of all. The buffers differ.
    Jacobi { to: Buffer, from: Buffer, back: bool, table: Table },
    /// [Counts](crate::orbits::count_since) the looks since a body might have had an event.
    Lookout { table: Table },
}

/// A list of stages with their numbers.
#[derive(Clone, Debug, Default)]
pub struct Stages {
    /// The stages in order.
    pub list: Vec<Stage>,
    /// The rate of each term.
    pub rates: Vec<Buffer>,
    /// The factor of each term.
    pub factors: Vec<f64>,
    /// The key of the noise, and the number of the first step. Each step folds its own into the key.
    pub noise: Option<(Key, u64)>,
    /// The time at the start of the first step, and the length of a step.
    pub clock: Clock,
    /// How far into the step each force is taken.
    pub moments: Vec<f64>,
    /// The same for the next force that is added. A drift moves it on.
    pub elapsed: f64,
    /// For a watch: the length of the step, and a speed that is typical of the bodies.
    pub watch: [f64; 2],
    /// For a lookout: the length of the step, and the distances of an approach and of an escape.
    pub lookout: [f64; 3],
    /// Whether drifts and kicks keep their residuals.
    pub compensated: bool,
}

impl Stages {
    /// An empty list for bodies that are `compensated` or not.
    pub fn new(compensated: bool) -> Self {
        Self { compensated, ..Self::default() }
    }

    /// Empties the list, and keeps its memory.
    pub fn clear(&mut self) {
        self.list.clear();
        self.rates.clear();
        self.factors.clear();
        self.moments.clear();
        self.elapsed = 0.0;
    }

    /// `to = base + Σ rate × factor`. Any of the buffers may be the same.
    pub fn sum(
        &mut self,
        to: Buffer,
        base: Option<Buffer>,
        terms: impl IntoIterator<Item = (Buffer, f64)>,
    ) {
        let first = self.rates.len();
        for (rate, factor) in terms {
            self.rates.push(rate);
            self.factors.push(factor);
        }
        self.list.push(Stage::Sum { to, base, terms: first..self.rates.len() });
    }

    /// Adds `velocities × dt` to the positions.
    pub fn drift(&mut self, velocities: Buffer, dt: f64) {
        self.advance(Buffer::POSITIONS, Buffer::RESIDUALS[0], velocities, dt);
        self.elapsed += dt;
    }

    /// Sets `to` to the positions and velocities that Kepler's orbits lead to `from` these in `dt`.
    pub fn kepler(&mut self, to: [Buffer; 2], from: [Buffer; 2], dt: f64, table: Table) {
        self.list.push(Stage::Kepler { to, from, term: self.rates.len(), table });
        self.rates.push(from[1]);
        self.factors.push(dt);
        self.elapsed += dt;
    }

    /// Adds `accelerations × dt` to the velocities.
    pub fn kick(&mut self, accelerations: Buffer, dt: f64) {
        self.advance(Buffer::VELOCITIES, Buffer::RESIDUALS[1], accelerations, dt);
    }

    fn advance(&mut self, value: Buffer, residual: Buffer, rate: Buffer, dt: f64) {
        if !self.compensated {
            return self.sum(value, Some(value), [(rate, dt)]);
        }
        // Kahan's sum. The factors of ±1 are numbers that a kernel is given, so no compiler can
        // see that the terms cancel.
        let [before, taken] = Buffer::SCRATCH;
        self.sum(residual, Some(residual), [(rate, dt)]);
        self.sum(before, Some(value), []);
        self.sum(value, Some(value), [(residual, 1.0)]);
        self.sum(taken, Some(value), [(before, -1.0)]);
        self.sum(residual, Some(residual), [(taken, -1.0)]);
    }

    /// Sets `to` to the accelerations at these positions and velocities.
    pub fn force(&mut self, to: Buffer, [positions, velocities]: [Buffer; 2]) {
        self.list.push(Stage::Force { to, positions, velocities, moment: self.moments.len() });
        self.moments.push(self.elapsed);
    }

    /// The buffer that holds what is owed to these `positions`, if there is one.
    pub fn residuals_of(&self, positions: Buffer) -> Option<Buffer> {
        (self.compensated && positions == Buffer::POSITIONS).then_some(Buffer::RESIDUALS[0])
    }

    /// The time at a `moment` of this step of a block.
    pub fn time(&self, step: u64, moment: usize) -> f64 {
        self.clock.later(step, self.moments[moment])
    }

    /// Sets `to` to the noise of step `number` under `key`; in later steps, to that of the next numbers.
    pub fn draw(&mut self, to: Buffer, key: Key, number: u64) {
        self.noise = Some((key, number));
        self.list.push(Stage::Noise { to });
    }

    /// The key of the noise in this step of a block.
    pub fn key(&self, step: u64) -> Key {
        let (key, first) = self.noise.expect("the list draws noise");
        key.fold_in(first + step)
    }

    /// The buffers that `stage` reads, and those that it writes.
    pub fn buffers(stage: &Stage, rates: &[Buffer]) -> [Vec<Buffer>; 2] {
        match *stage {
            Stage::Sum { to, base, ref terms } => {
                [base.iter().chain(&rates[terms.clone()]).copied().collect(), vec![to]]
            }
            Stage::Force { to, positions, .. } => [vec![positions], vec![to]],
            Stage::Noise { to } => [Vec::new(), vec![to]],
            Stage::Watch { accelerations, velocities } => [
                vec![accelerations, velocities, Buffer::WATCHED, Buffer::MARKS],
                vec![Buffer::WATCHED, Buffer::MARKS],
            ],
            Stage::Scale { values, factors } => [vec![values, factors], vec![values]],
            Stage::Kepler { to, from: [x, v], table, .. } => {
                [vec![x, v, table.of(Entry::Mu)], to.to_vec()]
            }
            Stage::Perturbation { accelerations, positions, table } => {
                [vec![accelerations, positions, table.of(Entry::Mu)], vec![accelerations]]
            }
            Stage::Jacobi { to, from, back, table } => {
                let weights = if back { Entry::Weight } else { Entry::Share };
                let [weights, place, scale] =
                    [weights, Entry::Place, Entry::Scale].map(|entry| table.of(entry));
                [vec![from, weights, place, scale], vec![to]]
            }
            Stage::Lookout { table } => {
                let counts = [Entry::SinceFirst, Entry::SinceLast].map(|entry| table.of(entry));
                let constants = [Entry::Share, Entry::Radius].map(|entry| table.of(entry));
                let state = [Buffer::POSITIONS, Buffer::VELOCITIES];
                [[state, constants, counts].concat(), counts.to_vec()]
            }
        }
    }
}

impl Stage {
    /// Whether a body needs the rows of the other bodies of its system, though it is no force.
    pub fn spans_systems(&self) -> bool {
        matches!(self, Self::Jacobi { .. } | Self::Lookout { .. })
    }
}
