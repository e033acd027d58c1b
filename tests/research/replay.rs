//! The command line of `slackline replay`.

use slackline_replay::Profile;

use crate::{Sandbox, items, number};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.generate("links/wifi-1.csv", Profile::Wifi, 1, 12);
    sandbox.generate("links/wifi-2.csv", Profile::Wifi, 2, 12);
    sandbox.generate("links/wired-1.csv", Profile::Wired, 1, 12);
    sandbox.write("links/README.md", "# Where these came from\n");
    sandbox
}

#[test]
fn a_summary_weighs_every_kind_of_link_alike() {
    let sandbox = sandbox();
    let rows = sandbox.json("replay links --policy fixed");
    let names: Vec<_> = items(&rows).iter().map(|row| &row["trace"]).collect();
    assert_eq!(names, ["wifi-1.csv", "wifi-2.csv", "wired-1.csv"]);
    let [a, b, c] = [0, 1, 2].map(|at| number(&rows[at], "cost_ms"));
    let summary = sandbox.json("replay links links/wifi-1.csv --policy fixed --summary");
    assert!((number(&summary[0], "cost_ms") - ((a + b) / 2.0 + c) / 2.0).abs() < 1e-9);
    assert!(
        sandbox
            .text("replay links --policy fixed")
            .contains("on wired")
    );
}

#[test]
fn csv_holds_what_json_does_and_a_name_stays_text() {
    let sandbox = sandbox();
    sandbox.write("=1+1,x.csv", sandbox.read("links/wifi-1.csv"));
    let line = "replay =1+1,x.csv --policy fixed:window=96,margin=2 --hindsight --price 100";
    let (json, csv) = (
        sandbox.json(line),
        sandbox.text(&format!("{line} --format csv")),
    );
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let (names, row) = (
        reader.headers().unwrap().clone(),
        reader.records().next().unwrap().unwrap(),
    );
    assert_eq!(
        (&row[0], &row[2]),
        ("'=1+1,x.csv", "fixed:window=96,margin=2")
    );
    assert_eq!(names.len(), json[0].as_object().unwrap().len());
    assert_eq!(&row[names.len() - 1], "run");
    for (name, cell) in names.iter().zip(&row).take(names.len() - 1).skip(3) {
        assert_eq!(cell.parse(), Ok(number(&json[0], name)));
    }
    let cost = number(&json[0], "buffering_ms") + 100.0 * number(&json[0], "starved_share");
    assert!((number(&json[0], "cost_ms") - cost).abs() < 1e-9);
}

#[test]
fn a_goal_that_runs_late_brings_the_late_rule_unless_told_otherwise() {
    let sandbox = sandbox();
    let line = "replay links/wired-1.csv --policy fixed --policy fixed:goal=no-prediction";
    for (flags, rules) in [
        ("", ["run", "late"]),
        ("--predict-when run", ["run", "run"]),
        ("--predict-when late", ["late", "late"]),
    ] {
        let rows = sandbox.json(&format!("{line} {flags}"));
        assert_eq!([0, 1].map(|at| &rows[at]["predict_when"]), rules);
        let is_rarely_predicted = number(&rows[1], "predicted_share") < 0.05;
        assert_eq!(is_rarely_predicted, rules[1] == "late", "{flags}");
    }
    let summary = sandbox.text(&format!("{line} --summary --format csv"));
    assert!(summary.ends_with(",late\n"), "{summary}");
}

#[test]
fn files_of_one_name_are_told_apart_and_standard_input_is_a_file() {
    let sandbox = sandbox();
    sandbox.write("more/wifi-1.csv", sandbox.read("links/wired-1.csv"));
    let rows = sandbox.json("replay links/wifi-1.csv more - --policy acf < links/wifi-1.csv");
    let names: Vec<_> = items(&rows).iter().map(|row| &row["trace"]).collect();
    assert_eq!(names, ["links/wifi-1.csv", "more/wifi-1.csv", "stdin"]);
    assert_eq!(rows[0]["cost_ms"], rows[2]["cost_ms"]);
}

#[test]
fn every_option_of_the_model_has_an_effect() {
    let sandbox = Sandbox::new();
    sandbox.generate("link.csv", Profile::Cellular, 1, 20);
    let run = |option| {
        sandbox.json(&format!(
            "replay link.csv --policy none --policy fixed:window=48 {option}"
        ))
    };
    let plain = run("");
    for option in [
        "--price 100",
        "--floor 5",
        "--fps 144",
        "--pacing deadline",
        "--quantum 8",
        "--tick 32",
        "--slew 2%",
        "--start 8",
        "--headroom 20",
        "--extrapolate 1",
        "--predict-when late",
        "--warm-up 2s",
        "--tail 3s",
    ] {
        assert_ne!(run(option), plain, "{option}");
    }
}

