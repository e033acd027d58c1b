//! Runs the command, and watches it from outside.

use std::{
    fs::{self, File},
    mem::MaybeUninit,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};
use serde_json::Value;
use slackline_c::SlacklineStatus;
use slackline_telemetry::Database;
use tempfile::TempDir;
use tokio::runtime::Runtime;

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 120, "still waiting for {what}");
        sleep(Duration::from_millis(50));
    }
}

/// A running `slackline`, in a process group of its own as under a shell.
pub struct Process {
    child: Child,
    logs: TempDir,
}

impl Process {
    /// `line` is split at spaces, and runs in `folder`.
    pub fn start(folder: &Path, line: &str) -> Self {
        Self::start_with(folder, line, &[])
    }

    pub fn start_with(folder: &Path, line: &str, variables: &[(&str, &str)]) -> Self {
        let logs = TempDir::new().unwrap();
        let log = |name| File::create(logs.path().join(name)).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_slackline"));
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("SLACKLINE_") {
                command.env_remove(name);
            }
        }
        command
            .args(line.split_whitespace())
            .envs(variables.iter().copied())
            .current_dir(folder)
            .process_group(0);
        let child = command
            .stdin(Stdio::null())
            .stdout(log("out"))
            .stderr(log("err"))
            .spawn()
            .unwrap();
        Self { child, logs }
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.logs.path().join("err")).unwrap()
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        fs::read_to_string(self.logs.path().join("out")).unwrap() + &self.stderr()
    }

    /// Waits for the address that follows `label` in its output.
    #[track_caller]
    pub fn url(&mut self, label: &str) -> String {
        let mut url = None;
        wait_for(label, || {
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "it has ended: {}",
                self.stderr()
            );
            let text = self.output();
            let line = text
                .split_once(label)
                .and_then(|(_, rest)| rest.split_once('\n'));
            url = line
                .and_then(|(line, _)| line.split_whitespace().next())
                .map(str::to_owned);
            url.is_some()
        });
        url.unwrap()
    }

    /// To the whole group, as a terminal sends it.
    pub fn ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Waits for it to end with `code`, and returns its standard output.
    #[track_caller]
    pub fn ends_with(&mut self, code: i32) -> String {
        wait_for("the process to end", || {
            self.child.try_wait().unwrap().is_some()
        });
        assert_eq!(
            self.child.wait().unwrap().code(),
            Some(code),
            "{}",
            self.stderr()
        );
        fs::read_to_string(self.logs.path().join("out")).unwrap()
    }

    #[track_caller]
    pub fn json(&mut self) -> Value {
        serde_json::from_str(&self.ends_with(0)).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "standard error of process {}:\n{}",
                self.child.id(),
                self.stderr()
            );
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a call of the C library wrote.
#[allow(unsafe_code, reason = "a call that succeeds has written it")]
pub fn made<T>(call: impl FnOnce(Option<&mut MaybeUninit<T>>) -> SlacklineStatus) -> T {
    let mut out = MaybeUninit::uninit();
    assert_eq!(call(Some(&mut out)), SlacklineStatus::Ok);
    unsafe { out.assume_init() }
}

/// The status and the body.
pub fn get(url: &str) -> (u16, String) {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false);
    let mut answer = config.build().new_agent().get(url).call().unwrap();
    (
        answer.status().as_u16(),
        answer.body_mut().read_to_string().unwrap(),
    )
}

/// The sum of the series whose line starts with `slackline_` and then `series`.
pub fn metric(server: &str, series: &str) -> u64 {
    let text = get(&format!("{}/metrics", server.trim_end_matches("/metrics"))).1;
    let lines = text
        .lines()
        .filter(|line| line.starts_with(&format!("slackline_{series}")));
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        .sum()
}

pub const STORED: &str = r#"pipeline_stored_total{kind="window"}"#;
pub const PRODUCED: &str = r#"pipeline_produced_total{kind="window"}"#;

/// The Postgres that runs on a cluster under `folder`, by its own lock file.
pub fn postmaster(folder: &Path) -> Option<Pid> {
    match fs::read_to_string(folder.join("postmaster.pid")) {
        Ok(text) => Pid::from_raw(text.lines().next()?.parse().ok()?),
        Err(_) => fs::read_dir(folder)
            .ok()?
            .find_map(|entry| postmaster(&entry.ok()?.path())),
    }
}

pub fn is_alive(process: Pid) -> bool {
    let state = fs::read_to_string(format!("/proc/{}/stat", process.as_raw_nonzero()));
    test_kill_process(process).is_ok() && !state.is_ok_and(|state| state.contains(") Z "))
}

/// A Postgres of the test's own, which the commands know only by its address.
pub struct Postgres {
    pub runtime: Runtime,
    database: Option<Database>,
    folder: PathBuf,
    pub url: String,
}

const SETTINGS: &str = "postgres/cluster/postgresql.auto.conf";

impl Postgres {
    pub fn start(folder: PathBuf) -> Self {
        let runtime = Runtime::new().unwrap();
        let mut postgres = Self {
            runtime,
            database: None,
            folder,
            url: String::new(),
        };
        postgres.restart();
        postgres
    }

    pub fn restart(&mut self) {
        let _ = fs::remove_file(self.folder.join(SETTINGS));
        let database = self
            .runtime
            .block_on(Database::private(&self.folder))
            .unwrap();
        self.url = database.url().to_owned();
        self.database = Some(database);
    }

    /// It stays down until [`restart`](Self::restart), even if a command shares it.
    pub fn kill(&mut self) {
        fs::write(self.folder.join(SETTINGS), "no_such_setting = 1\n").unwrap();
        let postmaster = postmaster(&self.folder).unwrap();
        kill_process(postmaster, Signal::KILL).unwrap();
        self.close();
        wait_for("Postgres to die", || !is_alive(postmaster));
    }

    fn close(&mut self) {
        if let Some(database) = self.database.take() {
            self.runtime.block_on(database.close());
        }
    }

    pub fn pool(&self) -> &sqlx::PgPool {
        self.database.as_ref().unwrap().pool()
    }

    pub fn count(&self, query: &'static str) -> u64 {
        let count: i64 = self
            .runtime
            .block_on(sqlx::query_scalar(query).fetch_one(self.pool()))
            .unwrap();
        count as u64
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.close();
    }
}
