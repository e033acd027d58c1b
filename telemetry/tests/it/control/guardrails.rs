//! Guardrails and promotions, from rows in Postgres.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use slackline_experiments::{Change, guardrail::Lookback, readout::Decision};
use slackline_rows::{Counters, Enrollment, Record, ServerHealth, Subject, Window};
use slackline_telemetry::control::Query;
use tokio::time::{sleep, timeout};

use crate::{
    control::Fleet,
    support::{PATIENCE, SECOND_US, execute},
};

const DAY_MINUTES: i64 = 24 * 60;

/// One row of a player on a PC, who plays 400 commands a minute.
#[derive(Clone, Copy)]
struct Row {
    arm: &'static str,
    player: u32,
    minutes_ago: i64,
    minutes: u32,
    starved_percent: u32,
    is_bot: bool,
}

/// A ten-minute match of 100 players an arm. Arm b buffers less, and so wins on cost.
fn matches(minutes_ago: i64) -> impl Iterator<Item = Row> {
    (0..200).map(move |player| Row {
        arm: ["a", "b"][player as usize % 2],
        player,
        minutes_ago,
        minutes: 10,
        starved_percent: player / 2 % 3,
        is_bot: false,
    })
}

impl Row {
    fn harmed(mut self, percent: u32) -> Self {
        self.starved_percent += if self.arm == "b" { percent } else { 0 };
        self
    }

    fn record(self) -> Record {
        let subject = Subject {
            player: format!("{}-{}", self.is_bot, self.player),
            session: self.minutes_ago as u64,
            platform: "pc".into(),
            simulated: self.is_bot,
            enrollments: vec![Enrollment::new("e", 1, self.arm, "pc")],
            ..Subject::default()
        };
        let mut counters = Counters::default();
        let commands = self.minutes * 400;
        let starved = commands * self.starved_percent / 100;
        let buffering_us = if self.arm == "b" { 10_000 } else { 30_000 };
        (0..starved).for_each(|_| counters.count_extrapolated());
        (starved..commands).for_each(|_| counters.count_on_time(buffering_us));
        let now_us = UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
        let time_us = now_us - self.minutes_ago * 60 * SECOND_US;
        Window::new(Arc::new(subject), 0, time_us, counters).into()
    }
}

impl Fleet {
    async fn play(&self, rows: impl IntoIterator<Item = Row>) {
        let records = Vec::from_iter(rows.into_iter().map(Row::record));
        assert_eq!(self.database.store(&records).await.unwrap().refused, 0);
    }

    async fn pc_verdict(&self) -> (Decision, String) {
        let evidence = self
            .store
            .evidence(&Query::new("e"))
            .await
            .unwrap()
            .unwrap();
        let verdict = evidence.readout.cohorts[1].verdict.clone();
        (verdict.decision, verdict.reason)
    }

    /// The reason that the guardrail gave for its pause.
    async fn pause(&self) -> String {
        let entry = self.store.audit(None, 1).await.unwrap().remove(0);
        assert_eq!((&*entry.actor, &*entry.action), ("guardrail", "pause"));
        entry.reason
    }
}

