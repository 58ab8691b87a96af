//! A finite sum has a finite gradient, even where a part of its formula is infinite.

use throng::burn::backend::Autodiff;
use throng::prelude::*;
use throng::sim::Potential;

use crate::harness::{Outcome, Suite};
use crate::support::{host, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, overflow_far_away, a_masked_source);
}

/// Ways to fall to 0 through a number that overflows, in s = γ r².
#[derive(Clone, Copy, Debug)]
enum Falling {
    Fermi,
    Root,
    Power,
    Gompertz,
    Rational,
}

impl Radial<1> for Falling {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [gamma]: [R; 1]) -> R {
        let s = r2 * gamma;
        match self {
            Self::Fermi => (s.exp() + 1.0).recip(),
            Self::Root => (s.exp() + 1.0).rsqrt(),
            Self::Power => (s.exp() + 1.0).powf(-gamma),
            Self::Gompertz => (-s.exp()).exp(),
            Self::Rational => (s.powi(200) + 1.0).recip(),
        }
    }
}

fn overflow_far_away<B: ThrongBackend>(device: &B::Device) -> Outcome {
    use std::f64::consts::E;
    // Each formula's derivative by r² at r = 1 and γ = 1.
    let fermi = -E / (E + 1.0).powi(2);
    let slopes = [
        (Falling::Fermi, fermi),
        (Falling::Root, -0.5 * E / (E + 1.0).powf(1.5)),
        (Falling::Power, fermi),
        (Falling::Gompertz, -E * (-E).exp()),
        (Falling::Rational, -50.0),
    ];
    for setting in settings::<Autodiff<B>>(device) {
        let far = setting.pick(20.0, 40.0);
        let x = setting.column(&[0.0, 1.0, far]).require_grad();
        let pairs = || setting.path(Pairs::within(x.clone()));
        let check = |sums: Tensor<Autodiff<B>, 2>, slope: f64| {
            let gradient = host(x.grad(&sums.sum().backward()).expect("a gradient"));
            setting.check(&gradient, &[-4.0 * slope, 4.0 * slope, 0.0]);
        };
        for (formula, slope) in slopes {
            // The first is differentiated forwards, and the second backwards.
            check(pairs()?.map(formula, [1.0]).sum()?, slope);
            check(pairs()?.map_fn(|r2| formula.eval(r2, [Real::constant(1.0)])).sum()?, slope);
        }

        let gamma = setting.tensor(&[1.0], [1]).require_grad();
        let total = pairs()?.map(Falling::Fermi, gamma.clone()).sum()?.sum();
        setting.check(&host(gamma.grad(&total.backward()).expect("a gradient")), &[2.0 * fermi]);

        // At the third atom the exponential is still finite, and only its slope overflows.
        let edge = setting.pick(88.0_f64, 709.0) / 16.0;
        let places = [[0.0, 0.0], [0.25, 0.0], [-edge.sqrt(), 0.0], [far, 0.0]];
        let atoms = setting.at_rest(&places, &[1.0; 4])?;
        let push = -2.0 * 0.25 * 16.0 * fermi;
        setting.check(
            &host(Potential::new(Falling::Fermi, [16.0]).accelerations(&atoms)?),
            &[-push, 0.0, push, 0.0, 0.0, 0.0, 0.0, 0.0],
        );
    }
    Ok(())
}

/// (g − r² / 2) / ε, with the source's value g.
#[derive(Clone)]
struct Transport;

impl Pairwise<1> for Transport {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [epsilon]: [R; 1]) -> impl Output<R> {
        (pair.source_value(0) - pair.r2() * 0.5) / epsilon
    }
}

fn a_masked_source<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, y, g, epsilon) = (0.25, [0.0, 0.5, 1.0], [0.5, f64::NEG_INFINITY, -0.25], 0.5);
    // The gradient of a logsumexp is the softmax's mean of the exponents' gradients.
    let exponents = [0, 2].map(|j| (g[j] - 0.5 * f64::powi(x - y[j], 2)) / epsilon);
    let first = 1.0 / (1.0 + f64::exp(exponents[1] - exponents[0]));
    let by_g = [first / epsilon, 0.0, (1.0 - first) / epsilon];
    let by_y = [0, 1, 2].map(|j| by_g[j] * (x - y[j]));
    let by_epsilon = -(by_g[0] * exponents[0] + by_g[2] * exponents[1]);
    let want = [&[-by_y[0] - by_y[2]][..], &by_y, &by_g, &[by_epsilon]];
    for setting in settings::<Autodiff<B>>(device) {
        let inputs = [&[x][..], &y, &g, &[epsilon]].map(|it| setting.column(it).require_grad());
        let [x, y, g, epsilon] = inputs.clone();
        let pairs = setting.path(Pairs::new(x, y))?.with_source_values(g)?;
        let gradients = pairs.map_rows(Transport, epsilon.reshape([1])).logsumexp()?.backward();
        for (input, want) in inputs.iter().zip(want) {
            let got = host(input.grad(&gradients).expect("a gradient"));
            setting.check_to(&got, want, setting.pick(2e-5, 1e-13));
        }
    }
    Ok(())
}
