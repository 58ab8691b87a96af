//! How random words become numbers, and doing that on lanes.

use std::marker::PhantomData;

use super::{Draws, Sobol};
use crate::lanes::{Element, Pack, Register, Words};
use crate::program::Draw;
use crate::random::{KEY_STEPS, Key, MULTIPLIERS, ROUNDS, Stream};
use crate::real::{Real, elementary, sealed::Sealed};

/// Where the words of draws come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// The stream of a key.
    Philox(Key),
    /// The same, where row 0 is the sample with this index.
    Later(Key, u64),
    /// Draw `d` of sample `i` is coordinate `d` of point `i`, and `i` is below 2³².
    Sobol(Sobol),
}

impl Source {
    /// The key of the stream, and the sample that row 0 is. Sobol points have zeros here.
    pub fn start(&self) -> (Key, u64) {
        match *self {
            Self::Philox(key) => (key, 0),
            Self::Later(key, first) => (key, first),
            Self::Sobol(_) => (Key::new(0), 0),
        }
    }
}

/// One term of a draw: `(word >> shift as i32 + offset) * scale`, with a logical shift.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Part {
    pub stream: Stream,
    pub shift: u32,
    pub offset: f64,
    pub scale: f64,
}

const fn part(stream: Stream, shift: u32, offset: f64, bits: u32) -> Part {
    Part { stream, shift, offset, scale: 1.0 / (1_u64 << bits) as f64 }
}

/// The terms whose sum is a draw. A uniform's are exact, so it is the same on every device.
#[inline(always)]
pub fn recipe(draw: Draw, double: bool) -> &'static [Part] {
    use Stream::{Draws, DrawsLow};
    match (draw, double) {
        (Draw::Uniform, false) => const { &[part(Draws, 8, 0.0, 24)] },
        (Draw::Uniform, true) => const { &[part(Draws, 5, 0.0, 27), part(DrawsLow, 6, 0.0, 53)] },
        (Draw::Tail, false) => const { &[part(Draws, 0, 0.5, 32)] },
        (Draw::Tail, true) => const { &[part(Draws, 0, 0.0, 32), part(DrawsLow, 1, 0.5, 63)] },
    }
}

/// A uniform number without its 0, which becomes half of the next.
#[inline(always)]
pub(crate) fn open<R: Real>(uniform: R, double: bool) -> R {
    uniform.clamp_min(R::literal(if double { f64::EPSILON } else { f32::EPSILON.into() } / 4.0))
}

/// The next `D` open uniform draws.
#[inline(always)]
pub(super) fn one_by_one<R: Real, const D: usize>(draws: &mut impl Draws<R>) -> [R; D] {
    let mut point = [R::literal(0.0); D];
    for coordinate in &mut point {
        *coordinate = draws.uniform_open();
    }
    point
}

/// Where sample `offset` of a pack lies once the pack is stored.
#[inline(always)]
pub(crate) fn lane<S: Register>(offset: u64) -> usize {
    offset as usize % 4 * S::LANES + offset as usize / 4
}

/// The blocks of `N` counters, with their rounds interleaved.
#[inline(always)]
pub(super) fn philox<W: Words, const N: usize>(
    mut blocks: [[W; 4]; N],
    keys: &[[u32; 2]; ROUNDS],
) -> [[W; 4]; N] {
    // Written out, so that what the first rounds have in common leaves the loop around them.
    macro_rules! rounds {
        ($($key:ident)*) => {
            let [$($key),*] = keys;
            $(round(&mut blocks, $key);)*
        };
    }
    rounds!(a b c d e f g h i j);
    blocks
}

#[inline(always)]
fn round<W: Words>(blocks: &mut [[W; 4]], key: &[u32; 2]) {
    for block in blocks {
        let (first, third) = (block[0].multiply(MULTIPLIERS[0]), block[2].multiply(MULTIPLIERS[1]));
        *block = [
            third.0.xor(block[1]).xor(W::splat(key[0])),
            third.1,
            first.0.xor(block[3]).xor(W::splat(key[1])),
            first.1,
        ];
    }
}

