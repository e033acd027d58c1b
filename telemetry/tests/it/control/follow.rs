use std::{fs, path::Path, time::Duration};

use slackline_fleet::{FollowOptions, Snapshot, follow};
use slackline_telemetry::Database;
use slackline_telemetry::control::Store;
use tempfile::TempDir;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::control::{FILE, Fleet, apply, coverage, ramp};

const POLL: Duration = Duration::from_millis(20);

fn options(folder: &Path, name: &str) -> FollowOptions {
    FollowOptions {
        cache: folder.join(name),
        file: None,
        interval: POLL,
        start_with: None,
    }
}

/// Waits for `version`, and returns its coverage.
async fn reaches(follower: &watch::Receiver<Snapshot>, version: i64) -> f64 {
    let mut receiver = follower.clone();
    let reached = timeout(
        Duration::from_secs(60),
        receiver.wait_for(|now| now.version == version),
    );
    coverage(&reached.await.unwrap().unwrap().config)
}

#[tokio::test]
async fn servers_follow_a_change_and_keep_it_through_an_outage_and_a_restart() {
    let folder = TempDir::new().unwrap();
    let open = async || {
        let database = Database::private(folder.path()).await.unwrap();
        Fleet {
            store: Store::new(database.pool().clone()),
            database,
        }
    };
    let fleet = open().await;
    fleet.make(apply(FILE)).await;
    // A pool of the servers' own, which outlives the database.
    let theirs = Store::new(sqlx::PgPool::connect_lazy(fleet.database.url()).unwrap());
    let start = async |name| {
        follow(Some(theirs.source(name)), options(folder.path(), name))
            .await
            .unwrap()
    };
    let (east, west) = (start("east").await, start("west").await);
    fleet.make(ramp(0.25)).await;
    assert_eq!(
        (reaches(&east, 2).await, reaches(&west, 2).await),
        (0.25, 0.25)
    );
    let caught_up = async {
        while !fleet
            .store
            .servers()
            .await
            .unwrap()
            .iter()
            .map(|s| s.version)
            .eq([2, 2])
        {
            sleep(POLL).await;
        }
    };
    timeout(Duration::from_secs(60), caught_up).await.unwrap();

    fleet.database.close().await;
    drop(west);
    let west = start("west").await;
    assert!(
        timeout(10 * POLL, theirs.current())
            .await
            .ok()
            .is_none_or(|answer| answer.is_err())
    );
    for server in [&east, &west] {
        assert_eq!(coverage(&server.borrow().config), 0.25);
    }

    let fleet = open().await;
    fleet.make(ramp(0.75)).await;
    assert_eq!(
        (reaches(&east, 3).await, reaches(&west, 3).await),
        (0.75, 0.75)
    );
    fleet.database.close().await;
}

#[tokio::test]
async fn a_bad_file_leaves_the_running_configuration() {
    let (fleet, folder) = (Fleet::empty().await, TempDir::new().unwrap());
    let (path, bad) = (
        folder.path().join("live.toml"),
        FILE.replacen("0.5", "-0.5", 1),
    );
    let mut options = options(folder.path(), "east");
    options.file = Some(path.clone());
    let start = async || follow(Some(fleet.store.source("east")), options.clone()).await;

    fs::write(&path, &bad).unwrap();
    let refusal = start().await.unwrap_err().to_string();
    assert!(
        refusal.contains("live.toml: line 6: experiment.e.arm.a.weight"),
        "{refusal}"
    );
    fs::write(&path, FILE).unwrap();
    let server = start().await.unwrap();
    let running = server.borrow().clone();
    fs::write(&path, &bad).unwrap();
    sleep(20 * POLL).await;
    assert_eq!((running.version, &*server.borrow()), (1, &running));

    fs::write(
        &path,
        FILE.replace("name = \"e\"", "name = \"e\"\ncoverage = 0.1"),
    )
    .unwrap();
    assert_eq!(reaches(&server, 2).await, 0.1);
    fleet.database.close().await;
}

#[tokio::test]
async fn a_damaged_cache_does_not_stop_a_server() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("east"), "{\"format\": 1, \"vers").unwrap();
    let server = follow(None, options(folder.path(), "east")).await.unwrap();
    assert_eq!(server.borrow().version, 0);
}

#[tokio::test]
async fn a_server_is_not_listed_with_a_version_that_it_has_only_fetched() {
    let fleet = Fleet::new().await;
    let fetched = fleet.store.source("east").poll(0, None).await.unwrap();
    assert_eq!(fetched.unwrap().version, 1);
    let listed = async {
        loop {
            match fleet.store.servers().await.unwrap().first() {
                Some(server) => break server.version,
                None => sleep(POLL).await,
            }
        }
    };
    assert_eq!(timeout(Duration::from_secs(60), listed).await, Ok(0));
    fleet.database.close().await;
}
