//! Reads the last frame of a dump in the style `atom` or `custom`.

use std::path::Path;

use super::{numbers, store_atoms};
use crate::FileError;
use crate::bodies::columns::{self, Column};
use crate::bodies::role::Role;
use crate::bodies::{MAX_BODIES, MAX_COLUMNS, Table, cell, header, last_of};
use crate::text::{Lines, quoted};

/// The endings of a position's name, best first: unwrapped with `u`, and scaled to the box with `s`.
const POSITIONS: [&str; 4] = ["", "u", "s", "su"];

pub fn is_dump(mut lines: Lines) -> bool {
    let starts = ["ITEM: TIME", "ITEM: UNITS", "ITEM: NUMBER OF"];
    lines.next_filled().is_some_and(|(_, line)| starts.iter().any(|start| line.starts_with(start)))
}

/// An item of a frame: its line, the words after its name, and the text below it.
type Item<'a> = (u64, &'a str, Lines<'a>);

pub fn read_dump(
    path: &Path,
    mut lines: Lines,
    names: Option<&[String]>,
) -> Result<Table, FileError> {
    let fail = |line, cause: String| FileError::invalid(path, cause).at_line(line);
    let (mut count, mut bounds, mut last, mut frames) = (None, None, None, 0);
    // Where a frame has begun whose atoms have not come yet.
    let mut begun = None;
    while let Some((line, text)) = lines.next_filled() {
        let Some(item) = text.strip_prefix("ITEM: ") else {
            if begun.is_none() {
                return Err(fail(line, "there are more atoms than NUMBER OF ATOMS says".into()));
            }
            continue;
        };
        begun.get_or_insert(line);
        if item == "NUMBER OF ATOMS" {
            count = lines.next_filled().and_then(|(_, text)| text.parse::<usize>().ok());
        } else if let Some(flags) = item.strip_prefix("BOX BOUNDS") {
            bounds = Some((line, flags, lines));
        } else if let Some(headings) = item.strip_prefix("ATOMS") {
            let count = count
                .take()
                .ok_or_else(|| fail(line, "no NUMBER OF ATOMS comes before the atoms".into()))?;
            if count > MAX_BODIES {
                return Err(fail(line, columns::too_many()));
            }
            last = Some(((line, headings, lines), count, bounds.take()));
            let is_atom = |(_, text): &(u64, &str)| !text.starts_with("ITEM:");
            let found = (0..count).map_while(|_| lines.next_filled().filter(is_atom)).count();
            if found < count {
                return Err(fail(
                    line,
                    format!("the frame is cut short after {found} of {count} atoms; remove it"),
                ));
            }
            (frames, begun) = (frames + 1, None);
        } else if !item.starts_with("TIME") && item != "UNITS" {
            return Err(fail(
                line,
                format!(
                    "a LAMMPS dump with {} is not read; use `dump atom` or `dump custom`",
                    quoted(item)
                ),
            ));
        }
    }
    let (Some(((line, headings, mut rows), count, bounds)), None) = (last, begun) else {
        return Err(fail(
            begun.unwrap_or(1),
            "the frame is cut short before its atoms; remove it".into(),
        ));
    };
    let headings: Vec<&str> = headings.split_whitespace().collect();
    let width = { rows }.next_filled().map_or(0, |(_, row)| row.split_whitespace().count());
    let mut columns = match names {
        Some(names) => header::given(names, width),
        None => named(&headings),
    }
    .map_err(|cause| fail(line, cause))?;
    store_atoms(path, (0..count).map_while(|_| rows.next_filled()), &mut columns)?;

    let dimension =
        if columns.iter().any(|column| column.role == Some(Role::Position(2))) { 3 } else { 2 };
    let bounds = bounds.ok_or_else(|| fail(line, "no BOX BOUNDS come before the atoms".into()))?;
    let space = Space::read(bounds, dimension).map_err(|cause| fail(bounds.0, cause))?;
    for column in &mut columns {
        if let (Some(Role::Position(axis)), Some("s" | "su")) =
            (column.role, column.heading.get(1..))
        {
            column.numbers.iter_mut().for_each(|x| *x = space.lows[axis] + *x * space.edges[axis]);
        }
    }
    let mut table = columns::assemble(path, columns)?;
    table.periodic_box =
        space.periodic.contains(&true).then(|| cell::opened(&space.edges, &space.periodic));
    table.notices.extend(last_of(frames));
    table.checked().map_err(|cause| fail(line, cause))
}

/// The columns under LAMMPS' own names. Others, such as the variable `v_x`, mean nothing here.
fn named(headings: &[&str]) -> Result<Vec<Column>, String> {
    if headings.len() > MAX_COLUMNS {
        return Err(columns::too_wide());
    }
    let first_of = |names: &[String]| {
        names.iter().find_map(|name| headings.iter().position(|heading| heading == name))
    };
    let mut columns: Vec<_> = headings.iter().map(|&heading| Column::new(heading, None)).collect();
    let mut give = |names: &[String], role| {
        first_of(names).inspect(|&at| columns[at].role = Some(role)).is_some()
    };
    give(&["mass".into()], Role::Mass);
    give(&["q".into()], Role::Charge);
    give(&["element", "typelabel", "type"].map(String::from), Role::Species);
    for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
        give(&[format!("v{letter}")], Role::Velocity(axis));
        if !give(&POSITIONS.map(|ending| format!("{letter}{ending}")), Role::Position(axis))
            && axis < 2
        {
            return Err(
                "the dump names no positions; dump x y z, or name the columns with --columns"
                    .into(),
            );
        }
    }
    Ok(columns)
}

struct Space {
    lows: Vec<f64>,
    edges: Vec<f64>,
    periodic: Vec<bool>,
}

impl Space {
    fn read((_, flags, mut lines): Item, dimension: usize) -> Result<Self, String> {
        let (mut lows, mut edges) = (Vec::new(), Vec::new());
        for axis in 0..dimension {
            let (low, edge, tilts) = match numbers(lines.next_filled().unwrap_or_default().1)[..] {
                [low, high] => (low, high - low, vec![]),
                [low, high, tilt] => (low, high - low, vec![tilt]),
                // The general form gives an edge's vector, and then a coordinate of the origin.
                [x, y, z, low] => {
                    let mut tilts = vec![x, y, z];
                    (low, tilts.remove(axis), tilts)
                }
                _ => {
                    return Err(
                        "BOX BOUNDS needs a line with the low and high bound of each axis".into()
                    );
                }
            };
            if !cell::is_upright(&tilts, edge) {
                return Err(format!("the box is triclinic, but {}", cell::SLANTED));
            }
            lows.push(low);
            edges.push(edge);
        }
        let is_boundary = |word: &&str| word.len() == 2 && word.chars().all(|c| "pfsm".contains(c));
        let sides: Vec<_> = flags.split_whitespace().filter(is_boundary).take(dimension).collect();
        // Old dumps do not give the boundaries, which are periodic by default.
        let periodic: Vec<_> = match sides.len() {
            0 => vec![true; dimension],
            count if count == dimension => sides.iter().map(|&side| side == "pp").collect(),
            _ => return Err("BOX BOUNDS needs a boundary such as `pp` for each axis".into()),
        };
        Ok(Self { lows, edges, periodic })
    }
}
