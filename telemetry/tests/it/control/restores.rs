//! A restore, or an empty database, under servers that know better.

use slackline_experiments::{Change, Config, State};
use slackline_telemetry::control::Author;
use tempfile::TempDir;

use crate::{
    control::{
        FILE, Fleet, apply, arm, coverage, ramp,
        servers::{Ingest, sees, server},
    },
    support::{count, execute},
};

const TABLES: [&str; 5] = [
    "stored_versions",
    "stored_phases",
    "applied_files",
    "phase_marks",
    "missing_versions",
];

impl Fleet {
    async fn back_up(&self) {
        let copies = TABLES.map(|table| format!("CREATE TABLE old_{table} AS TABLE {table};"));
        execute(&self.database, &copies.concat()).await;
    }

    /// Writes each row anew with its old values, as a restore from a dump does.
    async fn restore(&self) {
        let copies = TABLES.map(|it| format!("DELETE FROM {it}; INSERT INTO {it} TABLE old_{it};"));
        execute(&self.database, &copies.concat()).await;
    }

    /// Makes versions 2 to 5: phase 2, a pause, a promotion and the kill switch.
    async fn make_safer(&self) {
        let (experiment, arm) = ("e".to_owned(), "b".to_owned());
        self.make(apply(&FILE.replace("psd", "none"))).await;
        self.make(Change::Pause {
            experiment: experiment.clone(),
            arm: Some(arm.clone()),
            cohort: Some("pc".into()),
        })
        .await;
        let cohort = Some("console".into());
        self.make(Change::Promote {
            experiment,
            arm,
            cohort,
        })
        .await;
        assert_eq!(self.make(Change::Kill { on: true }).await.version, 5);
    }
}

#[track_caller]
fn assert_safer(config: &Config) {
    assert!(config.killed());
    assert_eq!(config.promoted("e", "console"), Some("b"));
    assert_eq!(config.experiments()[0].arms[1].paused_in, ["pc"]);
}

fn phase(config: &Config) -> u32 {
    config.experiments()[0].phase
}

