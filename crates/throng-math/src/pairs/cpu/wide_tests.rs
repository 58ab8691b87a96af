//! The loops for wide rows against plain ones, on every instruction set present.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::wide::Wide;
use super::{Form, Problem, sieved, smallest, sum};
use crate::lanes::Isa;
use crate::pairs::terms::{Plain, Signed, Term};
use crate::pairs::{
    Interpreted, Layout, OfPair, Pair, Pairwise, Recorded, RowSlices, Vector, trace_term,
};
use crate::program::Traced;
use crate::random::Key;
use crate::real::{Output, Real};

/// `place` is given a row's lot and a coordinate's, from 0 to 1.
fn points<E: Form>(
    [rows, width]: [usize; 2],
    seed: u64,
    place: impl Fn(f64, f64) -> f64,
) -> Vec<E> {
    let (mut rng, mut points) = (Key::new(seed).rng(), Vec::new());
    for _ in 0..rows {
        let lot = rng.random();
        points.extend((0..width).map(|_| E::narrow(place(lot, rng.random()))));
    }
    points
}

fn on_each_isa(term: &impl Term, layout: Layout, skip_self: bool, check: impl Fn(&Problem<'_>)) {
    let trace = &trace_term(term, layout).unwrap();
    for isa in Isa::available() {
        check(&Problem {
            isa,
            layout,
            trace,
            compiled: None,
            parameters: &[],
            systems: 1,
            skip_self,
        });
    }
}

fn of_distance(function: impl FnOnce(Traced) -> Traced) -> Recorded {
    Recorded::new(function).unwrap()
}

fn row<E: Form>(all: &[E], index: usize, width: usize) -> impl Iterator<Item = f64> + Clone {
    all[index * width..][..width].iter().map(|&x| x.into())
}

/// A distance, two dot products and a source's square, one of them in a loop.
#[derive(Clone)]
struct Products;

impl Pairwise for Products {
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        let (x, y) = (pair.target_position(), pair.source_position());
        let [twice] = R::repeat(2, [R::constant(0.0)], |_, [total]| [total + x.dot(y)]);
        [pair.r2(), twice, pair.source_vector(1).dot(x), y.dot(y) * x.dot(x)]
    }
}

fn check_products<E: Form>([n, m]: [usize; 2], d: usize) {
    // Every sum of these is a whole number that f32 holds.
    let place = |_, lot: f64| (3.0 * lot).floor() - 1.0;
    let [x, y, v] = [([n, d], 1), ([m, d], 2), ([m, d + 1], 3)]
        .map(|(shape, seed)| points::<E>(shape, seed, place));
    let mut want = vec![[0.0; 4]; n];
    for (i, j) in (0..n).flat_map(|i| (0..m).map(move |j| (i, j))) {
        let mut squares = [0.0; 2];
        for ((x, y), v) in row(&x, i, d).zip(row(&y, j, d)).zip(row(&v, j, d + 1).skip(1)) {
            want[i][0] += (x - y) * (x - y);
            want[i][1] += 2.0 * x * y;
            want[i][2] += x * v;
            squares = [squares[0] + x * x, squares[1] + y * y];
        }
        want[i][3] += squares[0] * squares[1];
    }
    let tables = [
        RowSlices { positions: &x, values: &[], rows: n },
        RowSlices { positions: &y, values: &v, rows: m },
    ];
    let layout = Layout { dimension: d, values: [0, d + 1], ..Layout::default() };
    on_each_isa(&Plain(Interpreted(OfPair(Products))), layout, false, |problem| {
        assert_eq!(Wide::of(problem).expect("the rows are wide").sums.len(), 4);
        let got = sum(problem, tables).into_iter().map(Into::<f64>::into);
        assert!(got.eq(want.iter().flatten().copied()), "{:?}", problem.isa);
    });
}

