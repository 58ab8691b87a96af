//! Writes bodies as CSV that reads back exactly and that a spreadsheet cannot misread.

use std::io::{self, Write};

use super::Table;

/// Writes `mass,x,y,z,vx,vy,vz`, without `z` and `vz` in two dimensions, and then the extras.
///
/// [`read`](super::read) gives back the same table, bit for bit, apart from its notices.
pub fn write_csv(table: &Table, out: &mut impl Write) -> io::Result<()> {
    table.validate().map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
    let mut out = io::BufWriter::new(out);
    writeln!(out, "{}", csv_header(table))?;
    for body in 0..table.len() {
        csv_row(table, body, &mut out)?;
    }
    out.flush()
}

pub(crate) fn csv_header(table: &Table) -> String {
    let flat = table.dimension == 2;
    let parts = [
        (true, if flat { "mass,x,y,vx,vy" } else { "mass,x,y,z,vx,vy,vz" }),
        (table.charges.is_some(), ",charge"),
        (table.softenings.is_some(), ",softening"),
        (table.periodic_box.is_some(), if flat { ",box_x,box_y" } else { ",box_x,box_y,box_z" }),
        (table.species.is_some(), ",species"),
        (table.names.is_some(), ",name"),
    ];
    parts.into_iter().filter_map(|(present, part)| present.then_some(part)).collect()
}

pub(crate) fn csv_row(table: &Table, body: usize, out: &mut impl Write) -> io::Result<()> {
    // `Debug` gives the fewest digits that round-trip, with an exponent where that is shorter.
    write!(out, "{:?}", table.masses[body])?;
    let axes = body * table.dimension..(body + 1) * table.dimension;
    let extras = [&table.charges, &table.softenings].into_iter().flatten().map(|all| &all[body]);
    let motion = table.positions[axes.clone()].iter().chain(&table.velocities[axes]);
    for value in motion.chain(extras).chain(table.periodic_box.iter().flatten()) {
        write!(out, ",{value:?}")?;
    }
    for texts in [&table.species, &table.names].into_iter().flatten() {
        let text = &texts[body];
        let guard = if needs_guard(text) { "'" } else { "" };
        if text.contains(|c: char| c.is_whitespace() || ",;|\"#".contains(c)) {
            write!(out, ",\"{guard}{}\"", text.replace('"', "\"\""))?;
        } else {
            write!(out, ",{guard}{text}")?;
        }
    }
    writeln!(out)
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
