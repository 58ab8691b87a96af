//! The fused CPU path: samples are drawn, evaluated and summed in registers.

use std::ops::Range;
use std::time::Instant;

use rayon::prelude::*;

use super::draws::{Blocks, LaneDraws, round_keys};
use super::{Integrand, Partial};
use crate::lanes::{Element, Isa, Pack, Register, WithRegister};
use crate::program::{Machine, Side, Trace};
use crate::race::keeps_compiled;
use crate::random::Key;
use crate::real::{Output, Real, Sink};

/// Samples are summed in chunks that start at multiples of this, whoever runs them.
pub const CHUNK: u64 = 1 << 15;
const MAX_COMPILED: usize = 4;

/// An integrand, ready to be sampled.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The instruction set to use.
    pub isa: Isa,
    /// Whether to compute in f64.
    pub double: bool,
    /// The stream.
    pub key: Key,
    /// The integrand's program.
    pub trace: &'a Trace,
    /// Its compiled loops, if they are to be used. See [`Problem::chosen`].
    pub compiled: Option<&'a dyn Compiled>,
}

/// The compiled loops of an integrand.
pub trait Compiled: Sync {
    /// The sums of each output over `samples`, which lie in one chunk.
    fn chunk(&self, problem: &Problem<'_>, samples: Range<u64>) -> Vec<Partial>;
}

impl<I: Integrand> Compiled for I {
    fn chunk(&self, problem: &Problem<'_>, samples: Range<u64>) -> Vec<Partial> {
        problem.dispatch(Native(self, problem, samples))
    }
}

/// The parts of `samples` that lie in one multiple of `length` each.
pub fn chunks(samples: Range<u64>, length: u64) -> impl Iterator<Item = Range<u64>> {
    (samples.start / length..samples.end.div_ceil(length)).map(move |index| {
        samples.start.max(index * length)..samples.end.min((index + 1).saturating_mul(length))
    })
}

impl Problem<'_> {
    /// The same problem, without its compiled loops if they do not apply or are the slower form.
    /// Both forms give the same bits.
    #[must_use]
    pub fn chosen(self) -> Self {
        let interpreted = Self { compiled: None, ..self };
        if !self.isa.is_vector() || self.outputs() > MAX_COMPILED {
            return interpreted;
        }
        let work = self.trace.count(|_| 1);
        let time = |compiled: bool| {
            let (problem, started) = (if compiled { &self } else { &interpreted }, Instant::now());
            std::hint::black_box(problem.chunk(0..(16_384 / work).clamp(1, 1024)));
            started.elapsed()
        };
        if keeps_compiled(if work < 1 << 16 { 4 } else { 1 }, time) { self } else { interpreted }
    }

    /// The sums over each chunk of `samples`: `[chunks, outputs]`.
    pub fn partials(&self, samples: Range<u64>) -> Vec<Partial> {
        let chunks: Vec<_> = chunks(samples, CHUNK).collect();
        chunks.into_par_iter().flat_map_iter(|samples| self.chunk(samples)).collect()
    }

    /// The samples themselves: `[samples, outputs]`.
    pub fn values<E: Element>(&self, samples: Range<u64>) -> Vec<E> {
        let mut values =
            vec![E::default(); (samples.end - samples.start) as usize * self.outputs()];
        let fill = |(index, values): (usize, &mut [E])| {
            E::dispatch(self.isa, Values(self, samples.start + index as u64 * CHUNK, values));
        };
        values.par_chunks_mut(CHUNK as usize * self.outputs()).enumerate().for_each(fill);
        values
    }

    fn outputs(&self) -> usize {
        self.trace.program.outputs(Side::Target)
    }

    fn chunk(&self, samples: Range<u64>) -> Vec<Partial> {
        match self.compiled {
            Some(integrand) => integrand.chunk(self, samples),
            None => self.dispatch(Interpreted(self, samples)),
        }
    }

