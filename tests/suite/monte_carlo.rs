//! Random tensors and Monte Carlo estimates against known answers.

use std::f64::consts::{PI, TAU};
use std::ops::ControlFlow;

use rand::RngExt;
use throng::formula::Function;
use throng::monte_carlo::Estimate;
use throng::prelude::*;
use throng::random;
use throng::{Error, ExecutionPath};

use crate::harness::{Outcome, Suite};
use crate::support::{Setting, assert_close, assert_refused, host, host_ints, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(
        suite,
        streams_are_pinned,
        genz_integrals,
        sums_stay_accurate,
        loops_and_failures
    );
    // When to stop is decided on the host.
    on_backends!(suite, [ndarray, cuda]: luck_does_not_meet_a_target);
    on_backends!(suite, [cuda_fusion]: streams_are_pinned);
    once!(suite, a_narrow_peak_is_found, few_samples_are_told_from_many, a_copy_keeps_its_caution);
    once!(suite, intervals_cover_the_truth, runs_merge_and_stop, past_two_to_the_32, keys);
}

fn run<'a, B: ThrongBackend>(setting: &Setting<B>, samples: u64) -> MonteCarlo<'a> {
    let run = MonteCarlo::new(samples, Key::new(11));
    if setting.generic { run.force_generic() } else { run }
}

/// `offset + scale * uniform`.
struct Line(f64, f64);

impl Integrand for Line {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        draws.uniform().mul_add(self.1, self.0)
    }
}

fn streams_are_pinned<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // Random123's answer for the key and the counter 0.
    let known =
        [0x6627e8d5_u32, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8].map(|word| i64::from(word as i32));
    assert_eq!(host_ints(random::bits::<B, 1>(Key::new(0), [4], device)?), known);
    // The other values are printed by `pins.py`, which shares no code with the library.
    let key = Key::new(0x0123_4567_89ab_cdef);
    assert_eq!(
        host_ints(random::integers::<B, 2>(key, -3..1000, [2, 3], device)?),
        [719, 770, 77, 477, 848, 349]
    );
    let cpu = Default::default();
    for range in [i32::MIN..i32::MAX, 5..6, -70_000..3] {
        let want = host_ints(random::integers::<Cpu, 1>(key, range.clone(), [5001], &cpu)?);
        assert!(want.iter().all(|&value| range.contains(&(value as i32))));
        assert!(host_ints(random::integers::<B, 1>(key, range, [5001], device)?) == want);
    }
    for setting in settings::<B>(device).into_iter().filter(|setting| !setting.generic) {
        let (uniform, normal) = (
            host(random::uniform::<B, 1>(key, [50_001], setting.on())?),
            host(random::normal::<B, 1>(key, [50_001], setting.on())?),
        );
        let pinned = [0.7199727432127921, 0.7716779932056334, 0.0806827687214543]
            .map(|value: f64| setting.pick((value * 16_777_216.0).floor() / 16_777_216.0, value));
        assert_eq!(uniform[..3], pinned);
        setting.check(&normal[..3], &[-0.5827605301968198, -0.7443842860600426, 1.400493714362793]);
        assert!(
            uniform == host(random::uniform::<Cpu, 1>(key, [50_001], (&cpu, setting.precision))?)
        );
        let reference = host(random::normal::<Cpu, 1>(key, [50_001], (&cpu, setting.precision))?);
        assert!(
            normal
                .iter()
                .zip(reference)
                .all(|(got, want)| (got - want).abs() <= setting.pick(4e-6, 1e-14))
        );
    }
    assert_eq!(random::normal::<B, 2>(key, [0, 3], device)?.dims(), [0, 3]);
    Ok(())
}

const A: [f64; 3] = [1.5, 2.5, 3.5];
const U: [f64; 3] = [0.3, 0.5, 0.7];

struct Genz;

impl Integrand for Genz {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let x = [draws.uniform(), draws.uniform(), draws.uniform()];
        let sum = |term: &dyn Fn(usize) -> R| term(0) + term(1) + term(2);
        let (linear, peak) =
            (sum(&|k| x[k] * A[k]), |k: usize| ((x[k] - U[k]).square() + A[k].powi(-2)).recip());
        [
            (linear + TAU * U[0]).cos(),
            peak(0) * peak(1) * peak(2),
            (linear + 1.0).powf(-4.0),
            (-sum(&|k| ((x[k] - U[k]) * A[k]).square())).exp(),
            (-sum(&|k| (x[k] - U[k]).abs() * A[k])).exp(),
            R::select(x[0].greater(U[0]) | x[1].greater(U[1]), 0.0, linear.exp()),
        ]
    }
}

