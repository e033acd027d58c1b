//! Rows that came from outside, read by someone who did not make them.

use std::{sync::Arc, time::UNIX_EPOCH};

use slackline_rows::{Counters, Enrollment, Record, Subject, Window};
use slackline_telemetry::{Database, upkeep};

use crate::{Folder, support::Postgres};

const FILE: &str = r#"
    [[experiment]]
    name = "e"
    control = "b"
    arm = [{ name = "a", policy = "acf" }, { name = "b", policy = "psd" }]
"#;

/// Three players in arm `a` of an experiment that is not stored, each spelling the attributes anew.
fn ingested() -> (Folder, Postgres) {
    let folder = Folder::with("e.toml", FILE);
    let postgres = folder.postgres();
    let row = |(platform, region): (&str, &str)| -> Record {
        let subject = Subject {
            player: format!("on {platform}"),
            platform: platform.into(),
            region: region.into(),
            enrollments: vec![Enrollment::new("e", 1, "a", "all")],
            ..Subject::default()
        };
        let mut counters = Counters::default();
        counters.count_on_time(5_000);
        let now = UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
        Window::new(Arc::new(subject), 0, now, counters).into()
    };
    let rows = [("pc", "öst"), ("PC", "ÖST"), (" Pc", "Öst")].map(row);
    postgres.runtime.block_on(async {
        let database = Database::open(&postgres.url).await.unwrap();
        assert_eq!(database.store(&rows).await.unwrap().stored, 3);
        database.close().await;
    });
    (folder, postgres)
}

#[test]
fn a_report_on_rows_alone_ignores_case_and_says_what_it_lacks() {
    let (folder, _postgres) = ingested();
    for line in ["report", "report --platform PC --region ÖsT"] {
        let platforms = &folder.json(line)["platforms"];
        assert!(
            platforms[0]["platform"] == "pc" && platforms[0]["players"] == 3,
            "{platforms}"
        );
    }
    folder.says(
        "report",
        "undecided. The only arm is a, so there is nothing to compare",
    );
    folder.says("report", "Run `slackline experiment apply FILE`");
    folder.says("experiment apply e.toml", "Version 1");
    let report = folder.json("report");
    assert!(report["control"] == "b" && report["platforms"][0]["players"] == 3);
}

#[test]
fn an_export_refuses_a_misleading_name_and_a_misspelt_experiment() {
    let (folder, _postgres) = ingested();
    folder.refuses("export x.CSV", "end the name in .parquet");
    folder.refuses("export x.jsonl", "end the name in .parquet");
    folder.refuses(
        "export x.parquet --table recordings",
        "end the name in .jsonl",
    );
    folder.refuses("export x.parquet --experiment typo", r#"there are ["e"]"#);
    assert!(!folder.0.path().join("x.parquet").exists());
    for (flags, words) in [
        ("--experiment e", "Wrote 3 rows"),
        ("--player typo", "no row matched"),
    ] {
        let mut export = folder.start(&format!("export x.parquet {flags}"));
        export.ends_with(0);
        assert!(export.stderr().contains(words), "{flags}");
    }
}

#[test]
fn the_read_only_role_lists_experiments_and_is_told_what_it_may_not_do() {
    let (folder, postgres) = ingested();
    folder.says("experiment apply e.toml", "Version 1");
    let granted = upkeep::grant_reader(postgres.pool(), "reader");
    postgres.runtime.block_on(granted).unwrap();
    let flag = format!("--database-url {}&user=reader", postgres.url);
    folder.says(&format!("experiment list {flag}"), "e: running");
    folder.says(&format!("experiment history {flag}"), "Version 1");
    folder.says(&format!("report {flag}"), "(running)");
    for action in ["show", "check e.toml", "stop e"] {
        let mut refused = folder.start(&format!("experiment {action} {flag}"));
        refused.ends_with(1);
        let said = refused.stderr();
        assert!(
            said.contains("needs the owner's") && !said.contains("at line"),
            "{said}"
        );
    }
}
