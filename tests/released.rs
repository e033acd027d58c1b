//! What the first release stored still opens, with the same counts and sums.

#[path = "support/shared.rs"]
mod shared;
#[allow(dead_code, reason = "the live tests use the rest")]
#[path = "live/support.rs"]
mod support;

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use polars::prelude::{ChunkAgg, DataFrame, ParquetReader, SerReader};
use serde_json::Value;
use slackline_fleet::{FollowOptions, Limits, Pipeline, follow};
use slackline_telemetry::Database;
use support::{Postgres, Process};
use tempfile::TempDir;

use crate::shared::{shared, skip_without};

/// Rows, commands, starved commands and microseconds of buffering.
const TOTALS: [u64; 4] = [64, 17_064, 242, 356_416_158];

fn released(name: &str) -> Option<PathBuf> {
    shared(&format!("released/6201092/{name}"))
}

/// A folder in which commands run, with a copy of one stored file.
fn folder_with(file: &Path) -> TempDir {
    let folder = TempDir::new().unwrap();
    copy(file, &folder.path().join(file.file_name().unwrap()));
    folder
}

/// Unlike `fs::copy`, this leaves the copy writable.
fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        return fs::write(to, fs::read(from).unwrap()).unwrap();
    }
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

#[track_caller]
fn json(folder: &TempDir, line: &str) -> Value {
    Process::start(folder.path(), &format!("{line} --format json")).json()
}

/// A folder with the unpacked dump as `dump.sql`, and its private database. `None` skips the test.
fn unpack_dump(name: &str) -> Option<(TempDir, Postgres)> {
    let mut dump = flate2::read::GzDecoder::new(fs::File::open(released(name)?).unwrap());
    if Command::new("psql").arg("--version").output().is_err() {
        skip_without("psql");
        return None;
    }
    let (folder, mut sql) = (TempDir::new().unwrap(), Vec::new());
    dump.read_to_end(&mut sql).unwrap();
    fs::write(folder.path().join("dump.sql"), sql).unwrap();
    let postgres = Postgres::start(folder.path().join(".slackline"));
    Some((folder, postgres))
}

