//! Splits rows into fields.
//!
//! The `csv` crate cannot split on runs of blanks, and takes an unclosed quote to hold the rest of
//! the file, which would lose bodies without a word.

use std::borrow::Cow;

use crate::text::Lines;

/// The most fields in a row.
pub const MAX_FIELDS: usize = 1 << 20;

/// The separator that stands for any run of white space.
pub const BLANKS: char = ' ';

/// Every separator, in order of preference. A comma comes late because it may be a decimal mark.
pub const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', BLANKS];

pub type Fields<'a> = Vec<Cow<'a, str>>;

/// The fields of one line, or none if it is malformed.
pub fn split(line: &str, separator: char) -> Fields<'_> {
    take_row(&mut Lines::new(line), separator).unwrap_or_default()
}

/// The number of fields, less the empty ones at the end.
pub fn width(fields: &[Cow<str>]) -> usize {
    fields.iter().rposition(|field| !field.trim().is_empty()).map_or(0, |last| last + 1)
}

/// The text of a comment line. A spreadsheet's `#N/A` or `####` is a broken value, not a comment.
pub fn comment<'a>(line: &'a str, marks: &[char]) -> Option<&'a str> {
    let line = line.trim_start();
    // Markdown's fences come along when a table is copied from a page.
    let text = line.strip_prefix(marks).or(line.strip_prefix("```"))?.trim_start_matches(marks);
    let word = text.split(SEPARATORS).next().unwrap_or_default();
    let shouts = word.len() > 3 && word.ends_with(['!', '?']) && !word.contains(char::is_lowercase);
    let overflow = line.starts_with("###") && text.starts_with([',', ';']);
    (!(overflow || shouts || word == "N/A" || word == "NV")).then_some(text)
}

/// The names in a line. Between blanks, a unit in brackets belongs to the name before it.
pub fn names(fields: &[Cow<str>], separator: char) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let open = |name: &str| name.matches(['(', '[']).count() > name.matches([')', ']']).count();
    for field in fields {
        match names.last_mut().filter(|name| separator == BLANKS && name.len() < 100) {
            Some(name) if field.starts_with(['(', '[']) || open(name) => {
                *name += &format!(" {field}")
            }
            _ => names.push(field.trim().to_owned()),
        }
    }
    names
}

/// Takes one row, which spans several lines if a quoted field does. Unquoted fields are trimmed.
/// An error comes with the number of the field at fault.
pub fn take_row<'a>(lines: &mut Lines<'a>, separator: char) -> Result<Fields<'a>, (usize, String)> {
    let blanks = separator == BLANKS;
    let ends_line = |c: char| c == '\n' || c == '\r';
    let ends_field = |c: char| c == separator || ends_line(c) || (blanks && c.is_whitespace());
    let padding = |c: char| c.is_whitespace() && !ends_line(c) && (blanks || c != separator);
    let mut fields = Vec::new();
    let mut rest = lines.rest;
    loop {
        rest = rest.trim_start_matches(padding);
        let remark = |text: &str| text.chars().next().is_none_or(char::is_whitespace);
        if blanks
            && (rest.chars().next().is_none_or(ends_line)
                || rest.strip_prefix('#').is_some_and(remark))
        {
            break;
        }
        let fail = |cause: &str| (fields.len() + 1, cause.to_owned());
        if fields.len() == MAX_FIELDS {
            return Err(fail(&format!("there are more columns than the limit of {MAX_FIELDS}")));
        }
        // Where the field ends if it is not quoted as a whole, like `"Big" Ben`.
        let end_after =
            |from: usize| rest[from..].find(ends_field).map_or(rest.len(), |at| from + at);
        let (field, end) = if let Some(inside) = rest.strip_prefix('"') {
            let close = closing_quote(inside).ok_or_else(|| fail("a quote is never closed"))?;
            let (end, breaks) = (end_after(close + 2), Lines::new(&inside[..=close]).count() - 1);
            lines.number += breaks as u64;
            match rest[close + 2..end].trim() {
                "" => (inside[..close].replace("\"\"", "\"").into(), end),
                _ if breaks == 0 => (rest[..end].trim_end().into(), end),
                _ => return Err(fail("a quote is never closed; write a quote inside as \"\"")),
            }
        } else {
            let end = end_after(0);
            (rest[..end].trim_end().into(), end)
        };
        fields.push(field);
        rest = &rest[end..];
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
