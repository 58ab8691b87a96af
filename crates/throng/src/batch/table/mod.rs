//! Named columns of CSV and Parquet files, with text labels and gaps.

mod selection;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use throng_io::array::{
    Rule, TableFile, find_column, index_notice, matching, open_table, plain_label,
};

use self::selection::Selection;
use super::{Csv, Ragged, Shards};
use crate::{Error, FileError, Result};

/// One or many CSV or Parquet files, as one table. Clones share the files.
///
/// CSV is read into memory, as [`Csv`] does. Parquet needs the feature `parquet`, and stays on disk.
/// Columns are matched between files by name. Text and gaps are errors, until
/// [`with_classes`](Self::with_classes) and [`with_fill`](Self::with_fill) say what they stand for.
///
/// ```
/// use throng::batch::Table;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("iris.csv");
///
/// std::fs::write(&path, "length,width,species\n6.5,NA,virginica\n5.0,3.5,setosa\n")?;
/// let table = Table::open(&path)?;
/// let (species, usual) = (table.vocabulary("species")?, table.mean("width")?);
/// let table = table.with_classes("species", &species)?.with_fill("width", usual)?;
/// assert_eq!(table.without(&["species"])?.to_vec::<f64>()?, [6.5, 3.5, 5.0, 3.5]);
/// assert_eq!(table.column("species")?.to_vec::<i64>()?, [1, 0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    /// There is at least one. Those without rows are `None`, unless all are.
    files: Vec<Option<Arc<dyn TableFile>>>,
    names: Vec<String>,
    /// That of each name.
    rules: Vec<Rule>,
    notices: Vec<String>,
}

impl From<Csv> for Table {
    fn from(csv: Csv) -> Self {
        Self::of(vec![Some(Arc::new(csv.0))], Vec::new())
    }
}

impl Table {
    /// Opens a file, or every file that matches a pattern as in [`Shards::open`].
    pub fn open(pattern: impl AsRef<Path>) -> Result<Self> {
        Self::from_files(matching(pattern.as_ref())?)
    }

    /// Opens these files, in this order. One without rows is passed over, with a notice.
    pub fn from_files(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        let (mut files, mut notices, mut fallback) = (Vec::new(), Vec::new(), None);
        for path in paths {
            let (path, mut file) = (path.as_ref(), open_table(path.as_ref())?);
            let empty = file.take_if(|file| file.groups().iter().all(|&rows| rows == 0));
            if file.is_none() {
                notices.push(format!("{} has no rows", path.display()));
                let cause = || FileError::invalid(path, "the file is empty");
                fallback = fallback.filter(Result::is_ok).or(Some(empty.ok_or_else(cause)));
            }
            files.push(file);
        }
        if files.iter().all(Option::is_none) {
            let none = || Error::Invalid("there are no files to open; give at least one".into());
            let file = fallback.ok_or_else(none)??;
            files[0] = Some(file);
        }
        Ok(Self::of(files, notices))
    }

    fn of(files: Vec<Option<Arc<dyn TableFile>>>, mut notices: Vec<String>) -> Self {
        // Case counts only among names that one file tells apart by it, such as `t` and `T`.
        let mut cased = BTreeSet::new();
        for file in files.iter().flatten() {
            let mut seen = BTreeSet::new();
            let folded = file.names().iter().map(|name| name.to_ascii_lowercase());
            cased.extend(folded.filter(|name| !seen.insert(name.clone())));
        }
        let key = |name: &String| match name.to_ascii_lowercase() {
            folded if cased.contains(&folded) => name.clone(),
            folded => folded,
        };
        let (mut names, mut known) = (Vec::new(), BTreeSet::new());
        for file in files.iter().flatten() {
            names.extend(file.names().iter().filter(|name| !known.contains(&key(name))).cloned());
            known.extend(file.names().iter().map(key));
            notices.extend(
                file.notices().iter().map(|notice| format!("{}: {notice}", file.path().display())),
            );
        }
        Self { files, rules: vec![Rule::default(); names.len()], names, notices }
    }

    /// The names of the columns, in the order of the first file that has each.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Which files and lines were left out, and which column is pandas' index. Show them.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Whether the column `name` holds text in any file, and so needs [classes](Self::with_classes).
    pub fn is_text(&self, name: &str) -> Result<bool> {
        let at = self.find(name)?;
        self.files
            .iter()
            .flatten()
            .try_fold(false, |found, file| Ok(found || file.is_text(self.place_in(&**file, at)?)))
    }

