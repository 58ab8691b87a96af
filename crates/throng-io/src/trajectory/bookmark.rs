//! How far a trajectory had come when it was saved, as one line of text.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use flate2::Crc;

/// The newest format of the text. It adds [`Bookmark::columns`] to format 1.
const VERSION: u64 = 2;

/// The part of a file that holds its frames so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    /// The bytes of the text, or of the growing arrays of an archive.
    pub length: u64,
    /// The CRC-32 of the frames, which tells this run's file from any other.
    pub checksum: u32,
}

impl Extent {
    /// Fails unless a file was `found` to start with these frames.
    pub fn verify(self, found: Self) -> io::Result<()> {
        if self == found { Ok(()) } else { Err(foreign()) }
    }
}

/// Reads all of `input` into `checksum`, and gives the number of bytes.
pub(super) fn add_to_checksum(checksum: &mut Crc, input: impl Read) -> io::Result<u64> {
    // `Crc::combine` is of no use here: it counts bytes in 32 bits.
    let (mut input, mut length) = (BufReader::new(input), 0);
    while let bytes @ [_, ..] = input.fill_buf()? {
        let count = bytes.len();
        checksum.update(bytes);
        input.consume(count);
        length += count as u64;
    }
    Ok(length)
}

/// The error for a file that does not start with the frames of a bookmark.
pub(super) fn foreign() -> io::Error {
    io::Error::other(
        "it does not hold this run's frames up to the checkpoint, and those that it holds would be \
         lost; name the run's own trajectory, or a new file for the rest of the run",
    )
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bookmark {
    pub frames: u64,
    /// The checksum of what the next frame must share with the last.
    pub layout: u32,
    pub extent: Extent,
    /// The checksum of what it must share if its bodies may change.
    pub columns: Option<u32>,
}

impl Bookmark {
    pub fn parse(text: &str) -> Result<Self, String> {
        let numbers = text.strip_prefix("trajectory ").and_then(|numbers| {
            numbers.split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<u64>>>()
        });
        let unreadable = || "the bookmark is not one that `Trajectory::save` gave".to_owned();
        let sum = |number: u64| u32::try_from(number).map_err(|_| unreadable());
        let bookmark = |frames, layout, length, checksum, columns| {
            let extent = Extent { length, checksum: sum(checksum)? };
            Ok(Self { frames, layout: sum(layout)?, extent, columns })
        };
        match numbers.as_deref() {
            Some(&[1, frames @ 1..=u64::MAX, layout, length, checksum]) => {
                bookmark(frames, layout, length, checksum, None)
            }
            Some(&[2, frames @ 1..=u64::MAX, layout, length, checksum, columns]) => {
                bookmark(frames, layout, length, checksum, Some(sum(columns)?))
            }
            Some(&[version, ..]) if version > VERSION => Err(format!(
                "its bookmark has format {version}, but this Throng reads up to format {VERSION}; \
                 use a newer Throng"
            )),
            _ => Err(unreadable()),
        }
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frames, layout, extent: Extent { length, checksum }, columns } = self;
        let version = if columns.is_some() { VERSION } else { 1 };
        write!(f, "trajectory {version} {frames} {layout} {length} {checksum}")?;
        columns.iter().try_for_each(|columns| write!(f, " {columns}"))
    }
}
