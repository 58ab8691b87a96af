//! The stages of orbits and events, on the buffers of one chunk in up to three dimensions.

use super::chunk::Packing;
use super::{Buffer, Entry, Table};
use crate::lanes::{Element, Pack, Register};
use crate::orbits::{self, MARGIN, Triple, minus, plus, times};
use crate::real::Real;

/// Two registers hide most of each other's latency, and hold the Sun and its planets in f64.
type Lanes<S> = Pack<S, 2>;

/// The slots of a [`Lanes`]. After the last register of a chunk, that one is taken again.
#[derive(Clone, Copy)]
struct Slots<'a, E> {
    packing: &'a Packing<E>,
    /// The first slot of each register, and where it lies in a buffer.
    firsts: [usize; 2],
    offsets: [usize; 2],
}

impl<'a, E: Element> Slots<'a, E> {
    #[inline(always)]
    fn new<S: Register>(packing: &'a Packing<E>, first: usize) -> Self {
        let next = first + S::LANES;
        let firsts = [first, if next < packing.seating.chunk { next } else { first }];
        // The widths are powers of two, so this needs no division.
        let (within, dimension) = (packing.width - 1, packing.dimension);
        let offsets = [
            (firsts[0] & !within) * dimension + (firsts[0] & within),
            (firsts[1] & !within) * dimension + (firsts[1] & within),
        ];
        Self { packing, firsts, offsets }
    }

    #[inline(always)]
    fn load<S: Register<Element = E>>(&self, data: &[E], buffer: Buffer, axis: usize) -> Lanes<S> {
        let Packing { length, width, dimension, seating, .. } = self.packing;
        let values = &data[buffer.0 * length + axis * width..];
        if *width >= S::LANES {
            let [a, b] = self.offsets;
            return Pack::new([S::load(&values[a..]), S::load(&values[b..])]);
        }
        let mut lanes = [E::default(); 32];
        for (slot, lane) in (self.firsts[0]..).zip(&mut lanes[..2 * S::LANES]) {
            *lane = values[slot.min(seating.chunk - 1) * dimension];
        }
        Pack::load(&lanes)
    }

    #[inline(always)]
    fn store<S: Register<Element = E>>(&self, data: &mut [E], at: (Buffer, usize), x: Lanes<S>) {
        let (Packing { length, width, dimension, seating, .. }, (buffer, axis)) =
            (self.packing, at);
        let values = &mut data[buffer.0 * length + axis * width..];
        if *width >= S::LANES {
            x.0[0].store(&mut values[self.offsets[0]..]);
            return x.0[1].store(&mut values[self.offsets[1]..]);
        }
        let mut lanes = [E::default(); 32];
        x.store(&mut lanes);
        for (slot, &lane) in (self.firsts[0]..seating.chunk).zip(&lanes[..2 * S::LANES]) {
            values[slot * dimension] = lane;
        }
    }

    #[inline(always)]
    fn rows<S: Register<Element = E>>(&self, data: &[E], buffer: Buffer) -> Triple<Lanes<S>> {
        let mut rows = [Pack::constant(0.0); 3];
        for (axis, row) in rows.iter_mut().enumerate() {
            if axis < self.packing.dimension {
                *row = self.load(data, buffer, axis);
            }
        }
        rows
    }

    #[inline(always)]
    fn set<S: Register<Element = E>>(&self, data: &mut [E], to: Buffer, rows: Triple<Lanes<S>>) {
        for (axis, row) in rows.into_iter().enumerate() {
            if axis < self.packing.dimension {
                self.store(data, (to, axis), row);
            }
        }
    }

    /// A component of the source of this `index` in the system of each slot. The chunk is in packs.
    #[inline(always)]
    fn source<S: Register<Element = E>>(
        &self,
        data: &[E],
        (buffer, axis): (Buffer, usize),
        index: usize,
    ) -> Lanes<S> {
        let &Packing { length, width, dimension, across, .. } = self.packing;
        let start = buffer.0 * length + axis * width;
        if !across {
            return Pack::splat(
                data[start + index / S::LANES * S::LANES * dimension + index % S::LANES],
            );
        }
        let (pack, [a, b]) = (&data[start + index * width * dimension..], self.firsts);
        Pack::new([S::load(&pack[a & (width - 1)..]), S::load(&pack[b & (width - 1)..])])
    }

    #[inline(always)]
    fn sources<S: Register<Element = E>>(
        &self,
        data: &[E],
        buffer: Buffer,
        index: usize,
    ) -> Triple<Lanes<S>> {
        let mut rows = [Pack::constant(0.0); 3];
        for (axis, row) in rows.iter_mut().enumerate() {
            if axis < self.packing.dimension {
                *row = self.source(data, (buffer, axis), index);
            }
        }
        rows
    }
}