fn genz_integrals<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let integrals = [
        0.309268151864,
        57.7855244297,
        0.00614527292398,
        0.243841315702,
        0.172131760868,
        3.46306668366,
    ];
    for setting in settings::<B>(device) {
        let estimates =
            run(&setting, 100_003).starting_at(77).estimate_all::<B>(&Genz, setting.on())?;
        let reference = MonteCarlo::new(100_003, Key::new(11))
            .starting_at(77)
            .estimate_all::<Cpu>(&Genz, (&Default::default(), setting.precision))?;
        assert_eq!(estimates.len(), 6);
        for ((estimate, reference), integral) in estimates.iter().zip(reference).zip(integrals) {
            assert!(
                (estimate.mean() - integral).abs() < 4.0 * estimate.standard_error()
                    && estimate.count() == 100_003
            );
            assert!(estimate.standard_error() < 0.02 * integral);
            setting.check(
                &[estimate.mean(), estimate.standard_error()],
                &[reference.mean(), reference.standard_error()],
            );
        }
    }
    Ok(())
}

fn sums_stay_accurate<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let count = if setting.generic { 70_001 } else { 1 << 25 };
        let one = run(&setting, count).estimate::<B>(&Line(1.0, 0.0), setting.on())?;
        assert_eq!((one.mean(), one.count(), one.standard_error()), (1.0, count, 0.0));
        // The deviation of a uniform is 0.289; in f32, the squares of the last two are out of range.
        for (offset, scale) in [(1e6, 1.0), (0.0, 1e-25), (0.0, 1e25)] {
            let estimate =
                run(&setting, 70_001).estimate::<B>(&Line(offset, scale), setting.on())?;
            assert!((estimate.standard_deviation() / scale - 0.289).abs() < 0.002, "{estimate}");
        }
        // Samples 2^34 apart differ only in the counter's second word.
        let at = |first| {
            run(&setting, 1000).starting_at(first).estimate::<B>(&Line(0.0, 1.0), setting.on())
        };
        let reference = MonteCarlo::new(1000, Key::new(11))
            .starting_at((1 << 35) - 501)
            .estimate::<Cpu>(&Line(0.0, 1.0), (&Default::default(), setting.precision))?;
        setting.check(&[at((1 << 35) - 501)?.mean()], &[reference.mean()]);
        assert_ne!(at(1 << 34)?.mean(), at(0)?.mean());
    }
    Ok(())
}

/// A call on the geometric mean of a price at this many equal steps through one year.
struct Asian(u32);

impl Integrand for Asian {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let dt = 1.0 / f64::from(self.0);
        let [_, total] = draws.repeat(self.0, [R::constant(0.0); 2], |draws, [log, total]| {
            let log = draws.normal().mul_add(0.2 * dt.sqrt(), log + 0.03 * dt);
            [log, total + log]
        });
        ((total * dt).exp() * 100.0 - 100.0).clamp_min(0.0) * (-0.05_f64).exp()
    }
}

/// The logarithm of a uniform less `self.0`, after a loop of no rounds.
struct Cliff(f64);

impl Integrand for Cliff {
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let [zero] = draws.repeat(0, [R::constant(0.0)], |draws, _| [draws.uniform()]);
        [zero, (draws.uniform() - self.0).ln()]
    }
}

fn loops_and_failures<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        // The closed form for a volatility of 20%, a rate of 5%, and a price and strike of 100; see `pins.py`.
        let (steps, samples, price) = if setting.generic && B::name(device).contains("wgpu") {
            (12, 8192, 5.9402)
        } else {
            (252, 8192, 5.565509)
        };
        let estimate = run(&setting, samples).estimate::<B>(&Asian(steps), setting.on())?;
        assert!(
            (estimate.mean() - price).abs() < 4.0 * estimate.standard_error()
                && estimate.standard_error() < 0.1,
            "{estimate}"
        );
        let reference = MonteCarlo::new(samples, Key::new(11))
            .estimate::<Cpu>(&Asian(steps), (&Default::default(), setting.precision))?;
        setting.check(&[estimate.mean()], &[reference.mean()]);

        let uniforms = host(random::uniform::<B, 1>(Key::new(11), [100_000], setting.on())?);
        let first = uniforms.iter().position(|&u| u <= 5e-5).expect("one is that small") as u64;
        let error =
            run(&setting, 100_000).estimate_all::<B>(&Cliff(5e-5), setting.on()).unwrap_err();
        assert!(
            matches!(error, Error::NonFiniteSample { sample, output: 1, .. } if sample == first),
            "{error}, not {first}"
        );
        assert_eq!(
            run(&setting, first).estimate_all::<B>(&Cliff(5e-5), setting.on())?[0].mean(),
            0.0
        );
        assert_eq!(run(&setting, 1).path::<B>() == ExecutionPath::Generic, setting.generic);
    }
    Ok(())
}

