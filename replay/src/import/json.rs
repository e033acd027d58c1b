//! JSON captures, which are irtt's or flent's.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::error::Category;

use super::{
    capture::Capture,
    flent, irtt,
    json_stream::{each, parser},
    options::Options,
};
use crate::{ReadError, text::Text};

pub(super) fn detect(head: &str) -> bool {
    let is_preamble = |line: &str| line.starts_with("```") || line.starts_with("//");
    let mut lines = head.lines().map(str::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !is_preamble(line));
    first.is_some_and(|line| line.starts_with('{') || line.starts_with("[{") || line == "[")
}

pub(super) fn read(mut text: Text, options: &Options) -> Result<Capture, ReadError> {
    let mut line = String::new();
    let is_preamble = |head: &str| head.starts_with(|c| !matches!(c, '{' | '['));
    while is_preamble(text.head().trim_ascii_start()) {
        text.read_line(&mut line)?;
    }
    let skipped = text.line;
    let document = Document(irtt::Packets::new(options), flent::Series::new(options));
    let read = parser(text, usize::MAX).deserialize_map(document);
    let Document(irtt, flent) = read.map_err(|cause| {
        let full = cause.to_string();
        let problem = full.rsplit_once(" at line ").map_or(&*full, |it| it.0);
        let line = cause.line() as u64 + skipped;
        match cause.classify() {
            Category::Io => ReadError::Io(problem.into()),
            Category::Data => ReadError::at(line, problem),
            _ => ReadError::at(line, format!("the JSON is damaged or cut short: {problem}")),
        }
    })?;
    irtt.finish().or_else(|| flent.finish()).unwrap_or_else(|| {
        Err(ReadError::new(
            "this JSON has neither irtt's \"round_trips\" nor flent's \"raw_values\"; \
             save times and delays as CSV",
        ))
    })
}

/// Which of the two formats a file is in shows only once its keys are read.
struct Document<'o>(irtt::Packets, flent::Series<'o>);

/// flent's is a number, and irtt's an object.
struct Version(Option<f64>);

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self(None))
    }
}

impl<'de> Visitor<'de> for Version {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the version of irtt or flent; save other data as CSV")
    }

    fn visit_u64<E>(self, version: u64) -> Result<Self, E> {
        Ok(Self(Some(version as f64)))
    }

    fn visit_str<E>(self, version: &str) -> Result<Self, E> {
        Ok(Self(version.parse().ok()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(map).map(|_| self)
    }
}

impl<'de> Visitor<'de> for Document<'_> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the JSON object of irtt or flent; save other data as CSV")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "round_trips" => map.next_value_seed(each(|trip| self.0.add(trip)))?,
                "raw_values" => map.next_value_seed(&mut self.1)?,
                "version" => self.1.version = map.next_value::<Version>()?.0,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(self)
    }
}
