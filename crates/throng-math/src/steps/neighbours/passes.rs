//! One term's force within one patch, in three passes: distances, the formula, and the sums.
//!
//! A body meets a whole cluster at a time. The first pass drops the clusters that have no body
//! within the cutoff, so the skin costs little. Only the second is compiled for each law.

use super::Term;
use super::patch::Patch;
use crate::lanes::{Aligned, Element, Isa, Register};
use crate::steps::strength::{Meetings, Precise};

/// The registers of pairs after which the passes take turns, so that they stay in the first cache.
const BATCH: usize = 48;

/// What one thread computes in.
pub(super) struct Scratch<E> {
    /// The images' scaled positions and their weights: `[image][4][lane]`.
    rows: Aligned<E>,
    /// Their values as targets and then as sources: `[column][image][lane]`.
    values: Aligned<E>,
    distances: Aligned<E>,
    strengths: Aligned<E>,
    /// The first slot of the cluster in each register of pairs, and that of the body.
    slots: Vec<[u32; 2]>,
    /// Where each body's registers end.
    ends: Vec<usize>,
    /// What the patch's own bodies get from their lists, with the other sign: `[cluster][axis][lane]`.
    reactions: Aligned<E>,
}

impl<E: Element> Scratch<E> {
    /// Room for patches with this many `images` and `clusters`, and lists of this length.
    pub(super) fn new(
        lanes: usize,
        [images, clusters, longest]: [usize; 3],
        columns: usize,
    ) -> Self {
        let registers = BATCH + longest + 1;
        Self {
            rows: Aligned::zeros(4 * lanes * images),
            values: Aligned::zeros(columns * lanes * images),
            distances: Aligned::zeros(lanes * registers),
            strengths: Aligned::zeros(lanes * registers),
            slots: vec![[0; 2]; registers],
            ends: Vec::new(),
            reactions: Aligned::zeros(3 * lanes * clusters),
        }
    }
}

/// One term, at the present positions.
pub(super) struct Passes<'a, E> {
    pub isa: Isa,
    pub term: &'a Term<E>,
    /// `[cluster][axis][lane]`.
    pub positions: &'a [E],
    /// The sides of the box, with 0 along open axes.
    pub sides: [E; 3],
}

/// The scaled position and the weight of the body in `slot`, in every lane.
#[inline(always)]
fn body<S: Register>(rows: &[S::Element], slot: usize) -> [S; 4] {
    let row = &rows[slot / S::LANES * 4 * S::LANES + slot % S::LANES..][..=3 * S::LANES];
    let lanes = S::LANES;
    [S::splat(row[0]), S::splat(row[lanes]), S::splat(row[2 * lanes]), S::splat(row[3 * lanes])]
}

/// From the cluster whose first slot is given to `body`, and the cluster's weights.
#[inline(always)]
fn displacement<S: Register>(rows: &[S::Element], first: usize, body: &[S; 4]) -> [S; 4] {
    let row = &rows[4 * first..4 * first + 4 * S::LANES];
    [
        body[0].sub(S::load(row)),
        body[1].sub(S::load(&row[S::LANES..])),
        body[2].sub(S::load(&row[2 * S::LANES..])),
        S::load(&row[3 * S::LANES..]),
    ]
}

#[inline(always)]
fn square<S: Register>([x, y, z, _]: [S; 4]) -> S {
    z.mul_add(z, y.mul_add(y, x.mul(x)))
}

