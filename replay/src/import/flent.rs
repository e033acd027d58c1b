//! Flent's data files: one of the round-trip series among their raw values.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};

use super::{
    Capture, Format, Measure, Options, capture::Builder, json_stream::each, sequence::Requests,
};
use crate::{ReadError, error::quoted, table::same_name};

/// Flent's default step, for a series too short to show its own.
const STEP_MS: f64 = 200.0;

#[derive(Deserialize)]
struct Point {
    /// When the reply came, in Unix seconds.
    t: Option<f64>,
    /// The round trip in milliseconds.
    val: Option<f64>,
    seq: Option<f64>,
}

pub(super) struct Series<'o> {
    wanted: Option<&'o str>,
    /// Every round-trip series in the file; `None` until its raw values are met.
    names: Option<Vec<String>>,
    chosen: Option<(String, Builder)>,
}

impl<'o> Series<'o> {
    pub(super) fn new(options: &'o Options) -> Self {
        Self {
            wanted: options.delay_column.as_deref(),
            names: None,
            chosen: None,
        }
    }

    /// ICMP is preferred: it is sent on a schedule, while netperf's UDP waits for each reply.
    fn is_better(&self, name: &str) -> bool {
        match (self.wanted, &self.chosen) {
            (Some(wanted), _) => same_name(name, wanted),
            (None, None) => true,
            (None, Some((chosen, _))) => name.contains("ICMP") && !chosen.contains("ICMP"),
        }
    }

    /// `None` if the file was not flent's.
    pub(super) fn finish(self) -> Option<Result<Capture, ReadError>> {
        let names: Vec<_> = self.names?.iter().map(|name| quoted(name)).collect();
        let list = names.join(", ");
        let Some((name, mut capture)) = self.chosen else {
            let problem = match self.wanted.filter(|_| !names.is_empty()).map(quoted) {
                Some(wanted) => format!("no series named {wanted} has values; there are {list}"),
                None => "this flent file has no ping series; run a test that has one".into(),
            };
            return Some(Err(ReadError::new(problem)));
        };
        if self.wanted.is_none() && names.len() > 1 {
            let name = quoted(&name);
            capture.warn(format!(
                "reading the series {name}; --delay-column picks among {list}"
            ));
        }
        Some(capture.finish(Format::Flent, Measure::RoundTrip))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Series<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &mut Series<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("flent's series by name")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut names = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            let is_round_trip = name.starts_with("Ping") || name.contains("RTT");
            if is_round_trip && self.is_better(&name) {
                let mut requests = Requests::default();
                map.next_value_seed(each(|Point { t, val, seq }| {
                    let received_ms = t.map(|seconds| seconds * 1e3);
                    Ok(requests.add(seq.map(|seq| seq as i64), val, received_ms)?)
                }))?;
                requests.end_run(STEP_MS);
                if !requests.capture.rows.is_empty() {
                    self.chosen = Some((name.clone(), requests.capture));
                }
            } else {
                map.next_value::<IgnoredAny>()?;
            }
            if is_round_trip && names.len() < 30 {
                names.push(name);
            }
        }
        self.names = Some(names);
        Ok(())
    }
}
