//! Reads what plain SQL cannot: recordings, and players by their real id.
//!
//! Everything else is read from the views that docs/database.md describes.

use std::{str::FromStr, sync::Arc};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use futures_util::TryStreamExt;
use slackline_rows::{Enrollment, Recording, Subject};
use sqlx::{PgPool, Row, postgres::PgRow, types::Json};

use crate::{Error, writer::body};

/// Packets and ticks that one call returns: 23 hours of play at 60 Hz, and 500 MB of memory.
const MAX_ENTRIES: i64 = 10_000_000;

/// The name under which a player's rows are stored. The read-only role may not ask this.
pub async fn pseudonym(pool: &PgPool, id: &str) -> Result<String, Error> {
    if id.contains('\0') {
        return Err(Error::Invalid("a player's id cannot hold a NUL".into()));
    }
    let query = sqlx::query_scalar("SELECT pseudonym($1)").bind(id);
    Ok(query.fetch_one(pool).await?)
}

/// The names that rows of `player` may have, which is a real id or already a pseudonym.
pub async fn stored_names(pool: &PgPool, player: &str) -> Result<Vec<String>, Error> {
    let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    if player.len() != 32 || !player.bytes().all(is_hex) {
        return Ok(vec![pseudonym(pool, player).await?]);
    }
    // It could be a real id all the same, which must then not be written down anywhere.
    let known = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM player_totals WHERE player = $1)
             OR EXISTS (SELECT FROM recordings WHERE player = $1)
             OR EXISTS (SELECT FROM exposures WHERE player = $1)
             OR EXISTS (SELECT FROM outcomes WHERE player = $1)",
    );
    if known.bind(player).fetch_one(pool).await? {
        return Ok(vec![player.to_owned()]);
    }
    match pseudonym(pool, player).await {
        Err(error) if error.is_forbidden() => Ok(Vec::new()),
        name => Ok(vec![name?]),
    }
}

/// Reads a date or a time since 1970, for a filter. It is in UTC unless it says otherwise.
pub fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    let plain = text.trim_end_matches('Z').replace(' ', "T");
    let time = (text.parse().map(|time: DateTime<Utc>| time.naive_utc()))
        .or_else(|_| plain.parse::<NaiveDateTime>())
        .or_else(|_| NaiveDateTime::parse_from_str(&plain, "%Y-%m-%dT%H:%M"))
        .or_else(|_| NaiveDate::from_str(text).map(|day| day.and_time(NaiveTime::MIN)));
    // 01-02-03 would otherwise be a day in the year 1.
    Some(time.ok()?.and_utc()).filter(|time| time.timestamp() >= 0)
}

/// Which recordings to read. A chunk must match every field that is set.
#[derive(Clone, Debug, Default)]
pub struct RecordingFilter {
    /// An experiment that the player was in.
    pub experiment: Option<String>,
    /// The player's arm in it.
    pub arm: Option<String>,
    /// A real id or a pseudonym.
    pub player: Option<String>,
    /// The game server's name.
    pub server: Option<String>,
    /// One connection to it.
    pub session: Option<u64>,
    /// The earliest start of a chunk.
    pub since: Option<DateTime<Utc>>,
    /// Chunks start before this.
    pub until: Option<DateTime<Utc>>,
    /// How many of the newest sessions to read; 0 for all.
    pub sessions: u32,
}

const RECORDINGS: &str = "
    WITH matching AS NOT MATERIALIZED (
        SELECT * FROM recordings r
        WHERE EXISTS (
                SELECT FROM scopes(experiment, phase, arm, cohort, forced, by_match, other_enrollments) e
                WHERE ($1 IS NULL OR e.experiment = $1) AND ($2 IS NULL OR e.arm = $2))
            AND ($3::text[] IS NULL OR player = ANY ($3)) AND ($4 IS NULL OR server = $4)
            AND ($5 IS NULL OR session = $5) AND ($6 IS NULL OR time >= $6) AND ($7 IS NULL OR time < $7)
    ), newest AS (
        SELECT player, server, session, max(time) AS last, sum(packets + ticks) AS entries
        FROM matching GROUP BY player, server, session ORDER BY last DESC, player LIMIT nullif($8, 0))
    SELECT (SELECT sum(entries)::bigint FROM newest) AS entries, m.*
    FROM newest JOIN matching m USING (player, server, session)
    ORDER BY last DESC, player, server, session, sequence, time";

/// The chunks of each matching session in order, the newest session first.
pub async fn recordings(
    pool: &PgPool,
    filter: &RecordingFilter,
) -> Result<Vec<Vec<Recording>>, Error> {
    let players = match &filter.player {
        Some(player) => Some(stored_names(pool, player).await?),
        None => None,
    };
    // Behind a pooler, an unnamed statement is ours only within a transaction.
    let mut transaction = pool.begin().await?;
    let mut rows = sqlx::query(RECORDINGS)
        .bind(&filter.experiment)
        .bind(&filter.arm)
        .bind(players)
        .bind(&filter.server)
        .bind(filter.session.map(u64::cast_signed))
        .bind(filter.since)
        .bind(filter.until)
        .bind(i64::from(filter.sessions))
        // A plan for any filter would not use the index on the player.
        .persistent(false)
        .fetch(&mut *transaction);
    let mut sessions: Vec<Vec<Recording>> = Vec::new();
    while let Some(row) = rows.try_next().await? {
        let entries: i64 = row.try_get("entries")?;
        if entries > MAX_ENTRIES {
            return Err(Error::Invalid(format!(
                "those recordings hold {entries} packets and ticks, and the limit is \
                 {MAX_ENTRIES}; ask for fewer sessions or a shorter time"
            )));
        }
        let chunk = read_chunk(&row)?;
        let same_session = |earlier: &&mut Vec<Recording>| {
            let (a, b) = (&earlier[0].subject, &chunk.subject);
            (a.session, &a.server, &a.player) == (b.session, &b.server, &b.player)
        };
        match sessions.last_mut().filter(same_session) {
            Some(session) => session.push(chunk),
            None => sessions.push(vec![chunk]),
        }
    }
    Ok(sessions)
}

fn read_chunk(row: &PgRow) -> Result<Recording, Error> {
    let mut subject = Subject::default();
    macro_rules! read {
        ($into:ident: $($field:ident)*) => { $($into.$field = row.try_get(stringify!($field))?;)* };
    }
    read!(subject: server player match_id platform region connection build simulated policy world_policy pacing predict_when);
    subject.session = row.try_get::<i64, _>("session")?.cast_unsigned();

    let mut first = Enrollment::default();
    read!(first: experiment arm cohort forced by_match);
    first.phase = row.try_get::<i32, _>("phase")?.cast_unsigned();
    let first = (!first.experiment.is_empty()).then_some(first);
    let others: Option<Json<Vec<Enrollment>>> = row.try_get("other_enrollments")?;
    let others = others.unwrap_or_default().0;
    subject.enrollments = first.into_iter().chain(others).collect();

    let time: DateTime<Utc> = row.try_get("time")?;
    let sequence = row.try_get::<i64, _>("sequence")? as u32;
    let mut chunk = Recording::new(Arc::new(subject), sequence, time.timestamp_micros());
    read!(chunk: server_time_us);
    let decoded = body::decode(row.try_get("body")?, &mut chunk);
    decoded.map_err(|cause| Error::UnreadableRecording(time, cause))?;
    Ok(chunk)
}
