use serde_json::{Value, json};
use slackline_replay::Profile;

use crate::{Sandbox, items, number};

#[test]
fn a_drop_shot_hits_on_every_link_unless_stance_is_not_rewound() {
    let sandbox = Sandbox::new();
    let shares = |flags: &str| -> Vec<f64> {
        let results = sandbox.json(&format!("lab drop-shot {flags}"));
        items(&results)
            .iter()
            .map(|it| number(it, "hit_share"))
            .collect()
    };
    let both = [0, 25, 50, 100, 150].map(|ms| (ms, ms));
    let alone = [50, 100, 200, 300]
        .into_iter()
        .flat_map(|ms| [(ms, 0), (0, ms)]);
    for (up, down) in alone.chain(both) {
        assert_eq!(
            shares(&format!("--up {up} --down {down}")),
            [1.0; 3],
            "{up}/{down}"
        );
    }
    let faulty = shares("--up 100 --down 100 --no-stance-rewind");
    assert!(faulty.len() == 3 && faulty.iter().all(|&share| share < 0.1));
}

#[test]
fn the_flags_for_bursts_show_stalls_and_their_cure() {
    let sandbox = Sandbox::new();
    let bursts = "lab smoothness --tick-rate 30 --burst 200 --policy";
    let raw = &sandbox.json(&format!("{bursts} none --no-extrapolation"))[0];
    assert!(number(raw, "stalls_per_s") > 4.5 && number(raw, "jumps_per_s") > 4.5);
    let even = &sandbox.json(&format!("{bursts} forecast"))[0];
    assert_eq!(
        number(even, "stalls_per_s") + number(even, "jumps_per_s"),
        0.0
    );
    assert_eq!(even["settings"]["snapshot_rate"], 30.0);
}

#[test]
fn a_result_holds_its_figures_build_and_settings_in_every_form() {
    let sandbox = Sandbox::new();
    sandbox.generate("<a>.csv", Profile::ALL[0], 1, 60);
    let line = "lab hit-marker --trace <a>.csv --up 20 --policy ewma --policy none --seed 7 --build abc --repeats 60";
    let results = sandbox.json(&format!("{line} --plot p.svg"));
    let (result, measure) = (&results[0], &results[0]["measures"][0]);
    assert_eq!(
        (items(&results).len(), &result["build"]),
        (2, &json!("abc"))
    );
    let settings = ["trace", "up_ms", "seed"].map(|name| result["settings"][name].clone());
    assert_eq!(settings, [json!("<a>.csv"), json!(20.0), json!(7)]);
    let counts = items(&measure["histogram"]["counts"])
        .iter()
        .filter_map(Value::as_f64);
    assert_eq!(counts.sum::<f64>() + number(measure, "missed"), 60.0);
    assert_eq!(result["total_ms"], measure["mean"]);
    let steady = sandbox.json("lab hit-marker --up 20 --policy ewma");
    assert!(number(result, "total_ms") > number(&steady[0], "total_ms"));

    let table = sandbox.text(line);
    for figure in ["mean", "min", "max", "variance"] {
        assert!(
            table.contains(&format!("{:.1}", number(measure, figure))),
            "{table}"
        );
    }
    let plot = sandbox.read("p.svg");
    assert!(plot.contains("hit-marker: total_ms") && plot.contains("ewma"));
}

#[test]
fn the_kept_baseline_holds() {
    let sandbox = Sandbox::new();
    let kept = concat!(env!("CARGO_MANIFEST_DIR"), "/game/lab-baseline.json");
    std::fs::copy(kept, sandbox.path("baseline.json")).unwrap();
    let output =
        sandbox.run("lab all --up 40 --down 40 --policy forecast --baseline baseline.json");
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        said, "No measure is worse than the baseline.\n",
        "docs/lab.md says how to save another"
    );
}