    /// The different labels in the column `name`: in numerical order if all are numbers, and else
    /// in that of their characters' codes. Gaps are left out. Spellings of one value, such as
    /// `10` and `10.0` or `True` and `true`, are one label.
    pub fn vocabulary(&self, name: &str) -> Result<Vec<String>> {
        let (at, mut found) = (self.find(name)?, BTreeSet::new());
        for file in self.files.iter().flatten() {
            file.labels(self.place_in(&**file, at)?, &mut found)?;
        }
        let mut labels = Vec::from_iter(found);
        labels.sort_by(|a, b| (plain_label(a), a.len()).cmp(&(plain_label(b), b.len())));
        labels.dedup_by(|a, b| plain_label(a) == plain_label(b));
        labels.sort();
        let value = |label: &String| label.parse::<f64>().ok();
        if labels.iter().all(|label| value(label).is_some()) {
            labels.sort_by(|a, b| value(a).unwrap_or(0.0).total_cmp(&value(b).unwrap_or(0.0)));
        }
        Ok(labels)
    }

    /// The mean of the values that the column `name` has, leaving out gaps and NaN.
    pub fn mean(&self, name: &str) -> Result<f64> {
        let (at, mut open) = (self.find(name)?, self.clone());
        open.rules[at].fill = Some(f64::NAN);
        let none =
            || Error::Invalid(format!("the column `{name}` has no value to take the mean of"));
        Selection::new(&open, vec![at]).mean()?.ok_or_else(none)
    }

    /// Reads each label in the column `name` as its index in `vocabulary`. Any other label is an
    /// error that names it. Give a validation table the vocabulary of the training table.
    pub fn with_classes(mut self, name: &str, vocabulary: &[impl AsRef<str>]) -> Result<Self> {
        let (at, mut classes) = (self.find(name)?, HashMap::new());
        for (class, label) in (0..).zip(vocabulary.iter().map(AsRef::as_ref)) {
            if classes.insert(label.to_owned(), class).is_some() {
                return Err(Error::Invalid(format!(
                    "the vocabulary of `{name}` has {label:?} twice; list it once"
                )));
            }
        }
        for (class, label) in (0..).zip(vocabulary) {
            classes.entry(plain_label(label.as_ref()).to_owned()).or_insert(class);
        }
        self.rules[at].classes = Some(classes.into());
        Ok(self)
    }

    /// Reads each gap and each NaN in the column `name` as `value`, which for classes is an index.
    /// A list that is missing as a whole becomes an empty one.
    pub fn with_fill(mut self, name: &str, value: f64) -> Result<Self> {
        let at = self.find(name)?;
        self.rules[at].fill = Some(value);
        Ok(self)
    }

    /// The column `name`, as `[rows]`; or as `[rows, length]` if it holds lists of one length.
    pub fn column(&self, name: &str) -> Result<Shards> {
        Selection::new(self, vec![self.find(name)?]).shards(true)
    }

    /// The columns `names`, side by side in that order, as `[rows, numbers]`.
    pub fn columns(&self, names: &[impl AsRef<str>]) -> Result<Shards> {
        let places = names.iter().map(|name| self.find(name.as_ref())).collect::<Result<_>>()?;
        Selection::new(self, places).shards(false)
    }

    /// Every column but `names`, in the order of [`names`](Self::names). It is an error if
    /// pandas' unnamed index would be among them.
    pub fn without(&self, names: &[&str]) -> Result<Shards> {
        let left_out = names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>()?;
        let kept: Vec<_> = (0..self.names.len()).filter(|at| !left_out.contains(at)).collect();
        let index = |&at: &usize| Some((&self.names[at], index_notice(&self.names, at)?));
        if let Some((name, notice)) = kept.iter().find_map(index) {
            let file = self.files.iter().flatten().find(|file| file.names().contains(name));
            return Err(
                FileError::invalid(file.map_or(self.path(), |file| file.path()), notice).into()
            );
        }
        Selection::new(self, kept).shards(false)
    }

    /// The column `name` of Parquet files, which holds lists of any lengths.
    pub fn ragged(&self, name: &str) -> Result<Ragged> {
        Selection::new(self, vec![self.find(name)?]).ragged()
    }

    fn path(&self) -> &Path {
        self.files.iter().flatten().next().expect("a table has a file").path()
    }

    /// Where `file` has the column that is `at` this place among the names.
    fn place_in(&self, file: &dyn TableFile, at: usize) -> Result<usize> {
        let (name, place) = (&self.names[at], file.find(&self.names[at])?);
        let found = &file.names()[place];
        if found != name && self.names.contains(found) {
            let cause = format!("it has no column `{name}`, and `{found}` is another column");
            return Err(FileError::invalid(file.path(), cause).into());
        }
        Ok(place)
    }

    fn find(&self, name: &str) -> Result<usize> {
        Ok(find_column(self.path(), &self.names, name)?)
    }
}
