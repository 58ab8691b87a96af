//! Tables in CSV and its relatives, however they were saved.

mod column;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use self::column::{Column, Fault, Labels, Values, is_missing};
use super::table::{
    CLASSES, FILL, Number, Rule, TableFile, Wanted, array_of, index_notice, unknown_label,
    with_number,
};
use super::{Array, Scalar, Spares};
use crate::FileError;
use crate::table::number::{self, Mark};
use crate::table::{Rows, Rules, TextLayout, fields};
use crate::text::{self, Lines, Tally, quoted};

const RULES: Rules = Rules {
    marks: &['#'],
    known: |_| 0,
    is_row: |label, labelled| labelled || label.starts_with(|c: char| !c.is_whitespace()),
};

/// The largest file that is parsed into memory.
const MAX_BYTES: u64 = 2 << 30;

/// The columns of a CSV file. One that holds anything but numbers fails only when asked for.
pub struct CsvTable {
    path: PathBuf,
    /// Kept so that labels are collected only if some are asked for.
    text: String,
    header: Option<bool>,
    names: Vec<String>,
    columns: Vec<Column>,
    labels: Vec<OnceLock<Labels>>,
    rows: usize,
    notices: Vec<String>,
}

impl fmt::Debug for CsvTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows of {:?} from {}", self.rows, self.names, self.path.display())
    }
}

/// Hands `take` the index, the line and the cells of each row, and gives the number of rows
/// and the empty lines after them.
fn each_row(
    rows: &mut Rows,
    mut take: impl FnMut(usize, u64, &fields::Fields),
) -> Result<(usize, Tally), FileError> {
    let (mut count, mut empty) = (0, Vec::new());
    for row in rows {
        let (line, cells) = row?;
        // Empty rows are passed over at the end, where spreadsheets leave them.
        if fields::width(&cells) == 0 {
            empty.push(line);
            continue;
        }
        for line in empty.drain(..) {
            take(count, line, &vec!["".into(); cells.len()]);
            count += 1;
        }
        take(count, line, &cells);
        count += 1;
    }
    Ok((count, empty.into_iter().collect()))
}

impl CsvTable {
    /// Reads the file at `path`. Whether it has a `header` is worked out if that is `None`.
    pub fn read(path: impl AsRef<Path>, header: Option<bool>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let bytes = text::unpack(path, text::read_bytes(path, MAX_BYTES)?, MAX_BYTES)?;
        let text = text::decode(path, bytes)?;
        let layout = TextLayout::of(path, Lines::new(&text), &RULES, header)?;
        let names = names(path, &layout, header)?;

        let (mut rows, found) = (layout.rows.clone(), OnceCell::new());
        // A table of integers never needs its mark, which only the last row may prove.
        let mark = || *found.get_or_init(|| Mark::of(layout.rows.clone(), |_| true));
        let mut columns = vec![Column::default(); names.len()];
        let (count, empty) = each_row(&mut rows, |row, line, cells| {
            columns
                .iter_mut()
                .zip(cells)
                .for_each(|(column, cell)| column.push(row, line, cell, mark));
        })?;
        let notices = layout.title_notice().into_iter().chain(rows.notices());
        let notices = notices.chain(empty.notice("skipped as empty, at the end"));
        let notices =
            notices.chain((0..names.len()).filter_map(|at| index_notice(&names, at))).collect();
        let (path, labels) = (path.to_owned(), names.iter().map(|_| OnceLock::new()).collect());
        Ok(Self { path, text, header, names, columns, labels, rows: count, notices })
    }

    /// The columns at `places`, as `[rows, places]`: `i64` if all are integers, else `f64`.
    pub fn select(&self, places: &[usize]) -> Result<Array, FileError> {
        let plain = |&column: &usize| Wanted { column, rule: Rule::default(), width: 1 };
        let whole = places.iter().all(|&at| matches!(self.columns[at].values, Values::Integers(_)));
        self.rows(
            0,
            &places.iter().map(plain).collect::<Vec<_>>(),
            if whole { Scalar::I64 } else { Scalar::F64 },
            &Spares::default(),
        )
    }

    /// The labels of a column. The pass that finds them takes every other column of text too.
    fn labels_of(&self, column: usize) -> Result<&Labels, FileError> {
        if self.labels[column].get().is_none() {
            let is_due =
                |&at: &usize| at == column || self.is_text(at) && self.labels[at].get().is_none();
            let mut due: Vec<_> =
                (0..self.names.len()).filter(is_due).map(|at| (at, Labels::default())).collect();
            let mut layout =
                TextLayout::of(&self.path, Lines::new(&self.text), &RULES, self.header)?;
            each_row(&mut layout.rows, |_, line, cells| {
                due.iter_mut().for_each(|(at, labels)| labels.push(line, &cells[*at]));
            })?;
            due.into_iter().for_each(|(at, labels)| _ = self.labels[at].set(labels));
        }
        Ok(self.labels[column].get().expect("they were collected above"))
    }

    fn fault_at(&self, column: usize, (line, cause): &Fault) -> FileError {
        self.fault(column, cause).at_line(*line)
    }

    /// The number of each of a column's labels, by its code.
    fn classes<N: Number>(&self, labels: &Labels, wanted: &Wanted) -> Result<Vec<N>, FileError> {
        let mut known: Vec<_> = labels.known.iter().collect();
        known.sort_unstable_by_key(|(_, (code, _))| *code);
        let number = |(label, &(_, line)): (&String, &(u32, u64))| {
            let cause = match (wanted.rule.class(label), wanted.rule.fill) {
                (Some(class), _) => return Ok(N::of_integer(class.into())),
                _ if !is_missing(label) => unknown_label(label),
                (_, Some(fill)) => return Ok(N::of_float(fill)),
                _ if label.is_empty() => format!("the label is missing; {FILL}"),
                _ => format!(
                    "{} counts as missing, unless you add it to the vocabulary; {FILL}",
                    quoted(label)
                ),
            };
            Err(self.fault_at(wanted.column, &(line, cause)))
        };
        known.into_iter().map(number).collect()
    }

