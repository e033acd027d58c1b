//! Numbers as people write them: `12,5`, `1.234,5`, `1 234`, `1.2e3`, `12 ms`.

use std::str::FromStr;

use crate::ReadError;

/// Marks between groups of digits. U+FFFD is what is left of a code page's no-break space.
const GROUPERS: [char; 7] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’', '\u{fffd}'];

/// The character between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for Decimal {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Self, ReadError> {
        match text.trim().to_lowercase().as_str() {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(ReadError::new("expected point or comma")),
        }
    }
}

/// What a cell's digits come to under each decimal mark, where they are valid under it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Readings<'a> {
    pub(super) point: Option<f64>,
    pub(super) comma: Option<f64>,
    /// What follows the digits, such as a unit.
    pub(super) suffix: &'a str,
}

impl<'a> Readings<'a> {
    pub(super) fn of(cell: &'a str) -> Self {
        let mut digits = String::new();
        let mut end = cell.len();
        for (at, c) in cell.char_indices() {
            let next_is = |wanted: fn(char) -> bool| cell[at + c.len_utf8()..].starts_with(wanted);
            digits.push(match c {
                '0'..='9' | '.' | ',' | '+' | '-' => c,
                '\u{2212}' => '-',
                // Full-width forms lie at a fixed distance from ASCII.
                '\u{ff0b}'..='\u{ff0e}' | '\u{ff10}'..='\u{ff19}' => {
                    char::from((u32::from(c) - 0xfee0) as u8)
                }
                'e' | 'E' if next_is(|c| matches!(c, '0'..='9' | '+' | '-')) => 'e',
                c if GROUPERS.contains(&c) && next_is(|c| c.is_ascii_digit()) => ' ',
                // Before an `s`, a lost character may have been a µ or a no-break space.
                '\u{fffd}' if next_is(|c| c == 's') => c,
                _ => {
                    end = at;
                    break;
                }
            });
        }
        Self {
            point: read(&digits, '.', ','),
            comma: read(&digits, ',', '.'),
            suffix: cell[end..].trim(),
        }
    }

    /// The decimal mark, if this cell alone proves it.
    pub(super) fn proof(cell: &'a str) -> Option<Decimal> {
        let readings = Self::of(cell);
        match (readings.point, readings.comma) {
            _ if readings.suffix.contains(|c: char| c.is_ascii_digit()) => None,
            // Without the mark itself, this might be an address such as 192.168.100.200.
            (Some(_), None) if cell.contains('.') => Some(Decimal::Point),
            (None, Some(_)) if cell.contains(',') => Some(Decimal::Comma),
            _ => None,
        }
    }
}

/// The value of `digits`, if `grouper` or spaces stand only between groups of three.
fn read(digits: &str, mark: char, grouper: char) -> Option<f64> {
    let whole = digits.split(mark).next()?;
    let mut groups = whole.trim_start_matches(['+', '-']).split([grouper, ' ']);
    let first = groups.next()?;
    let is_grouped = whole.contains([grouper, ' ']);
    let starts_well = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_three = |group: &str| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
    if is_grouped && !(starts_well && groups.all(is_three)) {
        return None;
    }
    let fraction = digits[whole.len()..].replacen(mark, ".", 1);
    let plain = whole.replace([grouper, ' '], "") + &fraction;
    plain.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Whether a cell says that it has no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    const WORDS: &[&str] = &[
        "", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "\\n",
    ];
    WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}