/// A level, plus a peak whose integral over the unit 4-cube is 1.
struct Peak(f64);

impl Integrand for Peak {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let mut r2 = R::constant(0.0);
        for _ in 0..4 {
            r2 += (draws.uniform() - 0.5).square();
        }
        (r2 * -2500.0).exp() * (2500.0 / PI).powi(2) + self.0
    }
}

fn luck_does_not_meet_a_target<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let take = |samples| {
            let run = MonteCarlo::new(samples, Key::new(3));
            if setting.generic { run.force_generic() } else { run }
        };
        // Any estimate from so few samples meets this target, with or without the level.
        for level in [0.0, 100.0] {
            let run = take(150_000).with_target_error(20.0);
            let estimate = run.estimate::<B>(&Peak(level), setting.on())?;
            assert!(estimate.standard_error() < 20.0 && estimate.count() == 150_000);
            assert!(estimate.to_string().ends_with("(rests on few samples)"), "{estimate}");
        }
        assert!(take(30_000).estimate::<B>(&Peak(0.0), setting.on())?.rests_on_few_samples());
        let run = take(1 << 22).with_target_error(0.1);
        let even = run.estimate::<B>(&Line(-0.5, 1.0), setting.on())?;
        assert!(even.count() < 1 << 22 && !even.rests_on_few_samples());
    }
    Ok(())
}

fn a_narrow_peak_is_found() -> Outcome {
    let is_right = |seed: u64, target: f64| {
        let run = MonteCarlo::new(1 << 32, Key::new(seed)).with_target_error(target);
        let estimate = run.estimate::<Cpu>(&Peak(0.0), &Default::default()).unwrap();
        assert!(estimate.standard_error() <= target && !estimate.rests_on_few_samples());
        (estimate.mean() - 1.0).abs() < 3.0 * estimate.standard_error()
    };
    assert!(is_right(3, 0.02));
    assert!((0..20).filter(|&seed| is_right(seed, 0.1)).count() >= 19);
    Ok(())
}

fn few_samples_are_told_from_many() -> Outcome {
    /// An event of this probability, and a singularity whose variance is infinite.
    struct Tails(f64);
    impl Integrand for Tails {
        #[inline]
        fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
            let u = draws.uniform();
            [R::select(u.lower(self.0), 1.0, 0.0), u.rsqrt()]
        }
    }
    let on = (&Default::default(), Precision::F64);
    let take = |first, probability| {
        let run = MonteCarlo::new(1_000_000, Key::new(5)).starting_at(first);
        run.estimate_all::<Cpu>(&Tails(probability), on)
    };
    for (probability, few) in [(0.0, true), (5e-6, true), (1e-4, false), (0.5, false), (1.0, false)]
    {
        let estimates = take(0, probability)?;
        assert_eq!(estimates[0].rests_on_few_samples(), few, "{}", estimates[0]);
        assert!(!estimates[1].rests_on_few_samples());
    }
    // Five events and five more are still few; a hundred are not.
    let mut merged = take(0, 5e-6)?.remove(0);
    for part in 1..20 {
        merged = merged.merge(&take(part * 1_000_000, 5e-6)?[0])?;
        assert!(part != 1 || merged.rests_on_few_samples());
    }
    assert!(!merged.rests_on_few_samples());
    Ok(())
}

struct Bump;

impl Function<2> for Bump {
    #[inline]
    fn eval<R: Real>(&self, [x, y]: [R; 2]) -> R {
        x.sin() * y
    }
}

