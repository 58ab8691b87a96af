//! Tells a header from a row of data, and knows the ways in which programs shape their headers.

use super::fields::{self, BLANKS};
use super::layout::Row;
use super::number::{Mark, is_value, is_value_or_gap};

fn column<'a>(rows: &'a [Row], at: usize) -> impl Iterator<Item = &'a str> {
    rows.iter().filter_map(move |row| Some(row.fields.get(at)?.trim()))
}

/// Whether `first` names the columns of `body`, unless that cannot be told.
pub fn is_header(first: &Row, body: &[Row]) -> Option<bool> {
    let numeric =
        |at: &usize| 2 * column(body, *at).filter(|cell| is_value(cell)).count() >= body.len();
    let above: Vec<_> =
        (0..first.width).filter(numeric).map(|at| (at, first.fields[at].trim())).collect();
    let words = above.iter().filter(|(_, cell)| !is_value_or_gap(cell)).count();
    let numbers: Vec<_> = above.iter().copied().filter(|(_, cell)| is_value(cell)).collect();
    let counts =
        numbers.len() > 1 && (0..).zip(&numbers).all(|(n, (_, cell))| cell.parse() == Ok(n));
    match (words, numbers.len()) {
        (0, 0) => Some(
            !first.fields.iter().all(|cell| is_value_or_gap(cell))
                || first.values > 0 && above.is_empty(),
        ),
        (_, 0) => Some(true),
        // pandas names its columns 0, 1, 2, beside an index or a column with a real name.
        (_, all) if counts && all < above.len() => Some(true),
        _ if body.is_empty() => Some(false),
        (0, _) if !may_be_names(&numbers, body) && !is_a_scale(&numbers, body) => Some(false),
        _ => None,
    }
}

/// Whether the `numbers` of a first row, each with its column, may be pandas' names, years or the
/// steps of a scale. They must be such a series, and be unlike the values below them.
fn may_be_names(numbers: &[(usize, &str)], body: &[Row]) -> bool {
    let series: Option<Vec<i32>> = numbers.iter().map(|(_, cell)| cell.parse().ok()).collect();
    let Some(series) = series else { return false };
    let series: Vec<f64> = series.into_iter().map(f64::from).collect();
    let below = |index: usize| column(body, numbers[index].0);
    let values = |index: usize| below(index).filter_map(|cell| Mark::Point.read(cell).ok());
    let all = |test: &dyn Fn(usize) -> bool| (0..series.len()).all(test);

    let fractional = |cell: &str| cell.parse::<i64>().is_err();
    let decimals = all(&|index| below(index).all(fractional));
    let step = series.get(1).map_or(1.0, |second| second - series[0]);
    let even = step != 0.0 && series.windows(2).all(|pair| pair[1] - pair[0] == step);
    if even && series[0] == 0.0 && step == 1.0 {
        let width = series.len() as f64;
        let counts_on = |by: f64| all(&|index| values(index).next() == Some(series[index] + by));
        let recurs = all(&|index| values(index).any(|value| value == series[index]));
        let some_decimals = !all(&|index| !below(index).any(fractional));
        return match series.len() {
            1 => decimals,
            2 => some_decimals || !(recurs || counts_on(width) || values(0).next() == Some(1.0)),
            _ => some_decimals || series.len() >= 8 || !counts_on(width),
        };
    }
    let years = series.iter().all(|year| (1800.0..=2200.0).contains(year));
    let far =
        all(&|index| values(index).all(|value| !(0.5..2.0).contains(&(value / series[index]))));
    years && (decimals || far && series.len() > 1) || even && series.len() > 2 && decimals
}

/// Whether the `numbers` of a first row go in even steps, as wavelengths do, far from all of many
/// values below them.
fn is_a_scale(numbers: &[(usize, &str)], body: &[Row]) -> bool {
    let value = |cell: &str| Mark::Point.read(cell).ok();
    let scale: Vec<f64> = numbers.iter().filter_map(|(_, cell)| value(cell)).collect();
    if scale.len() < numbers.len().max(3) || body.len() < 10 {
        return false;
    }
    let step = scale[1] - scale[0];
    let is_far = |(&(at, _), name): (&(usize, &str), &f64)| {
        column(body, at).filter_map(value).all(|value| value.abs() < 0.5 * name.abs())
    };
    scale.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 1e-6 * step.abs())
        && numbers.iter().zip(&scale).all(is_far)
}

/// Whether the first of `rows` is a header with no name for the first column, which names the rows.
/// R and pandas write such tables. A header that merely lacks a name must not be taken for one.
pub fn lacks_row_names(rows: &[Row], separator: char) -> bool {
    let [header, body @ ..] = rows else { return false };
    if body.is_empty() || body.iter().any(|row| row.width != header.width + 1) {
        return false;
    }
    let indent = |row: &Row| row.start.rest.len() - row.start.rest.trim_start().len();
    let is_quoted = |row: &Row| row.start.rest.starts_with('"');
    let bare_end = |row: &Row| {
        { row.start }.next().is_some_and(|(_, text)| text.matches('"').count() < 2 * row.width)
    };
    let quoted = is_quoted(header) && body.iter().all(|row| is_quoted(row) && bare_end(row));
    let overhung =
        body.iter().all(|row| indent(row) + row.fields[0].chars().count() < indent(header));
    let counted =
        body.len() > 1 && (1..).zip(column(body, 0)).all(|(n, cell)| cell.parse() == Ok(n));
    let is_id =
        ["id", "index", "n", "i"].iter().any(|id| header.fields[0].eq_ignore_ascii_case(id));
    quoted
        || separator == BLANKS && overhung
        || separator != ',' && counted && header.values == 0 && !is_id
}

/// The header of an IPAC table, whose first lines have bars between names, types and units, and
/// whose rows have none. Gives the first and last of those lines among `rows`, and the names.
pub fn barred(rows: &[Row], separator: char) -> Option<(usize, usize, Vec<String>)> {
    let has_bar = |row: &Row| row.start.rest.starts_with('|');
    let first = rows.iter().position(has_bar).filter(|_| separator == BLANKS)?;
    let last = first + rows[first..].iter().position(|row| !has_bar(row))? - 1;
    let names = fields::split({ rows[first].start }.next()?.1.trim().trim_matches('|'), '|');
    let names: Vec<_> = names.iter().map(|name| name.trim_matches('-').to_owned()).collect();
    (rows[last + 1].values > 0 && names.len() > 1).then_some((first, last, names))
}

/// Removes the empty fields of `rows` if they are only there to align the others, and says so.
pub fn squeeze(rows: &mut [Row]) -> bool {
    let filled = |row: &Row| row.fields.iter().filter(|field| !field.is_empty()).count();
    let padded = rows.iter().all(|row| filled(row) == filled(&rows[0]))
        && rows
            .iter()
            .any(|row| row.width != rows[0].width && row.fields.len() != rows[0].fields.len());
    for row in rows.iter_mut().filter(|_| padded) {
        row.fields.retain(|field| !field.is_empty());
        row.width = row.fields.len();
    }
    padded
}
