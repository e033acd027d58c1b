//! How long each page's data takes with 1 million windows stored, and with 10 million.
//!
//! Both databases are filled through the real triggers and then asked in turn, so that a busy
//! machine slows both alike. Every load goes to a new dashboard, which has nothing cached.

use std::{
    error::Error,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use slackline_dashboards::{Access, serve};
use slackline_telemetry::Database;
use tokio::{net::TcpListener, runtime::Runtime};
use tokio_util::sync::CancellationToken;

type Outcome<T> = Result<T, Box<dyn Error>>;

const WINDOWS_AN_HOUR: u32 = 360;
const SMALL_HOURS: u32 = 8;
const LOADS: usize = 7;
/// The requests that each page makes at once, besides /api/options.
const PAGES: [(&str, &[&str]); 5] = [
    ("Fleet", &["fleet?"]),
    (
        "Experiment",
        &["experiment?experiment=lengths", "report?experiment=lengths"],
    ),
    ("Latency", &["latency?", "players?"]),
    ("Player, list", &["players?", "recorded?"]),
    ("Player, one", &["player?player=PLAYER"]),
];

#[derive(Parser)]
struct Args {
    /// Windows in the small database, which holds 8 hours; the large one has ten times as many
    #[arg(long, default_value_t = 1_000_000)]
    rows: u32,
    /// Distinct players in the small database
    #[arg(long, default_value_t = 10_000)]
    players: u32,
    /// Grow by ten times the players, instead of by ten times the hours of the same players
    #[arg(long)]
    more_players: bool,
    /// Two databases to fill and keep, so that the next run only tops them up
    #[arg(long, num_args = 2, value_names = ["SMALL_URL", "LARGE_URL"])]
    keep: Vec<String>,
    #[arg(long, hide = true)]
    bench: bool,
}

struct Stored {
    database: Database,
    /// Someone who is playing now.
    player: String,
}

impl Stored {
    async fn fill(url: Option<&String>, rows: u32, hours: u32, players: u32) -> Outcome<Self> {
        let database = match url {
            Some(url) => Database::open(url).await?,
            None => Database::temporary().await?,
        };
        let pool = database.pool();
        sqlx::raw_sql(include_str!("../tests/fleet.sql"))
            .execute(pool)
            .await?;
        let online = rows.div_ceil(hours * WINDOWS_AN_HOUR) as i32;
        let next = "SELECT extract(epoch FROM coalesce(max(time) + '1 s', now() - $1 * interval '1 h'))::float8,
                           extract(epoch FROM now())::float8 FROM windows";
        loop {
            let (since, now): (f64, f64) = sqlx::query_as(next)
                .bind(hours as i32)
                .fetch_one(pool)
                .await?;
            if since > now - 30.0 {
                break;
            }
            let until = now.min(since + 1e6 / f64::from(online));
            let play = sqlx::query("CALL play(to_timestamp($1), to_timestamp($2), $3, $4)");
            play.bind(since)
                .bind(until)
                .bind(online)
                .bind(players as i32)
                .execute(pool)
                .await?;
            database.fold().await?;
            eprint!(".");
        }
        // As autovacuum would have done in that time.
        sqlx::raw_sql("VACUUM ANALYZE").execute(pool).await?;
        let facts = "SELECT (SELECT count(*) FROM windows), (SELECT count(DISTINCT player) FROM player_totals WHERE grain = 'all'),
                            (SELECT player FROM windows ORDER BY time DESC LIMIT 1)";
        let (rows, players, player): (i64, i64, String) =
            sqlx::query_as(facts).fetch_one(pool).await?;
        eprintln!();
        println!("{rows} windows of {players} players over {hours} h");
        Ok(Self { database, player })
    }

    /// The time until the last of a page's requests is answered.
    fn load(&self, runtime: &Runtime, requests: &[&str], range: &str) -> Outcome<Duration> {
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (address, stop) = (listener.local_addr()?, CancellationToken::new());
        runtime.spawn(serve(
            listener,
            self.database.pool().clone(),
            Access::loopback(),
            stop.clone(),
        ));
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .build()
            .new_agent();
        let get = |request: &str| {
            let url = format!(
                "http://{address}/api/{}&range={range}",
                request.replace("PLAYER", &self.player)
            );
            let answer = agent
                .get(&url)
                .call()
                .and_then(|mut answer| answer.body_mut().read_to_string());
            let answer = answer.unwrap_or_else(|cause| panic!("{url}: {cause}"));
            let may_be_bare = request.starts_with("options") || request.starts_with("recorded");
            assert!(
                may_be_bare || answer.contains("\"simulated\":true"),
                "{url} gave no figures"
            );
        };
        let start = Instant::now();
        thread::scope(|scope| {
            for request in requests.iter().chain(&["options?"]) {
                scope.spawn(|| get(request));
            }
        });
        let took = start.elapsed();
        stop.cancel();
        Ok(took)
    }
}

fn main() -> Outcome<ExitCode> {
    let Args {
        rows,
        players,
        more_players,
        keep,
        ..
    } = Args::parse();
    let runtime = Runtime::new()?;
    let (longer, wider) = if more_players { (1, 10) } else { (10, 1) };
    let large = runtime.block_on(Stored::fill(
        keep.get(1),
        10 * rows,
        longer * SMALL_HOURS,
        wider * players,
    ))?;
    let small = runtime.block_on(Stored::fill(keep.first(), rows, SMALL_HOURS, players))?;

    println!(
        "\n{:<14}{:<10}{:>10}{:>10}{:>8}",
        "page", "time", "small ms", "large ms", "ratio"
    );
    let mut met = true;
    for (page, requests) in PAGES {
        for range in ["", "6h", "24h", "all"] {
            let mut times = [Vec::new(), Vec::new()];
            for _ in 0..LOADS {
                times[0].push(small.load(&runtime, requests, range)?);
                times[1].push(large.load(&runtime, requests, range)?);
            }
            let [few, many] = times.map(|mut times| {
                times.sort();
                times[LOADS / 2].as_secs_f64() * 1e3
            });
            let within = many < 1000.0 && many <= 2.0 * few;
            met &= within;
            let (range, mark) = (
                if range.is_empty() { "as opened" } else { range },
                if within { "" } else { "  missed" },
            );
            println!(
                "{page:<14}{range:<10}{few:>10.0}{many:>10.0}{:>8.2}{mark}",
                many / few
            );
        }
    }
    println!("\nMedians of {LOADS}. The aim is under 1,000 ms, and a ratio of at most 2.");
    Ok(if met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
