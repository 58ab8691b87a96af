//! Periodic boxes, as files give them.

use crate::table::number::Mark;

/// How far from a right angle, in radians, rounding may leave a cell. Single precision leaves 4e-8.
const ROUNDING: f64 = 1e-6;

pub(super) const PARTLY_OPEN: &str = "the box must be periodic along every axis or along none";
pub(super) const SLANTED: &str = "the box must be rectangular, with an edge along each axis";

/// The value of `key=value`, `key="a value"` or `key=[a, value]` in a comment line.
pub(super) fn value<'a>(remark: &'a str, key: &str) -> Option<&'a str> {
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

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([' ', '\t', ',', '[', ']', '(', ')', '"', '\'', 'x', '×'])
        .filter(|word| !word.is_empty())
        .take(10)
}

fn number(word: &str) -> Result<f64, String> {
    Mark::Point.read(word)
}

/// The box in the comment line of an XYZ frame, if it has one.
pub(super) fn in_remark(
    remark: &str,
    dimension: usize,
    notices: &mut Vec<String>,
) -> Result<Option<Vec<f64>>, String> {
    if let Some(flags) = value(remark, "pbc") {
        let flags = words(flags).take(dimension).map(|flag| flag.starts_with(['T', 't', '1']));
        let flags: Vec<bool> = flags.collect();
        if !flags.contains(&true) {
            return Ok(None);
        } else if flags.contains(&false) {
            return Err(format!("pbc is true along some axes only, but {PARTLY_OPEN}"));
        }
    }
    let lower = remark.to_ascii_lowercase();
    let numbers = match value(remark, "lattice") {
        Some(lattice) => Some(words(lattice).map(number).collect::<Result<Vec<_>, _>>()?),
        None => after_keyword(&lower),
    };
    match numbers {
        // Programs that always write a cell give a molecule one of no size.
        Some(numbers)
            if !numbers.is_empty()
                && numbers.iter().all(|&n| n == 0.0 || n == 90.0)
                && numbers[0] == 0.0 =>
        {
            notices.push("the box has no size, so space is open".into());
            Ok(None)
        }
        Some(numbers) => {
            if lower.contains("cell{") || lower.contains("cell_units") {
                notices.push("the box is taken to be in the units of the positions".into());
            }
            edges(&numbers, dimension).map(Some)
        }
        None => {
            let bare = words(remark).count() >= 3 && words(remark).all(|word| number(word).is_ok());
            let hinted = ["cell", "box", "lattice", "pbc"].iter().any(|word| lower.contains(word));
            if bare || hinted {
                notices.push("the comment may speak of a box, but none is read from it; write `cell: A B C` there, or use --box".into());
            }
            Ok(None)
        }
    }
}

/// The numbers in a lower-case comment such as `cell: 8 9 10`, `box = 8` or `cell(abcabc): 8 9 10 90 90 90`.
fn after_keyword(remark: &str) -> Option<Vec<f64>> {
    let starts =
        ["cell", "box", "lattice"].into_iter().flat_map(|word| remark.match_indices(word).take(10));
    let mut found = starts.filter_map(|(at, word)| {
        let lead = remark[..at].trim_end_matches("unit");
        let mut rest = remark[at + word.len()..].trim_start_matches([' ', '_']);
        for suffix in ["size", "lengths", "length", "dimensions", "vectors", "parameters"] {
            rest = rest.strip_prefix(suffix).unwrap_or(rest).trim_start();
        }
        if rest.starts_with(['(', '[', '{']) && rest[1..].starts_with(char::is_alphabetic) {
            rest = rest.split_once([')', ']', '}'])?.1.trim_start();
        }
        let list = rest.trim_start_matches([':', '=']);
        let numbers: Vec<f64> = words(list).map_while(|word| number(word).ok()).collect();
        // In `box 2 of 5` and `lattice: 5.26`, the number is no edge.
        let fewest = if list.len() < rest.len() && word != "lattice" { 1 } else { 3 };
        (!lead.ends_with(char::is_alphabetic) && numbers.len() >= fewest).then_some(numbers)
    });
    found.next()
}

/// The edges of a box given as one edge, an edge per axis, edges and angles, or three vectors.
pub(super) fn edges(numbers: &[f64], dimension: usize) -> Result<Vec<f64>, String> {
    let right = |angle: &f64| (angle - 90.0).to_radians().abs() <= ROUNDING;
    let edges = match *numbers {
        [edge] => vec![edge; dimension],
        [x, y] if dimension == 2 => vec![x, y],
        [x, y, z] => [x, y, z][..dimension].to_vec(),
        [x, y, z, a, b, c] if [a, b, c].iter().all(right) => [x, y, z][..dimension].to_vec(),
        [x, a, b, c, y, d, e, f, z]
            if is_upright(&[a, b], x) && is_upright(&[c, d], y) && is_upright(&[e, f], z) =>
        {
            [x, y, z][..dimension].to_vec()
        }
        _ => return Err(SLANTED.into()),
    };
    if edges.iter().all(|edge| edge.is_finite() && *edge > 0.0) {
        Ok(edges)
    } else {
        Err(format!("the edges of the box must be positive, but are {edges:?}"))
    }
}

/// Whether the `tilts` of an `edge` are no more than rounding.
pub(super) fn is_upright(tilts: &[f64], edge: f64) -> bool {
    tilts.iter().all(|tilt| tilt.abs() <= ROUNDING * edge.abs())
}
