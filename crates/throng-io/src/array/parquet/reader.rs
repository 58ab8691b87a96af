//! One column of one row group, decoded some rows at a time.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::leaf::Leaf;
use crate::array::table::{FILL, Number, Rule, Wanted, unknown_label};

/// About how many numbers of a column are decoded at a time, which stay in the cache.
const STEP: usize = 1 << 12;

/// Why a row group cannot be read, with the column and the group's row if they are known.
pub(super) struct Fault {
    pub place: Option<(usize, usize)>,
    pub cause: String,
}

impl From<&str> for Fault {
    fn from(cause: &str) -> Self {
        Self { place: None, cause: cause.into() }
    }
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        error.to_string().as_str().into()
    }
}

/// A stored value.
enum Value<'a> {
    Truth(bool),
    Integer(i64),
    Single(f32),
    Double(f64),
    Text(&'a [u8]),
}

impl Value<'_> {
    /// Passes it to `take` as a label, which NaN is not.
    fn as_label<T>(
        &self,
        take: impl FnOnce(Option<&str>) -> Result<T, String>,
    ) -> Result<T, String> {
        match *self {
            Self::Truth(value) => take(Some(if value { "true" } else { "false" })),
            Self::Integer(value) => take(Some(&value.to_string())),
            Self::Single(value) => take((!value.is_nan()).then(|| value.to_string()).as_deref()),
            Self::Double(value) => take((!value.is_nan()).then(|| value.to_string()).as_deref()),
            Self::Text(bytes) => {
                take(Some(str::from_utf8(bytes).map_err(|_| "the label is not UTF-8")?))
            }
        }
    }
}

/// The definition and repetition levels of the rows last read, which place gaps and start lists.
#[derive(Default)]
struct Levels {
    defined: Vec<i16>,
    repeated: Vec<i16>,
}

impl Levels {
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
    ) -> Result<Vec<T::T>, Fault> {
        let mut values = Vec::with_capacity(rows);
        self.defined.clear();
        self.repeated.clear();
        let (read, ..) = reader.read_records(
            rows,
            Some(&mut self.defined),
            Some(&mut self.repeated),
            &mut values,
        )?;
        if read == rows {
            Ok(values)
        } else {
            Err("a column has fewer rows than the footer says".into())
        }
    }
}

pub(super) struct Reader {
    reader: ColumnReader,
    column: usize,
    leaf: Leaf,
    /// The definition level of a value, and for lists that of an entry, which may be a gap.
    value_level: i16,
    entry_level: Option<i16>,
    levels: Levels,
    /// The group's rows that were last read.
    rows: std::ops::Range<usize>,
}

/// Evaluates `$body` with `$typed` as the reader of whichever type `$reader` has.
macro_rules! typed {
    ($reader:expr, $typed:ident => $body:expr) => {
        typed!($reader, $typed, $body, BoolColumnReader Int32ColumnReader Int64ColumnReader Int96ColumnReader
            FloatColumnReader DoubleColumnReader ByteArrayColumnReader FixedLenByteArrayColumnReader)
    };
    ($reader:expr, $typed:ident, $body:expr, $($variant:ident)*) => {
        match $reader {
            $(ColumnReader::$variant($typed) => $body,)*
        }
    };
}

impl Reader {
    pub(super) fn new(
        file: Arc<File>,
        group: &RowGroupMetaData,
        column: usize,
        leaf: Leaf,
    ) -> Result<Self, Fault> {
        let chunk = group.column(column);
        let (pages, about) = (
            SerializedPageReader::new(file, chunk, group.num_rows() as usize, None)?,
            chunk.column_descr(),
        );
        Ok(Self {
            reader: get_column_reader(chunk.column_descr_ptr(), Box::new(pages)),
            column,
            leaf,
            value_level: about.max_def_level(),
            entry_level: (about.max_rep_level() > 0).then(|| about.repeated_ancestor_def_level()),
            levels: Levels::default(),
            rows: 0..0,
        })
    }

    pub(super) fn skipping(mut self, rows: usize) -> Result<Self, Fault> {
        typed!(&mut self.reader, reader => reader.skip_records(rows))?;
        Ok(Self { rows: rows..rows, ..self })
    }

    /// The fault of one of the rows last read.
    fn fault(&self, row: usize, cause: String) -> Fault {
        Fault { place: Some((self.column, self.rows.start + row)), cause }
    }

