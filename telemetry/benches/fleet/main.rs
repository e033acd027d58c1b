//! One Postgres stores and folds for a simulated fleet in real time, under an experiment and its
//! guardrails: `cargo bench -p slackline-telemetry --bench fleet -- PLAYERS SECONDS SERVERS`.
//!
//! The defaults are 200,000 players for 600 s on 200 servers. Each server sends its rows to an
//! ingest service once a second. The cluster is a new private one, with `fsync` on.

mod players;

use std::{process::ExitCode, sync::Arc, time::Duration};

use parking_lot::Mutex;
use slackline_experiments::Change;
use slackline_fleet::{Assigner, Client, Destination, ServerInfo, calendar_at};
use slackline_rows::Record;
use slackline_session::{ServerTime, Timing};
use slackline_telemetry::{
    Database,
    control::{Author, Store},
    ingest,
};
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use players::Server;

const TOKEN: &str = "a-token-for-this-benchmark";
const EXPERIMENT: &str = "[[experiment]]
    name = 'windows'
    cohort = [{ name = 'console', platform = 'console' }, { name = 'pc', platform = 'pc' }]
    arm = [{ name = 'a' }, { name = 'b', policy = 'acf' }, { name = 'c', policy = 'psd' }]";
/// The default of `--guardrail-seconds`. A check is missed when twice this passes without one.
const CHECK_EVERY: Duration = Duration::from_secs(10);

/// The counts and the worst values of one minute.
#[derive(Clone, Copy, Default)]
struct Minute {
    windows: u64,
    /// From a row's making to its commit.
    store_lag: f64,
    pending_rows: i64,
    /// Since the guardrails last checked the recent past, and the whole phase.
    since_checks: [f64; 2],
    has_missed_check: bool,
}

/// Plays a server, and sends all that it has made whenever its last request has been answered.
async fn run(
    mut server: Server,
    client: Client,
    began: Instant,
    seconds: u64,
    minute: Arc<Mutex<Minute>>,
) {
    let due = |second| began + Duration::from_secs(second);
    let mut next = 0;
    while next < seconds {
        let oldest = due(next);
        sleep_until(oldest).await;
        let (mut lines, mut windows) = (Vec::new(), 0);
        // Like a spool's file, a request holds up to 8 MiB.
        while next < seconds && due(next) <= Instant::now() && lines.len() < 8 << 20 {
            server.play(next, &mut |record| {
                windows += u64::from(matches!(record, Record::Window(_)));
                serde_json::to_writer(&mut lines, &record).unwrap();
                lines.push(b'\n');
            });
            next += 1;
        }
        while !lines.is_empty() {
            match client.deliver(lines.clone()).await {
                Ok(receipt) => {
                    assert_eq!(receipt.refusals, []);
                    break;
                }
                Err(error) => eprintln!("sending again: {error}"),
            }
            sleep(Duration::from_secs(1)).await;
        }
        let mut minute = minute.lock();
        minute.windows += windows;
        minute.store_lag = minute.store_lag.max(oldest.elapsed().as_secs_f64());
    }
}

/// Looks at the backlog and the guardrails once.
async fn sample(database: &Database, running_for: Duration, minute: &Mutex<Minute>) {
    let sample = sqlx::query_as(
        "SELECT (SELECT count(*) FROM pending_player_totals), coalesce(bool_or(problem IS NOT NULL), false),
                min(age) FILTER (WHERE job = 'guardrails'), min(age) FILTER (WHERE job = 'guardrails_phase')
         FROM (SELECT *, extract(epoch FROM now() - succeeded_at)::float8 AS age FROM job_health) jobs
         WHERE job LIKE 'guardrails%'",
    );
    let (pending, has_failed, recent, whole): (i64, bool, Option<f64>, Option<f64>) =
        sample.fetch_one(database.pool()).await.unwrap();
    let ages = [recent, whole].map(|age| age.unwrap_or(running_for.as_secs_f64()));
    let mut minute = minute.lock();
    minute.pending_rows = minute.pending_rows.max(pending);
    minute.since_checks = [0, 1].map(|at| minute.since_checks[at].max(ages[at]));
    minute.has_missed_check |= has_failed || ages[0] > 2.0 * CHECK_EVERY.as_secs_f64();
}

/// Prints a line for each minute until the servers are done.
async fn watch(
    database: &Database,
    mut servers: JoinSet<()>,
    minute: &Mutex<Minute>,
) -> Vec<Minute> {
    println!(
        "minute  rows a second  store lag, s  rows not folded  s since a check: recent  whole phase"
    );
    let (began, mut minutes) = (Instant::now(), Vec::new());
    while !servers.is_empty() {
        let end = began + Duration::from_secs(60 * (minutes.len() as u64 + 1));
        while Instant::now() < end && !servers.is_empty() {
            sleep_until(end.min(Instant::now() + Duration::from_secs(2))).await;
            sample(database, began.elapsed(), minute).await;
            while let Some(ended) = servers.try_join_next() {
                ended.unwrap();
            }
        }
        let it = std::mem::take(&mut *minute.lock());
        minutes.push(it);
        let ([recent, whole], rate) = (it.since_checks, it.windows / 60);
        let (number, lag, pending) = (minutes.len(), it.store_lag, it.pending_rows);
        println!("{number:>6}{rate:>15}{lag:>14.1}{pending:>17}{recent:>25.0}{whole:>13.0}");
    }
    minutes
}