/// The key of each round.
pub(crate) fn round_keys(key: Key) -> [[u32; 2]; ROUNDS] {
    let words = [key.seed() as u32, (key.seed() >> 32) as u32];
    std::array::from_fn(|round| {
        [0, 1].map(|at| words[at].wrapping_add(KEY_STEPS[at].wrapping_mul(round as u32)))
    })
}

/// The draws of `4 * LANES` samples from block `first` on: register `u` holds word `u` of each block.
pub(crate) struct Blocks<'a, S, Tag> {
    keys: &'a [[u32; 2]; ROUNDS],
    /// What stands in for Philox.
    sobol: Option<&'a Sobol>,
    first: u64,
    lanes: PhantomData<(S, Tag)>,
}

impl<'a, S: Register, Tag> Blocks<'a, S, Tag> {
    /// `first` is a multiple of `LANES`, so all blocks share their high word.
    #[inline(always)]
    pub(crate) fn new(keys: &'a [[u32; 2]; ROUNDS], sobol: Option<&'a Sobol>, first: u64) -> Self {
        Self { keys, sobol, first, lanes: PhantomData }
    }

    #[inline(always)]
    fn counter(&self, slot: u32, part: Part) -> [S::Words; 4] {
        let (splat, index) = (S::Words::splat, S::Words::sequence(self.first as u32, 2));
        [splat(slot), index, splat((self.first >> 32) as u32), splat(part.stream as u32)]
    }

    /// One term of the draws in `N` slots from `slot` on.
    #[inline(always)]
    fn terms<const N: usize>(&self, slot: u32, part: Part) -> [Pack<S, 4, Tag>; N] {
        let (mut blocks, mut values) = ([self.counter(slot, part); N], [Pack::literal(0.0); N]);
        for (at, block) in blocks.iter_mut().enumerate() {
            *block = self.counter(slot + at as u32, part);
        }
        for (value, block) in values.iter_mut().zip(&philox(blocks, self.keys)) {
            for (register, word) in value.0.iter_mut().zip(block) {
                *register = S::from_words(*word, part.shift);
            }
            *value = if part.offset == 0.0 { *value } else { *value + part.offset } * part.scale;
        }
        values
    }

    /// The draws in `N` slots from `slot` on.
    #[inline(always)]
    fn draws<const N: usize>(&self, slot: u32, draw: Draw) -> [Pack<S, 4, Tag>; N] {
        let parts = recipe(draw, S::Element::DOUBLE);
        let mut values = self.terms::<N>(slot, parts[0]);
        if S::Element::DOUBLE {
            for (value, low) in values.iter_mut().zip(&self.terms::<N>(slot, parts[1])) {
                *value += *low;
            }
        }
        values
    }

    /// The draws in `slot`.
    #[inline(always)]
    pub(crate) fn draw(&self, slot: u32, draw: Draw) -> Pack<S, 4, Tag> {
        match self.sobol {
            Some(sobol) => Pack::new(sobol.draws(self.first as u32, slot, draw)),
            None => self.draws::<1>(slot, draw)[0],
        }
    }

    /// The first draws, if they are uniform. The compiler drops those that an integrand leaves.
    #[inline(always)]
    pub(crate) fn early(&self) -> [Pack<S, 4, Tag>; EARLY] {
        if self.sobol.is_some() {
            return [Pack::literal(0.0); EARLY];
        }
        // Philox is a long chain of dependent steps, and AVX-512 has the registers to overlap two.
        if size_of::<S>() == 64 {
            let ([a, b], [c, d]) = (self.draws(0, Draw::Uniform), self.draws(2, Draw::Uniform));
            [a, b, c, d]
        } else {
            let ([a], [b]) = (self.draws(0, Draw::Uniform), self.draws(1, Draw::Uniform));
            let ([c], [d]) = (self.draws(2, Draw::Uniform), self.draws(3, Draw::Uniform));
            [a, b, c, d]
        }
    }
}

