//! The keys of a policy: their ranges, their defaults, and reading their values.

use std::sync::Arc;

use super::error::{PolicyError, one_of};
use crate::{Micros, forecast::Model};

pub(super) const MARGIN: Key =
    Key::new("margin", Range::Ms(-100, 500), "0").about("added to the target");
pub(super) const WINDOW: Key =
    Key::new("window", Range::Ms(1, 60_000), "400").about("how far back it looks");
pub(super) const QUANTILE: Key = Key::new("quantile", Range::Number(0.0, 1.0), "0.9")
    .about("the share of needs that the target covers");

#[derive(Debug)]
pub(crate) struct Key {
    pub name: &'static str,
    pub range: Range,
    pub default: &'static str,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Range {
    /// A duration between two counts of milliseconds.
    Ms(i32, i32),
    Number(f64, f64),
    OneOf(&'static [&'static str]),
    Path,
}

impl Key {
    pub const fn new(name: &'static str, range: Range, default: &'static str) -> Self {
        Self {
            name,
            range,
            default,
            about: "",
        }
    }

    pub const fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    pub const fn with_default(self, default: &'static str) -> Self {
        Self { default, ..self }
    }
}

impl Range {
    /// The value of `text` if it is in range: milliseconds, a number, or 0 for a word or a path.
    pub fn read(self, text: &str) -> Option<f64> {
        let (value, range) = match self {
            Self::Ms(min, max) => (parse_duration(text)?.ms(), min.into()..=max.into()),
            Self::Number(min, max) => (number(text)?, min..=max),
            Self::OneOf(choices) => return choices.contains(&text).then_some(0.0),
            Self::Path => return (!text.is_empty()).then_some(0.0),
        };
        range.contains(&value).then_some(value)
    }

    pub fn in_words(self) -> String {
        match self {
            Self::Ms(min, max) => format!("a duration from {min} to {max} ms (400, 400ms or 0.4s)"),
            Self::Number(min, max) => format!("a number from {min} to {max}"),
            Self::OneOf(choices) => one_of(choices),
            Self::Path => "the path of a file".to_owned(),
        }
    }
}

/// What a policy is built from: the checked values of its keys, and its model if one was loaded.
#[derive(Clone, Debug)]
pub(crate) struct Params {
    pub keys: &'static [Key],
    pub given: Arc<[(&'static str, String)]>,
    pub model: Option<Arc<Model>>,
}

impl Params {
    /// Reads `key=value,key=value`. Errors call the keys' owner by `name`.
    pub fn parse(
        name: &'static str,
        keys: &'static [Key],
        settings: &str,
    ) -> Result<Self, PolicyError> {
        let mut given: Vec<(&str, String)> = Vec::new();
        for setting in settings.split(',').filter(|it| !it.trim().is_empty()) {
            let (key, value) = read_setting(name, keys, setting.trim())?;
            if given.iter().any(|(earlier, _)| *earlier == key) {
                return Err(PolicyError::RepeatedKey(name, key));
            }
            given.push((key, value));
        }
        Ok(Self {
            keys,
            given: given.into(),
            model: None,
        })
    }

    pub fn key(&self, name: &str) -> Option<&'static Key> {
        self.keys.iter().find(|key| key.name == name)
    }

    /// The value as written or by default; `None` if there is neither.
    pub fn text(&self, name: &str) -> Option<&str> {
        let given = self.given.iter().find(|(key, _)| *key == name);
        let text = given.map_or(self.key(name)?.default, |(_, value)| value);
        (!text.is_empty()).then_some(text)
    }

    /// `None` if the policy has no such key.
    pub fn optional(&self, name: &str) -> Option<f64> {
        self.key(name)?.range.read(self.text(name)?)
    }

    pub fn number(&self, name: &str) -> f64 {
        self.optional(name).expect("a policy reads its own keys")
    }

    pub fn duration(&self, name: &str) -> Micros {
        Micros::from_ms(self.number(name))
    }
}

fn read_setting(
    owner: &'static str,
    keys: &[Key],
    setting: &str,
) -> Result<(&'static str, String), PolicyError> {
    let Some((name, value)) = setting.split_once('=') else {
        return Err(PolicyError::NotKeyValue(owner, setting.into()));
    };
    let name = name.trim();
    let Some(key) = keys.iter().find(|key| key.name.eq_ignore_ascii_case(name)) else {
        let known = keys.iter().map(|key| key.name).collect();
        return Err(PolicyError::UnknownKey(owner, name.into(), known));
    };
    let value = match key.range {
        Range::Path => value.trim().to_owned(),
        _ => value.trim().to_lowercase(),
    };
    if key.range.read(&value).is_none() {
        let range = key.range.in_words();
        return Err(PolicyError::BadValue(owner, key.name, value, range));
    }
    Ok((key.name, value))
}

/// A name with its keys and their defaults, as a paragraph of a `--help` page.
pub(crate) fn help_entry(name: &str, about: &str, keys: &[Key]) -> String {
    let mut entry = format!("\n  {name:<11}{about}\n");
    for key in keys {
        let setting = format!("{}={}", key.name, key.default);
        entry += &format!("    {setting:<18}{}\n", key.about);
    }
    entry
}

/// Reads a duration as policies write it: milliseconds, or a number with `us`, `ms`, `s` or `min`.
pub fn parse_duration(text: &str) -> Option<Micros> {
    let text = text.trim().to_lowercase();
    let (count, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let ms = match unit {
        "us" | "µs" => 1e-3,
        "ms" | "" => 1.0,
        "s" => 1e3,
        "min" => 6e4,
        _ => return None,
    };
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
