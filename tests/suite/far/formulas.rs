//! Users' own formulas by the multipole method, and their gradients.

use throng::formula::Traced;
use throng::prelude::*;

use super::inputs::{own_errors, root_mean_square};
use crate::harness::{Outcome, Suite};
use crate::support::{DOUBLE, assert_refused, distance2, fused, host, numbers};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, fusion, cuda]: smooth_formulas_are_summed);
    on_backends!(suite, [ndarray, wgpu, cuda]: a_jump_is_never_summed_wrongly);
    once!(suite, other_formulas_are_refused);
    #[cfg(feature = "autodiff")]
    on_backends!(suite, [ndarray, wgpu, cuda]: gradients_are_those_of_the_direct_sum);
}

/// Σⱼ f(r²) `times`(j, the displacement) for each target, with `width` numbers in a term.
fn reference(
    [targets, sources]: [&[f64]; 2],
    [d, width]: [usize; 2],
    f: fn(f64) -> f64,
    times: &dyn Fn(usize, usize, &[f64]) -> f64,
) -> Vec<f64> {
    let sum = |x: &[f64]| {
        let mut sums = vec![0.0; width];
        for (j, y) in sources.chunks(d).enumerate() {
            let (value, delta) = (f(distance2(x, y)), [0, 1, 2].map(|a| y[a % d] - x[a % d]));
            sums.iter_mut()
                .enumerate()
                .for_each(|(column, sum)| *sum += value * times(j, column, &delta));
        }
        sums
    };
    targets.chunks(d).flat_map(sum).collect()
}

fn smooth_formulas_are_summed<B: ThrongBackend>(device: &B::Device) -> Outcome {
    type Both = (fn(Traced) -> Traced, fn(f64) -> f64);
    let kernels: [Both; 3] = [
        (
            |r2| (r2.sqrt() * 3.0 + 1.0) * (r2.sqrt() * -3.0).exp(),
            |r2| (r2.sqrt() * 3.0 + 1.0) * (r2.sqrt() * -3.0).exp(),
        ),
        // The outer targets are in its tail. It is so narrow that all their pairs may be summed directly.
        (|r2| (r2 * -30.0).exp(), |r2| (r2 * -30.0).exp()),
        (|r2| (r2 * 10.0 + 1.0).recip(), |r2| (r2 * 10.0 + 1.0).recip()),
    ];
    let (n, m, accuracy) = (150, 6000, 1e-3);
    let setting = fused::<B>(device).last().expect("there is a precision");
    for (d, (traced, plain)) in (1..).zip(kernels) {
        let (x, y) =
            (numbers(n * d, 1).iter().map(|x| 1.5 * x).collect::<Vec<_>>(), numbers(m * d, 2));
        let w: Vec<_> = numbers(2 * m, 3).into_iter().map(f64::abs).collect();
        let pairs = Pairs::new(setting.tensor(&x, [n, d]), setting.tensor(&y, [m, d]))?;
        let (mapped, weights) = (
            pairs.with_method(Method::multipole(accuracy)).map_fn(traced),
            setting.tensor(&w, [m, 2]),
        );
        let check = |got: Tensor<B, 2>, share: f64, times: &dyn Fn(usize, usize, &[f64]) -> f64| {
            let width = got.dims()[1];
            let want = reference([&x, &y], [d, width], plain, times);
            let error = root_mean_square(&own_errors(&host(got), &want, width, share));
            assert!(
                error <= accuracy && (error > 1e-12 || d == 2),
                "{d} dimensions, {width} columns: {error:e}"
            );
        };
        check(mapped.sum()?, 0.0, &|_, _, _| 1.0);
        check(mapped.weighted_sum(weights.clone())?, 0.0, &|j, column, _| w[2 * j + column]);
        // Among the sources, their pulls cancel.
        check(mapped.displacement_sum(weights.narrow(1, 1, 1))?, 0.1, &|j, axis, delta| {
            w[2 * j + 1] * delta[axis]
        });
    }
    Ok(())
}