#[test]
fn a_regression_fails_and_an_improvement_does_not() {
    let sandbox = Sandbox::new();
    for (test, worse, said) in [
        ("damage", "--up 52", "total_ms went from"),
        (
            "drop-shot",
            "--up 40 --no-stance-rewind",
            "hit_share went from 1.000 to 0.000",
        ),
        ("behind-wall", "--up 40 --max-rewind 0", "no value in 100%"),
    ] {
        // As PowerShell saves it.
        let saved = sandbox.text(&format!("lab {test} --policy fixed --up 40 --format json"));
        let wide = format!("\u{feff}{saved}").replace('\n', "\r\n");
        sandbox.write(
            "b.json",
            wide.encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        );
        let against = format!("lab {test} --policy fixed --baseline b.json");
        sandbox.text(&format!("{against} --up 10"));
        let output = sandbox.run(&format!("{against} {worse}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(said),
            "{message}"
        );
    }
}

#[test]
fn bad_input_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.text("lab input --policy none --save b.json");
    sandbox.write("cut.json", &sandbox.read("b.json")[..200]);
    for (line, cause) in [
        ("lab dropshot", "expected one of input,"),
        ("lab input --up -3", "is -3 ms; expected 0 to 1000"),
        ("lab input --repeats 49", "49"),
        ("lab input --tick-rate 5", "the tick is 200 ms"),
        ("lab input --head-lead 0,61", "is 61 ms"),
        ("lab input --policy fixd", "fixd"),
        ("lab input --trace none.csv", "none.csv"),
        ("lab input --baseline cut.json", "baseline cut.json"),
        (
            "lab damage --policy none --baseline b.json",
            "no result of damage under none",
        ),
        (
            "lab input --baseline b.json --save b.json",
            "one of the inputs",
        ),
    ] {
        sandbox.refuses(line, cause);
    }
}

#[tokio::test]
async fn stored_results_are_those_printed() {
    let sandbox = Sandbox::new();
    let printed = sandbox.json("lab trade --store --data data --label it's;--");
    let database = slackline_telemetry::Database::private(&sandbox.path("data"))
        .await
        .unwrap();
    let rows = sqlx::query_scalar("SELECT to_jsonb(r) FROM lab_results r ORDER BY id");
    let rows: Vec<Value> = rows.fetch_all(database.pool()).await.unwrap();
    database.close().await;
    assert_eq!(rows.len(), 3);
    for (row, result) in rows.iter().zip(items(&printed)) {
        assert_eq!(row["label"], "it's;--");
        for field in ["test", "policy", "build", "settings", "measures"] {
            assert_eq!(row[field], result[field]);
        }
    }
}

#[test]
fn a_trace_that_is_too_long_to_store_is_warned_of() {
    let sandbox = Sandbox::new();
    let rows: String = (0..=100_000).map(|row| format!("{row}0,20\n")).collect();
    sandbox.write("long.csv", format!("time_ms,delay_ms\n{rows}"));
    let output = sandbox.run("lab input --trace long.csv --store --data data");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    assert_eq!(said.matches("--trace has 100001 rows").count(), 1, "{said}");
}

#[test]
fn frame_pacing_evens_out_what_a_heartbeat_shows_on_a_fixed_display() {
    let sandbox = Sandbox::new();
    sandbox.write("beat.csv", "16.7\n24.8\n10.7\n14.467\n".repeat(150));
    let [raw, paced] = ["", "--frame-pacing"].map(|flag| {
        let line = format!("lab smoothness --policy forecast --frames beat.csv {flag}");
        number(&sandbox.json(&line)[0], "speed_error_share")
    });
    assert!(paced < raw / 5.0, "{raw} became {paced}");
}

#[test]
fn a_plot_names_its_settings_and_misleading_flags_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.text("lab damage --policy fixed --up 41 --build <b> --plot plot.svg");
    let plot = sandbox.read("plot.svg");
    assert!(plot.contains("up_ms=41") && plot.contains("build=&lt;b&gt;"));
    sandbox.refuses("lab damage --plot plot.png", ".svg");
    sandbox.refuses(
        "lab damage --world-policy forecast:model=a",
        "leave out model=",
    );
    sandbox.refuses("lab damage --tolerance 5", "5%");
    sandbox.refuses("lab damage --snapshot-rate 1", "--snapshot-rate");
}
