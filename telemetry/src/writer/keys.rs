//! Finds the keys of a JSON record that no field has. Read leniently, a misspelt counter is a zero.

use std::{collections::BTreeMap, sync::LazyLock};

use serde_json::{Value, from_str, json, value::RawValue};
use slackline_rows::{
    Enrollment, Exposure, LastDecision, Outcome, RecordedPacket, RecordedTick, Recording,
    ServerHealth, ShadowScore, Window,
};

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
    let mut shape = json!({
        "window": Window::default(),
        "exposure": Exposure::default(),
        "shadow": ShadowScore::default(),
        "recording": Recording::default(),
        "health": ServerHealth::default(),
        "outcome": Outcome::default(),
    });
    shape["window"]["decision"] = json!(LastDecision::default());
    shape["recording"]["packets"] = json!([RecordedPacket::default()]);
    shape["recording"]["ticks"] = json!([RecordedTick::default()]);
    for kind in ["window", "exposure", "shadow", "recording"] {
        shape[kind]["subject"]["enrollments"] = json!([Enrollment::default()]);
    }
    shape
});

/// Describes an unknown key of `line`, which is a record in every other way.
pub(super) fn find_unknown(line: &[u8]) -> Option<String> {
    walk("the record", &String::from_utf8_lossy(line), &SHAPE)
}

/// Reads `json`, the value called `name`, beside the one that it should resemble.
fn walk(name: &str, json: &str, shape: &Value) -> Option<String> {
    if let Some(shape) = shape.get(0) {
        let items: Vec<&RawValue> = from_str(json).ok()?;
        return items.iter().find_map(|item| walk(name, item.get(), shape));
    }
    let known = shape.as_object()?;
    let given: BTreeMap<String, &RawValue> = from_str(json).ok()?;
    given.iter().find_map(|(key, value)| match known.get(key) {
        Some(shape) => walk(key, value.get(), shape),
        None => Some(format!(
            "unknown key {:?} in {name}; expected one of {}",
            &key[..key.floor_char_boundary(64)],
            Vec::from_iter(known.keys().map(String::as_str)).join(", ")
        )),
    })
}
