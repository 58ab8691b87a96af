//! Splits rows into fields.
//!
//! The `csv` crate cannot split on runs of blanks, and takes an unclosed quote to hold the rest of
//! the file, which would lose bodies without a word.

use std::borrow::Cow;

use super::MAX_COLUMNS;
use crate::text::Lines;

/// The separator that stands for any run of white space.
pub(super) const BLANKS: char = ' ';

/// Every separator, in order of preference.
pub(super) const SEPARATORS: [char; 5] = [';', '\t', '|', ',', BLANKS];

pub(super) type Fields<'a> = Vec<Cow<'a, str>>;

/// The fields of one line, or none if it is malformed.
pub(super) fn split(line: &str, separator: char) -> Fields<'_> {
    take_row(&mut Lines::new(line), separator).unwrap_or_default()
}

/// The text of a comment line. A spreadsheet's `#N/A` or `####` is a broken value, not a comment.
pub(super) fn comment(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let broken = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV"];
    let text = line.trim_start_matches(['#', '%', '!', '`']);
    let overflow = line.starts_with("###") && text.starts_with([',', ';']);
    let is_value = overflow || broken.iter().any(|value| line.starts_with(value));
    (text.len() < line.len() && !is_value).then_some(text)
}

/// Takes one row, which spans several lines if a quoted field does. Unquoted fields are trimmed.
/// An error comes with the number of the field at fault.
pub(super) fn take_row<'a>(
    lines: &mut Lines<'a>,
    separator: char,
) -> Result<Fields<'a>, (usize, String)> {
    let blanks = separator == BLANKS;
    let ends_line = |c: char| c == '\n' || c == '\r';
    let ends_field = |c: char| c == separator || ends_line(c) || (blanks && c.is_whitespace());
    let padding = |c: char| c.is_whitespace() && !ends_line(c) && (blanks || c != separator);
    let mut fields = Vec::new();
    let mut rest = lines.rest;
    loop {
        rest = rest.trim_start_matches(padding);
        if blanks && rest.chars().next().is_none_or(|c| c == '#' || ends_line(c)) {
            break;
        }
        let fail = |cause: &str| (fields.len() + 1, cause.to_owned());
        if fields.len() == MAX_COLUMNS {
            return Err(fail(&format!("there are more columns than the limit of {MAX_COLUMNS}")));
        }
        if let Some(inside) = rest.strip_prefix('"') {
            let end = closing_quote(inside).ok_or_else(|| fail("a quote is never closed"))?;
            rest = &inside[end + 1..];
            if !blanks {
                rest = rest.trim_start_matches(padding);
            }
            if !rest.chars().next().is_none_or(ends_field) {
                return Err(fail("text follows a closing quote; write a quote inside as \"\""));
            }
            lines.number += Lines::new(&inside[..=end]).count() as u64 - 1;
            fields.push(inside[..end].replace("\"\"", "\"").into());
        } else {
            let (field, after) = rest.split_at(rest.find(ends_field).unwrap_or(rest.len()));
            fields.push(field.trim_end().into());
            rest = after;
        }
        if !blanks {
            let Some(after) = rest.strip_prefix(separator) else { break };
            rest = after;
        }
    }
    lines.rest = rest;
    lines.next();
    Ok(fields)
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        at += text[at..].find('"')?;
        if !text[at + 1..].starts_with('"') {
            return Some(at);
        }
        at += 2;
    }
}
