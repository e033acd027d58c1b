//! Logs of frame times, generated in the layouts of the tools that write them.

use slackline_replay::import::{self, Options};

use crate::{refusal, resavings};

/// Whole milliseconds, so that every unit and every half of one is exact.
fn lengths() -> Vec<f64> {
    (0..300).map(|index| f64::from(32 + index % 3)).collect()
}

/// A line for each frame, from its length and the time at its end.
fn body(line: impl Fn(f64, f64) -> String) -> String {
    let mut elapsed = 0.0;
    let line = |length| {
        elapsed += length;
        line(length, elapsed) + "\n"
    };
    lengths().into_iter().map(line).collect()
}

fn frames(file: impl AsRef<[u8]>) -> Result<Vec<f64>, String> {
    let read = import::read_frames(file.as_ref(), &Options::default());
    let frames = read.map_err(|cause| cause.to_string())?;
    Ok(frames.lengths.iter().map(|it| it.ms()).collect())
}

#[track_caller]
fn assert_reads(file: &str) {
    for (how, bytes) in resavings(file) {
        assert_eq!(frames(bytes), Ok(lengths()), "{how}");
    }
    assert!(refusal(file).contains("--frames"), "{}", refusal(file));
}

const MANGOHUD: &str = "os,cpu,gpu\nLinux,A CPU,A GPU\nfps,frametime,cpu_load,elapsed\n";

#[test]
fn mangohud_is_read_in_milliseconds_or_microseconds() {
    for (unit, clock) in [(1.0, 1e6), (1e3, 1e6), (1e3, 1e3)] {
        let line = |ms: f64, at| format!("{:.2},{},20,{}", 1e3 / ms, ms * unit, at * clock);
        assert_reads(&(MANGOHUD.to_owned() + &body(line)));
    }
}

#[test]
fn a_log_of_samples_is_refused_but_one_with_a_pause_is_not() {
    for every in [100.0, 40.0, 10.0] {
        let sample = |row| format!("30,33.3,20,{}\n", f64::from(row) * every * 1e6);
        let file = MANGOHUD.to_owned() + &String::from_iter((1..200).map(sample));
        assert!(frames(file).unwrap_err().contains("log_interval=0"));
    }
    let line = |ms, at: f64| {
        format!(
            "30,{ms},20,{}",
            (at + if at > 4e3 { 9e4 } else { 0.0 }) * 1e6
        )
    };
    assert_reads(&(MANGOHUD.to_owned() + &body(line)));
}

#[test]
fn unreal_s_csvprofile_may_gain_columns_and_ends_in_notes() {
    let line = |ms, at| {
        format!(
            "{},{ms},5.1{}",
            if at < 40.0 { "Load;Map" } else { "" },
            if at > 5e3 { ",0.25" } else { "" }
        )
    };
    let header = "EVENTS,FrameTime,GameThreadTime";
    let notes = "[HasHeaderRowAtEnd],1,[platform],Linux,[commandline],\" -game\"";
    assert_reads(&format!("{header}\n{}{header},UI\n{notes}\n", body(line)));
}

#[test]
fn capframex_is_read_as_csv_and_as_json() {
    let notes = "//GameName=Game, The\n//CreationDate=2025-03-01\n//Comment=\n";
    let rows = body(|ms, at| format!("game.exe,{},{ms}", at / 1e3));
    assert_reads(&format!(
        "{notes}Application,TimeInSeconds,MsBetweenPresents\n{rows}"
    ));

    let run = |lengths: &[f64]| {
        format!(r#"{{"CaptureData":{{"MsBetweenPresents":{lengths:?},"Dropped":[false]}}}}"#)
    };
    let (first, second) = (run(&lengths()[..100]), run(&lengths()[100..]));
    let file = format!("{{\"Info\":{{\"GameName\":\"Game\"}},\n\"Runs\":[{first},{second}]}}");
    assert_reads(&file);
    assert!(frames(&file[..500]).unwrap_err().contains("CapFrameX"));
}

#[test]
fn generated_frames_are_left_out_however_they_are_timed() {
    // The shares of the game's frame that are written on the generated row and on the game's own.
    for (generated, own) in [(0.5, 0.5), (0.0, 1.0), (1.0, 1.0)] {
        for (columns, clock) in [
            ("TimeInMs,MsBetweenPresents", 1.0),
            ("CPUStartQPC,FrameTime", 1e4),
        ] {
            let rows = body(|ms, at| {
                let (first, second, at) = (ms * generated, ms * own, at * clock);
                format!("game.exe,AMD AFMF,{at},{first}\ngame.exe,Application,{at},{second}")
            });
            assert_reads(&format!("Application,FrameType,{columns}\n{rows}"));
        }
    }
}

#[test]
fn the_advice_to_name_the_unit_works() {
    let rows = body(|ms, _| format!("7,{}", ms * 1e3));
    assert!(
        frames(format!("frame,frametime\n{rows}"))
            .unwrap_err()
            .contains("frame_us")
    );
    for name in ["frame_us", "frametime_us", "Frame time (µs)"] {
        assert_eq!(frames(format!("frame,{name}\n{rows}")), Ok(lengths()));
    }
}
