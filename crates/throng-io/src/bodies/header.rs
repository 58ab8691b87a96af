//! Finds what the columns of a text table are: from the caller, a header, comments or the usual order.

use std::collections::BTreeMap;
use std::path::Path;

use super::columns::{self, Column};
use super::role::Role;
use super::{MAX_COLUMNS, Table};
use crate::FileError;
use crate::table::fields::{self, BLANKS, SEPARATORS};
use crate::table::{TextLayout, number};
use crate::text::quoted;

/// The way out of every doubt about the columns.
pub(super) const NAME_THEM: &str = "name the columns in a header, or with --columns (such as \
    id,mass,x,y,z,vx,vy,vz, where _ skips one), and pass over lines at the top with --skip";

const USUAL: [&str; 7] = ["mass", "x", "y", "z", "vx", "vy", "vz"];

/// How many of `names` have a meaning, or 0 if the positions are not among them.
pub(super) fn known(names: &[impl AsRef<str>]) -> usize {
    let roles = Role::of_all(&names[..names.len().min(MAX_COLUMNS)]);
    if Role::place_bodies(&roles) { roles.iter().flatten().count() } else { 0 }
}

/// The columns that `names` stand for, unless they leave a doubt.
pub(super) fn named(names: &[String], notices: &mut Vec<String>) -> Result<Vec<Column>, String> {
    let mut columns: Vec<Column> = Vec::new();
    for (index, (name, role)) in names.iter().zip(Role::of_all(names)).enumerate() {
        // A second label, such as `planet` beside `name`, changes no number.
        let role =
            role.filter(|&role| !(role.is_text() && columns.iter().any(|c| c.role == Some(role))));
        let heading = if name.is_empty() { (index + 1).to_string() } else { name.clone() };
        columns.push(Column::new(heading, role));
    }
    columns::check(&columns)?;
    let has_unit = |column: &Column| {
        column.role.is_some_and(|role| !matches!(role, Role::Element(_)))
            && (column.heading.contains(['(', '[', '/']) || Role::of(&column.heading).is_none())
    };
    notices.extend(columns.iter().any(has_unit).then(|| UNITS.to_owned()));
    Ok(columns)
}

pub(super) const UNITS: &str = "units in the header are not converted";

/// The columns that the caller has named, in a table of `width` columns.
pub(super) fn given(names: &[String], width: usize) -> Result<Vec<Column>, String> {
    if names.len() != width {
        let count = names.len();
        return Err(format!(
            "--columns names {count} columns, but the table has {width}; give a name or _ for each"
        ));
    }
    named(names, &mut Vec::new())
}

/// The columns of a table that has no names. Only seven have one usual order.
pub(super) fn usual(width: usize) -> Result<Vec<Column>, String> {
    if width != USUAL.len() {
        return Err(format!(
            "{width} columns without names are ambiguous, as only seven have a usual order, `m x y z vx vy vz`"
        ));
    }
    Ok(USUAL.map(|name| Column::new(name, Role::of(name))).into())
}

/// Refuses bodies that were read in the usual order, if their values speak of another.
pub(super) fn check_usual(table: &Table) -> Result<(), &'static str> {
    let (masses, last) = (&table.masses, || table.velocities.iter().skip(2).step_by(3));
    let counts_from =
        |start: u32| masses.iter().zip(start..).all(|(&mass, n)| mass == f64::from(n));
    let equal =
        last().all(|&vz| vz == table.velocities[2]) && masses.iter().any(|&m| m != masses[0]);
    if masses.len() > 2 && counts_from(0) || masses.len() > 3 && counts_from(1) {
        Err("the first column counts the rows, so it may not be the mass")
    } else if last().all(|&vz| vz > 0.0)
        && (masses[0] == 0.0 && masses.len() > 1 || equal && masses.len() > 2)
    {
        Err("the last column looks more like the mass than the first does")
    } else {
        Ok(())
    }
}

