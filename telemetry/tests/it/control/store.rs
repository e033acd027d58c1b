use futures_util::future::join_all;
use slackline_experiments::{Change, State};
use slackline_telemetry::{Error, control::Author};

use crate::control::{FILE, Fleet, apply, coverage, ramp};

#[tokio::test]
async fn each_change_is_a_version_in_the_audit_trail_and_nothing_else_is() {
    let fleet = Fleet::new().await;
    let store = &fleet.store;
    let foreseen = store.check(&[ramp(0.5)]).await.unwrap();
    assert_eq!(store.current().await.unwrap().version, 1);
    let mut author = Author::new("bo'); --").because("looks safe");
    author.if_version = Some(foreseen.version);
    let made = store.change(&[ramp(0.5)], &author).await.unwrap();
    assert_eq!((made.version, &made.changes), (2, &foreseen.changes));

    let stale = store.change(&[ramp(0.9)], &author).await;
    assert!(matches!(stale, Err(Error::Stale { found: 2, .. })));
    let half_bad = store
        .change(&[Change::Kill { on: true }, ramp(7.0)], &Author::new("bo"))
        .await;
    assert!(half_bad.unwrap_err().is_bad_input());
    assert_eq!(fleet.make(apply(FILE)).await.version, 2);

    let trail = store.audit(Some("e"), 10).await.unwrap();
    let seen: Vec<_> = trail
        .iter()
        .map(|e| (e.version, &*e.actor, &*e.action, &*e.reason))
        .collect();
    assert_eq!(
        seen,
        [
            (2, "bo'); --", "ramp", "looks safe"),
            (1, "ada", "apply", "")
        ]
    );
    assert_eq!(
        coverage(&store.version(1).await.unwrap().unwrap().config),
        1.0
    );
    assert!(!store.current().await.unwrap().config.killed());

    let public = format!(
        "{trail:?} {:?} {:?}",
        store.current_without_testers().await,
        store.phases(None).await
    );
    assert!(public.contains("psd"));
    assert!(!public.contains("tester-7"));
    fleet.database.close().await;
}

#[tokio::test]
async fn changes_made_at_once_all_count() {
    let fleet = Fleet::new().await;
    let record = |n| {
        fleet.make(Change::Record {
            player: format!("{n:032x}"),
            on: true,
        })
    };
    join_all((0..12).map(record)).await;
    let now = fleet.store.current().await.unwrap();
    assert_eq!(now.version, 13);
    assert!((0..12).all(|n| now.config.records(&format!("{n:032x}"))));
    fleet.database.close().await;
}

#[tokio::test]
async fn a_simulation_has_a_phase_of_its_own_and_leaves_the_fleet_alone() {
    let fleet = Fleet::new().await;
    let before = fleet.store.current().await.unwrap();
    let simulated = fleet
        .store
        .begin_simulation(&FILE.replace("psd", "none").parse().unwrap())
        .await;
    assert_eq!(simulated.unwrap().experiments()[0].phase, 2);
    assert_eq!(fleet.store.current().await.unwrap(), before);
    assert_eq!(fleet.store.phases(None).await.unwrap()[1].ended_at, None);

    fleet
        .make(apply(
            &FILE.replacen("0.5", "0.7", 1).replacen("0.5", "0.3", 1),
        ))
        .await;
    let phases = fleet.store.phases(Some("e")).await.unwrap();
    let seen: Vec<_> = phases
        .iter()
        .map(|p| (p.phase, p.simulation, p.ended_at.is_some()))
        .collect();
    assert_eq!(seen, [(3, false, false), (2, true, true), (1, false, true)]);
    assert_eq!(phases[2].definition.experiments()[0].weights(), [0.5, 0.5]);
    fleet.database.close().await;
}

#[tokio::test]
async fn a_servers_file_applies_only_what_was_edited_in_it() {
    let fleet = Fleet::empty().await;
    let serve = async |text: &str| {
        let (file, author) = (text.parse().unwrap(), Author::new("server"));
        fleet
            .store
            .apply_named("live.toml", &file, &author)
            .await
            .unwrap()
            .config
    };
    let file = FILE.replace("name = \"e\"", "name = \"e\"\ncoverage = 0.1");
    serve(&file).await;
    fleet.make(ramp(0.5)).await;
    assert_eq!(coverage(&*serve(&file).await), 0.5);
    assert_eq!(serve("").await.experiments()[0].state(), State::Stopped);
    fleet.database.close().await;
}