    fn rows_as<N: Number>(&self, wanted: &[Wanted]) -> Result<Vec<N>, FileError> {
        let (mut out, width) = (vec![N::zeroed(); self.rows * wanted.len()], wanted.len());
        for (index, wanted) in wanted.iter().enumerate() {
            let (cells, column) =
                (out.iter_mut().skip(index).step_by(width), &self.columns[wanted.column]);
            if wanted.rule.classes.is_some() {
                let labels = self.labels_of(wanted.column)?;
                let classes = self.classes::<N>(labels, wanted)?;
                cells.zip(&labels.codes).for_each(|(cell, &code)| *cell = classes[code as usize]);
                continue;
            }
            let filled = |value: f64| wanted.rule.fill.filter(|_| value.is_nan()).unwrap_or(value);
            match &column.values {
                Values::Integers(values) => {
                    cells.zip(values).for_each(|(cell, &value)| *cell = N::of_integer(value))
                }
                Values::Floats(values) => {
                    cells.zip(values).for_each(|(cell, &value)| *cell = N::of_float(filled(value)))
                }
                Values::Broken(_) => unreachable!("`scalar` refuses it"),
            }
            column
                .gaps
                .iter()
                .for_each(|row| out[row * width + index] = N::of_float(filled(f64::NAN)));
        }
        Ok(out)
    }
}

impl TableFile for CsvTable {
    fn path(&self) -> &Path {
        &self.path
    }

    /// The header's names, or `0`, `1` and so on if there is none.
    fn names(&self) -> &[String] {
        &self.names
    }

    fn notices(&self) -> &[String] {
        &self.notices
    }

    fn groups(&self) -> Vec<u64> {
        vec![self.rows as u64]
    }

    fn sample(&self) -> Option<&[u64]> {
        None
    }

    fn scalar(&self, at: usize, rule: &Rule) -> Result<Scalar, FileError> {
        let column = &self.columns[at];
        match (&column.values, column.first_gap.as_ref().filter(|_| rule.fill.is_none())) {
            _ if rule.classes.is_some() => Ok(rule.scalar(Scalar::I32)),
            (_, Some(fault)) | (Values::Broken(fault), _) => Err(self.fault_at(at, fault)),
            (Values::Integers(_), _) => Ok(rule.scalar(Scalar::I64)),
            (Values::Floats(_), _) => Ok(Scalar::F64),
        }
    }

    fn is_text(&self, column: usize) -> bool {
        matches!(&self.columns[column].values, Values::Broken((_, cause)) if cause.ends_with(CLASSES))
    }

    fn labels(&self, column: usize, found: &mut BTreeSet<String>) -> Result<(), FileError> {
        found.extend(
            self.labels_of(column)?.known.keys().filter(|label| !is_missing(label)).cloned(),
        );
        Ok(())
    }

    fn rows(
        &self,
        _: usize,
        wanted: &[Wanted],
        scalar: Scalar,
        _: &Spares,
    ) -> Result<Array, FileError> {
        wanted.iter().try_for_each(|wanted| self.scalar(wanted.column, &wanted.rule).map(drop))?;
        let shape = vec![self.rows, wanted.len()];
        with_number!(scalar, N => Ok(array_of(self.rows_as::<N>(wanted)?, scalar, shape, &self.path)))
    }
}

/// The names of the columns, unless the top of the table leaves a doubt.
fn names(path: &Path, layout: &TextLayout, header: Option<bool>) -> Result<Vec<String>, FileError> {
    let fail = |line, cause: &str| Err(FileError::invalid(path, cause).at_line(line));
    let (width, separator) = (layout.rows.numeric.len(), layout.rows.separator);
    for &(line, title) in &layout.titles {
        let cells = fields::split(title, separator);
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        let data = number::count(&cells) > 0 && cells.iter().all(|c| number::is_value_or_gap(c));
        if data
            || layout.header.is_none()
                && filled > 1
                && 2 * filled > width
                && separator != fields::BLANKS
        {
            return fail(
                line,
                &format!("the table has {width} columns, but this row has {filled}"),
            );
        }
    }
    if let Some((_, names)) = &layout.header {
        return Ok(names.clone());
    }
    // `numpy.savetxt` writes its header as a comment.
    let commented = layout.comments.last().map(|(_, text)| fields::split(text, separator));
    let commented =
        commented.map(|cells| fields::names(&cells[..fields::width(&cells)], separator));
    let commented = commented.filter(|names| names.len() == width && header != Some(false));
    let integers =
        |(_, cells): (u64, fields::Fields)| cells.iter().all(|c| c.parse::<i64>().is_ok());
    if (separator, width) == (',', 2)
        && !layout.rows.spaced
        && commented.is_none()
        && !layout.titles.is_empty()
        && layout.rows.clone().map_while(Result::ok).all(integers)
    {
        let cause = "this may be one column with decimal commas or two without names; use decimal \
                     points, or name both columns";
        return fail(layout.first_line, cause);
    } else if layout.doubt {
        let cause = "this row may be a header or data; say which with `read_with_header`";
        return fail(layout.first_line, cause);
    }
    Ok(commented.unwrap_or_else(|| (0..width).map(|column| column.to_string()).collect()))
}
