//! Works out from the top of a table what separates its fields, and where its header and rows are.

use std::borrow::Cow;
use std::path::Path;

use super::fields::{self, BLANKS, Fields, MAX_FIELDS, SEPARATORS};
use super::number::{count, is_value, is_value_or_gap};
use super::{Rows, Rules, header};
use crate::FileError;
use crate::text::{Lines, Tally};

/// How many rows are looked at, and after how many bytes ten are enough.
const SAMPLE: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;
/// How many comments above the table are kept: one for each of many columns.
const COMMENTS: usize = 4096;

/// The shape of a table.
pub struct TextLayout<'a> {
    /// The line of the header, and a name for each column.
    pub header: Option<(u64, Vec<String>)>,
    /// Whether the first row, which is taken as data, might be a header.
    pub doubt: bool,
    /// The line of the header, or else of the first row.
    pub first_line: u64,
    /// The comments above that line, without their marks.
    pub comments: Vec<(u64, &'a str)>,
    /// The other lines above it that are not blank.
    pub titles: Vec<(u64, &'a str)>,
    pub rows: Rows<'a>,
}

/// One of the first rows.
pub(super) struct Row<'a> {
    /// The text from this row on.
    pub start: Lines<'a>,
    end: Lines<'a>,
    pub fields: Fields<'a>,
    pub values: usize,
    /// The fields up to the last filled one, less a remark.
    pub width: usize,
}

/// The first rows that `separator` gives. With `all_marked`, a comment that holds values is a row.
fn sample<'a>(
    mut lines: Lines<'a>,
    separator: char,
    rules: &Rules,
    all_marked: bool,
) -> Vec<Row<'a>> {
    let (mut rows, length) = (Vec::new(), lines.rest.len());
    while rows.len() < if length - lines.rest.len() < SAMPLE_BYTES { SAMPLE } else { 10 } {
        let (start, mut end) = (lines, lines);
        let Some((_, text)) = lines.next() else { break };
        let marked = fields::comment(text, rules.marks).is_some();
        if marked && !all_marked {
            continue;
        }
        let fields = fields::take_row(&mut end, separator).inspect(|_| lines = end);
        let fields = fields.unwrap_or_else(|_| vec![text.into()]);
        let remark = fields.iter().skip(1).position(|field| field.starts_with('#'));
        let width =
            remark.filter(|_| separator == BLANKS).map_or(fields::width(&fields), |at| at + 1);
        let values = count(&fields[..width]);
        if width > 0 && (!marked || values > 0) {
            rows.push(Row { start, end: lines, fields, values, width });
        }
    }
    rows
}

/// The row that has the most known names, among those above the first numbers after one such.
fn named(rows: &[Row], rules: &Rules) -> Option<usize> {
    let known = |at: &usize| (rules.known)(&rows[*at].fields);
    let is_data = |at: &usize| rows[*at].values >= 2 && 2 * rows[*at].values >= rows[*at].width;
    let first = (0..rows.len()).find(|at| !is_data(at) && known(at) > 0)?;
    (first..rows.len()).take_while(|at| !is_data(at)).max_by_key(known)
}

/// The best separator and its rows: one that splits the rows of numbers, under known names if any.
fn separate<'a>(lines: Lines<'a>, rules: &Rules, all_marked: bool) -> (char, Vec<Row<'a>>) {
    let split =
        |rows: &[Row]| rows.iter().filter(|row| row.values > 0 && row.fields.len() > 1).count();
    let samples =
        SEPARATORS.map(|separator| (separator, sample(lines, separator, rules, all_marked)));
    let most = samples.iter().map(|(_, rows)| split(rows)).max().unwrap_or(0);
    // Between blanks, the commas of `1,5 2,5` are decimal marks.
    let is_whole =
        |field: &&Cow<str>| is_value(field) && !field.starts_with(',') && !field.ends_with(',');
    let blank_rows =
        samples.iter().filter(|(separator, _)| *separator == BLANKS).flat_map(|(_, rows)| rows);
    let decimals = blank_rows.filter(|row| {
        let whole = || row.fields.iter().filter(is_whole);
        whole().count() == row.width.max(2)
            || whole().filter(|field| field.contains(',')).count() > 1
    });
    let decimals = decimals.count();
    let merit = |(separator, rows): &(char, Vec<Row>)| {
        let header = named(rows, rules);
        // A count and a time, each alone on a line, may outnumber the rows of a short table.
        let wide = rows
            .iter()
            .position(|row| row.values > 3)
            .filter(|&at| split(&rows[at..]) == rows.len() - at);
        let rows = &rows[header.or(wide).unwrap_or(0)..];
        let numeric = rows.iter().filter(|row| row.values > 0).count();
        let splits = 2 * split(rows) > numeric
            && (*separator != ',' || header.is_some() || decimals < split(rows))
            && (header.is_some() || 4 * split(rows) >= most);
        (splits, header.is_some(), !splits && *separator == ',')
    };
    samples.into_iter().rev().max_by_key(merit).expect("there are separators")
}

/// The width of the rows that hold the most values between them.
fn usual_width(rows: &[Row]) -> usize {
    let mut rows: Vec<_> = rows.iter().map(|row| (row.width, row.values)).collect();
    rows.sort_unstable();
    let weight = |run: &&[(usize, usize)]| (run.iter().map(|row| row.1).sum::<usize>(), run.len());
    rows.chunk_by(|a, b| a.0 == b.0).max_by_key(weight).map_or(0, |run| run[0].0)
}

