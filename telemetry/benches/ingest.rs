//! The pipeline against `psql \copy` of the same rows into the same table:
//! `cargo bench -p slackline-telemetry --bench ingest`. The rows are simulated.
//!
//! Each run has a new private cluster, with `fsync` on. `ROWS` changes the number of rows.

use std::{
    fs,
    path::Path,
    process::{Command, ExitCode},
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use slackline_fleet::{Client, Limits, Pipeline};
use slackline_rows::{Counters, Enrollment, LastDecision, SignalKind, Subject, Window};
use slackline_telemetry::Database;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const PLAYERS: u64 = 200_000;
const WINDOW_US: i64 = 10_000_000;
const DAY_US: i64 = 86_400_000_000;
const TOKEN: &str = "a-token-for-this-benchmark";

/// Makes rows in the order in which a fleet would: every player's first window, then the second.
struct Fleet {
    start_us: i64,
    counters: Vec<Counters>,
}

impl Fleet {
    fn new() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let counters = (0..1_009).map(|kind: i64| {
            let mut counters = Counters::default();
            for command in 0..625 {
                if command < kind % 20 {
                    counters.count_extrapolated();
                } else {
                    counters.count_on_time(command * 7_919 % (20_000 + 40 * kind));
                }
            }
            counters.played_us = WINDOW_US as u64;
            counters.blamed_network = counters.extrapolated;
            counters.offset_moved_us = 397 * kind as u64;
            counters.packets = 600;
            counters
        });
        Self {
            start_us: (now.as_micros() as i64 / DAY_US - 1) * DAY_US,
            counters: counters.collect(),
        }
    }

    fn row(&self, index: u64) -> Window {
        let player = index % PLAYERS;
        let pick = |step, names: &[&str]| names[(player / step) as usize % names.len()].to_owned();
        let policy: String = pick(1, &["fixed", "crossings", "acf", "psd"]);
        let subject = Subject {
            server: format!("server-{}", player / 1_000),
            session: player,
            player: format!("player-{player}"),
            match_id: format!("match-{}", player / 10),
            policy: policy.clone(),
            platform: pick(4, &["pc", "console"]),
            connection: pick(8, &["wired", "wifi", "cellular", "satellite"]),
            region: pick(1_000, &["eu", "us", "asia"]),
            build: "1.0".into(),
            simulated: true,
            enrollments: vec![Enrollment::new("windows", 1, policy, "all")],
            ..Subject::default()
        };

        let time_us = self.start_us + index as i64 * WINDOW_US / PLAYERS as i64;
        let counters = self.counters[index as usize % self.counters.len()];
        let sequence = (index / PLAYERS) as u32;
        let mut window = Window::new(Arc::new(subject), sequence, time_us, counters);
        let decision = LastDecision {
            target_us: 40_000 + time_us % 9_973,
            offset_us: 40_000 + time_us % 9_967,
            window_us: Some(400_000),
            reason: "deficit".into(),
            ..LastDecision::default()
        };
        (window.decision, window.signal_kind) = (Some(decision), SignalKind::Noisy);
        window
    }
}

struct Run {
    /// Rows a second until the last was committed, and until its totals were folded too.
    rates: [f64; 2],
    /// The process's peak memory after a quarter of the rows, and after all.
    peaks_mb: Option<[f64; 2]>,
}

/// Checks that every row is there once, and in the totals.
async fn conclude(database: &Database, rows: u64, began: Instant) -> [f64; 2] {
    let committed = began.elapsed();
    database.fold().await.unwrap();
    let times = [committed, began.elapsed()];
    let counts = sqlx::query_as(
        "SELECT (SELECT count(*) FROM player_windows), sum(windows)::bigint
         FROM time_totals WHERE grain = 'day' AND experiment = ''",
    );
    let counts: (i64, i64) = counts.fetch_one(database.pool()).await.unwrap();
    assert_eq!(counts, (rows as i64, rows as i64));
    times.map(|time| rows as f64 / time.as_secs_f64())
}

