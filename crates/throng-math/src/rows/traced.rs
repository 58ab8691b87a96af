//! A row for the tracer.

use super::{Kernel, Row};
use crate::program::{Draw, Input, Op, Tape, Trace, Traced, fail, input, record, trace};
use crate::real::{Output, elementary, sealed::Sealed};
use crate::samples::{Draws, open};

/// What a formula of rows is traced for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// How many tables it is given.
    pub tables: usize,
    /// Whether its numbers are f64.
    pub double: bool,
}

/// The [`Row`] that a closure is given.
#[derive(Debug)]
pub struct TracedRow(Shape);

/// The program of `formula`, or why there is none.
pub fn trace_row<O: Output<Traced>>(
    shape: Shape,
    formula: impl FnOnce(&mut TracedRow) -> O,
) -> Result<Trace, String> {
    trace(|| formula(&mut TracedRow(shape)).drain(&mut ()))
}

/// The same for a `formula` that appends its outputs to a list.
pub fn trace_into(
    shape: Shape,
    formula: impl FnOnce(&mut TracedRow, &mut Vec<Traced>),
) -> Result<Trace, String> {
    trace(|| {
        let mut outputs = Vec::new();
        formula(&mut TracedRow(shape), &mut outputs);
        outputs.into_iter().for_each(|output| output.drain(&mut ()));
    })
}

/// The program of `kernel`, or why there is none.
pub fn trace_kernel(kernel: &impl Kernel, shape: Shape) -> Result<Trace, String> {
    trace(|| kernel.eval(&mut TracedRow(shape), &mut ()))
}

impl Sealed for TracedRow {}

impl Draws<Traced> for TracedRow {
    fn uniform(&mut self) -> Traced {
        Tape::with(|tape| tape.draw(Draw::Uniform))
    }

    fn uniform_open(&mut self) -> Traced {
        open(self.uniform(), self.0.double)
    }

    fn normal(&mut self) -> Traced {
        elementary::normal_from_tail(Tape::with(|tape| tape.draw(Draw::Tail)), self.0.double)
    }
}

impl Row<Traced> for TracedRow {
    fn index(&self) -> Traced {
        input(Input::Index)
    }

    fn entry(&self, table: usize, index: Traced) -> Traced {
        if table >= self.0.tables {
            return fail(format!(
                "it reads table {table}, counted from 0, but has {}; supply them with `Rows::with_table`",
                self.0.tables
            ));
        }
        record([index], |[index]| Op::Lookup(table as u32, index))
    }

    fn column(&self, column: usize) -> Traced {
        input(Input::Column(column))
    }

    fn parameter(&self, index: usize) -> Traced {
        input(Input::Parameter(index))
    }
}
