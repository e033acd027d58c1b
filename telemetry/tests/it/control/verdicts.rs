//! Verdicts on simulated players, whose rows reach ingest as JSON with only its oldest fields.

use chrono::DateTime;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use slackline_experiments::{
    Change, Metric,
    readout::{ArmReadout, Decision, Readout, Span, Verdict},
};
use slackline_telemetry::{control::Query, query::pseudonym};

use crate::{
    control::{Fleet, apply},
    ingest::{send, serve},
    support::{DAY_US, SECOND_US, TOKEN, execute, yesterday_us},
};

const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;
const COMMANDS_A_SECOND: f64 = 60.0;

#[derive(Clone, Copy)]
struct Row {
    /// Seconds from the player's start.
    at: i64,
    seconds: i64,
    buffering_ms: f64,
    starved: f64,
    is_lost: bool,
}

#[derive(Clone)]
struct Player {
    id: String,
    number: u32,
    arm: &'static str,
    platform: &'static str,
    phase: u32,
    is_bot: bool,
    is_flagged: bool,
    /// Seconds from [`start_us`].
    start: i64,
    rows: Vec<Row>,
}

/// Five days ago, so before any experiment was stored.
fn start_us() -> i64 {
    yesterday_us() - 4 * DAY_US
}

/// Evenly spread between 0 and 1. Each `draw` of a player's is independent of the others.
fn noise(id: &str, draw: usize) -> f64 {
    let hash = Sha256::digest(id);
    f64::from(u16::from_le_bytes([hash[draw], hash[draw + 1]])) / 65_536.0
}

impl Player {
    /// Starts within an hour, and plays one row of about half an hour.
    fn new(arm: &'static str, number: u32) -> Self {
        let id = format!("{arm}-{number}");
        let seconds = 900 + (1_800.0 * noise(&id, 7)) as i64;
        let link = if number.is_multiple_of(5) {
            0.06
        } else {
            0.005
        };
        let row = Row {
            at: 0,
            seconds,
            buffering_ms: 20.0 + 20.0 * noise(&id, 13),
            starved: link * (0.5 + noise(&id, 19)),
            is_lost: false,
        };
        Self {
            number,
            arm,
            platform: "pc",
            phase: 1,
            is_bot: false,
            is_flagged: false,
            start: (HOUR as f64 * noise(&id, 23)) as i64,
            rows: vec![row],
            id,
        }
    }

    fn is_in_worst_fifth(&self) -> bool {
        self.arm == "b" && self.number.is_multiple_of(5)
    }

    /// In arm b, lowers the cost by 13%.
    fn improve(&mut self) {
        for row in self.rows.iter_mut().filter(|_| self.arm == "b") {
            row.buffering_ms *= 0.87;
            row.starved *= 0.87;
        }
    }

    /// Reports 945 ms of buffering for two hours.
    fn go_wild(&mut self) {
        (self.rows[0].seconds, self.rows[0].buffering_ms) = (2 * HOUR, 945.0);
    }

    fn lines(&self, experiment: &str) -> Vec<Value> {
        let enrollment = json!({"experiment": experiment, "phase": self.phase, "arm": self.arm, "cohort": self.platform});
        let subject = json!({
            "server": experiment, "session": self.start.unsigned_abs(),
            "player": format!("{experiment}/{}", self.id), "platform": self.platform,
            "simulated": self.is_bot, "enrollments": [enrollment],
        });
        let time_us = |at: i64| start_us() + (self.start + at) * SECOND_US;
        let window = |(sequence, row): (usize, &Row)| {
            let commands = row.seconds as f64 * COMMANDS_A_SECOND;
            let counters = json!({
                "played_us": row.seconds * SECOND_US, "commands": commands as u32,
                "predicted": (commands * row.starved) as u32,
                "buffering_us": (commands * row.buffering_ms * 1e3) as u64,
            });
            json!({"window": {
                "subject": subject, "sequence": sequence, "time_us": time_us(row.at),
                "counters": counters, "flagged": self.is_flagged,
            }})
        };
        let exposure = json!({"exposure": {"subject": subject, "time_us": time_us(0), "enrollment": enrollment}});
        let stored = self.rows.iter().enumerate().filter(|it| !it.1.is_lost);
        // A row is an exposure too, so some senders leave those out.
        let is_sent = self.rows.is_empty() || self.number.is_multiple_of(10);
        stored
            .map(window)
            .chain(is_sent.then_some(exposure))
            .collect()
    }
}