impl<E: Element> Packing<E> {
    /// Calls `work` for all slots. Each stage is a function of its own, to keep the loop of steps small.
    #[inline(always)]
    fn each<S: Register<Element = E>>(&self, mut work: impl FnMut(Slots<'_, E>)) {
        S::vectorize(
            #[inline(always)]
            || {
                let mut first = 0;
                while first < self.seating.chunk {
                    work(Slots::new::<S>(self, first));
                    first += 2 * S::LANES;
                }
            },
        );
    }

    #[inline(never)]
    pub(super) fn kepler<S: Register<Element = E>>(
        &self,
        data: &mut [E],
        [to, from]: [[Buffer; 2]; 2],
        dt: f64,
        table: Table,
    ) {
        self.each::<S>(
            #[inline(always)]
            |slots| {
                let state = [slots.rows::<S>(data, from[0]), slots.rows(data, from[1])];
                let mu = slots.load(data, table.of(Entry::Mu), 0);
                let [x, v] = orbits::drift(state, mu, Pack::constant(dt), E::DOUBLE);
                slots.set(data, to[0], x);
                slots.set(data, to[1], v);
            },
        );
    }

    #[inline(never)]
    pub(super) fn perturbation<S: Register<Element = E>>(
        &self,
        data: &mut [E],
        [accelerations, positions]: [Buffer; 2],
        table: Table,
    ) {
        self.each::<S>(
            #[inline(always)]
            |slots| {
                let (all, x) = (slots.rows::<S>(data, accelerations), slots.rows(data, positions));
                let mu = slots.load(data, table.of(Entry::Mu), 0);
                slots.set(data, accelerations, orbits::without_central_pull(all, x, mu));
            },
        );
    }

    #[inline(never)]
    pub(super) fn jacobi<S: Register<Element = E>>(
        &self,
        data: &mut [E],
        [to, from]: [Buffer; 2],
        back: bool,
        table: Table,
    ) {
        let weights = table.of(if back { Entry::Weight } else { Entry::Share });
        self.each::<S>(
            #[inline(always)]
            |slots| {
                let (zero, one) = (Lanes::<S>::constant(0.0), Pack::constant(1.0));
                let place = slots.load::<S>(data, table.of(Entry::Place), 0);
                let is_first = place.equal(zero);
                // Going there, the sources before a body count, and coming back the others. The
                // first counts in any case, and comes last because it is the largest term.
                let (mut left, sign) = match back {
                    true => (-place + 1.5, one),
                    false => (Pack::select(is_first, Table::LAST, place) - 1.5, -one),
                };
                let mut sum = [zero; 3];
                for index in 1..self.sources {
                    let weight = slots.source::<S>(data, (weights, 0), index);
                    let weight = Pack::select(left.greater(zero), weight, zero);
                    (sum, left) =
                        (plus(sum, slots.sources(data, from, index), weight), left + sign);
                }
                sum = plus(sum, slots.sources(data, from, 0), slots.source(data, (weights, 0), 0));
                let own = times(slots.rows(data, from), Pack::select(is_first, zero, one));
                let scale = if back { one } else { slots.load(data, table.of(Entry::Scale), 0) };
                slots.set(data, to, plus(own, sum, scale));
            },
        );
    }

    /// Gives whether any body might have an event.
    #[inline(never)]
    pub(super) fn look_out<S: Register<Element = E>>(
        &self,
        data: &mut [E],
        [dt, approach, escape]: [f64; 3],
        table: Table,
    ) -> bool {
        let [shares, radii, first, last] =
            [Entry::Share, Entry::Radius, Entry::SinceFirst, Entry::SinceLast]
                .map(|at| table.of(at));
        let mut any = false;
        self.each::<S>(
            #[inline(always)]
            |slots| {
                let (zero, dt) = (Lanes::<S>::constant(0.0), Pack::constant(dt));
                let x = slots.rows::<S>(data, Buffer::POSITIONS);
                let (v, radius) =
                    (slots.rows(data, Buffer::VELOCITIES), slots.load(data, radii, 0));
                let (mut centre, mut saw) = ([zero; 3], zero.lower(zero));
                for index in 0..self.sources {
                    let there = slots.sources(data, Buffer::POSITIONS, index);
                    centre = plus(centre, there, slots.source(data, (shares, 0), index));
                    let sweep = times(minus(slots.sources(data, Buffer::VELOCITIES, index), v), dt);
                    // A body meets itself at no distance and no speed, which is moved out of reach.
                    let mut apart = minus(there, x);
                    let is_own =
                        (orbits::dot(apart, apart) + orbits::dot(sweep, sweep)).equal(zero);
                    apart[0] = Pack::select(is_own, orbits::NEVER, apart[0]);
                    let contact = radius + slots.source::<S>(data, (radii, 0), index);
                    let distances = [contact, Pack::constant(approach)];
                    saw = saw | orbits::may_meet([apart, sweep], distances, MARGIN);
                }
                saw = saw | orbits::may_leave(minus(x, centre), Pack::constant(escape));
                let counts = [slots.load::<S>(data, first, 0), slots.load(data, last, 0)];
                let counts = orbits::count_since(counts, saw);
                slots.store(data, (first, 0), counts[0]);
                slots.store(data, (last, 0), counts[1]);
                any |= Lanes::<S>::any(saw);
            },
        );
        any
    }
}
