//! A text file that grows by whole frames, so that it can be read whenever its writer is killed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use flate2::Crc;

use super::bookmark::{Extent, add_to_checksum};
use crate::AtomicFile;

/// Frames wait in memory until they have this many bytes.
const BATCH: usize = 64 << 10;
/// A frame with more bytes than this is written in pieces.
const LARGEST_PIECE: usize = 16 << 20;

#[derive(Debug)]
pub(super) struct GrowingText {
    file: AtomicFile,
    /// What follows the last frame. The next frames are written over it.
    footer: &'static str,
    waiting: Vec<u8>,
    /// The bytes in the file, and those of them that are whole frames, without the footer.
    written: u64,
    whole: u64,
    checksum: Crc,
    /// Whether the file still holds what was written after its bookmark.
    overlong: bool,
}

impl GrowingText {
    pub fn new(file: AtomicFile, footer: &'static str) -> Self {
        let (waiting, checksum) = (Vec::new(), Crc::new());
        Self { file, footer, waiting, written: 0, whole: 0, checksum, overlong: false }
    }

    /// Goes on after the first `length` bytes of `path`. The file is left alone until there is
    /// something to write, so the caller can check the [`extent`](Self::extent) first.
    pub fn resume(path: &Path, footer: &'static str, length: u64) -> io::Result<Self> {
        let mut checksum = Crc::new();
        let written = add_to_checksum(&mut checksum, File::open(path)?.take(length))?;
        let fresh = Self::new(AtomicFile::reopen(path, written)?, footer);
        Ok(Self { written, whole: written, checksum, overlong: true, ..fresh })
    }

    /// The part that has been written out, which after [`save`](Self::save) is all of it.
    pub fn extent(&self) -> Extent {
        Extent { length: self.written, checksum: self.checksum.sum() }
    }

    /// Marks the end of a frame.
    pub fn end_frame(&mut self) -> io::Result<()> {
        if self.waiting.len() >= BATCH || self.written != self.whole {
            self.flush()?;
        }
        Ok(())
    }

    /// Puts the frames so far on disk, under the file's own name.
    pub fn save(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file.publish()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        if self.file.is_direct() {
            self.file.write_all(self.footer.as_bytes())?;
        }
        self.file.publish()
    }

    /// Ends the file after its last whole frame.
    fn cut(&self) -> io::Result<()> {
        let mut file = self.file.unbuffered();
        file.set_len(self.whole)?;
        file.seek(SeekFrom::Start(self.whole))?;
        file.write_all(self.footer.as_bytes())?;
        file.seek(SeekFrom::Start(self.whole)).map(drop)
    }

    fn write_waiting(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.overlong) {
            self.cut()?;
        }
        let (length, mut file) = (self.waiting.len() as u64, self.file.unbuffered());
        let footer = if self.file.is_direct() { "" } else { self.footer };
        self.checksum.update(&self.waiting);
        // One write, so that a kill does not come between the frames and the footer.
        self.waiting.extend(footer.as_bytes());
        if let Err(error) = file.write_all(&self.waiting) {
            let _ = self.cut();
            return Err(error);
        }
        self.waiting.clear();
        self.written += length;
        if !footer.is_empty() {
            file.seek(SeekFrom::Start(self.written))?;
        }
        Ok(())
    }
}

impl Write for GrowingText {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.waiting.len() >= LARGEST_PIECE {
            self.write_waiting()?;
        }
        self.waiting.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    /// Only for the end of a frame.
    fn flush(&mut self) -> io::Result<()> {
        self.write_waiting()?;
        self.whole = self.written;
        Ok(())
    }
}
