//! Gradients by columns, parameters and tables, against finite differences of plain numbers.

use throng::burn::backend::Autodiff;
use throng::formula::{TestRow, Traced};
use throng::prelude::*;
use throng::slices::is_tracked;

use super::functions::{all, reference};
use crate::harness::{Outcome, Suite};
use crate::support::{fused, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    once!(suite, what_follows_from_a_variable_is_tracked);
    on_backends!(suite, [ndarray, wgpu, cuda]:
        every_result_has_gradients,
        every_function_has_a_gradient,
        long_loops_and_pairs_have_gradients,
        a_call_has_its_greeks
    );
}

/// The derivative of `function` by each of `values`.
fn slopes(values: &[f64], function: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let moved = |at: usize, h: f64| {
        let mut values = values.to_vec();
        values[at] += h;
        function(&values)
    };
    (0..values.len()).map(|at| (moved(at, 1e-6) - moved(at, -1e-6)) / 2e-6).collect()
}

/// A damped walk over a table, which rows leave at different times.
struct Wander;

impl Rowwise<3, 2> for Wander {
    fn eval<R: Real>(
        &self,
        [x, y, z]: [R; 3],
        [rate, gain]: [R; 2],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        let start = [x, y, R::constant(0.0)];
        let [a, b, _] = R::repeat_while(
            6,
            start,
            |[.., age]| age.lower(z * 5.0 + 3.0),
            |round, [a, b, age]| {
                [
                    b * rate + row.interpolate(1, a * 0.5 + 1.5),
                    a * 0.5 + b * z / (round + 4.0),
                    age + 1.0,
                ]
            },
        );
        [a * gain + row.lookup(1, 3.0), b * row.lookup(0, 0.0)]
    }
}

const N: usize = 9;

/// The outputs from all inputs in one list: x, then y and z of each row, the table, and the parameters.
fn wander(inputs: &[f64]) -> Vec<Vec<f64>> {
    let (table, parameters) = (&inputs[3 * N..3 * N + 4], [inputs[3 * N + 4], inputs[3 * N + 5]]);
    let of_row = |at: usize| {
        let columns = [inputs[at], inputs[N + 2 * at], inputs[N + 2 * at + 1]];
        Wander
            .eval(columns, parameters, &mut TestRow::new().with_table(&[2.0]).with_table(table))
            .into_vec()
    };
    (0..N).map(of_row).collect()
}

fn every_result_has_gradients<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (inputs, weights) = (numbers(3 * N + 6, 4), numbers(2 * N, 2));
    let output =
        |inputs: &[f64], output: usize| wander(inputs).into_iter().map(move |row| row[output]);
    let mean = |inputs: &[f64], at: usize| output(inputs, at).sum::<f64>() / N as f64;
    let wants = [
        slopes(&inputs, |inputs| {
            wander(inputs).concat().iter().zip(&weights).map(|(y, w)| y * w).sum()
        }),
        slopes(&inputs, |inputs| {
            let variance = output(inputs, 1).map(|y| (y - mean(inputs, 1)).powi(2)).sum::<f64>()
                / (N - 1) as f64;
            mean(inputs, 0) * variance
                + output(inputs, 0).sum::<f64>()
                + output(inputs, 1).fold(f64::MIN, f64::max)
        }),
    ];
    for setting in settings::<Autodiff<B>>(device) {
        // The generic path is slow on a GPU, and there the same code for every result.
        for (case, want) in wants.iter().enumerate().take(if setting.generic { 1 } else { 2 }) {
            let [x, table, parameters] = [0..N, 3 * N..3 * N + 4, 3 * N + 4..3 * N + 6]
                .map(|part| setting.vector(&inputs[part]).require_grad());
            let yz = setting.tensor(&inputs[N..3 * N], [N, 2]).require_grad();
            let rows = setting
                .rows(Rows::new((x.clone(), yz.clone())))?
                .with_table((setting.vector(&[2.0]), table.clone()))?;
            let mapped = rows.map(Wander, parameters.clone());
            let loss = if case == 0 {
                (Tensor::cat(mapped.split([1, 1])?.to_vec(), 1) * setting.tensor(&weights, [N, 2]))
                    .sum()
            } else {
                let ((means, variances), pick) =
                    (mapped.mean_and_variance()?, |all: Tensor<_, 1>, at| all.narrow(0, at, 1));
                pick(means, 0) * pick(variances, 1)
                    + pick(mapped.sum()?, 0)
                    + pick(mapped.max_with_indices()?.0, 1)
            };
            let gradients = loss.backward();
            let [x, table, parameters] =
                [x, table, parameters].map(|input| host(input.grad(&gradients).unwrap()));
            let got = [x, host(yz.grad(&gradients).unwrap()), table, parameters].concat();
            setting.check_to(&got, want, setting.pick(5e-6, 1e-8));
        }
    }
    Ok(())
}

