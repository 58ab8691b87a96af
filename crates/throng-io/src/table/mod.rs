//! The reader of text tables, behind both bodies and batches: it yields the rows of any dialect.

pub mod fields;
mod header;
mod layout;
pub mod number;

use std::path::Path;
use std::rc::Rc;

pub use layout::TextLayout;

use self::fields::{BLANKS, Fields};
use self::number::is_value;
use crate::FileError;
use crate::text::{Lines, Tally};

/// What a caller knows about its tables, and the text alone cannot tell.
pub struct Rules {
    /// The characters that start a comment.
    pub marks: &'static [char],
    /// How many of a row's fields are known names of columns, or 0 if it is surely no header.
    pub known: fn(&Fields) -> usize,
    /// Whether a line that starts like a comment, but fits the table, is a row. It is given the
    /// text after the mark in the first field, and whether the first column holds labels.
    pub is_row: fn(&str, bool) -> bool,
}

/// The rows of a table, each with its line. Every row has a field for each column.
#[derive(Clone)]
pub struct Rows<'a> {
    path: &'a Path,
    rules: &'a Rules,
    lines: Lines<'a>,
    pub separator: char,
    /// For each column, whether most of its first rows hold numbers.
    pub numeric: Rc<[bool]>,
    /// The most fields that a row may fill, which a separator at the end of the header raises.
    room: usize,
    /// Whether runs of tabs only align the columns.
    padded: bool,
    /// Whether each row starts with a name that the header does not count, as R writes.
    row_names: bool,
    /// Whether every row starts with a comment's mark.
    all_marked: bool,
    /// Whether the rows are spaced like prose, with a blank after the separator.
    pub spaced: bool,
    /// The line of the latest row, if it is labelled as a total.
    total: Option<u64>,
    commented_out: Tally,
    /// The blank lines of a table of one column, which is how some programs write its gaps.
    blank: Tally,
}

impl<'a> Rows<'a> {
    /// What was left out of the rows so far.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let names = self.row_names.then(|| "the first column is taken as row names".to_owned());
        let blank = self.blank.notice("skipped as blank; write `NA` for a missing value");
        names.into_iter().chain(self.commented_out.notice("skipped as a comment")).chain(blank)
    }

    /// Whether the `line`, which starts like a comment, is one. Those that look like rows are counted.
    fn passes_over(&mut self, number: u64, line: &str, comment: &str) -> bool {
        let fields = fields::split(line, self.separator);
        let label = fields.first().and_then(|first| first.get(1..)).unwrap_or_default();
        let width = self.numeric.len();
        let mut rest = fields.iter().zip(self.numeric.iter()).skip(1);
        let fits = (width..=self.room)
            .contains(&fields::width(&fields).max(fields.len().min(width)))
            && fields.iter().skip(1).any(|field| is_value(field))
            && rest.all(|(field, &numeric)| !numeric || number::is_value_or_gap(field));
        let prose = match self.separator {
            BLANKS => label.is_empty(),
            separator => !self.spaced && line.contains(&format!("{separator} ")),
        };
        if fits && !prose && (self.all_marked || (self.rules.is_row)(label, !self.numeric[0])) {
            return false;
        }
        let cells = fields::split(comment, self.separator);
        let is_whole = cells.len() == width && !prose && self.separator != BLANKS;
        if fits || number::count(&cells) >= if is_whole { 1 } else { width.min(2) } {
            self.commented_out.add(number);
        }
        true
    }

    fn take(&mut self) -> Result<Option<(u64, Fields<'a>)>, FileError> {
        let (path, width) = (self.path, self.numeric.len());
        loop {
            let mut after = self.lines;
            let Some((line, text)) = after.next() else {
                let cause = "the last row looks like totals, not data; remove or rename it";
                let refusal = |line| Err(FileError::invalid(path, cause).at_line(line));
                return self.total.take().map_or(Ok(None), refusal);
            };
            let comment = fields::comment(text, self.rules.marks);
            if text.trim().is_empty() && !text.contains('\t')
                || comment.is_some_and(|comment| self.passes_over(line, text, comment))
            {
                if width == 1 && comment.is_none() {
                    self.blank.add(line);
                }
                self.lines = after;
                continue;
            }
            let fail = |(column, cause): (usize, String)| {
                FileError::invalid(path, cause).at_line(line).at_column(column)
            };
            let mut fields = fields::take_row(&mut self.lines, self.separator).map_err(fail)?;
            if self.padded {
                fields.retain(|field| !field.is_empty());
            }
            // Separators alone are a row of gaps only if there are as many as in any other row.
            if fields::width(&fields) == 0
                && (fields.len() != width || text.trim() == "" && width == 1)
            {
                continue;
            }
            if self.row_names && !fields.is_empty() {
                fields.remove(0);
            }
            let remark =
                self.separator == BLANKS && fields.get(width).is_some_and(|f| f.starts_with('#'));
            let found = fields::width(&fields).max(fields.len().min(width));
            if !remark && !(width..=self.room).contains(&found) {
                let hint = match self.separator {
                    ',' if found > width => "; decimal commas and names with commas need quotes",
                    BLANKS if found > width => "; names with spaces need quotes",
                    _ => "",
                };
                let cause =
                    format!("the table has {width} columns, but this row has {found}{hint}");
                return Err(fail((found.min(width) + 1, cause)));
            }
            fields.truncate(width);
            if fields::width(&fields) > 0 {
                let label = fields[0].trim().trim_end_matches(':');
                let words = ["total", "totals", "grand total", "sum"];
                self.total =
                    words.iter().any(|word| word.eq_ignore_ascii_case(label)).then_some(line);
            }
            return Ok(Some((line, fields)));
        }
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<(u64, Fields<'a>), FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        // A fault ends the table, since an unclosed quote leaves no next row to go on from.
        self.take().inspect_err(|_| (self.lines.rest, self.total) = ("", None)).transpose()
    }
}
