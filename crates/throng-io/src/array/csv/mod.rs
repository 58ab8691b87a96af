//! Tables of numbers in CSV and its relatives, however they were saved.

mod layout;
mod number;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::layout::{Layout, is_blank, is_comment};
use self::number::Number;
use super::{Array, Scalar, no_such_name};
use crate::{FileError, text};

/// The largest file that is parsed into memory.
const MAX_BYTES: u64 = 2 << 30;

/// The columns of a CSV file. One that holds anything but numbers fails only when asked for.
#[derive(Debug)]
pub struct Table {
    path: PathBuf,
    names: Vec<String>,
    columns: Vec<Column>,
    rows: usize,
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
    fn push(&mut self, number: Number) {
        match (&mut *self, number) {
            (Self::Integers(values), Number::Integer(value)) => values.push(value),
            (Self::Integers(values), Number::Float(value)) => {
                *self = Self::Floats(values.iter().map(|&v| v as f64).chain([value]).collect());
            }
            (Self::Floats(values), Number::Integer(value)) => values.push(value as f64),
            (Self::Floats(values), Number::Float(value)) => values.push(value),
            (Self::Broken { .. }, _) => {}
        }
    }
}

impl Table {
    /// Reads the file at `path`. Whether it has a `header` is worked out if that is `None`.
    pub fn read(path: impl AsRef<Path>, header: Option<bool>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let mut text = text::decode(path, text::read_bytes(path, MAX_BYTES)?)?;
        if text.contains('\r') {
            text = text::Lines::new(&text).flat_map(|(_, line)| [line, "\n"]).collect();
        }
        let fail = |line, cause| FileError::invalid(path, cause).at_line(line);
        let layout = Layout::of(&text, header).map_err(|(line, cause)| fail(line, cause))?;

        let width = layout.names.len();
        let (mut columns, mut rows, mut last) = (vec![Column::Integers(vec![]); width], 0, None);
        let mut records = layout::Records::new(&text, layout.delimiter);
        while let Some((line, cells)) = records.next() {
            if line < layout.first_line || is_blank(cells) || is_comment(cells) {
                continue;
            }
            let found = layout::width(cells).max(cells.len().min(width));
            if found != width {
                let cause = format!("the table has {width} columns, but this row has {found}");
                return Err(fail(line, cause));
            }
            for (column, cell) in columns.iter_mut().zip(cells) {
                if !matches!(column, Column::Broken { .. }) {
                    match layout.style.parse(cell) {
                        Ok(number) => column.push(number),
                        Err(cause) => *column = Column::Broken { line, cause },
                    }
                }
            }
            rows += 1;
            last = layout::bad_ending(cells, &text).map(|cause| (line, cause));
        }
        if let Some((line, cause)) = last {
            return Err(fail(line, cause.into()));
        }
        Ok(Self { path: path.to_owned(), names: layout.names, columns, rows })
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
