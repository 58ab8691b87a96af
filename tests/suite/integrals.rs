//! Open and infinite bounds, Sobol points, VEGAS, closures and the gradients of estimates.

use std::f64::consts::PI;
use std::ops::ControlFlow;

use throng::formula::{Function, Traced};
use throng::monte_carlo::Estimate;
use throng::prelude::*;
use throng::random;

use crate::harness::{Outcome, Suite};
use crate::support::{DOUBLE, Setting, assert_refused, fused, host, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, sobol_points_are_pinned);
    on_backends!(suite, [ndarray, wgpu, cuda]:
        bounds_may_be_singular_or_infinite,
        sobol_and_vegas_beat_plain_sampling,
        an_estimate_has_a_gradient
    );
    once!(
        suite,
        sobol_errors_cover_the_truth,
        sobol_runs_merge_and_stop,
        vegas_finds_a_narrow_peak,
        mistakes_are_named
    );
}

const INFINITY: f64 = f64::INFINITY;

fn run<'a, B: ThrongBackend>(setting: &Setting<B>, samples: u64) -> MonteCarlo<'a> {
    let run = MonteCarlo::new(samples, Key::new(7));
    if setting.generic { run.force_generic() } else { run }
}

/// Checks that `estimate` is within four of its standard errors of `want`, and that one is at most `error`.
#[track_caller]
fn check(estimate: &Estimate, want: f64, error: f64) {
    let standard = estimate.standard_error();
    assert!(
        (estimate.mean() - want).abs() <= 4.0 * standard && standard <= error,
        "{estimate} for {want}"
    );
}

/// exp(−a |x − ½|²), whose integral over the unit 4-cube is 1 to ten digits for a ≥ 100.
struct Peak(f64);

impl Function<4> for Peak {
    #[inline]
    fn eval<R: Real>(&self, [a, b, c, d]: [R; 4]) -> R {
        let r2 = (a - 0.5).square() + (b - 0.5).square() + (c - 0.5).square() + (d - 0.5).square();
        (r2 * -self.0).exp() * (self.0 / PI).powi(2)
    }
}

const CUBE: [std::ops::Range<f64>; 4] = [0.0..1.0, 0.0..1.0, 0.0..1.0, 0.0..1.0];

fn sobol_points_are_pinned<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let plain = host(random::sobol::<B>(None, [4, 2], setting.on())?);
        assert_eq!(plain, [0.0, 0.0, 0.5, 0.5, 0.75, 0.25, 0.25, 0.75]);
        // Printed by `pins.py`, which shares no code with the library.
        let pinned =
            PINNED.map(|value| setting.pick((value * 16_777_216.0).floor() / 16_777_216.0, value));
        let points = host(random::sobol::<B>(Some(Key::new(7)), [70_001, 2], setting.on())?);
        assert_eq!([points[0], points[11], points[140_000], points[140_001]], pinned);
        // Points far along the sequence, which every group of an index's bits has a part in.
        let far =
            |run: MonteCarlo<'static>| run.with_sobol().starting_at((1 << 36) - 12_345_678_912);
        let pair = |draws: &mut throng::formula::TracedRow| [draws.uniform(), draws.normal()];
        let want = far(MonteCarlo::new(50, Key::new(7)))
            .estimate_all_fn::<Cpu, 2>(pair, (DOUBLE.0, setting.precision))?;
        let got = far(run(&setting, 50)).estimate_all_fn::<B, 2>(pair, setting.on())?;
        setting.check(&got.map(|it| it.mean()), &want.map(|it| it.mean()));
    }
    Ok(())
}

const PINNED: [f64; 4] =
    [0.5830805975295763, 0.6184102814489272, 0.5587127184604725, 0.023789283387575022];

fn bounds_may_be_singular_or_infinite<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // One of these draws is exactly 0.
    let many = || MonteCarlo::new(10_000_000, Key::new(7));
    assert_refused(many().estimate_fn::<B>(|draws| draws.uniform().ln(), device), &["not finite"]);
    check(&many().estimate_fn::<B>(|draws| draws.uniform_open().ln(), device)?, -1.0, 4e-4);
    check(&many().integrate_fn::<B, 1>(|[x]| x.ln(), [0.0..1.0], device)?, -1.0, 4e-4);
    check(
        &many().integrate_fn::<B, 1>(|[x]| ((x - 8.0) * (9.0 - x)).ln(), [8.0..9.0], device)?,
        -2.0,
        4e-4,
    );
    for setting in settings::<B>(device) {
        let moment = |[x]: [Traced; 1]| 0.5 * (23.0 * x.ln() - 0.5 * x * x).exp();
        check(
            &run(&setting, 100_000).integrate_fn::<B, 1>(moment, [0.0..INFINITY], setting.on())?,
            4.08748032e10,
            5e8,
        );
        let (bell, bounds) = (
            |[x, y]: [Traced; 2]| (y - (x - 1.0).square()).exp(),
            [-INFINITY..INFINITY, -INFINITY..2.0],
        );
        check(
            &run(&setting, 100_000).integrate_fn::<B, 2>(bell, bounds, setting.on())?,
            PI.sqrt() * 2f64.exp(),
            0.1,
        );
    }
    Ok(())
}

fn sobol_and_vegas_beat_plain_sampling<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        // Plain sampling has a standard error of 0.044 here.
        let integral =
            |run: MonteCarlo<'_>| run.integrate::<B, 4>(&Peak(100.0), CUBE, setting.on());
        let vegas = integral(run(&setting, 1 << 17).with_vegas(50_000))?;
        check(&vegas, 1.0, 1e-3);
        assert_eq!(vegas.count(), 1 << 17);
        if !setting.generic {
            check(&integral(run(&setting, 1 << 17).with_vegas(50_000).with_sobol())?, 1.0, 4e-4);
            // And 0.003 here.
            let smooth = run(&setting, 1 << 17).with_sobol().estimate_fn::<B>(
                |draws| (0.5 * draws.normal()).exp() * 2.0 * draws.uniform(),
                setting.on(),
            )?;
            check(&smooth, 0.125_f64.exp(), 1e-4);
        }
    }
    Ok(())
}

