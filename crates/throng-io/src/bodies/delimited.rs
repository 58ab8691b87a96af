//! Reads the rows of CSV, TSV and whitespace tables.

use std::path::Path;

use super::columns::{self, Column};
use super::fields::{self, BLANKS, Fields};
use super::header::{self, Layout};
use super::number::{self, Mark};
use super::{Table, write};
use crate::FileError;
use crate::text::Lines;

pub(super) fn read(path: &Path, text: &str) -> Result<Table, FileError> {
    let Layout { separator, mut columns, rows, mut notices } = header::find(path, text)?;
    let mut rows = Rows { path, lines: rows, separator, dropped: None };
    let mut after_units = rows;
    if let Some(Ok((line, fields))) = after_units.next()
        && fields.iter().all(|field| is_unit(field))
    {
        notices.push(format!("line {line} is taken as units, which are not converted"));
        rows = after_units;
    }
    let mark = decimal_mark(rows, &columns)?;
    // A separator at the end of the header alone adds no column.
    let unnamed = |(index, column): (usize, &Column)| column.heading == (index + 1).to_string();
    let width =
        columns.iter().enumerate().rposition(|entry| !unnamed(entry)).map_or(0, |at| at + 1);
    let mut total = None;
    for row in &mut rows {
        let (line, fields) = row?;
        let surplus = fields.iter().skip(columns.len()).any(|field| !field.is_empty());
        if fields.len() < width || surplus {
            let hint = match separator {
                ',' if surplus => "; decimal commas and names with commas need quotes",
                BLANKS if surplus => "; names with spaces need quotes",
                _ => "",
            };
            let cause = format!("expected {width} values but found {}{hint}", fields.len());
            let column = columns.get(fields.len()).map(|column| column.heading.clone());
            let column = column.unwrap_or_else(|| (columns.len() + 1).to_string());
            return Err(FileError::invalid(path, cause).at_line(line).at_column(column));
        }
        let sums =
            |field: &str| ["total", "sum"].iter().any(|word| field.eq_ignore_ascii_case(word));
        total = fields.first().is_some_and(|field| sums(field)).then_some(line);
        store(path, line, &mut columns, &fields, mark, write::unguard)?;
    }
    if let Some(line) = total {
        let cause = "the last row looks like a total, not a body; remove or rename it";
        return Err(FileError::invalid(path, cause).at_line(line));
    }
    notices.extend(rows.dropped.map(|line| format!("line {line} is skipped as a comment")));
    let mut table = columns::assemble(path, columns)?;
    table.notices.splice(..0, notices);
    Ok(table)
}

/// Whether a field may be a unit such as `kg`, `[m/s]` or nothing, and is no value, even a broken one.
fn is_unit(field: &str) -> bool {
    let missing = ["na", "n/a", "null", "none"].iter().any(|word| field.eq_ignore_ascii_case(word));
    let bare = field.trim_start_matches('-');
    let wordy = bare.chars().next().is_none_or(|c| c.is_alphabetic() || "([°".contains(c));
    wordy && !missing && !number::is_number(field)
}

/// Adds one row to the columns, passing text through `clean`.
pub(super) fn store(
    path: &Path,
    line: u64,
    columns: &mut [Column],
    fields: &Fields,
    mark: Mark,
    clean: fn(&str) -> &str,
) -> Result<(), FileError> {
    for (column, field) in columns.iter_mut().zip(fields) {
        match column.role {
            None => column.numeric = column.numeric || number::is_number(field),
            Some(role) if role.is_text() => column.texts.push(clean(field).to_owned()),
            Some(columns::Role::Time) if !number::is_number(field) => {}
            Some(_) => number::read(field.trim(), mark)
                .and_then(|value| column.push(value))
                .map_err(|cause| {
                    FileError::invalid(path, cause).at_line(line).at_column(&column.heading)
                })?,
        }
    }
    Ok(())
}

/// The first mark that a value proves, and otherwise the one that goes with the separator.
fn decimal_mark(rows: Rows, columns: &[Column]) -> Result<Mark, FileError> {
    let semicolons = rows.separator == ';';
    let mut doubt = None;
    for row in rows {
        let (line, fields) = row?;
        let numeric = |(column, _): &(&Column, _)| column.role.is_some_and(|role| !role.is_text());
        for (column, field) in columns.iter().zip(&fields).filter(numeric) {
            if let Some(mark) = Mark::shown_by(field.trim()) {
                return Ok(mark);
            }
            if doubt.is_none() && number::may_be_thousands(field) && field.contains('.') {
                let error = FileError::invalid(rows.path, number::ambiguous(field));
                doubt = Some(error.at_line(line).at_column(&column.heading));
            }
        }
    }
    if semicolons { doubt.map_or(Ok(Mark::Comma), Err) } else { Ok(Mark::Point) }
}

/// The rows that are neither empty nor comments, each with its line.
#[derive(Clone, Copy)]
struct Rows<'a> {
    path: &'a Path,
    lines: Lines<'a>,
    separator: char,
    /// The first comment that might be a row whose name starts with `#`.
    dropped: Option<u64>,
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<(u64, Fields<'a>), FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut after = self.lines;
            let (line, text) = after.next()?;
            if let Some(text) = fields::comment(text) {
                let fields = fields::split(text, self.separator);
                if fields.iter().filter(|field| number::is_number(field)).count() >= 2 {
                    self.dropped.get_or_insert(line);
                }
                self.lines = after;
                continue;
            }
            match fields::take_row(&mut self.lines, self.separator) {
                Ok(fields) if fields.iter().all(|field| field.trim().is_empty()) => {}
                Ok(fields) => return Some(Ok((line, fields))),
                Err((column, cause)) => {
                    let error = FileError::invalid(self.path, cause);
                    return Some(Err(error.at_line(line).at_column(column)));
                }
            }
        }
    }
}
