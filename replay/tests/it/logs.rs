//! The output of ping, irtt and flent.

use serde_json::json;
use slackline_replay::import::{self, Format, Measure, Options};

use crate::{read, refusal, rows};

fn reply(number: u32, ms: f64) -> String {
    format!("64 bytes from 192.0.2.1: icmp_seq={number} ttl=59 time={ms} ms\n")
}

#[test]
fn a_stamped_ping_is_sent_a_round_trip_before_its_reply_and_may_come_late() {
    let log = [
        format!("[1750000000.040] {}", reply(1, 40.0)),
        "[1750000000.020] no answer yet for icmp_seq=2\n".into(),
        format!("[1750000000.070] {}", reply(4, 40.0)),
        format!("[1750000000.110] {}", reply(2, 100.0)),
    ];
    let wanted = [
        (0.0, Some(20.0)),
        (10.0, Some(80.0)),
        (20.0, None),
        (30.0, Some(20.0)),
    ];
    assert_eq!(rows(read(log.concat())), wanted);
}

#[test]
fn sequence_numbers_wrap_without_a_false_loss() {
    let facts = read(
        [65_534, 65_535, 0, 2]
            .map(|number| reply(number, 9.0))
            .concat(),
    )
    .facts;
    assert_eq!((facts.samples, facts.lost), (4, 1));
}

#[test]
fn a_ping_without_stamps_takes_its_interval_from_the_summary_or_says_what_it_assumed() {
    let replies = [1, 2, 3].map(|number| reply(number, 9.0)).concat();
    let summary = "--- h ping statistics ---\n\
                   5 packets transmitted, 3 received, 40% packet loss, time 80ms\n";
    let facts = read(format!("{replies}{summary}")).facts;
    assert_eq!((facts.interval_ms, facts.lost), (20.0, 2));
    assert!(read(replies).warnings[0].contains("--interval"));
}

#[test]
fn windows_losses_are_found_in_a_language_that_is_not_listed() {
    let reply = |ms| format!("Vastaus isännältä 192.0.2.1: tavuja=32 aika={ms} ms TTL=55\n");
    let lost = "Pyyntö aikakatkaistiin.\n";
    let log = format!(
        "Ping-isäntä: 192.0.2.1\n{}{lost}{}{lost}",
        reply(30),
        reply(34)
    );
    let wanted = [
        (0.0, Some(15.0)),
        (1e3, None),
        (2e3, Some(19.0)),
        (3e3, None),
    ];
    assert_eq!(rows(read(log)), wanted);
}

#[test]
fn a_windows_reply_that_says_unreachable_is_a_loss() {
    let log = "Pinging 192.0.2.1 with 32 bytes of data:\n\
               Reply from 192.0.2.9: Destination host unreachable.\n\
               Reply from 192.0.2.1: bytes=32 time=12ms TTL=55\n\nPing statistics for 192.0.2.1:\n\
               Packets: Sent = 2, Received = 2, Lost = 0 (0% loss),\n";
    assert_eq!(rows(read(log)), [(0.0, None), (1e3, Some(6.0))]);
}

#[test]
fn a_windows_log_in_an_old_code_page_is_read() {
    let line = "Ответ от 192.0.2.1: число байт=32 время=37мс TTL=55\r\n".repeat(3);
    for encoding in [encoding_rs::IBM866, encoding_rs::WINDOWS_1251] {
        let facts = read(encoding.encode(&line).0).facts;
        assert_eq!((facts.samples, facts.max_ms), (3, Some(37.0)));
    }
}

#[test]
fn irtt_counts_a_loss_only_on_the_leg_that_had_it() {
    let trip = |ms: u64, lost: &str| {
        let delay = json!({"rtt": 30e6, "send": 20e6, "receive": 10e6});
        json!({
            "lost": lost,
            "timestamps": {"client": {"send": {"monotonic": ms * 1_000_000}}},
            "delay": if lost == "false" { delay } else { json!({}) },
        })
    };
    let trips = [trip(0, "false"), trip(10, "true_down"), trip(20, "true_up")];
    let file = json!({"round_trips": trips}).to_string();
    assert_eq!(
        rows(read(&file)),
        [(0.0, Some(15.0)), (10.0, None), (20.0, None)]
    );
    let options = Options {
        measure: Some(Measure::OneWay),
        ..Options::default()
    };
    let up = import::read(file.as_bytes(), &options).unwrap();
    assert_eq!(rows(up), [(0.0, Some(20.0)), (20.0, None)]);
    assert!(refusal(&file[..file.len() - 9]).contains("cut short"));
}

#[test]
fn flent_gives_its_icmp_series_with_the_gaps_as_losses() {
    let file = json!({"metadata": {"NAME": "rrul"}, "raw_values": {
        "Ping (ms) ICMP": [
            {"seq": 1.0, "t": 1750000000.04, "val": 40.0},
            {"seq": 3.0, "t": 1750000000.16, "val": 60.0},
        ],
        "Ping (ms) UDP BE": [{"t": 1750000000.0, "val": 7.0}],
        "TCP upload": [{"t": 1750000000.0, "val": 900.0, "dur": 0.2}],
    }});
    let capture = read(crate::gzip(file.to_string().as_bytes()));
    assert_eq!(capture.facts.format, Format::Flent);
    assert!(capture.warnings[0].contains("UDP BE"));
    assert_eq!(
        rows(capture),
        [(0.0, Some(20.0)), (50.0, None), (100.0, Some(40.0))]
    );
}
