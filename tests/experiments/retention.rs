//! A verdict on retention, from a file that is loaded beside simulated players' rows.

use std::{sync::Arc, time::UNIX_EPOCH};

use slackline_rows::{Counters, Enrollment, Record, Subject, Window};
use slackline_telemetry::Database;

use crate::Folder;

const EACH: u32 = 2_000;
const FILE: &str = r#"
    [[experiment]]
    name = "e"
    metric = "retained"
    outcome = [{ name = "retained", better = "higher" }]
    arm = [{ name = "a", policy = "acf" }, { name = "b", policy = "psd" }]
"#;

/// statsmodels 0.15 on 840 and 600 ones in 2,000: `CompareMeans.tconfint_diff(usevar="unequal")`.
const REFERENCE: [f64; 2] = [0.090_466_804_711_407_58, 0.149_533_195_288_592_4];

fn row(arm: &str, number: u32) -> Record {
    let subject = Subject {
        player: format!("{arm}{number}"),
        enrollments: vec![Enrollment::new("e", 1, arm, "all")],
        ..Subject::default()
    };
    let mut counters = Counters::default();
    counters.count_on_time(5_000 + i64::from(number));
    let an_hour_ago = UNIX_EPOCH.elapsed().unwrap().as_micros() as i64 - 3_600_000_000;
    Window::new(Arc::new(subject), 0, an_hour_ago, counters).into()
}

/// Lists only the players who were retained.
fn table(retained: [u32; 2]) -> String {
    let arms = ["a", "b"].into_iter().zip(retained);
    let lines = arms.flat_map(|(arm, n)| (0..n).map(move |at| format!("{arm}{at},retained,1\n")));
    "player,name,value\n".to_owned() + &String::from_iter(lines)
}

#[test]
fn better_retention_ships_with_the_interval_of_statsmodels_and_equal_retention_does_not() {
    let folder = Folder::with("e.toml", FILE);
    let postgres = folder.postgres();
    let rows = Vec::from_iter((0..EACH).flat_map(|number| [row("a", number), row("b", number)]));
    postgres.runtime.block_on(async {
        let database = Database::open(&postgres.url).await.unwrap();
        database.store(&rows).await.unwrap();
        database.close().await;
    });
    folder.says("experiment apply e.toml", "Version 1");

    folder.put("equal.csv", table([600, 600]));
    folder.start("outcomes load equal.csv").ends_with(0);
    folder.says("report", "Verdict for all: keep running.");

    folder.put("better.csv", table([600, 840]));
    folder.start("outcomes load better.csv").ends_with(0);
    folder.says(
        "report",
        "Verdict for all: ship b. b raises retained by 0.120",
    );
    let report = folder.json("report --fixed-horizon");
    let readings = report["cohorts"][0]["arms"][1]["metrics"].as_array();
    let mut readings = readings.unwrap().iter();
    let mean = readings.find(|it| it["metric"] == "retained").unwrap();
    for (key, expected) in ["ci_low", "ci_high"].into_iter().zip(REFERENCE) {
        assert!(
            (mean[key].as_f64().unwrap() - expected).abs() < 1e-7,
            "{mean}"
        );
    }
}
