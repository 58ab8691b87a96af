//! The CPU's loops over rows against plain numbers, on every instruction set present.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

use super::cpu::Problem;
use super::{Bins, Extreme, OfRow, Row, Rowwise, Shape, TestRow, trace_kernel};
use crate::lanes::{Element, Isa};
use crate::program::Trace;
use crate::random::Key;
use crate::real::{Output, Real};
use crate::samples::Source;

/// A problem without inputs or compiled loops.
pub(crate) fn bare<'a, E: Element>(isa: Isa, trace: &'a Trace, source: &'a Source) -> Problem<'a> {
    Problem {
        isa,
        double: E::DOUBLE,
        trace,
        compiled: None,
        columns: &[],
        tables: &[],
        parameters: &[],
        source,
    }
}

/// `[rows, outputs]`.
pub(crate) fn values<E: Element>(problem: &Problem<'_>, rows: Range<u64>) -> Vec<f64> {
    let mut values = vec![E::default(); (rows.end - rows.start) as usize * problem.outputs()];
    problem.store(rows, vec![(bytemuck::cast_slice_mut(&mut values), problem.outputs())]);
    values.into_iter().map(Into::into).collect()
}

/// Every kind of input, and loops within a loop that rows leave at different times. Its arithmetic
/// is exact on small whole numbers. With `DRAWS` it also gives a draw, which reorders the lanes.
struct Collatz<const DRAWS: bool>;

impl<const DRAWS: bool> Rowwise<4, 1> for Collatz<DRAWS> {
    #[inline]
    fn eval<R: Real>(
        &self,
        [n, a, b, c]: [R; 4],
        [step]: [R; 1],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        let start = [n, R::constant(0.0)];
        let [_, total] = R::repeat_while(
            12,
            start,
            |[n, _]| n.greater(1.0),
            |round, [n, total]| {
                let [x, y] = R::repeat(3, [a, b], |inner, [x, y]| [y + inner, x]);
                let next =
                    R::select((n * 0.5).floor().equal(n * 0.5), n * 0.5, n.mul_add(3.0, 1.0));
                [next, total + x - y * round + step]
            },
        );
        let draw = if DRAWS { row.uniform().floor() } else { R::constant(0.0) };
        [total + draw, row.index() + row.lookup(0, c - 2.0), row.interpolate(0, c * 0.25)]
    }
}

fn check<E: Element, const DRAWS: bool>(rows: Range<u64>, seed: u64) {
    let mut rng = Key::new(seed).rng();
    let mut whole = |count: usize| -> Vec<E> {
        (0..count).map(|_| E::narrow(rng.random_range(0..20).into())).collect()
    };
    let (first, others, table) = (whole(rows.end as usize), whole(3 * rows.end as usize), whole(7));
    let entries: Vec<f64> = table.iter().map(|&entry| entry.into()).collect();
    let of_row = |row: usize| {
        let columns =
            [first[row], others[3 * row], others[3 * row + 1], others[3 * row + 2]].map(Into::into);
        Collatz::<DRAWS>
            .eval(columns, [2.0], &mut TestRow::new().with_index(row).with_table(&entries))
            .into_vec()
    };
    let want: Vec<f64> = rows.clone().flat_map(|row| of_row(row as usize)).collect();
    let output = |output: usize| want.iter().skip(output).step_by(3).copied();

    let (kernel, source) = (OfRow(Collatz::<DRAWS>), Source::Philox(Key::new(seed)));
    let trace = trace_kernel(&kernel, Shape { tables: 1, double: E::DOUBLE }).unwrap();
    let columns = [(bytemuck::cast_slice(&first), 1), (bytemuck::cast_slice(&others), 3)];
    let tables = [bytemuck::cast_slice(&table)];
    // Without draws, its loop is crowded enough for the narrow form, which AVX2 lacks.
    assert!(trace.program.pressure() >= super::worker::CROWDED);
    for (isa, compiled) in
        Isa::available().into_iter().flat_map(|isa| [(isa, false), (isa, isa.is_vector())])
    {
        let compiled = compiled.then_some(&kernel as _);
        let problem = Problem {
            compiled,
            columns: &columns,
            tables: &tables,
            parameters: &[2.0],
            ..bare::<E>(isa, &trace, &source)
        };
        assert_eq!(values::<E>(&problem, rows.clone()), want);

        let chunks = super::chunks(rows.clone(), problem.chunk_length())
            .zip(problem.partials(rows.clone()).into_iter().step_by(3));
        let sum: f64 = chunks
            .map(|(chunk, partial)| partial.shift * (chunk.end - chunk.start) as f64 + partial.sum)
            .sum();
        assert_eq!(sum, output(0).sum::<f64>());

        let best = problem
            .extremes(rows.clone(), -1.0)
            .into_iter()
            .skip(2)
            .step_by(3)
            .reduce(|a, b| a.or(b, -1.0));
        let least = output(2).fold(f64::INFINITY, f64::min);
        let row = rows.start + output(2).position(|value| value == least).unwrap() as u64;
        assert_eq!(best, Some(Extreme { value: least, row }));

        let (bins, mut counts) = (Bins { count: 10, start: -100.0, end: 200.0 }, vec![0; 13]);
        for value in output(0) {
            counts[if value < -100.0 {
                10
            } else if value > 200.0 {
                11
            } else {
                ((value as i64 + 100) / 30).min(9) as usize
            }] += 1;
        }
        assert_eq!(problem.tallies(rows.clone(), &[13], Some(bins)), [counts.clone()]);
        let binned = trace.binned(bins).unwrap();
        assert_eq!(
            Problem { trace: &binned, compiled: None, ..problem }.tallies(
                rows.clone(),
                &[13],
                None
            ),
            [counts]
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_range_of_rows_gives_what_plain_numbers_do(start in 0_u64..200, length in prop_oneof![1_u64..70, 1000_u64..9000], seed: u64) {
        check::<f32, false>(start..start + length, seed);
        check::<f64, false>(0..length, seed);
        check::<f32, true>(0..length, seed);
        check::<f64, true>(start..start + length, seed);
    }
}