    fn dispatch<T, W: WithRegister<f32, Output = T> + WithRegister<f64, Output = T>>(
        &self,
        work: W,
    ) -> T {
        if self.double { f64::dispatch(self.isa, work) } else { f32::dispatch(self.isa, work) }
    }
}

/// The sink that stores outputs one after another.
struct Store<'a, R>(&'a mut [R], usize);

impl<R: Real> Sink<R> for Store<'_, R> {
    methods! {
        put(&mut self, value: R) -> () = (self.0[self.1], self.1) = (value, self.1 + 1);
        put_product(&mut self, a: R, b: R) -> () = self.put(a * b);
    }
}

/// Evaluates one pack of samples.
trait Evaluate<S: Register, Tag> {
    /// Whether to make the first draws before they are asked for.
    const EARLY: bool = false;
    fn eval(&mut self, draws: &mut LaneDraws<'_, S, Tag>, sink: &mut Store<'_, Pack<S, 4, Tag>>);
}

impl<S: Register, I: Integrand> Evaluate<S, I> for &I {
    const EARLY: bool = true;
    methods! {
        eval(&mut self, draws: &mut LaneDraws<'_, S, I>, sink: &mut Store<'_, Pack<S, 4, I>>) -> () =
            I::eval(self, draws).drain(sink);
    }
}

impl<S: Register> Evaluate<S, ()> for Machine<'_, S, 4> {
    #[inline(never)]
    fn eval(&mut self, draws: &mut LaneDraws<'_, S, ()>, sink: &mut Store<'_, Pack<S, 4>>) {
        S::vectorize(
            #[inline(always)]
            || self.run(false, draws, sink),
        );
    }
}

fn prepared<'a, S: Register>(problem: &Problem<'a>) -> Machine<'a, S, 4> {
    let mut machine = Machine::new(problem.trace);
    let keys = round_keys(problem.key);
    S::vectorize(
        #[inline(always)]
        || {
            machine.run(
                true,
                &mut LaneDraws::new(Blocks::new(&keys, 0), &[]),
                &mut Store(&mut [], 0),
            )
        },
    );
    machine
}

/// Where sample `offset` of a pack lies once the pack is stored.
pub(super) fn lane<S: Register>(offset: u64) -> usize {
    offset as usize % 4 * S::LANES + offset as usize / 4
}

/// Of the samples at these `offsets`, the one nearest their mean, so that it is no outlier.
#[cold]
#[inline(never)]
fn typical<S: Register>(values: &[S::Element], offsets: Range<u64>) -> S::Element {
    let values = offsets.map(|offset| values[lane::<S>(offset)].into());
    let mean = values.clone().sum::<f64>() / values.clone().count() as f64;
    Element::narrow(
        values.min_by(|a: &f64, b| (a - mean).abs().total_cmp(&(b - mean).abs())).unwrap_or(0.0),
    )
}

