//! A CSV file that grows by a row of numbers at a time, and is continued as a trajectory is.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::bookmark::Bookmark;
use super::growing::GrowingText;
use crate::{AtomicFile, FileError, atomic};

/// Writes rows to a file that takes its place at the first [`save`](Self::save), or at
/// [`finish`](Self::finish).
#[derive(Debug)]
pub struct LogWriter {
    path: PathBuf,
    header: &'static str,
    text: GrowingText,
    rows: u64,
    /// Whether a row could not be written.
    broken: bool,
}

/// What a bookmark says of the columns.
fn layout(header: &str) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(header.as_bytes());
    sum.sum()
}

impl LogWriter {
    /// Starts a file with this `header`, and fails now if it cannot be written.
    pub fn create(path: &Path, header: &'static str) -> Result<Self, FileError> {
        AtomicFile::check(path)?;
        let text = GrowingText::new(AtomicFile::create(path)?, "");
        Ok(Self { path: path.to_owned(), header, text, rows: 0, broken: false })
    }

    /// Goes on from where [`save`](Self::save) gave `bookmark`. The file must start with the very
    /// rows that were saved. Any later ones are dropped when something is next written to it.
    pub fn resume(path: &Path, header: &'static str, bookmark: &str) -> Result<Self, FileError> {
        let refuse = |cause: &str| FileError::invalid(path, cause);
        let bookmark = Bookmark::parse(bookmark).map_err(|cause| refuse(&cause))?;
        AtomicFile::check(path)?;
        if atomic::replaceable(path).is_none() {
            return Err(refuse("a pipe or a device cannot be continued"));
        }
        let text = GrowingText::resume(path, "", bookmark.extent.length)
            .map_err(|error| FileError::io(path, "continue", &error))?;
        if (text.extent(), layout(header)) != (bookmark.extent, bookmark.layout) {
            return Err(refuse(
                "cannot continue it: it does not hold this run's rows up to the checkpoint, and those that it \
                 holds would be lost; name the run's own log, or a new file for the rest of the run",
            ));
        }
        Ok(Self { path: path.to_owned(), header, text, rows: bookmark.frames, broken: false })
    }

    /// Adds the row of a `step`, with an empty field for each of `numbers` that is not known.
    pub fn push(
        &mut self,
        step: u64,
        numbers: impl IntoIterator<Item = Option<f64>>,
    ) -> Result<(), FileError> {
        let header = if self.rows == 0 { format!("{}\n", self.header) } else { String::new() };
        let field =
            |number: Option<f64>| number.map_or(",".into(), |number| format!(",{number:?}"));
        let fields: String = numbers.into_iter().map(field).collect();
        self.rows += 1;
        // Each row goes out at once, for whoever watches the file or the terminal.
        self.attempt(|text| writeln!(text, "{header}{step}{fields}").and_then(|()| text.flush()))
    }

    /// Puts the rows so far in place, where they outlast a kill, and gives their bookmark.
    pub fn save(&mut self) -> Result<String, FileError> {
        self.attempt(GrowingText::save)?;
        let (layout, extent) = (layout(self.header), self.text.extent());
        Ok(Bookmark { frames: self.rows, layout, extent, columns: None }.to_string())
    }

    /// Completes the file and moves it into place. Dropping a writer that was never saved leaves no trace.
    pub fn finish(mut self) -> Result<(), FileError> {
        self.save().map(drop)
    }

    fn attempt(
        &mut self,
        write: impl FnOnce(&mut GrowingText) -> io::Result<()>,
    ) -> Result<(), FileError> {
        if self.broken || self.rows == 0 {
            let cause = if self.broken { "a row could not be written" } else { "it has no rows" };
            return Err(FileError::invalid(&self.path, format!("the log is not saved: {cause}")));
        }
        let written = write(&mut self.text);
        self.broken = written.is_err();
        written.map_err(|error| FileError::io(&self.path, "write", &error))
    }
}
