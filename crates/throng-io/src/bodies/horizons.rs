//! Reads JPL Horizons' vector tables, as CSV or in blocks. Each table in a file gives one body.

use std::path::Path;

use super::columns::{self, Column};
use super::role::Role;
use super::{MAX_COLUMNS, Table};
use crate::FileError;
use crate::table::number::Mark;
use crate::text::{Lines, quoted};

const AXES: [&str; 6] = ["X", "Y", "Z", "VX", "VY", "VZ"];

pub(super) fn recognises(mut lines: Lines) -> bool {
    lines.rest.contains("$$SOE") && lines.any(|(_, line)| line.trim() == "$$SOE")
}

/// What the lines above a table say.
#[derive(Default)]
struct Preamble<'a> {
    target: &'a str,
    /// The centre, units and frame, which all tables of a file must share.
    setting: [&'a str; 4],
    /// The names of the columns, from the Julian day on.
    names: Vec<&'a str>,
}

impl<'a> Preamble<'a> {
    /// Reads up to the start of the next table, and gives that line's number.
    fn read(lines: &mut Lines<'a>) -> Option<(u64, Self)> {
        let (mut preamble, mut in_names) = (Self::default(), false);
        loop {
            let (number, line) = lines.next_filled()?;
            if line == "$$SOE" {
                return Some((number, preamble));
            }
            let (key, value) = line.split_once(':').unwrap_or_default();
            let (key, value) = (key.trim(), value.split('{').next().unwrap_or_default().trim());
            let settings =
                ["Center body name", "Output units", "Reference frame", "Coordinate systm"];
            if let Some(at) = settings.iter().position(|setting| *setting == key) {
                preamble.setting[at] = value;
            } else if key == "Target body name" {
                preamble.target = value;
            }
            if line.starts_with("JD") && key.is_empty() {
                (preamble.names, in_names) = (Vec::new(), true);
            }
            in_names &= !line.starts_with('*') && preamble.names.len() < MAX_COLUMNS;
            if in_names {
                preamble.names.extend(
                    line.split(if line.contains(',') { ',' } else { ' ' })
                        .map(str::trim)
                        .filter(|name| !name.is_empty()),
                );
            }
        }
    }
}

/// Whether a line of a table starts the record of a date, with a Julian day.
fn starts_record(line: &str) -> bool {
    line.contains("A.D.") || line.contains("B.C.") || line.contains(',')
}

/// The names and values in the `record` of one date.
fn values<'a>(record: &[&'a str], names: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    if record[0].contains(',') {
        return names.iter().copied().zip(record[0].split(',').map(str::trim)).collect();
    }
    let words = record[1..].iter().flat_map(|line| line.split([' ', '\t', '=']));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    if record.get(1).is_some_and(|line| line.contains('=')) {
        words.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()
    } else {
        names.iter().copied().skip_while(|name| !AXES.contains(name)).zip(words).collect()
    }
}

/// Reads each table's first date.
pub(super) fn read(path: &Path, mut lines: Lines) -> Result<Table, FileError> {
    let mut columns: Vec<_> = AXES.iter().map(|&name| Column::new(name, Role::of(name))).collect();
    let (mut targets, mut first, mut most_dates) = (Vec::new(), None, 0);
    while let Some((start, preamble)) = Preamble::read(&mut lines) {
        let fail = |cause: String| FileError::invalid(path, cause).at_line(start);
        let (mut record, mut dates) = (Vec::new(), 0);
        loop {
            match lines.next_filled() {
                None | Some((_, "$$SOE")) => {
                    return Err(fail("the Horizons table is cut short: it has no $$EOE".into()));
                }
                Some((_, "$$EOE")) => break,
                Some((_, line)) => {
                    dates += usize::from(starts_record(line) || dates == 0);
                    record.extend((dates == 1).then_some(line));
                }
            }
        }
        let day = record.first().and_then(|line| line.split([' ', ',']).next());
        let day = day.ok_or_else(|| fail("the Horizons table is empty".into()))?;
        let values = values(&record, &preamble.names);
        let value =
            |name: &str| values.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
        for column in &mut columns {
            let text = value(&column.heading).ok_or_else(|| {
                fail(format!(
                    "the Horizons table has no {}; ask for a vector table with positions and \
                     velocities (EPHEM_TYPE=VECTORS, VEC_TABLE=2), and keep its header",
                    column.heading
                ))
            })?;
            let stored = Mark::Point.read(text).and_then(|value| column.push(value));
            stored.map_err(|cause| fail(cause).at_column(&column.heading))?;
        }
        let (first_day, setting) = *first.get_or_insert((day, preamble.setting));
        let mut pairs = setting.into_iter().zip(preamble.setting).chain([(first_day, day)]);
        if let Some((ours, other)) = pairs.find(|(ours, other)| ours != other) {
            return Err(fail(format!(
                "this table has {} where the first has {}; ask for one date, centre, frame and set of units",
                quoted(other),
                quoted(ours)
            )));
        }
        targets.push(preamble.target.to_owned());
        most_dates = most_dates.max(dates);
    }
    let mut table = columns::assemble(path, columns)?;
    table.names = targets.iter().any(|target| !target.is_empty()).then_some(targets);
    let (day, [_, units, ..]) = first.unwrap_or_default();
    if most_dates > 1 {
        table
            .notices
            .push(format!("there are {most_dates} dates, and the first is used: {}", quoted(day)));
    }
    if !units.is_empty() {
        table.notices.push(format!("the units, {}, are not converted", quoted(units)));
    }
    Ok(table)
}
