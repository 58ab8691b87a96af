//! A file as text, whatever its encoding and line ends.

use std::io::Read;
use std::path::Path;

use crate::FileError;
use crate::array::storage;

/// The largest file that is parsed into memory.
const MAX_BYTES: u64 = 2 << 30;

/// The contents of `path`, with `\n` after each line.
pub(super) fn read(path: &Path) -> Result<String, FileError> {
    let (mut file, len) = storage::open(path)?;
    if len > MAX_BYTES {
        let cause = format!(
            "it has {len} bytes, over the limit of 2 GiB for CSV; save it as .npy, which is read \
             from disk as needed"
        );
        return Err(FileError::invalid(path, cause));
    }
    let mut bytes = Vec::with_capacity(len as usize);
    file.read_to_end(&mut bytes).map_err(|error| FileError::io(path, "read", &error))?;
    let mut text = decode(bytes).map_err(|cause| FileError::invalid(path, cause))?;
    // DOS ended a file with Ctrl-Z.
    text.truncate(text.trim_end_matches('\u{1a}').len());
    let marks = text.len() - text.trim_start_matches('\u{feff}').len();
    text.drain(..marks);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    Ok(text)
}

fn decode(bytes: Vec<u8>) -> Result<String, &'static str> {
    let wide = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        let text = String::from_utf16(&units).ok().filter(|_| odd.is_empty());
        text.ok_or("it is not text, or is UTF-16 that was cut short")
    };
    let text = match bytes[..] {
        [0x1f, 0x8b, ..] => return Err("it is compressed with gzip; unpack it first"),
        [b'P', b'K', 3, 4, ..] => {
            return Err("it is a workbook or a zip archive; export it as CSV");
        }
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => wide(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => wide(u16::from_be_bytes)?,
        // What is not UTF-8 is taken for Latin-1. Digits are the same in every such code page.
        _ => String::from_utf8(bytes)
            .unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect()),
    };
    if text.contains('\0') { Err("it is not text; save it as CSV in UTF-8") } else { Ok(text) }
}
