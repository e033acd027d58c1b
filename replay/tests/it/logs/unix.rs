//! ping on Linux, BusyBox and macOS: its lines, its numbers and its summary.

use slackline_replay::import::{self, Options};

use super::simulated::*;
use crate::{read, refusal, resavings, rows};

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
fn a_total_that_the_replies_contradict_is_not_believed() {
    // 599.9 s, as the releases of 2018 print it.
    let log = [HEADER, &replies(1..=600), &summary(600, 600, 1_499)].concat();
    let capture = read(&log);
    assert_eq!(counts(&capture), (600, 0, 1e3));
    assert_warns(&capture, &["not believed", "--interval"]);
    assert_eq!(
        read(format!("$ ping -i 0.2 h\n{log}")).facts.interval_ms,
        200.0
    );

    let capture = read(log + "rtt min/avg/max/mdev = 30.0/33.9/37.8/2.3 ms, pipe 16\n");
    assert_eq!(counts(&capture), (600, 0, 2.5));
    assert_warns(&capture, &[]);
}

#[test]
fn replies_out_of_wait_time_are_neither_a_time_nor_lost() {
    let log = [
        "$ sudo ping -i 0.01 -W 100 192.0.2.1\nPING 192.0.2.1 (192.0.2.1): 56 data bytes\n",
        &replies((0..300).filter(|request| request % 100 != 50)),
        "--- 192.0.2.1 ping statistics ---\n300 packets transmitted, 300 packets received, ",
        "0.0% packet loss, 3 packets out of wait time\n",
    ];
    let capture = read(log.concat());
    assert_eq!(counts(&capture), (297, 0, 10.0));
    assert_warns(&capture, &["-W"]);
    assert!(capture.reading().contains("times from the command"));
}

#[test]
fn a_summary_that_disagrees_with_the_lines_is_named() {
    let excerpt = [HEADER, &replies(1..=5), "...\n", &replies(996..=1000)].concat();
    let capture = read(excerpt + &summary(1000, 990, 19_980));
    assert_eq!((capture.facts.samples, capture.facts.lost), (10, 0));
    assert!(capture.warnings[0].contains("part of the log is missing"));

    let capture = read(replies(1..=50) + &summary(40, 40, 39_000));
    assert_eq!(counts(&capture), (50, 0, 1e3));
    assert_warns(&capture, &["the lines are believed"]);
}

#[test]
fn a_sequence_that_starts_again_is_a_new_run() {
    // The second run lost its first request, and the third its fifth.
    let runs = [
        replies(1..=10),
        replies(2..=10),
        replies((1..=4).chain(6..=10)),
        replies(1..=10),
    ];
    let facts = read(runs.concat()).facts;
    assert_eq!((facts.samples, facts.lost, facts.duplicates), (38, 2, 0));

    let facts = read(reply(1, 30.0).repeat(25)).facts;
    assert_eq!((facts.samples, facts.lost, facts.duplicates), (25, 0, 0));

    // Further back than a late reply could be.
    let facts = read(replies(1..=9_000) + &replies(1..=5)).facts;
    assert_eq!((facts.samples, facts.lost), (9_005, 0));
}

#[test]
fn a_late_or_repeated_reply_is_no_new_run() {
    let log = [replies([1, 3, 4, 2]), replies(5..=20), replies([20, 21])];
    let facts = read(log.concat()).facts;
    assert_eq!((facts.samples, facts.lost, facts.duplicates), (21, 0, 1));
}

#[test]
fn a_long_outage_without_stamps_is_found_from_the_numbers() {
    let facts = read(replies((1..=100).chain(60_101..=60_200))).facts;
    assert_eq!((facts.samples, facts.lost), (200, 60_000));

    let facts = read(replies((60_000..60_100).chain(70_100..70_200))).facts;
    assert_eq!((facts.samples, facts.lost), (200, 10_000));

    let log = [HEADER, &replies((1..=7_000).chain(67_001..=67_100))].concat();
    let capture = read(log);
    assert_eq!((capture.facts.samples, capture.facts.lost), (7_100, 60_000));
    assert_warns(&capture, &["wrapped", "--interval"]);
}

#[test]
fn replies_without_a_time_are_not_lost() {
    let truncated =
        |number| format!("76 bytes from 192.0.2.1: icmp_seq={number} ttl=57 (truncated)\n");
    let message = refusal((1..=20).map(truncated).collect::<String>() + &summary(20, 20, 380));
    assert!(message.contains("20 of the replies are truncated") && message.contains("not lost"));

    let cut_off = "64 bytes from 192.0.2.1: icmp_seq=2";
    let capture = read(
        [
            &every_10_ms(1..=20),
            &truncated(21),
            &every_10_ms(22..=25),
            cut_off,
        ]
        .concat(),
    );
    assert_eq!(counts(&capture), (24, 0, 10.0));
    assert_warns(&capture, &["truncated", "cut off"]);
}

