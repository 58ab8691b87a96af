//! Replacing a file all at once or not at all.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::FileError;

/// A buffered writer whose contents take the place of a file only at [`commit`](Self::commit).
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<NamedTempFile>,
}

impl AtomicFile {
    /// Starts a replacement for `path`, and fails now if it could not be written later.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        if path.is_dir() {
            return Err(FileError::io(path, "write", &io::ErrorKind::IsADirectory.into()));
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let temporary = tempfile::Builder::new()
            .prefix(".throng-")
            .make_in(folder.unwrap_or(Path::new(".")), |name| std::fs::File::create_new(name))
            .map_err(|error| FileError::io(path, "write", &error))?;
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(temporary) })
    }

    /// Puts the contents on disk and moves them into place.
    pub fn commit(self) -> Result<(), FileError> {
        let fail = |error: &io::Error| FileError::io(&self.path, "write", error);
        let file = self.writer.into_inner().map_err(|error| fail(error.error()))?;
        file.as_file().sync_all().map_err(|error| fail(&error))?;
        file.persist(&self.path).map_err(|error| fail(&error.error))?;
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.writer.seek(position)
    }
}
