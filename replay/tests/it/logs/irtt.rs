//! irtt's JSON and its console output.

use serde_json::json;
use slackline_replay::import::{self, Format, Measure, Options};

use super::simulated::{assert_warns, counts};
use crate::{read, refusal, rows};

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
    let file = json!({"version": {"irtt": "0.9.0"}, "round_trips": trips}).to_string();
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

const CONSOLE: &str = "[Connecting] connecting to 192.0.2.1:2112
[192.0.2.1:2112] [Connected] connection established
seq=0 rtt=1.01ms rd=54µs sd=956µs ipdv=n/a
seq=2 rtt=132µs rd=72µs sd=60µs ipdv=25.4µs
DUP! seq=2
seq=1 rtt=1.2s rd=700ms sd=500ms ipdv=n/a (LATE)

                        Min    Mean  Median     Max  Stddev
                        ---    ----  ------     ---  ------
                RTT   132µs   400ms  1.01ms    1.2s   692ms

                duration: 3.63s (wait 3.6s)
   packets sent/received: 4/3 (25.00% loss)
";

#[test]
fn the_console_gives_round_trips_in_their_own_units() {
    let latin = encoding_rs::WINDOWS_1252.encode(CONSOLE).0.into_owned();
    let others = [
        CONSOLE.into(),
        CONSOLE.replace('µ', "┬╡"),
        CONSOLE.to_uppercase(),
    ];
    for log in others.map(String::into_bytes).into_iter().chain([latin]) {
        let capture = read(log);
        let facts = &capture.facts;
        assert_eq!(
            (facts.format, counts(&capture)),
            (Format::Irtt, (3, 1, 10.0))
        );
        assert_eq!((facts.min_ms, facts.max_ms), (Some(0.132), Some(1_200.0)));
        assert_warns(&capture, &["1 duplicate"]);
    }
}

#[test]
fn the_console_gives_one_leg_on_request_if_the_clocks_agree() {
    let options = Options {
        delay_column: Some("send".into()),
        ..Options::default()
    };
    let facts = import::read(CONSOLE.as_bytes(), &options).unwrap().facts;
    assert_eq!(
        (facts.measure, facts.min_ms, facts.max_ms),
        (Measure::OneWay, Some(0.06), Some(500.0))
    );
    let apart = CONSOLE.replace("sd=", "sd=-");
    let message = import::read(apart.as_bytes(), &options).unwrap_err();
    assert!(message.to_string().contains("not in step"));
}
