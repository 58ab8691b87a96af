//! Working out from the top of a file how it is delimited, and where its header and data begin.

use csv::StringRecord;

use super::number::{Style, is_number};

/// How many rows are looked at.
const SAMPLE: usize = 200;
/// A comma comes late because it may be a decimal mark. A space stands for any run of blanks.
const DELIMITERS: [u8; 5] = *b"\t;|, ";

/// A line, counted from 1, and its cells.
type Row = (u64, StringRecord);
/// A line, and what is wrong with it.
type Fault = (u64, String);

/// The shape of a file.
pub(super) struct Layout {
    pub(super) delimiter: u8,
    pub(super) style: Style,
    pub(super) names: Vec<String>,
    /// The line from which on every row is data.
    pub(super) first_line: u64,
}

impl Layout {
    pub(super) fn of(text: &str, header: Option<bool>) -> Result<Self, Fault> {
        let (delimiter, rows) = delimit(text);
        let (comments, rows): (Vec<_>, Vec<_>) = rows.into_iter().partition(|r| is_comment(&r.1));
        let Some(usual) = usual_width(&rows) else {
            return Err((1, "the file is empty".into()));
        };
        // Titles and notes fill fewer cells than the table does. An index column has no name.
        let fills = |cells: &StringRecord| {
            let filled = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
            filled >= usual.min(2) && 2 * filled > usual || cells.len() >= usual && is_data(cells)
        };
        let indexed = |cells: &StringRecord| width(cells) == usual && cells[0].trim().is_empty();
        let top = rows.iter().position(|(_, cells)| fills(cells) || indexed(cells)).unwrap_or(0);
        let (line, first) = &rows[top];
        let body = &rows[top + 1..];
        if let Some((line, _)) = rows[..top].iter().find(|(_, cells)| is_data(cells)) {
            return Err((*line, format!("the table has {usual} columns, but this row has fewer")));
        }
        let pairs = |(_, cells): &Row| cells.iter().all(|c| c.parse::<i64>().is_ok());
        if (delimiter, usual) == (b',', 2) && top > 0 && is_data(first) && body.iter().all(pairs) {
            let cause = "this may be one column with decimal commas or two without names; use \
                         decimal points, or name both columns";
            return Err((*line, cause.into()));
        }

        let has_header = match header {
            Some(known) => known,
            None => is_header(first, body).ok_or_else(|| {
                let cause = "this row may be a header or data; say which with `read_with_header`";
                (*line, cause.to_owned())
            })?,
        };
        let count = body.iter().map(|(_, cells)| width(cells)).filter(|&w| w == usual).count();
        let columns = if has_header && count == 0 { width(first) } else { usual.max(width(first)) };
        // `numpy.savetxt` writes its header as a comment.
        let commented = comments.iter().rfind(|(at, _)| at < line).map(|(_, cells)| {
            let names = cells.iter().map(|name| name.trim_start_matches(['#', ' ']).trim());
            names.filter(|name| !name.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        });
        let names = match commented {
            _ if has_header => first.iter().take(columns).map(|name| name.trim().into()).collect(),
            Some(names) if names.len() == columns && header != Some(false) => names,
            _ => (0..columns).map(|column| column.to_string()).collect(),
        };
        let data = &rows[top + usize::from(has_header)..];
        let style = Style::of(data.iter().flat_map(|(_, cells)| cells));
        Ok(Self { delimiter, style, names, first_line: line + u64::from(has_header) })
    }
}

/// The first delimiter that splits most rows and leaves a number, and the rows that it gives.
fn delimit(text: &str) -> (u8, Vec<Row>) {
    let sample = |delimiter| {
        let (mut records, mut rows) = (Records::new(text, delimiter), Vec::new());
        while let Some((line, cells)) = records.next().filter(|_| rows.len() < SAMPLE) {
            // Excel's `sep=;` line only repeats what the rows show.
            if !(is_blank(cells) || line == 1 && cells[0].starts_with("sep=")) {
                rows.push((line, cells.clone()));
            }
        }
        (delimiter, rows)
    };
    let splits = |(_, rows): &(u8, Vec<Row>)| {
        let numeric: Vec<_> =
            rows.iter().filter(|(_, cells)| cells.iter().any(is_number)).collect();
        let split = numeric.iter().filter(|(_, cells)| cells.len() > 1).count();
        let all = rows.iter().filter(|(_, cells)| !is_comment(cells)).count();
        2 * split > numeric.len() && 4 * split >= all
    };
    DELIMITERS.into_iter().map(sample).find(splits).unwrap_or_else(|| sample(b','))
}

/// The most common width among the rows that hold a number, or among all if none does.
fn usual_width(rows: &[Row]) -> Option<usize> {
    let numeric = rows.iter().any(|(_, cells)| cells.iter().any(is_number));
    let counted = rows.iter().filter(|(_, cells)| !numeric || cells.iter().any(is_number));
    let mut widths: Vec<_> = counted.map(|(_, cells)| width(cells)).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map(|run| run[0])
}

/// Whether `first` names the columns of `body`, unless that cannot be told.
fn is_header(first: &StringRecord, body: &[Row]) -> Option<bool> {
    let numeric = |column: usize| {
        let numbers = body.iter().filter(|(_, cells)| cells.get(column).is_some_and(is_number));
        2 * numbers.count() >= body.len()
    };
    let above: Vec<_> = (0..width(first)).filter(|&at| numeric(at)).map(|at| &first[at]).collect();
    let numbers: Vec<_> = above.iter().filter(|cell| is_number(cell)).collect();
    let words = above.iter().filter(|cell| !is_number(cell) && !is_missing(cell)).count();
    // pandas names columns 0, 1, 2, which could also be a row of small integers.
    let counts = numbers.len() > 1 && (0..).zip(&numbers).all(|(n, c)| c.trim().parse() == Ok(n));
    let decimals = body.iter().flat_map(|(_, cells)| cells).any(|cell| cell.contains(['.', ',']));
    match (words, numbers.len()) {
        (0, 0) => Some(!first.iter().all(is_missing)),
        (_, 0) => Some(true),
        (_, all) if counts && all < above.len() => Some(true),
        (0, all) if counts && (decimals || all >= 8) => None,
        (0, _) => Some(false),
        _ if body.is_empty() => Some(false),
        _ => None,
    }
}

fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "null", "none", "?", "-"].iter().any(|w| w.eq_ignore_ascii_case(cell.trim()))
}

