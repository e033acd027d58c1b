use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use slackline_telemetry::Database;

use crate::support::*;

fn postmaster(data: &Path) -> Option<Pid> {
    let file = fs::read_to_string(data.join("postgres/cluster/postmaster.pid")).ok()?;
    Pid::from_raw(file.lines().next()?.parse().ok()?)
}

#[tokio::test]
#[ignore = "a helper that another test starts"]
async fn use_the_private_database() {
    let Some((data, _)) = Helper::arguments() else {
        return;
    };
    let database = Database::private(&data).await.unwrap();
    Helper::ready(&count(&database, "player_windows").await.to_string());
}

#[tokio::test]
async fn the_private_database_is_shared_kept_and_gone_with_its_last_user() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o700)).unwrap();
    let data = folder.path().join("a long, 'odd' näme & $more ".repeat(6));
    let helper = || Helper::start("", "private_database::use_the_private_database", &data, "");

    let (first, second) = tokio::join!(Database::private(&data), Database::private(&data));
    let (first, second) = (first.unwrap(), second.unwrap());
    first.store(&windows(0..10)).await.unwrap();
    assert_eq!(value::<String>(&first, "SHOW listen_addresses").await, "");
    assert_eq!(
        data.join("postgres")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
    let server = postmaster(&data).unwrap();
    first.close().await;
    assert_stored(&second, 0..10).await;
    second.close().await;
    assert!(
        test_kill_process(server).is_err(),
        "Postgres outlived its last user"
    );

    // The process that started it is killed, and the one that joined it goes on.
    let (starter, rows) = helper();
    assert_eq!(rows, "10");
    let joiner = Database::private(&data).await.unwrap();
    let server = postmaster(&data);
    drop(starter);
    let (last, _) = helper();
    assert_stored(&joiner, 0..10).await;
    joiner.close().await;
    assert_eq!(postmaster(&data), server);
    drop(last);
    until("Postgres has stopped by itself", || {
        postmaster(&data).is_none()
    })
    .await;
}

#[tokio::test]
async fn postgres_that_is_killed_under_load_comes_back_and_every_row_arrives_once() {
    let data = tempfile::tempdir().unwrap();
    let database = Database::private(data.path()).await.unwrap();
    let pipeline = start(&data.path().join("spool"), &database);
    offer(&pipeline, windows(0..100));
    until("rows are arriving", || pipeline.counts().stored > 0).await;
    offer(&pipeline, windows(100..2_000));
    kill_process(postmaster(data.path()).unwrap(), Signal::KILL).unwrap();
    let mut produced = 2_000;
    until("a delivery has failed", || {
        offer(&pipeline, windows(produced..produced + 1));
        produced += 1;
        metric(&pipeline, "failures_total") > 0.0
    })
    .await;

    let all = u64::from(produced);
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [all, all, 0, 0]);
    assert_stored(&database, 0..produced).await;
    database.close().await;
    assert_eq!(postmaster(data.path()), None);
}
