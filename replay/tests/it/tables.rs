//! Tables as people save them.

use slackline_replay::{
    import::{self, Measure, Options},
    table::{Decimal, Table, Unit},
};

use crate::{read, refusal, resavings, rows};

const CLEAN: &str = "time_ms,delay_ms\n0,20.5\n10,\n20,1234.5\n30,21\n";
const ROWS: [(f64, Option<f64>); 4] = [
    (0.0, Some(20.5)),
    (10.0, None),
    (20.0, Some(1234.5)),
    (30.0, Some(21.0)),
];

#[test]
fn every_way_to_write_a_table_gives_the_same_trace() {
    let files = [
        CLEAN,
        "time_ms;delay_ms\n0;20,5\n10;\n20;1.234,5\n30;21\n",
        "sep=;\ntime_ms;delay_ms\n0;20.5\n10;\n20;1234.5\n30;21\n",
        "time_ms\tdelay_ms\n0\t20.5\n10\t\n20\t1234.5\n30\t21\n",
        "time_ms  delay_ms\n0  20.5\n10  NaN\n20  1234.5\n30  21\n",
        "\"time_ms\",\"delay_ms\"\n\"0\",\"20.5\"\n\"10\",\"\"\n\"20\",\"1,234.5\"\n\"30\",\"21\"\n",
        "Delay over time, Tuesday\n,\n TIME_MS , Delay_MS \n0 , 20.5\n,\n10,lost\n20,1234.5\n30,21\n",
        "host,delay_ms,note,time_ms\na,20.5,\"x,\ny\",0\na,,,10\na,1234.5,,20\na,21,,30\n",
        "time_ms,delay_ms\n1030,21\n1000,20.5\n1020,1234.5\n1010,\n",
        "Time (s),OWD (us)\n0,20500\n0.01,\n0.02,1.2345e6\n0.03,21000\n",
        "time,delay\ns,ms\n0,20.5\n0.01,\n0.02,1234.5\n0.03,21\n",
        "time,delay\n0 ms,20.5 ms\n10 ms,timeout\n20 ms,1.2345 s\n30 ms,21 ms\n",
        "ts,delay_ms\n1750000000000,20.5\n1750000000010,\n1750000000020,1234.5\n1750000000030,21\n",
        "time_ms,delay_ms\n0,20.5\n10,\ntime_ms,delay_ms\n20,1234.5\n30,21\n",
        "recv_ms,delay_ms,lost\n20.5,20.5,0\n10,0,1\n1254.5,1234.5,0\n51,21,0\n",
        "timestamp,delay_ms\n2025-03-01T23:59:59.990Z,20.5\n2025-03-02T01:00:00+01:00,\n\
         2025-03-02T00:00:00.010Z,1234.5\n2025-03-02T00:00:00.020Z,21\n",
        "Zeit;delay_ms\n01.02.2025 23:59:59,990;20,5\n02.02.2025 00:00:00,000;\n\
         02.02.2025 00:00:00,010;1234,5\n02.02.2025 00:00:00,020;21\n",
        "time,delay_ms\n2/1/2025 11:59:59.990 PM,20.5\n2/2/2025 12:00:00.000 AM,\n\
         2/2/2025 12:00:00.010 AM,1234.5\n2/2/2025 12:00:00.020 AM,21\n",
    ];
    for file in files {
        for (how, bytes) in [("nothing", file.into())]
            .into_iter()
            .chain(resavings(file))
        {
            let found = import::read(&bytes[..], &Options::default()).map(rows);
            assert_eq!(found, Ok(ROWS.to_vec()), "{file:?} with {how}");
        }
    }
}

