//! The command line of `slackline replay`.

use slackline_replay::Profile;

use crate::{Desk, items, number};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.generate("links/wifi-1.csv", Profile::Wifi, 1, 12);
    desk.generate("links/wifi-2.csv", Profile::Wifi, 2, 12);
    desk.generate("links/wired-1.csv", Profile::Wired, 1, 12);
    desk.write("links/README.md", "# Where these came from\n");
    desk
}

#[test]
fn a_summary_weighs_every_kind_of_link_alike() {
    let desk = desk();
    let rows = desk.json("replay links --policy fixed");
    let names: Vec<_> = items(&rows).iter().map(|row| &row["trace"]).collect();
    assert_eq!(names, ["wifi-1.csv", "wifi-2.csv", "wired-1.csv"]);
    let [a, b, c] = [0, 1, 2].map(|at| number(&rows[at], "cost_ms"));
    let summary = desk.json("replay links links/wifi-1.csv --policy fixed --summary");
    assert!((number(&summary[0], "cost_ms") - ((a + b) / 2.0 + c) / 2.0).abs() < 1e-9);
    assert!(
        desk.text("replay links --policy fixed")
            .contains("on wired")
    );
}

#[test]
fn csv_holds_what_json_does_and_a_name_stays_text() {
    let desk = desk();
    desk.write("=1+1,x.csv", desk.read("links/wifi-1.csv"));
    let line = "replay =1+1,x.csv --policy fixed:window=96,margin=2 --hindsight --price 100";
    let (json, csv) = (desk.json(line), desk.text(&format!("{line} --format csv")));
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
    for (name, cell) in names.iter().zip(&row).skip(3) {
        assert_eq!(cell.parse(), Ok(number(&json[0], name)));
    }
    let cost = number(&json[0], "buffering_ms") + 100.0 * number(&json[0], "starved_share");
    assert!((number(&json[0], "cost_ms") - cost).abs() < 1e-9);
}

#[test]
fn files_of_one_name_are_told_apart_and_standard_input_is_a_file() {
    let desk = desk();
    desk.write("more/wifi-1.csv", desk.read("links/wired-1.csv"));
    let rows = desk.json("replay links/wifi-1.csv more - --policy acf < links/wifi-1.csv");
    let names: Vec<_> = items(&rows).iter().map(|row| &row["trace"]).collect();
    assert_eq!(names, ["links/wifi-1.csv", "more/wifi-1.csv", "stdin"]);
    assert_eq!(rows[0]["cost_ms"], rows[2]["cost_ms"]);
}

#[test]
fn every_option_of_the_model_has_an_effect() {
    let desk = Desk::new();
    desk.generate("link.csv", Profile::Cellular, 1, 20);
    let run = |option| {
        desk.json(&format!(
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
fn a_picture_shows_the_run_and_keeps_a_name_as_text() {
    let desk = desk();
    desk.write("<b>.csv", desk.read("links/wifi-1.csv"));
    desk.text("replay <b>.csv --policy acf --plot run.svg");
    let svg = desk.read("run.svg");
    assert!(
        ["&lt;b&gt;.csv under acf", "starved commands", "Window"]
            .iter()
            .all(|part| svg.contains(part))
    );
}

#[test]
fn bad_input_exits_with_2_and_names_the_cause() {
    let desk = desk();
    desk.generate("short.csv", Profile::Wired, 1, 5);
    desk.write("lost.csv", "time_ms,delay_ms\n0,\n9000,\n");
    desk.write("empty/.hidden", "");
    let original = desk.read("links/wifi-1.csv");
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
        desk.refuses(&format!("replay {line}"), cause);
    }
    assert!(!desk.path("run.csv").exists() && !desk.path(".slackline").exists());
    assert_eq!(desk.read("links/wifi-1.csv"), original);
}

#[test]
fn flags_that_do_less_than_they_seem_to_are_warned_of() {
    let desk = Desk::new();
    desk.generate("wired.csv", Profile::Wired, 1, 10);
    let warnings = |flags| {
        let output = desk.run(&format!("replay wired.csv {flags}"));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(warnings("--policy forecast --price 100").contains("add price=100"));
    assert!(warnings("--policy fixed --delay-unit s").contains("--delay-unit is ignored"));
    assert_eq!(
        warnings("--policy forecast:price=100 --price 100 --delay-unit ms"),
        ""
    );
}

#[test]
fn a_round_trip_of_zero_is_a_loss_unless_the_link_is_that_fast() {
    let desk = Desk::new();
    for (others, lost, least) in [(40, 1, 40.0), (1, 0, 0.0)] {
        desk.write(
            "log.csv",
            format!("time_ms,rtt_ms\n0,{others}\n10,0\n20,{others}\n"),
        );
        let facts = &desk.json("inspect log.csv")[0];
        assert_eq!(
            (&facts["lost"], number(facts, "min_ms")),
            (&lost.into(), least)
        );
    }
}