    /// The number of entries in the next list.
    pub(super) fn first_length(mut self) -> Result<usize, Fault> {
        typed!(&mut self.reader, reader => drop(self.levels.read(reader, 1)?));
        Ok(self.levels.defined.iter().filter(|&&level| Some(level) >= self.entry_level).count())
    }

    /// Adds the labels of the next `rows` to `found`.
    pub(super) fn labels(
        &mut self,
        rows: usize,
        found: &mut BTreeSet<String>,
    ) -> Result<(), Fault> {
        let mut add = |label: Option<&str>| {
            let new = label.filter(|label| !found.contains(*label));
            found.extend(new.map(str::to_owned));
            Ok(())
        };
        self.values(rows, &mut Vec::new(), |value| value.as_label(&mut add))
    }

    /// Puts the next `rows`, whose lists must be as long as is `wanted`, in place of `values`.
    pub(super) fn column<N: Number>(
        &mut self,
        rows: usize,
        Wanted { rule, width, .. }: &Wanted,
        values: &mut Vec<N>,
    ) -> Result<(), Fault> {
        let (step, mut lengths) = ((STEP / width).max(1), Vec::new());
        values.clear();
        values.reserve_exact(rows * width);
        for first in (0..rows).step_by(step) {
            lengths.clear();
            self.numbers(step.min(rows - first), rule, values, &mut lengths)?;
            if let Some(row) = lengths.iter().position(|length| length != width) {
                return Err(self.fault(row, format!(
                    "the list has {} entries, but the first has {width}; `Table::ragged` reads lists of unequal length",
                    lengths[row]
                )));
            }
        }
        if values.len() != rows * width {
            return Err("the file is damaged".into());
        }
        Ok(())
    }

    /// Appends the numbers of the next `rows` to `out`, and the length of each list to `lengths`.
    pub(super) fn numbers<N: Number>(
        &mut self,
        rows: usize,
        rule: &Rule,
        out: &mut Vec<N>,
        lengths: &mut Vec<usize>,
    ) -> Result<(), Fault> {
        let (first, fill) = (out.len(), rule.fill.map(N::of_float));
        let missing = || format!("the value is missing; {FILL}");
        let float = |value: f64| fill.filter(|_| value.is_nan()).unwrap_or(N::of_float(value));
        match (&rule.classes, &mut self.reader) {
            (Some(_), _) => self.values(rows, out, |value| {
                value.as_label(|label| match label.map(|label| (label, rule.class(label))) {
                    Some((_, Some(class))) => Ok(N::of_integer(class.into())),
                    Some((label, None)) => Err(unknown_label(label)),
                    None => fill.ok_or_else(missing),
                })
            })?,
            (None, reader) => match (reader, self.leaf) {
                // The commonest types cannot fail, and so convert in loops that vectorise.
                (ColumnReader::FloatColumnReader(reader), _) => {
                    append(&self.levels.read(reader, rows)?, fill, out);
                    self.advance(rows);
                }
                (ColumnReader::DoubleColumnReader(reader), _) => {
                    append(&self.levels.read(reader, rows)?, fill, out);
                    self.advance(rows);
                }
                (ColumnReader::Int64ColumnReader(reader), Leaf::Plain(_)) => {
                    out.extend(self.levels.read(reader, rows)?.iter().map(|&n| N::of_integer(n)));
                    self.advance(rows);
                }
                _ => self.values(rows, out, |value| match value {
                    Value::Truth(value) => Ok(N::of_integer(value.into())),
                    Value::Integer(value) => Ok(N::of_integer(value)),
                    Value::Single(value) => Ok(float(value.into())),
                    Value::Double(value) => Ok(float(value)),
                    Value::Text(_) => Err("the value is text".into()),
                })?,
            },
        }
        let (Levels { defined, repeated }, entry_level) =
            (&self.levels, self.entry_level.unwrap_or(0));
        let starts = repeated.iter().zip(defined).filter(|_| self.entry_level.is_some());
        for (&repeated, &defined) in starts {
            match lengths.last_mut().filter(|_| repeated > 0) {
                Some(length) => *length += 1,
                None => lengths.push(usize::from(defined >= entry_level)),
            }
        }
        if out.len() - first >= defined.len() {
            return Ok(());
        }
        let mut values = out.split_off(first).into_iter();
        // An empty list has the level below that of an entry, and one that is missing has less.
        for (at, &level) in
            defined.iter().enumerate().filter(|&(_, &level)| level != entry_level - 1)
        {
            let value = if level == self.value_level { values.next() } else { fill };
            let value = value.ok_or_else(|| self.fault(self.row_of(at), missing()))?;
            out.extend((level >= entry_level).then_some(value));
        }
        Ok(())
    }