#[test]
fn dates_and_clocks_are_read_in_their_usual_spellings() {
    for [first, second] in [
        ["2025/02/28 23:59:59", "2025/03/01 00:00:01"],
        ["28.02.25, 23:59:59", "01.03.25, 00:00:01"],
        [
            "Fri, 28 Feb 2025 23:59:59 GMT",
            "Sat, 1 Mar 2025 00:00:01 GMT",
        ],
        [
            "February 28, 2025 11:59:59 p.m.",
            "March 1, 2025 12:00:01 a.m.",
        ],
        ["28-Feb-25 11:59:59PM", "1-Mar-25 12:00:01AM"],
        ["2025-02-28_23:59:59+00", "2025-02-28_19:00:01 -0500"],
        ["2025年2月28日 23:59:59", "2025年3月1日 0:00:01"],
        ["23:59:58:500", "00:00:00:500"],
        ["23:59:58", "0:00"],
    ] {
        let found = rows(read(format!("time;delay_ms\n{first};20\n{second};21\n")));
        assert_eq!(found, [(0.0, Some(20.0)), (2e3, Some(21.0))], "{first}");
    }
    assert!(refusal("time,delay_ms\n2025-02-30 12:00,20\n").contains("is not a time"));
}

#[test]
fn a_table_in_a_windows_code_page_is_read_right_or_refused() {
    let saved = |text: &str| encoding_rs::WINDOWS_1252.encode(text).0.into_owned();
    let file = saved("Zeit (ms);Verzögerung (µs);Ort\n0;20\u{a0}500;Köln\n10;21\u{a0}000;Köln\n");
    let options = Options {
        delay_column: Some("Verzögerung (µs)".into()),
        measure: Some(Measure::OneWay),
        ..Options::default()
    };
    let found = import::read(&file[..], &options).map(rows);
    assert_eq!(found, Ok(vec![(0.0, Some(20.5)), (10.0, Some(21.0))]));
    assert!(refusal(saved("time_ms,delay\n0,20\u{a0}s\n")).contains("not a number"));

    // These two would otherwise become one player.
    let file = saved("player,score\nMüller,1\nMöller,2\n");
    let error = Table::open(&file[..], &["player"])
        .unwrap()
        .next_row()
        .err();
    assert!(error.unwrap().to_string().contains("UTF-8"));
}

#[test]
fn a_line_end_or_a_letter_may_lie_across_two_reads() {
    for padding in 0..12 {
        let rows = (0..40_000).map(|row| format!("{row},5,é\r\n"));
        let header = format!("time_ms,delay_ms,{}\r\n", "n".repeat(padding + 1));
        let file = header + &String::from_iter(rows) + "x,5\r\n";
        assert!(refusal(file).starts_with("line 40002: \"x\""));
    }
}

#[test]
fn a_round_trip_loses_half_of_its_minimum() {
    let capture = read("time_ms,rtt_ms\n0,40\n10,55\n20,\n");
    assert_eq!(
        (capture.facts.min_ms, capture.facts.max_ms),
        (Some(40.0), Some(55.0))
    );
    assert_eq!(capture.percentiles([0.5, 0.51]), Some([40.0, 55.0]));
    assert_eq!(
        rows(capture),
        [(0.0, Some(20.0)), (10.0, Some(35.0)), (20.0, None)]
    );
}

#[test]
fn what_is_ambiguous_is_refused_with_the_flag_that_settles_it() {
    type Answer = fn(&mut Options);
    let cases: [(&str, &str, Answer); 6] = [
        ("time_ms,latency_ms\n0,20\n10,21\n", "--measure", |o| {
            o.measure = Some(Measure::OneWay)
        }),
        ("time,delay_ms\n0,20\n0.01,21\n", "--time-unit", |o| {
            o.time_unit = Some(Unit::Seconds)
        }),
        ("time_ms,delay\n0,0.02\n10,0.021\n", "--delay-unit", |o| {
            o.delay_unit = Some(Unit::Seconds)
        }),
        (
            "time_ms\tdelay_ms\n0\t20,000\n10\t21,000\n",
            "--decimal",
            |o| o.decimal = Some(Decimal::Comma),
        ),
        ("delay_ms\n20\n21\n", "--interval", |o| {
            o.interval_ms = Some(10.0)
        }),
        (
            "time_ms,uplink_ms,downlink_ms\n0,20,5\n10,21,5\n",
            "--delay-column",
            |o| {
                o.delay_column = Some("uplink_ms".into());
            },
        ),
    ];
    for (file, flag, answer) in cases {
        assert!(refusal(file).contains(flag), "{file:?}: {}", refusal(file));
        let mut options = Options::default();
        answer(&mut options);
        let found = import::read(file.as_bytes(), &options).map(rows);
        assert_eq!(
            found,
            Ok(vec![(0.0, Some(20.0)), (10.0, Some(21.0))]),
            "{file:?}"
        );
    }
}

