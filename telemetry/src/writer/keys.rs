//! Finds the keys of a JSON record that no field has. Read leniently, a misspelt counter is a zero.

use std::sync::LazyLock;

use serde_ignored::Path;
use serde_json::{Value, json};
use slackline_rows::{
    Enrollment, Exposure, LastDecision, Outcome, Record, RecordedPacket, RecordedTick, Recording,
    ServerHealth, ShadowScore, Window,
};

/// How many unknown keys are noted in a record, and in a batch.
pub(super) const MAX_UNKNOWN: usize = 100;

/// What to do with a record that has a key which this version does not know.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnknownKeys {
    /// For rows that a person or another program spelt.
    Refuse,
    /// For a spool, in which such a key is a later version's. It is dropped, and counted.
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

/// A key that no field has, after the kind of its record and the keys that lead to it.
pub(super) struct Unknown(Vec<String>);

/// Reads one JSON record, and finds its unknown keys on the way.
pub(super) fn parse(line: &[u8]) -> serde_json::Result<(Record, Vec<Unknown>)> {
    let (mut json, mut paths) = (serde_json::Deserializer::from_slice(line), Vec::new());
    let record = serde_ignored::deserialize(&mut json, |path| {
        let keys = keys_of(&path);
        if paths.len() < MAX_UNKNOWN && !paths.contains(&keys) {
            paths.push(keys);
        }
    })?;
    json.end()?;
    let kind = match record {
        Record::Window(_) => "window",
        Record::Exposure(_) => "exposure",
        Record::Shadow(_) => "shadow",
        Record::Recording(_) => "recording",
        Record::Health(_) => "health",
        Record::Outcome(_) => "outcome",
    };
    let unknown = |keys| Unknown([vec![kind.to_owned()], keys].concat());
    Ok((record, paths.into_iter().map(unknown).collect()))
}

fn keys_of(path: &Path) -> Vec<String> {
    match path {
        Path::Root => Vec::new(),
        Path::Map { parent, key } => {
            let mut keys = keys_of(parent);
            keys.push(key[..key.floor_char_boundary(64)].to_owned());
            keys
        }
        Path::Seq { parent, .. }
        | Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => keys_of(parent),
    }
}

impl Unknown {
    /// For example `window.counters.hits`.
    pub fn name(&self) -> String {
        self.0.join(".")
    }

    /// Why its record is refused, with the keys that would be known in its place.
    pub fn refusal(&self) -> String {
        let [.., parent, key] = &self.0[..] else {
            unreachable!("a key follows the kind of its record");
        };
        let enter = |shape: &'static Value, key: &String| shape[key].get(0).unwrap_or(&shape[key]);
        let shape = self.0[..self.0.len() - 1].iter().fold(&*SHAPE, enter);
        let known = shape.as_object().into_iter().flat_map(|it| it.keys());
        let known = Vec::from_iter(known.map(String::as_str)).join(", ");
        format!("unknown key {key:?} in {parent}; expected one of {known}")
    }
}
