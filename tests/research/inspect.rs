//! The command line of `slackline inspect`.

use serde_json::{Value, json};

use crate::{Sandbox, items, number};

/// Half a minute at 10 ms.
fn table(delay: impl Fn(i64) -> i64) -> String {
    let rows = (0..3000).map(|row| format!("{},{}\n", row * 10, delay(row * 10)));
    ["time_ms,rtt_ms\n".to_owned()]
        .into_iter()
        .chain(rows)
        .collect()
}

#[test]
fn the_estimators_find_the_link_s_period_or_else_the_frame_beat() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "square.csv",
        table(|time| if time % 1000 < 500 { 40 } else { 100 }),
    );
    sandbox.write("flat.csv", table(|_| 40));
    let found = sandbox.json("inspect square.csv flat.csv --plot pictures");
    let (square, flat) = (&found[0], &found[1]);
    assert_eq!(
        (&square["kind"], &flat["kind"]),
        (&json!("periodic"), &json!("steady"))
    );
    let facts = ["samples", "lost", "min_ms", "p50_ms", "p90_ms", "max_ms"];
    assert_eq!(
        facts.map(|name| number(square, name)),
        [3000.0, 0.0, 40.0, 40.0, 100.0, 100.0]
    );
    assert!((number(&square["period"], "length_ms") - 1000.0).abs() < 10.0);
    assert_eq!(flat["period"], Value::Null);
    for (one, share, window) in [
        (square, "link_share", 1000.0),
        (flat, "frame_beat_share", 400.0),
    ] {
        assert_eq!(items(&one["estimators"]).len(), 3);
        for estimate in items(&one["estimators"]) {
            assert!(number(estimate, share) > 0.9, "{estimate}");
            assert!(
                (number(estimate, "window_ms") - window).abs() <= 32.0,
                "{estimate}"
            );
        }
    }
    let picture = sandbox.read("pictures/flat.svg");
    for part in [
        "one-way delay",
        "Signal",
        "(ACF)",
        "(PSD)",
        "frame beat: 400 ms",
        "psd: 4",
    ] {
        assert!(picture.contains(part), "{part}");
    }
}

#[test]
fn a_faint_period_of_the_link_is_not_called_the_frame_beat() {
    let sandbox = Sandbox::new();
    let faint = table(|time| if time % 2000 < 1000 { 40 } else { 48 });
    sandbox.write("faint.csv", faint);
    let found = &sandbox.json("inspect faint.csv")[0];
    let mut estimates = items(&found["estimators"]).iter();
    let acf = estimates.find(|it| it["estimator"] == "acf").unwrap();
    assert!((number(acf, "window_ms") - 2000.0).abs() <= 32.0, "{acf}");
    assert!(number(acf, "link_share") > 0.5, "{acf}");
}

#[test]
fn a_capture_without_replies_is_described_and_a_bad_file_hides_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write("dead.txt", "Request timed out.\r\n".repeat(3));
    sandbox.write("bad.csv", "time_ms,delay_ms\n0,x\n");
    let output = sandbox.run("inspect bad.csv dead.txt --format json --plot");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("bad.csv: line 2"));
    let dead = &serde_json::from_slice::<Value>(&output.stdout).unwrap()[0];
    let found = ["samples", "lost", "min_ms", "kind"].map(|name| dead[name].clone());
    assert_eq!(found, [json!(0), json!(3), Value::Null, json!("unknown")]);
}

#[test]
fn every_real_sample_is_described_and_drawn() {
    let Some(samples) = crate::shared("samples") else {
        return;
    };
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(samples, sandbox.path("samples")).unwrap();
    assert!(items(&sandbox.json("inspect samples --plot .")).len() >= 20);
    assert!(sandbox.read("ping-linux.svg").contains("(PSD)"));
    assert!(
        sandbox
            .text("inspect samples/ping-linux-outage.txt")
            .contains("8 (42.11%)")
    );
}

#[test]
fn a_capture_is_written_as_a_one_way_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "Time (s);RTT (ms)\n5,0;40\n5,5;\n6,0;46,5\n");
    sandbox.text("inspect in.csv --write-trace out.csv");
    assert_eq!(
        sandbox.read("out.csv"),
        "time_ms,delay_ms\n0.000,20.000\n500.000,\n1000.000,26.500\n"
    );
    sandbox.refuses("inspect in.csv --write-trace in.csv", "one of the inputs");
    sandbox.refuses(
        "inspect in.csv --plot in.png",
        "expected a .svg file or a folder",
    );
}
