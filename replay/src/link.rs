//! A simulated link: the delay or loss of a packet, by the time at which it is sent.

use std::sync::Arc;

use slackline_throttle::Micros;

use crate::{Profile, Trace};

/// Both directions between one client and its server. Clones share their traces.
///
/// A trace describes an uplink. The downlink takes that trace's floor, unless it is given a trace
/// of its own, which plays at the same time. Traces repeat when they end.
///
/// ```
/// use slackline_replay::{Link, Trace};
/// use slackline_throttle::Micros;
///
/// let ms = Micros::millis;
/// let trace = Trace::from_rows([(ms(0), Some(ms(20))), (ms(10), None)])?;
/// let link = Link::playing(trace);
/// assert_eq!(link.up.delay(ms(10)), None);
/// assert_eq!(link.down.delay(ms(10)), Some(ms(20)));
/// # Ok::<(), slackline_replay::trace::TraceError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// From the client to the server.
    pub up: OneWay,
    /// From the server to the client.
    pub down: OneWay,
}

impl Link {
    /// A generated link repeats after this long.
    pub const GENERATED_LENGTH: Micros = Micros::millis(300_000);

    /// A link without jitter or loss.
    pub fn steady(up: Micros, down: Micros) -> Self {
        Self {
            up: OneWay::steady(up),
            down: OneWay::steady(down),
        }
    }

    /// Plays `trace` on the uplink. The downlink takes its floor.
    pub fn playing(trace: impl Into<Arc<Trace>>) -> Self {
        let trace = trace.into();
        Self {
            down: OneWay::steady(trace.floor()),
            up: OneWay::playing(trace),
        }
    }

    /// A link of the profile's kind in both directions.
    pub fn generated(profile: Profile, seed: u64) -> Self {
        let up = OneWay::playing(profile.generate(seed, Self::GENERATED_LENGTH));
        // Both directions of a path are about as long and as rough, but their spikes differ.
        let down = OneWay {
            start: up.length() / 2,
            ..up.clone()
        };
        Self { up, down }
    }

    /// Skips `start` of both traces, so that clients who share them do not move in step.
    pub fn starting_at(mut self, start: Micros) -> Self {
        self.up.start += start;
        self.down.start += start;
        self
    }
}

/// One direction of a [`Link`]. A packet's delay is the sum of what each field adds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OneWay {
    /// The delay that every packet has.
    pub base: Micros,
    /// Further delay, and loss.
    pub trace: Option<Arc<Trace>>,
    /// The position in the trace at time 0.
    pub start: Micros,
    /// Packets are held back and released together this often. Zero holds none.
    pub burst: Micros,
}

impl OneWay {
    /// Every packet takes `delay`.
    pub fn steady(delay: Micros) -> Self {
        Self {
            base: delay,
            ..Self::default()
        }
    }

    /// Every packet has the delay or loss that `trace` gives it.
    pub fn playing(trace: impl Into<Arc<Trace>>) -> Self {
        Self {
            trace: Some(trace.into()),
            ..Self::default()
        }
    }

    /// The delay of a packet sent at `sent`, or `None` if it is lost.
    pub fn delay(&self, sent: Micros) -> Option<Micros> {
        let traced = match &self.trace {
            Some(trace) => trace.fate_looped(self.start + sent)?,
            None => Micros::ZERO,
        };
        let until_burst = (-sent.get()).checked_rem_euclid(self.burst.get());
        Some(self.base + traced + Micros::new(until_burst.unwrap_or(0)))
    }

    /// The minimum delay.
    pub fn floor(&self) -> Micros {
        self.base + self.trace.as_deref().map_or(Micros::ZERO, Trace::floor)
    }

    /// The length of its trace, or zero.
    pub fn length(&self) -> Micros {
        self.trace.as_deref().map_or(Micros::ZERO, Trace::end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(way: &OneWay) -> [Option<f64>; 4] {
        [0, 10, 20, 30].map(|sent| way.delay(Micros::millis(sent)).map(Micros::ms))
    }

    #[test]
    fn a_trace_repeats_and_the_downlink_takes_its_floor_or_a_trace_of_its_own() {
        let ms = Micros::millis;
        let rows = [(ms(0), Some(ms(50))), (ms(10), None), (ms(20), Some(ms(5)))];
        let mut link = Link::playing(Trace::from_rows(rows).unwrap());
        assert_eq!(delays(&link.up), [Some(50.0), None, Some(5.0), Some(50.0)]);
        assert_eq!(delays(&link.down), [Some(5.0); 4]);

        link.down = link.up.clone();
        let later = link.starting_at(ms(10));
        assert_eq!(delays(&later.up), [None, Some(5.0), Some(50.0), None]);
        assert_eq!(delays(&later.down), delays(&later.up));
    }

    #[test]
    fn a_packet_waits_for_the_next_burst() {
        let way = OneWay {
            burst: Micros::millis(30),
            ..OneWay::steady(Micros::millis(7))
        };
        assert_eq!(delays(&way), [7.0, 27.0, 17.0, 7.0].map(Some));
    }
}
