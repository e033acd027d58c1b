//! Testers and recorded players: who may read their ids, and what `forget` leaves.

use slackline_experiments::{Change, Config, Player};
use slackline_fleet::{Assigner, Destination, ServerInfo, Snapshot};
use slackline_telemetry::{control::Author, query::pseudonym};
use tempfile::TempDir;

use crate::{
    control::{
        FILE, Fleet, ramp,
        servers::{Ingest, sees, server},
    },
    support::{lines, value, window_at, yesterday_us},
};

fn is_tester(config: &Config, id: &str) -> bool {
    let enrollments = config.assign(&Player::new(id)).enrollments;
    enrollments.iter().any(|it| it.forced && it.arm == "b")
}

fn record(player: &str, on: bool) -> Change {
    let player = player.to_owned();
    Change::Record { player, on }
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_ingest_testers_are_forced_and_players_recorded_with_no_real_id() {
    let (fleet, folder) = (Fleet::new().await, TempDir::new().unwrap());
    let hidden = pseudonym(fleet.database.pool(), "player-bo").await.unwrap();
    fleet.make(record("player-ann", true)).await;
    fleet.make(record(&hidden, true)).await;
    let ingest = Ingest::start(&fleet.database).await;
    let server = server(ingest.source(), folder.path()).await;
    let records = |now: &Snapshot, id: &str| {
        Assigner::new(ServerInfo::new("s", Default::default()), now.config.clone()).records(id)
    };
    let first = sees(&server, |now| now.version == 3).await;
    assert!(is_tester(&first.config, "tester-7") && !is_tester(&first.config, "tester-8"));
    assert!(records(&first, "player-ann") && !records(&first, "player-cy"));

    // One who was named by pseudonym is recorded from their next row on.
    let rows = ["player-bo", "player-cy"].map(|id| window_at(id, 0, yesterday_us()).into());
    ingest.client().deliver(lines(&rows).into()).await.unwrap();
    let later = sees(&server, |now| records(now, "player-bo")).await;
    assert!(!records(&later, "player-cy"));
    let sent = ingest.source().poll(0, None).await.unwrap().unwrap();
    let sent = format!("{sent:?}");
    assert!(
        !sent.contains("tester-7") && !sent.contains("player-"),
        "{sent}"
    );

    fleet.make(record("player-ann", false)).await;
    sees(&server, |now| !records(now, "player-ann")).await;
    fleet.database.close().await;
}

#[tokio::test]
async fn forgetting_a_tester_leaves_neither_id_nor_pseudonym() {
    let (fleet, folder) = (Fleet::empty().await, TempDir::new().unwrap());
    let ids = ["tester-7", "o'hara (qa)\\1"];
    let file = FILE.replace(
        r#""tester-7""#,
        &format!("{:?}, {:?}, 'tester-77'", ids[0], ids[1]),
    );
    let author = Author::new("ada").because(format!("{} and {}, not tester-77", ids[0], ids[1]));
    let (store, file) = (&fleet.store, file.parse().unwrap());
    store
        .apply_named("live.toml", &file, &author)
        .await
        .unwrap();
    for change in [record(ids[0], true), record(ids[1], true), ramp(0.5)] {
        fleet.make(change).await;
    }
    fleet
        .record(crate::control::arm("a", "pc", 0).take(1).map(|mut play| {
            play.subject.player = ids[1].into();
            play
        }))
        .await;
    let server = server(store.source("east"), folder.path()).await;
    let mut names = Vec::new();
    for id in ids {
        names.push(pseudonym(fleet.database.pool(), id).await.unwrap());
    }
    fleet.database.forget(ids[0]).await.unwrap();
    fleet.database.forget(&names[1]).await.unwrap();

    // A server that restarts applies the same file, which still names both.
    let again = store
        .apply_named("live.toml", &file, &Author::new("east"))
        .await
        .unwrap();
    assert_eq!((again.version, again.changes.len()), (6, 0));

    let config = sees(&server, |now| now.version == 6).await.config;
    assert!(is_tester(&config, "tester-77") && !is_tester(&config, ids[0]));
    let everything = "SELECT concat((SELECT json_agg(v) FROM stored_versions v), (SELECT json_agg(f) FROM applied_files f),
        (SELECT json_agg(p) FROM stored_phases p), (SELECT json_agg(r) FROM recorded_players r))";
    let mut left: String = value(&fleet.database, everything).await;
    left += &std::fs::read_to_string(folder.path().join("experiments.ingest.json")).unwrap();
    let left = left.replace("tester-77", "");
    for name in ["tester-7", "hara", &names[0], &names[1]] {
        assert!(!left.contains(name), "{name} in {left}");
    }
    let first = store.audit(None, 10).await.unwrap().pop().unwrap();
    assert_eq!(first.reason, "(forgotten) and (forgotten), not tester-77");
    assert!(is_tester(
        &store.version(1).await.unwrap().unwrap().config,
        "tester-77"
    ));
    fleet.database.close().await;
}