#[test]
fn a_plot_shows_the_run_and_keeps_a_name_as_text() {
    let sandbox = sandbox();
    sandbox.write("<b>.csv", sandbox.read("links/wifi-1.csv"));
    sandbox.text("replay <b>.csv --policy acf --plot run.svg");
    let svg = sandbox.read("run.svg");
    assert!(
        ["&lt;b&gt;.csv under acf", "starved commands", "Window"]
            .iter()
            .all(|part| svg.contains(part))
    );
}

#[test]
fn bad_input_exits_with_2_and_names_the_cause() {
    let sandbox = sandbox();
    sandbox.generate("short.csv", Profile::Wired, 1, 5);
    sandbox.write("lost.csv", "time_ms,delay_ms\n0,\n9000,\n");
    sandbox.write("empty/.hidden", "");
    let original = sandbox.read("links/wifi-1.csv");
    for (line, cause) in [
        ("", "TRACE"),
        ("missing.csv", "missing.csv: No such file"),
        ("empty", "holds no captures"),
        ("links short.csv", "short.csv: the trace is too short"),
        ("lost.csv", "all 2 packets were lost"),
        ("links --policy fixed:windw=4", "unknown key \"windw\""),
        (
            "links --policy forecast:model=no.bin",
            "model no.bin: No such file",
        ),
        ("links --policy forecast:model=lost.csv", "model lost.csv"),
        ("links --price -1", "the price is -1"),
        ("links --price nan", "the price is NaN"),
        ("links --fps 0", "frame rate"),
        ("links --frames lost.csv", "lost.csv: no frame times"),
        ("links --downlink links", "takes one trace"),
        ("links --as-recorded", "takes recordings"),
        (
            "links --policy fixed --timeline run.csv",
            "exactly one trace",
        ),
        ("links/wifi-1.csv --timeline run.csv", "one --policy"),
        (
            "links/wifi-1.csv --policy fixed --timeline no/run.csv",
            "cannot write no/run.csv",
        ),
        (
            "links/wifi-1.csv --policy fixed --timeline links/../links/wifi-1.csv",
            "one of the inputs",
        ),
    ] {
        sandbox.refuses(&format!("replay {line}"), cause);
    }
    assert!(!sandbox.path("run.csv").exists() && !sandbox.path(".slackline").exists());
    assert_eq!(sandbox.read("links/wifi-1.csv"), original);
}

#[test]
fn flags_that_do_less_than_they_seem_to_are_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.generate("wired.csv", Profile::Wired, 1, 10);
    let warnings = |flags| {
        let output = sandbox.run(&format!("replay wired.csv {flags}"));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(warnings("--policy fixed --delay-unit s").contains("--delay-unit is ignored"));
    assert_eq!(
        warnings("--policy forecast --price 100 --delay-unit ms"),
        ""
    );
}

#[test]
fn extrapolated_commands_take_their_own_price() {
    let sandbox = sandbox();
    let line = "replay links/wifi-1.csv --policy fixed:goal=no-prediction --hindsight";
    let rows = sandbox.json(&format!("{line} --extrapolation 20"));
    for row in items(&rows) {
        let [extrapolated, predicted] =
            ["extrapolated_share", "predicted_share"].map(|it| number(row, it));
        let cost = number(row, "buffering_ms") + 20.0 * extrapolated + 500.0 * predicted;
        assert!((number(row, "cost_ms") - cost).abs() < 1e-9 && extrapolated > 0.0);
        assert_eq!(row["predict_when"], "late");
    }
    sandbox.refuses(&format!("{line} --extrapolation-price 501"), "0 to 500");
}

#[test]
fn a_link_that_steps_above_the_ceiling_brings_a_warning_whose_advice_works() {
    let sandbox = Sandbox::new();
    let rows = (0..4000).map(|row| format!("{},{}\n", row * 10, if row < 500 { 30 } else { 800 }));
    sandbox.write(
        "step.csv",
        format!("time_ms,delay_ms\n{}", String::from_iter(rows)),
    );
    let line = "replay step.csv --policy fixed:margin=8 --warm-up 25s";
    let warning = String::from_utf8(sandbox.run(line).stderr).unwrap();
    assert!(warning.contains("pass --headroom 1270"), "{warning}");
    let starved = |line: &str| number(&sandbox.json(line)[0], "starved_share");
    assert_eq!(starved(line), 1.0);
    assert_eq!(starved(&format!("{line} --headroom 1270")), 0.0);
}

#[test]
fn a_round_trip_of_zero_is_a_loss_unless_the_link_is_that_fast() {
    let sandbox = Sandbox::new();
    for (others, lost, least) in [(40, 1, 40.0), (1, 0, 0.0)] {
        sandbox.write(
            "log.csv",
            format!("time_ms,rtt_ms\n0,{others}\n10,0\n20,{others}\n"),
        );
        let facts = &sandbox.json("inspect log.csv")[0];
        assert_eq!(
            (&facts["lost"], number(facts, "min_ms")),
            (&lost.into(), least)
        );
    }
}
