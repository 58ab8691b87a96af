//! Numbers as people and spreadsheets spell them.

use crate::text::quoted;

/// The value of a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Integer(i64),
    Float(f64),
}

/// The decimal mark of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    Point,
    Comma,
    /// Nothing shows which it is. A point is then decimal, and `1,234` is refused.
    Unknown,
}

impl Style {
    /// The mark that `cells` are seen to use. In `1,234` and `1.234` either may group thousands.
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let (mut points, mut commas) = (0, 0);
        for cell in cells {
            match [Self::Point, Self::Comma].map(|style| style.read(cell).is_some()) {
                [true, false] => points += 1,
                [false, true] => commas += 1,
                _ => {}
            }
        }
        match (points, commas) {
            (0, 0) => Self::Unknown,
            _ if commas > points => Self::Comma,
            _ => Self::Point,
        }
    }

    /// The number in `cell`, or why there is none.
    pub(super) fn parse(self, cell: &str) -> Result<Number, String> {
        self.read(cell).ok_or_else(|| {
            let shown = quoted(cell.trim());
            if cell.trim().is_empty() {
                "the value is missing; fill it in, or write `nan`".into()
            } else if !is_number(cell) {
                format!("{shown} is not a number that f64 can hold")
            } else {
                format!(
                    "the decimal mark of {shown} is unclear; write every number with a decimal \
                     point and no thousands separator"
                )
            }
        })
    }

    fn read(self, cell: &str) -> Option<Number> {
        let cell = cell.trim();
        if (self != Self::Comma || !cell.contains('.'))
            && let Some(number) = plain(cell)
        {
            return Some(number);
        }
        if let Some(truth) = ["false", "true"].iter().position(|w| w.eq_ignore_ascii_case(cell)) {
            return Some(Number::Integer(truth as i64));
        }
        let (mark, group) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
            Self::Unknown => ('.', ' '),
        };
        let cell = cell.replace(['−', '–'], "-");
        let (whole, fraction) = cell.split_once(mark).unzip();
        let groups = [group, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
        let whole = ungroup(whole.unwrap_or(&cell), &groups)?;
        plain(&fraction.map_or(whole.clone(), |fraction| format!("{whole}.{fraction}")))
    }
}

/// Whether `cell` is a number under either mark.
pub(super) fn is_number(cell: &str) -> bool {
    [Style::Point, Style::Comma].iter().any(|style| style.read(cell).is_some())
}

fn plain(cell: &str) -> Option<Number> {
    if let Ok(integer) = cell.parse() {
        return Some(Number::Integer(integer));
    }
    let float: f64 = cell.parse().ok()?;
    let overflowed = float.is_infinite() && cell.bytes().any(|byte| byte.is_ascii_digit());
    (!overflowed).then_some(Number::Float(float))
}

/// `digits` without separators, if those stand every three digits.
fn ungroup(digits: &str, separators: &[char]) -> Option<String> {
    let groups: Vec<_> = digits.split(separators).collect();
    let all_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let lead = groups[0].trim_start_matches(['-', '+']);
    let regular = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3 && all_digits(group));
    (groups.len() == 1 || regular).then(|| groups.concat())
}
