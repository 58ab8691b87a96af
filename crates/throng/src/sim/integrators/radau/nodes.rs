//! The polynomial through the accelerations at the Gauss–Radau nodes of one step.
//!
//! Time runs from 0 to 1. Everything here is a weight on the change in acceleration between the
//! first node and one of the seven others.

/// The roots of P₇ + P₈, and the weights of their quadrature, which is exact up to degree 14.
pub(super) const NODES: [f64; 8] = [
    0.0,
    0.05626256053692215,
    0.18024069173689236,
    0.3526247171131696,
    0.5471536263305554,
    0.7342101772154105,
    0.8853209468390958,
    0.9775206135612875,
];
const WEIGHTS: [f64; 8] = [
    0.015625,
    0.09267907740148965,
    0.15206531032339257,
    0.1882587726945593,
    0.19578608372624678,
    0.17350739781725064,
    0.12482395066493249,
    0.0572544073721286,
];

pub(super) type Weights = [f64; 7];

/// One over the product of each later node's distances from all other nodes.
const SCALES: Weights = {
    let (mut products, mut pair) = ([1.0; 7], 0);
    while pair < 7 * 8 {
        let (own, other) = (pair / 8, pair % 8);
        if other != own + 1 {
            products[own] /= NODES[own + 1] - NODES[other];
        }
        pair += 1;
    }
    products
};

/// The value at `time`, more quickly and less exactly than [`derivatives`] gives it.
pub(super) fn values(time: f64) -> Weights {
    let (mut values, mut before, mut after) = (SCALES, time, 1.0);
    for change in 0..7 {
        values[change] *= before;
        values[6 - change] *= after;
        (before, after) = (before * (time - NODES[change + 1]), after * (time - NODES[7 - change]));
    }
    values
}

/// The terms of the power series about `time`.
pub(super) fn series(time: f64) -> [Weights; 8] {
    let series: [[f64; 8]; 7] = std::array::from_fn(|change| {
        // Lagrange's product, factor by factor.
        let (own, mut series) = (NODES[change + 1], [0.0_f64; 8]);
        series[0] = 1.0;
        for other in NODES.into_iter().filter(|&other| other != own) {
            series = std::array::from_fn(|power| {
                let lower = if power > 0 { series[power - 1] } else { 0.0 };
                series[power].mul_add(time - other, lower) / (own - other)
            });
        }
        series
    });
    std::array::from_fn(|power| series.map(|series| series[power]))
}

/// What turns the first terms of a series into the value and its derivatives.
pub(super) const FACTORIALS: [f64; 4] = [1.0, 1.0, 2.0, 6.0];

/// The value at `time`, and the first three derivatives there.
pub(super) fn derivatives(time: f64) -> [Weights; 4] {
    let series = series(time);
    [0, 1, 2, 3].map(|power| series[power].map(|weight| FACTORIALS[power] * weight))
}

/// The double and the single integral from 0 to `time`: the effect on position and on velocity.
pub(super) fn integrals(time: f64) -> [Weights; 2] {
    let mut sums = [[0.0; 7]; 2];
    for (node, weight) in NODES.into_iter().zip(WEIGHTS) {
        for (change, value) in derivatives(time * node)[0].into_iter().enumerate() {
            sums[0][change] += time * time * weight * (1.0 - node) * value;
            sums[1][change] += time * weight * value;
        }
    }
    sums
}
