//! How Philox words become numbers, and doing that on lanes.

use std::marker::PhantomData;

use super::Draws;
use crate::lanes::{Element, Pack, Register, Words};
use crate::program::{Draw, Input, Ports};
use crate::random::{KEY_STEPS, Key, MULTIPLIERS, ROUNDS, Stream};
use crate::real::{Real, elementary, sealed::Sealed};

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

#[inline(always)]
pub(super) fn philox<W: Words>(counter: [W; 4], keys: &[[u32; 2]; ROUNDS]) -> [W; 4] {
    let mut block = counter;
    for key in keys {
        let (first, third) = (block[0].multiply(MULTIPLIERS[0]), block[2].multiply(MULTIPLIERS[1]));
        block = [
            third.0.xor(block[1]).xor(W::splat(key[0])),
            third.1,
            first.0.xor(block[3]).xor(W::splat(key[1])),
            first.1,
        ];
    }
    block
}

/// The key of each round.
pub(super) fn round_keys(key: Key) -> [[u32; 2]; ROUNDS] {
    let words = [key.seed() as u32, (key.seed() >> 32) as u32];
    std::array::from_fn(|round| {
        [0, 1].map(|at| words[at].wrapping_add(KEY_STEPS[at].wrapping_mul(round as u32)))
    })
}

/// The draws of `4 * LANES` samples from block `first` on: register `u` holds word `u` of each block.
pub(super) struct LaneDraws<'a, S, Tag> {
    keys: &'a [[u32; 2]; ROUNDS],
    first: u64,
    slot: u32,
    lanes: PhantomData<(S, Tag)>,
}

impl<'a, S: Register, Tag> LaneDraws<'a, S, Tag> {
    /// `first` is a multiple of `LANES`, so all blocks share their high word.
    #[inline(always)]
    pub(super) fn new(keys: &'a [[u32; 2]; ROUNDS], first: u64) -> Self {
        Self { keys, first, slot: 0, lanes: PhantomData }
    }

    #[inline(always)]
    fn term(&self, part: Part) -> Pack<S, 4, Tag> {
        let splat = S::Words::splat;
        let index = S::Words::sequence(self.first as u32, 1);
        let block = philox(
            [splat(self.slot), index, splat((self.first >> 32) as u32), splat(part.stream as u32)],
            self.keys,
        );
        let mut value = Pack::<S, 4, Tag>::literal(0.0);
        for (register, word) in value.0.iter_mut().zip(&block) {
            *register = S::from_words(*word, part.shift);
        }
        if part.offset == 0.0 { value * part.scale } else { (value + part.offset) * part.scale }
    }

    #[inline(always)]
    fn next(&mut self, draw: Draw) -> Pack<S, 4, Tag> {
        let parts = recipe(draw, S::Element::DOUBLE);
        let value = if S::Element::DOUBLE {
            self.term(parts[0]) + self.term(parts[1])
        } else {
            self.term(parts[0])
        };
        self.slot += 1;
        value
    }
}

impl<S, Tag> Sealed for LaneDraws<'_, S, Tag> {}

// A normal is long, so it is a function of its own with the vector instructions enabled. That keeps
// an integrand, and the closure of its loop, small enough to be inlined.
impl<S: Register, Tag> Draws<Pack<S, 4, Tag>> for LaneDraws<'_, S, Tag> {
    methods! {
        uniform(&mut self) -> Pack<S, 4, Tag> = self.next(Draw::Uniform);
        normal(&mut self) -> Pack<S, 4, Tag> =
            S::vectorize(#[inline(always)] || elementary::normal_from_tail(self.next(Draw::Tail), S::Element::DOUBLE));
    }
}

impl<S: Register> Ports<Pack<S, 4>> for LaneDraws<'_, S, ()> {
    fn input(&mut self, _: Input) -> Pack<S, 4> {
        unreachable!("an integrand has no inputs")
    }

    methods! { draw(&mut self, draw: Draw) -> Pack<S, 4> = self.next(draw); }
}
