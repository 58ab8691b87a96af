//! The buffers of a run on the CPU, seated so that chunks of them stay in cache for a whole block.

use rayon::prelude::*;

use super::chunk::{Chunk, Packing};
use super::few::{ACROSS, Few, Scratch};
use super::many::Many;
use super::neighbours::Neighbours;
use super::passes::Passes;
use super::strength::Precise;
use super::{Buffer, Census, Health, Pull, Seating, Stage, Stages};
use crate::lanes::{self, Aligned, Isa, Register, WithRegister};
use crate::program::Trace;

/// The most bodies for which three passes beat the tiled sums.
const FEW: usize = 96;
/// The most massive bodies that every chunk of test bodies moves for itself.
const FEW_MASSIVE: usize = 64;
/// The most bodies of a system that shares its registers with other systems.
const FEW_ACROSS: usize = 16;
/// The slots of a chunk of test bodies.
const BELT: usize = 256;
/// Below this many pairs or elements, waking the thread pool costs more than it gains.
const POOL_WORK: usize = 1 << 16;

enum Force<E> {
    Few(Few<E>, Scratch<E>),
    /// The sums over all pairs, and any over lists.
    Many(Many<E>, Option<Box<Neighbours<E>>>),
}

/// The buffers of all bodies, and the force on them.
pub struct State<E> {
    packing: Packing<E>,
    force: Force<E>,
    chunks: Vec<Chunk>,
    /// `[chunk][buffer]`.
    data: Aligned<E>,
    /// Where each body's first component lies in the first buffer, unless the bodies lie as rows.
    offsets: Option<Vec<usize>>,
    finite: bool,
}

impl<E: Precise> State<E> {
    /// This many `buffers` of zeros for at least one body, under the sum of `pulls`.
    /// `noise` is what that of each body is multiplied by, if there will be any.
    #[inline(never)]
    pub fn new(
        isa: Isa,
        census: &Census<'_>,
        dimension: usize,
        buffers: usize,
        pulls: Vec<Pull>,
        noise: &[f64],
    ) -> Result<Self, String> {
        let (lanes, Census { kin, each, massive, .. }) = (isa.lanes::<E>(), *census);
        let around = Pull::neighbourhood(&pulls);
        let (seating, width) = if pulls.is_empty() || dimension > 3 || around.is_some() {
            (Seating::together(census), 0)
        } else if kin >= lanes.max(2) && (2..=FEW_ACROSS).contains(&each) {
            (Seating::across(census, ACROSS * lanes), ACROSS * lanes)
        } else if each <= FEW {
            (Seating::side_by_side(census, each.next_multiple_of(lanes), 1), lanes)
        } else if massive <= FEW_MASSIVE && pulls.iter().all(|pull| pull.from_massive) {
            (Seating::around_massive(census, BELT.min(each.next_multiple_of(lanes))), lanes)
        } else {
            (Seating::together(census), 0)
        };
        let force = if width == 0 {
            let (listed, direct) = pulls.into_iter().partition(|pull| pull.listed.is_some());
            let near = around.map(|around| Neighbours::new(isa, listed, around, &seating));
            Force::Many(Many::new(isa, direct, census, &seating), near.transpose()?.map(Box::new))
        } else {
            let few = Few::new(isa, pulls, census, &seating, width > lanes)?;
            let scratch = few.scratch();
            Force::Few(few, scratch)
        };
        let (count, size) = (seating.bodies.len() / seating.chunk, seating.chunk);
        let length = (size * dimension).next_multiple_of(lanes);
        let noise = noise.iter().copied().map(E::narrow).collect();
        let packing = Packing {
            isa,
            seating,
            dimension,
            width: width.max(1),
            length,
            sources: massive,
            across: width > lanes,
            noise,
            field: None,
        };
        let offset = |&slot: &u32| {
            slot as usize / size * buffers * length + packing.offset(slot as usize % size)
        };
        let as_rows = width == 0 && packing.seating.is_plain();
        Ok(Self {
            offsets: (!as_rows).then(|| packing.seating.slots.iter().map(offset).collect()),
            chunks: (0..count)
                .map(|index| Chunk { index, health: Health::GOOD, wary: false })
                .collect(),
            data: Aligned::zeros(count * buffers * length),
            packing,
            force,
            finite: true,
        })
    }