#[test]
fn a_line_that_is_not_understood_is_reported_and_no_loss() {
    let notes = "Switched to 5 GHz\nsaw icmp_seq=900 in the router's log\n";
    let capture = read([HEADER, &every_10_ms(1..=3), notes, &every_10_ms(4..=6)].concat());
    assert_eq!(counts(&capture), (6, 0, 10.0));
    assert_warns(
        &capture,
        &["2 lines are not understood, and are left out; the first is line 5: \"Switched"],
    );
}

#[test]
fn a_damaged_number_does_not_hide_the_others() {
    let damaged = reply(2, 30.0).replace("=2", "=?");
    let capture = read([every_10_ms([1]), damaged, every_10_ms([3, 7])].concat());
    assert_eq!(counts(&capture), (3, 4, 10.0));
    assert_warns(&capture, &["line 2 is not understood"]);
}

#[test]
fn a_loop_of_single_requests_counts_those_that_only_a_summary_shows() {
    let (answered, lost) = (reply(1, 30.0) + &summary(1, 1, 0), summary(1, 0, 0));
    for header in [HEADER, ""] {
        let log = [&answered, &lost, &lost, &answered].map(|run| format!("{header}{run}"));
        assert_eq!(counts(&read(log.concat())), (2, 2, 1e3));
    }
}

#[test]
fn a_broadcast_is_one_link() {
    let from = |host: &str| replies([1]).replace("0.2.1:", host);
    let log = [HEADER, &from("0.2.7:"), &from("0.2.8:"), &from("0.2.9:")];
    let facts = read(log.concat()).facts;
    assert_eq!((facts.samples, facts.duplicates), (1, 2));
}

#[test]
fn a_translated_ping_is_read() {
    let chinese = "64 字节，来自 192.0.2.1: icmp_seq=1 ttl=52 时间=41.7 毫秒\n--- h ping 统计 ---\n\
                   已发送 3 个包， 已接收 1 个包, 66% 包丢失, 耗时 400 毫秒\n";
    let german = "64 Bytes von 192.0.2.1: icmp_seq=1 ttl=52 Zeit=41,7 ms\n--- h Ping-Statistiken ---\n\
                  3 Pakete übertragen, 1 empfangen, 66,6667% Paketverlust, Zeit 400ms\n";
    for log in [chinese, german] {
        let capture = read(log);
        assert_eq!(
            (counts(&capture), capture.facts.min_ms),
            ((1, 2, 200.0), Some(41.7))
        );
        assert_warns(&capture, &[]);
    }
}

#[test]
fn each_host_is_a_link_whether_they_follow_each_other_or_are_interleaved() {
    let other = |log: &str| {
        log.replace("192.0.2.1", "2001:db8::2")
            .replace("example.net", "b")
    };
    let first = [HEADER, &every_10_ms(1..=30), &summary(30, 30, 290)].concat();
    let second = other(&[HEADER, &every_10_ms(2..=29), &summary(30, 28, 290)].concat());
    let wanted = [("example.net".into(), 30, 0), ("b".into(), 28, 2)];
    assert_eq!(links(&format!("{first}{second}")), wanted);

    let both = (2..=29).map(|request| every_10_ms([request]) + &other(&every_10_ms([request])));
    let log = [
        HEADER,
        &other(HEADER),
        &every_10_ms([1]),
        &String::from_iter(both),
        &every_10_ms([30]),
    ];
    let log = [
        &log.concat(),
        &other(&summary(30, 28, 290)),
        &summary(30, 30, 290),
    ]
    .map(String::as_str)
    .concat();
    assert_eq!(links(&log), wanted);
    let only = Options {
        only: vec!["B".into()],
        ..Options::default()
    };
    assert_eq!(import::read(log.as_bytes(), &only).unwrap().facts.lost, 2);
}

#[test]
fn a_log_reads_alike_however_it_is_saved() {
    let log = [
        HEADER,
        &every_10_ms((1..=9).chain(11..=30)),
        &summary(32, 29, 310),
    ]
    .concat();
    let each_line = |change: fn(&str) -> String| String::from_iter(log.lines().map(change));
    let changed = [
        ("upper case", log.to_uppercase()),
        (
            "a prompt",
            format!("ann@box:~$ ping -D example.net\n{log}ann@box:~$ "),
        ),
        (
            "colours",
            each_line(|line| format!("\x1b[1;32m{line}\x1b[0m\n")),
        ),
        ("a quoting mail", each_line(|line| format!("> {line}\n"))),
        ("a code fence", format!("# Tuesday\n```text\n{log}```\n")),
    ];
    let wanted = rows(read(&log));
    assert_eq!(wanted.len(), 32);
    for (how, bytes) in resavings(&log)
        .into_iter()
        .chain(changed.map(|(how, it)| (how, it.into())))
    {
        let capture = read(bytes);
        assert_eq!(capture.warnings, [""; 0], "{how}");
        assert_eq!(rows(capture), wanted, "{how}");
    }
}

#[test]
fn a_table_that_quotes_ping_is_still_a_table() {
    let table = format!(
        "# {HEADER}# {}time_ms,rtt_ms\n0,40\n10,\n20,42\n",
        reply(1, 9.0)
    );
    assert_eq!(read(table).facts.format, import::Format::Table);
}
