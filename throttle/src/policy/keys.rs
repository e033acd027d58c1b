//! The keys of a policy: their ranges, their defaults, and reading their values.

use crate::Micros;

#[derive(Debug)]
pub(crate) struct Key {
    pub name: &'static str,
    pub range: Range,
    pub default: &'static str,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Range {
    /// Between two counts of milliseconds.
    Duration(i64, i64),
    Number(f64, f64),
    OneOf(&'static [&'static str]),
    Path,
}

impl Key {
    pub const fn new(
        name: &'static str,
        range: Range,
        default: &'static str,
        about: &'static str,
    ) -> Self {
        Self {
            name,
            range,
            default,
            about,
        }
    }

    pub const fn margin(default: &'static str) -> Self {
        Self::new(
            "margin",
            Range::Duration(-100, 500),
            default,
            "added to the target",
        )
    }

    pub const fn window(default: &'static str) -> Self {
        Self::new(
            "window",
            Range::Duration(1, 60_000),
            default,
            "how far back it looks",
        )
    }
}

impl Range {
    /// The value of `text`: milliseconds, a number, or the place in the list of choices.
    pub fn read(self, text: &str) -> Option<f64> {
        match self {
            Self::Duration(least, most) => parse_duration(text)
                .map(Micros::ms)
                .filter(|ms| (least as f64..=most as f64).contains(ms)),
            Self::Number(least, most) => {
                number(text).filter(|value| (least..=most).contains(value))
            }
            Self::OneOf(choices) => choices
                .iter()
                .position(|&choice| choice == text)
                .map(|place| place as f64),
            Self::Path => (!text.is_empty()).then_some(0.0),
        }
    }

    pub fn expected(self) -> String {
        match self {
            Self::Duration(least, most) => {
                format!("a duration from {least} to {most} ms (400, 400ms or 0.4s)")
            }
            Self::Number(least, most) => format!("a number from {least} to {most}"),
            Self::OneOf(choices) => either(choices.iter().copied()),
            Self::Path => "the path of a file".to_owned(),
        }
    }
}

/// Reads a duration as policies write it: milliseconds, or a number with `us`, `ms`, `s` or `min`.
pub fn parse_duration(text: &str) -> Option<Micros> {
    let text = text.trim().to_lowercase();
    let units = [
        ("ms", 1.0),
        ("us", 1e-3),
        ("µs", 1e-3),
        ("min", 6e4),
        ("s", 1e3),
        ("", 1.0),
    ];
    let (count, ms) = units
        .iter()
        .find_map(|&(unit, ms)| Some((text.strip_suffix(unit)?, ms)))?;
    let count: f64 = count.trim_end().parse().ok()?;
    count.is_finite().then(|| Micros::from_ms(count * ms))
}

/// Reads `0.125`, `1/8` or `12.5%`.
fn number(text: &str) -> Option<f64> {
    let plain = |text: &str| text.trim().parse::<f64>().ok();
    match (text.split_once('/'), text.strip_suffix('%')) {
        (Some((above, below)), _) => Some(plain(above)? / plain(below)?),
        (_, Some(percent)) => Some(plain(percent)? / 100.0),
        _ => plain(text),
    }
}

/// `a, b or c`.
pub(super) fn either<'a>(words: impl Iterator<Item = &'a str>) -> String {
    match words.collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [only] => (*only).to_owned(),
        [most @ .., last] => format!("{} or {last}", most.join(", ")),
    }
}
