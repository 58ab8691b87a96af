//! Reads bodies from the rows of CSV, TSV and whitespace tables.

use std::path::Path;

use super::columns::{self, Column};
use super::role::Role;
use super::{Table, header, moments, write};
use crate::FileError;
use crate::table::fields::{self, Fields};
use crate::table::number::{self, Mark};
use crate::table::{Rules, TextLayout};
use crate::text::{Lines, Tally};

const RULES: Rules = Rules {
    marks: &['#', '%', '!', '`', '\\'],
    known: |fields| header::known(fields),
    // `#2` is a name, but `#Pluto` is more often a body that was commented out.
    is_row: |label, labelled| labelled && label.chars().next().is_none_or(char::is_numeric),
};

pub(super) fn read(
    path: &Path,
    lines: Lines,
    names: Option<&[String]>,
) -> Result<Table, FileError> {
    let layout = TextLayout::of(path, lines, &RULES, None)?;
    let mut notices = Vec::new();
    let (mut columns, assumed) = header::find(path, &layout, names, &mut notices)?;
    // ECSV keeps units in its comments, and IPAC in the third line of its header.
    let third = { lines }.find(|(line, _)| *line == layout.first_line + 2).map(|(_, text)| text);
    let third = third.filter(|text| text.starts_with('|'));
    if layout.comments.iter().any(|(_, text)| text.contains("name:") && text.contains("unit:"))
        || third.is_some_and(|line| {
            layout.rows.separator == fields::BLANKS && line.contains(char::is_alphabetic)
        })
    {
        notices.push(header::UNITS.into());
    }

    let (mut rows, mut units) = (layout.rows, Tally::default());
    for _ in 0..2 {
        let mut after = rows.clone();
        if let Some(Ok((line, fields))) = after.next()
            && fields::width(&fields) > 0
            && fields.iter().all(|field| is_unit(field))
        {
            units.add(line);
            rows = after;
        }
    }
    notices.extend(units.notice("taken as units, which are not converted"));
    let mut rows = moments::one_moment(path, rows, &columns, &mut notices)?;
    let is_number = |at: usize| columns[at].role.is_some_and(|role| !role.is_text());
    let mark = match Mark::of(rows.clone(), is_number) {
        // Where semicolons are the custom, `1,234` is a decimal.
        Mark::Unproven(None) => Mark::Unproven(Some(',')),
        mark => mark,
    };
    let advise = |error: FileError| match assumed {
        true => {
            error.advising(&format!("if the order is not m x y z vx vy vz, {}", header::NAME_THEM))
        }
        false => error,
    };
    let mut empty = Tally::default();
    for row in &mut rows {
        match row.map_err(advise)? {
            (line, fields) if fields::width(&fields) == 0 => empty.add(line),
            (line, fields) => {
                store(path, line, &mut columns, &fields, mark, write::unguard).map_err(advise)?
            }
        }
    }
    notices.extend(rows.notices().chain(empty.notice("skipped as empty")));
    let mut table = columns::assemble(path, columns)?;
    if assumed {
        header::check_usual(&table)
            .map_err(|cause| FileError::invalid(path, cause).advising(header::NAME_THEM))?;
    }
    table.notices.splice(..0, notices);
    Ok(table)
}

/// Whether a field may be a unit such as `kg`, `[m/s]` or a rule, and is no value, even a broken one.
fn is_unit(field: &str) -> bool {
    let bare = field.trim_start_matches(['-', '=', ':']);
    let wordy = bare.chars().next().is_none_or(|c| c.is_alphabetic() || "([°".contains(c));
    wordy && (bare.is_empty() || !number::is_value_or_gap(field))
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
            Some(Role::Time) if !number::is_number(field) => {}
            Some(Role::Radius) if mark.read(field).is_err() => column.give_up(),
            Some(Role::Element(_)) if field.is_empty() || field.eq_ignore_ascii_case("nan") => {
                column.numbers.push(f64::NAN)
            }
            Some(_) => mark.read(field).and_then(|value| column.push(value)).map_err(|cause| {
                FileError::invalid(path, cause).at_line(line).at_column(&column.heading)
            })?,
        }
    }
    Ok(())
}

/// Adds one line of blank-separated values, as programs write them, to the columns.
pub(super) fn store_line(
    path: &Path,
    (line, text): (u64, &str),
    columns: &mut [Column],
) -> Result<(), FileError> {
    let fail = |cause: String| FileError::invalid(path, cause).at_line(line);
    let mut row = fields::take_row(&mut Lines::new(text), fields::BLANKS)
        .map_err(|(column, cause)| fail(cause).at_column(column))?;
    if row.get(columns.len()).is_some_and(|field| field.starts_with('#')) {
        row.truncate(columns.len());
    }
    if row.len() != columns.len() {
        let cause = format!("expected {} values but found {}", columns.len(), row.len());
        return Err(fail(cause).at_column(row.len().min(columns.len()) + 1));
    }
    store(path, line, columns, &row, Mark::Unproven(Some('.')), |text| text)
}