fn promote(arm: &str) -> Change {
    Change::Promote {
        experiment: "e".into(),
        arm: arm.into(),
        cohort: Some("pc".into()),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_harm_after_14_healthy_days_is_not_shipped_and_is_paused_in_its_first_minutes() {
    let fleet = Fleet::new().await;
    let earlier = (1..=14).map(|day| day * DAY_MINUTES).chain([12]);
    fleet.play(earlier.flat_map(matches)).await;
    assert_eq!(fleet.pc_verdict().await.0, Decision::Ship);
    assert_eq!(fleet.store.enforce_guardrails().await.unwrap(), []);
    fleet.store.check_promotion(&promote("b")).await.unwrap();
    assert!(fleet.store.check_promotion(&promote("a")).await.is_err());

    let minute = |row: Row| Row { minutes: 1, ..row }.harmed(90);
    fleet
        .play([2, 1].into_iter().flat_map(matches).map(minute))
        .await;
    let (decision, reason) = fleet.pc_verdict().await;
    assert!(
        decision != Decision::Ship && reason.contains("last 5 minutes"),
        "{reason}"
    );
    let refusal = fleet
        .store
        .check_promotion(&promote("b"))
        .await
        .unwrap_err();
    assert!(refusal.to_string().contains("--force"), "{refusal}");

    // The last turn was taken while the database's clock was 6 h ahead, and the slow check is not due.
    let turns = "INSERT INTO jobs (name, changed_at, next_at, overdue_at)
        SELECT name, now() + ahead, now() + interval '7 hours', now() + interval '8 hours'
        FROM (VALUES ('guardrails', interval '6 hours'), ('guardrails_phase', '0')) turn(name, ahead)";
    execute(&fleet.database, turns).await;
    let paused = async {
        while fleet.store.current().await.unwrap().version == 1 {
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = fleet.store.watch_guardrails(Duration::from_millis(200)) => {}
        paused = timeout(PATIENCE, paused) => paused.unwrap(),
    }
    let reason = fleet.pause().await;
    assert!(
        reason.contains("in cohort pc, b raises starved by 90."),
        "{reason}"
    );
    fleet.database.close().await;
}

#[tokio::test]
async fn while_a_new_phases_calm_rows_are_held_only_a_large_harm_pauses_it() {
    let fleet = Fleet::new().await;
    let holding = ServerHealth {
        server: "eu-1".into(),
        time_us: UNIX_EPOCH.elapsed().unwrap().as_micros() as i64 + 120 * SECOND_US,
        held_us: 1,
        ..ServerHealth::default()
    };
    fleet.database.store(&[holding.into()]).await.unwrap();
    for (minutes_ago, percent, pauses) in [(1, 12, 0), (0, 90, 1)] {
        let minute = |row: Row| Row { minutes: 1, ..row }.harmed(percent);
        fleet.play(matches(minutes_ago).map(minute)).await;
        assert_eq!(
            fleet.store.enforce_guardrails().await.unwrap().len(),
            pauses
        );
    }
    fleet.database.close().await;
}

#[tokio::test]
async fn one_control_player_with_eight_bad_hours_hides_no_harm() {
    let fleet = Fleet::new().await;
    let tireless = (0..48).map(|at| Row {
        player: 1_000,
        starved_percent: 30,
        ..matches(10 * at + 10).next().unwrap()
    });
    fleet
        .play(matches(300).map(|row| row.harmed(8)).chain(tireless))
        .await;
    assert_eq!(fleet.store.enforce_guardrails().await.unwrap().len(), 1);
    assert!(fleet.pause().await.contains("b raises starved"));
    fleet.database.close().await;
}

#[tokio::test]
async fn bots_pause_an_arm_only_in_a_phase_without_people() {
    let bots = || {
        matches(1).map(|row| {
            Row {
                is_bot: true,
                minutes: 1,
                ..row
            }
            .harmed(50)
        })
    };
    let (mixed, alone) = tokio::join!(Fleet::new(), Fleet::new());
    mixed.play(bots().chain(matches(1).take(4))).await;
    assert_eq!(mixed.store.enforce_guardrails().await.unwrap(), []);
    let evidence = mixed
        .store
        .evidence(&Query::new("e"))
        .await
        .unwrap()
        .unwrap();
    assert!(evidence.readout.has_bots_and_people);
    alone.play(bots()).await;
    assert_eq!(alone.store.enforce_guardrails().await.unwrap().len(), 1);
    tokio::join!(mixed.database.close(), alone.database.close());
}

#[tokio::test]
async fn in_a_large_fleet_units_are_read_only_when_an_arm_seems_harmful() {
    let fleet = Fleet::new().await;
    let minute = |row: Row| Row { minutes: 1, ..row };
    fleet.play(matches(2).map(minute)).await;
    fleet.database.fold().await.unwrap();
    let inflate = "UPDATE folded_time_totals SET windows = windows * 1000 WHERE experiment = ''";
    execute(&fleet.database, inflate).await;
    let config = fleet.store.current().await.unwrap().config;
    let check = || {
        fleet
            .store
            .recent_harms(&config.experiments()[0], None, &Lookback::ALL)
    };

    let mut locked = fleet.database.pool().begin().await.unwrap();
    let lock = sqlx::query("LOCK windows, folded_player_totals");
    lock.execute(&mut *locked).await.unwrap();
    assert_eq!(timeout(PATIENCE, check()).await.unwrap().unwrap(), []);
    locked.rollback().await.unwrap();

    fleet
        .play(matches(1).map(|row| minute(row).harmed(40)))
        .await;
    let harms = check().await.unwrap();
    assert_eq!((harms.len(), &*harms[0].arm), (1, "b"));
    fleet.database.close().await;
}