    fn advance(&mut self, rows: usize) {
        self.rows = self.rows.end..self.rows.end + rows;
    }

    /// Which of the rows last read has the levels `at` this place.
    fn row_of(&self, at: usize) -> usize {
        match self.entry_level {
            Some(_) => self
                .levels
                .repeated
                .iter()
                .take(at + 1)
                .skip(1)
                .filter(|&&level| level == 0)
                .count(),
            None => at,
        }
    }

    /// Appends what `convert` makes of each value of the next `rows`. Gaps have none.
    fn values<T>(
        &mut self,
        rows: usize,
        out: &mut Vec<T>,
        mut convert: impl FnMut(Value<'_>) -> Result<T, String>,
    ) -> Result<(), Fault> {
        self.advance(rows);
        let (first, leaf, levels) = (out.len(), self.leaf, &mut self.levels);
        let integer = |value: i64| match leaf {
            Leaf::Decimal(scale) => Ok(Value::Double(value as f64 / 10_f64.powi(scale))),
            Leaf::Unsigned if value < 0 => Err(format!("{} does not fit an i64", value as u64)),
            _ => Ok(Value::Integer(value)),
        };
        let mut push =
            |value: Result<Value<'_>, String>| convert(value?).map(|value| out.push(value));
        let outcome = match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => levels
                .read(reader, rows)?
                .into_iter()
                .try_for_each(|value| push(Ok(Value::Truth(value)))),
            ColumnReader::Int32ColumnReader(reader) => {
                let widen = |value: i32| {
                    if leaf == Leaf::Unsigned { (value as u32).into() } else { value.into() }
                };
                levels
                    .read(reader, rows)?
                    .into_iter()
                    .try_for_each(|value| push(integer(widen(value))))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                levels.read(reader, rows)?.into_iter().try_for_each(|value| push(integer(value)))
            }
            ColumnReader::FloatColumnReader(reader) => levels
                .read(reader, rows)?
                .into_iter()
                .try_for_each(|value| push(Ok(Value::Single(value)))),
            ColumnReader::DoubleColumnReader(reader) => levels
                .read(reader, rows)?
                .into_iter()
                .try_for_each(|value| push(Ok(Value::Double(value)))),
            ColumnReader::ByteArrayColumnReader(reader) => levels
                .read(reader, rows)?
                .iter()
                .try_for_each(|value| push(Ok(of_bytes(value.data(), leaf)))),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => levels
                .read(reader, rows)?
                .iter()
                .try_for_each(|value| push(Ok(of_bytes(value.data(), leaf)))),
            ColumnReader::Int96ColumnReader(_) => Err("the value is a time".into()),
        };
        outcome.map_err(|cause| {
            let done = out.len() - first;
            let mut places = (self.levels.defined.iter().enumerate())
                .filter(|&(_, &level)| level == self.value_level);
            self.fault(self.row_of(places.nth(done).map_or(done, |(at, _)| at)), cause)
        })
    }
}

/// Appends `values` to `out`, with any `fill` in place of NaN.
fn append<N: Number>(values: &[impl Copy + Into<f64>], fill: Option<N>, out: &mut Vec<N>) {
    let values = values.iter().map(|&value| value.into());
    match fill {
        None => out.extend(values.map(N::of_float)),
        Some(fill) => {
            out.extend(values.map(|x: f64| if x.is_nan() { fill } else { N::of_float(x) }))
        }
    }
}

fn of_bytes(bytes: &[u8], leaf: Leaf) -> Value<'_> {
    match (leaf, bytes) {
        (Leaf::Half, &[low, high]) => Value::Single(half::f16::from_le_bytes([low, high]).into()),
        // Two's complement, with the highest byte first.
        (Leaf::Decimal(scale), [first, rest @ ..]) => {
            let whole = rest
                .iter()
                .fold(f64::from(*first as i8), |whole, &byte| whole * 256.0 + f64::from(byte));
            Value::Double(whole / 10_f64.powi(scale))
        }
        _ => Value::Text(bytes),
    }
}