/// The draws that are made in the sampling loop itself, where their rounds share work.
const EARLY: usize = 4;

/// Hands out the draws of [`Blocks`] in order.
pub(crate) struct LaneDraws<'a, S: Register, Tag> {
    blocks: Blocks<'a, S, Tag>,
    slot: u32,
    early: &'a [Pack<S, 4, Tag>],
    /// The first uniform draws of Sobol points, from this pack on, and how far apart the slots are.
    staged: (&'a [S::Element], usize),
}

impl<'a, S: Register, Tag> LaneDraws<'a, S, Tag> {
    /// `early` is empty, or [`Blocks::early`].
    #[inline(always)]
    pub(crate) fn new(blocks: Blocks<'a, S, Tag>, early: &'a [Pack<S, 4, Tag>]) -> Self {
        Self { blocks, slot: 0, early, staged: (&[], 0) }
    }

    /// The same with draws that [`Sobol::fill`] has made for a whole block of rows.
    #[inline(always)]
    pub(crate) fn with_staged(self, draws: &'a [S::Element], stride: usize) -> Self {
        Self { staged: (draws, stride), ..self }
    }

    /// The blocks and the slot of the next draw, as copies that leave `self` in registers.
    #[inline(always)]
    fn advance(&mut self) -> (Blocks<'a, S, Tag>, u32) {
        self.slot += 1;
        (Blocks::new(self.blocks.keys, self.blocks.sobol, self.blocks.first), self.slot - 1)
    }
}

impl<S: Register, Tag> Sealed for LaneDraws<'_, S, Tag> {}

// A draw is long, so one that is not early is a function of its own with the vector instructions
// enabled. That keeps an integrand, and the closure of its loop, small enough to be inlined.
impl<S: Register, Tag> Draws<Pack<S, 4, Tag>> for LaneDraws<'_, S, Tag> {
    #[inline(always)]
    fn uniform(&mut self) -> Pack<S, 4, Tag> {
        let (blocks, slot) = self.advance();
        if let Some(sobol) = blocks.sobol {
            let (staged, at) = (self.staged.0, slot as usize * self.staged.1);
            if at < staged.len() {
                return Pack::load(&staged[at..]);
            }
            crate::lanes::rarely();
            return Pack::new(sobol.draws(blocks.first as u32, slot, Draw::Uniform));
        }
        match self.early.get(slot as usize) {
            Some(&value) => value,
            None => S::vectorize(
                #[inline(always)]
                move || blocks.draws::<1>(slot, Draw::Uniform)[0],
            ),
        }
    }

    #[inline(always)]
    fn uniform_open(&mut self) -> Pack<S, 4, Tag> {
        open(self.uniform(), S::Element::DOUBLE)
    }

    /// A loop as short as this one is unrolled, which keeps the point in registers.
    #[inline(always)]
    fn open_point<const D: usize>(&mut self) -> [Pack<S, 4, Tag>; D] {
        let ((staged, stride), mut point) = (self.staged, [Pack::literal(0.0); D]);
        if self.slot != 0 || D.saturating_sub(1) * stride >= staged.len() {
            return one_by_one(self);
        }
        for (slot, coordinate) in point.iter_mut().enumerate() {
            *coordinate = open(Pack::load(&staged[slot * stride..]), S::Element::DOUBLE);
        }
        self.slot = D as u32;
        point
    }

    #[inline(always)]
    fn normal(&mut self) -> Pack<S, 4, Tag> {
        let (blocks, slot) = self.advance();
        S::vectorize(
            #[inline(always)]
            move || elementary::normal_from_tail(blocks.draw(slot, Draw::Tail), S::Element::DOUBLE),
        )
    }
}
