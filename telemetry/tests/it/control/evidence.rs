use slackline_experiments::{
    Change, Metric,
    readout::{Decision, Readout},
};
use slackline_telemetry::control::{PhaseState, Query};

use crate::control::{FILE, Fleet, Play, apply, arm};

impl Fleet {
    async fn read(&self, phase: Option<u32>) -> Readout {
        let mut query = Query::new("e");
        query.phase = phase;
        self.store.evidence(&query).await.unwrap().unwrap().readout
    }
}

/// Arm b minus arm a on consoles, and the standard error.
fn starved(readout: &Readout) -> (f64, f64) {
    let effect = readout.cohorts[0].arms[1].mean(Metric::Starved);
    (effect.difference.unwrap(), effect.std_error.unwrap())
}

#[tokio::test]
async fn phases_are_read_apart_and_bots_never_with_people() {
    let fleet = Fleet::new().await;
    fleet
        .record(arm("a", "console", 0).chain(arm("b", "console", 3)))
        .await;
    fleet.make(apply(&FILE.replace("psd", "none"))).await;
    let bots = arm("b", "console", 80).map(|mut play| {
        play.subject.simulated = true;
        play
    });
    let second = arm("a", "console", 1)
        .chain(arm("b", "console", 0))
        .chain(bots);
    fleet.record(second.map(|play| play.in_phase(2))).await;
    assert!((starved(&fleet.read(Some(1)).await).0 - 0.03).abs() < 1e-12);
    assert!((starved(&fleet.read(None).await).0 + 0.01).abs() < 1e-12);
    let mut query = Query::new("e");
    query.phase = Some(9);
    assert!(
        fleet
            .store
            .evidence(&query)
            .await
            .unwrap_err()
            .is_bad_input()
    );
    assert_eq!(fleet.store.evidence(&Query::new("f")).await.unwrap(), None);
    fleet.database.close().await;
}

#[tokio::test]
async fn play_from_before_the_experiment_narrows_the_interval() {
    let fleet = Fleet::new().await;
    let players = || arm("a", "console", 0).chain(arm("b", "console", 3));
    fleet.record(players()).await;
    let plain = fleet.read(None).await;
    let yesterday = |(mut play, n): (Play, u32)| {
        play.subject.enrollments.clear();
        Play {
            hours_ago: 24,
            starved: n % 60 % 7 + n % 2,
            ..play
        }
    };
    fleet.record(players().zip(0..).map(yesterday)).await;
    let adjusted = fleet.read(None).await;
    assert_eq!((plain.cuped, adjusted.cuped), (false, true));
    assert!((starved(&adjusted).0 - 0.03).abs() < 1e-12);
    assert!(starved(&adjusted).1 < starved(&plain).1 / 2.0);
    fleet.database.close().await;
}

#[tokio::test]
async fn scenario_24_players_who_leave_no_rows_or_change_arms_are_counted() {
    let fleet = Fleet::new().await;
    let leaves = |(play, n): (Play, u32)| Play {
        rows: u32::from(n < 15),
        ..play
    };
    let turncoat = arm("b", "console", 0).take(1).map(|mut play| {
        play.subject.player = "console-a-0".into();
        play
    });
    fleet
        .record(arm("a", "console", 0).chain(arm("b", "console", 0).zip(0..).map(leaves)))
        .await;
    fleet.record(turncoat).await;
    let readout = fleet.read(None).await;
    let console = &readout.cohorts[0];
    assert_eq!(
        (
            readout.in_two_arms,
            console.arms[0].units,
            console.arms[1].without_rows
        ),
        (1, 59, 45)
    );
    assert!(console.sample_ratio.unwrap().mismatch);
    fleet.database.close().await;
}

#[tokio::test]
async fn a_guardrail_pauses_an_arm_only_where_the_fleets_rows_show_harm() {
    let fleet = Fleet::new().await;
    let both = |cohort, worse_by| arm("a", cohort, 0).chain(arm("b", cohort, worse_by));
    fleet
        .store
        .begin_simulation(&FILE.parse().unwrap())
        .await
        .unwrap();
    fleet
        .record(both("console", 50).map(|play| play.in_phase(2)))
        .await;
    // Worse by exactly the limit of 5 points, which is tolerated.
    fleet.record(both("console", 5)).await;
    assert_eq!(fleet.store.enforce_guardrails().await.unwrap(), []);

    fleet.record(both("pc", 20)).await;
    let outcomes = fleet.store.enforce_guardrails().await.unwrap();
    assert_eq!(
        outcomes[0].config.experiments()[0].arms[1].paused_in,
        ["pc"]
    );
    assert_eq!(fleet.store.enforce_guardrails().await.unwrap(), []);
    let entry = fleet.store.audit(None, 1).await.unwrap().remove(0);
    assert_eq!((entry.version, &*entry.actor), (2, "guardrail"));
    assert!(
        entry.reason.contains("b raises starved by 20.00 points"),
        "{entry:?}"
    );
    fleet.database.close().await;
}

