//! The peak memory of `slackline report`, and of `slackline ingest` through a guardrail check, at
//! 300,000 and at 3 million simulated players: `cargo bench --bench report`.
//!
//! SQL writes the players straight into the folded totals, which takes 2 GB of disk.

mod support;

use std::{
    fs,
    path::Path,
    process::{Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use slackline_telemetry::Database;
use sqlx::PgPool;
use support::{Measured, high_water_mb, measure, report};

const LIMIT_MB: f64 = 150.0;
const PATIENCE: Duration = Duration::from_secs(900);

const DEFINITION: &str = r#"
    cohort = [{ name = "console", platform = "console" }, { name = "pc", platform = "pc" }]
    arm = [
        { name = "0", policy = "crossings" }, { name = "1", policy = "acf" },
        { name = "2", policy = "psd" }, { name = "3", policy = "fixed:window=100" },
        { name = "4", policy = "fixed:window=400" }, { name = "5", policy = "fixed:window=1000" },
        { name = "6", policy = "fixed:window=16" },
    ]
"#;

/// The players from $2 to $3 of experiment $1, over a week. Arm 6 starves 20 points more than the others. One
/// player in twenty also played the day before, and one in twenty on the day after.
const PLAYERS: &str = "
    INSERT INTO folded_player_totals (
        grain, bucket, experiment, phase, arm, cohort, unit, player, platform, first_time, last_time, key,
        windows, sessions, played_us, commands, extrapolated, predicted, mispredictions, buffering_us,
        offset_moved_us, world_us, world_extrapolated_us, world_frames, world_buffering_us, away_us,
        stood_still, discarded, refused, blamed_network, blamed_client, blamed_server, resyncs, packets,
        packets_lost)
    SELECT grain, CASE grain WHEN 'all' THEN 'epoch' ELSE date_trunc('hour', time + shift) END,
        experiment, 1, (n % 7)::text, platform, player, player, platform, time + shift, time + shift,
        int8send(n * 4 + every), 10, 1, commands * 16000, commands, commands * random() * 0.01,
        commands * (random() * 0.02 + (n % 7 / 6) * 0.2), commands * random() * 0.005,
        commands * (20000 + 30000 * random()), commands * random() * 100, commands * 16000,
        commands * random() * 100, commands, commands * 40000 * random(), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
    FROM (SELECT n, md5(n::text) AS player, CASE n % 2 WHEN 0 THEN 'pc' ELSE 'console' END AS platform,
                 now() - interval '7 days' * random() AS time, (1000 * exp(4 * random()))::bigint AS commands
          FROM generate_series($2 + 1, $3) n) p
    JOIN (VALUES ('all', $1, interval '0', 0), ('hour', '', '-8 days', 1), ('hour', '', '30 hours', 2))
        g(grain, experiment, shift, every) ON every = 0 OR n % 20 = every";

/// Runs `ingest` until it has paused the harmful arm in both cohorts.
async fn guardrail_check(folder: &Path, pool: &PgPool, name: &str) -> Measured {
    let mut ingest = Command::new(env!("CARGO_BIN_EXE_slackline"))
        .args([
            "ingest",
            "--listen",
            "127.0.0.1:0",
            "--guardrail-seconds",
            "1",
        ])
        .env("SLACKLINE_INGEST_TOKEN", "a-token-for-this-benchmark")
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (began, mut pauses) = (Instant::now(), 0_i64);
    while pauses < 2 && began.elapsed() < PATIENCE && ingest.try_wait().unwrap().is_none() {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let sql = "SELECT count(*) FROM experiment_versions WHERE actor = 'guardrail' AND $1 = ANY (experiments)";
        let count = sqlx::query_scalar(sql).bind(name).fetch_one(pool);
        pauses = count.await.unwrap();
    }
    let (seconds, peak_mb) = (began.elapsed().as_secs_f64(), high_water_mb(ingest.id()));
    ingest.kill().and_then(|()| ingest.wait()).unwrap();
    assert_eq!(pauses, 2, "the guardrails did not pause the harmful arm");
    Measured { seconds, peak_mb }
}

async fn at_size(folder: &Path, pool: &PgPool, players: i64) -> bool {
    let name = format!("of-{players}");
    let file = format!("[[experiment]]\nname = '{name}'{DEFINITION}");
    fs::write(folder.join("e.toml"), file).unwrap();
    measure(folder, "experiment apply e.toml", 0);
    // Each size has players of its own, and two connections write half of them each.
    let insert = |half: i64| {
        let [from, to] = [half, half + 1].map(|at| players + at * players / 2);
        let query = sqlx::query(PLAYERS).bind(&name).bind(from).bind(to);
        query.execute(pool)
    };
    tokio::try_join!(insert(0), insert(1)).unwrap();
    let analyze = sqlx::query("ANALYZE folded_player_totals");
    analyze.execute(pool).await.unwrap();

    let read = measure(folder, &format!("report {name}"), 0);
    let checked = guardrail_check(folder, pool, &name).await;
    measure(folder, &format!("experiment stop {name}"), 0);
    let met = [("a report", read), ("a guardrail check", checked)].map(|(what, it)| {
        let mb = it.peak_mb.expect("this benchmark needs /proc");
        let found = format!("{mb:.0} MB, {:.1} s", it.seconds);
        let what = format!("{what} on {players} players");
        report(&what, found, "under 150 MB", mb < LIMIT_MB)
    });
    !met.contains(&false)
}

#[tokio::main]
async fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, in a debug build and without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let folder = tempfile::tempdir().unwrap();
    let database = Database::private(&folder.path().join(".slackline")).await;
    let (database, mut met) = (database.unwrap(), true);
    for players in [300_000, 3_000_000] {
        met &= at_size(folder.path(), database.pool(), players).await;
    }
    database.close().await;
    if met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
