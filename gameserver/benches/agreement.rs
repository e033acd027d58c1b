//! Plays bots over real UDP in real time, and sets their figures beside three replays.
//!
//! `cargo bench -p slackline-gameserver --bench agreement -- [SECONDS] [TRACE]...`
//!
//! Each trace gets one bot. With none named, each kind of generated link does. The exit code is 1
//! if a pair is further apart than its limit.

use std::{
    error::Error,
    fs::File,
    path::Path,
    process::ExitCode,
    sync::{Arc, Mutex},
    time::Duration,
};

use slackline_experiments::Config;
use slackline_fleet::Player;
use slackline_gameserver::{Bot, Bots, Options, Server};
use slackline_replay::{
    Link, Profile, Trace, import,
    run::{Frames, Score, Settings, run},
};
use slackline_rows::{Counters, Record};
use slackline_throttle::Micros;

const LIVE: &str = "fixed:window=400,margin=8";
const SHADOW: &str = "forecast";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<ExitCode> {
    let mut arguments: Vec<_> = std::env::args()
        .skip(1)
        .filter(|text| text != "--bench")
        .collect();
    let seconds = arguments.first().and_then(|text| text.parse::<u32>().ok());
    arguments.drain(..usize::from(seconds.is_some()));
    let length = Micros::millis(1_000 * i64::from(seconds.unwrap_or(100)));
    let traces = traces(&arguments, length)?;
    eprintln!("playing {} bots for {} s", traces.len(), length.ms() / 1e3);
    let records = tokio::runtime::Runtime::new()?.block_on(play(&traces, length))?;

    println!(
        "{:32} {:28} {:>15} {:>15}",
        "link", "pair", "buffering ms", "starved %"
    );
    let mut all_agree = true;
    for (number, (name, trace)) in traces.iter().enumerate() {
        let (mut stored, mut shadow, mut chunks) =
            (Counters::default(), Counters::default(), vec![]);
        let is_this_bots = |record: &&Record| {
            record
                .subject()
                .is_some_and(|who| who.player == number.to_string())
        };
        for record in records.iter().filter(is_this_bots) {
            match record {
                // A replay leaves out the first 5 s too.
                Record::Window(row) if row.sequence > 0 => stored.merge(&row.counters),
                Record::Shadow(row) => shadow.merge(&row.shadow),
                Record::Recording(chunk) => chunks.push(chunk.clone()),
                _ => {}
            }
        }
        let recording = import::from_recording(&chunks)?.into_trace()?;
        let steady = replay(trace, LIVE, Frames::Steady(60.0))?;
        for (pair, live, replayed, limits) in [
            ("stored, replay of trace", stored, steady, (3.0, 1.5)),
            (
                "stored, replay of recording",
                stored,
                replay(&recording, LIVE, Frames::Rows)?,
                (1.0, 0.5),
            ),
            (
                "shadow, replay of recording",
                shadow,
                replay(&recording, SHADOW, Frames::Rows)?,
                (1.0, 0.5),
            ),
        ] {
            let commands = f64::from(live.commands);
            let buffering = (
                live.buffering_us as f64 / 1e3 / commands,
                replayed.buffering_ms(),
            );
            let starved = (
                100.0 * f64::from(live.starved()) / commands,
                100.0 * replayed.starved_share(),
            );
            let agree = (buffering.0 - buffering.1).abs() <= limits.0
                && (starved.0 - starved.1).abs() <= limits.1;
            all_agree &= agree;
            println!(
                "{name:32} {pair:28} {:7.2} {:7.2} {:7.2} {:7.2}{}",
                buffering.0,
                buffering.1,
                starved.0,
                starved.1,
                if agree { "" } else { "  too far apart" }
            );
        }
    }
    let hitches = records.iter().map(|record| match record {
        Record::Health(health) => health.hitches,
        _ => 0,
    });
    println!("server hitches: {}", hitches.sum::<u32>());
    Ok(if all_agree {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn traces(paths: &[String], length: Micros) -> Result<Vec<(String, Arc<Trace>)>> {
    if paths.is_empty() {
        let generate = |kind: &Profile| {
            (
                format!("{} (simulated)", kind.name()),
                Arc::new(kind.generate(1, length)),
            )
        };
        return Ok(Profile::ALL.iter().map(generate).collect());
    }
    let read = |path: &String| {
        // cargo runs a benchmark in its package's folder, and people start it from the workspace's.
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
        let file = File::open(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let trace = import::read(file, &import::Options::default())?.into_trace()?;
        if trace.end() < length {
            return Err(format!("{} is shorter than the run", path.display()).into());
        }
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok((name, Arc::new(trace.cut(Micros::ZERO, length)?)))
    };
    paths.iter().map(read).collect()
}

async fn play(traces: &[(String, Arc<Trace>)], length: Micros) -> Result<Vec<Record>> {
    let options = Options {
        sampler: slackline_fleet::Sampler {
            record_share: 1.0,
            shadow_share: 1.0,
            shadows: vec![SHADOW.parse()?],
            ..Default::default()
        },
        ..Options::default()
    };
    let experiments: Config = format!("default.policy = {LIVE:?}").parse()?;
    let records = Arc::new(Mutex::new(Vec::new()));
    let server = Server::start(options, experiments, records.clone()).await?;
    let bot = |(number, (_, trace)): (usize, &(String, Arc<Trace>))| {
        Bot::new(
            Player::new(number.to_string()),
            Link::playing(trace.clone()),
            number as u64,
        )
    };
    let url = format!("http://{}", server.http_address());
    let bots = Bots::start(traces.iter().enumerate().map(bot).collect(), &[url], None)?;
    tokio::time::sleep(Duration::from_micros(length.get() as u64)).await;
    server.stop().await;
    drop(bots);
    Ok(std::mem::take(
        &mut *records.lock().map_err(|error| error.to_string())?,
    ))
}

fn replay(trace: &Trace, policy: &str, frames: Frames) -> Result<Score> {
    let settings = Settings {
        frames,
        ..Settings::default()
    };
    Ok(run(trace, &policy.parse()?, &settings, &mut ())?)
}
