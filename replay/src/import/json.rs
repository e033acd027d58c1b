//! JSON captures, which are irtt's or flent's.

use std::fmt;

use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::error::Category;

use super::{
    Capture, Options, flent, irtt,
    json_stream::{each, parser},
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
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(self)
    }
}
