//! Taking one chunk through a block of steps.

use std::ops::Range;

use super::few::ACROSS;
use super::field::Pusher;
use super::watch::{HARD, is_unresolved};
use super::{Buffer, Health, Seating, Stage, Stages};
use crate::lanes::{Element, Isa, Pack, Register};
use crate::program::Trace;
use crate::real::Real;
use crate::samples::fill_normals;

/// What a chunk knows of itself.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chunk {
    pub index: usize,
    pub health: Health,
    /// Whether the last watch saw a kick that may be hard, and so kept the accelerations.
    pub wary: bool,
}

/// Given a chunk, its data, and the buffers of its positions and of its accelerations: sets those,
/// and gives whether the positions were in reach.
pub(super) type Force<'a, E> = &'a mut dyn FnMut(usize, &mut [E], [Buffer; 2]) -> bool;

/// How a chunk's buffers lie in memory: one after another, each as `[pack][axis][lane]`.
pub(super) struct Packing<E> {
    pub isa: Isa,
    pub seating: Seating,
    pub dimension: usize,
    /// The slots in a pack.
    pub width: usize,
    /// The elements in a buffer, which are whole registers.
    pub length: usize,
    /// The bodies of a system that have mass, and whether each lane holds a system of its own.
    pub sources: usize,
    pub across: bool,
    /// What the noise of each body is multiplied by, if there is any.
    pub noise: Vec<E>,
    /// The external field that is added to each force, if there is one.
    pub field: Option<Trace>,
}

impl<E: Element> Packing<E> {
    /// Where the first component of a chunk's `slot` lies in a buffer. The others are `width` apart.
    pub(super) fn offset(&self, slot: usize) -> usize {
        slot / self.width * self.width * self.dimension + slot % self.width
    }

    #[inline(always)]
    pub(super) fn span(&self, buffer: Buffer) -> Range<usize> {
        buffer.0 * self.length..(buffer.0 + 1) * self.length
    }

    /// Runs `stages` this many times on the buffers of `chunk`, which are `data`.
    #[inline(never)]
    pub(super) fn run<S: Register<Element = E>>(
        &self,
        stages: &Stages,
        steps: u64,
        chunk: &mut Chunk,
        data: &mut [E],
        force: Force<'_, E>,
    ) {
        S::vectorize(
            #[inline(always)]
            || self.steps::<S>(stages, steps, chunk, data, force),
        );
    }

    #[inline(always)]
    fn steps<S: Register<Element = E>>(
        &self,
        stages: &Stages,
        steps: u64,
        chunk: &mut Chunk,
        data: &mut [E],
        force: Force<'_, E>,
    ) {
        let mut field = self.field.as_ref().map(Pusher::<S>::new);
        for step in 0..steps {
            for stage in &stages.list {
                match *stage {
                    Stage::Sum { to, base, ref terms } => {
                        let terms = (&stages.rates[terms.clone()], &stages.factors[terms.clone()]);
                        self.sum::<S>(data, to, base, terms);
                    }
                    Stage::Force { to, positions, velocities, moment } => {
                        chunk.health.in_reach &= force(chunk.index, data, [positions, to]);
                        if let Some(field) = &mut field {
                            field.add(
                                self,
                                data,
                                to,
                                [positions, velocities],
                                stages.time(step, moment),
                            );
                        }
                    }
                    Stage::Noise { to } => {
                        self.draw::<S>(stages, step, chunk, &mut data[self.span(to)])
                    }
                    Stage::Scale { values, factors } => {
                        let [values, factors] = self.both(data, [values, factors]);
                        values.iter_mut().zip(factors).for_each(|(x, factor)| *x = *x * *factor);
                    }
                    Stage::Kepler { to, from, term, table } => {
                        self.kepler::<S>(data, [to, from], stages.factors[term], table);
                    }
                    Stage::Perturbation { accelerations, positions, table } => {
                        self.perturbation::<S>(data, [accelerations, positions], table);
                    }
                    Stage::Jacobi { to, from, back, table } => {
                        self.jacobi::<S>(data, [to, from], back, table);
                    }
                    Stage::Lookout { table } => {
                        chunk.health.marked |= self.look_out::<S>(data, stages.lookout, table);
                    }
                    Stage::Watch { accelerations, velocities } => {
                        let watched = [Buffer::WATCHED, accelerations, velocities];
                        let [dt, typical] = stages.watch;
                        let hard =
                            exceeds::<S>(&data[self.span(accelerations)], dt, HARD * typical);
                        if hard || chunk.wary {
                            if chunk.wary
                                && self.may_be_unresolved::<S>(stages.watch, watched, data)
                            {
                                self.mark(stages.watch, watched, chunk, data);
                            }
                            self.sum::<S>(data, Buffer::WATCHED, Some(accelerations), (&[], &[]));
                            chunk.wary = hard;
                        }
                    }
                }
            }
        }
    }

