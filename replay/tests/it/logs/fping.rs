//! fping's lines and lists.

use slackline_replay::import::Format;

use super::simulated::{EPOCH_MS, assert_warns, counts, links, rtt};
use crate::{read, refusal, rows};

/// A line of `fping -D -p 10`. A timeout is reported half a second after its request.
fn line(host: &str, request: u32, is_lost: bool) -> String {
    let ms = if is_lost { 500.0 } else { rtt(request) };
    let seconds = (EPOCH_MS + f64::from(request) * 10.0 + ms) / 1e3;
    let result = match is_lost {
        true => "timed out".into(),
        false => format!("64 bytes, {ms:.1} ms"),
    };
    format!("[{seconds:.5}] {host:12} : [{request}], {result} (32.4 avg, 2% loss)\n")
}

#[test]
fn timeouts_are_losses_in_the_place_of_their_requests() {
    let is_lost = |request: u32| request.is_multiple_of(40);
    let mut lines = Vec::from_iter((0..200).map(|at| line("192.0.2.1", at, is_lost(at))));
    lines.sort();
    let summary = "\n192.0.2.1 : xmt/rcv/%loss = 200/195/2%, min/avg/max = 30.0/33.9/37.8\n";
    let capture = read(
        [
            "$ fping -D -c 200 -p 10 192.0.2.1\n",
            &lines.concat(),
            summary,
        ]
        .concat(),
    );
    assert_eq!(
        (capture.facts.format, counts(&capture)),
        (Format::Fping, (195, 5, 10.0))
    );
    assert_warns(&capture, &[]);
    assert_eq!(rows(capture)[40], (400.0, None));
}

#[test]
fn each_host_is_a_link() {
    let round = |at: u32| line("a.example", at, false) + &line("2001:db8::2", at, at % 10 == 3);
    let duplicate = "a.example    : duplicate for [49], 64 bytes, 45.0 ms\n";
    let log = String::from_iter((0..50).map(round)) + duplicate;
    assert_eq!(
        links(&log),
        [("a.example".into(), 50, 0), ("2001:db8::2".into(), 45, 5)]
    );
}

#[test]
fn a_list_is_read_unless_it_repeats_the_lines_before() {
    let list = "h : 30.0 - 32.8\n";
    let quiet = read(format!("$ fping -q -C 3 -p 20 h\n{list}"));
    assert_eq!(
        rows(quiet),
        [(0.0, Some(15.0)), (20.0, None), (40.0, Some(17.8))]
    );
    let lines = String::from_iter((0..3).map(|at| line("h", at, at == 1)));
    assert_eq!(counts(&read(lines + list)), (2, 1, 10.0));
}

#[test]
fn a_log_of_summaries_is_refused() {
    let log = "[13:30:41]\nh : xmt/rcv/%loss = 9/0/100%\n[13:30:42]\nh : xmt/rcv/%loss = 9/9/0%\n";
    assert!(refusal(log).contains("without -q, -Q"));
}

#[test]
fn a_timeout_at_the_end_of_a_run_does_not_stand_for_the_pause_before_the_next() {
    let line = |start: u32, number: u32| {
        let stamp = f64::from(start) + f64::from(number) / 100.0;
        let fate = match (start, number) {
            (1_700_000_000, 99) => "timed out",
            _ => "64 bytes, 20.0 ms",
        };
        format!("[{stamp:.5}] 192.0.2.1 : [{number}], {fate} (20.0 avg, 0% loss)\n")
    };
    let runs = [1_700_000_000, 1_700_000_030]
        .map(|start| String::from_iter((0..100).map(|at| line(start, at))));
    let capture = slackline_replay::import::read(runs.concat().as_bytes(), &Default::default());
    let facts = capture.unwrap().facts;
    assert_eq!(
        (facts.samples, facts.lost, facts.duration_ms.round()),
        (199, 1, 1_990.0)
    );
}
