//! The cells of one column, as numbers and as labels.

use std::collections::HashMap;

use crate::array::table::{CLASSES, FILL};
use crate::table::number::{self, Mark};
use crate::text::quoted;

/// A line, and what is wrong there.
pub(super) type Fault = (u64, String);

/// A column read as numbers.
#[derive(Clone, Debug, Default)]
pub(super) struct Column {
    /// A gap stands as 0.
    pub values: Values,
    /// The rows that have a gap, and the fault of the first.
    pub gaps: Vec<usize>,
    pub first_gap: Option<Fault>,
}

#[derive(Clone, Debug)]
pub(super) enum Values {
    /// Kept apart from floats, which would round large labels and identifiers.
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Broken(Fault),
}

impl Default for Values {
    fn default() -> Self {
        Self::Integers(Vec::new())
    }
}

impl Column {
    pub(super) fn push(&mut self, row: usize, line: u64, cell: &str, mark: impl Fn() -> Mark) {
        if matches!(self.values, Values::Broken(_)) {
            return;
        }
        let cell = cell.trim();
        let integer = cell.parse().ok().or(number::truth(cell).map(|truth| truth as i64));
        let float = integer.map_or_else(|| mark().read(cell), |integer| Ok(integer as f64));
        match (&mut self.values, integer, float) {
            (_, _, Err(cause)) if number::is_gap(cell) => {
                self.first_gap.get_or_insert_with(|| (line, format!("{cause}; {FILL}")));
                self.gaps.push(row);
                self.push(row, line, "0", mark);
            }
            (values, _, Err(cause)) if number::is_number(cell) => {
                *values = Values::Broken((line, cause))
            }
            (values, _, Err(cause)) => {
                *values = Values::Broken((
                    line,
                    format!("{cause}; correct it, or if these are labels, {CLASSES}"),
                ))
            }
            (values, _, Ok(value)) if value.is_infinite() && cell.contains(char::is_numeric) => {
                let cause = format!("{} is not a number that f64 can hold", quoted(cell));
                *values = Values::Broken((line, cause));
            }
            (Values::Integers(values), Some(value), _) => values.push(value),
            (Values::Integers(values), None, Ok(value))
                if is_spelled_whole(cell, value, mark()) =>
            {
                values.push(value as i64);
            }
            (Values::Integers(values), None, Ok(value)) => {
                self.values =
                    Values::Floats(values.iter().map(|&v| v as f64).chain([value]).collect());
            }
            (Values::Floats(values), _, Ok(value)) => values.push(value),
            (Values::Broken(_), ..) => {}
        }
    }
}

/// Whether `cell` is an integer with separators or another minus sign, such as `−1 200`.
fn is_spelled_whole(cell: &str, value: f64, mark: Mark) -> bool {
    let decimal = if mark == Mark::Comma { ',' } else { '.' };
    value.fract() == 0.0
        && value.abs() < 9e15
        && !cell.contains(|c: char| c == decimal || c.is_alphabetic() || c == '^')
}

/// A column read as labels.
#[derive(Debug, Default)]
pub(super) struct Labels {
    /// Each label's code, which counts in order of first appearance, and its first line.
    pub known: HashMap<String, (u32, u64)>,
    /// The code of each row.
    pub codes: Vec<u32>,
}

impl Labels {
    pub(super) fn push(&mut self, line: u64, cell: &str) {
        let (cell, next) = (cell.trim(), self.known.len() as u32);
        let known = self.known.get(cell).copied();
        let (code, _) =
            known.unwrap_or_else(|| *self.known.entry(cell.into()).or_insert((next, line)));
        self.codes.push(code);
    }
}

/// Whether `label` says that there is none. `None` and `-` do among numbers, but are common labels.
pub(super) fn is_missing(label: &str) -> bool {
    ["", "NA", "N/A", "n/a", "?", "null", "NULL", "NaN", "nan"].contains(&label)
}
