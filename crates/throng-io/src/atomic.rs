//! Replacing a file all at once or not at all.

use std::fs::{self, File, TryLockError};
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
    /// The draft, which is a hidden file, and the file that it will replace.
    swap: Option<(TempPath, PathBuf)>,
    direct: bool,
}

impl AtomicFile {
    /// Starts a replacement for `path`, and fails now if it could not be written later.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        Self::open(path).map_err(|error| FileError::io(path, "write", &error))
    }

    /// Fails if `path` could not be written, and removes what killed writers of it left behind.
    pub fn check(path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        sweep(path, |_| ());
        // To open a named pipe and close it again would end its reader's input.
        #[cfg(unix)]
        if fs::metadata(path)
            .is_ok_and(|file| std::os::unix::fs::FileTypeExt::is_fifo(&file.file_type()))
        {
            return Ok(());
        }
        Self::create(path).map(drop)
    }

    /// Opens a file that is in place already, to go on writing at `position`.
    pub(crate) fn reopen(path: &Path, position: u64) -> io::Result<Self> {
        let mut file = File::options().write(true).open(path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another run is still writing to it"));
        }
        file.seek(SeekFrom::Start(position))?;
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(file), swap: None, direct: false })
    }

    fn open(path: &Path) -> io::Result<Self> {
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && path != Path::new("") => None,
            found => Some(found?),
        };
        let Some(target) = replaceable(path) else {
            let writer = BufWriter::new(open_directly(path)?);
            return Ok(Self { path: path.to_owned(), writer, swap: None, direct: true });
        };
        if existing.as_ref().is_some_and(|file| file.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let (file, temporary) = tempfile::Builder::new()
            .prefix(&draft_prefix(&target))
            .make_in(folder_of(&target), |name| File::create_new(name))?
            .into_parts();
        // The lock tells `sweep` that the draft is in use. Where there are no locks, nothing is swept.
        let _ = file.try_lock();
        if let Some(existing) = existing {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(existing.permissions());
        }
        let swap = Some((temporary, target));
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(file), swap, direct: false })
    }

    /// Puts the contents on disk and moves them into place.
    pub fn commit(mut self) -> Result<(), FileError> {
        self.publish().map_err(|error| FileError::io(&self.path, "write", &error))
    }

    /// Commits what there is so far. Whatever is written later goes straight to the file in place.
    pub(crate) fn publish(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        if !self.direct {
            self.writer.get_ref().sync_all()?;
        }
        let Some((temporary, target)) = self.swap.take() else { return Ok(()) };
        temporary.persist(&target)?;
        // This makes the new name outlast a power cut, on the systems that can sync a folder.
        let _ = File::open(folder_of(&target)).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// The file itself, past the buffer.
    pub(crate) fn unbuffered(&self) -> &File {
        self.writer.get_ref()
    }

    /// Whether this is a pipe or a device, where nothing that is written can be taken back.
    pub(crate) fn is_direct(&self) -> bool {
        self.direct
    }
}

/// The file that a draft of `path` would replace, or `None` if `path` must be written directly.
pub(crate) fn replaceable(path: &Path) -> Option<PathBuf> {
    destination(path).filter(|_| path.is_file() || !path.exists())
}

/// How the names of the drafts of `target` start. A checksum fits where a long name would not.
fn draft_prefix(target: &Path) -> String {
    let mut sum = flate2::Crc::new();
    sum.update(target.file_name().unwrap_or_default().as_encoded_bytes());
    format!(".throng-{:08x}-", sum.sum())
}

/// Removes the drafts of `path` whose writers were killed, after showing each to `last_look`.
pub(crate) fn sweep(path: &Path, last_look: impl Fn(&Path)) {
    let Some(target) = replaceable(path) else { return };
    let prefix = draft_prefix(&target);
    for entry in fs::read_dir(folder_of(&target)).into_iter().flatten().flatten() {
        let draft = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && File::options().write(true).open(&draft).is_ok_and(|file| file.try_lock().is_ok())
        {
            last_look(&draft);
            let _ = fs::remove_file(draft);
        }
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