/// Where the header or the first row is. Titles and notes do not fill the table's width.
fn top(rows: &[Row], separator: char) -> usize {
    let usual = usual_width(rows);
    let room = rows.iter().filter(|row| row.width == usual).map(|row| row.fields.len()).max();
    let starts = |at: &usize| {
        let Row { fields, values, width, .. } = &rows[*at];
        let filled = fields.iter().filter(|field| !field.trim().is_empty()).count();
        let data = *values > 0 && fields.iter().all(|field| is_value_or_gap(field));
        // An index column has no name.
        let fills =
            filled >= usual.min(2) && 2 * filled > usual || *width == usual && fields[0].is_empty();
        let names = fields::names(&fields[..*width], separator).len();
        fields.len() >= usual && (data || fills && (Some(names) <= room || separator != BLANKS))
            || header::lacks_row_names(&rows[*at..], separator)
    };
    (0..rows.len()).find(starts).unwrap_or(0)
}

/// How many of `rows` are titles because a comment with known names comes between them and the data.
fn above_commented_header(lines: Lines, rows: &[Row], separator: char, rules: &Rules) -> usize {
    let Some(data) = rows.iter().find(|row| row.values > 1 && 2 * row.values > row.width) else {
        return 0;
    };
    let is_header = |text| (rules.known)(&fields::split(text, separator)) > 0;
    let mut above = lines.take_while(|(line, _)| *line < data.start.number).take(COMMENTS);
    let header = above.find(|(_, text)| fields::comment(text, rules.marks).is_some_and(is_header));
    header.map_or(0, |(line, _)| rows.iter().take_while(|row| row.start.number < line).count())
}

impl<'a> TextLayout<'a> {
    /// Finds the table in `lines`. Whether it `has_header` is worked out if that is `None`.
    pub fn of(
        path: &'a Path,
        mut lines: Lines<'a>,
        rules: &'a Rules,
        has_header: Option<bool>,
    ) -> Result<Self, FileError> {
        // Excel's `sep=;` line only repeats what the rows show.
        if lines.rest.starts_with("sep=") {
            lines.next();
        }
        let (mut separator, mut rows) = separate(lines, rules, false);
        let all_marked = rows.len() < 2 && rows.iter().all(|row| row.values == 0);
        if all_marked {
            (separator, rows) = separate(lines, rules, true);
        }
        if rows.is_empty() {
            return Err(FileError::invalid(path, "the file is empty, or holds no table"));
        }
        let widest = |row: &&Row| row.fields.len() == 1 && row.fields[0].len() > MAX_FIELDS;
        if let Some(Row { start, .. }) = rows.iter().find(widest) {
            let too_wide =
                SEPARATORS.iter().find_map(|&s| fields::take_row(&mut { *start }, s).err());
            too_wide.map_or(Ok(()), |(_, cause)| {
                Err(FileError::invalid(path, cause).at_line(start.number))
            })?;
        }
        let known = named(&rows, rules);
        let barred = header::barred(&rows, separator);
        let at = barred.as_ref().map(|(at, ..)| *at).or(known).unwrap_or_else(|| {
            let titles = above_commented_header(lines, &rows, separator, rules);
            titles + top(&rows[titles..], separator)
        });
        let padded = separator == '\t' && header::squeeze(&mut rows[at..]);
        let row_names = barred.is_none() && header::lacks_row_names(&rows[at..], separator);
        let verdict = match known.is_some() || barred.is_some() || row_names {
            true => has_header.or(Some(true)),
            false => has_header.or_else(|| header::is_header(&rows[at], &rows[at + 1..])),
        };
        let (first, is_header) = (&rows[at], verdict == Some(true));
        let last = barred.as_ref().map_or(at, |(_, last, _)| *last);
        let body = &rows[if is_header { last + 1 } else { at }..];
        let mut names =
            barred.map_or_else(|| fields::names(&first.fields, separator), |(.., names)| names);
        if separator == BLANKS && body.first().is_some_and(|row| row.width == first.width) {
            names = first.fields[..first.width].iter().map(|name| name.trim().to_owned()).collect();
        }
        let room = if is_header { names.len() } else { first.width };
        let filled = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
        let width = match is_header {
            true => usual_width(body).clamp(filled, room.max(filled)),
            false => usual_width(body).max(first.width),
        };
        names.resize(width, String::new());

        let first_line = first.start.number;
        let above = lines.take_while(|(line, _)| *line < first_line);
        let comments =
            above.filter_map(|(line, text)| Some((line, fields::comment(text, rules.marks)?)));
        let titles = rows[..at].iter().filter_map(|row| { row.start }.next());
        let numeric = |column: usize| {
            let cells =
                body.iter().filter_map(|row| row.fields.get(column + usize::from(row_names)));
            2 * cells.filter(|cell| is_value(cell)).count() >= body.len()
        };
        let spaced = |row: &Row| {
            { row.start }.next().is_some_and(|(_, text)| text.contains(&format!("{separator} ")))
        };
        Ok(Self {
            header: is_header.then_some((first_line, names)),
            doubt: verdict.is_none(),
            first_line,
            comments: comments.take(COMMENTS).collect(),
            titles: titles
                .filter(|(_, text)| fields::comment(text, rules.marks).is_none())
                .collect(),
            rows: Rows {
                path,
                rules,
                // Without a header, the comments just above the first row may be rows too.
                lines: if is_header {
                    rows[last].end
                } else {
                    rows[..at].last().map_or(lines, |row| row.end)
                },
                separator,
                numeric: (0..width).map(numeric).collect(),
                room: room.max(width),
                padded,
                row_names,
                all_marked,
                spaced: body.iter().any(spaced),
                total: None,
                commented_out: Tally::default(),
                blank: Tally::default(),
            },
        })
    }

    /// Counts the titles, if there are any.
    pub fn title_notice(&self) -> Option<String> {
        self.titles.iter().map(|(line, _)| *line).collect::<Tally>().notice("skipped as a title")
    }
}