#[test]
fn a_bad_cell_is_named_with_its_line() {
    for (row, cause) in [
        ("40,fast", "\"fast\" in column \"delay_ms\" is not a number"),
        ("40,-3", "is negative"),
        ("40,inf", "is not a number"),
        (",20", "is not a time"),
        ("40,20,5", "has 3 cells"),
        ("40,\"20", "never closed"),
        ("40,1e12", "between 0 and 30 minutes"),
    ] {
        let message = refusal(format!("{CLEAN}{row}\n"));
        assert!(
            message.starts_with("line 6: ") && message.contains(cause),
            "{message}"
        );
    }
    assert!(refusal("").contains("empty"));
    assert!(refusal("time_ms,delay_ms\n").contains("no rows"));
}

#[test]
fn a_coarse_capture_is_warned_of_with_a_command_that_records_a_good_one() {
    let warnings = read("time_s,delay_ms\n0,20\n1,20\n2,20\n").warnings;
    assert!(warnings[0].contains("too coarse") && warnings[0].contains("ping -D -O -i 0.01"));
    assert_eq!(read(CLEAN).warnings, [""; 0]);
}

#[test]
fn frame_times_come_from_the_game_and_not_from_the_compositor() {
    let file = "Application,ProcessID,SwapChainAddress,MsBetweenPresents\n\
                dwm.exe,1,0x1,16.6\ngame.exe,2,0x2,7\ndwm.exe,1,0x1,16.7\ndwm.exe,1,0x1,16.8\n\
                game.exe,2,0x2,9\nchat.exe,3,0x3,33\n";
    let lengths = |file: &str, process: Option<&str>| {
        let options = Options {
            process: process.map(String::from),
            ..Options::default()
        };
        let frames = import::read_frames(file.as_bytes(), &options);
        frames.map(|frames| {
            frames
                .lengths
                .iter()
                .map(|length| length.ms())
                .collect::<Vec<_>>()
        })
    };
    assert_eq!(lengths(file, None), Ok(vec![7.0, 9.0]));
    assert_eq!(lengths(file, Some("chat")), Ok(vec![33.0]));
    assert!(
        lengths(file, Some("other"))
            .unwrap_err()
            .to_string()
            .contains("game.exe")
    );
    for column in [
        "16.5\n17.25\n",
        "frame_ms\n16,5\n17,25\n",
        "frame_s\n0.0165\n0.01725\n",
    ] {
        assert_eq!(lengths(column, None), Ok(vec![16.5, 17.25]), "{column:?}");
    }
    assert!(lengths("fps\n60\n59\n", None).is_err());
    assert!(
        lengths("0.0165\n0.017\n", None)
            .unwrap_err()
            .to_string()
            .contains("frame_s")
    );
}

#[test]
fn the_half_of_the_day_is_read_wherever_it_stands_and_an_unknown_word_is_named() {
    for spelling in [
        "2025/3/1 下午 {}",
        "2025/3/1 下午{}",
        "2025. 3. 1. 오후 {}",
        "午後{}",
        "PM {}",
        "1/3/2025 {} p. m.",
        "3/1/2025 {}\u{202f}PM",
        "1/3/2025 {} μ.μ.",
        "Sa 01.03.2025 {}",
        "2025-03-01 {}",
        "{}",
    ] {
        let [first, second] = ["12:59:59", "01:00:01"].map(|it| spelling.replace("{}", it));
        let found = rows(read(format!("time;delay_ms\n{first};20\n{second};21\n")));
        assert_eq!(found, [(0.0, Some(20.0)), (2e3, Some(21.0))], "{spelling}");
    }
    let noon = read("time;delay_ms\n2025/3/1 上午 11:59:59;20\n2025/3/1 下午 12:00:01;21\n");
    assert_eq!(noon.facts.duration_ms, 2e3);
    for (cell, word) in [
        ("2025/3/1 晚上 11:59:59", "晚上"),
        ("1.3.2025 1:00:00 ip.", "ip"),
    ] {
        let message = refusal(format!("time;delay_ms\n{cell};20\n"));
        assert!(
            message.contains(&format!("the word \"{word}\"")),
            "{message}"
        );
    }
}

