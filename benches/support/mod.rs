//! Times a program, and reads its peak memory, from outside.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

pub struct Measured {
    pub seconds: f64,
    /// `None` on a system without /proc.
    pub peak_mb: Option<f64>,
}

/// Runs `slackline` in `folder`, and expects this exit code.
pub fn measure(folder: &Path, line: &str, code: i32) -> Measured {
    measure_program(env!("CARGO_BIN_EXE_slackline"), folder, line, code)
}

pub fn measure_program(program: &str, folder: &Path, line: &str, code: i32) -> Measured {
    let began = Instant::now();
    let mut command = Command::new(program);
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

/// The most memory that a running process has held.
pub fn high_water_mb(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    Some(rest.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

pub fn report(what: &str, found: String, goal: &str, is_met: bool) -> bool {
    println!(
        "{what:<46}{found:<34}{goal}: {}",
        if is_met { "met" } else { "MISSED" }
    );
    is_met
}
