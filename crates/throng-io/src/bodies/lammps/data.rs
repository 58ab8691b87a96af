//! Reads a data file, as `write_data` writes and `read_data` reads.

use std::collections::HashMap;
use std::path::Path;

use super::{numbers, store_atoms};
use crate::FileError;
use crate::bodies::columns::{self, Column};
use crate::bodies::role::Role;
use crate::bodies::{MAX_BODIES, Table, cell, header};
use crate::text::{Lines, quoted};

/// A line's content and its comment.
fn parts(line: &str) -> (&str, &str) {
    let (content, comment) = line.split_once('#').unwrap_or((line, ""));
    (content.trim(), comment.trim())
}

/// The numbers of the header's line that ends in `keyword`.
fn setting(lines: Lines, keyword: &str) -> Option<Vec<f64>> {
    lines.take(200).find_map(|(_, line)| {
        let (content, values) = (parts(line).0, numbers(parts(line).0));
        let words = content.split_whitespace().skip(values.len());
        (!values.is_empty() && words.eq(keyword.split(' '))).then_some(values)
    })
}

pub fn is_data(lines: Lines) -> bool {
    ["atoms", "atom types"].iter().all(|keyword| setting(lines, keyword).is_some())
        && (setting(lines, "xlo xhi").is_some() || lines.rest.contains("\nAtoms"))
}

/// A section: the line of its title, the title's comment, its rows, and how many they are.
#[derive(Clone, Copy)]
struct Section<'a> {
    line: u64,
    comment: &'a str,
    rows: Lines<'a>,
    count: usize,
}

impl<'a> Section<'a> {
    fn rows(self) -> impl Iterator<Item = (u64, &'a str)> {
        self.rows
            .map(|(line, text)| (line, parts(text).0))
            .filter(|(_, text)| !text.is_empty())
            .take(self.count)
    }
}

fn sections<'a>(mut lines: Lines<'a>) -> Vec<(&'a str, Section<'a>)> {
    let mut sections: Vec<(&str, Section)> = Vec::new();
    // The first line is a title, whatever it holds.
    lines.next();
    while let Some((line, text)) = lines.next() {
        let (content, comment) = parts(text);
        // A row may start with a type's label, but goes on with numbers.
        if content.starts_with(char::is_uppercase)
            && !content.contains(|c: char| c.is_ascii_digit())
        {
            sections.push((content, Section { line, comment, rows: lines, count: 0 }));
        } else if let Some((_, section)) = sections.last_mut().filter(|_| !content.is_empty()) {
            section.count += 1;
        }
    }
    sections
}

pub fn read_data(path: &Path, lines: Lines, names: Option<&[String]>) -> Result<Table, FileError> {
    let fail = |cause: String| FileError::invalid(path, cause);
    let sections = sections(lines);
    let section =
        |title: &str| sections.iter().find(|(name, _)| *name == title).map(|(_, section)| *section);
    let count = setting(lines, "atoms").map_or(0.0, |values| values[0]);
    if count > MAX_BODIES as f64 {
        return Err(fail(columns::too_many()));
    }
    let complete = |section: Section<'_>| match section.count as f64 == count {
        true => Ok(()),
        false => Err(fail(format!(
            "the header says {count} atoms, but this section has {} rows",
            section.count
        ))
        .at_line(section.line)),
    };
    let atoms =
        section("Atoms").ok_or_else(|| fail("the LAMMPS data file has no Atoms section".into()))?;
    complete(atoms)?;
    let width = atoms.rows().next().map_or(0, |(_, row)| row.split_whitespace().count());
    let mut notices = Vec::new();
    let mut columns = match names {
        Some(names) => header::given(names, width),
        None => styled(atoms, width, section("Masses").is_some(), &mut notices),
    }
    .map_err(|cause| fail(cause).at_line(atoms.line))?;
    let ids = store_atoms(path, atoms.rows(), &mut columns)?;
    let has = |columns: &[Column], role| columns.iter().any(|column| column.role == Some(role));

    if let Some(velocities) = section("Velocities").filter(|_| !has(&columns, Role::Velocity(0))) {
        complete(velocities)?;
        let width = velocities.rows().next().map_or(0, |(_, row)| row.split_whitespace().count());
        let names = ["id", "vx", "vy", "vz"].into_iter().chain(["_"; 4]).take(width.max(4));
        let mut moving: Vec<_> = names.map(|name| Column::new(name, Role::of(name))).collect();
        if store_atoms(path, velocities.rows(), &mut moving)? != ids {
            let cause = "the ids of the velocities are not those of the atoms";
            return Err(fail(cause.into()).at_line(velocities.line));
        }
        columns.extend(moving);
    }
    let types = columns.iter().find(|column| column.role == Some(Role::Species));
    if let (Some(masses), Some(types), false) =
        (section("Masses"), types, has(&columns, Role::Mass))
    {
        let column =
            masses_of(&types.texts, masses).map_err(|cause| fail(cause).at_line(masses.line))?;
        columns.push(column);
    }
    let mut table = columns::assemble(path, columns)?;
    table.periodic_box = Some(edges(lines, table.dimension).map_err(fail)?);
    notices
        .push("a data file does not give its boundaries, so the box is taken as periodic".into());
    let unused =
        sections.iter().filter(|(name, _)| !["Atoms", "Velocities", "Masses"].contains(name));
    let unused: Vec<_> = unused.take(20).map(|(name, _)| quoted(name)).collect();
    if !unused.is_empty() {
        notices.push(format!("these sections are not used: {}", unused.join(", ")));
    }
    table.notices.extend(notices);
    Ok(table)
}

