//! Units of time, and the words of a column's name.

use std::str::FromStr;

use crate::ReadError;

/// A unit of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// `s`
    Seconds,
    /// `ms`
    Milliseconds,
    /// `us`
    Microseconds,
    /// `ns`
    Nanoseconds,
}

impl Unit {
    /// A `value` of this unit, in milliseconds.
    pub fn to_ms(self, value: f64) -> f64 {
        match self {
            Self::Seconds => value * 1e3,
            Self::Milliseconds => value,
            Self::Microseconds => value / 1e3,
            Self::Nanoseconds => value / 1e6,
        }
    }

    /// The unit in a name such as `rtt_us`, `Time (s)` or `MsBetweenPresents`.
    pub(crate) fn in_name(name: &str) -> Option<Self> {
        words(name).iter().rev().find_map(|word| word.parse().ok())
    }
}

impl FromStr for Unit {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Self, ReadError> {
        match text.trim().to_lowercase().as_str() {
            "s" | "sec" | "secs" | "second" | "seconds" => Ok(Self::Seconds),
            "ms" | "msec" | "msecs" | "millis" | "millisecond" | "milliseconds" | "мс" => {
                Ok(Self::Milliseconds)
            }
            // What is left of `µs` in a Windows code page.
            "\u{fffd}s" => Ok(Self::Microseconds),
            "us" | "µs" | "μs" | "usec" | "usecs" | "micros" | "microsecond" | "microseconds" => {
                Ok(Self::Microseconds)
            }
            "ns" | "nsec" | "nanos" | "nanosecond" | "nanoseconds" => Ok(Self::Nanoseconds),
            _ => Err(ReadError::new("expected s, ms, us or ns")),
        }
    }
}

/// The words of a name in lower case, split at punctuation and at camelCase humps.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        let is_letter = c.is_alphanumeric() || c == '\u{fffd}';
        spaced.push(if is_letter { c } else { ' ' });
        previous = c;
    }
    // An acronym runs into its unit without a hump, as in `RTTms`.
    let spaced = spaced.to_lowercase().replace("rttm", "rtt m");
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether two names are the same but for letter case, spaces and punctuation.
pub fn same_name(a: &str, b: &str) -> bool {
    // Of a name in a Windows code page, only the ASCII letters are known.
    let is_partial = a.contains('\u{fffd}') || b.contains('\u{fffd}');
    let is_lost = |c: char| is_partial && !c.is_ascii();
    let letters = |name: &str| words(name).concat().replace(is_lost, "?");
    a == b || (letters(a) == letters(b) && !letters(a).is_empty())
}
