//! Turns the bytes of a text file, however it was saved, into a string and its lines.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::FileError;

/// Reads a whole file, which may be a pipe, unless it has more than `limit` bytes.
pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, FileError> {
    let fail = |error| FileError::io(path, "read", &error);
    let too_big = || {
        let cause = format!("the file is larger than the limit of {} MiB", limit >> 20);
        FileError::invalid(path, cause)
    };
    let file = File::open(path).map_err(fail)?;
    if file.metadata().map_err(fail)?.len() > limit {
        return Err(too_big());
    }
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).map_err(fail)?;
    if bytes.len() as u64 > limit { Err(too_big()) } else { Ok(bytes) }
}

/// Decodes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or else Windows-1252.
pub(crate) fn decode(path: &Path, bytes: Vec<u8>) -> Result<String, FileError> {
    let text = match bytes[..] {
        [0x1f, 0x8b, ..] => Err("the file is compressed; unpack it with gunzip first"),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("the file is a workbook or an archive; save the table as CSV")
        }
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(&bytes, u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => utf32(&bytes, u32::from_be_bytes),
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => Ok(String::from_utf8(bytes).unwrap_or_else(|error| windows_1252(error.as_bytes()))),
    };
    let mut text = text.map_err(|cause| FileError::invalid(path, cause))?;
    if let Some(at) = text.find('\0') {
        let error = FileError::invalid(path, "a zero byte: the file is damaged or is not text");
        return Err(error.at_line(Lines::new(&text[..=at]).count() as u64));
    }
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    // DOS programs end a file with Ctrl-Z.
    text.truncate(text.trim_end_matches('\u{1a}').len());
    Ok(text)
}

const BROKEN: &str = "the file starts like UTF-16 or UTF-32 text, but is cut short or is not text";

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, &'static str> {
    let (units, []) = bytes.as_chunks() else { return Err(BROKEN) };
    char::decode_utf16(units.iter().copied().map(unit)).map(|c| c.or(Err(BROKEN))).collect()
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, &'static str> {
    let (units, []) = bytes.as_chunks() else { return Err(BROKEN) };
    units.iter().map(|&bytes| char::from_u32(unit(bytes)).ok_or(BROKEN)).collect()
}

fn windows_1252(bytes: &[u8]) -> String {
    let high: Vec<char> =
        "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ".chars().collect();
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let letter = |&byte: &u8| match byte {
        0x80..0xa0 => high[usize::from(byte - 0x80)],
        _ => char::from(byte),
    };
    bytes.iter().map(letter).collect()
}

/// The lines of a text, ended by LF, CRLF or CR, each with its number counted from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lines<'a> {
    /// The text that is still to come.
    pub rest: &'a str,
    /// The number of the next line.
    pub number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, number: 1 }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = (u64, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let end = self.rest.bytes().position(|byte| matches!(byte, b'\n' | b'\r'));
        let (line, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        // CR CR LF is what Python's `csv` module leaves on Windows.
        let ending = ["\r\r\n", "\r\n", "\n", "\r"].iter().find_map(|end| rest.strip_prefix(end));
        self.rest = ending.unwrap_or(rest);
        self.number += 1;
        Some((self.number - 1, line))
    }
}

/// Quotes a user's text for a message, shortened and with control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    let mut shown = String::from("`");
    for c in text.chars().take(40) {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown + if text.chars().nth(40).is_some() { "…`" } else { "`" }
}
