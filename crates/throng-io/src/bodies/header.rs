//! Finds where a text table starts, what separates its fields and what its columns are.

use std::path::Path;

use super::columns::{self, Column, Role};
use super::fields::{BLANKS, SEPARATORS, comment, split};
use super::number::is_number;
use crate::FileError;
use crate::text::Lines;

/// How many lines, other than comments and blank ones, may come before the header.
const MAX_TITLE_LINES: usize = 100;

pub(super) struct Layout<'a> {
    pub separator: char,
    pub columns: Vec<Column>,
    /// The text from the first row on.
    pub rows: Lines<'a>,
    pub notices: Vec<String>,
}

struct Header<'a> {
    line: u64,
    headings: Vec<String>,
    known: usize,
    separator: char,
    commented: bool,
    rows: Lines<'a>,
}

pub(super) fn find<'a>(path: &Path, text: &'a str) -> Result<Layout<'a>, FileError> {
    let mut lines = Lines::new(text);
    let mut best: Option<Header> = None;
    let mut first_row = None;
    let mut titles = Vec::new();
    let mut seen = 0;
    while seen < MAX_TITLE_LINES {
        let here = lines;
        let Some((number, line)) = lines.next() else { break };
        if line.trim().is_empty() {
            continue;
        }
        let row = if comment(line).is_some() { None } else { row_separator(line) };
        if let Some(separator) = row {
            first_row.get_or_insert((here, separator, split(line, separator).len()));
            if best.is_some() {
                break;
            }
        } else if let Some(header) = as_header(number, line, lines) {
            let rank = |header: &Header| (!header.commented && header.known > 2, header.known);
            if best.as_ref().is_none_or(|best| rank(&header) >= rank(best)) {
                best = Some(header);
            }
        } else if first_row.is_none() && titles.len() < MAX_TITLE_LINES {
            titles.push((number, line));
        }
        seen += usize::from(comment(line).is_none());
    }
    match (best, first_row) {
        (Some(header), Some((row, _, width)))
            if row.number < header.line && width == header.headings.len() =>
        {
            let cause = format!("this row comes before the header on line {}", header.line);
            Err(FileError::invalid(path, cause).at_line(row.number))
        }
        (Some(mut header), row) => {
            // A comment need not be punctuated like the rows below it.
            if let Some((_, separator, width)) = row.filter(|_| header.commented) {
                header.separator = separator;
                // A remark may follow a full list of names.
                let names = header.headings.iter().take_while(|name| Role::of(name).is_some());
                if names.count() == width {
                    header.headings.truncate(width);
                }
            }
            let line = header.line;
            named(header).map_err(|cause| FileError::invalid(path, cause).at_line(line))
        }
        (None, Some((rows, separator, width))) => unnamed(path, rows, separator, width, &titles),
        (None, None) if seen == 0 => Err(FileError::invalid(path, "the file holds no table")),
        (None, None) => Err(FileError::invalid(path, NO_HEADER).at_line(1)),
    }
}

const NO_HEADER: &str = "no header names the columns x and y; start with one such as \
                         `mass,x,y,z,vx,vy,vz`";

/// The separator under which a line is mostly numbers, if there is one.
fn row_separator(line: &str) -> Option<char> {
    SEPARATORS.into_iter().find(|&separator| {
        let fields = split(line, separator);
        let numbers = fields.iter().filter(|field| is_number(field)).count();
        numbers >= 2 && 2 * numbers >= fields.iter().filter(|field| !field.is_empty()).count()
    })
}

fn as_header<'a>(number: u64, line: &str, rows: Lines<'a>) -> Option<Header<'a>> {
    let commented = comment(line);
    let text = commented.map_or(line, |text| match text.split_once(':') {
        Some((lead, list)) if lead.split_whitespace().count() <= 2 && !lead.contains(',') => list,
        _ => text,
    });
    let candidates = SEPARATORS.into_iter().rev().filter_map(|separator| {
        let mut headings: Vec<_> = split(text, separator).into_iter().map(String::from).collect();
        if separator == BLANKS {
            headings
                .retain(|word| !word.starts_with(['(', '[']) && !word.ends_with([',', ';', '|']));
        }
        let roles: Vec<_> = headings.iter().filter_map(|heading| Role::of(heading)).collect();
        let known = roles.len();
        let prose = commented.is_some() && known < 4 && known + 1 < headings.len();
        let placed = roles.contains(&Role::Position(0)) && roles.contains(&Role::Position(1));
        let commented = commented.is_some();
        (placed && !prose).then_some(Header {
            line: number,
            headings,
            known,
            separator,
            commented,
            rows,
        })
    });
    candidates.max_by_key(|header| (header.separator != BLANKS, header.known))
}

fn named(header: Header<'_>) -> Result<Layout<'_>, String> {
    let mut columns: Vec<Column> = Vec::new();
    for (index, heading) in header.headings.iter().enumerate() {
        let taken = |role| columns.iter().any(|column| column.role == Some(role));
        // A second label, such as `planet` beside `name`, changes no number.
        let role = Role::of(heading).filter(|&role| !(role.is_text() && taken(role)));
        let heading = if heading.is_empty() { (index + 1).to_string() } else { heading.clone() };
        columns.push(Column::new(heading, role));
    }
    columns::check(&columns)?;
    let has_unit =
        |column: &Column| column.role.is_some() && column.heading.contains(['(', '[', '/']);
    let units =
        columns.iter().any(has_unit).then(|| "units in the header are not converted".into());
    let Header { separator, rows, .. } = header;
    Ok(Layout { separator, columns, rows, notices: units.into_iter().collect() })
}

/// The columns of a table that has no header. Only seven have one usual order.
pub(super) fn usual_columns(width: usize) -> Result<Vec<Column>, String> {
    if width != 7 {
        return Err(format!(
            "{width} columns without names are ambiguous; give the seven `m x y z vx vy vz`, or \
             name the columns, with x and y among them"
        ));
    }
    Ok(["mass", "x", "y", "z", "vx", "vy", "vz"]
        .map(|name| Column::new(name, Role::of(name)))
        .into())
}

fn unnamed<'a>(
    path: &Path,
    rows: Lines<'a>,
    separator: char,
    width: usize,
    titles: &[(u64, &str)],
) -> Result<Layout<'a>, FileError> {
    // A header that is not understood may give another order, so it is no mere title.
    for &(number, line) in titles {
        let fields = split(comment(line).unwrap_or(line), separator);
        let names_mass = fields.iter().skip(1).any(|field| Role::of(field) == Some(Role::Mass));
        let full = fields.iter().filter(|field| !field.is_empty()).count() == width;
        if full && (comment(line).is_none() || names_mass) {
            let cause = format!("{NO_HEADER}, or remove this line");
            return Err(FileError::invalid(path, cause).at_line(number));
        }
    }
    let columns = usual_columns(width)
        .map_err(|cause| FileError::invalid(path, cause).at_line(rows.number))?;
    let notices = vec!["there is no header, so the columns are taken as m x y z vx vy vz".into()];
    Ok(Layout { separator, columns, rows, notices })
}
