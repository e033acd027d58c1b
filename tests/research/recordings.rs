//! Recordings, from a real database and from a file.

use std::sync::Arc;

use slackline_replay::Profile;
use slackline_rows::{Enrollment, Record, RecordedPacket, Recording, Subject};
use slackline_telemetry::Database;
use slackline_throttle::Micros;

use crate::{Sandbox, items, number};

/// A client at 100 frames a second on the generated link of `seed`, with its clock an hour off.
fn session(player: &str, arm: &str, seed: u64, seconds: i64) -> Record {
    let mut subject = Subject::default();
    (subject.server, subject.player, subject.session) = ("one".into(), player.into(), seed);
    (subject.connection, subject.policy) = ("wifi".into(), "fixed:window=96,margin=3".into());
    subject
        .enrollments
        .push(Enrollment::new("windows", 1, arm, "all"));
    let link = Profile::Wifi.generate(seed, Micros::millis(seconds * 1000));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
    let mut chunk = Recording::new(Arc::new(subject), 0, now);
    chunk.round_trip_us = Some(2 * link.floor().get());
    for ((time, delay), number) in link.rows().zip(0..) {
        let arrival = delay.map(|delay| (time + delay).get());
        chunk.packets.push(RecordedPacket::new(
            number,
            time.get() + 3_600_000_000,
            arrival,
            0,
        ));
    }
    chunk.into()
}

#[tokio::test(flavor = "multi_thread")]
async fn recordings_replay_alike_from_the_database_and_from_a_file() {
    let records = [
        session("ann", "a", 1, 40),
        session("bo", "b", 2, 40),
        session("cy", "b", 3, 2),
    ];
    let database = Database::temporary().await.unwrap();
    database.store(&records).await.unwrap();
    let sandbox = Sandbox::new();
    let stored = |options: &str| format!("replay --database-url {} {options}", database.url());

    assert_eq!(
        items(&sandbox.json(&stored("--experiment windows --policy acf"))).len(),
        2
    );
    assert_eq!(
        items(&sandbox.json(&stored("--arm b --policy acf"))).len(),
        1
    );
    sandbox.refuses(&stored("--player nobody"), "no recording");
    sandbox.refuses(&stored("--player cy"), "too short");

    let ann = &sandbox.json(&stored("--player ann --as-recorded"))[0];
    assert!(ann["policy"] == "fixed:window=96,margin=3" && ann["kind"] == "wifi");
    sandbox.write("ann.jsonl", serde_json::to_string(&records[0]).unwrap());
    assert_eq!(
        sandbox.json("replay ann.jsonl --as-recorded")[0]["cost_ms"],
        ann["cost_ms"]
    );

    // The same link and frames, without the recording's two clocks.
    sandbox.generate("link.csv", Profile::Wifi, 1, 40);
    let direct = &sandbox.json("replay link.csv --fps 100 --policy fixed:window=96,margin=3")[0];
    assert!((number(ann, "buffering_ms") - number(direct, "buffering_ms")).abs() < 0.1);
    assert!((number(ann, "starved_share") - number(direct, "starved_share")).abs() < 0.002);
    assert_ne!(
        sandbox.json("replay ann.jsonl --as-recorded --fps 30")[0]["cost_ms"],
        ann["cost_ms"]
    );
}
