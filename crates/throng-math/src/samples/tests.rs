//! The stream on lanes against the scalar generator, on every instruction set present.

use super::cpu::{CHUNK, Problem, chunks};
use super::draws::{philox, round_keys};
use super::{Draws, Integrand, Moments, recipe, trace_integrand};
use crate::lanes::{Element, Isa, Register, WithRegister, Words};
use crate::program::Draw;
use crate::random::{KNOWN_ANSWERS, Key, Stream};
use crate::real::{Output, Real, elementary};

struct KnownAnswers;

impl WithRegister<f64> for KnownAnswers {
    type Output = ();

    fn run<S: Register<Element = f64>>(self) {
        for (counter, [low, high], output) in KNOWN_ANSWERS {
            let keys = round_keys(Key::new(u64::from(high) << 32 | u64::from(low)));
            for (word, want) in
                philox([counter.map(S::Words::splat)], &keys)[0].into_iter().zip(output)
            {
                let mut lanes = vec![0.0; S::LANES];
                S::from_words(word, 0).store(&mut lanes);
                assert_eq!(lanes, vec![f64::from(want as i32); S::LANES]);
            }
        }
    }
}

#[test]
fn lanes_give_the_published_philox_answers() {
    Isa::available().into_iter().for_each(|isa| f64::dispatch(isa, KnownAnswers));
}

/// The first draw, the sum of the next five with a swap of variables on the way, and a normal.
struct Walk;

impl Integrand for Walk {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let first = draws.uniform();
        let [a, b] =
            draws.repeat(5, [R::constant(0.0); 2], |draws, [a, b]| [b + draws.uniform(), a]);
        [first, a + b, draws.normal()]
    }
}

fn check_walk<E: Element>(tolerance: f64) {
    // The range crosses a chunk's edge where the block index passes 2^32.
    let (key, samples) = (Key::new(0x1234_5678_9abc_def0), (1 << 34) - 1001..(1 << 34) + 20_003);
    let uniform = |sample: u64, slot| {
        let [high, low] = [Stream::Draws, Stream::DrawsLow].map(|stream| {
            crate::random::philox(
                [slot, (sample / 4) as u32, (sample >> 34) as u32, stream as u32],
                [0x9abc_def0, 0x1234_5678],
            )[sample as usize % 4]
        });
        let bits = u64::from(high >> 5) << 26 | u64::from(low >> 6);
        (if E::DOUBLE { bits } else { bits >> 29 << 29 }) as f64 / 2f64.powi(53)
    };
    let trace = trace_integrand(&Walk, E::DOUBLE).unwrap();
    for isa in Isa::available() {
        let problem = Problem { isa, double: E::DOUBLE, key, trace: &trace, compiled: None };
        let values: Vec<f64> =
            problem.values::<E>(samples.clone()).into_iter().map(Into::into).collect();
        for (sample, row) in samples.clone().zip(values.chunks(3)) {
            assert_eq!(row[0], uniform(sample, 0));
            assert!(
                (row[1] - (1..6).map(|slot| uniform(sample, slot)).sum::<f64>()).abs() < tolerance
            );
        }
        let partials = problem.partials(samples.clone());
        if isa.is_vector() {
            assert_eq!(
                Problem { compiled: Some(&Walk), ..problem }.partials(samples.clone()),
                partials
            );
        }
        for output in 0..3 {
            let parts = chunks(samples.clone(), CHUNK).zip(partials.chunks(3));
            let got = parts
                .map(|(part, sums)| sums[output].moments(part.end - part.start).unwrap())
                .reduce(Moments::merge)
                .unwrap();
            let want = Moments::of(values.iter().skip(output).step_by(3).copied());
            assert_eq!(got.count, want.count);
            assert!(
                (got.mean - want.mean).abs() < tolerance
                    && (got.squares / want.squares - 1.0).abs() < tolerance
            );
        }
    }
}

#[test]
fn samples_follow_the_documented_stream() {
    check_walk::<f32>(2e-6);
    check_walk::<f64>(1e-13);
}

#[test]
fn extreme_bits_give_a_uniform_below_one_and_a_finite_normal() {
    struct Extreme(u32);
    impl<E: Element> WithRegister<E> for Extreme {
        type Output = [f64; 2];
        fn run<S: Register<Element = E>>(self) -> [f64; 2] {
            let draw = |draw| {
                let term = |part: &super::Part| {
                    let word = crate::lanes::Pack::<S, 1>::new([S::from_words(
                        S::Words::splat(self.0),
                        part.shift,
                    )]);
                    (word + part.offset) * part.scale
                };
                recipe(draw, E::DOUBLE).iter().map(term).reduce(|a, b| a + b).unwrap()
            };
            [draw(Draw::Uniform), elementary::normal_from_tail(draw(Draw::Tail), E::DOUBLE)].map(
                |value| {
                    let mut lanes = [E::default(); 16];
                    value.store(&mut lanes);
                    lanes[0].into()
                },
            )
        }
    }
    for (isa, bits) in Isa::available()
        .into_iter()
        .flat_map(|isa| [0, 1 << 31, !0 >> 1, !0].map(|bits| (isa, bits)))
    {
        for [uniform, normal] in
            [f32::dispatch(isa, Extreme(bits)), f64::dispatch(isa, Extreme(bits))]
        {
            assert!(
                (0.0..1.0).contains(&uniform) && normal.abs() < 9.1,
                "{bits:x} gave {uniform} and {normal}"
            );
        }
    }
}
