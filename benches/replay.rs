//! How `slackline replay` and `sweep` scale, measured on the built command from outside:
//! `cargo bench --bench replay`. The links are generated.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, ExitCode, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use flate2::{Compression, write::GzEncoder};
use slackline_replay::Profile;
use slackline_throttle::Micros;

const HOUR: i64 = 3_600;

struct Measured {
    seconds: f64,
    /// `None` on a system without /proc.
    peak_mb: Option<f64>,
}

/// Runs the command in `folder`, and expects this exit code.
fn measure(folder: &Path, line: &str, code: i32) -> Measured {
    let began = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_slackline"));
    command.args(line.split(' ')).current_dir(folder);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut peak_mb = None;
    while child.try_wait().unwrap().is_none() {
        peak_mb = high_water_mb(child.id()).or(peak_mb);
        sleep(Duration::from_millis(5));
    }
    let seconds = began.elapsed().as_secs_f64();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        output.status.code(),
        Some(code),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Measured { seconds, peak_mb }
}

fn high_water_mb(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    Some(rest.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Each line's least time in three rounds, taken in turn so that a busy spell hits both.
fn fastest(folder: &Path, lines: [&str; 2]) -> [f64; 2] {
    let round = |_| lines.map(|line| measure(folder, line, 0).seconds);
    (0..3)
        .map(round)
        .fold([f64::INFINITY; 2], |a, b| [a[0].min(b[0]), a[1].min(b[1])])
}

fn generate(path: &Path, profile: Profile, seed: u64, seconds: i64) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    let trace = profile.generate(seed, Micros::millis(seconds * 1000));
    trace
        .write_csv(&mut file)
        .and_then(|()| file.flush())
        .unwrap();
}

fn report(what: &str, found: String, goal: &str, is_met: bool) -> bool {
    println!(
        "{what:<46}{found:<34}{goal}: {}",
        if is_met { "met" } else { "MISSED" }
    );
    is_met
}

fn threads(folder: &Path) -> bool {
    fs::create_dir(folder.join("links")).unwrap();
    for (profile, seed) in Profile::ALL.iter().cycle().zip(0..16) {
        generate(
            &folder.join(format!("links/{profile}-{seed}.csv")),
            *profile,
            seed,
            300,
        );
    }
    let [one, two] = fastest(
        folder,
        [
            "sweep links --no-refine --threads 1",
            "sweep links --no-refine --threads 2",
        ],
    );
    let found = format!("{:.2} times ({one:.2} s, {two:.2} s)", one / two);
    report(
        "a sweep on two threads against one",
        found,
        "at least 1.8",
        one / two >= 1.8,
    )
}

fn length(folder: &Path) -> bool {
    generate(&folder.join("1h.csv"), Profile::Wifi, 1, HOUR);
    generate(&folder.join("10h.csv"), Profile::Wifi, 1, 10 * HOUR);
    let [short, long] = fastest(
        folder,
        ["replay 1h.csv --threads 1", "replay 10h.csv --threads 1"],
    );
    let found = format!("{:.1} times ({short:.2} s, {long:.2} s)", long / short);
    report(
        "ten hours against one",
        found,
        "at most 12",
        long / short <= 12.0,
    )
}

fn memory(folder: &Path) -> bool {
    generate(&folder.join("day.csv"), Profile::Wifi, 1, 24 * HOUR);
    let line = "replay day.csv --policy psd --timeline /dev/null --plot day.svg";
    let peaks = [line, "replay day.csv"].map(|line| measure(folder, line, 0).peak_mb);
    let peak = peaks[0].zip(peaks[1]).map(|(a, b)| a.max(b));
    let found = peak.map_or("not measured on this system".into(), |mb| {
        format!("{mb:.0} MB")
    });
    report(
        "a day at 10 ms",
        found,
        "under 200 MB",
        peak.is_some_and(|mb| mb < 200.0),
    )
}

fn bomb(folder: &Path) -> bool {
    let pack = |text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    let megabyte = pack(&"0,20\n".repeat(200_000));
    let bomb = [pack("time_ms,delay_ms\n"), megabyte.repeat(20_000)].concat();
    fs::write(folder.join("bomb.gz"), bomb).unwrap();
    let (bomb, hour) = (
        measure(folder, "replay bomb.gz", 2),
        measure(folder, "replay 10h.csv", 0),
    );
    let found = format!(
        "{:.2} s, {:.0} MB",
        bomb.seconds,
        bomb.peak_mb.unwrap_or(f64::NAN)
    );
    let goal = "sooner than ten hours replay";
    report(
        "refusing gzip that unpacks to 20 GB",
        found,
        goal,
        bomb.seconds < hour.seconds,
    )
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, in a debug build and without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let folder = tempfile::tempdir().unwrap();
    let met = [threads, length, memory, bomb].map(|part| part(folder.path()));
    if met.contains(&false) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}
