//! `slackline serve` under load, against a bare echo server on the same transport:
//! `cargo bench --bench load -- [SECONDS] [PLAYERS]...`. Linux only.
//!
//! Each server is a process of its own and gets the same bots, at 60 packets a second each. With no
//! counts given, it starts at 500 players and adds 250 until the server no longer holds them. The
//! exit code is 1 if it does not hold the first count, or there takes over twice the echo's CPU.

mod echo;
mod process;

use std::{
    env,
    process::{Command, ExitCode},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use chrono::Utc;
use process::{Process, Reading};
use slackline_fleet::Player;
use slackline_gameserver::{Bot, Bots, Options};
use slackline_replay::{Link, Profile};
use slackline_telemetry::Database;
use slackline_throttle::Micros;
use tokio::time::sleep;

const PACKETS_A_SECOND: f64 = 60.0;
const MAX_TIMES_ECHO: f64 = 2.0;
/// A server holds its players while it gets this share of their packets,
const MIN_RECEIVED: f64 = 0.98;
/// drops nobody, and has hitches in at most this share of its ticks.
const MAX_HITCHES: f64 = 0.01;

/// What a server did between two readings.
struct Run {
    before: Reading,
    after: Reading,
}

impl Run {
    fn count(&self, metric: &str) -> f64 {
        self.after.sum(metric) - self.before.sum(metric)
    }

    fn packets_a_second(&self) -> f64 {
        self.count("packets_received_total") / (self.after.at - self.before.at).as_secs_f64()
    }

    fn micros_a_packet(&self) -> f64 {
        1e6 * (self.after.cpu_seconds - self.before.cpu_seconds)
            / self.count("packets_received_total")
    }

    fn holds(&self, players: usize) -> bool {
        self.packets_a_second() >= MIN_RECEIVED * PACKETS_A_SECOND * players as f64
            && self.count("hitches_total") <= MAX_HITCHES * self.count("ticks_total")
            && self.count("disconnects_total") + self.count("tick_overflow_total") == 0.0
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<ExitCode> {
    let arguments: Vec<_> = env::args()
        .skip(1)
        .filter(|text| text != "--bench")
        .collect();
    if let [role, players, _, http] = &arguments[..]
        && role == "echo"
    {
        echo::serve(http.parse()?, players.parse()?).await?;
    }
    let numbers: Vec<usize> = arguments
        .iter()
        .map(|text| text.parse())
        .collect::<Result<_, _>>()?;
    let length = Duration::from_secs(numbers.first().map_or(30, |&seconds| seconds as u64));
    let counts = match numbers.get(1..) {
        None | Some([]) => (500..=Options::MAX_PLAYERS).step_by(250).collect(),
        Some(counts) => counts.to_vec(),
    };

    let database = Database::temporary().await?;
    println!(
        "players  packets/s  µs/packet  echo's  times  cores    MB  \
         lateness: median, p99, worst (ms)  hitches"
    );
    let mut outcomes = Vec::new();
    for players in counts {
        let (holds, times_echo) = compare(&database, players, length).await?;
        outcomes.push((players, holds, times_echo));
        if !holds {
            break;
        }
    }
    database.close().await;
    let held = outcomes.iter().filter(|(_, holds, _)| *holds);
    let max = held.map(|(players, ..)| *players).max();
    println!("The most players held: {}", max.unwrap_or(0));
    Ok(match outcomes[0] {
        (_, true, times_echo) if times_echo <= MAX_TIMES_ECHO => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}

/// Prints one line, and returns whether the server held its players and its CPU over the echo's.
async fn compare(
    database: &Database,
    players: usize,
    length: Duration,
) -> anyhow::Result<(bool, f64)> {
    let count = players.to_string();
    let echo = Process::start(Command::new(env::current_exe()?).args(["echo", &count]))?;
    let echo = load(echo, players, length).await?;

    let (folder, name) = (tempfile::tempdir()?, format!("load-{players}"));
    let mut serve = Command::new(env!("CARGO_BIN_EXE_slackline"));
    serve.args(["serve", "--max-players", &count, "--name", &name]);
    serve.args(["--database-url", database.url(), "--data"]);
    let game = load(Process::start(serve.arg(folder.path()))?, players, length).await?;

    // The server sums up its ticks every 5 s. No percentile of the whole is above the highest one.
    let since = Utc::now() - game.before.at.elapsed();
    let (median, p99, worst): (i64, i64, i64) = sqlx::query_as(
        "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY lateness_p50_us),
                max(lateness_p99_us), max(lateness_max_us)
         FROM server_health WHERE server = $1 AND time > $2",
    )
    .bind(&name)
    .bind(since)
    .fetch_one(database.pool())
    .await?;

    let (ours, theirs) = (game.micros_a_packet(), echo.micros_a_packet());
    let holds = game.holds(players);
    println!(
        "{players:7} {:10.0} {ours:10.1} {theirs:7.1} {:6.2} {:6.2} {:5.0} {:17.2} {:7.2} {:8.2} {:8}{}",
        game.packets_a_second(),
        ours / theirs,
        ours * game.packets_a_second() / 1e6,
        game.after.memory_mb,
        median as f64 / 1e3,
        p99 as f64 / 1e3,
        worst as f64 / 1e3,
        game.count("hitches_total"),
        if holds { "" } else { "  not held" },
    );
    Ok((holds, ours / theirs))
}

/// Lets the bots in, gives their clocks time to settle, and measures for `length`.
async fn load(server: Process, players: usize, length: Duration) -> anyhow::Result<Run> {
    // Wired links lose almost nothing, so the server meets the whole load.
    let trace = Arc::new(Profile::Wired.generate(1, Link::GENERATED_LENGTH));
    let bot = |number: usize| {
        let link = Link::playing(trace.clone()).starting_at(Micros::millis(137 * number as i64));
        Bot::new(Player::new(format!("bot-{number}")), link, number as u64)
    };
    let give_up = Instant::now() + Duration::from_secs(120);
    let until = async |players: usize| {
        while !server
            .read()
            .is_ok_and(|now| now.sum("players") >= players as f64)
        {
            ensure!(
                Instant::now() < give_up,
                "{} did not take {players} players",
                server.url
            );
            sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    };
    until(0).await?;
    let _bots = start_aside((0..players).map(bot).collect(), server.url.clone())?;
    until(players).await?;
    sleep(Duration::from_secs(5)).await;
    let before = server.read()?;
    sleep(length).await;
    let after = server.read()?;
    Ok(Run { before, after })
}

/// Real players have machines of their own, so the bots get only the CPU that the server leaves.
fn start_aside(bots: Vec<Bot>, url: String) -> anyhow::Result<Bots> {
    // Their threads inherit this one's class.
    let starter = thread::spawn(move || {
        let thread = rustix::thread::gettid().as_raw_nonzero().to_string();
        let mut chrt = Command::new("chrt");
        let status = chrt.args(["--idle", "--pid", "0", &thread]).status();
        ensure!(
            status.is_ok_and(|status| status.success()),
            "chrt, of util-linux, failed"
        );
        Ok(Bots::start(bots, &[url], None)?)
    });
    starter.join().expect("starting bots does not panic")
}