/// Whether the worst of the run's second half is within half again of the first half's, or under
/// `floor`. Shorter parts would not each hold a check of the whole phase, which makes a peak.
fn is_steady(minutes: &[Minute], floor: f64, figure: impl Fn(&Minute) -> f64) -> bool {
    let worst = |part: &[Minute]| part.iter().map(&figure).fold(0.0, f64::max);
    let (first, second) = minutes.split_at(minutes.len() / 2);
    worst(second) <= floor.max(1.5 * worst(first))
}

#[tokio::main]
async fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, in a debug build and without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let numbers = std::env::args().skip(1).filter(|it| it != "--bench");
    let mut numbers = numbers.map(|it| it.parse::<u64>().expect("PLAYERS SECONDS SERVERS"));
    let players = numbers.next().unwrap_or(200_000);
    let seconds = numbers.next().unwrap_or(600);
    let count = numbers.next().unwrap_or(players.div_ceil(1_000));

    let folder = tempfile::tempdir().unwrap();
    let database = Database::private(folder.path()).await.unwrap();
    let store = Store::new(database.pool().clone());
    let apply = Change::Apply(Box::new(EXPERIMENT.parse().unwrap()));
    store
        .change(&[apply], &Author::new("benchmark"))
        .await
        .unwrap();
    let config = store.current().await.unwrap().config;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (tokens, stop) = (vec![TOKEN.parse().unwrap()], CancellationToken::new());
    let served = tokio::spawn(ingest::serve(
        listener,
        database.clone(),
        tokens,
        stop.clone(),
    ));

    println!("{players} simulated players on {count} servers for {seconds} s");
    let (began, calendar) = (Instant::now(), calendar_at(ServerTime::ZERO));
    let (minute, counters) = (Arc::<Mutex<Minute>>::default(), players::counters());
    let mut servers = JoinSet::new();
    for number in 0..count {
        let info = ServerInfo::new(Server::name(number), Timing::default());
        let server = Server {
            number,
            assigner: Assigner::new(info, config.clone()),
            calendar,
            counters: counters.clone(),
            slots: (number..players)
                .step_by(count as usize)
                .map(|_| None)
                .collect(),
        };
        let client = Client::new(&url, TOKEN, None).unwrap();
        let began = began + Duration::from_secs(1) * number as u32 / count as u32;
        servers.spawn(run(server, client, began, seconds, minute.clone()));
    }
    let minutes = tokio::select! {
        minutes = watch(&database, servers, &minute) => minutes,
        () = store.watch_guardrails(CHECK_EVERY) => unreachable!("it never returns"),
    };
    stop.cancel();
    served.await.unwrap();

    let facts = sqlx::query_as(
        "SELECT (SELECT sum(windows)::bigint FROM fleet_by_day), (SELECT sum(windows)::bigint FROM arms_by_player),
                (SELECT sum(played_us)::float8 / 3.6e9 FROM fleet_by_day), pg_database_size(current_database()),
                (pg_current_wal_lsn() - '0/0')::float8, (SELECT max(version) FROM experiment_versions)",
    );
    let (by_day, by_player, hours, bytes, wal, version): (i64, i64, f64, i64, f64, i64) =
        facts.fetch_one(database.pool()).await.unwrap();
    database.close().await;
    let sent = minutes.iter().map(|it| it.windows as i64).sum::<i64>();
    let [rows, size, wal] = [sent as f64, bytes as f64 / 1e3, wal / 1e3].map(|it| it / hours);
    println!(
        "a player-hour: {rows:.0} rows, {size:.0} kB of the whole database, {wal:.0} kB of WAL"
    );
    let missed = minutes.iter().filter(|it| it.has_missed_check).count();
    println!("minutes in which a guardrail check was missed: {missed}");
    let goals = [
        (
            "every row is in the totals once",
            [by_day, by_player] == [sent; 2],
        ),
        (
            "the lag of storing does not grow",
            is_steady(&minutes, 5.0, |it| it.store_lag),
        ),
        (
            "the backlog of folding does not grow",
            is_steady(&minutes, players as f64, |it| it.pending_rows as f64),
        ),
        ("no guardrail check is missed", missed == 0),
        ("no arm is paused, since all are alike", version == 1),
    ];
    for (goal, is_met) in &goals {
        println!("{goal}: {}", if *is_met { "met" } else { "MISSED" });
    }
    ExitCode::from(u8::from(goals.iter().any(|(_, is_met)| !is_met)))
}
