//! `slackline replay`, `inspect`, `sweep`, `lab` and `pace`, run as a user runs them.

mod baselines;
mod inspect;
mod lab;
mod links;
mod pace;
mod pcap;
mod recompute;
mod recordings;
mod replay;
#[path = "../support/shared.rs"]
mod shared;
mod slack_logs;
mod sweep;
mod train;

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use slackline_replay::Profile;
use slackline_throttle::Micros;
use tempfile::TempDir;

use crate::shared::shared;

/// A temporary folder in which commands run.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A sandbox in which `traces` is the folder of real traces.
    fn with_real_traces() -> Option<Self> {
        let sandbox = Self::new();
        std::os::unix::fs::symlink(shared("traces")?, sandbox.path("traces")).unwrap();
        Some(sandbox)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn generate(&self, name: &str, profile: Profile, seed: u64, seconds: i64) {
        let mut file = Vec::new();
        let trace = profile.generate(seed, Micros::millis(seconds * 1000));
        trace.write_csv(&mut file).unwrap();
        self.write(name, file);
    }

    /// `line` is split at spaces, and may end with `< FILE`.
    fn run(&self, line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_slackline"));
        let arguments = line.split_once(" < ").map_or(line, |(arguments, file)| {
            command.stdin(File::open(self.path(file)).unwrap());
            arguments
        });
        command
            .env_remove("SLACKLINE_DATABASE_URL")
            .env_remove("SLACKLINE_DATA");
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .output()
            .unwrap()
    }

    #[track_caller]
    fn text(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let (command, rest) = line.split_once(' ').unwrap();
        serde_json::from_str(&self.text(&format!("{command} --format json {rest}"))).unwrap()
    }

    /// Expects exit code 2, no result, and `cause` in the message.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let output = self.run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{line}: {message}");
        assert!(
            message.contains(cause) && output.stdout.is_empty(),
            "{line}: {message}"
        );
    }
}

#[track_caller]
fn number(row: &Value, field: &str) -> f64 {
    row[field]
        .as_f64()
        .unwrap_or_else(|| panic!("no {field} in {row}"))
}

#[track_caller]
fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}