    /// Adds the program of an external `field` to the force.
    #[must_use]
    pub fn with_field(mut self, field: Option<Trace>) -> Self {
        self.packing.field = field;
        self
    }

    /// Whether the force is taken in three passes over chunks, and not by the tiled sums. Only then
    /// can it run the stages that [span systems](Stage::spans_systems).
    pub fn is_chunked(&self) -> bool {
        matches!(self.force, Force::Few(..))
    }

    /// Whether each lane holds a system of its own.
    #[cfg(test)]
    pub(super) fn is_across(&self) -> bool {
        self.packing.across
    }

    /// How often lists of neighbours have been made.
    #[cfg(test)]
    pub(super) fn makings(&self) -> u64 {
        if let Force::Many(_, Some(near)) = &self.force { near.makings } else { 0 }
    }

    /// Overwrites `buffer` with `rows`: `[bodies, dimension]`.
    pub fn load(&mut self, buffer: Buffer, rows: &[E]) {
        if let (Buffer::REFERENCE, Force::Many(_, Some(near))) = (buffer, &mut self.force) {
            near.is_made = false;
        }
        let Packing { seating, dimension, width, .. } = &self.packing;
        let (span, size) = (self.packing.span(buffer), self.data.len() / self.chunks.len());
        if self.offsets.is_none() {
            return self.data[span][..rows.len()].copy_from_slice(rows);
        }
        for (data, bodies) in self.data.chunks_mut(size).zip(seating.bodies.chunks(seating.chunk)) {
            let packs = data[span.clone()].chunks_mut(width * dimension);
            for (pack, lanes) in packs.zip(bodies.chunks(*width)) {
                for (lane, &body) in lanes.iter().enumerate() {
                    let row = rows[body as usize * dimension..][..*dimension].iter().enumerate();
                    row.for_each(|(axis, &value)| pack[axis * width + lane] = value);
                }
            }
        }
    }

    /// Appends the rows of `buffer` to `to`, each number through `convert`.
    pub fn read<T: Copy>(&self, buffer: Buffer, to: &mut Vec<T>, convert: impl Fn(E) -> T) {
        let Packing { seating, dimension, width, .. } = &self.packing;
        let data = &self.data[self.packing.span(buffer).start..];
        let Some(offsets) = &self.offsets else {
            return to.extend(data[..seating.slots.len() * dimension].iter().copied().map(convert));
        };
        let start = to.len();
        to.resize(start + offsets.len() * dimension, convert(data[0]));
        // A row of a constant length is no loop.
        macro_rules! gather {
            ($dimension:expr) => {
                for (row, offset) in to[start..].chunks_exact_mut($dimension).zip(offsets) {
                    for (axis, value) in row.iter_mut().enumerate() {
                        *value = convert(data[offset + axis * width]);
                    }
                }
            };
        }
        if *dimension == 3 { gather!(3) } else { gather!(*dimension) }
    }

    /// The rows of each of `buffers`. If any is not finite, [`health`](Self::health) will say so.
    pub fn store(&mut self, buffers: &[Buffer]) -> Vec<Vec<E>> {
        let rows = |&buffer: &Buffer| {
            let mut rows = Vec::new();
            self.read(buffer, &mut rows, |value| value);
            (lanes::magnitude(self.packing.isa, &rows).is_finite(), rows)
        };
        let large = self.packing.seating.slots.len() * self.packing.dimension >= POOL_WORK;
        let (finite, rows): (Vec<bool>, _) = if large {
            buffers.par_iter().map(rows).unzip()
        } else {
            buffers.iter().map(rows).unzip()
        };
        self.finite &= !finite.contains(&false);
        rows
    }

