use std::{fmt::Write, sync::Arc};

use serde_json::{Value, json};
use slackline_dashboards::Access;
use slackline_replay::{
    Profile,
    run::{Settings, run},
};
use slackline_rows::{Record, RecordedPacket, RecordedTick, Recording, Subject};
use slackline_throttle::Micros;

use crate::site::{Site, assert_close, assert_refused, json};

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_f64)
        .collect()
}

#[test]
fn an_uploaded_capture_scores_as_in_the_library() {
    let site = Site::new(Access::loopback());
    let mut file = Vec::new();
    let trace = Profile::Cellular.generate(7, Micros::millis(20_000));
    trace.write_csv(&mut file).unwrap();
    let path = "/api/replay?policy=crossings&price=100&extrapolation-price=20";
    let answer = json(site.send("POST", path, &[], &file));

    let settings = Settings {
        price: 100.0,
        extrapolation_price: Some(20.0),
        ..Settings::default()
    };
    let score = run(&trace, &"crossings".parse().unwrap(), &settings, &mut ()).unwrap();
    assert_close(&answer["runs"][0]["cost_ms"], score.cost_ms());
    assert_eq!(answer["simulated"], false);
    let frontier = answer["frontier"].as_array().unwrap();
    let figure = |row: &Value, key: &str| row[key].as_f64().unwrap();
    assert!(frontier.len() > 3);
    assert!(frontier.is_sorted_by(|a, b| {
        figure(a, "buffering_ms") <= figure(b, "buffering_ms")
            && figure(a, "starved_share") > figure(b, "starved_share")
    }));
}

#[test]
fn a_file_that_leaves_its_units_open_can_be_explained() {
    let site = Site::new(Access::loopback());
    let mut file = "\u{feff}a;b\r\n".to_owned();
    (0..1000).for_each(|row| write!(file, "{row}0;60\r\n").unwrap());
    let send = |query: &str| {
        site.send(
            "POST",
            &format!("/api/replay?policy=none&{query}"),
            &[],
            file.as_bytes(),
        )
    };
    assert_refused(send(""), 400, "--");
    let answer = json(send(
        "time-column=a&delay-column=b&time-unit=ms&delay-unit=ms&measure=round-trip",
    ));
    assert_eq!(answer["floor_ms"], 30.0);
    // With no throttle, the offset stays at the floor + 32 ms.
    assert!(
        numbers(&answer["runs"][0]["timeline"]["offset_ms"])
            .iter()
            .all(|offset| *offset == 62.0)
    );
}

#[test]
fn bad_replays_are_refused_with_the_cause() {
    let site = Site::new(Access::loopback());
    let short = b"time_ms,delay_ms\n0,20\n10,20\n";
    for (query, words) in [
        ("policy=fixed", "too short"),
        ("policy=fixed:windw=4", "windw"),
        ("", "pick 1 to 8"),
        ("policy=forecast:model=mine.bin", "cannot load a model"),
        ("policy=none&link=pigeon", "pigeon"),
        ("policy=none&link=wifi&price=NaN", "price"),
        ("policy=none&link=wifi&tick=0", "tick"),
        ("policy=none&pacing=often", "--pacing"),
    ] {
        assert_refused(
            site.send("POST", &format!("/api/replay?{query}"), &[], short),
            400,
            words,
        );
    }
    assert_refused(
        site.send(
            "POST",
            "/api/replay?policy=none",
            &[],
            &vec![b'0'; (64 << 20) + 1],
        ),
        413,
        "64 MiB",
    );
}

#[test]
fn a_recording_shows_every_tick_and_replays_its_link() {
    let site = Site::new(Access::loopback());
    let now = site.number("floor(extract(epoch FROM now()))") as i64 - 60;
    let subject = Subject {
        player: "ann".into(),
        server: "eu-1".into(),
        session: u64::MAX - 1,
        ..Subject::default()
    };
    let mut chunk = Recording::new(Arc::new(subject), 0, now * 1_000_000);
    // The client's clock is an hour behind, and one packet takes 100 ms longer than the others.
    chunk.server_time_us = 3_600_000_000;
    for n in 0..1000 {
        let tick = RecordedTick {
            server_time_us: chunk.server_time_us + n * 16_000,
            signal_us: n * 1000,
            starved: n == 500,
            offset_us: 3_600_050_000,
            target_us: 3_600_054_000,
            ..RecordedTick::default()
        };
        let arrival = tick.server_time_us + if n == 500 { 100_000 } else { 0 };
        chunk.packets.push(RecordedPacket::new(
            n as u64,
            n * 16_000,
            Some(arrival),
            tick.offset_us,
        ));
        chunk.ticks.push(tick);
    }
    site.runtime
        .block_on(site.database.store(&[Record::Recording(chunk)]))
        .unwrap();

    let player = site.get("/api/player?player=ann");
    assert_eq!(
        site.get("/api/recorded")["recorded"][0]["player"],
        player["pseudonym"]
    );
    let session = player["recordings"][0]["session"].as_str().unwrap();
    let which = format!("player=ann&server=eu-1&session={session}");

    let timeline = &site.get(&format!("/api/recording?{which}"))["timeline"];
    assert_eq!(
        numbers(&timeline["signal_ms"]),
        (0..1000).map(f64::from).collect::<Vec<_>>()
    );
    assert_eq!(numbers(&timeline["target_ms"]), [4.0; 1000]);
    assert_eq!(
        numbers(&timeline["starved"])
            .iter()
            .position(|count| *count > 0.0),
        Some(500)
    );
    let zoomed = site.get(&format!("/api/recording?{which}&start=8&end=8.32"));
    assert_eq!(
        numbers(&zoomed["timeline"]["signal_ms"]),
        (500..=520).map(f64::from).collect::<Vec<_>>()
    );

    let replayed = site.get(&format!("/api/recording/replay?{which}&policy=acf"));
    let longest = numbers(&replayed["delay_ms"])
        .into_iter()
        .fold(0.0, f64::max);
    assert_close(
        &json!(longest),
        replayed["floor_ms"].as_f64().unwrap() + 100.0,
    );
}
