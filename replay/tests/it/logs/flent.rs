//! Flent's data files.

use serde_json::{Value, json};
use slackline_replay::import::{self, Format, Measure, Options};

use super::simulated::counts;
use crate::{read, rows};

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

/// Two seconds of points with this step.
fn series(step_ms: u32, point: impl Fn(u32, f64) -> Value) -> Value {
    let seconds = |seq| 1_750_000_000.0 + f64::from(seq * step_ms) / 1e3;
    (0..2_000 / step_ms)
        .map(|seq| point(seq, seconds(seq)))
        .collect()
}

fn icmp(step_ms: u32) -> Value {
    series(
        step_ms,
        |seq, t| json!({"seq": seq, "t": t + 0.04, "val": 40.0}),
    )
}

#[test]
fn netperf_gave_transactions_a_second_before_version_4() {
    let options = Options {
        delay_column: Some("Ping (ms) UDP BE".into()),
        ..Options::default()
    };
    for (version, ms) in [(2, 12.5), (3, 12.5), (4, 80.0)] {
        let udp = series(200, |_, t| json!({"dur": 0.2, "t": t, "val": 80.0}));
        let all = json!({"Ping (ms) ICMP": icmp(200), "Ping (ms) UDP BE": udp});
        let file = json!({"raw_values": all, "version": version}).to_string();
        let capture = import::read(file.as_bytes(), &options).unwrap();
        assert_eq!(
            (counts(&capture), capture.facts.max_ms),
            ((10, 0, 200.0), Some(ms))
        );
        assert_eq!(read(file).facts.max_ms, Some(40.0));
    }
}

#[test]
fn the_finest_series_is_taken() {
    let irtt = series(20, |seq, t| match seq {
        50 => json!({"seq": seq, "t": t, "lost": true, "lost_dir": "up"}),
        _ => json!({"seq": seq, "t": t + 0.03, "val": 30.0, "owd_up": 20.0}),
    });
    let ditg = series(
        20,
        |seq, t| json!({"seq": seq + 1, "t": t, "val": 15.0, "size": 172}),
    );
    let cases = [(irtt, 1, Measure::RoundTrip), (ditg, 0, Measure::OneWay)];
    for (voip, lost, measure) in cases {
        let all = [
            json!({"VoIP": voip}),
            json!({"Ping (ms) ICMP": icmp(200), "VoIP": voip}),
            json!({"Ping (ms) ICMP": icmp(50), "VoIP": voip}),
        ];
        for all in all {
            let capture = read(json!({"raw_values": all, "version": 4}).to_string());
            assert_eq!(
                (counts(&capture), capture.facts.measure),
                ((100 - lost, lost, 20.0), measure)
            );
        }
    }
}