impl<E: Precise> Passes<'_, E> {
    /// Sets `sums` to what the pairs of `patch` give each of its images: `[image][axis][lane]`.
    #[inline(always)]
    pub(super) fn run<S: Register<Element = E>>(
        &self,
        patch: &Patch,
        scratch: &mut Scratch<E>,
        sums: &mut [E],
    ) {
        self.stage::<S>(patch, scratch);
        sums.fill(E::default());
        scratch.reactions.fill(E::default());
        let mut first = 0;
        while first < patch.ends.len() {
            let count = self.distances::<S>(patch, first, scratch);
            self.strengths(count, S::LANES, patch.images.len() * S::LANES, scratch);
            match self.term.is_weighted {
                true => Self::sums::<S, true>(first, scratch, sums),
                false => Self::sums::<S, false>(first, scratch, sums),
            }
            first += scratch.ends.len();
        }
        let own = sums[..3 * S::LANES * patch.clusters.len()].chunks_exact_mut(S::LANES);
        for (sum, reaction) in own.zip(scratch.reactions.chunks_exact(S::LANES)) {
            S::load(sum).sub(S::load(reaction)).store(sum);
        }
    }

    /// Copies the patch's images to where they lie together, and need no wrapping.
    #[inline(always)]
    fn stage<S: Register<Element = E>>(&self, patch: &Patch, scratch: &mut Scratch<E>) {
        let (lanes, Term { shrink, columns, .. }) = (S::LANES, self.term);
        let (slots, chunk) = (self.positions.len() / 3, patch.images.len() * lanes);
        let rows = patch.images.iter().zip(scratch.rows.chunks_exact_mut(4 * lanes));
        for (at, (image, row)) in rows.enumerate() {
            let first = image.cluster as usize * lanes;
            for axis in 0..3 {
                let offset = S::splat(self.sides[axis] * E::narrow(image.shift[axis].into()));
                let mut x = S::load(&self.positions[3 * first + axis * lanes..]).add(offset);
                for &factor in shrink {
                    x = x.mul(S::splat(factor));
                }
                x.store(&mut row[axis * lanes..]);
            }
            if self.term.is_weighted {
                S::load(&columns[first..]).store(&mut row[3 * lanes..]);
            }
            for column in 0..self.term.values() {
                S::load(&columns[(1 + column) * slots + first..])
                    .store(&mut scratch.values[column * chunk + at * lanes..]);
            }
        }
    }

    /// Takes the lists from that of body `first` on until a batch is full, and gives its length.
    #[inline(always)]
    fn distances<S: Register<Element = E>>(
        &self,
        patch: &Patch,
        first: usize,
        Scratch { rows, distances, slots, ends, .. }: &mut Scratch<E>,
    ) -> usize {
        let (rows, distances, slots) = (&**rows, &mut **distances, &mut slots[..]);
        let cutoff2 = S::splat(self.term.parameters[self.term.parameters.len() - 1]);
        let lane_numbers = crate::lanes::Pack::<S, 1>::lane_numbers().0[0];
        let (mut count, mut start) = (0, first.checked_sub(1).map_or(0, |last| patch.ends[last]));
        ends.clear();
        for (slot, &end) in patch.ends.iter().enumerate().skip(first) {
            let (own, lane) = (body::<S>(rows, slot), slot % S::LANES);
            // It is written and then counted, because a branch here is never predicted.
            macro_rules! keep {
                ($r2:expr, $cluster:expr) => {
                    let r2: S = $r2;
                    r2.store(&mut distances[count * S::LANES..(count + 1) * S::LANES]);
                    slots[count] = [$cluster as u32, slot as u32];
                    count += usize::from(S::any(r2.lower(cutoff2)));
                };
            }
            // In its own cluster, a body meets those after it.
            let later = S::splat(E::narrow(lane as f64)).lower(lane_numbers);
            let r2 = square(displacement(rows, slot - lane, &own));
            keep!(S::select(later, r2, cutoff2), slot - lane);
            for &image in &patch.lists[start as usize..end as usize] {
                let cluster = usize::from(image) * S::LANES;
                keep!(square(displacement(rows, cluster, &own)), cluster);
            }
            ends.push(count);
            start = end;
            if count >= BATCH {
                break;
            }
        }
        count
    }

    #[inline(always)]
    fn strengths(&self, count: usize, lanes: usize, chunk: usize, scratch: &mut Scratch<E>) {
        let Term { pull, parameters, interpreted, .. } = self.term;
        let mut meetings = Meetings {
            isa: self.isa,
            parameters,
            distances: &scratch.distances[..count * lanes],
            strengths: &mut scratch.strengths,
            slots: &scratch.slots,
            values: scratch.values.split_at(pull.layout.values[0] * chunk).into(),
            chunk,
            across: false,
        };
        match interpreted {
            Some(trace) => meetings.interpreted(trace, pull.layout.dimension),
            None => meetings.compiled(&*pull.strength),
        }
    }

    #[inline(always)]
    fn sums<S: Register<Element = E>, const WEIGHTED: bool>(
        first: usize,
        Scratch { rows, strengths, slots, ends, reactions, .. }: &mut Scratch<E>,
        sums: &mut [E],
    ) {
        let (rows, strengths, reactions, mut start) = (&**rows, &**strengths, &mut **reactions, 0);
        for (slot, &end) in (first..).zip(&*ends) {
            let (own, mut totals) = (body::<S>(rows, slot), [S::splat(E::default()); 3]);
            let strengths = strengths[start * S::LANES..end * S::LANES].chunks_exact(S::LANES);
            for (&[cluster, _], strength) in slots[start..end].iter().zip(strengths) {
                let (cluster, strength) = (cluster as usize, S::load(strength));
                let delta = displacement(rows, cluster, &own);
                let [pull, push] = match WEIGHTED {
                    true => [strength.mul(own[3]), strength.mul(delta[3])],
                    false => [strength; 2],
                };
                let sums = &mut sums[3 * cluster..3 * cluster + 3 * S::LANES];
                for axis in 0..3 {
                    let sum = &mut sums[axis * S::LANES..];
                    pull.mul_add(delta[axis], S::load(sum)).store(sum);
                    totals[axis] = push.mul_add(delta[axis], totals[axis]);
                }
            }
            let row = &mut reactions[slot / S::LANES * 3 * S::LANES + slot % S::LANES..];
            for (axis, total) in totals.into_iter().enumerate() {
                row[axis * S::LANES] = total.total();
            }
            start = end;
        }
    }
}