#[tokio::test]
async fn a_range_holds_only_the_players_who_were_exposed_in_it() {
    let fleet = Fleet::new().await;
    let hours: [&[i64]; 5] = [&[9], &[1], &[9, 1], &[9, 5, 1], &[5]];
    let mut plays = Vec::new();
    for (player, hours) in arm("a", "pc", 0).zip(hours) {
        plays.extend(hours.iter().map(|&hours_ago| Play {
            subject: player.subject.clone(),
            hours_ago,
            rows: 0,
            starved: 0,
        }));
    }
    fleet.record(plays).await;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let ago = |hours: i64| chrono::DateTime::from_timestamp(now - hours * 3600, 0);
    for (since, until, players) in [
        (None, None, 5),
        (ago(7), None, 4),
        (None, ago(7), 3),
        (ago(7), ago(3), 2),
    ] {
        let mut query = Query::new("e");
        (query.since, query.until) = (since, until);
        let evidence = fleet.store.evidence(&query).await.unwrap().unwrap();
        let exposed = evidence.readout.cohorts[1].arms[0].exposed;
        assert_eq!(exposed, players, "{since:?} to {until:?}");
    }
    fleet.database.close().await;
}

#[tokio::test]
async fn only_a_phase_that_enrols_players_is_told_to_keep_running() {
    let fleet = Fleet::new().await;
    let stands = async |phase, state, decision, words: &str| {
        let mut query = Query::new("e");
        query.phase = Some(phase);
        let evidence = fleet.store.evidence(&query).await.unwrap().unwrap();
        let verdict = &evidence.readout.cohorts[0].verdict;
        assert_eq!((evidence.state, verdict.decision), (Some(state), decision));
        assert!(verdict.reason.contains(words), "{verdict:?}");
    };
    let e = || "e".to_owned();
    let pause = Change::Pause {
        experiment: e(),
        arm: None,
        cohort: None,
    };
    let resume = Change::Resume {
        experiment: e(),
        arm: None,
        cohort: None,
    };
    let promote = |cohort: &str| Change::Promote {
        experiment: e(),
        arm: "b".into(),
        cohort: Some(cohort.into()),
    };
    let (waits, over) = (Decision::KeepRunning, Decision::Undecided);
    for (change, phase, state, decision, words) in [
        (
            Change::Kill { on: true },
            1,
            PhaseState::Killed,
            over,
            "kill switch",
        ),
        (
            Change::Kill { on: false },
            1,
            PhaseState::Running,
            waits,
            "too little",
        ),
        (pause, 1, PhaseState::Paused, over, "is paused"),
        (
            apply(&FILE.replace("psd", "none")),
            1,
            PhaseState::Replaced,
            over,
            "later phase",
        ),
        (
            Change::Stop { experiment: e() },
            2,
            PhaseState::Stopped,
            over,
            "was stopped",
        ),
        (resume, 3, PhaseState::Running, waits, "too little"),
        (
            promote("console"),
            3,
            PhaseState::Running,
            over,
            "b has been promoted",
        ),
        (
            promote("pc"),
            3,
            PhaseState::Stopped,
            over,
            "b has been promoted",
        ),
    ] {
        fleet.make(change).await;
        stands(phase, state, decision, words).await;
    }
    fleet
        .store
        .begin_simulation(&FILE.parse().unwrap())
        .await
        .unwrap();
    stands(4, PhaseState::Simulated, waits, "too little").await;
    fleet.database.close().await;
}

#[tokio::test]
async fn a_player_is_recorded_by_pseudonym_however_they_are_named() {
    let fleet = Fleet::new().await;
    let like_a_pseudonym = "0123456789abcdef0123456789abcdef";
    let mut play = arm("a", "pc", 0).next().unwrap();
    play.subject.player = like_a_pseudonym.into();
    fleet.record([play]).await;
    for id in ["bot-3", like_a_pseudonym] {
        let pseudonym = slackline_telemetry::query::pseudonym(fleet.database.pool(), id);
        let pseudonym = pseudonym.await.unwrap();
        for (player, on) in [
            (id, true),
            (&pseudonym, false),
            (&pseudonym, true),
            (id, false),
        ] {
            let outcome = fleet
                .make(Change::Record {
                    player: player.into(),
                    on,
                })
                .await;
            let sign = if on { '+' } else { '-' };
            assert_eq!(outcome.changes, [format!("{sign} record: {pseudonym}")]);
        }
    }
    fleet.database.close().await;
}

#[tokio::test]
async fn rows_from_a_clock_that_is_ahead_do_not_make_their_experiment_the_latest() {
    let fleet = Fleet::new().await;
    let mut play = arm("a", "pc", 0).next().unwrap();
    play.subject.enrollments[0].experiment = "ahead".into();
    play.hours_ago = -12;
    fleet.record([play]).await;
    assert_eq!(fleet.store.names().await.unwrap(), ["e", "ahead"]);
    fleet.database.close().await;
}
