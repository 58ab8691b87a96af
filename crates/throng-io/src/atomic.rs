//! Replacing a file all at once or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::FileError;

/// A buffered writer whose contents take the place of a file only at [`commit`](Self::commit).
///
/// An existing file keeps its permissions, and a symbolic link keeps pointing at it. What cannot
/// be replaced, such as a pipe or `/dev/stdout`, is written directly.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<File>,
    /// The temporary file and the file that it will replace.
    swap: Option<(TempPath, PathBuf)>,
}

impl AtomicFile {
    /// Starts a replacement for `path`, and fails now if it could not be written later.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        Self::open(path).map_err(|error| FileError::io(path, "write", &error))
    }

    fn open(path: &Path) -> io::Result<Self> {
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && path != Path::new("") => None,
            found => Some(found?),
        };
        let replaceable = existing.as_ref().is_none_or(fs::Metadata::is_file);
        let Some(target) = destination(path).filter(|_| replaceable) else {
            let writer = BufWriter::new(open_directly(path)?);
            return Ok(Self { path: path.to_owned(), writer, swap: None });
        };
        if existing.as_ref().is_some_and(|file| file.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".throng-")
            .make_in(folder_of(&target), |name| File::create_new(name))?
            .into_parts();
        if let Some(existing) = existing {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(existing.permissions());
        }
        let swap = Some((temporary, target));
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(file), swap })
    }

    /// Puts the contents on disk and moves them into place.
    pub fn commit(self) -> Result<(), FileError> {
        let fail = |error: &io::Error| FileError::io(&self.path, "write", error);
        let file = self.writer.into_inner().map_err(|error| fail(error.error()))?;
        let Some((temporary, target)) = self.swap else { return Ok(()) };
        file.sync_all().map_err(|error| fail(&error))?;
        drop(file);
        temporary.persist(&target).map_err(|error| fail(&error.error))?;
        // This makes the new name outlast a power cut, on the systems that can sync a folder.
        let _ = File::open(folder_of(&target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

/// Standard output is shared and not opened again, or the two would write over each other in a file.
fn open_directly(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    if ["/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path) {
        return std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(File::from);
    }
    File::options().append(true).open(path)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where `path` leads through symbolic links, unless that is an open file descriptor.
fn destination(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..64 {
        let folder = folder_of(&path).canonicalize().unwrap_or_default();
        if folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
        {
            return None;
        }
        let Ok(link) = fs::read_link(&path) else { break };
        path = folder_of(&path).join(link);
    }
    Some(path)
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
