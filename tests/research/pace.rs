use std::fs;

use crate::{Sandbox, number, shared};

const SIXTY: f64 = 1000.0 / 60.0;

/// Each frame's measured and paced step.
fn steps(sandbox: &Sandbox) -> Vec<[f64; 2]> {
    let row = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        [0, 1].map(|column| cells[column].parse().unwrap())
    };
    sandbox.read("steps.csv").lines().skip(1).map(row).collect()
}

#[test]
fn a_generated_heartbeat_is_evened_and_its_drops_are_kept() {
    let shown = |frame: usize| SIXTY * if frame % 97 == 50 { 2.0 } else { 1.0 };
    let late = |frame: usize| [0.0, 0.0, 8.1, 2.1][frame % 4];
    let measured = |frame| format!("{:.4}\n", shown(frame) + late(frame + 1) - late(frame));
    let sandbox = Sandbox::new();
    sandbox.write(
        "beat.csv",
        format!("frame_ms\n{}", (0..600).map(measured).collect::<String>()),
    );
    let summary = sandbox.json("pace beat.csv --timeline steps.csv --plot p.svg");

    let (steps, mut squares) = (steps(&sandbox), [0.0; 2]);
    for (frame, step) in steps.iter().enumerate() {
        assert!((step[1] - shown(frame)).abs() < 0.5, "{frame}: {step:?}");
        squares = [0, 1].map(|clock| squares[clock] + (step[clock] - shown(frame)).powi(2));
    }
    let removed = 1.0 - (squares[1] / squares[0]).sqrt();
    assert!(steps.len() == 600 && removed > 0.9, "{removed}");
    assert!((number(&summary, "error_removed_share") - removed).abs() < 0.01);
    assert!((number(&summary, "refresh_hz") - 60.0).abs() < 0.1);
    assert_eq!(summary["after"]["drops"], 6);
    assert!(sandbox.text("pace beat.csv").contains("100.0% snapped"));
    assert!(sandbox.read("p.svg").contains("Steps of beat.csv"));
}

#[test]
fn real_captures_stay_within_a_frame_of_the_wall_clock() {
    let Some(folder) = shared("frames") else {
        return;
    };
    let (sandbox, mut files) = (Sandbox::new(), 0);
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.extension().is_none_or(|extension| extension != "csv") {
            continue;
        }
        files += 1;
        sandbox.write("capture.csv", fs::read(&path).unwrap());
        for flags in ["", "--refresh 60", "--refresh 120"] {
            let summary = sandbox.json(&format!("pace capture.csv --timeline steps.csv {flags}"));
            let steps = steps(&sandbox);
            let mut lengths: Vec<f64> = steps.iter().map(|step| step[0]).collect();
            lengths.sort_by(f64::total_cmp);
            let refresh = summary["refresh_hz"]
                .as_f64()
                .map_or(0.0, |rate| 1000.0 / rate);
            let frame =
                lengths[lengths.len() / 2].max(if flags.is_empty() { 0.0 } else { refresh });
            let (mut drift, mut furthest) = (0.0, 0.0_f64);
            for [measured, paced] in steps {
                drift += paced - measured;
                furthest = furthest.max(drift.abs());
            }
            assert!(furthest < frame, "{path:?} {flags}: {furthest} ms");
            assert!((furthest - number(&summary, "max_drift_ms")).abs() < 1e-6);
        }
    }
    assert!(files >= 6);
}

#[test]
fn bad_input_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", "frame_ms\n16.7\n");
    sandbox.write("words.csv", "frame_ms\n16.7\nslow\n");
    assert_eq!(sandbox.json("pace one.csv")["frames"], 1);
    sandbox.refuses("pace words.csv", "slow");
    sandbox.refuses("pace one.csv --refresh 0", "from 10 to 1000");
    sandbox.refuses("pace one.csv --timeline one.csv", "one of the inputs");
}

#[test]
fn a_short_real_capture_of_a_fixed_display_gets_its_rate() {
    let Some(frames) = crate::shared("frames") else {
        return;
    };
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(frames, sandbox.path("frames")).unwrap();
    let paced = sandbox.json("pace frames/presentmon-v2-mixed.csv --process dwm.exe");
    assert_eq!(number(&paced, "refresh_hz").round(), 60.0);
    assert!(number(&paced, "error_removed_share") > 0.9);
}
