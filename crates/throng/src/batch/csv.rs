//! Columns of a CSV file, by name.

use std::path::Path;

use throng_io::array::{CsvTable, TableFile};

use super::Array;
use crate::Result;

/// A CSV file of up to 2 GiB, packed with gzip or not, read into memory.
///
/// The encoding, delimiter, decimal mark and header are worked out from the file. A column that
/// holds text or gaps is an error only if it is asked for; a [`Table`](super::Table) reads those.
///
/// ```
/// use throng::batch::Csv;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("iris.csv");
///
/// std::fs::write(&path, "name,length,width,class\nsetosa,5.1,3.5,0\nvirginica,6.3,3.3,2\n")?;
/// let table = Csv::read(&path)?;
/// assert_eq!(table.without(&["name", "class"])?.to_vec::<f64>()?, [5.1, 3.5, 6.3, 3.3]);
/// assert_eq!(table.column("class")?.to_vec::<i64>()?, [0, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Csv(pub(super) CsvTable);

impl Csv {
    /// Reads the file at `path`. It is an error if its first row could be either a header or data.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(CsvTable::read(path, None)?))
    }

    /// Reads a file that is known to have a `header`, or to have none.
    pub fn read_with_header(path: impl AsRef<Path>, header: bool) -> Result<Self> {
        Ok(Self(CsvTable::read(path, Some(header))?))
    }

    /// The names of the columns. Without a header they are `0`, `1` and so on.
    pub fn names(&self) -> &[String] {
        self.0.names()
    }

    /// Which lines were left out, such as titles, and which column is pandas' index. Show them.
    pub fn notices(&self) -> &[String] {
        self.0.notices()
    }

    /// The column `name`, as `[rows]`.
    pub fn column(&self, name: &str) -> Result<Array> {
        self.columns(&[name])?.column(0)
    }

    /// The columns `names`, in that order, as `[rows, names]`.
    pub fn columns(&self, names: &[&str]) -> Result<Array> {
        Array::new(self.0.select(&self.find(names)?)?)
    }

    /// Every column but `names`, as `[rows, columns]`.
    pub fn without(&self, names: &[&str]) -> Result<Array> {
        let left_out = self.find(names)?;
        let kept: Vec<_> = (0..self.names().len()).filter(|at| !left_out.contains(at)).collect();
        Array::new(self.0.select(&kept)?)
    }

    fn find(&self, names: &[&str]) -> Result<Vec<usize>> {
        names.iter().map(|name| Ok(self.0.find(name)?)).collect()
    }
}
