//! The commands that run and read experiments, run as a user runs them.

mod analyze;
mod operate;
mod outcomes;
mod outside;
mod retention;
mod simulate;
#[allow(dead_code, reason = "the live tests use the rest")]
#[path = "../live/support.rs"]
mod support;

use std::fs;

use serde_json::Value;
use support::Process;
use tempfile::TempDir;

/// A folder in which commands run, and whose private database they use.
struct Folder(TempDir);

impl Folder {
    fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.put(name, bytes);
        folder
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// Keeps the private database running between commands.
    fn postgres(&self) -> support::Postgres {
        support::Postgres::start(self.0.path().join(".slackline"))
    }

    fn start(&self, line: &str) -> Process {
        Process::start(self.0.path(), line)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        self.start(&format!("{line} --format json")).json()
    }

    /// Expects success, and `words` in the output however its lines are broken.
    #[track_caller]
    fn says(&self, line: &str, words: &str) {
        let text = self.start(line).ends_with(0);
        let flowing = Vec::from_iter(text.split_whitespace()).join(" ");
        assert!(flowing.contains(words), "{line}: {text}");
    }

    #[track_caller]
    fn refuses(&self, line: &str, words: &str) {
        let mut process = self.start(line);
        assert_eq!(process.ends_with(2), "");
        assert!(process.stderr().contains(words), "{line}");
    }
}
