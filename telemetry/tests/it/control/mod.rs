//! The store, its followers and the admin API, against a real Postgres.

mod api;
mod evidence;
mod follow;
mod guardrails;
mod players;
mod restores;
mod servers;
mod store;
mod verdicts;

use std::{sync::Arc, time::UNIX_EPOCH};

use slackline_experiments::{Change, Config};
use slackline_rows::{Counters, Enrollment, Exposure, Record, Subject, Window};
use slackline_telemetry::Database;
use slackline_telemetry::control::{Author, Outcome, Store};

const FILE: &str = r#"
    [[experiment]]
    name = "e"
    cohort = [{ name = "console", platform = "console" }, { name = "pc", platform = "pc" }]
    arm = [
        { name = "a", weight = 0.5, policy = "acf" },
        { name = "b", weight = 0.5, policy = "psd", forced = ["tester-7"] },
    ]
"#;

/// A database of one test's own.
struct Fleet {
    database: Database,
    store: Store,
}

impl Fleet {
    async fn empty() -> Self {
        let database = Database::temporary().await.unwrap();
        let store = Store::new(database.pool().clone());
        Self { database, store }
    }

    /// With [`FILE`] as version 1.
    async fn new() -> Self {
        let fleet = Self::empty().await;
        fleet.make(apply(FILE)).await;
        fleet
    }

    async fn make(&self, change: Change) -> Outcome {
        self.store
            .change(&[change], &Author::new("ada"))
            .await
            .unwrap()
    }

    async fn record(&self, plays: impl IntoIterator<Item = Play>) {
        let records: Vec<_> = plays.into_iter().flat_map(Play::records).collect();
        assert_eq!(
            self.database.store(&records).await.unwrap().stored,
            records.len() as u64
        );
    }
}

pub fn apply(text: &str) -> Change {
    Change::Apply(Box::new(text.parse().unwrap()))
}

fn ramp(coverage: f64) -> Change {
    Change::Ramp {
        experiment: "e".into(),
        coverage,
    }
}

fn coverage(config: &Config) -> f64 {
    config.experiment("e").unwrap().coverage
}

/// One player's exposure, and rows of 100 commands each.
struct Play {
    subject: Subject,
    hours_ago: i64,
    rows: u32,
    starved: u32,
}

/// 60 players in one arm and cohort of phase 1, who starve from `least` to 6 more in each row.
fn arm(name: &str, cohort: &str, least: u32) -> impl Iterator<Item = Play> {
    (0..60).map(move |number| {
        let mut subject = Subject::default();
        (subject.player, subject.platform) =
            (format!("{cohort}-{name}-{number}"), cohort.to_owned());
        subject
            .enrollments
            .push(Enrollment::new("e", 1, name, cohort));
        Play {
            subject,
            hours_ago: 0,
            rows: 2,
            starved: least + number % 7,
        }
    })
}

impl Play {
    fn in_phase(mut self, phase: u32) -> Self {
        self.subject.enrollments[0].phase = phase;
        self
    }

    fn records(self) -> Vec<Record> {
        let time_us =
            UNIX_EPOCH.elapsed().unwrap().as_micros() as i64 - self.hours_ago * 3_600_000_000;
        let mut counters = Counters::default();
        (0..self.starved).for_each(|_| counters.count_extrapolated());
        (self.starved..100).for_each(|_| counters.count_on_time(20_000));
        let subject = Arc::new(self.subject);
        let places = subject.enrollments.iter().cloned();
        let exposures = places.map(|place| Exposure::new(subject.clone(), time_us, place).into());
        let rows =
            (0..self.rows).map(|at| Window::new(subject.clone(), at, time_us, counters).into());
        exposures.chain(rows).collect()
    }
}
