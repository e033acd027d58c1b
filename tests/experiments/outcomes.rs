use std::{sync::Arc, time::UNIX_EPOCH};

use serde_json::Value;
use slackline_rows::{Counters, Enrollment, Record, Subject, Window};
use slackline_telemetry::Database;

use crate::{Folder, simulate::reading};

const PLAYERS: u32 = 2_000;

/// Players `a0`, `a1`, … and `b0`, `b1`, …, who all played alike an hour ago.
fn rows() -> Vec<Record> {
    let time_us = (UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - 3_600) * 1_000_000;
    let row = |arm: &str, number: u32| {
        let subject = Subject {
            player: format!("{arm}{number}"),
            enrollments: vec![Enrollment::new("e", 1, arm, "all")],
            ..Subject::default()
        };
        let mut counters = Counters::default();
        counters.count_on_time((number % 100).into());
        Window::new(Arc::new(subject), 0, time_us, counters).into()
    };
    Vec::from_iter((0..PLAYERS).flat_map(|number| [row("a", number), row("b", number)]))
}

#[test]
fn retention_from_a_file_decides_and_a_corrected_file_changes_the_verdict() {
    let file = r#"
        [[experiment]]
        name = "e"
        metric = "retained"
        outcome = [{ name = "retained", better = "higher" }]
        arm = [{ name = "a", policy = "acf" }, { name = "b", policy = "psd" }]
    "#;
    let folder = Folder::with("e.toml", file);
    let postgres = folder.postgres();
    folder.start("experiment apply e.toml").ends_with(0);
    postgres.runtime.block_on(async {
        let database = Database::open(&postgres.url).await.unwrap();
        assert_eq!(database.store(&rows()).await.unwrap().refused, 0);
        database.close().await;
    });
    // Only those who stayed are listed.
    let stayed = |a: u32, b: u32| {
        let ids = (0..a)
            .map(|it| format!("a{it}"))
            .chain((0..b).map(|it| format!("b{it}")));
        "player,name,value\n".to_owned() + &String::from_iter(ids.map(|id| id + ",retained,1\n"))
    };
    folder.put("r.csv", stayed(600, 840));
    folder.says("outcomes load r.csv", "New values stored: 1440");
    folder.says("outcomes load r.csv", "stored: 0 Stored already: 1440");
    assert_eq!(folder.json("report")["cohorts"][0]["verdict"]["arm"], "b");

    // statsmodels 0.15: CompareMeans.from_data(b, a).tconfint_diff(usevar="unequal")
    let report = folder.json("report --fixed-horizon");
    let retained = reading(&report["cohorts"][0]["arms"][1], "retained");
    let expected = [
        ("value", 0.42),
        ("ci_low", 0.090_467),
        ("ci_high", 0.149_533),
    ];
    for (key, expected) in expected {
        let found = retained[key].as_f64().unwrap();
        assert!((found - expected).abs() < 1e-4, "{key}: {found}");
    }

    folder.put("bad.csv", stayed(1, 1) + "a2,retained,maybe\n");
    folder.refuses("outcomes load bad.csv --replace", "line 4");
    folder.put("r.csv", stayed(600, 605));
    folder.says("outcomes load r.csv --replace", "replaced: 235");
    assert_eq!(
        folder.json("report")["cohorts"][0]["verdict"]["decision"],
        "keep_running"
    );
}

#[test]
fn an_arm_that_wins_on_cost_and_loses_players_is_not_shipped() {
    let folder = Folder::with("q.toml", include_str!("../../examples/quitting.toml"));
    let _postgres = folder.postgres();
    let simulate = |flags| -> Value {
        let line = format!("simulate q.toml --players 400 --seconds 15 {flags}");
        folder.json(&line)[0]["cohorts"][0].take()
    };
    assert_eq!(simulate("")["verdict"]["arm"], "tight");

    let cohort = simulate("--quit-after 500ms");
    for metric in ["cost", "play_time", "retained"] {
        let effect = reading(&cohort["arms"][1], metric);
        assert!(effect["ci_high"].as_f64().unwrap() < 0.0, "{effect}");
    }
    let verdict = &cohort["verdict"];
    let reason = verdict["reason"].as_str().unwrap();
    assert!(
        verdict["decision"] != "ship" && reason.contains("play"),
        "{verdict}"
    );
    // Skill is 40% on average, and few shots starve.
    let hit_rate = &reading(&cohort["arms"][0], "hit_rate")["value"];
    assert!(
        (0.37..0.43).contains(&hit_rate.as_f64().unwrap()),
        "{hit_rate}"
    );
}
