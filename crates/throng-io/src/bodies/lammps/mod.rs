//! Reads LAMMPS' text dumps and data files.

mod data;
mod dump;

use std::path::Path;

pub(super) use data::{is_data, read_data};
pub(super) use dump::{is_dump, read_dump};

use super::columns::Column;
use super::delimited;
use crate::FileError;
use crate::table::number::Mark;

/// The numbers that a line starts with.
fn numbers(line: &str) -> Vec<f64> {
    line.split_whitespace().map_while(|word| Mark::Point.read(word).ok()).take(5).collect()
}

/// Stores the rows in `lines`. LAMMPS writes atoms in any order, so they are
/// put in the order of their `id`, if they have one. Gives the ids in that order.
fn store_atoms<'a>(
    path: &Path,
    lines: impl Iterator<Item = (u64, &'a str)>,
    columns: &mut [Column],
) -> Result<Vec<u64>, FileError> {
    let at = columns.iter().position(|column| column.heading == "id");
    let mut rows = Vec::new();
    for (line, text) in lines {
        let id = at.map_or(Some(rows.len() as u64 + 1), |at| {
            text.split_whitespace().nth(at)?.parse().ok()
        });
        let cause = "the atom's id is not a whole number";
        rows.push((id.ok_or_else(|| FileError::invalid(path, cause).at_line(line))?, line, text));
    }
    rows.sort_unstable_by_key(|&(id, line, _)| (id, line));
    if let Some(pair) = rows.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].0 != 0) {
        let cause = format!("atom {} is also on line {}", pair[0].0, pair[0].1);
        return Err(FileError::invalid(path, cause).at_line(pair[1].1));
    }
    for &(_, line, text) in &rows {
        delimited::store_line(path, (line, text), columns)?;
    }
    at.inspect(|&at| columns[at].numeric = false);
    Ok(rows.into_iter().map(|(id, ..)| id).collect())
}
