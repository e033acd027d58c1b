//! Finds the keys of a JSON record that no field has. Read leniently, a misspelt counter is a zero.

use std::{fmt, sync::LazyLock};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};
use slackline_rows::{Exposure, Recording, ServerHealth, ShadowScore, Subject, Window};

/// What to do with a record that has a key which this version does not know.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnknownKeys {
    /// For rows that a person or another program spelt.
    Refuse,
    /// For a spool, in which such a key is a later version's.
    Ignore,
}

/// A record of every kind, with something in each of its lists and options.
static SHAPE: LazyLock<Value> = LazyLock::new(|| {
    let mut subject = Subject::default();
    subject.enrollments.push(Default::default());
    let mut window = Window::default();
    window.decision = Some(Default::default());
    let mut recording = Recording::default();
    recording.packets.push(Default::default());
    recording.ticks.push(Default::default());
    let mut shape = json!({
        "window": window,
        "exposure": Exposure::default(),
        "shadow": ShadowScore::default(),
        "recording": recording,
        "health": ServerHealth::default(),
    });
    for kind in ["window", "exposure", "shadow", "recording"] {
        shape[kind]["subject"] = json!(subject);
    }
    shape
});

/// Names the first unknown key of `line`, which is a record in every other way.
pub(super) fn check(line: &[u8]) -> Result<(), String> {
    let walk = Walk {
        name: "the record",
        shape: &SHAPE,
    };
    let walked = walk.deserialize(&mut serde_json::Deserializer::from_slice(line));
    walked.map_err(|error| {
        let place = format!(" at line {} column {}", error.line(), error.column());
        error.to_string().replace(&place, "")
    })
}

/// Reads a value beside the one that it should resemble, and keeps nothing of it.
#[derive(Clone, Copy)]
struct Walk<'a> {
    name: &'a str,
    shape: &'a Value,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        if self.shape.is_object() || self.shape.is_array() {
            value.deserialize_any(self)
        } else {
            value.deserialize_ignored_any(IgnoredAny).map(drop)
        }
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object or a list as {}", self.name)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let shape = &self.shape[0];
        while list.next_element_seed(Self { shape, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(key) = object.next_key::<String>()? {
            let Some(shape) = self.shape.get(&key) else {
                let known = self.shape.as_object().into_iter().flat_map(|it| it.keys());
                return Err(de::Error::custom(format_args!(
                    "unknown key {:?} in {}; expected one of {}",
                    &key[..key.floor_char_boundary(64)],
                    self.name,
                    Vec::from_iter(known.map(String::as_str)).join(", ")
                )));
            };
            object.next_value_seed(Walk { name: &key, shape })?;
        }
        Ok(())
    }
}
