//! A server in a process of its own, watched from outside through `/proc` and `/metrics`.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
    time::Instant,
};

use anyhow::Context;

pub struct Process {
    child: Child,
    pub url: String,
}

/// A server's counters at one moment.
pub struct Reading {
    pub at: Instant,
    /// User and system time of all its threads.
    pub cpu_seconds: f64,
    pub memory_mb: f64,
    metrics: String,
}

impl Reading {
    /// The sum over a metric's labels.
    pub fn sum(&self, name: &str) -> f64 {
        let value = |line: &str| {
            let rest = line.strip_prefix("slackline_")?.strip_prefix(name)?;
            rest.starts_with([' ', '{']).then_some(())?;
            rest.rsplit(' ').next()?.parse::<f64>().ok()
        };
        self.metrics.lines().filter_map(value).sum()
    }
}

impl Process {
    /// Runs `command` with `--http` and a free address added.
    pub fn start(command: &mut Command) -> anyhow::Result<Self> {
        let http: SocketAddr = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        command.arg("--http").arg(http.to_string());
        Ok(Self {
            child: command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
            url: format!("http://{http}"),
        })
    }

    pub fn read(&self) -> anyhow::Result<Reading> {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .build()
            .new_agent();
        let mut answer = agent.get(format!("{}/metrics", self.url)).call()?;
        let metrics = answer.body_mut().read_to_string()?;
        let (at, folder) = (Instant::now(), format!("/proc/{}", self.child.id()));

        // The scheduler's own count, in nanoseconds; that in `stat` can be sampled.
        let mut cpu_seconds = 0.0;
        for thread in fs::read_dir(format!("{folder}/task"))? {
            let line = fs::read_to_string(thread?.path().join("schedstat")).unwrap_or_default();
            cpu_seconds += first_number(&line).unwrap_or(0.0) / 1e9;
        }
        let status = fs::read_to_string(format!("{folder}/status"))?;
        let resident = status
            .split_once("VmRSS:")
            .and_then(|(_, rest)| first_number(rest));
        Ok(Reading {
            at,
            cpu_seconds,
            memory_mb: resident.context("/proc gives no resident size")? / 1e3,
            metrics,
        })
    }
}

fn first_number(text: &str) -> Option<f64> {
    text.split_whitespace().next()?.parse().ok()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
