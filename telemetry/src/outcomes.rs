//! Loads a file's outcomes, all or none, in place of those that it corrects.

use chrono::DateTime;
use serde::Serialize;
use slackline_rows::Outcome;
use sqlx::{Executor, PgPool, Postgres, Transaction};

use crate::{Error, Pseudonyms, writer::outcome::conceal};

/// `given` is the player's cell as it stands, until it is known whether that is a match's id.
const STAGE: &str = r#"SET LOCAL work_mem = '64MB'; SET LOCAL jit = off;
    CREATE TEMPORARY TABLE given_outcomes (
        given text COLLATE "C", player text COLLATE "C", match_id text COLLATE "C",
        name text COLLATE "C", time timestamptz, value float8, key text COLLATE "C") ON COMMIT DROP"#;

/// The first lock makes loads take turns, and the second keeps `forget_player` out until the commit.
const PREPARE: &str = "
    SELECT pg_advisory_xact_lock(7553, 16), pg_advisory_xact_lock_shared(7553, 3);
    ANALYZE given_outcomes;
    CREATE TEMPORARY TABLE known_units ON COMMIT DROP AS
    SELECT DISTINCT player, CASE WHEN by_match THEN unit END AS match_id
    FROM (SELECT player, by_match, unit FROM player_totals WHERE grain = 'all'
          UNION ALL SELECT player, by_match, unit FROM exposed_players) seen;
    ANALYZE known_units;
    UPDATE given_outcomes g SET match_id = given, player = ''
    WHERE match_id = '' AND EXISTS (SELECT FROM known_units k WHERE k.match_id = g.given)
        AND NOT EXISTS (SELECT FROM known_units k WHERE k.player = g.player);
    CREATE TEMPORARY TABLE loaded_outcomes ON COMMIT DROP AS
    SELECT player, match_id, name, time, value, key,
           (row_number() OVER (PARTITION BY player, name, match_id, key))::integer AS repeat
    FROM given_outcomes g
    WHERE NOT EXISTS (SELECT FROM forgotten_players f
                      WHERE f.player = g.player AND (time IS NULL OR time <= forgotten_at));
    ANALYZE loaded_outcomes";

/// Selects the stored values that the file has a line about.
const CORRECTED: &str = "EXISTS (
    SELECT FROM loaded_outcomes l WHERE (l.player, l.name, l.match_id) = (o.player, o.name, o.match_id)
        AND coalesce(l.time, 'infinity') = coalesce(o.time, 'infinity'))";

/// Which stored values a load takes the place of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replace {
    /// Those with the same player, match, name and time as one of its own.
    Matching,
    /// All under any of its names.
    Names,
}

/// What a load did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Loaded {
    /// Values that were not stored before.
    pub stored: u64,
    /// Values that were.
    pub duplicates: u64,
    /// Earlier values that it took the place of.
    pub removed: u64,
    /// Lines with no value.
    pub empty: u64,
    /// Lines that were left out, since their players have been forgotten.
    pub forgotten: u64,
    /// Values that equal an earlier line in every column. Each of them counts.
    pub repeated: u64,
    /// Values of a player or a match that has no rows so far.
    pub unmatched: u64,
    /// The values' names, up to 100.
    pub names: Vec<String>,
}

/// A load in progress. Nothing is stored unless it is [committed](Self::commit).
pub struct Load {
    transaction: Transaction<'static, Postgres>,
    pseudonyms: Pseudonyms,
    lines: u64,
}

impl Load {
    /// Begins one.
    ///
    /// # Errors
    /// If the database is down, or the role may not write.
    pub async fn begin(pool: &PgPool) -> Result<Self, Error> {
        let mut transaction = pool.begin().await?;
        transaction.execute(STAGE).await?;
        Ok(Self {
            pseudonyms: Pseudonyms::load(&mut *transaction).await?,
            transaction,
            lines: 0,
        })
    }

    /// Adds some [repaired](slackline_rows::Record::repair) outcomes. A value of NaN stands for an
    /// empty cell: it is not stored, but takes the place of a stored value like any other.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn add(&mut self, mut outcomes: Vec<Outcome>) -> Result<(), Error> {
        self.lines += outcomes.len() as u64;
        let given = Vec::from_iter(outcomes.iter().map(|it| it.player.replace('\0', "")));
        for outcome in &mut outcomes {
            conceal(outcome, &self.pseudonyms);
        }
        let texts = |of: fn(&Outcome) -> &str| Vec::from_iter(outcomes.iter().map(of));
        let time = |it: &Outcome| DateTime::from_timestamp_micros(it.time_us?);
        let value = |it: &Outcome| Some(it.value).filter(|value| !value.is_nan());
        let sql = "INSERT INTO given_outcomes SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7)";
        let insert = sqlx::query(sql)
            .bind(given)
            .bind(texts(|it| &it.player))
            .bind(texts(|it| &it.match_id))
            .bind(texts(|it| &it.name))
            .bind(Vec::from_iter(outcomes.iter().map(time)))
            .bind(Vec::from_iter(outcomes.iter().map(value)))
            .bind(texts(|it| &it.id));
        self.transaction.execute(insert).await?;
        Ok(())
    }

    /// Stores all that was added.
    ///
    /// # Errors
    /// If the database fails, in which case nothing has changed.
    pub async fn commit(mut self, replace: Replace) -> Result<Loaded, Error> {
        self.transaction.execute(PREPARE).await?;
        let replaced = match replace {
            Replace::Matching => CORRECTED,
            Replace::Names => "name IN (SELECT name FROM loaded_outcomes)",
        };
        let remove = format!(
            "DELETE FROM outcomes o WHERE experiment = '' AND {replaced} AND NOT EXISTS (
                 SELECT FROM loaded_outcomes l WHERE (l.player, l.name, l.match_id, l.key, l.repeat)
                     = (o.player, o.name, o.match_id, o.key, o.repeat))"
        );
        let removed = self
            .transaction
            .execute(sqlx::AssertSqlSafe(remove))
            .await?;
        let insert = "INSERT INTO outcomes (player, match_id, name, time, value, key, repeat)
            SELECT * FROM loaded_outcomes WHERE value IS NOT NULL
            ORDER BY player, name, match_id, key, repeat ON CONFLICT DO NOTHING";
        let stored = self.transaction.execute(insert).await?.rows_affected();
        let count = "SELECT ARRAY[count(*), count(value), count(value) FILTER (WHERE repeat > 1),
                count(value) FILTER (WHERE p.player IS NULL AND m.match_id IS NULL)],
                ARRAY(SELECT DISTINCT name FROM loaded_outcomes ORDER BY name LIMIT 100)
            FROM loaded_outcomes l
            LEFT JOIN (SELECT DISTINCT player FROM known_units) p USING (player)
            LEFT JOIN (SELECT DISTINCT match_id FROM known_units) m ON m.match_id = l.match_id";
        let count = sqlx::query_as::<_, ([i64; 4], Vec<String>)>(count);
        let (counts, names) = count.fetch_one(&mut *self.transaction).await?;
        let [kept, values, repeated, unmatched] = counts.map(i64::cast_unsigned);
        self.transaction.commit().await?;
        Ok(Loaded {
            stored,
            duplicates: values - stored,
            removed: removed.rows_affected(),
            empty: kept - values,
            forgotten: self.lines - kept,
            repeated,
            unmatched,
            names,
        })
    }
}