/// Arms a and b, which are alike until `change` has had each player.
fn players(each: u32, change: impl FnMut(&mut Player)) -> Vec<Player> {
    let arm = |arm| (0..each).map(move |number| Player::new(arm, number));
    let mut players = Vec::from_iter(arm("a").chain(arm("b")));
    players.iter_mut().for_each(change);
    players
}

/// One experiment, in a database of its own.
struct Trial {
    fleet: Fleet,
    url: String,
}

impl Trial {
    /// `keys` go into the experiment's file.
    async fn of(keys: &str, players: &[Player]) -> Self {
        let trial = Self::unstored(players).await;
        let file = format!(
            "[[experiment]]\nname = 'e'\n{keys}
            cohort = [{{ name = 'pc', platform = 'pc' }}, {{ name = 'console', platform = 'console' }}]
            arm = [{{ name = 'a', policy = 'acf' }}, {{ name = 'b', policy = 'psd' }}]"
        );
        trial.fleet.make(apply(&file)).await;
        trial
    }

    async fn unstored(players: &[Player]) -> Self {
        let fleet = Fleet::empty().await;
        let url = serve(&fleet.database).await;
        let trial = Self { fleet, url };
        trial
            .send(players.iter().flat_map(|it| it.lines("e")))
            .await;
        trial
    }

    async fn send(&self, lines: impl IntoIterator<Item = Value>) {
        let body = String::from_iter(lines.into_iter().map(|line| format!("{line}\n")));
        let (status, receipt) = send(&self.url, TOKEN, "identity", body).await;
        assert_eq!((status, &receipt["refused"]), (200, &json!(0)), "{receipt}");
    }

    async fn ask(&self, change: impl FnOnce(&mut Query)) -> Readout {
        let mut query = Query::new("e");
        change(&mut query);
        let evidence = self.fleet.store.evidence(&query).await;
        evidence.unwrap().unwrap().readout
    }

    async fn finish(self) -> Readout {
        let readout = self.ask(|_| {}).await;
        self.fleet.database.close().await;
        readout
    }
}

/// The readout of 1,000 players an arm.
async fn read(change: impl FnMut(&mut Player)) -> Readout {
    Trial::of("", &players(1_000, change)).await.finish().await
}

fn verdict(readout: &Readout) -> &Verdict {
    &readout.cohorts[0].verdict
}

fn b(readout: &Readout) -> &ArmReadout {
    &readout.cohorts[0].arms[1]
}

#[track_caller]
fn assert_ships(readout: &Readout) {
    let verdict = verdict(readout);
    assert_eq!(verdict.decision, Decision::Ship, "{verdict:?}");
}

/// Arm b seems to win on cost, and is held back for the reason that has these `words`.
#[track_caller]
fn assert_blocked(readout: &Readout, words: &str) {
    let (verdict, cost) = (verdict(readout), b(readout).mean(Metric::Cost));
    assert!(cost.ci_high.unwrap() < 0.0, "{cost:?}");
    assert!(
        verdict.decision != Decision::Ship && verdict.reason.contains(words),
        "{verdict:?}"
    );
}

#[tokio::test]
async fn an_arm_that_drives_its_worst_served_players_away_is_not_shipped() {
    let readout = read(|player| {
        if player.is_in_worst_fifth() {
            player.rows[0].seconds = 60;
            player.rows[0].starved *= 2.0;
        }
    });
    assert_blocked(&readout.await, "less play time");
}

#[tokio::test]
async fn players_who_were_exposed_and_have_no_rows_block_a_win() {
    let readout = read(|player| {
        if player.is_in_worst_fifth() && player.number < 525 {
            player.rows.clear();
        }
    });
    let readout = readout.await;
    assert_eq!(b(&readout).without_rows, 105);
    assert_blocked(&readout, "exposed and have no rows (10.5% against 0.0%)");
}