fn intervals_cover_the_truth() -> Outcome {
    let covers = |seed: &u64| {
        let integral = MonteCarlo::new(2000, Key::new(*seed))
            .integrate::<Cpu, 2>(&Bump, [0.0..PI, 1.0..3.0], &Default::default())
            .unwrap();
        (integral.mean() - 8.0).abs() < 1.96 * integral.standard_error()
    };
    // Three standard deviations of a binomial count round 1,900.
    assert!((1871..=1929).contains(&(0..2000).filter(covers).count()));
    Ok(())
}

fn runs_merge_and_stop() -> Outcome {
    let (on, line) = ((&Default::default(), Precision::F64), Line(0.0, 1.0));
    let take = |samples| MonteCarlo::new(samples, Key::new(1));
    let (whole, head) =
        (take(1_000_000).estimate::<Cpu>(&line, on)?, take(333_333).estimate::<Cpu>(&line, on)?);
    let merged =
        head.merge(&take(666_667).starting_at(head.next_sample()).estimate::<Cpu>(&line, on)?)?;
    assert_close(
        &[merged.mean(), merged.standard_deviation()],
        &[whole.mean(), whole.standard_deviation()],
        1e-14,
        "merged",
    );
    assert_eq!(merged.count(), 1_000_000);
    assert_refused(head.merge(&whole), &["both estimates hold sample 0"]);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(5).build()?;
    assert_eq!(pool.install(|| take(1_000_000).estimate::<Cpu>(&line, on))?, whole);

    // (0.2887 / 0.0005)² is 333,000 samples, and the run stops at the end of that chunk.
    let close = take(u64::MAX).with_target_error(5e-4).estimate::<Cpu>(&line, on)?;
    assert!(close.standard_error() <= 5e-4 && close.count() < 333_334 + 32_768);
    let stop = |progress: throng::monte_carlo::Progress<'_>| {
        if progress.done > 100_000 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let cancelled = take(u64::MAX).with_progress(stop).estimate::<Cpu>(&line, on)?;
    assert_eq!(cancelled, take(cancelled.count()).estimate::<Cpu>(&line, on)?);

    assert_refused(take(0).estimate::<Cpu>(&line, on), &["at least one"]);
    assert_refused(take(9).starting_at(u64::MAX).estimate::<Cpu>(&line, on), &["2^64"]);
    assert_refused(
        take(9).with_target_error(f64::NAN).estimate::<Cpu>(&line, on),
        &["target error"],
    );
    assert_refused(take(9).estimate::<Cpu>(&Genz, on), &["6 outputs", "estimate_all"]);
    assert_refused(take(9).integrate::<Cpu, 2>(&Bump, [0.0..f64::NAN, 0.0..1.0], on), &["NaN"]);
    assert_eq!(take(9).estimate_all_generic::<Cpu>(&line, on)?[0].count(), 9);
    Ok(())
}

fn past_two_to_the_32() -> Outcome {
    struct One;
    impl Integrand for One {
        #[inline]
        fn eval<R: Real>(&self, _: &mut impl Draws<R>) -> impl Output<R> {
            R::constant(1.0)
        }
    }
    let one =
        MonteCarlo::new((1 << 32) + 5, Key::new(1)).estimate::<Cpu>(&One, &Default::default())?;
    assert_eq!((one.mean(), one.count()), (1.0, (1 << 32) + 5));
    Ok(())
}

fn keys() -> Outcome {
    let odd = (0..100).filter(|&seed| Key::new(seed).rng().random::<u32>() % 2 == 1).count();
    assert!((35..=65).contains(&odd));
    let key = Key::new(7);
    assert_eq!(
        [key.split::<2>()[1].seed(), key.fold_in(1).seed(), key.rng().random::<u64>()],
        [10389496156214451565, 12410186321227421247, 14493765838278805552]
    );
    let draws: Vec<f64> = key.rng().sample_iter(rand_distr::Exp1).take(10_000).collect();
    assert!((draws.iter().sum::<f64>() / 1e4 - 1.0).abs() < 0.04);
    Ok(())
}

/// One sample of a million is 1, and the others are 0.
fn a_copy_keeps_its_caution() -> Outcome {
    let copy = Estimate::new(Key::new(1), 0..1_000_000, 1e-6, 1e-3)?;
    assert!(!copy.rests_on_few_samples());
    assert!(copy.clone().with_absolute_deviations(2.0)?.rests_on_few_samples());
    assert_refused(copy.with_absolute_deviations(f64::NAN), &["absolute deviations"]);
    Ok(())
}
