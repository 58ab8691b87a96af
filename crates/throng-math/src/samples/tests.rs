//! The stream on lanes against the scalar generator, on every instruction set present.

use super::draws::{philox, round_keys};
use super::{
    Axis, Domain, Draws, Function, Grid, InDomain, Integrand, Mapping, Moments, OfDraws, Sobol,
    Source, recipe,
};
use crate::lanes::{Element, Isa, Register, WithRegister, Words};
use crate::program::Draw;
use crate::random::{KNOWN_ANSWERS, Key, Stream};
use crate::real::{Output, Real, elementary};
use crate::rows::cpu::{CHUNK, Problem};
use crate::rows::tests::{bare, values};
use crate::rows::{Shape, chunks, trace_kernel, trace_row};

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
    let (trace, source) = (
        trace_kernel(&OfDraws(&Walk), Shape { tables: 0, double: E::DOUBLE }).unwrap(),
        Source::Philox(key),
    );
    for isa in Isa::available() {
        let problem = bare::<E>(isa, &trace, &source);
        let values = values::<E>(&problem, samples.clone());
        for (sample, row) in samples.clone().zip(values.chunks(3)) {
            assert_eq!(row[0], uniform(sample, 0));
            assert!(
                (row[1] - (1..6).map(|slot| uniform(sample, slot)).sum::<f64>()).abs() < tolerance
            );
        }
        let partials = problem.partials(samples.clone());
        if isa.is_vector() {
            assert_eq!(
                Problem { compiled: Some(&OfDraws(&Walk)), ..problem }.partials(samples.clone()),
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

#[test]
fn sobol_points_are_those_of_scipy() {
    // From `scipy.stats.qmc.Sobol(1024, scramble=False, bits=32)`, times 2³².
    let known: [(u64, [u32; 6]); 2] = [
        (1000, [943718400, 415236096, 2227175424, 3862953984, 3300917248, 3066036224]),
        (123457, [2261286912, 2932375552, 3467149312, 4140597248, 135561216, 4067196928]),
    ];
    let trace = trace_row(Shape { tables: 0, double: true }, |row| {
        let all: Vec<_> = (0..Sobol::DIMENSIONS).map(|_| row.uniform()).collect();
        [0, 1, 2, 7, 100, 1023].map(|dimension| all[dimension])
    });
    let (trace, source) = (trace.unwrap(), Source::Sobol(Sobol::new(Sobol::DIMENSIONS, None)));
    for (isa, (point, words)) in
        Isa::available().into_iter().flat_map(|isa| known.map(|known| (isa, known)))
    {
        let got = values::<f64>(&bare::<f64>(isa, &trace, &source), point..point + 1);
        assert_eq!(got, words.map(|word| f64::from(word) / 2f64.powi(32)));
    }
}

#[test]
fn a_scramble_keeps_one_point_in_every_box() {
    let trace = trace_row(Shape::default(), |row| [row.uniform(), row.uniform()]).unwrap();
    let wide = trace_row(Shape { tables: 0, double: true }, |row| row.open_point::<30>()).unwrap();
    let source = Source::Sobol(Sobol::new(30, Some((Key::new(5), 0))));
    let each = Isa::available()
        .into_iter()
        .map(|isa| values::<f64>(&bare::<f64>(isa, &wide, &source), 250..600));
    assert!(each.collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1]));
    for (isa, scramble) in Isa::available().into_iter().zip(0..) {
        let source = Source::Sobol(Sobol::new(2, Some((Key::new(5), scramble))));
        let points = values::<f32>(&bare::<f32>(isa, &trace, &source), 1024..2048);
        for columns in [1.0, 8.0, 32.0, 1024.0] {
            let cell =
                |point: &[f64]| ((point[0] * columns) as u32, (point[1] * 1024.0 / columns) as u32);
            assert_eq!(
                points.chunks(2).map(cell).collect::<std::collections::HashSet<_>>().len(),
                1024
            );
        }
    }
}

#[test]
fn compiled_integrals_have_the_bits_of_interpreted_ones() {
    struct Bump;
    impl Function<2> for Bump {
        #[inline(always)]
        fn eval<R: Real>(&self, [x, y]: [R; 2]) -> R {
            (x * x - y).exp()
        }
    }
    let tables = Grid::even(2).tables();
    let sources =
        [Source::Philox(Key::new(1)), Source::Sobol(Sobol::new(2, Some((Key::new(1), 0))))];
    let cases = [
        (0.0..3.0, Mapping::Even),
        (1.0..f64::INFINITY, Mapping::Even),
        (-1.0..2.0, Mapping::Learning),
    ];
    for (source, (side, mapping)) in
        sources.iter().flat_map(|source| cases.clone().map(|case| (source, case)))
    {
        let axes = [0.0..0.5, side].map(|side| Axis::new(&side, true).unwrap());
        let kernel = InDomain(&Bump, Domain { axes, mapping, double: true });
        let trace = trace_kernel(&kernel, Shape { tables: 2, double: true }).unwrap();
        let tables = tables.each_ref().map(|table| bytemuck::cast_slice(table));
        for isa in Isa::available().into_iter().filter(|isa| isa.is_vector()) {
            let problem = Problem { tables: &tables, ..bare::<f64>(isa, &trace, source) };
            let compiled = Problem { compiled: Some(&kernel), ..problem };
            assert_eq!(values::<f64>(&compiled, 5..700), values::<f64>(&problem, 5..700));
        }
    }
}
