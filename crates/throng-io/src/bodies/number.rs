//! Reads numbers as programs and people in different countries spell them.

use crate::text::quoted;

/// What is known about a file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mark {
    Point,
    Comma,
}

impl Mark {
    /// The mark that `text` proves. `1,5` proves a comma, but `1,500` may be fifteen hundred.
    pub fn shown_by(text: &str) -> Option<Self> {
        match (parse(text, Self::Point), parse(text, Self::Comma)) {
            _ if may_be_thousands(text) => None,
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// Whether `text` is a number under either mark.
pub(super) fn is_number(text: &str) -> bool {
    parse(text, Mark::Point).or_else(|| parse(text, Mark::Comma)).is_some()
}

/// Whether `text` has the form of `1,234` or `12.345`.
pub(super) fn may_be_thousands(text: &str) -> bool {
    let digits = text.trim_start_matches(['+', '-', '−']);
    digits.split_once([',', '.']).is_some_and(|(head, tail)| is_grouped([head, tail].into_iter()))
}

/// The value of `text`, or the reason why it has none.
pub(super) fn read(text: &str, mark: Mark) -> Result<f64, String> {
    parse(text, mark).ok_or_else(|| match mark {
        _ if text.is_empty() => "the value is missing".to_owned(),
        _ if may_be_thousands(text) => ambiguous(text),
        Mark::Point if is_number(text) => {
            format!("{} has a decimal comma, but this file uses decimal points", quoted(text))
        }
        Mark::Comma if is_number(text) => {
            format!("{} has a decimal point, but this file uses decimal commas", quoted(text))
        }
        _ => format!("{} is not a number", quoted(text)),
    })
}

pub(super) fn ambiguous(text: &str) -> String {
    format!(
        "the mark in {} may separate decimals or thousands; write {}0 or {}",
        quoted(text),
        text.replace(',', "."),
        text.replace([',', '.'], "")
    )
}

fn is_grouped<'a>(mut groups: impl Iterator<Item = &'a str>) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let head = groups.next().unwrap_or_default();
    (1..=3).contains(&head.len())
        && digits(head)
        && !head.starts_with('0')
        && groups.all(|group| group.len() == 3 && digits(group))
}

fn parse(text: &str, mark: Mark) -> Option<f64> {
    let (decimal, other) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    if !text.contains(other)
        && let Ok(value) = text.parse()
    {
        return Some(value);
    }
    if may_be_thousands(text) && text.contains(other) {
        return None;
    }
    let narrow = |c| match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        _ => c,
    };
    let text: String = text.chars().map(narrow).collect();
    let text = text.replace(['−', '–'], "-").replace(['D', 'd', 'Q', 'q'], "e").replace("*^", "e");
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let sign = &text[..text.len() - unsigned.len()];
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E', '+', '-']).unwrap_or(unsigned.len()));
    // Fortran drops the letter to make room for a third digit: `1.0-100`.
    let bare = exponent.starts_with(['+', '-']) && exponent.len() == 4 && mantissa.contains('.');
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));
    let separators = [other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
    if whole.contains(separators) && !is_grouped(whole.split(separators)) {
        return None;
    }
    let whole = whole.replace(separators, "");
    format!("{sign}{whole}.{fraction}{}{exponent}", if bare { "e" } else { "" }).parse().ok()
}
