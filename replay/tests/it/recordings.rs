//! A live server's recordings, whose two clocks differ by an unknown offset and drift.

use std::sync::Arc;

use slackline_replay::{
    Profile, Trace,
    import::{self, Options},
};
use slackline_rows::{Record, RecordedPacket, Recording, Subject};
use slackline_throttle::Micros;

use crate::rows;

/// A client that sends at each row of `link`, on a clock that is a day off and `drift` fast.
fn record(link: &Trace, drift: f64, session: u64) -> Vec<Recording> {
    let subject = Arc::new(Subject {
        session,
        ..Subject::default()
    });
    let packet = |((time, delay), number): ((Micros, Option<Micros>), u64)| {
        let sent = 86_400_000_000 + time.scaled(1.0 + drift).get();
        RecordedPacket::new(number, sent, delay.map(|delay| (time + delay).get()), 0)
    };
    let packets: Vec<_> = link.rows().zip(0..).map(packet).collect();
    let chunk = |(packets, number): (&[RecordedPacket], u32)| {
        let mut chunk = Recording::new(subject.clone(), number, 0);
        chunk.packets = packets.to_vec();
        chunk.round_trip_us = Some(2 * link.floor().get());
        chunk
    };
    packets.chunks(500).zip(0..).map(chunk).collect()
}

/// The largest difference between the two links' delays or lengths. They must lose the same packets.
fn worst_error_ms(link: &Trace, chunks: &[Recording]) -> f64 {
    let found = import::from_recording(chunks)
        .unwrap()
        .into_trace()
        .unwrap();
    assert_eq!(found.len(), link.len());
    let stretch = (found.end() - link.end()).abs().ms();
    let error = |((_, found), (_, true_delay)): ((_, Option<Micros>), (_, Option<Micros>))| {
        assert_eq!(found.is_some(), true_delay.is_some());
        found
            .zip(true_delay)
            .map_or(0.0, |(a, b)| (a - b).abs().ms())
    };
    found
        .rows()
        .zip(link.rows())
        .map(error)
        .fold(stretch, f64::max)
}

#[test]
fn the_link_comes_back_whatever_the_offset_and_drift() {
    for profile in Profile::ALL {
        let link = profile.generate(3, Micros::millis(300_000));
        for drift in [0.0, 50e-6, -200e-6, 0.005, -0.005] {
            let error = worst_error_ms(&link, &record(&link, drift, 1));
            // The floors of these two wander, which no method can tell from a slight drift.
            let is_wandering = [Profile::Cellular, Profile::Satellite].contains(profile);
            let limit = if is_wandering { 16.0 } else { 0.5 };
            assert!(error < limit, "{profile} at {drift}: {error} ms");
        }
    }
}

#[test]
fn a_change_of_route_is_not_taken_for_drift() {
    let delay = |row: i64| Micros::millis(if row < 3000 { 20 } else { 60 } + row % 3);
    let link = Trace::from_rows((0..6000).map(|row| (Micros::millis(row * 10), Some(delay(row)))));
    let link = link.unwrap();
    for drift in [0.0, 300e-6] {
        assert!(worst_error_ms(&link, &record(&link, drift, 1)) < 0.1);
    }
}

#[test]
fn chunks_may_come_twice_or_out_of_order_and_a_missing_one_is_cut_out() {
    let link = Profile::Wired.generate(1, Micros::millis(30_000));
    let mut chunks = record(&link, 0.0, 1);
    let whole = import::from_recording(&chunks).unwrap();
    let jumbled: Vec<_> = chunks.iter().rev().chain(&chunks).cloned().collect();
    assert_eq!(import::from_recording(&jumbled).unwrap(), whole);

    chunks.remove(2);
    let holed = import::from_recording(&chunks).unwrap();
    assert!(holed.warnings[0].contains("5.0 s"), "{:?}", holed.warnings);
    assert!(holed.facts.longest_gap_ms < 17.0);
}

#[test]
fn a_file_of_records_gives_a_capture_for_each_session() {
    let link = Profile::Wifi.generate(1, Micros::millis(12_000));
    let (one, other) = (record(&link, 0.0, 1), record(&link, 0.001, 2));
    let line =
        |chunk: &Recording| serde_json::to_string(&Record::from(chunk.clone())).unwrap() + "\n";
    let file: String = one
        .iter()
        .zip(&other)
        .flat_map(|(a, b)| [line(a), line(b)])
        .collect();
    let captures = import::read_all(file.as_bytes(), &Options::default()).unwrap();
    assert_eq!(
        captures,
        [one, other].map(|chunks| import::from_recording(&chunks).unwrap())
    );
}

#[test]
fn a_file_of_the_first_version_still_opens() {
    let file = r#"{"recording":{"subject":{"player":"ann","session":7},"sequence":0,"time_us":0,
        "round_trip_us":30000,"packets":[{"sequence":1,"sent_us":500,"arrival_us":9000000},
        {"sequence":2,"sent_us":16500,"arrival_us":null},
        {"sequence":3,"sent_us":32500,"arrival_us":9036000}]}}"#;
    assert_eq!(
        rows(crate::read(file)),
        [(0.0, Some(15.0)), (16.0, None), (32.0, Some(19.0))]
    );
}