    /// What has happened since this was last asked.
    pub fn health(&mut self) -> Health {
        let mut all = Health { finite: std::mem::replace(&mut self.finite, true), ..Health::GOOD };
        for chunk in &mut self.chunks {
            let health = std::mem::replace(&mut chunk.health, Health::GOOD);
            (all.in_reach, all.marked) =
                (all.in_reach && health.in_reach, all.marked || health.marked);
        }
        all
    }

    /// Runs `stages` this many times.
    #[inline(never)]
    pub fn run(&mut self, stages: &Stages, steps: u64) {
        E::dispatch(self.packing.isa, Block { state: self, stages, steps });
    }
}

struct Block<'a, E> {
    state: &'a mut State<E>,
    stages: &'a Stages,
    steps: u64,
}

impl<E: Precise> WithRegister<E> for Block<'_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let Self { state: State { packing, force, chunks, data, .. }, stages, steps } = self;
        let (few, scratch) = match force {
            Force::Few(few, scratch) => (&*few, scratch),
            Force::Many(many, near) => {
                let (packing, is_listed) = (&*packing, near.is_some());
                let force = &mut |_, data: &mut [E], [positions, to]: [Buffer; 2]| {
                    let [from, sums] = packing.both(data, [positions, to]);
                    let in_reach = many.evaluate(from, sums);
                    let Some(near) = near else { return in_reach };
                    let spans = [positions, Buffer::RESIDUALS[0], Buffer::REFERENCE, to]
                        .map(|buffer| packing.span(buffer));
                    let [from, residuals, reference, sums] =
                        data.get_disjoint_mut(spans).expect("the buffers differ");
                    let residuals = stages.residuals_of(positions).map(|_| &*residuals);
                    near.add::<S>((from, residuals), reference, sums) & in_reach
                };
                let mut run = || packing.run::<S>(stages, steps, &mut chunks[0], data, force);
                // A step shares out work several times, which is quicker from within the pool.
                let pooled = is_listed && packing.length >= POOL_WORK / 16;
                return if pooled { rayon::scope(|_| run()) } else { run() };
            }
        };
        let evaluate = match (packing.width > S::LANES, packing.dimension) {
            (false, 1) => Passes::<S, 1, 1>::evaluate,
            (false, 2) => Passes::<S, 1, 2>::evaluate,
            (false, _) => Passes::<S, 1, 3>::evaluate,
            (true, 1) => Passes::<S, ACROSS, 1>::evaluate,
            (true, 2) => Passes::<S, ACROSS, 2>::evaluate,
            (true, _) => Passes::<S, ACROSS, 3>::evaluate,
        };
        let run = |scratch: &mut Scratch<E>, (chunk, data): (&mut Chunk, &mut [E])| {
            let force = &mut |chunk, data: &mut [E], buffers| {
                let [positions, to] = packing.both(data, buffers);
                evaluate(few, scratch, chunk, positions, to)
            };
            packing.run::<S>(stages, steps, chunk, data, force);
        };
        let size = data.len() / chunks.len();
        let work = || {
            let cost = |stage: &Stage| match stage {
                Stage::Force { .. } | Stage::Lookout { .. } => few.pairs(),
                Stage::Kepler { .. } => 3 * packing.length,
                _ => packing.length / 8,
            };
            (stages.list.iter().map(cost).sum::<usize>() * chunks.len())
                .saturating_mul(steps as usize)
        };
        if chunks.len() > 1 && work() >= 4 * POOL_WORK {
            chunks
                .par_iter_mut()
                .zip(data.par_chunks_mut(size))
                .for_each_init(|| few.scratch(), run);
        } else {
            chunks.iter_mut().zip(data.chunks_mut(size)).for_each(|chunk| run(scratch, chunk));
        }
    }
}

/// Makes this crate, which is always optimised, the one that compiles the loops. Other crates link
/// to its copy of a generic function that is never inlined.
#[doc(hidden)]
#[inline(never)]
pub fn precompiled() -> [*const (); 4] {
    [State::<f32>::new as _, State::<f64>::new as _, State::<f32>::run as _, State::<f64>::run as _]
}
