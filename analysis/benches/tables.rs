//! How fast and lean a server's log is read, and how soon one past a limit is refused:
//! `cargo bench -p slackline-analysis --bench tables`. The logs are generated.
//!
//! Each file is read by a copy of this program, whose memory the system caps.

use std::{
    env,
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, ExitCode},
    time::Instant,
};

use polars::prelude::{DataFrame, ParquetWriter, df};
use slackline_analysis::research::load;
use slackline_replay::{import::Options, trace::MAX_ROWS};

const HEADER: &str = "player,sequence,send_ms,arrival_ms";
const PLAYERS: usize = 1_000;
const ROWS: usize = 10_000_000;
const GROUP_ROWS: usize = 1_000_000;
const CAP_MB: u64 = 500;
/// Twice as many rows come before the limit on rows.
const REFUSAL_CAP_MB: u64 = 600;

/// A row of the log, in which players take turns.
fn row(index: usize) -> (String, u32, f64, f64) {
    let (player, number) = (index % PLAYERS, index / PLAYERS);
    let time_us = number * 16_667;
    let (offset_us, delay_us) = (player * 7_654_321, 20_000 + index * 7_919 % 6_007);
    let [sent, arrival] = [offset_us, delay_us].map(|us| (time_us + us) as f64 / 1e3);
    (format!("player-{player}"), number as u32, sent, arrival)
}

fn write_csv(path: &Path, lines: impl Iterator<Item = String>) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "{HEADER}")?;
    for line in lines {
        writeln!(file, "{line}")?;
    }
    file.flush()
}

fn write_parquet(path: &Path) -> io::Result<()> {
    let group = |start: usize| -> DataFrame {
        let columns: (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            (start..start + GROUP_ROWS).map(row).collect();
        let (player, sequence, sent, arrival) = columns;
        df!("player" => player, "sequence" => sequence, "send_ms" => sent, "arrival_ms" => arrival)
            .unwrap()
    };
    let writer = ParquetWriter::new(File::create(path)?);
    let mut writer = writer.batched(group(0).schema()).unwrap();
    for start in (0..ROWS).step_by(GROUP_ROWS) {
        writer.write_batch(&group(start)).unwrap();
    }
    writer.finish().map(drop).map_err(io::Error::other)
}

/// The seconds that reading took, if it stayed within the cap and its outcome holds `wanted`.
fn read_capped(path: &Path, cap_mb: u64, wanted: &str) -> Option<f64> {
    let script = format!(
        "ulimit -d {} && exec \"$0\" read \"$1\"",
        cap_mb * 1_000_000 / 1024
    );
    let began = Instant::now();
    let mut command = Command::new("sh");
    command
        .args(["-c", &script])
        .arg(env::current_exe().ok()?)
        .arg(path);
    // Each thread's stack counts toward the cap.
    let output = command.env("RAYON_NUM_THREADS", "2").output().ok()?;
    let is_right = String::from_utf8_lossy(&output.stdout).contains(wanted);
    is_right.then(|| began.elapsed().as_secs_f64())
}

fn report(what: &str, found: Option<f64>, limit: f64) -> bool {
    let is_met = found.is_some_and(|ratio| ratio < limit);
    let found = found.map_or("failed".into(), |ratio| format!("{ratio:.3}"));
    let verdict = if is_met { "met" } else { "MISSED" };
    println!("{what:<50}{found:>7} of the CSV's time, under {limit}: {verdict}");
    is_met
}

fn run(folder: &Path) -> io::Result<bool> {
    let (csv, parquet) = (folder.join("log.csv"), folder.join("log.parquet"));
    let line = |(player, sequence, sent, arrival)| format!("{player},{sequence},{sent},{arrival}");
    write_csv(&csv, (0..ROWS).map(row).map(line))?;
    write_parquet(&parquet)?;
    let whole = format!("{PLAYERS} links, {ROWS} samples");
    // In turns, so that a busy spell hits both.
    let rounds = [(); 3].map(|()| [&csv, &parquet].map(|path| read_capped(path, CAP_MB, &whole)));
    let fastest = |at: usize| {
        rounds
            .iter()
            .try_fold(f64::MAX, |min, it| Some(min.min(it[at]?)))
    };
    let Some(baseline) = fastest(0) else {
        println!("{whole} as CSV were not read within {CAP_MB} MB");
        return Ok(false);
    };
    println!("{whole} as CSV: {baseline:.2} s, within {CAP_MB} MB");
    let ratio = |seconds: Option<f64>| seconds.map(|it| it / baseline);
    let mut met = vec![report("the same as Parquet", ratio(fastest(1)), 1.0)];

    let refusal = |path| ratio(read_capped(path, REFUSAL_CAP_MB, "limit"));
    for (what, path, bytes) in [
        ("5 GiB of CSV", &csv, 5 << 30),
        ("600 MiB of Parquet", &parquet, 600 << 20),
    ] {
        File::options().write(true).open(path)?.set_len(bytes)?;
        met.push(report(&format!("refusing {what}"), refusal(path), 0.1));
    }
    write_csv(&csv, (0..1_000_000).map(|player| format!("{player},0,0,0")))?;
    met.push(report("refusing a million players", refusal(&csv), 0.2));
    write_csv(
        &csv,
        (0..2 * MAX_ROWS).map(|index| format!("{},0,0,0", index % 10)),
    )?;
    met.push(report("refusing 40 million rows", refusal(&csv), 2.5));
    Ok(!met.contains(&false))
}

fn main() -> io::Result<ExitCode> {
    let arguments = Vec::from_iter(env::args().skip(1));
    if let [verb, path] = &arguments[..]
        && verb == "read"
    {
        match load::captures_in(Path::new(path), &Options::default()) {
            Ok(all) => {
                let samples: u64 = all.iter().map(|it| it.facts.samples).sum();
                println!("{} links, {samples} samples", all.len());
            }
            Err(cause) => println!("{cause}"),
        }
    // `cargo test --all-targets` runs this too, in a debug build and without this argument.
    } else if arguments.contains(&"--bench".into()) && !run(tempfile::tempdir()?.path())? {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