/// The columns of a table, and whether they are only assumed to have the usual order.
pub(super) fn find(
    path: &Path,
    layout: &TextLayout,
    names: Option<&[String]>,
    notices: &mut Vec<String>,
) -> Result<(Vec<Column>, bool), FileError> {
    let width = layout.rows.numeric.len();
    let fail = |line, cause: String| FileError::invalid(path, cause).at_line(line);
    let doubt = |line, cause: String| fail(line, cause).advising(NAME_THEM);
    if width > MAX_COLUMNS {
        return Err(fail(layout.first_line, columns::too_wide()));
    }
    let header = layout.header.as_ref();
    let found = header.filter(|(_, names)| known(names) > 0).cloned().or_else(|| listed(layout));
    for &(line, title) in &layout.titles {
        let fields = fields::split(title, layout.rows.separator);
        let (values, filled) = (number::count(&fields), fields::width(&fields));
        if values > 1 && 2 * values > filled && (header.is_none() || filled == width) {
            let cause = format!(
                "this row does not belong to the table of {width} columns on line {}",
                layout.first_line
            );
            return Err(doubt(line, cause));
        }
    }
    let is_header = |line: &u64| found.as_ref().is_some_and(|(at, _)| at == line);
    let titles = layout.titles.iter().map(|(line, _)| *line);
    let unread = titles
        .chain(header.map(|(line, _)| *line))
        .filter(|line| names.is_some() || !is_header(line));
    notices.extend(unread.collect::<crate::text::Tally>().notice("skipped as a title or header"));

    if layout.doubt && found.is_none() {
        let line = layout.first_line;
        let cause = format!(
            "this row may be a header or a body; pass over it with --skip {line}, or put a header above it"
        );
        return Err(fail(line, cause).advising("--columns names the columns"));
    }
    if let Some(names) = names {
        return Ok((given(names, width).map_err(|cause| fail(layout.first_line, cause))?, false));
    } else if let Some((line, names)) = found {
        return Ok((named(&names, notices).map_err(|cause| doubt(line, cause))?, false));
    } else if let Some((line, _)) = header {
        return Err(doubt(
            *line,
            "no header names the columns x and y, or mass and a for orbits".into(),
        ));
    }
    let columns = usual(width).map_err(|cause| doubt(layout.first_line, cause))?;
    if let Some((line, text)) = other_order(layout) {
        return Err(doubt(
            line,
            format!("{} may give the columns another order", quoted(text.trim())),
        ));
    }
    notices.push("there is no header, so the columns are taken as m x y z vx vy vz".into());
    Ok((columns, true))
}

/// The lists of names that a line above the table may be. It need not be punctuated like the rows.
fn lists(text: &str) -> impl Iterator<Item = (char, Vec<String>)> {
    let list = match text.split_once([':', '=']) {
        Some((lead, list))
            if lead.split_whitespace().count() <= 2
                && !lead.contains(|c: char| c == ',' || c.is_numeric()) =>
        {
            list
        }
        _ => text,
    };
    SEPARATORS.into_iter().map(move |separator| {
        let mut fields = fields::split(list, separator);
        fields.truncate(fields::width(&fields).min(2 * MAX_COLUMNS));
        if separator == '\t' {
            fields.retain(|field| !field.is_empty());
        }
        // Some programs number the names, as in `1:mass`.
        let names = fields::names(&fields, separator);
        (
            separator,
            names
                .iter()
                .map(|name| numbered(name).map_or(&name[..], |(_, name)| name).to_owned())
                .collect(),
        )
    })
}

