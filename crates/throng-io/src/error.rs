//! The error of every reader and writer.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A file could not be read or written. The message names the file, the place and the cause.
#[derive(Clone, Debug)]
pub struct FileError {
    path: PathBuf,
    line: Option<u64>,
    column: Option<String>,
    cause: String,
    kind: io::ErrorKind,
}

impl FileError {
    /// The contents of `path` are at fault.
    #[doc(hidden)]
    pub fn invalid(path: impl AsRef<Path>, cause: impl Into<String>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            line: None,
            column: None,
            cause: cause.into(),
            kind: io::ErrorKind::InvalidData,
        }
    }

    /// The system refused to `action` (such as "read") the file at `path`.
    #[doc(hidden)]
    pub fn io(path: impl AsRef<Path>, action: &str, error: &io::Error) -> Self {
        Self { kind: error.kind(), ..Self::invalid(path, format!("cannot {action} it: {error}")) }
    }

    /// Places the fault on a line, counted from 1.
    #[doc(hidden)]
    #[must_use]
    pub fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Places the fault in a column, by name or number.
    #[doc(hidden)]
    #[must_use]
    pub fn at_column(self, column: impl ToString) -> Self {
        Self { column: Some(column.to_string()), ..self }
    }

    /// The same fault, in the file at `path` of which a copy was read.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    /// Adds `advice` to the cause.
    pub(crate) fn advising(self, advice: &str) -> Self {
        Self { cause: format!("{}; {advice}", self.cause), ..self }
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line at fault, counted from 1, if there is one.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The system's reason, or `InvalidData` when the contents are at fault.
    pub fn kind(&self) -> io::ErrorKind {
        self.kind
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(column) = &self.column {
            write!(f, ", column {column}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for FileError {}
