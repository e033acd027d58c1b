//! The players whom a configuration names: testers, and those who are recorded.

use std::collections::HashMap;

use slackline_experiments::{
    Change, Config,
    hidden::{self, List},
};
use sqlx::{Executor, PgConnection, PgExecutor};

use crate::{Error, Pseudonyms};

/// The pseudonym of a player who is named by id or by pseudonym.
pub(super) async fn pseudonym(
    connection: &mut PgConnection,
    player: &str,
) -> Result<String, Error> {
    if player.trim().is_empty() || player.contains('\0') {
        let problem = "the player must be an id or a pseudonym, not empty and without NUL";
        return Err(Error::Invalid(problem.into()));
    }
    // An id can look like a pseudonym, and is then told from one by having rows under its own.
    let sql = "SELECT CASE WHEN $1 ~ '^[0123456789abcdef]{32}$'
                   AND NOT EXISTS (SELECT FROM player_totals WHERE player = hidden)
               THEN $1 ELSE hidden END FROM pseudonym($1) hidden";
    let query = sqlx::query_scalar(sql).bind(player);
    Ok(query.fetch_one(connection).await?)
}

/// An id as servers behind ingest get it. The salt comes from the key, and does not reveal it.
pub(super) fn hide(key: &Pseudonyms, id: &str) -> String {
    // No id has a NUL, so this is nobody's pseudonym.
    hidden::hide(&key.of("\0salt")[..8], id)
}

/// Keeps the hidden id of a recorded player.
pub(crate) async fn remember(
    connection: impl PgExecutor<'_>,
    key: &Pseudonyms,
    id: &str,
) -> Result<(), Error> {
    let sql = "INSERT INTO recorded_players VALUES ($1, $2) ON CONFLICT DO NOTHING";
    let insert = sqlx::query(sql).bind(key.of(id)).bind(hide(key, id));
    Ok(connection.execute(insert).await.map(drop)?)
}

/// Brings `recorded_players` up to date with `changes`, which have led to `config`.
pub(super) async fn note_recorded(
    connection: &mut PgConnection,
    changes: &[Change],
    config: &Config,
) -> Result<(), Error> {
    for change in changes {
        let Change::Record { player, on } = change else {
            continue;
        };
        let key = Pseudonyms::load(&mut *connection).await?;
        if config.records(&key.of(player)) {
            remember(&mut *connection, &key, player).await?;
        } else if !on {
            let sql = "DELETE FROM recorded_players WHERE player IN ($1, $2)";
            let delete = sqlx::query(sql).bind(player).bind(key.of(player));
            connection.execute(delete).await?;
        }
    }
    Ok(())
}

/// A stored configuration with its players hidden, and the pseudonyms of the recorded players whose
/// id is not known yet.
pub(super) async fn hide_all(
    connection: impl PgExecutor<'_>,
    key: &Pseudonyms,
    config: &str,
) -> Result<(String, Vec<String>), Error> {
    let known =
        sqlx::query_as::<_, (String, String)>("SELECT player, hidden_id FROM recorded_players");
    let known = HashMap::<_, _>::from_iter(known.fetch_all(connection).await?);
    let mut unknown = Vec::new();
    let config = hidden::edit_players(config, |list, player| match list {
        List::Testers if hidden::salt_of(player).is_some() => Some(player.to_owned()),
        List::Testers => Some(hide(key, player)),
        List::Recorded => known.get(player).cloned().or_else(|| {
            unknown.push(player.to_owned());
            Some(player.to_owned())
        }),
    });
    Ok((config.map_err(Error::UnreadableExperiments)?, unknown))
}

/// `file` without the players who were forgotten. A server applies its file at every start, which
/// must neither store their ids again nor look like a change to their experiment.
pub(super) async fn without_forgotten(
    connection: &mut PgConnection,
    file: &Config,
) -> Result<Config, Error> {
    let (key, text) = (Pseudonyms::load(&mut *connection).await?, file.to_toml());
    let spellings = |entry: &str| [entry.to_owned(), key.of(entry)];
    let mut listed = Vec::new();
    let collect = hidden::edit_players(&text, |_, entry| {
        listed.extend(spellings(entry));
        Some(entry.to_owned())
    });
    collect.map_err(Error::UnreadableExperiments)?;
    let sql = "SELECT player FROM forgotten_players WHERE player = ANY ($1)";
    let forgotten: Vec<String> = sqlx::query_scalar(sql)
        .bind(listed)
        .fetch_all(connection)
        .await?;
    if forgotten.is_empty() {
        return Ok(file.clone());
    }
    let kept = hidden::edit_players(&text, |_, entry| {
        let is_forgotten = spellings(entry).iter().any(|it| forgotten.contains(it));
        (!is_forgotten).then(|| entry.to_owned())
    });
    kept.and_then(|text| text.parse())
        .map_err(Error::UnreadableExperiments)
}
