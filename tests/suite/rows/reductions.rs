//! Sums, moments, extremes and histograms, of rows, samples and pairs.

use throng::prelude::*;
use throng::random;

use crate::harness::{Outcome, Suite};
use crate::support::{assert_close, distance2, fused, host, host_ints, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, reductions_match_plain_loops);
    on_backends!(suite, [ndarray, wgpu, cuda]: column_statistics_keep_their_digits, samples_and_pairs_have_histograms);
    once!(suite, a_billion_rows_keep_their_digits);
}

fn reductions_match_plain_loops<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        // Whole numbers from −50 to 50, so there are many ties, and many values on the edge of a bin.
        let mut values: Vec<f64> =
            numbers(70_001, 1).into_iter().map(|x| (50.0 * x).round()).collect();
        let rows = |values: &[f64]| setting.rows(Rows::new(setting.vector(values)));
        let (both, n) = (rows(&values)?.map_fn(|[x]| [x, 1e-12 * x]), values.len() as f64);
        let sum: f64 = values.iter().sum();
        let variance = values.iter().map(|x| (x - sum / n).powi(2)).sum::<f64>() / (n - 1.0);
        let (means, variances) = both.mean_and_variance()?;
        assert_eq!(host(both.sum()?)[0], sum);
        setting.check(&host(means)[..1], &[sum / n]);
        let variances = host(variances);
        setting.check(&[variances[0], variances[1] * 1e24], &[variance; 2]);
        for (extremes, value) in
            [(both.min_with_indices()?, -50.0), (both.max_with_indices()?, 50.0)]
        {
            let first = values.iter().position(|&x| x == value).unwrap() as i64;
            assert_eq!((host(extremes.0)[0], host_ints(extremes.1)), (value, vec![first; 2]));
        }

        (values[69_000], values[70_000]) = (f64::INFINITY, -77.0);
        let plain = rows(&values)?.map_fn(|[x]| x);
        assert_eq!(
            (host(plain.sum()?), host_ints(plain.min_with_indices()?.1)),
            (vec![f64::INFINITY], vec![70_000])
        );
        (values[40_000], values[50_000]) = (f64::NAN, f64::NAN);
        let plain = rows(&values)?.map_fn(|[x]| x);
        let (most, at) = plain.max_with_indices()?;
        assert!(
            host(most)[0].is_nan() && host_ints(at) == [40_000] && host(plain.mean()?)[0].is_nan()
        );

        let histogram = plain.histogram(10, -30.0..40.0)?;
        let tally = |test: &dyn Fn(f64) -> bool| values.iter().filter(|&&x| test(x)).count() as u64;
        let bin = |bin: u8| {
            tally(&|x| (-30.0..=40.0).contains(&x) && ((x + 30.0) as u8 / 7).min(9) == bin)
        };
        assert_eq!(histogram.counts(), (0..10).map(bin).collect::<Vec<_>>());
        assert_eq!(
            [histogram.below(), histogram.above(), histogram.nans()],
            [tally(&|x| x < -30.0), tally(&|x| x > 40.0), 2]
        );
        assert_eq!(histogram.edges()[9..], [33.0, 40.0]);

        let one = rows(&[2.5])?.map_fn(|[x]| x);
        assert_eq!([one.sum()?, one.mean()?, one.min_with_indices()?.0].map(host), [[2.5]; 3]);
    }
    Ok(())
}

fn column_statistics_keep_their_digits<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let values = random::uniform::<B, 1>(Key::new(7), [20_000_000], device)? + 100.0;
    let (mean, variance) = Rows::new(values.clone())?.map_fn(|[x]| x).mean_and_variance()?;
    let (values, mean, variance) = (host(values), host(mean), host(variance));
    let want = values.iter().sum::<f64>() / 2e7;
    assert_close(&mean, &[want], 1e-7, "mean");
    assert_close(
        &variance,
        &[values.iter().map(|x| (x - want).powi(2)).sum::<f64>() / 2e7],
        1e-6,
        "variance",
    );
    assert!((mean[0] - 100.5).abs() < 3e-4 && (variance[0] - 1.0 / 12.0).abs() < 1e-4);
    Ok(())
}

fn a_billion_rows_keep_their_digits() -> Outcome {
    let rows = Rows::<Cpu>::count(1_000_000_000, &Default::default())?.with_key(Key::new(7));
    let (mean, variance) =
        rows.map_fn_with([], |[], [], row| 100.0 + row.uniform()).mean_and_variance()?;
    // Four standard errors, and half of the last bit of 100.5.
    assert!((host(mean)[0] - 100.5).abs() < 4e-5 && (host(variance)[0] - 1.0 / 12.0).abs() < 1e-5);
    Ok(())
}

struct Normal;

impl Integrand for Normal {
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        draws.normal()
    }
}

fn samples_and_pairs_have_histograms<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let key = Key::new(3);
    for setting in fused::<B>(device) {
        let samples = host(random::normal::<B, 1>(key, [100_003], setting.on())?);
        let got = MonteCarlo::new(100_000, key).starting_at(3).histogram::<B>(
            &Normal,
            4,
            -2.0..2.0,
            setting.on(),
        )?;
        let want = [-2.0, -1.0, 0.0, 1.0]
            .map(|edge| samples[3..].iter().filter(|x| x.floor() == edge).count() as u64);
        assert_eq!(got.counts(), want);
        // Every scramble has half of its points on each side.
        let even = MonteCarlo::new(4096, key).with_sobol().histogram::<B>(
            &Normal,
            2,
            -9.0..9.0,
            setting.on(),
        )?;
        assert_eq!(even.counts(), [2048; 2]);
    }
    for setting in settings::<B>(device) {
        // Two systems of whole coordinates in a box, so that every squared distance is exact.
        let points: Vec<f64> =
            numbers(2 * 37 * 3, 1).into_iter().map(|x| (9.0 * x).round()).collect();
        let pairs = setting.path(Pairs::within(setting.tensor(&points, [2, 37, 3])))?;
        let [mut open, mut periodic] = [[0; 8]; 2];
        for system in points.chunks(37 * 3) {
            for (i, j) in
                (0..37).flat_map(|i| (0..37).map(move |j| (3 * i, 3 * j))).filter(|(i, j)| i != j)
            {
                let (a, b) = (&system[i..i + 3], &system[j..j + 3]);
                let images =
                    a.iter().zip(b).map(|(a, b)| ((a - b).rem_euclid(8.0) - 4.0).abs() - 4.0);
                open[(distance2(a, b) / 128.0) as usize] += 1;
                periodic[(images.map(|x| x * x).sum::<f64>() / 8.0) as usize] += 1;
            }
        }
        assert_eq!(pairs.clone().map_fn(|r2| r2).histogram(8, 0.0..1024.0)?.counts(), open);
        assert_eq!(
            pairs.with_box(&[8.0; 3])?.map_fn(|r2| r2).histogram(8, 0.0..64.0)?.counts(),
            periodic
        );
    }
    Ok(())
}