/// The discounted payoff of a call at a strike of 100, a year away, at a rate of 5%.
struct Payoff;

impl Rowwise<0, 2> for Payoff {
    fn eval<R: Real>(
        &self,
        []: [R; 0],
        [spot, volatility]: [R; 2],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        let step = |_, [log]: [R; 1]| {
            [log + (volatility * row.normal() * 0.2 + (volatility.square() * -0.5 + 0.05) / 25.0)]
        };
        let [log] = R::repeat(25, [R::constant(0.0)], step);
        (spot * log.exp() - 100.0).max(0.0) * (-0.05_f64).exp()
    }
}

fn an_estimate_has_a_gradient<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device).take(1) {
        let (price, [delta, vega]) = run(&setting, 50_000).estimate_with_gradient::<B, 2>(
            Payoff,
            [100.0, 0.2],
            setting.on(),
        )?;
        check(&price, 10.450584, 0.07);
        check(&delta, 0.636831, 0.003);
        check(&vega, 37.524035, 0.4);
    }
    Ok(())
}

fn product(point: [Traced; 3]) -> Traced {
    point.into_iter().fold(1.0.into(), |product: Traced, x| product * (x + 0.5))
}

const BOX: [std::ops::Range<f64>; 3] = [0.0..1.0, 0.0..1.0, 0.0..2.0];

fn sobol_errors_cover_the_truth() -> Outcome {
    let covered = |&seed: &u64| {
        let run = MonteCarlo::new(4096, Key::new(seed)).with_sobol();
        let estimate = run.integrate_fn::<Cpu, 3>(product, BOX, DOUBLE).unwrap();
        // Student's t for 95% and 15 degrees of freedom.
        (estimate.mean() - 3.0).abs() < 2.13 * estimate.standard_error()
    };
    let count = (0..400).filter(covered).count();
    assert!((364..=396).contains(&count), "{count} of 400");
    Ok(())
}

fn sobol_runs_merge_and_stop() -> Outcome {
    let take = |samples| MonteCarlo::new(samples, Key::new(1)).with_sobol();
    let integral = |run: MonteCarlo<'_>| run.integrate_fn::<Cpu, 3>(product, BOX, DOUBLE);
    let (whole, first) = (integral(take(1 << 21))?, integral(take(1003))?);
    let both = first.merge(&integral(take((1 << 21) - 1003).starting_at(first.next_sample()))?)?;
    assert!(
        first.count() == 1003
            && both.count() == whole.count()
            && (both.mean() - whole.mean()).abs() < 1e-13
    );
    assert!((both.standard_error() - whole.standard_error()).abs() < 1e-13);
    assert_refused(whole.merge(&integral(MonteCarlo::new(99, Key::new(2)))?), &["Sobol"]);

    let enough = integral(take(1 << 35).with_target_error(1e-5))?;
    check(&enough, 3.0, 1e-5);
    assert!(
        enough.count().is_power_of_two()
            && integral(take(enough.count() / 2))?.standard_error() > 1e-5
    );
    let stopped = integral(take(1 << 35).with_progress(|_| ControlFlow::Break(())))?;
    assert!(stopped.count() < 1 << 30 && stopped.count() == stopped.next_sample());
    Ok(())
}

fn vegas_finds_a_narrow_peak() -> Outcome {
    for seed in 0..10 {
        let run =
            MonteCarlo::new(1 << 30, Key::new(seed)).with_vegas(100_000).with_target_error(2e-3);
        let estimate = run.integrate::<Cpu, 4>(&Peak(2500.0), CUBE, DOUBLE)?;
        check(&estimate, 1.0, 2e-3);
        assert!(estimate.count() < 1 << 20, "{}", estimate.count());
    }
    let moment = |[x]: [Traced; 1]| 0.5 * x.powi(23) * (-0.5 * x * x).exp();
    let run = MonteCarlo::new(100_000, Key::new(1)).with_vegas(20_000);
    check(&run.integrate_fn::<Cpu, 1>(moment, [0.0..INFINITY], DOUBLE)?, 4.08748032e10, 4e7);
    Ok(())
}

fn mistakes_are_named() -> Outcome {
    let (take, device) = (|samples| MonteCarlo::new(samples, Key::new(1)), DOUBLE.0);
    assert_refused(
        take(15).with_sobol().estimate_fn::<Cpu>(|draws| draws.uniform(), device),
        &["at least 16"],
    );
    let walk = |draws: &mut throng::formula::TracedRow| {
        draws.repeat(1025, [0.0.into()], |draws, [x]| [x + draws.normal()])[0]
    };
    assert_refused(take(99).with_sobol().estimate_fn::<Cpu>(walk, device), &["1025 draws", "1024"]);
    assert_refused(
        take(99).with_vegas(5000).estimate_fn::<Cpu>(|draws| draws.uniform(), device),
        &["integrate"],
    );
    assert_refused(
        take(99).with_vegas(5).integrate_fn::<Cpu, 3>(product, BOX, device),
        &["1000 samples"],
    );
    assert_refused(take(99).estimate_fn::<Cpu>(|draws| draws.index(), device), &["no index"]);
    assert_refused(
        take(99).integrate_fn::<Cpu, 1>(|[x]| x, [INFINITY..INFINITY], device),
        &["ends before"],
    );
    assert_refused(random::sobol::<Cpu>(None, [4, 1025], device), &["1024"]);
    Ok(())
}
