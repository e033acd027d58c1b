//! The JSON that `irtt client -o` writes. Its times are nanoseconds.

use serde::Deserialize;

use super::{
    capture::{Builder, Capture, Format},
    options::{Measure, Options},
};
use crate::{ReadError, error::quoted};

#[derive(Deserialize)]
pub(super) struct RoundTrip {
    /// `"false"`, `"true"`, `"true_up"` or `"true_down"`.
    #[serde(default)]
    lost: serde_json::Value,
    timestamps: Timestamps,
    #[serde(default)]
    delay: Delay,
}

#[derive(Deserialize)]
struct Timestamps {
    client: Stamps,
}

#[derive(Deserialize)]
struct Stamps {
    send: Stamp,
}

#[derive(Deserialize)]
struct Stamp {
    monotonic: Option<f64>,
    wall: Option<f64>,
}

#[derive(Deserialize, Default)]
struct Delay {
    rtt: Option<f64>,
    send: Option<f64>,
    receive: Option<f64>,
}

/// The part of the round trip that is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leg {
    Both,
    Up,
    Down,
}

impl Leg {
    pub(super) fn of(options: &Options) -> Result<Self, ReadError> {
        match (options.delay_column.as_deref(), options.measure) {
            (Some("send"), _) | (None, Some(Measure::OneWay)) => Ok(Self::Up),
            (Some("rtt") | None, _) => Ok(Self::Both),
            (Some("receive"), _) => Ok(Self::Down),
            (Some(other), _) => Err(ReadError::new(format!(
                "irtt has no delay named {}; --delay-column takes rtt, send or receive",
                quoted(other)
            ))),
        }
    }

    pub(super) fn measure(self) -> Measure {
        match self {
            Self::Both => Measure::RoundTrip,
            Self::Up | Self::Down => Measure::OneWay,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Both => "`rtt`",
            Self::Up => "the send delay",
            Self::Down => "the receive delay",
        }
    }
}

pub(super) struct Packets {
    /// An error only if the file turns out to be irtt's.
    leg: Result<Leg, ReadError>,
    capture: Builder,
}

impl Packets {
    pub(super) fn new(options: &Options) -> Self {
        let (leg, capture) = (Leg::of(options), Builder::default());
        Self { leg, capture }
    }

    pub(super) fn add(&mut self, trip: RoundTrip) -> Result<(), ReadError> {
        let leg = self.leg.clone()?;
        let Stamp { monotonic, wall } = trip.timestamps.client.send;
        let no_time = || ReadError::new("a packet has no send time");
        let sent_ms = monotonic.or(wall).ok_or_else(no_time)? / 1e6;
        let (delay, lost_elsewhere) = match leg {
            Leg::Both => (trip.delay.rtt, false),
            Leg::Up => (trip.delay.send, trip.lost == "true_down"),
            Leg::Down => (trip.delay.receive, trip.lost == "true_up"),
        };
        if lost_elsewhere {
            // No loss on this leg and no measurement of it: the row before stands.
            return Ok(());
        }
        let is_lost =
            trip.lost == true || trip.lost.as_str().is_some_and(|s| s.starts_with("true"));
        let is_sound =
            |delay: &f64| *delay >= 0.0 && trip.delay.rtt.is_none_or(|rtt| *delay <= rtt);
        if !is_lost && delay.filter(is_sound).is_none() {
            return Err(ReadError::new(match leg {
                Leg::Both => "a packet that was not lost has no round trip, or a negative one",
                _ => {
                    "the one-way delays are missing, or the two clocks were not in step; \
                     use the round trip, with --measure round-trip"
                }
            }));
        }
        let delay_ms = delay.filter(|_| !is_lost).map(|ns| ns / 1e6);
        Ok(self.capture.push(sent_ms, delay_ms)?)
    }

    /// `None` if the file was not irtt's.
    pub(super) fn finish(self) -> Option<Result<Capture, ReadError>> {
        let leg = self.leg.ok().filter(|_| !self.capture.rows.is_empty())?;
        let capture = self.capture.finish(Format::Irtt, leg.measure());
        Some(capture.map(|mut capture| {
            capture.read_as = format!("JSON, {} in ns, times from the client's clock", leg.name());
            capture
        }))
    }
}
