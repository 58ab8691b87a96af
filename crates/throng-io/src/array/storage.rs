//! Where the bytes of an array lie: in memory, or in a mapped file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::FileError;

/// Bytes that stay the same for as long as they are held.
pub trait Storage: Send + Sync {
    /// The bytes.
    fn bytes(&self) -> &[u8];

    /// Fails if the bytes can no longer be read.
    fn check(&self) -> Result<(), FileError> {
        Ok(())
    }

    /// A hint that `_bytes` will be read soon.
    fn will_read(&self, _bytes: Range<usize>) {}
}

impl<T: bytemuck::NoUninit + Send + Sync> Storage for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

/// Opens a file that can be mapped.
fn open(path: &Path) -> Result<File, FileError> {
    let fail = |error| FileError::io(path, "read", &error);
    // Asked before opening, because opening a pipe waits for a writer.
    let metadata = path.metadata().map_err(fail)?;
    if metadata.is_dir() {
        return Err(fail(io::ErrorKind::IsADirectory.into()));
    }
    if !metadata.is_file() {
        return Err(FileError::invalid(path, "it is a pipe or a device; save it to a file first"));
    }
    if metadata.len() == 0 {
        return Err(FileError::invalid(path, "the file is empty"));
    }
    File::open(path).map_err(fail)
}

/// A file that the system pages in as it is read.
pub(super) struct Mapped {
    map: Mmap,
    file: File,
    path: PathBuf,
}

impl Mapped {
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        let file = open(path)?;
        #[allow(unsafe_code)]
        // SAFETY: the map is read-only and is only copied from, as bytes for which any value is
        // valid. No program can stop another from changing the file, so the public readers state
        // that it must stay as it is, and `check` catches one that was cut short between reads.
        let map = unsafe { Mmap::map(&file) };
        let map = map.map_err(|error| FileError::io(path, "map", &error))?;
        Ok(Self { map, file, path: path.to_owned() })
    }
}

impl Storage for Mapped {
    fn bytes(&self) -> &[u8] {
        &self.map
    }

    fn check(&self) -> Result<(), FileError> {
        let metadata = self.file.metadata();
        let now = metadata.map_err(|error| FileError::io(&self.path, "read", &error))?.len();
        let before = self.map.len() as u64;
        if now < before {
            let cause = format!("it was truncated from {before} to {now} bytes while in use");
            return Err(FileError::invalid(&self.path, cause));
        }
        Ok(())
    }

    #[cfg(unix)]
    fn will_read(&self, bytes: Range<usize>) {
        // Linux reads no more than the disk's read-ahead size for one call.
        const STEP: usize = 128 << 10;
        let end = bytes.end.min(self.map.len());
        for start in (bytes.start..end).step_by(STEP) {
            // Advice that is not taken costs only time.
            let _ = self.map.advise_range(memmap2::Advice::WillNeed, start, STEP.min(end - start));
        }
    }
}
