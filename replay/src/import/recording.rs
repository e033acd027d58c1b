//! A live server's recordings: send times on one clock and arrivals on another.

use std::{collections::BTreeMap, sync::Arc};

use slackline_rows::{Record, RecordedPacket, Recording, Subject};

use super::{Capture, Format, Measure, capture::Builder, drift, json_stream};
use crate::{
    ReadError,
    error::quoted,
    text::Text,
    trace::{MAX_ROWS, TraceError},
};

/// For a recording that holds no round trip.
const ASSUMED_RTT_US: i64 = 40_000;
/// What is left of a time in which the client was away or nothing was recorded: a frame at 60 Hz.
const GAP_MS: f64 = 1e3 / 60.0;
/// Twice what the fullest chunk takes with indentation.
const MAX_RECORD_BYTES: usize = 32 << 20;

/// Turns one session's chunks, in any order, into a capture with a row for each packet.
///
/// The drift between the clocks is estimated and taken out. Their offset cannot be told from the
/// delay, so the fastest packet is given half the least round trip. Times in which the client was
/// away, or for which chunks are missing, are cut out.
///
/// # Errors
/// If no packet arrived, or the session is past the limits of a trace.
pub fn from_recording(chunks: &[Recording]) -> Result<Capture, ReadError> {
    let mut session = Chunks::default();
    chunks.iter().for_each(|chunk| session.add(chunk.clone()));
    session.finish()
}

pub(super) fn detect(head: &str) -> bool {
    let start = head.chars().filter(|c| !c.is_ascii_whitespace()).take(16);
    String::from_iter(start).starts_with("{\"recording\":")
}

/// Reads a `{"recording": …}` record a line, as `slackline export` writes them.
pub(super) fn read(text: Text) -> Result<Vec<Capture>, ReadError> {
    let mut sessions: BTreeMap<(String, u64), Chunks> = BTreeMap::new();
    let mut packets = 0;
    for record in json_stream::parser(text, MAX_RECORD_BYTES).into_iter() {
        let damaged = |cause| ReadError::new(format!("the recording cannot be read: {cause}"));
        if let Record::Recording(chunk) = record.map_err(damaged)? {
            packets += chunk.packets.len() + 1;
            if packets > MAX_ROWS {
                return Err(TraceError::TooManyRows.into());
            }
            let key = (chunk.subject.server.clone(), chunk.subject.session);
            sessions.entry(key).or_default().add(chunk);
        }
    }
    // A player who left at once should not keep the others from being read.
    let mut captures: Vec<_> = sessions.into_values().map(Chunks::finish).collect();
    if captures.iter().any(Result::is_ok) {
        captures.retain(Result::is_ok);
    }
    captures.into_iter().collect()
}

/// What has been read of one session.
#[derive(Default)]
struct Chunks {
    /// By sequence, so that a chunk that was sent twice counts once.
    chunks: BTreeMap<u32, (Arc<Subject>, Vec<RecordedPacket>)>,
    round_trip_us: Option<i64>,
}

impl Chunks {
    fn add(&mut self, chunk: Recording) {
        let trips = [self.round_trip_us, chunk.round_trip_us];
        self.round_trip_us = trips.into_iter().flatten().filter(|trip| *trip >= 0).min();
        self.chunks
            .insert(chunk.sequence, (chunk.subject, chunk.packets));
    }

    /// Each packet, with the number of its chunk.
    fn packets(&self) -> impl Iterator<Item = (u32, &RecordedPacket)> {
        let chunks = self.chunks.iter();
        chunks.flat_map(|(number, (_, packets))| packets.iter().map(|packet| (*number, packet)))
    }

    fn finish(self) -> Result<Capture, ReadError> {
        let transit = |packet: &RecordedPacket| {
            let transit = packet.arrival_us?.saturating_sub(packet.sent_us);
            Some((packet.sent_us, transit))
        };
        let transits = || self.packets().filter_map(|(_, packet)| transit(packet));
        let none = || ReadError::new("no packet arrived in this recording");
        let (origin, first_transit) = transits().next().ok_or_else(none)?;
        let drift = drift::estimate([transits()]);
        let undrifted_ms = |(sent, transit): (i64, i64)| {
            let drifted = drift * sent.saturating_sub(origin) as f64;
            (transit.saturating_sub(first_transit) as f64 - drifted) / 1e3
        };
        let min_ms = transits().map(undrifted_ms).fold(f64::INFINITY, f64::min);

        let mut capture = Builder::default();
        if self.round_trip_us.is_none() {
            capture.warn("the recording holds no round trip, so its floor is taken to be 20 ms");
        }
        let floor_ms = self.round_trip_us.unwrap_or(ASSUMED_RTT_US) as f64 / 2e3;
        let (mut time_ms, mut cut_ms) = (0.0, 0.0);
        let mut previous: Option<(u32, &RecordedPacket)> = None;
        for (chunk, packet) in self.packets() {
            if let Some((last_chunk, last)) = previous {
                let frame_ms = packet.sent_us.saturating_sub(last.sent_us) as f64 / 1e3;
                if frame_ms <= 0.0 {
                    continue;
                }
                let is_gap = packet.epoch != last.epoch || chunk - last_chunk > 1;
                let kept_ms = frame_ms.min(if is_gap { GAP_MS } else { f64::INFINITY });
                cut_ms += frame_ms - kept_ms;
                time_ms += kept_ms * (1.0 + drift);
            }
            previous = Some((chunk, packet));
            let delay_ms = transit(packet).map(|it| undrifted_ms(it) - min_ms + floor_ms);
            capture.push(time_ms, delay_ms)?;
        }
        if cut_ms > 0.0 {
            let seconds = cut_ms / 1e3;
            capture.warn(format!("{seconds:.1} s, away or not recorded, are cut out"));
        }
        let mut policies = Vec::from_iter(self.chunks.values().map(|it| it.0.policy.as_str()));
        policies.dedup();
        if let [first, second, ..] = policies[..] {
            let (first, second) = (quoted(first), quoted(second));
            capture.warn(format!(
                "the policy changed from {first} to {second} during the recording; a replay plays \
                 one policy throughout, and --as-recorded takes the first"
            ));
        }
        let mut capture = capture.finish(Format::Recording, Measure::OneWay)?;
        capture.facts.drift_ppm = Some(drift * 1e6);
        capture.read_as = "send times on the client's clock, arrivals on the server's".into();
        capture.subject = self.chunks.into_values().next().map(|(subject, _)| subject);
        Ok(capture)
    }
}