/// The number and the rest of a text such as `3: vx`, `COL:3:vx` or `Column 3 = vx`.
fn numbered(text: &str) -> Option<(usize, &str)> {
    let (lead, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
    let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let lead = lead.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    let rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
    (["", "col", "column", "field"].contains(&&lead[..]) && rest.starts_with(char::is_alphabetic))
        .then_some((digits.parse().ok()?, rest))
}

/// The names that the comments or titles give: all in one line, or one in each.
fn listed(layout: &TextLayout) -> Option<(u64, Vec<String>)> {
    let width = layout.rows.numeric.len();
    let above = || layout.comments.iter().chain(&layout.titles);
    let one_line =
        above().flat_map(|&(line, text)| lists(text).map(move |(_, names)| (line, names)));
    let one_line = one_line.filter_map(|(line, mut names)| {
        // A remark may follow a full list of names.
        if names.len() > width && known(&names[..width]) == width {
            names.truncate(width);
        }
        let prose = known(&names) < 4 && known(&names) + 1 < names.len();
        (names.len() == width && !prose).then_some((line, names))
    });
    let each: BTreeMap<usize, (u64, &str)> = above()
        .filter_map(|&(line, text)| numbered(text).map(|(at, name)| (at, (line, name))))
        .collect();
    let in_turn = each.len() == width && each.keys().last().is_some_and(|&last| last <= width);
    let name = |(_, text): &(u64, &str)| match Role::alone(text) {
        Some(_) => text.trim().to_owned(),
        None => text.split([' ', '\t', ',', ':']).next().unwrap_or_default().to_owned(),
    };
    let each = each
        .values()
        .next()
        .filter(|_| in_turn)
        .map(|(line, _)| (*line, each.values().map(name).collect()));
    one_line.chain(each).filter(|(_, names)| known(names) > 0).max_by_key(|(_, names)| known(names))
}

/// A line above the table that suggests an order of columns other than the usual one.
fn other_order<'a>(layout: &TextLayout<'a>) -> Option<(u64, &'a str)> {
    let mut above: Vec<_> = layout.comments.iter().chain(&layout.titles).copied().collect();
    above.sort_unstable();
    // Masses, positions and velocities must be first spoken of in that order, over all the lines.
    let mut spoken = [false; 3];
    above.into_iter().find(|&(line, text)| {
        let (lower, mut previous) = (text.to_lowercase(), "");
        let unbracketed =
            lower.split(['(', '[']).map(|part| part.rsplit([')', ']']).next().unwrap_or(part));
        let words =
            unbracketed.flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '/'));
        let mut out_of_turn = false;
        for word in words.filter(|word| !word.is_empty()) {
            let is_unit = std::mem::replace(&mut previous, word) == "in" || word.contains('/');
            let turn = match Role::of(word)
                .or_else(|| Some(Role::vector(word).filter(|_| word.len() > 2)?(0)))
            {
                _ if is_unit => continue,
                Some(Role::Mass) => 0,
                Some(Role::Position(_)) => 1,
                Some(Role::Velocity(_) | Role::Momentum(_)) => 2,
                _ => continue,
            };
            out_of_turn |= !spoken[turn] && spoken[turn..].contains(&true);
            spoken[turn] = true;
        }
        let is_title = layout.titles.iter().any(|(at, _)| *at == line);
        out_of_turn
            || lists(text).any(|(separator, names)| is_other_list(&names, separator, is_title))
    })
}

/// Whether `names` look like those of columns, unlike prose or numbers, and not like the usual ones.
fn is_other_list(names: &[String], separator: char, is_title: bool) -> bool {
    let terse = |name: &&String| {
        let is_word =
            ["a", "an", "in", "of", "on", "at", "to", "is", "by", "as"].contains(&&name[..]);
        let coded = name.contains(|c: char| c.is_numeric() || "_([".contains(c)) || name.len() <= 2;
        !number::is_number(name)
            && !is_word
            && (coded || separator != BLANKS || Role::of(name).is_some())
    };
    let is_list = (if is_title { 4 } else { 6 }..=9).contains(&names.len())
        && !names.iter().any(|name| name.contains('='))
        && 2 * names.iter().filter(terse).count() > names.len()
        && (separator == BLANKS || names.iter().all(|name| name.split(' ').count() < 3));
    let counted =
        |from: usize| names.iter().zip(from..).all(|(name, n)| name.ends_with(&n.to_string()));
    let usual = names.len() == USUAL.len()
        && Role::of_all(&names[..1]) == [Some(Role::Mass)]
        && names.iter().enumerate().all(|(at, name)| name.starts_with(['v', 'V']) == (at > 3));
    is_list && !(usual || counted(0) || counted(1))
}
