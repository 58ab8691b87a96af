//! Arrays of numbers on the host: NumPy's formats, safetensors, CSV and Parquet.

mod convert;
mod csv;
mod gather;
mod npy;
mod npz;
#[cfg(feature = "parquet")]
mod parquet;
mod safetensors;
mod spares;
mod storage;
mod table;
mod words;

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use convert::{Misfit, Scalar};
pub use csv::CsvTable;
pub use gather::gather_among;
pub use npy::read_npy;
pub use npz::Npz;
pub use safetensors::read_safetensors;
pub use spares::{Buffer, Spares};
pub use storage::Storage;
pub use table::{
    Lists, Rule, TableFile, Wanted, common, find_column, index_notice, matching, open_table,
    plain_label,
};
pub use words::Words;

use crate::FileError;

/// A strided view of stored numbers. Every element lies within the storage. Clones share it.
#[derive(Clone)]
pub struct Array {
    storage: Arc<dyn Storage>,
    path: Option<PathBuf>,
    scalar: Scalar,
    /// Whether the byte order is not this machine's.
    swapped: bool,
    shape: Vec<usize>,
    /// In bytes, as is `start`.
    strides: Vec<usize>,
    start: usize,
}

impl Array {
    /// Row-major numbers in this machine's byte order, from byte `start` of `storage`.
    ///
    /// The error says how the shape exceeds the storage.
    pub fn new(
        storage: Arc<dyn Storage>,
        start: usize,
        scalar: Scalar,
        shape: Vec<usize>,
    ) -> Result<Self, String> {
        check_size(scalar, &shape, storage.bytes().len().saturating_sub(start) as u64)?;
        let mut strides = vec![scalar.size(); shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1);
        }
        Ok(Self { storage, path: None, scalar, swapped: false, shape, strides, start })
    }

    /// The stored type.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The file that the array came from, if any.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The part within `range` along `axis`, if there is such a part.
    pub fn narrow(&self, axis: usize, range: Range<usize>) -> Option<Self> {
        if range.start > range.end || range.end > *self.shape.get(axis)? {
            return None;
        }
        let mut part = self.clone();
        part.start += range.start * self.strides[axis];
        part.shape[axis] = range.len();
        Some(part)
    }

    /// Entry `index` of `axis`, without that axis, if there is such an entry.
    pub fn index(&self, axis: usize, index: usize) -> Option<Self> {
        let mut part = self.narrow(axis, index..index.checked_add(1)?)?;
        part.shape.remove(axis);
        part.strides.remove(axis);
        Some(part)
    }

    /// Fails if the file has shrunk since it was opened, so that reading it would fault.
    pub fn check(&self) -> Result<(), FileError> {
        self.storage.check()
    }

    /// Tells the storage that `rows` of `axis` will be read soon.
    pub fn will_read(&self, axis: usize, rows: Range<usize>) {
        // Along any but the slowest axis, the rows are spread over the whole file.
        if self.strides.get(axis).is_some_and(|stride| self.strides.iter().all(|s| s <= stride)) {
            let [start, end] = [rows.start, rows.end]
                .map(|row| self.start + row.min(self.shape[axis]) * self.strides[axis]);
            self.storage.will_read(start..end);
        }
    }

    /// Every element, in row-major order and this machine's byte order.
    pub fn to_words(&self) -> Words {
        let mut whole = self.clone();
        whole.shape.insert(0, 1);
        whole.strides.insert(0, 0);
        whole.gather(0, &[0])
    }

    /// Every element as an `f64`, in row-major order.
    pub fn to_f64(&self) -> Vec<f64> {
        self.scalar.to_f64(self.to_words().bytes())
    }

    fn read_from(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}{:?}", self.scalar, self.shape)?;
        self.path().map_or(Ok(()), |path| write!(f, " from {}", path.display()))
    }
}

/// The bytes that `shape` takes, unless that is more than `held`.
fn check_size(scalar: Scalar, shape: &[usize], held: u64) -> Result<usize, String> {
    // Empty axes count as 1 here, so that no stride can overflow either.
    let span = shape.iter().try_fold(scalar.size(), |bytes, &len| bytes.checked_mul(len.max(1)));
    let Some(span) = span.filter(|&span| isize::try_from(span).is_ok()) else {
        return Err(format!("the shape {shape:?} claims more bytes than any file can hold"));
    };
    match if shape.contains(&0) { 0 } else { span } {
        needed if needed as u64 > held => Err(format!(
            "the data is truncated: the shape {shape:?} of {scalar:?} claims {needed} bytes, but \
             only {held} are there"
        )),
        needed => Ok(needed),
    }
}

/// The error for a name that is not among the `names` in a file.
fn no_such_name(path: &Path, what: &str, name: &str, names: &[String]) -> FileError {
    const SHOWN: usize = 12;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    let list = match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown.join(", "),
        all => format!("{} and {} more", shown.join(", "), all - SHOWN),
    };
    FileError::invalid(path, format!("there is no {what} `{name}`; it has {list}"))
}
