//! Writes bodies as CSV that reads back exactly and that a spreadsheet cannot misread.

use std::io::{self, Write};

use super::{Table, orbits};

/// Writes `mass,x,y,z,vx,vy,vz`, without `z` and `vz` in two dimensions, and then the extras.
///
/// [`read`](super::read) gives back the same table, bit for bit, apart from its notices and any
/// ids, which are written last if they differ from the rows.
pub fn write_csv(table: &Table, out: &mut impl Write) -> io::Result<()> {
    table.validate().map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
    let mut out = io::BufWriter::new(out);
    let has_ids = (0..table.len()).any(|row| table.id(row) != row);
    writeln!(out, "{}{}", csv_header(table), if has_ids { ",id" } else { "" })?;
    for body in 0..table.len() {
        csv_row(table, body, &mut out)?;
        if has_ids {
            write!(out, ",{}", table.id(body))?;
        }
        writeln!(out)?;
    }
    out.flush()
}

pub(crate) fn csv_header(table: &Table) -> String {
    let motion = if table.dimension == 2 { "x,y,vx,vy" } else { "x,y,z,vx,vy,vz" };
    format!("mass,{}{}", table.orbits.as_ref().map_or(motion, |_| orbits::HEADINGS), extras(table))
}

/// The headings after those of the mass and the motion.
pub(crate) fn extras(table: &Table) -> String {
    let flat = table.dimension == 2;
    let parts = [
        (table.charges.is_some(), ",charge"),
        (table.softenings.is_some(), ",softening"),
        (table.radii.is_some(), ",radius"),
        (table.periodic_box.is_some(), if flat { ",box_x,box_y" } else { ",box_x,box_y,box_z" }),
        (table.species.is_some(), ",species"),
        (table.names.is_some(), ",name"),
        (table.systems.is_some(), ",system"),
    ];
    parts.into_iter().filter_map(|(present, part)| present.then_some(part)).collect()
}

/// Writes the fields of one body, and leaves the line open.
pub(crate) fn csv_row(table: &Table, body: usize, out: &mut impl Write) -> io::Result<()> {
    // `Debug` gives the fewest digits that round-trip, with an exponent where that is shorter.
    write!(out, "{:?}", table.masses[body])?;
    let axes = body * table.dimension..(body + 1) * table.dimension;
    if let Some(orbits) = &table.orbits {
        for (at, value) in orbits.elements[body].into_iter().enumerate() {
            match if at < 2 { value } else { value.to_degrees() } {
                value if value.is_nan() => write!(out, ","),
                value => write!(out, ",{value:?}"),
            }?;
        }
    }
    let extras = [&table.charges, &table.softenings, &table.radii]
        .into_iter()
        .flatten()
        .map(|all| &all[body]);
    let motion = table.positions[axes.clone()].iter().chain(&table.velocities[axes]);
    for value in motion
        .filter(|_| table.orbits.is_none())
        .chain(extras)
        .chain(table.periodic_box.iter().flatten())
    {
        write!(out, ",{value:?}")?;
    }
    let texts = [&table.species, &table.names].into_iter().flatten().map(|all| &all[body]);
    let system = table.systems.iter().map(|all| &all[body / table.each()]);
    texts.chain(system).try_for_each(|text| write!(out, ",{}", csv_text(text)))
}

/// `text` as a field that stays text in a spreadsheet.
pub fn csv_text(text: &str) -> String {
    let guard = if needs_guard(text) { "'" } else { "" };
    if text.contains(|c: char| c.is_whitespace() || ",;|\"#".contains(c)) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

/// Whether a spreadsheet would run `text` as a formula, or turn it into a number or a date.
///
/// Leading apostrophes are looked past, so that [`unguard`] undoes the guard for every text.
fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let plain_count = text.len() < 10 && text.parse::<u32>().is_ok_and(|n| n.to_string() == text);
    let word = text.trim_end_matches(|c: char| c.is_ascii_digit() || " -/.,".contains(c));
    let months =
        "january february march april may june july august september october november december";
    let dated = word.len() >= 3
        && word.len() < text.len()
        && months.split(' ').any(|month| month.starts_with(&word.to_lowercase()));
    let logical = text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
    dated || logical || (text.starts_with(|c: char| !c.is_alphabetic()) && !plain_count)
}

/// Removes the apostrophe that the writer put before a text.
pub(super) fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(text)
}