#[tokio::test]
async fn rows_that_were_lost_block_a_win_until_they_arrive() {
    let bad_stretch = |player: &mut Player| {
        let whole = player.rows[0];
        let third = |index: i64| Row {
            at: index * whole.seconds / 3,
            seconds: whole.seconds / 3,
            starved: if index == 1 { 0.1 } else { whole.starved },
            ..whole
        };
        player.rows = (0..3).map(third).collect();
    };
    let lossy = players(200, |player| {
        bad_stretch(player);
        player.rows[1].is_lost = player.arm == "b" && player.number % 10 < 7;
    });
    let trial = Trial::of("", &lossy).await;
    assert_blocked(&trial.ask(|_| {}).await, "rows that were lost");

    let all = players(200, bad_stretch);
    trial
        .send(all[200..].iter().flat_map(|it| it.lines("e")))
        .await;
    let readout = trial.finish().await;
    assert_eq!(b(&readout).blockers, []);
    assert_ne!(verdict(&readout).decision, Decision::Ship);
}

#[tokio::test]
async fn sessions_that_end_in_silence_block_a_win() {
    let players = players(400, Player::improve);
    let trial = Trial::of("", &players).await;
    assert_ships(&trial.ask(|_| {}).await);
    for player in players.iter().filter(|it| it.is_in_worst_fifth()).take(30) {
        let mut last = player.lines("e").swap_remove(0);
        last["window"]["sequence"] = json!(1);
        last["window"]["counters"] = json!({"silent_ends": 1});
        trial.send([last]).await;
    }
    assert_blocked(&trial.finish().await, "end in silence (7.5% against 0.0%)");
}

#[tokio::test]
async fn one_account_does_not_hide_a_win_and_is_named() {
    let players = players(1_000, |player| match &*player.id {
        "b-1" => player.go_wild(),
        _ => player.improve(),
    });
    let trial = Trial::of("", &players).await;
    let name = pseudonym(trial.fleet.database.pool(), "e/b-1").await;
    let readout = trial.finish().await;
    assert_ships(&readout);
    let outlier = &readout.outliers[0];
    assert_eq!((&outlier.unit, readout.outliers.len()), (&name.unwrap(), 1));
    assert!(outlier.value > 945.0 && outlier.played_seconds == 7_200.0);
}

#[tokio::test]
async fn one_account_does_not_hide_harm() {
    let readout = read(|player| {
        if player.id == "a-1" {
            let long = |row: &mut Row| (row.seconds, row.starved) = (8 * HOUR, 0.3);
            player.rows.iter_mut().for_each(long);
        } else {
            let more = if player.arm == "b" { 0.08 } else { 0.0 };
            let short = |row: &mut Row| (row.seconds, row.starved) = (600, row.starved + more);
            player.rows.iter_mut().for_each(short);
        }
    });
    assert!(b(&readout.await).harm.is_some());
}

#[tokio::test]
async fn ten_cheats_forge_no_win_whether_or_not_they_are_flagged() {
    for is_flagged in [true, false] {
        let readout = read(|player| {
            if player.arm == "a" && player.number < 10 {
                player.go_wild();
                player.is_flagged = is_flagged;
            }
        });
        let readout = readout.await;
        let control = &readout.cohorts[0].arms[0];
        let expected = if is_flagged {
            (10, 990, 0)
        } else {
            (0, 1_000, 10)
        };
        assert_eq!((readout.cheats, control.units, control.capped), expected);
        assert_ne!(verdict(&readout).decision, Decision::Ship);
    }
}

#[tokio::test]
async fn an_arm_cannot_win_by_getting_its_worst_served_players_flagged() {
    let readout = read(|player| player.is_flagged = player.is_in_worst_fifth());
    assert_blocked(&readout.await, "flagged as cheats");
}

#[tokio::test]
async fn a_report_reads_the_stored_phase_the_people_and_the_cohorts_that_were_asked_for() {
    let mut all = players(24, |player| player.is_bot = player.number >= 4);
    all.push(Player {
        phase: 7,
        ..Player::new("b", 99)
    });
    let trial = Trial::of("", &all).await;
    let pc = trial.ask(|query| query.platform = Some("PC".into())).await;
    assert_eq!(
        Vec::from_iter(pc.cohorts.iter().map(|it| &it.cohort)),
        ["pc"]
    );
    let stray = trial.ask(|query| query.phase = Some(7)).await;
    assert!(!stray.has_bots_and_people);
    let readout = trial.finish().await;
    assert_eq!((b(&readout).units, readout.cohorts.len()), (4, 2));
    assert!(readout.has_bots_and_people);
}

#[tokio::test]
async fn a_report_asks_for_a_control_that_it_does_not_know() {
    let trial = Trial::unstored(&players(400, Player::improve)).await;
    assert_ships(&trial.ask(|query| query.control = Some("a".into())).await);
    let readout = trial.finish().await;
    let verdict = verdict(&readout);
    assert!(verdict.decision == Decision::Undecided && verdict.reason.contains("--control"));
}

