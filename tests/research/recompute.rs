//! The reported figures, worked out again from `--timeline` and the trace alone, with none of
//! the project's code.

use slackline_replay::Profile;

use crate::{Sandbox, number};

/// The first two columns of a CSV, in whole microseconds.
fn columns(csv: &str) -> Vec<(i64, Option<i64>)> {
    let row = |line: &str| {
        let mut cells = line.split(',').map(|cell| cell.parse::<f64>().ok());
        let mut next = || cells.next().flatten().map(|ms| (ms * 1e3).round() as i64);
        (next().unwrap(), next())
    };
    csv.lines().skip(1).map(row).collect()
}

/// Steps 3 to 5 and 7 of the model: commands, starved and extrapolated shares, and buffering.
fn recompute(trace: &str, timeline: &str, has_late_rule: bool) -> [f64; 4] {
    let (trace, frames) = (columns(trace), columns(timeline));
    let arrival = |(time, _): &(i64, _)| {
        let row = trace.partition_point(|row| row.0 <= *time) - 1;
        trace[row].1.map_or(i64::MAX, |delay| time + delay)
    };
    let mut earliest: Vec<i64> = frames.iter().map(arrival).collect();
    for frame in (1..earliest.len()).rev() {
        earliest[frame - 1] = earliest[frame - 1].min(earliest[frame]);
    }
    let [mut commands, mut starved, mut extrapolated, mut waited] = [0.0; 4];
    let mut run = 0;
    for due in (0..=trace[trace.len() - 1].0 - 1_000_000).step_by(16_000) {
        let made_on = frames.partition_point(|(time, offset)| time + offset.unwrap() < due);
        let arrival = earliest.get(made_on).copied().unwrap_or(i64::MAX);
        run = if arrival > due { run + 1 } else { 0 };
        if due >= 5_000_000 {
            commands += 1.0;
            starved += f64::from(run > 0);
            extrapolated += f64::from(match has_late_rule {
                true => (1..=48_000).contains(&(arrival - due)),
                false => (1..=3).contains(&run),
            });
            waited += (due - arrival).max(0) as f64 / 1e3;
        }
    }
    [
        commands,
        starved / commands,
        extrapolated / commands,
        waited / commands,
    ]
}

#[track_caller]
fn check(sandbox: &Sandbox, trace: &str, options: &str) {
    let reported = &sandbox.json(&format!("replay {trace} --timeline run.csv {options}"))[0];
    let runs_late = options.contains("no-surplus") || options.contains("no-prediction");
    let [commands, starved, extrapolated, buffering] =
        recompute(&sandbox.read(trace), &sandbox.read("run.csv"), runs_late);
    for (field, wanted, within) in [
        ("commands", commands, 0.5),
        ("starved_share", starved, 1e-9),
        ("extrapolated_share", extrapolated, 1e-9),
        ("predicted_share", starved - extrapolated, 1e-9),
        ("buffering_ms", buffering, 1e-6),
        ("cost_ms", buffering + 500.0 * starved, 1e-6),
    ] {
        let found = number(reported, field);
        assert!(
            (found - wanted).abs() < within,
            "{trace} {options}: {field} is {found}, not {wanted}"
        );
    }
}

const POLICIES: [&str; 7] = [
    "fixed:window=400,margin=8",
    "crossings:goal=no-surplus",
    "acf:goal=no-prediction",
    "psd",
    "forecast",
    "none",
    "fixed:window=16",
];

#[test]
fn the_figures_of_every_real_trace_follow_from_its_timeline() {
    let Some(sandbox) = Sandbox::with_real_traces() else {
        return;
    };
    let files = std::fs::read_dir(sandbox.path("traces")).unwrap();
    let mut names: Vec<_> = files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| name.ends_with(".csv"));
    names.sort();
    assert!(names.len() >= 32);
    for (name, policy) in names.iter().zip(POLICIES.iter().cycle()) {
        check(
            &sandbox,
            &format!("traces/{name}"),
            &format!("--policy {policy}"),
        );
    }
}

#[test]
fn they_do_so_under_hindsight_uneven_frames_a_downlink_and_deadlines() {
    let sandbox = Sandbox::new();
    sandbox.generate("up.csv", Profile::Cellular, 1, 30);
    sandbox.generate("down.csv", Profile::Wifi, 2, 10);
    sandbox.write("frames.csv", "frame_ms\n7.1\n8.3\n41\n6.9\n");
    let mut seen = Vec::new();
    for options in [
        "",
        "--frames frames.csv",
        "--downlink down.csv",
        "--fps 30",
        "--pacing deadline",
    ] {
        check(&sandbox, "up.csv", &format!("--policy fixed {options}"));
        assert!(
            !seen.contains(&sandbox.read("run.csv")),
            "{options} changed nothing"
        );
        seen.push(sandbox.read("run.csv"));
    }
    check(&sandbox, "up.csv", "--policy hindsight");
}

#[test]
fn the_offset_keeps_to_its_start_its_bounds_and_its_slew() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "step.csv",
        "time_ms,delay_ms\n0,30\n3000,900\n12000,30\n20000,30\n",
    );
    sandbox.text("replay step.csv --policy fixed --timeline run.csv");
    let frames = columns(&sandbox.read("run.csv"));
    assert_eq!(
        (frames.len(), frames[0], frames[60].0),
        (1201, (0, Some(62_000)), 1_000_000)
    );
    assert_eq!(
        frames.iter().map(|frame| frame.1).max(),
        Some(Some(530_000))
    );
    let steps = frames
        .windows(2)
        .map(|pair| (pair[1].1.unwrap() - pair[0].1.unwrap()).abs());
    assert_eq!(steps.max(), Some(1_666));
}

#[test]
fn cutting_a_trace_short_changes_nothing_before_the_cut() {
    let sandbox = Sandbox::new();
    sandbox.generate("long.csv", Profile::Cellular, 4, 40);
    sandbox.generate("short.csv", Profile::Cellular, 4, 17);
    for policy in POLICIES {
        let [long, short] = ["long", "short"].map(|name| {
            sandbox.text(&format!(
                "replay {name}.csv --policy {policy} --floor 15 --timeline run.csv"
            ));
            sandbox.read("run.csv")
        });
        assert!(
            short.lines().count() > 1000 && long.starts_with(&short),
            "{policy}"
        );
    }
}
