//! What CSV and Parquet have in common: named columns, and rules that make numbers of them.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use super::{Array, CsvTable, Scalar, Spares, no_such_name};
use crate::FileError;
use crate::table::number::truth;
use crate::text::quoted;

/// What errors advise for a gap, and for text.
pub(super) const FILL: &str = "`Table::with_fill` says how to fill gaps";
pub(super) const CLASSES: &str = "`Table::with_classes` turns text into class indices";

/// How the cells of a column become numbers.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// The index of each label, if the column holds classes.
    pub classes: Option<Arc<HashMap<String, i32>>>,
    /// What takes the place of a gap or a NaN.
    pub fill: Option<f64>,
}

impl Rule {
    /// The class of `label`, or else of its [plain spelling](plain_label).
    pub(super) fn class(&self, label: &str) -> Option<i32> {
        let classes = self.classes.as_ref()?;
        classes.get(label).or_else(|| classes.get(plain_label(label))).copied()
    }

    /// The type that holds the numbers of a column which is `stored` in that type, and the fill.
    pub(super) fn scalar(&self, stored: Scalar) -> Scalar {
        let fits = |range: std::ops::RangeInclusive<f64>| {
            self.fill.is_none_or(|fill| fill.fract() == 0.0 && range.contains(&fill))
        };
        let overflows = self.fill.is_some_and(|fill| fill.abs() > f32::MAX.into());
        match stored {
            Scalar::U8 if fits(0.0..=255.0) => stored,
            Scalar::U8 | Scalar::I32 if fits(i32::MIN.into()..=i32::MAX.into()) => Scalar::I32,
            Scalar::U8 | Scalar::I32 | Scalar::I64 if fits(-9e15..=9e15) => Scalar::I64,
            Scalar::F32 if !overflows => stored,
            _ => Scalar::F64,
        }
    }
}

/// The one spelling of a label that writers spell in several ways. pandas writes the integers of a
/// column with a gap as `10.0`, and each program has its own case for truth values.
pub fn plain_label(label: &str) -> &str {
    let label = label.trim();
    let whole = label.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok());
    whole.or(truth(label).map(|truth| ["false", "true"][truth])).unwrap_or(label)
}

/// Why `label` has no class.
pub(super) fn unknown_label(label: &str) -> String {
    format!("the label {} is not in the vocabulary; add it, or remove its rows", quoted(label))
}

/// The narrowest of u8, i32, i64, f32 and f64 for the numbers of two of these types.
pub fn common(a: Scalar, b: Scalar) -> Scalar {
    match (a, b) {
        _ if a == b => a,
        (Scalar::U8, other) | (other, Scalar::U8) => other,
        (Scalar::I32, Scalar::I64) | (Scalar::I64, Scalar::I32) => Scalar::I64,
        _ => Scalar::F64,
    }
}

/// A column that is to be read.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// Its place in the file.
    pub column: usize,
    /// How it becomes numbers.
    pub rule: Rule,
    /// How many of those each row has: more than one in a column of lists.
    pub width: usize,
}

/// Rows of unequal length.
#[derive(Clone, Debug)]
pub struct Lists {
    /// The entries of all rows, one row after another along the first axis.
    pub values: Array,
    /// Where each row starts, and then where the last ends.
    pub edges: Vec<u64>,
}

/// A file of named columns, whose rows are read a group at a time.
pub trait TableFile: Debug + Send + Sync {
    /// Where it is.
    fn path(&self) -> &Path;

    /// The names of its columns.
    fn names(&self) -> &[String];

    /// What a user should know about how it was read, one sentence each.
    fn notices(&self) -> &[String];

    /// The number of rows in each group.
    fn groups(&self) -> Vec<u64>;

    /// Words that stand for the contents of a file whose rows stay on disk, and else `None`.
    fn sample(&self) -> Option<&[u64]>;

    /// The type that a column is read as.
    fn scalar(&self, column: usize, rule: &Rule) -> Result<Scalar, FileError>;

    /// Whether a column holds text.
    fn is_text(&self, column: usize) -> bool;

    /// Whether a column holds lists.
    fn is_list(&self, _column: usize) -> bool {
        false
    }

    /// The length of the first list of such a column.
    fn first_length(&self, _column: usize) -> Result<usize, FileError> {
        Ok(1)
    }

    /// About how many entries its lists have in a group.
    fn entries(&self, _group: usize, _column: usize) -> u64 {
        0
    }

    /// Adds the labels of a column to `found`.
    fn labels(&self, column: usize, found: &mut BTreeSet<String>) -> Result<(), FileError>;

    /// The `wanted` columns of a group, side by side: `[rows, widths]`. They may lie in one of `spares`.
    fn rows(
        &self,
        group: usize,
        wanted: &[Wanted],
        scalar: Scalar,
        spares: &Spares,
    ) -> Result<Array, FileError>;

    /// One column of a group, which holds lists.
    fn lists(&self, _group: usize, wanted: &Wanted, _: Scalar) -> Result<Lists, FileError> {
        Err(self.fault(wanted.column, "it holds single values, not lists"))
    }

