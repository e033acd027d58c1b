use std::sync::Arc;

use serde_json::{Value, json};
use slackline_fleet::outcome_now;
use slackline_rows::{Outcome, Record};
use slackline_telemetry::{
    Database,
    outcomes::{Load, Loaded, Replace},
    upkeep,
};

use crate::{
    ingest::{send, serve},
    support::*,
};

const HOUR_US: i64 = 3_600 * SECOND_US;

fn at(player: &str, name: &str, value: f64, time_us: i64) -> Outcome {
    Outcome {
        time_us: Some(time_us),
        ..Outcome::new(player, name, value)
    }
}

async fn store(database: &Database, records: impl IntoIterator<Item: Into<Record>>) {
    let records = Vec::from_iter(records.into_iter().map(Into::into));
    assert_eq!(database.store(&records).await.unwrap().refused, 0);
}

async fn load(database: &Database, outcomes: &[Outcome], replace: Replace) -> Loaded {
    let mut load = Load::begin(database.pool()).await.unwrap();
    load.add(outcomes.to_vec()).await.unwrap();
    load.commit(replace).await.unwrap()
}

/// The numerator and the denominator of each of `units`, for one declaration.
async fn pairs(database: &Database, declared: &str, units: &[&str]) -> Value {
    let file = format!(
        "[[experiment]]\nname = 'windows'\narm = [{{ name = 'a' }}, {{ name = 'b' }}]\n\
         outcome = {{ better = 'higher', {declared} }}"
    );
    let config: slackline_experiments::Config = file.parse().unwrap();
    let sql = "SELECT json_agg(ARRAY[numerators[1], denominators[1]] ORDER BY place)
        FROM unnest($2) WITH ORDINALITY u(id, place)
        JOIN unit_outcomes($1, 'windows', 1, false, NULL, NULL) ON unit IN (id, pseudonym(id))";
    let query = sqlx::query_scalar(sql).bind(json!(config.experiments()[0].outcomes));
    query.bind(units).fetch_one(database.pool()).await.unwrap()
}

#[tokio::test]
async fn each_kind_and_period_counts_the_right_values() {
    let database = Database::temporary().await.unwrap();
    let (early, late) = (yesterday_us() - 5 * DAY_US, yesterday_us());
    let exposed = [("ann", early), ("bob", early), ("cat", late)];
    store(&database, exposed.map(|(id, time)| window_at(id, 0, time))).await;
    let values = [
        at("ann", "spend", 100.0, early - HOUR_US),
        at("ann", "Spend", 2.0, early),
        at("ann", "spend", 3.0, early + DAY_US),
        at("ann", "spend", 4.0, early + 3 * DAY_US),
        at("cat", "spend", 5.0, late + HOUR_US),
        at("ann", "visits", 6.0, early),
        at("stranger", "spend", 7.0, late),
        Outcome {
            experiment: "windows".into(),
            phase: 2,
            ..at("bob", "spend", 8.0, late)
        },
    ];
    store(&database, values).await;
    let units = ["ann", "bob", "cat"];
    for (declared, expected) in [
        ("name = 'SPEND'", [[9, 1], [0, 1], [5, 1]]),
        ("name = 'spend', kind = 'share'", [[1, 1], [0, 1], [1, 1]]),
        ("name = 'spend', missing = 'skip'", [[9, 1], [0, 0], [5, 1]]),
        ("name = 'spend', period = '3d'", [[5, 1], [0, 1], [0, 0]]),
        (
            "name = 'spend', delay = '1d', period = '2d'",
            [[3, 1], [0, 1], [0, 0]],
        ),
        (
            "name = 'r', numerator = 'spend', denominator = 'visits'",
            [[9, 6], [0, 0], [5, 0]],
        ),
    ] {
        assert_eq!(
            pairs(&database, declared, &units).await,
            json!(expected),
            "{declared}"
        );
    }
    // A file that lists only those who stayed must not read as 100%, whatever the period.
    store(&database, [Outcome::new("ann", "stayed", 1.0)]).await;
    let stayed = pairs(&database, "name = 'stayed', period = '30d'", &units).await;
    assert_eq!(stayed, json!([[1, 1], [0, 1], [0, 1]]));
}

#[tokio::test]
async fn a_match_gets_its_own_values_and_those_of_its_players() {
    let database = Database::temporary().await.unwrap();
    let seats = [(0, "ann", "m1"), (1, "bob", "m1"), (2, "ann", "m2")];
    let windows = seats.map(|(sequence, player, match_id)| {
        let mut window = window_at(player, sequence, yesterday_us());
        let subject = Arc::make_mut(&mut window.subject);
        (subject.match_id, subject.enrollments[0].by_match) = (match_id.into(), true);
        window
    });
    store(&database, windows).await;
    let of = |player, match_id: &str, value| Outcome {
        match_id: match_id.into(),
        ..Outcome::new(player, "x", value)
    };
    // The last has a match's id in the column of players.
    let file = [
        of("", "m1", 1.0),
        of("ann", "m1", 10.0),
        of("bob", "", 100.0),
        of("m2", "", 1e3),
    ];
    assert_eq!(load(&database, &file, Replace::Matching).await.unmatched, 0);
    let sums = pairs(&database, "name = 'x'", &["m1", "m2"]).await;
    assert_eq!(sums, json!([[111, 1], [1000, 1]]));
}