    /// Two different buffers.
    #[inline(always)]
    pub(super) fn both<'a>(&self, data: &'a mut [E], [a, b]: [Buffer; 2]) -> [&'a mut [E]; 2] {
        data.get_disjoint_mut([self.span(a), self.span(b)]).expect("the buffers differ")
    }

    /// Each term is rounded twice, as tensor operations would round it.
    #[inline(always)]
    fn sum<S: Register<Element = E>>(
        &self,
        data: &mut [E],
        to: Buffer,
        base: Option<Buffer>,
        (rates, factors): (&[Buffer], &[f64]),
    ) {
        if let (&[rate], true) = (rates, base == Some(to) && rates.first() != Some(&to)) {
            let ([rates, values], factor) =
                (self.both(data, [rate, to]), Pack::constant(factors[0]));
            for (rate, value) in rates.chunks_exact(S::LANES).zip(values.chunks_exact_mut(S::LANES))
            {
                (Pack::<S, 1>::load(rate) * factor + Pack::load(value)).store(value);
            }
            return;
        }
        macro_rules! sum {
            ($registers:expr, $elements:expr) => {
                for at in $elements.step_by($registers * S::LANES) {
                    let mut sum = match base {
                        Some(base) => {
                            Pack::<S, $registers>::load(&data[base.0 * self.length + at..])
                        }
                        None => Pack::constant(0.0),
                    };
                    for (rate, &factor) in rates.iter().zip(factors) {
                        sum += Pack::<S, $registers>::load(&data[rate.0 * self.length + at..])
                            * factor;
                    }
                    sum.store(&mut data[to.0 * self.length + at..]);
                }
            };
        }
        // The registers of a whole pack of systems share each factor.
        if self.across && self.dimension == 3 {
            return sum!({ 3 * ACROSS }, (0..self.length));
        }
        // So do three at a time, as a small system in three dimensions has.
        let whole = self.length - self.length % (3 * S::LANES);
        sum!(3, (0..whole));
        sum!(1, (whole..self.length));
    }

    #[inline(never)]
    fn draw<S: Register<Element = E>>(
        &self,
        stages: &Stages,
        step: u64,
        chunk: &Chunk,
        to: &mut [E],
    ) {
        let (size, dimension) = (self.seating.chunk, self.dimension);
        let bodies = &self.seating.bodies[chunk.index * size..][..size];
        // Bodies that feel noise all have mass, so those of a chunk are one run.
        let (first, last) = (bodies[0] as usize, bodies[size - 1] as usize);
        let mut normals = vec![E::default(); (last + 1 - first) * dimension];
        fill_normals::<S>(stages.key(step), (first * dimension) as u64, &mut normals);
        for (lanes, pack) in bodies.chunks(self.width).zip(to.chunks_mut(self.width * dimension)) {
            for (lane, body) in lanes.iter().map(|&body| body as usize).enumerate() {
                for (axis, &normal) in
                    normals[(body - first) * dimension..][..dimension].iter().enumerate()
                {
                    pack[axis * self.width + lane] = normal * self.noise[body];
                }
            }
        }
    }

    /// A quick look at all bodies, where they lie in whole registers.
    #[inline(always)]
    fn may_be_unresolved<S: Register<Element = E>>(
        &self,
        [dt, typical]: [f64; 2],
        watched: [Buffer; 3],
        data: &[E],
    ) -> bool {
        if self.width < S::LANES || self.dimension > 3 {
            return true;
        }
        let (zero, mut any) = (Pack::<S, 1>::constant(0.0), false);
        for pack in (0..self.length).step_by(self.width * self.dimension) {
            for first in (pack..pack + self.width).step_by(S::LANES) {
                let mut axes = [[zero; 3]; 3];
                for (axis, values) in axes[..self.dimension].iter_mut().enumerate() {
                    for (value, buffer) in values.iter_mut().zip(watched) {
                        *value =
                            Pack::load(&data[buffer.0 * self.length + first + axis * self.width..]);
                    }
                }
                any |=
                    Pack::<S, 1>::any(is_unresolved(axes.into_iter(), zero + dt, zero + typical));
            }
        }
        any
    }

    #[cold]
    #[inline(never)]
    fn mark(
        &self,
        [dt, typical]: [f64; 2],
        watched: [Buffer; 3],
        chunk: &mut Chunk,
        data: &mut [E],
    ) {
        for slot in 0..self.seating.chunk {
            let offset = self.offset(slot);
            let axes = (0..self.dimension).map(|axis| {
                watched
                    .map(|buffer| data[buffer.0 * self.length + offset + axis * self.width].into())
            });
            if is_unresolved::<f64>(axes, dt, typical) {
                data[self.span(Buffer::MARKS)][offset] = E::narrow(1.0);
                chunk.health.marked = true;
            }
        }
    }
}

/// Whether any of `accelerations` changes a velocity by more than `speed` in `dt`.
#[inline(always)]
fn exceeds<S: Register>(accelerations: &[S::Element], dt: f64, speed: f64) -> bool {
    let limit = Pack::<S, 1>::constant(speed / dt.abs());
    let mut any = limit.lower(limit);
    for register in accelerations.chunks_exact(S::LANES) {
        any = any | Pack::<S, 1>::load(register).abs().greater(limit);
    }
    Pack::<S, 1>::any(any)
}