#[tokio::test]
async fn an_arm_is_not_credited_with_missing_an_incident() {
    let mut all = players(400, |_| {});
    let before = Trial::of("", &all).await.finish().await;
    // Three hours on, every link is bad. Of arm b, only one server's few players are still there.
    all.extend(players(400, |player| {
        player.start += 3 * HOUR;
        player.rows.iter_mut().for_each(|row| row.starved += 0.04);
    }));
    all.truncate(1_203);
    let trial = Trial::of("", &all).await;
    let by_rows_alone = trial.ask(|_| {}).await;
    let pause = Change::Pause {
        experiment: "e".into(),
        arm: Some("b".into()),
        cohort: None,
    };
    trial.fleet.make(pause).await;
    for readout in [by_rows_alone, trial.finish().await] {
        let [now, then] = [&readout, &before].map(|it| b(it).mean(Metric::Cost));
        assert!(
            (now.difference.unwrap() - then.difference.unwrap()).abs() < 0.2,
            "{now:?}"
        );
        let until_us = b(&readout).compared_over.unwrap().until_us.unwrap();
        assert!(until_us < start_us() + 2 * HOUR * SECOND_US);
        // The control's own figure has the incident.
        let control = readout.cohorts[0].arms[0].mean(Metric::Cost);
        assert!(control.value.unwrap() > now.value.unwrap() + 5.0);
    }
}

#[tokio::test]
async fn a_range_that_cuts_an_hour_of_expired_rows_takes_the_whole_hour_and_says_so() {
    let trial = Trial::of("", &players(50, |_| {})).await;
    let half_past = |query: &mut Query| {
        query.since = DateTime::from_timestamp_micros(start_us() + HOUR / 2 * SECOND_US);
    };
    let exact = trial.ask(half_past).await;
    let day = DateTime::from_timestamp_micros(start_us()).unwrap();
    let expire = format!("DROP TABLE windows_{}", day.format("%Y%m%d"));
    execute(&trial.fleet.database, &expire).await;
    let (widened, whole) = (trial.ask(half_past).await, trial.finish().await);
    assert!(exact.widened.is_none() && b(&exact).commands < b(&whole).commands);
    assert_eq!(b(&widened).commands, b(&whole).commands);
    let span = Span {
        since_us: Some(start_us()),
        until_us: None,
    };
    assert_eq!(widened.widened, Some(span));
}

#[tokio::test]
async fn those_whose_day_or_period_is_not_over_are_left_out_and_the_rest_counted() {
    // Half began five days ago, and half at the last midnight.
    let mut all = players(200, |player| {
        player.start += i64::from(player.number % 2) * 5 * DAY - HOUR * 2
    });
    let returns = |it: &&Player| it.number % 10 < if it.arm == "a" { 2 } else { 6 };
    let early = Vec::from_iter(all.iter().filter(returns).cloned());
    for player in early.iter().filter(|it| it.number.is_multiple_of(2)) {
        let start = player.start + DAY + HOUR;
        all.push(Player {
            start,
            ..player.clone()
        });
    }
    let keys = "metric = 'bought'
        outcome = [{ name = 'bought', better = 'higher', kind = 'share', period = '3d' }]";
    let trial = Trial::of(keys, &all).await;
    let purchase = |it: &Player| {
        let (player, time_us) = (
            format!("e/{}", it.id),
            start_us() + (it.start + 60) * SECOND_US,
        );
        json!({"outcome": {"player": player, "name": "bought", "value": 5, "time_us": time_us}})
    };
    trial.send(early.iter().map(purchase)).await;
    let readout = trial.finish().await;
    assert_ships(&readout);
    for (arm, share) in readout.cohorts[0].arms.iter().zip([0.2, 0.6]) {
        for metric in [readout.metric, Metric::NextDayReturn] {
            let reading = arm.reading(metric);
            assert_eq!(reading.units, 100, "{metric}");
            assert!(
                (reading.comparison.value.unwrap() - share).abs() < 1e-9,
                "{metric}"
            );
        }
        let sessions = arm.mean(Metric::Sessions).value.unwrap();
        assert!((sessions - (1.0 + share / 2.0)).abs() < 1e-9);
    }
}
