//! Turns the bytes of a text file, however it was saved, into a string and its lines.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::bufread::MultiGzDecoder;

use crate::{FileError, foreign};

/// The first bytes of a gzip file.
pub(crate) const GZIP: &[u8] = &[0x1f, 0x8b];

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

/// Unpacks `bytes` that are in gzip's format, unless that gives more than `limit` bytes.
pub(crate) fn unpack(path: &Path, bytes: Vec<u8>, limit: u64) -> Result<Vec<u8>, FileError> {
    if !bytes.starts_with(GZIP) {
        return Ok(bytes);
    }
    // No real table shrinks a hundredfold, so a file made to fill the memory is refused early.
    let limit = limit.min((100 * bytes.len() as u64).max(64 << 20));
    let mut plain = Vec::new();
    let cause = match MultiGzDecoder::new(&bytes[..]).take(limit + 1).read_to_end(&mut plain) {
        Ok(length) if length as u64 <= limit => return Ok(plain),
        Ok(_) => format!(
            "it unpacks to more than the limit of {} MiB for a gzip file of its size; unpack it first",
            limit >> 20
        ),
        Err(error) => format!("the gzip file is damaged or cut short ({error})"),
    };
    Err(FileError::invalid(path, cause))
}

/// Decodes UTF-8, UTF-16, UTF-32 or Windows-1252.
pub(crate) fn decode(path: &Path, bytes: Vec<u8>) -> Result<String, FileError> {
    if let Some(cause) = foreign::binary(&bytes) {
        return Err(FileError::invalid(path, cause));
    }
    let by = |encoding: &'static Encoding| {
        let (text, _, malformed) =
            encoding.decode(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes));
        (!malformed).then(|| text.into_owned())
    };
    let utf32 = |unit: fn([u8; 4]) -> u32| {
        let (units, []) = bytes.as_chunks() else { return None };
        units.iter().map(|&bytes| char::from_u32(unit(bytes))).collect()
    };
    // `encoding_rs` follows a byte-order mark. The arms are for what it cannot tell, and release
    // 0.1 reads.
    let text = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => utf32(u32::from_be_bytes),
        [_, 0, ..] => by(UTF_16LE),
        [0, _, ..] => by(UTF_16BE),
        _ => by(UTF_8).or_else(|| by(WINDOWS_1252)),
    };
    let mut text =
        text.ok_or_else(|| FileError::invalid(path, "the file is cut short or is not text"))?;
    if let Some(at) = text.find('\0') {
        let error = FileError::invalid(path, "a zero byte: the file is damaged or is not text");
        return Err(error.at_line(Lines::new(&text[..=at]).count() as u64));
    }
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    // DOS programs end a file with Ctrl-Z.
    text.truncate(text.trim_end_matches('\u{1a}').len());
    Ok(text)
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

    /// The next line that is not blank, trimmed.
    pub fn next_filled(&mut self) -> Option<(u64, &'a str)> {
        self.map(|(number, line)| (number, line.trim())).find(|(_, line)| !line.is_empty())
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

/// Counts the lines that a reader leaves out for one reason.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    first: u64,
    count: u64,
}

impl Tally {
    pub fn add(&mut self, line: u64) {
        self.first = if self.count == 0 { line } else { self.first };
        self.count += 1;
    }

    /// Says that the lines, if there are any, are `treated` in some way.
    pub fn notice(self, treated: &str) -> Option<String> {
        match self {
            Self { count: 0, .. } => None,
            Self { first, count: 1 } => Some(format!("line {first} is {treated}")),
            Self { first, count } => {
                Some(format!("{count} lines, from line {first} on, are {treated}"))
            }
        }
    }
}

impl FromIterator<u64> for Tally {
    fn from_iter<I: IntoIterator<Item = u64>>(lines: I) -> Self {
        let mut tally = Self::default();
        lines.into_iter().for_each(|line| tally.add(line));
        tally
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