/// Empties the database and runs `file` in it. The error is what `psql` printed.
fn restore(folder: &TempDir, postgres: &Postgres, file: &str) -> Result<(), String> {
    let output = Command::new("psql")
        .args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", &postgres.url])
        .arg("--command=DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        .args(["--file", file])
        .current_dir(folder.path())
        .output()
        .unwrap();
    match output.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

/// Upgrades a restored database, and checks its rows, its report and its recordings.
fn assert_opens_whole(folder: &TempDir, postgres: &Postgres) {
    Process::start(folder.path(), "database migrate").ends_with(0);
    let totals = [
        "SELECT count(*) FROM player_windows WHERE predict_when = 'run'",
        "SELECT sum(commands)::bigint FROM player_windows",
        "SELECT sum(starved)::bigint FROM player_windows",
        "SELECT sum(buffering_us)::bigint FROM player_windows",
    ];
    assert_eq!(totals.map(|query| postgres.count(query)), TOTALS);
    assert_eq!(json(folder, "database status")["windows"], TOTALS[0]);

    let report = json(folder, "report four-windows");
    let cohorts = report["cohorts"].as_array().unwrap().iter();
    let mut commands = 0;
    for arm in cohorts.flat_map(|cohort| cohort["arms"].as_array().unwrap()) {
        assert_eq!(arm["paused"], arm["arm"] == "psd", "{arm}");
        commands += arm["commands"].as_u64().unwrap();
    }
    assert_eq!(commands, TOTALS[1]);

    assert!(postgres.count("SELECT count(*) FROM shadow_scores") > 0);
    assert!(postgres.count("SELECT count(*) FROM lab_results") > 0);
    Process::start(folder.path(), "export all.jsonl --table recordings").ends_with(0);
    let exported = fs::read_to_string(folder.path().join("all.jsonl")).unwrap();
    let chunks = postgres.count("SELECT count(*) FROM recordings");
    assert!(chunks > 0 && exported.lines().count() as u64 == chunks);

    Process::start(folder.path(), "export again.parquet").ends_with(0);
    let export = read_parquet(&folder.path().join("again.parquet"));
    assert_eq!(totals_of(&export), TOTALS);
    let rules = export.column("predict_when").unwrap().str().unwrap();
    assert!(rules.iter().all(|rule| rule == Some("run")));
}

fn read_parquet(file: &Path) -> DataFrame {
    let reader = ParquetReader::new(fs::File::open(file).unwrap());
    reader.finish().unwrap()
}

/// The figures of [`TOTALS`], from an export of `player_windows`.
fn totals_of(frame: &DataFrame) -> [u64; 4] {
    let sum = |name| frame.column(name).unwrap().i64().unwrap().sum().unwrap() as u64;
    let rows = frame.height() as u64;
    [rows, sum("commands"), sum("starved"), sum("buffering_us")]
}

#[test]
fn a_database_upgrades_with_its_totals_and_its_report() {
    let Some((folder, postgres)) = unpack_dump("database.sql.gz") else {
        return;
    };
    restore(&folder, &postgres, "dump.sql").unwrap();
    assert_opens_whole(&folder, &postgres);
}

#[test]
fn reading_does_not_upgrade_a_shared_database_and_a_new_dump_gives_the_same_report() {
    let Some((folder, postgres)) = unpack_dump("database.sql.gz") else {
        return;
    };
    restore(&folder, &postgres, "dump.sql").unwrap();
    let shared = |line: &str| format!("{line} --database-url {}", postgres.url);
    let run = |line| Process::start(folder.path(), &shared(line));
    for line in [
        "report",
        "export a.parquet",
        "experiment list",
        "database status",
        "dashboard --listen 0",
    ] {
        run(line).ends_with(1);
    }
    assert_eq!(postgres.count("SELECT count(*) FROM _sqlx_migrations"), 3);

    run("database migrate").ends_with(0);
    let before = json(&folder, &shared("report four-windows"));
    let mut dump = Command::new("pg_dump");
    dump.args(["--file", "new.sql", &postgres.url]);
    assert!(dump.current_dir(folder.path()).status().unwrap().success());
    restore(&folder, &postgres, "new.sql").unwrap();
    assert_eq!(json(&folder, &shared("report four-windows")), before);
    assert_opens_whole(&folder, &postgres);
}

#[test]
fn a_dump_that_does_not_restore_does_after_the_repair_in_the_docs() {
    let Some((folder, postgres)) = unpack_dump("database-as-dumped.sql.gz") else {
        return;
    };
    let error = restore(&folder, &postgres, "dump.sql").unwrap_err();
    assert!(error.contains("zero-length delimited"), "{error}");

    let mut docs = include_str!("../docs/database.md").lines();
    let repair = docs.find(|line| line.starts_with("awk ")).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", repair]).current_dir(folder.path());
    assert!(shell.status().unwrap().success());
    restore(&folder, &postgres, "repaired.sql").unwrap();
    assert_opens_whole(&folder, &postgres);
}

/// The reference is what the released server stored for its 16 bots.
#[test]
fn an_experiment_file_gives_each_player_the_arm_that_they_had() {
    let Some((folder, postgres)) = unpack_dump("database.sql.gz") else {
        return;
    };
    restore(&folder, &postgres, "dump.sql").unwrap();
    let file = released("experiments.toml").unwrap();
    copy(&file, &folder.path().join("e.toml"));
    let exposures = sqlx::query_as(
        "SELECT 'bot-' || n, platform, arm FROM generate_series(0, 99) n
         JOIN exposures ON player = pseudonym('bot-' || n)",
    );
    let exposures = exposures.fetch_all(postgres.pool());
    let exposures: Vec<(String, String, String)> = postgres.runtime.block_on(exposures).unwrap();
    assert_eq!(exposures.len(), 16);
    for (player, platform, arm) in exposures {
        let line = format!("assign e.toml --player {player} --attr platform={platform}");
        assert_eq!(json(&folder, &line)["enrollments"][0]["arm"], arm, "{line}");
    }
}

#[tokio::test]
async fn undelivered_rows_are_delivered() {
    let Some(spool) = released("spool") else {
        return;
    };
    let (folder, database) = (folder_with(&spool), Database::temporary().await.unwrap());
    let spool = folder.path().join("spool");
    let pipeline = Pipeline::start(&spool, database.destination(), Limits::default()).unwrap();
    let counts = slackline_fleet::blocking(|| pipeline.finish(Duration::from_secs(120))).await;
    assert_eq!((counts.produced, counts.stored), (12, 12));
    let stored = sqlx::query_as(
        "SELECT count(*), (SELECT count(*) FROM set_aside) FROM player_windows
         WHERE server = 'spooled' AND predict_when = 'run'",
    );
    let stored: (i64, i64) = stored.fetch_one(database.pool()).await.unwrap();
    assert_eq!(stored, (12, 0));
}

#[tokio::test]
async fn a_server_with_no_database_starts_on_the_experiments_that_it_had_cached() {
    let Some(cache) = released("experiments.cache.toml") else {
        return;
    };
    let folder = folder_with(&cache);
    let following = follow(None, FollowOptions::new(folder.path(), None)).await;
    let snapshot = following.unwrap().borrow().clone();
    let file = slackline_fleet::read_experiments(&released("experiments.toml").unwrap()).unwrap();
    assert_eq!(snapshot.version, 1);
    let [cached, stated] = [&*snapshot.config, &file].map(|it| &it.experiments()[0]);
    assert_eq!((&cached.name, cached.arms.len()), (&stated.name, 4));
    assert_eq!(
        (&cached.arms, &cached.cohorts),
        (&stated.arms, &stated.cohorts)
    );
}

#[test]
fn a_recorded_link_has_the_same_cost_and_a_trained_model_still_steers() {
    let Some(recording) = released("recording.jsonl.gz") else {
        return;
    };
    let folder = folder_with(&recording);
    let model = released("small.model").unwrap();
    copy(&model, &folder.path().join("small.model"));
    let facts = &json(&folder, "inspect recording.jsonl.gz")[0];
    assert!(facts["samples"] == 1020 && facts["lost"] == 2, "{facts}");
    let policies = [
        "fixed:window=400,margin=8",
        "forecast:model=small.model",
        "forecast",
        "none",
    ];
    let [fixed, old_model, shipped, none] = policies.map(|policy| {
        let line = format!("replay recording.jsonl.gz --policy {policy}");
        json(&folder, &line)[0]["cost_ms"].as_f64().unwrap()
    });
    assert!((fixed - 26.03).abs() < 0.0051, "{fixed}");
    // It cost 29.58 before the policy around the network had experts and a dead band.
    assert!(old_model < 29.58 + 1.0, "{old_model}");
    assert!(
        old_model != shipped && old_model != none,
        "the model does not steer"
    );
}

#[test]
fn an_export_has_the_totals_of_its_database() {
    let Some(file) = released("windows.parquet") else {
        return;
    };
    assert_eq!(totals_of(&read_parquet(&file)), TOTALS);
    let line = "analyze windows.parquet --unit player --arm arm --control crossings \
                --ratio starved/commands";
    let folder = folder_with(&file);
    let text = Process::start(folder.path(), line).ends_with(0);
    assert!(text.contains("psd") && text.contains("acf"), "{text}");
}

#[test]
fn every_flag_is_still_accepted() {
    let Some(list) = released("flags.txt") else {
        return;
    };
    let folder = TempDir::new().unwrap();
    // No command runs: even if the flag takes the first `--help` for its value, the second counts.
    let is_known = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_slackline"));
        command.args(line.split(' ')).args(["--help", "--help"]);
        let output = command.current_dir(folder.path()).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        let flag = line.rsplit(' ').next().unwrap();
        output.status.success() || errors.contains(&format!("for '{flag} <"))
    };
    assert!(!is_known("replay --no-such-flag") && !is_known("no-such-command --help"));
    let list = fs::read_to_string(list).unwrap();
    assert!(list.lines().count() > 400);
    let refused: Vec<_> = list.lines().filter(|line| !is_known(line)).collect();
    assert!(refused.is_empty(), "{refused:?}");
}
