//! Flent's data files: the finest series of delays among their raw values.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};

use super::{
    capture::{Capture, Format},
    json_stream::each,
    options::{Measure, Options},
    requests::{Fate, Requests},
    timeline::{Interval, Stamp},
    timing::{SILENT, UNMEASURED},
};
use crate::{ReadError, error::quoted, table::same_name};

/// Flent's default step, for a series too short to show its own.
const STEP: Interval = Interval {
    ms: 200.0,
    source: None,
};

#[derive(Deserialize)]
struct Point {
    /// When the reply came, in Unix seconds.
    t: Option<f64>,
    /// The delay in milliseconds. Before version 4, netperf's is transactions a second.
    val: Option<f64>,
    seq: Option<f64>,
    /// Only netperf has this: the seconds that the point is the mean of.
    dur: Option<f64>,
    /// Only D-ITG has this, and its delays are one way.
    size: Option<f64>,
}

/// One series that has been read.
#[derive(Default)]
struct Candidate {
    name: String,
    requests: Requests,
    /// The earliest and the latest `t`.
    span: Option<(f64, f64)>,
    is_netperf: bool,
    is_one_way: bool,
}

impl Candidate {
    fn add(&mut self, point: Point) -> Result<(), ReadError> {
        self.is_netperf |= point.dur.is_some();
        self.is_one_way |= point.size.is_some();
        let stamp = point.t.map(|t| {
            let (from, to) = self.span.unwrap_or((t, t));
            self.span = Some((from.min(t), to.max(t)));
            Stamp {
                ms: (t - point.dur.unwrap_or(0.0)) * 1e3,
                resolution_ms: 0.0,
                is_arrival: point.dur.is_none(),
            }
        });
        let fate = point.val.map_or(Fate::Lost, Fate::Reply);
        (self.requests).add(point.seq.map(|seq| seq as u32), fate, stamp, STEP)
    }

    /// Higher is better. It is the points in a second, weighted so that of series with about one
    /// step, ICMP is taken. netperf's points are means, which hide the jitter.
    fn merit(&self) -> f64 {
        let steps = self.requests.capture.rows.len().saturating_sub(1) as f64;
        let rate = self
            .span
            .map_or(0.0, |(from, to)| steps / (to - from).max(1e-3));
        let weight = if self.name.contains("ICMP") { 1.5 } else { 1.0 };
        if self.is_netperf { -1.0 } else { rate * weight }
    }

    fn finish(mut self, version: f64) -> Result<Capture, ReadError> {
        let is_rate = self.is_netperf && version < 4.0;
        let capture = &mut self.requests.capture;
        if is_rate {
            // A row holds a thousand times the rate, and should hold microseconds.
            for row in capture.rows.iter_mut().filter(|row| row.delay < SILENT) {
                row.delay = match row.delay {
                    0 => UNMEASURED,
                    rate => (1e9 / f64::from(rate)).round() as i32,
                };
            }
        }
        if self.is_netperf {
            capture.warn("netperf gives the mean of each step, so jitter and loss are missed");
        }
        let unit = if is_rate {
            "transactions a second"
        } else {
            "ms"
        };
        let measure = if self.is_one_way {
            Measure::OneWay
        } else {
            Measure::RoundTrip
        };
        let read_as = format!("the series {} in {unit}", quoted(&self.name));
        self.requests.finish(STEP, Format::Flent, measure, &read_as)
    }
}

pub(super) struct Series<'o> {
    /// The file format's version, which follows the values.
    pub version: Option<f64>,
    wanted: Option<&'o str>,
    /// Every series of delays in the file; `None` until its raw values are met.
    names: Option<Vec<String>>,
    chosen: Option<Candidate>,
}

impl<'o> Series<'o> {
    pub(super) fn new(options: &'o Options) -> Self {
        Self {
            version: None,
            wanted: options.delay_column.as_deref(),
            names: None,
            chosen: None,
        }
    }

    /// Takes a series that is clearly finer than the one so far. Of equals, the first stays.
    fn offer(&mut self, series: Candidate) {
        let is_better = |old: &Candidate| series.merit() > old.merit() + 0.25 * old.merit().abs();
        if !series.requests.rows().is_empty() && self.chosen.as_ref().is_none_or(is_better) {
            self.chosen = Some(series);
        }
    }

    /// `None` if the file was not flent's.
    pub(super) fn finish(self) -> Option<Result<Capture, ReadError>> {
        let names: Vec<_> = self.names?.iter().map(|name| quoted(name)).collect();
        let list = names.join(", ");
        let Some(mut chosen) = self.chosen else {
            let problem = match self.wanted.filter(|_| !names.is_empty()).map(quoted) {
                Some(wanted) => format!("no series named {wanted} has values; there are {list}"),
                None => "this flent file has no ping series; run a test that has one".into(),
            };
            return Some(Err(ReadError::new(problem)));
        };
        if self.wanted.is_none() && names.len() > 1 {
            let name = quoted(&chosen.name);
            chosen.requests.capture.warn(format!(
                "reading the series {name}; --delay-column picks among {list}"
            ));
        }
        // Flent itself takes a file without a version for the first.
        Some(chosen.finish(self.version.unwrap_or(1.0)))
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
            let is_voip = name.starts_with("VoIP") && !name.contains("::");
            let has_delays = is_voip || name.starts_with("Ping") || name.contains("RTT");
            if has_delays && self.wanted.is_none_or(|wanted| same_name(&name, wanted)) {
                let mut series = Candidate {
                    name: name.clone(),
                    ..Candidate::default()
                };
                let in_series = |cause| {
                    let fix = "--delay-column picks another series";
                    ReadError::new(format!("in {}, {cause}; {fix}", quoted(&name)))
                };
                map.next_value_seed(each(|point| series.add(point).map_err(in_series)))?;
                self.offer(series);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
            if has_delays && names.len() < 30 {
                names.push(name);
            }
        }
        self.names = Some(names);
        Ok(())
    }
}