    /// The error of a column.
    fn fault(&self, column: usize, cause: &str) -> FileError {
        FileError::invalid(self.path(), cause).at_column(format_args!("`{}`", self.names()[column]))
    }

    /// Where the column `name` is.
    fn find(&self, name: &str) -> Result<usize, FileError> {
        find_column(self.path(), self.names(), name)
    }
}

/// Where `name` is among the `names` of the file at `path`. Case is ignored if none matches exactly.
pub fn find_column(path: &Path, names: &[String], name: &str) -> Result<usize, FileError> {
    let tests: [fn(&str, &str) -> bool; 2] = [|a, b| a == b, str::eq_ignore_ascii_case];
    for same in tests {
        let mut found = (0..names.len()).filter(|&at| same(&names[at], name));
        match (found.next(), found.next()) {
            (Some(at), None) => return Ok(at),
            (Some(_), Some(_)) => {
                let cause = format!("several columns are named `{name}`; rename all but one");
                return Err(FileError::invalid(path, cause));
            }
            (None, _) => {}
        }
    }
    Err(no_such_name(path, "column", name, names))
}

/// What to say of a column, if it has a name that pandas gives to an index without one.
pub fn index_notice(names: &[String], column: usize) -> Option<String> {
    let name = &names[column];
    let is_index =
        name.is_empty() || name.starts_with("Unnamed: 0") || name.starts_with("__index_level_");
    is_index.then(|| {
        format!(
            "the column {name:?} looks like pandas' index, not a feature; leave it out by that name"
        )
    })
}

/// Opens a Parquet file, or else reads a text table. An empty file gives `None`.
pub fn open_table(path: &Path) -> Result<Option<Arc<dyn TableFile>>, FileError> {
    let metadata = path.metadata().map_err(|error| FileError::io(path, "read", &error))?;
    if metadata.is_dir() {
        let cause = "it is a folder; name its files by a pattern, such as `folder/*.parquet`";
        return Err(FileError::invalid(path, cause));
    }
    // pandas writes a frame without columns as `""` and a line's end.
    let is_blank = |bytes: Vec<u8>| bytes.iter().all(|byte| b"\"\r\n".contains(byte));
    if metadata.is_file() && metadata.len() <= 4 && std::fs::read(path).is_ok_and(is_blank) {
        return Ok(None);
    }
    let mut magic = [0; 5];
    let peek = |mut file: std::fs::File| std::io::Read::read_exact(&mut file, &mut magic);
    // Whatever keeps this from reading is reported by the reader of text.
    let is_parquet = metadata.is_file()
        && std::fs::File::open(path).and_then(peek).is_ok()
        && magic.starts_with(b"PAR1")
        && !magic[4].is_ascii_graphic();
    match is_parquet {
        #[cfg(feature = "parquet")]
        true => Ok(Some(Arc::new(super::parquet::Parquet::open(path)?))),
        #[cfg(not(feature = "parquet"))]
        true => Err(FileError::invalid(path, "it is Parquet; turn on Throng's feature `parquet`")),
        false => Ok(Some(Arc::new(CsvTable::read(path, None)?))),
    }
}

/// The paths that match `pattern`, in alphabetical order. A path that exists stands for itself.
pub fn matching(pattern: &Path) -> Result<Vec<std::path::PathBuf>, FileError> {
    let text = pattern.to_str().filter(|text| text.contains(['*', '?', '[']) && !pattern.exists());
    let Some(text) = text else { return Ok(vec![pattern.to_owned()]) };
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(text, options)
        .map_err(|error| {
            FileError::invalid(pattern, format!("the pattern is malformed: {}", error.msg))
        })?
        .map(|path| path.map_err(|error| FileError::io(error.path(), "list", error.error())));
    match paths.collect::<Result<Vec<_>, _>>()? {
        paths if paths.is_empty() => {
            Err(FileError::invalid(pattern, "no file matches this pattern"))
        }
        paths => Ok(paths),
    }
}

/// A type that columns are read as.
pub(super) trait Number: bytemuck::Pod + PartialEq + Send + Sync {
    fn of_integer(value: i64) -> Self;
    fn of_float(value: f64) -> Self;
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            fn of_integer(value: i64) -> Self {
                value as Self
            }

            fn of_float(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
numbers!(u8 i32 i64 f32 f64);

/// Evaluates `$body` with `$N` standing for the [`Number`] of `$scalar`.
macro_rules! with_number {
    ($scalar:expr, $N:ident => $body:expr) => {
        with_number!($scalar, $N, $body, Scalar::U8 => u8, Scalar::I32 => i32, Scalar::I64 => i64,
            Scalar::F32 => f32, _ => f64)
    };
    ($scalar:expr, $N:ident, $body:expr, $($pattern:pat => $type:ty),*) => {
        match $scalar {
            $($pattern => {
                type $N = $type;
                $body
            })*
        }
    };
}
pub(super) use with_number;

/// `values` as an array of the file at `path`.
pub(super) fn array_of<N: Number>(
    values: Vec<N>,
    scalar: Scalar,
    shape: Vec<usize>,
    path: &Path,
) -> Array {
    let array = Array::new(Arc::new(values), 0, scalar, shape);
    array.expect("the values fill the shape").read_from(path)
}
