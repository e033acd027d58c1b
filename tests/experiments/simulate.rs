use serde_json::Value;

use crate::Folder;

const WINDOW_LENGTHS: &str = include_str!("../../examples/window-lengths.toml");

pub fn reading<'a>(arm: &'a Value, metric: &str) -> &'a Value {
    let mut all = arm["metrics"].as_array().unwrap().iter();
    all.find(|each| each["metric"] == metric && each["statistic"] == "mean")
        .unwrap()
}

#[test]
fn the_window_length_study_is_stored_as_simulated_and_reported_with_verdicts() {
    let folder = Folder::with("w.toml", WINDOW_LENGTHS);
    let postgres = folder.postgres();
    let report = &folder.json("simulate w.toml --players 800 --seconds 15")[0];
    assert_eq!(report["state"], "simulated");
    assert_eq!(*report, folder.json("report window-lengths"));
    assert_eq!(
        postgres.count("SELECT sum(intervals)::bigint FROM player_windows WHERE simulated"),
        2_400
    );
    assert_eq!(
        postgres.count("SELECT count(*) FROM exposures WHERE simulated"),
        800
    );
    assert_eq!(
        postgres.count("SELECT count(*) FROM experiment_versions"),
        0
    );

    for cohort in [&report["cohorts"][0], &report["cohorts"][1]] {
        let fixed = &cohort["arms"].as_array().unwrap()[1..6];
        let values = |metric| {
            Vec::from_iter(
                fixed
                    .iter()
                    .map(|arm| reading(arm, metric)["value"].as_f64().unwrap()),
            )
        };
        assert!(values("starved").is_sorted_by(|a, b| a > b) && values("buffering").is_sorted());
        assert!(fixed[0]["harm"].is_string() && cohort["sample_ratio"]["mismatch"] == false);
    }
    // The same figure, straight from the raw rows.
    let from_rows = postgres.count(
        "SELECT round(sum(buffering_us + 500000::bigint * starved) / sum(commands))::bigint
         FROM player_windows WHERE arm = 'fixed-400' AND platform = 'pc'",
    );
    let cost = reading(&report["cohorts"][1]["arms"][3], "cost")["value"]
        .as_f64()
        .unwrap();
    assert_eq!((cost * 1e3).round(), from_rows as f64);
    assert!((report["platforms"][10]["cost_ms"].as_f64().unwrap() - cost).abs() < 1e-9);

    let text = folder.start("report").ends_with(0);
    assert!(text.starts_with("Experiment window-lengths, phase 1 (simulated players)."));
    let last = text.rsplit("\n\n").next().unwrap();
    assert!(
        last.starts_with("Verdict for console: ") && last.contains("\nVerdict for pc: "),
        "{text}"
    );
    folder.says("report --control fixed-16", "Verdict for pc: ship");
    folder.says("report --all", "buffering p99");
    let on_pc = folder.start("report --platform pc").ends_with(0);
    assert!(on_pc.contains("Verdict for pc") && !on_pc.contains("console"));
    folder.says("report --until 1h", "There are no rows yet.");
    folder.says("power --per-day 1000", "in each of 7 arms");
    folder.refuses("report --phase 2", "no phase 2");
    folder.refuses("report --control best", "no arm \"best\"");
    folder.refuses("report other", "window-lengths");
}

#[test]
fn a_seed_repeats_a_run_and_matches_and_outside_arms_are_simulated() {
    let file = r#"
        [[experiment]]
        name = "e"
        unit = "match"
        assigned_by = "outside"
        cohort = [{ name = "xbox", platform = "xbox", build = "2.*" }]
        arm = [{ name = "a", policy = "none" }, { name = "b", policy = "acf", pacing = "deadline" }]
    "#;
    let folder = Folder::with("e.toml", file);
    let _postgres = folder.postgres();
    let [first, again, other] = [1, 1, 2].map(|seed| {
        folder.json(&format!(
            "simulate e.toml --players 80 --seconds 3 --seed {seed}"
        ))[0]
            .take()
    });
    assert!(
        again["phase"] == 2
            && first["cohorts"] == again["cohorts"]
            && first["cohorts"] != other["cohorts"]
    );
    let arms = &first["cohorts"][0]["arms"];
    let both = |field| arms[0][field].as_u64().unwrap() + arms[1][field].as_u64().unwrap();
    assert_eq!((both("units"), both("players")), (10, 80));

    folder.put(
        "world.toml",
        file.replace("pacing = \"deadline\"", "world_policy = \"acf\""),
    );
    folder.refuses("simulate world.toml", "cannot judge world_policy");
    folder.put("none.toml", "");
    folder.refuses("simulate none.toml", "no experiment is running");
}
