//! Times in front of a log's lines, and what happens when they disagree with the sequence.

use chrono::DateTime;

use super::simulated::*;
use crate::{read, rows};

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

/// `ms` after the epoch of the simulated logs, which is 15:06:40.
fn date(ms: f64, format: &str) -> String {
    let time = DateTime::from_timestamp_micros(((EPOCH_MS + ms) * 1e3) as i64);
    time.unwrap().format(format).to_string()
}

/// 1,200 requests 20 ms apart from `start_ms`, of which 12 are lost.
fn dated(format: &str, start_ms: f64, has_summary: bool) -> String {
    let line = |ms, text: &str| format!("{}{text}\n", date(start_ms + ms, format));
    let mut log = line(0.0, HEADER.trim_end());
    for request in (1..=1_200).filter(|request| request % 100 != 50) {
        let arrival_ms = f64::from(request - 1) * 20.0 + rtt(request);
        log += &line(arrival_ms, replies([request]).trim_end());
    }
    let summary = summary(1_200, 1_188, 23_980);
    log.extend(
        summary
            .lines()
            .filter(|_| has_summary)
            .map(|text| line(24e3, text)),
    );
    log
}

#[test]
fn a_date_in_front_of_every_line_gives_the_times() {
    let formats = [
        "%F %T ",
        "%b %d %T ",
        "%b %e %T box ping[812]: ",
        "%a %b %e %T UTC %Y: ",
        "%a %d %b %Y %r CEST - ",
        "[%d/%m/%Y %T] ",
        "%m/%d/%Y %l:%M:%S %p | ",
        "%d.%m.%Y %T,%3f ",
        "%FT%T%.6f+02:00 ",
        "%FT%TZ\t",
        "%T%.6f ",
        "%s ",
        "%s%.6f: ",
        "%F %T UTC  [%s%.6f] ",
    ];
    let before_midnight_ms = 31_990_370.0;
    for format in formats {
        for (start_ms, has_summary) in [(0.0, true), (before_midnight_ms, false)] {
            let capture = read(dated(format, start_ms, has_summary));
            let (samples, lost, interval_ms) = counts(&capture);
            assert_eq!(
                (samples, lost, interval_ms.round()),
                (1_188, 12, 20.0),
                "{format}"
            );
            assert!(
                (capture.facts.duration_ms - 23_980.0).abs() < 40.0,
                "{format}"
            );
            assert_eq!(capture.warnings, [""; 0], "{format}");
        }
    }
}

#[test]
fn dates_on_lines_between_give_the_times() {
    let second = |second: u32| {
        let date = date(f64::from(second) * 1e3, "%a %b %e %T UTC %Y\n");
        date + &replies(second * 5 + 1..=second * 5 + 5)
    };
    let capture = read(String::from_iter((0..20).map(second)));
    assert_eq!(counts(&capture), (100, 0, 200.0));
    assert_warns(&capture, &[]);
}

/// The clock steps by `step_ms` at 5 s. ping prints 0.000 for a round trip that comes out negative.
fn stepping(step_ms: f64) -> String {
    let clock = |ms: f64| if ms > 5_005.0 { ms + step_ms } else { ms };
    let line = |request| {
        let sent_ms = f64::from(request) * 10.0;
        let (sent_ms, arrival_ms) = (clock(sent_ms), clock(sent_ms + rtt(request)));
        let ms = (arrival_ms - sent_ms).max(0.0);
        stamped(request, arrival_ms - ms, ms).replace("=0.0 ", "=0.000 ")
    };
    (1..=1_000).map(line).collect()
}

#[test]
fn a_step_of_the_clock_changes_neither_the_length_nor_the_extremes() {
    for step_ms in [-3_600e3, -2e3, -25.0, 2e3, 3_600e3] {
        let capture = read(stepping(step_ms));
        let facts = &capture.facts;
        let found = (
            facts.lost,
            facts.min_ms,
            facts.max_ms,
            facts.duration_ms.round(),
        );
        assert_eq!(found, (0, Some(30.0), Some(37.8), 9_990.0), "{step_ms}");
        assert!(
            facts.samples >= 996 && capture.warnings[0].contains("clock"),
            "{step_ms}"
        );
    }
}

#[test]
fn a_stalled_link_that_holds_the_sender_up_is_no_step_of_the_clock() {
    let line = |request: u32| {
        let sent_ms = f64::from(request) * 10.0;
        match request {
            ..100 => stamped(request, sent_ms, 30.0),
            100..200 => stamped(request, sent_ms, 4_030.0 - sent_ms),
            _ => stamped(request, sent_ms + 2e3, 30.0),
        }
    };
    let capture = read(String::from_iter((1..=300).map(line)));
    assert_eq!(
        (capture.facts.samples, capture.facts.duration_ms.round()),
        (300, 4_990.0)
    );
    assert_warns(&capture, &[]);
}

#[test]
fn an_outage_is_counted_however_often_the_sequence_wraps_in_it() {
    for (before, lost) in [
        (100, 60_000),
        (7_000, 60_000),
        (60_000, 10_000),
        (100, 65_600),
        (100, 190_000),
    ] {
        let capture = read(every_10_ms(
            (1..=before).chain(before + lost + 1..=before + lost + 100),
        ));
        assert_eq!(
            counts(&capture),
            (u64::from(before) + 100, lost.into(), 10.0)
        );
        assert_warns(&capture, &[]);
    }
}

#[test]
fn stamped_runs_keep_their_own_times_when_the_sequence_starts_again() {
    let line = |at: u32| stamped(at % 10 + 1, f64::from(at) * 20.0, rtt(at));
    let capture = read(String::from_iter((0..1_200).map(line)));
    assert_eq!(
        (counts(&capture), capture.facts.duplicates),
        ((1_200, 0, 20.0), 0)
    );
    assert_eq!(capture.facts.duration_ms.round(), 23_980.0);

    // The pause is about as long as an outage would be that wraps the sequence.
    let later = (1..=100).map(|at| stamped(at, 650e3 + f64::from(at) * 10.0, rtt(at)));
    assert_eq!(
        counts(&read(every_10_ms(1..=100) + &String::from_iter(later))),
        (200, 0, 10.0)
    );
}

#[test]
fn a_number_that_the_stamps_rule_out_adds_no_losses() {
    let log = [
        every_10_ms(1..=50),
        stamped(5_151, 510.0, 30.0),
        every_10_ms(52..=99),
    ];
    let capture = read(log.concat());
    assert_eq!(counts(&capture), (99, 0, 10.0));
    assert_warns(&capture, &["starts again"]);
}

#[test]
fn lines_that_were_stamped_in_batches_are_spaced_evenly() {
    let line = |request: u32| {
        let flushed_ms = f64::from(request.div_ceil(70)) * 700.0 + f64::from(request % 70) * 0.01;
        stamped(request, flushed_ms - rtt(request), rtt(request))
    };
    let capture = read(String::from_iter((1..=1_400).map(line)));
    assert_eq!(counts(&capture), (1_400, 0, 10.0));
    assert_warns(&capture, &["buffered"]);
}