/// Sums a chunk. `state` is zeros: the values, the shifts, the sums and the squares of each output.
#[inline(always)]
fn sum<S: Register, Tag, V: Evaluate<S, Tag>>(
    problem: &Problem<'_>,
    samples: Range<u64>,
    integrand: &mut V,
    [values, shifts, sums, squares]: [&mut [Pack<S, 4, Tag>]; 4],
) -> Vec<Partial> {
    let (keys, width) = (round_keys(problem.key), 4 * S::LANES as u64);
    let mut stored = [S::Element::default(); 64];
    let mut partials = vec![Partial::default(); values.len()];
    let (first_pack, mut outputs) = (samples.start / width, 0);
    for pack in first_pack..samples.end.div_ceil(width) {
        let blocks = Blocks::new(&keys, pack * (width / 4));
        let early = if V::EARLY { &blocks.early()[..] } else { &[] };
        let mut sink = Store(&mut *values, 0);
        integrand.eval(&mut LaneDraws::new(blocks, early), &mut sink);
        // In a compiled loop this is a constant, and the loops over it are unrolled.
        outputs = sink.1;
        let (first, left) = (pack * width, samples.end - pack * width);
        if pack == first_pack || left < width {
            let offsets = samples.start.saturating_sub(first)..left.min(width);
            let mut inside = [S::Element::default(); 64];
            offsets.clone().for_each(|offset| inside[lane::<S>(offset)] = Element::narrow(1.0));
            let inside = Pack::<S, 4, Tag>::load(&inside).equal(1.0);
            for output in 0..outputs {
                if pack == first_pack {
                    values[output].store(&mut stored);
                    let shift = typical::<S>(&stored, offsets.clone());
                    (shifts[output], partials[output].shift) = (Pack::splat(shift), shift.into());
                }
                values[output] = Pack::select(inside, values[output], shifts[output]);
            }
        }
        for output in 0..outputs {
            let deviation = values[output] - shifts[output];
            sums[output] += deviation;
            squares[output] = deviation.mul_add(deviation, squares[output]);
        }
    }
    for (output, partial) in partials.iter_mut().enumerate() {
        sums[output].store(&mut stored);
        partial.sum = total(&stored[..width as usize]);
        squares[output].store(&mut stored);
        partial.squares = total(&stored[..width as usize]);
    }
    partials.truncate(outputs);
    partials
}

#[inline(never)]
fn total<E: Element>(values: &[E]) -> f64 {
    values.iter().map(|&value| value.into()).sum()
}

struct Native<'a, I>(&'a I, &'a Problem<'a>, Range<u64>);

impl<I: Integrand, E: Element> WithRegister<E> for Native<'_, I> {
    type Output = Vec<Partial>;

    fn run<S: Register<Element = E>>(self) -> Vec<Partial> {
        let Self(mut integrand, problem, samples) = self;
        if const { S::LANES > 1 } {
            S::vectorize(
                #[inline(always)]
                || {
                    let [mut a, mut b, mut c, mut d] =
                        [[Pack::<S, 4, I>::constant(0.0); MAX_COMPILED]; 4];
                    sum(problem, samples, &mut integrand, [&mut a, &mut b, &mut c, &mut d])
                },
            )
        } else {
            unreachable!("without vector instructions the interpreter is chosen")
        }
    }
}

struct Interpreted<'a>(&'a Problem<'a>, Range<u64>);

impl<E: Element> WithRegister<E> for Interpreted<'_> {
    type Output = Vec<Partial>;

    fn run<S: Register<Element = E>>(self) -> Vec<Partial> {
        let Self(problem, samples) = self;
        let mut state = [(); 4].map(|()| vec![Pack::constant(0.0); problem.outputs()]);
        let (mut machine, state) =
            (prepared::<S>(problem), state.each_mut().map(Vec::as_mut_slice));
        S::vectorize(
            #[inline(always)]
            || sum(problem, samples, &mut machine, state),
        )
    }
}

/// Fills a slice with the samples from one on.
struct Values<'a, E>(&'a Problem<'a>, u64, &'a mut [E]);

impl<E: Element> WithRegister<E> for Values<'_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let Self(problem, start, result) = self;
        let (keys, outputs, width) =
            (round_keys(problem.key), problem.outputs(), 4 * S::LANES as u64);
        let (mut machine, mut values) =
            (prepared::<S>(problem), vec![Pack::constant(0.0); outputs]);
        let mut stored = [E::default(); 64];
        for samples in chunks(start..start + (result.len() / outputs) as u64, width) {
            machine.eval(
                &mut LaneDraws::new(Blocks::new(&keys, samples.start / width * (width / 4)), &[]),
                &mut Store(&mut values, 0),
            );
            for (output, value) in values.iter().enumerate() {
                value.store(&mut stored);
                for sample in samples.clone() {
                    result[(sample - start) as usize * outputs + output] =
                        stored[lane::<S>(sample % width)];
                }
            }
        }
    }
}
