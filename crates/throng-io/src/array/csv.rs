//! Tables of numbers in CSV and its relatives, however they were saved.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Array, Scalar, no_such_name};
use crate::FileError;
use crate::table::number::{self, Mark};
use crate::table::{Rules, TextLayout, fields};
use crate::text::{self, Lines, quoted};

const RULES: Rules = Rules {
    marks: &['#'],
    known: |_| 0,
    is_row: |label, labelled| labelled || label.starts_with(|c: char| !c.is_whitespace()),
};

/// The largest file that is parsed into memory.
const MAX_BYTES: u64 = 2 << 30;

/// The columns of a CSV file. One that holds anything but numbers fails only when asked for.
#[derive(Debug)]
pub struct CsvTable {
    path: PathBuf,
    names: Vec<String>,
    columns: Vec<Column>,
    rows: usize,
    notices: Vec<String>,
}

#[derive(Clone, Debug)]
enum Column {
    /// Kept apart from floats, which would round large labels and identifiers.
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Broken {
        line: u64,
        cause: String,
    },
}

impl Column {
    fn push(&mut self, line: u64, cell: &str, mark: impl Fn() -> Mark) {
        if matches!(self, Self::Broken { .. }) {
            return;
        }
        let cell = cell.trim();
        let integer = cell.parse().ok().or(number::truth(cell).map(|truth| truth as i64));
        let float = integer.map_or_else(|| mark().read(cell), |integer| Ok(integer as f64));
        match (&mut *self, integer, float) {
            (_, _, Err(cause)) => {
                let advice = if cell.is_empty() { ", or write `nan`" } else { "" };
                *self = Self::Broken { line, cause: cause + advice };
            }
            (_, _, Ok(value)) if value.is_infinite() && cell.contains(char::is_numeric) => {
                let cause = format!("{} is not a number that f64 can hold", quoted(cell));
                *self = Self::Broken { line, cause };
            }
            (Self::Integers(values), Some(value), _) => values.push(value),
            (Self::Integers(values), None, Ok(value)) if is_spelled_whole(cell, value, mark()) => {
                values.push(value as i64);
            }
            (Self::Integers(values), None, Ok(value)) => {
                *self = Self::Floats(values.iter().map(|&v| v as f64).chain([value]).collect());
            }
            (Self::Floats(values), _, Ok(value)) => values.push(value),
            (Self::Broken { .. }, ..) => {}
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

impl CsvTable {
    /// Reads the file at `path`. Whether it has a `header` is worked out if that is `None`.
    pub fn read(path: impl AsRef<Path>, header: Option<bool>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let bytes = text::unpack(path, text::read_bytes(path, MAX_BYTES)?, MAX_BYTES)?;
        let text = text::decode(path, bytes)?;
        let layout = TextLayout::of(path, Lines::new(&text), &RULES, header)?;
        let names = names(path, &layout, header)?;

        let (mut rows, found) = (layout.rows.clone(), OnceCell::new());
        // A table of integers never needs its mark, which only the last row may prove.
        let mark = || *found.get_or_init(|| Mark::of(layout.rows.clone(), |_| true));
        let (mut columns, mut count, mut gaps) =
            (vec![Column::Integers(vec![]); names.len()], 0, 0);
        let mut first_gap = None;
        for row in &mut rows {
            let (line, cells) = row?;
            // Empty rows are passed over at the end, where spreadsheets leave them.
            if fields::width(&cells) == 0 {
                first_gap.get_or_insert(line);
                gaps += 1;
                continue;
            }
            for (column, cell) in columns.iter_mut().zip(&cells) {
                first_gap.inspect(|&line| column.push(line, "", mark));
                column.push(line, cell, mark);
            }
            (count, gaps, first_gap) = (count + gaps + 1, 0, None);
        }
        let notices = layout.title_notice().into_iter().chain(rows.notices()).collect();
        Ok(Self { path: path.to_owned(), names, columns, rows: count, notices })
    }

    /// Which lines were left out, one sentence each.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The header's names, or `0`, `1` and so on if there is none.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Where the column `name` is. Case is ignored if no name matches exactly.
    pub fn find(&self, name: &str) -> Result<usize, FileError> {
        let tests: [fn(&str, &str) -> bool; 2] = [|a, b| a == b, str::eq_ignore_ascii_case];
        for same in tests {
            let mut found = (0..self.names.len()).filter(|&at| same(&self.names[at], name));
            match (found.next(), found.next()) {
                (Some(at), None) => return Ok(at),
                (Some(_), Some(_)) => {
                    let cause = format!("several columns are named `{name}`; rename all but one");
                    return Err(FileError::invalid(&self.path, cause));
                }
                (None, _) => {}
            }
        }
        Err(no_such_name(&self.path, "column", name, &self.names))
    }

    /// The columns at `places`, as `[rows, places]`: `i64` if all are integers, else `f64`.
    pub fn select(&self, places: &[usize]) -> Result<Array, FileError> {
        let whole = places.iter().all(|&at| matches!(self.columns[at], Column::Integers(_)));
        let mut words = vec![0u64; self.rows * places.len()];
        for (index, &at) in places.iter().enumerate() {
            let cells = words.iter_mut().skip(index).step_by(places.len());
            match &self.columns[at] {
                Column::Integers(values) => cells.zip(values).for_each(|(cell, &value)| {
                    *cell = if whole { value as u64 } else { (value as f64).to_bits() };
                }),
                Column::Floats(values) => cells.zip(values).for_each(|(c, v)| *c = v.to_bits()),
                Column::Broken { line, cause } => {
                    let error = FileError::invalid(&self.path, cause).at_line(*line);
                    return Err(error.at_column(format_args!("`{}`", self.names[at])));
                }
            }
        }
        let scalar = if whole { Scalar::I64 } else { Scalar::F64 };
        let array = Array::new(Arc::new(words), 0, scalar, vec![self.rows, places.len()]);
        Ok(array.map_err(|cause| FileError::invalid(&self.path, cause))?.read_from(&self.path))
    }
}

/// The names of the columns, unless the top of the table leaves a doubt.
fn names(path: &Path, layout: &TextLayout, header: Option<bool>) -> Result<Vec<String>, FileError> {
    let fail = |line, cause: &str| Err(FileError::invalid(path, cause).at_line(line));
    let (width, separator) = (layout.rows.numeric.len(), layout.rows.separator);
    for &(line, title) in &layout.titles {
        let cells = fields::split(title, separator);
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        let data = number::count(&cells) > 0 && cells.iter().all(|c| number::is_value_or_gap(c));
        if data
            || layout.header.is_none()
                && filled > 1
                && 2 * filled > width
                && separator != fields::BLANKS
        {
            return fail(
                line,
                &format!("the table has {width} columns, but this row has {filled}"),
            );
        }
    }
    if let Some((_, names)) = &layout.header {
        return Ok(names.clone());
    }
    // `numpy.savetxt` writes its header as a comment.
    let commented = layout.comments.last().map(|(_, text)| fields::split(text, separator));
    let commented =
        commented.map(|cells| fields::names(&cells[..fields::width(&cells)], separator));
    let commented = commented.filter(|names| names.len() == width && header != Some(false));
    let integers =
        |(_, cells): (u64, fields::Fields)| cells.iter().all(|c| c.parse::<i64>().is_ok());
    if (separator, width) == (',', 2)
        && !layout.rows.spaced
        && commented.is_none()
        && !layout.titles.is_empty()
        && layout.rows.clone().map_while(Result::ok).all(integers)
    {
        let cause = "this may be one column with decimal commas or two without names; use decimal \
                     points, or name both columns";
        return fail(layout.first_line, cause);
    } else if layout.doubt {
        let cause = "this row may be a header or data; say which with `read_with_header`";
        return fail(layout.first_line, cause);
    }
    Ok(commented.unwrap_or_else(|| (0..width).map(|column| column.to_string()).collect()))
}
