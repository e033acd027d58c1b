//! What a user can say about a capture where the file itself does not.

use std::str::FromStr;

use serde::Serialize;
use slackline_throttle::Response;

use super::pcap::field::{Field, TimeField};
use crate::{
    ReadError,
    table::{Decimal, Unit},
    text::MAX_BYTES,
};

/// What a capture's delays measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// From the client to the server.
    OneWay,
    /// There and back. It becomes a trace as `rtt − min(rtt)/2`.
    RoundTrip,
}

impl FromStr for Measure {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Self, ReadError> {
        match crate::table::words(text).concat().as_str() {
            "oneway" | "owd" => Ok(Self::OneWay),
            "roundtrip" | "rtt" => Ok(Self::RoundTrip),
            _ => Err(ReadError::new("expected one-way or round-trip")),
        }
    }
}

/// Answers to what a file leaves open. Errors name each by its flag, given here.
#[derive(Debug, Clone, PartialEq)]
pub struct Options {
    /// `--measure`
    pub measure: Option<Measure>,
    /// `--time-column`
    pub time_column: Option<String>,
    /// `--delay-column`: a table's column, a flent series, or irtt's `rtt`, `send` or `receive`.
    pub delay_column: Option<String>,
    /// `--arrival-column`: in a server's log, the times of arrival on its own clock.
    pub arrival_column: Option<String>,
    /// `--sequence-column`: the packets' numbers, or `none`.
    pub sequence_column: Option<String>,
    /// `--link-column`: the player or host that each row is of, or `none`.
    pub link_column: Option<String>,
    /// `--time-unit`, for a column that states none.
    pub time_unit: Option<Unit>,
    /// `--delay-unit`, for a column that states none.
    pub delay_unit: Option<Unit>,
    /// `--interval`: milliseconds between packets, in place of a table's or a ping log's times.
    pub interval_ms: Option<f64>,
    /// `--floor`: the least one-way delay in milliseconds, for a file whose two clocks hide it.
    pub floor_ms: Option<f64>,
    /// `--quantum`: the tick's length in milliseconds, which a slack log must agree with.
    pub quantum_ms: Option<f64>,
    /// `--client`: how a slack log's clients obeyed their game's hints.
    pub client: Option<Response>,
    /// `--decimal`
    pub decimal: Option<Decimal>,
    /// `--process`: whose frames to take from a PresentMon file.
    pub process: Option<String>,
    /// `--only`: the links to read, by name, where `*` stands for any text. Empty for all.
    pub only: Vec<String>,
    /// `--sequence-field`: where a packet capture's payloads hold their sequence number.
    pub sequence_field: Option<Field>,
    /// `--time-field`: where they hold their send time or tick.
    pub time_field: Option<TimeField>,
    /// The most bytes to read, after decompression.
    pub max_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            measure: None,
            time_column: None,
            delay_column: None,
            arrival_column: None,
            sequence_column: None,
            link_column: None,
            time_unit: None,
            delay_unit: None,
            interval_ms: None,
            floor_ms: None,
            quantum_ms: None,
            client: None,
            decimal: None,
            process: None,
            only: Vec::new(),
            sequence_field: None,
            time_field: None,
            max_bytes: MAX_BYTES,
        }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<(), ReadError> {
        match self.interval_ms.filter(|ms| !(1e-3..=3.6e6).contains(ms)) {
            Some(ms) => Err(ReadError::new(format!(
                "--interval {ms} is not between 0.001 ms and an hour"
            ))),
            None => Ok(()),
        }
    }

    /// Whether `--only` picks the link of this name, in any letter case.
    pub(super) fn picks(&self, name: &str) -> bool {
        let fits = |pattern: &String| matches(&pattern.to_lowercase(), &name.to_lowercase());
        self.only.is_empty() || self.only.iter().any(fits)
    }
}

/// Whether all of `name` fits `pattern`, in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let rest = pieces.next().and_then(|start| name.strip_prefix(start));
    let Some(end) = pieces.next_back() else {
        return rest == Some("");
    };
    let rest = pieces.fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(end))
}
