//! Reads numbers as programs and people in different countries spell them.

use std::borrow::Cow;

use super::Rows;
use crate::text::quoted;

/// What is known about a file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Point,
    Comma,
    /// No value shows it. Of `1.234` and `1,234`, only the one with this character is read.
    Unproven(Option<char>),
}

impl Mark {
    /// The mark that most of the first telling values prove, in the columns that are `wanted`.
    /// `1,5` proves a comma, but `1,500` may be fifteen hundred.
    pub fn of(rows: Rows, wanted: impl Fn(usize) -> bool) -> Self {
        // Semicolons are the custom where a point groups thousands.
        let unproven = Self::Unproven((rows.separator != ';').then_some('.'));
        let (mut first, mut votes) = (None, 0_i64);
        for (index, (_, fields)) in rows.map_while(Result::ok).enumerate() {
            let marked =
                |(at, field): &(usize, &Cow<str>)| field.contains(['.', ',']) && wanted(*at);
            for (_, field) in fields.iter().enumerate().filter(marked) {
                let vote = match [Self::Point, Self::Comma].map(|mark| parse(field.trim(), mark)) {
                    [Some(_), None] => 1,
                    [None, Some(_)] => -1,
                    _ => continue,
                };
                first.get_or_insert(vote);
                votes += 2 * vote;
            }
            if first.is_some() && index >= 200 {
                break;
            }
        }
        first.map_or(unproven, |first| if votes + first > 0 { Self::Point } else { Self::Comma })
    }

    /// The value of `text`, or the reason why it has none.
    pub fn read(self, text: &str) -> Result<f64, String> {
        let text = text.trim();
        let mark = match self {
            Self::Unproven(Some(',')) if !text.contains('.') => Self::Comma,
            Self::Unproven(decimal) if is_unclear(text, decimal) => {
                let (point, whole) = (text.replace(',', "."), text.replace([',', '.'], ""));
                return Err(format!(
                    "the decimal mark of {} is ambiguous: it may separate decimals or thousands; \
                     write {point}0 or {whole}",
                    quoted(text)
                ));
            }
            mark => mark,
        };
        parse(text, mark).ok_or_else(|| match (quoted(text), mark) {
            _ if text.is_empty() => "the value is missing; fill it in".to_owned(),
            (text_shown, _) if !is_number(text) => format!("{text_shown} is not a number"),
            (text, Self::Comma) => {
                format!("{text} has a decimal point, but this file uses decimal commas")
            }
            (text, _) => format!("{text} has a decimal comma, but this file uses decimal points"),
        })
    }
}

/// Whether `text` has the form of `1,234` or `12.345`, with a mark other than `decimal`.
fn is_unclear(text: &str, decimal: Option<char>) -> bool {
    let digits = text.trim_start_matches(['+', '-', '−', '–']);
    decimal.is_none_or(|mark| !text.contains(mark))
        && digits
            .split_once([',', '.'])
            .is_some_and(|(head, tail)| is_grouped([head, tail].into_iter()))
}

/// Whether `text` is a number under either mark.
pub fn is_number(text: &str) -> bool {
    parse(text.trim(), Mark::Point).or_else(|| parse(text.trim(), Mark::Comma)).is_some()
}

/// 0 for `false` and 1 for `true`.
pub fn truth(text: &str) -> Option<usize> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text.trim()))
}

/// Whether `text` is a number or a truth value.
pub fn is_value(text: &str) -> bool {
    is_number(text) || truth(text).is_some()
}

/// Whether `text` says that there is no value.
pub fn is_gap(text: &str) -> bool {
    let gaps = ["", "na", "n/a", "null", "none", "?", "-"];
    gaps.iter().any(|gap| gap.eq_ignore_ascii_case(text.trim()))
}

/// Whether `text` is a value, or says that there is none.
pub fn is_value_or_gap(text: &str) -> bool {
    is_value(text) || is_gap(text)
}

/// How many of `fields` are values.
pub fn count(fields: &[Cow<str>]) -> usize {
    fields.iter().filter(|field| is_value(field)).count()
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
    let (decimal, other) = if mark == Mark::Comma { (',', '.') } else { ('.', ',') };
    if !text.contains(other)
        && let Ok(value) = text.parse()
    {
        return Some(value);
    }
    if !text.contains(char::is_numeric) {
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
    // No one groups thousands before an exponent, so `1.234e+01` has a decimal point.
    if whole.contains(separators) && !(exponent.is_empty() && is_grouped(whole.split(separators))) {
        return None;
    }
    let whole = whole.replace(separators, "");
    format!("{sign}{whole}.{fraction}{}{exponent}", if bare { "e" } else { "" }).parse().ok()
}