/// Whether a row has a number, and nothing else but gaps.
fn is_data(cells: &StringRecord) -> bool {
    cells.iter().any(is_number) && cells.iter().all(|cell| is_number(cell) || is_missing(cell))
}

/// The number of cells, less the empty ones at the end.
pub(super) fn width(cells: &StringRecord) -> usize {
    cells.len() - cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
}

pub(super) fn is_blank(cells: &StringRecord) -> bool {
    width(cells) == 0
}

/// Whether a row that is not blank is a remark. `#N/A` is a value, and so is `#12` beside numbers.
pub(super) fn is_comment(cells: &StringRecord) -> bool {
    let Some(rest) = cells[0].trim().strip_prefix('#') else { return false };
    let error_code = rest == "N/A" || rest.ends_with(['!', '?']) && !rest.contains(' ');
    rest.is_empty() || rest.starts_with(' ') || !(error_code || cells.iter().any(is_number))
}

/// Why a row cannot be the last of `text`, if it cannot.
pub(super) fn bad_ending(cells: &StringRecord, text: &str) -> Option<&'static str> {
    let label = cells[0].trim().trim_end_matches(':');
    if ["total", "totals", "grand total", "sum"].iter().any(|w| w.eq_ignore_ascii_case(label)) {
        return Some("the last row holds totals, not data; delete it");
    }
    // Such a cell has swallowed every row after it.
    let open = |cell: &str| cell.trim_end().contains('\n') && text.ends_with(cell);
    cells.iter().next_back().is_some_and(open).then_some("a quotation mark is never closed")
}

/// The rows of a text, each with its line.
pub(super) struct Records<'a> {
    text: &'a str,
    reader: csv::Reader<&'a [u8]>,
    /// The lines, if runs of blanks are what divides them.
    blanks: Option<(std::str::Lines<'a>, u64)>,
    cells: StringRecord,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter);
        let blanks = (delimiter == b' ').then(|| (text.lines(), 0));
        Self {
            text,
            reader: builder.from_reader(text.as_bytes()),
            blanks,
            cells: Default::default(),
        }
    }

    pub(super) fn next(&mut self) -> Option<(u64, &StringRecord)> {
        if let Some((lines, line)) = &mut self.blanks {
            self.cells.clear();
            self.cells.extend(lines.next()?.split_ascii_whitespace().map(|c| c.trim_matches('"')));
            *line += 1;
            return Some((*line, &self.cells));
        }
        // The reader's position is from before the empty lines that it skips.
        let position = self.reader.position();
        let rest = &self.text.as_bytes()[position.byte() as usize..];
        let line = position.line() + rest.iter().take_while(|&&byte| byte == b'\n').count() as u64;
        let more = self.reader.read_record(&mut self.cells);
        more.expect("flexible reading of valid text in memory cannot fail")
            .then_some((line, &self.cells))
    }
}