/// The columns of the `atoms`, from the style that the section's comment names or its rows prove.
fn styled(
    atoms: Section,
    width: usize,
    has_masses: bool,
    notices: &mut Vec<String>,
) -> Result<Vec<Column>, String> {
    let whole = |at: usize| {
        atoms.rows().all(|(_, row)| {
            row.split_whitespace().nth(at).is_some_and(|word| word.parse::<u64>().is_ok())
        })
    };
    let stated = atoms.comment.split([' ', '/']).next().unwrap_or_default();
    // Three flags of the periodic image may end each row.
    let is_flagged = atoms
        .rows()
        .all(|(_, row)| row.split_whitespace().skip(5).all(|flag| flag.parse::<i32>().is_ok()));
    let style = match (stated, width) {
        ("", 5 | 8) if width == 5 || is_flagged => "atomic",
        ("", 6 | 9) if !whole(2) => "charge",
        ("", 7 | 10) if whole(2) && has_masses => "full",
        _ => stated,
    };
    if style != stated {
        notices.push(format!("the atom style is not given, and is taken as `{style}`"));
    }
    let names = match style {
        "atomic" => "id type x y z",
        "charge" => "id type q x y z",
        "bond" | "angle" | "molecular" => "id molecule type x y z",
        "full" => "id molecule type q x y z",
        _ => "",
    };
    let names: Vec<_> = names.split(' ').collect();
    if names.len() < 5 || (width != names.len() && width != names.len() + 3) {
        let style = if style.is_empty() { "not given".into() } else { quoted(style) };
        return Err(format!(
            "the atom style is {style}, with {width} columns; write `Atoms # atomic`, `charge`, \
             `molecular` or `full`, or name the columns with --columns, such as id,type,_,x,y,z"
        ));
    }
    Ok(names
        .into_iter()
        .chain(["_"; 3])
        .take(width)
        .map(|name| Column::new(name, Role::of(name)))
        .collect())
}

/// The mass of each of `types`.
fn masses_of(types: &[String], masses: Section) -> Result<Column, String> {
    let entries = masses.rows().filter_map(|(_, row)| row.split_once(char::is_whitespace));
    let by_type: HashMap<_, _> =
        entries.filter_map(|(kind, mass)| Some((kind, *numbers(mass).first()?))).collect();
    let mut column = Column::new("mass", Some(Role::Mass));
    for kind in types {
        column.push(
            *by_type
                .get(&kind[..])
                .ok_or_else(|| format!("no mass is given for type {}", quoted(kind)))?,
        )?;
    }
    Ok(column)
}

fn edges(lines: Lines, dimension: usize) -> Result<Vec<f64>, String> {
    let vectors = ["avec", "bvec", "cvec"].map(|keyword| setting(lines, keyword));
    if vectors.iter().any(Option::is_some) {
        return cell::edges(
            &vectors.into_iter().flatten().flatten().collect::<Vec<_>>(),
            dimension,
        );
    }
    // LAMMPS takes an axis without bounds to run from -0.5 to 0.5.
    let edge = |keyword| {
        setting(lines, keyword).map_or(1.0, |bounds| bounds[bounds.len() - 1] - bounds[0])
    };
    let edges = cell::edges(&["xlo xhi", "ylo yhi", "zlo zhi"].map(edge), dimension)?;
    match cell::is_upright(&setting(lines, "xy xz yz").unwrap_or_default(), edges[0]) {
        true => Ok(edges),
        false => Err(format!("the box is triclinic, but {}", cell::SLANTED)),
    }
}
