//! Periodic boxes, as files give them. An axis that is open has an infinite edge.

use crate::table::number::Mark;

/// How far from a right angle, in radians, rounding may leave a cell. Single precision leaves 4e-8.
const ROUNDING: f64 = 1e-6;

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
    let periodic = periodic_axes(value(remark, "pbc"), dimension)?;
    if !periodic.contains(&true) {
        return Ok(None);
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
            edges_along(&numbers, &periodic).map(Some)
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

/// Whether each axis is periodic, by the `flags` of `pbc`. One flag stands for all axes.
fn periodic_axes(flags: Option<&str>, dimension: usize) -> Result<Vec<bool>, String> {
    let is_true = |flag: &str| flag.trim_start_matches('.').starts_with(['T', 't', '1']);
    let flags: Vec<bool> = words(flags.unwrap_or("T")).take(dimension).map(is_true).collect();
    match (flags.contains(&true), flags.contains(&false)) {
        (true, true) if flags.len() < dimension => Err(format!(
            "pbc has {} flags, but needs one for each of {dimension} axes",
            flags.len()
        )),
        (true, true) => Ok(flags),
        (all, _) => Ok(vec![all; dimension]),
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
    edges_along(numbers, &vec![true; dimension])
}

/// The same for a box that is `periodic` along some axes only. What is given for the others does not matter.
fn edges_along(numbers: &[f64], periodic: &[bool]) -> Result<Vec<f64>, String> {
    let right = |angle: &f64| (angle - 90.0).to_radians().abs() <= ROUNDING;
    let upright = |axis: usize, tilts: [f64; 2], edge: f64| {
        periodic.get(axis) == Some(&false) || is_upright(&tilts, edge)
    };
    let edges = match *numbers {
        [edge] => [edge; 3],
        [x, y] if periodic.get(2) != Some(&true) => [x, y, 0.0],
        [x, y, z] => [x, y, z],
        [x, y, z, a, b, c] if [a, b, c].iter().all(right) => [x, y, z],
        [x, a, b, c, y, d, e, f, z]
            if upright(0, [a, b], x) && upright(1, [c, d], y) && upright(2, [e, f], z) =>
        {
            [x, y, z]
        }
        _ => return Err(SLANTED.into()),
    };
    let edges = opened(&edges, periodic);
    if edges.iter().all(|&edge| edge > 0.0) {
        Ok(edges)
    } else {
        Err(format!("the edges of the box must be positive, but are {edges:?}"))
    }
}

/// `edges`, with an infinite one for each axis that is not `periodic`.
pub(super) fn opened(edges: &[f64], periodic: &[bool]) -> Vec<f64> {
    let edge = |(&edge, &periodic): (&f64, &bool)| if periodic { edge } else { f64::INFINITY };
    edges.iter().zip(periodic).map(edge).collect()
}

/// Whether the `tilts` of an `edge` are no more than rounding.
pub(super) fn is_upright(tilts: &[f64], edge: f64) -> bool {
    tilts.iter().all(|tilt| tilt.abs() <= ROUNDING * edge.abs())
}