fn every_function_has_a_gradient<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (inputs, weights) = (numbers(2 * N, 5), numbers(15 * N, 6));
    let outputs = |inputs: &[f64]| {
        inputs.as_chunks().0.iter().flat_map(|&row| reference(row)).collect::<Vec<_>>()
    };
    let want =
        slopes(&inputs, |inputs| outputs(inputs).iter().zip(&weights).map(|(y, w)| y * w).sum());
    for setting in fused::<Autodiff<B>>(device) {
        let x = setting.tensor(&inputs, [N, 2]).require_grad();
        let loss = (Rows::new(x.clone())?.map_fn(all::<Traced>).collect()?
            * setting.tensor(&weights, [N, 15]))
        .sum();
        setting.check_to(&host(x.grad(&loss.backward()).unwrap()), &want, setting.pick(5e-6, 1e-8));
    }
    Ok(())
}

fn long_loops_and_pairs_have_gradients<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<Autodiff<B>>(device) {
        // Each of 6,000 rounds adds x times one of three entries, and then a fourth is added once.
        let (x, table) = (
            setting.vector(&[0.5, 2.0]).require_grad(),
            setting.vector(&[1.0, 2.0, 4.0, 8.0]).require_grad(),
        );
        let sums =
            Rows::new(x.clone())?.with_table(table.clone())?.map_fn_with([], |[x], [], row| {
                let entry = |round: Traced| row.lookup(0, (round + 0.5) / 2000.0);
                Traced::repeat(6000, [row.lookup(0, 3.0)], |round, [sum]| [sum + x * entry(round)])
                    [0]
                    + row.lookup(0, 0.0)
            });
        let gradients = sums.sum()?.backward();
        assert_eq!(host(x.grad(&gradients).unwrap()), [14_000.0; 2]);
        assert_eq!(host(table.grad(&gradients).unwrap()), [5002.0, 5000.0, 5000.0, 2.0]);

        // The sum of (r²)⁵ over both orders of one pair is 2 r¹⁰.
        let points = setting.column(&[0.0, 1.5]).require_grad();
        let power = |r2: Traced| Traced::repeat(5, [1.0.into()], |_, [power]| [power * r2])[0];
        let gradients = Pairs::within(points.clone())?.map_fn(power).sum()?.sum().backward();
        setting.check(
            &host(points.grad(&gradients).unwrap()),
            &[-20.0, 20.0].map(|side| side * 1.5_f64.powi(9)),
        );

        // One constant is read before a loop, within it and after it. The result is 64 x⁴.
        let x = setting.vector(&[1.5]).require_grad();
        let powers = Rows::new(x.clone())?.map_fn(|[x]| {
            let two = Traced::constant(2.0);
            Traced::repeat(3, [x * two], |_, [power]| [power * x * two])[0] * two * two
        });
        let gradients = powers.sum()?.backward();
        setting.check(&host(x.grad(&gradients).unwrap()), &[256.0 * 1.5_f64.powi(3)]);
    }
    Ok(())
}

fn a_call_has_its_greeks<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<Autodiff<B>>(device) {
        let (spot, market) =
            (setting.vector(&[100.0]).require_grad(), setting.vector(&[0.05, 0.2]).require_grad());
        let price = setting.rows(Rows::new(spot.clone()))?.map_fn_with(
            market.clone(),
            |[spot], [rate, volatility], _| {
                let cdf = |d: Traced| 0.5 * (-d / 2f64.sqrt()).erfc();
                let d = ((spot / 100.0).ln() + rate) / volatility + 0.5 * volatility;
                spot * cdf(d) - 100.0 * (-rate).exp() * cdf(d - volatility)
            },
        );
        let price = price.collect()?;
        let gradients = price.clone().backward();
        let [delta, by_market] = [spot, market].map(|input| host(input.grad(&gradients).unwrap()));
        for (got, want) in
            [(host(price)[0], 10.450584), (delta[0], 0.636831), (by_market[1], 37.524035)]
        {
            setting.check_to(&[got], &[want], setting.pick(3e-6, 1e-6));
        }
    }
    Ok(())
}

fn what_follows_from_a_variable_is_tracked() -> Outcome {
    let constant = Tensor::<Autodiff<Cpu>, 1>::from_data([1.0, 2.0], &Default::default());
    assert!(!is_tracked(&constant));
    let squares = Rows::new(constant.require_grad())?.map_fn(|[x]| x * x).collect()?;
    assert!(is_tracked(&squares) && !is_tracked(&squares.inner()));
    Ok(())
}
