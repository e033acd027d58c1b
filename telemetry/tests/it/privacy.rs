use std::sync::Arc;

use slackline_rows::{Exposure, Record, Recording, ShadowScore};
use slackline_telemetry::{Database, query, upkeep};
use sqlx::AssertSqlSafe;

use crate::support::*;

/// One of every kind, and one that is set aside.
fn all_about(player: &str) -> Vec<Record> {
    let (subject, time) = (Arc::new(subject(player)), yesterday_us());
    vec![
        window_at(player, 1, time).into(),
        window_at(player, 2, 0).into(),
        Exposure::new(subject.clone(), time, subject.enrollments[0].clone()).into(),
        ShadowScore::new(subject.clone(), 0, time, "acf".into()).into(),
        Recording::new(subject, 0, time).into(),
    ]
}

/// The tables in which `text` occurs, whatever their columns.
async fn tables_with(database: &Database, text: &str) -> Vec<String> {
    let all = "SELECT array_agg(relname::text ORDER BY relname) FROM pg_class
               WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition";
    let mut found = Vec::new();
    for table in value::<Vec<String>>(database, all).await {
        if count(
            database,
            &format!("{table} t WHERE t::text LIKE '%{text}%'"),
        )
        .await
            > 0
        {
            found.push(table);
        }
    }
    found
}

#[tokio::test]
async fn a_pseudonym_is_hmac_sha256_in_sql_and_in_the_writer() {
    let database = Database::temporary().await.unwrap();
    // RFC 4231, test case 2. HMAC pads a short key with zeros.
    execute(
        &database,
        r"UPDATE pseudonym_key SET key = 'Jefe'::bytea || decode(repeat('00', 28), 'hex')",
    )
    .await;
    let (id, expected) = (
        "what do ya want for nothing?",
        "5bdcc146bf60754e6a042426089575c7",
    );
    assert_eq!(
        query::pseudonym(database.pool(), id).await.unwrap(),
        expected
    );
    database
        .store(&[window_at(id, 0, yesterday_us()).into()])
        .await
        .unwrap();
    assert_eq!(
        value::<String>(&database, "SELECT player FROM player_windows").await,
        expected
    );
}

#[tokio::test]
async fn a_forgotten_player_is_gone_from_every_table_and_their_waiting_rows_stay_out() {
    let database = Database::temporary().await.unwrap();
    database
        .store(&[all_about("zoë-7"), all_about("bob-8")].concat())
        .await
        .unwrap();
    database.fold().await.unwrap();
    database
        .store(&[window_at("zoë-7", 3, yesterday_us()).into()])
        .await
        .unwrap();
    let name = async |id| query::pseudonym(database.pool(), id).await.unwrap();
    let (zoe, bob) = (name("zoë-7").await, name("bob-8").await);
    assert!(tables_with(&database, "zoë-7").await.is_empty());
    assert_eq!(tables_with(&database, &zoe).await.len(), 8);

    assert_eq!(database.forget("zoë-7").await.unwrap(), 2);
    assert_eq!(
        database.store(&all_about("zoë-7")).await.unwrap().refused,
        5
    );
    assert_eq!(tables_with(&database, &zoe).await, ["forgotten_players"]);
    assert_eq!(tables_with(&database, &bob).await.len(), 7);
    assert_stored(&database, [1]).await;
    assert_eq!(database.forget(&bob).await.unwrap(), 1);

    let back_again = window_at("zoë-7", 4, yesterday_us() + 2 * DAY_US);
    assert_eq!(
        database.store(&[back_again.into()]).await.unwrap().stored,
        1
    );
}

#[tokio::test]
async fn the_read_only_role_reads_the_views_and_can_neither_write_nor_unmask() {
    let database = Database::temporary().await.unwrap();
    database.store(&all_about("ann")).await.unwrap();
    let role = "ana\"lyst;";
    assert!(
        upkeep::grant_reader(database.pool(), role)
            .await
            .unwrap()
            .is_some()
    );
    assert!(
        upkeep::grant_reader(database.pool(), role)
            .await
            .unwrap()
            .is_none()
    );
    let reader = Database::open(&format!("{}&user=ana%22lyst%3B", database.url()))
        .await
        .unwrap();

    let views = "SELECT array_agg(viewname::text) FROM pg_views WHERE schemaname = 'public'";
    let mut readable: Vec<String> = value(&database, views).await;
    readable.push("player_totals_between('windows', now() - interval '9 days', now())".into());
    for rows in readable {
        assert_eq!(
            count(&reader, &rows).await,
            count(&database, &rows).await,
            "{rows}"
        );
    }
    assert_eq!(upkeep::status(reader.pool()).await.unwrap().windows, 1);
    for sql in [
        "SELECT * FROM pseudonym_key",
        "SELECT pseudonym('ann')",
        "DELETE FROM player_windows",
        "SELECT forget_player('x')",
        "SELECT drop_partition('windows', current_date - 1)",
        "SELECT ensure_partitions('windows', '2001-01-01', '2001-01-01')",
        "CREATE TABLE mine ()",
    ] {
        let mut writing = reader.pool().begin_with("BEGIN READ WRITE").await.unwrap();
        let error = sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut *writing)
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains("permission denied"),
            "{sql}: {error}"
        );
    }
}
