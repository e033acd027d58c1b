use std::{path::Path, process::Command};

use slackline_telemetry::Database;

use crate::{shared::skip_without, support::*};

const TOTALS: &str = "SELECT concat_ws(' ', count(*), sum(buffering_us), min(player),
    (SELECT sum(commands) FROM player_totals WHERE experiment = 'windows' AND grain = 'all'))
    FROM experiment_windows";

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
}

#[tokio::test]
async fn a_dump_restores_with_the_same_figures_and_takes_more_rows() {
    let original = Database::temporary().await.unwrap();
    let bin: String = value(
        &original,
        "SELECT setting FROM pg_config WHERE name = 'BINDIR'",
    )
    .await;
    let [pg_dump, pg_restore] = ["pg_dump", "pg_restore"].map(|name| Path::new(&bin).join(name));
    if !pg_restore.exists() {
        return skip_without("a Postgres that has pg_restore");
    }
    original.store(&windows(0..60)).await.unwrap();
    original.fold().await.unwrap();
    original.store(&windows(60..100)).await.unwrap();

    let dump = tempfile::NamedTempFile::new().unwrap();
    run(Command::new(pg_dump)
        .args(["--format=custom", "--dbname", original.url(), "--file"])
        .arg(dump.path()));
    let empty = Database::temporary().await.unwrap();
    execute(&empty, "DROP SCHEMA public CASCADE; CREATE SCHEMA public").await;
    run(Command::new(pg_restore)
        .args(["--exit-on-error", "--dbname", empty.url()])
        .arg(dump.path()));

    let restored = Database::open(empty.url()).await.unwrap();
    for database in [&original, &restored] {
        database.store(&windows(90..120)).await.unwrap();
        database.fold().await.unwrap();
    }
    let totals: String = value(&restored, TOTALS).await;
    assert_eq!(totals, value::<String>(&original, TOTALS).await);
    assert!(totals.starts_with("120 7140 ") && totals.ends_with(" 120"));
}
