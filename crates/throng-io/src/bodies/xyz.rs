//! Reads XYZ and extended XYZ.

use std::path::Path;

use super::cell::{self, value};
use super::columns::{self, Column};
use super::role::Role;
use super::{MAX_BODIES, MAX_COLUMNS, Table, delimited, elements, header};
use crate::FileError;
use crate::table::fields::{self, BLANKS};
use crate::table::number::is_number;
use crate::text::{Lines, Tally, quoted};

/// Whether a line is a symbol or an atomic number, and then a position.
fn is_atom(line: &str) -> bool {
    let row = fields::split(line, BLANKS);
    row.len() >= 4
        && (!is_number(&row[0]) || row[0].parse::<u32>().is_ok())
        && row[1..4].iter().all(|field| is_number(field))
}

/// Whether a text is XYZ: a count, a comment, and then rows that start with a symbol.
pub(super) fn recognises(mut lines: Lines, named_xyz: bool) -> bool {
    let counted = lines.next_filled().is_some_and(|(_, line)| line.parse::<u64>().is_ok());
    let remark = lines.next().unwrap_or_default().1;
    let row = fields::split(lines.next_filled().unwrap_or_default().1, BLANKS);
    let labelled = row.len() >= 4 && !is_number(&row[0]) && is_number(&row[1]);
    let atom = labelled && (row.len() == 4 || elements::weight(&row[0]).is_some());
    let header = remark.split_whitespace().filter_map(Role::of).count() >= 3;
    counted && (named_xyz || value(remark, "properties").is_some() || (atom && !header))
}

/// Reads the last frame, as ASE does.
pub(super) fn read(
    path: &Path,
    mut lines: Lines,
    names: Option<&[String]>,
) -> Result<Table, FileError> {
    let (mut frames, mut last, mut trailing) = (0, None, Tally::default());
    while let Some((line, count)) = lines.next_filled() {
        let fail = |cause: String| FileError::invalid(path, cause).at_line(line);
        // Some data sets end each file with properties of the molecule. No atom may be among them.
        let rest = || {
            std::iter::once((line, count)).chain(lines).filter(|(_, text)| !text.trim().is_empty())
        };
        if frames > 0 && count.parse::<u64>().is_err() && !rest().any(|(_, text)| is_atom(text)) {
            trailing = rest().map(|(line, _)| line).collect();
            break;
        }
        let count: usize = count.parse().map_err(|_| {
            let found = quoted(count);
            fail(format!(
                "expected a frame's count or the end, but found {found}; check the count above"
            ))
        })?;
        if count > MAX_BODIES {
            return Err(fail(columns::too_many()));
        }
        last = Some((lines, count));
        frames += 1;
        lines.next();
        let found = (0..count).map_while(|_| lines.next_filled()).count();
        if found < count {
            return Err(fail(format!(
                "the count is {count}, but the file ends after {found} bodies"
            )));
        }
    }
    let (lines, count) = last.ok_or_else(|| FileError::invalid(path, "the file is empty"))?;
    let mut table = frame(path, lines, count, names)?;
    table.notices.extend(super::last_of(frames));
    table.notices.extend(trailing.notice("skipped as text after the atoms"));
    Ok(table)
}

fn frame(
    path: &Path,
    mut lines: Lines,
    count: usize,
    names: Option<&[String]>,
) -> Result<Table, FileError> {
    let (remark_line, remark) = lines.next().unwrap_or((2, ""));
    let in_remark = |cause: String| FileError::invalid(path, cause).at_line(remark_line);
    let first = fields::split({ lines }.next_filled().unwrap_or_default().1, BLANKS);
    let mut columns = match (names, value(remark, "properties")) {
        _ if first.len() > MAX_COLUMNS => return Err(in_remark(columns::too_wide())),
        (Some(names), _) => header::given(names, first.len()).map_err(in_remark)?,
        (None, Some(list)) => properties(list).map_err(in_remark)?,
        (None, None) => {
            let named = ["species", "x", "y", "z"].map(|name| Column::new(name, Role::of(name)));
            let others = (5..=first.iter().take_while(|field| !field.starts_with('#')).count())
                .map(|index| Column::new(index.to_string(), None));
            named.into_iter().chain(others).collect()
        }
    };
    columns::check(&columns).map_err(in_remark)?;
    for line in (0..count).map_while(|_| lines.next_filled()) {
        delimited::store_line(path, line, &mut columns)?;
    }
    let mut table = columns::assemble(path, columns)?;
    if value(remark, "dimension") == Some("2") && table.dimension == 3 {
        table.flatten().map_err(in_remark)?;
    }
    // `X` is the symbol of no element, which writers use when there are no species.
    table.species.take_if(|species| species.iter().all(|symbol| symbol == "X"));
    table.periodic_box =
        cell::in_remark(remark, table.dimension, &mut table.notices).map_err(in_remark)?;
    Ok(table)
}

/// The columns of a list such as `species:S:1:pos:R:3`.
fn properties(list: &str) -> Result<Vec<Column>, String> {
    let malformed = || format!("Properties={} is not a list of name:type:count", quoted(list));
    let mut columns: Vec<Column> = Vec::new();
    let mut parts = list.split(':');
    while let Some(name) = parts.next() {
        let count = parts.nth(1).and_then(|count| count.parse::<usize>().ok());
        let count = count.filter(|&count| count > 0).ok_or_else(malformed)?;
        if count > MAX_COLUMNS - columns.len() {
            return Err(columns::too_wide());
        }
        for axis in 0..count {
            let role = match count {
                1 => Role::of(name),
                2 | 3 => Role::vector(&name.to_lowercase()).map(|vector| vector(axis)),
                _ => None,
            };
            // `type` tells apart species that are not elements, and so replaces the symbol.
            if role.is_some_and(Role::is_text) {
                columns.iter_mut().filter(|other| other.role == role).for_each(|c| c.role = None);
            }
            let heading = if count == 1 { name.into() } else { format!("{name}[{axis}]") };
            columns.push(Column::new(heading, role));
        }
    }
    Ok(columns)
}
