//! Every reduction against the dense matrix in f64.

use throng::formula::{Cauchy, Gaussian, Laplacian, Matern};
use throng::prelude::*;

use crate::harness::{Outcome, Suite};
use crate::support::{distance2, host, host_ints, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, every_reduction, whole_rows, views);
    on_backends!(suite, [cuda_fusion]: every_reduction, views);
    once!(suite, built_in_formulas, a_plain_backend);
}

fn every_reduction<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // Systems, targets, sources (none: the targets themselves), dimension, and weights a source.
    let cases = [
        (1, 300, None, 3, 1),
        (2, 70, Some(270), 2, 3),
        (40, 5, None, 1, 1),
        (1, 9, Some(40), 128, 2),
    ];
    for setting in settings::<B>(device) {
        for (systems, n, sources, d, k) in setting.share(cases) {
            let (m, x) = (sources.unwrap_or(n), numbers(systems * n * d, 1));
            let y = if sources.is_some() { numbers(systems * m * d, 2) } else { x.clone() };
            let weights: Vec<f64> =
                numbers(systems * m * k, 3).iter().map(|weight| weight.abs()).collect();
            let (targets, w) =
                (setting.tensor(&x, [systems, n, d]), setting.tensor(&weights, [systems, m, k]));
            let pairs = if sources.is_some() {
                Pairs::new(targets, setting.tensor(&y, [systems, m, d]))
            } else {
                Pairs::within(targets)
            };
            let mapped = setting.path(pairs)?.map(Cauchy, [0.5]);

            let mut want: [Vec<f64>; 8] = Default::default();
            let [sums, weighted, along, logs, softmax, maxima, least, dense] = &mut want;
            let (mut argmax, mut nearest) = (Vec::new(), Vec::new());
            for (row, target) in x.chunks(d).enumerate() {
                let (first, kept) = (row / n * m, |j: &usize| sources.is_some() || *j != row % n);
                let f =
                    |j: usize| 1.0 / (1.0 + 0.5 * distance2(target, &y[(first + j) * d..][..d]));
                let total =
                    |term: &dyn Fn(usize) -> f64| (0..m).filter(kept).map(term).sum::<f64>();
                let (weight, partition) = (
                    |j: usize, column: usize| weights[(first + j) * k + column],
                    total(&|j| f(j).exp()),
                );
                sums.push(total(&f));
                weighted.extend((0..k).map(|column| total(&|j| f(j) * weight(j, column))));
                along.extend((0..d).map(|axis| {
                    total(&|j| f(j) * weight(j, 0) * (y[(first + j) * d + axis] - target[axis]))
                }));
                logs.push(partition.ln());
                softmax.extend(
                    (0..k).map(|column| total(&|j| f(j).exp() * weight(j, column)) / partition),
                );
                dense.extend((0..m).map(|j| if kept(&j) { f(j) } else { 0.0 }));
                let mut order: Vec<usize> = (0..m).filter(kept).collect();
                order.sort_by(|&a, &b| f(a).total_cmp(&f(b)));
                least.extend(order[..3].iter().map(|&j| f(j)));
                nearest.extend(order[..3].iter().map(|&j| j as i64));
                maxima.push(f(order[order.len() - 1]));
                argmax.push(order[order.len() - 1] as i64);
            }

            let (values, indices) = mapped.smallest(3)?;
            assert_eq!(indices.dims(), [systems, n, 3]);
            let got = [
                mapped.sum()?,
                mapped.weighted_sum(w.clone())?,
                mapped.displacement_sum(w.clone().narrow(2, 0, 1))?,
                mapped.logsumexp()?,
                mapped.softmax_weighted_sum(w)?,
                mapped.max()?,
                values,
                mapped.dense()?,
            ];
            got.into_iter().zip(&want).for_each(|(got, want)| setting.check(&host(got), want));
            setting.check(
                &host(mapped.min()?),
                &want[6].iter().step_by(3).copied().collect::<Vec<_>>(),
            );
            assert_eq!(
                host_ints(mapped.argmin()?),
                nearest.iter().step_by(3).copied().collect::<Vec<_>>()
            );
            assert_eq!((host_ints(indices), host_ints(mapped.argmax()?)), (nearest, argmax));
        }
    }
    Ok(())
}

/// Uses every operation of `Real`, on positions, values and vectors of values.
#[derive(Clone)]
pub struct Medley;

impl Pairwise<2> for Medley {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [a, b]: [R; 2]) -> impl Output<R> {
        let (r2, q, p) = (pair.r2(), pair.target_value(0), pair.source_value(0));
        let approach = (pair.source_vector(1) - pair.target_position()).dot(pair.displacement());
        let near = (r2.lower(0.7) & !q.greater(0.5)) | p.lower_equal(-0.9) | q.equal(9.0);
        let wave = (approach * a).sin() + (q * 30.0).cos() * (r2 + b).ln() + (p * 3.0).floor()
            - (q * 5.0).round_ties_even();
        let power = (r2 + 1.0).powf(a)
            + p.powf(3.0)
            + (q.abs() + 1.0).powi(-2)
            + (r2 + b).rsqrt() * (-r2).exp();
        (
            pair.source_position() * R::select(near, wave, power),
            [(r2 + b).sqrt() / (p + 2.0), (r2 + b).rsqrt_cubed()],
        )
    }
}