#[tokio::test]
async fn a_value_sent_twice_counts_once_and_equal_values_that_differ_somehow_all_count() {
    let database = Database::temporary().await.unwrap();
    let (url, time) = (serve(&database).await, yesterday_us());
    let body = [
        json!({"player": 4711, "name": "won", "value": true}),
        json!({"player": "4711", "name": "Won", "value": 1}),
        json!({"player": "4711", "name": "won", "value": 1, "time_us": time}),
        json!({"player": "4711", "name": "won", "value": 1, "id": "4711-a", "time_us": time}),
        json!({"player": "4711", "name": "won", "value": 1, "id": "4711-a", "time_us": time + 1}),
        json!({"player": "4711", "name": "won", "value": 1, "id": "4711-b"}),
        json!({"player": "4711", "name": "won", "value": 1, "time": time}),
        json!({"player": "4711", "name": "won", "value": 1e300}),
        json!({"player": "4711", "name": "won"}),
        json!({"name": "won", "value": 1}),
    ];
    let body = String::from_iter(body.map(|it| format!("{}\n", json!({ "outcome": it }))));
    for expected in [[4, 2, 4], [0, 6, 4]] {
        let receipt = send(&url, TOKEN, "identity", &*body).await.1;
        let counts = ["stored", "duplicates", "refused"].map(|key| &receipt[key]);
        assert_eq!(json!(counts), json!(expected), "{receipt}");
    }

    let spool = tempfile::tempdir().unwrap();
    let pipeline = start(spool.path(), &database);
    let [first, second] = [(); 2].map(|()| outcome_now("4711", "won", 1.0));
    for outcome in [first.clone(), first, second] {
        pipeline.send_outcome(outcome).unwrap();
    }
    assert!(
        pipeline
            .send_outcome(outcome_now("4711", "won", f64::NAN))
            .is_err()
    );
    finish(pipeline, PATIENCE).await;
    assert_eq!(
        count(&database, "outcomes WHERE player = pseudonym('4711')").await,
        6
    );
    let real_id = r"set_aside WHERE record ~ '\m4711\M'";
    assert_eq!(count(&database, real_id).await, 0);
}

#[tokio::test]
async fn a_file_takes_the_place_of_what_it_corrects_and_forgotten_players_stay_forgotten() {
    let database = Database::temporary().await.unwrap();
    let sum = async || value::<f64>(&database, "SELECT sum(value) FROM outcomes").await;
    let spend = |player, value| Outcome::new(player, "spend", value);
    let dated = at("ann", "spend", 1e3, yesterday_us());
    store(&database, [spend("ann", 1.0)]).await;

    let file = [
        spend("ann", 1.0),
        spend("ann", 1.0),
        spend("bob", 10.0),
        spend("cat", 100.0),
        dated,
    ];
    for expected in [(4, 1), (0, 5)] {
        let loaded = load(&database, &file, Replace::Matching).await;
        assert_eq!((loaded.stored, loaded.duplicates), expected);
        assert_eq!(
            (loaded.repeated, loaded.unmatched, sum().await),
            (1, 5, 1112.0)
        );
    }
    let corrected = [spend("ann", 3.0), spend("cat", f64::NAN)];
    let loaded = load(&database, &corrected, Replace::Matching).await;
    assert_eq!((loaded.removed, loaded.empty, sum().await), (3, 1, 1013.0));

    database.forget("ann").await.unwrap();
    assert_eq!(sum().await, 10.0);
    assert_eq!(load(&database, &file, Replace::Matching).await.forgotten, 3);
    assert_eq!(
        database
            .store(&[spend("ann", 1.0).into()])
            .await
            .unwrap()
            .refused,
        1
    );
    load(&database, &[spend("dan", 7.0)], Replace::Names).await;
    assert_eq!(sum().await, 7.0);
}

#[tokio::test]
async fn values_are_kept_as_long_as_totals() {
    let database = Database::temporary().await.unwrap();
    let aged = |days: i64| at("ann", "age", days as f64, yesterday_us() - days * DAY_US);
    let undated = [1.0, 2.0].map(|value| Outcome::new("ann", "undated", value));
    store(&database, [aged(390), aged(410)].into_iter().chain(undated)).await;
    let age = "UPDATE outcomes SET stored_at = now() - interval '410 days' WHERE value = 2";
    execute(&database, age).await;
    let mut connection = database.pool().acquire().await.unwrap();
    upkeep::expire(&mut connection).await.unwrap();
    let kept = "SELECT array_agg(value ORDER BY value) FROM outcomes";
    assert_eq!(value::<Vec<f64>>(&database, kept).await, [1.0, 390.0]);
}
