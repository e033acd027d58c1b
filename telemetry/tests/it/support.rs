use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use slackline_fleet::{Limits, Pipeline};
use slackline_rows::{Counters, Counts, Enrollment, Record, Subject, Window};
use slackline_telemetry::Database;
use sqlx::{AssertSqlSafe, Decode, Postgres, Type};

pub const SECOND_US: i64 = 1_000_000;
pub const DAY_US: i64 = 86_400 * SECOND_US;
/// Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const TOKEN: &str = "a-token-for-these-tests";

/// The start of yesterday in UTC: in the past, and within every retention.
pub fn yesterday_us() -> i64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    (now.as_micros() as i64 / DAY_US - 1) * DAY_US
}

pub fn subject(player: &str) -> Subject {
    Subject {
        server: "test".into(),
        player: player.into(),
        platform: "pc".into(),
        policy: "fixed".into(),
        enrollments: vec![Enrollment::new("windows", 1, "a", "all")],
        ..Subject::default()
    }
}

/// Its `sequence` tells it from every other, and is also its `buffering_us`.
pub fn window_at(player: &str, sequence: u32, time_us: i64) -> Window {
    let mut counters = Counters::default();
    counters.count_on_time(sequence.into());
    Window::new(Arc::new(subject(player)), sequence, time_us, counters)
}

pub fn window(sequence: u32) -> Window {
    let player = format!("player-{}", sequence % 10);
    window_at(
        &player,
        sequence,
        yesterday_us() + i64::from(sequence / 10) * SECOND_US,
    )
}

pub fn windows(sequences: std::ops::Range<u32>) -> Vec<Record> {
    sequences.map(|sequence| window(sequence).into()).collect()
}

pub fn lines(records: &[Record]) -> String {
    records
        .iter()
        .map(|record| serde_json::to_string(record).unwrap() + "\n")
        .collect()
}

pub fn quick() -> Limits {
    Limits {
        flush_interval: Duration::from_millis(20),
        ..Limits::default()
    }
}

pub async fn finish(pipeline: Pipeline, timeout: Duration) -> Counts {
    slackline_fleet::blocking(move || pipeline.finish(timeout)).await
}

pub fn start(spool: &Path, database: &Database) -> Pipeline {
    Pipeline::start(spool, database.destination(), quick()).unwrap()
}

pub fn offer(pipeline: &Pipeline, records: Vec<Record>) {
    let sink = pipeline.sink();
    assert!(records.into_iter().all(|record| sink.offer(record)));
}

/// Produced, stored, waiting and dropped.
pub fn as_array(counts: Counts) -> [u64; 4] {
    [
        counts.produced,
        counts.stored,
        counts.waiting,
        counts.dropped,
    ]
}

/// The value of one series, such as `dropped_total{kind="window",reason="damaged"}`.
pub fn metric(pipeline: &Pipeline, series: &str) -> f64 {
    let registry = prometheus::Registry::new();
    pipeline.register(&registry).unwrap();
    let text = prometheus::TextEncoder::new()
        .encode_to_string(&registry.gather())
        .unwrap();
    let name = format!("slackline_pipeline_{series} ");
    let value = text.lines().find_map(|line| line.strip_prefix(&name));
    value
        .unwrap_or_else(|| panic!("no {name}in\n{text}"))
        .parse()
        .unwrap()
}

pub async fn value<T>(database: &Database, sql: &str) -> T
where
    T: for<'r> Decode<'r, Postgres> + Type<Postgres> + Send + Unpin,
{
    let query = sqlx::query_scalar(AssertSqlSafe(sql));
    query
        .fetch_one(database.pool())
        .await
        .unwrap_or_else(|error| panic!("{sql}: {error}"))
}

pub async fn count(database: &Database, rows: &str) -> i64 {
    value(database, &format!("SELECT count(*) FROM {rows}")).await
}

pub async fn execute(database: &Database, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(database.pool())
        .await
        .unwrap();
}

/// Checks that these windows and no others are stored, and are once in the totals too.
pub async fn assert_stored(database: &Database, sequences: impl IntoIterator<Item = u32>) {
    let expected: Vec<i64> = sequences.into_iter().map(i64::from).collect();
    let stored: Vec<i64> = value(
        database,
        "SELECT ARRAY(SELECT sequence FROM player_windows ORDER BY 1)",
    )
    .await;
    assert_eq!(stored.len(), expected.len());
    assert_eq!(stored, expected);
    let totals = "SELECT ARRAY[coalesce(sum(windows), 0), coalesce(sum(buffering_us), 0)]::bigint[]
                  FROM time_totals WHERE grain = 'hour' AND experiment = ''";
    let sums = [expected.len() as i64, expected.iter().sum()];
    assert_eq!(value::<Vec<i64>>(database, totals).await, sums);
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "still waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Waits until the SQL `condition` holds.
pub async fn eventually(database: &Database, condition: &str) {
    let (sql, began) = (format!("SELECT ({condition}) IS TRUE"), Instant::now());
    while !value::<bool>(database, &sql).await {
        assert!(
            began.elapsed() < PATIENCE,
            "still waiting until {condition}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// One with no tables.
pub async fn empty_database() -> Database {
    let database = Database::temporary().await.unwrap();
    execute(
        &database,
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public",
    )
    .await;
    database
}

/// Sets up the schema as version 0.1.0 did, with the driver's own migrator.
pub async fn install_released_schema(pool: &sqlx::PgPool) {
    let mut all = sqlx::migrate::Migrator::new(Path::new("migrations"))
        .await
        .unwrap();
    all.migrations.to_mut().truncate(3);
    all.run(pool).await.unwrap();
}

/// The status and the body of `route`, at the service that takes rows at `rows_url`.
pub async fn get(rows_url: &str, route: &str) -> (u16, String) {
    let config = ureq::Agent::config_builder().http_status_as_error(false);
    let request = config
        .proxy(None)
        .build()
        .new_agent()
        .get(rows_url.replace("v1/rows", route));
    slackline_fleet::blocking(move || {
        let mut response = request.call().unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_string().unwrap(),
        )
    })
    .await
}

pub fn segments(spool: &Path) -> Vec<PathBuf> {
    let entries = |folder: &Path| {
        std::fs::read_dir(folder)
            .unwrap()
            .map(|it| it.unwrap().path())
    };
    let mut files: Vec<_> = entries(spool)
        .filter(|it| it.is_dir())
        .flat_map(|slot| entries(&slot))
        .collect();
    files.sort();
    files
}

/// Another process, which runs one of the ignored tests and is killed when this is dropped.
pub struct Helper(Child);

impl Helper {
    /// Returns once it has printed a line `ready TEXT`, with that text.
    pub fn start(shell_setup: &str, test: &str, folder: &Path, url: &str) -> (Self, String) {
        let mut child = Command::new("/bin/sh")
            .args(["-c", &format!("{shell_setup}\nexec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", "--nocapture", test])
            .env("HELPER_FOLDER", folder)
            .env("HELPER_URL", url)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let said = lines.find_map(|line| Some(line.split_once("ready ")?.1.to_owned()));
        (Self(child), said.expect("the helper ended early"))
    }

    /// In the helper: the folder and the URL that it was given.
    pub fn arguments() -> Option<(PathBuf, String)> {
        Some((
            std::env::var_os("HELPER_FOLDER")?.into(),
            std::env::var("HELPER_URL").ok()?,
        ))
    }

    /// In the helper: reports, and waits to be killed.
    pub fn ready(text: &str) {
        println!("ready {text}");
        let _ = std::io::stdin().read_line(&mut String::new());
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}
