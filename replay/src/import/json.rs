//! JSON captures, streamed: a day of irtt is gigabytes of text but few rows.

use std::{fmt, io::BufReader, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{Capture, Options, bounded::Bounded, flent, irtt};
use crate::{ReadError, text::Text};

pub(super) fn detect(head: &[u8]) -> bool {
    let mut lines = head.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let is_preamble = |line: &[u8]| line.starts_with(b"```") || line.starts_with(b"//");
    let first = lines.find(|line| !line.is_empty() && !is_preamble(line));
    first.is_some_and(|line| line.starts_with(b"{") || line.starts_with(b"[{") || line == b"[")
}

pub(super) fn read(mut text: Text, options: &Options) -> Result<Capture, ReadError> {
    let mut line = String::new();
    while !matches!(
        text.head().trim_ascii_start().first(),
        Some(b'{' | b'[') | None
    ) {
        text.read_line(&mut line)?;
    }
    let skipped = text.line();
    let mut irtt = irtt::Packets::new(options);
    let mut flent = flent::Series::new(options);
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::new(Bounded::new(text, usize::MAX)));
    let document = Document {
        irtt: &mut irtt,
        flent: &mut flent,
    };
    json.deserialize_map(document).map_err(|cause| {
        let full = cause.to_string();
        let problem = full
            .rsplit_once(" at line ")
            .map_or(&*full, |(problem, _)| problem);
        let line = cause.line() as u64 + skipped;
        match cause.classify() {
            serde_json::error::Category::Io => ReadError::new(problem),
            serde_json::error::Category::Data => ReadError::at(line, problem),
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

struct Document<'a, 'o> {
    irtt: &'a mut irtt::Packets,
    flent: &'a mut flent::Series<'o>,
}

impl<'de> Visitor<'de> for Document<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the JSON object of irtt or flent; save other data as CSV")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "round_trips" => map.next_value_seed(each(|trip| self.irtt.add(trip)))?,
                "raw_values" => map.next_value_seed(&mut *self.flent)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// Hands each element of an array to `take`, and keeps none.
pub(super) fn each<T, F: FnMut(T) -> Result<(), ReadError>>(take: F) -> Each<T, F> {
    Each(take, PhantomData)
}

pub(super) struct Each<T, F>(F, PhantomData<T>);

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> Result<(), ReadError>> DeserializeSeed<'de>
    for Each<T, F>
{
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> Result<(), ReadError>> Visitor<'de> for Each<T, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of measurements")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        while let Some(element) = array.next_element()? {
            (self.0)(element).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
