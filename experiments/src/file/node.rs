//! Walks parsed TOML and remembers each value's line and path, for the errors.

use std::{fmt::Display, str::FromStr};

use slackline_throttle::{Micros, parse_duration};
use toml::{Spanned, de::DeValue};

use crate::error::{Error, one_of};

/// The most bytes in a name. Rows carry names, and their fields are bounded.
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone)]
pub(super) struct Node<'a> {
    source: &'a str,
    value: &'a Spanned<DeValue<'a>>,
    place: String,
}

pub(super) fn line_at(source: &str, offset: usize) -> usize {
    source.bytes().take(offset).filter(|&b| b == b'\n').count() + 1
}

/// Keys are compared without regard to letter case, `-` or `_`, and a plural's `s`.
fn same_key(written: &str, key: &str) -> bool {
    let plain = |text: &str| text.trim().to_lowercase().replace('-', "_");
    let written = plain(written);
    written == key || written.strip_suffix('s') == Some(key)
}

impl<'a> Node<'a> {
    pub fn root(source: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        let place = String::new();
        Self {
            source,
            value,
            place,
        }
    }

    fn child(&self, key: &str, value: &'a Spanned<DeValue<'a>>) -> Self {
        let place = match self.place.as_str() {
            "" => key.to_owned(),
            parent => format!("{parent}.{key}"),
        };
        Self {
            place,
            value,
            ..*self
        }
    }

    pub fn error(&self, message: impl Display) -> Error {
        Error {
            line: Some(line_at(self.source, self.value.span().start)),
            place: self.place.clone(),
            message: message.to_string(),
        }
    }

    /// The value as it stands in the file.
    fn written(&self) -> &str {
        self.source.get(self.value.span()).unwrap_or_default()
    }

    pub fn expected(&self, what: &str) -> Error {
        let found: String = match self.value.get_ref() {
            DeValue::Table(_) => "a table".to_owned(),
            _ => self.written().chars().take(80).collect(),
        };
        self.error(format!("found {found}; expected {what}"))
    }

    /// Checks that this is a table with no key outside `groups`.
    pub fn allow(&self, groups: &[&[&str]]) -> Result<(), Error> {
        let table = self.value.get_ref().as_table();
        let table = table.ok_or_else(|| self.expected("a table"))?;
        let keys = groups.concat();
        let mut seen = Vec::new();
        for (written, value) in table {
            let written = written.get_ref();
            let at = Self {
                value,
                ..self.clone()
            };
            let Some(key) = keys.iter().find(|key| same_key(written, key)) else {
                if same_key(written, "tick") || same_key(written, "quantum") {
                    return Err(at.error(format!(
                        "{written:?} is the same for every player of a server; move it to the [[experiment]] table"
                    )));
                }
                let expected = one_of(&keys);
                return Err(at.error(format!("unknown key {written:?}; expected {expected}")));
            };
            if seen.contains(&key) {
                return Err(at.error(format!("{key:?} is given in two spellings; use one")));
            }
            seen.push(key);
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        let mut entries = self.value.get_ref().as_table()?.iter();
        let (_, value) = entries.find(|(written, _)| same_key(written.get_ref(), key))?;
        Some(self.child(key, value))
    }

    pub fn need(&self, key: &str) -> Result<Self, Error> {
        let missing = || self.error(format!("{key:?} is missing; add `{key} = …`"));
        self.get(key).ok_or_else(missing)
    }

    /// Reads an optional key.
    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Reads each item under an optional key. A lone value counts as a list of one.
    pub fn each<T>(
        &self,
        key: &str,
        most: usize,
        read: impl Fn(&Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let Some(list) = self.get(key) else {
            return Ok(Vec::new());
        };
        let items = match list.value.get_ref() {
            DeValue::Array(items) => &items[..],
            _ => std::slice::from_ref(list.value),
        };
        if items.len() > most {
            let count = items.len();
            return Err(list.error(format!("there are {count}; the limit is {most}")));
        }
        let item = |value| {
            let item = Self {
                value,
                ..list.clone()
            };
            match item.get("name").and_then(|name| name.name().ok()) {
                Some(name) => read(&list.child(&name, value)),
                None => read(&item),
            }
        };
        items.iter().map(item).collect()
    }

    /// A string exactly as it stands, or a number as it was written: ids and builds are often
    /// left unquoted.
    pub fn exact(&self) -> Result<String, Error> {
        match self.value.get_ref() {
            DeValue::String(text) if text.contains('\0') => Err(self.expected("text without NUL")),
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(_) | DeValue::Float(_) => Ok(self.written().to_owned()),
            _ => Err(self.expected("text in quotes")),
        }
    }

    pub fn name(&self) -> Result<String, Error> {
        let name = self.exact()?.trim().to_owned();
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            let rule = format!("1 to {MAX_NAME_BYTES} bytes of text without control characters");
            return Err(self.expected(&rule));
        }
        Ok(name)
    }

    pub fn parse<T: FromStr<Err: Display>>(&self) -> Result<T, Error> {
        let parsed = self.exact()?.trim().parse();
        parsed.map_err(|cause| self.error(cause))
    }

    pub fn word<T: FromStr<Err: Display>>(&self) -> Result<T, Error> {
        let text = self.exact()?;
        let parsed = text.parse();
        parsed.map_err(|cause| self.error(format!("unknown value {text:?}; {cause}")))
    }

    pub fn period(&self) -> Result<Micros, Error> {
        let length = parse_duration(&self.exact()?.replace('_', ""));
        let length = length.filter(|length| (1.0..=1e3).contains(&length.ms()));
        length.ok_or_else(|| self.expected("1 ms to 1 s, such as 15.625 or \"20 ms\""))
    }

    pub fn flag(&self) -> Result<bool, Error> {
        let flag = self.value.get_ref().as_bool();
        flag.ok_or_else(|| self.expected("true or false"))
    }

    /// A number within bounds, quoted or not. `units` lists suffixes with their divisors.
    pub fn number(
        &self,
        bounds: std::ops::RangeInclusive<f64>,
        units: &[(&str, f64)],
        what: &str,
    ) -> Result<f64, Error> {
        let text = self.exact().unwrap_or_default().replace('_', "");
        let text = text.trim();
        let with_unit = |&(unit, per): &(&str, f64)| Some((text.strip_suffix(unit)?, per));
        let (digits, per) = units.iter().find_map(with_unit).unwrap_or((text, 1.0));
        let number = digits.trim().parse::<f64>().ok().map(|n| n / per);
        let number = number.filter(|number| bounds.contains(number));
        number.ok_or_else(|| self.expected(what))
    }

    pub fn share(&self) -> Result<f64, Error> {
        let what = "a share from 0 to 1, such as 0.25 or \"25%\"";
        self.number(0.0..=1.0, &[("%", 100.0)], what)
    }

    pub fn millis(&self) -> Result<f64, Error> {
        let what = "milliseconds from 0 to 1000000";
        self.number(0.0..=1e6, &[("ms", 1.0)], what)
    }

    pub fn count(&self, least: u32) -> Result<u32, Error> {
        let what = format!("a whole number from {least} to 1000000000");
        match self.number(f64::from(least)..=1e9, &[], &what)? {
            number if number.fract() == 0.0 => Ok(number as u32),
            _ => Err(self.expected(&what)),
        }
    }
}