#[test]
fn a_blank_in_a_single_column_is_a_loss_but_double_spacing_is_not() {
    let options = Options {
        interval_ms: Some(10.0),
        ..Options::default()
    };
    for file in [
        "delay_ms\n20.5\n\n1234.5\n21\n\n",
        "delay_ms,\n20.5,\n,\n1234.5,\n21,\n",
        "delay_ms\n20.5\n\"\"\n1234.5\n21\n",
    ] {
        for (how, bytes) in resavings(file) {
            let found = import::read(&bytes[..], &options).map(rows);
            assert_eq!(found, Ok(ROWS.to_vec()), "{file:?} with {how}");
        }
    }
}

#[test]
fn missing_rows_are_losses_by_the_sequence_or_else_a_warning() {
    let table = |header: &str, is_kept: fn(&i32) -> bool| {
        let row = |index| format!("{},{},20\n", index % 256, index * 10);
        format!("{header}\n") + &String::from_iter((0..1000).filter(is_kept).map(row))
    };
    let lossy: fn(&i32) -> bool = |index| !(5..8).contains(&(index % 50));
    let numbered = table("seq,time_ms,delay_ms", lossy);
    let row = |index| (f64::from(index) * 10.0, lossy(&index).then_some(20.0));
    let wanted = Vec::from_iter((0..1000).map(row));
    assert_eq!(rows(read(&numbered)), wanted);
    let options = Options {
        interval_ms: Some(10.0),
        ..Options::default()
    };
    let spaced = import::read(numbered.as_bytes(), &options).unwrap();
    assert_eq!((spaced.facts.lost, spaced.facts.interval_ms), (60, 10.0));

    let warnings = read(table("note,time_ms,delay_ms", lossy)).warnings;
    assert!(warnings[0].contains("room for 60 more"), "{warnings:?}");
    assert_eq!(
        read(table("note,time_ms,delay_ms", |_| true)).warnings,
        [""; 0]
    );
}

#[test]
fn a_break_of_days_is_cut_out() {
    let capture = read("time_s,delay_ms\n0,20\n0.01,21\n2500000,22\n");
    assert!(capture.warnings.iter().any(|it| it.contains("cut out")));
    assert_eq!(capture.facts.duration_ms, 2.5e9);
    assert_eq!(rows(capture)[2], (1010.0, Some(22.0)));
}

#[test]
fn pingplotter_s_samples_give_the_last_hop() {
    let file = "Host Information\n1,,-\n2,gate,10.0.0.1\n3,game.example,10.0.0.9\nSample Information\n\
                2025-03-01 18:00:00Z,*,1.21,40.00\n2025-03-01 18:00:01Z,*,1.5,*\n\
                2025-03-01 18:00:02Z,*,N/A,N/A\n2025-03-01 18:00:03Z,*,1.4,46.50\n";
    let wanted = [(0.0, Some(20.0)), (1e3, None), (3e3, Some(26.5))];
    for file in [file, &file.replace(',', ";").replace('.', ",")] {
        for (how, bytes) in resavings(file) {
            assert_eq!(rows(read(bytes)), wanted, "{how}");
        }
    }
    let options = Options {
        delay_column: Some("2".into()),
        ..Options::default()
    };
    let gate = import::read(file.as_bytes(), &options).unwrap();
    assert_eq!(gate.facts.max_ms, Some(1.5));
}
