//! What GPUs do their own way: split sources, queued launches, 32-bit indices and native functions.

use throng::prelude::*;
use throng::profile::{Activity, Profiler};

use super::edges::SourceValue;
use crate::harness::{Outcome, Suite};
use crate::support::{assert_refused, distance2, host, host_ints, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, functions_keep_their_digits);
    on_backends!(suite, [ndarray, wgpu, cuda]: sums_over_segments, rankings_over_segments);
    on_backends!(suite, [wgpu, cuda]: indices_never_wrap, small_launches_are_not_waited_for);
}

#[derive(Clone)]
struct Functions;

impl Pairwise for Functions {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        let x = pair.target_position().get(0);
        [x.sin(), x.cos(), x.abs().ln()]
    }
}

fn functions_keep_their_digits<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let spread = [(0.0, 1e-3), (0.0, 7.0), (1.0, 1e-4), (1.0, 0.9), (0.0, 6e3), (0.0, 9.9e5)];
    let xs = spread.into_iter().zip(0..).flat_map(|((centre, width), seed)| {
        numbers(500, seed).into_iter().map(move |x| f64::from((centre + width * x) as f32))
    });
    let xs: Vec<f64> = xs.collect();
    for setting in settings::<B>(device) {
        let pairs = setting.path(Pairs::new(setting.column(&xs), setting.column(&[0.0])))?;
        let epsilon = setting.pick(f32::EPSILON.into(), f64::EPSILON);
        for (x, got) in xs.iter().zip(host(pairs.map_rows(Functions, []).sum()?).chunks(3)) {
            let (want, context) = ([x.sin(), x.cos(), x.abs().ln()], setting.precision);
            let bounds = [2.0 * x.abs().min(1.0), 2.0, 4.0 * want[2].abs()];
            for ((got, want), bound) in got.iter().zip(want).zip(bounds) {
                assert!(
                    (got - want).abs() <= bound * epsilon,
                    "{context}: {got} for {want} at {x}"
                );
            }
        }
    }
    Ok(())
}

fn sums_over_segments<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device).into_iter().filter(|setting| !setting.generic) {
        for (systems, n) in [(1, 1000), (3, 401), (1, 4000)] {
            let x = numbers(systems * n * 3, 1);
            let pairs = Pairs::within(setting.tensor(&x, [systems, n, 3]))?;
            let want = x.chunks(3 * n).flat_map(|system| {
                // Each point's pair with itself is 1, and is left out.
                let term = |a, b| 1.0 / (1.0 + distance2(a, b));
                system
                    .chunks(3)
                    .map(move |a| system.chunks(3).map(|b| term(a, b)).sum::<f64>() - 1.0)
            });
            let got = pairs.map(throng::formula::Cauchy, [1.0]).sum()?;
            setting.check(&host(got), &want.collect::<Vec<_>>());
        }
    }
    Ok(())
}

fn rankings_over_segments<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device).into_iter().filter(|setting| !setting.generic) {
        // Even and odd numbers of segments, the last of which may hold fewer sources than are kept.
        for (systems, m, k) in [(1, 5121_usize, 5), (2, 4000, 10), (1, 1153, 3), (1, 700, 1)] {
            // There are many ties, and a NaN late in each system.
            let mut values: Vec<f64> =
                numbers(systems * m, 2).iter().map(|x| (x * 400.0).round() + 500.0).collect();
            values.chunks_mut(m).for_each(|system| system[m - 200] = f64::NAN);
            values[m - 1] = f64::NEG_INFINITY;
            let zeros =
                |rows: usize| setting.tensor(&vec![0.0; systems * rows], [systems, rows, 1]);
            let pairs = Pairs::new(zeros(2), zeros(m))?
                .with_source_values(setting.tensor(&values, [systems, m, 1]))?;
            let (least, sources) = pairs.map_rows(SourceValue, []).smallest(k)?;
            let (least, sources) = (host(least), host_ints(sources));
            for (row, (least, sources)) in least.chunks(k).zip(sources.chunks(k)).enumerate() {
                let values = &values[row / 2 * m..][..m];
                let mut order: Vec<usize> = (0..m).collect();
                order.sort_by(|&a, &b| {
                    values[b]
                        .is_nan()
                        .cmp(&values[a].is_nan())
                        .then(values[a].total_cmp(&values[b]))
                });
                assert!(sources.iter().map(|&j| j as usize).eq(order[..k].to_vec()), "{sources:?}");
                assert!(least[0].is_nan() && (1..k).all(|at| least[at] == values[order[at]]));
            }
        }
    }
    Ok(())
}

#[cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(dead_code))]
fn indices_never_wrap<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // A view of one point stands in for a tensor that only a large card could hold.
    let point = Tensor::<B, 3>::ones([1, 1, 9], device);
    let sources = point.clone().expand([1, 500_000_000, 9]);
    let pairs = Pairs::new(point, sources)?.map_fn(|r2| r2 + 1.0);
    assert_refused(pairs.sum().map(drop), &["4500000000", "index at most"]);
    assert_refused(pairs.argmin().map(drop), &["4500000000", "index at most"]);
    Ok(())
}

#[cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(dead_code))]
fn small_launches_are_not_waited_for<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // No other test has this formula, so its pace is not known yet.
    let pairs =
        Pairs::within(Tensor::<B, 2>::zeros([3, 5], device))?.map_fn(|r2| -(-r2).floor().abs());
    let profiler = Profiler::start();
    (0..300).try_for_each(|_| pairs.sum().map(drop))?;
    let profile = profiler.finish();
    let count = |activity, name: &str| -> u64 {
        let entries = profile.entries().iter().filter(|entry| entry.activity == activity);
        entries.filter(|entry| entry.name.starts_with(name)).map(|entry| entry.count).sum()
    };
    assert_eq!(count(Activity::Kernel, "sum"), 300);
    assert!((1..150).contains(&count(Activity::Transfer, "wait")), "{profile}");
    Ok(())
}