/// From the tick's queue, through the spool on disk, to the commit.
async fn pipeline(
    database: &Database,
    destination: impl slackline_fleet::Destination,
    rows: u64,
) -> Run {
    let (fleet, limits) = (Fleet::new(), Limits::default());
    let spool = tempfile::tempdir().unwrap();
    let pipeline = Pipeline::start(spool.path(), destination, limits).unwrap();
    let (sink, began, mut early_mb) = (pipeline.sink(), Instant::now(), None);
    for index in 0..rows {
        // As fast as the rows are taken, but never so fast that the queue turns one away.
        while pipeline.counts().waiting >= limits.queue as u64 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert!(sink.offer(fleet.row(index).into()));
        if index == rows / 4 {
            early_mb = peak_mb();
        }
    }
    let counts = slackline_fleet::blocking(move || pipeline.finish(Duration::from_secs(120))).await;
    assert_eq!(counts.stored, rows);
    Run {
        rates: conclude(database, rows, began).await,
        peaks_mb: early_mb.zip(peak_mb()).map(Into::into),
    }
}

async fn over_http(database: &Database, rows: u64) -> Run {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (tokens, stop) = (vec![TOKEN.parse().unwrap()], CancellationToken::new());
    let served = tokio::spawn(slackline_telemetry::ingest::serve(
        listener,
        database.clone(),
        tokens,
        stop.clone(),
    ));
    let run = pipeline(database, Client::new(&url, TOKEN, None).unwrap(), rows).await;
    stop.cancel();
    served.await.unwrap();
    run
}

fn psql(database: &Database, folder: &Path, command: &str) {
    let status = Command::new("psql")
        .args(["-Xq", "-o", "/dev/null", "-c", command, database.url()])
        .current_dir(folder)
        .status();
    assert!(status.expect("psql must be on the PATH").success());
}

fn peak_mb() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    Some(rest.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

async fn on_new_cluster<T>(work: impl AsyncFnOnce(&Database) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::private(folder.path()).await.unwrap();
    let outcome = work(&database).await;
    database.close().await;
    outcome
}

#[tokio::main]
async fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, in a debug build and without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let rows = std::env::var("ROWS").map_or(1_200_000, |rows| rows.parse().expect("ROWS"));
    let dump = tempfile::tempdir().unwrap();
    let direct = on_new_cluster(async |database| {
        let run = pipeline(database, database.destination(), rows).await;
        psql(database, dump.path(), r"\copy (TABLE windows) TO rows.txt");
        run
    })
    .await;
    let baseline = on_new_cluster(async |database| {
        let days = "SELECT ensure_partitions('windows', now() - interval '2 days', now())";
        psql(database, dump.path(), days);
        let began = Instant::now();
        psql(database, dump.path(), r"\copy windows FROM rows.txt");
        conclude(database, rows, began).await
    })
    .await;
    let http = on_new_cluster(async |database| over_http(database, rows).await).await;

    println!("{rows} simulated rows of up to {PLAYERS} players, in rows a second");
    println!("{:<22}{:>19}{:>19}", "", "committed", "and folded");
    for (name, rates) in [
        (r"psql \copy", baseline),
        ("pipeline", direct.rates),
        ("pipeline over HTTP", http.rates),
    ] {
        let cell = |at: usize| format!("{:.0} ({:.2}x)", rates[at], rates[at] / baseline[at]);
        println!("{name:<22}{:>19}{:>19}", cell(0), cell(1));
    }
    let mut goals = vec![
        (r"0.85 of psql \copy", direct.rates[0] >= 0.85 * baseline[0]),
        ("the same over HTTP", http.rates[0] >= 0.85 * baseline[0]),
        ("20,000 rows a second", direct.rates[0] >= 20_000.0),
    ];
    if let Some([early, late]) = direct.peaks_mb {
        println!("peak memory: {early:.0} MB after a quarter of the rows, {late:.0} MB after all");
        goals.push(("memory within 1.25 times", late <= 1.25 * early));
    }
    for (goal, is_met) in &goals {
        println!("{goal}: {}", if *is_met { "met" } else { "MISSED" });
    }
    ExitCode::from(u8::from(goals.iter().any(|(_, is_met)| !is_met)))
}
