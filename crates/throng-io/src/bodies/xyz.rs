//! Reads XYZ and extended XYZ.

use std::path::Path;

use super::columns::{self, Column, Role};
use super::fields::{self, BLANKS};
use super::number::{self, Mark};
use super::{MAX_BODIES, MAX_COLUMNS, Table, delimited};
use crate::FileError;
use crate::text::{Lines, quoted};

fn next_filled<'a>(lines: &mut Lines<'a>) -> Option<(u64, &'a str)> {
    lines.map(|(number, line)| (number, line.trim())).find(|(_, line)| !line.is_empty())
}

/// Whether a text is XYZ: a count, a comment, and then rows that start with a symbol.
pub(super) fn recognises(text: &str, named_xyz: bool) -> bool {
    let mut lines = Lines::new(text);
    let counted = next_filled(&mut lines).is_some_and(|(_, line)| line.parse::<u64>().is_ok());
    let remark = lines.next().unwrap_or_default().1;
    let row = fields::split(next_filled(&mut lines).unwrap_or_default().1, BLANKS);
    let atom = row.len() == 4 && !number::is_number(&row[0]) && number::is_number(&row[1]);
    let header = remark.split_whitespace().filter_map(Role::of).count() >= 3;
    counted && (named_xyz || value(remark, "properties").is_some() || (atom && !header))
}

/// Reads the last frame, as ASE does.
pub(super) fn read(path: &Path, text: &str) -> Result<Table, FileError> {
    let mut lines = Lines::new(text);
    let (mut frames, mut last) = (0, None);
    while let Some((line, count)) = next_filled(&mut lines) {
        let fail = |cause: String| FileError::invalid(path, cause).at_line(line);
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
        let found = (0..count).map_while(|_| next_filled(&mut lines)).count();
        if found < count {
            return Err(fail(format!(
                "the count is {count}, but the file ends after {found} bodies"
            )));
        }
    }
    let (lines, count) = last.ok_or_else(|| FileError::invalid(path, "the file is empty"))?;
    let mut table = frame(path, lines, count)?;
    if frames > 1 {
        table.notices.push(format!("there are {frames} frames, and the last is used"));
    }
    Ok(table)
}

fn frame(path: &Path, mut lines: Lines, count: usize) -> Result<Table, FileError> {
    let (remark_line, remark) = lines.next().unwrap_or((2, ""));
    let in_remark = |cause: String| FileError::invalid(path, cause).at_line(remark_line);
    let first = fields::split(next_filled(&mut { lines }).unwrap_or_default().1, BLANKS);
    let mut columns = match value(remark, "properties") {
        Some(list) => properties(list).map_err(in_remark)?,
        None => {
            let named = ["species", "x", "y", "z"].map(|name| Column::new(name, Role::of(name)));
            let others = (5..=first.len()).map(|index| Column::new(index.to_string(), None));
            named.into_iter().chain(others).collect()
        }
    };
    columns::check(&columns).map_err(in_remark)?;
    for (line, text) in (0..count).map_while(|_| next_filled(&mut lines)) {
        let fail = |cause: String| FileError::invalid(path, cause).at_line(line);
        let row = fields::take_row(&mut Lines::new(text), BLANKS)
            .map_err(|(column, cause)| fail(cause).at_column(column))?;
        if row.len() != columns.len() {
            let cause = format!("expected {} values but found {}", columns.len(), row.len());
            return Err(fail(cause).at_column(row.len().min(columns.len()) + 1));
        }
        delimited::store(path, line, &mut columns, &row, Mark::Point, |text| text)?;
    }
    let mut table = columns::assemble(path, columns)?;
    if value(remark, "dimension") == Some("2") && table.dimension == 3 {
        for values in [&mut table.positions, &mut table.velocities] {
            if values.chunks(3).any(|vector| vector[2] != 0.0) {
                return Err(in_remark("the dimension is 2, but some z or vz is not 0".into()));
            }
            *values = values.chunks(3).flat_map(|vector| [vector[0], vector[1]]).collect();
        }
        table.dimension = 2;
    }
    // `X` is the symbol of no element, which writers use when there are no species.
    table.species.take_if(|species| species.iter().all(|symbol| symbol == "X"));
    table.periodic_box = periodic_box(remark, table.dimension).map_err(in_remark)?;
    Ok(table)
}

/// The value of `key=value`, `key="a value"` or `key=[a, value]` in a comment line.
fn value<'a>(remark: &'a str, key: &str) -> Option<&'a str> {
    let lower = remark.to_ascii_lowercase();
    let rest = lower.match_indices(key).find_map(|(at, _)| {
        let starts_word = remark[..at].chars().next_back().is_none_or(char::is_whitespace);
        remark[at + key.len()..].trim_start().strip_prefix('=').filter(|_| starts_word)
    })?;
    let rest = rest.trim_start();
    let brackets = [("\"", "\""), ("'", "'"), ("{", "}"), ("[[", "]]"), ("[", "]")];
    let inside =
        brackets.iter().find_map(|(open, close)| rest.strip_prefix(open)?.split(close).next());
    inside.or_else(|| rest.split_whitespace().next())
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
            return Err(format!("there are more columns than the limit of {MAX_COLUMNS}"));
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

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([' ', '\t', ',', '[', ']']).filter(|word| !word.is_empty()).take(10)
}

fn periodic_box(remark: &str, dimension: usize) -> Result<Option<Vec<f64>>, String> {
    if let Some(flags) = value(remark, "pbc") {
        let flags = words(flags).take(dimension).map(|flag| flag.starts_with(['T', 't', '1']));
        let flags: Vec<bool> = flags.collect();
        if !flags.contains(&true) {
            return Ok(None);
        } else if flags.contains(&false) {
            return Err("pbc must be true along every axis or along none".into());
        }
    }
    let numbers = if let Some(lattice) = value(remark, "lattice") {
        words(lattice).map(|word| number::read(word, Mark::Point)).collect::<Result<Vec<_>, _>>()?
    } else if let Some(at) = remark.to_ascii_lowercase().find("cell:") {
        let cell = words(&remark[at + 5..]).map_while(|word| number::read(word, Mark::Point).ok());
        let cell: Vec<f64> = cell.collect();
        if cell.is_empty() {
            return Ok(None);
        }
        cell
    } else {
        return Ok(None);
    };
    box_edges(&numbers, dimension).map(Some)
}

/// The edges of a box given as one edge, an edge per axis, edges and angles, or three vectors.
pub(super) fn box_edges(numbers: &[f64], dimension: usize) -> Result<Vec<f64>, String> {
    let edges = match *numbers {
        [edge] => vec![edge; dimension],
        [x, y] if dimension == 2 => vec![x, y],
        [x, y, z] | [x, y, z, 90.0, 90.0, 90.0] | [x, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, z] => {
            [x, y, z][..dimension].to_vec()
        }
        _ => return Err("the box must be rectangular, with an edge along each axis".into()),
    };
    if edges.iter().all(|edge| edge.is_finite() && *edge > 0.0) {
        Ok(edges)
    } else {
        Err(format!("the edges of the box must be positive, but are {edges:?}"))
    }
}