fn a_jump_is_never_summed_wrongly<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (setting, x) = (fused::<B>(device).next().expect("f32"), numbers(2 * 2000, 4));
    let points = setting.tensor(&x, [2000, 2]);
    let pairs = Pairs::new(points.clone(), points)?.with_method(Method::multipole(1e-3));
    let mapped = pairs.map_fn(|r2| Traced::select(r2.lower(0.3), 2.0, 1.0));
    if mapped.path() != throng::ExecutionPath::Kernel {
        assert_refused(mapped.sum(), &["not smooth", "direct method"]);
        return Ok(());
    }
    let want = reference([&x, &x], [2, 1], |r2| if r2 < 0.3 { 2.0 } else { 1.0 }, &|_, _, _| 1.0);
    setting.check_to(&host(mapped.sum()?), &want, 1e-4);
    Ok(())
}

#[derive(Clone)]
struct Across;

impl Pairwise for Across {
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        pair.displacement().get(0)
    }
}

fn other_formulas_are_refused() -> Outcome {
    let bodies = Bodies::<Cpu>::plummer(20, Key::new(1), DOUBLE)?;
    let pairs = bodies.pairs()?.with_method(Method::multipole(1e-3));
    assert_refused(pairs.clone().map_rows(Across, []).sum(), &["distance alone"]);
    assert_refused(pairs.clone().map_fn(|r2| r2).with_cutoff(1.0).sum(), &["cells are exact"]);
    assert_refused(pairs.map_fn(|r2| r2).smallest(1), &["every pair"]);
    Ok(())
}

/// The direct method's gradients are held to finite differences in `pairs::gradients`.
#[cfg(feature = "autodiff")]
fn gradients_are_those_of_the_direct_sum<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting =
        fused::<throng::burn::backend::Autodiff<B>>(device).last().expect("there is a precision");
    let (n, m) = (700, 1500);
    let tracked =
        |values: &[f64], rows| setting.tensor(values, [rows, values.len() / rows]).require_grad();
    let positive =
        |count, seed| numbers(count, seed).into_iter().map(|x| 0.6 + 0.5 * x).collect::<Vec<_>>();
    let (x, y, w) = (
        tracked(&numbers(2 * n, 1), n),
        tracked(&numbers(2 * m, 2), m),
        tracked(&positive(m, 3), m),
    );
    let (gamma, lengths) = (tracked(&[8.0], 1), tracked(&[0.05, 0.1].repeat(m / 2), m));
    for kind in 0..4 {
        let slopes = |method| -> throng::Result<Vec<Vec<f64>>> {
            let pairs =
                if kind == 0 { Pairs::within(y.clone()) } else { Pairs::new(x.clone(), y.clone()) };
            let mapped =
                pairs?.with_method(method).map(throng::formula::Cauchy, gamma.clone().reshape([1]));
            let sums = match kind {
                0 => mapped.sum()?,
                1 => mapped.weighted_sum(w.clone())?,
                2 => mapped.displacement_sum(w.clone())?,
                _ => {
                    let bodies = Bodies::new(y.clone(), y.zeros_like(), w.clone().reshape([m]))?;
                    let bodies = bodies.with_softenings(lengths.clone().reshape([m]))?;
                    Gravity::new().with_method(method).accelerations(&bodies)?
                }
            };
            let seed = setting.tensor(&positive(sums.shape().num_elements(), 5), sums.dims());
            let gradients = (sums.square() * seed).sum().backward();
            Ok([&x, &y, &w, &gamma, &lengths]
                .map(|input| input.grad(&gradients).map_or(Vec::new(), host))
                .into())
        };
        let (got, want) = (slopes(Method::multipole(1e-4))?, slopes(Method::Direct)?);
        assert!(got != want && want.iter().filter(|slopes| !slopes.is_empty()).count() >= 2);
        got.iter().zip(want).for_each(|(got, want)| setting.check_to(got, &want, 3e-4));
    }
    Ok(())
}