fn check_kernel_sum<E: Form>(rows: usize, d: usize, mutual: bool, tolerance: f64) {
    let x = points::<E>([rows, d], 4, |_, lot| 1e5 + lot);
    let r2 = |i, j| row(&x, i, d).zip(row(&x, j, d)).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
    let total = |i| (0..rows).filter(|&j| j != i).map(|j| (-0.25 * r2(i, j)).exp()).sum();
    let want: Vec<f64> = (0..rows).map(total).collect();
    let (table, layout) = (
        RowSlices { positions: &x, values: &[], rows },
        Layout { dimension: d, mutual, ..Layout::default() },
    );
    on_each_isa(&Plain(of_distance(|r2| (r2 * -0.25).exp())), layout, true, |problem| {
        assert!(Wide::of(problem).is_some());
        for (got, want) in sum(problem, [table; 2]).into_iter().zip(&want) {
            assert!((got.into() - want).abs() <= tolerance * want, "{got:?} for {want}");
        }
    });
}

/// The sieve against the loop that computes every pair.
fn check_sieve<E: Form>(
    [n, m]: [usize; 2],
    d: usize,
    k: usize,
    [within, root]: [bool; 2],
    place: impl Fn(f64, f64) -> f64,
) {
    let y = points::<E>([m, d], 5, &place);
    let (x, n) = if within { (y.clone(), m) } else { (points([n, d], 6, &place), n) };
    let tables =
        [(&x, n), (&y, m)].map(|(positions, rows)| RowSlices { positions, values: &[], rows });
    let term = Signed(of_distance(|r2| if root { r2.sqrt() } else { r2 }), 1.0);
    on_each_isa(&term, Layout { dimension: d, ..Layout::default() }, within, |problem| {
        // Longer lists are not sieved, and start with the same sources.
        let longer = m / 128 + 1;
        assert!(sieved(problem, m, k).is_some() && sieved(problem, m, longer).is_none());
        let lists = |length: usize| {
            let (values, indices) = smallest(problem, tables, length);
            let all = values.into_iter().map(|value| value.into().to_bits()).zip(indices);
            all.enumerate()
                .filter(|(at, _)| at % length < k)
                .map(|(_, entry)| entry)
                .collect::<Vec<_>>()
        };
        assert!(lists(k) == lists(longer), "{:?}", problem.isa);
    });
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn blocks_give_every_kind_of_sum(n in 1..150_usize, m in 1..300_usize, dimension in 8..40_usize) {
        check_products::<f32>([n, m], dimension);
        check_products::<f64>([n, m], dimension);
    }

    #[test]
    fn kernel_sums_keep_their_digits_far_from_the_origin(rows in 2..600_usize, dimension in 8..24_usize, mutual: bool) {
        check_kernel_sum::<f32>(rows, dimension, mutual, 2e-6);
        check_kernel_sum::<f64>(rows, dimension, mutual, 1e-13);
    }

    #[test]
    fn the_sieve_changes_no_bit(n in 1..150_usize, m in 256..400_usize, dimension in 16..40_usize, k in 1..3_usize, flags: [bool; 2]) {
        let places: [fn(f64, f64) -> f64; 7] = [
            |_, lot| 1e4 + lot,
            // Ties, and clusters whose distance from each other dwarfs their size.
            |_, lot| (2.0 * lot).floor(),
            |row, lot| 300.0 * (3.0 * row).floor() + lot,
            // In f32, squares that overflow and that underflow.
            |row, lot| lot * if row < 0.2 { 1e19 } else { 1e18 },
            |_, lot| lot * 1e-21,
            |_, lot| if lot < 1e-4 { f64::NAN } else { lot },
            |_, lot| if lot < 1e-3 { f64::INFINITY } else { lot },
        ];
        for place in places {
            check_sieve::<f32>([n, m], dimension, k, flags, place);
        }
        check_sieve::<f64>([n, m], dimension, k, flags, |row, lot| 1e7 * (3.0 * row).floor() + lot);
    }
}
