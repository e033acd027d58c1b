//! How `slackline replay` and `sweep` scale, measured on the built command from outside:
//! `cargo bench --bench replay`. The links are generated.

mod support;

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::ExitCode,
};

use flate2::{Compression, write::GzEncoder};
use slackline_replay::Profile;
use slackline_throttle::Micros;
use support::{measure, report};

const HOUR: i64 = 3_600;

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
