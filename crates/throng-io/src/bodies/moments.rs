//! Keeps the rows of several moments from being read as more bodies.

use std::collections::HashSet;
use std::path::Path;

use super::columns::Column;
use super::role::{self, Role, is_among};
use crate::FileError;
use crate::table::{Rows, fields};
use crate::text::quoted;

/// The rows of one moment: all of `rows`, or the last frame of a trajectory that Throng wrote.
pub(super) fn one_moment<'a>(
    path: &Path,
    rows: Rows<'a>,
    columns: &[Column],
    notices: &mut Vec<String>,
) -> Result<Rows<'a>, FileError> {
    let keys: Vec<String> = columns.iter().map(|column| role::key(&column.heading)).collect();
    if keys.starts_with(&["step", "time", "id"].map(String::from)) {
        return last_frame(path, rows, notices);
    }
    let filled = || rows.clone().map_while(Result::ok).filter(|(_, row)| fields::width(row) > 0);
    let ids = ["id", "pid", "particle", "particleid", "bodyid", "targetname", "target", "atom"];
    let identity = (columns.iter().position(|column| column.role == Some(Role::Name)))
        .or_else(|| keys.iter().position(|key| ids.contains(&&key[..])));
    // A column of numbers named `time` is checked as it is stored.
    let is_stored = |at: &usize| columns[*at].role == Some(Role::Time) && rows.numeric[*at];
    let times = (0..columns.len())
        .filter(|at| !is_stored(at))
        .filter_map(|at| Some((at, tells_time(&columns[at].heading)?)));
    // Each costs a pass over the file.
    for (at, sure) in times.take(16) {
        let Some((_, first)) = filled().next() else { break };
        let Some((line, _)) = filled().find(|(_, row)| row[at] != first[at]) else { continue };
        let mut seen = HashSet::new();
        let repeats =
            identity.map(|id| filled().any(|(_, mut row)| !seen.insert(row.swap_remove(id))));
        if repeats.unwrap_or(sure) {
            let error = FileError::invalid(path, SEVERAL).at_line(line);
            return Err(error.at_column(&columns[at].heading));
        } else if sure {
            let heading = quoted(&columns[at].heading);
            notices.push(format!(
                "{heading} differs between bodies, but they all start at one moment"
            ));
        }
    }
    Ok(rows)
}

pub(super) const SEVERAL: &str = "the time differs from that of the first row; keep the rows of \
    one moment or, if each row is a body of its own, name this column _ in --columns";

/// Whether a heading surely names a moment, or only may, as `T` and `year` do. `None` if it does not.
fn tells_time(heading: &str) -> Option<bool> {
    let sure =
        "t time times date datetime timestamp epoch jd mjd jdtdb tdb utc step frame snapshot";
    let maybe = "day days year years yr myr gyr timestep snap iter iteration tick redshift";
    let lower = heading.to_lowercase();
    let words = role::words(&lower);
    let (first, rest) = words.split_first()?;
    let is_temperature = *first == "t" && heading.starts_with('T');
    let qualifies = |word: &&str| is_among(sure, word) || Role::is_unit(word);
    if is_among(sure, first) && rest.iter().all(qualifies) && !is_temperature {
        return Some(true);
    }
    (is_among(maybe, first) || words.iter().any(|word| is_among(sure, word))).then_some(false)
}

fn last_frame<'a>(
    path: &Path,
    mut rows: Rows<'a>,
    notices: &mut Vec<String>,
) -> Result<Rows<'a>, FileError> {
    let (mut last, mut step) = (rows.clone(), None);
    let (mut frames, mut bodies, mut before, mut start) = (0, 0, 0, 0);
    loop {
        let here = rows.clone();
        let Some((line, mut row)) = rows.next().transpose()? else { break };
        if fields::width(&row) == 0 {
            continue;
        }
        row.truncate(2);
        if step.as_ref() != Some(&row) {
            (last, step, start) = (here, Some(row), line);
            (frames, before, bodies) = (frames + 1, bodies, 0);
        }
        bodies += 1;
    }
    if bodies < before {
        let cause = format!(
            "the last frame has {bodies} bodies, but the one before has {before}; the file may be \
             cut short, so remove this frame. If bodies have merged or left, start from a checkpoint or from --final"
        );
        return Err(FileError::invalid(path, cause).at_line(start));
    }
    notices.extend(super::last_of(frames));
    Ok(last)
}