/// The sums of `Medley`, written again with the standard library.
fn medley(x: &[f64], y: &[f64], q: &[f64], values: &[f64], [a, b]: [f64; 2]) -> Vec<f64> {
    let d = x.len() / q.len();
    let mut sums = vec![0.0; q.len() * (d + 2)];
    for ((x, &q), sums) in x.chunks(d).zip(q).zip(sums.chunks_mut(d + 2)) {
        for (y, values) in y.chunks(d).zip(values.chunks(d + 1)) {
            let (r2, p) = (distance2(x, y), values[0]);
            let approach: f64 =
                (0..d).map(|axis| (values[1 + axis] - x[axis]) * (y[axis] - x[axis])).sum();
            let factor = match (r2 < 0.7 && q <= 0.5) || p <= -0.9 {
                true => {
                    (approach * a).sin() + (q * 30.0).cos() * (r2 + b).ln() + (p * 3.0).floor()
                        - (q * 5.0).round_ties_even()
                }
                false => {
                    (r2 + 1.0).powf(a)
                        + p * p * p
                        + 1.0 / (q.abs() + 1.0).powi(2)
                        + (-r2).exp() / (r2 + b).sqrt()
                }
            };
            (0..d).for_each(|axis| sums[axis] += y[axis] * factor);
            sums[d] += (r2 + b).sqrt() / (p + 2.0);
            sums[d + 1] += (r2 + b).powf(-1.5);
        }
    }
    sums
}

fn whole_rows<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (n, m) = (37, 41);
        // New parameters must reach a kernel that is already compiled.
        for (d, parameters) in [(2, [0.75, 0.5]), (2, [1.25, 2.0]), (5, [0.75, 0.5])] {
            let [x, y, q, values] = [(n * d, 1), (m * d, 2), (n, 3), (m * (d + 1), 4)]
                .map(|(count, seed)| numbers(count, seed));
            let pairs =
                setting.path(Pairs::new(setting.tensor(&x, [n, d]), setting.tensor(&y, [m, d])))?;
            let pairs = pairs
                .with_target_values(setting.column(&q))?
                .with_source_values(setting.tensor(&values, [m, d + 1]))?;
            setting.check(
                &host(pairs.map_rows(Medley, parameters).sum()?),
                &medley(&x, &y, &q, &values, parameters),
            );
        }
    }
    Ok(())
}

fn views<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (n, x) = (150, numbers(150 * 4, 1));
        let points: Vec<&[f64]> = x.chunks(4).map(|row| &row[..3]).collect();
        let padded = setting.tensor(&x, [n, 4]);
        let columns: Vec<f64> =
            (0..3).flat_map(|axis| points.iter().map(move |point| point[axis])).collect();
        let (transposed, sliced) =
            (setting.tensor(&columns, [3, n]).transpose(), padded.clone().narrow(1, 0, 3));
        // Rows of four whose shape says three: how CUDA lays out [n, 3].
        let strided = setting.tensor(&x, [4 * n]).unfold::<2, _>(0, 3, 4);
        let weights = padded.narrow(1, 3, 1).abs();
        for (gamma, targets, sources) in [
            (1.0, transposed.clone(), sliced),
            (2.0, strided.clone(), transposed),
            (3.0, strided.clone(), strided),
        ] {
            let sum = |a: &&[f64]| {
                points
                    .iter()
                    .zip(x.chunks(4))
                    .map(|(b, row)| (-gamma * distance2(a, b)).exp() * row[3].abs())
                    .sum()
            };
            let got = setting
                .path(Pairs::new(targets, sources))?
                .map_fn(|r2| (-r2 * gamma).exp())
                .weighted_sum(weights.clone())?;
            setting.check(&host(got), &points.iter().map(sum).collect::<Vec<f64>>());
        }
    }
    Ok(())
}

fn built_in_formulas() -> Outcome {
    // At r = 2 and γ = 1/2, the Matérn kernels are 0.4833577 and 0.5239941, as (1 + √3) e^−√3 and (8/3 + √5) e^−√5.
    let got = [
        Gaussian.eval(4.0, [0.5]),
        Laplacian.eval(4.0, [0.5]),
        Matern::ThreeHalves.eval(4.0, [0.5]),
        Matern::FiveHalves.eval(4.0, [0.5]),
    ];
    crate::support::assert_close(
        &got,
        &[0.1353353, 0.3678794, 0.4833577, 0.5239941],
        2e-7,
        "kernels",
    );
    Ok(())
}

fn a_plain_backend() -> Outcome {
    fn sums<B: throng::burn::tensor::backend::Backend>(
        points: Tensor<B, 2>,
    ) -> throng::Result<Tensor<B, 2>> {
        Pairs::within_generic(points)?.map_fn(|r2| r2).sum()
    }
    assert_eq!(
        host(sums(Tensor::<Cpu, 2>::from_data([[0.0], [1.0], [3.0]], &Default::default()))?),
        [10.0, 5.0, 13.0]
    );
    Ok(())
}
