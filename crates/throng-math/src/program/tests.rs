//! Loops and their gradients, run by the interpreter.

use std::cell::Cell;

use crate::lanes::Isa;
use crate::program::{Op, Trace};
use crate::random::Key;
use crate::real::{Dual, Output, Real};
use crate::rows::cpu::Problem;
use crate::rows::tests::{bare, values};
use crate::rows::{
    By, OfRow, Row, Rowwise, Seeds, Shape, TableGradient, TestRow, trace_kernel, trace_row,
};
use crate::samples::{Draws, Source};

const SHAPE: Shape = Shape { tables: 1, double: true };
const TABLE: [f64; 4] = [0.3, -0.7, 1.1, 0.4];
const ONCE: Seeds<'_> = Seeds::Linear(&[[1.0, 0.0, 0.0]]);

fn on_rows<T>(trace: &Trace, rows: &[[f64; 2]], work: impl FnOnce(&Problem<'_>) -> T) -> T {
    let (source, columns) =
        (Source::Philox(Key::new(3)), [(bytemuck::cast_slice(rows.as_flattened()), 2)]);
    let problem = bare::<f64>(Isa::chosen().unwrap(), trace, &source);
    work(&Problem {
        columns: &columns,
        tables: &[bytemuck::cast_slice(&TABLE)],
        parameters: &[0.9],
        ..problem
    })
}

fn run(trace: &Trace, rows: &[[f64; 2]]) -> Vec<f64> {
    on_rows(trace, rows, |problem| values::<f64>(problem, 0..rows.len() as u64))
}

/// A damped walk over a table, which rows leave at different times, with a loop within it.
struct Wander(u32);

impl Rowwise<2, 1> for Wander {
    fn eval<R: Real>(
        &self,
        [x, y]: [R; 2],
        [rate]: [R; 1],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        let (pull, start) = (x * y, [x, y, R::constant(0.0)]);
        let [a, b, _] = R::repeat_while(
            self.0,
            start,
            |[_, _, age]| age.lower(y * 40.0),
            |round, [a, b, age]| {
                let [push] = R::repeat(3, [b], |inner, [push]| [(push * rate + inner).sin()]);
                [
                    b * rate + row.interpolate(0, a.cos() + 1.5) * 0.1,
                    a * 0.9 + push * pull / (round + 9.0),
                    age + 1.0,
                ]
            },
        );
        a * b + pull
    }
}

#[test]
fn gradients_through_loops_match_finite_differences() {
    let rows = [[0.3, 0.11], [-0.8, 0.91], [0.5, -0.2], [1.2, 9.01]];
    for count in [0, 1, 2, 4, 5, 16, 17, 70] {
        let value = |[x, y]: [f64; 2], rate: f64, table: &[f64]| {
            Wander(count).eval([x, y], [rate], &mut TestRow::new().with_table(table)).into_vec()[0]
        };
        let slope = |at: &dyn Fn(f64) -> f64| (at(1e-6) - at(-1e-6)) / 2e-6;
        let close = |got: f64, want: f64| {
            assert!((got - want).abs() < 1e-7 * (1.0 + want.abs()), "{count}: {got} for {want}")
        };
        let trace = trace_kernel(&OfRow(Wander(count)), SHAPE).unwrap();
        let by_columns = run(&trace.row_gradient(ONCE, By::Columns(&[true; 2])).unwrap(), &rows);
        let by_rate = run(&trace.row_gradient(ONCE, By::Parameters(1)).unwrap(), &rows);
        for (index, [x, y]) in rows.into_iter().enumerate() {
            close(by_columns[2 * index], slope(&|h| value([x + h, y], 0.9, &TABLE)));
            close(by_columns[2 * index + 1], slope(&|h| value([x, y + h], 0.9, &TABLE)));
            close(by_rate[index], slope(&|h| value([x, y], 0.9 + h, &TABLE)));
        }
        let mut gradient = TableGradient::new(vec![Some(4)], true);
        let mut pass = || {
            let program = trace.row_gradient(ONCE, By::Tables(&gradient)).unwrap();
            let lists =
                on_rows(&program, &rows, |problem| problem.tallies(0..4, &gradient.lists(), None));
            gradient.take(&lists)
        };
        for (entry, &got) in pass().or_else(pass).unwrap()[0].iter().enumerate() {
            let total = |h: f64| {
                let table: [f64; 4] =
                    std::array::from_fn(|at| TABLE[at] + if at == entry { h } else { 0.0 });
                rows.iter().map(|&row| value(row, 0.9, &table)).sum()
            };
            close(got, slope(&total));
        }
    }
}

#[test]
fn dual_numbers_go_through_a_recorded_loop() {
    let trace = trace_row(SHAPE, |row| {
        let x = Dual::variable(row.column(0));
        let [power] = Dual::repeat_while(
            9,
            [Dual::constant(1.0)],
            |[power]| power.lower(20.0),
            |_, [power]| [power * x],
        );
        [power.value(), power.derivative()]
    });
    assert_eq!(run(&trace.unwrap(), &[[2.0, 0.0], [1.0, 0.0]]), [32.0, 80.0, 1.0, 9.0]);
}

#[test]
fn a_body_that_changes_is_refused() {
    let changing = |from: f64| {
        let calls = Cell::new(0.0);
        trace_row(SHAPE, |row| {
            row.repeat(300, [0.0.into()], |_, [sum]| {
                [sum + f64::max(from, calls.replace(calls.get() + 1.0))]
            })
        })
    };
    assert!(changing(0.0).unwrap_err().contains("round 1 than in round 0"));
    assert!(changing(250.0).unwrap_err().contains("round 251 than in round 0"));
    assert!(changing(300.0).is_ok());
    let leaking = trace_row(SHAPE, |row| {
        let mut outside = row.column(0);
        Real::repeat(2, [outside], |_, state| {
            outside += 1.0;
            state
        });
        outside
    });
    assert!(leaking.unwrap_err().contains("loop's state"));
}

#[test]
fn leaving_a_loop_early_moves_no_later_draw() {
    let after = |leaves: bool| {
        let trace = trace_row(SHAPE, |row| {
            let limit = if leaves { 1.0 } else { 99.0 };
            let [sum] = Real::repeat_while(
                50,
                [row.column(0)],
                |[sum]| sum.lower(limit),
                |_, [sum]| [sum + row.uniform()],
            );
            [sum, row.uniform()]
        });
        assert!(trace.as_ref().unwrap().skips_draws);
        run(&trace.unwrap(), &[[0.0; 2]])
    };
    let plain = trace_row(SHAPE, |row| (0..51).map(|_| row.uniform()).last().unwrap()).unwrap();
    let ([short, next], [long, same]) =
        (after(true).try_into().unwrap(), after(false).try_into().unwrap());
    assert!(short < 2.0 && long > 15.0 && next == same && [next] == run(&plain, &[[0.0; 2]])[..]);
}

#[test]
fn what_no_output_needs_is_dropped_with_its_loop() {
    let trace = trace_row(SHAPE, |row| {
        let x = row.column(0);
        Real::repeat(5, [x], |_, [x]| [x.exp()]);
        Real::repeat(5, [x, x], |_, [a, b]| [a + 1.0, b.sin()])[0]
    });
    let program = trace.unwrap().program;
    assert!(program.spans().len() == 1 && program.spans()[0].carries.len() == 1);
    assert!(!program.has(|op| matches!(op, Op::Unary(..))));
}