#[tokio::test(flavor = "multi_thread")]
async fn running_servers_never_see_what_was_restored() {
    let (fleet, folder) = (Fleet::new().await, TempDir::new().unwrap());
    fleet.back_up().await;
    fleet.make_safer().await;
    let ingest = Ingest::start(&fleet.database).await;
    let mut servers = [
        server(fleet.store.source("direct"), &folder.path().join("a")).await,
        server(ingest.source(), &folder.path().join("b")).await,
    ];
    fleet.restore().await;
    for server in &mut servers {
        while server.borrow_and_update().version < 6 {
            assert_safer(&server.borrow().config);
            server.changed().await.unwrap();
        }
        assert_safer(&server.borrow().config);
    }
    let recovered = fleet.store.current().await.unwrap();
    assert_safer(&recovered.config);
    assert_eq!((recovered.version, phase(&recovered.config)), (6, 2));
    assert!(fleet.store.warnings().await.unwrap()[0].contains("lost version 5"));

    fleet.make(Change::Kill { on: false }).await;
    for server in &servers {
        sees(server, |now| !now.config.killed()).await;
    }
    assert_eq!(fleet.store.warnings().await.unwrap(), [""; 0]);
    let next = fleet.make(apply(&FILE.replace("psd", "ewma"))).await;
    assert_eq!(phase(&next.config), 3);
    fleet.database.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cache_alone_brings_the_safer_state_back_even_after_later_changes() {
    let (fleet, folder) = (Fleet::new().await, TempDir::new().unwrap());
    fleet.back_up().await;
    fleet.make_safer().await;
    drop(server(Ingest::start(&fleet.database).await.source(), folder.path()).await);
    fleet.restore().await;
    // The restored database passes the server's version number before the server is back.
    for percent in 1..=6 {
        fleet.make(ramp(f64::from(percent) / 100.0)).await;
    }
    let ingest = Ingest::start(&fleet.database).await;
    let restarted = server(ingest.source(), folder.path()).await;
    assert!(restarted.borrow().config.killed());
    let now = sees(&restarted, |now| now.version == 8).await.config;
    assert!(now.killed());
    assert_eq!(
        (now.promoted("e", "console"), coverage(&now)),
        (Some("b"), 0.06)
    );
    // Phase 2 was of another policy than the one that the operator has kept.
    let phases = fleet.store.phases(Some("e")).await.unwrap();
    let policy = |number| {
        let phase = phases.iter().find(|it| it.phase == number).unwrap();
        phase.definition.experiments()[0].arms[1]
            .settings
            .to_string()
    };
    assert_eq!(
        (phase(&now), policy(2), policy(3)),
        (3, "none".into(), "psd".into())
    );
    fleet.database.close().await;
}

#[tokio::test]
async fn a_phase_that_was_lost_unseen_is_not_used_again() {
    let fleet = Fleet::new().await;
    fleet.back_up().await;
    let lost = fleet.make(apply(&FILE.replace("psd", "none"))).await;
    fleet.restore().await;
    fleet.make(ramp(0.5)).await;
    let next = fleet.make(apply(&FILE.replace("psd", "ewma"))).await;
    assert_eq!((phase(&lost.config), phase(&next.config)), (2, 102));
    // Rows give a lost phase away too, after a restore that keeps every row's xmin.
    fleet
        .record(arm("b", "pc", 0).map(|play| play.in_phase(103)))
        .await;
    assert_eq!(phase(&fleet.make(apply(FILE)).await.config), 104);
    fleet.database.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_database_changes_nothing_until_an_operator_acts() {
    let (fleet, empty) = tokio::join!(Fleet::new(), Fleet::empty());
    fleet.make_safer().await;
    let folder = TempDir::new().unwrap();
    let [direct, behind] = ["a", "b"].map(|name| folder.path().join(name));
    drop(server(fleet.store.source("direct"), &direct).await);
    drop(server(Ingest::start(&fleet.database).await.source(), &behind).await);

    let ingest = Ingest::start(&empty.database).await;
    let start = async || {
        [
            server(empty.store.source("direct"), &direct).await,
            server(ingest.source(), &behind).await,
        ]
    };
    for _restart in 0..2 {
        for server in start().await {
            assert_safer(&server.borrow().config);
        }
    }
    assert!(empty.store.warnings().await.unwrap()[0].contains("keep version 5"));
    // A server that applies its file is no operator.
    let (file, author) = (FILE.parse().unwrap(), Author::new("server east"));
    let applied = empty.store.apply_named("live.toml", &file, &author).await;
    assert_eq!(phase(&applied.unwrap().config), 3);
    let servers = start().await;
    servers
        .iter()
        .for_each(|it| assert_safer(&it.borrow().config));

    assert_eq!(empty.make(Change::Kill { on: false }).await.version, 2);
    for server in &servers {
        let now = sees(server, |now| now.version == 2).await.config;
        assert_eq!(
            (now.killed(), now.experiments()[0].state()),
            (false, State::Running)
        );
    }
    tokio::join!(fleet.database.close(), empty.database.close());
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_version_that_the_database_signed_is_taken_over() {
    let fleet = Fleet::new().await;
    let ingest = Ingest::start(&fleet.database).await;
    let mut source = ingest.source();
    let stored = source.poll(0, None).await.unwrap().unwrap();
    let answer = source.hand_back(&stored).await.unwrap();
    assert_eq!(answer.as_ref(), Some(&stored));

    let mut edited = stored;
    (edited.version, edited.config) = (2, "default.policy = 'none'".into());
    assert_eq!(source.hand_back(&edited).await.unwrap(), None);
    edited.version = 3;
    edited.config = "not a file".into();
    assert!(source.hand_back(&edited).await.is_err());
    assert_eq!(count(&fleet.database, "stored_versions").await, 1);
    fleet.database.close().await;
}
